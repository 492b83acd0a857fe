//! Functions that only give a field, or a test of one.
//!
//! ```cpp
//! if (s.ok()) read(&block);
//! if (s.ok()) use(block);
//! ```
//!
//! The summary of `ok` names the field, and each call loads it in the caller's state. So the two
//! calls agree, unless the field is written between them.

use irdb_ir::{Op, Type};

use super::effects::Field;
use super::machine::Machine;
use super::memory::Location;
use super::state::{Home, State, Value};
use super::{Action, Fact, Path, Range};

impl Machine<'_> {
    /// The field that the function returns, if it is a getter.
    pub fn returned_field(&self, state: &State, result: Value) -> Option<Field> {
        let (symbol, test) = match result {
            Value::Symbol(symbol, Some(0)) => (state.symbols[symbol], None),
            Value::Test(symbol, test) => (state.symbols[symbol], Some(test)),
            _ => return None,
        };
        let read = self.facts.facts[symbol.read.members().next()?];
        let Fact { path: Path { param, field: None }, action: Action::Read(bytes) } = read else {
            return None;
        };
        let is_pointer = matches!(symbol.home, Home::Input(_));
        // A pointer that is itself returned has an origin of its own.
        if is_pointer && test.is_none() {
            return None;
        }
        let changes = state.deeds.may.intersection(self.facts.significant);
        if self.writes_elsewhere || !changes.is_empty() {
            return None;
        }
        // With branches it would have several outcomes, and split the state of every caller.
        if self.body.insts.values().any(|inst| inst.op == Op::Branch) {
            return None;
        }
        Some(Field { param, bytes, is_pointer, test })
    }

    /// The result of the running call of a getter, which is given `holder`.
    pub fn get_field(&mut self, state: &mut State, holder: Value, field: Field) -> Value {
        let Some(location) = Location::new(holder, field.bytes) else {
            return state.unknown(Range::ANY);
        };
        let integer = Type::Int(8 * field.bytes.end.abs_diff(field.bytes.start));
        let ty = if field.is_pointer { self.operand_type(field.param.into()) } else { &integer };
        let value = self.peek(state, location, ty);
        match field.test {
            Some(test) => state.tested(value, test),
            None => value,
        }
    }
}
