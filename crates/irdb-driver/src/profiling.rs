//! `--run`: a profile of the very binary that the IR belongs to.

use std::io;

use irdb::render::plain;
use irdb_project::Kind;

use crate::args::CostArgs;
use crate::args::{ProgramArgs, RunArgs};
use crate::failure::Failure;
use crate::run::Run;

/// The arguments for costs, with the profile that `--run` made, if it was given.
pub struct Measured {
    pub costs: CostArgs,
    /// A sentence, if the program failed. Its profile is true, but may not be of the run that was meant.
    pub caveat: Option<String>,
}

/// Fails before anything is built.
pub fn check_flags(args: &RunArgs, program: &ProgramArgs) -> Result<(), Failure> {
    if args.run && !program.paths.iter().any(|path| Kind::of(path) == Some(Kind::Cargo)) {
        let message =
            "--run needs a Cargo.toml among the paths; for another program, give --profile";
        return Err(Failure::Usage(message.into()));
    }
    Ok(())
}

pub fn measure(run: &Run, args: &RunArgs, costs: &CostArgs) -> Result<Measured, Failure> {
    let mut costs = costs.clone();
    if !args.run {
        return Ok(Measured { costs, caveat: None });
    }
    let refuse = |reason: &str| Err(Failure::Usage(format!("--run: {reason}")));
    let executable = match run.executables() {
        _ if run.is_partly_built() => return refuse("the project must compile first"),
        [] => return refuse("the build has no binary; pick --example, --test or --bench"),
        [only] => only,
        several => {
            let mut names: Vec<_> = several.iter().map(|it| it.name.as_str()).collect();
            names.sort_unstable();
            return refuse(&format!("the build has {}; pick one, as with --bin", names.join(", ")));
        }
    };
    // Standard output is for the answer.
    let profiled = executable.profile(&args.arguments, io::stderr().into())?;
    costs.profile = Some(profiled.profile);
    let (name, status) = (plain(&executable.name), profiled.status);
    let caveat = format!("`{name}` failed ({status}), so runs count only what it did until then");
    Ok(Measured { costs, caveat: (!status.success()).then_some(caveat) })
}
