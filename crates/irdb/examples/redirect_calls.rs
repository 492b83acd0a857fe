//! Prints a module with every call of one function sent to another, which it declares.
//!
//! Run it with `cargo run -p irdb --example redirect_calls -- PATH OLD NEW`.

use std::error::Error;
use std::io::{BufWriter, stdout};

use irdb::{Callee, Database, Edits, Function};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [path, old, new] = &arguments[..] else {
        return Err("usage: redirect_calls PATH OLD NEW".into());
    };
    let mut db = Database::new();
    let file = db.open(path)?;

    let mut edits = Edits::new(file);
    let functions = db.read().functions(file)?;
    for id in functions {
        db.read().inspect(id, |function| redirect(function, old, new, &mut edits))?;
        db.enforce_budget();
    }
    db.apply(edits)?;

    db.read().write_file(file, BufWriter::new(stdout()))?;
    Ok(())
}

fn redirect(function: Function<'_>, old: &str, new: &str, edits: &mut Edits) {
    for instruction in function.instructions() {
        if instruction.callee().and_then(Callee::name) == Some(old) {
            edits.replace_callee(instruction, new);
            edits.declare_like(instruction, new);
        }
    }
}
