//! Escape across calls.
//!
//! Salsa memoizes each function's graph, but is slow on cycles and deep chains. So a question gathers
//! the graphs that it can reach and solves them together. The parameters that it solved go in a
//! table, at which later questions stop, and from which an edit removes its function and the callers.

use irdb_analysis::control::Cfg;
use irdb_analysis::escape::{Callee, Fate, FlowNode, Graph, Sources, solve};
use irdb_analysis::memory::Memory;
use irdb_ir::{Footprint, SymbolKey, Table};
use rustc_hash::FxHashMap;

use super::{Db, FunctionInput, Queries, escape_graph, has_graph, lower};
use crate::budget::Kept;
use crate::program::Dependents;
use crate::{FileId, FunctionId, Result};

#[derive(Clone, Default)]
pub(crate) struct Solved {
    /// The fate of each parameter; `None` where it is unknown.
    params: FxHashMap<FunctionId, Kept<Box<[Option<Fate>]>>>,
    callers: Dependents,
}

impl Solved {
    /// Removes some functions, and those that pass pointers on to them.
    pub fn remove(&mut self, functions: &[FunctionId]) {
        for function in self.callers.take(functions) {
            self.params.remove(&function);
        }
    }
}

/// Where a function's parameters go. It keeps no body: one question can reach every function, and
/// nothing can be evicted until it is answered.
#[salsa::tracked(returns(deref))]
fn summary(queries: &dyn Queries, function: FunctionInput) -> Kept<Graph> {
    let db = queries.db();
    db.observe("summary", function);
    let body = lower(db, function);
    if !has_graph(&body) || !body.problems.is_empty() {
        return Kept::default();
    }
    let cfg = Cfg::new(&body);
    db.keep(Graph::new(&body, &cfg, &Memory::new(&body, &cfg), Sources::Params))
}

/// The functions that are passed a parameter or an object of this one, sorted.
#[salsa::tracked(returns(deref))]
pub(crate) fn pointer_callees(
    queries: &dyn Queries,
    function: FunctionInput,
) -> Kept<Vec<SymbolKey>> {
    let db = queries.db();
    if !has_graph(super::body(db, function)) {
        return Kept::default();
    }
    let mut callees: Vec<_> = escape_graph(db, function).callees().collect();
    callees.sort_unstable();
    callees.dedup();
    callees.shrink_to_fit();
    db.keep(callees)
}

/// The function whose body a call of this name runs.
pub(crate) fn definition(db: &Db, file: FileId, name: SymbolKey) -> Option<FunctionId> {
    db.world.store.resolve(file, name)
}

/// The fate of a parameter that an earlier solution has reached.
pub(crate) fn solved_param(db: &Db, function: FunctionId, nth: u16) -> Option<Fate> {
    *db.world.tables.escapes.read().params.get(&function)?.get(usize::from(nth))?
}

/// The fate of each node of `graph`, which belongs to a function in `file`.
pub(crate) fn fates(db: &Db, file: FileId, graph: &Graph) -> Result<Table<FlowNode, Fate>> {
    let mut system = System::new(db);
    system.graphs.push(graph);
    system.files.push(file);
    system.add_callees(0)?;
    Ok(system.solve(1)?.swap_remove(0))
}

/// The fate of each of a function's parameters, as its callers see them.
pub(crate) fn param_fates(db: &Db, function: FunctionId) -> Result<Box<[Option<Fate>]>> {
    let mut system = System::new(db);
    system.add(function)?;
    system.solve(0)?;
    Ok(Box::clone(&db.world.tables.escapes.read().params[&function]))
}

/// Graphs that are solved together.
struct System<'a> {
    db: &'a Db,
    graphs: Vec<&'a Graph>,
    /// The file of each graph, which gives its callees' names their meaning.
    files: Vec<FileId>,
    /// Where each function's summary is in `graphs`.
    places: FxHashMap<FunctionId, usize>,
}

impl<'a> System<'a> {
    fn new(db: &'a Db) -> Self {
        System { db, graphs: Vec::new(), files: Vec::new(), places: FxHashMap::default() }
    }

    fn add(&mut self, function: FunctionId) -> Result<()> {
        if self.places.contains_key(&function)
            || self.db.world.tables.escapes.read().params.contains_key(&function)
        {
            return Ok(());
        }
        self.places.insert(function, self.graphs.len());
        self.graphs.push(summary(self.db, self.db.function(function)?));
        self.files.push(function.file);
        Ok(())
    }

    fn callees(&self, place: usize) -> impl Iterator<Item = FunctionId> + use<'a> {
        let (db, file) = (self.db, self.files[place]);
        self.graphs[place].callees().filter_map(move |name| definition(db, file, name))
    }

    fn add_callees(&mut self, place: usize) -> Result<()> {
        for callee in self.callees(place) {
            self.add(callee)?;
        }
        Ok(())
    }

    /// Adds all that the graphs from `next` on can reach, solves, and records the parameters.
    fn solve(mut self, mut next: usize) -> Result<Vec<Table<FlowNode, Fate>>> {
        while let Some(&graph) = self.graphs.get(next) {
            // Nothing is concluded from a body that may be replaced, so its callees do not matter.
            if graph.is_exact {
                self.add_callees(next)?;
            }
            next += 1;
        }
        let fates = solve(&self.graphs, |place, name, nth| self.callee(place, name, nth));
        if !self.places.is_empty() {
            let mut solved = self.db.world.tables.escapes.write();
            for (&function, &place) in &self.places {
                let graph = self.graphs[place];
                let fate = |nth| Some(fates[place][param_node(graph, nth)?]);
                let params: Box<[_]> = (0..graph.params.len()).map(fate).collect();
                let heap_bytes =
                    params.heap_bytes() + self.callees(place).count() * Dependents::CALL_BYTES;
                solved
                    .params
                    .insert(function, Kept::entry(&self.db.world.totals, params, heap_bytes));
                for callee in self.callees(place) {
                    solved.callers.add(callee, function);
                }
            }
        }
        Ok(fates)
    }

    fn callee(&self, caller: usize, name: SymbolKey, nth: u16) -> Callee {
        let Some(function) = definition(self.db, self.files[caller], name) else {
            return Callee::Unknown;
        };
        let known = match self.places.get(&function) {
            Some(&place) => {
                param_node(self.graphs[place], nth.into()).map(|node| Callee::Pending(place, node))
            }
            None => solved_param(self.db, function, nth).map(Callee::Solved),
        };
        known.unwrap_or(Callee::Unknown)
    }
}

/// `None` if the parameter holds no pointer, or the body cannot be relied on.
fn param_node(graph: &Graph, nth: usize) -> Option<FlowNode> {
    let source = (*graph.params.get(nth)?)?;
    graph.is_exact.then_some(source.node)
}
