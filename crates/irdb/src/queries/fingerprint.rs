//! Hashes of what a function's results depend on. An edit that leaves them alone goes no further.

use irdb_engine::Need;
use irdb_ir::{Footprint, Outline};
use xxhash_rust::xxh3::Xxh3Default;

use super::Db;
use crate::engine::{Codec, Computed, Input, Key, Registry, Rule};
use crate::{FunctionId, Position, Retention};

/// A hash of a function's tokens without module-level numbers, and the outside names that they mention.
#[derive(Clone, Hash)]
struct OutlineOf;

impl Rule for OutlineOf {
    type Subject = FunctionId;
    type Value = Outline;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "outline"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Outline> {
        db.depend(Input::Text(function));
        let (file, segment) = db.entry(function);
        let text = segment.read().unwrap_or_else(|error| error.throw());
        let mut outline = file.dialect().outline(&text);
        outline.mentions.shrink_to_fit();
        let heap_bytes = outline.heap_bytes();
        Computed::hashed(outline, heap_bytes)
    }
}

/// A hash of a function's tokens and of the declarations that they use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Fingerprint {
    /// Of all that lowering reads.
    Body,
    /// Of the names that only handles show, too.
    Syntax,
}

impl Rule for Fingerprint {
    type Subject = FunctionId;
    type Value = u128;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "fingerprint"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<u128> {
        let outline = db.fetch(&OutlineOf, function);
        db.depend(Input::Declarations(function.file));
        let file = db.file(function.file);
        let module = db.module_of(function);
        let mut hasher = Xxh3Default::new();
        hasher.update(&outline.tokens_hash.to_le_bytes());
        hasher.update(&file.symbols.reader.settings_hash().to_le_bytes());
        for &key in &outline.mentions {
            hasher.update(&file.symbols.reader.meaning_hash(key, &module).to_le_bytes());
        }
        if *self == Fingerprint::Syntax {
            hasher.update(&outline.names_hash.to_le_bytes());
        }
        Computed::hashed(hasher.digest128(), 0)
    }
}

/// Where a function's text starts. What reads a position depends on this, and so runs again only
/// when the function moves.
#[derive(Clone, Hash)]
struct Start;

impl Rule for Start {
    type Subject = FunctionId;
    type Value = Position;

    fn name(&self) -> &'static str {
        "start"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Position> {
        db.depend(Input::FileText(function.file));
        let (file, segment) = db.entry(function);
        Computed::hashed(file.start_of(segment.index), 0)
    }
}

impl Db {
    pub fn depend_on_code(&self, function: FunctionId, fingerprint: Fingerprint) {
        // A fingerprint takes a pass over the text, and only an edit would make use of it.
        if self.retention == Retention::Keep {
            self.depend(self.key(&fingerprint, function));
        } else {
            self.depend_on_text(function);
        }
    }

    /// Depends on every byte of a function, and on all its file's declarations and metadata.
    pub fn depend_on_text(&self, function: FunctionId) {
        self.depend(Input::Text(function));
        self.depend(Input::Declarations(function.file));
    }

    pub fn depend_on_position(&self, function: FunctionId) {
        // No salsa query holds a position.
        if self.session.frame().is_some() {
            self.depend(self.key(&Start, function));
        }
    }
}

pub(crate) fn name_rules(rules: &Registry) {
    rules.id_of(&OutlineOf);
    rules.id_of(&Fingerprint::Body);
    rules.id_of(&Fingerprint::Syntax);
}
