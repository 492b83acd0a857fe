//! The budget, held against the allocator's own count. That count is for one thread, so each test
//! runs in a pool of one.

use std::fmt::Write as _;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use irdb::{Database, FileId, FunctionId, Retention, Severity, Snapshot};

/// Each function has a warning, and calls one of the first ten.
fn module(functions: usize) -> String {
    let mut text = String::new();
    for nth in 0..functions {
        let call =
            if nth < 10 { String::new() } else { format!("call i32 @f{}(ptr %p)", nth % 10) };
        let body = "%x = alloca i32\n  %v = load i32, ptr %x\n  store i32 1, ptr %p";
        writeln!(text, "define i32 @f{nth}(ptr %p) {{\n  {body}\n  {call}\n  ret i32 %v\n}}")
            .unwrap();
    }
    text
}

fn on_one_thread(test: impl FnOnce() + Send) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    pool.install(test);
}

/// How many more bytes are allocated after `work` than before it, and the most there were meanwhile.
struct Growth {
    left: i64,
    peak: u64,
}

fn growth(work: impl FnOnce()) -> Growth {
    let counts = allocation_counter::measure(work);
    Growth { left: counts.bytes_current, peak: counts.bytes_max }
}

fn check(db: &mut Database, functions: &[FunctionId], retention: Retention) {
    let job = |snapshot: &Snapshot, function| snapshot.findings(function, Severity::Note);
    let sink = |_, findings: Vec<_>| {
        assert_eq!(findings.len(), 1);
        Ok(())
    };
    db.sweep_bottom_up(functions, retention, job, sink).unwrap();
}

fn add(db: &mut Database, functions: usize) -> (FileId, Vec<FunctionId>) {
    let file = db.add_text("a.ll", &module(functions)).unwrap();
    (file, db.read().functions(file).unwrap())
}

#[test]
fn the_index_takes_under_400_bytes_a_function() {
    const FUNCTIONS: usize = 20_000;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.ll");
    std::fs::write(&path, module(FUNCTIONS)).unwrap();
    on_one_thread(|| {
        let mut db = Database::new();
        let index = growth(|| _ = db.open(&path).unwrap());
        let each = index.left as usize / FUNCTIONS;
        assert!(each < 400, "{each} bytes");
    });
}

#[test]
fn what_is_counted_is_near_what_is_allocated() {
    on_one_thread(|| {
        let mut db = Database::new();
        let (_, functions) = add(&mut db, 2000);
        let allocated = growth(|| check(&mut db, &functions, Retention::Keep)).left as f64;
        let statistics = db.statistics();
        let counted = (statistics.cache_bytes + statistics.bookkeeping_bytes) as f64;
        assert!((0.85..1.25).contains(&(counted / allocated)), "{allocated}: {statistics:?}");
    });
}

#[test]
fn a_sweep_over_many_functions_keeps_the_budget() {
    const BUDGET: usize = 4 << 20;
    const FUNCTIONS: usize = 8000;
    // Fingerprints and dependencies are not evicted.
    const METADATA_BYTES: usize = 1700;
    for retention in [Retention::Keep, Retention::Discard] {
        on_one_thread(|| {
            let mut db = Database::new();
            db.set_budget(BUDGET);
            let (_, functions) = add(&mut db, FUNCTIONS);
            let Growth { left, peak } = growth(|| {
                check(&mut db, &functions, retention);
                db.set_budget(BUDGET);
            });
            let allowed = BUDGET + METADATA_BYTES * FUNCTIONS;
            assert!(left as usize <= allowed, "{retention:?}: {left} left");
            assert!(peak as usize <= 2 * allowed, "{retention:?}: {peak} at most");
        });
    }
}

#[test]
fn closing_a_file_beside_a_larger_one_frees_its_results() {
    on_one_thread(|| {
        let mut db = Database::new();
        let (_, large) = add(&mut db, 1000);
        check(&mut db, &large, Retention::Keep);
        let before = db.statistics().cache_bytes;
        let mut small = None;
        let opened = growth(|| {
            let adds = "  add i32 1, 2\n".repeat(20_000);
            let text = format!("define void @long() {{\n{adds}  ret void\n}}\n");
            let file = db.add_text("b.ll", &text).unwrap();
            let function = db.read().functions(file).unwrap()[0];
            db.read().def_use(function).unwrap();
            small = Some(file);
        });
        let closed = growth(|| db.close(small.unwrap()));
        assert!(opened.left + closed.left < opened.left / 50, "{} {}", opened.left, closed.left);
        assert_eq!(db.statistics().cache_bytes, before);
    });
}

#[test]
fn callers_are_still_named_after_everything_was_dropped() {
    on_one_thread(|| {
        let mut db = Database::new();
        let (file, functions) = add(&mut db, 1000);
        check(&mut db, &functions, Retention::Keep);
        db.set_budget(0);
        assert_eq!(db.statistics().cache_bytes, 0);
        let change = db.set_text(file, &module(1000).replacen("store i32 1", "store i32 2", 1));
        assert_eq!(change.unwrap().callers.len(), 99);
    });
}

#[test]
fn summaries_that_every_question_needs_are_not_dropped_each_time() {
    const FUNCTIONS: usize = 600;
    let mut text = String::from("define void @f0(ptr %p) { ret void }\n");
    for nth in 1..FUNCTIONS {
        let callee = nth - 1;
        writeln!(text, "define void @f{nth}(ptr %p) {{ call void @f{callee}(ptr %p) ret void }}")
            .unwrap();
    }
    let mut db = Database::new();
    db.set_budget(0);
    let file = db.add_text("chain.ll", &text).unwrap();
    let runs = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&runs);
    db.observe_queries(move |query, _| {
        if query == "paths" {
            counter.fetch_add(1, Relaxed);
        }
    });
    let functions = db.read().functions(file).unwrap();
    for function in functions {
        db.read().findings(function, Severity::Warning).unwrap();
        db.enforce_budget();
    }
    let runs = runs.load(Relaxed);
    assert!((FUNCTIONS..6 * FUNCTIONS).contains(&runs), "{runs}");
}
