//! Tests of the library through its public API. `UPDATE_EXPECT=1` rewrites the snapshots.

mod concurrency;
mod control;
mod database;
mod escape;
mod findings;
mod frames;
mod incremental;
mod interpreters;
mod library;
mod memory;
mod navigation;
mod paths;
mod programs;
mod properties;
mod ranking;
mod reader;
mod reasons;
mod rewrite;
mod settings;
mod sil;
mod sources;
mod sroa;
mod summaries;
mod support;
mod targets;
mod validity;
