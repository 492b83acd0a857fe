//! The `irdb` command, as a library. It analyses nothing itself: every answer comes from the `irdb` crate.

mod args;
mod cache;
mod check;
mod explain;
mod history;
mod opt;
mod show;
mod top;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use irdb::Database;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::{Setup, terminal};

use crate::args::{Cli, Command};

/// Does what `irdb` would with this process's arguments, and returns its exit status.
///
/// `setup` is given each new database, in every command and in the language server, before any
/// file is opened in it.
pub fn main(setup: impl Fn(&mut Database) + Send + Sync + 'static) -> ExitCode {
    let mut cli = Cli::parse();
    cli.options.setup = Setup::new(move |db| {
        db.add_dialect(&irdb_julia::Julia).expect("a new database has no such language");
        setup(db);
    });
    cli.options.exits_after_run = true;
    match execute(cli) {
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
        Command::Diff(args) => irdb_diff::run(&args, &cli.options),
        Command::Report(args) => irdb_report::run(&args, &cli.options),
        Command::History(args) => history::run(&args, &cli.options),
        Command::Explain { code } => explain::run(code.as_deref(), &cli.options),
        Command::Cache(args) => cache::run(&args),
        Command::Completions { shell } => print_completions(shell),
        Command::Lsp(args) => irdb_lsp::run(&args, &cli.options),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<Outcome, Failure> {
    // The generator would panic if it could not write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "irdb", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(Outcome::Clean)
}

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;
