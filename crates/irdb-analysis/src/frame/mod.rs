//! The bytes that a function's stack slots take together.

mod colouring;

use irdb_ir::{Body, InstId, Op, Traits};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::control::Cfg;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// With the padding between slots, and without the slots whose size is not known.
    pub bytes: u64,
    /// The first slot that leaves the frame without a bound: its size is not known, or a loop
    /// makes it again and again.
    #[serde(with = "irdb_ir::serde_id")]
    pub unbounded_slot: Option<InstId>,
}

/// A stack slot of known size, or several that share their bytes.
#[derive(Clone, Copy)]
struct Slot {
    inst: InstId,
    bytes: u64,
    alignment: u64,
}

pub fn layout(body: &Body, cfg: &Cfg) -> Layout {
    let mut fixed = Vec::new();
    let mut pushed = Vec::new();
    let mut without_size = None;
    for (inst, data) in body.insts.iter() {
        let Op::Alloc(allocation) = data.op else { continue };
        if !allocation.region.is_stack() || !cfg.is_reachable(data.block) {
            continue;
        }
        let Some(bytes) = allocation.size().or_else(|| size_by_type(body, inst)) else {
            without_size.get_or_insert(inst);
            continue;
        };
        let slot = Slot { inst, bytes, alignment: allocation.alignment() };
        // LLVM moves the stack pointer for a slot outside the entry block, each time that it runs.
        if data.block == Body::ENTRY || body.traits.contains(Traits::NESTS_STACK) {
            fixed.push(slot);
        } else {
            pushed.push(slot);
        }
    }
    if !body.traits.contains(Traits::OPT_NONE) {
        fixed = colouring::share(body, cfg, fixed);
    }

    let mut bytes = 0u64;
    for slot in fixed.iter().chain(&pushed) {
        // The stack grows down, so a slot's address is at its far end.
        let end = bytes.saturating_add(slot.bytes);
        bytes = end.checked_next_multiple_of(slot.alignment).unwrap_or(u64::MAX);
    }
    Layout { bytes, unbounded_slot: without_size.or_else(|| piled_up(body, cfg, &pushed)) }
}

fn size_by_type(body: &Body, slot: InstId) -> Option<u64> {
    let nth = body.counting.slot_sizes.binary_search_by_key(&slot, |&(inst, _)| inst).ok()?;
    Some(body.counting.slot_sizes[nth].1)
}

/// The first of `slots` that is made in a cycle which never puts the stack pointer back.
fn piled_up(body: &Body, cfg: &Cfg, slots: &[Slot]) -> Option<InstId> {
    if slots.is_empty() {
        return None;
    }
    let cycles = cfg.cycle_starts(body);
    let mut restoring = FxHashSet::default();
    for inst in body.insts.values() {
        if matches!(inst.op, Op::Call(call) if call.traits.contains(Traits::RESTORES_STACK)) {
            restoring.extend(cycles[inst.block]);
        }
    }
    let piles_up =
        |inst: &InstId| cycles[body[*inst].block].is_some_and(|cycle| !restoring.contains(&cycle));
    slots.iter().map(|slot| slot.inst).find(piles_up)
}
