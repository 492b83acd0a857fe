//! Indexes text apart from the database, which stays free for edits meanwhile.

use std::fmt;

use irdb_store::{Content, Entry, File, Languages};

use crate::{Database, FileId, Result};

/// Does the slow part of [`Database::add_text`] on any thread. No change waits for it.
///
/// ```
/// let mut db = irdb::Database::new();
/// let indexer = db.indexer();
/// let thread = std::thread::spawn(move || indexer.index("a.ll", "define void @f() { ret void }"));
/// let file = db.add_indexed(thread.join().unwrap()?);
/// assert_eq!(db.read().functions(file)?.len(), 1);
/// # Ok::<(), irdb::Error>(())
/// ```
#[derive(Clone)]
pub struct Indexer(Languages);

/// A file for [`Database::add_indexed`], of the database that gave its [`Indexer`].
pub struct IndexedFile(File);

impl Indexer {
    /// Indexes text that is held in memory.
    pub fn index(&self, name: &str, text: &str) -> Result<IndexedFile> {
        File::new(name.into(), None, Content::Memory(text.as_bytes()), &self.0).map(IndexedFile)
    }
}

impl Database {
    /// An indexer for the [languages](Database::languages) that it reads now.
    pub fn indexer(&self) -> Indexer {
        Indexer(self.db.world.store.languages.clone())
    }

    /// Adds a file, in a time that does not depend on its size.
    pub fn add_indexed(&mut self, file: IndexedFile) -> FileId {
        self.db.store_mut().add(Entry::new(file.0))
    }
}

impl fmt::Debug for Indexer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Indexer").field(&self.0.all()).finish()
    }
}

impl fmt::Debug for IndexedFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("IndexedFile").field(&self.0.name).finish()
    }
}
