//! The [call graph](crate::calls) among some files, in dense tables, as a ranking walks it both ways.

use std::sync::Arc;

use irdb_analysis::digest::{Call, Digest};
use irdb_ir::{Lists, Run, SymbolKey, Table, id_type};
use irdb_store::Store;
use rustc_hash::FxHashMap;

use crate::calls::{self, Calls, Local, LocalSummary, Outside, Route};
use crate::summaries::reaches::{self, Event};
use crate::workers::ScratchPool;
use crate::{FileId, FunctionId, Result};

/// So many functions share a scratch database.
const BATCH_FUNCTIONS: usize = 128;

id_type! {
    /// A function's place in the order of the program's text.
    pub(crate) Vertex
}

id_type! {
    /// An [`Edge`]. They are in the order of their calls.
    pub(crate) Link
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Callee {
    Defined(Vertex),
    Outside(SymbolKey),
    /// The instruction allocates, and calls nothing.
    None,
}

#[derive(Clone, Copy)]
pub(crate) struct Edge {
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
pub(crate) enum Role {
    None,
    /// It allocates, in code that irdb does not look into.
    Allocates,
    /// It allocates if this function does.
    Enters(Vertex),
}

pub(crate) type Sizes = Table<Link, Option<u64>>;

#[derive(Default)]
pub(crate) struct Graph {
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
    pub fn new(store: &Store, files: &[FileId], pool: ScratchPool<'_>) -> Result<Graph> {
        let mut files =
            files.iter().map(|&id| Ok((store.file(id)?, id))).collect::<Result<Vec<_>>>()?;
        files.sort_by_key(|&(file, id)| (&file.name, id));
        files.dedup_by_key(|&mut (_, id)| id);
        let mut graph = Graph::default();
        for (file, id) in files {
            for segment in file.last_definitions() {
                let function = FunctionId { file: id, segment };
                graph.vertices.insert(function, graph.functions.push(function));
                graph.text_hashes.push(file.segments[segment].hash);
            }
        }
        let functions = graph.functions.values();
        graph.summaries = pool.map(functions, 16, |db, &it| Ok(db.evaluate(&Local, it)))?.into();
        let vertices: Vec<Vertex> = graph.functions.ids().collect();
        let lists = pool.map(&vertices, BATCH_FUNCTIONS, |db, &caller| {
            let function = graph.functions[caller];
            let mut edges = Vec::new();
            let mut outside = Vec::new();
            for calls::Edge { call, callee, route, share } in
                db.evaluate(&Calls::All, function).edges()
            {
                let callee = match callee {
                    None => Callee::None,
                    Some(calls::Callee::Defined(id))
                        if let Some(&vertex) = graph.vertices.get(&id)
                            && !db.world.ignores_callees =>
                    {
                        Callee::Defined(vertex)
                    }
                    Some(other) => {
                        outside.push((db.symbol_key(other), db.outside(function, other)));
                        Callee::Outside(db.symbol_key(other))
                    }
                };
                edges.push(Edge { caller, call, callee, share, route });
            }
            Ok((edges, outside))
        })?;
        let mut edges = Vec::new();
        for (own, outside) in lists {
            graph.outgoing.push(Run::new(edges.len()..edges.len() + own.len()));
            edges.extend(own);
            graph.outside.extend(outside);
        }
        graph.edges = edges.into();
        let arrivals = graph.edges.iter().filter_map(|(link, edge)| match edge.callee {
            Callee::Defined(callee) => Some((callee, link)),
            _ => None,
        });
        graph.incoming = Lists::group(graph.functions.len(), arrivals);
        Ok(graph)
    }

    /// What each call has to do with an event, and the size that it gives for that.
    pub fn roles(
        &self,
        event: &impl Event,
        pool: ScratchPool<'_>,
    ) -> Result<(Table<Link, Role>, Sizes)> {
        let lists =
            pool.map(self.functions.values(), BATCH_FUNCTIONS, |db, &it| Ok(event.roles(db, it)))?;
        let mut roles = Table::default();
        let mut sizes = Table::default();
        for role in lists.into_iter().flatten() {
            let (role, bytes) = match role {
                reaches::Role::None => (Role::None, None),
                reaches::Role::Source { bytes } => (Role::Allocates, bytes),
                reaches::Role::Enters { callee, bytes } => {
                    (self.vertices.get(&callee).map_or(Role::None, |&it| Role::Enters(it)), bytes)
                }
            };
            roles.push(role);
            sizes.push(bytes);
        }
        Ok((roles, sizes))
    }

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
                let (file, segment) = store.function(self.functions[vertex])?;
                segment.function().map_or(String::new(), |symbol| file.readable_name(symbol))
            }
            Callee::Outside(name) => {
                self.outside.get(&name).map_or(String::new(), |outside| outside.readable.clone())
            }
            Callee::None => String::new(),
        })
    }
}
