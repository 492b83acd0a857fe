//! The source files that some IR was compiled from: their checksums, and the functions that hold their code.
//!
//! Both are read from a file's debug information when first asked for, and kept beside salsa until
//! that file's metadata changes.

mod checksum;
mod index;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb_ir::Footprint;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

pub use self::checksum::Checksum;
use self::index::Index;
use crate::budget::Kept;
use crate::{FileId, Frame, FunctionId, Position, Result, Snapshot};

/// A file of the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourceFile {
    /// As [`Frame::path`]. It may be relative, or name nothing on this machine.
    pub path: PathBuf,
    /// SIL records none, and nor does clang before DWARF 5.
    pub checksum: Option<Checksum>,
}

type Listing = BTreeMap<PathBuf, Option<Checksum>>;

#[derive(Default)]
pub(crate) struct Cache {
    listings: RwLock<FxHashMap<FileId, Arc<Kept<Listing>>>>,
    indexes: RwLock<FxHashMap<FileId, Arc<Kept<Index>>>>,
}

impl Cache {
    pub fn forget_text(&mut self, function: FunctionId) {
        if let Some(index) = self.indexes.get_mut().get_mut(&function.file) {
            Arc::make_mut(index).get_mut().outdated.insert(function);
        }
    }

    pub fn forget_file(&mut self, file: FileId) {
        self.listings.get_mut().remove(&file);
        self.indexes.get_mut().remove(&file);
    }
}

fn path_of(directory: Option<&str>, name: &str) -> PathBuf {
    Path::new(directory.unwrap_or("")).join(name)
}

impl Frame {
    /// Its `file`, from its `directory`.
    pub fn path(&self) -> PathBuf {
        path_of(self.directory.as_deref(), &self.file)
    }
}

impl Snapshot {
    /// The checksum that a file's debug information records for the source file at a [`Frame::path`].
    ///
    /// ```
    /// let mut db = irdb::Database::new();
    /// let text = r#"!0 = !DIFile(filename: "a.c", directory: "/src", checksumkind: CSK_MD5,
    ///                            checksum: "900150983cd24fb0d6963f7d28e17f72")"#;
    /// let file = db.add_text("a.ll", text)?;
    /// let checksum = db.read().source_checksum(file, "/src/a.c".as_ref())?.unwrap();
    /// assert!(checksum.matches(b"abc"));
    /// assert!(!checksum.matches(b"\nabc"));
    /// # Ok::<(), irdb::Error>(())
    /// ```
    pub fn source_checksum(&self, file: FileId, source: &Path) -> Result<Option<Checksum>> {
        Ok(self.listing(file)?.get(source).cloned().flatten())
    }

    /// The source files that a file's debug information names, sorted by path. Some may have given no code.
    ///
    /// Text without a list of them, such as SIL, is indexed as [`Snapshot::functions_from`] does.
    pub fn source_files(&self, file: FileId) -> Result<Vec<SourceFile>> {
        let mut listing = Listing::clone(&*self.listing(file)?);
        if listing.is_empty() {
            listing.extend(self.index(file)?.by_source.keys().map(|path| (path.clone(), None)));
        }
        Ok(listing.into_iter().map(|(path, checksum)| SourceFile { path, checksum }).collect())
    }

    /// The functions, in file order, that hold code from some lines of the source file at a
    /// [`Frame::path`]. Inlined code counts, and so does the call that it replaced. A function whose
    /// code only surrounds the lines may be among them: [`Snapshot::compiled_from`] is exact.
    ///
    /// The first call for a file indexes it, on rayon's current pool. So do not call this from a job
    /// of a sweep, or from within [`Snapshot::inspect`].
    pub fn functions_from(
        &self,
        file: FileId,
        source: &Path,
        lines: RangeInclusive<u32>,
    ) -> Result<Vec<FunctionId>> {
        let index = self.index(file)?;
        let mut functions = Vec::new();
        for stretch in index.by_source.get(source).into_iter().flatten() {
            if stretch.lines.start() <= lines.end() && lines.start() <= stretch.lines.end() {
                functions.push(stretch.function);
            }
        }
        let segments = &self.db.world.store.file(file)?.segments;
        functions.sort_unstable_by_key(|function| segments[function.segment].index);
        functions.dedup();
        Ok(functions)
    }

    /// Where the instruction at a position was written, followed by the calls that it was inlined at.
    /// Places without a line are left out.
    pub fn frames_at(&self, file: FileId, position: Position) -> Result<Vec<Frame>> {
        let Some(function) = self.function_at(file, position)? else { return Ok(Vec::new()) };
        self.ask(function, |view| {
            let body = view.body()?;
            let instruction = view.instruction_at(body, position);
            Ok(instruction.map_or(Vec::new(), |inst| view.frames(body[inst].tokens)))
        })
    }

    fn listing(&self, id: FileId) -> Result<Arc<Kept<Listing>>> {
        let listings = &self.db.world.tables.sources.listings;
        if let Some(known) = listings.read().get(&id) {
            return Ok(Arc::clone(known));
        }
        let file = self.db.world.store.file(id)?;
        let mut listing = Listing::new();
        for (_, segment) in file.in_order() {
            if segment.piece.nodes.is_empty() {
                continue;
            }
            for listed in file.dialect().listed_sources(&segment.read()?) {
                let path = path_of(listed.file.directory.as_deref(), &listed.file.name);
                // A file may be listed both with its checksum and without.
                let checksum = listing.entry(path).or_default();
                if checksum.is_none() {
                    *checksum = listed.checksum.map(Checksum);
                }
            }
        }
        let entry_bytes = |path: &PathBuf| size_of::<SourceFile>() + path.capacity();
        let heap_bytes = listing.keys().map(entry_bytes).sum();
        let listing = Arc::new(Kept::entry(&self.db.world.totals, listing, heap_bytes));
        Ok(Arc::clone(listings.write().entry(id).or_insert(listing)))
    }

    fn index(&self, id: FileId) -> Result<Arc<Kept<Index>>> {
        let file = self.db.world.store.file(id)?;
        let indexes = &self.db.world.tables.sources.indexes;
        let known = indexes.read().get(&id).cloned();
        let mut index = match known {
            Some(known) if known.outdated.is_empty() => return Ok(known),
            Some(known) => Index::clone(&known),
            None => Index::unread(id, file),
        };
        self.with_workers(|workers| index.update(file, workers))?;
        let heap_bytes = index.by_source.values().map(Vec::heap_bytes).sum();
        let index = Arc::new(Kept::entry(&self.db.world.totals, index, heap_bytes));
        indexes.write().insert(id, Arc::clone(&index));
        Ok(index)
    }
}
