//! A handle on one use of a value.

use irdb_ir::{Tokens, WrittenOperand};

use crate::{Instruction, Span, Value};

/// One place where an instruction uses a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand<'db> {
    instruction: Instruction<'db>,
    nth: usize,
}

impl<'db> Operand<'db> {
    pub(crate) fn new(instruction: Instruction<'db>, nth: usize) -> Self {
        Operand { instruction, nth }
    }

    pub(crate) fn written(self) -> WrittenOperand {
        self.instruction.function().syntax().operands[self.instruction.id][self.nth]
    }

    /// Its own tokens or, if it has none, the instruction's.
    pub(crate) fn tokens(self) -> Tokens {
        let own = self.written().tokens;
        if own.is_empty() { self.instruction.data().tokens } else { own }
    }

    /// The instruction that uses the value.
    pub fn instruction(self) -> Instruction<'db> {
        self.instruction
    }

    /// Its place among [`Instruction::operands`].
    pub fn index(self) -> usize {
        self.nth
    }

    /// Its place among [`Instruction::arguments`], if it is one.
    pub fn argument_index(self) -> Option<usize> {
        self.nth.checked_sub(1).filter(|&nth| nth < self.instruction.arguments().len())
    }

    /// The value that is used.
    pub fn value(self) -> Value<'db> {
        Value::new(self.instruction.function(), self.written().value)
    }

    /// Where it is in the IR.
    pub fn span(self) -> Span {
        self.instruction.function().span_of(self.tokens())
    }
}
