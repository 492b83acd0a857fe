//! Ids for files and functions.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use irdb_ir::SymbolKey;
use serde::{Deserialize, Serialize};

static NEXT: AtomicU32 = AtomicU32::new(1);

/// A number that no file or program in this process has had.
fn fresh_number() -> u32 {
    NEXT.fetch_add(1, Relaxed)
}

/// Keeps a number from an earlier run from being given out again.
pub(crate) fn reserve(number: u32) {
    NEXT.fetch_max(number + 1, Relaxed);
}

slotmap::new_key_type! {
    pub struct SegmentKey;
}

/// A file in a `Database`. Any other database answers it with [`crate::Error::Stale`], unless that
/// one was resumed from a cache, and so has the ids of an earlier run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(#[doc(hidden)] pub u32);

impl FileId {
    /// No file has it.
    #[doc(hidden)]
    pub const NONE: FileId = FileId(0);

    #[doc(hidden)]
    pub fn fresh() -> FileId {
        FileId(fresh_number())
    }
}

/// Some files that are linked together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProgramId(pub u32);

impl ProgramId {
    pub fn fresh() -> ProgramId {
        ProgramId(fresh_number())
    }
}

/// A function definition. It stays valid while the function is edited, moved or recompiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FunctionId {
    #[doc(hidden)]
    pub file: FileId,
    #[doc(hidden)]
    pub segment: SegmentKey,
}

impl FunctionId {
    /// The file that defines it.
    pub fn file(self) -> FileId {
        self.file
    }
}

/// Names a function within its program, alike in every process. Summaries hold these in place of ids.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FunctionName {
    /// As [`crate::store::Store::file_tag`].
    pub file: u64,
    pub symbol: SymbolKey,
}
