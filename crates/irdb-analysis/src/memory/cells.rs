//! Cuts objects into cells, and connects each cell's reads to its writes.

use std::ops::Range;

use irdb_ir::*;
use smallvec::{SmallVec, smallvec};

use super::access::{AccessId, Effect, MemoryAccess};
use super::address::{Addresses, ObjectId};
use crate::control::Cfg;
use crate::ssa::{Event, EventId, Ssa, VariableId};

/// The offsets at which an object's cells start, then its end. Four cells need no allocation.
pub(crate) type Cuts = SmallVec<[u64; 5]>;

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

pub(super) fn cut(
    addresses: &Addresses,
    accesses: &Table<AccessId, MemoryAccess>,
) -> Table<ObjectId, Cuts> {
    let mut cuts: Table<ObjectId, Cuts> =
        addresses.objects.values().iter().map(|object| smallvec![0, object.extent()]).collect();
    let mut is_cut = false;
    for access in accesses.values() {
        let cuts = &mut cuts[access.object];
        for edge in [access.bytes.start, access.bytes.end] {
            if !cuts[..cuts.len().min(8)].contains(&edge) {
                cuts.push(edge);
                is_cut = true;
            }
        }
    }
    if !is_cut {
        return cuts;
    }
    cuts.values_mut().iter_mut().for_each(tidy);
    let mut fuel = allowance(accesses.len());
    // The places of two objects are numbered apart, so a copy between them carries no cuts.
    for _ in 0..if addresses.paths.is_some() { 0 } else { MAX_COPY_HOPS } {
        let mut added = Vec::new();
        for (write, read) in
            accesses.values().iter().filter_map(|write| Some((write, &accesses[write.source?])))
        {
            let inner = cells_within(&cuts[read.object], &read.bytes);
            if write.exact && read.exact && inner.len() > 1 && inner.len() <= fuel {
                fuel -= inner.len();
                let moved = cuts[read.object][inner][1..]
                    .iter()
                    .map(|cut| cut - read.bytes.start + write.bytes.start);
                added.extend(
                    moved
                        .filter(|cut| cuts[write.object].binary_search(cut).is_err())
                        .map(|cut| (write.object, cut)),
                );
            }
        }
        if added.is_empty() {
            break;
        }
        added.into_iter().for_each(|(object, cut)| cuts[object].push(cut));
        cuts.values_mut().iter_mut().for_each(tidy);
    }
    merge_costly(&mut cuts, accesses);
    cuts
}

fn tidy(cuts: &mut Cuts) {
    if cuts.len() > 2 {
        cuts.sort_unstable();
        cuts.dedup();
    }
}

fn merge_costly(cuts: &mut Table<ObjectId, Cuts>, accesses: &Table<AccessId, MemoryAccess>) {
    if cuts.values().iter().all(|cuts| cuts.len() <= 64) {
        return;
    }
    let mut costs = Table::filled(cuts.len(), (0, 0));
    for access in accesses.values() {
        let (count, visits) = &mut costs[access.object];
        *count += 1;
        *visits += cells_within(&cuts[access.object], &access.bytes).len();
    }
    for (object, _) in costs.iter().filter(|&(_, &(count, visits))| visits > allowance(count)) {
        let cuts = &mut cuts[object];
        *cuts = smallvec![0, cuts[cuts.len() - 1]];
    }
}

pub(super) fn connect(
    body: &Body,
    cfg: &Cfg,
    cuts: &Table<ObjectId, Cuts>,
    accesses: &mut Table<AccessId, MemoryAccess>,
) -> (Table<EventId, (AccessId, bool)>, Ssa) {
    let mut variables = 0;
    let mut take = |cuts: &Cuts| {
        variables += cuts.len() - 1;
        variables + 1 - cuts.len()
    };
    let first_cell: Table<ObjectId, usize> = cuts.values().iter().map(&mut take).collect();
    let mut events: Table<EventId, Event> = Vec::with_capacity(accesses.len() * 5 / 4).into();
    let mut owners: Table<EventId, (AccessId, bool)> =
        Vec::with_capacity(accesses.len() * 5 / 4).into();
    for id in accesses.ids() {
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
            owners.push((id, replaces));
        }
        access.events = Run::new(first..events.len());
    }
    (owners, Ssa::build(body, cfg, variables, &events))
}
