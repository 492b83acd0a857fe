//! The graph of allocations, in which every allocation counts once on its way to a root.
//!
//! Each function's allocations, with those that it is handed, are divided among its callers. In a
//! cycle of calls they move only towards where the cycle is entered, so the graph has no cycle. A
//! cycle that is entered at several functions has one more node above them, which its callers share.

use std::collections::BTreeMap;

use irdb_costs::cycles::Components;
use irdb_costs::graph::{Callee, Role, Vertex};
use irdb_ir::Id;

use super::flames::{Flames, Node, Split, heaviest_first};
use super::{ProgramCosts, RunsBasis};
use crate::{FunctionId, Result, Snapshot};

/// Calls that lead to allocations. Functions go by the index of their vertex.
#[derive(Clone, Copy)]
struct Arrival {
    caller: usize,
    count: f64,
}

struct Flow {
    /// By callee.
    arrivals: Vec<Vec<Arrival>>,
    /// The allocations below each node that is no leaf, by its callees.
    below: BTreeMap<Node, BTreeMap<Node, f64>>,
    roots: Vec<(Node, f64)>,
}

impl ProgramCosts {
    /// The allocations below some functions, or else below the program's entry points. This graph
    /// has no cycles: what a recursion allocates is shown along the shortest ways into it.
    ///
    /// Only [`Scope::Everywhere`](super::Scope::Everywhere) passes every allocation up to its callers.
    pub fn allocation_flames(
        &self,
        snapshot: &Snapshot,
        from: Option<&[FunctionId]>,
    ) -> Result<Flames> {
        let mut flow = self.unshared_flow();
        let calls = flow.arrivals.iter().enumerate().flat_map(|(callee, arrivals)| {
            arrivals.iter().map(move |arrival| (arrival.caller, callee))
        });
        let components = Components::new(flow.arrivals.len(), calls);
        for members in &components.callees_first {
            self.share_out(&mut flow, members, &components.numbers);
        }
        if let Some(functions) = from {
            flow.roots.clear();
            for &function in functions {
                let node = Node::Function(self.vertex(function)?);
                flow.roots.push((node, flow.total(node)));
            }
        }
        self.flames(snapshot, heaviest_first(flow.roots.clone()), |node| {
            let mut callees = flow.below.get(&node).cloned().unwrap_or_default();
            let own = callees.remove(&Node::Leaf(Callee::None)).unwrap_or(0.0);
            Split { total: flow.total(node), own, callees: heaviest_first(callees) }
        })
    }

    /// Each allocation is still with the function that makes it.
    fn unshared_flow(&self) -> Flow {
        let (graph, heap) = (self.graph(), &self.heap);
        let arrivals = vec![Vec::new(); graph.functions.len()];
        let mut flow = Flow { arrivals, below: BTreeMap::new(), roots: Vec::new() };
        for (link, edge) in graph.edges.iter().filter(|&(link, _)| heap.passes_up(link)) {
            let count = self.runs.calls[link];
            match heap.roles[link] {
                _ if count == 0.0 => {}
                Role::Enters(callee) => {
                    let caller = edge.caller.index();
                    flow.arrivals[callee.index()].push(Arrival { caller, count });
                }
                _ => {
                    let allocations = count * self.runs.rate(heap, link);
                    flow.add(Node::Function(edge.caller), Node::Leaf(edge.callee), allocations);
                }
            }
        }
        flow
    }

    /// Hands the allocations of one component to its callers, and to the roots.
    fn share_out(&self, flow: &mut Flow, members: &[usize], components: &[usize]) {
        let component = components[members[0]];
        // Each claim is a caller, or none for a root, with the allocations that it is due.
        let mut claims = Vec::new();
        let mut entrances = Vec::new();
        for &member in members {
            let before = claims.len();
            let rate = self.runs.rates[Vertex::at(member)].max(f64::EPSILON);
            let arrivals = &flow.arrivals[member];
            for arrival in arrivals.iter().filter(|it| components[it.caller] != component) {
                claims.push((Some(arrival.caller), arrival.count * rate));
            }
            // A profile also counts calls that no edge explains, as through an unknown pointer.
            let explained: f64 = arrivals.iter().map(|arrival| arrival.count).sum();
            let unexplained = self.runs.entries[Vertex::at(member)] - explained;
            if self.basis() == RunsBasis::Profile && unexplained >= 0.5 {
                claims.push((None, unexplained * rate));
            }
            if claims.len() > before {
                entrances.push(member);
            }
        }
        if entrances.is_empty() {
            entrances.push(members[0]);
            claims.push((None, 1.0));
        }
        flow.gather_at(&entrances, members);

        let mut head = function(entrances[0]);
        if entrances.len() > 1 {
            head = Node::Cycle(Vertex::at(entrances[0]));
            for &entrance in &entrances {
                flow.add(head, function(entrance), flow.total(function(entrance)));
            }
        }
        let total = flow.total(head);
        let claimed: f64 = claims.iter().map(|(_, due)| due).sum();
        let mut at_root = 0.0;
        for (caller, due) in claims {
            match caller {
                Some(caller) => flow.add(function(caller), head, total * (due / claimed)),
                None => at_root += total * (due / claimed),
            }
        }
        flow.roots.push((head, at_root));
    }
}

fn function(index: usize) -> Node {
    Node::Function(Vertex::at(index))
}

impl Flow {
    fn add(&mut self, caller: Node, callee: Node, allocations: f64) {
        if allocations > 0.0 {
            *self.below.entry(caller).or_default().entry(callee).or_default() += allocations;
        }
    }

    fn total(&self, node: Node) -> f64 {
        self.below.get(&node).map_or(0.0, |callees| callees.values().sum())
    }

    /// Moves a cycle's allocations to its entrances, each member's to its callers that are nearer one.
    fn gather_at(&mut self, entrances: &[usize], members: &[usize]) {
        if entrances.len() == members.len() {
            return;
        }
        let mut callees = BTreeMap::<usize, Vec<usize>>::new();
        for &member in members {
            for arrival in &self.arrivals[member] {
                callees.entry(arrival.caller).or_default().push(member);
            }
        }
        let mut order = entrances.to_vec();
        let mut depths: BTreeMap<_, _> = entrances.iter().map(|&it| (it, 0)).collect();
        let mut next = 0;
        while let Some(&caller) = order.get(next) {
            next += 1;
            for callee in callees.remove(&caller).unwrap_or_default() {
                if !depths.contains_key(&callee) {
                    depths.insert(callee, depths[&caller] + 1);
                    order.push(callee);
                }
            }
        }
        for &member in order[entrances.len()..].iter().rev() {
            let mut nearer = self.arrivals[member].clone();
            nearer.retain(|arrival| depths[&arrival.caller] < depths[&member]);
            let calls: f64 = nearer.iter().map(|arrival| arrival.count).sum();
            let total = self.total(function(member));
            for Arrival { caller, count } in nearer {
                self.add(function(caller), function(member), total * (count / calls));
            }
        }
    }
}
