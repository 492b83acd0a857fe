//! A solver for dataflow analyses of one's own.

use std::collections::BTreeSet;

use irdb_ir::{BlockId, Table, cancellation};

use crate::{Block, Function, Instruction};

/// Which way facts flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// From the entry, as for reaching definitions.
    Forward,
    /// From the blocks that have no successors, as for liveness.
    Backward,
}

/// An analysis of one function, for [`Function::solve`]. Its states may hold handles.
///
/// States must only grow under `join` and `transfer`, and not without end, or the solver does not
/// stop. Where they could, as intervals can, widen in `join`.
pub trait Dataflow<'db> {
    /// What is known at one point.
    type State: Clone + PartialEq;

    /// Which way it flows.
    const DIRECTION: Direction;

    /// The state that joining changes nothing with: that of a point which nothing has reached.
    fn bottom(&self) -> Self::State;

    /// The state at the entry or, going backward, at each exit.
    fn boundary(&self) -> Self::State {
        self.bottom()
    }

    /// Adds to `state` what another path brings.
    fn join(&self, state: &mut Self::State, other: &Self::State);

    /// Takes `state` across an instruction.
    fn transfer(&self, instruction: Instruction<'db>, state: &mut Self::State);

    /// Takes `state` along an edge, where a branch's condition or a phi's value is known.
    /// The edge is named as control takes it, whichever way facts flow.
    fn transfer_edge(&self, from: Block<'db>, to: Block<'db>, state: &mut Self::State) {
        _ = (from, to, state);
    }
}

/// The least fixed point of a [`Dataflow`] analysis. It holds one state for each block.
pub struct Solution<'db, A: Dataflow<'db>> {
    analysis: A,
    function: Function<'db>,
    /// What flows into each block: at its start or, going backward, at its end.
    inflow: Table<BlockId, A::State>,
}

impl<'db> Function<'db> {
    /// Runs a dataflow analysis over the reachable blocks. To memoize the result, call this in a [`crate::Query`].
    pub fn solve<A: Dataflow<'db>>(self, analysis: A) -> Solution<'db, A> {
        let inflow = Table::filled(self.blocks().len(), analysis.bottom());
        let mut solution = Solution { analysis, function: self, inflow };
        solution.iterate();
        solution
    }
}

impl<'db, A: Dataflow<'db>> Solution<'db, A> {
    /// Sweeps over the blocks in the order of the flow, and skips those whose inflow is unchanged.
    fn iterate(&mut self) {
        let is_forward = A::DIRECTION == Direction::Forward;
        let mut order: Vec<Block<'db>> = self.function.reverse_postorder().collect();
        if !is_forward {
            order.reverse();
        }
        let mut ranks: Table<BlockId, Option<usize>> = Table::filled(self.inflow.len(), None);
        for (rank, block) in order.iter().enumerate() {
            ranks[block.id] = Some(rank);
            let is_boundary = if is_forward { rank == 0 } else { block.successors().len() == 0 };
            if is_boundary {
                self.inflow[block.id] = self.analysis.boundary();
            }
        }

        let mut pending: BTreeSet<usize> = (0..order.len()).collect();
        let mut rank = 0;
        while let Some(&next) = pending.range(rank..).next().or(pending.first()) {
            cancellation::poll();
            pending.remove(&next);
            rank = next + 1;
            let block = order[next];
            let outflow = self.walk(block, |_, _| {});
            let neighbours: Vec<_> = if is_forward {
                block.successors().collect()
            } else {
                block.predecessors().collect()
            };
            for neighbour in neighbours {
                let Some(neighbour_rank) = ranks[neighbour.id] else { continue };
                let (from, to) = if is_forward { (block, neighbour) } else { (neighbour, block) };
                let mut arriving = outflow.clone();
                self.analysis.transfer_edge(from, to, &mut arriving);
                let old = self.inflow[neighbour.id].clone();
                self.analysis.join(&mut self.inflow[neighbour.id], &arriving);
                if self.inflow[neighbour.id] != old {
                    pending.insert(neighbour_rank);
                }
            }
        }
    }

    /// Gives `visit` each of a block's instructions in the order of the flow, with the state that flows
    /// into it. Returns the state that flows out of the block.
    ///
    /// # Panics
    ///
    /// If the block is another function's.
    pub fn walk(
        &self,
        block: Block<'db>,
        mut visit: impl FnMut(Instruction<'db>, &A::State),
    ) -> A::State {
        let mut state = self.inflow(block).clone();
        let step = |instruction| {
            visit(instruction, &state);
            self.analysis.transfer(instruction, &mut state);
        };
        match A::DIRECTION {
            Direction::Forward => block.instructions().for_each(step),
            Direction::Backward => block.instructions().rev().for_each(step),
        }
        state
    }

    /// The state that flows into a block: at its start or, going backward, at its end. That of an
    /// unreachable block is [`Dataflow::bottom`].
    ///
    /// # Panics
    ///
    /// If the block is another function's.
    pub fn inflow(&self, block: Block<'db>) -> &A::State {
        assert_eq!(block.function(), self.function, "the block is another function's");
        &self.inflow[block.id]
    }
}

impl<'db, A: Dataflow<'db>> std::fmt::Debug for Solution<'db, A> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Solution").field("function", &self.function).finish_non_exhaustive()
    }
}
