//! `irdb history`.

use std::collections::HashMap;
use std::io::Write;

use irdb::facts::CostKind;
use irdb::render::plain;
use irdb::{FunctionId, Severity, Snapshot};
use serde::Serialize;

use crate::args::{HistoryArgs, Options, TableFormat};
use crate::dumps::Changes;
use crate::failure::{Failure, Outcome, unless_broken};
use crate::inputs::named;
use crate::run::Run;
use crate::table::{Row, heading, table};
use crate::words::counted;

/// One dump that a pass changed.
#[derive(Serialize)]
struct Entry {
    function: String,
    demangled: String,
    pass: Option<String>,
    line: u32,
    stack: usize,
    heap: usize,
    copy: usize,
    retain: usize,
    errors: usize,
}

pub fn run(args: &HistoryArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::new(options);
    let file = run.open(&args.log)?;
    let changes = Changes::of(&run.db.read(), file)?;
    if !changes.is_log() {
        return Err(Failure::Usage(format!(
            "{}: not a pass log; make one with -mllvm -print-after-all or \
             -Xllvm -sil-print-function=NAME",
            args.log.display()
        )));
    }
    let mut dumps = named(&run.db.read(), file, args.function.as_deref())?;
    let total = dumps.len();
    changes.drop_unchanged(&mut dumps);

    let job = |snapshot: &Snapshot, dump| Ok(Entry::new(snapshot, dump, changes.pass(dump))?);
    let entries = run.collect(&dumps, job)?;
    match args.format {
        TableFormat::Json => {
            run.write_json(&entries)?;
            run.finish(None)?;
        }
        TableFormat::Text => {
            run.out.write_all(text(&entries).as_bytes())?;
            let shown = entries.len();
            let total = counted(total, "dump");
            run.finish(Some(format!("showed {shown} of {total}; the others changed nothing")))?;
        }
    }
    let has_errors = entries.iter().any(|entry| entry.errors > 0);
    Ok(if has_errors { Outcome::InputHasErrors } else { Outcome::Clean })
}

impl Entry {
    fn new(snapshot: &Snapshot, dump: FunctionId, pass: Option<String>) -> irdb::Result<Entry> {
        let costs = unless_broken(snapshot.cost_estimates(dump))?.unwrap_or_default();
        let count = |kind| costs.iter().filter(|cost| cost.kind == kind).count();
        let info = snapshot.function_info(dump)?;
        Ok(Entry {
            function: info.name,
            demangled: info.demangled,
            pass,
            line: snapshot.function_spans(dump)?.whole.start.line,
            stack: count(CostKind::Stack),
            heap: count(CostKind::Heap),
            copy: count(CostKind::Copy),
            retain: count(CostKind::Retain),
            errors: snapshot.findings(dump, Severity::Error)?.len(),
        })
    }

    fn row(&self) -> Row {
        let mut row = vec![self.line.to_string()];
        for count in [self.stack, self.heap, self.copy, self.retain, self.errors] {
            row.push(count.to_string());
        }
        row.extend(self.pass.clone());
        row
    }
}

/// A table for each function, in order of first appearance.
fn text(entries: &[Entry]) -> String {
    let mut firsts = Vec::new();
    let mut rows_by_function = HashMap::new();
    for entry in entries {
        let rows = rows_by_function.entry(&entry.function).or_insert_with(|| {
            firsts.push(entry);
            vec![heading(&["LINE", "STACK", "HEAP", "COPY", "RETAIN", "ERRORS", "PASS"])]
        });
        rows.push(entry.row());
    }
    let mut text = String::new();
    for first in firsts {
        let rows = &rows_by_function[&first.function];
        text += &format!("function {}\n{}\n", plain(&first.demangled), table(rows, "  "));
    }
    text
}
