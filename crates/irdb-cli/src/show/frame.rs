//! The rows of the `frame` fact.

use irdb::facts::{StackFrame, Unbounded};
use irdb_driver::table::Row;
use irdb_driver::words::counted;

pub fn rows(frame: &StackFrame) -> Vec<Row> {
    let bytes = |bytes: u64| format!("{bytes} B");
    let bound = if frame.unbounded.is_empty() { "at most" } else { "at least" };
    let mut rows = vec![
        vec!["own".into(), bytes(frame.bytes)],
        vec!["depth".into(), bytes(frame.depth), format!("{bound}, without spills")],
    ];
    if let [first, _, ..] = &frame.chain[..] {
        let mut heading = "chain".to_owned();
        for step in &frame.chain {
            let mut name = step.demangled.clone();
            if step.file != first.file {
                name += &format!(" in {}", step.file);
            }
            rows.push(vec![std::mem::take(&mut heading), bytes(step.bytes), name]);
        }
    }
    if frame.unlisted > 0 {
        let listed = frame.chain.iter().map(|step| step.bytes).fold(0, u64::saturating_add);
        let rest = counted(frame.unlisted, "more function");
        rows.push(vec![String::new(), bytes(frame.depth - listed), rest]);
    }
    for cause in &frame.unbounded {
        rows.push(vec!["no bound".into(), String::new(), with_place(cause)]);
    }
    rows
}

fn with_place(cause: &Unbounded) -> String {
    match &cause.source {
        Some(source) => format!("{}, at {source}", cause.why),
        None => format!("{}, at {}:{}", cause.why, cause.file, cause.span.start.line),
    }
}
