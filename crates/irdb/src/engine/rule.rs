//! A kind of result that the engine memoizes, and the table that finds it again from a key.

use std::any::TypeId;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use irdb_engine::{Equality, Member, Need, Output, Value};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::Db;
use super::key::{Key, RuleId, Subject};
use crate::FunctionId;

/// How to compute one kind of result. Its hashed fields are its parameters.
///
/// It may run on any database, the lasting one too. So it reads a function's code only inside
/// [`Db::with_function`], and all else that can change through [`Db::depend`].
pub(crate) trait Rule: Clone + Hash + Send + Sync + 'static {
    type Subject: Subject;
    type Value: Send + Sync + 'static;

    /// Whether a function is among [`crate::Change::callers`] when this result of it is invalidated.
    const IS_REPORTED: bool = false;

    fn name(&self) -> &'static str;

    /// As [`irdb_engine::Rules::needs`].
    fn needs(&self, _db: &Db, _subject: Self::Subject) -> Vec<Key> {
        Vec::new()
    }

    fn compute(
        &self,
        db: &Db,
        subject: Self::Subject,
        needs: &[Need<Key>],
    ) -> Computed<Self::Value>;

    fn compute_cycle(_db: &Db, _members: &[Member<Key>]) -> Vec<Computed<Self::Value>> {
        unreachable!("only summaries need their own kind")
    }
}

/// A new result, with its size and the way to tell it from the last one.
pub(crate) struct Computed<T> {
    pub value: T,
    pub heap_bytes: usize,
    pub equality: Equality,
}

impl<T: 'static> Computed<T> {
    /// Early cutoff works even after the value is evicted.
    pub fn hashed(value: T, heap_bytes: usize) -> Self
    where
        T: Hash,
    {
        let whole = Xxh3DefaultBuilder.hash_one(&value);
        Computed { value, heap_bytes, equality: Equality::Fingerprints { whole, interface: whole } }
    }

    /// Early cutoff works while the value is in memory.
    pub fn compared(value: T, heap_bytes: usize) -> Self
    where
        T: PartialEq,
    {
        let is_same = |old: &Value, new: &Value| old.downcast_ref::<T>() == new.downcast_ref();
        Computed { value, heap_bytes, equality: Equality::Comparison(is_same) }
    }
}

impl<T: Send + Sync + 'static> From<Computed<T>> for Output {
    fn from(Computed { value, heap_bytes, equality }: Computed<T>) -> Output {
        const COUNTS: usize = 2 * size_of::<usize>();
        Output { value: Arc::new(value), bytes: COUNTS + size_of::<T>() + heap_bytes, equality }
    }
}

/// A [`Rule`] without its types.
pub(crate) trait AnyRule: std::any::Any + Send + Sync {
    /// The function that a change to this result is reported for.
    fn reported_function(&self, key: Key) -> Option<FunctionId>;
    fn needs(&self, db: &Db, key: Key) -> Vec<Key>;
    fn compute(&self, db: &Db, key: Key, needs: &[Need<Key>]) -> Output;
    fn compute_cycle(&self, db: &Db, members: &[Member<Key>]) -> Vec<Output>;
}

impl<R: Rule> AnyRule for R {
    fn reported_function(&self, key: Key) -> Option<FunctionId> {
        key.subject::<R::Subject>().function().filter(|_| R::IS_REPORTED)
    }

    fn needs(&self, db: &Db, key: Key) -> Vec<Key> {
        Rule::needs(self, db, key.subject())
    }

    fn compute(&self, db: &Db, key: Key, needs: &[Need<Key>]) -> Output {
        db.observe(self.name(), key.subject::<R::Subject>().function());
        Rule::compute(self, db, key.subject(), needs).into()
    }

    fn compute_cycle(&self, db: &Db, members: &[Member<Key>]) -> Vec<Output> {
        for member in members {
            db.observe(self.name(), member.key.subject::<R::Subject>().function());
        }
        <R as Rule>::compute_cycle(db, members).into_iter().map(Output::from).collect()
    }
}

/// The bytes that a rule's `Hash` writes, which tell its parameters apart exactly.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Parameters(SmallVec<[u8; 16]>);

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

pub(super) type RuleIds = FxHashMap<(TypeId, Parameters), RuleId>;

fn identity<R: Rule>(rule: &R) -> (TypeId, Parameters) {
    (TypeId::of::<R>(), Parameters::of(rule))
}

/// Each rule that has been asked for, once for each value of its parameters.
#[derive(Default)]
pub(crate) struct Registry {
    ids: Mutex<RuleIds>,
    rules: boxcar::Vec<Box<dyn AnyRule>>,
}

impl Registry {
    pub fn id_of<R: Rule>(&self, rule: &R) -> RuleId {
        let add = || RuleId::nth(self.rules.push(Box::new(rule.clone())));
        *self.ids.lock().entry(identity(rule)).or_insert_with(add)
    }

    /// The same as [`Registry::id_of`], without the lock that all threads would contend for.
    pub fn cached_id_of<R: Rule>(&self, rule: &R, cache: &mut RuleIds) -> RuleId {
        *cache.entry(identity(rule)).or_insert_with(|| self.id_of(rule))
    }

    /// The rule behind a key, whose type the caller knows.
    pub fn typed<R: Rule>(&self, key: Key) -> &R {
        let rule: &dyn std::any::Any = &self[key];
        rule.downcast_ref().expect("the members of a cycle are of one type")
    }
}

impl Index<Key> for Registry {
    type Output = dyn AnyRule;

    fn index(&self, key: Key) -> &Self::Output {
        &*self.rules[key.rule.index().expect("an input has no rule")]
    }
}
