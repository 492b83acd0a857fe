//! The arguments of `irdb opt`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use irdb::Pass;

#[derive(Args)]
pub struct OptArgs {
    /// Passes to run in order, separated by commas
    #[arg(long, required = true, value_name = "PASS", value_delimiter = ',')]
    #[arg(value_parser = pass_parser())]
    pub passes: Vec<Pass>,
    /// A file, or - for standard input
    pub path: PathBuf,
    /// Write here, whole or not at all [default: standard output]
    #[arg(long, short, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Print a unified diff instead of the rewritten file
    #[arg(long)]
    pub diff: bool,
    /// Rewrite optnone functions too
    #[arg(long)]
    pub ignore_optnone: bool,
    /// Combine calls of closures, but delete no partial_apply
    #[arg(long)]
    pub keep_closures: bool,
}

fn pass_parser() -> impl TypedValueParser<Value = Pass> {
    let names = PossibleValuesParser::new(
        Pass::ALL.iter().map(|pass| PossibleValue::new(pass.name()).help(pass.summary())),
    );
    names.try_map(|name| {
        Pass::ALL.iter().copied().find(|pass| pass.name() == name).ok_or("no such pass")
    })
}
