//! Queries that are answered by walking the versions of memory cells.

use irdb_ir::{BlockId, Body, Footprint, Id, Lists, Op, Region, Run, Table, cancellation};
use rustc_hash::FxHashSet;

use super::cells::CellAccess;
use super::{AccessId, Effect, Memory, MemoryAccess, cells_within};
use crate::control::Cfg;
use crate::ssa::{EventId, Origin, Version};

/// On how many paths something has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Written {
    Never,
    Sometimes,
    Always,
}

impl Written {
    fn join(self, other: Written) -> Written {
        if self == other { self } else { Written::Sometimes }
    }
}

/// Whether each version of each cell is written.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Writtenness(Table<Version, Option<Written>>);

impl Footprint for Writtenness {
    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}

impl Memory {
    /// The versions whose contents live on in this one: a phi's inputs, or what a partial write covers.
    pub(crate) fn earlier_versions(
        &self,
        version: Version,
    ) -> impl Iterator<Item = Version> + Clone {
        let (merged, kept) = match self.ssa.origin(version) {
            Origin::Phi(phi) => (Some(self.ssa.inputs(phi)), None),
            Origin::Event(event) if !self.events[event].replaces => {
                (None, Some(self.ssa.reaching[event]))
            }
            _ => (None, None),
        };
        merged.into_iter().flatten().chain(kept)
    }

    /// The versions that some read, among those that `counts` picks, may see.
    pub(crate) fn observed_versions(
        &self,
        counts: impl Fn(AccessId) -> bool,
    ) -> Table<Version, bool> {
        let mut observed = Table::filled(self.ssa.version_count(), false);
        let mut pending = Vec::new();
        for (_, read) in
            self.accesses.iter().filter(|&(id, access)| access.effect == Effect::Read && counts(id))
        {
            pending.extend(read.events.iter().map(|event| self.ssa.reaching[event]));
            while let Some(version) = pending.pop() {
                cancellation::poll();
                if !std::mem::replace(&mut observed[version], true) {
                    pending.extend(self.earlier_versions(version));
                }
            }
        }
        observed
    }

    /// Stores, copies and fills of private memory that no path reads.
    pub fn dead_writes<'a>(
        &'a self,
        body: &'a Body,
    ) -> impl Iterator<Item = (AccessId, &'a MemoryAccess)> {
        let observed = self.observed_versions(|_| true);
        self.accesses.iter().filter(move |(_, access)| {
            matches!(access.effect, Effect::Write | Effect::MayWrite)
                && !access.shared
                && !access.events.iter().any(|event| observed[self.ssa.written_by(event)])
                && matches!(body[access.inst].op, Op::Store(_) | Op::Copy(_) | Op::Fill(_))
                && matches!(
                    self.object(access).allocation.region,
                    Region::Stack | Region::Heap | Region::Refusable
                )
        })
    }

    /// The writes that may reach a read, in text order.
    pub fn reaching_writes(&self, read: &MemoryAccess) -> Vec<AccessId> {
        let (mut writes, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<_> =
            read.events.iter().map(|event| self.ssa.reaching[event]).collect();
        while let Some(version) = pending.pop() {
            cancellation::poll();
            if seen.insert(version) {
                if let Origin::Event(event) = self.ssa.origin(version) {
                    writes.push(self.events[event].access);
                }
                pending.extend(self.earlier_versions(version));
            }
        }
        writes.retain(|&write| {
            let MemoryAccess { effect, bytes, .. } = &self.accesses[write];
            *effect != Effect::Reset && bytes.start < read.bytes.end && read.bytes.start < bytes.end
        });
        writes.sort_unstable_by_key(|&write| (self.accesses[write].inst, write));
        writes.dedup();
        writes
    }

    /// The events of the read that supply a copying write's cell.
    pub(crate) fn copied_events(&self, event: EventId) -> Run<EventId> {
        let write = &self.accesses[self.events[event].access];
        let Some(read) = write.source.map(|source| &self.accesses[source]) else {
            return Run::default();
        };
        if !write.exact || !read.exact || read.events.len() == 1 || self.addresses.paths.is_some() {
            return read.events;
        }
        let (to, from) = (&self.cuts[write.object], &self.cuts[read.object]);
        let cell =
            cells_within(to, &write.bytes).start + event.index() - write.events.range().start;
        let moved = |offset: u64| {
            offset.clamp(write.bytes.start, write.bytes.end) - write.bytes.start + read.bytes.start
        };
        let cells = cells_within(from, &(moved(to[cell])..moved(to[cell + 1])));
        let first = read.events.range().start + cells.start - cells_within(from, &read.bytes).start;
        Run::new(first..first + cells.len())
    }

    pub(crate) fn access_of(&self, event: EventId) -> &MemoryAccess {
        &self.accesses[self.events[event].access]
    }

    /// The version whose state a write takes over, because it copies exactly that cell.
    fn inherited(&self, event: EventId) -> Option<Version> {
        let CellAccess { access: write, replaces } = self.events[event];
        let read = &self.accesses[self.accesses[write].source?];
        let copied = self.copied_events(event);
        if !replaces || !read.exact || read.shared || copied.len() != 1 {
            return None;
        }
        Some(self.ssa.reaching[copied.first()?])
    }

    /// A write makes its version written, and a reset unwritten. A phi joins its inputs, and a copy of
    /// one cell takes over its source's state. States only rise to `Sometimes`, so this ends.
    pub fn writtenness(&self) -> Writtenness {
        let mut states = Table::filled(self.ssa.version_count(), None);
        states[Version::at(0)] = Some(Written::Never);
        let mut edges = Vec::with_capacity(self.ssa.phis.len() * 3);
        for (event, &CellAccess { access, replaces }) in self.events.iter() {
            let version = self.ssa.written_by(event);
            match (self.accesses[access].effect, self.inherited(event)) {
                (Effect::Read, _) => {}
                (Effect::Reset, _) if replaces => states[version] = Some(Written::Never),
                (_, Some(source)) => edges.push((source, version)),
                (_, None) => states[version] = Some(Written::Always),
            }
        }
        for phi in self.ssa.phis.ids() {
            edges.extend(self.ssa.inputs(phi).map(|input| (input, self.ssa.merged_by(phi))));
        }
        if !edges.is_empty() {
            let dependents = Lists::group(states.len(), edges.iter().copied());
            let mut pending: Vec<_> =
                edges.iter().map(|edge| edge.0).filter(|&from| states[from].is_some()).collect();
            pending.sort_unstable();
            pending.dedup();
            while let Some(version) = pending.pop() {
                let Some(state) = states[version] else { continue };
                for &next in &dependents[version] {
                    let joined = Some(states[next].map_or(state, |old: Written| old.join(state)));
                    if states[next] != joined {
                        states[next] = joined;
                        pending.push(next);
                    }
                }
            }
        }
        Writtenness(states)
    }
}

impl Writtenness {
    fn state(&self, version: Version) -> Written {
        self.0[version].unwrap_or(Written::Always)
    }

    /// On how many paths any byte of a read has been written.
    pub fn of(&self, memory: &Memory, read: &MemoryAccess) -> Written {
        if read.shared { Written::Always } else { self.by_this_function(memory, read) }
    }

    /// The same, without what other code may write once it has the address.
    pub fn by_this_function(&self, memory: &Memory, read: &MemoryAccess) -> Written {
        let mut cells = read.events.iter().map(|event| self.state(memory.ssa.reaching[event]));
        if cells.clone().any(|cell| cell == Written::Always) {
            Written::Always
        } else if cells.all(|cell| cell == Written::Never) {
            Written::Never
        } else {
            Written::Sometimes
        }
    }

    /// An edge by which a read's memory arrives unwritten where other edges bring it written.
    pub fn unwritten_edge(
        &self,
        memory: &Memory,
        cfg: &Cfg,
        read: &MemoryAccess,
    ) -> Option<(BlockId, BlockId)> {
        /// The answer is a courtesy, and must not make many findings cost much.
        const MAX_STEPS: usize = 64;
        let mut pending: std::collections::VecDeque<_> =
            read.events.iter().take(MAX_STEPS).map(|event| memory.ssa.reaching[event]).collect();
        for _ in 0..MAX_STEPS {
            match memory.ssa.origin(pending.pop_front()?) {
                Origin::Phi(phi) => {
                    let block = memory.ssa.phis[phi].block;
                    for (nth, &before) in cfg.predecessors[block].iter().enumerate().take(MAX_STEPS)
                    {
                        let input = memory.ssa.input(cfg, phi, nth);
                        match input.map(|input| self.state(input)) {
                            Some(Written::Never) => return Some((before, block)),
                            Some(Written::Sometimes) => pending.extend(input),
                            _ => {}
                        }
                    }
                }
                Origin::Event(event) => pending.extend(memory.inherited(event)),
                Origin::Initial => {}
            }
        }
        None
    }
}
