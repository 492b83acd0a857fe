//! Loads, stores and copies.
//!
//! A state has cells only for what was written. Any other byte holds what the object started with:
//! nothing, zero, or the caller's data, which gets a term when it is first read.

use std::hash::{Hash, Hasher};

use irdb_ir::{Contents, InstId, Op, Strictness, Transfer, Type};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::library::error_numbers;
use super::{Interpreter, NOTHING, Stepped};
use crate::paths::domain::{
    Bytes, Cell, Location, Range, State, Status, Term, TermId, Traits, Value,
};
use crate::paths::summary::Action;

/// An object with more cells is an array, or a struct that is too large to follow by field.
const MAX_CELLS: usize = 64;
/// It has this number on Linux, the BSDs, macOS and Windows.
const ENOMEM: Value = Value::int(12);

impl Interpreter<'_> {
    pub(super) fn load(&mut self, state: &mut State, transfer: Transfer) -> Stepped {
        let ty = &self.body[transfer.ty];
        if let Some(slot) = self.function.slot(self.body.operand(self.site.inst, 0)) {
            let allocation = self.function.variables[slot].definition;
            return Ok(self.check_initialized(state, state.variables[slot], Some(allocation)));
        }
        let address = self.operand(state, 0);
        self.dereference(state, address)?;
        let location = Location::new(address, Bytes::first(ty.size()));
        if ty.shape().is_some() || transfer.strictness == Strictness::Volatile {
            self.expose(state, location);
            return Ok(self.unknown_result());
        }
        let held = self.read(state, location);
        let value = self.check_initialized(state, held, self.allocation_of(address));
        Ok(self.typed(value, ty))
    }

    pub(super) fn store(&mut self, state: &mut State, transfer: Transfer) -> Stepped {
        let value = self.operand(state, 0);
        if let Some(slot) = self.function.slot(self.body.operand(self.site.inst, 1)) {
            state.variables[slot] = value;
            if self.function.statuses.first() == Some(&slot) {
                state.history.returned_at = Some(self.site.inst);
            }
            return Ok(NOTHING);
        }
        let address = self.operand(state, 1);
        self.dereference(state, address)?;
        let ty: &Type = &self.body[transfer.ty];
        let location = Location::new(address, Bytes::first(ty.size()));
        let value = self.check_stored(state, value, location);
        state.history.has_failed_allocation |= self.is_errno(location.object) && value == ENOMEM;
        if ty.is_pointer() {
            self.check_not_kept(state, value, location);
            self.note_displaced(state, location, value);
            self.note_relink(state, location.object);
        }
        self.write(state, Cell { is_block: ty.shape().is_some(), ..Cell::scalar(location, value) });
        Ok(NOTHING)
    }

    /// A pointer that is stored through a link may land in any field: see [`Interpreter::read`].
    fn note_relink(&mut self, state: &mut State, object: TermId) {
        if matches!(self.terms[object].term, Term::Load { .. } | Term::Merged(_)) {
            state.history.relinked = self.terms.next_id().0;
            self.behaviour.relinks = true;
        }
    }

    /// The instruction that made the object behind a pointer, if it is in this function.
    pub fn allocation_of(&self, pointer: Value) -> Option<InstId> {
        let object = self.terms.object(pointer.term);
        self.terms.is_local(object).then(|| self.terms[object].origin)
    }

    /// What a scalar holds. That may be uninitialized.
    pub fn read(&mut self, state: &mut State, location: Location) -> Value {
        let Location { object, bytes } = location;
        if let Term::Element { base, .. } = self.terms[object].term {
            return self.read_element(state, location, base);
        }
        let value = match state.cells[state.overlapping(location)] {
            [] => self.unwritten(state, location),
            [cell] if cell.bytes.covers(bytes) => self.part_of(cell, bytes),
            _ => {
                self.expose(state, location);
                let version = self.version(state, object);
                self.loaded(object, bytes, version)
            }
        };
        // A list's node is often unlinked through a pointer back to the field that held it.
        if value.term.0 < state.history.relinked && state.status(value.term).contains(Status::FREED)
        {
            return self.unknown(value.term.0 | 1 << 29);
        }
        value
    }

    /// As [`Interpreter::read`], for a scalar that is not in an array. It changes nothing.
    pub fn peek(&mut self, state: &State, location: Location) -> Value {
        match state.cells[state.overlapping(location)] {
            [cell] if cell.bytes.covers(location.bytes) => self.part_of(cell, location.bytes),
            _ => self.unwritten(state, location),
        }
    }

    fn read_element(&mut self, state: &mut State, location: Location, base: Value) -> Value {
        let array = self.terms.object(base.term);
        // That an array is filled on only some paths is seldom a fault: a count says how much is there.
        if self.is_untouched(state, array) && (self.goal.is_none() || !self.is_ever_written()) {
            return Value::UNINIT;
        }
        if self.terms.is_local(array) && location.bytes.len() >= 4 {
            self.expose(state, location);
        }
        let version = self.version(state, array);
        self.loaded(location.object, location.bytes, version)
    }

    /// A number that changes when an object may have.
    pub(super) fn version(&self, state: &State, object: TermId) -> u32 {
        let mut hasher = FxHasher::default();
        (state.cells_of(object), self.epoch_of(state, object)).hash(&mut hasher);
        hasher.finish() as u32 | 1 << 31
    }

    /// What some bytes within a cell hold.
    pub fn part_of(&mut self, cell: Cell, bytes: Bytes) -> Value {
        let is_uniform =
            matches!(self.terms[cell.value.term].term, Term::Uninit | Term::Garbage { .. });
        if !cell.is_block && cell.bytes == bytes || cell.value == Value::ZERO || is_uniform {
            return cell.value;
        }
        if !cell.is_block {
            let part = (bytes.start - cell.bytes.start) << 8 | bytes.len();
            return self.uninterpreted(cell.value, Value::int(part));
        }
        let value = self.loaded(cell.value.term, bytes.shifted(cell.value.offset), 0);
        match self.terms[cell.value.term].term {
            Term::MaybeUninit(_) => self.terms.intern(Term::MaybeUninit(value), Range::ANY),
            _ => value,
        }
    }

    /// What a scalar holds that has no cell.
    pub fn unwritten(&mut self, state: &State, Location { object, bytes }: Location) -> Value {
        if let Some(uniform) = self.initial_block(state, object) {
            return uniform;
        }
        if self.is_errno(object) {
            // Code that has not cleared `errno` reads it after a failure.
            return self.terms.intern(Term::Literal(0), error_numbers(Range::POSITIVE));
        }
        let value = self.loaded(object, bytes, self.epoch_of(state, object));
        if state.status(object).contains(Status::PRIVATE) {
            return self.terms.intern(Term::MaybeUninit(value), Range::ANY);
        }
        value
    }

    fn loaded(&mut self, base: TermId, bytes: Bytes, epoch: u32) -> Value {
        let size = bytes.len().min(255) as u8;
        self.terms.intern(Term::Load { base, offset: bytes.start, size, epoch }, Range::ANY)
    }

    /// Zero or uninitialized memory, if that is what an object's unwritten bytes hold.
    pub fn initial_block(&self, state: &State, object: TermId) -> Option<Value> {
        let contents = match self.terms[object].term {
            Term::New { contents, .. } => contents,
            Term::Stack(inst) => match self.body[inst].op {
                Op::Alloc(allocation) => allocation.contents,
                _ => return None,
            },
            _ => return None,
        };
        match contents {
            _ if state.status(object).intersects(Status::ESCAPED | Status::FREED) => None,
            Contents::Unwritten => Some(Value::UNINIT),
            Contents::Zeroed => Some(Value::ZERO),
            Contents::Unknown => None,
        }
    }

    /// Whether no byte of an object has been written.
    pub fn is_untouched(&self, state: &State, object: TermId) -> bool {
        self.initial_block(state, object) == Some(Value::UNINIT)
            && state.cells_of(object).is_empty()
    }

    /// Whether code that is not followed may reach an object.
    pub fn is_shared(&self, state: &State, object: TermId) -> bool {
        match self.terms[object].term {
            Term::Param(_) | Term::Stack(_) | Term::New { .. } => {
                state.status(object).contains(Status::ESCAPED)
            }
            _ => true,
        }
    }

    /// The dataflow pass takes a call to change all shared memory. A witness takes it to leave alone
    /// what the function has only read, unless a loop waits for that to change. So a finding holds
    /// either way.
    fn epoch_of(&self, state: &State, object: TermId) -> u32 {
        if self.goal.is_some() && !self.terms.is_local(object) {
            if self.is_repeated_test { self.visit } else { 0 }
        } else if self.is_shared(state, object) {
            state.history.epoch
        } else {
            0
        }
    }

    /// Makes a cell the contents of its bytes.
    pub fn write(&mut self, state: &mut State, cell: Cell) {
        let location = cell.location();
        if location.bytes.is_open() || self.terms.sources(cell.object).is_some() {
            self.note_lent(cell.value);
            self.escape_cell(state, cell);
            return self.clobber(state, location);
        }
        self.note_write(state, location, true);
        if !cell.is_block {
            self.note_fill(state, cell);
        }
        if self.is_shared(state, cell.object) {
            self.escape_cell(state, cell);
        }
        self.put(state, cell);
        if state.cells.len() > MAX_CELLS && state.cells_of(cell.object).len() > MAX_CELLS {
            self.clobber(state, Location::whole(cell.object));
        }
    }

    /// The same, but a block of any size is written in full.
    pub(super) fn write_exactly(&mut self, state: &mut State, cell: Cell) {
        if self.terms.is_local(cell.object) && !self.is_shared(state, cell.object) && cell.is_block
        {
            self.put(state, cell);
        } else {
            self.write(state, cell);
        }
    }

    fn note_write(&mut self, state: &mut State, location: Location, is_certain: bool) {
        let object = location.object;
        self.note_field_written(location);
        if self.terms.is_local(object) && !self.is_shared(state, object) || self.is_errno(object) {
            return;
        }
        self.behaviour.has_effects = true;
        self.behaviour.writes_elsewhere |= self.is_shared(state, object);
        match self.terms[object].term {
            Term::Load { base, offset, size, .. } if self.terms[object].path.is_none() => {
                if self.terms.has(object, Traits::TRACED) {
                    self.expose(state, Location::field(base, offset, size));
                }
            }
            _ => self.record(state, object, Action::Write(location.bytes), is_certain),
        }
    }

    /// Replaces the cells that one overlaps, and keeps what sticks out at either end.
    fn put(&mut self, state: &mut State, cell: Cell) {
        let place = state.overlapping(cell.location());
        let (first, last) = match &mut state.cells[place.clone()] {
            [] => return state.cells.insert(place.start, cell),
            [only] if cell.bytes.covers(only.bytes) => return *only = cell,
            &mut [only] => (only, only),
            &mut [first, .., last] => (first, last),
        };
        let before = Bytes { start: first.bytes.start, end: cell.bytes.start };
        let after = Bytes { start: cell.bytes.end, end: last.bytes.end };
        let mut cut = SmallVec::<[Cell; 2]>::new();
        let [before, after] = [(first, before), (last, after)].map(|(old, bytes)| {
            if bytes.start >= bytes.end {
                return None;
            }
            let mut value = old.value;
            if !old.is_block && old.value != Value::ZERO {
                cut.push(old);
                value = self.unknown_block(cell.object);
            }
            Some(Cell { bytes, value, is_block: true, ..old })
        });
        state.cells.splice(place, before.into_iter().chain([cell]).chain(after));
        for old in cut {
            self.escape_cell(state, old);
        }
    }

    /// Some of these bytes may be overwritten, with nothing that is followed.
    pub fn clobber(&mut self, state: &mut State, location: Location) {
        self.note_element_written(location.object);
        for target in self.targets(location) {
            let object = target.object;
            self.note_write(state, target, false);
            self.escape_cells(state, target);
            let unknown = self.unknown_block(object);
            if target.bytes.is_open() && self.initial_block(state, object) == Some(Value::UNINIT) {
                self.fill_gaps(state, object, unknown);
            }
            if self.goal.is_some() && target.bytes.len() > 8 && !self.terms.is_local(object) {
                let written = state.overlapping(target);
                for cell in &mut state.cells[written] {
                    *cell = Cell::block(cell.location(), unknown);
                }
            } else {
                self.put(state, Cell::block(target, unknown));
            }
        }
    }

    /// An index may be negative, so a write at an unknown place may initialize any byte.
    fn fill_gaps(&mut self, state: &mut State, object: TermId, value: Value) {
        let mut start = i32::MIN;
        let written: SmallVec<[_; 8]> = state.cells_of(object).iter().map(|it| it.bytes).collect();
        for next in written.into_iter().chain([Bytes { start: i32::MAX, end: i32::MAX }]) {
            if start < next.start {
                let bytes = Bytes { start, end: next.start };
                self.put(state, Cell::block(Location { object, bytes }, value));
            }
            start = next.end;
        }
    }

    /// The places in plain objects that a location may be.
    pub(super) fn targets(&mut self, location: Location) -> SmallVec<[Location; 2]> {
        let mut targets = SmallVec::new();
        if self.terms.sources(location.object).is_none() {
            targets.extend(Some(location).filter(|it| it.object > TermId::UNINIT));
            return targets;
        }
        self.terms.clear_marks();
        let mut pending: SmallVec<[_; 8]> = smallvec::smallvec![location];
        while let Some(Location { object, bytes }) = pending.pop() {
            self.steps += 1;
            let bytes = match self.terms[object].term {
                Term::Zero | Term::Uninit => continue,
                Term::Element { .. } => Bytes { end: i32::MAX, ..bytes },
                Term::Binary { .. } => Bytes::ALL,
                _ => bytes,
            };
            match self.terms.sources(object) {
                Some(_) if !self.terms.mark(object) => {}
                Some(sources) => pending.extend(sources.map(|it| Location::new(it, bytes))),
                None => targets.push(Location { object, bytes }),
            }
        }
        targets
    }

    /// The destination and the length of `memcpy` or `memset`.
    fn bulk_target(&mut self, state: &mut State) -> Stepped<(Value, Bytes)> {
        let [target, len] = [0, 2].map(|nth| self.operand(state, nth));
        self.inspect(state, len);
        let len = self.range_of(state, len);
        self.dereference_bulk(state, target, len)?;
        Ok((target, Bytes::first(len.single().and_then(|len| len.try_into().ok()))))
    }

    /// With a length of 0, real code passes null.
    fn dereference_bulk(&mut self, state: &mut State, pointer: Value, len: Range) -> Stepped<()> {
        let is_new = state.status(self.terms.object(pointer.term)).contains(Status::UNALLOCATED);
        if len.contains(0) && !is_new {
            self.check_not_freed(state, pointer);
            return Ok(());
        }
        self.dereference(state, pointer)
    }

    pub(super) fn fill_memory(&mut self, state: &mut State) -> Stepped {
        let (target, bytes) = self.bulk_target(state)?;
        let is_zero = self.operand(state, 1) == Value::ZERO;
        let value = if is_zero { Value::ZERO } else { self.unknown(0) };
        if bytes.len() > 0 {
            self.write(state, Cell::block(Location::new(target, bytes), value));
        }
        Ok(target)
    }

    pub(super) fn copy_memory(&mut self, state: &mut State) -> Stepped {
        let (target, bytes) = self.bulk_target(state)?;
        let [source, len] = [1, 2].map(|nth| self.operand(state, nth));
        self.dereference_bulk(state, source, self.range_of(state, len))?;
        if bytes.len() == 0 {
            return Ok(target);
        }
        let (from, to) = (Location::new(source, bytes), Location::new(target, bytes));
        let is_plain =
            |it: Location| self.terms.sources(it.object).is_none() && !it.bytes.is_open();
        let distance = target.offset.saturating_sub(source.offset);
        let copied: SmallVec<[Cell; 8]> = state.cells[state.overlapping(from)].into();
        let is_whole = |cell: &Cell| cell.is_block || from.bytes.covers(cell.bytes);
        if !is_plain(from) || !is_plain(to) || !copied.iter().all(is_whole) {
            self.expose(state, from);
            let unknown = self.unknown(0);
            self.write(state, Cell::block(to, unknown));
            return Ok(target);
        }
        let moved = |this: &Self, block: Value| match this.terms[block.term].term {
            Term::Zero | Term::Uninit => block,
            _ => Value { offset: block.offset.saturating_sub(distance), ..block },
        };
        let is_variable = |object| {
            matches!(self.terms[object].term, Term::Stack(_)) && !self.is_shared(state, object)
        };
        let rest = match self.initial_block(state, source.term) {
            Some(Value::ZERO) => Value::ZERO,
            None if self.terms.has(source.term, Traits::INPUT)
                && self.epoch_of(state, source.term) == 0 =>
            {
                moved(self, Value::of(source.term))
            }
            Some(Value::UNINIT) if is_variable(source.term) && is_variable(target.term) => {
                Value::UNINIT
            }
            // Compilers copy padding, so any other copy of an uninitialized byte counts as written.
            _ => {
                self.expose_unwritten(state, from);
                self.unknown(0)
            }
        };
        self.write(state, Cell::block(to, rest));
        for cell in copied {
            let start = cell.bytes.start.max(from.bytes.start);
            let bytes = Bytes { start, end: cell.bytes.end.min(from.bytes.end) }.shifted(distance);
            let value = if cell.is_block { moved(self, cell.value) } else { cell.value };
            let copy = Cell { object: target.term, bytes, value, ..cell };
            if self.is_shared(state, target.term) {
                self.escape_cell(state, copy);
            }
            self.put(state, copy);
        }
        Ok(target)
    }

    /// After a call that may write any memory that it can reach.
    pub(super) fn forget_shared(&mut self, state: &mut State) {
        self.behaviour.writes_elsewhere = true;
        self.behaviour.has_effects = true;
        state.history.epoch = self.event;
        self.forget_null_tests(state);
        self.steps += state.cells.len() / 4;
        let is_in_loop = self.function.is_in_loop[self.body[self.site.inst].block];
        // What is stored in a shared object has escaped already.
        let mut cells = std::mem::take(&mut state.cells);
        cells.retain_mut(|cell| {
            if !self.is_shared(state, cell.object) || self.is_errno(cell.object) {
                return true;
            }
            // A witness takes the call to leave the bytes alone, unless a loop may wait for them.
            let is_needed = self.goal.is_some() && !self.terms.is_local(cell.object);
            if is_needed && !cell.is_block && is_in_loop {
                *cell = Cell::block(cell.location(), self.unknown_block(cell.object));
            }
            is_needed
        });
        state.cells = cells;
    }
}
