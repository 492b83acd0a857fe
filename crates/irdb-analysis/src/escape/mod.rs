//! Whether a pointer can outlive the call.
//!
//! Each function is reduced, without looking at any other, to a small [`Graph`] of where its pointers
//! go. [`solve()`] then joins the graphs of functions that call each other.

mod edges;
mod graph;
mod solve;

pub use graph::{FlowNode, Graph, Leak, Source, Sources};
pub use solve::{Callee, Cause, Fate, Route, solve};
