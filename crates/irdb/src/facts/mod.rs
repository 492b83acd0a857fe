//! The facts that a [`crate::Snapshot`] gives about a whole function, as plain data.
//!
//! Names have no sigil and no quotes, and unnamed values and blocks go by their number. Each type
//! serializes to the JSON that `irdb show` prints. To ask about one instruction or value, or to join
//! facts, use the handles that [`crate::Snapshot::inspect`] gives.

mod calls;
mod control;
mod costs;
pub(crate) mod effects;
mod escape;
mod frame;
mod memory;
mod ownership;
mod per_block;
mod values;

pub use calls::{Call, CallTarget};
pub use control::{Basis, Branch, BranchEdge, Loop};
pub use costs::{Cost, CostEstimate, CostKind};
pub use effects::{HeapEnd, HeapFate, HeapObject, Outcome, PointerEffects};
pub use escape::{Escape, PointerKind, SroaCandidate};
pub use frame::{ChainStep, StackFrame, Unbounded};
pub use memory::{Field, MemoryAccess};
pub(crate) use ownership::HasOwnership;
pub use ownership::{Initialization, Ownership, OwnershipUse, UseEffect, ValueOwnership};
pub use per_block::PerBlock;
pub use values::{Live, ValueUses};

use irdb_ir::{BlockId, Body, ValueId};

pub(crate) use crate::handles::rounded;
pub use crate::handles::{AccessKind, OwnershipKind, Written};
pub use crate::summaries::stack::UnboundedKind;

fn value_name(body: &Body, value: ValueId) -> String {
    body.name(body[value].name).into_owned()
}

fn block_name(body: &Body, block: BlockId) -> String {
    body.name(body[block].name).into_owned()
}
