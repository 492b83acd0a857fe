//! The targets of a program's indirect calls, and the callbacks that it gives to libraries.

mod linker;

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use irdb_analysis::digest::Digest;
use irdb_analysis::targets::{self, ListIndex, Resolved};
use irdb_ir::{Callback, Footprint, Meaning, SymbolKey, Table};
use irdb_store::{File, Store};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::{FileId, FunctionId, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(crate) enum Callee {
    Defined(FunctionId),
    /// A function without a body, and a file that declares it.
    Outside {
        file: FileId,
        name: SymbolKey,
    },
}

/// Where an indirect call goes, or what a call of a library's function calls back.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct CallTargets {
    /// Its place in [`Digest::calls`].
    pub call: u32,
    pub targets: Arc<[Callee]>,
    /// Whether it is certain to reach no other function.
    pub is_complete: bool,
}

#[derive(Default)]
pub(crate) struct Targets {
    /// In the order of the program's text.
    calls: Vec<CallTargets>,
    places: FxHashMap<FunctionId, Range<usize>>,
    /// Calls share their lists, so each is hashed and counted once, as it is made.
    hash: u64,
    list_bytes: usize,
}

impl Targets {
    /// Sorted by their calls.
    pub fn of(&self, function: FunctionId) -> &[CallTargets] {
        self.places.get(&function).map_or(&[], |place| &self.calls[place.clone()])
    }
}

impl Hash for Targets {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}

impl Footprint for Targets {
    fn heap_bytes(&self) -> usize {
        self.calls.heap_bytes() + self.places.heap_bytes() + self.list_bytes
    }
}

/// Solves one program. `files` are sorted by name, and `functions` by file and then in text order.
pub(crate) fn solve(
    store: &Store,
    files: &[FileId],
    functions: &[(FunctionId, &Digest)],
) -> Result<Targets> {
    let (program, symbols) = linker::link(store, files, functions)?;
    let solution = targets::solve(&program, &symbols);

    let mut all = Targets::default();
    let mut hasher = Xxh3Default::new();
    let mut lists = Table::<ListIndex, Arc<[Callee]>>::default();
    for list in solution.lists.values() {
        let list: Arc<[_]> = list.iter().map(|&function| symbols.callees[function]).collect();
        list.hash(&mut hasher);
        all.list_bytes += size_of_val(&*list);
        lists.push(list);
    }
    all.calls.reserve_exact(solution.calls.len());
    for Resolved { caller, call, targets, is_complete } in solution.calls {
        let Callee::Defined(caller) = symbols.callees[caller] else { continue };
        (caller, call, targets, is_complete).hash(&mut hasher);
        let end = all.calls.len();
        all.places.entry(caller).or_insert(end..end).end += 1;
        all.calls.push(CallTargets { call, targets: Arc::clone(&lists[targets]), is_complete });
    }
    Ok(Targets { hash: hasher.finish(), ..all })
}

/// How a library's function calls back, if it does.
fn callback(file: &File, name: SymbolKey) -> Option<Callback> {
    let Meaning::Function { name, .. } = &file.symbol(name)?.1.meaning else { return None };
    file.model(name)?.callback
}
