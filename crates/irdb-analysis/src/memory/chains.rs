//! Memory def-use read forwards: from an instruction to its accesses, and from a write to its reads.
//!
//! [`Memory`] links each version of a cell to the earlier ones that it is made of. This reverses
//! those links, so its size is linear in the function's. The chains themselves can be quadratic, and
//! are walked when asked for.

use irdb_ir::{Body, InstId, Lists, cancellation, footprint};
use rustc_hash::FxHashSet;

use super::{AccessId, Effect, Memory, MemoryAccess};
use crate::ssa::Version;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Chains {
    accesses: Lists<InstId, AccessId>,
    /// The versions in which each one's contents live on.
    later: Lists<Version, Version>,
    /// The reads that see each version directly.
    reads: Lists<Version, AccessId>,
}

footprint!(Chains: accesses, later, reads);

impl Chains {
    pub fn new(body: &Body, memory: &Memory) -> Chains {
        let mut accesses = Vec::new();
        let mut later = Vec::new();
        let mut reads = Vec::new();
        for (id, access) in memory.accesses.iter() {
            cancellation::poll();
            if access.effect != Effect::Reset {
                accesses.push((access.inst, id));
            }
            for event in access.events.iter() {
                if access.effect == Effect::Read {
                    reads.push((memory.ssa.reaching[event], id));
                } else {
                    let version = memory.ssa.written_by(event);
                    later
                        .extend(memory.earlier_versions(version).map(|earlier| (earlier, version)));
                }
            }
        }
        for version in memory.ssa.phis.ids().map(|phi| memory.ssa.merged_by(phi)) {
            later.extend(memory.earlier_versions(version).map(|earlier| (earlier, version)));
        }
        let versions = memory.ssa.version_count();
        Chains {
            accesses: Lists::group(body.insts.len(), accesses.iter().copied()),
            later: Lists::group(versions, later.iter().copied()),
            reads: Lists::group(versions, reads.iter().copied()),
        }
    }

    /// An instruction's reads and writes, the reads first.
    pub fn accesses_of(&self, inst: InstId) -> &[AccessId] {
        &self.accesses[inst]
    }

    /// The reads that a write may reach, in text order. This mirrors [`Memory::reaching_writes`].
    pub fn reached_reads(&self, memory: &Memory, write: &MemoryAccess) -> Vec<AccessId> {
        let mut reads: Vec<AccessId> = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending: Vec<_> =
            write.events.iter().map(|event| memory.ssa.written_by(event)).collect();
        while let Some(version) = pending.pop() {
            cancellation::poll();
            if seen.insert(version) {
                reads.extend(&self.reads[version]);
                pending.extend(&self.later[version]);
            }
        }
        // In a large object, one cell can hold both and they still not overlap.
        reads.retain(|&read| {
            let bytes = &memory.accesses[read].bytes;
            bytes.start < write.bytes.end && write.bytes.start < bytes.end
        });
        reads.sort_unstable_by_key(|&read| (memory.accesses[read].inst, read));
        reads.dedup();
        reads
    }
}
