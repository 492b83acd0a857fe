//! The call graph as the summaries give it: one edge for each call and target.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use irdb_analysis::digest::{Call, Digest, Ending, Target};
use irdb_ir::{Framing, Id, Lists, Meaning, Model, Run, SymbolKey, Table, id_type};
use rustc_hash::FxHashMap;

use super::{Summary, Workers};
use crate::budget::Kept;
use crate::queries::World;
use crate::store::{File, Store};
use crate::targets;
use crate::{FileId, FunctionId, Result};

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
    /// Whether it is made for more than a panic, a throw or an abort.
    pub counts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Direct,
    Pointer,
    /// The function that is named has no IR, and calls this one.
    Callback,
}

/// A function without a body.
pub(crate) struct Outside {
    pub symbol: String,
    pub readable: String,
    pub model: Option<Model>,
}

#[derive(Default)]
pub(crate) struct Graph {
    pub functions: Table<Vertex, FunctionId>,
    pub vertices: FxHashMap<FunctionId, Vertex>,
    pub summaries: Table<Vertex, Arc<Kept<Summary>>>,
    pub edges: Table<Link, Edge>,
    pub outgoing: Table<Vertex, Run<Link>>,
    pub incoming: Lists<Vertex, Link>,
    pub outside: FxHashMap<SymbolKey, Outside>,
    /// The defined functions that the user has given a model.
    pub stated: FxHashMap<Vertex, Model>,
    /// The functions that can only panic, throw or abort.
    pub fails: Table<Vertex, bool>,
}

irdb_ir::footprint!(Graph: functions, vertices, summaries, edges, outgoing, incoming, outside, stated, fails);

/// By the name of their file, and then in text order. A log gives the last dump of each.
pub(super) fn functions_in(store: &Store, files: &[FileId]) -> Result<Vec<FunctionId>> {
    let mut files =
        files.iter().map(|&id| Ok((id, store.file(id)?))).collect::<Result<Vec<_>>>()?;
    files.sort_by_key(|(_, file)| &file.name);
    let mut functions = Vec::new();
    for (id, file) in files {
        for (key, segment) in file.functions() {
            let last = segment.function().and_then(|symbol| file.symbol(symbol.key));
            if file.framing == Framing::Module || last.is_none_or(|(last, _)| last == key) {
                functions.push(FunctionId { file: id, segment: key });
            }
        }
    }
    Ok(functions)
}

impl Graph {
    pub(super) fn new(
        world: &World,
        functions: Vec<FunctionId>,
        summaries: Vec<Arc<Kept<Summary>>>,
        workers: Workers<'_>,
    ) -> Result<Graph> {
        let mut graph = Graph {
            vertices: functions
                .iter()
                .enumerate()
                .map(|(nth, &id)| (id, Vertex::at(nth)))
                .collect(),
            functions: functions.into(),
            summaries: summaries.into(),
            ..Graph::default()
        };
        if !world.store.models.is_empty() {
            for (vertex, &function) in graph.functions.iter() {
                let (file, segment) = world.store.function(function)?;
                let model = segment.function().and_then(|symbol| file.stated_model(symbol.key));
                graph.stated.extend(model.map(|model| (vertex, model)));
            }
        }
        let vertices: Vec<_> = graph.functions.ids().collect();
        let batches: Vec<_> = vertices.chunks(256).collect();
        let direct = workers.map(&batches, |batch| Ok(graph.direct_edges(world, batch)))?;
        graph.set_edges(world, direct.concat())?;
        drop(direct);

        if !world.ignores_callees {
            let indirect = graph.indirect_edges(&world.store)?;
            if !indirect.is_empty() {
                let mut edges = [graph.edges.values(), &indirect].concat();
                edges.sort_by_key(|edge| (edge.caller, edge.call));
                graph.set_edges(world, edges)?;
            }
        }
        graph.find_failures();
        Ok(graph)
    }

    pub fn digest(&self, function: Vertex) -> &Digest {
        &self.summaries[function].digest
    }

    pub fn model(&self, callee: Callee) -> Option<&Model> {
        match callee {
            Callee::Defined(vertex) => self.stated.get(&vertex),
            Callee::Outside(name) => self.outside.get(&name)?.model.as_ref(),
            Callee::None => None,
        }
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

    /// What a call of this name in a file runs.
    pub(super) fn callee(&self, world: &World, file: FileId, name: SymbolKey) -> Callee {
        let defined = if world.ignores_callees { None } else { world.store.resolve(file, name) };
        match defined.and_then(|function| self.vertices.get(&function)) {
            Some(&vertex) => Callee::Defined(vertex),
            None => Callee::Outside(name),
        }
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

    fn direct_edges(&self, world: &World, callers: &[Vertex]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for &caller in callers {
            for (call, nth) in self.digest(caller).calls.iter().zip(0..) {
                let callee = match call.target {
                    Target::Named(name) => self.callee(world, self.functions[caller].file, name),
                    _ if call.own.is_some() => Callee::None,
                    _ => continue,
                };
                let route = Route::Direct;
                edges.push(Edge { caller, call: nth, callee, share: 1.0, route, counts: true });
            }
        }
        edges
    }

    fn indirect_edges(&self, store: &Store) -> Result<Vec<Edge>> {
        let mut programs = FxHashMap::<_, Vec<_>>::default();
        for (vertex, &id) in self.functions.iter() {
            programs
                .entry(store.file(id.file)?.program)
                .or_default()
                .push((id, self.digest(vertex)));
        }
        let mut edges = Vec::new();
        for (program, functions) in programs {
            if !functions.iter().any(|&(id, digest)| targets::has_open_calls(store, id, digest)) {
                continue;
            }
            let mut files = store.programs[&program].files.clone();
            files.sort_by_key(|file| &store.files[file].name);
            let solution = targets::solve(store, &files, &functions)?;
            for (id, digest) in functions {
                for found in solution.of(id) {
                    let (caller, call) = (self.vertices[&id], found.call);
                    let is_named = matches!(digest.calls[call as usize].target, Target::Named(_));
                    let route = if is_named { Route::Callback } else { Route::Pointer };
                    let share = 1.0 / found.targets.len() as f32;
                    for target in found.targets.iter() {
                        let callee = match *target {
                            targets::Callee::Defined(id) => Callee::Defined(self.vertices[&id]),
                            targets::Callee::Outside { name, .. } => Callee::Outside(name),
                        };
                        edges.push(Edge { caller, call, callee, share, route, counts: true });
                    }
                }
            }
        }
        Ok(edges)
    }

    /// The edges must be sorted by their calls.
    fn set_edges(&mut self, world: &World, edges: Vec<Edge>) -> Result<()> {
        self.outgoing = Table::filled(self.functions.len(), Run::default());
        let mut start = 0;
        for same in edges.chunk_by(|one, next| one.caller == next.caller) {
            self.outgoing[same[0].caller] = Run::new(start..start + same.len());
            start += same.len();
        }
        self.edges = edges.into();
        let arrivals = self.edges.iter().filter_map(|(link, edge)| match edge.callee {
            Callee::Defined(callee) => Some((callee, link)),
            _ => None,
        });
        self.incoming = Lists::group(self.functions.len(), arrivals);

        for edge in self.edges.values() {
            if let Callee::Outside(name) = edge.callee
                && let Entry::Vacant(place) = self.outside.entry(name)
            {
                let own = world.store.file(self.functions[edge.caller].file)?;
                // The target of a pointer may be declared only where its address is taken.
                let others = world.store.linked_files(own).iter().map(|id| &world.store.files[id]);
                let declaring =
                    [own].into_iter().chain(others).find(|file| file.symbol(name).is_some());
                let undeclared = self.summaries[edge.caller].undeclared_name(name);
                place.insert(Outside::new(declaring.unwrap_or(own), name, undeclared));
            }
        }
        Ok(())
    }

    /// Finds the functions that only fail, and the calls that are made only on the way there.
    ///
    /// A function fails if all its paths do, or if it is certain to call one that fails, as
    /// `luaL_error` calls `lua_error`. One that hands over to an endless loop does not.
    fn find_failures(&mut self) {
        let vertices = || self.functions.ids();
        let ending = |vertex| self.digest(vertex).ending;
        let mut runs_on = Table::<Vertex, bool>::filled(self.functions.len(), false);
        let mut pending: Vec<_> = vertices().filter(|&it| ending(it) == Ending::RunsOn).collect();
        while let Some(callee) = pending.pop() {
            for caller in self.incoming[callee].iter().map(|&link| self.edges[link].caller) {
                if ending(caller) == Ending::Doomed && !runs_on[caller] {
                    runs_on[caller] = true;
                    pending.push(caller);
                }
            }
        }

        let mut fails = Table::<Vertex, bool>::filled(self.functions.len(), false);
        pending.extend(vertices().filter(|&it| ending(it) == Ending::Doomed && !runs_on[it]));
        while let Some(callee) = pending.pop() {
            if std::mem::replace(&mut fails[callee], true) {
                continue;
            }
            for &link in &self.incoming[callee] {
                if self.call(link).is_certain && self.edges[link].route == Route::Direct {
                    pending.push(self.edges[link].caller);
                }
            }
        }

        // Going backwards, a call that fails dooms those before it in its block.
        let mut failing_block = None;
        for link in self.edges.ids().rev() {
            let Edge { caller, callee, route, .. } = self.edges[link];
            let call = self.call(link);
            let block = Some((caller, call.block));
            let callee_fails = matches!(callee, Callee::Defined(callee) if fails[callee]);
            if callee_fails && route == Route::Direct {
                failing_block = block;
            }
            let is_doomed = call.is_doomed && !runs_on[caller] || failing_block == block;
            self.edges[link].counts = !is_doomed && !fails[caller] && !callee_fails;
        }
        self.fails = fails;
    }
}

impl Outside {
    fn new(file: &File, name: SymbolKey, undeclared: Option<&str>) -> Outside {
        let declared = file.symbol(name).map(|(_, symbol)| symbol);
        let (symbol, readable) = match declared {
            Some(declared) if let Meaning::Function { name, .. } = &declared.meaning => {
                (&**name, Some(file.readable_name(declared)))
            }
            _ => {
                let symbol = undeclared.unwrap_or("");
                (symbol, file.dialect().demangle(symbol))
            }
        };
        let model = file.model(symbol);
        Outside { symbol: symbol.into(), readable: readable.unwrap_or(symbol.into()), model }
    }
}
