//! The whole `irdb` command with one more lint, which `check`, `report` and `lsp` all run.
//!
//!     cargo run -p irdb-cli --example with_lint -- check compile_commands.json

use std::process::ExitCode;

use irdb::{Callee, Code, Function, Lint, Report, Severity};

struct NoGets;

impl Lint for NoGets {
    fn code(&self) -> Code {
        Code::lint("no-gets", Severity::Warning, "`gets` cannot be used safely.")
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for instruction in function.instructions() {
            if instruction.callee().and_then(Callee::name) == Some("gets") {
                report.add(instruction, "use `fgets`, which takes the buffer's size");
            }
        }
    }
}

fn main() -> ExitCode {
    irdb_cli::main(|db| db.add_lint(NoGets))
}
