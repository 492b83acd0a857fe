//! Escape across calls.
//!
//! Salsa memoizes each function's graph, but is slow on cycles and deep chains. So a question gathers
//! the graphs that it can reach and solves them together. The parameters that it solved go in a
//! table, at which later questions stop, and which any change to the store clears.

use irdb_analysis::control::Cfg;
use irdb_analysis::escape::{Callee, Fate, FlowNode, Graph, Sources, solve};
use irdb_analysis::memory::Memory;
use irdb_ir::{SymbolKey, Table};
use rustc_hash::FxHashMap;

use super::{Db, FunctionInput, Queries, escape_graph, has_graph, lower};
use crate::{FileId, FunctionId, Result};

/// The fate of each parameter of the functions solved since the last change; `None` where it is unknown.
pub(crate) type Solved = FxHashMap<FunctionId, Box<[Option<Fate>]>>;

/// Where a function's parameters go. It keeps no body: one question can reach every function, and
/// nothing can be evicted until it is answered.
#[salsa::tracked(returns(ref))]
fn summary(queries: &dyn Queries, function: FunctionInput) -> Graph {
    let db = queries.db();
    db.observe("summary", function);
    let body = lower(db, function);
    if !has_graph(&body) || !body.problems.is_empty() {
        return Graph::default();
    }
    let cfg = Cfg::new(&body);
    Graph::new(&body, &cfg, &Memory::new(&body, &cfg), Sources::Params)
}

/// The functions that are passed a parameter or an object of this one, sorted.
#[salsa::tracked(returns(deref))]
pub(crate) fn pointer_callees(queries: &dyn Queries, function: FunctionInput) -> Vec<SymbolKey> {
    let db = queries.db();
    if !has_graph(super::body(db, function)) {
        return Vec::new();
    }
    let mut callees: Vec<_> = escape_graph(db, function).callees().collect();
    callees.sort_unstable();
    callees.dedup();
    callees.shrink_to_fit();
    callees
}

/// The function whose body a call of this name runs.
pub(crate) fn definition(db: &Db, file: FileId, name: SymbolKey) -> Option<FunctionId> {
    let segment = db.world.store.file(file).ok()?.definition(name)?;
    Some(FunctionId { file, segment })
}

/// The fate of a parameter that an earlier solution has reached.
pub(crate) fn solved_param(db: &Db, function: FunctionId, nth: u16) -> Option<Fate> {
    *db.world.solved.read().get(&function)?.get(usize::from(nth))?
}

/// The fate of each node of `graph`, which belongs to a function in `file`.
pub(crate) fn fates(db: &Db, file: FileId, graph: &Graph) -> Result<Table<FlowNode, Fate>> {
    let mut system = System { db, file, graphs: vec![graph], places: FxHashMap::default() };
    system.add_callees(graph)?;
    Ok(system.solve(1)?.swap_remove(0))
}

/// The fate of each of a function's parameters, as its callers see them.
pub(crate) fn param_fates(db: &Db, function: FunctionId) -> Result<Box<[Option<Fate>]>> {
    let mut system =
        System { db, file: function.file, graphs: Vec::new(), places: FxHashMap::default() };
    system.add(function)?;
    system.solve(0)?;
    Ok(db.world.solved.read()[&function].clone())
}

/// Graphs that are solved together.
struct System<'a> {
    db: &'a Db,
    file: FileId,
    graphs: Vec<&'a Graph>,
    /// Where each function's summary is in `graphs`.
    places: FxHashMap<FunctionId, usize>,
}

impl System<'_> {
    fn add(&mut self, function: FunctionId) -> Result<()> {
        if self.places.contains_key(&function)
            || self.db.world.solved.read().contains_key(&function)
        {
            return Ok(());
        }
        self.places.insert(function, self.graphs.len());
        self.graphs.push(summary(self.db, self.db.function(function)?));
        Ok(())
    }

    fn add_callees(&mut self, graph: &Graph) -> Result<()> {
        for name in graph.callees() {
            if let Some(callee) = definition(self.db, self.file, name) {
                self.add(callee)?;
            }
        }
        Ok(())
    }

    /// Adds all that the graphs from `next` on can reach, solves, and records the parameters.
    fn solve(mut self, mut next: usize) -> Result<Vec<Table<FlowNode, Fate>>> {
        while let Some(&graph) = self.graphs.get(next) {
            // Nothing is concluded from a body that may be replaced, so its callees do not matter.
            if graph.is_exact {
                self.add_callees(graph)?;
            }
            next += 1;
        }
        let fates = solve(&self.graphs, |name, nth| self.callee(name, nth));
        if !self.places.is_empty() {
            let mut solved = self.db.world.solved.write();
            for (&function, &place) in &self.places {
                let graph = self.graphs[place];
                let fate = |nth| Some(fates[place][param_node(graph, nth)?]);
                solved.insert(function, (0..graph.params.len()).map(fate).collect());
            }
        }
        Ok(fates)
    }

    fn callee(&self, name: SymbolKey, nth: u16) -> Callee {
        let Some(function) = definition(self.db, self.file, name) else { return Callee::Unknown };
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
