//! An object is freed or closed twice.
//!
//! ```c
//! free(p);
//! if (failed) free(p);     // reported
//! ```

use crate::paths::domain::{State, Term, TermId, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::FaultKind;

impl Interpreter<'_> {
    pub fn check_not_freed_twice(&mut self, state: &State, object: TermId) {
        if !matches!(self.terms[object].term, Term::Stack(_)) {
            self.report_if_freed(state, Value::of(object), FaultKind::DoubleFree);
        }
    }
}
