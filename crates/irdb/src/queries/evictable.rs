//! The salsa queries, whose results count against the budget.

use irdb_analysis::control::{self, Cfg, DominatorTree, Frequencies, Loops, Probabilities};
use irdb_analysis::costs::Site;
use irdb_analysis::def_use::DefUse;
use irdb_analysis::escape::{Graph, Sources};
use irdb_analysis::liveness::Liveness;
use irdb_analysis::memory::{Chains, Memory, Pointers, Writtenness};
use irdb_analysis::ownership::Summary;
use irdb_analysis::sroa::Candidates;
use irdb_analysis::sroa::address_uses::AddressUses;
use irdb_analysis::{paths, verify};
use irdb_ir::{
    Body, ConstantKind, FunctionText, InstId, Problem, SourceMap, SymbolKey, Syntax, ValueId,
};
use rustc_hash::FxHashSet;
use salsa::Database as _;

use super::{Db, Fingerprint, FunctionInput, Queries, lower, ownership, text};
use crate::budget::{Account, Held};
use crate::engine::Input;
use crate::handles::DebugLocations;
use crate::reasons::{self, EscapeReasons};
use crate::{Function, FunctionId, StructField};

/// Declares each query, and a variant of [`Evictable`] for it. Salsa evicts by count and
/// [`Evictable::keep`] sets the counts, so the capacity here only switches eviction on.
macro_rules! evictable {
    ($(
        $(#[$doc:meta])*
        $variant:ident: fn $name:ident($db:ident, $function:ident) -> $result:ty $body:block
    )*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Evictable {
            $($variant),*
        }

        impl Evictable {
            pub const ALL: &[Evictable] = &[$(Evictable::$variant),*];

            /// Gives the query its empty result for an input that stands for no function.
            fn touch(self, db: &Db, placeholder: FunctionInput) {
                match self {
                    $(Evictable::$variant => _ = tracked::$name(db, placeholder),)*
                }
            }
        }

        struct Compute;

        impl Compute {
            $(fn $name($db: &Db, $function: FunctionInput) -> $result $body)*
        }

        mod tracked {
            use super::*;

            pub(super) fn set_capacity(query: Evictable, db: &mut Db, capacity: usize) {
                match query {
                    $(Evictable::$variant => $name::set_lru_capacity(db, capacity),)*
                }
            }

            $(
                #[salsa::tracked(returns(ref), lru = 4_000_000_000)]
                pub(super) fn $name(queries: &dyn Queries, $function: FunctionInput) -> Held<$result> {
                    let $db = queries.db();
                    if $db.is_placeholder($function) {
                        return Held::placeholder();
                    }
                    $db.observe(stringify!($name), Some($function.id($db)));
                    let account = Evictable::$variant.account();
                    Held::compute($db, account, $function, || Compute::$name($db, $function))
                }
            )*
        }

        $(
            $(#[$doc])*
            pub(crate) fn $name(db: &Db, function: FunctionInput) -> &$result {
                tracked::$name(db, function).read(db)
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
        tracked::set_capacity(self, db, count.saturating_add(1));
    }
}

/// Frees the results of functions that are gone. Salsa cannot be asked to drop a given result, but
/// it drops one that another replaces. So each is asked for again, once its input is a placeholder.
pub(crate) fn release(db: &mut Db, functions: &[FunctionId]) {
    let functions: FxHashSet<FunctionInput> = db.remove_functions(functions);
    if functions.is_empty() {
        return;
    }
    for (account, function) in db.meter.holders() {
        if functions.contains(&function) {
            Evictable::ALL[account.0].touch(db, function);
        }
    }
    db.trigger_lru_eviction();
}

evictable! {
    Body: fn body(db, function) -> Body {
        lower(db, function)
    }
    Errors: fn errors(db, function) -> Vec<Problem> {
        let body = body(db, function);
        // Later checks would only trip over the same mistake.
        if body.problems.is_empty() {
            verify::flow_errors(body, cfg(db, function), || def_use(db, function))
        } else {
            body.problems.clone()
        }
    }
    SourceMap: fn source_map(db, function) -> SourceMap {
        db.depend(Input::Text(function.id(db)));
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
    Pointers: fn pointers(db, function) -> Pointers {
        Pointers::new(body(db, function), syntax(db, function), cfg(db, function), memory(db, function))
    }
    TaggedFields: fn tagged_fields(db, function) -> Vec<(InstId, StructField)> {
        Function::new(db, function).find_tagged_fields()
    }
    DebugLocations: fn debug_locations(db, function) -> DebugLocations {
        DebugLocations::of(Function::new(db, function))
    }
    EscapeGraph: fn escape_graph(db, function) -> Graph {
        let memory = memory(db, function);
        Graph::new(body(db, function), cfg(db, function), memory, Sources::ParamsAndObjects)
    }
    EscapeReasons: fn escape_reasons(db, function) -> EscapeReasons {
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
    /// Whether def-use chains alone show that following its paths would find nothing.
    PlainlySound: fn is_plainly_sound(db, function) -> bool {
        paths::is_plainly_sound(body(db, function), memory(db, function), writtenness(db, function))
    }
    /// What a function does with each parameter. It is empty for one that cannot be inlined.
    ParameterUses: fn parameter_uses(db, function) -> Vec<AddressUses> {
        reasons::parameter_uses(db, function)
    }
    CallsSetjmp: fn calls_setjmp(db, function) -> bool {
        reasons::calls_setjmp(body(db, function))
    }
    /// Memoized, because it reads the whole text and each of a function's costs may ask.
    PastOptimizer: fn is_past_optimizer(db, function) -> bool {
        db.depend(Input::Text(function.id(db)));
        db.source(function).0.dialect().library().is_past_optimizer(&text(db, function))
    }
}

fn tokenize(db: &Db, function: FunctionInput, text: &[u8]) -> SourceMap {
    SourceMap { tokens: db.source(function).0.dialect().tokens(text).into() }
}

fn read_syntax(db: &Db, function: FunctionInput) -> Syntax {
    db.depend_on_code(function.id(db), Fingerprint::Syntax);
    let file = db.source(function).0;
    let text = text(db, function);
    // The memoized map would make this depend on comments and white space.
    let map = tokenize(db, function, &text);
    file.symbols.reader.syntax(FunctionText { text: &text, map: &map }, &file.module())
}

fn find_defined_globals(db: &Db, function: FunctionInput) -> Vec<(SymbolKey, FunctionId)> {
    let file = function.id(db).file;
    let mut found = Vec::new();
    for constant in syntax(db, function).values.values().iter().filter_map(|value| value.constant) {
        if let ConstantKind::Global { key, .. } = constant.kind
            && let Some(callee) = db.resolve(file, key)
        {
            found.push((key, callee));
        }
    }
    found.sort_unstable();
    found.dedup();
    found.shrink_to_fit();
    found
}
