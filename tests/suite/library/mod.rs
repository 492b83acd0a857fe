//! What a tool builds on irdb: walks, queries, lints and edits of its own.

mod changes;
mod data;
mod dataflow;
mod edits;
mod handles;
mod lints;
mod memory;
mod models;
pub mod queries;
mod traits;
