//! The one writer: files, edits and the memory budget.

mod bottom_up;
mod budget;
mod cache;
mod change;
mod flagged;
mod indexer;
mod link;
mod models;
mod statistics;
mod sweep;
mod update;

use std::fmt;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use irdb_ir::Dialect;
use irdb_store::{Content, Disk, Entry};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use rustc_hash::{FxHashMap, FxHashSet};

use self::budget::Budget;
pub use self::cache::Cache;
pub use self::change::Change;
pub use self::indexer::{IndexedFile, Indexer};
pub use self::models::Model;
pub use self::statistics::Statistics;
use crate::engine::{Db, World};
use crate::lints::Lints;
use crate::{AddedDialect, Error, FileId, FunctionId, Language, Lint, Reader, Result, Snapshot};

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
    cache: Option<Cache>,
    /// The files as the cache's manifest has them. Any change moves the store's table.
    saved_files: Weak<FxHashMap<FileId, Entry>>,
    /// How often the engine has been replaced by an empty one.
    restarts: u32,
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
            cache: None,
            saved_files: Weak::new(),
            restarts: 0,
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
        let file = self.db.world.store.open(path.as_ref())?;
        Ok(self.db.store_mut().add(file))
    }

    /// Does [`Database::open`] for each path, in parallel. The files are not [linked](Database::link).
    pub fn open_all(&mut self, paths: &[impl AsRef<Path> + Sync]) -> Vec<Result<FileId>> {
        let store = &self.db.world.store;
        let files: Vec<_> = paths.par_iter().map(|path| store.open(path.as_ref())).collect();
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
        let file = self.db.world.store.read(name.into(), None, content)?;
        Ok(self.db.store_mut().add(file))
    }

    /// A reader that answers requests about the files. The database cannot change while it exists.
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
        self.restart_engine();
        self.refresh_tracked();
    }

    fn restart_engine(&mut self) {
        self.db.cancel_readers();
        self.db.world.engine = Arc::new(self.empty_engine());
        self.restarts += 1;
        self.replace_salsa_database();
        self.set_budget(self.budget.bytes);
    }

    /// What has been done since the database was made, or since [`Database::reset_statistics`].
    pub fn statistics(&self) -> Statistics {
        let World { store, totals, engine, .. } = &self.db.world;
        let values = engine.usage().value_bytes;
        Statistics {
            functions: store.files.values().map(Entry::function_count).sum(),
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
