//! The arguments of `irdb report`.

use std::path::PathBuf;

use clap::Args;
use irdb::facts::CostKind;
use irdb::ranking::Measure;
use irdb_driver::args::{CostArgs, ProgramArgs, RunArgs, kind_parser, measure_parser};

#[derive(Args)]
#[non_exhaustive]
pub struct ReportArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// The folder to write to; it replaces an earlier report there, and nothing else
    #[arg(long, short, value_name = "DIR")]
    pub output: PathBuf,
    /// Also list the notes among the findings, as check --all does
    #[arg(long)]
    pub all: bool,
    /// List only the findings that this file does not hold [default: `baseline` in irdb.toml]
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Only costs of this kind; frames and panics are listed only this way
    #[arg(long, value_parser = kind_parser())]
    pub kind: Option<CostKind>,
    /// What to rank by [default: total with --under, --profile or a project, else weight]
    #[arg(long, value_parser = measure_parser())]
    pub by: Option<Measure>,
    /// How many costs of each kind the first page lists
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub limit: usize,
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub costs: CostArgs,
    #[command(flatten)]
    pub run: RunArgs,
}
