//! The small enums that both handles and [facts](crate::facts) answer with.

use irdb_ir::{self as ir, Cleanup, ValueKind};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AccessKind {
    /// Reads the bytes, or may do so.
    Read,
    /// Replaces the bytes.
    Write,
    /// May replace some of the bytes.
    MayWrite,
}

/// On how many paths memory has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Written {
    /// On none.
    Never,
    /// On some.
    Sometimes,
    /// On all, or it is not known.
    Always,
}

/// A value's ownership kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OwnershipKind {
    /// It must be consumed once on every path.
    Owned,
    /// It is valid within a borrow scope, or for the whole call.
    Guaranteed,
    /// It must be copied before it is relied on.
    Unowned,
    /// It is trivial, or an address.
    None,
    /// The text does not say.
    Unknown,
}

spelled_as_in_json!(AccessKind, Written, OwnershipKind);

impl OwnershipKind {
    pub(crate) fn of(ownership: ir::Ownership) -> Self {
        match (ownership.kind, ownership.cleanup) {
            (ValueKind::Owned, Cleanup::Needed) => OwnershipKind::Owned,
            (ValueKind::Guaranteed, Cleanup::Needed) => OwnershipKind::Guaranteed,
            (ValueKind::Unowned, _) => OwnershipKind::Unowned,
            (ValueKind::None | ValueKind::Address, _) => OwnershipKind::None,
            _ => OwnershipKind::Unknown,
        }
    }
}
