//! A path uses a pointer that is null there.
//!
//! ```c
//! struct job *job = job_start(command);     // null if it cannot fork
//! return job->output;                       // reported
//! ```
//!
//! A parameter or a field is never assumed to be null. Either every path brings null to the use, or a
//! callee that makes the object has failed, or the function has complained of null and gone on. Then no
//! later condition may guard the use, since that may imply more than is followed. Only an allocation
//! can fail whatever else holds.

use std::cell::OnceCell;

use irdb_ir::{Body, InstId, Op, SymbolKey, Table};

use crate::control::DominatorTree;
use crate::paths::domain::{Range, State, Status, TermId, Test, Traits, Value};
use crate::paths::interpreter::{DeadEnd, Interpreter, Stepped};
use crate::paths::report::{Fault, FaultKind, NullResult, Step};
use crate::paths::summary::Action;

/// A constant address below this is a field of a null pointer.
const PAGE: i32 = 4096;

pub(super) struct Nulls {
    post_dominators: OnceCell<DominatorTree>,
    /// The instructions that some path reaches with a pointer that is not null.
    found_valid: Table<InstId, bool>,
    /// Each call that may return null, with its callee, and what came first: a test or a use.
    results: Vec<(InstId, SymbolKey, Option<bool>)>,
}

impl Nulls {
    pub fn new(body: &Body) -> Self {
        let found_valid = Table::filled(body.insts.len(), false);
        Nulls { post_dominators: OnceCell::new(), found_valid, results: Vec::new() }
    }
}

impl Interpreter<'_> {
    /// Checks a pointer that the running instruction reads or writes through.
    #[inline]
    pub fn check_not_null(&mut self, state: &mut State, pointer: Value) -> Stepped<()> {
        let term = self.terms.object(pointer.term);
        let range = if term == TermId::ZERO && pointer.offset.abs() >= PAGE {
            Range::NON_ZERO
        } else {
            self.range_of(state, Value::of(term))
        };
        if range != Range::ZERO {
            self.checkers.nulls.found_valid[self.site.inst] = true;
        }
        if !range.contains(0) {
            return Ok(());
        }
        let allocation = self.allocation_of(Value::of(term));
        match state.object(term).filter(|it| it.status.contains(Status::NULL)) {
            Some(null) => {
                self.note_first_use(null.at, false);
                let kind = if null.status.contains(Status::UNALLOCATED) {
                    FaultKind::UncheckedAllocation
                } else if self.checkers.nulls.results.iter().any(|it| it.0 == null.at) {
                    FaultKind::NullResult
                } else {
                    FaultKind::NullDereference
                };
                if kind == FaultKind::UncheckedAllocation
                    || self.is_unguarded(state, null.at, range)
                {
                    self.report(
                        state,
                        Fault { allocation, other: Some(null.at), ..self.fault(kind) },
                    );
                }
            }
            // A callee's own test for null says little about its argument.
            None if term == TermId::ZERO
                || range == Range::ZERO && self.terms.has(term, Traits::COMPARED) =>
            {
                self.report(state, self.fault(FaultKind::NullDereference))
            }
            None => {}
        }
        self.require_not_null(state, pointer)
    }

    /// Goes on only if a pointer is not null, and tells the caller if it is the caller's.
    pub fn require_not_null(&mut self, state: &mut State, pointer: Value) -> Stepped<()> {
        let term = self.terms.object(pointer.term);
        if term == TermId::ZERO {
            return if pointer.offset.abs() < PAGE { Err(DeadEnd) } else { Ok(()) };
        }
        if self.range_of(state, Value::of(term)).contains(0) {
            self.record(state, term, Action::Dereference, true);
            self.assume(state, Value::of(term), Test::NON_ZERO)?;
        }
        Ok(())
    }

    /// Whether each path on from where a pointer became null comes to the running instruction.
    fn is_unguarded(&self, state: &State, since: InstId, range: Range) -> bool {
        let tree =
            self.checkers.nulls.post_dominators.get_or_init(|| self.cfg.post_dominators(self.body));
        let follows =
            |inst: InstId| tree.dominates(self.body[self.site.inst].block, self.body[inst].block);
        if self.goal.is_none() {
            return range == Range::ZERO || follows(since);
        }
        for step in self.steps_back(state).map(|link| link.step) {
            match step {
                Step::Goes { branch: inst, .. } | Step::Returns { call: inst, .. }
                    if inst == since =>
                {
                    break;
                }
                Step::Goes { branch, .. } if !follows(branch) => {
                    // A call that may return null leaves no step if it does not split the path.
                    return self.cfg.precedes(self.body, branch, since);
                }
                Step::Returns { call, .. } if !follows(call) => {
                    return self.cfg.precedes(self.body, call, since);
                }
                _ => {}
            }
        }
        true
    }

    pub(super) fn is_always_null(&self, inst: InstId) -> bool {
        !self.checkers.nulls.found_valid[inst]
    }

    pub fn note_null_result(
        &mut self,
        state: &mut State,
        result: Value,
        callee: SymbolKey,
        is_unallocated: bool,
    ) {
        let range = self.range_of(state, result);
        if result.is_constant() || !range.contains(0) || self.terms[result.term].path.is_some() {
            return;
        }
        let call = self.site.inst;
        let mut status = (state.status(result.term) - Status::UNALLOCATED) | Status::NULL;
        if is_unallocated {
            status |= Status::UNALLOCATED;
            state.history.has_failed_allocation |= range == Range::ZERO;
        } else if self.checkers.nulls.results.iter().all(|it| it.0 != call) {
            self.checkers.nulls.results.push((call, callee, None));
        }
        state.set_status(result.term, status, call);
    }

    /// Notes that the function compares a value.
    pub fn note_tested(&mut self, state: &State, value: Value) {
        self.terms[value.term].traits |= Traits::COMPARED;
        if !self.checkers.nulls.results.is_empty()
            && let Some(object) =
                state.object(value.term).filter(|it| it.status.contains(Status::NULL))
        {
            self.note_first_use(object.at, true);
        }
    }

    /// Notes a comparison with null whose null branch makes a call, as one that reports an error does.
    /// Other tests are often a macro's, the compiler's, or the end of a search that cannot fail.
    pub fn note_null_test(&mut self, state: &mut State, pointer: Value, is_equality: bool) {
        let (body, test) = (self.body, self.site.inst);
        let block = body[test].block;
        let branch = body.terminator(block);
        if body[branch].op != Op::Branch
            || body.result(test) != Some(body.operand(branch, 0))
            || self.function.is_loop_test[block]
            || pointer.is_constant()
            || state.object(pointer.term).is_some()
            || !self.range_of(state, pointer).contains(0)
        {
            return;
        }
        if let Some(if_null) = body.successors(block).nth(usize::from(!is_equality))
            && self.cfg.predecessors[if_null].len() == 1
            && body[if_null].insts.iter().any(|it| matches!(body[it].op, Op::Call(_)))
        {
            state.set_status(pointer.term, Status::NULL, branch);
        }
    }

    /// After code that is not followed: that may be an error handler which does not return.
    pub fn forget_null_tests(&self, state: &mut State) {
        state.objects.retain(|it| it.status != Status::NULL || self.body[it.at].op != Op::Branch);
    }

    fn note_first_use(&mut self, call: InstId, is_test: bool) {
        if let Some(result) = self.checkers.nulls.results.iter_mut().find(|it| it.0 == call) {
            result.2.get_or_insert(is_test);
        }
    }

    pub fn null_results(&self) -> Vec<NullResult> {
        let results = self.checkers.nulls.results.iter();
        results
            .filter_map(|&(_, callee, is_tested)| {
                Some(NullResult { callee, is_tested: is_tested? })
            })
            .collect()
    }
}
