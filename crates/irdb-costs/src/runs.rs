//! How often each function and call runs, and how many allocations a call stands for.
//!
//! Without measurements, each root runs once, and a call hands its frequency down to its callee. In
//! a cycle of calls, runs move only away from where the cycle is entered, and are then multiplied:
//!
//! ```text
//! main → a (×10), a → b (×1), b → a (×0.5)      a and b each run 10 × RECURSION times
//! ```

use irdb_ir::{Id, Table};
use irdb_store::{Result, Store, Workers, spelled_as_in_json};
use serde::{Deserialize, Serialize};

use crate::cycles::{self, Counted, allocation_rates};
use crate::graph::{Callee, Graph, Link, MAX_RUNS, Role, Vertex, frequency};
use crate::heap::Heap;
use crate::measured::{Measured, measure};
use crate::profile::Profile;

/// How often a cycle of calls is taken to go round.
const RECURSION: f64 = 4.0;
/// Where the numbers of runs come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RunsBasis {
    /// The calls that a profile counted.
    Profile,
    /// The functions' entry counts in the IR, times the frequencies of blocks.
    EntryCounts,
    /// The frequencies of blocks, carried down from the functions that nothing calls.
    Estimate,
}

spelled_as_in_json!(RunsBasis);

pub struct Runs {
    pub basis: RunsBasis,
    pub entries: Table<Vertex, f64>,
    pub calls: Table<Link, f64>,
    /// The allocations for each call of a function, without those that a line in the scope pays for.
    pub rates: Table<Vertex, f64>,
    /// The allocations for each time that a call is made whose callee is not looked into.
    leaf_rates: Table<Link, f64>,
}

impl Runs {
    pub fn new(
        store: &Store,
        graph: &Graph,
        heap: &Heap,
        profile: Option<&Profile>,
        workers: Workers<'_>,
    ) -> Result<Runs> {
        let components = Components::new(graph);
        let rates = Table::default();
        let mut runs = match profile {
            Some(profile) => {
                let Measured { entries, calls, leaf_rates } =
                    measure(store, graph, heap, profile, workers)?;
                Runs { basis: RunsBasis::Profile, entries, calls, rates, leaf_rates }
            }
            None => {
                let entries = carry_down(graph, &components);
                let of_call =
                    |link: Link| entries[graph.edges[link].caller] * frequency(graph, link);
                let calls = Vec::from_iter(graph.edges.ids().map(of_call)).into();
                let has_counts =
                    graph.functions.ids().any(|it| graph.digest(it).entry_count.is_some());
                let basis = if has_counts { RunsBasis::EntryCounts } else { RunsBasis::Estimate };
                let leaf_rates = Table::filled(graph.edges.len(), 1.0);
                Runs { basis, entries, calls, rates, leaf_rates }
            }
        };
        runs.rates = runs.carry_up(graph, heap, &components);
        Ok(runs)
    }

    /// The allocations for each time that a call is made.
    pub fn rate(&self, heap: &Heap, link: Link) -> f64 {
        self.rate_by(&self.rates, heap, link)
    }

    fn rate_by(&self, rates: &Table<Vertex, f64>, heap: &Heap, link: Link) -> f64 {
        match heap.roles[link] {
            Role::None => 0.0,
            Role::Enters(callee) => rates[callee],
            Role::Allocates => self.leaf_rates[link],
        }
    }

    /// The allocations for each call of a function.
    ///
    /// An estimate follows a cycle only towards the allocation, since its sum may have no limit.
    fn carry_up(&self, graph: &Graph, heap: &Heap, components: &Components) -> Table<Vertex, f64> {
        if self.basis == RunsBasis::Profile {
            return self.measured_rates(graph, heap);
        }
        let mut rates = Table::filled(graph.functions.len(), 0.0);
        let length = |function: Vertex| heap.reach.steps[function].map(|step| step.length);
        for members in &components.callees_first {
            let mut members = members.clone();
            members.retain(|&member| length(member).is_some());
            members.sort_by_key(|&member| length(member));
            for function in members {
                let mut rate = 0.0;
                for link in graph.outgoing[function].iter().filter(|&link| heap.passes_up(link)) {
                    if !components.is_inner(graph, link) || heap.distance(link) < length(function) {
                        rate += frequency(graph, link) * self.rate_by(&rates, heap, link);
                    }
                }
                rates[function] = rate.min(MAX_RUNS);
            }
        }
        rates
    }

    fn measured_rates(&self, graph: &Graph, heap: &Heap) -> Table<Vertex, f64> {
        let mut functions = Vec::new();
        for (function, &entries) in self.entries.iter() {
            let mut counted = Counted { entries, ..Counted::default() };
            let links = graph.outgoing[function].iter();
            for link in links.filter(|&link| heap.passes_up(link) && self.calls[link] > 0.0) {
                match heap.roles[link] {
                    Role::Enters(callee) => counted.calls.push((callee.index(), self.calls[link])),
                    _ => counted.allocations += self.calls[link] * self.leaf_rates[link],
                }
            }
            functions.push(counted);
        }
        Vec::from_iter(allocation_rates(&functions).iter().map(|rate| rate.min(MAX_RUNS))).into()
    }
}

/// The strongly connected components.
struct Components {
    /// The members of each are sorted.
    callees_first: Vec<Vec<Vertex>>,
    numbers: Table<Vertex, usize>,
}

impl Components {
    fn new(graph: &Graph) -> Components {
        let calls = graph.edges.values().iter().filter_map(|edge| match edge.callee {
            Callee::Defined(callee) => Some((edge.caller.index(), callee.index())),
            _ => None,
        });
        let found = cycles::Components::new(graph.functions.len(), calls);
        let vertices = |members: Vec<usize>| members.into_iter().map(Vertex::at).collect();
        let callees_first = found.callees_first.into_iter().map(vertices).collect();
        Components { callees_first, numbers: found.numbers.into() }
    }

    fn is_inner(&self, graph: &Graph, link: Link) -> bool {
        let edge = &graph.edges[link];
        matches!(edge.callee, Callee::Defined(it) if self.numbers[it] == self.numbers[edge.caller])
    }

    fn is_cycle(&self, graph: &Graph, members: &[Vertex]) -> bool {
        let mut links = members.iter().flat_map(|&member| &graph.incoming[member]);
        links.any(|&link| self.is_inner(graph, link))
    }
}

fn carry_down(graph: &Graph, components: &Components) -> Table<Vertex, f64> {
    let mut entries = Table::<Vertex, f64>::filled(graph.functions.len(), 0.0);
    // For each member of a component, how many calls away from an entrance it is.
    let mut depths = Table::<Vertex, Option<u32>>::filled(graph.functions.len(), None);
    for members in components.callees_first.iter().rev() {
        let is_entrance = |&member: &Vertex| {
            graph.incoming[member].iter().any(|&link| !components.is_inner(graph, link))
        };
        let mut order: Vec<_> = members.iter().copied().filter(is_entrance).collect();
        if order.is_empty() {
            order.push(members[0]);
            entries[members[0]] = 1.0;
        }
        let rounds = if components.is_cycle(graph, members) { RECURSION } else { 1.0 };
        for &entrance in &order {
            depths[entrance] = Some(0);
            entries[entrance] *= rounds;
        }
        let mut next = 0;
        while let Some(&caller) = order.get(next) {
            next += 1;
            let counted = graph.digest(caller).entry_count.map(|count| count as f64);
            entries[caller] = counted.unwrap_or(entries[caller].min(MAX_RUNS));
            let deeper = depths[caller].map(|depth| depth + 1);
            for link in graph.outgoing[caller].iter() {
                let Callee::Defined(callee) = graph.edges[link].callee else { continue };
                if components.is_inner(graph, link) {
                    if depths[callee].is_none() {
                        depths[callee] = deeper;
                        order.push(callee);
                    }
                    if depths[callee] != deeper {
                        continue;
                    }
                }
                entries[callee] += entries[caller] * frequency(graph, link);
            }
        }
    }
    entries
}
