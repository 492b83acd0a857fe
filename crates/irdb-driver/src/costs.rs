//! The costs of the program that a run has opened.

use irdb::facts::CostKind;
use irdb::ranking::{ProgramCosts, Scope};
use irdb::{FileId, Snapshot};

use crate::args::CostArgs;
use crate::failure::Failure;
use crate::inputs::one_dump_each;
use crate::run::Run;

/// The costs of a program, with progress on a terminal.
pub fn program_costs(
    run: &mut Run,
    files: &[FileId],
    args: &CostArgs,
    scope: Scope,
    kind: Option<CostKind>,
) -> Result<ProgramCosts, Failure> {
    let mut options = args.options(scope)?;
    options.exclusions = run.exclusions.clone();
    options.panics = kind == Some(CostKind::Panic);
    let mut functions = Vec::new();
    for &file in files {
        let snapshot = run.db.read();
        functions.extend(one_dump_each(&snapshot, file, snapshot.functions(file)?, None)?);
    }
    let prepare = |snapshot: &Snapshot, function| Ok(snapshot.prepare_costs(function)?);
    run.sweep(&functions, prepare, |_, _, ()| Ok(()))?;
    Ok(run.db.read().program_costs(files, &options)?)
}
