//! Turns what fields hold into SSA values, when a read asks for them.

use std::ops::Range;

use irdb_ir::{Arg, BlockId, Body, Id, InstId, New, NewId, NewOp, Op, Type, cancellation};
use smallvec::SmallVec;

use super::Promoter;
use crate::sroa::shapes::{Lanes, Member, integer, is_composite, members_within};
use crate::ssa::{Origin, PhiId, VariableId, Version};

/// What a field holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Held<'a> {
    Nothing,
    /// The same byte throughout.
    Filled(Arg),
    /// The bytes of a value, from an offset on.
    Part {
        value: Arg,
        ty: &'a Type,
        offset: u64,
    },
    /// The same of a value that is made when first needed.
    Pending {
        value: Deferred,
        offset: u64,
    },
}

impl Held<'_> {
    /// What is held from `bytes` further on.
    fn skipping(self, bytes: u64) -> Self {
        match self {
            Held::Part { value, ty, offset } => Held::Part { value, ty, offset: offset + bytes },
            Held::Pending { value, offset } => Held::Pending { value, offset: offset + bytes },
            Held::Nothing | Held::Filled(_) => self,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Deferred {
    Phi(PhiId),
    /// What a copy reads from other memory, at an offset from its source.
    Load {
        copy: InstId,
        variable: VariableId,
        offset: u64,
    },
}

/// What some bytes of a slice hold.
pub(super) struct Piece<'a> {
    pub bytes: Range<u64>,
    pub held: Held<'a>,
}

impl Piece<'_> {
    fn covers(&self, bytes: &Range<u64>) -> bool {
        self.bytes.start <= bytes.start && bytes.end <= self.bytes.end
    }
}

/// In the order of their bytes. Bytes that no piece covers are never written.
pub(super) type Pieces<'a> = SmallVec<[Piece<'a>; 4]>;

impl<'a> Promoter<'a> {
    pub(super) fn held_by(&self, version: Version) -> Held<'a> {
        match self.ssa.origin(version) {
            Origin::Initial => Held::Nothing,
            Origin::Event(write) => self.held[write],
            Origin::Phi(phi) => Held::Pending { value: Deferred::Phi(phi), offset: 0 },
        }
    }

    /// What a field of type `ty` holds when it is copied from `offset` in `pieces`.
    pub(super) fn copied(&mut self, pieces: &[Piece<'a>], offset: u64, ty: &'a Type) -> Held<'a> {
        let bytes = offset..offset + ty.size().unwrap_or(0);
        match overlapping(pieces, &bytes) {
            [piece] if piece.covers(&bytes) => piece.held.skipping(offset - piece.bytes.start),
            several => Held::Part { value: self.read(several, offset, ty), ty, offset: 0 },
        }
    }

    /// What a load of `ty` finds at `offset` in `pieces`.
    pub(super) fn read(&mut self, pieces: &[Piece<'a>], offset: u64, ty: &Type) -> Arg {
        let len = ty.size().unwrap_or(0);
        let bytes = offset..offset + len;
        let pieces = overlapping(pieces, &bytes);
        if pieces.is_empty() {
            return Arg::Undefined;
        }
        if let Some(value) = stored_whole(pieces, offset, ty) {
            return value;
        }
        if is_composite(ty) {
            return self.read_members(pieces, offset, ty, members_within(ty, 0..len));
        }
        if let [piece] = pieces
            && piece.covers(&bytes)
        {
            return self.value(piece.held, offset - piece.bytes.start, ty);
        }
        if let Some(lanes) = Lanes::of(ty) {
            let members = (0..lanes.count).map(|index| lanes.lane(index));
            return self.read_members(pieces, offset, ty, members);
        }
        let mut joined = Arg::Undefined;
        for piece in pieces {
            let (start, end) = (piece.bytes.start.max(bytes.start), piece.bytes.end.min(bytes.end));
            let bits = self.value(piece.held, start - piece.bytes.start, &integer(end - start));
            joined = self.out.join(joined, len, bits, start - offset, end - start);
        }
        self.out.with_type(joined, ty)
    }

    /// Builds an aggregate or a vector, member by member.
    fn read_members<'t>(
        &mut self,
        pieces: &[Piece<'a>],
        offset: u64,
        ty: &Type,
        members: impl Iterator<Item = Member<'t>>,
    ) -> Arg {
        let mut whole = Arg::Undefined;
        for member in members {
            let value = self.read(pieces, offset + member.offset, member.ty);
            if value != Arg::Undefined {
                whole = self.out.add(ty.clone(), NewOp::Insert(whole, value, member.index));
            }
        }
        whole
    }

    /// The scalar of type `wanted` at `offset` in what a field holds.
    pub(super) fn value(&mut self, held: Held<'a>, offset: u64, wanted: &Type) -> Arg {
        match held.skipping(offset) {
            Held::Nothing => Arg::Undefined,
            Held::Filled(byte) => self.out.repeat(byte, wanted),
            Held::Part { value, ty, offset } => self.out.part(value, ty, offset, wanted),
            Held::Pending { value: Deferred::Phi(phi), offset } => {
                let value = Arg::New(self.make_phi(phi));
                self.out.part(value, self.variables[self.ssa.phis[phi].variable].ty, offset, wanted)
            }
            Held::Pending {
                value: load @ Deferred::Load { copy, variable, offset: at },
                offset,
            } => {
                let value = match self.loads.get(&load) {
                    Some(&value) => value,
                    None => {
                        let op = NewOp::LoadCopied { base: self.arg(copy, 1), offset: at };
                        let value = Arg::New(self.add_for(variable, copy, op));
                        self.loads.insert(load, value);
                        value
                    }
                };
                self.out.part(value, self.variables[variable].ty, offset, wanted)
            }
        }
    }

    /// Adds an instruction that gives a variable's value.
    fn add_for(&mut self, variable: VariableId, before: InstId, op: NewOp) -> NewId {
        let variable = &self.variables[variable];
        let named_after = Some(self.object(variable.object).value);
        self.out.plan.added.push(New { before, op, ty: variable.ty.clone(), named_after })
    }

    fn make_phi(&mut self, phi: PhiId) -> NewId {
        if let Some(id) = self.phis[phi] {
            return id;
        }
        let (variable, block) = (self.ssa.phis[phi].variable, self.ssa.phis[phi].block);
        let first = InstId::at(self.body[block].insts.range().start);
        let id = self.add_for(variable, first, NewOp::Phi(Vec::new()));
        self.phis[phi] = Some(id);
        self.open_phis.push((phi, id));
        id
    }

    /// Finds the inputs of each phi, which may call for more phis.
    pub(super) fn close_phis(&mut self) {
        let (body, cfg) = (self.body, self.object_uses.cfg);
        while let Some((phi, id)) = self.open_phis.pop() {
            let (variable, block) = (self.ssa.phis[phi].variable, self.ssa.phis[phi].block);
            self.out.named_after = self.out.plan.added[id].named_after;
            let mut inputs: Vec<(Arg, BlockId)> = Vec::with_capacity(cfg.predecessors[block].len());
            for (nth, &from) in cfg.predecessors[block].iter().enumerate() {
                cancellation::poll();
                let value = match (inputs.last(), self.ssa.input(cfg, phi, nth)) {
                    // Edges from one block are listed together, and must carry one value.
                    (Some(&(value, last)), _) if last == from => value,
                    (_, Some(version)) => self.value_at_end(from, version, variable),
                    (_, None) => Arg::Undefined,
                };
                inputs.push((value, from));
            }
            self.out.plan.added[id].op = NewOp::Phi(inputs);
            if !self.homes[self.variables[variable].object].is_empty()
                && let Some(place) = first_free(body, block)
            {
                self.out.before = place;
                self.describe(variable, Held::Pending { value: Deferred::Phi(phi), offset: 0 });
            }
        }
    }

    fn value_at_end(&mut self, block: BlockId, version: Version, variable: VariableId) -> Arg {
        let (end, count) = (self.body.terminator(block), self.out.plan.added.len());
        self.out.before = end;
        let value = self.value(self.held_by(version), 0, self.variables[variable].ty);
        // A block that ends in `catchswitch` has room for phis only.
        let needs_room = |new: &New| new.before == end && !matches!(new.op, NewOp::Phi(_));
        if self.out.plan.added.values()[count..].iter().any(needs_room) {
            self.out.failed |= first_free(self.body, block).is_none();
        }
        value
    }
}

/// The value of type `wanted` that `pieces` hold, if each holds its own part of the same one.
fn stored_whole(pieces: &[Piece<'_>], offset: u64, wanted: &Type) -> Option<Arg> {
    let Held::Part { value, ty, .. } = pieces.first()?.held else { return None };
    let is_in_place = |piece: &Piece<'_>| match piece.bytes.start.checked_sub(offset) {
        Some(offset) => piece.held == Held::Part { value, ty, offset },
        None => false,
    };
    if ty == wanted && pieces.iter().all(is_in_place) { Some(value) } else { None }
}

/// The first instruction that another may go before: past the phis, and past the one that starts a handler.
fn first_free(body: &Body, block: BlockId) -> Option<InstId> {
    let mut others =
        body[block].insts.iter().filter(|&inst| !matches!(body[inst].op, Op::Phi { .. }));
    others.nth(body[block].is_handler.into())
}

fn overlapping<'p, 'a>(pieces: &'p [Piece<'a>], bytes: &Range<u64>) -> &'p [Piece<'a>] {
    let first = pieces.partition_point(|piece| piece.bytes.end <= bytes.start);
    let end = pieces.partition_point(|piece| piece.bytes.start < bytes.end);
    &pieces[first..end.max(first)]
}
