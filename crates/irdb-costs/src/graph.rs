//! The call graph among some files, in dense tables, as a ranking walks it both ways.

use std::sync::Arc;

use irdb_analysis::calls::{LocalSummary, Route};
use irdb_analysis::digest::{Call, Digest};
use irdb_ir::{Lists, Run, SymbolKey, Table, id_type};
use irdb_store::{Error, FunctionId, Outside, Result, Store};
use rustc_hash::FxHashMap;

/// Keeps sums and products finite.
pub const MAX_RUNS: f64 = 1e100;

id_type! {
    /// A function's place in the order of the program's text.
    pub Vertex
}

id_type! {
    /// An [`Edge`]. They are in the order of their calls.
    pub Link
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Callee {
    Defined(Vertex),
    Outside(SymbolKey),
    /// The instruction allocates, and calls nothing.
    None,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub caller: Vertex,
    /// Its place in the caller's [`Digest::calls`].
    pub call: u32,
    pub callee: Callee,
    /// The part of the call's runs that go to this target.
    pub share: f32,
    pub route: Route,
}

/// What a call has to do with allocation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    None,
    /// It allocates, in code that irdb does not look into.
    Allocates,
    /// It allocates if this function does.
    Enters(Vertex),
}

pub type Sizes = Table<Link, Option<u64>>;

#[derive(Default)]
pub struct Graph {
    pub functions: Table<Vertex, FunctionId>,
    pub vertices: FxHashMap<FunctionId, Vertex>,
    pub summaries: Table<Vertex, Arc<LocalSummary>>,
    /// The byte offsets in a summary hold for this text alone.
    pub text_hashes: Table<Vertex, u64>,
    pub edges: Table<Link, Edge>,
    pub outgoing: Table<Vertex, Run<Link>>,
    pub incoming: Lists<Vertex, Link>,
    pub outside: FxHashMap<SymbolKey, Arc<Outside>>,
}

impl Graph {
    pub fn digest(&self, function: Vertex) -> &Digest {
        &self.summaries[function].digest
    }

    pub fn call(&self, link: Link) -> &Call {
        let edge = &self.edges[link];
        &self.digest(edge.caller).calls[edge.call as usize]
    }

    /// A function's edges, in a group for each call.
    pub fn calls_of(&self, function: Vertex) -> impl Iterator<Item = Run<Link>> {
        let all = self.outgoing[function];
        let mut end = all.range().start;
        self.edges[all].chunk_by(|one, next| one.call == next.call).map(move |same| {
            end += same.len();
            Run::new(end - same.len()..end)
        })
    }

    /// Every function that is defined or called.
    pub fn callees(&self) -> Vec<Callee> {
        let defined = self.functions.ids().map(Callee::Defined);
        defined.chain(self.outside.keys().map(|&name| Callee::Outside(name))).collect()
    }

    pub fn key(&self, store: &Store, callee: Callee) -> Result<SymbolKey> {
        Ok(match callee {
            Callee::Defined(vertex) => {
                store.function(self.functions[vertex])?.1.piece.symbols[0].key
            }
            Callee::Outside(name) => name,
            Callee::None => SymbolKey::from_bits(0),
        })
    }

    pub fn symbol<'a>(&'a self, store: &'a Store, callee: Callee) -> Result<&'a str> {
        Ok(match callee {
            Callee::Defined(vertex) => store.function(self.functions[vertex])?.1.function_name(),
            Callee::Outside(name) => self.outside.get(&name).map_or("", |outside| &outside.symbol),
            Callee::None => "",
        })
    }

    /// A callee's name for people.
    pub fn readable(&self, store: &Store, callee: Callee) -> Result<String> {
        Ok(match callee {
            Callee::Defined(vertex) => {
                let FunctionId { file, segment } = self.functions[vertex];
                let file = store.unpinned(file)?;
                let segment = file.segments.get(segment).ok_or(Error::Stale)?;
                segment.function().map_or(String::new(), |symbol| file.readable_name(symbol))
            }
            Callee::Outside(name) => {
                self.outside.get(&name).map_or(String::new(), |outside| outside.readable.clone())
            }
            Callee::None => String::new(),
        })
    }
}

/// How often a call goes to this target, for each call of its function.
pub fn frequency(graph: &Graph, link: Link) -> f64 {
    graph.call(link).frequency.min(MAX_RUNS) * f64::from(graph.edges[link].share)
}
