//! The arguments that say how a project is built.

use std::path::PathBuf;

use clap::Args;

const ANY: &str = "Projects";
const CARGO: &str = "Cargo projects";

#[derive(Args)]
pub struct BuildArgs {
    /// Where projects are built [default: irdb, in the user's cache folder]
    #[arg(long, value_name = "DIR", help_heading = ANY)]
    pub cache_dir: Option<PathBuf>,
    /// The compiler for compile_commands.json [default: each entry's own clang, or else the newest]
    #[arg(long, value_name = "PROGRAM", help_heading = ANY)]
    pub clang: Option<PathBuf>,
    #[command(flatten)]
    pub cargo: CargoArgs,
}

#[derive(Args, Default, PartialEq, Eq)]
pub struct CargoArgs {
    /// Build this package
    #[arg(long, short, value_name = "SPEC", help_heading = CARGO)]
    pub package: Vec<String>,
    /// Build every package of the workspace
    #[arg(long, help_heading = CARGO)]
    pub workspace: bool,
    /// Turn these features on, separated by commas
    #[arg(long, short = 'F', value_name = "FEATURES", help_heading = CARGO)]
    pub features: Vec<String>,
    /// Turn every feature on
    #[arg(long, help_heading = CARGO)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long, help_heading = CARGO)]
    pub no_default_features: bool,
    /// Build the library
    #[arg(long, help_heading = CARGO)]
    pub lib: bool,
    /// Build this binary
    #[arg(long, value_name = "NAME", help_heading = CARGO)]
    pub bin: Vec<String>,
    /// Build this example
    #[arg(long, value_name = "NAME", help_heading = CARGO)]
    pub example: Vec<String>,
    /// Build this integration test
    #[arg(long, value_name = "NAME", help_heading = CARGO)]
    pub test: Vec<String>,
    /// Build this benchmark
    #[arg(long, value_name = "NAME", help_heading = CARGO)]
    pub bench: Vec<String>,
    /// Build for this platform
    #[arg(long, value_name = "TRIPLE", help_heading = CARGO)]
    pub target: Option<String>,
    /// Build with this profile [default: dev for check, otherwise release]
    #[arg(long, value_name = "NAME", help_heading = CARGO)]
    pub cargo_profile: Option<String>,
}
