//! Calls of the C library's functions.

use irdb_ir::{ArgumentUse, Id, LibraryResult, Model, Op};

use super::machine::{Machine, Stepped};
use super::memory::{Certainty, Location};
use super::report::Step;
use super::state::{Cell, Operation, State, Symbol, Value};
use super::{Bytes, Novelty, Range};

impl Machine<'_> {
    pub fn library_call(&mut self, state: &mut State, call: Model, arguments: &[Value]) -> Stepped {
        for (nth, &argument) in arguments.iter().enumerate() {
            let Some(whole) = Location::new(argument, Bytes::ALL) else { continue };
            if call.frees.map(usize::from) == Some(nth) {
                if self.operand_type(nth).is_pointer() {
                    self.free(state, argument);
                }
                continue;
            }
            let usage = call.argument(nth);
            let is_freed = state.symbols[whole.object].is_freed();
            if is_freed
                && usage != ArgumentUse::Unknown
                && call.result != LibraryResult::Reallocated
            {
                self.touch(state, argument);
            }
            match usage {
                _ if !self.operand_type(nth).is_pointer() => {}
                ArgumentUse::Looks | ArgumentUse::Unknown => {}
                ArgumentUse::ReadsText | ArgumentUse::Extends => {
                    self.touch(state, argument);
                    self.depend_on(state, argument, Bytes::first(Some(1)));
                    if usage == ArgumentUse::Extends {
                        self.overwrite(state, whole, Certainty::May);
                    }
                }
                ArgumentUse::Copies => self.expose(state, whole),
                ArgumentUse::Writes => {
                    self.touch(state, argument);
                    self.overwrite(state, whole, Certainty::May);
                }
            }
        }
        let gives_pointer = self.result_type().is_pointer() || call.result == LibraryResult::First;
        let first = arguments.first().copied().filter(|_| gives_pointer);
        match (call.result, first) {
            (LibraryResult::SecondOrFresh, Some(_)) => match arguments.get(1) {
                Some(Value::Int(0)) => Ok(self.receive(state, Range::ANY, Novelty::default())),
                Some(&buffer @ Value::Symbol(object, _))
                    if state.symbols[object].allocation().is_some() =>
                {
                    let is_found = state.unknown(Range::BOOLEAN);
                    self.pick(state, is_found, [buffer, Value::Int(0)])
                }
                _ => Ok(self.unknown_result(state)),
            },
            (LibraryResult::Fresh, _) if gives_pointer => {
                Ok(self.receive(state, Range::ANY, Novelty::default()))
            }
            (LibraryResult::ErrorNumber, _) => Ok(self.error_number(state)),
            (LibraryResult::Order, _) if arguments.len() == 2 => {
                let strings = [0, 1].map(|nth| self.comparand(state, nth));
                Ok(state.derive(Operation::CompareText, strings, Range::ANY))
            }
            (LibraryResult::FreshUnlessNegative, _) => {
                Ok(self.hand_out(state, arguments, Range::between(0, i64::MAX), Range::NEGATIVE))
            }
            (LibraryResult::FreshIfZero, _) => {
                Ok(self.hand_out(state, arguments, Range::ZERO, Range::POSITIVE))
            }
            (LibraryResult::First, Some(first)) => Ok(first),
            (LibraryResult::WithinFirst, Some(Value::Symbol(object, _))) => {
                let is_found = state.unknown(Range::BOOLEAN);
                self.pick(state, is_found, [Value::Symbol(object, None), Value::Int(0)])
            }
            (LibraryResult::Reallocated, Some(old)) => Ok(self.reallocate(state, old)),
            _ => Ok(self.unknown_result(state)),
        }
    }

    /// Code that tests `errno` may find it 0. Code that only hands it on does so after a failure.
    fn error_number(&mut self, state: &mut State) -> Value {
        let object = state.symbols.push(Symbol::plain(Range::NON_ZERO));
        let mut next =
            self.body.insts.values().skip(self.site.inst.index() + 1).map(|inst| inst.op);
        if let (Some(Op::Load(_)), Some(Op::Arithmetic(_) | Op::Store(_) | Op::Return)) =
            (next.next(), next.next())
        {
            let value = state.unknown(Range::POSITIVE);
            state.insert(Cell { object, bytes: Bytes::first(Some(4)), value, is_stored: false });
        }
        Value::of(object)
    }

    /// Leaves a new object behind the first argument, on the path on which the call succeeds.
    fn hand_out(
        &mut self,
        state: &mut State,
        arguments: &[Value],
        success: Range,
        failure: Range,
    ) -> Value {
        let place = arguments
            .first()
            .and_then(|&out| Location::new(out, Bytes::first(self.operand_type(0).size())));
        let (Some(place), true) = (place, self.can_fork()) else {
            return self.unknown_result(state);
        };
        let mut failed = self.spares.copy(state);
        self.note_step(&mut failed, Step::Returns { call: self.site.inst, result: failure });
        let status = failed.unknown(failure);
        self.fork(failed, status);
        let object = self.receive(state, Range::NON_ZERO, Novelty::default());
        self.write(state, place, object);
        state.unknown(success)
    }

    fn reallocate(&mut self, state: &mut State, old: Value) -> Value {
        if !self.can_fork() {
            self.escape(state, old);
            return self.unknown_result(state);
        }
        let mut failed = self.spares.copy(state);
        self.note_step(&mut failed, Step::Returns { call: self.site.inst, result: Range::ZERO });
        self.fork(failed, Value::Int(0));
        if let Some(contents) = Location::new(old, Bytes::ALL) {
            self.expose(state, contents);
        }
        self.free(state, old);
        self.receive(state, Range::NON_ZERO, Novelty::default())
    }
}
