//! The salsa queries. Each is about one function, and may read the [engine](crate::engine)'s results.

mod evictable;
mod fingerprint;

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use evictable::*;
pub(crate) use fingerprint::{Fingerprint, name_rules};
use irdb_analysis::ownership::Context;
use irdb_ir::{Body, Code};

pub(crate) use crate::engine::{Db, FunctionInput, World};
use crate::{FunctionId, Retention};
use irdb_store::{File, ModuleView};

/// A function's text. The caller must already depend on it, or on its [`Fingerprint`].
pub(crate) fn text(db: &Db, function: FunctionInput) -> Cow<'_, [u8]> {
    db.source(function).1.read().unwrap_or_else(|error| error.throw())
}

impl Db {
    /// The declarations that a function is lowered against.
    pub fn module_of(&self, function: FunctionId) -> ModuleView<'_> {
        let (file, segment) = self.entry(function);
        file.module_of(function.file, segment, &self.recent_nodes)
            .unwrap_or_else(|error| error.throw())
    }
}

/// A body that is not memoized.
fn lower(db: &Db, function: FunctionInput) -> Body {
    let id = function.id(db);
    db.depend_on_code(id, Fingerprint::Body);
    let file = count_as_analysed(db, id);
    if db.retention == Retention::Keep {
        return file.symbols.reader.lower(&text(db, function), &db.module_of(id));
    }
    // A batch goes on to show places in the function. Its text and the bytes of its instructions stay
    // at hand, so that it need not be read or lexed again.
    let excerpt = db.excerpt(id.file, id.segment).unwrap_or_else(|error| error.throw());
    let (body, statements) =
        file.symbols.reader.lower_with_statements(&excerpt.text, &db.module_of(id));
    excerpt.statements.get_or_init(|| statements);
    body
}

pub(crate) fn count_as_analysed(db: &Db, function: FunctionId) -> &File {
    let (file, segment) = db.entry(function);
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
