//! Paths that the IR allows, and that programs seldom take.
//!
//! The IR has lost what rules them out: that an enum has three values, or that a counter stops at
//! its bound. A search leaves them out, so that no warning rests on one. A survey keeps them,
//! because a summary must cover every path, but blames no caller for what they leave unset.

use irdb_ir::{BlockId, EdgeId, InstId, Op, Relation};

use super::conditions::Comparison;
use super::explore::Mode;
use super::machine::Machine;
use super::state::{State, Value};

impl Machine<'_> {
    /// Whether a switch has no default of its own, and cases as an enum's are: two or more
    /// numbers in a row, from 0 or 1.
    pub fn lists_an_enum(&self, cases: &[(EdgeId, i64)], default: BlockId) -> bool {
        if cases.len() < 2 || !self.variables.is_meeting[default] {
            return false;
        }
        let numbers = || cases.iter().map(|case| case.1);
        let (Some(low @ 0..=1), Some(high)) = (numbers().min(), numbers().max()) else {
            return false;
        };
        high - low == cases.len() as i64 - 1
    }

    /// Notes a pointer that is stored through, or that a call may write through. If it moves from one trip of a
    /// loop to the next, that is how an array is filled, or how its elements are constructed.
    pub fn note_target(&mut self, state: &State, nth: usize, pointer: Value) {
        if let Value::Symbol(object, offset) = pointer
            && let Some(array) = state.symbols[object].allocation()
            && self.variables.is_in_loop[self.body[self.site.inst].block]
        {
            let targets = &mut self.findings.targets_in_loops;
            let first = *targets.entry((self.site.inst, nth, array)).or_insert(offset);
            if offset.is_none() || offset != first {
                self.findings.filled_in_loops.insert(array);
            }
        }
    }

    /// What a test of a length against zero is taken to give, if all that it guards is the copy of
    /// that many bytes. An optimizer leaves one wherever a `std::string` is copied, with its
    /// terminator in the length. A copy without the guard counts as a write, and so does this.
    pub fn copy_guard(&mut self, state: &State, comparison: Comparison) -> Option<bool> {
        let Comparison { relation, operands: [len, bound], .. } = comparison;
        let is_open = bound == Value::Int(0) && state.range_of(len).single().is_none();
        if self.mode != Mode::Search || !is_open {
            return None;
        }
        let body = self.body;
        let tested = body.operand(self.site.inst, 0);
        let copies =
            |inst: InstId| matches!(body[inst].op, Op::Copy(_)) && body.operand(inst, 2) == tested;
        let branches = || body.successors(body[self.site.inst].block);
        let is_bypassed_copy = |block: BlockId| {
            let insts = body[block].insts;
            let rejoins = body.successors(block).any(|next| branches().any(|other| other == next));
            rejoins && insts.len() == 2 && insts.iter().any(copies)
        };
        let is_equality = matches!(relation, Relation::Equal | Relation::NotEqual);
        if !is_equality || !branches().any(is_bypassed_copy) {
            return None;
        }
        self.has_skipped = true;
        Some(relation == Relation::NotEqual)
    }

    /// What a loop's own test is taken to give, if that is settled. A counter does not pass its
    /// bound, and a walk from the start of an array to its end makes a trip.
    pub fn loop_test(&mut self, state: &mut State, comparison: Comparison) -> Option<bool> {
        if self.mode != Mode::Search || !self.variables.is_header[self.body[self.site.inst].block] {
            return None;
        }
        let Comparison { relation, operands: [counter, bound], .. } = comparison;
        if let (Value::Symbol(start, Some(_)), Value::Symbol(end, None)) = (counter, bound)
            && start == end
            && matches!(relation, Relation::Less | Relation::NotEqual)
        {
            self.has_skipped = true;
            return Some(true);
        }
        if relation == Relation::Less {
            let is_past = state.compared(Comparison { relation: Relation::Greater, ..comparison });
            // A counter that is known to be past its bound only leaves the loop.
            _ = self.narrow(state, is_past, super::Range::ZERO);
        }
        None
    }
}
