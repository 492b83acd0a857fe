//! Gives each call the functions that reach it, and connects it to them, until none gains any.

use irdb_ir::{Callback, ClassName, Id, TypePath, VariableKind};
use rustc_hash::FxHashMap;

use super::classes::{Classes, Method};
use super::constraints::{Body, Constraints};
use super::graph::{Node, Values};
use super::sets::Set;
use super::{FileIndex, FunctionIndex, Resolved, Solution, Symbol};
use crate::digest::{Dispatch, IndirectCall, Place, Pointer, Prototype, Receiver, Target};

/// Each round follows one more level of indirect calls and of tables in tables. If the last still
/// finds more, no call is complete.
const MAX_ROUNDS: usize = 24;
/// A call whose type fits none of this many functions that reach it is taken to have been cast.
const MAX_CAST_TARGETS: usize = 8;
/// A call with more targets lists none. Such a list says little, and would make the call graph quadratic.
const MAX_TARGETS: usize = 2048;

struct Site<'a> {
    body: Body<'a>,
    call: u32,
    /// What is called, or given as the callback or its vtable.
    callee: Option<Node>,
    kind: Kind,
    /// The targets that its arguments and result have been connected to.
    bound: Set,
}

#[derive(Clone, Copy)]
enum Kind {
    Pointer(Prototype),
    /// A method of a Rust trait object, at this offset in its vtable.
    Trait(Prototype, i32),
    Virtual {
        methods: Set,
        is_complete: bool,
    },
    /// A pointer, or any of these virtual methods.
    Member(Prototype, Set),
    Callback(Callback),
}

/// How well the addresses that reach a callee are known.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Certain,
    /// They were followed all the way. If there are none, it is a hook that the program does not set.
    Likely,
    MayBeMissed,
}

/// A set of functions that many calls may ask for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Selection {
    Fitting(Set, Prototype),
    /// Those that a call would run after a cast.
    Callable(Set, Prototype),
    /// Those that have the result of the call too.
    OfType(Set, Prototype),
    Functions(Set),
    Named(Set, &'static str),
    Overriders {
        class: ClassName,
        offset: i32,
        slot: i32,
    },
    InSlot(Option<i32>),
}

struct Resolver<'a> {
    constraints: Constraints<'a>,
    classes: Classes<'a>,
    selections: FxHashMap<Selection, Set>,
    class_names: FxHashMap<(FileIndex, &'a TypePath), Option<ClassName>>,
    /// The node between all calls of some targets and their nth parameter, or else their result.
    hubs: FxHashMap<(Set, Option<u16>), Node>,
    plain_pointers: Set,
    held_vtables: Set,
}

pub(super) fn resolve(constraints: Constraints<'_>) -> Solution {
    let mut resolver = Resolver::new(constraints);
    let mut sites = resolver.sites();
    let roots = Vec::from_iter(sites.iter().filter_map(|site| site.callee));
    let mut values = Values::default();
    let mut is_settled = false;
    for _ in 0..MAX_ROUNDS {
        let Constraints { graph, sets, .. } = &mut resolver.constraints;
        values = graph.propagate(roots.clone(), sets);
        is_settled = !resolver.constraints.look_up_tables(&values);
        for site in &mut sites {
            is_settled &= !resolver.bind(site, &values);
        }
        if is_settled {
            break;
        }
    }

    let constraints = &resolver.constraints;
    let is_open = constraints.graph.open_nodes(&values);
    let gaps = constraints.unwritten_fields().chain(constraints.outside_results.iter().copied());
    let is_past_gap = constraints.graph.fed_by(gaps.chain([constraints.lost]).collect(), &values);
    let is_whole = constraints.program.is_whole;
    let mut solution = Solution::default();
    let mut lists = FxHashMap::default();
    for site in &sites {
        let flow = match site.callee {
            _ if !is_settled => Flow::MayBeMissed,
            Some(callee) if is_open[callee] && (is_past_gap[callee] || !is_whole) => {
                Flow::MayBeMissed
            }
            Some(callee) if is_open[callee] => Flow::Likely,
            _ => Flow::Certain,
        };
        let (mut targets, mut is_complete) = resolver.answer(site, &values, flow);
        if resolver.constraints.sets[targets].len() > MAX_TARGETS {
            (targets, is_complete) = (Set::EMPTY, false);
        }
        let members =
            resolver.constraints.sets[targets].iter().map(|it| FunctionIndex::at(it.index()));
        let targets =
            *lists.entry(targets).or_insert_with(|| solution.lists.push(members.collect()));
        solution.calls.push(Resolved {
            caller: site.body.index,
            call: site.call,
            targets,
            is_complete,
        });
    }
    solution
}

impl<'a> Resolver<'a> {
    fn new(mut constraints: Constraints<'a>) -> Self {
        let (mut plain_pointers, mut held_vtables) = (Vec::new(), Vec::new());
        for (address, used) in constraints.symbols.iter() {
            match constraints.symbol_at(address) {
                Symbol::Function(_) if used.is_plain_pointer => plain_pointers.push(address),
                Symbol::Variable(_) if used.is_held && constraints.is_trait_vtable(address) => {
                    held_vtables.push(address);
                }
                _ => {}
            }
        }
        Resolver {
            classes: Classes::new(constraints.program),
            selections: FxHashMap::default(),
            class_names: FxHashMap::default(),
            hubs: FxHashMap::default(),
            plain_pointers: constraints.sets.intern(plain_pointers),
            held_vtables: constraints.sets.intern(held_vtables),
            constraints,
        }
    }

    fn sites(&mut self) -> Vec<Site<'a>> {
        let mut sites = Vec::new();
        for body in self.constraints.bodies() {
            let flows = &body.digest.flows;
            let mut indirect_calls = flows.indirect_calls.iter().peekable();
            for (written, call) in body.digest.calls.iter().zip(0..) {
                let (pointer, kind) = match written.target {
                    Target::Indirect(prototype)
                        if let Some(indirect) = indirect_calls.next_if(|it| it.call == call) =>
                    {
                        (indirect.pointer, self.kind(body, indirect, prototype))
                    }
                    _ if let Some(callee) = self.constraints.direct_callee(body, call)
                        && let Some(callback) =
                            self.constraints.program.functions[callee].callback =>
                    {
                        let argument = match callback {
                            Callback::Function { argument } => Some(argument),
                            Callback::Method { argument, .. } => argument,
                        };
                        (
                            argument.and_then(|nth| flows.argument(call, nth.into())),
                            Kind::Callback(callback),
                        )
                    }
                    _ => continue,
                };
                let pointer = pointer.filter(|_| !matches!(kind, Kind::Virtual { .. }));
                let callee = pointer.map(|pointer| self.constraints.node(body, pointer));
                sites.push(Site { body, call, callee, kind, bound: Set::EMPTY });
            }
        }
        sites
    }

    fn kind(&mut self, body: Body<'a>, call: &'a IndirectCall, prototype: Prototype) -> Kind {
        let slot = match &call.dispatch {
            Dispatch::Plain => {
                return match call.pointer.map(|pointer| body.digest.flows.pointers[pointer]) {
                    Some(Pointer::Entry { offset, .. }) => Kind::Trait(prototype, offset),
                    _ => Kind::Pointer(prototype),
                };
            }
            Dispatch::Virtual { offset: slot, receiver }
                if let Some(class) = self.class_of(body.file, receiver) =>
            {
                let all = self.select(Selection::Overriders {
                    class,
                    offset: receiver.offset,
                    slot: *slot,
                });
                let methods = self.select(Selection::Fitting(all, prototype));
                let is_complete = self.constraints.program.is_closed && self.classes.is_own(class);
                return Kind::Virtual {
                    methods,
                    is_complete: is_complete && methods != Set::EMPTY,
                };
            }
            Dispatch::Virtual { offset, .. } => Some(*offset),
            Dispatch::AnyVirtual => None,
        };
        let all = self.select(Selection::InSlot(slot));
        match self.select(Selection::Fitting(all, prototype)) {
            // C spells a call through a table of its own in the same way.
            Set::EMPTY => Kind::Pointer(prototype),
            methods if slot.is_some() => Kind::Virtual { methods, is_complete: false },
            methods => Kind::Member(prototype, methods),
        }
    }

    fn class_of(&mut self, file: FileIndex, receiver: &'a Receiver) -> Option<ClassName> {
        let linker = self.constraints.linker;
        receiver.types.iter().find_map(|path| {
            let class =
                self.class_names.entry((file, path)).or_insert_with(|| linker.class_at(file, path));
            class.filter(|&class| self.classes.is_known(class))
        })
    }

    /// The functions that a call is seen to reach.
    fn reached(&mut self, site: &Site<'_>, values: &Values) -> Set {
        let addresses = site.callee.and_then(|callee| values[callee]).unwrap_or(Set::EMPTY);
        let functions = self.select(Selection::Functions(addresses));
        match site.kind {
            Kind::Pointer(prototype) => match self.select(Selection::Fitting(functions, prototype))
            {
                Set::EMPTY if self.constraints.sets[functions].len() <= MAX_CAST_TARGETS => {
                    self.select(Selection::Callable(functions, prototype))
                }
                fitting => fitting,
            },
            Kind::Trait(prototype, _) => self.select(Selection::Fitting(functions, prototype)),
            Kind::Virtual { methods, .. } => methods,
            Kind::Member(prototype, methods) => {
                let fitting = self.select(Selection::Fitting(functions, prototype));
                self.constraints.sets.union(fitting, methods)
            }
            Kind::Callback(Callback::Function { .. }) => functions,
            Kind::Callback(Callback::Method { offset, name, .. }) => {
                self.methods_named(addresses, offset, name)
            }
        }
    }

    /// A call's targets, and whether they are all.
    fn answer(&mut self, site: &Site<'_>, values: &Values, flow: Flow) -> (Set, bool) {
        let is_certain = flow == Flow::Certain;
        let reached = self.reached(site, values);
        let addresses = site.callee.and_then(|callee| values[callee]).unwrap_or(Set::EMPTY);
        let guess = match site.kind {
            Kind::Virtual { is_complete, .. } => return (reached, is_complete),
            Kind::Pointer(prototype) | Kind::Trait(prototype, _) if is_certain => {
                let functions = self.select(Selection::Functions(addresses));
                return (self.select(Selection::Callable(functions, prototype)), true);
            }
            Kind::Callback(Callback::Function { .. }) => return (reached, is_certain),
            _ if reached != Set::EMPTY => reached,
            // The number of parameters alone is too little to go by.
            Kind::Pointer(prototype) if prototype.has_types && flow == Flow::MayBeMissed => {
                self.select(Selection::OfType(self.plain_pointers, prototype))
            }
            Kind::Trait(prototype, offset) => {
                let methods = self.constraints.entries(self.held_vtables, Place::Offset(offset)).0;
                self.select(Selection::Fitting(methods, prototype))
            }
            Kind::Callback(Callback::Method { offset, name, .. }) => {
                self.writers(site.body, offset, name)
            }
            Kind::Pointer(_) | Kind::Member(..) => reached,
        };
        (guess, false)
    }

    /// The methods that a library may call when no argument shows the vtable. Those of the caller's
    /// own vtables come first: `to_string` puts that of `String` in the `Formatter` that it passes.
    fn writers(&mut self, caller: Body<'_>, offset: i32, name: &'static str) -> Set {
        let flows = &caller.digest.flows;
        let stored = flows.stores.iter().filter_map(|store| match flows.pointers[store.value] {
            Pointer::Global { name, .. } => self.constraints.named(caller.file, name),
            _ => None,
        });
        let vtables = stored.filter(|&address| self.constraints.is_trait_vtable(address)).collect();
        let vtables = self.constraints.sets.intern(vtables);
        match self.methods_named(vtables, offset, name) {
            // Nearly every Rust type derives `Debug`, and few are ever written to a string by it.
            Set::EMPTY if !self.constraints.linker.is_debug_format(caller.index) => {
                self.methods_named(self.held_vtables, offset, name)
            }
            own => own,
        }
    }

    fn methods_named(&mut self, tables: Set, offset: i32, name: &'static str) -> Set {
        let methods = self.constraints.entries(tables, Place::Offset(offset)).0;
        self.select(Selection::Named(methods, name))
    }

    /// Connects a call's arguments and result to its targets. Returns whether any is new.
    fn bind(&mut self, site: &mut Site<'_>, values: &Values) -> bool {
        if matches!(site.kind, Kind::Callback(_)) {
            return false;
        }
        let targets = self.reached(site, values);
        if std::mem::replace(&mut site.bound, targets) == targets {
            return false;
        }
        let flows = &site.body.digest.flows;
        for argument in flows.arguments_of(site.call) {
            let hub = self.hub(targets, Some(argument.nth));
            self.constraints.assign(site.body, argument.value, hub);
        }
        if let Some(&result) = self.constraints.indirect_results.get(&(site.body.index, site.call))
        {
            let hub = self.hub(targets, None);
            self.constraints.graph.assign(hub, result);
        }
        true
    }

    fn hub(&mut self, targets: Set, nth: Option<u16>) -> Node {
        let constraints = &mut self.constraints;
        *self.hubs.entry((targets, nth)).or_insert_with(|| {
            let hub = constraints.graph.add_nodes(1);
            for &address in &constraints.sets[targets] {
                let function = FunctionIndex::at(address.index());
                match nth {
                    Some(nth) if let Some(param) = constraints.param(function, nth) => {
                        constraints.graph.assign(hub, param);
                    }
                    None if let Some(result) = constraints.result(function) => {
                        constraints.graph.assign(result, hub);
                    }
                    _ => {}
                }
            }
            hub
        })
    }

    fn select(&mut self, selection: Selection) -> Set {
        if let Some(&known) = self.selections.get(&selection) {
            return known;
        }
        let constraints = &self.constraints;
        let among = |set: Set, is_wanted: &dyn Fn(FunctionIndex) -> bool| {
            let members = constraints.sets[set].iter().copied();
            let is_function = |&it: &Node| matches!(constraints.symbol_at(it), Symbol::Function(it) if is_wanted(it));
            members.filter(is_function).collect()
        };
        let linked = |methods: Vec<Method>| {
            let functions = methods
                .into_iter()
                .filter_map(|(file, name)| constraints.function_named(file, name));
            functions.map(|function| constraints.symbol_node(Symbol::Function(function))).collect()
        };
        let members = match selection {
            Selection::Functions(set) => among(set, &|_| true),
            Selection::Fitting(set, call) => among(set, &|it| constraints.fits(it, call)),
            Selection::OfType(set, call) => among(set, &|it| {
                let digest = constraints.program.functions[it].digest;
                constraints.fits(it, call)
                    && digest.is_none_or(|it| it.prototype.result_hash == call.result_hash)
            }),
            Selection::Callable(set, call) => among(set, &|it| {
                !call.has_types || constraints.program.functions[it].params <= call.params
            }),
            Selection::Named(set, name) => among(set, &|it| constraints.linker.is_named(it, name)),
            Selection::Overriders { class, offset, slot } => {
                linked(self.classes.overriders(class, offset, slot))
            }
            Selection::InSlot(slot) => linked(self.classes.in_slot(slot)),
        };
        let set = self.constraints.sets.intern(members);
        self.selections.insert(selection, set);
        set
    }
}

impl Constraints<'_> {
    fn is_trait_vtable(&self, address: Node) -> bool {
        let Symbol::Variable(index) = self.symbol_at(address) else { return false };
        matches!(self.program.variables[index].variable.kind, VariableKind::TraitVtable)
    }

    /// Whether a function has the type that a call gives it. C code often casts away a result.
    fn fits(&self, index: FunctionIndex, call: Prototype) -> bool {
        let function = &self.program.functions[index];
        if !call.has_types {
            let Some(captured) = function.params.checked_sub(call.params) else {
                return function.digest.is_none();
            };
            return captured == 0
                || self.captured[index].checked_shr(captured.into()).unwrap_or(1) & 1 == 1;
        }
        match function.digest.map(|digest| digest.prototype) {
            Some(own) if own.is_variadic => {
                own.params <= call.params && own.result_hash == call.result_hash
            }
            Some(own) => {
                (own.params, own.params_hash) == (call.params, call.params_hash)
                    && (own.result_hash == call.result_hash || call.result_hash == 0)
            }
            None => function.params == call.params,
        }
    }
}
