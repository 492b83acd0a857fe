//! What reaches across calls and files: the call graph, and each function's summary.
//!
//! Salsa is slow on cycles and deep chains, so the work is done outside it, in [`Tables`]. The
//! queries here only fetch a result. They run again after any edit to the program, which costs a
//! look-up, and what depends on them runs again only if the result differs.

mod dependents;
mod graph;
pub(crate) mod heap;
mod link;
mod order;
mod owners;
mod summaries;
mod tables;

use std::sync::{Arc, LazyLock};

pub(crate) use dependents::Dependents;
use irdb_analysis::paths::{self, Analysis, Effects, Report};
use irdb_ir::{Footprint, Op, SymbolKey};
pub(crate) use owners::{DroppedField, dropped_fields};
pub(crate) use summaries::Solution;
pub(crate) use tables::Tables;

use crate::budget::Kept;
use crate::queries::{self, FunctionInput, Queries};
use crate::{Function, FunctionId};

/// What following the paths of a function found. For code that [is not checked](is_checked) it is
/// empty, and nothing is analysed: [`analysis`] has the report of any function.
pub(crate) fn report(function: Function<'_>) -> &Report {
    static EMPTY: LazyLock<Report> = LazyLock::new(Report::default);
    checked_report(function.db, function.input).as_deref().unwrap_or(&EMPTY)
}

/// A function's summary. `None` means that nothing is known.
pub(crate) fn effects(function: Function<'_>) -> Option<Arc<Effects>> {
    summary(function.db, function.input).clone()
}

/// All that the analysis of a function finds, checked or not. Only its summary and report are kept,
/// so this follows its paths again.
pub(crate) fn analysis(function: Function<'_>) -> Analysis {
    let Function { db, input, .. } = function;
    summaries::analyse(db, input, input, callee_summaries(db, input))
}

/// The function that a direct call in `function` runs, in any file of the program.
pub(crate) fn callee(function: Function<'_>, name: SymbolKey) -> Option<Function<'_>> {
    let callees = callees(function.db, function.input);
    let &(_, callee) = callees.iter().find(|&&(called, _)| called == name)?;
    function.other(callee)
}

#[salsa::tracked(returns(deref))]
pub(crate) fn solution(queries: &dyn Queries, function: FunctionInput) -> Kept<Solution> {
    let db = queries.db();
    db.program(function).edits(db);
    let solution = summaries::solve(db, function).unwrap_or_else(|error| error.throw());
    // Where calls are followed, the call graph holds it too, and counts it.
    let heap_bytes = if db.world.ignores_callees { solution.heap_bytes() } else { 0 };
    db.keep_sized(solution, heap_bytes)
}

#[salsa::tracked(returns(deref))]
fn callee_summaries(queries: &dyn Queries, function: FunctionInput) -> Kept<summaries::Inputs> {
    let db = queries.db();
    db.program(function).edits(db);
    db.keep(summaries::inputs(db, function).unwrap_or_else(|error| error.throw()))
}

#[salsa::tracked(returns(ref))]
fn summary(queries: &dyn Queries, function: FunctionInput) -> Option<Arc<Effects>> {
    solution(queries, function).effects.clone()
}

#[salsa::tracked(returns(ref))]
fn checked_report(queries: &dyn Queries, function: FunctionInput) -> Option<Arc<Report>> {
    let db = queries.db();
    if !is_checked(db, function) {
        return None;
    }
    if db.world.ignores_callees {
        let (body, memory) = (queries::body(db, function), queries::memory(db, function));
        if paths::is_plainly_sound(body, memory, queries::writtenness(db, function)) {
            return None;
        }
    }
    solution(db, function).report.clone()
}

/// Whether findings follow the function's paths.
#[salsa::tracked(returns(copy))]
pub(crate) fn is_checked(queries: &dyn Queries, function: FunctionInput) -> bool {
    paths::is_checked(queries::body(queries.db(), function))
}

/// The names that a function calls directly, each once, in text order.
#[salsa::tracked(returns(deref))]
fn called_names(queries: &dyn Queries, function: FunctionInput) -> Kept<Vec<SymbolKey>> {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut names = Vec::new();
    for inst in queries::body(queries.db(), function).insts.values() {
        if let Op::Call(call) = inst.op
            && let Some(name) = call.callee
            && seen.insert(name)
        {
            names.push(name);
        }
    }
    queries.db().keep(names)
}

/// Those of [`called_names`] that the program defines.
#[salsa::tracked(returns(deref))]
fn callees(queries: &dyn Queries, function: FunctionInput) -> Kept<Vec<(SymbolKey, FunctionId)>> {
    let db = queries.db();
    db.program(function).links(db);
    let resolve = |&name| Some((name, db.world.store.resolve(function.id(db).file, name)?));
    db.keep(called_names(db, function).iter().filter_map(resolve).collect())
}

#[salsa::tracked(returns(deref))]
fn callers(queries: &dyn Queries, function: FunctionInput) -> Kept<Vec<FunctionId>> {
    let db = queries.db();
    db.program(function).edits(db);
    let id = function.id(db);
    let all = db.world.callers(db.source(function).0.program).unwrap_or_else(|error| error.throw());
    let mut found = all.get(&id).cloned().unwrap_or_default();
    // The scan also takes a name in a comment for a call.
    found.retain(|&caller| {
        db.function(caller).is_ok_and(|caller| callees(db, caller).iter().any(|&(_, to)| to == id))
    });
    db.keep(found)
}

impl<'db> Function<'db> {
    /// The functions of the program that it calls directly, each once, in the order of their first calls.
    pub fn callees(self) -> Vec<Function<'db>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let ids = callees(self.db, self.input).iter().map(|&(_, id)| id);
        ids.filter(|&id| seen.insert(id)).filter_map(|id| self.other(id)).collect()
    }

    /// The functions of the program that call it directly, by the name of their file and then in text order.
    ///
    /// The first such question scans the whole program's text.
    pub fn callers(self) -> Vec<Function<'db>> {
        callers(self.db, self.input).iter().filter_map(|&id| self.other(id)).collect()
    }
}
