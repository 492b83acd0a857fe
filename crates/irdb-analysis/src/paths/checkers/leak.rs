//! A path that returns has lost the last pointer to a heap object, a stream or a descriptor.
//!
//! ```c
//! FILE *in = fopen(path, "r");      // reported
//! if (!in || fgetc(in) == EOF) return -1;
//! ```

use irdb_ir::{InstId, Op};
use smallvec::SmallVec;

use crate::paths::domain::{Location, Object, Range, State, Status, Term, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::{End, Fault, FaultKind, Site, Step};

impl Interpreter<'_> {
    /// The instruction that a leak of this object is reported at, if it can leak.
    pub fn lost_at(&self, object: &Object) -> Option<InstId> {
        if object.status.contains(Status::OWNED) {
            Some(self.terms[object.term].origin)
        } else {
            object.status.contains(Status::DISPLACED).then_some(object.at)
        }
    }

    /// After marking what is reachable.
    pub fn check_leaks(&mut self, state: &State) {
        let is_returning = self.body[self.site.inst].op == Op::Return;
        let is_lost = |it: &&Object| {
            let is_possible = it.status.contains(Status::OWNED) || is_returning;
            is_possible && self.lost_at(it).is_some() && !self.terms.is_marked(it.term)
        };
        let lost: SmallVec<[&Object; 4]> = state.objects.iter().filter(is_lost).collect();
        // What only a lost object holds is part of the same mistake.
        let is_held = |inner: &Object| {
            let holds = |outer: &&Object| {
                let mut cells = state.cells_of(outer.term).iter();
                outer.term != inner.term && cells.any(|cell| cell.value.term == inner.term)
            };
            lost.iter().any(holds)
        };
        let is_ring = lost.iter().all(|object| is_held(object));
        for (nth, &object) in lost.iter().enumerate() {
            self.note_end(state, object.term, End::Leaked);
            let Some(inst) = self.lost_at(object) else { continue };
            if is_held(object) && !(is_ring && nth == 0) {
                continue;
            }
            self.checkers.is_sharp[inst] |=
                !object.status.intersects(Status::ESCAPED | Status::FREED);
            let kind = match self.terms[object.term].term {
                Term::New { resource, .. } => FaultKind::Leak(resource),
                _ => FaultKind::OverwrittenField,
            };
            let fault = Fault {
                site: Site { inst, inner: None },
                other: Some(state.history.returned_at.unwrap_or(self.site.inst)),
                ..self.fault_of(kind, object.term)
            };
            self.report(state, fault);
        }
    }

    /// Notes that a store of a new object, or of a failed allocation, replaces a pointer of the
    /// caller's. That is a leak if the field owns what it points to, and the path does not release it.
    pub fn note_displaced(&mut self, state: &mut State, field: Location, new: Value) {
        let status = state.status(new.term);
        if !status.intersects(Status::OWNED | Status::UNALLOCATED)
            || self.terms.is_local(field.object)
        {
            return;
        }
        let old = self.peek(state, field);
        let is_released = state.status(old.term).intersects(Status::FREED | Status::ESCAPED);
        if !matches!(self.terms[old.term].term, Term::Load { .. })
            || is_released
            || self.range_of(state, old) == Range::ZERO
            || self.may_have_escaped(state, old.term)
        {
            return;
        }
        let failed = state.object(new.term).filter(|_| !status.contains(Status::OWNED));
        let failed_at = failed.map(|object| object.at);
        if self.note_owning_store(state, field, old.term, failed_at) {
            state.set_status(old.term, Status::DISPLACED, self.site.inst);
            if self.goal.as_ref().is_some_and(|goal| goal.cause() == self.site.inst) {
                self.note_step(state, Step::Allocates);
                // A wrapper's result may only be null, and the path must be one on which it is.
                if failed_at.is_some() && self.range_of(state, new).contains(0) {
                    state.set_range(new.term, Range::ZERO);
                }
            }
        }
    }
}
