//! `irdb history`.

use std::collections::HashMap;
use std::io::Write;

use irdb::{Severity, Snapshot};
use serde::Serialize;

use crate::args::{COST_KINDS, HistoryArgs, Options, TableFormat};
use crate::render::{plain, table};
use crate::run::{Failure, Outcome, Run, counted};

#[derive(Serialize)]
struct Row {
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
    let no_log = || {
        Failure::Usage(format!(
            "{}: not a pass log; make one with -mllvm -print-after-all or -Xllvm -sil-print-function=NAME",
            args.log.display()
        ))
    };
    let dumps = run.db.snapshot().dumps(file)?.ok_or_else(no_log)?;
    let mut functions = run.named(file, args.function.as_deref())?;
    let total = functions.len();
    let changes: HashMap<_, _> = dumps
        .iter()
        .filter(|dump| dump.is_change)
        .map(|dump| (dump.function, dump.pass()))
        .collect();
    functions.retain(|function| changes.contains_key(function));

    let job = |snapshot: &Snapshot, function| {
        let costs = match snapshot.cost_estimates(function) {
            Err(irdb::Error::Broken) => Vec::new(),
            costs => costs?,
        };
        let [stack, heap, copy, retain] =
            COST_KINDS.map(|(_, kind)| costs.iter().filter(|cost| cost.kind == kind).count());
        let (info, line) = (
            snapshot.function_info(function)?,
            snapshot.function_spans(function)?.whole.start.line,
        );
        let errors = snapshot.findings(function, Severity::Error)?.len();
        Ok(Row {
            function: info.name,
            demangled: info.demangled,
            pass: changes[&function].clone(),
            line,
            stack,
            heap,
            copy,
            retain,
            errors,
        })
    };
    let mut rows = Vec::new();
    run.sweep(&functions, job, |_, _, row| {
        rows.push(row);
        Ok(())
    })?;
    match args.format {
        TableFormat::Json => rows.iter().try_for_each(|row| run.write_json(row))?,
        TableFormat::Text => run.out.write_all(text(&rows).as_bytes())?,
    }
    run.finish((args.format == TableFormat::Text).then(|| {
        format!("showed {} of {}; the others changed nothing", rows.len(), counted(total, "dump"))
    }))?;
    Ok(if rows.iter().any(|row| row.errors > 0) { Outcome::InputHasErrors } else { Outcome::Clean })
}

/// A table for each function, in order of first appearance.
fn text(rows: &[Row]) -> String {
    let (mut order, mut by_function) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for row in rows {
        let lines = by_function.entry(&row.function).or_insert_with(|| {
            order.push(row);
            vec![
                ["LINE", "STACK", "HEAP", "COPY", "RETAIN", "ERRORS", "PASS"]
                    .map(String::from)
                    .to_vec(),
            ]
        });
        let counts = [row.line as usize, row.stack, row.heap, row.copy, row.retain, row.errors]
            .map(|count| count.to_string());
        lines.push(counts.into_iter().chain(row.pass.clone()).collect());
    }
    order
        .iter()
        .map(|first| {
            format!(
                "function {}\n{}\n",
                plain(&first.demangled),
                table(&by_function[&first.function], "  ")
            )
        })
        .collect()
}
