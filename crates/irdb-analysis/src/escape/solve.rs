//! Joins a function's graph with what is known of its callees' parameters.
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
//!
//! A worse fate for a callee never gives a better one here, so a cycle of calls has a least fixpoint.

use irdb_ir::{InstId, Lists, SymbolKey, Table, cancellation, serde_id};
use serde::{Deserialize, Serialize};

use super::graph::{Argument, FlowEdge, FlowNode, Graph, Leak};

/// The first hop of the shortest way out; among equals, the first in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    /// How many calls lie between here and the leak.
    pub calls: u32,
    #[serde(with = "serde_id")]
    pub inst: InstId,
    pub route: Route,
}

/// What the instruction of a [`Cause`] does with the pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Route {
    Leaks(Leak),
    /// Passes it to a parameter that leaks.
    Through {
        callee: SymbolKey,
        argument: u16,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fate {
    /// The first instruction that may return the pointer.
    #[serde(with = "serde_id")]
    pub returned: Option<InstId>,
    pub leak: Option<Cause>,
}

/// The fate of every node. `param` gives that of a callee's nth parameter, or `None` if it is unknown.
pub fn solve(
    graph: &Graph,
    mut param: impl FnMut(SymbolKey, u16) -> Option<Fate>,
) -> Table<FlowNode, Fate> {
    let mut backwards = Vec::new();
    let mut returns = Vec::new();
    let mut leaks = Vec::new();
    for &(from, edge) in &graph.edges {
        cancellation::poll();
        match edge {
            FlowEdge::Flow(to) => backwards.push((to, from)),
            FlowEdge::Return(inst) => returns.push((inst, from)),
            FlowEdge::Leak(inst, leak) => {
                leaks.push((Cause { calls: 0, inst, route: Route::Leaks(leak) }, from));
            }
            FlowEdge::Pass(argument) => {
                let fate = param(argument.callee, argument.position);
                let cause = leak_at(argument, fate);
                let is_in_result = fate.is_some_and(|fate| fate.returned.is_some())
                    || cause.is_some() && !argument.may_be_kept;
                backwards.extend(argument.result.filter(|_| is_in_result).map(|to| (to, from)));
                leaks.extend(cause.filter(|_| argument.may_be_kept).map(|cause| (cause, from)));
            }
        }
    }
    let sources = Lists::group(graph.nodes, backwards.iter().copied());
    let mut fates = Table::filled(graph.nodes, Fate::default());
    spread(returns, &sources, &mut fates, |fate| &mut fate.returned);
    spread(leaks, &sources, &mut fates, |fate| &mut fate.leak);
    fates
}

/// How an argument gets out through a parameter with this fate.
fn leak_at(argument: Argument, param: Option<Fate>) -> Option<Cause> {
    let Argument { callee, position, call: inst, .. } = argument;
    Some(match param {
        Some(fate) => {
            let route = Route::Through { callee, argument: position };
            Cause { calls: fate.leak?.calls + 1, inst, route }
        }
        None => Cause { calls: 0, inst, route: Route::Leaks(Leak::UnknownCallee(callee)) },
    })
}

/// Gives each node the least of the exits that it flows to.
fn spread<T: Copy + Ord>(
    mut exits: Vec<(T, FlowNode)>,
    sources: &Lists<FlowNode, FlowNode>,
    fates: &mut Table<FlowNode, Fate>,
    field: impl Fn(&mut Fate) -> &mut Option<T>,
) {
    exits.sort_unstable_by(|one, other| other.cmp(one));
    while let Some((exit, node)) = exits.pop() {
        cancellation::poll();
        let known = field(&mut fates[node]);
        if known.is_none() {
            *known = Some(exit);
            exits.extend(sources[node].iter().map(|&source| (exit, source)));
        }
    }
}
