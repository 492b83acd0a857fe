//! Joins the graphs of functions that call each other, with worklists, so recursion costs nothing extra.
//!
//! Both facts spread backwards: a node is returned, or leaks, if a node that it flows to does. A
//! call adds two rules. An argument leaks if the parameter does, and it flows to the call's result
//! if the parameter is returned.
//!
//! ```text
//! define ptr @same(ptr %p) { ret ptr %p }     %p is returned
//! %r = call ptr @same(ptr %x)                 so %x flows to %r
//! store ptr %r, ptr @g                        %r leaks, and so %x does
//! ```
//!
//! A callee that promises to keep nothing, as with `memory(none)`, can still leak its parameter
//! into an integer. The result is then the only way out, so the argument flows to the result.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use irdb_ir::{Id, InstId, Lists, SymbolKey, Table, cancellation, id_type};

use super::graph::{Argument, FlowEdge, FlowNode, Graph, Leak};

/// The first hop of the shortest way out; among equals, the first in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    /// How many calls lie between here and the leak.
    pub calls: u32,
    pub inst: InstId,
    pub route: Route,
}

/// What the instruction of a [`Cause`] does with the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Route {
    Leaks(Leak),
    /// Passes it to a parameter that leaks.
    Through {
        callee: SymbolKey,
        argument: u16,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fate {
    /// The first instruction that may return the pointer.
    pub returned: Option<InstId>,
    pub leak: Option<Cause>,
}

/// What is known of one parameter of a callee.
#[derive(Clone, Copy)]
pub enum Callee {
    Unknown,
    Solved(Fate),
    /// A node of the nth graph being solved.
    Pending(usize, FlowNode),
}

id_type! {
    /// A node of any of the graphs, or a parameter that was solved earlier.
    AnyNode
}

#[derive(Clone, Copy)]
struct Flow {
    from: AnyNode,
    to: AnyNode,
}

/// A pointer handed to a parameter whose body is known.
struct Handover {
    from: AnyNode,
    param: AnyNode,
    result: Option<AnyNode>,
    argument: Argument,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Returned,
    Leaked,
}

/// All the graphs as one.
#[derive(Default)]
struct System {
    /// Each graph's first node, and then the end of the last.
    starts: Vec<usize>,
    nodes: usize,
    flows: Vec<Flow>,
    handovers: Vec<Handover>,
    returns: Vec<(InstId, AnyNode)>,
    leaks: Vec<(Cause, AnyNode)>,
}

/// The fate of every node of every graph. `callee` is told which graph calls, the name, and the parameter.
pub fn solve(
    graphs: &[&Graph],
    mut callee: impl FnMut(usize, SymbolKey, u16) -> Callee,
) -> Vec<Table<FlowNode, Fate>> {
    let mut system = System { starts: vec![0], ..System::default() };
    for graph in graphs {
        system.nodes += graph.nodes;
        system.starts.push(system.nodes);
    }
    for (nth, graph) in graphs.iter().enumerate() {
        system.add_graph(nth, graph, &mut callee);
    }
    system.add_flows_through_calls();

    let sources = Lists::group(system.nodes, system.flows.iter().map(|flow| (flow.to, flow.from)));
    let mut fates = Table::filled(system.nodes, Fate::default());
    system.spread_returns(&sources, &mut fates);
    system.spread_leaks(&sources, &mut fates);
    system.starts.windows(2).map(|span| fates.values()[span[0]..span[1]].to_vec().into()).collect()
}

impl System {
    fn node(&self, graph: usize, node: FlowNode) -> AnyNode {
        AnyNode::at(self.starts[graph] + node.index())
    }

    fn add_leak(&mut self, node: AnyNode, inst: InstId, leak: Leak) {
        self.leaks.push((Cause { calls: 0, inst, route: Route::Leaks(leak) }, node));
    }

    fn add_graph(
        &mut self,
        nth: usize,
        graph: &Graph,
        callee: &mut impl FnMut(usize, SymbolKey, u16) -> Callee,
    ) {
        for &(from, edge) in &graph.edges {
            cancellation::poll();
            let from = self.node(nth, from);
            match edge {
                FlowEdge::Flow(to) => self.flows.push(Flow { from, to: self.node(nth, to) }),
                FlowEdge::Return(inst) => self.returns.push((inst, from)),
                FlowEdge::Leak(inst, leak) => self.add_leak(from, inst, leak),
                FlowEdge::Pass(argument) => {
                    let result = argument.result.map(|result| self.node(nth, result));
                    let param = callee(nth, argument.callee, argument.position);
                    self.add_argument(from, argument, result, param);
                }
            }
        }
    }

    fn add_argument(
        &mut self,
        from: AnyNode,
        argument: Argument,
        result: Option<AnyNode>,
        param: Callee,
    ) {
        let param = match param {
            Callee::Pending(graph, param) => self.node(graph, param),
            Callee::Solved(fate) => {
                let param = AnyNode::at(self.nodes);
                self.nodes += 1;
                self.returns.extend(fate.returned.map(|inst| (inst, param)));
                self.leaks.extend(fate.leak.map(|cause| (cause, param)));
                param
            }
            Callee::Unknown if argument.may_be_kept => {
                return self.add_leak(from, argument.call, Leak::UnknownCallee(argument.callee));
            }
            Callee::Unknown => return self.flows.extend(result.map(|to| Flow { from, to })),
        };
        self.handovers.push(Handover { from, param, result, argument });
    }

    /// Finds the calls whose result may hold their argument, and adds a flow for each.
    ///
    /// That depends on the fates of parameters, which depend on such flows in turn. So this finds
    /// which nodes get out at all, and leaves the reasons until the flows are complete.
    fn add_flows_through_calls(&mut self) {
        if self.handovers.iter().all(|handover| handover.result.is_none()) {
            return;
        }
        let sources = Lists::group(self.nodes, self.flows.iter().map(|flow| (flow.to, flow.from)));
        let handovers = self.handovers.iter().enumerate();
        let by_param = Lists::group(
            self.nodes,
            handovers.clone().map(|(nth, handover)| (handover.param, nth)),
        );
        let by_result = Lists::group(
            self.nodes,
            handovers.filter_map(|(nth, handover)| Some((handover.result?, nth))),
        );

        let mut passes_on = vec![false; self.handovers.len()];
        let mut has_exit: Table<AnyNode, [bool; 2]> = Table::filled(self.nodes, [false; 2]);
        let mut pending = Vec::new();
        pending.extend(self.returns.iter().map(|&(_, node)| (node, Exit::Returned)));
        pending.extend(self.leaks.iter().map(|&(_, node)| (node, Exit::Leaked)));
        while let Some((node, exit)) = pending.pop() {
            cancellation::poll();
            if has_exit[node][exit as usize] {
                continue;
            }
            has_exit[node][exit as usize] = true;
            pending.extend(sources[node].iter().map(|&source| (source, exit)));
            for &nth in by_result[node].iter().filter(|&&nth| passes_on[nth]) {
                pending.push((self.handovers[nth].from, exit));
            }
            for &nth in &by_param[node] {
                let Handover { from, result, argument, .. } = self.handovers[nth];
                if exit == Exit::Leaked && argument.may_be_kept {
                    pending.push((from, Exit::Leaked));
                } else if let Some(result) = result
                    && !passes_on[nth]
                {
                    passes_on[nth] = true;
                    self.flows.push(Flow { from, to: result });
                    for exit in [Exit::Returned, Exit::Leaked] {
                        if has_exit[result][exit as usize] {
                            pending.push((from, exit));
                        }
                    }
                }
            }
        }
    }

    /// Earlier returns spread first, so each node gets the first in the text.
    fn spread_returns(&self, sources: &Lists<AnyNode, AnyNode>, fates: &mut Table<AnyNode, Fate>) {
        let mut pending = self.returns.clone();
        pending.sort_unstable_by_key(|&entry| Reverse(entry));
        while let Some((inst, node)) = pending.pop() {
            if fates[node].returned.is_none() {
                fates[node].returned = Some(inst);
                pending.extend(sources[node].iter().map(|&source| (inst, source)));
            }
        }
    }

    /// Dijkstra's algorithm, where only a call adds to the length of a path.
    fn spread_leaks(&self, sources: &Lists<AnyNode, AnyNode>, fates: &mut Table<AnyNode, Fate>) {
        let kept = self.handovers.iter().filter(|handover| handover.argument.may_be_kept);
        let callers = Lists::group(self.nodes, kept.map(|handover| (handover.param, handover)));
        let mut pending: BinaryHeap<_> = self.leaks.iter().copied().map(Reverse).collect();
        while let Some(Reverse((cause, node))) = pending.pop() {
            cancellation::poll();
            if fates[node].leak.is_some() {
                continue;
            }
            fates[node].leak = Some(cause);
            pending.extend(sources[node].iter().map(|&source| Reverse((cause, source))));
            for &&Handover { from, argument, .. } in &callers[node] {
                let route = Route::Through { callee: argument.callee, argument: argument.position };
                let cause = Cause { calls: cause.calls + 1, inst: argument.call, route };
                pending.push(Reverse((cause, from)));
            }
        }
    }
}
