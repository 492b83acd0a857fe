//! The calls that can still panic. Running out of memory does not count.

use super::reaches::{Event, Reaches, Role};
use crate::calls::{Calls, Edge, Local};
use crate::queries::Db;
use crate::{Function, FunctionId};

/// The modules of Rust's library whose functions start a panic.
const PANIC_MODULES: [&str; 3] = ["core::panicking::", "std::panicking::", "std::rt::begin_panic"];

/// The library's other functions that only panic have one of these in their names, such as
/// `unwrap_failed`, `slice_index_fail` and `panic_already_borrowed`.
const PANIC_WORDS: [&str; 2] = ["fail", "panic"];

/// What goes on with a panic that has begun, or only asks about one.
const NO_NEW_PANIC: [&str; 7] = [
    "panic_in_cleanup",
    "panic_cannot_unwind",
    "panic_count",
    "panicking::panicking",
    "catch_unwind",
    "panicking::try",
    "resume_unwind",
];

const OUT_OF_MEMORY: [&str; 5] =
    ["handle_alloc_error", "raw_vec::handle_error", "capacity_overflow", "alloc_err", "rust_oom"];

#[derive(Clone, Hash)]
pub(crate) struct Panics;

impl Event for Panics {
    const NAME: &'static str = "panics";

    fn roles(&self, db: &Db, function: FunctionId) -> Vec<Role> {
        db.pin(&Calls::All, function).edges().map(|edge| role(db, function, edge)).collect()
    }
}

fn role(db: &Db, caller: FunctionId, edge: Edge) -> Role {
    let call = &db.pin(&Local, caller).digest.calls[edge.call as usize];
    let Some(callee) = edge.callee.filter(|_| call.is_reachable) else { return Role::None };
    let name = &db.outside(caller, callee).readable;
    let is_standard = ["core::", "std::", "alloc::", "hashbrown::"]
        .iter()
        .any(|root| name.trim_start_matches('<').starts_with(root));
    let has = |words: &[&str]| is_standard && words.iter().any(|word| name.contains(word));
    if has(&OUT_OF_MEMORY) || has(&NO_NEW_PANIC) {
        return Role::None;
    }
    let followed = edge.defined().filter(|_| !db.world.ignores_callees);
    let only_panics = followed.is_none() && call.is_noreturn && has(&PANIC_WORDS);
    if only_panics || PANIC_MODULES.iter().any(|module| name.starts_with(module)) {
        return Role::Source { bytes: None };
    }
    followed.map_or(Role::None, |callee| Role::Enters { callee, bytes: None })
}

impl Function<'_> {
    /// Whether it, or anything that it calls, can start a Rust panic. Running out of memory does not count.
    ///
    /// A function without IR counts only if it is one of those by which the standard library panics.
    pub fn may_panic(self) -> bool {
        *self.summary(&Reaches(Panics))
    }
}
