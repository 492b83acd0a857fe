//! What a tool builds on irdb: walks, queries, lints and edits of its own.

mod changes;
mod edits;
mod handles;
mod lints;
pub mod queries;
mod traits;
