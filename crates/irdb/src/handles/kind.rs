//! What an instruction does, in terms that both dialects share.

use irdb_ir::{Op, Relation};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

/// What an instruction does, whatever its dialect calls it.
///
/// A call of a function that irdb knows, such as `malloc` or `llvm.memcpy`, has the kind of its
/// effect. [`crate::Instruction::callee`] tells whether something is a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InstructionKind {
    /// Makes a stack slot.
    StackAllocation,
    /// Makes a heap object.
    HeapAllocation,
    /// Ends an object.
    Free,
    /// Reads memory.
    Load,
    /// Writes memory.
    Store,
    /// Copies memory to memory.
    Copy,
    /// Fills memory with one byte.
    Fill,
    /// Gives the address of a part of what its first operand points to.
    Address,
    /// Gives the same address under another type.
    PointerCast,
    /// Chooses a value by the edge that was taken.
    Phi,
    /// Chooses between its last two operands by the first.
    Select,
    /// Compares two operands.
    Compare,
    /// Makes a closure.
    Closure,
    /// Adds a reference, or copies an owned value.
    Retain,
    /// Drops a reference.
    Release,
    /// Calls a function whose effect irdb does not know by name.
    Call,
    /// Goes to its block's first successor if its operand is true, and else to the second.
    Branch,
    /// Returns from the function.
    Return,
    /// Is never reached.
    Unreachable,
    /// Only tells the debugger or the optimizer something.
    Annotation,
    /// Anything else. Later releases may give some of these a kind.
    Other,
}

/// What a comparison tests, whether for signed, unsigned or floating-point numbers or for pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Comparison {
    /// `==`.
    Equal,
    /// `!=`.
    NotEqual,
    /// `<`.
    Less,
    /// `<=`.
    LessOrEqual,
    /// `>`.
    Greater,
    /// `>=`.
    GreaterOrEqual,
}

spelled_as_in_json!(InstructionKind, Comparison);

impl InstructionKind {
    pub(super) fn of(op: Op) -> Self {
        match op {
            Op::Alloc(allocation) if allocation.region.is_stack() => {
                InstructionKind::StackAllocation
            }
            Op::Alloc(_) => InstructionKind::HeapAllocation,
            Op::Free => InstructionKind::Free,
            Op::Load(_) => InstructionKind::Load,
            Op::Store(_) => InstructionKind::Store,
            Op::Copy(_) => InstructionKind::Copy,
            Op::Fill(_) => InstructionKind::Fill,
            Op::Offset { .. } | Op::Field { .. } => InstructionKind::Address,
            Op::Cast => InstructionKind::PointerCast,
            Op::Phi { .. } => InstructionKind::Phi,
            Op::Select => InstructionKind::Select,
            Op::Compare(..) => InstructionKind::Compare,
            Op::Closure { .. } => InstructionKind::Closure,
            Op::Retain => InstructionKind::Retain,
            Op::Release => InstructionKind::Release,
            Op::Call(_) => InstructionKind::Call,
            Op::Branch => InstructionKind::Branch,
            Op::Return => InstructionKind::Return,
            Op::Unreachable => InstructionKind::Unreachable,
            Op::Lifetime { .. } | Op::Hint | Op::Debug(_) => InstructionKind::Annotation,
            _ => InstructionKind::Other,
        }
    }
}

impl Comparison {
    pub(super) fn of(relation: Relation) -> Option<Self> {
        match relation {
            Relation::Equal => Some(Comparison::Equal),
            Relation::NotEqual => Some(Comparison::NotEqual),
            Relation::Less => Some(Comparison::Less),
            Relation::LessOrEqual => Some(Comparison::LessOrEqual),
            Relation::Greater => Some(Comparison::Greater),
            Relation::GreaterOrEqual => Some(Comparison::GreaterOrEqual),
            Relation::Always | Relation::Never => None,
        }
    }
}
