//! The targets of indirect calls, where they are plain.
//!
//! A search goes backwards from the pointer that is called: from a parameter to what callers pass,
//! from a field to what is stored in it anywhere, and from a table to its entries. Sources that it
//! cannot follow are passed over, so the answer is what the program itself is seen to put there:
//!
//! ```text
//! g->frealloc(..)  ←  g->frealloc = f in lua_newstate  ←  lua_newstate(l_alloc, ..)
//! ```
//!
//! A search that grows too long, or finds too many functions, gives none.

mod globals;
mod methods;

use std::rc::Rc;

use irdb_analysis::digest::{Digest, IndirectCall, Pointer, PointerId, Prototype, Target};
use irdb_ir::{Address, Callback, FieldName, Meaning, NodeId, SymbolKey, Table, Variable, id_type};
use irdb_store::Store;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallTargets, Targets};
use crate::{FileId, FunctionId, Language, Result};

const MAX_TARGETS: usize = 8;
/// For a call that reads its target straight from constant tables.
const MAX_TABLE_TARGETS: usize = 256;
const MAX_STEPS: usize = 1024;
/// A search may start another for the pointer that it loads through, this deep.
const MAX_NESTING: u32 = 4;

id_type! {
    Vertex
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Callee {
    Defined(Vertex),
    Outside(SymbolKey, FileId),
}

#[derive(Clone, Copy)]
struct Edge {
    caller: Vertex,
    call: u32,
    callee: Callee,
}

/// The direct calls.
pub(super) struct Graph<'a> {
    functions: Table<Vertex, FunctionId>,
    digests: Table<Vertex, &'a Digest>,
    vertices: FxHashMap<FunctionId, Vertex>,
    outgoing: Table<Vertex, Vec<Edge>>,
    incoming: Table<Vertex, Vec<Edge>>,
}

impl<'a> Graph<'a> {
    pub fn new(store: &Store, all: &[(FunctionId, &'a Digest)]) -> Self {
        let functions: Table<Vertex, _> = all.iter().map(|&(id, _)| id).collect();
        let mut graph = Graph {
            vertices: functions.iter().map(|(vertex, &id)| (id, vertex)).collect(),
            functions,
            digests: all.iter().map(|&(_, digest)| digest).collect(),
            outgoing: Table::filled(all.len(), Vec::new()),
            incoming: Table::filled(all.len(), Vec::new()),
        };
        for caller in graph.functions.ids() {
            for (site, call) in graph.digest(caller).calls.iter().zip(0..) {
                let Target::Named(name) = site.target else { continue };
                let callee = graph.callee(store, graph.functions[caller].file, name);
                graph.outgoing[caller].push(Edge { caller, call, callee });
                if let Callee::Defined(vertex) = callee {
                    graph.incoming[vertex].push(Edge { caller, call, callee });
                }
            }
        }
        graph
    }

    fn digest(&self, function: Vertex) -> &'a Digest {
        self.digests[function]
    }

    fn callee(&self, store: &Store, file: FileId, name: SymbolKey) -> Callee {
        match store.resolve(file, name).and_then(|function| self.vertices.get(&function)) {
            Some(&vertex) => Callee::Defined(vertex),
            None => Callee::Outside(name, file),
        }
    }

    fn readable(&self, store: &Store, callee: Callee) -> Result<String> {
        let Callee::Defined(vertex) = callee else { return Ok(String::new()) };
        let (file, segment) = store.function(self.functions[vertex])?;
        Ok(segment.function().map_or(String::new(), |symbol| file.readable_name(symbol)))
    }
}

/// An address, with the file that gives its name a meaning.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Located {
    file: FileId,
    address: Address,
}

/// A pointer in one function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Term {
    function: Vertex,
    pointer: PointerId,
}

#[derive(Clone, Copy)]
enum Source {
    Term(Term),
    Constant(Located),
}

/// A global variable with the file that defines it.
#[derive(Clone)]
struct Global {
    file: FileId,
    variable: Rc<Variable>,
}

/// Memory that any function can name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cell {
    Field(FieldName),
    Global { file: FileId, name: SymbolKey, offset: Option<i32> },
}

#[derive(Default)]
struct Search {
    steps: usize,
    /// Whether all that it found was read straight from constants.
    is_constant: bool,
}

impl Search {
    fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS
    }
}

pub(super) struct Resolver<'a> {
    store: &'a Store,
    graph: &'a Graph<'a>,
    files: Vec<FileId>,
    globals: FxHashMap<(FileId, SymbolKey), Option<Global>>,
    tags: FxHashMap<(FileId, NodeId), Option<FieldName>>,
    stored: FxHashMap<Cell, Vec<Source>>,
    has_read_variables: bool,
    /// The functions at each offset of the vtables that objects may hold.
    methods: Option<FxHashMap<i32, Vec<Callee>>>,
    overrides: FxHashMap<(i32, Prototype), Vec<Callee>>,
    /// The methods of a name in all those vtables.
    namesakes: FxHashMap<MethodName, Vec<Callee>>,
}

/// A method that a library calls, with its place in a vtable.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct MethodName {
    offset: i32,
    name: &'static str,
}

impl<'a> Resolver<'a> {
    pub fn new(store: &'a Store, graph: &'a Graph<'a>, files: &[FileId]) -> Self {
        Resolver {
            store,
            graph,
            files: files.to_vec(),
            globals: FxHashMap::default(),
            tags: FxHashMap::default(),
            stored: FxHashMap::default(),
            has_read_variables: false,
            methods: None,
            overrides: FxHashMap::default(),
            namesakes: FxHashMap::default(),
        }
    }

    pub fn targets_of_all(mut self) -> Result<Targets> {
        let graph = self.graph;
        self.index_stores()?;
        let mut all = Targets::default();
        for (function, &id) in graph.functions.iter() {
            for (site, call) in graph.digest(function).calls.iter().zip(0..) {
                let found = match site.target {
                    Target::Indirect(IndirectCall { pointer: Some(pointer), prototype }) => {
                        self.targets(Term { function, pointer }, prototype)?
                    }
                    Target::Indirect(_) => Vec::new(),
                    Target::Named(name)
                        if let file = self.store.file(id.file)?
                            && let callee = graph.callee(self.store, id.file, name)
                            && (matches!(callee, Callee::Outside(..))
                                || file.stated_model(name).is_some())
                            && let Some(known) = super::callback(file, name) =>
                    {
                        self.callbacks(&Edge { caller: function, call, callee }, known)?
                    }
                    _ => continue,
                };
                let targets = found.into_iter().map(|callee| match callee {
                    Callee::Defined(vertex) => super::Callee::Defined(graph.functions[vertex]),
                    Callee::Outside(name, file) => super::Callee::Outside { file, name },
                });
                all.add(id, CallTargets { call, targets: targets.collect(), is_complete: false });
            }
        }
        Ok(all)
    }

    fn targets(&mut self, term: Term, prototype: Prototype) -> Result<Vec<Callee>> {
        let mut search = Search::default();
        let found = self.addresses(term, &mut search, 0)?;
        if found.is_empty()
            && let Pointer::Method { offset, .. } = self.pointer(term)
        {
            return self.overrides(offset, prototype);
        }
        let mut targets = self.functions(&found, &search);
        // A closure's function also takes what it captured.
        if self.store.file(self.file_of(term))?.language == Language::Llvm {
            targets.retain(|&target| match target {
                Callee::Defined(it) => self.graph.digest(it).prototype.params <= prototype.params,
                _ => true,
            });
        }
        Ok(targets)
    }

    fn callbacks(&mut self, edge: &Edge, known: Callback) -> Result<Vec<Callee>> {
        let argument = match known {
            Callback::Function { argument } => Some(argument),
            Callback::Method { argument, .. } => argument,
        };
        let mut search = Search::default();
        let mut found = Vec::new();
        let function = edge.caller;
        let flows = &self.graph.digest(function).flows;
        if let Some(pointer) = argument.and_then(|nth| flows.argument(edge.call, nth.into())) {
            found = self.addresses(Term { function, pointer }, &mut search, 0)?;
        }
        if let Callback::Method { offset, name, .. } = known {
            let mut methods = Vec::new();
            for &table in &found {
                methods.extend(self.entries(table, Some(offset))?);
            }
            if methods.is_empty() {
                return self.methods_called_back(function, MethodName { offset, name });
            }
            found = methods;
        }
        Ok(self.functions(&found, &search))
    }

    fn pointer(&self, term: Term) -> Pointer {
        self.graph.digest(term.function).flows.pointers[term.pointer]
    }

    fn file_of(&self, term: Term) -> FileId {
        self.graph.functions[term.function].file
    }

    fn function_at(&self, Located { file, address }: Located) -> Option<Callee> {
        let (_, symbol) = self.store.files[&file].symbol(address.global)?;
        let is_function =
            matches!(symbol.meaning, Meaning::Function { .. } | Meaning::Alias { .. });
        if !is_function || address.offset != 0 {
            return None;
        }
        Some(self.graph.callee(self.store, file, address.global))
    }

    /// The functions among some addresses, or none if there are too many.
    fn functions(&self, found: &[Located], search: &Search) -> Vec<Callee> {
        let mut functions: Vec<_> = found.iter().filter_map(|&at| self.function_at(at)).collect();
        functions.sort_unstable();
        functions.dedup_by_key(|callee| match *callee {
            Callee::Outside(name, _) => Callee::Outside(name, FileId::NONE),
            defined => defined,
        });
        let limit = if search.is_constant { MAX_TABLE_TARGETS } else { MAX_TARGETS };
        if functions.len() > limit || search.is_spent() {
            functions.clear();
        }
        functions
    }

    /// The addresses that a pointer is seen to hold.
    fn addresses(
        &mut self,
        start: Term,
        search: &mut Search,
        nesting: u32,
    ) -> Result<Vec<Located>> {
        let mut found = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending = vec![Source::Term(start)];
        while let Some(source) = pending.pop()
            && !search.is_spent()
        {
            let before = pending.len();
            match source {
                Source::Constant(address) => found.push(address),
                Source::Term(term) if seen.insert(term) => {
                    self.add_sources(term, &mut pending, search, nesting)?;
                }
                Source::Term(_) => {}
            }
            search.steps += pending.len() - before;
        }
        search.is_constant = seen.len() == 1;
        Ok(found)
    }

    fn add_sources(
        &mut self,
        term: Term,
        sources: &mut Vec<Source>,
        search: &mut Search,
        nesting: u32,
    ) -> Result<()> {
        let graph = self.graph;
        let file = self.file_of(term);
        let beside = |pointer| Term { pointer, ..term };
        let (base, offset) = match self.pointer(term) {
            Pointer::Loaded { base, offset } => (base, offset),
            Pointer::Method { table: Some(table), offset } => (table, Some(offset)),
            Pointer::Method { table: None, .. } => return Ok(()),
            Pointer::Address(address) => {
                sources.push(Source::Constant(Located { file, address }));
                return Ok(());
            }
            Pointer::Either(one, other) => {
                sources.extend([one, other].map(|pointer| Source::Term(beside(pointer))));
                return Ok(());
            }
            Pointer::Param(nth) => {
                for &edge in graph.incoming[term.function].iter().take(MAX_STEPS + 1) {
                    let Edge { caller: function, call, .. } = edge;
                    match graph.digest(function).flows.argument(call, nth) {
                        Some(pointer) => sources.push(Source::Term(Term { function, pointer })),
                        None => search.steps += 1,
                    }
                }
                return Ok(());
            }
            Pointer::Field(field) => return self.add_stored(Cell::Field(field), sources),
            Pointer::Tagged(tag) => {
                let Some(field) = self.tagged_field(file, tag) else { return Ok(()) };
                return self.add_stored(Cell::Field(field), sources);
            }
        };
        if nesting == MAX_NESTING {
            return Ok(());
        }
        for table in self.addresses(beside(base), search, nesting + 1)? {
            let entries = self.entries(table, offset)?;
            let before = sources.len();
            sources.extend(entries.into_iter().map(Source::Constant));
            // The field is a wider guess, for a global that is filled through a pointer or by a copy.
            for cell in self.cells(table, offset)? {
                if sources.len() == before || matches!(cell, Cell::Global { .. }) {
                    self.add_stored(cell, sources)?;
                }
            }
            if sources.len() > MAX_STEPS {
                break;
            }
        }
        Ok(())
    }

    fn add_stored(&mut self, cell: Cell, sources: &mut Vec<Source>) -> Result<()> {
        if matches!(cell, Cell::Field(_)) && !self.has_read_variables {
            self.has_read_variables = true;
            self.index_variables()?;
        }
        sources.extend(self.stored.get(&cell).into_iter().flatten().take(MAX_STEPS + 1));
        Ok(())
    }
}
