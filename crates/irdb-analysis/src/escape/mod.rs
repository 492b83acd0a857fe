//! Whether a pointer can outlive the call.
//!
//! Each function is reduced, without looking at any other, to a small [`Graph`] of where its pointers
//! go. [`solve()`] then joins it with the fates of its callees' parameters.

mod edges;
mod graph;
mod solve;

pub use graph::{FlowNode, Graph, Leak, Source, Sources};
pub use solve::{Cause, Fate, Route, solve};
