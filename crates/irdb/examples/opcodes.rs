//! Counts a file's instructions by opcode, with a memoized query of its own. It reads LLVM IR and SIL.
//!
//! Run it with `cargo run -p irdb --example opcodes -- PATH`.

use std::collections::BTreeMap;
use std::error::Error;

use irdb::{Database, Function, Query, Retention};

type Counts = BTreeMap<String, usize>;

/// How often a function has each opcode.
struct Opcodes;

impl Query for Opcodes {
    type Output = Counts;

    fn compute(function: Function<'_>) -> Counts {
        let mut counts = Counts::new();
        if function.has_errors() {
            return counts;
        }
        for instruction in function.instructions() {
            *counts.entry(instruction.opcode().to_owned()).or_default() += 1;
        }
        counts
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: opcodes PATH")?;
    let mut db = Database::new();
    let file = db.open(path)?;
    let functions = db.read().functions(file)?;

    let mut totals = Counts::new();
    db.sweep(
        &functions,
        Retention::Discard,
        |snapshot, function| snapshot.get::<Opcodes>(function),
        |_, counts| {
            for (opcode, count) in counts {
                *totals.entry(opcode).or_default() += count;
            }
            Ok(())
        },
    )?;

    let mut rows = Vec::from_iter(totals);
    rows.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (opcode, count) in rows {
        println!("{count} {opcode}");
    }
    Ok(())
}
