//! Cheap `Copy` handles on a function's code.
//!
//! A handle holds ids, and fetches what it is asked for from the memoized queries. Inside a user's
//! query, that fetch is also what records the dependency. So whatever a method reveals must come
//! through a query or an input: reading the store directly would leave a stale answer.
//!
//! Methods do not return errors. They unwind, and handles exist only where that is caught: in
//! [`crate::Snapshot::inspect`], in a query and in a lint.

mod access;
mod block;
mod function;
mod instruction;
mod kind;
mod operand;
mod ty;
mod value;

pub use access::LocalAccess;
pub use block::{Block, BlockKey};
pub use function::{Function, Linkage};
pub use instruction::{Callee, Instruction, InstructionKey};
pub use kind::{Comparison, InstructionKind};
pub use operand::Operand;
pub use ty::{Type, TypeKind};
pub use value::{Constant, Value, ValueKey};
