//! The source files that some IR was compiled from: their checksums, and the functions that hold their code.
//!
//! Both are read from a file's debug information when first asked for, and again when that changes.

mod checksum;
mod index;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb_engine::Need;

pub use self::checksum::Checksum;
use self::index::{BATCH_FUNCTIONS, ReadBatch, Stretches};
use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::queries::Db;
use crate::{FileId, Frame, FunctionId, Position, Result, Retention, Snapshot};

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
        if listing.is_empty() && !self.language(file)?.dialect().metadata().lists_all_sources() {
            for batch in self.index(file)? {
                listing.extend(batch.keys().map(|path| (path.clone(), None)));
            }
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
        for stretch in index.iter().filter_map(|batch| batch.get(source)).flatten() {
            if stretch.lines.start() <= lines.end() && lines.start() <= stretch.lines.end() {
                functions.push(stretch.function);
            }
        }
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

    fn listing(&self, file: FileId) -> Result<Arc<Listing>> {
        self.db.world.store.entry(file)?;
        self.cancellable(|| Ok(self.db.evaluate(&List, file)))
    }

    /// In text order.
    fn index(&self, file: FileId) -> Result<Vec<Arc<Stretches>>> {
        let segments = self.db.world.store.file(file)?.order.len();
        let batches: Vec<u32> = (0..segments.div_ceil(BATCH_FUNCTIONS) as u32).collect();
        self.with_workers(|workers| {
            let pool = self.scratch_pool(Retention::Keep, workers);
            pool.map(&batches, 8, |db, &nth| Ok(db.evaluate(&ReadBatch, (file, nth))))
        })
    }
}

/// The source files that a file's metadata lists.
#[derive(Clone, Hash)]
struct List;

impl Rule for List {
    type Subject = FileId;
    type Value = Listing;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "source_files"
    }

    fn compute(&self, db: &Db, id: FileId, _: &[Need<Key>]) -> Computed<Listing> {
        db.depend(Input::Declarations(id));
        let file = db.file(id);
        let mut listing = Listing::new();
        for (_, segment) in file.in_order().filter(|(_, segment)| !segment.piece.nodes.is_empty()) {
            let text = segment.read().unwrap_or_else(|error| error.throw());
            for listed in file.dialect().metadata().listed_sources(&text) {
                let path = listed.file.path();
                // A file may be listed both with its checksum and without.
                let checksum = listing.entry(path).or_default();
                if checksum.is_none() {
                    *checksum = listed.checksum.map(Checksum);
                }
            }
        }
        let entry_bytes = |path: &PathBuf| size_of::<SourceFile>() + path.capacity();
        let heap_bytes = listing.keys().map(entry_bytes).sum();
        Computed::compared(listing, heap_bytes)
    }
}
