//! **Internal to irdb, with no stable API.** Use the `irdb` crate, and its module `ranking`.
//!
//! The costs of a whole program, worked out from its call graph: which calls lead to an allocation,
//! whose line pays for each, and how often each runs, by estimate or by a profile. It asks no query.

pub mod cycles;
pub mod exclusions;
pub mod graph;
pub mod heap;
mod lines;
mod matching;
mod measured;
pub mod paths;
pub mod places;
pub mod profile;
mod reach;
mod routines;
pub mod runs;
pub mod scope;
