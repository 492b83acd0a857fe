//! `irdb top`.

use std::io::Write;

use irdb::ranking::{CostRow, Measure, RunsBasis, Scope, Selection, Top};
use irdb::render::plain;
use irdb_driver::args::{self, Options, TableFormat};
use irdb_driver::costs::program_costs;
use irdb_driver::errors::report_file_errors;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::inputs::selected;
use irdb_driver::profiling::{self, Measured};
use irdb_driver::run::Run;
use irdb_driver::table::{Row, heading, table};
use irdb_driver::terminal::say;
use irdb_driver::words::{cost_place, counted, short_number, word};

use crate::args::TopArgs;

pub fn run(args: &TopArgs, options: &Options) -> Result<Outcome, Failure> {
    profiling::check_flags(&args.run, &args.program)?;
    let mut run = Run::configured(options, &options.config_for(&args.program.paths[0])?)?;
    let files = run.open_program(&args.program)?;
    let mut has_errors = false;
    for &file in &files {
        has_errors |= report_file_errors(&run.db.read(), file)?;
    }
    let scope = args.costs.scope(run.project_folder());
    let is_scoped = scope != Scope::Everywhere;
    let mut selection = Selection::default();
    selection.kind = args.kind;
    selection.by = args.measure(is_scoped);
    selection.limit = Some(args.limit);
    if args.function.is_some() {
        let wanted = args::Selection { function: args.function.clone(), at: None };
        selection.functions = Some(selected(&run.db.read(), &files, &wanted)?);
    }

    let Measured { costs, caveat } = profiling::measure(&run, &args.run, &args.costs)?;
    let costs = program_costs(&mut run, &files, &costs, scope, args.kind)?;
    let top = costs.top(&run.db.read(), &selection)?;
    match args.format {
        TableFormat::Json => run.write_json(&top.rows)?,
        TableFormat::Text => run.out.write_all(text(&top.rows, selection.by).as_bytes())?,
    }
    let mut summary = summary(&top);
    if is_scoped && top.costs == 0 {
        summary += "; only IR with debug information has lines under a folder";
    } else if counts_runs(selection.by) {
        summary += basis_words(costs.basis());
    }
    let needs_summary = args.format == TableFormat::Text || top.broken > 0;
    run.finish(if needs_summary { Some(summary) } else { None })?;
    if let Some(caveat) = caveat {
        say(&format!("irdb: {caveat}"));
    }
    Ok(if has_errors || top.broken > 0 { Outcome::InputHasErrors } else { Outcome::Clean })
}

fn summary(top: &Top) -> String {
    let costs = counted(top.costs, "cost");
    let functions = counted(top.functions, "function");
    let mut summary = format!("showed {} of {costs} in {functions}", top.rows.len());
    if top.rows.len() < top.costs {
        summary += " (--limit shows more)";
    }
    if top.broken > 0 {
        summary += &format!("; left out {} with errors, which `irdb check` shows", top.broken);
    }
    summary
}

fn basis_words(basis: RunsBasis) -> &'static str {
    match basis {
        RunsBasis::Profile => "; runs are from the profile",
        RunsBasis::EntryCounts => "; runs are from the IR's entry counts",
        _ => "; runs are estimated down the call graph (--profile measures them)",
    }
}

fn counts_runs(by: Measure) -> bool {
    matches!(by, Measure::Runs | Measure::Total)
}

/// A line of figures for each cost, with its function and reason below it.
fn text(rows: &[CostRow], by: Measure) -> String {
    let [score, count] = if counts_runs(by) { ["TOTAL", "RUNS"] } else { ["WEIGHT", "FREQ"] };
    let mut cells = vec![heading(&[score, "KIND", "BYTES", count, "IR", "WHAT"])];
    cells.extend(rows.iter().map(|row| figures(row, by)));
    let figures = table(&cells, "");
    let mut lines = figures.split_inclusive('\n');

    let mut text = lines.next().unwrap_or_default().to_owned();
    for (line, row) in lines.zip(rows) {
        text += line;
        text += &format!("    in {}", plain(&row.demangled));
        if row.sites > 1 {
            text += &format!(", with {} more from this line", row.sites - 1);
        }
        text += &format!("\n    {}\n", plain(&row.cost.why));
    }
    text
}

fn figures(row: &CostRow, by: Measure) -> Row {
    // The calls that the line was inlined at would crowd it out.
    let mut cost = row.cost.clone();
    if let Some(source) = &mut cost.source {
        source.inlined_at.clear();
    }
    let estimate = &cost.estimate;
    let [score, count] =
        if counts_runs(by) { [row.total, row.runs] } else { [row.weight, estimate.freq] };
    vec![
        short_number(score),
        word(&estimate.kind),
        estimate.bytes.map_or("?".into(), |bytes| bytes.to_string()),
        short_number(count),
        format!("{}:{}", row.file, row.cost.span.start.line),
        cost_place(&cost),
    ]
}
