//! `irdb top`. All costs are ranked by their figures alone, and only the winners are explained.

use std::io::Write;

use irdb::facts::{Cost, CostEstimate};
use irdb::{FileId, FunctionInfo, Snapshot};
use serde::Serialize;

use crate::args::{Measure, Options, Selection, TableFormat, TopArgs};
use crate::render::facts::{cost_place, word};
use crate::render::{plain, short_number, table};
use crate::run::{Failure, Outcome, Run, counted, expand};

#[derive(Serialize)]
struct Row {
    file: String,
    function: String,
    demangled: String,
    weight: f64,
    #[serde(flatten)]
    cost: Cost,
}

/// The highest scores so far. Among equals the first to arrive wins.
struct Ranking<T> {
    limit: usize,
    entries: Vec<(f64, T)>,
}

impl<T> Ranking<T> {
    fn new(limit: usize) -> Self {
        Ranking { limit, entries: Vec::new() }
    }

    fn extend(&mut self, entries: impl IntoIterator<Item = (f64, T)>) {
        self.entries.extend(entries);
        if self.entries.len() / 2 > self.limit {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.entries.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.entries.truncate(self.limit);
    }

    fn finish(mut self) -> Vec<(f64, T)> {
        self.settle();
        self.entries
    }
}

#[derive(Default)]
struct Tally {
    costs: usize,
    functions: usize,
    broken: usize,
}

pub fn run(args: &TopArgs, options: &Options) -> Result<Outcome, Failure> {
    let (mut run, mut ranking, mut tally) =
        (Run::new(options), Ranking::new(args.limit), Tally::default());
    let mut has_errors = false;
    for path in expand(&args.paths)? {
        let file = run.open(&path)?;
        has_errors |= run.report_file_errors(file)?;
        ranking.extend(rank(&mut run, file, args, &mut tally)?);
        run.close(file)?;
    }
    let rows: Vec<_> = ranking.finish().into_iter().map(|(_, row)| row).collect();
    match args.format {
        TableFormat::Json => rows.iter().try_for_each(|row| run.write_json(row))?,
        TableFormat::Text => run.out.write_all(text(&rows).as_bytes())?,
    }
    let broken = if tally.broken > 0 {
        format!("; left out {} with errors, which `irdb check` shows", tally.broken)
    } else {
        String::new()
    };
    let more = if rows.len() < tally.costs { " (--limit shows more)" } else { "" };
    let summary = format!(
        "showed {} of {} in {}{more}{broken}",
        rows.len(),
        counted(tally.costs, "cost"),
        counted(tally.functions, "function")
    );
    run.finish((args.format == TableFormat::Text || tally.broken > 0).then_some(summary))?;
    Ok(if has_errors || tally.broken > 0 { Outcome::InputHasErrors } else { Outcome::Clean })
}

fn rank(
    run: &mut Run,
    file: FileId,
    args: &TopArgs,
    tally: &mut Tally,
) -> Result<Vec<(f64, Row)>, Failure> {
    let score = |cost: &CostEstimate| match args.by {
        _ if args.kind.is_some_and(|kind| kind != cost.kind) => None,
        Measure::Bytes => Some(cost.bytes.map_or(-1.0, |bytes| bytes as f64)),
        Measure::Weight => Some(cost.weight()),
    };
    let job = |snapshot: &Snapshot, function| match snapshot.cost_estimates(function) {
        Err(irdb::Error::Broken) => Ok(None),
        costs => Ok(Some(
            costs?
                .iter()
                .enumerate()
                .filter_map(|(nth, cost)| Some((score(cost)?, (function, nth))))
                .collect::<Vec<_>>(),
        )),
    };
    let (functions, mut ranking) =
        (run.select(file, &Selection::default())?, Ranking::new(args.limit));
    run.sweep(&functions, job, |_, _, costs| {
        *if costs.is_some() { &mut tally.functions } else { &mut tally.broken } += 1;
        tally.costs += costs.as_ref().map_or(0, Vec::len);
        ranking.extend(costs.unwrap_or_default());
        Ok(())
    })?;

    let winners = ranking.finish();
    let mut wanted = std::collections::HashMap::<_, Vec<_>>::new();
    winners.iter().enumerate().for_each(|(rank, &(score, (function, nth)))| {
        wanted.entry(function).or_default().push((rank, score, nth))
    });
    let explain = |snapshot: &Snapshot, function| {
        let (name, FunctionInfo { name: symbol, demangled, .. }) =
            (snapshot.file_name(file)?, snapshot.function_info(function)?);
        let row = |cost: Cost| Row {
            file: name.into(),
            function: symbol.clone(),
            demangled: demangled.clone(),
            weight: cost.estimate.weight(),
            cost,
        };
        wanted[&function]
            .iter()
            .map(|&(rank, score, nth)| Ok((rank, (score, row(snapshot.cost(function, nth)?)))))
            .collect::<Result<Vec<_>, Failure>>()
    };
    let mut rows = std::collections::BTreeMap::new();
    let functions: Vec<_> =
        functions.into_iter().filter(|function| wanted.contains_key(function)).collect();
    run.sweep(&functions, explain, |_, _, found| {
        rows.extend(found);
        Ok(())
    })?;
    Ok(rows.into_values().collect())
}

/// A line of figures for each cost, with its function and reason below it.
fn text(rows: &[Row]) -> String {
    let figures = rows.iter().map(|Row { file, weight, cost, .. }| {
        let bytes = cost.estimate.bytes.map_or("?".into(), |bytes| bytes.to_string());
        let line = format!("{file}:{}", cost.span.start.line);
        vec![
            short_number(*weight),
            word(&cost.estimate.kind),
            bytes,
            short_number(cost.estimate.freq),
            line,
            cost_place(cost),
        ]
    });
    let heading = ["WEIGHT", "KIND", "BYTES", "FREQ", "IR", "WHAT"].map(String::from).to_vec();
    let lines = table(&[heading].into_iter().chain(figures).collect::<Vec<_>>(), "");
    let notes = rows
        .iter()
        .map(|row| format!("    in {}\n    {}\n", plain(&row.demangled), plain(&row.cost.why)));
    lines
        .split_inclusive('\n')
        .zip([String::new()].into_iter().chain(notes))
        .map(|(line, notes)| line.to_owned() + &notes)
        .collect()
}
