//! Something depends on memory that nothing has written.
//!
//! ```c
//! int port;
//! if (wanted) port = 80;
//! return port > 1024;     // reported
//! ```
//!
//! A load alone is no fault, since compilers copy padding. It gives garbage, and the use of that is.

use irdb_ir::{InstId, Op, Type};

use crate::paths::domain::{Location, Range, State, Term, TermId, Traits, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::{Fault, FaultKind, Site};
use crate::paths::summary::Action;

impl Interpreter<'_> {
    /// The result of loading what an object holds.
    #[inline]
    pub fn check_initialized(
        &mut self,
        state: &mut State,
        held: Value,
        object: Option<InstId>,
    ) -> Value {
        let load = self.site.inst;
        match (self.terms[held.term].term, object) {
            (Term::Uninit, Some(object)) => {
                self.terms.intern(Term::Garbage { load, object }, Range::ANY)
            }
            (Term::Uninit, None) => self.unknown_result(),
            (Term::MaybeUninit(written), _) => {
                self.checkers.found_written[load] = true;
                self.report_uninit(state, self.site, object);
                _ = self.narrow(state, written, self.terms[held.term].range);
                written
            }
            _ => {
                self.checkers.found_written[load] = true;
                held
            }
        }
    }

    /// Checks what a callee reads: each with its site, its value and the object that holds it.
    pub fn check_reads(&mut self, state: &mut State, reads: &[(Site, Value, Option<InstId>)]) {
        let mut is_written = true;
        for &(site, held, object) in reads {
            match self.terms[held.term].term {
                Term::Uninit => {
                    is_written = false;
                    self.checkers.is_sharp[site.inst] = true;
                    self.report_uninit(state, site, object);
                }
                Term::MaybeUninit(_) => self.report_uninit(state, site, object),
                _ => {
                    self.site = site;
                    self.inspect(state, held);
                }
            }
        }
        self.checkers.found_written[self.site.inst] |= is_written;
    }

    fn report_uninit(&mut self, state: &State, site: Site, allocation: Option<InstId>) {
        if allocation.is_some() {
            self.report(
                state,
                Fault { site, allocation, ..self.fault(FaultKind::SometimesUninit) },
            );
        }
    }

    /// Notes a write through a pointer, if a loop or an index has picked that from an array.
    pub fn note_element_written(&mut self, pointer: TermId) {
        if matches!(self.terms[pointer].term, Term::Element { .. })
            && let Some(array) = self.allocation_of(Value::of(pointer))
        {
            self.checkers.is_filled_by_element[array] = true;
        }
    }

    /// Whether the dataflow pass found what the running instruction reads written, on some path.
    pub fn is_ever_written(&self) -> bool {
        self.checkers.found_written[self.site.inst]
    }

    pub fn is_garbage(&self, value: Value) -> bool {
        matches!(self.terms[value.term].term, Term::Garbage { .. })
    }

    /// Notes that something depends on a value.
    #[inline]
    pub fn inspect(&mut self, state: &mut State, value: Value) {
        let info = &self.terms[value.term];
        match info.term {
            Term::Garbage { load, object } => {
                self.checkers.is_sharp[load] = true;
                self.report_uninit(state, Site { inst: load, inner: None }, Some(object));
            }
            Term::Load { .. } if info.traits.contains(Traits::INPUT) => {
                // A step shows the load, where that is this function's.
                let (site, origin) = (self.site, info.origin);
                if site.inner.is_none() && matches!(self.body[origin].op, Op::Load(_)) {
                    self.site.inst = origin;
                }
                self.record(state, value.term, Action::Read, true);
                self.site = site;
            }
            // A test of one bit depends on its word.
            Term::Binary { left, right, .. } if info.depth <= 3 && right.is_constant() => {
                self.inspect(state, left)
            }
            _ => {}
        }
    }

    /// Notes that a value is passed or returned. That depends on it, unless it may be a struct
    /// with uninitialized padding that travels as an integer.
    pub fn inspect_passed(&mut self, state: &mut State, value: Value, ty: &Type) {
        if matches!(ty, Type::Pointer(_) | Type::Int(32)) || self.is_scalar_garbage(value) {
            self.inspect(state, value);
        }
    }

    fn is_scalar_garbage(&self, value: Value) -> bool {
        matches!(self.terms[value.term].term, Term::Garbage { object, .. } if self.is_scalar(object))
    }

    /// What a store leaves in memory. Storing an uninitialized variable outside the stack uses it.
    pub fn check_stored(&mut self, state: &mut State, value: Value, target: Location) -> Value {
        if !self.is_garbage(value) {
            return value;
        }
        let object = self.terms.object(target.object);
        if self.is_scalar_garbage(value) && !matches!(self.terms[object].term, Term::Stack(_)) {
            self.inspect(state, value);
        }
        self.unknown(0)
    }
}
