//! Cheap `Copy` handles on a function's code.
//!
//! A handle holds ids, and fetches what it is asked for from the memoized queries. Inside a user's
//! query, that fetch is also what records the dependency. So whatever a method reveals must come
//! through a query or an input: reading the store directly would leave a stale answer.
//!
//! Methods do not return errors. They unwind, and handles exist only where that is caught: in
//! [`crate::Snapshot::inspect`], in a query and in a lint.

mod access;
mod annotations;
mod block;
mod dataflow;
mod field;
mod function;
mod global;
mod instruction;
mod kind;
mod location;
mod module;
mod operand;
mod source;
mod ty;
mod value;
mod verdicts;

pub use access::LocalAccess;
pub(crate) use block::rounded;
pub use block::{Block, BlockKey};
pub use dataflow::{Dataflow, Direction, Solution};
pub use field::StructField;
pub use function::{Function, Linkage};
pub use global::Global;
pub use instruction::{Callee, Instruction, InstructionKey};
pub use irdb_ir::data::{Attribute, AttributeTarget, Initializer, Metadata};
pub use kind::{Comparison, InstructionKind};
pub use location::{Base, MemoryLocation};
pub use module::Module;
pub use operand::Operand;
pub use ty::{Type, TypeKind};
pub use value::{Constant, Value, ValueKey};
pub use verdicts::{AccessKind, OwnershipKind, Written};

use crate::HeapSize;

impl HeapSize for BlockKey {}
impl HeapSize for InstructionKey {}
impl HeapSize for ValueKey {}
