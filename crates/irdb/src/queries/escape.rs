//! Escape across calls. Salsa memoizes each function's summary; the call graph is solved outside it.

use irdb_analysis::control::Cfg;
use irdb_analysis::escape::{Callee, Fate, FlowNode, Graph, Sources, solve};
use irdb_analysis::memory::Memory;
use irdb_ir::{SymbolKey, Table};
use rustc_hash::FxHashMap;

use super::{Db, Function, Queries, has_graph, lower};
use crate::store::File;
use crate::{FileId, FunctionId, Result};

/// The fate of each parameter of the functions solved since the last change; `None` where it is unknown.
pub(crate) type Solved = FxHashMap<FunctionId, Box<[Option<Fate>]>>;

/// Where a function's parameters go. It keeps no body: one question can reach every function, and
/// nothing can be evicted until it is answered.
#[salsa::tracked(returns(ref))]
fn summary(queries: &dyn Queries, function: Function) -> Graph {
    let db = queries.db();
    db.observe("summary", function);
    let body = lower(db, function);
    if !has_graph(&body) || !body.problems.is_empty() {
        return Graph::default();
    }
    let cfg = Cfg::new(&body);
    Graph::new(&body, &cfg, &Memory::new(&body, &cfg), Sources::Params)
}

fn callee_id(id: FileId, file: &File, key: SymbolKey) -> Option<FunctionId> {
    file.definition(key).map(|segment| FunctionId { file: id, segment })
}

/// The fate of a parameter that [`fates`] has reached.
pub(crate) fn solved_param(
    db: &Db,
    file: FileId,
    callee: SymbolKey,
    argument: u16,
) -> Option<Fate> {
    let callee = callee_id(file, db.world.store.file(file).ok()?, callee)?;
    *db.world.solved.read().get(&callee)?.get(usize::from(argument))?
}

/// The fate of each node of `graph`, which belongs to a function in file `id`.
pub(crate) fn fates(db: &Db, id: FileId, graph: &Graph) -> Result<Table<FlowNode, Fate>> {
    let file = db.world.store.file(id)?;
    let (mut graphs, mut pending) = (vec![graph], FxHashMap::default());
    let mut next = 0;
    while let Some(&graph) = graphs.get(next) {
        next += 1;
        for callee in graph
            .callees()
            .filter_map(|key| callee_id(id, file, key))
            .filter(|_| next == 1 || graph.is_exact)
        {
            if !pending.contains_key(&callee) && !db.world.solved.read().contains_key(&callee) {
                pending.insert(callee, graphs.len());
                graphs.push(summary(db, db.function(callee)?));
            }
        }
    }
    let param = |nth: usize, argument: usize| {
        graphs[nth].params.get(argument).copied().flatten().filter(|_| graphs[nth].is_exact)
    };
    let mut fates = solve(&graphs, |key, argument| {
        match callee_id(id, file, key).and_then(|callee| pending.get(&callee)) {
            Some(&nth) => param(nth, argument.into())
                .map_or(Callee::Unknown, |source| Callee::Pending(nth, source.node)),
            None => solved_param(db, id, key, argument).map_or(Callee::Unknown, Callee::Solved),
        }
    });
    if !pending.is_empty() {
        let params = |nth: usize| {
            (0..graphs[nth].params.len())
                .map(|argument| Some(fates[nth][param(nth, argument)?.node]))
                .collect()
        };
        db.world.solved.write().extend(pending.iter().map(|(&callee, &nth)| (callee, params(nth))));
    }
    Ok(fates.swap_remove(0))
}
