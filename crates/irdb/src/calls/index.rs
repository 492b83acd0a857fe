//! The functions of a program that have something in common, such as a callee.
//!
//! Each file has an index of its functions, and the program has one of the files. So a new call
//! rebuilds the program's only if no other function of its file had that callee.

use irdb_engine::Need;
use irdb_ir::{Footprint, SymbolKey};
use irdb_store::ProgramId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::mentions::Mentioned;
use super::{CallSites, Calls, Mentions, distinct};
use crate::engine::{Codec, Computed, Input, Key, Registry, Rule, typed};
use crate::queries::Db;
use crate::{FileId, FunctionId};

/// Whose entries are gathered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Index {
    Mentions,
    Calls,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Entry {
    Callee(FunctionId),
    Struct(SymbolKey),
    /// A global or a field.
    Written(SymbolKey),
}

/// Each list is by the name of the file, and then in text order.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Postings<T = FunctionId>(FxHashMap<Entry, Vec<T>>);

impl<T: PartialEq + 'static> Postings<T> {
    pub fn computed(postings: FxHashMap<Entry, Vec<T>>) -> Computed<Self> {
        let lists: usize = postings.values().map(Vec::heap_bytes).sum();
        let heap_bytes = postings.heap_bytes() + lists;
        Computed::compared(Postings(postings), heap_bytes)
    }

    pub fn of(&self, entry: Entry) -> &[T] {
        self.0.get(&entry).map_or(&[], Vec::as_slice)
    }
}

pub(crate) fn name_rules(rules: &Registry) {
    rules.id_of(&Mentions);
    rules.id_of(&super::copies::Original);
    rules.id_of(&crate::summary::Summarize(super::Component));
    rules.id_of(&FileIndex(Index::Mentions));
    rules.id_of(&Entries(Index::Mentions));
}

impl Db {
    /// A program's functions with an entry, by the name of the file and then in text order.
    pub fn functions_with(
        &self,
        index: Index,
        program: ProgramId,
        entry: Entry,
    ) -> Vec<FunctionId> {
        let mut files = self.fetch(&index, program).of(entry).to_vec();
        if let Entry::Callee(callee) = entry {
            let place = |file: &FileId| (&self.world.store.files[file].name, *file);
            files.insert(files.partition_point(|it| place(it) < place(&callee.file)), callee.file);
        }
        let mut functions = Vec::new();
        for file in files {
            functions.extend_from_slice(self.fetch(&FileIndex(index), file).of(entry));
        }
        functions
    }
}

#[derive(Clone, Hash)]
struct FileIndex(Index);

impl Rule for FileIndex {
    type Subject = FileId;
    type Value = Postings;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "file_index"
    }

    fn needs(&self, db: &Db, file: FileId) -> Vec<Key> {
        db.depend(Input::Declarations(file));
        let key = |segment| match self.0 {
            Index::Mentions => db.key(&Mentions, FunctionId { file, segment }),
            Index::Calls => db.key(&Calls::All, FunctionId { file, segment }),
        };
        db.file(file).last_definitions().map(key).collect()
    }

    fn compute(&self, _: &Db, _: FileId, needs: &[Need<Key>]) -> Computed<Postings> {
        let mut postings = FxHashMap::<Entry, Vec<FunctionId>>::default();
        for Need { key, value } in needs {
            let mut add = |entry| postings.entry(entry).or_default().push(key.subject());
            let callees = match self.0 {
                Index::Calls => typed::<CallSites>(value.clone()).callees(),
                Index::Mentions => {
                    let mentioned = typed::<Mentioned>(value.clone());
                    for &name in &mentioned.structs {
                        add(Entry::Struct(name));
                    }
                    // An alias gives a function a second name.
                    distinct(mentioned.callees.iter().map(|&(_, callee)| callee))
                }
            };
            for callee in callees {
                add(Entry::Callee(callee));
            }
        }
        Postings::computed(postings)
    }
}

/// What a file adds to its program's index. Calls of its own functions are left out.
#[derive(Clone, Hash)]
struct Entries(Index);

impl Rule for Entries {
    type Subject = FileId;
    type Value = Vec<Entry>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "entries"
    }

    fn compute(&self, db: &Db, file: FileId, _: &[Need<Key>]) -> Computed<Vec<Entry>> {
        let is_own = |entry: &Entry| matches!(entry, Entry::Callee(callee) if callee.file == file);
        let index = db.fetch(&FileIndex(self.0), file);
        let mut entries: Vec<_> = index.0.keys().copied().filter(|it| !is_own(it)).collect();
        entries.sort_unstable();
        let heap_bytes = entries.heap_bytes();
        Computed::hashed(entries, heap_bytes)
    }
}

impl Rule for Index {
    type Subject = ProgramId;
    type Value = Postings<FileId>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "index"
    }

    fn needs(&self, db: &Db, program: ProgramId) -> Vec<Key> {
        db.files_of(program).into_iter().map(|file| db.key(&Entries(*self), file)).collect()
    }

    fn compute(&self, _: &Db, _: ProgramId, needs: &[Need<Key>]) -> Computed<Self::Value> {
        let mut postings = FxHashMap::<Entry, Vec<FileId>>::default();
        for Need { key, value } in needs {
            for &entry in typed::<Vec<Entry>>(value.clone()).iter() {
                postings.entry(entry).or_default().push(key.subject());
            }
        }
        Postings::computed(postings)
    }
}

/// The functions whose [`Calls`] lead to one.
#[derive(Clone, Hash)]
pub(super) struct Callers(pub Calls);

impl Rule for Callers {
    type Subject = FunctionId;
    type Value = Vec<FunctionId>;

    fn name(&self) -> &'static str {
        "callers"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Self::Value> {
        let index = if self.0 == Calls::All { Index::Calls } else { Index::Mentions };
        let mut callers =
            db.functions_with(index, db.program_of(function.file), Entry::Callee(function));
        if index == Index::Mentions {
            callers.retain(|&caller| {
                db.fetch(&self.0, caller).edges().any(|edge| edge.defined() == Some(function))
            });
        }
        let heap_bytes = callers.heap_bytes();
        Computed::hashed(callers, heap_bytes)
    }
}
