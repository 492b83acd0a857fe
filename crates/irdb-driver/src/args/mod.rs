//! The arguments that several commands share.

mod build;
mod cache;
mod costs;
mod program;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Command, ValueEnum};
use irdb::render::Format;
use irdb::settings::Config;

pub use self::build::{BuildArgs, CargoArgs, RunArgs};
pub use self::cache::CacheArgs;
pub use self::costs::{CostArgs, kind_parser, measure_parser};
pub use self::program::ProgramArgs;
use crate::dumps::PassChoice;
use crate::failure::Failure;
use crate::setup::Setup;

// A documentation comment here would replace the summary in `--help`.
#[derive(Args)]
#[command(next_help_heading = "Resources")]
#[non_exhaustive]
pub struct Options {
    /// Threads to use [default: all cores]
    #[arg(long, short, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Budget for cached results, such as 64M or 2G
    #[arg(long, global = true, value_name = "SIZE", default_value = "256M")]
    #[arg(value_parser = parse_size)]
    pub memory: usize,
    /// After each run, print one line of JSON statistics on standard error
    #[arg(long, global = true)]
    pub stats: bool,
    /// The project's settings [default: the nearest irdb.toml, from the first path's folder upwards]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings")]
    pub config: Option<PathBuf>,
    /// What is added to each database.
    #[arg(skip)]
    pub setup: Setup,
    /// Whether the process ends with the command, which then need not free its memory.
    #[arg(skip)]
    pub exits_after_run: bool,
}

impl Options {
    /// The settings of the program whose first path this is.
    pub fn config_for(&self, first_path: &Path) -> irdb::Result<Config> {
        Config::find(first_path, self.config.as_deref())
    }
}

impl Default for Options {
    fn default() -> Options {
        parse::<Options>([""; 0]).expect("every option has a default")
    }
}

/// Reads a command's arguments from the words that follow its name on irdb's command line.
pub fn parse<A: Args>(words: impl IntoIterator<Item: Into<OsString>>) -> Result<A, Failure> {
    let command = A::augment_args(Command::new("irdb").no_binary_name(true));
    let matches = command.try_get_matches_from(words.into_iter().map(Into::into));
    let args = matches.and_then(|matches| A::from_arg_matches(&matches));
    args.map_err(|error| Failure::Usage(error.to_string()))
}

#[derive(Args)]
pub struct Selection {
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// In a pass log, the last dump after this pass, or its Nth [default: each function's last dump]
    #[arg(long, value_name = "PASS[#N]")]
    pub at: Option<PassChoice>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TableFormat {
    Text,
    Json,
}

pub fn parse_size(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 64M or 2G")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

pub fn format_parser() -> impl TypedValueParser<Value = Format> {
    let names = PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name()));
    names.try_map(|name| name.parse::<Format>())
}
