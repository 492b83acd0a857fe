//! Turns the local summaries' terms into nodes, and calls of names into edges between them.

use irdb_ir::{Id, MethodName, SymbolKey, Table, VariableKind, cancellation};
use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::graph::{Graph, Node};
use super::memory::Memory;
use super::methods::MethodTables;
use super::sets::{Set, Sets};
use super::{FileIndex, FunctionIndex, Linker, Program, Symbol, VariableIndex};
use crate::digest::{Digest, Pointer, PointerId, Target};

/// The first nodes are those of the functions' addresses, and then those of the variables'.
pub(super) struct Constraints<'a> {
    pub program: &'a Program<'a>,
    pub linker: &'a dyn Linker,
    pub graph: Graph,
    pub sets: Sets,
    pub memory: Memory,
    pub fields: Fields,
    /// The addresses that went where they cannot be followed. Any load without a type may find them.
    pub lost: Node,
    /// Each function has a node for its result, one for each parameter, and one for each term.
    first_nodes: Table<FunctionIndex, Node>,
    /// The node for the result of an indirect call, by its caller and its place there.
    pub indirect_results: FxHashMap<(FunctionIndex, u32), Node>,
    methods: FxHashMap<MethodName, Set>,
    /// The results of functions without a body.
    pub outside_results: Vec<Node>,
    pub symbols: Table<Node, SymbolUse>,
    /// For each function of SIL, a bit for each number of values that it is given as a closure.
    pub captured: Table<FunctionIndex, u64>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct SymbolUse {
    pub is_address_taken: bool,
    /// The same, leaving out the compiler's own tables of methods.
    pub is_plain_pointer: bool,
    /// Whether its address stays in the program, and is not just given to a library.
    pub is_held: bool,
    /// Whether it is a variable whose address is followed, since it may lead to a function.
    pub is_table: bool,
}

/// A function with a local summary.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub index: FunctionIndex,
    pub file: FileIndex,
    pub digest: &'a Digest,
}

impl<'a> Constraints<'a> {
    pub fn new(program: &'a Program<'a>, linker: &'a dyn Linker) -> Self {
        let mut graph = Graph::default();
        let symbols = program.functions.len() + program.variables.len();
        graph.add_nodes(symbols);
        let lost = graph.add_shared();
        let mut first_nodes = Table::default();
        for function in program.functions.values() {
            let count = |it: &Digest| 1 + usize::from(function.params) + it.flows.pointers.len();
            first_nodes.push(graph.add_nodes(function.digest.map_or(0, count)));
        }
        let mut all = Constraints {
            program,
            linker,
            graph,
            sets: Sets::new(),
            memory: Memory::default(),
            fields: Fields::default(),
            lost,
            first_nodes,
            outside_results: Vec::new(),
            methods: FxHashMap::default(),
            indirect_results: FxHashMap::default(),
            symbols: Table::filled(symbols, SymbolUse::default()),
            captured: Table::filled(program.functions.len(), 0),
        };
        all.note_taken_addresses();
        all.add_symbols();
        let methods = MethodTables::new(program, linker);
        for body in all.bodies() {
            cancellation::poll();
            all.add_terms(body, &methods);
            all.add_direct_calls(body);
        }
        // With most classes joined by now, few cells are made only to be joined again.
        all.find_merged_fields();
        all.add_initializers();
        for body in all.bodies() {
            cancellation::poll();
            all.add_accesses(body);
        }
        all
    }

    pub fn bodies(&self) -> impl Iterator<Item = Body<'a>> + use<'a> {
        let functions = self.program.functions.iter();
        functions.filter_map(|(index, it)| Some(Body { index, file: it.file, digest: it.digest? }))
    }

    pub fn symbol_node(&self, symbol: Symbol) -> Node {
        match symbol {
            Symbol::Function(function) => Node::at(function.index()),
            Symbol::Variable(variable) => Node::at(self.program.functions.len() + variable.index()),
        }
    }

    pub fn symbol_at(&self, address: Node) -> Symbol {
        match address.index().checked_sub(self.program.functions.len()) {
            None => Symbol::Function(FunctionIndex::at(address.index())),
            Some(nth) => Symbol::Variable(VariableIndex::at(nth)),
        }
    }

    pub fn named(&self, file: FileIndex, name: SymbolKey) -> Option<Node> {
        Some(self.symbol_node(self.linker.symbol(file, name)?))
    }

    pub fn result(&self, function: FunctionIndex) -> Option<Node> {
        self.program.functions[function].digest.map(|_| self.first_nodes[function])
    }

    pub fn param(&self, function: FunctionIndex, nth: u16) -> Option<Node> {
        let result =
            self.result(function).filter(|_| nth < self.program.functions[function].params)?;
        Some(Node::at(result.index() + 1 + usize::from(nth)))
    }

    pub fn node(&self, body: Body<'_>, pointer: PointerId) -> Node {
        let function = &self.program.functions[body.index];
        if let Pointer::Param(nth) = body.digest.flows.pointers[pointer]
            && let Some(param) = self.param(function.original, nth)
        {
            return param;
        }
        let first = self.first_nodes[body.index].index();
        Node::at(first + 1 + usize::from(function.params) + pointer.index())
    }

    /// Lets a term's value flow into a node.
    pub fn assign(&mut self, body: Body<'_>, pointer: PointerId, to: Node) {
        let from = self.node(body, pointer);
        match body.digest.flows.pointers[pointer] {
            // One term stands for unrelated values.
            Pointer::Opaque | Pointer::Recovered => return self.graph.include(from, to),
            Pointer::Global { name, .. } if let Some(symbol) = self.named(body.file, name) => {
                self.symbols[symbol].is_held = true;
            }
            _ => {}
        }
        self.graph.assign(from, to);
    }

    /// Lets the address of a symbol flow into a node.
    pub fn assign_address(&mut self, symbol: Option<Node>, to: Node) {
        let Some(symbol) = symbol else { return self.graph.open(to) };
        // Sharing a function or a string does not make two pointers reach the same memory.
        let is_memory = match self.symbol_at(symbol) {
            Symbol::Function(_) => false,
            Symbol::Variable(index) => {
                !self.program.variables[index].variable.is_constant || self.symbols[symbol].is_table
            }
        };
        if is_memory { self.graph.assign(symbol, to) } else { self.graph.include(symbol, to) }
    }

    fn note_taken_addresses(&mut self) {
        for body in self.bodies() {
            for &name in &body.digest.flows.address_taken {
                self.note_taken(body.file, name, true);
            }
        }
        for global in self.program.variables.values() {
            let variable = &global.variable;
            let is_plain = matches!(variable.kind, VariableKind::Plain);
            for slot in &variable.slots {
                if let Some(symbol) = self.note_taken(global.file, slot.value.global, is_plain) {
                    self.symbols[symbol].is_held = true;
                }
            }
            for &name in &variable.obscured {
                if let Some(symbol) = self.note_taken(global.file, name, true) {
                    self.graph.include(symbol, self.lost);
                }
            }
        }
    }

    fn note_taken(&mut self, file: FileIndex, name: SymbolKey, is_plain: bool) -> Option<Node> {
        let symbol = self.named(file, name)?;
        self.symbols[symbol].is_address_taken = true;
        self.symbols[symbol].is_plain_pointer |= is_plain;
        Some(symbol)
    }

    fn add_symbols(&mut self) {
        let program = self.program;
        for (index, function) in program.functions.iter() {
            let address = self.symbol_node(Symbol::Function(index));
            let is_taken = self.symbols[address].is_address_taken;
            if is_taken {
                self.graph.seed(address, self.sets.intern(vec![address]));
            }
            if is_taken || function.is_exposed {
                for nth in 0..function.params {
                    if let Some(param) = self.param(function.original, nth) {
                        self.graph.open(param);
                    }
                }
            }
        }
        for (index, global) in program.variables.iter() {
            let (address, variable) = (self.symbol_node(Symbol::Variable(index)), &global.variable);
            let leads_on = |name| match self.linker.symbol(global.file, name) {
                Some(Symbol::Variable(inner)) => {
                    !program.variables[inner].variable.slots.is_empty()
                }
                other => other.is_some(),
            };
            // Virtual calls in C++ go by the classes instead.
            let is_table = matches!(variable.kind, VariableKind::Plain | VariableKind::TraitVtable)
                && variable.slots.iter().any(|slot| leads_on(slot.value.global));
            self.symbols[address].is_table = is_table;
            if is_table {
                self.graph.seed(address, self.sets.intern(vec![address]));
            }
            let is_known = variable.is_constant && !variable.has_other_pointers;
            if !is_known || !is_table && !variable.slots.is_empty() {
                self.graph.open(address);
            }
        }
    }

    fn add_terms(&mut self, body: Body<'a>, methods: &MethodTables) {
        let flows = &body.digest.flows;
        for (id, &pointer) in flows.pointers.iter() {
            let node = self.node(body, id);
            let mut is_open = true;
            match pointer {
                Pointer::Global { name, .. } | Pointer::Within(name) => {
                    self.assign_address(self.named(body.file, name), node);
                    is_open = false;
                }
                Pointer::Param(nth) => {
                    is_open =
                        self.param(self.program.functions[body.index].original, nth).is_none();
                }
                Pointer::Result(call)
                    if let Target::Indirect(_) = body.digest.calls[call as usize].target =>
                {
                    self.indirect_results.insert((body.index, call), node);
                }
                Pointer::Result(call) => {
                    if let Some(callee) = self.direct_callee(body, call)
                        && let Some(result) = self.result(callee)
                    {
                        self.graph.assign(result, node);
                        is_open = self.program.functions[callee].is_replaceable;
                    } else {
                        self.outside_results.push(node);
                    }
                }
                Pointer::Moved(base) | Pointer::FieldAddress { base, .. } => {
                    self.assign(body, base, node)
                }
                Pointer::Method(nth) => {
                    let method = flows.methods[nth as usize];
                    let seed = *self.methods.entry(method).or_insert_with(|| {
                        let functions = methods.implementations(method).into_iter();
                        self.sets
                            .intern(functions.map(|function| Node::at(function.index())).collect())
                    });
                    self.graph.seed(node, seed);
                }
                Pointer::Recovered => self.graph.include(self.lost, node),
                Pointer::Object(_) | Pointer::Opaque => {}
                Pointer::Load { .. } | Pointer::Entry { .. } | Pointer::Merge(_) => is_open = false,
            }
            if is_open {
                self.graph.open(node);
            }
        }
        for &(merge, source) in &flows.merges {
            self.assign(body, source, self.node(body, merge));
        }
        if let Some(returned) = flows.returned {
            self.assign(body, returned, self.first_nodes[body.index]);
        }
        for &lost in &flows.lost {
            self.graph.include(self.node(body, lost), self.lost);
        }
    }

    pub fn direct_callee(&self, body: Body<'_>, call: u32) -> Option<FunctionIndex> {
        let Target::Named(name) = body.digest.calls[call as usize].target else { return None };
        self.function_named(body.file, name)
    }

    pub fn function_named(&self, file: FileIndex, name: SymbolKey) -> Option<FunctionIndex> {
        match self.linker.symbol(file, name)? {
            Symbol::Function(function) => Some(function),
            Symbol::Variable(_) => None,
        }
    }

    fn add_direct_calls(&mut self, body: Body<'a>) {
        let flows = &body.digest.flows;
        for arguments in flows.arguments.chunk_by(|one, next| one.call == next.call) {
            let Some(callee) = self.direct_callee(body, arguments[0].call) else { continue };
            let function = &self.program.functions[callee];
            for argument in arguments {
                if let Some(param) = self.param(callee, argument.nth) {
                    self.assign(body, argument.value, param);
                    continue;
                }
                // A library may give back a function that it does not call, and `va_arg` reads
                // memory without a type.
                let is_lost = match flows.pointers[argument.value] {
                    _ if function.digest.is_some() => true,
                    Pointer::Global { name, .. } if function.callback.is_none() => {
                        self.function_named(body.file, name).is_some()
                    }
                    _ => false,
                };
                if is_lost {
                    self.graph.include(self.node(body, argument.value), self.lost);
                }
            }
        }
        for closure in &flows.closures {
            let Some(function) = self.function_named(body.file, closure.function) else { continue };
            self.captured[function] |= 1u64.checked_shl(closure.captures.len() as u32).unwrap_or(0);
            let params = (0..self.program.functions[function].params).rev();
            for (&capture, nth) in closure.captures.iter().rev().zip(params) {
                if let Some((capture, param)) = capture.zip(self.param(function, nth)) {
                    self.assign(body, capture, param);
                }
            }
        }
    }
}
