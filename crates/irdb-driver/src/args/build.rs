//! The arguments that say how a project is built.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use irdb_project::{CargoSettings, Mode, Settings};

use super::CacheArgs;

const ANY: &str = "Projects";
const CARGO: &str = "Cargo projects";

#[derive(Args)]
pub struct BuildArgs {
    /// The compiler for compile_commands.json [default: each entry's own clang, or else the newest]
    #[arg(long, value_name = "PROGRAM", help_heading = ANY)]
    pub clang: Option<PathBuf>,
    /// For a source file whose compiler works call by call: the call to compile, such as 'main(10)'
    #[arg(long, value_name = "CALL", help_heading = ANY)]
    pub call: Option<String>,
    /// Run each compile of compile_commands.json through this program, such as distcc or ccache
    #[arg(long, value_name = "PROGRAM", help_heading = ANY)]
    pub launcher: Option<PathBuf>,
    #[command(flatten)]
    pub cargo: CargoArgs,
    #[command(flatten)]
    pub cache: CacheArgs,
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

/// How a project's own program is profiled.
#[derive(Args)]
pub struct RunArgs {
    /// Run the Cargo project's binary under callgrind, and take runs from that profile
    #[arg(long, conflicts_with = "profile")]
    pub run: bool,
    /// The binary's arguments
    #[arg(last = true, requires = "run", value_name = "ARGS")]
    pub arguments: Vec<OsString>,
}

impl BuildArgs {
    pub fn settings(&self, mode: Mode, jobs: Option<NonZeroUsize>) -> Settings {
        let cargo = CargoSettings {
            selection: selection(&self.cargo),
            platform: self.cargo.target.clone(),
            profile: self.cargo.cargo_profile.clone(),
            shows_progress: io::stderr().is_terminal(),
        };
        Settings {
            mode,
            jobs,
            cache_dir: self.cache.cache_dir.clone(),
            cache_limit: Some(self.cache.limit_for_builds()),
            launcher: self.launcher.clone(),
            clang: self.clang.clone(),
            call: self.call.clone(),
            cargo,
        }
    }
}

/// The flags that Cargo takes under the same names.
fn selection(args: &CargoArgs) -> Vec<String> {
    let switches = [
        ("--workspace", args.workspace),
        ("--all-features", args.all_features),
        ("--no-default-features", args.no_default_features),
        ("--lib", args.lib),
    ];
    let lists = [
        ("--package", &args.package),
        ("--features", &args.features),
        ("--bin", &args.bin),
        ("--example", &args.example),
        ("--test", &args.test),
        ("--bench", &args.bench),
    ];
    let mut words = Vec::new();
    for (flag, is_on) in switches {
        if is_on {
            words.push(flag.to_owned());
        }
    }
    for (flag, values) in lists {
        words.extend(values.iter().map(|value| format!("{flag}={value}")));
    }
    words
}
