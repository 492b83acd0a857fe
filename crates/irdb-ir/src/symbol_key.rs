//! Module-level names, as numbers.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Namespace {
    /// Functions and global variables.
    Global,
    Type,
    AttributeGroup,
    /// Numbered debug and profile records.
    Node,
    /// Module-wide settings, such as the data layout.
    Setting,
}

/// A module-level name, as a 64-bit hash. Numbered nodes keep their number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolKey(u64);

impl SymbolKey {
    pub fn new(namespace: Namespace, name: &[u8]) -> Self {
        SymbolKey(xxh3_64_with_seed(name, namespace as u64) | 1 << 63)
    }

    pub fn setting(name: &str) -> Self {
        SymbolKey::new(Namespace::Setting, name.as_bytes())
    }

    /// The same name as one file's own.
    pub fn qualified(self, file: u64) -> Self {
        SymbolKey(xxh3_64_with_seed(&self.0.to_le_bytes(), file) | 1 << 63)
    }

    pub fn attribute_group(number: u32) -> Self {
        SymbolKey(1 << 32 | u64::from(number))
    }

    pub fn node(node: NodeId) -> Self {
        SymbolKey(node.0.into())
    }

    pub fn to_bits(self) -> u64 {
        self.0
    }

    pub fn from_bits(bits: u64) -> Self {
        SymbolKey(bits)
    }

    pub fn as_node(self) -> Option<NodeId> {
        u32::try_from(self.0).ok().map(NodeId)
    }
}

/// The number of a metadata node or a debug scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);
