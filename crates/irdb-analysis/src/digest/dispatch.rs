//! Recognizes virtual calls in C++, and finds what tells the class of their object.
//!
//! ```text
//! %vtable = load ptr, ptr %object
//! %slot   = getelementptr ptr, ptr %vtable, i64 2
//! %method = load ptr, ptr %slot
//! call void %method(ptr %object)
//! ```

use std::cell::OnceCell;

use irdb_ir::{
    AccessNotes, Body, Call, DebugKind, Def, InstId, Op, Operand, Placed, TypePath, TypeSource,
    ValueId,
};
use rustc_hash::FxHashMap;

use super::locations::{Location, Locations};
use super::slots::is_slot;
use super::{Clues, Dispatch, Receiver};

/// The class of an object is looked for through this many pointers, as in `this->a->b`.
const MAX_LOADS: usize = 8;

pub(super) struct Reading<'a> {
    pub placed: &'a Placed,
    pub locations: &'a Locations,
    pub clues: &'a dyn Clues,
    /// The first debug record of each value that has one.
    pub records: OnceCell<FxHashMap<ValueId, InstId>>,
}

impl Reading<'_> {
    pub fn notes(&self, inst: InstId) -> AccessNotes {
        self.clues.access_notes(self.placed.statements[inst].clone())
    }

    /// The instruction that loads a value, and from where.
    fn load_of(&self, value: ValueId) -> Option<(InstId, Location)> {
        let body = &self.placed.body;
        let (load, Op::Load(_)) = body.defining_op(self.locations.of[value].root)? else {
            return None;
        };
        Some((load, self.locations.of[body.operand(load, 0)]))
    }

    /// Where a value is loaded from, if that may be a vtable.
    fn vtable_slot(&self, value: ValueId) -> Option<Location> {
        let (load, slot) = self.load_of(value)?;
        let (_, op) = self.placed.body.defining_op(slot.root)?;
        let notes = self.notes(load);
        let is_untyped = slot.field.is_none() && notes.tag.is_none() && !notes.is_invariant;
        (is_untyped && matches!(op, Op::Load(_) | Op::Phi { .. } | Op::Select)).then_some(slot)
    }

    pub fn dispatch(&self, callee: ValueId, arguments: &[Operand]) -> Dispatch {
        let body = &self.placed.body;
        if let Some((phi, Op::Phi { .. })) = body.defining_op(callee) {
            let mut choices = body.operands_of(phi).iter();
            let may_be_virtual = choices.any(|choice| self.vtable_slot(choice.value).is_some());
            return if may_be_virtual { Dispatch::AnyVirtual } else { Dispatch::Plain };
        }
        let Some(slot) = self.vtable_slot(callee) else { return Dispatch::Plain };
        let receiver = match self.load_of(slot.root) {
            Some((_, object)) => {
                // `this` is the first argument or, after a result in memory, the second.
                let mut first_two = arguments.iter().take(2);
                if !first_two.any(|this| self.locations.of[this.value].is_same(object)) {
                    return Dispatch::Plain;
                }
                self.receiver(object)
            }
            None => Receiver::default(),
        };
        match slot.offset {
            Some(offset) => Dispatch::Virtual { offset, receiver },
            None => Dispatch::AnyVirtual,
        }
    }

    fn receiver(&self, object: Location) -> Receiver {
        let (Some(offset), None) = (object.offset, object.field) else {
            return Receiver::default();
        };
        let tag = self.load_of(object.root).and_then(|(load, from)| {
            // Clang tags only the store of `this` into its slot.
            let mut accesses = [load].into_iter().chain(self.locations.stores_to(from).take(1));
            accesses.find_map(|access| self.notes(access).tag)
        });
        let tagged = tag.map(|tag| TypePath { start: TypeSource::Tag(tag), loads: Vec::new() });
        Receiver { types: tagged.into_iter().chain(self.declared(object.root)).collect(), offset }
    }

    /// The way from something with debug information to what a pointer points to.
    fn declared(&self, mut pointer: ValueId) -> Option<TypePath> {
        let body = &self.placed.body;
        let mut loads = Vec::new();
        while loads.len() <= MAX_LOADS {
            let start = match body.defining_op(pointer) {
                _ if let Some(variable) = self.variable(pointer) => variable,
                _ if let Some(address) = self.placed.address_of(pointer) => {
                    if let Some(first) = loads.last_mut() {
                        *first = u32::checked_add_signed(*first, address.offset)?;
                    }
                    TypeSource::Symbol(address.global)
                }
                Some((_, Op::Call(Call { callee: Some(name), .. }))) => TypeSource::Symbol(name),
                _ => {
                    let (_, from) = self.load_of(pointer)?;
                    // All elements of an array have the type of the first.
                    let offset = from.offset.or(from.field.is_none().then_some(0))?;
                    loads.push(offset.try_into().ok()?);
                    pointer = from.root;
                    continue;
                }
            };
            loads.reverse();
            return Some(TypePath { start, loads });
        }
        None
    }

    fn variable(&self, value: ValueId) -> Option<TypeSource> {
        let body = &self.placed.body;
        let &record = self.records.get_or_init(|| first_records(body)).get(&value)?;
        let variable = self.notes(record).variable?;
        if body[record].op == Op::Debug(DebugKind::Address) {
            return Some(TypeSource::Variable(variable));
        }
        // A record in another block may follow a cast that only holds there.
        let home = body.defining_inst(value).map_or(Body::ENTRY, |inst| body[inst].block);
        (body[record].block == home && !is_slot(body, value))
            .then_some(TypeSource::Pointee(variable))
    }
}

fn first_records(body: &Body) -> FxHashMap<ValueId, InstId> {
    let mut records = FxHashMap::default();
    for (id, inst) in body.insts.iter() {
        if let (Op::Debug(_), [described]) = (inst.op, body.operands_of(id))
            && matches!(body[described.value].def, Def::Param | Def::Inst(_))
        {
            records.entry(described.value).or_insert(id);
        }
    }
    records
}
