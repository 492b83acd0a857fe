//! Arithmetic, as far as flags, counters and status codes need it.

use irdb_ir::{Arithmetic, Id, InstId, Op, Quotient, Resize, Type};

use super::Range;
use super::machine::{Machine, Stepped, range_of_type};
use super::range::Test;
use super::state::{Derived, Garbage, Home, Operation, State, Symbol, Value};

impl Machine<'_> {
    pub fn offset(&mut self, state: &mut State, bytes: Option<i64>) -> Value {
        let base = self.operand(state, 0);
        for nth in 1..self.body[self.site.inst].operands.len() {
            let index = self.operand(state, nth);
            self.inspect(state, index);
        }
        let step = bytes.and_then(|bytes| i32::try_from(bytes).ok());
        self.note_struct_access(state, base);
        if let Some(element) = self.element(state, base) {
            return element;
        }
        match base {
            Value::Symbol(symbol, offset) => {
                Value::Symbol(symbol, offset.zip(step).and_then(|(at, step)| at.checked_add(step)))
            }
            Value::Garbage(_) => base,
            Value::Int(0) if step == Some(0) => base,
            _ => state.unknown(Range::ANY),
        }
    }

    /// An element of an array of pointers or structs is an object of its own, so that `a[i].p` is
    /// the same pointer each time that it is loaded.
    fn element(&mut self, state: &mut State, base: Value) -> Option<Value> {
        let scaled = &self.body.machine.scaled_offsets;
        let scaled = scaled[scaled.binary_search_by_key(&self.site.inst, |it| it.inst).ok()?];
        let array = state.symbols[base.symbol()?];
        if scaled.stride < 8 || array.allocation().is_some() || array.is_freed() {
            return None;
        }
        let operation = Operation::Index {
            fixed: scaled.fixed.try_into().ok()?,
            stride: scaled.stride.try_into().ok()?,
        };
        let index = self.operand(state, 1);
        let known = state.symbols.len();
        let element = state.derive(operation, [base, index], Range::ANY);
        if let (Some(new), Home::Input(path) | Home::Element(path)) = (element.symbol(), array.home)
            && new.index() >= known
        {
            state.symbols[new] =
                Symbol { status: array.status, ..Symbol::private(Home::Element(path), Range::ANY) };
        }
        Some(element)
    }

    pub fn bitwise(&mut self, state: &mut State, is_and: bool) -> Stepped {
        let operands = [0, 1].map(|nth| self.operand(state, nth));
        // A bit-field is set by an `and` and an `or` on its whole word, of which the rest may be unset.
        for value in operands {
            match value {
                Value::Garbage(garbage) if is_and => {
                    return Ok(Value::Garbage(Garbage { is_masked: true, ..garbage }));
                }
                Value::Garbage(garbage) if garbage.is_scalar && !garbage.is_masked => {
                    self.inspect(state, value)
                }
                _ => {}
            }
        }
        let [left, right] = operands;
        if *self.result_type() == Type::Int(1) {
            let values = if is_and { [right, Value::Int(0)] } else { [Value::Int(1), right] };
            return self.pick(state, left, values);
        }
        let ranges = operands.map(|value| state.range_of(value));
        let result = match (ranges.map(Range::single), is_and) {
            ([Some(left), Some(right)], true) => Value::Int(left & right),
            ([Some(left), Some(right)], false) => Value::Int(left | right),
            ([Some(0), _] | [_, Some(0)], true) => Value::Int(0),
            ([_, Some(mask)], true) if let Some(bits) = known_bits(state, left, mask) => {
                Value::Int(bits)
            }
            ([_, Some(mask @ 0..)], true) => {
                state.derive(Operation::And, operands, Range::between(0, mask))
            }
            (_, true) => state.derive(Operation::And, operands, Range::ANY),
            (_, false) if ranges.iter().any(|range| !range.contains(0)) => {
                state.unknown(Range::NON_ZERO)
            }
            (_, false) => state.unknown(Range::ANY),
        };
        // `flags |= 2` and `flags &= ~2` settle a later `flags & 2`.
        if let (Some(mask), Some(_)) = (ranges[1].single(), result.symbol())
            && self.goes_into_slot()
        {
            let (settled, bits) = if is_and { (!mask, 0) } else { (mask, mask) };
            let operands = [result, Value::Int(settled)];
            state.remember(Derived {
                operation: Operation::And,
                operands,
                result: Value::Int(bits),
            });
        }
        Ok(result)
    }

    /// Whether the next instruction stores to a variable.
    fn goes_into_slot(&self) -> bool {
        let next = InstId::at(self.site.inst.index() + 1);
        matches!(self.body[next].op, Op::Store(_))
            && self.variables.is_slot[self.body.operand(next, 1)]
    }

    pub fn arithmetic(&mut self, state: &mut State, operation: Arithmetic) -> Value {
        let [left, right] = [0, 1].map(|nth| self.operand(state, nth));
        self.inspect(state, left);
        self.inspect(state, right);
        let &Type::Int(bits @ ..=64) = self.result_type() else { return state.unknown(Range::ANY) };
        let range = state.range_of(left);
        let step = match (operation, range.single(), state.range_of(right).single()) {
            (Arithmetic::Xor, _, Some(1)) if bits == 1 => {
                return state.tested(left, Test::equals(0));
            }
            (Arithmetic::Subtract, Some(0), _) if bits >= 32 => {
                return state.unknown(state.range_of(right).negated());
            }
            (Arithmetic::Add, _, Some(step)) if bits >= 32 => step,
            (Arithmetic::Subtract, _, Some(step)) if bits >= 32 => step.saturating_neg(),
            _ => {
                return self.computed(
                    state,
                    Operation::Arithmetic(operation),
                    [left, right],
                    range_of_type(self.result_type()),
                );
            }
        };
        let mut sum = range.shifted(step);
        // A counter stands for all its later values too, so that a loop can be left after one trip.
        if self.variables.is_in_loop[self.body[self.site.inst].block] {
            sum = match step {
                1.. => Range::between(sum.low(), i64::MAX),
                _ => Range::between(i64::MIN, sum.high()),
            };
        }
        let wraps =
            |bound: i64| bound != i64::MIN && bound != i64::MAX && truncated(bound, bits) != bound;
        if wraps(sum.low()) || wraps(sum.high()) {
            sum = Range::ANY;
        }
        self.computed(state, Operation::Arithmetic(operation), [left, right], sum)
    }

    pub fn quotient(&mut self, state: &mut State, quotient: Quotient) -> Value {
        let operands = [0, 1].map(|nth| self.operand(state, nth));
        for value in operands {
            self.inspect(state, value);
        }
        let range = match (quotient, state.range_of(operands[1]).single()) {
            (Quotient::Remainder, Some(divisor @ 1..)) => Range::between(1 - divisor, divisor - 1),
            _ => Range::ANY,
        };
        self.computed(state, Operation::Quotient(quotient), operands, range)
    }

    /// A result that is tested at once is remembered, since the same test may come again.
    fn computed(
        &self,
        state: &mut State,
        operation: Operation,
        operands: [Value; 2],
        range: Range,
    ) -> Value {
        match self.body[InstId::at(self.site.inst.index() + 1)].op {
            Op::Compare(..) => state.derive(operation, operands, range),
            _ => state.unknown(range),
        }
    }

    /// A symbol keeps its identity in any width, so that a test of a `char` or an enum holds for its copies.
    pub fn resize(&mut self, state: &mut State, resize: Resize) -> Value {
        let value = self.operand(state, 0);
        let (&Type::Int(from @ ..=64), &Type::Int(to @ ..=64)) =
            (self.operand_type(0), self.result_type())
        else {
            return state.unknown(Range::ANY);
        };
        match (resize, value) {
            (_, Value::Garbage(_)) => value,
            (Resize::Truncate, Value::Int(number)) if to == 1 => Value::Int(number & 1),
            (Resize::Truncate, Value::Int(number)) => Value::Int(truncated(number, to)),
            // This is how a `bool` is loaded.
            (Resize::Truncate, _) if to == 1 => {
                self.inspect(state, value);
                state.tested(value, Test::NON_ZERO)
            }
            (Resize::SignExtend, _) if from == 1 => state.unknown(Range::between(-1, 0)),
            (Resize::ZeroExtend, Value::Int(number)) if from < 64 => {
                Value::Int(number & ((1 << from) - 1))
            }
            (Resize::ZeroExtend, _) if state.range_of(value).high() < 0 => {
                state.unknown(Range::POSITIVE)
            }
            _ => value,
        }
    }
}

/// A number's low bits, with their sign.
fn truncated(number: i64, bits: u32) -> i64 {
    number << (64 - bits) >> (64 - bits)
}

/// `value & mask`, if what is known of a wider mask settles it.
fn known_bits(state: &State, value: Value, mask: i64) -> Option<i64> {
    state.derived.iter().find_map(|known| match (known.operation, known.operands, known.result) {
        (Operation::And, [same, Value::Int(wider)], Value::Int(bits))
            if same == value && mask & !wider == 0 =>
        {
            Some(bits & mask)
        }
        _ => None,
    })
}
