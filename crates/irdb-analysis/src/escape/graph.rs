//! Where one function's pointers go, through SSA values and private memory.
//!
//! The full graph has a node for each value and each version of memory. It is condensed to what
//! the parameters and objects reach, and a node with one way in is folded into the node before it.
//! That changes no source's fate: whatever reaches the folded node has reached the one before.
//!
//! ```text
//! %q = getelementptr i8, ptr %p, i64 8      full:       %p → %q → passed to @f
//! call void @f(ptr %q)                      condensed:  %p → passed to @f
//! ```

use irdb_ir::{
    Access, Body, Id, InstId, Lists, Op, Param, SymbolKey, Table, ValueId, cancellation, footprint,
    id_type,
};
use serde::{Deserialize, Serialize};

use super::edges::{all_edges, node_of};
use crate::control::Cfg;
use crate::memory::Memory;

id_type! {
    /// A source, a call's result, or a place where several pointers meet.
    pub FlowNode
}

/// How a pointer gets out, short of being returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Leak {
    /// Into memory that others may see.
    Stored,
    /// Inside an object that other code may read.
    Contained,
    /// Into an integer, or an instruction with unknown effects.
    Converted,
    IndirectCall,
    /// Its allocator is an ordinary function, which may have kept it.
    KeptByAllocator,
    /// To a function whose body is missing, broken or replaceable.
    UnknownCallee(SymbolKey),
}

/// Where the pointers of a node go next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FlowEdge {
    Flow(FlowNode),
    Return(InstId),
    Leak(InstId, Leak),
    Pass(Argument),
}

/// A pointer passed in a direct call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Argument {
    pub callee: SymbolKey,
    pub position: u16,
    /// False if attributes promise that only the result can hold the pointer.
    pub may_be_kept: bool,
    pub result: Option<FlowNode>,
    pub call: InstId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sources {
    /// All that a caller needs.
    Params,
    ParamsAndObjects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub value: ValueId,
    pub node: FlowNode,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// `None` for a parameter that cannot hold a pointer.
    pub params: Vec<Option<Source>>,
    pub objects: Vec<Source>,
    pub(super) nodes: usize,
    pub(super) edges: Vec<(FlowNode, FlowEdge)>,
}

footprint!(Graph: params, objects, edges);

impl Graph {
    pub fn new(body: &Body, cfg: &Cfg, memory: &Memory, sources: Sources) -> Graph {
        let holds_pointer = |param: &Param| body.type_of(param.value).may_hold_pointer();
        let objects = match sources {
            Sources::Params => Vec::new(),
            Sources::ParamsAndObjects => objects_and_closures(body, memory),
        };
        let mut graph = Graph::default();
        if objects.is_empty() && !body.params.iter().any(holds_pointer) {
            graph.params.resize(body.params.len(), None);
            return graph;
        }

        // What the header promises holds, whatever the body seems to do.
        let is_followed = |param: &&Param| {
            holds_pointer(param) && param.access.intersects(Access::CAPTURE | Access::FLOW)
        };
        let params = body.params.iter().filter(is_followed).map(|param| param.value);
        let roots: Vec<_> = params.chain(objects.iter().copied()).map(node_of).collect();
        let nodes = graph.condense(&roots, &all_edges(body, cfg, memory));

        for param in &body.params {
            if holds_pointer(param) {
                let node = nodes[node_of(param.value)].unwrap_or_else(|| graph.add_node());
                graph.params.push(Some(Source { value: param.value, node }));
            } else {
                graph.params.push(None);
            }
        }
        for value in objects {
            graph.objects.extend(nodes[node_of(value)].map(|node| Source { value, node }));
        }
        graph.objects.sort_unstable_by_key(|source| source.value);
        graph
    }

    fn add_node(&mut self) -> FlowNode {
        self.nodes += 1;
        FlowNode::at(self.nodes - 1)
    }

    /// Fills this graph from the full one, and returns what each of its nodes has become.
    fn condense(
        &mut self,
        roots: &[FlowNode],
        full: &Lists<FlowNode, FlowEdge>,
    ) -> Table<FlowNode, Option<FlowNode>> {
        let reached = reach(roots, full);
        let mut nodes = Table::filled(full.len(), None);
        for &Reached { node, only_from } in &reached {
            nodes[node] = match only_from {
                Some(before) => nodes[before],
                None => Some(self.add_node()),
            };
        }
        for &Reached { node, .. } in &reached {
            cancellation::poll();
            let Some(from) = nodes[node] else { continue };
            for &edge in &full[node] {
                let edge = match edge {
                    FlowEdge::Flow(to) => match nodes[to] {
                        Some(to) if to != from => FlowEdge::Flow(to),
                        _ => continue,
                    },
                    FlowEdge::Pass(argument) => {
                        let result = argument.result.and_then(|result| nodes[result]);
                        FlowEdge::Pass(Argument { result, ..argument })
                    }
                    FlowEdge::Return(_) | FlowEdge::Leak(..) => edge,
                };
                self.edges.push((from, edge));
            }
        }
        self.edges.sort_unstable();
        self.edges.dedup_by(|(later_node, later), (node, first)| {
            later_node == node && says_no_more(*later, *first)
        });
        self.edges.shrink_to_fit();
        nodes
    }

    /// The functions that pointers are passed to.
    pub fn callees(&self) -> impl Iterator<Item = SymbolKey> {
        self.edges.iter().filter_map(|(_, edge)| match edge {
            FlowEdge::Pass(argument) => Some(argument.callee),
            _ => None,
        })
    }
}

fn objects_and_closures(body: &Body, memory: &Memory) -> Vec<ValueId> {
    let objects = memory.addresses.objects.values().iter().map(|object| object.value);
    let closures = body.inst_ids().filter(|&inst| matches!(body[inst].op, Op::Closure { .. }));
    objects.chain(closures.filter_map(|inst| body.result(inst))).collect()
}

struct Reached {
    node: FlowNode,
    /// The node to fold it into. A root, a call's result and a node with several ways in have none.
    only_from: Option<FlowNode>,
}

/// The nodes that `roots` reach, breadth first.
fn reach(roots: &[FlowNode], full: &Lists<FlowNode, FlowEdge>) -> Vec<Reached> {
    const UNSEEN: u32 = u32::MAX;
    let mut places = Table::filled(full.len(), UNSEEN);
    let mut reached = Vec::with_capacity(roots.len());
    for &node in roots {
        places[node] = reached.len() as u32;
        reached.push(Reached { node, only_from: None });
    }
    let mut next = 0;
    while let Some(&Reached { node: from, .. }) = reached.get(next) {
        cancellation::poll();
        next += 1;
        for edge in &full[from] {
            let (node, only_from) = match *edge {
                FlowEdge::Flow(to) => (to, Some(from)),
                FlowEdge::Pass(Argument { result: Some(result), .. }) => (result, None),
                _ => continue,
            };
            if places[node] == UNSEEN {
                places[node] = reached.len() as u32;
                reached.push(Reached { node, only_from });
            } else {
                reached[places[node] as usize].only_from = None;
            }
        }
    }
    reached
}

/// Whether an edge adds nothing to an earlier one from the same node.
fn says_no_more(later: FlowEdge, first: FlowEdge) -> bool {
    match (later, first) {
        (FlowEdge::Return(_), FlowEdge::Return(_)) | (FlowEdge::Leak(..), FlowEdge::Leak(..)) => {
            true
        }
        (FlowEdge::Pass(later), FlowEdge::Pass(first)) => {
            Argument { call: first.call, ..later } == first
        }
        _ => later == first,
    }
}
