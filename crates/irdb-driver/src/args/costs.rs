//! The arguments that say how costs are found and ranked.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use irdb::facts::CostKind;
use irdb::ranking::{CostOptions, Measure, Profile, Scope};

use crate::words::COST_KINDS;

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
    let names = COST_KINDS.map(|(name, _)| name).into_iter().chain(["frame", "panic"]);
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
