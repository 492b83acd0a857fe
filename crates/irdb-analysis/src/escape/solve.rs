//! Joins the graphs of functions that call each other, with worklists, so recursion costs nothing extra.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use irdb_ir::*;

use super::graph::{FlowEdge, FlowNode, Graph, Leak};

/// The first hop of the shortest way out; among equals, the first in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    /// How many calls lie between here and the leak.
    pub calls: u32,
    pub inst: InstId,
    pub route: Route,
}

/// What the instruction of a [`Cause`] does with the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
    /// A node of any of the graphs.
    AnyNode
}

/// A pointer handed to a parameter whose body is known.
struct Handover {
    from: AnyNode,
    param: AnyNode,
    result: Option<AnyNode>,
    /// How the pointer leaks if the parameter does.
    route: Option<(InstId, SymbolKey, u16)>,
}

/// The fate of every node of every graph.
pub fn solve(
    graphs: &[&Graph],
    mut callee: impl FnMut(SymbolKey, u16) -> Callee,
) -> Vec<Table<FlowNode, Fate>> {
    let mut starts = vec![0];
    graphs.iter().for_each(|graph| starts.push(starts[starts.len() - 1] + graph.nodes));
    let node = |graph: usize, node: FlowNode| AnyNode::at(starts[graph] + node.index());
    let mut fates: Table<AnyNode, Fate> = Table::filled(starts[graphs.len()], Fate::default());
    let (mut flows, mut handovers) = (Vec::new(), Vec::new());
    let (mut returns, mut leaks) = (Vec::new(), BinaryHeap::new());
    for (nth, graph) in graphs.iter().enumerate() {
        for &(from, step) in &graph.steps {
            let from = node(nth, from);
            let mut leak = |inst, leak| {
                leaks.push(Reverse((Cause { calls: 0, inst, route: Route::Leaks(leak) }, from)))
            };
            match step {
                FlowEdge::Flow(to) => flows.push((node(nth, to), from)),
                FlowEdge::Return(inst) => returns.push((inst, from)),
                FlowEdge::Leak(inst, how) => leak(inst, how),
                FlowEdge::Pass { callee: key, argument, keeps, result, inst } => {
                    let result = result.map(|result| node(nth, result));
                    let param = match callee(key, argument) {
                        Callee::Pending(graph, param) => node(graph, param),
                        Callee::Solved(fate) => {
                            let param = fates.push(Fate::default());
                            returns.extend(fate.returned.map(|inst| (inst, param)));
                            leaks.extend(fate.leak.map(|cause| Reverse((cause, param))));
                            param
                        }
                        Callee::Unknown if keeps => {
                            leak(inst, Leak::UnknownCallee(key));
                            continue;
                        }
                        Callee::Unknown => {
                            flows.extend(result.map(|result| (result, from)));
                            continue;
                        }
                    };
                    handovers.push(Handover {
                        from,
                        param,
                        result,
                        route: keeps.then_some((inst, key, argument)),
                    });
                }
            }
        }
    }

    // A call passes a pointer on to its result only if the callee returns it, so returns are settled first.
    let returned = returned_nodes(fates.len(), &flows, &handovers, &returns);
    let passed_on = handovers.iter().filter(|handover| returned[handover.param]);
    flows.extend(passed_on.filter_map(|handover| Some((handover.result?, handover.from))));
    let sources = Lists::group(fates.len(), flows.iter().copied());
    returns.sort_unstable_by(|a, b| b.cmp(a));
    while let Some((inst, node)) = returns.pop() {
        if fates[node].returned.is_none() {
            fates[node].returned = Some(inst);
            returns.extend(sources[node].iter().map(|&source| (inst, source)));
        }
    }
    let callers =
        Lists::group(fates.len(), handovers.iter().map(|handover| (handover.param, handover)));
    while let Some(Reverse((cause, node))) = leaks.pop() {
        if fates[node].leak.is_some() {
            continue;
        }
        fates[node].leak = Some(cause);
        leaks.extend(sources[node].iter().map(|&source| Reverse((cause, source))));
        leaks.extend(callers[node].iter().filter_map(|handover| {
            let (inst, callee, argument) = handover.route?;
            Some(Reverse((
                Cause { calls: cause.calls + 1, inst, route: Route::Through { callee, argument } },
                handover.from,
            )))
        }));
    }
    starts.windows(2).map(|span| fates.values()[span[0]..span[1]].to_vec().into()).collect()
}

fn returned_nodes(
    count: usize,
    flows: &[(AnyNode, AnyNode)],
    handovers: &[Handover],
    returns: &[(InstId, AnyNode)],
) -> Table<AnyNode, bool> {
    // When the first node is returned and the second is too, so is the third.
    let direct = flows.iter().map(|&(to, from)| (to, (to, from)));
    let through_calls = handovers
        .iter()
        .filter_map(|handover| Some((handover.param, handover.result?, handover.from)));
    let rules = direct.chain(
        through_calls
            .flat_map(|(param, result, from)| [(param, (result, from)), (result, (param, from))]),
    );
    let rules = Lists::group(count, rules);
    let mut returned = Table::filled(count, false);
    let mut pending: Vec<_> = returns.iter().map(|&(_, node)| node).collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut returned[node], true) {
            pending.extend(
                rules[node].iter().filter(|&&(other, _)| returned[other]).map(|&(_, from)| from),
            );
        }
    }
    returned
}
