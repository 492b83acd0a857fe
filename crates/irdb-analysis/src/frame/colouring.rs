//! Which stack slots share their bytes, by the rules of LLVM's stack colouring.
//!
//! ```text
//! start %a   use %a   end %a   start %b   use %b   end %b      one slot, as large as the larger
//! start %a   start %b   use %a   end %a   use %b   end %b      one too: %b starts at its first use
//! start %a   start %b   use %a   use %b   end %a   end %b      two
//! ```
//!
//! A slot is live from each of its starts to the ends that follow. Two slots conflict if one is live
//! where the other starts. Largest first, each slot joins the first group that it has no conflict with.
//!
//! A conflict is found when the live one of the two is walked. So a slot meets the groups of those
//! that start inside it, and leaves a note of its own group for those that are still to be placed.

use std::cmp::Reverse;
use std::ops::Range;

use irdb_ir::{Body, Id, InstId, Op, Table};
use rustc_hash::FxHashSet;

use super::Slot;
use crate::control::Cfg;
use crate::memory::Addresses;

/// Slots times blocks can be quadratic. Past this many steps, the smallest slots are left unshared.
const BASE_STEPS: usize = 1 << 22;
const STEPS_PER_INSTRUCTION: usize = 64;

/// Each list is in text order.
#[derive(Clone, Default)]
struct Lifetime {
    starts: Vec<InstId>,
    ends: Vec<InstId>,
    uses: Vec<InstId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Start {
    inst: InstId,
    slot: usize,
}

/// One slot for each group of `slots` that can share, in text order.
pub(super) fn share(body: &Body, cfg: &Cfg, mut slots: Vec<Slot>) -> Vec<Slot> {
    let may_mark = |op| matches!(op, Op::Lifetime { .. } | Op::Free);
    if slots.len() < 2 || !body.insts.values().any(|inst| may_mark(inst.op)) {
        return slots;
    }
    slots.sort_by_key(|slot| Reverse(slot.bytes));
    let lifetimes = lifetimes(body, cfg, &slots);
    let mut starts = Vec::new();
    for (slot, lifetime) in lifetimes.iter().enumerate() {
        starts.extend(lifetime.starts.iter().map(|&inst| Start { inst, slot }));
    }
    starts.sort_unstable();

    let mut steps_left = BASE_STEPS + STEPS_PER_INSTRUCTION * body.insts.len();
    let mut alone = Vec::new();
    let mut groups: Vec<Slot> = Vec::new();
    let mut group_of = vec![None; slots.len()];
    let mut closed_groups = vec![FxHashSet::default(); slots.len()];
    for (nth, (&slot, lifetime)) in slots.iter().zip(&lifetimes).enumerate() {
        if lifetime.starts.is_empty() || steps_left == 0 {
            alone.push(slot);
            continue;
        }
        let mut starting_inside = Vec::new();
        let ranges = live_ranges(body, lifetime);
        for range in &ranges {
            let first = starts.partition_point(|start| start.inst.index() < range.start);
            let inside = starts[first..].iter().take_while(|start| start.inst.index() < range.end);
            starting_inside.extend(inside.map(|start| start.slot));
        }
        steps_left = steps_left.saturating_sub(ranges.len() + starting_inside.len());

        let mut closed = std::mem::take(&mut closed_groups[nth]);
        closed.extend(starting_inside.iter().filter_map(|&other| group_of[other]));
        let group = (0..groups.len()).find(|group| !closed.contains(group));
        let group = group.unwrap_or_else(|| {
            groups.push(slot);
            groups.len() - 1
        });
        groups[group].alignment = groups[group].alignment.max(slot.alignment);
        group_of[nth] = Some(group);
        for other in starting_inside {
            if other > nth {
                closed_groups[other].insert(group);
            }
        }
    }
    groups.extend(alone);
    groups.sort_by_key(|slot| slot.inst);
    groups
}

/// The lifetime of each of `slots`. One without markers has no starts.
fn lifetimes(body: &Body, cfg: &Cfg, slots: &[Slot]) -> Vec<Lifetime> {
    let addresses = Addresses::direct(body, cfg);
    let mut slot_made_by = Table::filled(body.insts.len(), None);
    for (nth, slot) in slots.iter().enumerate() {
        slot_made_by[slot.inst] = Some(nth);
    }
    let mut lifetimes = vec![Lifetime::default(); slots.len()];
    for (inst, data) in body.insts.iter().filter(|(_, data)| cfg.is_reachable(data.block)) {
        for (nth, operand) in body.operands_of(inst).iter().enumerate() {
            let Some(address) = addresses.of(operand.value) else { continue };
            let made_by = addresses.objects[address.object].inst;
            let Some(slot) = slot_made_by[made_by] else { continue };
            let lifetime = &mut lifetimes[slot];
            match data.op {
                Op::Lifetime { is_end: false, .. } => lifetime.starts.push(inst),
                Op::Lifetime { is_end: true, .. } => lifetime.ends.push(inst),
                // A slot that the function frees itself lives from its making.
                Op::Free => {
                    lifetime.starts = vec![made_by];
                    lifetime.ends.push(inst);
                }
                // No code is made for these.
                Op::Cast | Op::Offset { bytes: Some(_) } | Op::Field { .. } => {}
                Op::Debug(_) | Op::Hint => {}
                _ => lifetime.uses.push(body.use_site(inst, nth)),
            }
        }
    }
    for lifetime in &mut lifetimes {
        // Only between one plain pair of markers does LLVM let the first use start a lifetime.
        if let [start] = lifetime.starts[..]
            && lifetime.ends.len() <= 1
            && lifetime.uses.iter().all(|&inst| cfg.precedes(body, start, inst))
            && !lifetime.uses.is_empty()
        {
            lifetime.starts = std::mem::take(&mut lifetime.uses);
            lifetime.starts.sort_unstable();
        }
    }
    lifetimes
}

/// The instructions at which a slot is live, as runs of their numbers.
fn live_ranges(body: &Body, lifetime: &Lifetime) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut pending = lifetime.starts.clone();
    let mut seen: FxHashSet<InstId> = pending.iter().copied().collect();
    let first_after = |marks: &[InstId], inst| {
        marks.get(marks.partition_point(|&mark| mark <= inst)).map(|mark| mark.index())
    };
    while let Some(from) = pending.pop() {
        if lifetime.ends.binary_search(&from).is_ok() {
            continue;
        }
        let block = body[from].block;
        let block_end = body[block].insts.range().end;
        // The next start has a run of its own.
        let stops = [first_after(&lifetime.ends, from), first_after(&lifetime.starts, from)];
        let stop = stops.into_iter().flatten().fold(block_end, usize::min);
        ranges.push(from.index()..stop);
        if stop == block_end {
            let entries = body.successors(block).filter_map(|next| body[next].insts.first());
            pending.extend(entries.filter(|&entry| seen.insert(entry)));
        }
    }
    ranges
}
