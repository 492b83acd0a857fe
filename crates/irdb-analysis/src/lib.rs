//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! Pure functions from one [`irdb_ir::Body`] to facts, and from local summaries to [`targets`].
//! Nothing here knows a dialect or salsa, and nothing recurses over a graph.

pub mod calls;
pub mod control;
pub mod costs;
pub mod def_use;
pub mod digest;
pub mod dse;
pub mod escape;
pub mod frame;
pub mod liveness;
pub mod memory;
pub mod ownership;
pub mod paths;
pub mod sroa;
mod ssa;
pub mod targets;
pub mod verify;
