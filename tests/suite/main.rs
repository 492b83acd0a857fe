//! Tests of the library through its public API. `UPDATE_EXPECT=1` rewrites the snapshots.

mod concurrency;
mod control;
mod database;
mod escape;
mod findings;
mod incremental;
mod library;
mod memory;
mod navigation;
mod paths;
mod programs;
mod properties;
mod reader;
mod rewrite;
mod sil;
mod sroa;
mod support;
mod validity;
