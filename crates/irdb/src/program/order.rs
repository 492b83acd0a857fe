//! Sweeps over functions from the bottom of the call graph up.

use std::collections::BTreeMap;

use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use rustc_hash::FxHashMap;

use super::graph::scan;
use super::is_checked;
use crate::queries::{Db, Lifetime};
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
        let stretch_len = (self.budget.bytes / 2 / SUMMARY_BYTES).max(MIN_STRETCH);
        for (nth, stretch) in functions.chunks(stretch_len).enumerate() {
            if nth > 0 {
                self.enforce_budget();
            }
            self.sweep_stretch(stretch, retention, &job, &mut sink)?;
        }
        Ok(())
    }

    /// Sweeps as many functions as the budget has room for in the call graph.
    fn sweep_stretch<T: Send, E: From<Error> + Send>(
        &mut self,
        functions: &[FunctionId],
        retention: Retention,
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, E> + Sync,
        mut sink: impl FnMut(FunctionId, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let heights = self.heights(functions, retention);
        let mut places: Vec<_> = (0..functions.len()).collect();
        places.sort_by_key(|&place| heights.get(&functions[place]));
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
    fn heights(
        &self,
        functions: &[FunctionId],
        retention: Retention,
    ) -> FxHashMap<FunctionId, u32> {
        let world = &self.db.world;
        if world.ignores_callees {
            return FxHashMap::default();
        }
        let files: Vec<_> = functions.chunk_by(|one, next| one.file == next.file).collect();
        let is_followed = |snapshot: &mut Snapshot, functions: &&[FunctionId]| {
            (is_from_checked_language(snapshot, functions, retention), functions.to_vec())
        };
        let files: Vec<_> = files.par_iter().map_with(self.snapshot(), is_followed).collect();
        let followed = files.into_iter().filter(|(is_followed, _)| *is_followed);
        let followed: Vec<_> = followed.flat_map(|(_, functions)| functions).collect();

        let mut unscanned = followed.clone();
        let graph = world.tables.graph.read();
        unscanned.retain(|function| !graph.names.contains_key(function));
        drop(graph);
        let names_in = |&function| Some((function, scan(world, function).ok()?));
        let names: Vec<_> = unscanned.par_iter().filter_map(names_in).collect();
        world.tables.graph.write().names.extend(names);

        let height = |function| Some((function, world.node(function).ok()?.height));
        followed.into_iter().filter_map(height).collect()
    }
}

/// One compiler made the whole file, so a sample tells: the shortest of its first few functions.
fn is_from_checked_language(
    lasting: &Snapshot,
    functions: &[FunctionId],
    retention: Retention,
) -> bool {
    const CANDIDATES: usize = 16;
    let world = &lasting.db.world;
    let len = |&&function: &&FunctionId| {
        world.store.function(function).map_or(usize::MAX, |(_, segment)| segment.piece.len)
    };
    let Some(&sample) = functions.iter().take(CANDIDATES).min_by_key(len) else { return false };
    let snapshot = match retention {
        Retention::Keep => lasting.clone(),
        Retention::Discard => Snapshot::new(Db::new(world.clone(), Lifetime::Passing)),
    };
    snapshot.inspect(sample, |function| is_checked(function.db, function.input)).unwrap_or(false)
}
