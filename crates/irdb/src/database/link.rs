//! Joins files into programs.

use irdb_store::ProgramId;
use rustc_hash::FxHashSet;

use crate::engine::Input;
use crate::{Database, Error, FileId, Result, Snapshot};

impl Database {
    /// Makes these files one program, so that a call reaches a definition in another of them as the
    /// linker would take it. Each leaves the program that it was in. A new file is in one of its own.
    ///
    /// A name with several different strong definitions resolves only inside each one's file. Files
    /// with different languages or data layouts do not see each other, and nothing sees a pass log.
    /// Rewrites never rely on another file.
    ///
    /// ```
    /// let mut db = irdb::Database::new();
    /// let main = db.add_text("main.ll", "define void @f(ptr %p) { call void @g(ptr %p) ret void }")?;
    /// let other = db.add_text("other.ll", "define void @g(ptr %p) { ret void }")?;
    /// let f = db.read().functions(main)?[0];
    /// assert!(db.read().escapes(f)?[0].escapes);
    ///
    /// db.link(&[main, other])?;
    /// assert!(!db.read().escapes(f)?[0].escapes);
    /// # Ok::<(), irdb::Error>(())
    /// ```
    pub fn link(&mut self, files: &[FileId]) -> Result<()> {
        let mut files = files.to_vec();
        files.sort_unstable();
        files.dedup();
        let store = &self.db.world.store;
        let program_of = |&file| Ok(store.entry(file)?.program);
        let mut left = files.iter().map(program_of).collect::<Result<Vec<_>, Error>>()?;
        left.sort_unstable();
        left.dedup();
        if left.iter().all(|program| store.programs[program].files == files) {
            return Ok(());
        }

        let program = self.db.store_mut().join(files);
        self.regroup(&left, Some(program));
        self.refresh_tracked();
        Ok(())
    }

    /// Whether findings look into callees, as they do at first. If not, they see only declarations,
    /// which is quicker and finds less. This drops every result, so do it first.
    pub fn set_following_calls(&mut self, follows_calls: bool) {
        self.db.world.ignores_callees = !follows_calls;
        self.forget_results();
    }

    /// After files have left some programs, to join another or to be closed.
    pub(crate) fn regroup(&mut self, left: &[ProgramId], joined: Option<ProgramId>) {
        let store = self.db.store_mut();
        let mut inputs = Vec::new();
        for &program in left {
            inputs.push(Input::Files(program));
            inputs.extend(store.drop_strays(program, joined).into_iter().map(Input::Export));
        }
        let emptied = left.iter().filter(|program| !store.programs.contains_key(program));
        let emptied: FxHashSet<_> = emptied.map(|program| program.0).collect();
        self.invalidate(inputs);
        self.remove_keys(&emptied, |_| true);
    }
}

impl Snapshot {
    /// The files of a file's [program](Database::link), itself among them, in the order in which they were added.
    pub fn linked_files(&self, file: FileId) -> Result<&[FileId]> {
        let store = &self.db.world.store;
        Ok(store.linked_files(store.entry(file)?))
    }
}
