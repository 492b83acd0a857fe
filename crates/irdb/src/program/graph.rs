//! The call graph and its strongly connected components, as far as questions have reached.
//!
//! Edges come from a scan of the text, so the order of work is known before anything is lowered.
//! If a function has a [`Node`], so has all that it can reach. An edit removes the nodes of its
//! function and of all that can reach it, which keeps that true, and removes whole components.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use irdb_ir::SymbolKey;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Dependents;
use super::summaries::Rounds;
use crate::budget::Kept;
use crate::queries::World;
use crate::{FunctionId, Result};

pub(super) struct Node {
    pub function: FunctionId,
    /// Sorted by name.
    pub calls: Box<[Call]>,
    /// One member stands for the component.
    pub component: FunctionId,
    /// The longest chain of components below it.
    pub height: u32,
    pub rounds: Rounds,
}

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub name: SymbolKey,
    pub callee: FunctionId,
}

#[derive(Clone, Default)]
pub(super) struct CallGraph {
    /// What [`scan`] found in each function. It lasts until the text changes.
    pub names: FxHashMap<FunctionId, Kept<Box<[SymbolKey]>>>,
    pub nodes: FxHashMap<FunctionId, Arc<Kept<Node>>>,
    callers: Dependents,
}

/// The names that a function's text seems to call, sorted.
pub(super) fn scan(world: &World, function: FunctionId) -> Result<Kept<Box<[SymbolKey]>>> {
    let (file, segment) = world.store.function(function)?;
    let after_name = segment.function().map_or(0, |symbol| symbol.name.end as usize);
    let mut names = file.dialect().called_names(&segment.read()?[after_name..]);
    names.sort_unstable();
    names.dedup();
    let heap_bytes = size_of_val(&*names);
    Ok(Kept::entry(&world.totals, names.into(), heap_bytes))
}

/// A function that the search has entered, and whose component is not complete.
struct Open {
    function: FunctionId,
    calls: Box<[Call]>,
    /// How many of the calls have been followed.
    followed: usize,
    /// The earliest open function that it is known to reach, as a place in the list of them.
    low: usize,
}

impl CallGraph {
    pub fn calls(&mut self, world: &World, function: FunctionId) -> Result<Box<[Call]>> {
        let names = match self.names.entry(function) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(scan(world, function)?),
        };
        let call = |&name| Some(Call { name, callee: world.store.resolve(function.file, name)? });
        Ok(names.iter().filter_map(call).collect())
    }

    /// Gives a node to all that `root` can reach. This is Tarjan's algorithm, with its own stack.
    pub fn add(&mut self, world: &World, root: FunctionId) -> Result<Arc<Kept<Node>>> {
        let mut open: Vec<Open> = Vec::new();
        let mut places = FxHashMap::default();
        let mut path = Vec::new();
        let mut entering = Some(root).filter(|root| !self.nodes.contains_key(root));
        loop {
            if let Some(function) = entering.take() {
                let calls = self.calls(world, function)?;
                places.insert(function, open.len());
                path.push(open.len());
                open.push(Open { function, calls, followed: 0, low: open.len() });
            }
            let Some(&place) = path.last() else { return Ok(Arc::clone(&self.nodes[&root])) };
            let current = &mut open[place];
            if let Some(&Call { callee, .. }) = current.calls.get(current.followed) {
                current.followed += 1;
                if self.nodes.contains_key(&callee) {
                    continue;
                }
                match places.get(&callee) {
                    Some(&earlier) => current.low = current.low.min(earlier),
                    None => entering = Some(callee),
                }
                continue;
            }
            let low = current.low;
            path.pop();
            if low == place {
                self.add_component(world, open.split_off(place));
            } else if let Some(&caller) = path.last() {
                open[caller].low = open[caller].low.min(low);
            }
        }
    }

    fn add_component(&mut self, world: &World, members: Vec<Open>) {
        let component = members[0].function;
        let calls = members.iter().flat_map(|member| &member.calls);
        let below = calls.filter_map(|call| self.nodes.get(&call.callee));
        let height = below.map(|node| node.height + 1).max().unwrap_or(0);
        for Open { function, calls, .. } in members {
            for call in &calls {
                self.callers.add(call.callee, function);
            }
            let heap_bytes = size_of_val(&*calls);
            let node = Node { function, calls, component, height, rounds: Rounds::default() };
            self.nodes.insert(function, Arc::new(Kept::entry(&world.totals, node, heap_bytes)));
        }
    }

    /// An empty graph that still knows which functions have rested on which.
    pub fn into_callers(self) -> CallGraph {
        CallGraph { callers: self.callers, ..CallGraph::default() }
    }

    /// Removes the nodes of some functions and of all that can reach them, and returns which.
    pub fn remove(&mut self, functions: &[FunctionId]) -> FxHashSet<FunctionId> {
        let removed = self.callers.take(functions);
        for function in &removed {
            self.nodes.remove(function);
        }
        removed
    }
}
