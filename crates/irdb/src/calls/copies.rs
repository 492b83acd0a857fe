//! The copies of an inline function. C++ repeats thousands in every file, and findings need each analysed once.

use irdb_engine::Need;
use irdb_ir::{Linkage, Meaning};

use super::{Component, Mentions};
use crate::FunctionId;
use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::queries::{Db, Fingerprint};

impl Db {
    /// The copy that stands for all, if that is another and does the same.
    pub fn original_of(&self, function: FunctionId) -> Option<FunctionId> {
        // Analysing the function itself is always right, so this answer needs no dependency.
        if self.world.ignores_callees || !self.may_have_copies(function) {
            return None;
        }
        *self.fetch(&Original, function)
    }

    /// Asking records no dependency.
    pub fn may_have_copies(&self, function: FunctionId) -> bool {
        let store = &self.world.store;
        is_shared(self, function) && store.linked_files(&store.files[&function.file]).len() > 1
    }
}

fn is_shared(db: &Db, function: FunctionId) -> bool {
    let meaning = db.entry(function).1.function().map(|symbol| &symbol.meaning);
    matches!(meaning, Some(Meaning::Function { linkage: Linkage::Shared, .. }))
}

#[derive(Clone, Hash)]
pub(super) struct Original;

impl Rule for Original {
    type Subject = FunctionId;
    type Value = Option<FunctionId>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "original"
    }

    fn compute(&self, db: &Db, copy: FunctionId, _: &[Need<Key>]) -> Computed<Self::Value> {
        db.depend(Input::Declarations(copy.file));
        let name = db.entry(copy).1.piece.symbols[0].key;
        db.depend_on_export(copy.file, name);
        let kept = db.world.store.exported(copy.file, name).filter(|kept| kept.file != copy.file);
        Computed::hashed(kept.filter(|&kept| do_the_same(db, copy, kept)), 0)
    }
}

fn do_the_same(db: &Db, copy: FunctionId, kept: FunctionId) -> bool {
    db.depend(Input::Declarations(kept.file));
    let code = |function| db.fetch(&Fingerprint::Body, function);
    if !is_shared(db, copy) || !is_shared(db, kept) || code(copy) != code(kept) {
        return false;
    }
    // These two tests make heights fall along every chain of queries, so none depends on itself.
    let height = |function| {
        let placement = db.summary(&Component, function)?;
        placement.recursive.is_empty().then_some(placement.height)
    };
    if height(kept).zip(height(copy)).is_none_or(|(kept, copy)| kept > copy) {
        return false;
    }
    let original = |function| db.original_of(function).unwrap_or(function);
    let is_alike = |(&(name, ours), &(other, theirs)): (&(_, FunctionId), &(_, FunctionId))| {
        // A summary names the statics of its own file otherwise than those of another.
        let are_placed_alike = (ours.file == copy.file) == (theirs.file == kept.file);
        name == other && are_placed_alike && original(ours) == original(theirs)
    };
    let (ours, theirs) = (db.fetch(&Mentions, copy), db.fetch(&Mentions, kept));
    ours.callees.len() == theirs.callees.len()
        && ours.callees.iter().zip(&theirs.callees).all(is_alike)
}
