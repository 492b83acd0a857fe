//! `show ownership`: of values in SIL, and of heap objects in LLVM IR.

use std::io::Write;

use irdb::Language;
use irdb::facts::{HeapFate, HeapObject, Initialization, Ownership, OwnershipKind};
use irdb_driver::table::Row;
use irdb_driver::words::{lifetime, word};
use serde::{Serialize, Serializer};

use super::answer::{Answer, RowVisitor, walk, whole};
use super::facts::{Question, line_cell, source_cell};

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
    Ok(Box::new(SilOwnership))
}

/// An [`Ownership`], or nothing for a function without any.
struct SilOwnership;

impl Answer for SilOwnership {
    fn write_json(&self, of: &Question<'_>, out: &mut dyn Write) -> irdb::Result<()> {
        walk(of, |function| {
            let Some(values) = function.value_ownership() else { return write!(out, "null") };
            write!(out, r#"{{"values":"#)?;
            serde_json::Serializer::new(&mut *out).collect_seq(values)?;
            write!(out, r#","memory":"#)?;
            serde_json::to_writer(&mut *out, &function.initializations())?;
            write!(out, "}}")
        })
    }

    fn visit_rows(&self, of: &Question<'_>, visit: RowVisitor<'_>) -> irdb::Result<()> {
        walk(of, |function| {
            for value in function.value_ownership().into_iter().flatten() {
                if value.kind != OwnershipKind::None {
                    visit(vec![format!("%{}", value.value), word(&value.kind), lifetime(&value)])?;
                }
            }
            function.initializations().iter().map(initialization_row).try_for_each(visit)
        })
    }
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

fn initialization_row(memory: &Initialization) -> Row {
    let state = match memory.initialized {
        Some(true) => "initialized",
        Some(false) => "uninitialized",
        None => "partly or perhaps initialized",
    };
    let when = format!("{state} before line {}", memory.line);
    vec![format!("%{}", memory.object), "memory".into(), when]
}
