//! Applies a library function's model at a call.

use irdb_ir::{
    Access, ArgumentUse, Contents, Control, LibraryResult, Model, Namespace, Op, SymbolKey,
    Traits as CallTraits,
};

use super::{DeadEnd, Interpreter, Stepped};
use crate::paths::domain::{
    Bytes, Cell, Location, Range, Resource, State, Status, Term, TermId, Test, Traits, Value,
};
use crate::paths::report::Step;

/// The numbers that an opened descriptor may have, or -1. The standard streams have the first three.
fn descriptors(may_fail: bool) -> Range {
    let opened = Range::between(3, i64::MAX);
    if may_fail { opened.hull(Range::exactly(-1)) } else { opened }
}

/// The values of `errno` in a range that paths are followed for. Code tests for `EBADF` only to spare
/// a `close`, and a descriptor that is followed is open.
pub(super) fn error_numbers(range: Range) -> Range {
    const EBADF: i64 = 9;
    range.passing(Test::equals(EBADF).negated()).unwrap_or(range)
}

impl Interpreter<'_> {
    pub(super) fn library_call(
        &mut self,
        state: &mut State,
        model: &Model,
        arguments: &[Value],
    ) -> Stepped {
        let argument = |nth: usize| arguments.get(nth).copied().unwrap_or(Value::ZERO);
        let gives_pointer = self.result_type().is_pointer();
        match model.result {
            LibraryResult::ErrorNumber => return Ok(self.errno()),
            LibraryResult::Copy if arguments.len() >= 3 => return self.copy_memory(state),
            LibraryResult::Copy if arguments.len() == 2 => {
                self.copy_further_arguments(state, argument(0), argument(1));
                return Ok(Value::ZERO);
            }
            LibraryResult::Constant(number) => return Ok(Value::int(number.into())),
            LibraryResult::Fill if arguments.len() >= 3 => return self.fill_memory(state),
            LibraryResult::Repeatable
            | LibraryResult::First
            | LibraryResult::WithinFirst
            | LibraryResult::Characters
                if !self.continues_last_string(state, model, argument(0)) => {}
            _ => {
                self.behaviour.has_effects = true;
                self.forget_errno(state);
            }
        }
        // What a function writes is mostly its first argument, and what it reads comes before that.
        for (nth, &argument) in arguments.iter().enumerate().rev() {
            if model.frees.map(usize::from) != Some(nth) {
                self.use_argument(state, nth, argument, model.argument(nth))?;
            }
        }
        if let Some(nth) = model.frees {
            self.free(state, argument(nth.into()));
        }
        if model.callback.is_some() || model.arguments.contains(&ArgumentUse::Unknown) {
            self.forget_shared(state);
        }
        let never_returns = matches!(self.body[self.site.inst].op, Op::Call(call) if call.traits.contains(CallTraits::NO_RETURN));
        if model.control == Control::Exits || never_returns {
            return Err(DeadEnd);
        }
        let contents = model.allocator.map_or(Contents::Unknown, |it| it.contents);
        let fresh = |this: &mut Self, state: &mut State, resource, range| {
            Ok(this.acquire(state, 0, resource, contents, range))
        };
        match model.result {
            LibraryResult::First => Ok(argument(0)),
            // It takes the place of the standard stream, and is meant to stay open.
            LibraryResult::Descriptor if state.history.has_closed_standard_stream => {
                Ok(self.unknown_result())
            }
            LibraryResult::Descriptor => {
                fresh(self, state, Resource::Descriptor, descriptors(true))
            }
            LibraryResult::Repeatable => {
                let Op::Call(irdb_ir::Call { callee: Some(key), .. }) =
                    self.body[self.site.inst].op
                else {
                    return Ok(self.unknown_result());
                };
                Ok(self.repeatable_result(state, key, arguments))
            }
            LibraryResult::NegativeOnFailure => {
                self.succeed_or_fail(state, model, arguments, [Range::POSITIVE, Range::exactly(-1)])
            }
            LibraryResult::ZeroOrMinusOne => {
                self.succeed_or_fail(state, model, arguments, [Range::ZERO, Range::exactly(-1)])
            }
            LibraryResult::ZeroOnSuccess => {
                self.succeed_or_fail(state, model, arguments, [Range::ZERO, Range::NON_ZERO])
            }
            LibraryResult::Characters => {
                let location = self.pointer_behind(argument(0), 0);
                let characters = self.read(state, location);
                Ok(self.initialized_pointer(characters))
            }
            _ if !gives_pointer => Ok(self.unknown_result()),
            LibraryResult::Fresh => fresh(self, state, Resource::Memory, Range::ANY),
            LibraryResult::FreshOrThrows => fresh(self, state, Resource::Memory, Range::NON_ZERO),
            LibraryResult::Stream => fresh(self, state, Resource::Stream, Range::ANY),
            LibraryResult::BufferOrFresh(nth)
                if self.range_of(state, argument(nth.into())) == Range::ZERO =>
            {
                fresh(self, state, Resource::Memory, Range::ANY)
            }
            LibraryResult::BufferOrFresh(nth) => {
                let index = self.unknown(0);
                Ok(self.somewhere_in(argument(nth.into()), index))
            }
            LibraryResult::WithinFirst
                if !self.continues_last_string(state, model, argument(0)) =>
            {
                let index = self.unknown(0);
                Ok(self.somewhere_in(argument(0), index))
            }
            LibraryResult::Reallocated => {
                Ok(self.reallocate(state, argument(0), argument(arguments.len().max(2) - 1)))
            }
            _ => Ok(self.unknown_result()),
        }
    }

    /// As `strtok` does when it is given null.
    fn continues_last_string(&self, state: &State, model: &Model, first: Value) -> bool {
        model.argument(0) == ArgumentUse::Writes && self.range_of(state, first) == Range::ZERO
    }

    /// As `va_copy`, which has no length.
    fn copy_further_arguments(&mut self, state: &mut State, target: Value, source: Value) {
        let (from, to) = (Location::new(source, Bytes::REST), Location::new(target, Bytes::REST));
        let is_local = self.terms.is_local(target.term) && !self.is_shared(state, target.term);
        match state.cells[state.overlapping(from)] {
            [cell] if is_local && cell.is_block => {
                self.write_exactly(state, Cell::block(to, cell.value))
            }
            [] if is_local && !self.terms.is_local(source.term) => {
                self.write_exactly(state, Cell::block(to, source));
            }
            _ => {
                self.expose(state, from);
                self.clobber(state, to);
            }
        }
    }

    /// The place of a pointer that the nth argument points to.
    fn pointer_behind(&self, argument: Value, nth: usize) -> Location {
        Location::new(argument, Bytes::first(self.operand_type(nth).size()))
    }

    fn initialized_pointer(&mut self, held: Value) -> Value {
        let value = match self.terms[held.term].term {
            Term::Zero => return held,
            Term::Uninit | Term::MaybeUninit(_) | Term::Garbage { .. } => self.unknown(1),
            _ => held,
        };
        self.terms[value.term].traits |= Traits::POINTER;
        value
    }

    fn use_argument(
        &mut self,
        state: &mut State,
        nth: usize,
        argument: Value,
        usage: ArgumentUse,
    ) -> Stepped<()> {
        let rest = Location::new(argument, Bytes::REST);
        match usage {
            ArgumentUse::Unknown => {
                let access = self.body.operands_of(self.site.inst)[nth].access;
                self.apply_access(state, argument, access);
            }
            ArgumentUse::Keeps => self.escape(state, argument),
            _ if !self.operand_type(nth).is_pointer() => {
                // A number in the first place is mostly a descriptor.
                if nth == 0 {
                    self.check_not_freed_if_used(state, argument);
                }
            }
            ArgumentUse::Looks => self.check_not_freed_if_used(state, argument),
            // `%n` writes a number.
            ArgumentUse::Prints
                if self.allocation_of(argument).is_some_and(|it| self.is_scalar(it)) =>
            {
                self.clobber(state, rest);
            }
            ArgumentUse::Prints => self.check_printed(state, argument),
            ArgumentUse::Needs => self.dereference(state, argument)?,
            ArgumentUse::ReadsText | ArgumentUse::Extends => {
                self.dereference(state, argument)?;
                let first = self.read(state, Location::new(argument, Bytes::first(Some(1))));
                self.check_reads(state, &[(self.site, first, self.allocation_of(argument))]);
                if usage == ArgumentUse::Extends {
                    self.clobber(state, rest);
                }
            }
            ArgumentUse::Copies => {
                self.check_not_freed_if_used(state, argument);
                self.expose(state, rest);
            }
            ArgumentUse::Writes | ArgumentUse::WritesText => {
                if usage == ArgumentUse::WritesText {
                    self.dereference(state, argument)?;
                } else {
                    self.check_not_freed(state, argument);
                }
                self.clobber(state, rest);
            }
            ArgumentUse::StartsFurtherArguments => {
                let params = self.body.params.len().min(super::MAX_PARAMS) as u8;
                let further = self.terms.intern(Term::Param(params), Range::NON_ZERO);
                self.terms[further.term].traits |= Traits::POINTER;
                self.write_exactly(state, Cell::block(rest, further));
                if !self.terms.is_local(argument.term) || self.is_shared(state, argument.term) {
                    self.escape(state, further);
                }
            }
            ArgumentUse::Grows => self.grow(state, self.pointer_behind(argument, nth)),
            ArgumentUse::SetsString | ArgumentUse::ChangesString => {
                self.dereference(state, argument)?;
                let location = self.pointer_behind(argument, nth);
                if usage == ArgumentUse::ChangesString {
                    self.invalidate(state, location);
                }
                let size = location.bytes.len().saturating_mul(2).saturating_add(16);
                let whole = Location::new(argument, Bytes { start: 0, end: size });
                let unknown = self.unknown_block(argument.term);
                self.write(state, Cell::block(whole, unknown));
            }
            ArgumentUse::GrowsVector | ArgumentUse::ReservesVector => {
                self.dereference(state, argument)?;
                let first = self.pointer_behind(argument, nth);
                // It is three pointers: to the elements, to their end, and to the end of their room.
                let whole = Location::new(argument, Bytes { start: 0, end: 3 * first.bytes.len() });
                let mut calls = self.body.machine.library_calls.iter();
                self.expose(state, whole);
                if !calls.any(|call| call.1.argument(0) == ArgumentUse::ReservesVector) {
                    self.invalidate(state, first);
                }
                let unknown = self.unknown_block(argument.term);
                self.write(state, Cell::block(whole, unknown));
            }
            ArgumentUse::Fills | ArgumentUse::Receives | ArgumentUse::ReceivesDescriptors => {}
        }
        Ok(())
    }

    /// Ends a buffer that a library object holds. The object never frees one twice, and no summary
    /// tells of it, since it may be inside that object.
    fn invalidate(&mut self, state: &mut State, field: Location) {
        let held = self.read(state, field);
        let buffer = self.initialized_pointer(held).term;
        let is_on_heap = matches!(
            self.terms[buffer].term,
            Term::Load { .. } | Term::Opaque { .. } | Term::New { .. }
        );
        if is_on_heap && buffer != field.object {
            self.expose(state, Location::whole(buffer));
            state.forget_cells(buffer);
            state.set_status(buffer, Status::FREED, self.site.inst);
            self.note_freed_on_path(state, buffer);
        }
    }

    /// As `getline`: a null pointer becomes a new object, and any other may be moved.
    fn grow(&mut self, state: &mut State, location: Location) {
        let held = self.read(state, location);
        let old = self.initialized_pointer(held);
        let is_owned = self.range_of(state, old) == Range::ZERO
            || state.status(old.term).contains(Status::OWNED);
        self.escape(state, old);
        let new = if is_owned {
            self.acquire(state, 0, Resource::Memory, Contents::Unknown, Range::NON_ZERO)
        } else {
            self.unknown(2)
        };
        self.write(state, Cell::scalar(location, new));
    }

    /// Splits the path if the call writes something that is followed only when it succeeds.
    fn succeed_or_fail(
        &mut self,
        state: &mut State,
        model: &Model,
        arguments: &[Value],
        results: [Range; 2],
    ) -> Stepped {
        let [success, failure] = results;
        let result = self.unknown_result();
        let is_followed = |(nth, argument): (usize, &Value)| match model.argument(nth) {
            ArgumentUse::Fills => self.is_untouched(state, argument.term),
            ArgumentUse::Receives | ArgumentUse::ReceivesDescriptors => true,
            _ => false,
        };
        let splits = arguments.iter().enumerate().any(is_followed) && self.can_fork();
        if splits {
            let mut failed = self.copy(state);
            self.note_step(&mut failed, Step::Returns { call: self.site.inst, result: failure });
            // Callers test for failure, or else test the pointer, which they have cleared.
            let receives = model.arguments.contains(&ArgumentUse::Receives);
            failed.history.has_failed_allocation |= receives;
            for (nth, &argument) in arguments.iter().enumerate() {
                let is_checked = self.function.is_used(self.body, self.site.inst);
                if model.argument(nth) != ArgumentUse::Fills
                    && !is_checked
                    && self.is_untouched(state, argument.term)
                {
                    self.clobber(&mut failed, Location::new(argument, Bytes::REST));
                }
            }
            let failed_result = self.narrow(&mut failed, result, failure).map(|()| result);
            self.fork(failed, failed_result);
        }
        self.narrow(state, result, if splits { success } else { success.hull(failure) })?;
        for (nth, &argument) in arguments.iter().enumerate() {
            match model.argument(nth) {
                ArgumentUse::Receives if splits => {
                    let new = self.acquire(
                        state,
                        0,
                        Resource::Memory,
                        Contents::Unknown,
                        Range::NON_ZERO,
                    );
                    self.write(state, Cell::scalar(self.pointer_behind(argument, nth), new));
                }
                ArgumentUse::ReceivesDescriptors if splits => {
                    for end in 0..2 {
                        let new = self.acquire(
                            state,
                            end,
                            Resource::Descriptor,
                            Contents::Unknown,
                            descriptors(false),
                        );
                        let place = Bytes::first(Some(4)).shifted(4 * i32::from(end));
                        self.write(state, Cell::scalar(Location::new(argument, place), new));
                    }
                }
                ArgumentUse::Fills | ArgumentUse::Receives | ArgumentUse::ReceivesDescriptors => {
                    self.clobber(state, Location::new(argument, Bytes::REST));
                }
                _ => {}
            }
        }
        Ok(result)
    }

    fn reallocate(&mut self, state: &mut State, old: Value, size: Value) -> Value {
        if self.range_of(state, old) == Range::ZERO {
            return self.acquire(state, 0, Resource::Memory, Contents::Unknown, Range::ANY);
        }
        if !self.can_fork() {
            self.apply_access(state, old, Access::WORST);
            return self.unknown_result();
        }
        let mut failed = self.copy(state);
        self.note_step(&mut failed, Step::Returns { call: self.site.inst, result: Range::ZERO });
        let null = self.unknown_result();
        failed.set_range(null.term, Range::ZERO);
        failed.set_status(null.term, Status::NULL | Status::UNALLOCATED, self.site.inst);
        failed.history.has_failed_allocation = true;
        // With a size of 0, null is no failure.
        let result = self.assume(&mut failed, size, Test::NON_ZERO).map(|()| null);
        self.fork(failed, result);
        self.expose(state, Location::whole(old.term));
        self.free(state, old);
        self.acquire(state, 0, Resource::Memory, Contents::Unknown, Range::NON_ZERO)
    }

    fn errno(&mut self) -> Value {
        let errno = self.global(SymbolKey::new(Namespace::Setting, b"errno"));
        self.errno = Some(errno.term);
        errno
    }

    pub(super) fn is_errno(&self, object: TermId) -> bool {
        self.errno == Some(object)
    }

    /// A call may set `errno`, but never clears it.
    pub(super) fn forget_errno(&mut self, state: &mut State) {
        let Some(errno) = self.errno else { return };
        if let [cell] = *state.cells_of(errno)
            && self.range_of(state, cell.value).contains(0)
        {
            let value = self.unknown_block(errno);
            state.set_range(value.term, error_numbers(Range::NOT_NEGATIVE));
            self.write(state, Cell { value, ..cell });
        }
    }
}
