//! The arguments of `irdb top`.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use irdb::facts::CostKind;
use irdb::ranking::{CostOptions, Measure, Profile, Scope};

use super::{ProgramArgs, RunArgs, TableFormat};
use crate::words::COST_KINDS;

#[derive(Args)]
pub struct TopArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// Only costs of this kind; frames are listed only this way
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

/// How costs are found, charged and counted.
#[derive(Args, Clone)]
pub struct CostArgs {
    /// Charge each cost to the innermost source line under this folder, and drop the rest [default:
    /// a project's folder]
    #[arg(long, value_name = "DIR")]
    pub under: Option<PathBuf>,
    /// Take runs from this output of valgrind --tool=callgrind
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
    /// This function allocates, though irdb cannot see how; may be repeated
    #[arg(long = "allocator", value_name = "NAME")]
    pub allocators: Vec<String>,
}

impl TopArgs {
    pub fn measure(&self, is_scoped: bool) -> Measure {
        self.by.unwrap_or(self.costs.default_measure(self.kind, is_scoped))
    }
}

impl CostArgs {
    pub fn default_measure(&self, kind: Option<CostKind>, is_scoped: bool) -> Measure {
        if kind == Some(CostKind::Frame) {
            Measure::Bytes
        } else if is_scoped || self.profile.is_some() {
            Measure::Total
        } else {
            Measure::Weight
        }
    }

    pub fn scope(&self, project_folder: Option<&Path>) -> Scope {
        match self.under.as_deref().or(project_folder) {
            Some(folder) => Scope::Under(folder.into()),
            None => Scope::Everywhere,
        }
    }

    /// Reads the profile, if there is one.
    pub fn options(&self, scope: Scope) -> irdb::Result<CostOptions> {
        let mut options = CostOptions::default();
        options.scope = scope;
        options.allocators = self.allocators.clone();
        options.profile = self.profile.as_ref().map(Profile::open).transpose()?;
        Ok(options)
    }
}

pub fn kind_parser() -> impl TypedValueParser<Value = CostKind> {
    let names = COST_KINDS.map(|(name, _)| name).into_iter().chain(["frame"]);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<CostKind>())
}

pub fn measure_parser() -> impl TypedValueParser<Value = Measure> {
    PossibleValuesParser::new([
        PossibleValue::new("bytes").help("Size alone"),
        PossibleValue::new("weight").help("Runs for each call of the function, times size"),
        PossibleValue::new("runs").help("How often the cost is paid in the whole program"),
        PossibleValue::new("total").help("Runs in the whole program, times size"),
    ])
    .try_map(|name| name.parse::<Measure>())
}
