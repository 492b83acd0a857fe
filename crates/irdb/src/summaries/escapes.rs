//! Where a function's parameters go. Unlike the path analysis, this is certain.

use irdb_analysis::escape::{Fate, FlowNode, Graph, Sources, solve};
use irdb_engine::Need;
use irdb_ir::{Footprint, SymbolKey, Table};
use serde::{Deserialize, Serialize};

use crate::calls::distinct;
use crate::engine::{Computed, Key, Rule};
use crate::queries::{self, Db};
use crate::{Callees, FileId, Function, FunctionId, HeapSize, Retention, Summary};

#[derive(Clone, Hash)]
pub(crate) struct Escapes;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum ParamFates {
    /// Nothing is known to get out yet.
    Initial,
    /// `None` for a parameter that holds no pointer, and for all if the body cannot be relied on.
    Known(Box<[Option<Fate>]>),
}

impl ParamFates {
    pub fn of(&self, nth: u16) -> Option<Fate> {
        match self {
            ParamFates::Initial => Some(Fate::default()),
            ParamFates::Known(fates) => *fates.get(usize::from(nth))?,
        }
    }

    pub fn all(&self) -> &[Option<Fate>] {
        match self {
            ParamFates::Initial => &[],
            ParamFates::Known(fates) => fates,
        }
    }
}

impl HeapSize for ParamFates {
    fn heap_bytes(&self) -> usize {
        size_of_val(self.all())
    }
}

impl Summary for Escapes {
    const NAME: &'static str = "escapes";
    const VERSION: u32 = 1;
    type Value = ParamFates;

    fn initial(&self) -> ParamFates {
        ParamFates::Initial
    }

    /// Only those that are passed a parameter.
    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let (db, id) = (function.db, function.id());
        let callees = db.pin(&ParamFlow, id).callees().filter_map(|name| db.resolve(id.file, name));
        distinct(callees).into_iter().map(|callee| (callee, Escapes)).collect()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, ParamFates>) -> ParamFates {
        let (db, id) = (function.db, function.id());
        let graph = db.pin(&ParamFlow, id);
        let fates = solve(graph, |name, nth| callees.get(db.resolve(id.file, name)?)?.of(nth));
        ParamFates::Known(graph.params.iter().map(|&param| Some(fates[param?.node])).collect())
    }

    /// A caller does not care which instruction lets a pointer out.
    fn interface(value: &ParamFates) -> impl Serialize {
        let seen = |fate: Fate| (fate.returned.is_some(), fate.leak.map(|cause| cause.calls));
        Vec::from_iter(value.all().iter().map(|fate| fate.map(seen)))
    }
}

/// The flow of a function's parameters within it, so that a cycle's iterations lower nothing.
#[derive(Clone, Hash)]
struct ParamFlow;

impl Rule for ParamFlow {
    type Subject = FunctionId;
    type Value = Graph;

    fn name(&self) -> &'static str {
        "param_flow"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Graph> {
        let graph = db.with_function(function, |function| {
            let body = queries::body(function.db, function.input);
            // Nothing is concluded from a body that may be replaced.
            let is_exact = !body.traits.contains(irdb_ir::Traits::REPLACEABLE);
            if !queries::has_graph(body) || !body.problems.is_empty() || !is_exact {
                return Graph::default();
            }
            Graph::new(body, function.cfg(), function.memory(), Sources::Params)
        });
        let heap_bytes = graph.heap_bytes();
        Computed::compared(graph, heap_bytes)
    }
}

/// A batch drops each body after its visit, and a later caller would have to lower it again.
pub(crate) fn prepare_for_callers(function: Function<'_>) {
    let db = function.db;
    if db.retention == Retention::Discard && function.body().params.iter().any(|it| it.is_pointer) {
        db.evaluate(&ParamFlow, function.id());
    }
}

/// The fate of a parameter of the function that a file means by a name, with that function.
pub(crate) fn param_fate(
    db: &Db,
    file: FileId,
    name: SymbolKey,
    nth: u16,
) -> Option<(FunctionId, Fate)> {
    let callee = db.resolve(file, name)?;
    Some((callee, db.summary(&Escapes, callee)?.of(nth)?))
}

/// The fate of each node of `graph`, which belongs to a function in `file`.
pub(crate) fn fates(db: &Db, file: FileId, graph: &Graph) -> Table<FlowNode, Fate> {
    solve(graph, |name, nth| Some(param_fate(db, file, name, nth)?.1))
}
