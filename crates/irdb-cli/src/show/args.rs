//! The arguments of `irdb show`.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use irdb_driver::args::{ProgramArgs, Selection};

use super::facts::{FACTS, Fact, SourceLine};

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

fn parse_source_line(text: &str) -> Result<SourceLine, &'static str> {
    if let Some((file, line)) = text.rsplit_once(':')
        && let Ok(line) = line.parse()
    {
        return Ok(SourceLine { file: file.into(), line });
    }
    Err("expected a file and a line, such as main.c:12")
}
