//! Changes as text and as SARIF.

use std::io::Write;
use std::path::Path;

use irdb::facts::CostKind;
use irdb::render::{Format, Writer, plain};
use irdb::{Code, Finding, Severity, Snapshot};
use irdb_driver::failure::Failure;
use irdb_driver::table::{heading, table};
use irdb_driver::words::{cost_place, counted, short_number, word};

use super::{Change, CostChange};

/// A line of figures for each change, with its function and reason below it.
pub fn text(rows: &[CostChange]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut cells = vec![heading(&["CHANGE", "KIND", "BYTES", "FREQ", "WHAT"])];
    for change in rows {
        let cost = &change.row.cost;
        let has_line = cost.source.as_ref().is_some_and(|source| source.frame.is_some());
        let mut place = cost_place(cost);
        if !has_line {
            place += &format!(" at {}:{}", change.row.file, cost.span.start.line);
        }
        cells.push(vec![
            verb(change).into(),
            word(&cost.estimate.kind),
            sizes(change),
            short_number(cost.estimate.freq),
            place.trim_start().into(),
        ]);
    }
    let figures = table(&cells, "");
    let mut lines = figures.split_inclusive('\n');

    let mut text = lines.next().unwrap_or_default().to_owned();
    for (line, CostChange { row, is_denied, is_accepted, .. }) in lines.zip(rows) {
        let verdict = match (is_denied, is_accepted) {
            (true, _) => " (denied)",
            (_, true) => " (accepted)",
            _ => "",
        };
        text += line;
        text +=
            &format!("    in {}{verdict}\n    {}\n", plain(&row.demangled), plain(&row.cost.why));
    }
    text
}

pub fn summary(rows: &[CostChange], unchanged: usize) -> String {
    let count = |wanted| rows.iter().filter(|row| verb(row) == wanted).count();
    let mut summary = format!(
        "{} added, {} grew, {} shrank, {} removed, {unchanged} unchanged",
        counted(count("added"), "cost"),
        count("grew"),
        count("shrank"),
        count("removed"),
    );
    let accepted = rows.iter().filter(|row| row.is_accepted).count();
    if accepted > 0 {
        summary += &format!("; {accepted} accepted by comments");
    }
    let denied = rows.iter().filter(|row| row.is_denied).count();
    if denied > 0 {
        summary += &format!("; {denied} denied");
    }
    summary
}

fn verb(row: &CostChange) -> &'static str {
    match row.change {
        Change::Added => "added",
        Change::Removed => "removed",
        Change::Changed if row.has_grown => "grew",
        Change::Changed => "shrank",
    }
}

/// Such as `64`, `16 -> 64` or `?`.
fn sizes(change: &CostChange) -> String {
    let bytes = change.row.cost.estimate.bytes.map_or("?".into(), |bytes| bytes.to_string());
    match change.old_bytes {
        Some(old) => format!("{old} -> {bytes}"),
        None => bytes,
    }
}

/// Writes what was added or grew, unless it is accepted. What went has no line in the new source.
pub fn sarif(
    out: &mut dyn Write,
    snapshot: &Snapshot,
    rows: &[CostChange],
    left_out: &[String],
    root: &Path,
) -> Result<(), Failure> {
    let mut writer = Writer::new(out, Format::Sarif).with_source_root(root);
    for sentence in left_out {
        writer.leave_out(sentence);
    }
    for change in rows.iter().filter(|change| change.has_grown && !change.is_accepted) {
        let cost = &change.row.cost;
        let kind = cost.estimate.kind;
        let mut finding = Finding::of_cost(Code::of_cost(kind), cost, message(change, noun(kind)));
        finding.severity = if change.is_denied { Severity::Error } else { Severity::Note };
        writer.write(snapshot, change.holder, &[finding])?;
    }
    writer.finish()?;
    Ok(())
}

fn message(change: &CostChange, noun: &str) -> String {
    let cost = &change.row.cost;
    let size = cost.estimate.bytes.map(|bytes| counted(bytes as usize, "byte"));
    let what = match (change.change, change.old_bytes, size) {
        (Change::Changed, Some(old), Some(size)) => {
            format!("this {noun} grew from {old} to {size}")
        }
        (Change::Changed, Some(old), None) => {
            format!(
                "this {noun} grew from {} to a size known only at run time",
                counted(old as usize, "byte")
            )
        }
        (Change::Changed, None, _) => format!("this line has one more {noun}"),
        (_, _, Some(size)) => format!("new {noun} of {size}"),
        (_, _, None) => format!("new {noun}"),
    };
    format!("{what}: {}", cost.why)
}

fn noun(kind: CostKind) -> &'static str {
    match kind {
        CostKind::Heap => "heap allocation",
        CostKind::Copy => "copy",
        CostKind::Retain => "retain",
        CostKind::Frame => "stack frame",
        CostKind::Panic => "panic",
        _ => "stack slot",
    }
}
