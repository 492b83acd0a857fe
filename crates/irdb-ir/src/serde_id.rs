//! Serializes an arena's id as its index, for `#[serde(with = "irdb_ir::serde_id")]`.

use la_arena::Idx;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An id, or an optional one.
pub trait AsIndex {
    type Index: Serialize + for<'de> Deserialize<'de>;

    fn to_index(&self) -> Self::Index;
    fn from_index(index: Self::Index) -> Self;
}

impl<T> AsIndex for Idx<T> {
    type Index = u32;

    fn to_index(&self) -> u32 {
        self.into_raw().into_u32()
    }

    fn from_index(index: u32) -> Self {
        Idx::from_raw(index.into())
    }
}

impl<I: AsIndex> AsIndex for Option<I> {
    type Index = Option<I::Index>;

    fn to_index(&self) -> Self::Index {
        self.as_ref().map(I::to_index)
    }

    fn from_index(index: Self::Index) -> Self {
        index.map(I::from_index)
    }
}

pub fn serialize<I: AsIndex, S: Serializer>(id: &I, serializer: S) -> Result<S::Ok, S::Error> {
    id.to_index().serialize(serializer)
}

pub fn deserialize<'de, I: AsIndex, D: Deserializer<'de>>(deserializer: D) -> Result<I, D::Error> {
    I::Index::deserialize(deserializer).map(I::from_index)
}
