//! Which values are live at each block's start and end, found by walking back from each use.

use irdb_ir::{
    BlockId, Body, Id, Lists, Op, Run, Table, ValueId, cancellation, footprint, id_type,
};

use crate::control::Cfg;
use crate::def_use::DefUse;

id_type! {
    /// A value's place among those that are live at either end of some block.
    Rank
}

/// Each set is a list of runs of ranks. Values that live long are mostly neighbours once the
/// constants and temporaries between them are left out.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Liveness {
    values: Table<Rank, ValueId>,
    live_in: Lists<BlockId, Run<Rank>>,
    live_out: Lists<BlockId, Run<Rank>>,
}

footprint!(Liveness: values, live_in, live_out);

impl Liveness {
    /// A block's own phis are not live into it.
    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = ValueId> {
        self.values_of(&self.live_in[block])
    }

    pub fn live_out(&self, block: BlockId) -> impl Iterator<Item = ValueId> {
        self.values_of(&self.live_out[block])
    }

    fn values_of(&self, runs: &[Run<Rank>]) -> impl Iterator<Item = ValueId> {
        runs.iter().flat_map(|run| run.iter()).map(|rank| self.values[rank])
    }
}

/// A set for each block, to which values are added in rising order.
struct Sets {
    runs: Vec<(BlockId, Run<Rank>)>,
    /// Where each block's latest run is in `runs`.
    latest: Table<BlockId, Option<usize>>,
    additions: usize,
}

impl Sets {
    fn new(blocks: usize) -> Sets {
        Sets { runs: Vec::new(), latest: Table::filled(blocks, None), additions: 0 }
    }

    /// Returns whether it is new there.
    fn add(&mut self, block: BlockId, rank: Rank) -> bool {
        if let Some(nth) = self.latest[block] {
            let run = &mut self.runs[nth].1;
            if run.contains(rank) {
                return false;
            }
            if run.range().end == rank.index() {
                *run = Run::new(run.range().start..rank.index() + 1);
                self.additions += 1;
                return true;
            }
        }
        self.latest[block] = Some(self.runs.len());
        self.runs.push((block, Run::one(rank)));
        self.additions += 1;
        true
    }

    fn finish(self) -> Lists<BlockId, Run<Rank>> {
        Lists::group(self.latest.len(), self.runs.iter().copied())
    }
}

pub fn liveness(body: &Body, cfg: &Cfg, uses: &DefUse) -> Liveness {
    let mut live_in = Sets::new(body.blocks.len());
    let mut live_out = Sets::new(body.blocks.len());
    let mut values = Table::default();
    let mut pending = Vec::new();
    for value in (0..body.values.len()).map(ValueId::at).filter(|&value| body.is_local(value)) {
        let home = body.defining_inst(value).map(|inst| body[inst].block);
        let rank = Rank::at(values.len());
        let additions_before = live_in.additions + live_out.additions;
        let mut leave = |block: BlockId, pending: &mut Vec<BlockId>| {
            if cfg.is_reachable(block) && live_out.add(block, rank) {
                pending.push(block);
            }
        };
        for usage in &uses[value] {
            let block = body[usage.site(body)].block;
            match body[usage.inst].op {
                Op::Debug(_) => {}
                Op::Phi { .. } => leave(block, &mut pending),
                _ if cfg.is_reachable(block) => pending.push(block),
                _ => {}
            }
        }
        while let Some(block) = pending.pop() {
            cancellation::poll();
            if Some(block) != home && live_in.add(block, rank) {
                for &before in &cfg.predecessors[block] {
                    leave(before, &mut pending);
                }
            }
        }
        if live_in.additions + live_out.additions > additions_before {
            values.push(value);
        }
    }
    Liveness { values, live_in: live_in.finish(), live_out: live_out.finish() }
}
