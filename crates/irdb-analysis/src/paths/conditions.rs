//! Comparisons, and what a branch on one shows.

use irdb_ir::{Domain, Op, Relation, Resize};

use super::machine::{DeadEnd, Machine, Stepped};
use super::range::Test;
use super::state::{Derived, Home, Operation, State, Status, Symbol, SymbolId, Value};
use super::{Action, Fact, Range};

/// How many results a state remembers. The oldest goes first.
const MAX_DERIVED: usize = 16;

/// A comparison of two integers or addresses.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub relation: Relation,
    pub is_unsigned: bool,
    pub operands: [Value; 2],
}

impl State {
    /// Whether a comparison holds, as a value.
    pub fn compared(&mut self, comparison: Comparison) -> Value {
        let Comparison { relation, is_unsigned, operands: [left, right] } = comparison;
        let test = |relation, against| Test { relation, is_unsigned, against };
        if let Some(number) = self.range_of(right).single() {
            return self.tested(left, test(relation, number));
        }
        if let Some(number) = self.range_of(left).single() {
            return self.tested(right, test(mirrored(relation), number));
        }
        if let (Value::Symbol(one, Some(from)), Value::Symbol(other, Some(to))) = (left, right)
            && one == other
        {
            let test = Test { is_unsigned: false, ..test(relation, to.into()) };
            return Value::Int(test.holds_of(from.into()).into());
        }
        // Each comparison is `==` or `<`, or the opposite of one.
        let (basic, operands, is_opposite) = match relation {
            Relation::Less => (Relation::Less, [left, right], false),
            Relation::GreaterOrEqual => (Relation::Less, [left, right], true),
            Relation::Greater => (Relation::Less, [right, left], false),
            Relation::LessOrEqual => (Relation::Less, [right, left], true),
            _ => (Relation::Equal, [left, right], relation == Relation::NotEqual),
        };
        if basic == Relation::Equal {
            match [self.is_less([left, right]), self.is_less([right, left])] {
                [Some(true), _] | [_, Some(true)] => return Value::Int(is_opposite.into()),
                [Some(false), Some(false)] => return Value::Int((!is_opposite).into()),
                _ => {}
            }
        }
        let operation = Operation::Compare { relation: basic, is_unsigned };
        let holds = self.derive(operation, operands, Range::BOOLEAN);
        self.tested(holds, Test::equals((!is_opposite).into()))
    }

    /// Whether the first value is less than the second, if a branch has shown that.
    fn is_less(&self, operands: [Value; 2]) -> Option<bool> {
        let is_wanted = |known: &&Derived| {
            matches!(known.operation, Operation::Compare { relation: Relation::Less, .. })
                && known.operands == operands
        };
        let known = self.derived.iter().find(is_wanted)?;
        Some(self.range_of(known.result).single()? != 0)
    }

    /// Drops what calls have found out about the contents of an object.
    pub fn forget_answers(&mut self, object: SymbolId) {
        if self.symbols[object].is_operand {
            self.derived.retain(|known| {
                !matches!(known.operation, Operation::CompareText | Operation::Call(_))
                    || known.operands.iter().all(|operand| operand.symbol() != Some(object))
            });
        }
    }

    /// Whether a symbol passes a test, if that is settled.
    pub fn verdict(&self, symbol: SymbolId, test: Test) -> Option<bool> {
        let range = self.symbols[symbol].range;
        if range.passing(test).is_none() {
            return Some(false);
        }
        if range.passing(test.negated()).is_none() {
            return Some(true);
        }
        self.remembered_verdict(symbol, test)
    }

    /// Whether a symbol has passed or failed a test that its range cannot tell.
    fn remembered_verdict(&self, symbol: SymbolId, test: Test) -> Option<bool> {
        if !self.symbols[symbol].is_operand {
            return None;
        }
        let is_known = |test: Test| self.derived.contains(&passed(symbol, test));
        [true, false].into_iter().find(|&holds| is_known(if holds { test } else { test.negated() }))
    }

    /// The tests that a value is remembered to have passed.
    pub fn passed_tests(&self, value: Value) -> impl Iterator<Item = Test> {
        self.derived.iter().filter_map(move |known| match *known {
            Derived {
                operation: Operation::Compare { relation, is_unsigned },
                operands: [subject, Value::Int(against)],
                result: Value::Int(1),
            } if subject == value => Some(Test { relation, is_unsigned, against }),
            _ => None,
        })
    }

    pub fn remember(&mut self, derived: Derived) {
        for symbol in derived.operands.into_iter().filter_map(Value::symbol) {
            self.symbols[symbol].is_operand = true;
        }
        if self.derived.len() == MAX_DERIVED {
            self.derived.remove(0);
        }
        self.derived.push(derived);
    }

    /// The result of an operation: the same as before, if it has been done on the same values.
    pub fn derive(&mut self, operation: Operation, operands: [Value; 2], range: Range) -> Value {
        let is_exact = |value| matches!(value, Value::Int(_) | Value::Symbol(_, Some(_)));
        if !operands.into_iter().all(is_exact) {
            return self.unknown(range);
        }
        let is_same = |known: &&Derived| known.operation == operation && known.operands == operands;
        if let Some(known) = self.derived.iter().find(is_same) {
            return known.result;
        }
        let result = self.unknown(range);
        self.remember(Derived { operation, operands, result });
        result
    }

    /// Whether a value passes a test, as a value.
    pub fn tested(&mut self, value: Value, test: Test) -> Value {
        let range = self.range_of(value);
        match (range.passing(test), range.passing(test.negated()), value) {
            (None, _, _) => Value::Int(0),
            (_, None, _) => Value::Int(1),
            (_, _, Value::Symbol(symbol, Some(0))) => Value::Test(symbol, test),
            (_, _, Value::Test(..)) if test.holds_of(1) => value,
            (_, _, Value::Test(symbol, inner)) => Value::Test(symbol, inner.negated()),
            _ => self.unknown(Range::BOOLEAN),
        }
    }

    /// Whether two addresses are known to be in different objects.
    fn are_apart(&self, one: SymbolId, other: SymbolId) -> bool {
        let [one, other] = [one, other].map(|id| self.symbols[id]);
        let is_new = |it: &Symbol| it.allocation().is_some() && it.status == Status::Private;
        let are_both_known = one.home != Home::Unknown && other.home != Home::Unknown;
        let has_local = one.allocation().is_some() || other.allocation().is_some();
        let may_both_be_null = one.range.contains(0) && other.range.contains(0);
        let has_freed = one.is_freed() || other.is_freed();
        (is_new(&one) || is_new(&other) || are_both_known && has_local)
            && !may_both_be_null
            && !has_freed
    }
}

/// The record that a symbol has passed a test.
fn passed(symbol: SymbolId, test: Test) -> Derived {
    Derived {
        operation: Operation::Compare { relation: test.relation, is_unsigned: test.is_unsigned },
        operands: [Value::of(symbol), Value::Int(test.against)],
        result: Value::Int(1),
    }
}

/// The relation that holds with the operands exchanged.
fn mirrored(relation: Relation) -> Relation {
    match relation {
        Relation::Less => Relation::Greater,
        Relation::LessOrEqual => Relation::GreaterOrEqual,
        Relation::Greater => Relation::Less,
        Relation::GreaterOrEqual => Relation::LessOrEqual,
        _ => relation,
    }
}

impl Machine<'_> {
    pub fn compare(&mut self, state: &mut State, domain: Domain, relation: Relation) -> Value {
        let left = self.operand(state, 0);
        let right = self.operand(state, 1);
        self.inspect(state, left);
        self.inspect(state, right);
        if self.result_type().shape().is_some() {
            return self.unknown_result(state);
        }
        if matches!(domain, Domain::OrderedFloat | Domain::UnorderedFloat) {
            let operands = [0, 1].map(|nth| self.comparand(state, nth));
            return state.derive(
                Operation::CompareFloats(domain, relation),
                operands,
                Range::BOOLEAN,
            );
        }
        if left == right && self.compares_widths() && state.range_of(left).single().is_none() {
            return state.unknown(Range::BOOLEAN);
        }
        let is_equality = matches!(relation, Relation::Equal | Relation::NotEqual);
        let is_unsigned = !is_equality && domain != Domain::Signed;
        let comparison = Comparison { relation, is_unsigned, operands: [left, right] };
        if let Some(holds) = self.loop_test(state, comparison) {
            return Value::Int(holds.into());
        }
        if let Some(holds) = self.copy_guard(state, comparison) {
            return Value::Int(holds.into());
        }
        if let (Some(one), Some(other)) = (left.symbol(), right.symbol())
            && is_equality
            && one != other
            && state.range_of(left).single().is_none()
            && state.range_of(right).single().is_none()
        {
            let are_disjoint = state.range_of(left).intersect(state.range_of(right)).is_none();
            if are_disjoint || state.are_apart(one, other) {
                return Value::Int((relation == Relation::NotEqual).into());
            }
            // One may be freed under the other's name or, after `realloc`, live on under it.
            for symbol in [one, other] {
                if state.symbols[symbol].is_owned() {
                    self.escape(state, Value::of(symbol));
                } else if state.symbols[symbol].is_freed() {
                    state.symbols[symbol].status = Status::Escaped;
                }
            }
        }
        state.compared(comparison)
    }

    /// Whether a side of the running comparison is cut short and widened again, as in `n == (char)n`.
    /// A symbol is the same in any width, but here the bits that it lost are what is asked about.
    fn compares_widths(&self) -> bool {
        let body = self.body;
        let is_cut = |nth| match body.defining_op(body.operand(self.site.inst, nth)) {
            Some((widening, Op::Resize(_))) => {
                let narrow = body.defining_op(body.operand(widening, 0));
                matches!(narrow, Some((_, Op::Resize(Resize::Truncate))))
            }
            _ => false,
        };
        is_cut(0) != is_cut(1)
    }

    /// Goes on with the paths on which a value passes a test.
    pub fn assume(&mut self, state: &mut State, value: Value, test: Test) -> Stepped<()> {
        let (symbol, test) = match value {
            Value::Symbol(symbol, Some(0)) => (symbol, test),
            Value::Test(symbol, inner) => match (test.holds_of(0), test.holds_of(1)) {
                (false, false) => return Err(DeadEnd),
                (false, true) => (symbol, inner),
                (true, false) => (symbol, inner.negated()),
                (true, true) => return Ok(()),
            },
            _ => return state.range_of(value).passing(test).map(drop).ok_or(DeadEnd),
        };
        let range = state.symbols[symbol].range;
        let narrowed = range.passing(test).ok_or(DeadEnd)?;
        match state.remembered_verdict(symbol, test) {
            Some(true) => return Ok(()),
            Some(false) => return Err(DeadEnd),
            None => {}
        }
        if narrowed != range {
            self.set_range(state, symbol, narrowed);
        }
        // A range cannot say everything, such as "not 1000".
        if narrowed.passing(test.negated()).is_some() {
            state.remember(passed(symbol, test));
        }
        Ok(())
    }

    /// Goes on with the paths on which a value lies in a range.
    pub fn narrow(&mut self, state: &mut State, value: Value, range: Range) -> Stepped<()> {
        let narrowed = state.range_of(value).intersect(range).ok_or(DeadEnd)?;
        match (value, narrowed.single()) {
            (Value::Symbol(symbol, Some(0)), _) => {
                self.set_range(state, symbol, narrowed);
                Ok(())
            }
            (Value::Test(..), Some(number)) => self.assume(state, value, Test::equals(number)),
            _ => Ok(()),
        }
    }

    fn set_range(&mut self, state: &mut State, symbol: SymbolId, range: Range) {
        state.symbols[symbol].range = range;
        if let (Home::Input(path), Range::ZERO) = (state.symbols[symbol].home, range) {
            state.deeds.nulls.add(self.facts.set_of(Fact { path, action: Action::Touch }));
        }
    }

    /// The result of an instruction that picks one of two values, each on a path of its own.
    pub fn pick(&mut self, state: &mut State, condition: Value, values: [Value; 2]) -> Stepped {
        let [if_true, if_false] = values;
        let range = state.range_of(condition);
        if range == Range::ZERO {
            return Ok(if_false);
        }
        if !range.contains(0) {
            return Ok(if_true);
        }
        if !self.can_fork() {
            self.escape(state, if_true);
            self.escape(state, if_false);
            return Ok(state.unknown(state.range_of(if_true).hull(state.range_of(if_false))));
        }
        let mut other = self.spares.copy(state);
        if self.assume(&mut other, condition, Test::equals(0)).is_ok() {
            self.fork(other, if_false);
        }
        self.assume(state, condition, Test::NON_ZERO)?;
        Ok(if_true)
    }

    pub fn select(&mut self, state: &mut State) -> Stepped {
        let [condition, if_true, if_false] = [0, 1, 2].map(|nth| self.operand(state, nth));
        self.inspect(state, condition);
        if self.operand_type(0).shape().is_some() {
            return Ok(self.unknown_result(state));
        }
        self.pick(state, condition, [if_true, if_false])
    }
}
