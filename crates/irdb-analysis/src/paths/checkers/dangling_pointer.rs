//! A function leaves its caller with the address of something that is gone.
//!
//! ```c
//! char name[16];
//! return name;     // reported
//! ```

use smallvec::SmallVec;

use crate::paths::domain::{State, Term, Traits, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::{Fault, FaultKind};

impl Interpreter<'_> {
    pub fn check_dangling(&mut self, state: &State, result: Value) {
        let is_on_stack = |this: &Self, value: Value| {
            matches!(this.terms[this.terms.object(value.term)].term, Term::Stack(_))
        };
        let operands = self.body.operands_of(self.site.inst);
        if operands.first().is_some_and(|it| self.body.type_of(it.value).is_pointer()) {
            if is_on_stack(self, result) {
                let allocation = self.allocation_of(result);
                self.report(
                    state,
                    Fault { allocation, ..self.fault(FaultKind::ReturnsStackAddress) },
                );
            } else if self.terms.has(result.term, Traits::POINTER) {
                self.report_if_freed(state, result, FaultKind::ReturnsFreed);
            }
        }
        let left: SmallVec<[_; 2]> = (state.cells.iter())
            .filter(|cell| matches!(self.terms[cell.object].term, Term::Param(_) | Term::Global(_)))
            // A struct that goes on to other code was lent the address for those calls.
            .filter(|cell| !self.ever_escapes(cell.object))
            .filter(|cell| !cell.is_block && is_on_stack(self, cell.value))
            .collect();
        for cell in left {
            let allocation = self.allocation_of(cell.value);
            self.report(state, Fault { allocation, ..self.fault(FaultKind::LeavesStackAddress) });
        }
    }
}
