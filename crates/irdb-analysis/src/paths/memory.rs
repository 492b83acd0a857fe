//! Loads, stores and copies.
//!
//! One rule keeps private objects private: whenever a pointer goes somewhere that the state does not
//! record, or a cell that holds one is forgotten, its object escapes.

use irdb_ir::{Access, Arithmetic, Bulk, Def, Id, InstId, Op, Strictness, Transfer, Type};

use super::machine::{DeadEnd, Machine, NOTHING, Stepped, range_of_type};
use super::range::Test;
use super::report::FaultKind;
use super::state::{Cell, Garbage, Home, Operation, State, Status, Symbol, SymbolId, Value};
use super::{Action, Bytes, Fact, Path, Range};

/// Some bytes of an object.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub object: SymbolId,
    pub bytes: Bytes,
}

impl Location {
    /// `None` if the pointer is to no object.
    pub fn new(pointer: Value, bytes: Bytes) -> Option<Location> {
        let Value::Symbol(object, offset) = pointer else { return None };
        Some(Location { object, bytes: bytes.shifted(offset) })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Must,
    May,
}

impl Machine<'_> {
    /// Adds to the summary, if the object is the caller's.
    pub fn record(
        &mut self,
        state: &mut State,
        object: SymbolId,
        mut action: Action,
        mut how: Certainty,
    ) {
        let path = match state.symbols[object].home {
            Home::Input(path) => path,
            Home::Element(path) => {
                (action, how) = match action {
                    Action::Touch => (action, how),
                    Action::Read(_) => return,
                    Action::Expose(_) => (Action::Expose(Bytes::ALL), Certainty::May),
                    Action::Write(_) => (Action::Write(Bytes::ALL), Certainty::May),
                    Action::Escape | Action::Free => (Action::Escape, Certainty::May),
                };
                path
            }
            _ => return,
        };
        let is_implied = how == Certainty::May && action != Action::Free;
        if is_implied && self.facts.has_escaped(state.deeds, path.param) {
            return;
        }
        let fact = self.facts.set_of(Fact { path, action });
        self.facts.note_site(fact, self.site);
        state.deeds.may.add(fact);
        if how == Certainty::Must {
            state.deeds.must.add(fact);
        }
    }

    /// Notes that an object is read or written, unless the pointer is null.
    pub fn touch(&mut self, state: &mut State, pointer: Value) {
        self.inspect(state, pointer);
        let Some(object) = pointer.symbol() else { return };
        let symbol = state.symbols[object];
        if let Status::Freed(end) = symbol.status
            && !symbol.is_null()
            && !self.may_have_references(symbol, end)
        {
            let is_stack = matches!(symbol.home, Home::Stack(_));
            let kind = if is_stack { FaultKind::UseAfterScope } else { FaultKind::UseAfterFree };
            let mut fault = self.fault(kind);
            fault.allocation = symbol.allocation();
            fault.other = Some(end);
            self.findings.add(fault, state.trail);
        }
        self.record(state, object, Action::Touch, Certainty::Must);
    }

    /// What the running instruction's nth operand points to. A path on which that is null ends here.
    fn dereference(
        &mut self,
        state: &mut State,
        nth: usize,
        len: Option<u64>,
    ) -> Stepped<Option<Location>> {
        let pointer = self.operand(state, nth);
        match pointer {
            Value::Int(0) => return Err(DeadEnd),
            Value::Symbol(object, Some(_)) if state.symbols[object].range.contains(0) => {
                self.assume(state, Value::of(object), Test::NON_ZERO)?
            }
            _ => {}
        }
        self.touch(state, pointer);
        Ok(Location::new(pointer, Bytes::first(len)))
    }

    pub fn load(&mut self, state: &mut State, transfer: Transfer) -> Stepped {
        let ty = &self.body[transfer.ty];
        let address = self.body.operand(self.site.inst, 0);
        if self.variables.is_slot[address]
            && let (Some(slot), Some(object)) =
                (self.variables.of[address], self.body.defining_inst(address))
        {
            let value = state.variable(slot).unwrap_or(Value::Unwritten);
            self.note_written(value);
            if !value.is_unwritten() {
                return Ok(value);
            }
            return Ok(self.garbage(value, object, true));
        }
        let Some(location) = self.dereference(state, 0, ty.size())? else {
            return Ok(self.unknown_result(state));
        };
        if transfer.strictness.is_strict() || ty.shape().is_some() {
            self.expose(state, location);
            return Ok(self.unknown_result(state));
        }
        Ok(self.read(state, location, ty))
    }

    fn garbage(&self, contents: Value, object: InstId, is_scalar: bool) -> Value {
        let is_blurred = contents == Value::MaybeUnwritten;
        Value::Garbage(Garbage {
            load: self.site.inst,
            object,
            is_scalar,
            is_blurred,
            is_masked: false,
        })
    }

    fn note_written(&mut self, value: Value) {
        if value != Value::Unwritten {
            self.findings.found_written[self.site.inst] = true;
        }
    }

    pub fn read(&mut self, state: &mut State, location: Location, ty: &Type) -> Value {
        let Location { object, bytes } = location;
        let found = match &state.cells[state.overlapping(object, bytes)] {
            [] if bytes != Bytes::ALL => {
                self.note_written(NOTHING);
                return self.first_read(state, location, ty);
            }
            [cell]
                if cell.bytes == bytes || cell.value.is_uniform() && cell.bytes.covers(bytes) =>
            {
                Some(cell.value)
            }
            &[cell] if cell.bytes.covers(bytes) && state.is_plain_number(cell.value) => {
                let part = Operation::Part(bytes.shifted(cell.bytes.start.checked_neg()));
                Some(state.derive(part, [cell.value, NOTHING], range_of_type(ty)))
            }
            _ => None,
        };
        self.note_written(found.unwrap_or(NOTHING));
        match (found, state.symbols[object].allocation()) {
            (Some(value), Some(object)) if value.is_unwritten() => {
                let is_scalar = matches!(self.body[object].op, Op::Alloc(allocation)
                    if allocation.region.is_stack() && self.body[allocation.ty] == *ty);
                return self.garbage(value, object, is_scalar);
            }
            (Some(value), _) if value.is_unwritten() => {}
            (Some(value), _) => {
                // As an integer, a pointer is not followed.
                if !ty.is_pointer() {
                    self.escape(state, value);
                }
                return value;
            }
            (None, _)
                if ty.size().is_none_or(|size| size >= 4)
                    && !matches!(ty, Type::Int(32) | Type::Float(_)) =>
            {
                self.expose(state, location);
            }
            (None, _) => {}
        }
        state.unknown(range_of_type(ty))
    }

    /// Makes a symbol for what some bytes hold, so that the next load gets the same.
    fn first_read(&mut self, state: &mut State, location: Location, ty: &Type) -> Value {
        let Location { object, bytes } = location;
        let mut symbol = Symbol::plain(range_of_type(ty));
        if let Home::Input(path) = state.symbols[object].home {
            let is_pristine = self.facts.is_pristine(state.deeds, path, bytes);
            if ty.is_pointer() && is_pristine && path.field.is_none() {
                let inner = Path { field: Some(bytes.start), ..path };
                symbol = Symbol::private(Home::Input(inner), Range::ANY);
            } else if ty.is_pointer() {
                let exposed = if path.field.is_some() { Bytes::ALL } else { bytes };
                self.record(state, object, Action::Expose(exposed), Certainty::May);
            }
            if is_pristine {
                symbol.read = self.facts.set_of(Fact { path, action: Action::Read(bytes) });
                self.facts.note_site(symbol.read, self.site);
            }
        }
        if ty.is_pointer() && matches!(state.symbols[object].home, Home::Element(_)) {
            self.record(state, object, Action::Expose(bytes), Certainty::May);
        }
        let value = Value::of(state.symbols.push(symbol));
        state.insert(Cell { object, bytes, value, is_stored: false });
        value
    }

    pub fn store(&mut self, state: &mut State, transfer: Transfer) -> Stepped {
        let mut value = self.operand(state, 0);
        if matches!(value, Value::Garbage(garbage) if garbage.is_masked) {
            value = state.unknown(Range::ANY);
        }
        let address = self.body.operand(self.site.inst, 1);
        if let (Some(slot), true) = (self.variables.of[address], self.variables.is_slot[address]) {
            state.set_variable(slot, value);
            return Ok(NOTHING);
        }
        let Some(location) = self.dereference(state, 1, self.body[transfer.ty].size())? else {
            self.escape(state, value);
            self.writes_elsewhere = true;
            return Ok(NOTHING);
        };
        let offset = Some(location.bytes.start).filter(|_| location.bytes != Bytes::ALL);
        self.note_target(state, 1, Value::Symbol(location.object, offset));
        if value.symbol().is_some() && self.counts_down() {
            // The references that are left are not followed.
            state.symbols[location.object].is_counted = true;
            if state.symbols[location.object].is_owned() {
                self.escape(state, Value::of(location.object));
            }
        }
        if transfer.strictness == Strictness::Plain {
            self.write(state, location, value);
        } else {
            self.escape(state, value);
            self.overwrite(state, location, Certainty::Must);
        }
        Ok(NOTHING)
    }

    /// Whether the running store is that of `--p->count == 0`.
    fn counts_down(&self) -> bool {
        let body = self.body;
        let stored = body.operand(self.site.inst, 0);
        let Some((step, Op::Arithmetic(Arithmetic::Add))) = body.defining_op(stored) else {
            return false;
        };
        let next = InstId::at(self.site.inst.index() + 1);
        body[body.operand(step, 1)].def == Def::Int(-1)
            && matches!(body[next].op, Op::Compare(..))
            && body.operand(next, 0) == stored
    }

    pub fn write(&mut self, state: &mut State, location: Location, mut value: Value) {
        let Location { object, bytes } = location;
        let target = state.symbols[object];
        let is_private = target.status == Status::Private;
        let is_local = is_private && target.allocation().is_some();
        if let Value::Garbage(garbage) = value
            && !matches!(target.home, Home::Stack(_))
        {
            if garbage.is_scalar {
                self.inspect(state, value);
            }
            value = state.unknown(Range::ANY);
        }
        // A new object stays private behind a parameter, so that the summary can hand it to the caller.
        let is_out_parameter =
            is_private && matches!(target.home, Home::Input(Path { field: None, .. }));
        let is_new = value.symbol().is_some_and(|it| state.symbols[it].is_owned());
        self.note_fill(state, location, value);
        if bytes == Bytes::ALL || !(is_local || is_out_parameter && is_new) {
            self.escape(state, value);
        }
        self.overwrite(state, location, Certainty::Must);
        if bytes != Bytes::ALL && bytes.start < bytes.end {
            state.insert(Cell { object, bytes, value, is_stored: true });
        }
    }

    /// Gives some bytes unknown contents.
    pub fn overwrite(&mut self, state: &mut State, location: Location, mut how: Certainty) {
        let Location { object, bytes } = location;
        if bytes == Bytes::ALL {
            if self.is_trusted(&state.symbols[object]) {
                return;
            }
            how = Certainty::May;
        }
        let target = state.symbols[object];
        self.writes_elsewhere |= matches!(target.home, Home::Unknown | Home::Global(_));
        self.record(state, object, Action::Write(bytes), how);
        if matches!(target.home, Home::Unknown | Home::Input(Path { field: Some(_), .. }))
            && bytes.end.checked_sub(bytes.start) == Some(8)
        {
            state.doubt_links_to(object);
        }
        for cell in state.cut(object, bytes) {
            // A pointer may still be there. One that was only found there is the summary's business.
            if cell.is_stored && (how == Certainty::May || !bytes.covers(cell.bytes)) {
                self.escape(state, cell.value);
            }
        }
    }

    pub fn copy(&mut self, state: &mut State, bulk: Bulk) -> Stepped {
        let [destination, source] = [0, 1].map(|nth| self.operand(state, nth));
        self.check_length(state, &[destination, source]);
        let bytes = Bytes::first(bulk.bytes);
        let (from, to) = (Location::new(source, bytes), Location::new(destination, bytes));
        let mut copies: Vec<Cell> = Vec::new();
        if let Some(from) = from {
            let is_local = |it: Location| {
                let symbol = state.symbols[it.object];
                it.bytes != Bytes::ALL
                    && symbol.status == Status::Private
                    && symbol.allocation().is_some()
            };
            let cells = &state.cells[state.overlapping(from.object, from.bytes)];
            let is_whole = |cell: &Cell| cell.value.is_uniform() || from.bytes.covers(cell.bytes);
            if is_local(from) && to.is_some_and(is_local) && cells.iter().all(is_whole) {
                for cell in cells {
                    let start = cell.bytes.start.max(from.bytes.start);
                    let end = cell.bytes.end.min(from.bytes.end);
                    copies.push(Cell { bytes: Bytes { start, end }, ..*cell });
                }
            } else {
                self.expose(state, from);
            }
        }
        let Some(to) = to else { return Ok(NOTHING) };
        self.overwrite(state, to, Certainty::Must);
        let distance = from.and_then(|from| to.bytes.start.checked_sub(from.bytes.start));
        for cell in copies {
            self.write(state, Location { bytes: cell.bytes.shifted(distance), ..to }, cell.value);
        }
        Ok(NOTHING)
    }

    pub fn fill(&mut self, state: &mut State, bulk: Bulk) -> Stepped {
        let [destination, byte] = [0, 1].map(|nth| self.operand(state, nth));
        self.check_length(state, &[destination]);
        match Location::new(destination, Bytes::first(bulk.bytes)) {
            Some(location) if byte == Value::Int(0) => self.write(state, location, byte),
            Some(location) => self.overwrite(state, location, Certainty::Must),
            None => {}
        }
        Ok(NOTHING)
    }

    /// With a length that may be zero, the pointers of a copy or fill need not be valid.
    fn check_length(&mut self, state: &mut State, pointers: &[Value]) {
        let len = self.operand(state, 2);
        self.inspect(state, len);
        for &pointer in pointers {
            let is_freed = pointer.symbol().is_some_and(|it| state.symbols[it].is_freed());
            if is_freed || !state.range_of(len).contains(0) {
                self.touch(state, pointer);
            } else {
                self.inspect(state, pointer);
            }
        }
    }

    /// Does the worst that an operand's attributes allow.
    pub fn apply_access(&mut self, state: &mut State, pointer: Value, access: Access) {
        let Some(location) = Location::new(pointer, Bytes::ALL) else { return };
        if access.intersects(Access::CAPTURE | Access::FLOW) {
            self.escape(state, pointer);
        }
        if access.contains(Access::WRITE) {
            // It may free the object as well.
            if !matches!(state.symbols[location.object].home, Home::Stack(_)) {
                self.escape(state, pointer);
            }
            self.clobber(state, location.object);
        } else if access.contains(Access::READ) {
            self.expose(state, location);
        }
    }
}
