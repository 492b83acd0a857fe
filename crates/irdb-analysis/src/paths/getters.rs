//! Functions that give the same answer when asked again.
//!
//! ```cpp
//! if (s.ok()) read(&block);
//! if (s.ok()) use(block);
//! ```
//!
//! The summary of `ok` names the field, and each call loads it in the caller's state. So the two
//! calls agree, unless the field is written between them.
//!
//! `v.size()` is no field, but depends on nothing except the bytes of `v`. The result of such a
//! call is remembered until `v` is written.
//!
//! Not every write is seen: a call in between may reach the object through a global. So only a
//! search relies on this, where a mistake loses a finding. In a summary it would cause false ones.

use irdb_ir::{Access, Arithmetic, Call, Def, Id, InstId, Op, Type};

use super::calls::Binding;
use super::effects::Field;
use super::explore::Mode;
use super::machine::{Machine, NOTHING, Stepped};
use super::memory::Location;
use super::state::{Home, Operation, State, Value};
use super::{Action, Effects, Fact, Path, Range};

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
        if !self.body.insts.iter().all(|(inst, _)| self.suits_a_getter(inst)) {
            return None;
        }
        Some(Field { param, bytes, is_pointer, test })
    }

    fn suits_a_getter(&self, inst: InstId) -> bool {
        let body = self.body;
        let is_boolean = |value| *body.type_of(value) == Type::Int(1);
        match body[inst].op {
            // It would have several outcomes, and split the state of every caller.
            Op::Branch => false,
            // A symbol does not show that its width has changed, but the caller's constant would.
            Op::Resize(_) => {
                is_boolean(body.operand(inst, 0)) || body.result(inst).is_some_and(is_boolean)
            }
            _ => true,
        }
    }

    /// The result of the running call of a getter, which is given `holder`.
    pub fn get_field(&mut self, state: &mut State, holder: Value, field: Field) -> Value {
        let unknown = if field.test.is_some() { Range::BOOLEAN } else { Range::ANY };
        let Some(location) = Location::new(holder, field.bytes) else {
            return state.unknown(unknown);
        };
        // A survey loads the field only to learn whether this function is a getter too.
        let is_survey = self.mode == Mode::Survey;
        if is_survey && !state.overlapping(location.object, location.bytes).is_empty() {
            return state.unknown(unknown);
        }
        let integer = Type::Int(8 * field.bytes.end.abs_diff(field.bytes.start));
        let ty = if field.is_pointer { self.operand_type(field.param.into()) } else { &integer };
        let value = self.peek(state, location, ty);
        if is_survey {
            state.cut(location.object, location.bytes);
        }
        match field.test {
            Some(test) => state.tested(value, test),
            None => value,
        }
    }

    /// Whether the running instruction may depend on more than the arguments, and the bytes that
    /// they point to.
    pub fn reads_further(&mut self, state: &mut State, op: Op) -> bool {
        match op {
            Op::Load(transfer) => transfer.strictness.is_strict() || !self.is_near(state, 0),
            Op::Copy(bulk) => bulk.strict || !self.is_near(state, 1),
            Op::Call(call) => self.call_reads_further(state, call),
            Op::Alloc(allocation) => !allocation.region.is_stack(),
            Op::Other => {
                let operands = self.body.operands_of(self.site.inst);
                operands.iter().any(|it| it.access.intersects(Access::READ | Access::WRITE))
            }
            _ => false,
        }
    }

    fn call_reads_further(&mut self, state: &mut State, call: Call) -> bool {
        if self.summary_of(call).is_none_or(|(_, effects)| effects.reads_elsewhere) {
            return true;
        }
        let mut arguments = 0..call.arguments.into();
        arguments.any(|nth| self.operand_type(nth).is_pointer() && !self.is_near(state, nth))
    }

    /// Whether the nth operand points into the function's own stack, or is a parameter.
    fn is_near(&mut self, state: &mut State, nth: usize) -> bool {
        let address = self.body.operand(self.site.inst, nth);
        if !matches!(self.body[address].def, Def::Param | Def::Inst(_)) {
            return false;
        }
        if self.variables.is_slot[address] {
            return true;
        }
        let home = self.operand(state, nth).symbol().map(|object| state.symbols[object].home);
        matches!(home, Some(Home::Stack(_) | Home::Input(Path { field: None, .. })))
    }

    /// A result of the running call of which the summary has only the range.
    pub fn answer(&mut self, state: &mut State, binding: &Binding<'_>, range: Range) -> Stepped {
        let operands = match binding.arguments[..] {
            [only] => [only, NOTHING],
            [first, second] => [first, second],
            _ => return Ok(state.unknown(range)),
        };
        if self.mode == Mode::Survey || !only_answers(binding.effects) || !self.is_tested_at_once()
        {
            return Ok(state.unknown(range));
        }
        let answer = state.derive(Operation::Call(binding.callee), operands, range);
        self.narrow(state, answer, range)?;
        Ok(answer)
    }

    /// Other results are not worth one of the few places that a state has for them.
    fn is_tested_at_once(&self) -> bool {
        let next = self.site.inst.index() + 1;
        next < self.body.insts.len()
            && matches!(
                self.body[InstId::at(next)].op,
                Op::Branch | Op::Compare(..) | Op::Resize(_) | Op::Arithmetic(Arithmetic::Xor)
            )
    }
}

/// Whether a function changes nothing, and reads only what its arguments point to.
fn only_answers(effects: &Effects) -> bool {
    let changes = |fact: &Fact| match fact.action {
        Action::Write(_) | Action::Free => true,
        // It then stands for all else that may happen to the parameter.
        Action::Escape => fact.path.field.is_none(),
        Action::Read(_) | Action::Touch | Action::Expose(_) => false,
    };
    !effects.reads_elsewhere && !effects.writes_elsewhere && !effects.facts.iter().any(changes)
}
