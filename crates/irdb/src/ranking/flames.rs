//! Allocations and stack depth down the call graph, in the form that a flame graph is drawn from.
//!
//! The tree of all call chains is exponential, so it stays folded: each function is one node, whose
//! branches say how its weight divides among its callees. Whoever draws it unfolds what is in view:
//!
//! ```text
//! main ─3→ parse ─2→ malloc        main    [██████████]
//!   └──1→ strdup   └─1→ strdup             [parse ][sd]
//!                                          [mal][sd]
//! ```

use irdb_costs::graph::{Callee, Vertex};
use irdb_ir::{Id, Table};
use rustc_hash::FxHashMap;

use super::ProgramCosts;
use crate::summaries::stack::{StackDepth, live_callees};
use crate::{FunctionId, Result, Retention, Snapshot};

/// Those that are the fewest calls from a root are kept.
const MAX_NODES: usize = 20_000;
/// Depths do not add up, so every further callee would only narrow the deepest.
const MAX_STACK_BRANCHES: usize = 6;
const MAX_STACK_ROOTS: usize = 200;

/// A call graph with weights. It may have cycles.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Flames {
    /// The functions that the roots lead to.
    pub nodes: Vec<FlameNode>,
    /// Where the chains start, the heaviest first.
    pub roots: Vec<Branch>,
    /// How many callees are missing because the graph had grown too large.
    pub left_out: usize,
}

/// One function in [`Flames`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FlameNode {
    /// `None` for an allocator without IR, and above a recursion that is entered at several functions.
    pub function: Option<FunctionId>,
    /// Its demangled name.
    pub name: String,
    /// Its allocations in the whole program, or the bytes of its deepest chain.
    pub total: f64,
    /// The part of `total` that is in no callee: what its own instructions allocate, or its frame.
    pub own: f64,
    /// Its callees, the heaviest first.
    pub branches: Vec<Branch>,
}

/// The way to a [`FlameNode`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Branch {
    /// Its place in [`Flames::nodes`].
    pub node: usize,
    /// The allocations that are made this way, or the bytes of the deepest chain from there.
    pub weight: f64,
}

/// A [`FlameNode`] that has no place yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Node {
    Function(Vertex),
    /// An allocator that is not looked into.
    Leaf(Callee),
    /// A cycle of calls, by the first function at which it is entered.
    Cycle(Vertex),
}

/// How a node's weight divides.
pub(super) struct Split {
    pub total: f64,
    pub own: f64,
    pub callees: Vec<(Node, f64)>,
}

impl ProgramCosts {
    /// The depth of the stack below some functions, or else below the 200 deepest that no
    /// call reaches. Each function has its six deepest callees. Depths are [`Snapshot::frame`]'s.
    ///
    /// Like [`Snapshot::program_costs`], this works on rayon's current pool.
    pub fn stack_flames(&self, snapshot: &Snapshot, from: Option<&[FunctionId]>) -> Result<Flames> {
        let graph = self.graph();
        let stacks = snapshot.with_workers(|workers| {
            let pool = snapshot.scratch_pool(Retention::Keep, workers);
            pool.map(graph.functions.values(), 256, |db, &function| {
                let depth = db.summary(&StackDepth::<1>, function).map_or(0, |stack| stack.depth);
                Ok((depth, live_callees(db, function)))
            })
        })?;
        let mut depths = Table::<Vertex, u64>::default();
        let mut callees = Table::<Vertex, Vec<Vertex>>::default();
        for (depth, called) in stacks {
            depths.push(depth);
            callees.push(called.iter().filter_map(|it| graph.vertices.get(it)).copied().collect());
        }

        let deepest = |functions: &[Vertex], most: usize| {
            let weighed = functions.iter().map(|&it| (Node::Function(it), depths[it] as f64));
            let mut sorted = heaviest_first(weighed);
            sorted.truncate(most);
            sorted
        };
        let roots = match from {
            Some(from) => from.iter().map(|&it| self.vertex(it)).collect::<Result<_>>()?,
            None => entry_points(&callees),
        };
        self.flames(snapshot, deepest(&roots, MAX_STACK_ROOTS), |node| {
            let Node::Function(vertex) = node else { unreachable!("only functions have frames") };
            Split {
                total: depths[vertex] as f64,
                own: graph.digest(vertex).frame.bytes as f64,
                callees: deepest(&callees[vertex], MAX_STACK_BRANCHES),
            }
        })
    }

    /// Numbers the nodes breadth first.
    pub(super) fn flames(
        &self,
        snapshot: &Snapshot,
        roots: Vec<(Node, f64)>,
        split: impl Fn(Node) -> Split,
    ) -> Result<Flames> {
        let graph = self.graph();
        let readable = |callee| graph.readable(&snapshot.db.world.store, callee);
        let mut numbering = Numbering::default();
        let mut flames = Flames { roots: numbering.branches(roots), ..Flames::default() };
        while let Some(&node) = numbering.order.get(flames.nodes.len()) {
            let (function, name) = match node {
                Node::Function(vertex) | Node::Leaf(Callee::Defined(vertex)) => {
                    (Some(graph.functions[vertex]), readable(Callee::Defined(vertex))?)
                }
                Node::Leaf(callee) => (None, readable(callee)?),
                Node::Cycle(vertex) => {
                    (None, format!("recursion through {}", readable(Callee::Defined(vertex))?))
                }
            };
            let Split { total, own, callees } = split(node);
            let branches = numbering.branches(callees);
            flames.nodes.push(FlameNode { function, name, total, own, branches });
        }
        flames.left_out = numbering.places.len() - numbering.order.len();
        Ok(flames)
    }
}

#[derive(Default)]
struct Numbering {
    order: Vec<Node>,
    /// `None` for those that found no room.
    places: FxHashMap<Node, Option<usize>>,
}

impl Numbering {
    fn branches(&mut self, callees: Vec<(Node, f64)>) -> Vec<Branch> {
        let mut branches = Vec::new();
        for (callee, weight) in callees {
            let place = *self.places.entry(callee).or_insert_with(|| {
                if self.order.len() == MAX_NODES {
                    return None;
                }
                self.order.push(callee);
                Some(self.order.len() - 1)
            });
            if let Some(node) = place {
                branches.push(Branch { node, weight });
            }
        }
        branches
    }
}

/// Without those that weigh nothing.
pub(super) fn heaviest_first(callees: impl IntoIterator<Item = (Node, f64)>) -> Vec<(Node, f64)> {
    let mut callees: Vec<_> = callees.into_iter().filter(|&(_, weight)| weight > 0.0).collect();
    callees.sort_by(|one, other| other.1.total_cmp(&one.1));
    callees
}

/// The functions that no other calls, and then the first of whatever those do not lead to.
fn entry_points(callees: &Table<Vertex, Vec<Vertex>>) -> Vec<Vertex> {
    let mut is_called = vec![false; callees.len()];
    for (caller, own) in callees.iter() {
        for callee in own.iter().filter(|&&callee| callee != caller) {
            is_called[callee.index()] = true;
        }
    }
    let mut candidates: Vec<_> = callees.ids().collect();
    candidates.sort_by_key(|function| is_called[function.index()]);

    let mut is_reached = vec![false; callees.len()];
    let mut entries = Vec::new();
    for candidate in candidates {
        if is_reached[candidate.index()] {
            continue;
        }
        entries.push(candidate);
        let mut pending = vec![candidate];
        while let Some(function) = pending.pop() {
            if !std::mem::replace(&mut is_reached[function.index()], true) {
                pending.extend(&callees[function]);
            }
        }
    }
    entries
}
