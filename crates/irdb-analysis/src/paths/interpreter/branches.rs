//! Takes a state along the edges that leave its block.

use irdb_ir::{BlockId, EdgeId, Id, Op, Relation, Type};
use smallvec::SmallVec;

use super::{Interpreter, NOTHING, Stepped};
use crate::paths::domain::{State, Test, Value};
use crate::paths::report::Step;

/// The default of a switch with more cases learns only what a range can hold.
const MAX_EXCLUDED_CASES: usize = 16;

impl Interpreter<'_> {
    /// Takes the edges on which a call that ends its block throws.
    pub(super) fn unwind(&mut self, state: &State, block: BlockId) {
        let Op::Call(call) = self.body[self.site.inst].op else { return };
        for edge in self.body[block].edges.iter().skip(1) {
            let mut thrown = self.copy(state);
            if self.call_that_unwinds(&mut thrown, call).is_ok() {
                self.take_edge(thrown, block, edge);
            }
        }
    }

    pub(super) fn leave(&mut self, mut state: Box<State>, block: BlockId) {
        let edges = self.body[block].edges;
        let inst = &self.body[self.site.inst];
        let Some(first) = edges.first() else {
            if inst.op == Op::Return {
                let result =
                    if inst.operands.is_empty() { NOTHING } else { self.operand(&state, 0) };
                self.finish(&mut state, result);
            }
            return self.recycle(state);
        };
        match inst.op {
            Op::Branch => {
                let condition = self.operand(&state, 0);
                self.inspect(&mut state, condition);
                self.choose(state, condition, &[(EdgeId::at(first.index() + 1), 0)], first);
            }
            Op::Other if edges.len() > 1 => {
                let cases = &self.body.machine.switch_cases;
                let cases = &cases[cases.partition_point(|case| case.0 < first)..];
                let cases = &cases[..cases.partition_point(|case| edges.contains(case.0))];
                if cases.len() + 1 == edges.len() {
                    let chooser = self.operand(&state, 0);
                    return self.choose(state, chooser, cases, first);
                }
                for edge in edges.iter() {
                    let taken = self.copy(&state);
                    self.take_edge(taken, block, edge);
                }
            }
            _ => self.take_edge(state, block, first),
        }
    }

    /// Takes each edge whose number the chooser may be, and the default if it may be none of them.
    fn choose(
        &mut self,
        mut state: Box<State>,
        chooser: Value,
        cases: &[(EdgeId, i64)],
        default: EdgeId,
    ) {
        let block = self.body[self.site.inst].block;
        // A switch on a boolean spells `true` as -1.
        let mask = if *self.operand_type(0) == Type::Int(1) { 1 } else { -1 };
        let range = self.range_of(&state, chooser);
        if let Some(number) = range.single() {
            let case = cases.iter().find(|case| case.1 & mask == number);
            return self.take_edge(state, block, case.map_or(default, |case| case.0));
        }
        for &(edge, number) in cases.iter().filter(|case| range.contains(case.1 & mask)) {
            let mut taken = self.copy(&state);
            match self.assume(&mut taken, chooser, Test::equals(number & mask)) {
                Ok(()) => self.take_chosen_edge(taken, edge),
                Err(_) => self.recycle(taken),
            }
        }
        for (nth, &(_, number)) in cases.iter().enumerate() {
            let is_worth_noting = nth < MAX_EXCLUDED_CASES || (-1..63).contains(&number);
            let differs = Test::equals(number & mask).negated();
            if is_worth_noting && self.assume(&mut state, chooser, differs).is_err() {
                return self.recycle(state);
            }
        }
        if self.goal.is_some() && self.lists_an_enum(cases, default) {
            return self.recycle(state);
        }
        self.take_chosen_edge(state, default);
    }

    /// Whether a switch has no default of its own, and cases as an enum's are: two or more numbers in
    /// a row, from 0 or 1. The IR has lost that there are no others, so no witness takes the default.
    fn lists_an_enum(&self, cases: &[(EdgeId, i64)], default: EdgeId) -> bool {
        let numbers = || cases.iter().map(|case| case.1);
        let (Some(low @ 0..=1), Some(high)) = (numbers().min(), numbers().max()) else {
            return false;
        };
        let is_shared = self.cfg.predecessors[self.body.edges[default].target].len() > 1;
        cases.len() > 1 && is_shared && high - low == cases.len() as i64 - 1
    }

    fn take_chosen_edge(&mut self, mut state: Box<State>, edge: EdgeId) {
        let (from, to) = (self.body[self.site.inst].block, self.body.edges[edge].target);
        self.note_step(&mut state, Step::Goes { branch: self.site.inst, to });
        if self.goal.is_some() && self.stop_at_bound(&mut state, from, to).is_err() {
            return self.recycle(state);
        }
        self.take_edge(state, from, edge);
    }

    /// A witness takes a counter that leaves its loop to have stopped at its bound, and not past it.
    fn stop_at_bound(&mut self, state: &mut State, from: BlockId, to: BlockId) -> Stepped<()> {
        let position = |block| self.function.position[block];
        let loop_end = self.function.loop_ends[position(from) as usize];
        if loop_end.is_some_and(|end| position(to) > end)
            && let Some((test, Op::Compare(_, Relation::Less | Relation::Greater))) =
                self.body.defining_op(self.body.operand(self.site.inst, 0))
            && self.body[test].block == from
        {
            let [counter, bound] =
                [0, 1].map(|nth| self.value(state, self.body.operand(test, nth)));
            let is_at_bound = self.relate(state, Relation::Equal, false, counter, bound);
            return self.assume(state, is_at_bound, Test::NON_ZERO);
        }
        Ok(())
    }

    fn take_edge(&mut self, mut state: Box<State>, from: BlockId, edge: EdgeId) {
        let body = self.body;
        let to = body.edges[edge].target;
        // All phis read before any writes.
        let mut assignments = SmallVec::<[_; 4]>::new();
        for phi in body[to].insts.iter() {
            let Op::Phi { sources } = body[phi].op else { break };
            if let Some(nth) = body.edges[sources].iter().position(|source| source.target == from) {
                assignments.push((phi, self.value(&state, body.operand(phi, nth))));
            }
            self.steps += 1 + sources.len() / 16;
        }
        for (phi, value) in assignments {
            self.define(&mut state, phi, value);
        }
        self.departures.push((to, state));
    }
}
