//! Readers on many threads, beside the one writer.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};

use irdb::{Canceller, Error, FunctionId, Position, Reach, Result, Severity, Snapshot};

use crate::support::*;

const READERS: usize = 7;
const VERSIONS: usize = 40;

/// In odd versions the last callee captures, which every function's answers show.
fn module(version: usize) -> String {
    let caller = |n| {
        let next = n + 1;
        format!(
            "define i32 @f{n}(ptr %p) {{\n  %x = alloca i32\n  %v = load i32, ptr %x\n  call i32 @f{next}(ptr %p)\n  ret i32 %v\n}}\n"
        )
    };
    let last = format!(
        "define i32 @f12(ptr %p) {{\n  {}\n  ret i32 0\n}}\n@g = global ptr null\n",
        store(version)
    );
    (0..12).map(caller).collect::<String>() + &last
}

fn store(version: usize) -> &'static str {
    ["store i32 1, ptr %p", "store ptr %p, ptr @g"][version % 2]
}

fn answer(snapshot: &Snapshot, function: FunctionId) -> Result<String> {
    Ok(format!(
        "{:?} {:?}",
        snapshot.findings(function, Severity::Note)?,
        snapshot.escapes(function)?
    ))
}

#[test]
fn readers_see_their_own_version_or_are_cancelled() {
    let expected = [0, 1].map(|version| {
        let fixture = Fixture::sound(&module(version));
        Vec::from_iter(
            fixture.functions().into_iter().map(|it| answer(&fixture.db.snapshot(), it).unwrap()),
        )
    });
    assert_ne!(expected[0][0], expected[1][0]);
    let mut fixture = Fixture::new(&module(0));
    fixture.db.set_budget(8 << 10);
    let functions = fixture.functions();
    for version in 0..VERSIONS {
        let (answered, answers) = mpsc::channel();
        std::thread::scope(|scope| {
            for reader in 0..READERS {
                let (snapshot, answered) = (fixture.db.snapshot(), answered.clone());
                let questions =
                    functions.iter().zip(&expected[version % 2]).cycle().skip(2 * reader);
                scope.spawn(move || {
                    for (&function, expected) in questions {
                        match answer(&snapshot, function) {
                            Err(Error::Cancelled) => break,
                            found => assert_eq!(&found.unwrap(), expected),
                        }
                        _ = answered.send(());
                    }
                });
            }
            drop(answered);
            // The edit comes after a different amount of work each time.
            answers.iter().take(version).for_each(drop);
            fixture.replace(store(version), store(version + 1));
        });
    }
    assert!(fixture.db.statistics().evicted > 0);
}

#[test]
fn a_cancelled_question_ends_in_the_middle_of_a_query() {
    let body = "  call void @f()\n".repeat(100);
    let mut fixture = Fixture::new(&format!("define void @f() {{\n{body}  ret void\n}}\n"));
    let canceller = Arc::new(Mutex::new(None::<Canceller>));
    let starts = Arc::new(AtomicUsize::new(0));
    fixture.db.observe_queries({
        let (canceller, starts) = (Arc::clone(&canceller), Arc::clone(&starts));
        // This query asks no other, so only its own loop can see the cancellation.
        move |query, _| {
            if query == "source_map" && starts.fetch_add(1, Relaxed) == 0 {
                canceller.lock().unwrap().take().unwrap().cancel();
            }
        }
    });
    let (function, snapshot) = (fixture.function("f"), fixture.db.snapshot());
    *canceller.lock().unwrap() = Some(snapshot.canceller());
    assert!(matches!(snapshot.callees(function), Err(Error::Cancelled)));
    assert_eq!(snapshot.callees(function).unwrap().len(), 100);
    assert_eq!(starts.load(Relaxed), 2);
}

#[test]
fn searches_of_a_file_can_be_cancelled() {
    let fixture = Fixture::new("@g = global ptr @g\ndefine void @f() { ret void }\n");
    let snapshot = fixture.db.snapshot();
    let at = Position::new(1, 2);
    snapshot.canceller().cancel();
    assert!(matches!(snapshot.references(fixture.file, at, Reach::File), Err(Error::Cancelled)));
    snapshot.canceller().cancel();
    assert!(matches!(snapshot.find_functions(fixture.file, "x"), Err(Error::Cancelled)));
    assert_eq!(snapshot.references(fixture.file, at, Reach::File).unwrap().len(), 2);
}
