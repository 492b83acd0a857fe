//! Which calls are heap costs in a scope.
//!
//! An allocation is charged to the innermost line in the scope on its way, and so is no cost of any
//! call above that line. Only an allocator and derived code pass it on to their callers as well:
//!
//! ```text
//! main → sort (library) → compare → strdup      `compare` pays, and `main` does not
//! main → xmalloc → malloc                       both pay
//! main → User::clone → String::clone            both pay
//! ```

use std::iter::successors;

use irdb_ir::names::{last_name, without_parameters};
use irdb_ir::{Detail, SymbolKey, Table};
use irdb_store::{Error, Result, Store, Workers};
use rustc_hash::FxHashSet;

use crate::graph::{Callee, Graph, Link, Role, Sizes, Vertex};
use crate::places::with_places;
use crate::reach::Reach;
use crate::scope::{Owner, Scope};

/// All that is said here of allocations holds for panics too, where those are followed.
pub struct Heap {
    /// What each call does about allocations that no line below it pays for.
    pub roles: Table<Link, Role>,
    /// Whether a line in the scope pays for the call.
    pub is_paid: Table<Link, bool>,
    /// Whether only derived code does, so that the function's callers pay too.
    is_passed_on: Table<Link, bool>,
    /// Whether a line in the scope is charged for the allocations in a function's derived code.
    pub is_claimed: Table<Vertex, bool>,
    /// Whether derived code pays for any call.
    pub has_derived: bool,
    /// The chains of such allocations.
    pub reach: Reach,
    /// The chains of all allocations, which go on inside an allocator.
    whole: Reach,
    /// The size of all that each call allocates, where that is one constant.
    pub bytes: Table<Link, Option<u64>>,
    /// The allocators by the names that their inlined copies have.
    pub allocator_names: FxHashSet<String>,
}

impl Heap {
    /// `are_allocators` says of each function whether it only hands an allocation on to its caller.
    /// `names` are those that the user gave for such functions.
    pub fn new(
        store: &Store,
        graph: &Graph,
        owner: &Owner,
        (mut roles, bytes): (Table<Link, Role>, Sizes),
        names: &[String],
        are_allocators: impl FnOnce(&[Vertex]) -> Result<Vec<bool>>,
        workers: Workers<'_>,
    ) -> Result<Heap> {
        let whole = Reach::new(graph, |link| roles[link]);

        let mut is_paid = Table::filled(graph.edges.len(), false);
        let mut is_passed_on = is_paid.clone();
        let mut has_derived = false;
        let mut allocator_names = FxHashSet::default();
        if owner.scope != Scope::Everywhere {
            let allocates = |link| whole.distance(roles[link]).is_some();
            let mut functions = whole.order.clone();
            functions.retain(|&function| owner.may_own_code_in(graph.functions[function].file));
            functions.sort_unstable();
            let paid = with_places(store, graph, &functions, Detail::Names, workers, |places| {
                let mut paid = Vec::new();
                for link in graph.outgoing[places.function].iter().filter(|&link| allocates(link)) {
                    if let Some(first) = places.charge(owner, &graph.call(link).statement) {
                        let is_derived = first.is_derived();
                        let mut payers = successors(Some(first), |inner| inner.at_caller(owner));
                        paid.push((link, is_derived, payers.all(|payer| payer.is_derived())));
                    }
                }
                Ok(paid)
            })?;
            for (link, is_derived, is_only_derived) in paid.into_iter().flatten() {
                is_paid[link] = true;
                is_passed_on[link] = is_only_derived;
                has_derived |= is_derived;
            }
            functions.retain(|&it| graph.outgoing[it].iter().any(|link| is_paid[link]));
            let verdicts = are_allocators(&functions)?;
            for (function, _) in functions.into_iter().zip(verdicts).filter(|&(_, holds)| holds) {
                for &link in &graph.incoming[function] {
                    if roles[link] == Role::Enters(function) {
                        roles[link] = Role::Allocates;
                    }
                }
                let name = graph.readable(store, Callee::Defined(function))?;
                allocator_names.insert(last_name(&name));
            }
            allocator_names.extend(names.iter().map(|name| last_name(name)));
        }
        let stops = |link: Link| is_paid[link] && !is_passed_on[link];
        let reach = Reach::new(graph, |link| if stops(link) { Role::None } else { roles[link] });
        let mut is_claimed = Table::filled(graph.functions.len(), false);
        let mut pending: Vec<_> =
            graph.edges.ids().filter(|&link| has_derived && stops(link)).collect();
        while let Some(link) = pending.pop() {
            if let Role::Enters(callee) = roles[link]
                && !std::mem::replace(&mut is_claimed[callee], true)
            {
                pending.extend(graph.outgoing[callee].iter());
            }
        }
        let mut heap = Heap {
            roles,
            is_paid,
            is_passed_on,
            is_claimed,
            has_derived,
            reach,
            whole,
            bytes,
            allocator_names,
        };
        heap.find_bytes(graph);
        Ok(heap)
    }

    /// How many calls lie between this one and an allocation that is charged to it.
    pub fn distance(&self, link: Link) -> Option<u32> {
        self.reach.distance(self.roles[link])
    }

    /// Whether the call's allocations are left for the callers of its function.
    pub fn passes_up(&self, link: Link) -> bool {
        (!self.is_paid[link] || self.is_passed_on[link]) && self.distance(link).is_some()
    }

    /// The calls from this one down to the allocator. A long chain skips to its last call, and then
    /// `is_cut` is set.
    pub fn chain(&self, graph: &Graph, first: Link) -> Chain {
        const MAX_LINKS: usize = 32;
        let mut links = vec![first];
        let mut reach = &self.reach;
        let mut link = first;
        while let Callee::Defined(callee) = graph.edges[link].callee
            && graph.call(link).own.is_none()
        {
            if self.roles[link] == Role::Allocates {
                reach = &self.whole;
            }
            let Some(step) = reach.steps[callee] else { break };
            if links.len() == MAX_LINKS {
                links.push(step.last);
                return Chain { links, is_cut: step.length > 1 };
            }
            link = step.link;
            links.push(link);
        }
        Chain { links, is_cut: false }
    }

    /// A function whose allocations all have one size gives it to its callers.
    fn find_bytes(&mut self, graph: &Graph) {
        let mut of_function = Table::<Vertex, Option<u64>>::filled(graph.functions.len(), None);
        let of_link = |link: Link, of_function: &Table<Vertex, _>| match self.roles[link] {
            Role::None => None,
            Role::Allocates => self.bytes[link],
            Role::Enters(callee) => self.bytes[link].or(of_function[callee]),
        };
        for &function in &self.reach.order {
            let links = graph.outgoing[function].iter().filter(|&link| self.passes_up(link));
            let mut sizes = links.map(|link| of_link(link, &of_function));
            let first = sizes.next().flatten();
            if sizes.all(|size| size == first) {
                of_function[function] = first;
            }
        }
        self.bytes = graph.edges.ids().map(|link| of_link(link, &of_function)).collect();
    }
}

pub struct Chain {
    pub links: Vec<Link>,
    pub is_cut: bool,
}

/// The symbols that the user means by these names of allocators.
pub fn find_named(
    store: &Store,
    graph: &Graph,
    names: &[String],
    workers: Workers<'_>,
) -> Result<Vec<SymbolKey>> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let callees = graph.callees();
    let matches = workers.map(&callees, |&callee| {
        let symbol = graph.symbol(store, callee)?;
        let readable = graph.readable(store, callee)?;
        let plain = without_parameters(&readable);
        let is_meant = |name: &&String| {
            *name == symbol
                || **name == readable
                || **name == plain
                || plain.ends_with(&format!("::{name}"))
        };
        Ok(Vec::from_iter(names.iter().filter(is_meant)))
    })?;
    if let Some(name) = names.iter().find(|name| !matches.iter().any(|found| found.contains(name)))
    {
        let message =
            format!("no function named `{name}` is defined or called, so it is no allocator");
        return Err(Error::Unsupported(message));
    }
    let found = callees.into_iter().zip(&matches).filter(|(_, names)| !names.is_empty());
    found.map(|(callee, _)| graph.key(store, callee)).collect()
}
