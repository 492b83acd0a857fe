//! The arguments of `irdb diff`.

use std::path::PathBuf;

use clap::Args;
use irdb::facts::CostKind;
use irdb::render::Format;
use irdb_driver::args::{BuildArgs, format_parser, parse_size};

#[derive(Args)]
#[non_exhaustive]
pub struct DiffArgs {
    /// The build before: a file, a folder, a Cargo.toml or a compile_commands.json
    pub old: PathBuf,
    /// The build after
    pub new: PathBuf,
    /// Fail if a cost of this kind, of at least this size, was added or grew; separated by commas
    #[arg(long, value_name = "KIND[:BYTES]", value_delimiter = ',', value_parser = parse_denial)]
    pub deny: Vec<Denial>,
    /// Only these kinds, and those that are denied: stack, heap, copy, retain, frame or panic
    /// [default: all but frame and panic]
    #[arg(long, value_delimiter = ',', value_parser = parse_kind)]
    pub kind: Vec<CostKind>,
    /// Only the source under this folder; give it twice if OLD's was elsewhere, OLD's first
    /// [default: a project's folder, or else all but the toolchain's own sources]
    #[arg(long, value_name = "DIR")]
    pub under: Vec<PathBuf>,
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// This function allocates, though irdb cannot see how; may be repeated
    #[arg(long = "allocator", value_name = "NAME")]
    pub allocators: Vec<String>,
    #[arg(long, default_value = "text", value_parser = format_parser())]
    pub format: Format,
    /// In SARIF, the folder that paths start from [default: the repository]
    #[arg(long, value_name = "DIR")]
    pub source_root: Option<PathBuf>,
    #[command(flatten)]
    pub build: BuildArgs,
}

#[derive(Clone, Copy)]
pub struct Denial {
    pub kind: CostKind,
    pub least_bytes: u64,
}

fn parse_kind(name: &str) -> Result<CostKind, String> {
    name.parse().map_err(|_| "expected stack, heap, copy, retain, frame or panic".into())
}

fn parse_denial(text: &str) -> Result<Denial, String> {
    let Some((kind, size)) = text.split_once(':') else {
        return Ok(Denial { kind: parse_kind(text)?, least_bytes: 0 });
    };
    match parse_kind(kind)? {
        CostKind::Retain | CostKind::Panic => Err(format!("a {kind} has no size")),
        kind => Ok(Denial { kind, least_bytes: parse_size(size)? as u64 }),
    }
}
