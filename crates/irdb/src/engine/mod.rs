//! What runs, memoizes, counts and cancels queries. It knows none of them.
//!
//! Salsa holds the large results about one function. The [engine](irdb_engine) holds all that must
//! outlast a salsa database: summaries, findings, fingerprints and the program's indexes.
//!
//! Everything that can change is read through [`Db::depend`], which records the read for whoever is
//! running: a salsa query or a [`Rule`]. So the two can read each other, and an edit reaches both.

mod cancellation;
mod db;
mod evictable;
mod key;
mod meter;
mod registry;
mod retention;
mod rule;

use std::sync::Arc;

use irdb_engine::{Member, Need, Output, Reentered, Rules, Session};

pub(crate) use self::cancellation::{Cancellation, unwind_if_thread_is_cancelled};
pub(crate) use self::db::{Db, FunctionInput, LastChecked, Queries, World};
pub(crate) use self::evictable::{Evictable, evictable, release};
pub(crate) use self::key::{Input, Key, Subject};
pub(crate) use self::meter::{Held, MEMO_BYTES, Meter, Totals};
pub(crate) use self::registry::{Parameters, Registry, SavedRule};
pub use self::retention::Retention;
pub(crate) use self::rule::{Codec, Computed, Rule};
use crate::Error;

pub(crate) type Engine = irdb_engine::Engine<Key>;

impl Db {
    pub fn key<R: Rule>(&self, rule: &R, subject: R::Subject) -> Key {
        Key::new(self.world.rules.cached_id_of(rule, &mut self.rule_ids.borrow_mut()), subject)
    }

    /// A rule's result, on which the running computation then depends.
    pub fn fetch<R: Rule>(&self, rule: &R, subject: R::Subject) -> Arc<R::Value> {
        let key = self.key(rule, subject);
        let value = self.world.engine.get(self, key);
        self.depend(key);
        typed(value)
    }

    /// The same as [`Db::fetch`], but the value stays at hand for as long as this handle does.
    pub fn pin<R: Rule>(&self, rule: &R, subject: R::Subject) -> &R::Value {
        let key = self.key(rule, subject);
        let value = match self.pinned.get(&key) {
            Some(value) => Ok(value),
            None => self.world.engine.get(self, key).map(|value| self.pinned.insert(key, value)),
        };
        self.depend(key);
        let value = value.unwrap_or_else(|Reentered| Error::Cycle.throw());
        value.downcast_ref().expect("a key names the type of its value")
    }

    /// A rule's result for a caller that memoizes nothing, and so leaves no trace in salsa.
    pub fn evaluate<R: Rule>(&self, rule: &R, subject: R::Subject) -> Arc<R::Value> {
        typed(self.world.engine.get(self, self.key(rule, subject)))
    }
}

pub(crate) fn typed<T: Send + Sync + 'static>(
    value: Result<irdb_engine::Value, Reentered>,
) -> Arc<T> {
    let value = value.unwrap_or_else(|Reentered| Error::Cycle.throw());
    value.downcast().unwrap_or_else(|_| unreachable!("a key names the type of its value"))
}

impl Rules<Key> for Db {
    fn session(&self) -> &Session<Key> {
        &self.session
    }

    fn needs(&self, key: Key) -> Vec<Key> {
        self.with_few_pins(|db| db.world.rules[key].needs(db, key))
    }

    fn compute(&self, key: Key, needs: &[Need<Key>]) -> Output {
        self.with_few_pins(|db| db.world.rules[key].compute(db, key, needs))
    }

    fn compute_cycle(&self, members: &[Member<Key>]) -> Vec<Output> {
        self.with_few_pins(|db| db.world.rules[members[0].key].compute_cycle(db, members))
    }

    fn knows(&self, key: Key) -> bool {
        self.world.rules.get(key).is_some()
    }

    fn decode(&self, key: Key, bytes: &[u8]) -> Option<irdb_engine::Value> {
        self.world.rules.get(key)?.decode(bytes)
    }

    fn unwind_if_cancelled(&self) {
        self.cancellation.unwind_if_cancelled();
    }
}
