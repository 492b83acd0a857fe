//! The memoized queries. Each is about one function.
//!
//! Large results are [evictable](evictable). The small ones here are never evicted, because salsa
//! can stop an edit from spreading only by comparing a new result with one that it still has.

pub(crate) mod custom;
mod db;
pub(crate) mod escape;
mod evictable;

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use db::{Db, FunctionInput, Lifetime, Queries, World};
pub(crate) use evictable::{
    Evictable, body, cfg, chains, costs, def_use, defined_globals, escape_graph, escape_reasons,
    escaping, frequencies, liveness, loops, memory, ownership_summary, post_dominators,
    probabilities, release, source_map, sroa_candidates, syntax, writtenness,
};
use irdb_analysis::ownership::Context;
use irdb_analysis::verify;
use irdb_ir::{Body, Code, Footprint, Outline, Problem, Traits};
use xxhash_rust::xxh3::Xxh3Default;

use crate::budget::Kept;
use crate::error::Failure;
use crate::lints::Remark;
use crate::store::File;
use crate::{Function, Position};

/// A function's text. The caller must already depend on [`shape`] or on the text's hash.
pub(crate) fn text(db: &Db, function: FunctionInput) -> Cow<'_, [u8]> {
    db.source(function).1.read().unwrap_or_else(|error| error.throw())
}

/// The declarations that a function is lowered against.
fn module(db: &Db, function: FunctionInput) -> crate::store::ModuleView<'_> {
    let (file, segment) = db.source(function);
    file.module_of(segment).unwrap_or_else(|error| error.throw())
}

#[salsa::tracked(returns(deref))]
pub(crate) fn outline(queries: &dyn Queries, function: FunctionInput) -> Kept<Outline> {
    let db = queries.db();
    db.observe("outline", function);
    function.text_hash(db);
    let mut outline = db.source(function).0.dialect().outline(&text(db, function));
    outline.mentions.shrink_to_fit();
    db.keep(outline)
}

/// A hash of all that lowering reads. An edit that leaves it unchanged goes no further.
#[salsa::tracked(returns(copy))]
pub(crate) fn shape(queries: &dyn Queries, function: FunctionInput) -> u128 {
    let db = queries.db();
    db.observe("shape", function);
    function.file(db).declarations(db);
    let outline = outline(db, function);
    let file = db.source(function).0;
    let module = module(db, function);
    let mut hasher = Xxh3Default::new();
    hasher.update(&outline.tokens_hash.to_le_bytes());
    hasher.update(&file.symbols.reader.settings_hash().to_le_bytes());
    for &key in &outline.mentions {
        hasher.update(&file.symbols.reader.meaning_hash(key, &module).to_le_bytes());
    }
    hasher.digest128()
}

/// A hash of all that a handle can show, apart from positions and debug information.
#[salsa::tracked(returns(copy))]
pub(crate) fn spelling(queries: &dyn Queries, function: FunctionInput) -> u128 {
    let db = queries.db();
    shape(db, function) ^ u128::from(outline(db, function).names_hash)
}

/// Where the function's text starts. A query that reads a position depends on this, and so runs
/// again only when the function moves.
#[salsa::tracked(returns(copy))]
pub(crate) fn start(queries: &dyn Queries, function: FunctionInput) -> Position {
    let db = queries.db();
    function.file(db).edits(db);
    let (file, segment) = db.source(function);
    file.start_of(segment.index)
}

/// A body that is not memoized.
pub(crate) fn lower(db: &Db, function: FunctionInput) -> Body {
    if db.lifetime == Lifetime::Lasting {
        shape(db, function);
    }
    let file = count_as_analysed(db, function);
    file.symbols.reader.lower(&text(db, function), &module(db, function))
}

/// A body for a batch, which goes on to show places in the function. Its text and the bytes of its
/// instructions stay at hand, so that it need not be read or lexed again.
fn lower_and_keep_text(db: &Db, function: FunctionInput) -> Body {
    let file = count_as_analysed(db, function);
    let id = function.id(db);
    let excerpt = db.excerpt(id.file, id.segment).unwrap_or_else(|error| error.throw());
    let (body, statements) =
        file.symbols.reader.lower_with_statements(&excerpt.text, &module(db, function));
    excerpt.statements.get_or_init(|| statements);
    body
}

fn count_as_analysed(db: &Db, function: FunctionInput) -> &File {
    let (file, segment) = db.source(function);
    let totals = &db.world.totals;
    if segment.lowered_in.advance_to(totals.period.load(Relaxed)) {
        totals.analysed.fetch_add(1, Relaxed);
    }
    file
}

/// Whether the body has a control-flow graph to compute facts on.
pub(crate) fn has_graph(body: &Body) -> bool {
    body.is_parsed() && body.problems.iter().all(|problem| problem.code != Code::UndefinedBlock)
}

pub(crate) fn ownership(db: &Db, function: FunctionInput) -> Context<'_> {
    Context::new(body(db, function), cfg(db, function), def_use(db, function))
}

#[salsa::tracked(returns(deref))]
pub(crate) fn errors(queries: &dyn Queries, function: FunctionInput) -> Kept<Vec<Problem>> {
    let db = queries.db();
    db.observe("errors", function);
    let body = body(db, function);
    // Later checks would only trip over the same mistake.
    let errors = if body.problems.is_empty() {
        verify::flow_errors(body, cfg(db, function), || def_use(db, function))
    } else {
        body.problems.clone()
    };
    let text_bytes: usize = errors.iter().map(Problem::heap_bytes).sum();
    let heap_bytes = errors.heap_bytes() + text_bytes;
    db.keep_sized(errors, heap_bytes)
}

#[salsa::tracked(returns(copy))]
pub(crate) fn has_ownership(queries: &dyn Queries, function: FunctionInput) -> bool {
    body(queries.db(), function).traits.contains(Traits::HAS_OWNERSHIP)
}

type Remarks = Result<Vec<Remark>, Failure>;

/// What the lints say of a function.
#[salsa::tracked(returns(deref))]
pub(crate) fn lints(queries: &dyn Queries, function: FunctionInput) -> Kept<Remarks> {
    let db = queries.db();
    db.observe("lints", function);
    remarks(db, function, |function| db.world.lints.run(function))
}

/// The same for the lints that give only notes, which most runs do not ask for.
#[salsa::tracked(returns(deref))]
pub(crate) fn notes(queries: &dyn Queries, function: FunctionInput) -> Kept<Remarks> {
    let db = queries.db();
    db.observe("notes", function);
    remarks(db, function, crate::lints::notes)
}

/// A function with errors gets none.
fn remarks(
    db: &Db,
    function: FunctionInput,
    run: impl FnOnce(Function<'_>) -> Remarks,
) -> Kept<Remarks> {
    if !errors(db, function).is_empty() {
        return db.keep_sized(Ok(Vec::new()), 0);
    }
    let mut remarks = run(Function::new(db, function));
    let mut heap_bytes = 0;
    if let Ok(remarks) = &mut remarks {
        remarks.shrink_to_fit();
        heap_bytes = remarks.heap_bytes() + remarks.iter().map(Remark::heap_bytes).sum::<usize>();
    }
    db.keep_sized(remarks, heap_bytes)
}
