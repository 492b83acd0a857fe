//! The arguments that name a program.

use std::path::PathBuf;

use clap::Args;

use super::BuildArgs;

#[derive(Args)]
pub struct ProgramArgs {
    /// The files of one program, folders to search for IR, - for standard input, or
    /// a Cargo.toml or compile_commands.json to build
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Keep each file alone, and see callees only through their declarations; this is quicker
    #[arg(long)]
    pub separate: bool,
    #[command(flatten)]
    pub build: BuildArgs,
}
