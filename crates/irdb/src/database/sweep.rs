//! Runs a job over many functions on all cores, within the budget, and hands back the results in order.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rayon::prelude::*;

use crate::queries::Db;
use crate::{Database, Error, FunctionId, Result, Retention, Snapshot};

/// The bytes of results that a byte of function text gives rise to, generously.
const EXPANSION: usize = 8;
/// Even an empty function's results take as much as this many bytes of text would give.
const LEAST_FUNCTION_BYTES: usize = 512;
/// Small enough that a chunk's results stay in the processor's cache.
const CHUNK_BYTES: usize = 128 << 10;
const WAVE_BYTES: usize = 8 << 20;

impl Database {
    /// Calls `job` for each function, in parallel on rayon's current pool, and `sink` with each result in
    /// the order of `functions`. The first error ends the sweep.
    ///
    /// Under [`Retention::Keep`], `job` must not keep a clone of its snapshot: the sweep waits for
    /// them, to evict. One kept from [`Retention::Discard`] goes on answering for the files as they were.
    pub fn sweep<T: Send, E: From<Error> + Send>(
        &mut self,
        functions: &[FunctionId],
        retention: Retention,
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, E> + Sync,
        mut sink: impl FnMut(FunctionId, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        if retention == Retention::Discard {
            return self.sweep_apart(functions, job, sink);
        }
        let wave_bytes = (self.budget.least_for_results() / EXPANSION).min(WAVE_BYTES);
        for wave in self.chunks(functions, wave_bytes)? {
            self.make_room(wave_bytes * EXPANSION);
            let results: Vec<_> = wave
                .par_iter()
                .map_with(self.snapshot(), |snapshot, &function| job(snapshot, function))
                .collect();
            for (&function, result) in wave.iter().zip(results) {
                sink(function, result?)?;
            }
        }
        self.enforce_budget();
        Ok(())
    }

    /// Runs of functions with at most `limit` bytes of text, or with one function.
    fn chunks<'f>(
        &self,
        functions: &'f [FunctionId],
        limit: usize,
    ) -> Result<Vec<&'f [FunctionId]>> {
        let mut chunks = Vec::new();
        let mut start = 0;
        let mut bytes = 0;
        for (nth, &function) in functions.iter().enumerate() {
            let len = self.db.world.store.expected_len(function)?.max(LEAST_FUNCTION_BYTES);
            if bytes + len > limit && nth > start {
                chunks.push(&functions[start..nth]);
                start = nth;
                bytes = 0;
            }
            bytes += len;
        }
        if start < functions.len() {
            chunks.push(&functions[start..]);
        }
        Ok(chunks)
    }

    /// Gives each chunk a salsa database of its own. Dropping it evicts everything, and stops no other thread.
    pub(crate) fn sweep_apart<T: Send, E: From<Error> + Send>(
        &self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, E> + Sync,
        sink: impl FnMut(FunctionId, T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let threads = rayon::current_num_threads();
        let chunks =
            self.chunks(functions, (self.budget.bytes / threads / EXPANSION).min(CHUNK_BYTES))?;
        let line = Line {
            state: Mutex::default(),
            moved: Condvar::new(),
            window: 32 * threads,
            len: chunks.len(),
        };
        let sink = Mutex::new(sink);
        let (world, budget) = (&self.db.world, self.budget);
        let work = || {
            let _stop_others_on_panic = line.guard();
            let recent_nodes = Arc::default();
            while let Some(nth) = line.take() {
                let mut db = Db::scratch(world.clone(), Retention::Discard);
                db.recent_nodes = Arc::clone(&recent_nodes);
                let snapshot = Snapshot::new(db);
                let results: Vec<_> = chunks[nth]
                    .iter()
                    .map(|&function| (function, job(&snapshot, function)))
                    .collect();
                drop(snapshot);
                budget.evict_values(world);
                line.deliver(nth, results, |results| {
                    let mut sink = sink.lock();
                    for (function, result) in results {
                        sink(function, result?)?;
                    }
                    Ok(())
                });
            }
        };
        rayon::scope(|scope| {
            for _ in 0..threads.min(chunks.len()) {
                scope.spawn(|_| work());
            }
        });
        line.state.into_inner().error.map_or(Ok(()), Err)
    }
}

/// Hands out chunks, and puts their results back in order. Nobody runs more than `window` chunks ahead.
struct Line<T, E> {
    state: Mutex<LineState<T, E>>,
    moved: Condvar,
    window: usize,
    len: usize,
}

struct LineState<T, E> {
    taken: usize,
    delivered: usize,
    waiting: BTreeMap<usize, T>,
    stopped: bool,
    error: Option<E>,
}

impl<T, E> Default for LineState<T, E> {
    fn default() -> Self {
        LineState { taken: 0, delivered: 0, waiting: BTreeMap::new(), stopped: false, error: None }
    }
}

impl<T, E> Line<T, E> {
    fn take(&self) -> Option<usize> {
        let mut state = self.state.lock();
        self.moved.wait_while(&mut state, |state| {
            !state.stopped && state.taken >= state.delivered + self.window
        });
        if state.stopped || state.taken == self.len {
            return None;
        }
        state.taken += 1;
        Some(state.taken - 1)
    }

    /// Whoever brings the chunk that is next in order also delivers those that were waiting for it.
    fn deliver(&self, nth: usize, results: T, mut sink: impl FnMut(T) -> Result<(), E>) {
        let mut state = self.state.lock();
        state.waiting.insert(nth, results);
        while let next = state.delivered
            && !state.stopped
            && let Some(results) = state.waiting.remove(&next)
        {
            let outcome = parking_lot::MutexGuard::unlocked(&mut state, || sink(results));
            state.delivered += 1;
            state.stopped |= outcome.is_err();
            state.error = outcome.err();
            self.moved.notify_all();
        }
    }

    fn guard(&self) -> StopOnPanic<'_, T, E> {
        StopOnPanic(self)
    }
}

struct StopOnPanic<'a, T, E>(&'a Line<T, E>);

impl<T, E> Drop for StopOnPanic<'_, T, E> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.state.lock().stopped = true;
            self.0.moved.notify_all();
        }
    }
}
