//! Paths that the IR allows, and that programs seldom take.
//!
//! The IR has lost what rules them out: that an enum has three values, or that a counter stops at
//! its bound. A search leaves them out, so that no warning rests on one. A survey keeps them,
//! because a summary must cover every path.

use irdb_ir::{BlockId, EdgeId, Relation};

use super::conditions::Comparison;
use super::explore::Mode;
use super::machine::Machine;
use super::state::{State, Value};

impl Machine<'_> {
    /// Whether a switch has no default of its own, and cases as an enum's are: two or more
    /// numbers in a row, from 0 or 1.
    pub fn lists_an_enum(&self, cases: &[(EdgeId, i64)], default: BlockId) -> bool {
        if self.mode != Mode::Search || cases.len() < 2 || !self.variables.is_meeting[default] {
            return false;
        }
        let numbers = || cases.iter().map(|case| case.1);
        let (Some(low @ 0..=1), Some(high)) = (numbers().min(), numbers().max()) else {
            return false;
        };
        high - low == cases.len() as i64 - 1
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
