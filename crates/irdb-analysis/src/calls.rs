//! The plain data that a call graph is made of.

use irdb_ir::SymbolKey;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct LocalSummary {
    /// Empty if the function is broken.
    pub digest: Digest,
    pub is_broken: bool,
    /// The names that it calls and its file does not declare, as in an excerpt. Sorted.
    pub undeclared: Box<[(SymbolKey, Box<str>)]>,
}

irdb_ir::footprint!(LocalSummary: digest, undeclared);

impl LocalSummary {
    pub fn undeclared_name(&self, key: SymbolKey) -> Option<&str> {
        let nth = self.undeclared.binary_search_by_key(&key, |&(key, _)| key).ok()?;
        Some(&self.undeclared[nth].1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    Pointer,
    /// The function that is named has no IR, and calls this one.
    Callback,
}
