//! The targets of a program's indirect calls, and the callbacks that it gives to libraries.

mod search;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use irdb_analysis::digest::{Digest, Target};
use irdb_ir::{Callback, Footprint, Meaning, SymbolKey};
use irdb_store::{File, Store};
use rustc_hash::FxHashMap;

use crate::{FileId, FunctionId, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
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
    places: FxHashMap<FunctionId, std::ops::Range<usize>>,
}

impl Targets {
    /// Sorted by their calls.
    pub fn of(&self, function: FunctionId) -> &[CallTargets] {
        self.places.get(&function).map_or(&[], |place| &self.calls[place.clone()])
    }

    fn add(&mut self, function: FunctionId, call: CallTargets) {
        let end = self.calls.len();
        self.places.entry(function).or_insert(end..end).end += 1;
        self.calls.push(call);
    }
}

impl Hash for Targets {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let mut places = Vec::from_iter(&self.places);
        places.sort_unstable_by_key(|(_, place)| place.start);
        (places, &self.calls).hash(hasher);
    }
}

impl Footprint for Targets {
    fn heap_bytes(&self) -> usize {
        let lists = self.calls.iter().map(|call| size_of_val(&*call.targets)).sum::<usize>();
        self.calls.heap_bytes() + self.places.heap_bytes() + lists
    }
}

/// Solves one program. `files` are sorted by name, and `functions` by file and then in text order.
pub(crate) fn solve(
    store: &Store,
    files: &[FileId],
    functions: &[(FunctionId, &Digest)],
) -> Result<Targets> {
    search::Resolver::new(store, &search::Graph::new(store, functions), files).targets_of_all()
}

/// Whether the function has any call that [`solve`] could give targets.
pub(crate) fn has_open_calls(store: &Store, function: FunctionId, digest: &Digest) -> bool {
    let Ok(file) = store.file(function.file) else { return false };
    digest.calls.iter().any(|call| match call.target {
        Target::Indirect(_) => true,
        Target::Named(name) => callback(file, name).is_some(),
        Target::Assembly | Target::None => false,
    })
}

/// How a library's function calls back, if it does.
fn callback(file: &File, name: SymbolKey) -> Option<Callback> {
    let Meaning::Function { name, .. } = &file.symbol(name)?.1.meaning else { return None };
    file.model(name)?.callback
}
