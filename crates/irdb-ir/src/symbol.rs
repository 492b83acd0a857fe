//! Declarations at module level.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Access, Linkage, Namespace, SymbolKey, Traits};

/// What a call may assume about a function, going by its header alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub key: SymbolKey,
    /// Where the name stands in its piece.
    pub name: Range<u32>,
    pub meaning: Meaning,
}
