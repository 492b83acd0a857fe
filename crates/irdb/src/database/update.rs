//! Changes to files, and how the engine and salsa learn of them.

use std::ops::Range;

use irdb_store::{Content, File, ProgramId, SegmentKey, Update};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Change;
use crate::engine::{Db, Input, Key, Subject, release};
use crate::error::catch;
use crate::{Database, FileId, FunctionId, Position, Result, Retention};

impl Database {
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
        let update = self.db.store_mut().reload(&[file]).remove(0)?;
        self.announce(file, &update)
    }

    /// Does [`Database::reload`] for each of some distinct files, in parallel, without saying what
    /// changed. With a [cache](Database::set_cache), this reads far less of it back.
    pub fn reload_all(&mut self, files: &[FileId]) -> Vec<Result<()>> {
        if files.is_empty() {
            return Vec::new();
        }
        let updates = self.db.store_mut().reload(files);
        let mut inputs = Vec::new();
        let mut removed = Vec::new();
        let mut programs = FxHashMap::<ProgramId, bool>::default();
        for (&file, update) in files.iter().zip(&updates) {
            if let (Ok(update), Ok(entry)) = (update, self.db.world.store.entry(file))
                && !update.is_empty()
            {
                inputs.extend(changed_inputs(file, update));
                removed.extend(function_ids(file, &update.removed));
                *programs.entry(entry.program).or_default() |= update.declarations_changed;
            }
        }
        for (program, declarations_changed) in programs {
            let exports = self.db.store_mut().refresh_exports(program, declarations_changed);
            inputs.extend(exports.into_iter().map(Input::Export));
        }
        self.remove_functions(&removed);
        if self.cache.is_some() {
            self.invalidate_with_cutoff(inputs);
        } else {
            self.invalidate(inputs);
        }
        self.enforce_budget();
        self.refresh_tracked();
        updates.into_iter().map(|update| update.map(drop)).collect()
    }

    pub(crate) fn update(
        &mut self,
        file: FileId,
        change: impl FnOnce(&mut File) -> Result<Update>,
    ) -> Result<Change> {
        let update = self.db.store_mut().update(file, change)?;
        self.announce(file, &update)
    }

    fn announce(&mut self, file: FileId, update: &Update) -> Result<Change> {
        let program = self.db.world.store.entry(file)?.program;
        let exports = self.db.store_mut().refresh_exports(program, update.declarations_changed);
        let mut change = Change {
            changed: function_ids(file, &update.changed),
            removed: function_ids(file, &update.removed),
            declarations_changed: update.declarations_changed || !exports.is_empty(),
            callers: Vec::new(),
            affected: None,
        };
        let mut inputs = changed_inputs(file, update);
        inputs.extend(exports.into_iter().map(Input::Export));
        let restarts = self.restarts;
        let mut invalidated = self.invalidate(inputs);
        invalidated.extend(self.remove_functions(&change.removed));
        if self.restarts != restarts {
            // What depended on the change is no longer known.
            change.declarations_changed = true;
            for &file in &self.tracked {
                self.unanswered.extend(self.snapshot().functions(file).unwrap_or_default());
            }
        }
        self.enforce_budget();
        self.fill_in(&mut change, program, &invalidated);
        Ok(change)
    }

    /// Tells the engine and salsa of changes to the store. Returns the results that were up to date until now.
    pub(crate) fn invalidate(&mut self, inputs: impl IntoIterator<Item = Input>) -> Vec<Key> {
        let inputs: Vec<Key> = inputs.into_iter().map(Key::from).collect();
        let invalidated = self.db.engine_mut().invalidate(&inputs);
        self.invalidate_watches(&inputs, &invalidated);
        invalidated
    }

    /// The same, but results about the whole program stay clean if what they read turns out unchanged.
    fn invalidate_with_cutoff(&mut self, inputs: Vec<Input>) {
        let inputs: Vec<Key> = inputs.into_iter().map(Key::from).collect();
        let mut invalidated = self.db.engine_mut().invalidate_to_frontier(&inputs);
        let scratch = Db::scratch(self.db.world.clone(), Retention::Keep);
        // A file that cannot be read leaves the rest unchecked, and is reported to whoever asks about it.
        _ = catch(|| {
            salsa::attach_allow_change(&scratch, || scratch.world.engine.check_frontier(&scratch));
            Ok(())
        });
        drop(scratch);
        invalidated.extend(self.db.engine_mut().cross_frontier());
        self.invalidate_watches(&inputs, &invalidated);
    }

    fn invalidate_watches(&mut self, inputs: &[Key], results: &[Key]) {
        self.db.invalidate_watches(inputs);
        self.db.invalidate_watches(results);
        if self.db.world.engine.has_lost_results() {
            self.restart_engine();
        }
    }

    fn remove_functions(&mut self, functions: &[FunctionId]) -> Vec<Key> {
        if functions.is_empty() {
            return Vec::new();
        }
        let subjects: FxHashSet<_> = functions.iter().map(|it| it.pack()).collect();
        let files = functions.iter().map(|function| function.file.0).collect();
        let invalidated = self.remove_keys(&files, |key| subjects.contains(&key.packed_subject()));
        release(&mut self.db, functions);
        invalidated
    }

    /// The same as [`Database::invalidate`], for what is gone from some files or programs.
    pub(crate) fn remove_keys(
        &mut self,
        scopes: &FxHashSet<u32>,
        is_gone: impl Fn(Key) -> bool,
    ) -> Vec<Key> {
        let is_gone = |key: Key| scopes.contains(&key.packed_subject().0) && is_gone(key);
        let mut invalidated = self.db.engine_mut().remove(scopes, is_gone);
        invalidated.retain(|&key| !is_gone(key));
        self.db.remove_watches(is_gone);
        self.invalidate_watches(&[], &invalidated);
        invalidated
    }

    /// Removes a file, and frees its text, its index and its results.
    pub fn close(&mut self, file: FileId) {
        self.close_all(&[file]);
    }

    /// The same for several files, in the time that one takes in a large program.
    pub fn close_all(&mut self, files: &[FileId]) {
        let mut programs = Vec::new();
        for &file in files {
            self.tracked.remove(&file);
            programs.extend(self.db.store_mut().remove(file).map(|closed| closed.program));
        }
        if programs.is_empty() {
            return;
        }
        programs.sort_unstable();
        programs.dedup();
        self.regroup(&programs, None);
        let files: FxHashSet<u32> = files.iter().map(|file| file.0).collect();
        self.remove_keys(&files, |_| true);
        let functions = self.db.functions_with_inputs(|id| files.contains(&id.file.0));
        release(&mut self.db, &functions);
        self.set_budget(self.budget.bytes);
        self.refresh_tracked();
    }
}

fn changed_inputs(file: FileId, update: &Update) -> Vec<Input> {
    let mut inputs = vec![Input::FileText(file)];
    inputs.extend(function_ids(file, &update.changed).into_iter().map(Input::Text));
    inputs.extend(update.declarations_changed.then_some(Input::Declarations(file)));
    inputs.extend(update.globals_changed.then_some(Input::Globals(file)));
    inputs.extend(update.wholeness_changed.then_some(Input::IsWholeModule(file)));
    inputs
}

fn function_ids(file: FileId, segments: &[SegmentKey]) -> Vec<FunctionId> {
    segments.iter().map(|&segment| FunctionId { file, segment }).collect()
}
