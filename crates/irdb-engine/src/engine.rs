//! The engine's public face.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use irdb_cache::Blob;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::evaluate::{Evaluation, PastFrontier, Shared};
use crate::graph::{Graph, PageList, Pages, Reach};
use crate::{Disk, Key, Reentered, Revision, Rules, Usage, Value};

/// One thread checks the frontier, so a larger one is left to the next sweep.
const MAX_CHECKED_FRONTIER: usize = 2000;

pub struct Engine<K> {
    shared: Shared<K>,
    /// The empty one that took over when a page was lost. Other threads may still be at work in this one.
    successor: OnceLock<Box<Engine<K>>>,
}

/// All that a later run needs, besides the blobs that it names.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pages: PageList,
    revision: Revision,
}

impl Saved {
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.pages.blobs()
    }
}

impl<K: Key> Default for Engine<K> {
    fn default() -> Self {
        Engine::new(None)
    }
}

/// The copy has the finished results, and none of the work that is under way.
impl<K: Key> Clone for Engine<K> {
    fn clone(&self) -> Self {
        let engine = Engine::of(self.shared.graph.lock().without_claims());
        Engine { successor: self.successor.clone(), ..engine }
    }
}

impl<K: Key> Engine<K> {
    pub fn new(disk: Option<Disk<K>>) -> Self {
        Engine::of(Graph::new(Pages::new(disk), Revision::default()))
    }

    /// Goes on from [`Engine::save`]. The caller must invalidate the inputs that have changed since.
    pub fn resume(disk: Disk<K>, saved: Saved) -> Self {
        Engine::of(Graph::new(Pages::resume(disk, saved.pages), saved.revision))
    }

    fn of(graph: Graph<K>) -> Self {
        let shared = Shared { graph: Mutex::new(graph), released: Condvar::new() };
        Engine { shared, successor: OnceLock::new() }
    }

    fn latest(&self) -> &Self {
        self.successor.get().map_or(self, |successor| successor.latest())
    }

    fn graph(&self) -> MutexGuard<'_, Graph<K>> {
        self.latest().shared.graph.lock()
    }

    /// Whether a page has been lost. If so, the latest engine is now another.
    fn gives_way(&self) -> bool {
        let graph = self.shared.graph.lock();
        let is_lost = graph.pages.is_lost();
        if is_lost {
            self.successor.get_or_init(|| Box::new(Engine::of(graph.emptied())));
        }
        is_lost
    }

    /// A result's value. The caller records the read.
    pub fn get(&self, rules: &impl Rules<K>, key: K) -> Result<Value, Reentered> {
        loop {
            let engine = self.latest();
            let evaluation = Evaluation { engine: &engine.shared, rules };
            let mut graph = engine.shared.graph.lock();
            graph.pages.make_room();
            let id = graph.pages.intern(key);
            if let Some(value) = evaluation.use_value(&mut graph, id) {
                return Ok(value);
            }
            drop(graph);
            let value = evaluation.value(id);
            if value.is_ok() || !engine.gives_way() {
                return value;
            }
        }
    }

    /// Whether [`Engine::get`] would find a result up to date.
    pub fn is_clean(&self, key: K) -> bool {
        let mut graph = self.graph();
        graph.pages.make_room();
        graph.pages.find(key).is_some_and(|id| graph.pages.is_clean(id))
    }

    /// When a result last changed. This needs no evicted value, unless something that it read has changed.
    pub fn changed_at(&self, rules: &impl Rules<K>, key: K) -> Result<Revision, Reentered> {
        loop {
            let engine = self.latest();
            let id = engine.shared.graph.lock().pages.intern(key);
            let refreshed = Evaluation { engine: &engine.shared, rules }.refresh(id);
            let changed_at = engine.shared.graph.lock()[id].changed_at;
            if !engine.gives_way() {
                return refreshed.map(|()| changed_at);
            }
        }
    }

    pub fn revision(&self) -> Revision {
        self.graph().revision
    }

    /// Whether a page was lost at some time. The lists that changes return may then lack some results,
    /// so the caller must drop all that depends on this engine, and replace it.
    pub fn has_lost_results(&self) -> bool {
        self.gives_way()
    }

    /// Notes that some inputs have changed. Returns the results that were up to date, and must now be verified.
    pub fn invalidate(&mut self, inputs: &[K]) -> Vec<K> {
        self.shared.graph.get_mut().invalidate(inputs, Reach::All)
    }

    /// The same, but it stops below the program-wide results, since all that lies above those would
    /// have to be read from disk. Call [`Engine::check_frontier`] and [`Engine::cross_frontier`] next.
    pub fn invalidate_to_frontier(&mut self, inputs: &[K]) -> Vec<K> {
        let graph = self.shared.graph.get_mut();
        let dirtied = graph.invalidate(inputs, Reach::ToFrontier);
        graph.frontier.sort_unstable();
        graph.frontier.dedup();
        dirtied
    }

    /// Verifies the results at which the invalidation stopped, as far as that takes no program-wide one.
    pub fn check_frontier(&self, rules: &impl Rules<K>) {
        let frontier = self.shared.graph.lock().frontier.clone();
        if frontier.len() > MAX_CHECKED_FRONTIER {
            return;
        }
        for id in frontier {
            let refresh = || Evaluation { engine: &self.shared, rules }.refresh(id);
            match catch_unwind(AssertUnwindSafe(refresh)) {
                Err(payload) if !payload.is::<PastFrontier>() => resume_unwind(payload),
                // One that is not clean now counts as changed.
                _ => {}
            }
        }
    }

    /// Ends the invalidation, unless all the results at the frontier are as they were.
    pub fn cross_frontier(&mut self) -> Vec<K> {
        self.shared.graph.get_mut().cross_frontier()
    }

    /// Forgets the keys in some scopes that stand for nothing any more. Returns as [`Engine::invalidate`] does.
    pub fn remove(&mut self, scopes: &FxHashSet<u32>, is_gone: impl Fn(K) -> bool) -> Vec<K> {
        self.shared.graph.get_mut().remove(scopes, is_gone)
    }

    pub fn usage(&self) -> Usage {
        self.graph().pages.usage()
    }

    /// Whether [`Engine::evict`] would evict anything.
    pub fn is_over(&self, capacity: usize) -> bool {
        self.graph().is_over(capacity)
    }

    /// Evicts the least recently used values until they fit. Returns how many that took, with those
    /// that have gone to disk since the last call.
    ///
    /// One query may need more than the capacity, and evicting after each such query would take
    /// quadratic time. So twice as much may stay as had to be computed again between two calls.
    pub fn evict(&self, capacity: usize) -> usize {
        let mut graph = self.graph();
        let (paged_out, evicted) =
            (std::mem::take(&mut graph.pages.evicted), graph.evict(capacity));
        drop(graph);
        paged_out + evicted.len()
    }

    /// Sets how much may stay in memory if there is a disk, and withdraws what was allowed beyond the budget.
    pub fn reset_capacity(&self, capacity: usize) {
        let mut graph = self.graph();
        graph.working_set = Default::default();
        graph.pages.capacity = capacity;
        graph.pages.reset_allowance();
        graph.pages.make_room();
    }

    /// Whether anything has changed since the engine was saved or resumed.
    pub fn is_modified(&self) -> bool {
        self.graph().pages.is_modified
    }

    /// Writes all that has changed. Other threads may be asking meanwhile, but no input may change.
    pub fn save(&self) -> Option<Saved> {
        self.latest().gives_way();
        let mut graph = self.graph();
        // What read a result that is being computed may yet have to be taken back.
        if graph.pages.nodes_in_memory().any(|(_, node)| node.owner.is_some()) {
            return None;
        }
        Some(Saved { pages: graph.pages.save()?, revision: graph.revision })
    }

    /// How many values from disk have come out otherwise when [verified](Disk::verifies).
    pub fn mismatches(&self) -> usize {
        self.graph().mismatches
    }
}
