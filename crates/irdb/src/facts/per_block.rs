//! A table with an entry for each block.

use std::fmt;
use std::marker::PhantomData;

use irdb_ir::{BlockId, Body};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::block_name;

/// Something about each block, in text order. It serializes as an object keyed by block name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerBlock<T>(Vec<(String, T)>);

impl<T> PerBlock<T> {
    /// The blocks for which `entry` gives something.
    pub(super) fn new(body: &Body, mut entry: impl FnMut(BlockId) -> Option<T>) -> Self {
        let mut entries = Vec::new();
        for block in body.block_ids() {
            if let Some(entry) = entry(block) {
                entries.push((block_name(body, block), entry));
            }
        }
        PerBlock(entries)
    }

    /// Each block's name and entry.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// The entry of the block with this name.
    pub fn get(&self, block: &str) -> Option<&T> {
        self.iter().find(|(name, _)| *name == block).map(|(_, entry)| entry)
    }
}

impl<T: Serialize> Serialize for PerBlock<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerBlock<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

/// Reads a map without losing the order of its entries.
struct InOrder<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
    type Value = PerBlock<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map from the names of blocks")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<PerBlock<T>, M::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(PerBlock(entries))
    }
}
