//! Integer and address arithmetic, brought to a normal form so that equal values get one term.

use irdb_ir::{Arithmetic, Op, Quotient, Resize, Type};

use super::Interpreter;
use crate::paths::domain::{Operator, Range, State, Term, Test, Traits, Value};

impl Interpreter<'_> {
    pub(super) fn arithmetic(&mut self, state: &mut State, op: Op) -> Value {
        let operator = match op {
            Op::And => Operator::And,
            Op::Or => Operator::Or,
            Op::Arithmetic(Arithmetic::Add) => Operator::Add,
            Op::Arithmetic(Arithmetic::Subtract) => Operator::Subtract,
            Op::Arithmetic(Arithmetic::Multiply) => Operator::Multiply,
            Op::Arithmetic(Arithmetic::Xor) => Operator::Xor,
            Op::Arithmetic(Arithmetic::ShiftLeft) => Operator::ShiftLeft,
            Op::Quotient(Quotient::Divide) => Operator::Divide,
            Op::Quotient(Quotient::Remainder) => Operator::Remainder,
            _ => Operator::ShiftRight,
        };
        let operands = [0, 1].map(|nth| self.operand(state, nth));
        // A bit-field is set by loading its word, masking it, adding the new bits and storing it back.
        if let (Operator::And | Operator::Or, Some(nth)) =
            (operator, operands.iter().position(|&value| self.is_garbage(value)))
        {
            let source = self.body.defining_op(self.body.operand(self.site.inst, nth));
            let sets_field = operator == Operator::Or && matches!(source, Some((_, Op::And)));
            return if sets_field { self.unknown_result() } else { operands[nth] };
        }
        if !matches!(operator, Operator::And | Operator::Or) {
            self.inspect(state, operands[0]);
            self.inspect(state, operands[1]);
        }
        let &Type::Int(bits @ ..=64) = self.result_type() else { return self.unknown_result() };
        let result = self.binary(state, operator, operands[0], operands[1]);
        match self.terms[result.term].range.single() {
            Some(number) if bits > 1 => {
                self.terms.constant(wrapped(number.wrapping_add(result.offset.into()), bits))
            }
            _ => result,
        }
    }

    pub fn binary(
        &mut self,
        state: &mut State,
        operator: Operator,
        left: Value,
        right: Value,
    ) -> Value {
        let ranges = [left, right].map(|value| self.range_of(state, value));
        let constants = ranges.map(Range::single);
        if let [Some(one), Some(other)] = constants
            && let Some(number) = fold(operator, one, other)
        {
            return self.terms.constant(number);
        }
        let commutes = matches!(
            operator,
            Operator::Add | Operator::Multiply | Operator::And | Operator::Or | Operator::Xor
        );
        if commutes && constants[1].is_none() && (constants[0].is_some() || left.term > right.term)
        {
            return self.binary(state, operator, right, left);
        }
        let right = constants[1].map_or(right, |number| self.terms.constant(number));
        if let Some(simpler) =
            constants[1].and_then(|it| self.with_constant(state, operator, left, it))
        {
            return simpler;
        }
        let result = match operator {
            Operator::Subtract if constants[0].is_none() => self.difference(left, right),
            _ => self.terms.intern(Term::Binary { operator, left, right }, bounds(operator, right)),
        };
        let is_natural = ranges[0].low() >= 0 && ranges[1].low() >= 0;
        let range = match operator {
            Operator::Add => ranges[0].plus(ranges[1]),
            Operator::Subtract if constants[0] == Some(0) => ranges[1].negated(),
            Operator::And | Operator::Or if ranges == [Range::BOOLEAN; 2] => Range::BOOLEAN,
            Operator::Or if !ranges[1].contains(0) => Range::NON_ZERO,
            Operator::Multiply | Operator::ShiftLeft
                if ranges[0].low() > 0 && ranges[1].low() > 0 =>
            {
                Range::POSITIVE
            }
            Operator::Divide | Operator::ShiftRight if is_natural => {
                Range::between(0, ranges[0].high())
            }
            _ => Range::ANY,
        };
        // Only a number that overflows can be outside it, and then the path goes on as it was.
        _ = self.narrow(state, result, range);
        result
    }

    fn with_constant(
        &mut self,
        state: &mut State,
        operator: Operator,
        left: Value,
        number: i64,
    ) -> Option<Value> {
        let plus = |step: i64| {
            Some(Value { offset: left.offset.checked_add(step.try_into().ok()?)?, ..left })
        };
        let range = self.range_of(state, left);
        match (operator, number) {
            (Operator::Add, _) => plus(number),
            (Operator::Subtract, _) => plus(number.checked_neg()?),
            (Operator::Multiply | Operator::And, 0) => Some(Value::ZERO),
            (Operator::Or | Operator::Xor | Operator::ShiftLeft | Operator::ShiftRight, 0)
            | (Operator::Multiply | Operator::Divide, 1)
            | (Operator::And, -1) => Some(left),
            (Operator::Xor, 1) if range == Range::BOOLEAN => {
                Some(self.test(state, left, Test::ZERO))
            }
            (Operator::And, 1) if range == Range::BOOLEAN => Some(left),
            (Operator::And, _) if left.offset == 0 => self.masked(state, left, number),
            (Operator::ZeroExtend, _) if range.low() >= 0 => Some(left),
            (Operator::Truncate, 1..64) => {
                let half = 1 << (number - 1);
                Range::between(-half, half - 1).covers(range).then_some(left)
            }
            _ => None,
        }
    }

    /// Moves a mask inside the bitwise operation that made a value, as in `~flags & 4`.
    fn masked(&mut self, state: &mut State, value: Value, mask: i64) -> Option<Value> {
        let Term::Binary { operator, left, right } = self.terms[value.term].term else {
            return None;
        };
        if self.terms[value.term].depth > 16 {
            return None;
        }
        let common =
            self.terms[right.term].range.single()?.wrapping_add(right.offset.into()) & mask;
        let (inner, outer) = match operator {
            Operator::And => (common, 0),
            Operator::Or => (mask & !common, common),
            Operator::Xor => (mask, common),
            _ => return None,
        };
        let [inner, outer] = [inner, outer].map(|number| self.terms.constant(number));
        let masked = self.binary(state, Operator::And, left, inner);
        let operator = if operator == Operator::And { Operator::Or } else { operator };
        Some(self.binary(state, operator, masked, outer))
    }

    /// The constant parts stay outside the term, so that `i + 1 < n` and `i < n` share it.
    pub(super) fn difference(&mut self, left: Value, right: Value) -> Value {
        let offset = left.offset.saturating_sub(right.offset);
        if left.term == right.term {
            return Value::int(offset);
        }
        let [left, right] = [left, right].map(|value| Value::of(value.term));
        let term = Term::Binary { operator: Operator::Subtract, left, right };
        Value { offset, ..self.terms.intern(term, Range::ANY) }
    }

    pub(super) fn uninterpreted(&mut self, left: Value, right: Value) -> Value {
        self.terms
            .intern(Term::Binary { operator: Operator::Uninterpreted, left, right }, Range::ANY)
    }

    pub(super) fn resize(&mut self, state: &mut State, resize: Resize) -> Value {
        let value = self.operand(state, 0);
        let (&Type::Int(from), &Type::Int(to)) = (self.operand_type(0), self.result_type()) else {
            return self.unknown_result();
        };
        let width = |bits: u32| Value::int(bits.min(64) as i32);
        match resize {
            _ if self.is_garbage(value) => value,
            Resize::SignExtend if from == 1 => {
                self.binary(state, Operator::Subtract, Value::ZERO, value)
            }
            Resize::ZeroExtend if from > 1 => {
                self.binary(state, Operator::ZeroExtend, value, width(from))
            }
            Resize::SignExtend | Resize::ZeroExtend => value,
            // A `bool` in memory is a byte.
            Resize::Truncate if to == 1 && from == 8 => self.test(state, value, Test::NON_ZERO),
            Resize::Truncate if to == 1 => self.binary(state, Operator::And, value, Value::int(1)),
            // A length or a status is taken to fit an `int`.
            Resize::Truncate if to >= 32 && self.range_of(state, value).single().is_none() => value,
            Resize::Truncate => self.binary(state, Operator::Truncate, value, width(to)),
        }
    }

    pub(super) fn offset(&mut self, state: &mut State, bytes: Option<i64>) -> Value {
        let base = self.operand(state, 0);
        let inst = self.site.inst;
        let moved = |bytes: i64| {
            Some(Value { offset: base.offset.checked_add(bytes.try_into().ok()?)?, ..base })
        };
        if let Some(field) = bytes.and_then(moved) {
            self.note_layout(base);
            return field;
        }
        let mut index = Value::ZERO;
        for nth in 1..self.body[inst].operands.len() {
            let next = self.operand(state, nth);
            self.inspect(state, next);
            index = if nth == 1 { next } else { self.uninterpreted(index, next) };
        }
        let scaled = &self.body.machine.scaled_offsets;
        let Ok(nth) = scaled.binary_search_by_key(&inst, |it| it.inst) else {
            let index = self.unknown(0);
            return self.element(base, index);
        };
        let (fixed, stride) = (scaled[nth].fixed, scaled[nth].stride.cast_signed());
        // One trip of a loop stands for the others, so there a known index is not one element.
        if !self.function.is_in_loop[self.body[inst].block]
            && let Some(number) = self.range_of(state, index).single()
            && let Some(element) =
                number.checked_mul(stride).and_then(|it| it.checked_add(fixed)).and_then(moved)
        {
            return element;
        }
        self.element(moved(fixed).unwrap_or(base), index)
    }

    pub fn element(&mut self, base: Value, index: Value) -> Value {
        if self.is_garbage(base) {
            return base;
        }
        let element = self.terms.intern(Term::Element { base, index }, Range::NON_ZERO);
        // A number that is used as an address is followed as one.
        if !base.is_constant() {
            self.terms[base.term].traits |= Traits::POINTER;
        }
        element
    }
}

/// What holds of a result whatever the left operand is.
fn bounds(operator: Operator, right: Value) -> Range {
    let number = i64::from(right.offset);
    match operator {
        _ if !right.is_constant() => Range::ANY,
        Operator::And if number >= 0 => Range::between(0, number),
        Operator::ZeroExtend if number < 63 => Range::between(0, (1 << number) - 1),
        Operator::Remainder if number > 0 => Range::between(1 - number, number - 1),
        _ => Range::ANY,
    }
}

/// Numbers are kept sign-extended from their type's width.
fn wrapped(number: i64, bits: u32) -> i64 {
    let spare = 64u32.saturating_sub(bits);
    number << spare >> spare
}

fn fold(operator: Operator, left: i64, right: i64) -> Option<i64> {
    // The signed and unsigned forms agree on these.
    let is_natural = left >= 0 && right > 0;
    let bits = u32::try_from(right).ok().filter(|&bits| bits < 64);
    Some(match operator {
        Operator::Add => left.wrapping_add(right),
        Operator::Subtract => left.wrapping_sub(right),
        Operator::Multiply => left.wrapping_mul(right),
        Operator::And => left & right,
        Operator::Or => left | right,
        Operator::Xor => left ^ right,
        Operator::ShiftLeft => left << bits?,
        Operator::ShiftRight if left >= 0 => left >> bits?,
        Operator::Divide if is_natural => left / right,
        Operator::Remainder if is_natural => left % right,
        Operator::ZeroExtend => left & !(-1 << bits?),
        Operator::Truncate => wrapped(left, bits.filter(|&bits| bits > 0)?),
        _ => return None,
    })
}
