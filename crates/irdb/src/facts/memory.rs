//! Memory def-use chains.

use std::ops::Range;

use irdb_analysis::memory::ObjectId;
use serde::{Deserialize, Serialize};

use super::value_name;
use crate::handles::{AccessKind, Written};
use crate::view::View;
use crate::{Function, FunctionId, Instruction, LocalAccess, Result, Snapshot, Source, Span};

/// A read or write of local memory, with the accesses that it is chained to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// The instruction.
    #[serde(flatten)]
    pub span: Span,
    /// What it does.
    pub kind: AccessKind,
    /// The stack slot or heap allocation.
    pub object: String,
    /// The part of it, or `None` where that is known only at run time.
    pub field: Option<Field>,
    /// For a read, the lines of the writes that reach it; for a write, the lines of the reads that it reaches.
    pub chained: Vec<u32>,
    /// For a read, on how many paths any of it has been written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
    /// Whether other code may use the object by now, so that the chain may have more members.
    pub shared: bool,
    /// The source line, variable and field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// A part of an object. LLVM IR gives byte ranges, and SIL gives paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// Where it starts, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Its path, such as `header.flags`, from the IR or from debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

impl Snapshot {
    /// Each access to a stack slot or a heap object that the function makes, in text order, with the
    /// stores that reach each load and the loads that read each store.
    pub fn memory_def_use(&self, function: FunctionId) -> Result<Vec<MemoryAccess>> {
        self.inspect(function, |function| function.memory_def_use().collect())
    }
}

impl<'db> Function<'db> {
    /// The same as [`Snapshot::memory_def_use`], one at a time. Where many stores reach many loads,
    /// they can be far larger than the text.
    pub fn memory_def_use(self) -> impl Iterator<Item = MemoryAccess> + 'db {
        let view = self.placed_view();
        let instructions = self.body().inst_ids().map(move |id| Instruction::new(self, id));
        let accesses = instructions.flat_map(Instruction::accesses);
        accesses.map(move |access| MemoryAccess::of(&view, access))
    }
}

impl MemoryAccess {
    pub(crate) fn of(view: &View<'_>, access: LocalAccess<'_>) -> Self {
        let function = view.handle();
        let body = function.body();
        let data = access.data();
        let tokens = body[data.inst].tokens;
        let source = view.source(Some(tokens), function.memory().variable_part(body, data));
        let others = match access.kind() {
            AccessKind::Read => access.reaching_writes(),
            AccessKind::Write | AccessKind::MayWrite => access.reached_reads(),
        };
        let mut chained: Vec<_> =
            others.iter().map(|other| view.line(body[other.data().inst].tokens)).collect();
        chained.dedup();
        let name = source.as_ref().and_then(|source| source.field.clone());
        MemoryAccess {
            span: view.span(tokens),
            kind: access.kind(),
            object: value_name(body, access.object().id),
            field: data.exact.then(|| Field::of(function, data.object, &data.bytes, name)),
            chained,
            written: access.written(),
            shared: data.shared,
            source,
        }
    }
}

impl Field {
    /// `name` is what debug information calls it.
    pub(super) fn of(
        function: Function<'_>,
        object: ObjectId,
        bytes: &Range<u64>,
        name: Option<String>,
    ) -> Field {
        match &function.memory().addresses.paths {
            Some(paths) => Field {
                offset: None,
                bytes: None,
                name: paths.name(function.body(), object, bytes),
            },
            None if bytes.end == irdb_analysis::memory::Object::UNBOUNDED => {
                Field { offset: Some(bytes.start), bytes: None, name }
            }
            None => Field { offset: Some(bytes.start), bytes: Some(bytes.end - bytes.start), name },
        }
    }
}
