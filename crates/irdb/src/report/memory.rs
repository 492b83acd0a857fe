//! Memory def-use chains.

use std::ops::Range;

use irdb_analysis::memory::{self, Effect, Memory, Object, ObjectId};
use irdb_ir::*;

use super::{View, value_name};
use crate::facts::{AccessKind, Field, MemoryAccess, Written};
use crate::{FunctionId, Result, Snapshot, Source, queries};

impl Snapshot {
    /// Each access to a stack slot or a heap object that the function makes, in text order, with the
    /// stores that reach each load and the loads that read each store.
    pub fn memory_def_use(&self, function: FunctionId) -> Result<Vec<MemoryAccess>> {
        self.ask(function, |view| view.memory_accesses(|_| true))
    }
}

impl View<'_> {
    pub(crate) fn memory_accesses(
        &self,
        is_wanted: impl Fn(&Inst) -> bool,
    ) -> Result<Vec<MemoryAccess>> {
        let (body, memory) = (self.body()?, queries::memory(self.db, self.function));
        let mut wanted: Vec<_> = memory
            .accesses
            .iter()
            .filter(|(_, access)| access.effect != Effect::Reset && is_wanted(&body[access.inst]))
            .collect();
        wanted.sort_by_key(|(_, access)| access.inst);
        let mut is_asked = Table::filled(memory.addresses.objects.len(), false);
        wanted.iter().for_each(|(_, access)| is_asked[access.object] = true);
        let reads = memory
            .accesses
            .iter()
            .filter(|(_, access)| access.effect == Effect::Read && is_asked[access.object]);
        let chains = reads.flat_map(|(read, access)| {
            memory.reaching_writes(access).into_iter().map(move |write| (read, write))
        });
        let chains: Vec<_> =
            chains.flat_map(|(read, write)| [(read, write), (write, read)]).collect();
        let chained = Lists::group(memory.accesses.len(), chains.iter().copied());
        let writtenness = memory.writtenness();
        let describe = |(id, access): (memory::AccessId, &memory::MemoryAccess)| {
            let source =
                self.source(Some(body[access.inst].tokens), memory.variable_part(body, access));
            let mut lines: Vec<_> = chained[id]
                .iter()
                .map(|&other| self.line(body[memory.accesses[other].inst].tokens))
                .collect();
            lines.sort_unstable();
            lines.dedup();
            MemoryAccess {
                span: self.span(body[access.inst].tokens),
                kind: match access.effect {
                    Effect::Read => AccessKind::Read,
                    Effect::MayWrite => AccessKind::MayWrite,
                    Effect::Write | Effect::Reset => AccessKind::Write,
                },
                object: value_name(body, memory.object(access).value),
                field: access.exact.then(|| {
                    field(
                        body,
                        memory,
                        access.object,
                        &access.bytes,
                        source.as_ref().and_then(|source| source.field.clone()),
                    )
                }),
                chained: lines,
                written: (access.effect == Effect::Read).then(|| {
                    match writtenness.of(memory, access) {
                        memory::Written::Never => Written::Never,
                        memory::Written::Sometimes => Written::Sometimes,
                        memory::Written::Always => Written::Always,
                    }
                }),
                shared: access.shared,
                source,
            }
        };
        Ok(wanted.into_iter().map(describe).collect())
    }

    pub(super) fn object_source(&self, body: &Body, object: &Object) -> Option<Source> {
        self.source(Some(body[object.inst].tokens), object.variable(body, None))
    }

    pub(super) fn object_field(
        &self,
        body: &Body,
        memory: &Memory,
        id: ObjectId,
        bytes: &Range<u64>,
    ) -> Field {
        let object = &memory.addresses.objects[id];
        let part = object
            .variable(body, Some((bytes.start, bytes.end - bytes.start)))
            .filter(|part| part.bytes.is_some());
        let variable = part.and_then(|part| {
            self.file.symbols.reader.source_variable(self.text(), part, &self.module)
        });
        field(body, memory, id, bytes, variable.and_then(|variable| variable.field))
    }
}

fn field(
    body: &Body,
    memory: &Memory,
    object: ObjectId,
    bytes: &Range<u64>,
    name: Option<String>,
) -> Field {
    match &memory.addresses.paths {
        Some(paths) => Field { offset: None, bytes: None, name: paths.name(body, object, bytes) },
        None if bytes.end == Object::UNBOUNDED => {
            Field { offset: Some(bytes.start), bytes: None, name }
        }
        None => Field { offset: Some(bytes.start), bytes: Some(bytes.end - bytes.start), name },
    }
}
