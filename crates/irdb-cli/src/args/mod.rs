//! The command line.

mod check;
mod history;
mod opt;
mod top;

use clap::{Parser, Subcommand};
use irdb_diff::DiffArgs;
use irdb_driver::args::Options;
use irdb_report::ReportArgs;

pub use self::check::{CheckArgs, Deny};
pub use self::history::HistoryArgs;
pub use self::opt::OptArgs;
pub use self::top::TopArgs;

use crate::cache::CacheCommandArgs;
use crate::show::ShowArgs;

/// Checks, explains and rewrites LLVM IR and Swift SIL, and explains Julia's typed IR.
#[derive(Parser)]
#[command(
    name = "irdb",
    version,
    after_help = "\
Examples:
  irdb top Cargo.toml
  irdb check compile_commands.json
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

#[derive(Subcommand)]
pub enum Command {
    /// Report invalid IR, uses of uninitialized or freed memory, and leaks
    #[command(after_help = "\
Examples:
  irdb check app.ll
  irdb check build/compile_commands.json
  irdb check --baseline irdb-baseline.json --deny warnings build/compile_commands.json
  irdb check --all --format sarif build/ > irdb.sarif
  clang -S -emit-llvm -g -o - app.c | irdb check -

`irdb explain CODE` says how to fix or accept a finding.")]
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
  irdb top --kind copy --by bytes Cargo.toml
  irdb top --kind heap Cargo.toml --run -- input.txt
  irdb top --under src --profile callgrind.out build/
  irdb top --kind heap --limit 5 app.sil")]
    Top(TopArgs),
    /// List the costs that were added, removed or resized between two builds
    #[command(after_help = "\
Examples:
  irdb diff before/ after/
  irdb diff --deny heap,copy:1K --format sarif ../base/Cargo.toml Cargo.toml > irdb.sarif

Exit status: 0 nothing is denied; 1 something is, or the input has errors; 2 irdb could not run.")]
    Diff(DiffArgs),
    /// Write static pages: findings, costs, heat maps of the source, IR, flame graphs and passes
    #[command(after_help = "\
Examples:
  irdb report Cargo.toml -o report
  irdb report --under src --profile callgrind.out build/ -o report
  irdb report passes.log -o report")]
    Report(ReportArgs),
    /// Show what each pass in a compiler's pass log changed
    #[command(after_help = "\
Examples:
  clang -O2 -c -mllvm -print-after-all app.c 2> passes.log
  irdb history passes.log --function parse_header
  irdb show costs passes.log --function parse_header --at SROAPass")]
    History(HistoryArgs),
    /// Say what a finding means, and how to fix or accept it
    #[command(after_help = "Example:\n  irdb explain use-after-free")]
    Explain {
        /// As a finding shows it between brackets [default: list them all]
        code: Option<String>,
    },
    /// Show or remove what is kept between runs
    Cache(CacheCommandArgs),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  irdb completions bash > ~/.local/share/bash-completion/completions/irdb"
    )]
    Completions { shell: clap_complete::Shell },
    /// Run a language server on standard input and output
    Lsp(irdb_lsp::LspArgs),
}
