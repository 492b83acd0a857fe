//! The one writer: files, edits and the memory budget.

mod bottom_up;
mod budget;
mod change;
mod indexer;
mod link;
mod models;
mod statistics;
mod sweep;

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use irdb_ir::Dialect;
use irdb_store::{Content, Disk, File, Languages, SegmentKey, Update};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use rustc_hash::FxHashSet;

use self::budget::Budget;
pub use self::change::Change;
pub use self::indexer::{IndexedFile, Indexer};
pub use self::models::Model;
pub use self::statistics::Statistics;
use crate::engine::{Db, Input, Key, Subject, World, release};
use crate::lints::Lints;
use crate::{
    AddedDialect, Error, FileId, FunctionId, Language, Lint, Position, Reader, Result, Snapshot,
};

/// Holds files and the facts computed about them.
///
/// Every method that takes `&mut self` may cancel the existing [`Snapshot`]s and wait until they are dropped.
pub struct Database {
    pub(crate) db: Db,
    pub(crate) budget: Budget,
    /// The files whose changes say which functions are affected.
    pub(crate) tracked: FxHashSet<FileId>,
    /// Those of their functions that the next change to their program must look at.
    pub(crate) unanswered: FxHashSet<FunctionId>,
    #[cfg(feature = "settings")]
    configured: models::ConfiguredModels,
}

impl fmt::Debug for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = out.debug_struct("Database");
        fields
            .field("files", &self.read().files())
            .field("budget", &self.budget.bytes)
            .finish_non_exhaustive()
    }
}

impl Default for Database {
    fn default() -> Self {
        Database::new()
    }
}

impl Database {
    /// The budget of a new database, in bytes.
    pub const DEFAULT_BUDGET: usize = 256 << 20;

    /// An empty database.
    pub fn new() -> Self {
        Database {
            db: Db::lasting(World::default()),
            budget: Budget { bytes: Self::DEFAULT_BUDGET },
            tracked: FxHashSet::default(),
            unanswered: FxHashSet::default(),
            #[cfg(feature = "settings")]
            configured: Default::default(),
        }
    }

    /// Reads another IR too, in the files that are added from now on. See [`dialect`](crate::dialect).
    ///
    /// A file is taken to be in it by its extension, or else by a line that only this IR could hold.
    /// A name or an extension that another language has is [`Error::Unsupported`].
    pub fn add_dialect(&mut self, dialect: &'static dyn Dialect) -> Result<Language> {
        let new = Language::Added(AddedDialect(dialect));
        let clashes =
            |old: &&Language| old.name() == new.name() || old.extension() == new.extension();
        if let Some(old) = self.languages().iter().find(clashes) {
            return Err(Error::Unsupported(format!(
                "{new} has the name or the extension of {old}"
            )));
        }
        self.db.store_mut().languages.add(new);
        Ok(new)
    }

    /// The IRs that it reads.
    pub fn languages(&self) -> &[Language] {
        self.db.world.store.languages.all()
    }

    /// Indexes a file on disk. Its text is not kept: each function is read when it is needed.
    pub fn open(&mut self, path: impl AsRef<Path>) -> Result<FileId> {
        let file = index(path.as_ref(), &self.db.world.store.languages)?;
        Ok(self.db.store_mut().add(file))
    }

    /// Does [`Database::open`] for each path, in parallel. The files are not [linked](Database::link).
    pub fn open_all(&mut self, paths: &[impl AsRef<Path> + Sync]) -> Vec<Result<FileId>> {
        let languages = &self.db.world.store.languages;
        let files: Vec<_> = paths.par_iter().map(|path| index(path.as_ref(), languages)).collect();
        let store = self.db.store_mut();
        files.into_iter().map(|file| Ok(store.add(file?))).collect()
    }

    /// Indexes a stream, such as standard input, through a temporary file.
    pub fn add_reader(&mut self, name: &str, reader: impl Read) -> Result<FileId> {
        self.add(name, Content::Disk(&Arc::new(Disk::spool(name, reader)?)))
    }

    /// Adds text that is held in memory.
    pub fn add_text(&mut self, name: &str, text: &str) -> Result<FileId> {
        self.add(name, Content::Memory(text.as_bytes()))
    }

    fn add(&mut self, name: &str, content: Content<'_>) -> Result<FileId> {
        let file = File::new(name.into(), None, content, &self.db.world.store.languages)?;
        Ok(self.db.store_mut().add(file))
    }

    /// Replaces a range of text. An edit inside one function costs what that function costs.
    ///
    /// A position past the end of its line, or of the file, means that end.
    pub fn edit(&mut self, file: FileId, range: Range<Position>, text: &str) -> Result<Change> {
        self.update(file, |index| index.edit(file, range, text))
    }

    /// Replaces the whole text. Facts are kept for each function that differs only in layout, comments,
    /// and the numbers of metadata and attribute groups.
    pub fn set_text(&mut self, file: FileId, text: &str) -> Result<Change> {
        self.update(file, |file| file.replace_all(Content::Memory(text.as_bytes())))
    }

    /// Reads a file from its path again, keeping facts as [`Database::set_text`] does.
    pub fn reload(&mut self, file: FileId) -> Result<Change> {
        self.update(file, |file| {
            let Some(path) = &file.path else {
                return Err(Error::Unsupported(format!("{} has no path", file.name)));
            };
            file.replace_all(Content::Disk(&Arc::new(Disk::open(&file.name, path)?)))
        })
    }

    pub(crate) fn update(
        &mut self,
        file: FileId,
        change: impl FnOnce(&mut File) -> Result<Update>,
    ) -> Result<Change> {
        let index = self.db.store_mut().files.get_mut(&file).ok_or(Error::Stale)?;
        let (program, was_whole) = (index.program, index.is_whole_module());
        let update = change(index)?;
        let is_whole = index.is_whole_module();
        let exports = self.db.store_mut().refresh_exports(program, update.declarations_changed);
        let mut change = Change {
            changed: function_ids(file, &update.changed),
            removed: function_ids(file, &update.removed),
            declarations_changed: update.declarations_changed || !exports.is_empty(),
            callers: Vec::new(),
            affected: None,
        };

        let mut inputs = vec![Input::FileText(file)];
        inputs.extend(change.changed.iter().copied().map(Input::Text));
        inputs.extend(update.declarations_changed.then_some(Input::Declarations(file)));
        inputs.extend(update.globals_changed.then_some(Input::Globals(file)));
        inputs.extend((is_whole != was_whole).then_some(Input::IsWholeModule(file)));
        inputs.extend(exports.into_iter().map(Input::Export));
        let mut invalidated = self.invalidate(inputs);
        if !change.removed.is_empty() {
            let removed: FxHashSet<_> = change.removed.iter().map(|it| it.pack()).collect();
            invalidated.extend(self.remove_keys(|key| removed.contains(&key.packed_subject())));
            release(&mut self.db, &change.removed);
        }
        self.enforce_budget();
        self.fill_in(&mut change, program, &invalidated);
        Ok(change)
    }

    /// Tells the engine and salsa of changes to the store. Returns the results that were up to date until now.
    pub(crate) fn invalidate(&mut self, inputs: impl IntoIterator<Item = Input>) -> Vec<Key> {
        let inputs: Vec<Key> = inputs.into_iter().map(Key::from).collect();
        let invalidated = self.db.engine_mut().invalidate(&inputs);
        self.db.invalidate_watches(&inputs);
        self.db.invalidate_watches(&invalidated);
        invalidated
    }

    /// The same, for what is gone from the store.
    pub(crate) fn remove_keys(&mut self, is_gone: impl Fn(Key) -> bool) -> Vec<Key> {
        let mut invalidated = self.db.engine_mut().remove(&is_gone);
        invalidated.retain(|&key| !is_gone(key));
        self.db.remove_watches(&is_gone);
        self.db.invalidate_watches(&invalidated);
        invalidated
    }

    /// Removes a file, and frees its text, its index and its results.
    pub fn close(&mut self, file: FileId) {
        self.tracked.remove(&file);
        let Some(closed) = self.db.store_mut().files.remove(&file) else { return };
        self.regroup(&[closed.program], None);
        self.remove_keys(|key| key.lies_in(file));
        release(&mut self.db, &function_ids(file, &closed.order));
        self.set_budget(self.budget.bytes);
        self.refresh_tracked();
    }

    /// A reader that answers questions about the files. The database cannot change while it exists.
    pub fn read(&self) -> Reader<'_> {
        Reader::new(self.snapshot())
    }

    /// A reader for another thread, which a change cancels and then waits for. On this thread, use [`Database::read`].
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.db.clone())
    }

    /// Adds a lint to those that [`Snapshot::findings`] runs. This drops every result, so do it first.
    pub fn add_lint(&mut self, lint: impl Lint) {
        Lints::add(&mut self.db.world, Arc::new(lint));
        self.forget_results();
    }

    /// After a change to the settings, on which any result may depend.
    pub(crate) fn forget_results(&mut self) {
        self.db.cancel_readers();
        self.db.world.engine = Arc::default();
        self.replace_salsa_database();
        self.refresh_tracked();
    }

    /// What has been done since the database was made, or since [`Database::reset_statistics`].
    pub fn statistics(&self) -> Statistics {
        let World { store, totals, engine, .. } = &self.db.world;
        let values = engine.usage().value_bytes;
        Statistics {
            functions: store.files.values().map(|file| file.functions().count()).sum(),
            analysed: totals.analysed.load(Relaxed),
            evicted: totals.evicted.load(Relaxed),
            peak_cache_bytes: totals.peak.load(Relaxed)
                + totals.peak_values.load(Relaxed).max(values),
            cache_bytes: totals.bytes.load(Relaxed) + values,
            bookkeeping_bytes: self.metadata_bytes(),
        }
    }

    /// Starts the counts again.
    pub fn reset_statistics(&mut self) {
        let totals = &self.db.world.totals;
        totals.period.fetch_add(1, Relaxed);
        totals.analysed.store(0, Relaxed);
        totals.evicted.store(0, Relaxed);
        totals.peak_values.store(0, Relaxed);
        totals.peak.store(totals.bytes.load(Relaxed), Relaxed);
    }

    /// Calls `observer` with a query's name and its function's name whenever a query runs, in snapshots
    /// taken from now on. The queries' names are for reading, and may change.
    pub fn observe_queries(
        &mut self,
        observer: impl Fn(&'static str, &str) + Send + Sync + 'static,
    ) {
        self.db.world.observer = Some(Arc::new(observer));
    }
}

fn index(path: &Path, languages: &Languages) -> Result<File> {
    let name = path.display().to_string();
    let disk = Arc::new(Disk::open(&name, path)?);
    File::new(name, Some(path.into()), Content::Disk(&disk), languages)
}

fn function_ids(file: FileId, segments: &[SegmentKey]) -> Vec<FunctionId> {
    segments.iter().map(|&segment| FunctionId { file, segment }).collect()
}
