//! The `irdb` command. It analyses nothing itself: every answer comes from the `irdb` crate.

mod allocator;
mod args;
mod check;
mod diff;
mod dumps;
mod errors;
mod failure;
mod history;
mod inputs;
mod lsp;
mod opt;
mod profiling;
mod project;
mod repeats;
mod report;
mod run;
mod show;
mod stdout;
mod table;
mod terminal;
mod top;
mod watch;
mod watcher;
mod words;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};
use crate::failure::{Failure, Outcome};

/// Lowering makes many small, short-lived allocations, which this serves faster than the system's
/// allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match execute(Cli::parse()) {
        Ok(Outcome::Clean) => ExitCode::SUCCESS,
        Ok(Outcome::InputHasErrors) => ExitCode::from(1),
        Ok(Outcome::Incomplete) => ExitCode::from(2),
        // A command whose status could be another goes on instead: see `stdout`.
        Err(failure) if failure.is_closed_pipe() => ExitCode::SUCCESS,
        Err(failure) => {
            terminal::complain(&failure);
            ExitCode::from(2)
        }
    }
}

fn execute(cli: Cli) -> Result<Outcome, Failure> {
    // To rayon, 0 means all cores.
    let threads = cli.options.jobs.map_or(0, |jobs| jobs.get());
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build_global()
        .map_err(|error| Failure::Usage(error.to_string()))?;
    match cli.command {
        Command::Check(args) if args.watch => watch::run(&args, &cli.options),
        Command::Check(args) => check::run(&args, &cli.options),
        Command::Show(args) => show::run(&args, &cli.options),
        Command::Opt(args) => opt::run(&args, &cli.options),
        Command::Top(args) => top::run(&args, &cli.options),
        Command::Diff(args) => diff::run(&args, &cli.options),
        Command::Report(args) => report::run(&args, &cli.options),
        Command::History(args) => history::run(&args, &cli.options),
        Command::Completions { shell } => print_completions(shell),
        Command::Lsp { .. } => lsp::run(&cli.options),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<Outcome, Failure> {
    // The generator would panic if it could not write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "irdb", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Outcome::Clean)
}
