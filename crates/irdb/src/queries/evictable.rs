//! The salsa queries, whose results count against the budget.

use irdb_analysis::control::{self, Cfg, DominatorTree, Frequencies, Loops, Probabilities};
use irdb_analysis::costs::Site;
use irdb_analysis::def_use::DefUse;
use irdb_analysis::escape::{Graph, Sources};
use irdb_analysis::liveness::Liveness;
use irdb_analysis::memory::{Chains, Memory, Pointers, Writtenness};
use irdb_analysis::ownership::Summary;
use irdb_analysis::sroa::Candidates;
use irdb_analysis::{paths, verify};
use irdb_ir::{Body, ConstantKind, FunctionText, Problem, SourceMap, SymbolKey, Syntax};

use super::{Db, Fingerprint, FunctionInput, lower, ownership, text};
use crate::FunctionId;
use crate::engine::{Input, evictable};

evictable! {
    fn body(db, function) -> Body {
        lower(db, function)
    }
    fn errors(db, function) -> Vec<Problem> {
        let body = body(db, function);
        // Later checks would only trip over the same mistake.
        if body.problems.is_empty() {
            verify::flow_errors(body, cfg(db, function), || def_use(db, function))
        } else {
            body.problems.clone()
        }
    }
    fn source_map(db, function) -> SourceMap {
        db.depend(Input::Text(function.id(db)));
        tokenize(db, function, &text(db, function))
    }
    fn syntax(db, function) -> Syntax {
        read_syntax(db, function)
    }
    /// The names in the function that the program defines a function for, sorted.
    fn defined_globals(db, function) -> Vec<(SymbolKey, FunctionId)> {
        find_defined_globals(db, function)
    }
    fn cfg(db, function) -> Cfg {
        Cfg::new(body(db, function))
    }
    fn post_dominators(db, function) -> DominatorTree {
        cfg(db, function).post_dominators(body(db, function))
    }
    fn loops(db, function) -> Loops {
        Loops::new(body(db, function), cfg(db, function))
    }
    fn probabilities(db, function) -> Probabilities {
        control::probabilities(body(db, function), cfg(db, function), loops(db, function))
    }
    fn frequencies(db, function) -> Frequencies {
        let branches = probabilities(db, function);
        control::frequencies(body(db, function), cfg(db, function), loops(db, function), branches)
    }
    fn def_use(db, function) -> DefUse {
        irdb_analysis::def_use::def_use(body(db, function))
    }
    fn liveness(db, function) -> Liveness {
        let uses = def_use(db, function);
        irdb_analysis::liveness::liveness(body(db, function), cfg(db, function), uses)
    }
    fn memory(db, function) -> Memory {
        Memory::new(body(db, function), cfg(db, function))
    }
    fn writtenness(db, function) -> Writtenness {
        memory(db, function).writtenness()
    }
    fn chains(db, function) -> Chains {
        Chains::new(body(db, function), memory(db, function))
    }
    fn pointers(db, function) -> Pointers {
        Pointers::new(body(db, function), syntax(db, function), cfg(db, function), memory(db, function))
    }
    fn escape_graph(db, function) -> Graph {
        let memory = memory(db, function);
        Graph::new(body(db, function), cfg(db, function), memory, Sources::ParamsAndObjects)
    }
    fn costs(db, function) -> Vec<Site> {
        irdb_analysis::costs::sites(body(db, function), frequencies(db, function))
    }
    fn ownership_summary(db, function) -> Summary {
        ownership(db, function).summary()
    }
    fn sroa_candidates(db, function) -> Candidates {
        irdb_analysis::sroa::candidates(body(db, function), cfg(db, function), memory(db, function))
    }
    /// Whether def-use chains alone show that following its paths would find nothing.
    fn is_plainly_sound(db, function) -> bool {
        paths::is_plainly_sound(body(db, function), memory(db, function), writtenness(db, function))
    }
    /// Memoized, because it reads the whole text and each of a function's costs may ask.
    fn is_past_optimizer(db, function) -> bool {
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
