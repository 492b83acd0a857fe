//! Plans the replacement of objects by SSA values.
//!
//! A write only notes what each field now holds. Instructions are made when a read asks for a value, so
//! a value that is stored and loaded whole passes straight through, and only phis that are read exist.

use std::ops::Range;

use irdb_ir::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fields::{Field, is_composite, lanes, members_within};
use super::splice::{Splicer, integer};
use super::survey::{Slice, Survey, Usage};
use crate::control::Cfg;
use crate::memory::{Address, Addresses, ObjectId};
use crate::ssa::{Event, EventId, Origin, PhiId, Ssa, VariableId};

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
enum Held<'a> {
    Nothing,
    /// The same byte throughout.
    Filled(Arg),
    /// The bytes of a value, from an offset.
    Part(Arg, &'a Type, u64),
    /// The same of a value that is made when first needed.
    Pending(Deferred, u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Deferred {
    Phi(PhiId),
    /// What a copy reads from other memory, at an offset from its source.
    Load {
        copy: InstId,
        variable: VariableId,
        offset: u64,
    },
}

/// A field that carries data.
struct Variable<'a> {
    object: ObjectId,
    bytes: Range<u64>,
    ty: &'a Type,
}

/// What some bytes of an object hold, by their offset from the start of a slice.
type Pieces<'a> = SmallVec<[(Range<u64>, Held<'a>); 4]>;

struct Promoter<'a> {
    body: &'a Body,
    cfg: &'a Cfg,
    addresses: &'a Addresses,
    variables: Table<VariableId, Variable<'a>>,
    records: Lists<ObjectId, (Address, InstId)>,
    events: Table<EventId, Event>,
    ssa: Ssa,
    held: Table<EventId, Held<'a>>,
    loaded: Table<ValueId, Option<Arg>>,
    phis: Table<PhiId, Option<NewId>>,
    /// Phis whose inputs are still to be found.
    open_phis: Vec<(PhiId, NewId)>,
    loads: FxHashMap<Deferred, Arg>,
    /// For each phi of addresses, a phi of the number of the address.
    tags: FxHashMap<InstId, Arg>,
    out: Splicer<'a>,
}

/// `chosen` has the fields of the objects to replace.
pub(super) fn promote(
    body: &Body,
    cfg: &Cfg,
    addresses: &Addresses,
    survey: &Survey,
    chosen: &Table<ObjectId, Option<Vec<Field>>>,
) -> Plan {
    let (mut variables, mut spans) =
        (Table::<VariableId, _>::default(), Table::<ObjectId, Run<VariableId>>::default());
    for (object, fields) in chosen.iter() {
        let first = variables.len();
        for Field { bytes, ty } in fields.iter().flatten() {
            ty.iter()
                .for_each(|ty| _ = variables.push(Variable { object, bytes: bytes.clone(), ty }));
        }
        spans.push(Run::new(first..variables.len()));
    }
    let mut events: Table<EventId, Event> = Vec::with_capacity(survey.slices.len()).into();
    let touch = |slice: &Slice| {
        let (own, first) = (&variables[spans[slice.object]], events.len());
        let within = own.partition_point(|field| field.bytes.end <= slice.bytes.start)
            ..own.partition_point(|field| field.bytes.start < slice.bytes.end);
        for variable in within.filter_map(|nth| spans[slice.object].get(nth)) {
            let reads = slice.usage.reads();
            events.push(Event {
                variable,
                block: body[slice.inst].block,
                reads: reads || slice.arm.is_some(),
                writes: !reads,
            });
        }
        Run::new(first..events.len())
    };
    let slices = survey.slices.iter().filter(|slice| chosen[slice.object].is_some());
    let slices: Vec<(&Slice, Run<EventId>)> = slices.clone().zip(slices.map(touch)).collect();
    let ssa = Ssa::build(body, cfg, variables.len(), &events);
    let homes = survey.records.iter().filter(|&&(address, inst)| {
        chosen[address.object].is_some() && body[inst].op == Op::Debug(DebugKind::Address)
    });
    let mut promoter = Promoter {
        body,
        cfg,
        addresses,
        variables,
        records: Lists::group(chosen.len(), homes.clone().map(|&record| (record.0.object, record))),
        held: Table::filled(events.len(), Held::Nothing),
        events,
        loaded: Table::filled(body.values.len(), None),
        phis: Table::filled(ssa.phis.len(), None),
        ssa,
        open_phis: Vec::new(),
        loads: FxHashMap::default(),
        tags: FxHashMap::default(),
        out: Splicer {
            body,
            plan: Plan::default(),
            before: InstId::at(0),
            named_after: None,
            failed: false,
        },
    };
    slices.chunk_by(|a, b| a.0.inst == b.0.inst).for_each(|group| promoter.instruction(group));
    promoter.close_phis();

    let Splicer { mut plan, failed, .. } = promoter.out;
    let is_chosen = |&&(object, _): &&(ObjectId, InstId)| chosen[object].is_some();
    for &(_, test) in survey.null_tests.iter().filter(is_chosen) {
        let holds = matches!(body[test].op, Op::Compare(_, Relation::NotEqual));
        plan.replaced.extend(body.result(test).map(|result| (result, Arg::Int(-i64::from(holds)))));
    }
    plan.removed.extend(
        survey
            .incidentals
            .iter()
            .chain(&survey.null_tests)
            .filter(is_chosen)
            .map(|&(_, inst)| inst),
    );
    plan.removed.extend(homes.map(|&(_, record)| record));
    if failed { Plan::default() } else { plan }
}

impl<'a> Promoter<'a> {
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

    fn instruction(&mut self, group: &[(&Slice, Run<EventId>)]) {
        let (body, (slice, events)) = (self.body, group[0]);
        let inst = slice.inst;
        (self.out.before, self.out.named_after) =
            (inst, Some(self.addresses.objects[slice.object].value));
        self.out.plan.removed.push(inst);
        match slice.usage {
            Usage::Load(ty) => {
                let mut value = None;
                for &(slice, events) in group.iter().rev() {
                    let own = self.read(&self.pieces(slice, events), 0, &body[ty]);
                    value = Some(
                        value.map_or(own, |others| self.choose(slice, own, others, &body[ty])),
                    );
                }
                if let Some((result, value)) = body.result(inst).zip(value) {
                    self.loaded[result] = Some(value);
                    self.out.plan.replaced.push((result, value));
                }
            }
            Usage::Store(ty) => {
                let value = self.arg(inst, 0);
                group.iter().for_each(|&(slice, events)| {
                    self.write(slice, events, |_, _, offset| Held::Part(value, &body[ty], offset))
                });
            }
            Usage::Fill => self.write(slice, events, |this, _, _| Held::Filled(this.arg(inst, 1))),
            Usage::Renew(Contents::Zeroed) => {
                self.write(slice, events, |_, _, _| Held::Filled(Arg::Zero))
            }
            Usage::Renew(_) => {}
            Usage::CopyTo => self.write(slice, events, |_, variable, offset| {
                Held::Pending(Deferred::Load { copy: inst, variable, offset }, 0)
            }),
            Usage::CopyFrom => {
                let pieces = self.pieces(slice, events);
                match group.get(1) {
                    Some(&(to, events)) => self.write(to, events, |this, variable, offset| {
                        this.copied(&pieces, offset, this.variables[variable].ty)
                    }),
                    None => self.copy_out(inst, events, &pieces),
                }
            }
        }
    }

    fn copy_out(&mut self, copy: InstId, events: Run<EventId>, pieces: &Pieces<'a>) {
        for (event, (bytes, held)) in events.iter().zip(pieces) {
            let ty = self.variables[self.events[event].variable].ty;
            let value = self.value(*held, 0, ty);
            if value != Arg::Undefined {
                self.out.add(
                    ty.clone(),
                    NewOp::StoreCopied { value, base: self.arg(copy, 0), offset: bytes.start },
                );
            }
        }
    }

    fn reaching(&self, version: crate::ssa::Version) -> Held<'a> {
        match self.ssa.origin(version) {
            Origin::Initial => Held::Nothing,
            Origin::Event(write) => self.held[write],
            Origin::Phi(phi) => Held::Pending(Deferred::Phi(phi), 0),
        }
    }

    fn pieces(&self, slice: &Slice, events: Run<EventId>) -> Pieces<'a> {
        let piece = |event: EventId| {
            let bytes = &self.variables[self.events[event].variable].bytes;
            (
                bytes.start - slice.bytes.start..bytes.end - slice.bytes.start,
                self.reaching(self.ssa.reaching[event]),
            )
        };
        events.iter().map(piece).collect()
    }

    /// `content` is given each field, with its offset in the slice.
    fn write(
        &mut self,
        slice: &Slice,
        events: Run<EventId>,
        mut content: impl FnMut(&mut Self, VariableId, u64) -> Held<'a>,
    ) {
        for event in events.iter() {
            let variable = self.events[event].variable;
            let ty = self.variables[variable].ty;
            let mut held =
                content(self, variable, self.variables[variable].bytes.start - slice.bytes.start);
            if slice.arm.is_some() {
                let (new, old) = (
                    self.value(held, 0, ty),
                    self.value(self.reaching(self.ssa.reaching[event]), 0, ty),
                );
                held = Held::Part(self.choose(slice, new, old, ty), ty, 0);
            }
            self.held[event] = held;
            self.describe(variable, held);
        }
    }

    fn describe(&mut self, variable: VariableId, held: Held<'a>) {
        let Variable { object, ref bytes, ty } = self.variables[variable];
        let (bytes, mut value) = (bytes.clone(), None);
        for nth in 0..self.records[object].len() {
            let (address, record) = self.records[object][nth];
            let Some(start) =
                address.offset.and_then(|base| bytes.start.checked_sub(base.try_into().ok()?))
            else {
                continue;
            };
            let value = *value.get_or_insert_with(|| self.value(held, 0, ty));
            let is_whole_object = bytes == (0..self.addresses.objects[object].extent());
            self.out.add(
                ty.clone(),
                NewOp::Describe {
                    record,
                    value,
                    bytes: start..start + bytes.end - bytes.start,
                    is_whole_object,
                },
            );
        }
    }

    /// `taken` where the phi or select picks the slice's address, else `otherwise`.
    fn choose(&mut self, slice: &Slice, taken: Arg, otherwise: Arg, ty: &Type) -> Arg {
        let Some((merge, arm)) = slice.arm else { return taken };
        let operands = match self.body[merge].op {
            Op::Phi { sources } => {
                let tag = *self.tags.entry(merge).or_insert_with(|| {
                    let numbers = self.body.edges[sources]
                        .iter()
                        .zip(0..)
                        .map(|(edge, nth)| (Arg::Int(nth), edge.target));
                    let new = New {
                        before: merge,
                        op: NewOp::Phi(numbers.collect()),
                        ty: Type::Int(32),
                        named_after: self.body.result(merge),
                    };
                    Arg::New(self.out.plan.added.push(new))
                });
                [
                    self.out.add(Type::Int(1), NewOp::Equals(tag, Type::Int(32), arm.into())),
                    taken,
                    otherwise,
                ]
            }
            _ if arm == 0 => [self.arg(merge, 0), taken, otherwise],
            _ => [self.arg(merge, 0), otherwise, taken],
        };
        self.out.add(ty.clone(), NewOp::Select(operands))
    }

    /// What a field of type `ty` holds when it is copied from `offset` in `pieces`.
    fn copied(&mut self, pieces: &[(Range<u64>, Held<'a>)], offset: u64, ty: &'a Type) -> Held<'a> {
        let end = offset + ty.size().unwrap_or(0);
        match overlapping(pieces, offset..end) {
            [(bytes, held)] if bytes.start <= offset && end <= bytes.end => match *held {
                Held::Part(value, from, start) => {
                    Held::Part(value, from, start + offset - bytes.start)
                }
                Held::Pending(deferred, start) => {
                    Held::Pending(deferred, start + offset - bytes.start)
                }
                uniform => uniform,
            },
            several => Held::Part(self.read(several, offset, ty), ty, 0),
        }
    }

    /// What a load of `ty` finds at `offset` in `pieces`.
    fn read(&mut self, pieces: &[(Range<u64>, Held<'a>)], offset: u64, ty: &Type) -> Arg {
        let len = ty.size().unwrap_or(0);
        let pieces = overlapping(pieces, offset..offset + len);
        // Bytes that no piece covers are never written, so any value will do for them.
        if let Some(&(_, Held::Part(value, from, _))) = pieces.first()
            && from == ty
            && pieces.iter().all(|(bytes, held)| {
                bytes
                    .start
                    .checked_sub(offset)
                    .is_some_and(|start| *held == Held::Part(value, from, start))
            })
        {
            return value;
        }
        let members: Vec<_> = match (pieces, lanes(ty).zip(ty.member(0))) {
            ([], _) => return Arg::Undefined,
            _ if is_composite(ty) => members_within(ty, 0..len).collect(),
            ([(bytes, held)], _) if bytes.start <= offset && offset + len <= bytes.end => {
                return self.value(*held, offset - bytes.start, ty);
            }
            (_, Some(((count, lane), element))) => {
                (0..count).map(|nth| (nth, nth * lane, element)).collect()
            }
            _ => {
                let joined = pieces.iter().fold(Arg::Undefined, |joined, (bytes, held)| {
                    let (start, end) = (bytes.start.max(offset), bytes.end.min(offset + len));
                    let piece = self.value(*held, start - bytes.start, &integer(end - start));
                    self.out.join(joined, len, piece, start - offset, end - start)
                });
                return self.out.with_type(joined, ty);
            }
        };
        members.into_iter().fold(Arg::Undefined, |whole, (nth, start, member)| {
            match self.read(pieces, offset + start, member) {
                Arg::Undefined => whole,
                value => self.out.add(ty.clone(), NewOp::Insert(whole, value, nth)),
            }
        })
    }

    /// The scalar of type `ty` at `offset` in what a field holds.
    fn value(&mut self, held: Held<'a>, offset: u64, ty: &Type) -> Arg {
        match held {
            Held::Nothing => Arg::Undefined,
            Held::Filled(byte) => self.out.repeat(byte, ty),
            Held::Part(value, from, start) => self.out.part(value, from, start + offset, ty),
            Held::Pending(deferred, start) => {
                let (value, from) = self.make(deferred);
                self.out.part(value, from, start + offset, ty)
            }
        }
    }

    fn make(&mut self, deferred: Deferred) -> (Arg, &'a Type) {
        let (variable, before) = match deferred {
            Deferred::Phi(phi) => (
                self.ssa.phis[phi].variable,
                InstId::at(self.body[self.ssa.phis[phi].block].insts.range().start),
            ),
            Deferred::Load { copy, variable, .. } => (variable, copy),
        };
        let Variable { object, ty, .. } = self.variables[variable];
        let new = |op| New {
            before,
            op,
            ty: ty.clone(),
            named_after: Some(self.addresses.objects[object].value),
        };
        let value = match deferred {
            Deferred::Phi(phi) => Arg::New(*self.phis[phi].get_or_insert_with(|| {
                let id = self.out.plan.added.push(new(NewOp::Phi(Vec::new())));
                self.open_phis.push((phi, id));
                id
            })),
            Deferred::Load { copy, offset, .. } => {
                let load = new(NewOp::LoadCopied { base: self.arg(copy, 1), offset });
                *self
                    .loads
                    .entry(deferred)
                    .or_insert_with(|| Arg::New(self.out.plan.added.push(load)))
            }
        };
        (value, ty)
    }

    fn close_phis(&mut self) {
        let (body, cfg) = (self.body, self.cfg);
        while let Some((phi, id)) = self.open_phis.pop() {
            let (variable, block) = (self.ssa.phis[phi].variable, self.ssa.phis[phi].block);
            let mut inputs: Vec<(Arg, BlockId)> = Vec::with_capacity(cfg.predecessors[block].len());
            self.out.named_after = self.out.plan.added[id].named_after;
            for (nth, &from) in cfg.predecessors[block].iter().enumerate() {
                let (held, count) = (
                    self.ssa.inputs(phi)[nth]
                        .map_or(Held::Nothing, |version| self.reaching(version)),
                    self.out.plan.added.len(),
                );
                self.out.before = body.terminator(from);
                // Edges from one block are listed together, and must carry one value.
                let repeated = inputs.last().filter(|input| input.1 == from).map(|input| input.0);
                inputs.push((
                    repeated.unwrap_or_else(|| self.value(held, 0, self.variables[variable].ty)),
                    from,
                ));
                let needs_room = |new: &New| {
                    new.before == body.terminator(from) && !matches!(new.op, NewOp::Phi(_))
                };
                self.out.failed |= self.out.plan.added.values()[count..].iter().any(needs_room)
                    && first_free(body, from).is_none();
            }
            self.out.plan.added[id].op = NewOp::Phi(inputs);
            if !self.records[self.variables[variable].object].is_empty()
                && let Some(place) = first_free(body, block)
            {
                self.out.before = place;
                self.describe(variable, Held::Pending(Deferred::Phi(phi), 0));
            }
        }
    }
}

/// The first instruction that another may go before: past the phis, and past the one that starts a handler.
fn first_free(body: &Body, block: BlockId) -> Option<InstId> {
    body[block]
        .insts
        .iter()
        .filter(|&inst| !matches!(body[inst].op, Op::Phi { .. }))
        .nth(body[block].is_handler.into())
}

fn overlapping<T>(pieces: &[(Range<u64>, T)], bytes: Range<u64>) -> &[(Range<u64>, T)] {
    let first = pieces.partition_point(|(piece, _)| piece.end <= bytes.start);
    &pieces[first..pieces.partition_point(|(piece, _)| piece.start < bytes.end).max(first)]
}
