//! `irdb show`.

use clap::ValueEnum;
use irdb::{FunctionId, Severity, Snapshot};

use crate::args::{Fact, Options, ShowArgs, ShowFormat, SourceLine};
use crate::render::facts::Answer;
use crate::render::findings::report_errors;
use crate::render::{dot, plain};
use crate::run::{Failure, Outcome, Run, counted, say};

pub fn run(args: &ShowArgs, options: &Options) -> Result<Outcome, Failure> {
    let facts = chosen_facts(args)?;
    let mut run = Run::new(options);
    let file = run.open(&args.path)?;
    let (mut has_errors, mut shown, mut skipped) = (run.report_file_errors(file)?, 0, 0);
    let mut functions = run.select(file, &args.selection)?;
    if let Some(source) = &args.source {
        functions = compiled_from(&mut run, &functions, source)?;
    }
    let job = |snapshot: &Snapshot, function| {
        let is_sound = snapshot.findings(function, Severity::Error)?.is_empty();
        let errors = if is_sound { None } else { report_errors(snapshot, file, Some(function))? };
        match describe(snapshot, function, &facts, args) {
            Err(Failure::Irdb(irdb::Error::Broken)) => Ok((errors, None)),
            described => Ok((errors, Some(described?))),
        }
    };
    run.sweep(&functions, job, |out, _, (errors, described)| {
        has_errors |= errors.is_some();
        errors.iter().for_each(|errors| say(errors));
        *if described.is_some() { &mut shown } else { &mut skipped } += 1;
        Ok(out.write_all(&described.unwrap_or_default())?)
    })?;
    let left_out =
        if skipped > 0 { format!("; left out {skipped} with errors") } else { String::new() };
    run.finish(
        (args.format == ShowFormat::Text)
            .then(|| format!("showed {}{left_out}", counted(shown, "function"))),
    )?;
    Ok(if has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
}

fn compiled_from(
    run: &mut Run,
    functions: &[FunctionId],
    SourceLine { file, line }: &SourceLine,
) -> Result<Vec<FunctionId>, Failure> {
    let job = |snapshot: &Snapshot, function| match snapshot.compiled_from(function, file, *line) {
        Err(irdb::Error::Broken) => Ok(false),
        spans => Ok(!spans?.is_empty()),
    };
    let mut found = Vec::new();
    run.sweep(functions, job, |_, function, is_match| {
        found.extend(is_match.then_some(function));
        Ok(())
    })?;
    if found.is_empty() {
        return Err(Failure::Usage(format!(
            "no code comes from {file}:{line}; the IR needs debug information, from -g"
        )));
    }
    Ok(found)
}

fn chosen_facts(args: &ShowArgs) -> Result<Vec<Fact>, Failure> {
    let can_show = |fact: &Fact| {
        *fact != Fact::All && (args.format != ShowFormat::Dot || dot::FACTS.contains(fact))
    };
    let mut facts = Vec::new();
    for fact in &args.facts {
        let meant =
            if *fact == Fact::All { Fact::value_variants() } else { std::slice::from_ref(fact) };
        if !meant.iter().any(can_show) {
            let graphs = dot::FACTS.map(Fact::name).join(", ");
            return Err(Failure::Usage(format!(
                "`{}` is not a graph; --format dot draws {graphs}",
                fact.name()
            )));
        }
        let new: Vec<_> =
            meant.iter().filter(|fact| can_show(fact) && !facts.contains(*fact)).collect();
        facts.extend(new);
    }
    Ok(facts)
}

fn describe(
    snapshot: &Snapshot,
    function: FunctionId,
    facts: &[Fact],
    args: &ShowArgs,
) -> Result<Vec<u8>, Failure> {
    let info = snapshot.function_info(function)?;
    let answers = facts.iter().map(|&fact| {
        Ok::<_, Failure>((
            fact.name(),
            Answer::ask(snapshot, function, fact)?.on_line(args.source.as_ref()),
        ))
    });
    match args.format {
        ShowFormat::Dot => facts
            .iter()
            .map(|&fact| dot::draw(snapshot, function, &info, fact))
            .collect::<Result<String, _>>()
            .map(Into::into),
        ShowFormat::Json => {
            use serde::ser::{SerializeMap, Serializer};
            let mut line = Vec::new();
            let mut serializer = serde_json::Serializer::new(&mut line);
            let mut object = serializer.serialize_map(None)?;
            object.serialize_entry("function", &info.name)?;
            object.serialize_entry("demangled", &info.demangled)?;
            for answer in answers {
                let (name, answer) = answer?;
                object.serialize_entry(&name, &answer)?;
            }
            object.end()?;
            line.push(b'\n');
            Ok(line)
        }
        ShowFormat::Text => {
            let mut text = format!("function {}\n", plain(&info.demangled));
            for answer in answers {
                let (name, answer) = answer?;
                let table = crate::render::table(&answer.rows(), "    ");
                text += &if table.is_empty() {
                    format!("  {name}: none\n")
                } else {
                    format!("  {name}:\n{table}")
                };
            }
            Ok((text + "\n").into())
        }
    }
}
