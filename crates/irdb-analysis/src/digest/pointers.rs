//! How the addresses of functions may move through one function.
//!
//! Each pointer that is called, passed or stored is traced back to terms that mean something
//! elsewhere: a global, a parameter, or a field of a struct type. All objects of a type share a field.
//!
//! ```text
//! g->frealloc = f;           Store { place: Field(global_State, 0), value: Param(0) }
//! g->frealloc(ud, p, 0, n);  Target::Indirect(Field(global_State, 0))
//! ```

use irdb_ir::{
    Address, Body, Def, FieldName, InstId, NodeId, Op, Operand, Placed, Places, Table, ValueId,
    id_type,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::slots::{Slots, base_of, is_slot};
use super::{Clues, IndirectCall, Prototype, Target};

id_type! {
    /// A place in [`Flows::pointers`].
    pub PointerId
}

/// Loads are followed through this many pointers, as in `global->table->method`.
const MAX_LOADS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pointer {
    Address(Address),
    Param(u16),
    /// What some object holds in this field.
    Field(FieldName),
    /// The same, with the field still to be looked up.
    Tagged(NodeId),
    /// What lies at a distance from another pointer. `None` is a distance known only at run time.
    Loaded {
        base: PointerId,
        offset: Option<i32>,
    },
    /// A method in a vtable.
    Method {
        table: Option<PointerId>,
        offset: i32,
    },
    Either(PointerId, PointerId),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// Its place in [`super::Digest::calls`].
    pub call: u32,
    pub nth: u16,
    pub value: PointerId,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Store {
    /// What a load of the same memory would be.
    pub place: PointerId,
    pub value: PointerId,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Flows {
    pub pointers: Table<PointerId, Pointer>,
    /// In text order.
    pub arguments: Box<[Argument]>,
    pub stores: Box<[Store]>,
    /// The vtables that it uses other than as an argument.
    pub vtables: Box<[Address]>,
}

irdb_ir::footprint!(Flows: pointers, arguments, stores, vtables);

impl Flows {
    pub fn argument(&self, call: u32, nth: u16) -> Option<PointerId> {
        let found = self.arguments.binary_search_by_key(&(call, nth), |it| (it.call, it.nth));
        Some(self.arguments[found.ok()?].value)
    }
}

pub(super) struct Tracer<'a> {
    placed: &'a Placed,
    body: &'a Body,
    slots: &'a Slots,
    clues: &'a dyn Clues,
    has_vtables: bool,
    pointers: Vec<Pointer>,
    ids: FxHashMap<Pointer, PointerId>,
    traced: FxHashMap<(ValueId, u32), Option<PointerId>>,
    arguments: Vec<Argument>,
    stores: Vec<Store>,
    vtables: Vec<Address>,
}

impl<'a> Tracer<'a> {
    pub fn new(placed: &'a Placed, slots: &'a Slots, clues: &'a dyn Clues) -> Self {
        Tracer {
            placed,
            body: &placed.body,
            slots,
            clues,
            has_vtables: placed.addresses.iter().any(|(_, address)| address.is_vtable),
            pointers: Vec::new(),
            ids: FxHashMap::default(),
            traced: FxHashMap::default(),
            arguments: Vec::new(),
            stores: Vec::new(),
            vtables: Vec::new(),
        }
    }

    pub fn finish(mut self) -> Flows {
        self.pointers.shrink_to_fit();
        self.vtables.sort_unstable();
        self.vtables.dedup();
        Flows {
            pointers: self.pointers.into(),
            arguments: self.arguments.into(),
            stores: self.stores.into(),
            vtables: self.vtables.into(),
        }
    }

    /// The target of an indirect call.
    pub fn callee(&mut self, call: InstId, arguments: &[Operand]) -> Target {
        let body = self.body;
        let callee = body.operands_of(call).last().map(|callee| callee.value);
        let pointer =
            callee.and_then(|it| self.method(it, arguments).or_else(|| self.trace(it, 0)));
        let passed = arguments.iter().map(|argument| argument.value);
        Target::Indirect(IndirectCall {
            pointer,
            prototype: Prototype::of(body, passed, body.result(call)),
        })
    }

    pub fn note_arguments(&mut self, call: u32, arguments: &[Operand]) {
        for (argument, nth) in arguments.iter().zip(0..=u16::MAX) {
            if self.may_be_pointer(argument.value)
                && let Some(value) = self.trace(argument.value, 0)
            {
                self.arguments.push(Argument { call, nth, value });
            }
        }
    }

    /// Notes an instruction that is no call.
    pub fn note_other(&mut self, inst: InstId) {
        let body = self.body;
        if self.has_vtables {
            let operands = body.operands_of(inst).iter();
            let addresses = operands.filter_map(|operand| self.placed.address_of(operand.value));
            self.vtables.extend(addresses.filter(|address| address.is_vtable));
        }
        if let Op::Store(_) = body[inst].op
            && body.type_of(body.operand(inst, 0)).is_pointer()
            && let Some(place) = self.shared_place(inst, body.operand(inst, 1))
            && let Some(value) = self.trace(body.operand(inst, 0), 0)
        {
            let place = self.intern(place);
            self.stores.push(Store { place, value });
        }
    }

    fn may_be_pointer(&self, value: ValueId) -> bool {
        let body = self.body;
        (body.places == Places::Paths || body.type_of(value).is_pointer()) && !is_slot(body, value)
    }

    fn intern(&mut self, pointer: Pointer) -> PointerId {
        *self.ids.entry(pointer).or_insert_with(|| {
            self.pointers.push(pointer);
            irdb_ir::Id::at(self.pointers.len() - 1)
        })
    }

    /// Rust marks a load from a vtable as invariant. C++ finds the vtable at the start of `this`,
    /// which is the first argument or, after a result in memory, the second.
    fn method(&mut self, callee: ValueId, arguments: &[Operand]) -> Option<PointerId> {
        let body = self.body;
        let (load, Op::Load(_)) = body.defining_op(callee)? else { return None };
        let address = body.operand(load, 0);
        if self.field(address).is_some() {
            return None;
        }
        let slot = base_of(body, address);
        let notes = self.clues.access_notes(self.placed.statements[load].clone());
        let is_of_this = match body.defining_op(slot.value) {
            Some((vptr, Op::Load(_))) if notes.tag.is_none() => {
                let object = base_of(body, body.operand(vptr, 0));
                arguments.iter().take(2).any(|this| base_of(body, this.value) == object)
            }
            _ => false,
        };
        if !notes.is_invariant && !is_of_this {
            return None;
        }
        let offset = slot.offset?.try_into().ok()?;
        let table = self.trace(slot.value, 1);
        Some(self.intern(Pointer::Method { table, offset }))
    }

    fn trace(&mut self, value: ValueId, loads: u32) -> Option<PointerId> {
        if let Some(&known) = self.traced.get(&(value, loads)) {
            return known;
        }
        let body = self.body;
        let origins = self.slots.origins(body, value, |inst, sources| {
            if let Op::Closure { .. } = body[inst].op {
                sources.extend(body.operands_of(inst).last().map(|callee| callee.value));
            }
        });
        let mut all = None;
        for origin in origins {
            let Some(pointer) = self.origin(origin, loads) else { continue };
            let one = self.intern(pointer);
            all = Some(match all {
                Some(others) if others != one => self.intern(Pointer::Either(others, one)),
                _ => one,
            });
        }
        self.traced.insert((value, loads), all);
        all
    }

    fn origin(&mut self, value: ValueId, loads: u32) -> Option<Pointer> {
        let body = self.body;
        match body[value].def {
            Def::Param => {
                let nth = body.params.binary_search_by_key(&value, |param| param.value).ok()?;
                Some(Pointer::Param(nth.try_into().ok()?))
            }
            Def::Inst(load) if matches!(body[load].op, Op::Load(_)) => {
                let address = body.operand(load, 0);
                if let Some(place) = self.shared_place(load, address) {
                    return Some(place);
                }
                if loads == MAX_LOADS {
                    return None;
                }
                let from = base_of(body, address);
                let base = self.trace(from.value, loads + 1)?;
                Some(Pointer::Loaded { base, offset: narrow(from.offset) })
            }
            _ => self.placed.address_of(value).map(Pointer::Address),
        }
    }

    /// The global or field that a load or store touches.
    fn shared_place(&mut self, access: InstId, address: ValueId) -> Option<Pointer> {
        if is_slot(self.body, address) {
            return None;
        }
        if let Some(field) = self.field(address) {
            return Some(Pointer::Field(field));
        }
        let from = base_of(self.body, address);
        if let Some(global) = self.placed.address_of(from.value) {
            let base = self.intern(Pointer::Address(global));
            return Some(Pointer::Loaded { base, offset: narrow(from.offset) });
        }
        self.clues.access_notes(self.placed.statements[access].clone()).tag.map(Pointer::Tagged)
    }

    fn field(&self, address: ValueId) -> Option<FieldName> {
        let (inst, Op::Offset { bytes }) = self.body.defining_op(address)? else { return None };
        let fields = &self.body.struct_fields;
        let (_, layout) = fields[fields.binary_search_by_key(&inst, |&(inst, _)| inst).ok()?];
        // An index into an array of the struct adds whole structs.
        let offset = bytes?.checked_rem_euclid(layout.bytes.try_into().ok()?)?;
        Some(FieldName { layout: layout.key, offset: offset.try_into().ok()? })
    }
}

fn narrow(offset: Option<i64>) -> Option<i32> {
    offset?.try_into().ok()
}
