//! The arguments of `irdb top`.

use clap::Args;
use irdb::facts::CostKind;
use irdb::ranking::Measure;
use irdb_driver::args::{CostArgs, ProgramArgs, RunArgs, TableFormat, kind_parser, measure_parser};

#[derive(Args)]
pub struct TopArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// Only costs of this kind; frames and panics are listed only this way
    #[arg(long, value_parser = kind_parser())]
    pub kind: Option<CostKind>,
    /// What to rank by [default: total with --under, --profile or a project, else weight]
    #[arg(long, value_parser = measure_parser())]
    pub by: Option<Measure>,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[command(flatten)]
    pub costs: CostArgs,
    #[command(flatten)]
    pub run: RunArgs,
    #[arg(long, default_value = "text")]
    pub format: TableFormat,
}

impl TopArgs {
    pub fn measure(&self, is_scoped: bool) -> Measure {
        self.by.unwrap_or(self.costs.default_measure(self.kind, is_scoped))
    }
}
