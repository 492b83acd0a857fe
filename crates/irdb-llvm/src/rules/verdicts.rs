//! Gathers the rules that a function breaks, so that one mistake gives one error.
//!
//! One mistyped word can break many rules. In
//!
//! ```text
//! %sum = add i64 %a, %b      ; both are i32
//! %big = mul i32 %sum, 2
//! ```
//!
//! three operands have the wrong type. So an instruction gets at most one error, and both its result
//! and any value that it misused become *doubtful*: their types are held against nobody afterwards.

use irdb_ir::{Body, Code, InstId, Problem, Tokens, ValueId};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Verdicts {
    problems: Vec<Problem>,
    /// The first rule that the instruction being read has broken.
    pending: Option<Problem>,
    doubtful: FxHashSet<ValueId>,
}

impl Verdicts {
    /// Rejects the instruction being read, as a whole.
    #[cold]
    pub fn reject(&mut self, message: impl Into<String>) {
        self.reject_at(Tokens::default(), message);
    }

    #[cold]
    pub fn reject_at(&mut self, at: Tokens, message: impl Into<String>) {
        self.pending.get_or_insert_with(|| Problem::new(Code::Invalid, at, message));
    }

    /// Rejects a use of `value` under another type than its own, unless that type is in doubt.
    #[cold]
    pub fn reject_use(&mut self, body: &Body, value: ValueId, at: Tokens, message: String) {
        if self.doubtful.insert(value) && self.pending.is_none() {
            let definition = body.definition_tokens(value);
            let problem = Problem::new(Code::Invalid, at, message);
            self.pending = Some(problem.with_related(definition, "defined here"));
        }
    }

    pub fn is_doubtful(&self, value: ValueId) -> bool {
        self.doubtful.contains(&value)
    }

    /// Files what was found in the instruction that has just been read.
    #[inline]
    pub fn finish_instruction(&mut self, body: &Body, inst: InstId) {
        if self.pending.is_some() {
            self.file_pending(body, inst);
        }
    }

    #[cold]
    fn file_pending(&mut self, body: &Body, inst: InstId) {
        let Some(mut problem) = self.pending.take() else { return };
        if problem.at.is_empty() {
            problem.at = body[inst].tokens;
        }
        self.doubtful.extend(body.result(inst));
        self.problems.push(problem.in_instruction(body, inst));
    }

    pub fn into_problems(self) -> Vec<Problem> {
        self.problems
    }
}
