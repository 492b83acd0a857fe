//! An object is used after it is freed or closed, or after its scope has ended.
//!
//! ```c
//! free(p);
//! return p->count;     // reported
//! ```

use crate::paths::domain::{Location, State, Status, Term, Traits, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::{Fault, FaultKind};
use crate::paths::summary::Action;

impl Interpreter<'_> {
    /// Checks a pointer that the running instruction reads or writes through, unless it is null.
    #[inline]
    pub fn check_not_freed(&mut self, state: &mut State, pointer: Value) {
        self.record(state, self.terms.object(pointer.term), Action::Use, true);
        self.check_not_freed_if_used(state, pointer);
    }

    /// The same for a pointer that a library function may leave alone, as with a length of 0.
    #[inline]
    pub fn check_not_freed_if_used(&mut self, state: &State, pointer: Value) {
        self.report_if_freed(state, pointer, FaultKind::UseAfterFree);
    }

    /// Checks a pointer that is stored. Leaving a freed one where it will be used counts as that use.
    pub fn check_not_kept(&mut self, state: &State, pointer: Value, place: Location) {
        let is_heap = matches!(self.terms[pointer.term].term, Term::New { .. });
        if is_heap && !self.terms.is_local(self.terms.object(place.object)) {
            self.report_if_freed(state, pointer, FaultKind::UseAfterFree);
        }
    }

    /// Checks an argument that follows a format, which may print only its address.
    pub fn check_printed(&mut self, state: &State, argument: Value) {
        if self.terms.has(argument.term, Traits::POINTER) {
            self.report_if_freed(state, argument, FaultKind::PrintsFreed);
        }
    }

    pub(super) fn report_if_freed(&mut self, state: &State, pointer: Value, kind: FaultKind) {
        let term = self.terms.object(pointer.term);
        let Some(object) = state.object(term).filter(|it| it.status.contains(Status::FREED)) else {
            return;
        };
        let kind = match self.terms[term].term {
            Term::Stack(_) if kind == FaultKind::UseAfterFree => FaultKind::UseAfterScope,
            _ => kind,
        };
        let fault = Fault { other: Some(object.at), ..self.fault_of(kind, term) };
        self.report_with_freed(state, fault, Some(term));
    }
}
