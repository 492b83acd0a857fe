//! The memoized queries. Each is about one function, and none reads another function's body.

mod db;
pub(crate) mod escape;

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use db::{Db, Function, Lifetime, Queries, World};
use irdb_analysis::control::{self, Cfg, DominatorTree, Frequencies, Loops, Probabilities};
use irdb_analysis::costs::Site;
use irdb_analysis::def_use::DefUse;
use irdb_analysis::escape::{Graph, Sources};
use irdb_analysis::liveness::Liveness;
use irdb_analysis::memory::Memory;
use irdb_analysis::ownership::{Context, Summary};
use irdb_analysis::sroa::Candidates;
use irdb_ir::*;
use xxhash_rust::xxh3::xxh3_128;

use crate::budget::Held;

/// Declares the queries whose results count against the budget. Salsa evicts by count, and
/// [`Evictable::keep`] sets the counts, so the capacity here only switches eviction on.
macro_rules! evictable {
    ($($variant:ident: fn $name:ident($db:ident, $function:ident) -> $result:ty $body:block)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Evictable { $($variant),* }

        impl Evictable {
            pub const ALL: &[Evictable] = &[$(Evictable::$variant),*];

            /// Makes the next eviction keep this many results, the most recently used.
            pub fn keep(self, db: &mut Db, count: usize) {
                match self { $(Evictable::$variant => $name::set_lru_capacity(db, count.max(1))),* }
            }
        }

        $(
            #[salsa::tracked(returns(deref), lru = 4_000_000_000)]
            pub(crate) fn $name(queries: &dyn Queries, $function: Function) -> Held<$result> {
                let $db = queries.db();
                $db.observe(stringify!($name), $function);
                Held::new(&$db.meter, Evictable::$variant, $body)
            }
        )*
    };
}

evictable! {
    Body: fn body(db, function) -> Body { lower(db, function) }
    SourceMap: fn source_map(db, function) -> SourceMap {
        function.text_hash(db);
        SourceMap { tokens: db.source(function).0.dialect().tokens(&text(db, function)).into() }
    }
    Cfg: fn cfg(db, function) -> Cfg { Cfg::new(body(db, function)) }
    PostDominators: fn post_dominators(db, function) -> DominatorTree { cfg(db, function).post_dominators(body(db, function)) }
    Loops: fn loops(db, function) -> Loops { Loops::new(body(db, function), cfg(db, function)) }
    Probabilities: fn probabilities(db, function) -> Probabilities {
        control::probabilities(body(db, function), cfg(db, function), loops(db, function))
    }
    Frequencies: fn frequencies(db, function) -> Frequencies {
        control::frequencies(body(db, function), cfg(db, function), loops(db, function), probabilities(db, function))
    }
    DefUse: fn def_use(db, function) -> DefUse { irdb_analysis::def_use::def_use(body(db, function)) }
    Liveness: fn liveness(db, function) -> Liveness {
        irdb_analysis::liveness::liveness(body(db, function), cfg(db, function), def_use(db, function))
    }
    Memory: fn memory(db, function) -> Memory { Memory::new(body(db, function), cfg(db, function)) }
    EscapeGraph: fn escape_graph(db, function) -> Graph {
        Graph::new(body(db, function), cfg(db, function), memory(db, function), Sources::ParamsAndObjects)
    }
    Costs: fn costs(db, function) -> Vec<Site> { irdb_analysis::costs::sites(body(db, function), frequencies(db, function)) }
    Ownership: fn ownership_summary(db, function) -> Summary { ownership(db, function).summary() }
    Candidates: fn sroa_candidates(db, function) -> Candidates {
        irdb_analysis::sroa::candidates(body(db, function), cfg(db, function), memory(db, function))
    }
}

/// A function's text. The caller must already depend on [`shape`] or on the text's hash.
pub(crate) fn text(db: &Db, function: Function) -> Cow<'_, [u8]> {
    db.source(function).1.read().unwrap_or_else(|error| error.throw())
}

#[salsa::tracked(returns(ref))]
fn outline(queries: &dyn Queries, function: Function) -> Outline {
    let db = queries.db();
    db.observe("outline", function);
    function.text_hash(db);
    let mut outline = db.source(function).0.dialect().outline(&text(db, function));
    outline.mentions.shrink_to_fit();
    outline
}

/// A hash of all that lowering reads. An edit that leaves it unchanged goes no further.
#[salsa::tracked(returns(copy))]
pub(crate) fn shape(queries: &dyn Queries, function: Function) -> u128 {
    let db = queries.db();
    db.observe("shape", function);
    function.declarations(db).revision(db);
    let (outline, (file, _)) = (outline(db, function), db.source(function));
    let (reader, module) = (&file.symbols.reader, file.module());
    let meanings = outline
        .mentions
        .iter()
        .map(|&key| reader.meaning_hash(key, &module))
        .chain([reader.settings_hash()]);
    xxh3_128(
        &meanings
            .flat_map(u64::to_le_bytes)
            .chain(outline.tokens_hash.to_le_bytes())
            .collect::<Vec<u8>>(),
    )
}

fn lower(db: &Db, function: Function) -> Body {
    if db.lifetime == Lifetime::Lasting {
        shape(db, function);
    }
    let ((file, segment), totals) = (db.source(function), &db.world.totals);
    let period = totals.period.load(Relaxed);
    if segment.lowered_in.swap(period, Relaxed) != period {
        totals.analysed.fetch_add(1, Relaxed);
    }
    file.symbols.reader.lower(&text(db, function), &file.module())
}

/// Whether the body has a control-flow graph to compute facts on.
pub(crate) fn has_graph(body: &Body) -> bool {
    body.is_parsed() && body.problems.iter().all(|problem| problem.code != Code::UndefinedBlock)
}

pub(crate) fn ownership(db: &Db, function: Function) -> Context<'_> {
    Context::new(body(db, function), cfg(db, function), def_use(db, function))
}

/// Small, and never evicted, so that an edit elsewhere is answered without lowering again.
#[salsa::tracked(returns(deref))]
pub(crate) fn errors(queries: &dyn Queries, function: Function) -> Vec<Problem> {
    let db = queries.db();
    db.observe("errors", function);
    let body = body(db, function);
    // Later checks would only trip over the same mistake.
    if !body.problems.is_empty() {
        return body.problems.clone();
    }
    let problems = irdb_analysis::verify::undominated_uses(body, cfg(db, function));
    if problems.is_empty() && body.places == Places::Paths {
        ownership(db, function).errors()
    } else {
        problems
    }
}

#[salsa::tracked(returns(copy))]
pub(crate) fn has_ownership(queries: &dyn Queries, function: Function) -> bool {
    body(queries.db(), function).traits.contains(Traits::HAS_OWNERSHIP)
}

/// Warnings and notes, for a function without errors.
#[salsa::tracked(returns(deref))]
pub(crate) fn lints(queries: &dyn Queries, function: Function) -> Vec<Problem> {
    let db = queries.db();
    db.observe("lints", function);
    if !errors(db, function).is_empty() {
        return Vec::new();
    }
    let body = body(db, function);
    let uses = || def_use(db, function);
    let mut problems =
        irdb_analysis::lints::lints(body, cfg(db, function), memory(db, function), uses);
    problems.extend(body.warnings.iter().cloned());
    problems
}
