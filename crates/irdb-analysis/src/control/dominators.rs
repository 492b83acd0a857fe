//! Dominators by the Semi-NCA algorithm, with explicit stacks.
//!
//! Blocks are numbered by a depth-first walk. A block's semidominator is the lowest-numbered block
//! with a path to it through higher-numbered ones only. Its immediate dominator is then the nearest
//! common ancestor, in the tree built so far, of that block and its parent in the walk.
//!
//! ```text
//! 0 → 1 → 2, 0 → 2      2 has parent 1 and semidominator 0, so 0 dominates it
//! ```

use irdb_ir::{BlockId, Table, cancellation, footprint};

const UNSEEN: u32 = u32::MAX;

/// A depth-first walk.
pub(super) struct Walk {
    number: Table<BlockId, u32>,
    /// By number: each block, and its parent's number.
    preorder: Vec<(BlockId, u32)>,
    pub postorder: Vec<BlockId>,
}

impl Walk {
    pub fn new(
        count: usize,
        root: BlockId,
        successor: impl Fn(BlockId, usize) -> Option<BlockId>,
    ) -> Self {
        let (preorder, postorder) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut walk = Walk { number: Table::filled(count, UNSEEN), preorder, postorder };
        walk.number[root] = 0;
        walk.preorder.push((root, 0));
        let mut stack = Vec::with_capacity(count.min(64));
        stack.push((root, 0));
        while let Some((block, visited)) = stack.last_mut() {
            let Some(next) = successor(*block, *visited) else {
                walk.postorder.push(*block);
                stack.pop();
                continue;
            };
            *visited += 1;
            if walk.number[next] == UNSEEN {
                walk.number[next] = walk.preorder.len() as u32;
                walk.preorder.push((next, walk.number[*block]));
                stack.push((next, 0));
            }
        }
        walk
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct TreeNode {
    parent: Option<BlockId>,
    /// The subtree's range in the tree's preorder; empty for a block outside the tree.
    start: u32,
    end: u32,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct DominatorTree {
    nodes: Table<BlockId, TreeNode>,
    preorder: Vec<BlockId>,
}

footprint!(DominatorTree: nodes, preorder);

/// The state of one block, by its number in the walk.
#[derive(Clone, Copy)]
struct Candidate {
    ancestor: u32,
    semi: u32,
    /// The least semidominator on the compressed path to `ancestor`.
    least: u32,
    idom: u32,
    size: u32,
}

impl DominatorTree {
    pub(super) fn from_walk<P: Iterator<Item = BlockId>>(
        walk: &Walk,
        predecessors: impl Fn(BlockId) -> P,
    ) -> Self {
        let start = |(&(_, parent), nth)| Candidate {
            ancestor: parent,
            semi: nth,
            least: nth,
            idom: parent,
            size: 1,
        };
        let mut all: Vec<Candidate> = walk.preorder.iter().zip(0..).map(start).collect();
        let mut path = Vec::new();
        for nth in (1..all.len()).rev() {
            cancellation::poll();
            let mut semi = all[nth].idom;
            for before in predecessors(walk.preorder[nth].0).map(|before| walk.number[before]) {
                if before != UNSEEN {
                    semi = semi.min(least_on_path(&mut all, before as usize, nth, &mut path));
                }
            }
            (all[nth].semi, all[nth].least) = (semi, semi);
        }
        for nth in 1..all.len() {
            while all[nth].idom > all[nth].semi {
                cancellation::poll();
                all[nth].idom = all[all[nth].idom as usize].idom;
            }
        }
        for nth in (1..all.len()).rev() {
            let Candidate { idom, size, .. } = all[nth];
            all[idom as usize].size += size;
        }

        let mut nodes =
            Table::filled(walk.number.len(), TreeNode { parent: None, start: UNSEEN, end: 0 });
        let mut preorder = vec![walk.preorder[0].0; all.len()];
        // Reverse postorder keeps siblings in the order that they run. A node's `end` grows as children are placed.
        for &block in walk.postorder.iter().rev() {
            let nth = walk.number[block] as usize;
            let parent = if nth > 0 { Some(walk.preorder[all[nth].idom as usize].0) } else { None };
            let start = parent.map_or(0, |parent| nodes[parent].end);
            if let Some(parent) = parent {
                nodes[parent].end += all[nth].size;
            }
            nodes[block] = TreeNode { parent, start, end: start + 1 };
            preorder[start as usize] = block;
        }
        DominatorTree { nodes, preorder }
    }

    #[inline]
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block].parent
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.nodes[block].start != UNSEEN
    }

    /// Whether `upper` is `lower` or above it. False if either is outside the tree.
    #[inline]
    pub fn dominates(&self, upper: BlockId, lower: BlockId) -> bool {
        self.subtree(upper).contains(&self.nodes[lower].start)
    }

    /// The places in [`DominatorTree::preorder`] of `block` and all that it dominates.
    #[inline]
    pub fn subtree(&self, block: BlockId) -> std::ops::Range<u32> {
        self.nodes[block].start..self.nodes[block].end
    }

    pub fn preorder(&self) -> &[BlockId] {
        &self.preorder
    }
}

/// The least semidominator among `from` and its ancestors numbered above `current`.
fn least_on_path(all: &mut [Candidate], from: usize, current: usize, path: &mut Vec<usize>) -> u32 {
    let mut top = from;
    while all[top].ancestor as usize > current {
        path.push(top);
        top = all[top].ancestor as usize;
    }
    while let Some(below) = path.pop() {
        all[below].least = all[below].least.min(all[top].least);
        all[below].ancestor = all[top].ancestor;
        top = below;
    }
    all[from].least
}
