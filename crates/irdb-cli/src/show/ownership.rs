//! `show ownership`: of values in SIL, and of heap objects in LLVM IR.

use irdb::Language;
use irdb::facts::{HeapFate, HeapObject, Initialization, Ownership, OwnershipKind};
use serde::Serialize;

use super::answer::{Answer, whole};
use super::facts::{Question, line_cell, source_cell};
use crate::table::Row;
use crate::words::{lifetime, word};

/// It has SIL's fields too, so that one script can read both.
#[derive(Serialize)]
struct HeapOwnership {
    #[serde(flatten)]
    of_sil: Ownership,
    heap: Vec<HeapObject>,
}

pub fn ask(of: &Question<'_>) -> irdb::Result<Box<dyn Answer>> {
    if of.snapshot.language(of.function.file())? == Language::Llvm {
        let heap = of.snapshot.heap_objects(of.function)?;
        if !heap.is_empty() {
            let ownership = HeapOwnership { of_sil: Ownership::default(), heap };
            return Ok(whole(ownership, |it| it.heap.iter().map(heap_row).collect()));
        }
    }
    Ok(whole(of.snapshot.ownership(of.function)?, ownership_rows))
}

fn heap_row(object: &HeapObject) -> Row {
    let mut ends = Vec::new();
    for end in &object.ends {
        let how = match end.how {
            HeapFate::HandedOn => "handed on".into(),
            HeapFate::Unknown => "not followed past the branch".into(),
            how => how.to_string(),
        };
        ends.push(format!("{how} on line {}", end.line));
    }
    vec![line_cell(object.span), source_cell(object.source.as_ref()), ends.join("; ")]
}

fn ownership_rows(ownership: &Option<Ownership>) -> Vec<Row> {
    let Some(ownership) = ownership else { return Vec::new() };
    let mut rows = Vec::new();
    for value in &ownership.values {
        if value.kind != OwnershipKind::None {
            rows.push(vec![format!("%{}", value.value), word(&value.kind), lifetime(value)]);
        }
    }
    rows.extend(ownership.memory.iter().map(initialization_row));
    rows
}

fn initialization_row(memory: &Initialization) -> Row {
    let state = match memory.initialized {
        Some(true) => "initialized",
        Some(false) => "uninitialized",
        None => "partly or perhaps initialized",
    };
    let when = format!("{state} before line {}", memory.line);
    vec![format!("%{}", memory.object), "memory".into(), when]
}
