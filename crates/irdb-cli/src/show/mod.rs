//! `irdb show`.

mod answer;
mod dot;
mod effects;
pub mod facts;
mod ownership;

use irdb::render::plain;
use irdb::{FunctionId, FunctionInfo, Snapshot};

use self::facts::{FACTS, Fact, Question, SourceLine};
use crate::args::{FactChoice, Options, ShowArgs, ShowFormat};
use crate::errors::{function_errors, report_file_errors};
use crate::failure::{Failure, Outcome, unless_broken};
use crate::inputs::selected;
use crate::run::Run;
use crate::table::table;
use crate::terminal::say;
use crate::words::counted;

/// What a job makes of one function.
struct Shown {
    errors: Option<String>,
    /// `None` if the errors leave no facts.
    output: Option<Vec<u8>>,
}

pub fn run(args: &ShowArgs, options: &Options) -> Result<Outcome, Failure> {
    let facts = chosen_facts(args)?;
    let mut run = Run::new(options);
    let files = run.open_program(&args.program)?;

    let snapshot = run.db.read();
    let mut has_errors = false;
    for &file in &files {
        has_errors |= report_file_errors(&snapshot, file)?;
    }
    let mut functions = selected(&snapshot, &files, &args.selection)?;
    drop(snapshot);
    if let Some(source) = &args.source {
        functions = compiled_from(&mut run, &functions, source)?;
    }

    let job = |snapshot: &Snapshot, function| {
        let errors = function_errors(snapshot, function)?;
        let question = Question {
            snapshot,
            function,
            source: args.source.as_ref(),
            has_many_files: files.len() > 1,
        };
        let output = unless_broken(describe(&question, &facts, args.format))?;
        Ok(Shown { errors, output })
    };
    let mut skipped = 0;
    run.sweep(&functions, job, |out, _, shown| {
        if let Some(errors) = shown.errors {
            has_errors = true;
            say(&errors);
        }
        match shown.output {
            Some(output) => out.write_all(&output)?,
            None => skipped += 1,
        }
        Ok(())
    })?;

    let mut summary = format!("showed {}", counted(functions.len() - skipped, "function"));
    if skipped > 0 {
        summary += &format!("; left out {skipped} with errors");
    }
    run.finish(if args.format == ShowFormat::Text { Some(summary) } else { None })?;
    Ok(if has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
}

/// Those of `functions` that hold code from a source line.
fn compiled_from(
    run: &mut Run,
    functions: &[FunctionId],
    source: &SourceLine,
) -> Result<Vec<FunctionId>, Failure> {
    let SourceLine { file, line } = source;
    let job = |snapshot: &Snapshot, function| {
        let spans = unless_broken(snapshot.compiled_from(function, file, *line))?;
        Ok(spans.is_some_and(|spans| !spans.is_empty()))
    };
    let mut found = Vec::new();
    run.sweep(functions, job, |_, function, is_match| {
        if is_match {
            found.push(function);
        }
        Ok(())
    })?;
    if found.is_empty() {
        return Err(Failure::Usage(format!(
            "no code comes from {file}:{line}; the IR needs debug information, from -g"
        )));
    }
    Ok(found)
}

/// Each once, in the order asked for. With `--format dot`, `all` means all the graphs.
fn chosen_facts(args: &ShowArgs) -> Result<Vec<&'static Fact>, Failure> {
    let can_show = |fact: &Fact| args.format != ShowFormat::Dot || fact.graph.is_some();
    let mut chosen: Vec<&Fact> = Vec::new();
    for choice in &args.facts {
        let meant = match *choice {
            FactChoice::All => FACTS,
            FactChoice::One(fact) if can_show(fact) => std::slice::from_ref(fact),
            FactChoice::One(fact) => return Err(not_a_graph(fact)),
        };
        for fact in meant {
            let is_new = chosen.iter().all(|other| other.name != fact.name);
            if is_new && can_show(fact) {
                chosen.push(fact);
            }
        }
    }
    Ok(chosen)
}

fn not_a_graph(fact: &Fact) -> Failure {
    let graphs = FACTS.iter().filter(|other| other.graph.is_some());
    let names: Vec<_> = graphs.map(|other| other.name).collect();
    Failure::Usage(format!(
        "`{}` is not a graph; --format dot draws {}",
        fact.name,
        names.join(", ")
    ))
}

fn describe(question: &Question<'_>, facts: &[&Fact], format: ShowFormat) -> irdb::Result<Vec<u8>> {
    let info = question.snapshot.function_info(question.function)?;
    match format {
        ShowFormat::Text => Ok(as_text(question, &info, facts)?.into_bytes()),
        ShowFormat::Json => as_json(question, &info, facts),
        ShowFormat::Dot => Ok(as_graphs(question, &info, facts)?.into_bytes()),
    }
}

fn as_text(question: &Question<'_>, info: &FunctionInfo, facts: &[&Fact]) -> irdb::Result<String> {
    let mut text = format!("function {}", plain(&info.demangled));
    if question.has_many_files {
        text += &format!(" in {}", plain(question.file_name()?));
    }
    text.push('\n');
    for fact in facts {
        let rows = (fact.ask)(question)?.rows();
        if rows.is_empty() {
            text += &format!("  {}: none\n", fact.name);
        } else {
            text += &format!("  {}:\n{}", fact.name, table(&rows, "    "));
        }
    }
    text.push('\n');
    Ok(text)
}

/// One object on one line, with the facts in the order asked for.
fn as_json(question: &Question<'_>, info: &FunctionInfo, facts: &[&Fact]) -> irdb::Result<Vec<u8>> {
    let symbol = serde_json::Value::from(info.name.as_str());
    let demangled = serde_json::Value::from(info.demangled.as_str());
    let file = serde_json::Value::from(question.file_name()?);
    let mut line =
        format!(r#"{{"file":{file},"function":{symbol},"demangled":{demangled}"#).into_bytes();
    for fact in facts {
        let answer = (fact.ask)(question)?;
        line.extend(format!(r#","{}":"#, fact.name).bytes());
        answer.write_json(&mut line).map_err(|error| irdb::Error::Write(error.into()))?;
    }
    line.extend(b"}\n");
    Ok(line)
}

fn as_graphs(
    question: &Question<'_>,
    info: &FunctionInfo,
    facts: &[&Fact],
) -> irdb::Result<String> {
    let mut text = String::new();
    for fact in facts {
        if let Some(graph) = fact.graph {
            let title = format!("{}: {}", fact.name, info.demangled);
            text += &graph.draw(question.snapshot, question.function, &title)?;
        }
    }
    Ok(text)
}
