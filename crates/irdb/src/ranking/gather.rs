//! Asks the database for the call graph, and for what each call has to do with allocation.

use std::sync::Arc;

use irdb_costs::graph::{Callee, Edge, Graph, Link, Role, Sizes, Vertex};
use irdb_costs::heap::{Heap, find_named};
use irdb_costs::scope::Owner;
use irdb_ir::{Lists, Run, SymbolKey, Table};
use irdb_store::{Outside, Store};

use super::CostOptions;
use crate::calls::{self, Calls, Local};
use crate::queries::Db;
use crate::summaries::allocators::Allocators;
use crate::summaries::panics::Panics;
use crate::summaries::reaches::{self, Event};
use crate::workers::ScratchPool;
use crate::{FileId, FunctionId, Result};

/// So many functions share a scratch database.
const BATCH_FUNCTIONS: usize = 128;
/// The lists of so many are held at once, before they join the dense tables.
const WAVE_FUNCTIONS: usize = 16384;

pub(super) fn graph(store: &Store, files: &[FileId], pool: ScratchPool<'_>) -> Result<Graph> {
    let mut files =
        files.iter().map(|&id| Ok((&store.entry(id)?.name, id))).collect::<Result<Vec<_>>>()?;
    files.sort_unstable();
    files.dedup();
    let mut graph = Graph::default();
    for (_, id) in files {
        let file = store.unpinned(id)?;
        for segment in file.last_definitions() {
            let function = FunctionId { file: id, segment };
            graph.vertices.insert(function, graph.functions.push(function));
            graph.text_hashes.push(file.segments[segment].hash);
        }
    }
    let vertices: Vec<Vertex> = graph.functions.ids().collect();
    for wave in vertices.chunks(WAVE_FUNCTIONS) {
        for calls in pool.map(wave, BATCH_FUNCTIONS, |db, &it| Ok(calls_of(db, &graph, it)))? {
            let start = graph.edges.len();
            graph.outgoing.push(Run::new(start..start + calls.edges.len()));
            for edge in calls.edges {
                graph.edges.push(edge);
            }
            graph.outside.extend(calls.outside);
        }
    }
    let arrivals = graph.edges.iter().filter_map(|(link, edge)| match edge.callee {
        Callee::Defined(callee) => Some((callee, link)),
        _ => None,
    });
    graph.incoming = Lists::group(graph.functions.len(), arrivals);
    // These come last, so that they are not held while the targets of pointers are solved.
    let functions = graph.functions.values();
    graph.summaries = pool.map(functions, 16, |db, &it| Ok(db.evaluate(&Local, it)))?.into();
    Ok(graph)
}

struct CallsOf {
    edges: Vec<Edge>,
    outside: Vec<(SymbolKey, Arc<Outside>)>,
}

fn calls_of(db: &Db, graph: &Graph, caller: Vertex) -> CallsOf {
    let function = graph.functions[caller];
    let mut edges = Vec::new();
    let mut outside = Vec::new();
    for calls::Edge { call, callee, route, share } in db.evaluate(&Calls::All, function).edges() {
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
    CallsOf { edges, outside }
}

pub(super) fn heap(
    store: &Store,
    graph: &Graph,
    owner: &Owner,
    options: &CostOptions,
    pool: ScratchPool<'_>,
) -> Result<Heap> {
    if options.panics {
        let roles = roles(graph, &Panics, pool)?;
        let none = |functions: &[Vertex]| Ok(vec![false; functions.len()]);
        return Heap::new(store, graph, owner, roles, &[], none, pool.workers);
    }
    let names = &options.allocators;
    let allocators = Allocators { named: find_named(store, graph, names, pool.workers)?.into() };
    let roles = roles(graph, &allocators, pool)?;
    let are_allocators = |functions: &[Vertex]| {
        pool.map(functions, 256, |db, &it| Ok(allocators.is_allocator(db, graph.functions[it])))
    };
    Heap::new(store, graph, owner, roles, names, are_allocators, pool.workers)
}

/// What each call has to do with an event, and the size that it gives for that.
fn roles(
    graph: &Graph,
    event: &impl Event,
    pool: ScratchPool<'_>,
) -> Result<(Table<Link, Role>, Sizes)> {
    let mut roles = Table::default();
    let mut sizes = Table::default();
    for wave in graph.functions.values().chunks(WAVE_FUNCTIONS) {
        let lists = pool.map(wave, BATCH_FUNCTIONS, |db, &it| Ok(event.roles(db, it)))?;
        for role in lists.into_iter().flatten() {
            let (role, bytes) = match role {
                reaches::Role::None => (Role::None, None),
                reaches::Role::Source { bytes } => (Role::Allocates, bytes),
                reaches::Role::Enters { callee, bytes } => {
                    (graph.vertices.get(&callee).map_or(Role::None, |&it| Role::Enters(it)), bytes)
                }
            };
            roles.push(role);
            sizes.push(bytes);
        }
    }
    Ok((roles, sizes))
}
