//! Garbage collection: drops from a state what nothing live leads to, so that more states agree.

use smallvec::SmallVec;

use super::{State, Status, Term, TermId, Traits, Value};
use crate::paths::interpreter::Interpreter;

impl Interpreter<'_> {
    /// Marks what the roots, the parameters and the globals lead to.
    pub fn mark_reachable(&mut self, state: &State, roots: impl Iterator<Item = Value>) {
        self.terms.clear_marks();
        for root in roots {
            self.mark_value(root.term);
        }
        // A new object is mostly held by an older one, so the first pass finds nearly all.
        let mut has_skipped = true;
        let mut has_changed = true;
        while std::mem::take(&mut has_skipped) && std::mem::take(&mut has_changed) {
            self.steps += state.cells.len() / 2;
            for cell in &state.cells {
                if self.terms[cell.object].path.is_some() || self.terms.is_marked(cell.object) {
                    has_changed |= self.mark_value(cell.value.term);
                } else {
                    has_skipped = true;
                }
            }
        }
    }

    /// Returns whether it is the first to lead to something that can have cells.
    #[inline]
    fn mark_value(&mut self, term: TermId) -> bool {
        if term <= TermId::UNINIT || !self.terms.mark(term) {
            return false;
        }
        let traits = self.terms[term].traits;
        if traits.contains(Traits::TRACED) && self.terms.sources(term).is_some() {
            let mut pending: SmallVec<[TermId; 8]> = smallvec::smallvec![term];
            while let Some(next) = pending.pop() {
                self.steps += 1;
                for source in self.terms.sources(next).into_iter().flatten() {
                    if self.terms.has(source.term, Traits::TRACED) && self.terms.mark(source.term) {
                        pending.push(source.term);
                    }
                }
            }
        }
        traits.intersects(Traits::POINTER | Traits::TRACED)
    }

    /// Marks what a value was computed from. A flag such as `ok = f() == 0` keeps its range there.
    pub fn mark_operands(&mut self, term: TermId, depth: u8) {
        let operands = match self.terms[term].term {
            _ if depth == 0 => return,
            Term::Test { subject, .. } => [subject, TermId::ZERO],
            Term::Binary { left, right, .. } => [left.term, right.term],
            _ => return,
        };
        for operand in operands {
            self.terms.mark(operand);
            self.mark_operands(operand, depth - 1);
        }
    }

    /// After marking: whether the program may still compute this term.
    pub fn is_reachable(&self, mut term: TermId) -> bool {
        // A chain of operations is seldom repeated in full, so a long one counts as dead.
        for _ in 0..8 {
            if self.terms.is_marked(term) {
                return true;
            }
            term = match self.terms[term].term {
                Term::Zero | Term::Large(_) | Term::Param(_) | Term::Global(_) => return true,
                Term::Load { base, .. } | Term::Test { subject: base, .. } => base,
                Term::Binary { left, .. } | Term::Element { base: left, .. } => left.term,
                _ => return false,
            };
        }
        false
    }

    /// After marking: drops what is not reachable. A lost object stays if `keeps_lost`.
    pub fn sweep(&self, state: &mut State, keeps_lost: bool) {
        let State { objects, cells, .. } = state;
        let kept = if keeps_lost { Status::OWNED | Status::DISPLACED } else { Status::DISPLACED };
        objects.retain(|it| it.status.intersects(kept) || self.is_reachable(it.term));
        cells.retain(|cell| {
            self.is_reachable(cell.object) || objects.iter().any(|it| it.term == cell.object)
        });
    }
}
