//! Ownership: who must clean up each value and each piece of memory, and rewrites that keep that right.

pub mod closures;
pub mod copies;
mod initialization;
mod lifetime;
mod nesting;
mod values;

use std::cell::RefCell;
use std::rc::Rc;

pub use initialization::{Contents, MemoryState};
use irdb_ir::*;
use rustc_hash::FxHashMap;

use crate::control::Cfg;
use crate::def_use::DefUse;

/// What is known of lifetimes, beyond what the body itself says. Each list is sorted by its first member.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Where each owned value is consumed, and each borrow scope ends.
    pub ends: Vec<(ValueId, InstId)>,
    /// A value, and an owned value or scope that must outlive it.
    pub dependents: Vec<(ValueId, ValueId)>,
    /// Each copy, with what keeps it.
    pub copies: Vec<(InstId, Option<copies::Obstacle>)>,
    pub memory: Vec<MemoryState>,
}

footprint!(Summary: ends, dependents, copies, memory);

/// What every ownership question needs.
pub struct Context<'a> {
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub uses: &'a DefUse,
    /// Whether some path from each block leaves the function. Where none does, nothing need be cleaned up.
    leaves: Table<BlockId, bool>,
    lives: RefCell<FxHashMap<ValueId, Rc<copies::Life>>>,
}

impl<'a> Context<'a> {
    pub fn new(body: &'a Body, cfg: &'a Cfg, uses: &'a DefUse) -> Self {
        let mut leaves = Table::filled(body.blocks.len(), false);
        let mut pending: Vec<_> =
            cfg.order.iter().copied().filter(|&block| is_exit(body, block)).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut leaves[block], true) {
                pending.extend(&cfg.predecessors[block]);
            }
        }
        Context { body, cfg, uses, leaves, lives: RefCell::default() }
    }

    /// Every error of ownership and stack nesting: at most one for each value and each object.
    pub fn errors(&self) -> Vec<Problem> {
        let mut problems = Vec::from_iter(nesting::check(self));
        if self.body.traits.contains(Traits::HAS_OWNERSHIP) {
            values::check(self, &mut problems);
            initialization::check(self, &mut problems);
        }
        problems
    }

    pub fn summary(&self) -> Summary {
        let (body, mut summary) = (self.body, Summary::default());
        for (value, _) in body
            .values
            .iter()
            .filter(|(_, value)| value.ownership.kind == Kind::Owned || value.ownership.opens_scope)
        {
            let reach = self.reach(value);
            summary.ends.extend(reach.ends.iter().map(|&(end, _)| (value, end)));
            summary.dependents.extend(
                reach
                    .needs
                    .iter()
                    .filter(|need| need.value != value)
                    .map(|need| (need.value, value)),
            );
        }
        summary.dependents.sort_unstable();
        summary.dependents.dedup();
        let copies = body.inst_ids().filter(|&inst| body[inst].op == Op::Retain);
        summary.copies = copies.map(|inst| (inst, self.obstacle(inst))).collect();
        summary.memory = initialization::memory_states(self);
        summary
    }

    fn is_reachable(&self, inst: InstId) -> bool {
        self.cfg.is_reachable(self.body[inst].block)
    }
}

fn is_exit(body: &Body, block: BlockId) -> bool {
    body[block].edges.is_empty() && body[body.terminator(block)].op != Op::Unreachable
}
