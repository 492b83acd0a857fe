//! Which blocks run rarely, because they trap, unwind, call cold code or must lead to one that does.

use irdb_ir::{BlockId, Body, InstId, Op, Table, Traits, cancellation};
use rustc_hash::FxHashMap;

use super::{Cfg, DominatorTree, LoopId, Loops};

/// How often a block runs relative to its neighbours, on LLVM's scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight(pub u32);

impl Weight {
    pub const NEVER: Weight = Weight(0);
    pub const RARE: Weight = Weight(1);
    const COLD: Weight = Weight(0xffff);
    pub const USUAL: Weight = Weight(0xf_ffff);
}

/// A natural loop, or a cycle with several entries that lies in none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cycle {
    Natural(LoopId),
    Irreducible(u32),
}

/// The edges across a cycle's boundary, by their ends outside it.
#[derive(Default)]
struct Border {
    exits: Vec<BlockId>,
    /// For a natural loop, its latches too.
    entries: Vec<BlockId>,
}

pub struct Estimates<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    loops: &'a Loops,
    components: Table<BlockId, Option<u32>>,
    blocks: Table<BlockId, Option<Weight>>,
    cycles: FxHashMap<Cycle, Weight>,
    pending_blocks: Vec<BlockId>,
    pending_cycles: Vec<BlockId>,
}

impl<'a> Estimates<'a> {
    pub fn new(body: &'a Body, cfg: &'a Cfg, loops: &'a Loops) -> Self {
        let mut estimates = Estimates {
            body,
            cfg,
            loops,
            components: irreducible_components(body, cfg, loops),
            blocks: Table::filled(body.blocks.len(), None),
            cycles: Default::default(),
            pending_blocks: Vec::new(),
            pending_cycles: Vec::new(),
        };
        let seeds: Vec<_> =
            cfg.order.iter().filter_map(|&block| Some((block, own_weight(body, block)?))).collect();
        if !seeds.is_empty() {
            estimates.solve(&seeds);
        }
        estimates
    }

    fn cycle(&self, block: BlockId) -> Option<Cycle> {
        self.loops.innermost[block]
            .map(Cycle::Natural)
            .or(self.components[block].map(Cycle::Irreducible))
    }

    fn enters(&self, from: BlockId, to: BlockId) -> bool {
        match self.cycle(to) {
            Some(Cycle::Natural(id)) => !self.loops.contains(id, from),
            Some(irreducible) => self.cycle(from) != Some(irreducible),
            None => false,
        }
    }

    pub fn exits(&self, from: BlockId, to: BlockId) -> bool {
        self.enters(to, from)
    }

    pub fn edge(&self, from: BlockId, to: BlockId) -> Option<Weight> {
        if self.enters(from, to) {
            self.cycles.get(&self.cycle(to)?).copied()
        } else {
            self.blocks[to]
        }
    }

    /// The weight of the hottest target, if all have one.
    fn hottest(&self, from: BlockId, targets: impl Iterator<Item = BlockId>) -> Option<Weight> {
        let mut most = None;
        for to in targets {
            cancellation::poll();
            most = most.max(Some(self.edge(from, to)?));
        }
        most
    }

    fn solve(&mut self, seeds: &[(BlockId, Weight)]) {
        let post_dominators = self.cfg.post_dominators(self.body);
        for &(block, weight) in seeds {
            self.spread_up(block, weight, &post_dominators);
        }
        let borders = self.borders();
        while !self.pending_blocks.is_empty() || !self.pending_cycles.is_empty() {
            while let Some(inside) = self.pending_cycles.pop() {
                let Some(cycle) =
                    self.cycle(inside).filter(|cycle| !self.cycles.contains_key(cycle))
                else {
                    continue;
                };
                let Some(Border { exits, entries }) = borders.get(&cycle) else { continue };
                if let Some(weight) = self.hottest(inside, exits.iter().copied()) {
                    // A loop that is never left can still be entered once.
                    self.cycles.insert(cycle, weight.max(Weight::RARE));
                    self.pending_blocks.extend(entries);
                }
            }
            while let Some(block) = self.pending_blocks.pop() {
                if self.blocks[block].is_none()
                    && let Some(weight) = self.hottest(block, self.body.successors(block))
                {
                    self.spread_up(block, weight, &post_dominators);
                }
            }
        }
    }

    fn borders(&self) -> FxHashMap<Cycle, Border> {
        let mut borders = FxHashMap::<Cycle, Border>::default();
        for &from in &self.cfg.order {
            for to in self.body.successors(from) {
                cancellation::poll();
                for id in self.loops.around(from).take_while(|&id| !self.loops.contains(id, to)) {
                    cancellation::poll();
                    borders.entry(Cycle::Natural(id)).or_default().exits.push(to);
                }
                if let Some(component) = self.components[from]
                    && self.components[to] != Some(component)
                {
                    borders.entry(Cycle::Irreducible(component)).or_default().exits.push(to);
                }
                let Some(cycle) = self.cycle(to) else { continue };
                let border = borders.entry(cycle).or_default();
                let is_header =
                    matches!(cycle, Cycle::Natural(id) if self.loops.loops[id].header == to);
                if is_header || self.enters(from, to) {
                    border.entries.push(from);
                }
            }
        }
        borders
    }

    /// Gives `weight` to the dominators of `block` that always lead to it.
    fn spread_up(&mut self, block: BlockId, weight: Weight, post_dominators: &DominatorTree) {
        let cfg = self.cfg;
        let above = std::iter::successors(Some(block), |&block| cfg.dominators.parent(block));
        for upper in above.take_while(|&upper| post_dominators.dominates(block, upper)) {
            cancellation::poll();
            if self.exits(upper, block) {
                self.pending_cycles.push(upper);
            } else if !self.enters(upper, block) {
                if self.blocks[upper].is_some() {
                    break;
                }
                self.blocks[upper] = Some(weight);
                for &before in &cfg.predecessors[upper] {
                    if self.exits(before, upper) {
                        self.pending_cycles.push(before);
                    } else {
                        self.pending_blocks.push(before);
                    }
                }
            }
        }
    }
}

fn own_weight(body: &Body, block: BlockId) -> Option<Weight> {
    let terminator = body.terminator(block);
    let calls = |wanted: Traits| {
        let has_it = |inst: InstId| match body[inst].op {
            Op::Call(call) => call.traits.contains(wanted) && inst != terminator,
            _ => false,
        };
        body[block].insts.iter().any(has_it)
    };
    if body[terminator].op == Op::Unreachable {
        Some(if calls(Traits::NO_RETURN) { Weight::RARE } else { Weight::NEVER })
    } else if body[block].is_handler {
        Some(Weight::RARE)
    } else if calls(Traits::COLD) {
        Some(Weight::COLD)
    } else {
        None
    }
}

/// Numbers the strongly connected components that no natural loop explains, by Kosaraju's second pass.
fn irreducible_components(body: &Body, cfg: &Cfg, loops: &Loops) -> Table<BlockId, Option<u32>> {
    let mut components = Table::<BlockId, _>::filled(body.blocks.len(), None);
    let mut seen = Table::<BlockId, _>::filled(body.blocks.len(), false);
    let mut members: Vec<BlockId> = Vec::new();
    for (&root, number) in cfg.order.iter().zip(0..) {
        if seen[root] {
            continue;
        }
        seen[root] = true;
        members.clear();
        members.push(root);
        let mut next = 0;
        while let Some(&block) = members.get(next) {
            next += 1;
            let unseen = |&&before: &&BlockId| {
                cfg.is_reachable(before) && !std::mem::replace(&mut seen[before], true)
            };
            members.extend(cfg.predecessors[block].iter().filter(unseen));
        }
        if members.len() > 1 && members.iter().any(|&member| loops.innermost[member].is_none()) {
            for &member in &members {
                components[member] = Some(number);
            }
        }
    }
    components
}
