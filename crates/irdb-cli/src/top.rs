//! `irdb top`. All costs are ranked by their figures alone, and only the winners are explained.

use std::collections::HashMap;
use std::io::Write;

use irdb::facts::{Cost, CostEstimate};
use irdb::render::plain;
use irdb::{FileId, FunctionId, Snapshot};
use serde::Serialize;

use crate::args::{Measure, Options, TableFormat, TopArgs};
use crate::errors::report_file_errors;
use crate::failure::{Failure, Outcome, unless_broken};
use crate::inputs::one_dump_each;
use crate::run::Run;
use crate::table::{Row, heading, table};
use crate::words::{cost_place, counted, short_number, word};

/// A cost with its explanation.
#[derive(Serialize)]
struct Entry {
    file: String,
    function: String,
    demangled: String,
    weight: f64,
    #[serde(flatten)]
    cost: Cost,
}

/// A cost that is not yet explained: the `nth` of its function.
struct Candidate {
    function: FunctionId,
    nth: usize,
}

struct Scored<T> {
    score: f64,
    item: T,
}

/// The highest scores so far. Among equals the first to arrive wins.
struct Ranking<T> {
    limit: usize,
    entries: Vec<Scored<T>>,
}

impl<T> Ranking<T> {
    fn new(limit: usize) -> Self {
        Ranking { limit, entries: Vec::new() }
    }

    fn extend(&mut self, entries: Vec<Scored<T>>) {
        self.entries.extend(entries);
        // Sorting only when the list has doubled keeps both time and memory low.
        if self.entries.len() / 2 > self.limit {
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.entries.sort_by(|a, b| b.score.total_cmp(&a.score));
        self.entries.truncate(self.limit);
    }

    fn finish(mut self) -> Vec<Scored<T>> {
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

impl Tally {
    fn summary(&self, shown: usize) -> String {
        let costs = counted(self.costs, "cost");
        let functions = counted(self.functions, "function");
        let mut summary = format!("showed {shown} of {costs} in {functions}");
        if shown < self.costs {
            summary += " (--limit shows more)";
        }
        if self.broken > 0 {
            summary += &format!("; left out {} with errors, which `irdb check` shows", self.broken);
        }
        summary
    }
}

pub fn run(args: &TopArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::new(options);
    let mut ranking = Ranking::new(args.limit);
    let mut tally = Tally::default();
    let mut has_errors = false;
    for file in run.open_program(&args.program)? {
        has_errors |= report_file_errors(&run.db.read(), file)?;
        let functions = latest_functions(&run.db.read(), file)?;
        let winners = rank(&mut run, &functions, args, &mut tally)?;
        ranking.extend(explain(&mut run, functions, &winners)?);
    }
    let entries: Vec<_> = ranking.finish().into_iter().map(|scored| scored.item).collect();
    match args.format {
        TableFormat::Json => run.write_json(&entries)?,
        TableFormat::Text => run.out.write_all(text(&entries).as_bytes())?,
    }
    let needs_summary = args.format == TableFormat::Text || tally.broken > 0;
    run.finish(if needs_summary { Some(tally.summary(entries.len())) } else { None })?;
    Ok(if has_errors || tally.broken > 0 { Outcome::InputHasErrors } else { Outcome::Clean })
}

/// All the functions of a module, or the last dump of each in a log.
fn latest_functions(snapshot: &Snapshot, file: FileId) -> Result<Vec<FunctionId>, Failure> {
    one_dump_each(snapshot, file, snapshot.functions(file)?, None)
}

fn score(cost: &CostEstimate, by: Measure) -> f64 {
    match by {
        // An unknown size ranks below an empty one.
        Measure::Bytes => cost.bytes.map_or(-1.0, |bytes| bytes as f64),
        Measure::Weight => cost.weight(),
    }
}

/// The highest costs in one file's functions, highest first.
fn rank(
    run: &mut Run,
    functions: &[FunctionId],
    args: &TopArgs,
    tally: &mut Tally,
) -> Result<Vec<Scored<Candidate>>, Failure> {
    let job = |snapshot: &Snapshot, function| {
        let Some(costs) = unless_broken(snapshot.cost_estimates(function))? else {
            return Ok(None);
        };
        let mut candidates = Vec::new();
        for (nth, cost) in costs.iter().enumerate() {
            if args.kind.is_none_or(|kind| kind == cost.kind) {
                let item = Candidate { function, nth };
                candidates.push(Scored { score: score(cost, args.by), item });
            }
        }
        Ok(Some(candidates))
    };
    let mut ranking = Ranking::new(args.limit);
    run.sweep(functions, job, |_, _, candidates| {
        match candidates {
            Some(candidates) => {
                tally.functions += 1;
                tally.costs += candidates.len();
                ranking.extend(candidates);
            }
            None => tally.broken += 1,
        }
        Ok(())
    })?;
    Ok(ranking.finish())
}

/// Explains the winners, in their order. Each function is visited once, however many it holds.
fn explain(
    run: &mut Run,
    mut functions: Vec<FunctionId>,
    winners: &[Scored<Candidate>],
) -> Result<Vec<Scored<Entry>>, Failure> {
    let mut ranks_by_function = HashMap::<_, Vec<_>>::new();
    for (rank, winner) in winners.iter().enumerate() {
        ranks_by_function.entry(winner.item.function).or_default().push(rank);
    }
    functions.retain(|function| ranks_by_function.contains_key(function));

    let job = |snapshot: &Snapshot, function| {
        let mut explained = Vec::new();
        for &rank in &ranks_by_function[&function] {
            let winner = &winners[rank];
            let item = Entry::new(snapshot, &winner.item)?;
            explained.push((rank, Scored { score: winner.score, item }));
        }
        Ok(explained)
    };
    let mut explained: Vec<_> = run.collect(&functions, job)?.into_iter().flatten().collect();
    explained.sort_by_key(|&(rank, _)| rank);
    Ok(explained.into_iter().map(|(_, scored)| scored).collect())
}

impl Entry {
    fn new(snapshot: &Snapshot, candidate: &Candidate) -> irdb::Result<Entry> {
        let info = snapshot.function_info(candidate.function)?;
        let cost = snapshot.cost(candidate.function, candidate.nth)?;
        Ok(Entry {
            file: snapshot.file_name(candidate.function.file())?.into(),
            function: info.name,
            demangled: info.demangled,
            weight: cost.estimate.weight(),
            cost,
        })
    }

    fn row(&self) -> Row {
        let estimate = &self.cost.estimate;
        vec![
            short_number(self.weight),
            word(&estimate.kind),
            estimate.bytes.map_or("?".into(), |bytes| bytes.to_string()),
            short_number(estimate.freq),
            format!("{}:{}", self.file, self.cost.span.start.line),
            cost_place(&self.cost),
        ]
    }
}

/// A line of figures for each cost, with its function and reason below it.
fn text(entries: &[Entry]) -> String {
    let mut rows = vec![heading(&["WEIGHT", "KIND", "BYTES", "FREQ", "IR", "WHAT"])];
    rows.extend(entries.iter().map(Entry::row));
    let figures = table(&rows, "");
    let mut lines = figures.split_inclusive('\n');

    let mut text = lines.next().unwrap_or_default().to_owned();
    for (line, entry) in lines.zip(entries) {
        text += line;
        text += &format!("    in {}\n    {}\n", plain(&entry.demangled), plain(&entry.cost.why));
    }
    text
}
