//! Control flow: the graph, dominators, loops, and how often blocks run.

mod dominators;
mod estimate;
mod frequency;
mod loops;
mod probability;

pub use dominators::DominatorTree;
pub use frequency::{Frequencies, frequencies};
use irdb_ir::{BlockId, Body, Id, InstId, Lists, Table, footprint};
pub use loops::{Loop, LoopId, Loops, Members};
pub use probability::{Basis, Probabilities, probabilities};

/// The control-flow graph of a body whose edges all lead somewhere, with its dominators.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Cfg {
    /// One entry for each edge, from unreachable blocks too.
    pub predecessors: Lists<BlockId, BlockId>,
    /// The reachable blocks in reverse postorder.
    pub order: Vec<BlockId>,
    /// Each block's place in `order`.
    position: Table<BlockId, u32>,
    pub dominators: DominatorTree,
}

footprint!(Cfg: predecessors, order, position, dominators);

/// A place in the reverse postorder of instructions. Outside cycles, control moves only to later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    block: u32,
    inst: u32,
}

impl Moment {
    pub const NEVER: Moment = Moment { block: UNREACHED, inst: 0 };
}

const UNREACHED: u32 = u32::MAX;

impl Cfg {
    pub fn new(body: &Body) -> Self {
        let count = body.blocks.len();
        if count == 0 {
            return Cfg::default();
        }
        let edges =
            body.block_ids().flat_map(|from| body.successors(from).map(move |to| (to, from)));
        let predecessors = Lists::group(count, edges);
        let successor = |block: BlockId, nth: usize| {
            body[block].edges.get(nth).map(|edge| body.edges[edge].target)
        };
        let walk = dominators::Walk::new(count, Body::ENTRY, successor);
        let dominators =
            DominatorTree::from_walk(&walk, |block| predecessors[block].iter().copied());
        let mut order = walk.postorder;
        order.reverse();
        let mut position = Table::filled(count, UNREACHED);
        for (nth, &block) in order.iter().enumerate() {
            position[block] = nth as u32;
        }
        Cfg { predecessors, order, position, dominators }
    }

    #[inline]
    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.position[block] != UNREACHED
    }

    #[inline]
    pub fn position(&self, block: BlockId) -> u32 {
        self.position[block]
    }

    /// The reachable instructions, each after all that dominate it.
    pub fn insts<'a>(&'a self, body: &'a Body) -> impl Iterator<Item = InstId> + Clone + 'a {
        self.dominators.preorder().iter().flat_map(|&block| body[block].insts.iter())
    }

    /// Sorts instructions into the order of [`Cfg::insts`].
    pub(crate) fn preorder_key(&self, body: &Body, inst: InstId) -> impl Ord + use<> {
        (self.dominators.subtree(body[inst].block).start, inst)
    }

    #[inline]
    pub(crate) fn moment(&self, body: &Body, inst: InstId) -> Moment {
        Moment { block: self.position[body[inst].block], inst: inst.index() as u32 }
    }

    /// No path from `inst` reaches an earlier moment than this.
    pub(crate) fn earliest_from(
        &self,
        body: &Body,
        cycle_starts: &Table<BlockId, Option<u32>>,
        inst: InstId,
    ) -> Moment {
        match cycle_starts[body[inst].block] {
            Some(block) => Moment { block, inst: 0 },
            None => self.moment(body, inst),
        }
    }

    /// Whether every path to `later` runs `earlier` first.
    pub fn precedes(&self, body: &Body, earlier: InstId, later: InstId) -> bool {
        let (from, to) = (body[earlier].block, body[later].block);
        if from == to { earlier < later } else { self.dominators.dominates(from, to) }
    }

    /// The post-dominator tree. Its root is one past the last block, and stands for leaving the function.
    pub fn post_dominators(&self, body: &Body) -> DominatorTree {
        let exit = BlockId::at(body.blocks.len());
        let mut is_root = Table::filled(exit.index(), false);
        let mut leaves = Table::filled(exit.index(), false);
        let mut roots = Vec::new();
        let exits = self.order.iter().filter(|&&block| body[block].edges.is_empty());
        // An endless loop is left from its last block.
        for &root in exits.chain(self.order.iter().rev()) {
            if std::mem::replace(&mut leaves[root], true) {
                continue;
            }
            is_root[root] = true;
            roots.push(root);
            let mut pending = vec![root];
            while let Some(block) = pending.pop() {
                let unseen = |&&before: &&BlockId| !std::mem::replace(&mut leaves[before], true);
                pending.extend(self.predecessors[block].iter().filter(unseen));
            }
        }
        let edges =
            self.order.iter().flat_map(|&from| body.successors(from).map(move |to| (to, from)));
        let reversed =
            Lists::group(exit.index() + 1, edges.chain(roots.iter().map(|&root| (exit, root))));
        let walk = dominators::Walk::new(exit.index() + 1, exit, |block, nth| {
            reversed[block].get(nth).copied()
        });
        DominatorTree::from_walk(&walk, |block| {
            let to_exit = if is_root[block] { Some(exit) } else { None };
            body.successors(block).chain(to_exit)
        })
    }

    /// For each reachable block, the earliest place in `order` that a path from it might reach.
    ///
    /// Overlapping cycles are merged, so the answer can be too early but never too late. A block
    /// outside all cycles has none.
    pub fn cycle_starts(&self, body: &Body) -> Table<BlockId, Option<u32>> {
        let mut starts = Table::filled(body.blocks.len(), None);
        let (mut open, mut members): (Option<u32>, Vec<BlockId>) = (None, Vec::new());
        for &block in self.order.iter().rev() {
            let here = self.position[block];
            let back = body.successors(block).map(|to| self.position[to]).filter(|&to| to <= here);
            open = back.chain(open).min();
            if open.is_some() {
                members.push(block);
            }
            if open == Some(here) {
                open = None;
                for member in members.drain(..) {
                    starts[member] = Some(here);
                }
            }
        }
        starts
    }
}
