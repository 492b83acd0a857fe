//! Ids for files and functions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

slotmap::new_key_type! {
    pub(crate) struct SegmentKey;
}

/// A file in a [`crate::Database`]. Any other database answers it with [`crate::Error::Stale`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u64);

impl FileId {
    /// No file has it.
    pub(crate) const NONE: FileId = FileId(0);

    /// An id that no file in this process has had.
    pub(crate) fn fresh() -> FileId {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        FileId(NEXT.fetch_add(1, Relaxed))
    }
}

/// Some files that are linked together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProgramId(u64);

impl ProgramId {
    pub fn fresh() -> ProgramId {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        ProgramId(NEXT.fetch_add(1, Relaxed))
    }
}

/// A function definition. It stays valid while the function is edited, moved or recompiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId {
    pub(crate) file: FileId,
    pub(crate) segment: SegmentKey,
}

impl FunctionId {
    /// The file that defines it.
    pub fn file(self) -> FileId {
        self.file
    }
}
