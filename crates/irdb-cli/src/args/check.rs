//! The arguments of `irdb check`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use irdb::render::Format;
use irdb_driver::args::{ProgramArgs, format_parser};

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// Also report the notes: such as dead stores, and comments that accept nothing
    #[arg(long)]
    pub all: bool,
    /// Run again whenever a file is rewritten or replaced; for a project, one of its sources
    #[arg(long)]
    pub watch: bool,
    /// Fail on these too
    #[arg(long, value_name = "WHAT")]
    pub deny: Option<Deny>,
    /// Report only the findings that this file does not hold [default: `baseline` in irdb.toml]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Accept today's findings, by recording them in this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["baseline", "watch"])]
    pub write_baseline: Option<PathBuf>,
    #[arg(long, default_value = "text", value_parser = format_parser())]
    pub format: Format,
    /// In SARIF, place results on the source, with paths from this folder [default for a project:
    /// its repository]
    #[arg(long, value_name = "DIR")]
    pub source_root: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Deny {
    Warnings,
}
