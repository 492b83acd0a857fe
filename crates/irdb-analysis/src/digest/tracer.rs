//! Traces each pointer that a function calls, passes, stores or returns back to a [`Pointer`].
//!
//! Every value that a pointer may have is covered by its term. Where the way back ends, the term
//! says so, so that the solver can tell a whole answer from a part.

use irdb_ir::{
    Access, Body, Called, Def, FieldName, Id, InstId, MethodName, Op, Placed, Table, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dispatch::Reading;
use super::locations::{Location, Locations, is_scalar};
use super::{
    Argument, Call, Closure, Clues, Flows, IndirectCall, Place, Pointer, PointerId, Store,
};

/// Deeper than this, tracing goes on from the worklist, so that no chain can exhaust the stack.
const MAX_DEPTH: u32 = 32;

struct Tracer<'a> {
    body: &'a Body,
    reading: Reading<'a>,
    calls: &'a [Call],
    pointers: Table<PointerId, Pointer>,
    ids: FxHashMap<Pointer, PointerId>,
    /// The outer `None` is a value that has not been traced.
    traced: Table<ValueId, Option<Option<PointerId>>>,
    /// The merge of what is stored at an offset of a private slot.
    slots: FxHashMap<(ValueId, Option<i32>, Option<FieldName>), PointerId>,
    /// Merges, each with a value that is still to be traced.
    pending: Vec<(PointerId, Pending)>,
    methods: Vec<MethodName>,
}

#[derive(Clone, Copy)]
enum Pending {
    Value(ValueId),
    /// What defines the value, whose own term is the merge.
    Definition(ValueId),
    Known(Pointer),
}

pub(super) fn trace(placed: &Placed, calls: &[Call], clues: &dyn Clues) -> Flows {
    let body = &placed.body;
    let locations = Locations::new(placed);
    let mut tracer = Tracer {
        body,
        reading: Reading { placed, locations: &locations, clues, records: Default::default() },
        calls,
        pointers: Table::default(),
        ids: FxHashMap::default(),
        traced: Table::filled(body.values.len(), None),
        slots: FxHashMap::default(),
        pending: Vec::new(),
        methods: Vec::new(),
    };
    let mut flows = Flows::default();
    tracer.note_calls(&mut flows);
    tracer.note_others(&mut flows);

    let mut merges = Vec::new();
    while let Some((merge, pending)) = tracer.pending.pop() {
        let source = match pending {
            Pending::Value(value) => tracer.trace(value, 0),
            Pending::Definition(value) => tracer.define(value, 0),
            Pending::Known(pointer) => Some(tracer.intern(pointer)),
        };
        merges.extend(source.map(|source| (merge, source)));
    }
    Flows {
        pointers: tracer.pointers.values().to_vec().into(),
        methods: tracer.methods.into(),
        merges: distinct(merges),
        address_taken: locations.address_taken.into(),
        ..flows
    }
}

fn distinct<T: Copy + Eq + std::hash::Hash>(mut items: Vec<T>) -> Box<[T]> {
    if items.len() > 1 {
        let mut seen = FxHashSet::default();
        items.retain(|&item| seen.insert(item));
    }
    items.into()
}

impl Tracer<'_> {
    fn note_calls(&mut self, flows: &mut Flows) {
        let (mut arguments, mut indirect_calls) = (Vec::new(), Vec::new());
        for statement in &self.reading.placed.calls {
            let Some(call) = self.call_at(statement.inst) else { continue };
            let Some((callee, operands)) = self.body.operands_of(statement.inst).split_last()
            else {
                continue;
            };
            let passed = &operands[..operands.len().min(statement.arguments.into())];
            for (argument, nth) in passed.iter().zip(0..=u16::MAX) {
                let value = self.pointer(argument.value);
                arguments.extend(value.map(|value| Argument { call, nth, value }));
            }
            if let Called::Value = statement.called {
                let pointer = self.trace(callee.value, 0);
                let dispatch = self.reading.dispatch(callee.value, passed);
                indirect_calls.push(IndirectCall { call, pointer, dispatch });
            }
        }
        (flows.arguments, flows.indirect_calls) = (arguments.into(), indirect_calls.into());
    }

    fn note_others(&mut self, flows: &mut Flows) {
        let (body, placed) = (self.body, self.reading.placed);
        let (mut stores, mut copies, mut closures) = (Vec::new(), Vec::new(), Vec::new());
        let (mut lost, mut returned) = (Vec::new(), Vec::new());
        for (id, inst) in body.insts.iter() {
            let operands = body.operands_of(id);
            match inst.op {
                Op::Store(_) => stores.extend(self.store(id)),
                Op::Copy(_) => {
                    let [to, from] = [0, 1].map(|nth| self.trace(operands[nth].value, 0));
                    copies.extend(to.zip(from));
                }
                Op::Return => returned.extend(operands.first().map(|result| result.value)),
                Op::Closure { .. } if let Some((callee, captured)) = operands.split_last() => {
                    let captures: Box<[_]> =
                        captured.iter().map(|it| self.pointer(it.value)).collect();
                    match placed.address_of(callee.value) {
                        Some(callee) => {
                            closures.push(Closure { function: callee.global, captures })
                        }
                        None => lost.extend(captures.into_iter().flatten()),
                    }
                }
                Op::Other => {
                    stores.extend(self.exchange(id));
                    let kept = operands.iter().filter(|it| it.access.contains(Access::CAPTURE));
                    lost.extend(kept.filter_map(|operand| self.pointer(operand.value)));
                }
                _ => {}
            }
        }
        for &name in &placed.obscured {
            lost.push(self.intern(Pointer::Global { name, offset: 0 }));
        }
        returned.retain(|&value| self.may_hold_pointer(value));
        flows.returned = self.any_of(&returned, 0);
        (flows.stores, flows.copies) = (distinct(stores), distinct(copies));
        (flows.lost, flows.closures) = (distinct(lost), closures.into());
    }

    fn store(&mut self, store: InstId) -> Option<Store> {
        let body = self.body;
        let stored = body.operand(store, 0);
        let at = self.reading.locations.of[body.operand(store, 1)];
        if self.reading.locations.is_private(body, at.root) {
            return None;
        }
        // An optimizer may write a pointer as an integer. That matters for the globals that are
        // held to be known in full.
        let may_be_pointer = matches!(body.type_of(stored), Type::Int(32 | 64))
            && body[at.root].def == Def::Other
            && body[stored].def != Def::Int(0);
        let value =
            if may_be_pointer { self.intern(Pointer::Opaque) } else { self.pointer(stored)? };
        let (base, place) = self.access(store, stored, at, 0)?;
        Some(Store { base, place, value })
    }

    /// The store that an atomic exchange makes, with or without a comparison.
    fn exchange(&mut self, inst: InstId) -> Option<Store> {
        let [address, .., new] = self.body.operands_of(inst) else { return None };
        if !self.body.machine.is_complete || !address.access.contains(Access::WRITE) {
            return None;
        }
        let value = self.pointer(new.value).or_else(|| self.as_integer(new.value))?;
        let (base, place) =
            self.access(inst, new.value, self.reading.locations.of[address.value], 0)?;
        Some(Store { base, place, value })
    }

    /// The pointer whose bits an integer holds. Compilers exchange pointers as integers.
    fn as_integer(&mut self, value: ValueId) -> Option<PointerId> {
        let (body, locations) = (self.body, self.reading.locations);
        let Some(inst) = body.defining_inst(value) else {
            return (body[value].def == Def::Other).then(|| self.intern(Pointer::Recovered));
        };
        let [source] = body.operands_of(inst) else { return None };
        let Op::Load(_) = body[inst].op else { return self.pointer(source.value) };
        let at = locations.of[source.value];
        let holds_pointer = locations.is_private(body, at.root)
            && locations.stores_to(at).any(|store| self.may_hold_pointer(body.operand(store, 0)));
        if holds_pointer { self.load_private(at, 0) } else { None }
    }

    fn call_at(&self, inst: InstId) -> Option<u32> {
        Some(self.calls.binary_search_by_key(&inst, |call| call.inst).ok()? as u32)
    }

    fn may_hold_pointer(&self, value: ValueId) -> bool {
        !self.body.machine.is_complete || self.body.type_of(value).may_hold_pointer()
    }

    fn pointer(&mut self, value: ValueId) -> Option<PointerId> {
        if self.may_hold_pointer(value) { self.trace(value, 0) } else { None }
    }

    fn intern(&mut self, pointer: Pointer) -> PointerId {
        *self.ids.entry(pointer).or_insert_with(|| self.pointers.push(pointer))
    }

    fn merge(&mut self, sources: impl IntoIterator<Item = Pending>) -> PointerId {
        let merge = self.pointers.push(Pointer::Merge(self.pointers.len() as u32));
        self.pending.extend(sources.into_iter().map(|source| (merge, source)));
        merge
    }

    fn any_of(&mut self, values: &[ValueId], depth: u32) -> Option<PointerId> {
        match values {
            [] => None,
            &[only] => self.trace(only, depth),
            _ => Some(self.merge(values.iter().map(|&value| Pending::Value(value)))),
        }
    }

    fn trace(&mut self, value: ValueId, depth: u32) -> Option<PointerId> {
        if let Some(known) = self.traced[value] {
            return known;
        }
        let term = match depth {
            MAX_DEPTH => Some(self.merge([Pending::Definition(value)])),
            _ => self.define(value, depth + 1),
        };
        self.traced[value] = Some(term);
        term
    }

    fn define(&mut self, value: ValueId, depth: u32) -> Option<PointerId> {
        let (body, placed) = (self.body, self.reading.placed);
        let at = self.reading.locations.of[value];
        let pointer = match body[value].def {
            _ if at.root != value => return self.address(at, depth),
            Def::Zero | Def::Int(0) => return None,
            // SIL gives the results of some terminators this way.
            Def::Undefined if !body.machine.is_complete => Pointer::Opaque,
            Def::Undefined => return None,
            _ if let Some(address) = placed.address_of(value) => {
                Pointer::Global { name: address.global, offset: address.offset }
            }
            _ if !self.may_hold_pointer(value) => Pointer::Recovered,
            Def::Param => return Some(self.param(value)),
            Def::Inst(inst) => return self.result(inst, depth),
            Def::Other if !placed.obscured.is_empty() => Pointer::Recovered,
            Def::Other | Def::Int(_) => Pointer::Opaque,
        };
        Some(self.intern(pointer))
    }

    fn param(&mut self, value: ValueId) -> PointerId {
        let params = &self.body.params;
        let nth = params.binary_search_by_key(&value, |param| param.value).ok();
        let Some(nth) = nth.and_then(|nth| u16::try_from(nth).ok()) else {
            return self.intern(Pointer::Opaque);
        };
        let param = self.intern(Pointer::Param(nth));
        // It points to a copy, which may be changed even if the original is constant.
        let is_copy = params[usize::from(nth)].access.contains(Access::COPIED);
        if is_copy { self.intern(Pointer::Moved(param)) } else { param }
    }

    fn address(&mut self, at: Location, depth: u32) -> Option<PointerId> {
        let base = self.trace(at.root, depth)?;
        let pointer = match at.field {
            _ if let Some(in_global) = self.in_global(base, at.offset) => in_global,
            Some(field) if field.holds_pointers => {
                Pointer::FieldAddress { base, field: field.name }
            }
            _ if at.offset == Some(0) => return Some(base),
            _ => Pointer::Moved(base),
        };
        Some(self.intern(pointer))
    }

    /// The address at some distance from `base`, if that is in a global.
    fn in_global(&self, base: PointerId, distance: Option<i32>) -> Option<Pointer> {
        match self.pointers[base] {
            Pointer::Global { name, offset } => {
                let offset = distance.and_then(|distance| offset.checked_add(distance));
                Some(
                    offset.map_or(Pointer::Within(name), |offset| Pointer::Global { name, offset }),
                )
            }
            within @ Pointer::Within(_) => Some(within),
            _ => None,
        }
    }

    fn result(&mut self, inst: InstId, depth: u32) -> Option<PointerId> {
        let (body, methods) = (self.body, &self.reading.placed.methods);
        let operands = body.operands_of(inst);
        let call =
            self.call_at(inst).filter(|&it| self.calls[it as usize].target != super::Target::None);
        let pointer = match body[inst].op {
            // A coroutine's results are what it yields.
            _ if let Some(call) = call
                && body[inst].results.len() == 1 =>
            {
                Pointer::Result(call)
            }
            Op::Alloc(_) => Pointer::Object(inst.index() as u32),
            Op::Load(_) => return self.load(inst, depth),
            Op::Closure { .. } => return self.trace(operands.last()?.value, depth),
            Op::Phi { sources } => {
                let mut incoming = Vec::new();
                for (operand, edge) in operands.iter().zip(&body.edges[sources]) {
                    // SIL's `try_apply` gives its result to the next block.
                    let is_missing =
                        !body.machine.is_complete && body[operand.value].def == Def::Undefined;
                    incoming.push(match self.call_at(body.terminator(edge.target)) {
                        Some(call) if is_missing => Pending::Known(Pointer::Result(call)),
                        _ => Pending::Value(operand.value),
                    });
                }
                return Some(self.merge(incoming));
            }
            Op::Offset { .. } | Op::Field { .. } => {
                Pointer::Moved(self.trace(operands.first()?.value, depth)?)
            }
            _ if let Ok(nth) = methods.binary_search_by_key(&inst, |&(inst, _)| inst) => {
                self.methods.push(methods[nth].1);
                Pointer::Method(self.methods.len() as u32 - 1)
            }
            Op::Call(_) => Pointer::Recovered,
            _ => {
                let flowing = operands.iter().filter(|operand| operand.access == Access::FLOW);
                let mut sources = Vec::from_iter(flowing.map(|operand| operand.value));
                let has_sources = !sources.is_empty();
                sources.retain(|&source| self.may_hold_pointer(source));
                // A vector of addresses, or SIL's `index_raw_pointer`, points elsewhere than its base.
                let is_moved = body[inst].op == Op::Other
                    && operands.iter().any(|it| it.access.contains(Access::CAPTURE));
                match (has_sources && !is_moved, operands.is_empty()) {
                    (true, _) => return self.any_of(&sources, depth),
                    (false, true) => Pointer::Opaque,
                    (false, false) => Pointer::Recovered,
                }
            }
        };
        Some(self.intern(pointer))
    }

    fn load(&mut self, load: InstId, depth: u32) -> Option<PointerId> {
        let (body, locations) = (self.body, self.reading.locations);
        let at = locations.of[body.operand(load, 0)];
        if locations.is_private(body, at.root) {
            return self.load_private(at, depth);
        }
        let Some((base, place)) = self.access(load, body.result(load)?, at, depth) else {
            return Some(self.intern(Pointer::Opaque));
        };
        // Rust marks a load from a vtable as invariant.
        let pointer = match place {
            Place::Offset(offset)
                if self.in_global(base, None).is_none()
                    && self.reading.notes(load).is_invariant =>
            {
                Pointer::Entry { table: base, offset }
            }
            _ => Pointer::Load { base, place },
        };
        Some(self.intern(pointer))
    }

    fn load_private(&mut self, at: Location, depth: u32) -> Option<PointerId> {
        let (body, locations) = (self.body, self.reading.locations);
        let key = (at.root, at.offset, at.field.map(|field| field.name));
        if let Some(&known) = self.slots.get(&key) {
            return Some(known);
        }
        let stores = || locations.stores_to(at);
        let mut sources =
            Vec::from_iter(stores().map(|store| Pending::Value(body.operand(store, 0))));
        // A struct that is passed or returned in registers is written without its type, and was
        // read without it.
        if let Some(field) = at.field
            && stores().any(|store| locations.of[body.operand(store, 1)].field.is_none())
        {
            let base = self.intern(Pointer::Opaque);
            sources.push(Pending::Known(Pointer::Load { base, place: Place::Field(field.name) }));
        }
        if let [Pending::Value(only)] = sources[..] {
            return self.trace(only, depth);
        }
        let merge = self.merge(sources);
        self.slots.insert(key, merge);
        Some(merge)
    }

    /// What a load or store of `value` touches. In a global, the base has the whole offset.
    fn access(
        &mut self,
        inst: InstId,
        value: ValueId,
        at: Location,
        depth: u32,
    ) -> Option<(PointerId, Place)> {
        let mut base = self.trace(at.root, depth)?;
        let is_scalar = is_scalar(self.body, value);
        let offset = at.offset.filter(|_| is_scalar);
        if let Some(in_global) = self.in_global(base, offset) {
            base = self.intern(in_global);
        }
        let field = at.field.map(|field| field.name);
        let place = match field {
            _ if !is_scalar => Place::Anywhere,
            _ if let Some(tag) = self.reading.notes(inst).tag => Place::Tagged { tag, field },
            Some(field) => Place::Field(field),
            None => offset.map_or(Place::Anywhere, Place::Offset),
        };
        Some((base, place))
    }
}
