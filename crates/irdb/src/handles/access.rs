//! A handle on a read or write of local memory.

use std::ops::Range;

use irdb_analysis::memory::{self, AccessId, Effect};

use super::{AccessKind, Written};
use crate::{Function, Instruction, Source, Value, queries};

/// A read or write of a stack slot or heap object that the function makes itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalAccess<'db> {
    function: Function<'db>,
    id: AccessId,
}

impl<'db> LocalAccess<'db> {
    pub(crate) fn new(function: Function<'db>, id: AccessId) -> Self {
        LocalAccess { function, id }
    }

    pub(crate) fn data(self) -> &'db memory::MemoryAccess {
        &self.function.memory().accesses[self.id]
    }

    /// The object, or the part of it that is touched, as a message names it.
    pub(crate) fn describe(self) -> String {
        let body = self.function.body();
        let memory = self.function.memory();
        let access = self.data();
        let object = memory.object(access);
        let name = body.quote(object.value);
        match &memory.addresses.paths {
            Some(paths) => match paths.name(body, access.object, &access.bytes) {
                Some(path) => format!("`{path}` of {name}"),
                None => name,
            },
            None if access.bytes == (0..object.extent()) => name,
            None => format!("bytes {}..{} of {name}", access.bytes.start, access.bytes.end),
        }
    }

    /// The instruction that makes the object.
    pub(crate) fn allocation(self) -> Instruction<'db> {
        Instruction::new(self.function, self.function.memory().object(self.data()).inst)
    }

    /// The instruction that does it.
    pub fn instruction(self) -> Instruction<'db> {
        Instruction::new(self.function, self.data().inst)
    }

    /// The allocation's result.
    pub fn object(self) -> Value<'db> {
        Value::new(self.function, self.function.memory().object(self.data()).value)
    }

    /// What it does.
    pub fn kind(self) -> AccessKind {
        match self.data().effect {
            Effect::Read => AccessKind::Read,
            Effect::MayWrite => AccessKind::MayWrite,
            Effect::Write | Effect::Reset => AccessKind::Write,
        }
    }

    /// The bytes of the object that it touches. This is `None` where they are known only at run time, and in SIL.
    pub fn bytes(self) -> Option<Range<u64>> {
        let access = self.data();
        let has_sizes = self.function.memory().addresses.paths.is_none();
        (access.exact && has_sizes).then(|| access.bytes.clone())
    }

    /// Whether other code may use the object by now, so that there may be more writers and readers than irdb lists.
    pub fn is_shared(self) -> bool {
        self.data().shared
    }

    /// For a read, on how many paths any of it has been written.
    pub fn written(self) -> Option<Written> {
        if self.kind() != AccessKind::Read {
            return None;
        }
        let writtenness = queries::writtenness(self.function.db, self.function.input);
        Some(match writtenness.of(self.function.memory(), self.data()) {
            memory::Written::Never => Written::Never,
            memory::Written::Sometimes => Written::Sometimes,
            memory::Written::Always => Written::Always,
        })
    }

    /// For a read, the writes that may reach it, in text order.
    pub fn reaching_writes(self) -> Vec<LocalAccess<'db>> {
        if self.kind() != AccessKind::Read {
            return Vec::new();
        }
        self.handles(self.function.memory().reaching_writes(self.data()))
    }

    /// For a write, the reads that it may reach, in text order.
    pub fn reached_reads(self) -> Vec<LocalAccess<'db>> {
        if self.kind() == AccessKind::Read {
            return Vec::new();
        }
        let chains = queries::chains(self.function.db, self.function.input);
        self.handles(chains.reached_reads(self.function.memory(), self.data()))
    }

    fn handles(self, ids: Vec<AccessId>) -> Vec<LocalAccess<'db>> {
        ids.into_iter().map(|id| LocalAccess::new(self.function, id)).collect()
    }

    /// Its line in the source program, with the variable and field, given debug information.
    pub fn source(self) -> Option<Source> {
        let body = self.function.body();
        let variable = self.function.memory().variable_part(body, self.data());
        self.function.source_view().source(Some(body[self.data().inst].tokens), variable)
    }
}
