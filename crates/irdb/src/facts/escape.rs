//! Escape and SROA verdicts.

use std::ops::Range;

use irdb_analysis::memory::{Object, ObjectId};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::{Field, value_name};
use crate::reasons::{self, Citing};
use crate::summaries::escapes::prepare_for_callers;
use crate::view::View;
use crate::{FunctionId, Result, Snapshot, Source, Span, Value, queries};

/// Whether a pointer can outlive the call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Escape {
    /// The parameter or allocation.
    pub value: String,
    /// Which it is.
    pub kind: PointerKind,
    /// False only where that is certain.
    pub escapes: bool,
    /// The instruction that lets it out, and the chain of callees.
    pub why: Option<String>,
    /// What the IR leaves open about the object, such as whether its type is mutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// The source variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// Where a pointer comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PointerKind {
    /// The caller.
    Param,
    /// A stack slot.
    Stack,
    /// A heap allocation.
    Heap,
    /// An object that the IR does not show to need memory at all.
    Unknown,
}

/// Whether an object can be replaced by one SSA value for each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SroaCandidate {
    /// The allocation.
    pub value: String,
    /// Whether it can.
    pub candidate: bool,
    /// The parts that carry data from a write to a read.
    pub fields: Vec<Field>,
    /// The instruction that prevents it.
    pub why: Option<String>,
    /// What the IR leaves open about the object, such as whether its type is mutable.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unknown: Option<String>,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// The source variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

spelled_as_in_json!(PointerKind);

impl Snapshot {
    /// Whether each pointer parameter, then each stack slot and heap object, can outlive the call.
    pub fn escapes(&self, function: FunctionId) -> Result<Vec<Escape>> {
        self.ask(function, |view| {
            let params = view.body()?.params.iter().filter(|param| param.is_pointer);
            prepare_for_callers(view.handle());
            let objects = objects_in_order(view).into_iter().map(|id| object(view, id).value);
            let pointers = params.map(|param| param.value).chain(objects);
            Ok(pointers.map(|id| Escape::of(view, Value::new(view.handle(), id))).collect())
        })
    }

    /// Whether each stack slot and heap object can be split into SSA values.
    pub fn sroa_candidates(&self, function: FunctionId) -> Result<Vec<SroaCandidate>> {
        self.ask(function, |view| {
            view.body()?;
            prepare_for_callers(view.handle());
            Ok(objects_in_order(view).into_iter().map(|id| SroaCandidate::of(view, id)).collect())
        })
    }
}

impl Escape {
    /// `pointer` is a parameter, or an allocation's result.
    pub(crate) fn of(view: &View<'_>, pointer: Value<'_>) -> Self {
        let object = pointer.object_id().map(|id| object(view, id));
        let unknown = object.and_then(|object| left_open(view, object));
        let kind = match object {
            None => PointerKind::Param,
            Some(_) if unknown.is_some() => PointerKind::Unknown,
            Some(object) if object.allocation.region.is_stack() => PointerKind::Stack,
            Some(_) => PointerKind::Heap,
        };
        let reason = reasons::escape(pointer);
        Escape {
            value: value_name(view.handle().body(), pointer.id),
            kind,
            escapes: reason.is_some(),
            why: reason.map(|reason| reasons::word(view, &reason, Citing::IrLines)),
            unknown,
            span: view.span(pointer.tokens()),
            source: object.and_then(|object| object_source(view, object)),
        }
    }
}

impl SroaCandidate {
    pub(crate) fn of(view: &View<'_>, id: ObjectId) -> Self {
        let body = view.handle().body();
        let object = object(view, id);
        let mut fields = Vec::new();
        for field in queries::sroa_candidates(view.db, view.function).verdicts[id].iter().flatten()
        {
            // One without a type carries no data.
            if field.ty.is_some() {
                let name = field_name(view, object, &field.bytes);
                fields.push(Field::of(view.handle(), id, &field.bytes, name));
            }
        }
        let obstacle = reasons::storage(view.handle(), id);
        SroaCandidate {
            value: value_name(body, object.value),
            candidate: obstacle.is_none(),
            fields,
            why: obstacle.map(|reason| reasons::word(view, &reason, Citing::IrLines)),
            unknown: left_open(view, object),
            span: view.span(body.definition_tokens(object.value)),
            source: object_source(view, object),
        }
    }
}

fn object<'a>(view: &View<'a>, id: ObjectId) -> &'a Object {
    &view.handle().memory().addresses.objects[id]
}

fn objects_in_order(view: &View<'_>) -> Vec<ObjectId> {
    let objects = &view.handle().memory().addresses.objects;
    let mut ids: Vec<_> = objects.ids().collect();
    ids.sort_unstable_by_key(|&id| objects[id].inst);
    ids
}

fn left_open(view: &View<'_>, object: &Object) -> Option<String> {
    let body = view.handle().body();
    let note = body.allocation_note(object.inst).filter(|note| !note.is_certain)?;
    Some(body.name(note.text).into())
}

fn object_source(view: &View<'_>, object: &Object) -> Option<Source> {
    let body = view.handle().body();
    view.source(Some(body[object.inst].tokens), object.variable(body, None))
}

/// What debug information calls some bytes of an object, unless they are all of it.
fn field_name(view: &View<'_>, object: &Object, bytes: &Range<u64>) -> Option<String> {
    let part =
        object.variable(view.handle().body(), Some((bytes.start, bytes.end - bytes.start)))?;
    part.bytes?;
    view.variable(part)?.field
}
