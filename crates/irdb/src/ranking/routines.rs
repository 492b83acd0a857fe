//! The functions of a profile, and which function of the IR each is.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::profile::{Contents, NameId};
use super::runs::SWEEPS;
use crate::names::without_parameters;

/// A function of the profile. Its levels of recursion and its clones are one.
pub(super) type Routine = usize;

/// The functions of a profile, by names that two demanglers agree on.
pub(super) struct Routines {
    by_id: Vec<Routine>,
    by_name: FxHashMap<String, Routine>,
    /// By the name without parameters and generic arguments, unless several share that.
    by_plain_name: FxHashMap<String, Option<Routine>>,
    /// How often each was called.
    pub entries: Vec<f64>,
}

impl Routines {
    pub fn new(profile: &Contents) -> Routines {
        let mut by_name = FxHashMap::default();
        let mut by_plain_name = FxHashMap::default();
        let mut by_id = Vec::new();
        for name in &profile.functions {
            let next = by_name.len();
            let routine = *by_name.entry(normalized(name)).or_insert(next);
            by_id.push(routine);
            let plain = normalized(&without_parameters(name));
            let known = by_plain_name.entry(plain).or_insert(Some(routine));
            if *known != Some(routine) {
                *known = None;
            }
        }
        let mut entries = vec![0.0; by_name.len()];
        for record in &profile.records {
            if let Some(callee) = record.callee {
                entries[by_id[callee as usize]] += record.count as f64;
            }
        }
        Routines { by_id, by_name, by_plain_name, entries }
    }

    pub fn of(&self, id: NameId) -> Routine {
        self.by_id[id as usize]
    }

    pub fn find(&self, symbol: &str, readable: &str) -> Option<Routine> {
        let exact =
            [readable, symbol].into_iter().find_map(|name| self.by_name.get(&normalized(name)));
        if exact.is_some() || !symbol.starts_with("_Z") || !readable.contains('(') {
            return exact.copied();
        }
        // Demanglers spell the types of C++ parameters differently.
        *self.by_plain_name.get(&normalized(&without_parameters(readable)))?
    }

    /// How many calls of the C library's allocators each call of a function came to.
    pub fn allocation_rates(&self, profile: &Contents) -> Vec<f64> {
        const ALLOCATORS: [&str; 6] =
            ["malloc", "calloc", "realloc", "memalign", "posix_memalign", "aligned_alloc"];
        let mut calls = BTreeMap::<(Routine, Routine), f64>::new();
        for record in &profile.records {
            if let Some(callee) = record.callee {
                *calls.entry((self.of(record.function), self.of(callee))).or_default() +=
                    record.count as f64;
            }
        }
        let mut rates = vec![0.0; self.entries.len()];
        for _ in 0..SWEEPS {
            let mut next = vec![0.0; rates.len()];
            for (&(caller, callee), count) in &calls {
                next[caller] += count * rates[callee] / self.entries[caller].max(1.0);
            }
            for &allocator in ALLOCATORS.iter().filter_map(|&name| self.by_name.get(name)) {
                next[allocator] = 1.0;
            }
            rates = next;
        }
        rates
    }
}

/// A name without what callgrind, the linker and the optimizer add to it, and without white space.
fn normalized(name: &str) -> String {
    let mut name = name;
    // Callgrind marks recursion with `'2`, and a caller with `'name`. A Rust lifetime follows `<`, `&` or a space.
    let is_mark = |&(at, _): &(usize, &str)| !name[..at].ends_with(['<', '&', ' ']);
    if let Some((at, _)) = name.match_indices('\'').find(is_mark) {
        name = &name[..at];
    }
    for suffix in ["@", ".llvm.", " [clone ", " (.", ".constprop.", ".isra.", ".part.", ".cold"] {
        name = name.split_once(suffix).map_or(name, |(before, _)| before);
    }
    if let Some((before, hash)) = name.rsplit_once("::h")
        && hash.len() == 16
        && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        name = before;
    }
    name.split_whitespace().collect()
}
