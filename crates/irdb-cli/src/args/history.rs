//! The arguments of `irdb history`.

use std::path::PathBuf;

use clap::Args;
use irdb_driver::args::TableFormat;
use irdb_driver::dumps::PassChoice;

#[derive(Args)]
pub struct HistoryArgs {
    /// What the compiler printed, or - for standard input
    pub log: PathBuf,
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Only the changes that show after this pass, or after its Nth run
    #[arg(long, value_name = "PASS[#N]")]
    pub at: Option<PassChoice>,
    /// Show each change as a diff
    #[arg(long)]
    pub diff: bool,
    #[arg(long, default_value = "text")]
    pub format: TableFormat,
}
