//! A lint of one's own: memory from `malloc` that is read or written before a test for null.
//!
//! Run it with `cargo run -p irdb --example unchecked_malloc -- PATH`.

use irdb::{Block, Callee, Code, Comparison, Constant, Database, Function, Instruction};
use irdb::{InstructionKind, Lint, Report, Severity, Value};

struct UncheckedMalloc;

impl Lint for UncheckedMalloc {
    fn code(&self) -> Code {
        Code::lint("unchecked-malloc", Severity::Warning, "`malloc` can return null.")
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        let is_malloc = |call: &Instruction| call.callee().and_then(Callee::name) == Some("malloc");
        for call in function.instructions().filter(is_malloc) {
            let pointers = pointers_from(call);
            let users = Vec::from_iter(pointers.iter().flat_map(|pointer| pointer.users()));
            let tested = Vec::from_iter(users.iter().copied().filter_map(block_if_not_null));
            for user in users {
                let is_access = user.address().is_some_and(|to| pointers.contains(&to));
                if is_access && !tested.iter().any(|block| block.dominates(user.block())) {
                    let message = "the result of `malloc` is used without a test for null";
                    report.add(user, message).related(call, "allocated here");
                }
            }
        }
    }
}

/// A call's result, the addresses computed from it, and its copies through local variables.
fn pointers_from(call: Instruction<'_>) -> Vec<Value<'_>> {
    let mut found = Vec::new();
    let mut pending = Vec::from_iter(call.result());
    while let Some(pointer) = pending.pop() {
        if found.contains(&pointer) {
            continue;
        }
        found.push(pointer);
        for user in pointer.users() {
            if user.stored_value() == Some(pointer) {
                let loads = user.accesses().flat_map(|store| store.reached_reads());
                pending.extend(loads.filter_map(|load| load.instruction().result()));
            } else if matches!(user.kind(), InstructionKind::Address | InstructionKind::Phi) {
                pending.extend(user.result());
            }
        }
    }
    found
}

/// For a comparison with null that a branch tests: the block that runs only if the pointer is not null.
fn block_if_not_null(test: Instruction<'_>) -> Option<Block<'_>> {
    let nth = match (test.comparison()?, test.operand(1)?.constant()?) {
        (Comparison::NotEqual, Constant::Null) => 0,
        (Comparison::Equal, Constant::Null) => 1,
        _ => return None,
    };
    let branch = test.result()?.users().find(|user| user.kind() == InstructionKind::Branch)?;
    branch.block().successors().nth(nth).filter(|block| block.predecessors().len() == 1)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut db = Database::new();
    db.add_lint(UncheckedMalloc);
    let file = db.open(std::env::args_os().nth(1).ok_or("usage: unchecked_malloc PATH")?)?;
    let reader = db.read();
    for function in reader.functions(file)? {
        for finding in reader.findings(function, Severity::Warning)? {
            if finding.code == UncheckedMalloc.code() {
                println!("{}: {}", reader.function_info(function)?.name, finding.message);
            }
        }
    }
    Ok(())
}
