//! Lets a forward walk jump over code that has nothing to do with its value.
//!
//! A *region chain* is a row of blocks, each the dominator of the next, where every path from one
//! reaches the next or a dead end. What lies between two of them is a single-entry,
//! single-exit region:
//!
//! ```text
//! a → (b | c) → d → (e ⇄ f) → g       a walk at `a` that cares only about `f` goes straight to `d`
//! ```
//!
//! The blocks from a member on are its subtree of dominators, so the last member that still has all
//! the wanted blocks below it is one binary search away. With many values alive over many blocks,
//! each then costs about as much as it has uses.

use irdb_ir::{BlockId, Table};

use super::{Context, is_exit};

pub(super) struct RegionChains {
    /// Every reachable block, each chain's in a row.
    members: Vec<BlockId>,
    /// Where a block is in `members`, and where its chain ends.
    places: Table<BlockId, Place>,
    /// The dead ends that more than one region may lead to.
    is_shared: Table<BlockId, bool>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    own: u32,
    end: u32,
}

/// The way along the chains for one walk.
pub(super) struct Route<'a> {
    context: &'a Context<'a>,
    /// The wanted blocks, as sorted places in the dominators' preorder. `None` if no jump is safe.
    stops: Option<Vec<u32>>,
}

impl RegionChains {
    pub fn new(context: &Context<'_>) -> RegionChains {
        let Context { body, cfg, .. } = *context;
        let next = next_members(context);
        let mut chains = RegionChains {
            members: Vec::with_capacity(cfg.order.len()),
            places: Table::filled(body.blocks.len(), Place::default()),
            is_shared: Table::filled(body.blocks.len(), false),
        };
        for &block in &cfg.order {
            chains.is_shared[block] = context.is_dead_end(block)
                && match cfg.predecessors[block] {
                    [] => false,
                    [only] => chains.is_shared[only],
                    _ => true,
                };
            if chains.places[block].end > 0 {
                continue;
            }
            let start = chains.members.len();
            chains.members.extend(std::iter::successors(Some(block), |&member| next[member]));
            let end = chains.members.len() as u32;
            for (&member, own) in chains.members[start..].iter().zip(start as u32..) {
                chains.places[member] = Place { own, end };
            }
        }
        chains
    }
}

/// For each block, the one child in the dominator tree through which all paths leave its subtree.
fn next_members(context: &Context<'_>) -> Table<BlockId, Option<BlockId>> {
    let Context { body, cfg, .. } = *context;
    let tree = &cfg.dominators;
    let mut depths = Table::filled(body.blocks.len(), 0);
    for &block in tree.preorder() {
        depths[block] = tree.parent(block).map_or(1, |parent| depths[parent] + 1);
    }
    // An edge leaves every subtree that is deeper than its reach, and a return leaves them all.
    let own_reach = |block: BlockId| {
        let mut reach = if is_exit(body, block) { 0 } else { u32::MAX };
        for to in body.successors(block).filter(|&to| !context.is_dead_end(to)) {
            reach = reach.min(if tree.dominates(to, block) { depths[to] } else { depths[to] - 1 });
        }
        reach
    };
    let mut reach_below = Table::filled(body.blocks.len(), u32::MAX);
    let mut ways_out = Table::filled(body.blocks.len(), 0);
    let mut next = Table::filled(body.blocks.len(), None);
    for &block in tree.preorder().iter().rev() {
        let own = own_reach(block);
        if own < depths[block] || ways_out[block] != 1 {
            next[block] = None;
        }
        let Some(parent) = tree.parent(block) else { continue };
        let reach = own.min(reach_below[block]);
        reach_below[parent] = reach_below[parent].min(reach);
        if reach < depths[parent] {
            ways_out[parent] += 1;
            next[parent] = Some(block);
        }
    }
    next
}

impl<'a> Route<'a> {
    /// A route that visits every block.
    pub fn exhaustive(context: &'a Context<'a>) -> Route<'a> {
        Route { context, stops: None }
    }

    /// A route that misses none of some reachable blocks, and no way out of the function.
    pub fn through(context: &'a Context<'a>, blocks: impl Iterator<Item = BlockId>) -> Route<'a> {
        let mut stops = Vec::new();
        for block in blocks {
            if context.region_chains().is_shared[block] {
                return Route::exhaustive(context);
            }
            stops.push(context.cfg.dominators.subtree(block).start);
        }
        stops.sort_unstable();
        Route { context, stops: Some(stops) }
    }

    /// Where a walk goes on that has come to the start of a block.
    pub fn skip_from(&self, block: BlockId) -> BlockId {
        let Some(stops) = &self.stops else { return block };
        let tree = &self.context.cfg.dominators;
        let chains = self.context.region_chains();
        let Place { own, end } = chains.places[block];
        let ahead = &chains.members[own as usize..end as usize];
        let below = tree.subtree(block);
        let first = stops.partition_point(|&stop| stop < below.start);
        let wanted = &stops[first..stops.partition_point(|&stop| stop < below.end)];
        let has_all_below = |&member: &BlockId| {
            let subtree = tree.subtree(member);
            wanted.first().into_iter().chain(wanted.last()).all(|stop| subtree.contains(stop))
        };
        ahead[ahead.partition_point(has_all_below) - 1]
    }
}
