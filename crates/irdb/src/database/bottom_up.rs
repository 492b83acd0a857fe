//! Sweeps over functions from the bottom of the call graph up.

use std::collections::BTreeMap;

use crate::calls::Component;
use crate::ownership::IsChecked;
use crate::queries::Db;
use crate::summary::Summarize;
use crate::{Database, Error, FunctionId, Result, Retention, Snapshot};

/// What the call graph and a summary take for a typical function.
const SUMMARY_BYTES: usize = 1 << 10;
/// In a shorter stretch most callees would lie outside it, and be lowered twice.
const MIN_STRETCH: usize = 1024;

impl Database {
    /// The same as [`Database::sweep`], but runs the jobs of callees before those of their callers.
    /// Results are held back until `sink` can have them in the order of `functions`.
    ///
    /// This is the quicker way to get findings: each function's summary is made in the same visit.
    pub fn sweep_bottom_up<T: Send, E: From<Error> + Send>(
        &mut self,
        functions: &[FunctionId],
        retention: Retention,
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, E> + Sync,
        mut sink: impl FnMut(FunctionId, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        for stretch in functions.chunks(self.stretch_len()) {
            self.sweep_stretch(stretch, retention, &job, &mut sink)?;
            self.unpin_indexes();
        }
        Ok(())
    }

    pub(super) fn stretch_len(&self) -> usize {
        // With a cache the metadata must fit too.
        let bytes = if self.cache.is_some() { 4 * SUMMARY_BYTES } else { SUMMARY_BYTES };
        (self.budget.bytes / 2 / bytes).max(MIN_STRETCH)
    }

    /// Sweeps as many functions as the budget has room for the summaries of.
    pub(super) fn sweep_stretch<T: Send, E: From<Error> + Send>(
        &mut self,
        functions: &[FunctionId],
        retention: Retention,
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, E> + Sync,
        mut sink: impl FnMut(FunctionId, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let heights = self.heights(functions, retention);
        let mut places: Vec<_> = (0..functions.len()).collect();
        places.sort_by_key(|&place| heights[place]);
        let reordered: Vec<_> = places.iter().map(|&place| functions[place]).collect();

        let mut held = BTreeMap::new();
        let mut finished = 0;
        let mut delivered = 0;
        self.sweep(&reordered, retention, job, |_, result| {
            held.insert(places[finished], result);
            finished += 1;
            while let Some(result) = held.remove(&delivered) {
                sink(functions[delivered], result)?;
                delivered += 1;
            }
            Ok(())
        })
    }

    /// The height in the call graph of each function that findings will summarize. Only speed
    /// depends on it, so a function that cannot be read is left for its job to report.
    fn heights(&self, functions: &[FunctionId], retention: Retention) -> Vec<Option<u32>> {
        const BATCH_FUNCTIONS: usize = 128;
        let unknown = || vec![None; functions.len()];
        if self.db.world.ignores_callees {
            return unknown();
        }
        let files: Vec<_> = functions.chunk_by(|one, next| one.file == next.file).collect();
        let snapshot = self.snapshot();
        let heights = snapshot.with_workers(|workers| {
            let pool = snapshot.scratch_pool(retention, workers);
            let is_followed =
                pool.map(&files, 8, |db, file| Ok(is_from_checked_language(db, file)))?;
            let files = files.iter().zip(is_followed);
            let all: Vec<_> = files
                .flat_map(|(file, is_followed)| file.iter().map(move |&it| (it, is_followed)))
                .collect();
            pool.map(&all, BATCH_FUNCTIONS, |db, &(function, is_followed)| {
                let placement = is_followed.then(|| db.evaluate(&Summarize(Component), function));
                Ok(placement.and_then(|it| Some(Result::as_ref(&it).ok()?.height)))
            })
        });
        heights.unwrap_or_else(|_| unknown())
    }
}

/// One compiler made the whole file, so a sample tells: the shortest of its first few functions.
fn is_from_checked_language(db: &Db, functions: &[FunctionId]) -> bool {
    const CANDIDATES: usize = 16;
    let sample = functions.iter().take(CANDIDATES).min_by_key(|&&it| db.entry(it).1.piece.len);
    sample.is_some_and(|&sample| *db.evaluate(&IsChecked, sample))
}
