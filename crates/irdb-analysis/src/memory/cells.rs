//! Cuts objects into cells, and connects each cell's reads to its writes.

use std::ops::Range;

use irdb_ir::{Body, Id, Run, Table, cancellation};
use smallvec::{SmallVec, smallvec};

use super::access::{AccessId, Effect, MemoryAccess};
use super::address::{Addresses, ObjectId};
use crate::control::Cfg;
use crate::ssa::{Event, EventId, Ssa, VariableId};

/// The offsets at which an object's cells start, then its end. Four cells need no allocation.
pub(crate) type Cuts = SmallVec<[u64; 5]>;

/// What an access does to one cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct CellAccess {
    pub access: AccessId,
    /// Whether nothing of what the cell held is left.
    pub replaces: bool,
}

/// How many copies in a row pass their source's cuts on.
const MAX_COPY_HOPS: usize = 4;

/// The cells that overlap `bytes`.
#[inline]
pub(crate) fn cells_within(cuts: &[u64], bytes: &Range<u64>) -> Range<usize> {
    if cuts.len() == 2 {
        return 0..1;
    }
    cuts.partition_point(|&cut| cut <= bytes.start) - 1
        ..cuts.partition_point(|&cut| cut < bytes.end)
}

/// How many cell visits an object's accesses may cost. Past it the object is one cell, which keeps the work linear.
fn allowance(accesses: usize) -> usize {
    4096 + 64 * accesses
}

/// Adds both ends of `bytes`. Repeats that are not among the first few are left to [`tidy_cuts`].
#[inline]
pub(crate) fn add_cuts(cuts: &mut Cuts, bytes: &Range<u64>) {
    for edge in [bytes.start, bytes.end] {
        if !cuts[..cuts.len().min(8)].contains(&edge) {
            cuts.push(edge);
        }
    }
}

/// Sorts each object's cuts, and drops repeats.
pub(crate) fn tidy_cuts(all: &mut Table<ObjectId, Cuts>) {
    for cuts in all.values_mut().iter_mut().filter(|cuts| cuts.len() > 2) {
        cuts.sort_unstable();
        cuts.dedup();
    }
}

pub(super) fn cut(
    addresses: &Addresses,
    accesses: &Table<AccessId, MemoryAccess>,
) -> Table<ObjectId, Cuts> {
    let mut cuts: Table<ObjectId, Cuts> =
        addresses.objects.values().iter().map(|object| smallvec![0, object.extent()]).collect();
    for access in accesses.values() {
        add_cuts(&mut cuts[access.object], &access.bytes);
    }
    if cuts.values().iter().all(|cuts| cuts.len() == 2) {
        return cuts;
    }
    tidy_cuts(&mut cuts);
    // The places of two objects are numbered apart, so a copy between them carries no cuts.
    if addresses.paths.is_none() {
        pass_cuts_through_copies(&mut cuts, accesses);
    }
    merge_costly(&mut cuts, accesses);
    cuts
}

/// Cuts the destination of each copy where its source is cut, so that each cell is copied by itself.
fn pass_cuts_through_copies(
    cuts: &mut Table<ObjectId, Cuts>,
    accesses: &Table<AccessId, MemoryAccess>,
) {
    let mut fuel = allowance(accesses.len());
    for _ in 0..MAX_COPY_HOPS {
        let mut added = Vec::new();
        for write in accesses.values() {
            let Some(read) = write.source.map(|source| &accesses[source]) else { continue };
            let cells = cells_within(&cuts[read.object], &read.bytes);
            if !write.exact || !read.exact || cells.len() <= 1 || cells.len() > fuel {
                continue;
            }
            fuel -= cells.len();
            for cut in &cuts[read.object][cells][1..] {
                let moved = cut - read.bytes.start + write.bytes.start;
                if cuts[write.object].binary_search(&moved).is_err() {
                    added.push((write.object, moved));
                }
            }
        }
        if added.is_empty() {
            break;
        }
        for (object, cut) in added {
            cuts[object].push(cut);
        }
        tidy_cuts(cuts);
    }
}

/// Makes one cell of each object that is over its [`allowance`].
fn merge_costly(cuts: &mut Table<ObjectId, Cuts>, accesses: &Table<AccessId, MemoryAccess>) {
    if cuts.values().iter().all(|cuts| cuts.len() <= 64) {
        return;
    }
    let mut counts: Table<ObjectId, usize> = Table::filled(cuts.len(), 0);
    let mut visits = counts.clone();
    for access in accesses.values() {
        counts[access.object] += 1;
        visits[access.object] += cells_within(&cuts[access.object], &access.bytes).len();
    }
    for object in cuts.ids().filter(|&object| visits[object] > allowance(counts[object])) {
        let cuts = &mut cuts[object];
        *cuts = smallvec![0, cuts[cuts.len() - 1]];
    }
}

pub(super) fn connect(
    body: &Body,
    cfg: &Cfg,
    cuts: &Table<ObjectId, Cuts>,
    accesses: &mut Table<AccessId, MemoryAccess>,
) -> (Table<EventId, CellAccess>, Ssa) {
    let mut variables = 0;
    let mut first_cell: Table<ObjectId, usize> = Vec::with_capacity(cuts.len()).into();
    for cuts in cuts.values() {
        first_cell.push(variables);
        variables += cuts.len() - 1;
    }
    let mut events: Table<EventId, Event> = Vec::with_capacity(accesses.len() * 5 / 4).into();
    let mut owners: Table<EventId, CellAccess> = Vec::with_capacity(accesses.len() * 5 / 4).into();
    for id in accesses.ids() {
        cancellation::poll();
        let (access, first) = (&mut accesses[id], events.len());
        let (cuts, block) = (&cuts[access.object], body[access.inst].block);
        for cell in cells_within(cuts, &access.bytes) {
            let covers = access.bytes.start <= cuts[cell] && cuts[cell + 1] <= access.bytes.end;
            let replaces = covers && matches!(access.effect, Effect::Write | Effect::Reset);
            let variable = VariableId::at(first_cell[access.object] + cell);
            events.push(Event {
                variable,
                block,
                reads: !replaces,
                writes: access.effect != Effect::Read,
            });
            owners.push(CellAccess { access: id, replaces });
        }
        access.events = Run::new(first..events.len());
    }
    (owners, Ssa::build(body, cfg, variables, &events))
}
