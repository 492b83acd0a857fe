//! Readers on many threads, beside the one writer.

use std::sync::mpsc;

use irdb::{Error, FunctionId, Result, Severity, Snapshot};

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
