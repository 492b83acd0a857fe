//! `irdb explain`.

mod examples;

use std::io::Write;

use irdb::{Code, Severity};
use irdb_driver::args::Options;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::stdout::Stdout;
use irdb_driver::table::{heading, table};

pub fn run(name: Option<&str>, options: &Options) -> Result<Outcome, Failure> {
    let codes = options.setup.database(options.memory).read().codes();
    let text = match name {
        None => list(&codes),
        Some(name) => match codes.iter().find(|code| code.name() == name) {
            Some(&code) => explanation(code),
            None => return Err(unknown(name, &codes)),
        },
    };
    Stdout.write_all(text.as_bytes())?;
    Ok(Outcome::Clean)
}

fn unknown(name: &str, codes: &[Code]) -> Failure {
    let names: Vec<&str> = codes.iter().map(|code| code.name()).collect();
    let hint = match similar::get_close_matches(name, &names, 1, 0.6).first() {
        Some(close) => format!("did you mean `{close}`?"),
        None => "`irdb explain` lists them".into(),
    };
    Failure::Usage(format!("no finding is named `{name}`; {hint}"))
}

fn level(code: Code) -> String {
    if code.is_of_cost() { "diff".into() } else { code.severity().to_string() }
}

fn list(codes: &[Code]) -> String {
    let mut codes = codes.to_vec();
    codes.sort_by_key(|code| (code.is_of_cost(), code.severity(), code.name()));
    let mut rows = vec![heading(&["CODE", "LEVEL", "MEANING"])];
    for code in codes {
        rows.push(vec![code.name().into(), level(code), code.meaning().into()]);
    }
    table(&rows, "")
}

fn explanation(code: Code) -> String {
    let mut text = format!("{code} ({})\n\n{}\n", level(code), code.meaning());
    if let Some(help) = code.help() {
        text += &format!("{}\n", help.cause);
    }
    if let Some(example) = examples::of(code.name()) {
        text += "\nFor example:\n\n";
        for line in example.lines() {
            text += format!("    {line}").trim_end();
            text += "\n";
        }
    }
    if let Some(help) = code.help() {
        text += &format!("\nTo fix it:\n\n    {}\n", help.remedy);
    }
    text + "\n" + &ways_to_accept(code)
}

fn ways_to_accept(code: Code) -> String {
    if code.severity() == Severity::Error {
        return "It is an error in the IR, and cannot be accepted.\n".into();
    }
    let mut ways = Vec::new();
    let mut add = |what: &str, how: String| ways.push(vec![what.to_owned(), how]);
    if code != Code::UnusedIgnore {
        add("on one line", format!("// irdb: ignore[{code}] on that line, or alone above it"));
    }
    add("in a folder", r#"exclude = ["vendor/**"] in irdb.toml"#.into());
    if !code.is_of_cost() {
        add("everywhere", format!(r#"{code} = "off" under [codes] in irdb.toml"#));
    }
    if !code.is_of_cost() && code != Code::UnusedIgnore {
        add("all of today's", "irdb check --write-baseline FILE, and then --baseline FILE".into());
    }
    format!("To accept it:\n\n{}", table(&ways, "    "))
}
