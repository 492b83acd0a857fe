//! Plans the replacement of objects by SSA values.
//!
//! Each field that carries data is a variable for SSA construction. Accesses are visited in the
//! dominator tree's preorder, so the write that a read finds has been visited, unless a phi lies
//! between. The inputs of phis are filled in last.
//!
//! A write only notes what each field now holds. Instructions are made when a read asks for a value,
//! so a value that is stored and loaded whole passes straight through, and only phis that are read exist.
//!
//! ```text
//! store { i32, i32 } %pair, ptr %s       the fields hold bytes 0..4 and 4..8 of %pair
//! load { i32, i32 }, ptr %s              %pair itself
//! load i32, ptr %s                       extractvalue { i32, i32 } %pair, 0
//! ```

mod picks;
mod values;

use std::ops::Range;

use irdb_ir::{
    Arg, Body, Contents, DebugKind, Def, Id, InstId, Lists, NewId, NewOp, Op, Plan, Relation, Run,
    Table, Type, ValueId, cancellation,
};
use rustc_hash::FxHashMap;

use self::values::{Deferred, Held, Piece, Pieces};
use super::Chosen;
use super::choices::ChoiceId;
use super::fields::Field;
use super::object_uses::{Mention, ObjectUses, Record, Slice, Usage};
use super::splice::Splicer;
use crate::memory::{Object, ObjectId};
use crate::ssa::{Event, EventId, PhiId, Ssa, VariableId};

/// A field that carries data.
struct Variable<'a> {
    object: ObjectId,
    bytes: Range<u64>,
    ty: &'a Type,
}

/// A slice, with an event for each variable that it touches.
#[derive(Clone, Copy)]
struct Touch<'a> {
    slice: &'a Slice,
    events: Run<EventId>,
}

struct Promoter<'a> {
    body: &'a Body,
    object_uses: &'a ObjectUses<'a>,
    variables: Table<VariableId, Variable<'a>>,
    /// The records that give an object as the home of a source variable.
    homes: Lists<ObjectId, Record>,
    events: Table<EventId, Event>,
    ssa: Ssa,
    /// What each event that writes leaves in its variable.
    held: Table<EventId, Held<'a>>,
    /// What replaces each load so far.
    loaded: Table<ValueId, Option<Arg>>,
    phis: Table<PhiId, Option<NewId>>,
    /// Phis whose inputs are still to be found.
    open_phis: Vec<(PhiId, NewId)>,
    loads: FxHashMap<Deferred, Arg>,
    /// For each phi of addresses, a phi of the number of the arm.
    arm_numbers: FxHashMap<ChoiceId, Arg>,
    out: Splicer<'a>,
}

pub(super) fn promote(object_uses: &ObjectUses<'_>, chosen: &Chosen) -> Plan {
    let body = object_uses.body;
    let (variables, spans) = variables(chosen);
    let mut events: Table<EventId, Event> = Vec::with_capacity(object_uses.slices.len()).into();
    let mut touches = Vec::with_capacity(object_uses.slices.len());
    for slice in object_uses.slices.iter().filter(|slice| chosen[slice.object].is_some()) {
        cancellation::poll();
        let first = events.len();
        for variable in variables_within(&variables, spans[slice.object], &slice.bytes).iter() {
            events.push(Event {
                variable,
                block: body[slice.inst].block,
                // A store that may go elsewhere needs the old value.
                reads: slice.usage.reads() || slice.arm.is_some(),
                writes: !slice.usage.reads(),
            });
        }
        touches.push(Touch { slice, events: Run::new(first..events.len()) });
    }
    let ssa = Ssa::build(body, object_uses.cfg, variables.len(), &events);
    let homes = object_uses.records.iter().filter(|record| {
        chosen[record.address.object].is_some()
            && body[record.inst].op == Op::Debug(DebugKind::Address)
    });

    let plan = Plan {
        removed: Vec::with_capacity(touches.len() + object_uses.incidentals.len()),
        replaced: Vec::with_capacity(touches.len()),
        ..Plan::default()
    };
    let mut promoter = Promoter {
        body,
        object_uses,
        variables,
        homes: Lists::group(chosen.len(), homes.clone().map(|&home| (home.address.object, home))),
        held: Table::filled(events.len(), Held::Nothing),
        events,
        loaded: Table::filled(body.values.len(), None),
        phis: Table::filled(ssa.phis.len(), None),
        ssa,
        open_phis: Vec::new(),
        loads: FxHashMap::default(),
        arm_numbers: FxHashMap::default(),
        out: Splicer { body, plan, before: InstId::at(0), named_after: None, failed: false },
    };
    for touches in touches.chunk_by(|a, b| a.slice.inst == b.slice.inst) {
        cancellation::poll();
        promoter.instruction(touches);
    }
    promoter.close_phis();
    if promoter.out.failed {
        return Plan::default();
    }

    let mut plan = promoter.out.plan;
    let is_chosen = |mention: &&Mention| chosen[mention.object].is_some();
    for &Mention { inst, .. } in object_uses.null_tests.iter().filter(is_chosen) {
        let holds = matches!(body[inst].op, Op::Compare(_, Relation::NotEqual));
        plan.replaced.extend(body.result(inst).map(|result| (result, Arg::Int(-i64::from(holds)))));
        plan.removed.push(inst);
    }
    plan.removed
        .extend(object_uses.incidentals.iter().filter(is_chosen).map(|mention| mention.inst));
    plan.removed.extend(homes.map(|home| home.inst));
    plan
}

/// All the variables, and each object's in the order of their bytes.
fn variables(
    chosen: &Chosen,
) -> (Table<VariableId, Variable<'_>>, Table<ObjectId, Run<VariableId>>) {
    let (mut variables, mut spans) = (Table::default(), Table::default());
    for (object, fields) in chosen.iter() {
        let first = variables.len();
        for Field { bytes, ty } in fields.iter().flatten() {
            if let Some(ty) = ty {
                variables.push(Variable { object, bytes: bytes.clone(), ty });
            }
        }
        spans.push(Run::new(first..variables.len()));
    }
    (variables, spans)
}

/// Those of one object's variables that overlap `bytes`.
fn variables_within(
    variables: &Table<VariableId, Variable<'_>>,
    span: Run<VariableId>,
    bytes: &Range<u64>,
) -> Run<VariableId> {
    let (own, base) = (&variables[span], span.range().start);
    let first = own.partition_point(|variable| variable.bytes.end <= bytes.start);
    let end = own.partition_point(|variable| variable.bytes.start < bytes.end);
    Run::new(base + first..base + end)
}

impl<'a> Promoter<'a> {
    fn object(&self, object: ObjectId) -> &'a Object {
        &self.object_uses.addresses.objects[object]
    }

    /// An operand, after the loads before it have been replaced.
    fn arg(&self, inst: InstId, nth: usize) -> Arg {
        let value = self.body.operand(inst, nth);
        self.loaded[value].unwrap_or(match self.body[value].def {
            Def::Int(bits) => Arg::Int(bits),
            Def::Zero => Arg::Zero,
            Def::Undefined => Arg::Undefined,
            _ => Arg::Value(value),
        })
    }

    /// There are several touches for the arms of a choice, and for the two ends of a copy.
    fn instruction(&mut self, touches: &[Touch<'a>]) {
        let (body, first) = (self.body, touches[0]);
        let inst = first.slice.inst;
        self.out.before = inst;
        self.out.named_after = Some(self.object(first.slice.object).value);
        self.out.plan.removed.push(inst);
        match first.slice.usage {
            Usage::Load(ty) => self.load(touches, &body[ty]),
            Usage::Store(ty) => self.store(touches, &body[ty]),
            Usage::Fill => self.fill(first, self.arg(inst, 1)),
            Usage::Renew(Contents::Zeroed) => self.fill(first, Arg::Zero),
            // Its events hold nothing already.
            Usage::Renew(_) => {}
            Usage::CopyTo => self.copy_in(first),
            Usage::CopyFrom => match touches.get(1) {
                Some(&to) => self.copy(first, to),
                None => self.copy_out(first),
            },
        }
    }

    fn load(&mut self, touches: &[Touch<'a>], ty: &Type) {
        let Some((&last, others)) = touches.split_last() else { return };
        let mut value = self.load_one(last, ty);
        for &touch in others.iter().rev() {
            let own = self.load_one(touch, ty);
            value = self.choose(touch.slice, own, value, ty);
        }
        let value = self.keep_outside_access(last.slice, Some(value), ty).unwrap_or(value);
        if let Some(result) = self.body.result(last.slice.inst) {
            self.loaded[result] = Some(value);
            self.out.plan.replaced.push((result, value));
        }
    }

    fn load_one(&mut self, touch: Touch<'a>, ty: &Type) -> Arg {
        // The usual case, and the only one for a slot without a known size.
        if let Some(event) = touch.events.first()
            && self.variable(event).bytes == touch.slice.bytes
            && self.variable(event).ty == ty
        {
            return self.value(self.held_by(self.ssa.reaching[event]), 0, ty);
        }
        self.read(&self.pieces(touch), 0, ty)
    }

    fn store(&mut self, touches: &[Touch<'a>], ty: &'a Type) {
        let value = self.arg(touches[0].slice.inst, 0);
        for &touch in touches {
            cancellation::poll();
            for event in touch.events.iter() {
                let offset = self.offset_in(touch.slice, event);
                self.write(touch.slice, event, Held::Part { value, ty, offset });
            }
        }
        self.keep_outside_access(touches[0].slice, None, ty);
    }

    fn fill(&mut self, touch: Touch<'a>, byte: Arg) {
        for event in touch.events.iter() {
            self.write(touch.slice, event, Held::Filled(byte));
        }
    }

    /// A copy from memory that stays.
    fn copy_in(&mut self, to: Touch<'a>) {
        for event in to.events.iter() {
            let value = Deferred::Load {
                copy: to.slice.inst,
                variable: self.events[event].variable,
                offset: self.offset_in(to.slice, event),
            };
            self.write(to.slice, event, Held::Pending { value, offset: 0 });
        }
    }

    /// A copy whose two ends both go. All is read before anything is written, as `memmove` needs.
    fn copy(&mut self, from: Touch<'a>, to: Touch<'a>) {
        let pieces = self.pieces(from);
        for event in to.events.iter() {
            let held =
                self.copied(&pieces, self.offset_in(to.slice, event), self.variable(event).ty);
            self.write(to.slice, event, held);
        }
    }

    /// A copy to memory that stays.
    fn copy_out(&mut self, from: Touch<'a>) {
        let base = self.arg(from.slice.inst, 0);
        for (event, piece) in from.events.iter().zip(self.pieces(from)) {
            let ty = self.variable(event).ty;
            let value = self.value(piece.held, 0, ty);
            if value != Arg::Undefined {
                let offset = piece.bytes.start;
                self.out.add(ty.clone(), NewOp::StoreCopied { value, base, offset });
            }
        }
    }

    fn variable(&self, event: EventId) -> &Variable<'a> {
        &self.variables[self.events[event].variable]
    }

    /// Where an event's variable starts within its slice.
    fn offset_in(&self, slice: &Slice, event: EventId) -> u64 {
        self.variable(event).bytes.start - slice.bytes.start
    }

    /// What a read finds, by offsets from the start of its slice.
    fn pieces(&self, touch: Touch<'a>) -> Pieces<'a> {
        let base = touch.slice.bytes.start;
        let piece = |event: EventId| {
            let bytes = &self.variable(event).bytes;
            let held = self.held_by(self.ssa.reaching[event]);
            Piece { bytes: bytes.start - base..bytes.end - base, held }
        };
        touch.events.iter().map(piece).collect()
    }

    fn write(&mut self, slice: &Slice, event: EventId, mut held: Held<'a>) {
        if slice.arm.is_some() {
            let ty = self.variable(event).ty;
            let new = self.value(held, 0, ty);
            let old = self.value(self.held_by(self.ssa.reaching[event]), 0, ty);
            held = Held::Part { value: self.choose(slice, new, old, ty), ty, offset: 0 };
        }
        self.held[event] = held;
        self.describe(self.events[event].variable, held);
    }

    /// Tells the debugger what a variable now holds.
    fn describe(&mut self, variable: VariableId, held: Held<'a>) {
        let Variable { object, ref bytes, ty } = self.variables[variable];
        let (field, mut made) = (bytes.clone(), None);
        for nth in 0..self.homes[object].len() {
            let Record { address, inst: record } = self.homes[object][nth];
            let base = address.offset.and_then(|offset| u64::try_from(offset).ok());
            let Some(base) = base.filter(|&base| base <= field.start) else { continue };
            let value = *made.get_or_insert_with(|| self.value(held, 0, ty));
            let bytes = field.start - base..field.end - base;
            let is_whole_object = field == (0..self.object(object).extent());
            self.out.add(ty.clone(), NewOp::Describe { record, value, bytes, is_whole_object });
        }
    }
}
