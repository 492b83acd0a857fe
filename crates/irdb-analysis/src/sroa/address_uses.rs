//! What a function does with one address, such as a parameter's, for reasons to choose among.
//!
//! No verdict and no rewrite depends on this. It errs towards finding an obstacle.

use irdb_ir::{
    Access, Body, Bulk, Def, InstId, Op, Places, Relation, Strictness, SymbolKey, ValueId,
    cancellation,
};
use rustc_hash::FxHashSet;

use crate::def_use::{DefUse, Use};

/// Each of an object's copies may ask, so the work for one question is bounded.
const MAX_USES: usize = 512;

/// LLVM turns no longer run of bytes into one register.
const MAX_SCALAR_BYTES: u64 = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddressUses {
    /// The calls that are given it, in text order.
    pub passes: Vec<Pass>,
    /// The stores of it, other than to a slot that only hands it back. In text order.
    pub stores: Vec<InstId>,
    /// Whether something other than `passes` would keep an object at the address in memory.
    pub has_obstacle: bool,
    /// Whether bytes are copied out of it, or into it, in a block that is no scalar.
    pub is_read_in_bulk: bool,
    pub is_written_in_bulk: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pass {
    pub call: InstId,
    /// `None` for an indirect call.
    pub callee: Option<SymbolKey>,
    pub position: u16,
}

struct Walk<'a> {
    body: &'a Body,
    uses: &'a DefUse,
    pending: Vec<ValueId>,
    found: AddressUses,
}

impl AddressUses {
    pub fn of(body: &Body, uses: &DefUse, address: ValueId) -> AddressUses {
        let mut walk = Walk { body, uses, pending: vec![address], found: AddressUses::default() };
        let mut seen = FxHashSet::default();
        let mut uses_left = MAX_USES;
        while let Some(value) = walk.pending.pop() {
            cancellation::poll();
            if !seen.insert(value) {
                continue;
            }
            if uses[value].len() > uses_left {
                walk.found.has_obstacle = true;
                break;
            }
            uses_left -= uses[value].len();
            for &usage in &uses[value] {
                walk.found.has_obstacle |= !walk.admits(usage);
            }
        }
        walk.found.passes.sort_unstable();
        walk.found.stores.sort_unstable();
        walk.found
    }
}

impl Walk<'_> {
    /// Notes a use, and tells whether an object could be split in spite of it.
    fn admits(&mut self, usage: Use) -> bool {
        let body = self.body;
        let inst = usage.inst;
        let nth = usage.position(body);
        match (body[inst].op, nth) {
            (Op::Cast | Op::Field { .. } | Op::Offset { .. }, 0) => {
                self.pending.extend(body.result(inst));
                body[inst].op != Op::Offset { bytes: None }
            }
            (Op::Load(transfer), _) | (Op::Store(transfer), 1) => {
                transfer.strictness != Strictness::Volatile
            }
            (Op::Store(_), _) => self.follow_store(inst),
            (Op::Copy(bulk), 1) => {
                self.found.is_read_in_bulk |= is_block(bulk);
                self.has_fixed_length(bulk)
            }
            (Op::Copy(bulk) | Op::Fill(bulk), 0) => {
                self.found.is_written_in_bulk |= is_block(bulk);
                self.has_fixed_length(bulk)
            }
            (Op::Debug(_) | Op::Lifetime { .. }, _) => true,
            (Op::Hint | Op::Free, _) => body[usage.operand].access == Access::SUBJECT,
            (Op::Compare(_, Relation::Equal | Relation::NotEqual), 0 | 1) => {
                body[body.operand(inst, 1 - nth)].def == Def::Zero
            }
            (Op::Call(call), _) if nth < call.arguments.into() => {
                let pass = Pass { call: inst, callee: call.callee, position: nth as u16 };
                self.found.passes.push(pass);
                true
            }
            _ => false,
        }
    }

    fn has_fixed_length(&self, bulk: Bulk) -> bool {
        !bulk.strict && (bulk.bytes.is_some() || self.body.places == Places::Paths)
    }

    /// Unoptimized code keeps each pointer in a slot. One that is written only here hands it back.
    fn follow_store(&mut self, store: InstId) -> bool {
        let body = self.body;
        let slot = body.operand(store, 1);
        let is_plain = |usage: &Use| match body[usage.inst].op {
            Op::Load(load) => load.strictness == Strictness::Plain,
            Op::Debug(_) | Op::Lifetime { .. } => true,
            _ => usage.inst == store && usage.position(body) == 1,
        };
        let is_slot =
            matches!(body.defining_op(slot), Some((_, Op::Alloc(made))) if made.region.is_stack());
        if !is_slot || self.uses[slot].len() > MAX_USES || !self.uses[slot].iter().all(is_plain) {
            self.found.stores.push(store);
            return false;
        }
        let loads =
            self.uses[slot].iter().filter(|usage| matches!(body[usage.inst].op, Op::Load(_)));
        self.pending.extend(loads.filter_map(|load| body.result(load.inst)));
        true
    }
}

fn is_block(bulk: Bulk) -> bool {
    bulk.bytes.is_some_and(|bytes| bytes > MAX_SCALAR_BYTES)
}
