//! The functions of a program that have something in common, such as a callee.
//!
//! An index is rebuilt from each function's entries when those of one change. Whoever reads it
//! does so in a rule for one entry, so the change goes on only from the entries that differ.

use irdb_engine::Need;
use irdb_ir::{Footprint, SymbolKey};
use irdb_store::ProgramId;
use rustc_hash::FxHashMap;

use super::mentions::Mentioned;
use super::{CallSites, Calls, Mentions, distinct};
use crate::FunctionId;
use crate::engine::{Computed, Key, Rule, typed};
use crate::queries::Db;

/// Whose entries are gathered.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Index {
    Mentions,
    Calls,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Entry {
    Callee(FunctionId),
    Struct(SymbolKey),
    /// A global or a field.
    Written(SymbolKey),
}

/// Each list is by the name of the file, and then in text order.
#[derive(Default, PartialEq)]
pub(crate) struct Postings(FxHashMap<Entry, Vec<FunctionId>>);

impl Postings {
    pub fn computed(postings: FxHashMap<Entry, Vec<FunctionId>>) -> Computed<Postings> {
        let lists: usize = postings.values().map(Vec::heap_bytes).sum();
        let heap_bytes = postings.heap_bytes() + lists;
        Computed::compared(Postings(postings), heap_bytes)
    }

    pub fn of(&self, entry: Entry) -> &[FunctionId] {
        self.0.get(&entry).map_or(&[], Vec::as_slice)
    }
}

impl Rule for Index {
    type Subject = ProgramId;
    type Value = Postings;

    fn name(&self) -> &'static str {
        "index"
    }

    fn needs(&self, db: &Db, program: ProgramId) -> Vec<Key> {
        match self {
            Index::Mentions => db.keys_in(&Mentions, program),
            Index::Calls => db.keys_in(&Calls::All, program),
        }
    }

    fn compute(&self, _: &Db, _: ProgramId, needs: &[Need<Key>]) -> Computed<Postings> {
        let mut postings = FxHashMap::<Entry, Vec<FunctionId>>::default();
        for Need { key, value } in needs {
            let mut add = |entry| postings.entry(entry).or_default().push(key.subject());
            let callees = match self {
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
        let postings = db.fetch(&index, db.program_of(function.file));
        let mut callers = postings.of(Entry::Callee(function)).to_vec();
        if index == Index::Mentions {
            callers.retain(|&caller| {
                db.fetch(&self.0, caller).edges().any(|edge| edge.defined() == Some(function))
            });
        }
        let heap_bytes = callers.heap_bytes();
        Computed::hashed(callers, heap_bytes)
    }
}
