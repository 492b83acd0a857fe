//! A handle on an instruction.

use std::fmt;

use irdb_ir::{self as ir, ConstantKind, Op};

use crate::{
    Block, Comparison, Function, FunctionId, InstructionKind, LocalAccess, Operand, Span, Value,
    queries,
};

/// An instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction<'db> {
    function: Function<'db>,
    pub(crate) id: ir::InstId,
}

/// Names an [`Instruction`] where a handle cannot be kept, as in a query's result. See [`Function::instruction`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstructionKey {
    pub(crate) function: FunctionId,
    pub(crate) inst: ir::InstId,
}

impl InstructionKey {
    /// The function that it is in.
    pub fn function(self) -> FunctionId {
        self.function
    }
}

/// What a call calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Callee<'db> {
    /// A function that the file defines, or another of its [program](crate::Database::link).
    Defined(Function<'db>),
    /// Any other name: a declared function, an intrinsic, or an alias that may be replaced.
    Declared(&'db str),
    /// A value, such as a function pointer, a closure or inline assembly.
    Indirect(Value<'db>),
}

impl<'db> Callee<'db> {
    /// Its symbol, unless the call is indirect.
    pub fn name(self) -> Option<&'db str> {
        match self {
            Callee::Defined(function) => Some(function.name()),
            Callee::Declared(name) => Some(name),
            Callee::Indirect(_) => None,
        }
    }
}

impl<'db> Instruction<'db> {
    pub(crate) fn new(function: Function<'db>, id: ir::InstId) -> Self {
        Instruction { function, id }
    }

    pub(crate) fn data(self) -> &'db ir::Inst {
        &self.function.body()[self.id]
    }

    /// A key that outlives the handle, and is valid until the function's code changes.
    pub fn key(self) -> InstructionKey {
        InstructionKey { function: self.function.id(), inst: self.id }
    }

    /// The function that it is in.
    pub fn function(self) -> Function<'db> {
        self.function
    }

    /// The block that it is in.
    pub fn block(self) -> Block<'db> {
        Block::new(self.function, self.data().block)
    }

    /// Its opcode as the text spells it, such as `getelementptr` or `struct_extract`. A `tail call` is a `call`.
    pub fn opcode(self) -> &'db str {
        let syntax = self.function.syntax();
        syntax.statements[self.id].opcode.map_or("", |opcode| syntax.word(opcode))
    }

    /// What it does, in terms that both dialects share.
    pub fn kind(self) -> InstructionKind {
        InstructionKind::of(self.data().op)
    }

    /// What it tests, if it is a comparison of two values.
    pub fn comparison(self) -> Option<Comparison> {
        match self.data().op {
            Op::Compare(_, relation) => Comparison::of(relation),
            _ => None,
        }
    }

    /// The values that it uses, in text order, so that a call's callee is first. Blocks and metadata are not among them.
    pub fn operands(self) -> impl DoubleEndedIterator<Item = Operand<'db>> + ExactSizeIterator {
        (0..self.function.syntax().operands[self.id].len()).map(move |nth| Operand::new(self, nth))
    }

    /// The value of its nth operand.
    pub fn operand(self, nth: usize) -> Option<Value<'db>> {
        let operand = self.function.syntax().operands[self.id].get(nth)?;
        Some(Value::new(self.function, operand.value))
    }

    /// The values that it defines. Only SIL has instructions with several.
    pub fn results(self) -> impl DoubleEndedIterator<Item = Value<'db>> + ExactSizeIterator {
        self.data().results.iter().map(move |id| Value::new(self.function, id))
    }

    /// Its first result.
    pub fn result(self) -> Option<Value<'db>> {
        self.results().next()
    }

    /// What it calls, if it is a call of any kind.
    pub fn callee(self) -> Option<Callee<'db>> {
        let syntax = self.function.syntax();
        syntax.statements[self.id].arguments?;
        let value = self.operand(0)?;
        let constant = syntax.values[value.id].constant.map(|constant| constant.kind);
        let Some(ConstantKind::Global { key, name }) = constant else {
            return Some(Callee::Indirect(value));
        };
        Some(
            self.function
                .defined_global(key)
                .map_or(Callee::Declared(syntax.word(name)), Callee::Defined),
        )
    }

    /// A call's arguments. Any other instruction has none.
    pub fn arguments(self) -> impl DoubleEndedIterator<Item = Operand<'db>> + ExactSizeIterator {
        let count = self.function.syntax().statements[self.id].arguments.unwrap_or(0);
        (0..count as usize).map(move |nth| Operand::new(self, nth + 1))
    }

    /// The address that a load reads, or that a store, copy or fill writes.
    pub fn address(self) -> Option<Value<'db>> {
        let nth = match self.data().op {
            Op::Load(_) | Op::Copy(_) | Op::Fill(_) => 0,
            Op::Store(_) => 1,
            _ => return None,
        };
        Some(Value::new(self.function, self.function.body().operand(self.id, nth)))
    }

    /// The value that a store writes.
    pub fn stored_value(self) -> Option<Value<'db>> {
        let is_store = matches!(self.data().op, Op::Store(_));
        is_store.then(|| Value::new(self.function, self.function.body().operand(self.id, 0)))
    }

    /// The size of the stack slot or heap object that it makes, where that is known.
    pub fn allocated_bytes(self) -> Option<u64> {
        match self.data().op {
            Op::Alloc(allocation) => allocation.size(),
            _ => None,
        }
    }

    /// Whether every path from the entry to `other` runs this instruction first. It does not dominate itself.
    pub fn dominates(self, other: Instruction<'_>) -> bool {
        let cfg = self.function.cfg();
        self.function == other.function
            && cfg.is_reachable(self.data().block)
            && cfg.precedes(self.function.body(), self.id, other.id)
    }

    /// What it does to the stack slots and heap objects that its function makes.
    pub fn accesses(self) -> impl Iterator<Item = LocalAccess<'db>> {
        let chains = queries::chains(self.function.db, self.function.input);
        chains.accesses_of(self.id).iter().map(move |&id| LocalAccess::new(self.function, id))
    }

    pub(crate) fn cost_sites(self) -> &'db [irdb_analysis::costs::Site] {
        let sites = queries::costs(self.function.db, self.function.input);
        let from = &sites[sites.partition_point(|site| site.inst < self.id)..];
        &from[..from.partition_point(|site| site.inst == self.id)]
    }

    /// Where it is in the IR.
    pub fn span(self) -> Span {
        self.function.span_of(self.data().tokens)
    }
}

/// Its text, as it stands in the file.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let view = self.function.text_view();
        out.pad(&String::from_utf8_lossy(view.text().of(self.data().tokens)))
    }
}
