//! Finds the functions that have findings, at the cost of one lookup for a file in which nothing has changed.

use crate::check::{Check, FileFindings};
use crate::error::catch;
use crate::{Database, FileId, FunctionId, Result, Retention, Severity, Snapshot};

impl Database {
    /// The functions of some files about which [`Snapshot::check`] may have something to say, or
    /// whose ownership cannot be checked. They are in the order of the files, and then of the text.
    ///
    /// This checks what is out of date on all cores, and keeps the results. `on_progress` is told how
    /// many more functions are done. A file that cannot be read counts with all its functions.
    pub fn functions_with_findings(
        &mut self,
        files: &[FileId],
        least: Severity,
        mut on_progress: impl FnMut(usize) + Send,
    ) -> Result<Vec<FunctionId>> {
        let mut outdated = Vec::new();
        let mut pending = Vec::new();
        let mut found = Vec::new();
        for (nth, &file) in files.iter().enumerate() {
            pending.push(file);
            if self.db.world.engine.is_clean(self.db.world.rules.key(&FileFindings(least), file)) {
                on_progress(self.db.world.store.entry(file)?.function_count());
            } else {
                outdated.extend(self.read().functions(file)?);
            }
            // Each file is finished while the results about its functions are in memory.
            if outdated.len() >= self.stretch_len() || nth + 1 == files.len() {
                self.check_all(&std::mem::take(&mut outdated), least, &mut on_progress)?;
                found.extend(self.read().flagged(&std::mem::take(&mut pending), least)?);
                self.enforce_budget();
            }
        }
        Ok(found)
    }

    fn check_all(
        &mut self,
        functions: &[FunctionId],
        least: Severity,
        on_progress: &mut (impl FnMut(usize) + Send),
    ) -> Result<()> {
        let job = |snapshot: &Snapshot, function| {
            // An error is met again by whoever asks for the findings.
            _ = snapshot.evaluate(&Check(least), function);
            Ok(())
        };
        // With a cache even a scratch database makes results that last.
        let retention = if self.cache.is_some() { Retention::Discard } else { Retention::Keep };
        self.sweep_stretch(functions, retention, job, |_, ()| {
            on_progress(1);
            Ok(())
        })
    }
}

impl Snapshot {
    fn flagged(&self, files: &[FileId], least: Severity) -> Result<Vec<FunctionId>> {
        const BATCH_FILES: usize = 8;
        let lists = self.with_workers(|workers| {
            self.scratch_pool(Retention::Keep, workers).map(files, BATCH_FILES, |db, &file| {
                let Ok(flagged) = catch(|| Ok(db.evaluate(&FileFindings(least), file))) else {
                    let functions = db.world.store.file(file)?.functions();
                    return Ok(functions
                        .map(|(segment, _)| FunctionId { file, segment })
                        .collect());
                };
                let mut flagged = Vec::from_iter(flagged.iter());
                flagged.sort_unstable_by_key(|flagged| flagged.index);
                Ok(flagged.iter().map(|flagged| flagged.function).collect::<Vec<_>>())
            })
        })?;
        Ok(lists.concat())
    }
}
