//! What the whole program says about one function's calls, as a query.

use irdb_ir::InstId;
use parking_lot::Mutex;
use salsa::Database as _;

use super::{Route, Solution, Workers, solve};
use crate::budget::Kept;
use crate::error::catch;
use crate::queries::{Db, FunctionInput, Queries};
use crate::{FunctionId, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct CallFacts {
    pub inst: InstId,
    /// The symbols that an indirect call is seen to reach.
    pub targets: Vec<String>,
    pub allocates: bool,
}

/// For the calls that allocate or have such targets, in text order.
#[salsa::tracked(returns(deref))]
pub(crate) fn call_facts(queries: &dyn Queries, function: FunctionInput) -> Kept<Vec<CallFacts>> {
    let db = queries.db();
    db.program(function).edits(db);
    let found = find(db, function.id(db));
    db.unwind_if_revision_cancelled();
    db.keep(found.unwrap_or_else(|error| error.throw()))
}

fn find(db: &Db, function: FunctionId) -> Result<Vec<CallFacts>> {
    let world = &db.world;
    // This spares reading the whole program.
    if super::summary(world, function)?.digest.calls.is_empty() {
        return Ok(Vec::new());
    }
    let token = db.cancellation_token();
    let watcher = Mutex::new(db.clone());
    let is_cancelled = || token.is_cancelled() || is_edited(&watcher);
    let workers = Workers { is_parallel: false, is_cancelled: &is_cancelled };
    let mut solution =
        solve(world, world.store.linked_files(world.store.file(function.file)?), workers)?;
    // An earlier dump in a log is no part of the program.
    if !solution.graph.vertices.contains_key(&function) {
        solution = Solution::new(world, vec![function], workers)?.into();
    }

    let Solution { graph, allocators, reach } = &**solution;
    let mut all = Vec::new();
    for links in graph.calls_of(graph.vertices[&function]) {
        let Some(first) = links.first() else { continue };
        let mut facts =
            CallFacts { inst: graph.call(first).inst, targets: Vec::new(), allocates: false };
        for link in links.iter() {
            facts.allocates |= reach.distance(allocators.role(graph, link)).is_some();
            if graph.edges[link].route == Route::Pointer {
                facts.targets.push(graph.symbol(&world.store, graph.edges[link].callee)?.into());
            }
        }
        if facts.allocates || !facts.targets.is_empty() {
            all.push(facts);
        }
    }
    Ok(all)
}

/// Whether a change is waiting for the database's readers. Any thread may ask.
pub(crate) fn is_edited(db: &Mutex<Db>) -> bool {
    // If another thread is looking, it will stop the work.
    let Some(db) = db.try_lock() else { return false };
    let look = || {
        db.unwind_if_revision_cancelled();
        Ok(())
    };
    catch(look).is_err()
}
