//! The queries whose results count against the budget.

use irdb_analysis::control::{self, Cfg, DominatorTree, Frequencies, Loops, Probabilities};
use irdb_analysis::costs::Site;
use irdb_analysis::def_use::DefUse;
use irdb_analysis::escape::{Graph, Sources};
use irdb_analysis::liveness::Liveness;
use irdb_analysis::memory::{Chains, Memory, Writtenness};
use irdb_analysis::ownership::Summary;
use irdb_analysis::sroa::Candidates;
use irdb_ir::{Body, ConstantKind, FunctionText, SourceMap, SymbolKey, Syntax, ValueId};
use rustc_hash::FxHashSet;
use salsa::Database as _;

use super::{
    Db, FunctionInput, Lifetime, Queries, custom, lower, lower_and_keep_text, ownership, spelling,
    text,
};
use crate::FunctionId;
use crate::budget::{Account, Held};
use crate::reasons::EscapeReasons;

/// Declares each query, and a variant of [`Evictable`] for it. Salsa evicts by count and
/// [`Evictable::keep`] sets the counts, so the capacity here only switches eviction on.
macro_rules! evictable {
    ($(
        $(#[$doc:meta])*
        $variant:ident: fn $name:ident($db:ident, $function:ident) -> $result:ty $body:block
    )*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Evictable {
            /// All of users' queries.
            Custom,
            $($variant),*
        }

        impl Evictable {
            pub const ALL: &[Evictable] = &[Evictable::Custom, $(Evictable::$variant),*];

            fn set_capacity(self, db: &mut Db, capacity: usize) {
                match self {
                    Evictable::Custom => custom::set_capacity(db, capacity),
                    $(Evictable::$variant => $name::set_lru_capacity(db, capacity),)*
                }
            }

            /// Gives the query its empty result for an input that stands for no function.
            fn touch(self, db: &Db, placeholder: FunctionInput) {
                match self {
                    Evictable::Custom => custom::touch_placeholder(db),
                    $(Evictable::$variant => _ = $name(db, placeholder),)*
                }
            }
        }

        $(
            $(#[$doc])*
            #[salsa::tracked(returns(deref), lru = 4_000_000_000)]
            pub(crate) fn $name(queries: &dyn Queries, $function: FunctionInput) -> Held<$result> {
                let $db = queries.db();
                if $db.is_placeholder($function) {
                    return Held::placeholder();
                }
                $db.observe(stringify!($name), $function);
                Held::new(&$db.meter, Evictable::$variant.account(), $function, $body)
            }
        )*
    };
}

impl Evictable {
    pub fn account(self) -> Account {
        Account(self as usize)
    }

    /// Makes the next eviction keep this many results, the most recently used.
    ///
    /// Salsa reads a capacity of zero as no limit. So an empty placeholder is made the most recent
    /// result, and takes up one place.
    pub fn keep(self, db: &mut Db, count: usize) {
        self.touch(db, db.placeholder());
        self.set_capacity(db, count.saturating_add(1));
    }
}

/// Frees the results of functions that are gone. Salsa cannot be asked to drop a given result, but
/// it drops one that another replaces. So each is asked for again, once its input is a placeholder.
pub(crate) fn release(db: &mut Db, functions: &FxHashSet<FunctionInput>) {
    if functions.is_empty() {
        return;
    }
    let holders = db.meter.holders();
    for &function in functions {
        db.turn_into_placeholder(function);
    }
    for (account, function) in holders {
        if functions.contains(&function) {
            Evictable::ALL[account.0].touch(db, function);
        }
    }
    for question in db.take_questions(functions) {
        custom::touch(db, question);
    }
    db.trigger_lru_eviction();
}

evictable! {
    Body: fn body(db, function) -> Body {
        match db.lifetime {
            Lifetime::Lasting => lower(db, function),
            Lifetime::Passing => lower_and_keep_text(db, function),
        }
    }
    SourceMap: fn source_map(db, function) -> SourceMap {
        function.text_hash(db);
        tokenize(db, function, &text(db, function))
    }
    Syntax: fn syntax(db, function) -> Syntax {
        read_syntax(db, function)
    }
    /// The names in the function that the program defines a function for, sorted.
    DefinedGlobals: fn defined_globals(db, function) -> Vec<(SymbolKey, FunctionId)> {
        find_defined_globals(db, function)
    }
    Cfg: fn cfg(db, function) -> Cfg {
        Cfg::new(body(db, function))
    }
    PostDominators: fn post_dominators(db, function) -> DominatorTree {
        cfg(db, function).post_dominators(body(db, function))
    }
    Loops: fn loops(db, function) -> Loops {
        Loops::new(body(db, function), cfg(db, function))
    }
    Probabilities: fn probabilities(db, function) -> Probabilities {
        control::probabilities(body(db, function), cfg(db, function), loops(db, function))
    }
    Frequencies: fn frequencies(db, function) -> Frequencies {
        let branches = probabilities(db, function);
        control::frequencies(body(db, function), cfg(db, function), loops(db, function), branches)
    }
    DefUse: fn def_use(db, function) -> DefUse {
        irdb_analysis::def_use::def_use(body(db, function))
    }
    Liveness: fn liveness(db, function) -> Liveness {
        let uses = def_use(db, function);
        irdb_analysis::liveness::liveness(body(db, function), cfg(db, function), uses)
    }
    Memory: fn memory(db, function) -> Memory {
        Memory::new(body(db, function), cfg(db, function))
    }
    Writtenness: fn writtenness(db, function) -> Writtenness {
        memory(db, function).writtenness()
    }
    Chains: fn chains(db, function) -> Chains {
        Chains::new(body(db, function), memory(db, function))
    }
    EscapeGraph: fn escape_graph(db, function) -> Graph {
        let memory = memory(db, function);
        Graph::new(body(db, function), cfg(db, function), memory, Sources::ParamsAndObjects)
    }
    /// Callees are solved outside salsa, so this runs again after any edit to the program. What
    /// depends on it runs again only if a reason differs.
    EscapeReasons: fn escape_reasons(db, function) -> EscapeReasons {
        db.program(function).edits(db);
        EscapeReasons::new(db, function.id(db), escape_graph(db, function))
    }
    /// The verdicts alone, sorted. They outlast an edit that only moves a callee's instructions.
    Escaping: fn escaping(db, function) -> Vec<ValueId> {
        escape_reasons(db, function).values().collect()
    }
    Costs: fn costs(db, function) -> Vec<Site> {
        irdb_analysis::costs::sites(body(db, function), frequencies(db, function))
    }
    Ownership: fn ownership_summary(db, function) -> Summary {
        ownership(db, function).summary()
    }
    Candidates: fn sroa_candidates(db, function) -> Candidates {
        irdb_analysis::sroa::candidates(body(db, function), cfg(db, function), memory(db, function))
    }
}

fn tokenize(db: &Db, function: FunctionInput, text: &[u8]) -> SourceMap {
    SourceMap { tokens: db.source(function).0.dialect().tokens(text).into() }
}

fn read_syntax(db: &Db, function: FunctionInput) -> Syntax {
    if db.lifetime == Lifetime::Lasting {
        spelling(db, function);
    }
    let file = db.source(function).0;
    let text = text(db, function);
    // The memoized map would make this depend on comments and white space.
    let map = tokenize(db, function, &text);
    file.symbols.reader.syntax(FunctionText { text: &text, map: &map }, &file.module())
}

fn find_defined_globals(db: &Db, function: FunctionInput) -> Vec<(SymbolKey, FunctionId)> {
    db.program(function).links(db);
    let file = function.id(db).file;
    let mut found = Vec::new();
    for constant in syntax(db, function).values.values().iter().filter_map(|value| value.constant) {
        if let ConstantKind::Global { key, .. } = constant.kind
            && let Some(callee) = db.world.store.resolve(file, key)
        {
            found.push((key, callee));
        }
    }
    found.sort_unstable();
    found.dedup();
    found.shrink_to_fit();
    found
}
