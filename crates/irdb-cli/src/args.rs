//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use irdb::Pass;
use irdb::facts::CostKind;
use irdb::render::Format;

use crate::show::facts::{FACTS, Fact, SourceLine};
use crate::words::COST_KINDS;

/// Checks, explains and rewrites LLVM IR and Swift SIL.
#[derive(Parser)]
#[command(
    name = "irdb",
    version,
    after_help = "\
Examples:
  irdb check --all build/
  irdb show escape,sroa app.ll --function parse_header
  irdb opt --passes sroa,dse app.ll -o app.opt.ll
  irdb top --kind copy --by bytes app.ll

Exit status: 0 no errors; 1 the input has errors; 2 irdb could not run."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Resources")]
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
}

fn parse_size(text: &str) -> Result<usize, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 64M or 2G")?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}

#[derive(Subcommand)]
pub enum Command {
    /// Report invalid IR, uses of unset or freed memory, and leaks
    #[command(after_help = "\
Examples:
  irdb check app.ll
  irdb check --all --format sarif build/ > irdb.sarif
  clang -S -emit-llvm -g -o - app.c | irdb check -")]
    Check(CheckArgs),
    /// Print facts about functions
    #[command(after_help = "\
Examples:
  irdb show escape,sroa app.ll --function parse_header
  irdb show calls build/ --function main
  irdb show all app.ll --format json
  irdb show cfg app.ll --function main --format dot | dot -Tsvg > main.svg")]
    Show(ShowArgs),
    /// Rewrite a file, and keep all other text as it is
    #[command(after_help = "\
Examples:
  irdb opt --passes sroa,dse app.ll -o app.opt.ll
  irdb opt --passes sroa --ignore-optnone --diff app.ll")]
    Opt(OptArgs),
    /// Rank stack slots, heap allocations, copies and retains, and say why each remains
    #[command(after_help = "\
Examples:
  irdb top --kind copy --by bytes target/release/deps/
  irdb top --kind heap --limit 5 app.sil")]
    Top(TopArgs),
    /// Show what each pass in a compiler's pass log changed
    #[command(after_help = "\
Examples:
  clang -O2 -c -mllvm -print-after-all app.c 2> passes.log
  irdb history passes.log --function parse_header
  irdb show costs passes.log --function parse_header --at SROAPass")]
    History(HistoryArgs),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  irdb completions bash > ~/.local/share/bash-completion/completions/irdb"
    )]
    Completions { shell: clap_complete::Shell },
    /// Run a language server on standard input and output
    Lsp {
        /// Some editors pass this. There is no other transport.
        #[arg(long, hide = true)]
        stdio: bool,
    },
}

#[derive(Args)]
pub struct ProgramArgs {
    /// The files of one program, folders to search for .ll, .sil and .bc, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Keep each file alone, and see callees only through their declarations; this is quicker
    #[arg(long)]
    pub separate: bool,
}

#[derive(Args)]
pub struct CheckArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// Also report the notes: dead stores, and reads that could not be shown to be set
    #[arg(long)]
    pub all: bool,
    /// Run again whenever a file is rewritten or replaced
    #[arg(long)]
    pub watch: bool,
    /// Fail on these too
    #[arg(long, value_name = "WHAT")]
    pub deny: Option<Deny>,
    #[arg(long, default_value = "text", value_parser = format_parser())]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Deny {
    Warnings,
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let names = PossibleValuesParser::new(Format::ALL.iter().map(|format| format.name()));
    names.try_map(|name| name.parse::<Format>())
}

#[derive(Args)]
pub struct ShowArgs {
    /// Facts to print, separated by commas
    #[arg(required = true, value_name = "FACT", value_parser = fact_parser())]
    #[arg(value_delimiter = ',', num_args = 1, action = clap::ArgAction::Set)]
    pub facts: Vec<FactChoice>,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub selection: Selection,
    /// Only the functions with code from this source line, and only its costs
    #[arg(long, value_name = "FILE:LINE", value_parser = parse_source_line)]
    pub source: Option<SourceLine>,
    #[arg(long, default_value = "text")]
    pub format: ShowFormat,
}

#[derive(Clone, Copy)]
pub enum FactChoice {
    All,
    One(&'static Fact),
}

fn fact_parser() -> impl TypedValueParser<Value = FactChoice> {
    let mut names = vec![PossibleValue::new("all").help("Every fact")];
    for fact in FACTS {
        names.push(PossibleValue::new(fact.name).help(fact.help));
    }
    PossibleValuesParser::new(names).map(|name| {
        let fact = FACTS.iter().find(|fact| fact.name == name);
        fact.map_or(FactChoice::All, FactChoice::One)
    })
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ShowFormat {
    Text,
    Json,
    Dot,
}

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

#[derive(Args)]
pub struct Selection {
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// In a pass log, the last dump after this pass [default: each function's last dump]
    #[arg(long, value_name = "PASS")]
    pub at: Option<String>,
}

fn parse_source_line(text: &str) -> Result<SourceLine, &'static str> {
    if let Some((file, line)) = text.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        return Ok(SourceLine { file: file.into(), line });
    }
    Err("expected a file and a line, such as main.c:12")
}

#[derive(Args)]
pub struct TopArgs {
    #[command(flatten)]
    pub program: ProgramArgs,
    /// Only costs of this kind
    #[arg(long, value_parser = kind_parser())]
    pub kind: Option<CostKind>,
    /// What to rank by
    #[arg(long, default_value = "weight")]
    pub by: Measure,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub limit: usize,
    #[arg(long, default_value = "text")]
    pub format: TableFormat,
}

fn kind_parser() -> impl TypedValueParser<Value = CostKind> {
    PossibleValuesParser::new(COST_KINDS.map(|(name, _)| name)).try_map(|wanted| {
        let found = COST_KINDS.into_iter().find(|(name, _)| *name == wanted);
        found.map(|(_, kind)| kind).ok_or("no such kind")
    })
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Measure {
    /// Size alone
    Bytes,
    /// Runs per call times size, or runs alone where the size is not known
    Weight,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TableFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// What the compiler printed, or - for standard input
    pub log: PathBuf,
    /// Only the function with this symbol, or else those with this in their demangled name
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    #[arg(long, default_value = "text")]
    pub format: TableFormat,
}
