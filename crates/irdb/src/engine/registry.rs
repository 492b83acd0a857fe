//! The table that finds a rule again from a key.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::key::{Key, RuleId, Subject};
use super::rule::{AnyRule, Rule};

/// The bytes that a rule's `Hash` writes, which tell its parameters apart exactly.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Parameters(SmallVec<[u8; 24]>);

impl Parameters {
    pub fn of(rule: &impl Hash) -> Parameters {
        let mut parameters = Parameters::default();
        rule.hash(&mut parameters);
        parameters
    }
}

impl Hasher for Parameters {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }
}

pub(super) type RuleIds = FxHashMap<Parameters, RuleId>;
pub(crate) type SavedRule = (Parameters, RuleId);

/// A type's id is the same in every run of one executable, and no other gets its results.
fn identity<R: Rule>(rule: &R) -> Parameters {
    Parameters::of(&(TypeId::of::<R>(), rule))
}

/// Each rule that has been asked for, once for each value of its parameters.
#[derive(Default)]
pub(crate) struct Registry {
    ids: Mutex<RuleIds>,
    /// One from an earlier run is empty until it is named again.
    rules: boxcar::Vec<OnceLock<Box<dyn AnyRule>>>,
}

impl Registry {
    pub fn save(&self) -> Vec<SavedRule> {
        self.ids.lock().clone().into_iter().collect()
    }

    pub fn resume(saved: Vec<SavedRule>) -> Registry {
        let rules = saved.iter().map(|_| OnceLock::new()).collect();
        Registry { ids: Mutex::new(saved.into_iter().collect()), rules }
    }

    pub fn id_of<R: Rule>(&self, rule: &R) -> RuleId {
        let add = || {
            let nth = self.rules.push(OnceLock::new());
            RuleId::new(nth, R::Subject::IS_FUNCTION, R::IS_PROGRAM_WIDE)
        };
        let id = *self.ids.lock().entry(identity(rule)).or_insert_with(add);
        self.rules[id.index().expect("it is no input")].get_or_init(|| Box::new(rule.clone()));
        id
    }

    pub fn key<R: Rule>(&self, rule: &R, subject: R::Subject) -> Key {
        Key::new(self.id_of(rule), subject)
    }

    /// The same as [`Registry::id_of`], without the lock that all threads would contend for.
    pub fn cached_id_of<R: Rule>(&self, rule: &R, cache: &mut RuleIds) -> RuleId {
        *cache.entry(identity(rule)).or_insert_with(|| self.id_of(rule))
    }

    /// `None` for an input, or a rule that only an earlier run has named.
    pub fn get(&self, key: Key) -> Option<&dyn AnyRule> {
        Some(&**self.rules.get(key.rule.index()?)?.get()?)
    }

    /// The rule behind a key, whose type the caller knows.
    pub fn typed<R: Rule>(&self, key: Key) -> &R {
        let rule: &dyn std::any::Any = &self[key];
        rule.downcast_ref().expect("the members of a cycle are of one type")
    }
}

impl std::ops::Index<Key> for Registry {
    type Output = dyn AnyRule;

    fn index(&self, key: Key) -> &Self::Output {
        self.get(key).expect("the engine computes only what it knows")
    }
}
