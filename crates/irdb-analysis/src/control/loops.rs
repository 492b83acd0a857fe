//! Natural loops and their nesting.
//!
//! A header is a block that dominates one of its predecessors, a latch. Its loop is what reaches a
//! latch without passing the header. Inner headers come first, and the walk back from the latches
//! steps over each loop that is already known, so every block is claimed once.

use irdb_ir::{BlockId, Body, Table, cancellation, footprint, id_type};

use super::Cfg;

id_type! {
    pub LoopId
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    /// From 1.
    pub depth: u32,
    /// This loop's and its inner loops' places in a preorder of the nest.
    span: std::ops::Range<u32>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Loops {
    /// Inner loops come before the loops around them.
    pub loops: Table<LoopId, Loop>,
    pub innermost: Table<BlockId, Option<LoopId>>,
}

footprint!(Loops: loops, innermost);

impl Loops {
    pub fn new(body: &Body, cfg: &Cfg) -> Self {
        let mut nest =
            Loops { loops: Table::default(), innermost: Table::filled(body.blocks.len(), None) };
        // A shortcut towards the outermost loop found so far.
        let mut outer: Table<LoopId, LoopId> = Table::default();
        let mut pending = Vec::new();
        for &header in cfg.dominators.preorder().iter().rev() {
            pending.extend(
                cfg.predecessors[header]
                    .iter()
                    .filter(|&&latch| cfg.dominators.dominates(header, latch)),
            );
            if pending.is_empty() {
                continue;
            }
            let id = nest.loops.push(Loop { header, parent: None, depth: 1, span: 0..1 });
            outer.push(id);
            nest.innermost[header] = Some(id);
            while let Some(block) = pending.pop() {
                cancellation::poll();
                let entry = match nest.innermost[block] {
                    None => {
                        nest.innermost[block] = Some(id);
                        block
                    }
                    Some(mut inner) => {
                        while outer[inner] != inner {
                            inner = std::mem::replace(&mut outer[inner], id);
                        }
                        if inner == id {
                            continue;
                        }
                        (outer[inner], nest.loops[inner].parent) = (id, Some(id));
                        nest.loops[id].span.end += nest.loops[inner].span.end;
                        nest.loops[inner].header
                    }
                };
                pending.extend(
                    cfg.predecessors[entry].iter().filter(|&&before| cfg.is_reachable(before)),
                );
            }
        }
        nest.number();
        nest
    }

    /// Turns each `span` from a count into a range, and sets the depths.
    fn number(&mut self) {
        let mut next_root = 0;
        for id in self.loops.ids().rev() {
            let size = self.loops[id].span.end;
            let depth = self.loops[id].parent.map_or(1, |parent| self.loops[parent].depth + 1);
            let next = self.loops[id]
                .parent
                .map_or(&mut next_root, |parent| &mut self.loops[parent].span.end);
            let start = std::mem::replace(next, *next + size);
            (self.loops[id].span, self.loops[id].depth) = (start..start + 1, depth);
        }
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.innermost[block]
            .is_some_and(|inner| self.loops[id].span.contains(&self.loops[inner].span.start))
    }

    /// The loops around `block`, from the inside out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> + Clone {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    /// The means to list each loop's blocks, in no more room than the blocks take.
    pub fn members(&self) -> Members<'_> {
        let mut blocks = Vec::new();
        for (block, &innermost) in self.innermost.iter() {
            if let Some(id) = innermost {
                blocks.push((self.loops[id].span.start, block));
            }
        }
        blocks.sort_unstable();
        Members { nest: self, blocks }
    }
}

pub struct Members<'a> {
    nest: &'a Loops,
    /// Each with its innermost loop's place in the preorder, and sorted by that.
    blocks: Vec<(u32, BlockId)>,
}

impl Members<'_> {
    /// A loop's blocks in text order, with those of its inner loops.
    pub fn of(&self, id: LoopId) -> Vec<BlockId> {
        let span = &self.nest.loops[id].span;
        let start = self.blocks.partition_point(|&(place, _)| place < span.start);
        let end = self.blocks.partition_point(|&(place, _)| place < span.end);
        let mut blocks: Vec<_> = self.blocks[start..end].iter().map(|&(_, block)| block).collect();
        blocks.sort_unstable();
        blocks
    }
}
