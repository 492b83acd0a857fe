//! The life of an object: it is made, used, handed on or freed.

use irdb_ir::{Access, Allocation, Contents, InstId, Op};
use smallvec::SmallVec;

use super::{Interpreter, NOTHING, Stepped, TrailStep};
use crate::paths::domain::{
    Bytes, Cell, Location, Range, Resource, State, Status, Term, TermId, Traits, Value,
};
use crate::paths::normalize::Home;
use crate::paths::report::{End, Ending, Step};
use crate::paths::summary::Action;

impl Interpreter<'_> {
    pub(super) fn allocate(&mut self, state: &mut State, allocation: Allocation) -> Stepped {
        let inst = self.site.inst;
        if !allocation.region.is_stack() {
            let arguments = self.arguments(state, self.body[inst].operands.len().saturating_sub(1));
            return match self.model(inst) {
                Some(model) => self.library_call(state, model, &arguments),
                None => Ok(self.acquire(
                    state,
                    0,
                    Resource::Memory,
                    allocation.contents,
                    Range::NON_ZERO,
                )),
            };
        }
        if self.is_slot(inst) {
            return Ok(Value::UNINIT);
        }
        let address = self.terms.intern(Term::Stack(inst), Range::NON_ZERO);
        state.forget_cells(address.term);
        state.set_status(address.term, Status::empty(), inst);
        Ok(address)
    }

    pub fn is_slot(&self, allocation: InstId) -> bool {
        self.body.result(allocation).is_some_and(|address| self.function.slot(address).is_some())
    }

    /// Whether a stack object is one number or pointer.
    pub fn is_scalar(&self, allocation: InstId) -> bool {
        matches!(self.body[allocation].op, Op::Alloc(made) if made.region.is_stack() && self.body[made.ty].shape().is_none())
    }

    /// The nth new object that the running instruction gives. `range` says whether it may have failed.
    pub(super) fn acquire(
        &mut self,
        state: &mut State,
        nth: u8,
        resource: Resource,
        contents: Contents,
        range: Range,
    ) -> Value {
        let term = Term::New { event: self.event, nth, resource, contents };
        let object = self.terms.intern(term, Range::ANY);
        self.behaviour.has_effects = true;
        state.set_range(object.term, range);
        let mut status = Status::OWNED;
        if resource != Resource::Descriptor && range.contains(0) {
            status |= Status::NULL;
            status.set(Status::UNALLOCATED, resource == Resource::Memory);
        }
        state.set_status(object.term, status, self.site.inst);
        if self.goal.as_ref().is_some_and(|it| it.candidates[0].allocation == Some(self.site.inst))
        {
            self.note_step(state, Step::Allocates);
        }
        object
    }

    /// Draws the consequences of a smaller range: an allocation has failed, or a pointer is not null.
    pub(super) fn update_object(&mut self, state: &mut State, term: TermId, range: Range) {
        let Some(object) = state.object(term) else { return };
        let mut status = object.status;
        if let Term::New { resource, .. } = self.terms[term].term
            && !range.overlaps(resource.valid())
        {
            state.history.has_failed_allocation |= status.contains(Status::UNALLOCATED);
            status &= Status::NULL | Status::UNALLOCATED;
            // A callee's outcome may name what the object holds, if it is there.
            self.escape_cells(state, Location::whole(term));
            state.forget_cells(term);
        } else if range == Range::ZERO {
            state.history.has_failed_allocation |= status.contains(Status::UNALLOCATED);
            status -= Status::FREED | Status::DISPLACED;
        } else if !range.contains(0) {
            status -= Status::NULL | Status::UNALLOCATED;
        }
        state.set_status(term, status, object.at);
    }

    pub(super) fn scope(&mut self, state: &mut State, is_end: bool) -> Value {
        let operands = self.body.operands_of(self.site.inst);
        let Some(subject) = operands.iter().find(|it| it.access == Access::SUBJECT) else {
            return NOTHING;
        };
        if let Some(slot) = self.function.slot(subject.value) {
            state.variables[slot] = Value::UNINIT;
            return NOTHING;
        }
        let address = self.value(state, subject.value);
        if let Home::Stack(variable) = self.function.homes[subject.value] {
            state.variables[variable as usize] = address;
        }
        if matches!(self.terms[address.term].term, Term::Stack(_)) {
            state.forget_cells(address.term);
            let status = if is_end { Status::FREED } else { Status::empty() };
            state.set_status(address.term, status, self.site.inst);
            self.note_freed_on_path(state, address.term);
        }
        NOTHING
    }

    pub(super) fn note_freed_on_path(&mut self, state: &mut State, object: TermId) {
        if self.goal.as_ref().is_some_and(|it| !it.kind().is_leak() && it.cause() == self.site.inst)
        {
            let (step, before) = (Step::Ends(self.site), state.history.trail);
            let freed = Some(object);
            state.history.trail = Some(self.trails.push(TrailStep { step, freed, before }));
        }
    }

    /// Notes that the running instruction reads or writes through a pointer.
    pub(super) fn dereference(&mut self, state: &mut State, pointer: Value) -> Stepped<()> {
        self.inspect(state, pointer);
        self.check_not_freed(state, pointer);
        self.check_not_null(state, pointer)
    }

    pub(super) fn free_operand(&mut self, state: &mut State) -> Value {
        let operands = self.body.operands_of(self.site.inst);
        if let Some(nth) = operands.iter().position(|it| it.access == Access::SUBJECT) {
            let pointer = self.operand(state, nth);
            self.inspect(state, pointer);
            self.free(state, pointer);
        }
        NOTHING
    }

    /// Whether an instruction frees its operand, and is no call of a function that does.
    pub fn is_plain_free(&self, inst: InstId) -> bool {
        self.body[inst].op == Op::Free
            || self.model(inst).is_some_and(|model| model.frees.is_some())
    }

    fn is_close(&self, inst: InstId) -> bool {
        self.is_plain_free(inst) && !self.operand_type(0).is_pointer()
    }

    pub(super) fn free(&mut self, state: &mut State, pointer: Value) {
        let object = self.terms.object(pointer.term);
        let range = self.range_of(state, Value::of(object));
        let is_descriptor = !self.terms.has(object, Traits::POINTER);
        if pointer.is_constant()
            && (0..=2).contains(&pointer.offset)
            && self.is_close(self.site.inst)
        {
            state.history.has_closed_standard_stream = true;
        }
        if range.single().is_some() && (range == Range::ZERO || is_descriptor)
            || self.is_garbage(pointer)
        {
            return;
        }
        self.behaviour.has_effects = true;
        self.check_not_freed_twice(state, object);
        match self.terms[object].term {
            Term::Stack(_) | Term::Global(_) | Term::Literal(_) => {
                return self.escape(state, pointer);
            }
            _ if self.is_counted(state, object) => return self.release(state, object),
            Term::New { .. } => self.note_end(state, object, End::Freed),
            _ if self.is_as_on_entry(state, object) => {
                self.record(state, object, Action::Free, true)
            }
            _ => {
                self.terms[object].traits |= Traits::POINTER;
                self.escape(state, pointer);
                self.terms[object].traits.set(Traits::POINTER, !is_descriptor);
            }
        }
        self.note_freed_field(state, object);
        self.note_lent(pointer);
        state.forget_cells(object);
        state.set_status(object, Status::FREED, self.site.inst);
        self.note_freed_on_path(state, object);
    }

    pub(super) fn may_free(&mut self, state: &mut State, pointer: Value) {
        self.note_freed_field(state, pointer.term);
        self.escape(state, pointer);
    }

    /// Whether the function has changed a number in an object, and has found that it came to an end.
    /// That is a reference count, and only whoever knows its value knows if the object is freed.
    fn is_counted(&self, state: &State, object: TermId) -> bool {
        state.cells_of(object).iter().any(|cell| {
            let Value { term, offset } = cell.value;
            let is_own_field = match self.terms[term].term {
                Term::Load { offset: field, .. } => field == cell.bytes.start,
                _ => offset < 0 && !cell.value.is_constant(),
            };
            is_own_field
                && !cell.is_block
                && !self.terms.has(term, Traits::POINTER)
                && self.range_of(state, cell.value).high() <= 1
        })
    }

    /// Drops what may be the last reference to an object.
    pub(super) fn release(&mut self, state: &mut State, object: TermId) {
        self.note_freed_field(state, object);
        if self.is_as_on_entry(state, object) {
            self.record(state, object, Action::Release, true);
        } else {
            self.escape(state, Value::of(object));
        }
    }

    /// Whether a pointer is the one that the caller passed, or left in a field.
    fn is_as_on_entry(&self, state: &State, object: TermId) -> bool {
        match (self.terms[object].path, self.terms[object].term) {
            (Some(path), _) if path == object => true,
            (Some(_), Term::Load { base, offset, size, .. }) => {
                self.is_as_on_entry(state, base)
                    && !self.may_have_written(state, Location::field(base, offset, size))
            }
            _ => false,
        }
    }

    /// Applies the most that attributes allow a call, or another instruction, to do with a pointer.
    pub(super) fn apply_access(&mut self, state: &mut State, pointer: Value, access: Access) {
        if access.intersects(Access::CAPTURE | Access::FLOW) {
            self.escape(state, pointer);
        } else if access.contains(Access::READ) {
            self.expose(state, Location::new(pointer, Bytes::REST));
        }
        if access.contains(Access::WRITE) && self.terms.has(pointer.term, Traits::POINTER) {
            let object = self.terms.object(pointer.term);
            self.note_element_written(pointer.term);
            // The dataflow pass forgets the rest with all shared memory.
            if !access.contains(Access::CAPTURE)
                || self.goal.is_some() && self.terms.is_local(object)
            {
                self.clobber(state, Location::new(pointer, Bytes::REST));
            }
        }
    }

    /// A pointer goes where it is not followed. So do all that its object holds.
    pub fn escape(&mut self, state: &mut State, pointer: Value) {
        if self.terms.has(pointer.term, Traits::TRACED) {
            self.escape_all(state, smallvec::smallvec![Escaping::Pointer(pointer.term)]);
        }
    }

    /// The pointers in some bytes go where they are not followed.
    pub fn expose(&mut self, state: &mut State, location: Location) {
        if self.terms.has(location.object, Traits::TRACED) {
            self.escape_all(state, smallvec::smallvec![Escaping::Contents(location)]);
        }
    }

    /// The same, only for what the function has not written there.
    pub(super) fn expose_unwritten(&mut self, state: &mut State, location: Location) {
        if self.terms.has(location.object, Traits::TRACED) {
            self.escape_all(state, smallvec::smallvec![Escaping::Unwritten(location)]);
        }
    }

    pub fn escape_cell(&mut self, state: &mut State, cell: Cell) {
        if self.terms.has(cell.value.term, Traits::TRACED) {
            self.escape_all(state, smallvec::smallvec![Escaping::of(&cell)]);
        }
    }

    /// The same, only for what the function has written there.
    pub(super) fn escape_cells(&mut self, state: &mut State, location: Location) {
        let cells = &state.cells[state.overlapping(location)];
        // A pointer to the object itself, as in an empty list's head, gives no new way to it.
        let leads_on = |cell: &&Cell| {
            cell.value.term != cell.object && self.terms.has(cell.value.term, Traits::TRACED)
        };
        let traced = cells.iter().filter(leads_on);
        let pending: Pending = traced.map(Escaping::of).collect();
        if !pending.is_empty() {
            self.escape_all(state, pending);
        }
    }

    fn escape_all(&mut self, state: &mut State, mut pending: Pending) {
        // Merged values share their sources, and cells can lead back to their own object.
        let mut done = SmallVec::<[Escaping; 8]>::new();
        self.terms.clear_marks();
        while let Some(next) = pending.pop() {
            self.steps += 1;
            let (Escaping::Pointer(term)
            | Escaping::Contents(Location { object: term, .. })
            | Escaping::Unwritten(Location { object: term, .. })) = next;
            if !self.terms.has(term, Traits::TRACED) {
                continue;
            }
            match next {
                Escaping::Pointer(_) if !self.terms.mark(term) => {}
                Escaping::Pointer(_) => self.escape_one(state, term, &mut pending),
                _ if done.contains(&next) => {}
                Escaping::Contents(location) | Escaping::Unwritten(location) => {
                    done.push(next);
                    self.steps += done.len() / 8;
                    if let Some(sources) = self.terms.sources(term) {
                        let bytes = match self.terms[term].term {
                            Term::Merged(_) => location.bytes,
                            _ => Bytes { end: i32::MAX, ..location.bytes },
                        };
                        pending
                            .extend(sources.map(|it| Escaping::Contents(Location::new(it, bytes))));
                        continue;
                    }
                    let cells = &state.cells[state.overlapping(location)];
                    if next == Escaping::Contents(location) {
                        pending.extend(cells.iter().map(Escaping::of));
                        if matches!(cells, [only] if only.bytes.covers(location.bytes)) {
                            continue;
                        }
                    }
                    match self.terms[term].term {
                        Term::Load { base, offset, size, .. }
                            if self.terms[term].path.is_none() =>
                        {
                            pending.push(Escaping::Contents(Location::field(base, offset, size)));
                        }
                        _ => self.record(state, term, Action::Expose(location.bytes), false),
                    }
                }
            }
        }
    }

    fn escape_one(&mut self, state: &mut State, term: TermId, pending: &mut Pending) {
        if let Some(sources) = self.terms.sources(term) {
            return pending.extend(sources.map(|source| Escaping::Pointer(source.term)));
        }
        let info = &self.terms[term];
        let is_number = !info.traits.contains(Traits::POINTER);
        match info.term {
            // A number may be a descriptor, but following all of them would fill each summary.
            Term::Load { .. } if is_number && (info.depth > 1 || info.path.is_none()) => return,
            Term::Load { base, offset, size, .. } if info.path.is_none() => {
                pending.push(Escaping::Contents(Location::field(base, offset, size)));
            }
            _ => self.record(state, term, Action::Escape, false),
        }
        let object = state.object(term);
        let status = object.map_or(Status::empty(), |object| object.status);
        let is_private = match self.terms[term].term {
            Term::Param(_) => !is_number,
            Term::Stack(_) => true,
            _ => status.intersects(Status::OWNED | Status::DISPLACED),
        };
        if is_private && status != Status::ESCAPED {
            self.note_end(state, term, End::HandedOn);
            let status =
                (status - Status::OWNED - Status::PRIVATE - Status::DISPLACED) | Status::ESCAPED;
            state.set_status(term, status, object.map_or(self.site.inst, |object| object.at));
            pending.extend(state.cells_of(term).iter().map(Escaping::of));
        }
    }

    pub fn note_end(&mut self, state: &State, object: TermId, end: End) {
        let info = &self.terms[object];
        if self.goal.is_none()
            && matches!(info.term, Term::New { resource: Resource::Memory, .. })
            && state.status(object).contains(Status::OWNED)
        {
            self.endings.push(Ending { allocation: info.origin, at: self.site.inst, end });
        }
    }
}

type Pending = SmallVec<[Escaping; 8]>;

#[derive(Clone, Copy, PartialEq)]
enum Escaping {
    Pointer(TermId),
    Contents(Location),
    /// What a location held before the function wrote it.
    Unwritten(Location),
}

impl Escaping {
    fn of(cell: &Cell) -> Escaping {
        if cell.is_block {
            Escaping::Unwritten(Location::new(cell.value, cell.bytes))
        } else {
            Escaping::Pointer(cell.value.term)
        }
    }
}
