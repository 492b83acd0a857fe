//! `irdb show`.

mod answer;
mod args;
mod dot;
mod edges;
mod effects;
mod facts;
mod frame;
mod ownership;
mod page;

use std::collections::HashSet;

use irdb::render::SourceTexts;
use irdb::{FunctionId, Snapshot};
use irdb_driver::args::Options;
use irdb_driver::errors::{function_errors, report_file_errors};
use irdb_driver::failure::{Failure, Outcome, unless_broken};
use irdb_driver::inputs::selected;
use irdb_driver::run::Run;
use irdb_driver::stdout;
use irdb_driver::terminal::say;
use irdb_driver::words::counted;

pub use self::args::ShowArgs;
use self::args::{FactChoice, ShowFormat};
use self::facts::{FACTS, Fact, SourceLine};
use self::page::{Asking, Page};

/// What a job makes of one function.
struct Shown {
    errors: Option<String>,
    /// `None` if the errors leave no facts, or nobody would read them.
    page: Option<Page>,
}

pub fn run(args: &ShowArgs, options: &Options) -> Result<Outcome, Failure> {
    let facts = chosen_facts(args)?;
    let mut run = Run::configured(options, &options.config_for(&args.program.paths[0])?)?;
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

    let asking = Asking {
        facts,
        format: args.format,
        source: args.source.as_ref(),
        sources: SourceTexts::default(),
        has_many_files: files.len() > 1,
    };
    let job = |snapshot: &Snapshot, function| {
        let errors = function_errors(snapshot, function)?;
        if stdout::is_closed() {
            return Ok(Shown { errors, page: None });
        }
        Ok(Shown { errors, page: unless_broken(Page::new(&asking, snapshot, function))? })
    };
    let mut skipped = 0;
    run.sweep(&functions, job, |out, _, shown| {
        if let Some(errors) = shown.errors {
            has_errors = true;
            say(&errors);
        }
        match shown.page {
            Some(page) => page.write(&asking, out)?,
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
    let candidates = indexed_at(&run.db.read(), functions, source)?;
    let job = |snapshot: &Snapshot, function| {
        let spans = unless_broken(snapshot.compiled_from(function, file, *line))?;
        Ok(spans.is_some_and(|spans| !spans.is_empty()))
    };
    let mut found = Vec::new();
    run.sweep(&candidates, job, |_, function, is_match| {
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

/// Those of `functions` that the index has at or around a source line.
fn indexed_at(
    snapshot: &Snapshot,
    functions: &[FunctionId],
    source: &SourceLine,
) -> irdb::Result<Vec<FunctionId>> {
    let mut indexed = HashSet::new();
    for same_file in functions.chunk_by(|one, next| one.file() == next.file()) {
        let file = same_file[0].file();
        for listed in snapshot.source_files(file)? {
            if listed.path.ends_with(source.file.trim_start_matches("./")) {
                let lines = source.line..=source.line;
                indexed.extend(snapshot.functions_from(file, &listed.path, lines)?);
            }
        }
    }
    Ok(functions.iter().copied().filter(|function| indexed.contains(function)).collect())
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
