//! Recursion: the cycles among some calls, and the allocations that counted calls carry round them.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

/// Enough to show how a cycle's allocations divide among its members.
const SWEEPS: usize = 64;

/// The strongly connected components of a graph of numbered functions.
pub struct Components {
    /// The members of each are sorted.
    pub callees_first: Vec<Vec<usize>>,
    /// For each function, the place of its component.
    pub numbers: Vec<usize>,
}

impl Components {
    pub fn new(functions: usize, calls: impl Iterator<Item = (usize, usize)>) -> Components {
        let mut graph = DiGraph::<(), ()>::with_capacity(functions, 0);
        for _ in 0..functions {
            graph.add_node(());
        }
        for (caller, callee) in calls {
            graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
        }
        let mut numbers = vec![0; functions];
        let mut callees_first = Vec::new();
        for nodes in kosaraju_scc(&graph) {
            let mut members: Vec<_> = nodes.iter().map(|node| node.index()).collect();
            members.sort_unstable();
            for &member in &members {
                numbers[member] = callees_first.len();
            }
            callees_first.push(members);
        }
        Components { callees_first, numbers }
    }
}

/// What a profile says of one function.
#[derive(Clone, Default)]
pub struct Counted {
    pub entries: f64,
    /// The allocations that it made itself.
    pub allocations: f64,
    /// Its callees by number, each with how often it was called from here.
    pub calls: Vec<(usize, f64)>,
}

/// The allocations for each call of each function, with those of its callees.
///
/// Sweeps over a cycle approach the answer, but a recursion that is entered once and calls itself a
/// million times would need millions of them. Its sum is known, though: all that is allocated in a
/// cycle is owed to the calls that enter it. So what the sweeps have not yet delivered to those calls
/// is added at once, in the proportions of the last sweep's gains.
pub fn allocation_rates(functions: &[Counted]) -> Vec<f64> {
    let calls = functions.iter().enumerate().flat_map(|(caller, function)| {
        function.calls.iter().map(move |&(callee, _)| (caller, callee))
    });
    let Components { callees_first, numbers } = Components::new(functions.len(), calls);
    let mut rates = vec![0.0; functions.len()];
    let mut gains = vec![0.0; functions.len()];
    let mut from_outside: Vec<_> = functions.iter().map(|function| function.entries).collect();
    for (number, members) in callees_first.iter().enumerate() {
        let mut owed = 0.0;
        let mut sweeps = 1;
        for &member in members {
            owed += functions[member].allocations;
            for &(callee, count) in &functions[member].calls {
                if numbers[callee] == number {
                    from_outside[callee] = (from_outside[callee] - count).max(0.0);
                    sweeps = SWEEPS;
                } else {
                    owed += count * rates[callee];
                }
            }
        }
        for &member in members.iter().cycle().take(sweeps * members.len()) {
            let Counted { entries, allocations, calls } = &functions[member];
            let below: f64 = calls.iter().map(|&(callee, count)| count * rates[callee]).sum();
            let rate = if *entries > 0.0 { (allocations + below) / entries } else { 0.0 };
            gains[member] = rate - rates[member];
            rates[member] = rate;
        }
        let delivered =
            |each: &[f64]| members.iter().map(|&it| from_outside[it] * each[it]).sum::<f64>();
        let (missing, gained) = (owed - delivered(&rates), delivered(&gains));
        if sweeps > 1 && missing > 0.0 && gained > 0.0 {
            for &member in members {
                rates[member] += gains[member] / gained * missing;
            }
        }
    }
    rates
}
