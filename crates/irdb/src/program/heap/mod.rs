//! Which calls of a program lead to an allocation.
//!
//! Each function is lowered once, into a [`Summary`] that lasts until its text changes. All else is
//! worked out from the summaries in linear time, and again after any edit.

mod allocators;
mod calls;
mod graph;
mod reach;
mod summary;

use std::sync::Arc;

use irdb_ir::Footprint;
use parking_lot::{Mutex, RwLock};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use rustc_hash::FxHashMap;

pub(crate) use self::allocators::{Allocators, Role};
pub(crate) use self::calls::{call_facts, is_edited};
pub(crate) use self::graph::{Callee, Graph, Link, Route, Vertex};
pub(crate) use self::reach::Reach;
pub(crate) use self::summary::{Summary, summary};
use crate::budget::Kept;
use crate::queries::World;
use crate::{Error, FileId, FunctionId, Result};

/// What is kept between questions.
#[derive(Default)]
pub(crate) struct Cache {
    summaries: RwLock<FxHashMap<FunctionId, Arc<Kept<Summary>>>>,
    /// By the sorted list of its files.
    solutions: Mutex<FxHashMap<Vec<FileId>, Arc<Kept<Solution>>>>,
}

impl Clone for Cache {
    fn clone(&self) -> Self {
        Cache { summaries: RwLock::new(self.summaries.read().clone()), solutions: Mutex::default() }
    }
}

impl Cache {
    pub fn forget_text(&mut self, function: FunctionId) {
        self.summaries.get_mut().remove(&function);
    }

    /// Lowering reads the declarations of a function's own file, and of no other.
    pub fn forget_file(&mut self, file: FileId) {
        self.summaries.get_mut().retain(|function, _| function.file != file);
    }

    pub fn forget_solutions(&mut self) {
        self.solutions.get_mut().clear();
    }
}

/// What holds with no allocators named by the user.
pub(crate) struct Solution {
    pub graph: Graph,
    pub allocators: Allocators,
    pub reach: Reach,
}

/// Who does a piece of work, and how they learn to stop.
#[derive(Clone, Copy)]
pub(crate) struct Workers<'a> {
    /// A query must work alone: while it waited for the pool, its thread could be given another
    /// job of the sweep that it is part of.
    pub is_parallel: bool,
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

impl Workers<'_> {
    pub fn map<I: Sync, T: Send>(
        self,
        items: &[I],
        job: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let run = |item| {
            if (self.is_cancelled)() {
                return Err(Error::Cancelled);
            }
            crate::error::catch(|| job(item))
        };
        if !self.is_parallel {
            return items.iter().map(run).collect();
        }
        // Of several errors the first is reported, whichever thread met it.
        let results: Vec<_> = items.par_iter().map(run).collect();
        results.into_iter().collect()
    }
}

pub(crate) fn solve(
    world: &World,
    files: &[FileId],
    workers: Workers<'_>,
) -> Result<Arc<Kept<Solution>>> {
    let mut files = files.to_vec();
    files.sort_unstable();
    files.dedup();
    let solutions = &world.tables.heap.solutions;
    if let Some(known) = solutions.lock().get(&files) {
        return Ok(Arc::clone(known));
    }
    let functions = graph::functions_in(&world.store, &files)?;
    let solution = Arc::new(Solution::new(world, functions, workers)?);
    Ok(Arc::clone(solutions.lock().entry(files).or_insert(solution)))
}

impl Solution {
    fn new(
        world: &World,
        functions: Vec<FunctionId>,
        workers: Workers<'_>,
    ) -> Result<Kept<Solution>> {
        if !workers.is_parallel {
            // Threads that ask at once start from different places, and so share the work.
            let turn = rayon::current_thread_index().unwrap_or(0) * functions.len()
                / rayon::current_num_threads();
            workers.map(&functions[turn..], |&function| summary(world, function).map(drop))?;
        }
        let summaries = workers.map(&functions, |&function| summary(world, function))?;
        let graph = Graph::new(world, functions, summaries, workers)?;
        let allocators = Allocators::new(&graph, Default::default());
        let reach = Reach::new(&graph, |link| allocators.role(&graph, link));
        let heap_bytes = graph.heap_bytes() + reach.heap_bytes();
        Ok(Kept::entry(&world.totals, Solution { graph, allocators, reach }, heap_bytes))
    }
}
