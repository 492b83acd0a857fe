//! Comparisons, and what a path learns from their results. There is no solver: a branch narrows the
//! range of one term, and a relation between two values is the range of their difference.

use irdb_ir::{Domain, Relation};

use super::{DeadEnd, Interpreter, Stepped};
use crate::paths::domain::{Operator, Range, State, Status, Term, TermId, Test, Traits, Value};

impl Interpreter<'_> {
    #[inline]
    pub fn range_of(&self, state: &State, value: Value) -> Range {
        if value.is_constant() {
            return Range::exactly(value.offset.into());
        }
        let info = &self.terms[value.term];
        if value.offset != 0 && info.traits.contains(Traits::POINTER) {
            return Range::NON_ZERO;
        }
        let range = match info.term {
            Term::Test { subject, test } => match self.decide(state, subject, test) {
                Some(holds) => Range::exactly(holds.into()),
                None => Range::BOOLEAN,
            },
            _ => state.range(value.term).unwrap_or(info.range),
        };
        range.shifted(value.offset.into())
    }

    /// Whether a term passes a test, if the path settles that.
    fn decide(&self, state: &State, subject: TermId, test: Test) -> Option<bool> {
        let range = state.range(subject).unwrap_or(self.terms[subject].range);
        if let Some(holds) = range.settles(test) {
            return Some(holds);
        }
        if test.single().is_some() && self.are_distinct(state, subject) {
            return Some(!test.is_inside);
        }
        // Then the path keeps the result of the test itself.
        if range.cannot_exclude(test) {
            let inside =
                self.terms.find(Term::Test { subject, test: Test { is_inside: true, ..test } })?;
            return state.range(inside).map(|_| !test.is_inside);
        }
        None
    }

    /// Whether a term is the distance between two objects that cannot be the same.
    fn are_distinct(&self, state: &State, difference: TermId) -> bool {
        let Term::Binary { operator: Operator::Subtract, left, right } =
            self.terms[difference].term
        else {
            return false;
        };
        let [one, other] = [left, right].map(|value| self.terms.object(value.term));
        let is_named =
            |term| self.terms.is_local(term) || matches!(self.terms[term].term, Term::Global(_));
        let is_unique = |term, rival| {
            let cannot_lead_there = is_named(rival)
                || self.terms.has(rival, Traits::INPUT)
                || !self.terms.has(rival, Traits::TRACED)
                    && !state.status(term).contains(Status::ESCAPED);
            self.terms.is_local(term) && cannot_lead_there
        };
        one != other
            && (is_named(one) && is_named(other) || is_unique(one, other) || is_unique(other, one))
    }

    /// Whether a value passes a test, as 0 or 1.
    pub fn test(&mut self, state: &State, value: Value, test: Test) -> Value {
        if let Some(holds) = self.range_of(state, value).settles(test) {
            return Value::int(holds.into());
        }
        let (subject, test) = self.simplify_test(value, test);
        match self.decide(state, subject, test) {
            Some(holds) => Value::int(holds.into()),
            None => self.terms.intern(Term::Test { subject, test }, Range::BOOLEAN),
        }
    }

    /// The same question about the plainest term. It must be open whether the value passes.
    fn simplify_test(&self, value: Value, test: Test) -> (TermId, Test) {
        let test = test.shifted(-i64::from(value.offset));
        match (self.terms[value.term].term, test.single()) {
            (Term::Test { subject, test: inner }, _) => {
                (subject, if test.holds_of(1) { inner } else { inner.negated() })
            }
            (Term::Binary { operator: Operator::Xor, left, right }, Some(number))
                if right.is_constant() && !left.is_constant() =>
            {
                let number = number ^ i64::from(right.offset);
                self.simplify_test(left, Test { low: number, high: number, ..test })
            }
            // One bit is set if it is not clear.
            (Term::Binary { operator: Operator::And, right, .. }, Some(number))
                if right.is_constant()
                    && number == right.offset.into()
                    && number.count_ones() == 1 =>
            {
                (value.term, Test { is_inside: !test.is_inside, ..Test::ZERO })
            }
            _ => (value.term, test),
        }
    }

    /// Goes on only if a value passes a test.
    pub fn assume(&mut self, state: &mut State, value: Value, test: Test) -> Stepped<()> {
        // A test's own range takes as long to work out as the question below.
        let is_test = matches!(self.terms[value.term].term, Term::Test { .. }) && value.offset == 0;
        let range = if is_test { Range::BOOLEAN } else { self.range_of(state, value) };
        if let Some(holds) = range.settles(test) {
            return if holds { Ok(()) } else { Err(DeadEnd) };
        }
        let (subject, test) = self.simplify_test(value, test);
        if let Some(holds) = self.decide(state, subject, test) {
            return if holds { Ok(()) } else { Err(DeadEnd) };
        }
        let range = self.range_of(state, Value::of(subject)).passing(test).ok_or(DeadEnd)?;
        if !test.is_inside && range.cannot_exclude(test) {
            let inside =
                self.terms.intern(Term::Test { subject, test: test.negated() }, Range::BOOLEAN);
            state.set_range(inside.term, Range::ZERO);
        }
        self.restrict(state, subject, range)
    }

    /// Goes on only if a value is in a range.
    pub fn narrow(&mut self, state: &mut State, value: Value, range: Range) -> Stepped<()> {
        if range == Range::ANY {
            return Ok(());
        }
        let known = self.range_of(state, value);
        let narrowed = known.intersect(range).ok_or(DeadEnd)?;
        match narrowed.single() {
            _ if narrowed == known => Ok(()),
            Some(number) => self.assume(state, value, Test::equals(number)),
            None if value.offset != 0 && self.terms.has(value.term, Traits::POINTER) => Ok(()),
            None => {
                let own = self.range_of(state, Value::of(value.term));
                let narrowed = own.intersect(narrowed.shifted(-i64::from(value.offset)));
                self.restrict(state, value.term, narrowed.ok_or(DeadEnd)?)
            }
        }
    }

    /// Gives a term a smaller range, and passes that on to what it was made from.
    fn restrict(&mut self, state: &mut State, term: TermId, range: Range) -> Stepped<()> {
        // Loads of uninitialized memory share terms, and are not one value.
        if matches!(self.terms[term].term, Term::Uninit | Term::Garbage { .. }) {
            return Ok(());
        }
        state.set_range(term, range);
        self.update_object(state, term, range);
        let Term::Binary { operator, left, right } = self.terms[term].term else { return Ok(()) };
        // A long chain of operations must not use up the stack.
        if self.terms[term].depth > 16 {
            return Ok(());
        }
        let zeroness = match range {
            Range::ZERO => Some(Test::ZERO),
            _ if !range.contains(0) => Some(Test::NON_ZERO),
            _ => None,
        };
        match (operator, zeroness) {
            (Operator::And, Some(test @ Test::NON_ZERO))
            | (Operator::Or, Some(test @ Test::ZERO)) => {
                self.assume(state, left, test)?;
                self.assume(state, right, test)
            }
            (Operator::ZeroExtend, Some(test)) => self.assume(state, left, test),
            (Operator::Subtract, _) if range.single().is_some() => {
                let is_address = self.terms.has(left.term, Traits::POINTER);
                if is_address && range != Range::ZERO {
                    return Ok(());
                }
                self.narrow(state, left, self.range_of(state, right).shifted(range.low()))?;
                self.narrow(
                    state,
                    right,
                    self.range_of(state, left).shifted(range.low().saturating_neg()),
                )
            }
            _ => Ok(()),
        }
    }

    pub(super) fn compare(
        &mut self,
        state: &mut State,
        domain: Domain,
        relation: Relation,
    ) -> Value {
        let [left, right] = [0, 1].map(|nth| self.operand(state, nth));
        self.inspect(state, left);
        self.inspect(state, right);
        self.note_tested(state, if left.is_constant() { right } else { left });
        if domain == Domain::Pointer
            && right == Value::ZERO
            && matches!(relation, Relation::Equal | Relation::NotEqual)
        {
            self.note_null_test(state, left, relation == Relation::Equal);
        }
        match domain {
            _ if self.result_type().shape().is_some() => self.unknown_result(),
            Domain::Signed => self.relate(state, relation, false, left, right),
            Domain::Pointer | Domain::Unsigned => self.relate(state, relation, true, left, right),
            Domain::OrderedFloat | Domain::UnorderedFloat => {
                let order = self.uninterpreted(left, right);
                self.test(state, order, Test::new(relation, false, 0))
            }
        }
    }

    pub(super) fn relate(
        &mut self,
        state: &State,
        relation: Relation,
        is_unsigned: bool,
        left: Value,
        right: Value,
    ) -> Value {
        let ranges = [left, right].map(|value| self.range_of(state, value));
        // No witness depends on a count that wraps around to 0.
        if self.goal.is_some()
            && (1..=4).contains(&left.offset)
            && right == Value::ZERO
            && ranges[0] == Range::ANY
            && matches!(relation, Relation::Equal | Relation::NotEqual)
        {
            return Value::int((relation == Relation::NotEqual).into());
        }
        if let Some(bound) = ranges[1].single() {
            return self.test(state, left, Test::new(relation, is_unsigned, bound));
        }
        if ranges[0].single().is_some() || left.term > right.term {
            if let Some(bound) = ranges[0].single() {
                return self.test(state, right, Test::new(mirrored(relation), is_unsigned, bound));
            }
            return self.relate(state, mirrored(relation), is_unsigned, right, left);
        }
        let order = Test::new(relation, false, 0);
        if !is_unsigned || ranges.iter().all(|range| range.low() >= 0) {
            let differences = ranges[0].plus(ranges[1].negated());
            if let Some(holds) = differences.settles(order) {
                return Value::int(holds.into());
            }
        }
        let difference = self.difference(left, right);
        self.test(state, difference, order)
    }

    pub(super) fn select(&mut self, state: &mut State) -> Stepped {
        let [condition, first, second] = [0, 1, 2].map(|nth| self.operand(state, nth));
        self.inspect(state, condition);
        if let Some(number) = self.range_of(state, condition).single() {
            return Ok(if number == 0 { second } else { first });
        }
        if [first, second] == [Value::int(1), Value::ZERO] {
            return Ok(condition);
        }
        if !self.can_fork() || self.operand_type(0).shape().is_some() {
            let range = self.range_of(state, first).hull(self.range_of(state, second));
            self.escape(state, first);
            self.escape(state, second);
            return Ok(self.either([first, second], range));
        }
        let mut other = self.copy(state);
        let result = self.assume(&mut other, condition, Test::ZERO).map(|()| second);
        self.fork(other, result);
        self.assume(state, condition, Test::NON_ZERO).map(|()| first)
    }
}

/// The relation that holds with the operands swapped.
fn mirrored(relation: Relation) -> Relation {
    match relation {
        Relation::Less => Relation::Greater,
        Relation::LessOrEqual => Relation::GreaterOrEqual,
        Relation::Greater => Relation::Less,
        Relation::GreaterOrEqual => Relation::LessOrEqual,
        _ => relation,
    }
}
