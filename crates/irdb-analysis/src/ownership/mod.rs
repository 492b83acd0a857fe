//! Ownership: who must clean up each value and each piece of memory, and rewrites that keep that right.

pub mod closures;
pub mod copies;
mod extent;
mod initialization;
mod lifetime;
mod nesting;
mod observers;
mod region_chains;
mod values;

use std::cell::OnceCell;

pub use initialization::{Fullness, MemoryState};
use irdb_ir::{
    BlockId, Body, InstId, Op, Problem, Table, Traits, ValueId, ValueKind, cancellation, footprint,
};

use self::extent::AdjacentBorrows;
use self::observers::Observers;
use self::region_chains::RegionChains;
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
    /// Whether some path from each block leaves the function.
    leaves: Table<BlockId, bool>,
    adjacent_borrows: AdjacentBorrows,
    observers: OnceCell<Observers>,
    chains: OnceCell<RegionChains>,
    /// Whether every path to each block has found some enum in a case that needs no cleanup.
    follows_empty_case: OnceCell<Table<BlockId, bool>>,
    copy_cache: copies::Cache,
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
        let mut context = Context {
            body,
            cfg,
            uses,
            leaves,
            adjacent_borrows: AdjacentBorrows::default(),
            observers: OnceCell::new(),
            chains: OnceCell::new(),
            follows_empty_case: OnceCell::new(),
            copy_cache: copies::Cache::default(),
        };
        context.find_adjacent_borrows();
        context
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
        for (id, value) in body.values.iter() {
            cancellation::poll();
            if value.ownership.kind != ValueKind::Owned && !value.ownership.opens_scope {
                continue;
            }
            let extent = self.extent(id);
            summary.ends.extend(extent.ends.iter().map(|end| (id, end.site)));
            let dependents = extent.needs.iter().filter(|need| need.value != id);
            summary.dependents.extend(dependents.map(|need| (need.value, id)));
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

    /// Whether no path from a block leaves the function, so that nothing need be cleaned up there.
    fn is_dead_end(&self, block: BlockId) -> bool {
        !self.leaves[block]
    }

    fn region_chains(&self) -> &RegionChains {
        self.chains.get_or_init(|| RegionChains::new(self))
    }

    /// Whether so many blocks lie between two that a walk gains from jumping.
    fn are_far_apart(&self, one: BlockId, other: BlockId) -> bool {
        self.cfg.position(one).abs_diff(self.cfg.position(other)) > 4
    }

    fn observers(&self) -> &Observers {
        self.observers.get_or_init(|| Observers::new(self))
    }
}

fn is_exit(body: &Body, block: BlockId) -> bool {
    body[block].edges.is_empty() && body[body.terminator(block)].op != Op::Unreachable
}

fn is_phi(body: &Body, inst: InstId) -> bool {
    matches!(body[inst].op, Op::Phi { .. })
}

/// The arguments of a block other than the entry.
fn block_arguments(body: &Body, block: BlockId) -> impl Iterator<Item = ValueId> {
    let phis = body[block].insts.iter().take_while(|&inst| is_phi(body, inst));
    phis.filter_map(|phi| body.result(phi))
}

fn defining_block(body: &Body, value: ValueId) -> BlockId {
    body.defining_inst(value).map_or(Body::ENTRY, |inst| body[inst].block)
}

/// The result of a call of a coroutine whose scope lasts until the coroutine ends.
fn coroutine_token(body: &Body, call: InstId) -> Option<ValueId> {
    body[call].results.iter().find(|&result| body[result].ownership.opens_scope)
}
