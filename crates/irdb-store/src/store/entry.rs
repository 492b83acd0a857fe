//! What the store always has of a file, though its index may be on disk.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use irdb_ir::{Framing, Meaning, SymbolKey};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::links::Exported;
use super::paging::Paged;
use super::{File, Text};
use crate::ids::ProgramId;
use crate::{Disk, Language};

#[derive(Clone)]
pub struct Entry {
    pub name: String,
    pub path: Option<PathBuf>,
    pub program: ProgramId,
    pub language: Language,
    pub(super) index: Index,
}

#[derive(Clone)]
pub(super) enum Index {
    Resident(Arc<File>),
    Paged(Arc<Paged>),
}

/// What takes no time to read from an index.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Overview {
    pub is_log: bool,
    /// Whether any text outside its functions is faulty.
    pub has_errors: bool,
    pub is_optimized: bool,
    pub(super) is_demangled: bool,
    pub(super) layout: Option<u64>,
}

/// All that listing and linking need of an index that is on disk.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    overview: Overview,
    functions: usize,
    /// The text of all those.
    code_len: usize,
    exports: Vec<Exported>,
    code_hash: u64,
    source_stem: Option<Box<[u8]>>,
}

impl Header {
    pub fn mean_function_len(&self) -> usize {
        self.code_len / self.functions.max(1)
    }

    pub fn of(file: &File) -> Header {
        Header {
            overview: file.overview(),
            functions: file.functions().count(),
            code_len: file.functions().map(|(_, segment)| segment.piece.len).sum(),
            exports: file.exports(),
            code_hash: file.code_hash(),
            source_stem: file.source_stem().map(Into::into),
        }
    }
}

impl Entry {
    /// A program of its own.
    pub fn new(file: File) -> Entry {
        Entry {
            name: file.name.clone(),
            path: file.path.clone(),
            program: ProgramId::fresh(),
            language: file.language,
            index: Index::Resident(Arc::new(file)),
        }
    }

    pub fn overview(&self) -> Overview {
        match &self.index {
            Index::Resident(file) => file.overview(),
            Index::Paged(paged) => paged.header().overview,
        }
    }

    pub fn function_count(&self) -> usize {
        match &self.index {
            Index::Resident(file) => file.functions().count(),
            Index::Paged(paged) => paged.header().functions,
        }
    }

    /// Where its text is read from, unless all of it is in memory.
    pub fn disk(&self) -> Option<Arc<Disk>> {
        match &self.index {
            Index::Resident(file) => file.disk().cloned(),
            Index::Paged(paged) => Some(paged.disk(self)),
        }
    }

    pub(super) fn exports(&self) -> Cow<'_, [Exported]> {
        match &self.index {
            Index::Resident(file) => file.exports().into(),
            Index::Paged(paged) => paged.header().exports[..].into(),
        }
    }

    pub(super) fn code_hash(&self) -> u64 {
        match &self.index {
            Index::Resident(file) => file.code_hash(),
            Index::Paged(paged) => paged.header().code_hash,
        }
    }

    pub(super) fn source_stem(&self) -> Option<&[u8]> {
        match &self.index {
            Index::Resident(file) => file.source_stem(),
            Index::Paged(paged) => paged.header().source_stem.as_deref(),
        }
    }
}

impl File {
    fn overview(&self) -> Overview {
        let symbols = &self.symbols;
        let faults = self.faulty.len() + symbols.link_errors.len() + symbols.clashes.len();
        Overview {
            is_log: self.framing == Framing::Log,
            has_errors: faults > 0,
            is_optimized: symbols.is_optimized,
            is_demangled: symbols.is_demangled,
            layout: symbols.layout,
        }
    }

    pub(super) fn disk(&self) -> Option<&Arc<Disk>> {
        self.segments.values().find_map(|segment| match &segment.text {
            Text::Disk(disk, _) => Some(disk),
            Text::Memory(_) => None,
        })
    }

    /// A hash of the text of all its functions.
    fn code_hash(&self) -> u64 {
        let mut hasher = Xxh3Default::new();
        for (_, segment) in self.functions() {
            segment.hash.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The name of the source file or crate, without the folder or hash that varies between builds.
    fn source_stem(&self) -> Option<&[u8]> {
        let (_, symbol) = self.symbol(SymbolKey::setting("source_filename"))?;
        let Meaning::Definition(_, item) = &symbol.meaning else { return None };
        let path = item.split(|&byte| byte == b'"').nth(1)?;
        let name = path.rsplit(|&byte| byte == b'/' || byte == b'\\').next()?;
        name.split(|&byte| byte == b'.').next()
    }
}
