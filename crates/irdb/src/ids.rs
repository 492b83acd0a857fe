//! Handles for files and functions.

use irdb_ir::Dialect;

slotmap::new_key_type! {
    pub(crate) struct FileKey;
    pub(crate) struct SegmentKey;
}

/// A file in a [`crate::Database`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub(crate) FileKey);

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

/// An IR that irdb reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// Textual LLVM IR.
    Llvm,
    /// Swift SIL.
    Sil,
}

impl Language {
    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Language::Llvm => &irdb_llvm::Llvm,
            Language::Sil => &irdb_sil::Sil,
        }
    }
}

impl std::fmt::Display for Language {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Language::Llvm => "LLVM IR",
            Language::Sil => "SIL",
        })
    }
}
