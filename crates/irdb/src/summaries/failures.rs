//! The functions that can only panic, throw or abort, and the calls that are made only on the way there.

use irdb_analysis::digest::Ending;
use serde::{Deserialize, Serialize};

use crate::calls::{Calls, Edge, Local, Route, distinct};
use crate::queries::Db;
use crate::{Callees, Function, FunctionId, HeapSize, Summary};

/// A function fails if all its paths do, or if it is certain to call one that fails, as `luaL_error`
/// calls `lua_error`. One that hands over to an endless loop does not.
#[derive(Clone, Hash)]
pub(crate) struct Failures;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fate {
    pub fails: bool,
    /// Whether it loops for ever or ends the program in good order, itself or in a callee.
    runs_on: bool,
}

impl HeapSize for Fate {}

/// The callees that a function cannot end well without.
fn certain_callees(db: &Db, function: FunctionId) -> impl Iterator<Item = FunctionId> {
    let calls = &db.pin(&Local, function).digest.calls;
    let is_certain =
        |edge: &Edge| edge.route == Route::Direct && calls[edge.call as usize].is_certain;
    db.pin(&Calls::All, function).edges().filter(is_certain).filter_map(Edge::defined)
}

impl Summary for Failures {
    const NAME: &'static str = "failures";
    const VERSION: u32 = 1;
    type Value = Fate;

    fn initial(&self) -> Fate {
        Fate::default()
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let (db, id) = (function.db, function.id());
        let callees = match db.pin(&Local, id).digest.ending {
            _ if db.world.ignores_callees => Vec::new(),
            Ending::NoReturn => db.pin(&Calls::All, id).callees(),
            _ => distinct(certain_callees(db, id)),
        };
        callees.into_iter().map(|callee| (callee, Failures)).collect()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Fate>) -> Fate {
        let ending = function.db.pin(&Local, function.id()).digest.ending;
        if ending == Ending::NoReturn {
            let runs_on = callees.values().any(|callee| callee.runs_on);
            return Fate { fails: !runs_on, runs_on };
        }
        Fate {
            fails: callees.values().any(|callee| callee.fails),
            runs_on: ending == Ending::RunsOn,
        }
    }
}

/// Each of a function's edges, and whether it is made for more than a panic, a throw or an abort.
pub(crate) fn useful_edges(db: &Db, function: FunctionId) -> Vec<(Edge, bool)> {
    let mut edges: Vec<_> =
        db.pin(&Calls::All, function).edges().map(|edge| (edge, true)).collect();
    if edges.is_empty() {
        return edges;
    }
    let fate_of = |function| db.summary(&Failures, function).copied().unwrap_or_default();
    let own = fate_of(function);
    let calls = &db.pin(&Local, function).digest.calls;
    // Going backwards, a call that fails makes those before it in its block useless.
    let mut failing_block = None;
    for (edge, is_useful) in edges.iter_mut().rev() {
        let call = &calls[edge.call as usize];
        let followed = edge.defined().filter(|_| !db.world.ignores_callees);
        let callee_fails = followed.is_some_and(|callee| fate_of(callee).fails);
        if callee_fails && edge.route == Route::Direct {
            failing_block = Some(call.block);
        }
        let leads_to_failure =
            call.is_noreturn && !own.runs_on || failing_block == Some(call.block);
        *is_useful = !leads_to_failure && !own.fails && !callee_fails;
    }
    edges
}
