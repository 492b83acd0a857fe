//! Two views of where a value is alive, each of which costs no more than the lifetime is long.
//!
//! A [`LiveRange`] is found backwards from some uses, and says where one of them is still to come.
//! A [`Span`] is found forwards as far as some ends, and says where none has happened yet. They
//! differ in dead ends, where a value may stay for ever with no use and no end:
//!
//! ```text
//! %x = ..
//! use %x         // in both
//! call @exit     // only in the span
//! unreachable
//! ```

use std::ops::Range;

use irdb_ir::{BlockId, Body, Id, InstId, cancellation};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Context;
use super::region_chains::Route;

#[derive(Clone, Copy, Default)]
struct BlockLife {
    is_live_in: bool,
    is_live_out: bool,
    last_site: Option<InstId>,
}

/// The paths from a definition to some sites that it dominates.
pub(super) struct LiveRange {
    home: BlockId,
    blocks: FxHashMap<BlockId, BlockLife>,
}

#[derive(Clone, Copy)]
pub(super) struct LiveBlock {
    pub block: BlockId,
    /// The last site, if no other can run after it.
    pub dies_at: Option<InstId>,
}

impl LiveRange {
    /// `home` is the block of the definition.
    pub fn new(context: &Context<'_>, home: BlockId, sites: impl Iterator<Item = InstId>) -> Self {
        let Context { body, cfg, .. } = *context;
        let mut blocks = FxHashMap::from_iter([(home, BlockLife::default())]);
        let mut pending = SmallVec::<[BlockId; 8]>::new();
        for site in sites {
            let life = blocks.entry(body[site].block).or_default();
            life.last_site = life.last_site.max(Some(site));
            pending.push(body[site].block);
        }
        while let Some(block) = pending.pop() {
            cancellation::poll();
            let life = blocks.entry(block).or_default();
            if block == home || life.is_live_in {
                continue;
            }
            life.is_live_in = true;
            for &before in &cfg.predecessors[block] {
                if cfg.is_reachable(before) {
                    blocks.entry(before).or_default().is_live_out = true;
                    pending.push(before);
                }
            }
        }
        LiveRange { home, blocks }
    }

    fn life(&self, block: BlockId) -> BlockLife {
        self.blocks.get(&block).copied().unwrap_or_default()
    }

    pub fn is_live_in(&self, block: BlockId) -> bool {
        self.life(block).is_live_in
    }

    /// Whether a site can run after `inst`, which the definition dominates.
    pub fn is_live_after(&self, body: &Body, inst: InstId) -> bool {
        let life = self.life(body[inst].block);
        life.is_live_out || life.last_site > Some(inst)
    }

    /// Whether `inst` is a site, or one can run after it.
    pub fn is_live_at(&self, body: &Body, inst: InstId) -> bool {
        let life = self.life(body[inst].block);
        life.is_live_out || life.last_site >= Some(inst)
    }

    /// In text order.
    pub fn blocks(&self) -> Vec<LiveBlock> {
        let mut blocks = Vec::with_capacity(self.blocks.len());
        for (&block, life) in &self.blocks {
            blocks.push(LiveBlock { block, dies_at: life.last_site.filter(|_| !life.is_live_out) });
        }
        blocks.sort_unstable_by_key(|live| live.block);
        blocks
    }

    /// The nearest wanted instruction that can run after `start`, within the range.
    pub fn find_after(
        &self,
        body: &Body,
        start: InstId,
        is_wanted: impl Fn(InstId) -> bool,
    ) -> Option<InstId> {
        let mut queue = std::collections::VecDeque::from([(body[start].block, start.index() + 1)]);
        let mut seen = FxHashSet::default();
        while let Some((block, from)) = queue.pop_front() {
            cancellation::poll();
            let life = self.life(block);
            let end = match life.last_site {
                _ if life.is_live_out => body[block].insts.range().end,
                Some(last) => last.index() + 1,
                None => 0,
            };
            if let Some(found) = (from..end).map(InstId::at).find(|&inst| is_wanted(inst)) {
                return Some(found);
            }
            for to in body.successors(block) {
                if to != self.home && self.is_live_in(to) && seen.insert(to) {
                    queue.push_back((to, body[to].insts.range().start));
                }
            }
        }
        None
    }
}

/// The instructions that can run after some instruction, up to and including the first of some stops.
pub(super) struct Span {
    /// Disjoint, and in text order.
    stretches: SmallVec<[Range<usize>; 4]>,
}

impl Span {
    /// `stops` are in text order. A span that comes round to `start` includes it, and stops there.
    pub fn new(body: &Body, start: InstId, stops: &[InstId]) -> Self {
        Span::skipping(body, start, stops, |block| block)
    }

    /// A span that can be asked only about its start, its stops and `wanted`. It leaves out the code
    /// between them, and so costs about as much as they are many.
    pub fn around(
        context: &Context<'_>,
        start: InstId,
        stops: &[InstId],
        wanted: &[InstId],
    ) -> Self {
        let Context { body, cfg, .. } = *context;
        if !cfg.is_reachable(body[start].block) {
            return Span::new(body, start, stops);
        }
        let blocks = stops.iter().chain(wanted).chain([&start]).map(|&inst| body[inst].block);
        let route = Route::through(context, blocks.filter(|&block| cfg.is_reachable(block)));
        Span::skipping(body, start, stops, |block| route.skip_from(block))
    }

    fn skipping(
        body: &Body,
        start: InstId,
        stops: &[InstId],
        skip_from: impl Fn(BlockId) -> BlockId,
    ) -> Self {
        let (mut stretches, mut seen) =
            (SmallVec::<[Range<usize>; 4]>::new(), FxHashSet::default());
        let mut pending = SmallVec::<[_; 4]>::from_slice(&[(body[start].block, start.index() + 1)]);
        while let Some((block, from)) = pending.pop() {
            cancellation::poll();
            let mut stretch = from..body[block].insts.range().end;
            let own_stop = Some(start).filter(|start| stretch.contains(&start.index()));
            let stop = first_within(stops, &stretch).into_iter().chain(own_stop).min();
            if let Some(stop) = stop {
                stretch.end = stop.index() + 1;
            } else {
                for to in body.successors(block).map(&skip_from).filter(|&to| seen.insert(to)) {
                    pending.push((to, body[to].insts.range().start));
                }
            }
            if !stretch.is_empty() {
                stretches.push(stretch);
            }
        }
        stretches.sort_unstable_by_key(|stretch| stretch.start);
        Span { stretches }
    }

    pub fn contains(&self, inst: InstId) -> bool {
        let next = self.stretches.partition_point(|stretch| stretch.end <= inst.index());
        self.stretches.get(next).is_some_and(|stretch| stretch.contains(&inst.index()))
    }

    /// The first of some instructions, given in text order, that lies within it.
    pub fn first_of(&self, insts: &[InstId]) -> Option<InstId> {
        self.stretches.iter().find_map(|stretch| first_within(insts, stretch))
    }

    /// The last instruction of each stretch: a stop, or a terminator.
    pub fn last_insts(&self) -> impl Iterator<Item = InstId> {
        self.stretches.iter().map(|stretch| InstId::at(stretch.end - 1))
    }

    pub fn insts(&self) -> impl Iterator<Item = InstId> {
        self.stretches.iter().cloned().flatten().map(InstId::at)
    }
}

fn first_within(insts: &[InstId], stretch: &Range<usize>) -> Option<InstId> {
    let next = insts.partition_point(|inst| inst.index() < stretch.start);
    insts.get(next).copied().filter(|inst| inst.index() < stretch.end)
}
