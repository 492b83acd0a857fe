//! Calls of the C library's functions.

use irdb_ir::{ArgumentUse, LibraryCall, LibraryResult};

use super::machine::{Machine, Stepped};
use super::memory::{Certainty, Location};
use super::report::Step;
use super::state::{State, Value};
use super::{Bytes, Range};

impl Machine<'_> {
    pub fn library_call(
        &mut self,
        state: &mut State,
        call: LibraryCall,
        arguments: &[Value],
    ) -> Stepped {
        for (nth, &argument) in arguments.iter().enumerate() {
            let Some(whole) = Location::new(argument, Bytes::ALL) else { continue };
            match call.arguments[nth.min(call.arguments.len() - 1)] {
                _ if !self.operand_type(nth).is_pointer() => {}
                ArgumentUse::Looks => {}
                ArgumentUse::ReadsText => {
                    self.touch(state, argument);
                    self.depend_on(state, argument, Bytes::first(Some(1)));
                }
                ArgumentUse::Copies => self.expose(state, whole),
                ArgumentUse::Writes => {
                    self.touch(state, argument);
                    self.overwrite(state, whole, Certainty::May);
                }
                ArgumentUse::Frees => self.free(state, argument),
            }
        }
        let gives_pointer = self.result_type().is_pointer() || call.result == LibraryResult::First;
        let first = arguments.first().copied().filter(|_| gives_pointer);
        match (call.result, first) {
            (LibraryResult::Fresh, Some(_)) => Ok(self.receive(state, Range::ANY, 0)),
            (LibraryResult::First, Some(first)) => Ok(first),
            (LibraryResult::WithinFirst, Some(Value::Symbol(object, _))) => {
                let is_found = state.unknown(Range::BOOLEAN);
                self.pick(state, is_found, [Value::Symbol(object, None), Value::Int(0)])
            }
            (LibraryResult::Reallocated, Some(old)) => Ok(self.reallocate(state, old)),
            _ => Ok(self.unknown_result(state)),
        }
    }

    fn reallocate(&mut self, state: &mut State, old: Value) -> Value {
        if !self.can_fork() {
            self.escape(state, old);
            return self.unknown_result(state);
        }
        let mut failed = state.clone();
        self.note_step(&mut failed, Step::Returns { call: self.site.inst, result: Range::ZERO });
        self.fork(failed, Value::Int(0));
        if let Some(contents) = Location::new(old, Bytes::ALL) {
            self.expose(state, contents);
        }
        self.free(state, old);
        self.receive(state, Range::NON_ZERO, 0)
    }
}
