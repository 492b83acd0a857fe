//! Files, snapshots, sweeps and the budget.

use std::fs;
use std::sync::mpsc;

use irdb::{Database, Error, Position, Retention, Severity, Snapshot};

use crate::support::*;

const ONE: &str = "define i32 @f() {\n  ret i32 1\n}\n";

fn many(count: usize) -> Fixture {
    let function = |n| {
        format!(
            "define i32 @f{n}() {{\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}}\n"
        )
    };
    Fixture::new(&(0..count).map(function).collect::<String>())
}

#[test]
fn file_changed_on_disk_is_an_error_until_reloaded() {
    for rewritten in [ONE.replace('1', "2"), "define i8 @f() { ret i8 1 }".into()] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.ll");
        fs::write(&path, ONE).unwrap();
        let mut db = Database::new();
        let file = db.open(&path).unwrap();
        let function = db.snapshot().functions(file).unwrap()[0];
        fs::write(&path, rewritten).unwrap();
        assert!(matches!(db.snapshot().cfg(function), Err(Error::FileChanged { .. })));
        assert_eq!(db.reload(file).unwrap().changed, [function]);
        assert!(db.snapshot().cfg(function).is_ok());
    }
}

#[test]
fn missing_file_is_a_read_error() {
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(Database::new().open(folder.path().join("none.ll")), Err(Error::Read { .. })));
}

#[test]
fn utf_16_is_decoded() {
    let bytes: Vec<_> =
        format!("\u{feff}{ONE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut db = Database::new();
    let file = db.add_reader("a.ll", &bytes[..]).unwrap();
    assert_eq!(Fixture { db, file }.text(), ONE);
}

#[test]
fn handles_go_stale() {
    let mut fixture = Fixture::new(ONE);
    let function = fixture.function("f");
    assert_eq!(fixture.replace("@f", "@g").removed, [function]);
    assert!(matches!(fixture.db.snapshot().cfg(function), Err(Error::Stale)));
    fixture.db.close(fixture.file);
    assert!(matches!(fixture.db.snapshot().functions(fixture.file), Err(Error::Stale)));
}

#[test]
fn functions_are_found_by_symbol_then_by_demangled_name() {
    let fixture = Fixture::new(
        &["_ZN2ns5parseEi", "par"].map(|name| ONE.replace("@f", &format!("@{name}"))).concat(),
    );
    let demangled =
        |pattern| fixture.db.snapshot().function_info(fixture.function(pattern)).unwrap().demangled;
    assert_eq!(demangled("par"), "par");
    assert_eq!(demangled("ns::par"), "ns::parse(int)");
}

#[test]
fn canceller_stops_one_snapshot() {
    let fixture = Fixture::new(ONE);
    let (function, snapshot) = (fixture.function("f"), fixture.db.snapshot());
    let other = snapshot.clone();
    snapshot.canceller().cancel();
    assert!(other.cfg(function).is_ok());
    assert!(matches!(snapshot.cfg(function), Err(Error::Cancelled)));
    assert!(snapshot.cfg(function).is_ok());
}

#[test]
fn edit_cancels_a_reader_on_another_thread() {
    let mut fixture = Fixture::new(ONE);
    let (function, snapshot) = (fixture.function("f"), fixture.db.snapshot());
    let (started, has_started) = mpsc::channel();
    let reader = std::thread::spawn(move || {
        snapshot.cfg(function).unwrap();
        started.send(()).unwrap();
        std::iter::repeat_with(|| snapshot.cfg(function)).find_map(Result::err)
    });
    has_started.recv().unwrap();
    fixture.replace("ret i32 1", "ret i32 %missing");
    assert!(matches!(reader.join().unwrap(), Some(Error::Cancelled)));
    assert!(fixture.findings(Severity::Error).contains("undefined-value"));
}

#[test]
fn sweeps_keep_order_and_budget() {
    const BUDGET: usize = 64 << 10;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build().unwrap();
    for retention in [Retention::Keep, Retention::Discard] {
        let mut fixture = many(400);
        let (functions, mut lines) = (fixture.functions(), Vec::new());
        let db = &mut fixture.db;
        db.set_budget(BUDGET);
        let job = |snapshot: &Snapshot, function| snapshot.findings(function, Severity::Note);
        pool.install(|| {
            db.sweep(&functions, retention, job, |_, found| {
                lines.push(found[0].span.start.line);
                Ok(())
            })
        })
        .unwrap();
        assert_eq!(lines, Vec::from_iter((0..400).map(|n| 5 * n + 3)));
        let statistics = db.statistics();
        assert_eq!((statistics.functions, statistics.analysed), (400, 400));
        assert!(statistics.cache_bytes <= BUDGET, "{retention:?}: {statistics:?}");
        assert!(statistics.evicted > 0 || retention == Retention::Discard);
    }
}

#[test]
fn eviction_follows_recency_across_queries() {
    let mut fixture = many(40);
    let functions = fixture.functions();
    let (hot, cold) = functions.split_at(20);
    let ask_of_hot = |db: &irdb::Database| {
        for &function in hot {
            db.read().dominators(function).unwrap();
        }
    };
    ask_of_hot(&fixture.db);
    let hot_bytes = fixture.db.statistics().cache_bytes;
    for &function in cold {
        fixture.db.read().def_use(function).unwrap();
        fixture.db.read().liveness(function).unwrap();
    }
    ask_of_hot(&fixture.db);

    // Eviction aims at three quarters of the budget.
    fixture.db.set_budget(hot_bytes * 3 / 2);
    assert!(fixture.db.statistics().evicted > 0);
    fixture.db.reset_statistics();
    let kept_bytes = fixture.db.statistics().cache_bytes;
    ask_of_hot(&fixture.db);
    assert_eq!(
        (fixture.db.statistics().analysed, fixture.db.statistics().cache_bytes),
        (0, kept_bytes)
    );
}

#[test]
fn first_error_ends_a_sweep() {
    for retention in [Retention::Keep, Retention::Discard] {
        let mut fixture = many(50);
        let (functions, mut delivered) = (fixture.functions(), 0);
        let job = |_: &Snapshot, function| {
            if function == functions[20] { Err(Error::Broken) } else { Ok(()) }
        };
        let outcome = fixture.db.sweep(&functions, retention, job, |_, ()| {
            delivered += 1;
            Ok(())
        });
        assert!(matches!(outcome, Err(Error::Broken)));
        assert_eq!(delivered, 20);
    }
}

#[test]
fn eviction_changes_no_answer() {
    let mut fixture = Fixture::sound(SAMPLE);
    let before = fixture.show(EVERY_FACT);
    fixture.db.set_budget(0);
    assert_eq!(fixture.show(EVERY_FACT), before);
}

#[test]
fn a_thousand_edits_keep_the_budget_and_closing_frees_it() {
    const BUDGET: usize = 32 << 10;
    let mut fixture = many(50);
    fixture.db.set_budget(BUDGET);
    for nth in 0..1000 {
        let index = nth * 7 % 50;
        // Every third edit renames its function, which leaves the old one's results behind.
        let (line, text) = match nth % 3 {
            0 => (1, format!("define i32 @g{nth}() {{")),
            _ => (2, format!("  %x = alloca [{nth} x i32]")),
        };
        let line = 5 * index as u32 + line;
        fixture
            .db
            .edit(fixture.file, Position::new(line, 1)..Position::new(line, u32::MAX), &text)
            .unwrap();
        assert!(fixture.db.statistics().cache_bytes <= BUDGET, "after edit {nth}");
        assert_eq!(
            fixture
                .db
                .snapshot()
                .findings(fixture.functions()[index], Severity::Warning)
                .unwrap()
                .len(),
            1
        );
    }
    let statistics = fixture.db.statistics();
    assert!(statistics.evicted > 0 && statistics.cache_bytes > 0, "{statistics:?}");
    fixture.db.close(fixture.file);
    assert_eq!(fixture.db.statistics().cache_bytes, 0);
}

#[test]
fn closed_files_do_not_pile_up_beside_an_open_one() {
    let mut fixture = many(10);
    let (text, mut most) = (fixture.text(), 0);
    fixture.findings(Severity::Note);
    let alone = fixture.db.statistics().cache_bytes;
    for _ in 0..100 {
        fixture.file = fixture.db.add_text("small.ll", &text[..=text.find('}').unwrap()]).unwrap();
        fixture.findings(Severity::Note);
        fixture.db.close(fixture.file);
        most = most.max(fixture.db.statistics().cache_bytes);
    }
    assert!(most < 2 * alone, "{most} bytes, and {alone} for the open file");
}
