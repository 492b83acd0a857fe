//! Names and declarations at module level.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Access, Linkage, Traits};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// What a call may assume about a function, going by its header alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The most that the function does with each parameter.
    pub params: SmallVec<[Access; 16]>,
    pub traits: Traits,
    /// The parameters whose product is the size that an allocator returns.
    pub size_params: [Option<u8>; 2],
    /// Groups that hold more attributes.
    pub groups: SmallVec<[u32; 2]>,
    /// Whether it bears a mark that only an optimizer leaves.
    pub is_optimized: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    Function {
        name: Box<str>,
        /// The name for people, where the text gives one.
        readable: Option<Box<str>>,
        signature: Signature,
        linkage: Linkage,
    },
    /// Another name for a function or variable of the same file.
    Alias { target: SymbolKey, linkage: Linkage },
    /// Text that the dialect reads when it links the module: a type, attributes or a setting.
    Definition(Namespace, Box<[u8]>),
    /// Nothing about it affects a function.
    Variable,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub key: SymbolKey,
    /// Where the name stands in its piece.
    pub name: Range<u32>,
    pub meaning: Meaning,
}
