//! A kind of result that the engine memoizes.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use irdb_engine::{Equality, Member, Need, Output, Value};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3DefaultBuilder;

use super::Db;
use super::key::{Key, Subject};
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

    /// Whether it reads much of a program, and has readers all over it.
    const IS_PROGRAM_WIDE: bool = Self::Subject::IS_PROGRAM;

    /// Without one, a cache keeps the result's fingerprint and reads, and its value is computed again.
    const CODEC: Option<Codec<Self::Value>> = None;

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

/// How a value is written to a cache. Ids may be in it, since a resumed run has the same ones.
pub(crate) struct Codec<T> {
    pub encode: fn(&T, &mut Vec<u8>) -> bool,
    pub decode: fn(&[u8]) -> Option<T>,
}

impl<T: Serialize + DeserializeOwned> Codec<T> {
    pub const SERDE: Option<Self> = Some(Codec { encode: Self::write, decode: Self::read });

    fn write(value: &T, bytes: &mut Vec<u8>) -> bool {
        postcard::to_io(value, bytes).is_ok()
    }

    fn read(bytes: &[u8]) -> Option<T> {
        postcard::from_bytes(bytes).ok()
    }
}

impl<T: Serialize + DeserializeOwned + PartialEq> Codec<T> {
    /// For users' types, whose serde attributes may drop a field or confuse postcard.
    pub const CHECKED: Option<Self> = Some(Codec {
        encode: |value, bytes| {
            Self::write(value, bytes) && Self::read(bytes).as_ref() == Some(value)
        },
        decode: Self::read,
    });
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
    fn encode(&self, value: &Value, bytes: &mut Vec<u8>) -> bool;
    fn decode(&self, bytes: &[u8]) -> Option<Value>;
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

    fn encode(&self, value: &Value, bytes: &mut Vec<u8>) -> bool {
        R::CODEC
            .zip(value.downcast_ref())
            .is_some_and(|(codec, value)| (codec.encode)(value, bytes))
    }

    fn decode(&self, bytes: &[u8]) -> Option<Value> {
        Some(Arc::new((R::CODEC?.decode)(bytes)?))
    }
}
