//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! Memoizes results that depend on each other along a call graph. Salsa is slow on cycles, cannot
//! evict while a query runs, and forgets what it needs for early cutoff when it evicts. This engine
//! solves a strongly connected component at once, evicts through a shared reference, and keeps each
//! result's fingerprint and dependencies when its value goes.
//!
//! It knows nothing of IR. A key names an input or a result, and [`Rules`] say how to compute one.

mod evaluate;
mod fixpoint;
mod graph;
mod session;

use std::any::Any;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};

use crate::evaluate::Evaluation;
pub use crate::fixpoint::fixpoint;
use crate::graph::Graph;
pub use crate::session::{Reads, Session};

pub trait Key: Copy + Eq + Hash {
    /// An input has no value here. It only changes, through [`Engine::invalidate`].
    fn is_input(self) -> bool;
}

pub type Value = Arc<dyn Any + Send + Sync>;

/// Counts the changes to the inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u32);

/// A result was asked for by its own computation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reentered;

/// A computed result.
pub struct Output {
    pub value: Value,
    pub bytes: usize,
    pub equality: Equality,
}

/// How to tell that a result is what it was, which spares its readers from running again.
#[derive(Clone, Copy)]
pub enum Equality {
    /// Hashes, which outlast the value. Results that [need](Rules::needs) this one see only its interface.
    Fingerprints { whole: u64, interface: u64 },
    /// A comparison, which works only while the old value is in memory.
    Comparison(fn(&Value, &Value) -> bool),
}

/// One of the results that another [needs](Rules::needs).
#[derive(Clone)]
pub struct Need<K> {
    pub key: K,
    /// An error also for a member of the cycle that is being solved.
    pub value: Result<Value, Reentered>,
}

/// A result in a cycle of needs.
pub struct Member<K> {
    pub key: K,
    pub needs: Vec<Need<K>>,
}

/// How results are computed. Whatever else these read must go through [`Session::read`].
///
/// Any of them may unwind, which leaves the engine as if the result had not been asked for.
pub trait Rules<K> {
    fn session(&self) -> &Session<K>;

    /// The results that are computed first, and handed to [`Rules::compute`]. Unlike other reads,
    /// these may form cycles, and nothing of this computation is held while they are computed.
    fn needs(&self, key: K) -> Vec<K>;

    fn compute(&self, key: K, needs: &[Need<K>]) -> Output;

    /// One output for each member. Their order is arbitrary, and must not affect the result.
    fn compute_cycle(&self, members: &[Member<K>]) -> Vec<Output>;

    fn unwind_if_cancelled(&self);
}

pub struct Engine<K> {
    graph: Mutex<Graph<K>>,
    /// Signals that a thread has finished a result, or given it up.
    released: Condvar,
}

/// The memory that an engine holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The values that can be evicted.
    pub value_bytes: usize,
    /// Fingerprints and dependencies, which stay as long as their keys do.
    pub metadata_bytes: usize,
}

impl<K: Key> Default for Engine<K> {
    fn default() -> Self {
        Engine { graph: Mutex::default(), released: Condvar::new() }
    }
}

/// The copy has the finished results, and none of the work that is under way.
impl<K: Key> Clone for Engine<K> {
    fn clone(&self) -> Self {
        Engine { graph: Mutex::new(self.graph.lock().without_claims()), released: Condvar::new() }
    }
}

impl<K: Key> Engine<K> {
    /// A result's value. The caller records the read.
    pub fn get(&self, rules: &impl Rules<K>, key: K) -> Result<Value, Reentered> {
        let mut graph = self.graph.lock();
        let id = graph.intern(key);
        if let Some(value) = graph.use_value(id) {
            return Ok(value);
        }
        drop(graph);
        Evaluation { engine: self, rules }.value(id)
    }

    /// When a result last changed. This needs no evicted value, unless something that it read has changed.
    pub fn changed_at(&self, rules: &impl Rules<K>, key: K) -> Result<Revision, Reentered> {
        let id = self.graph.lock().intern(key);
        Evaluation { engine: self, rules }.refresh(id)?;
        Ok(self.graph.lock()[id].changed_at)
    }

    pub fn revision(&self) -> Revision {
        self.graph.lock().revision
    }

    /// Notes that some inputs have changed. Returns the results that were up to date, and must now be verified.
    pub fn invalidate(&mut self, inputs: &[K]) -> Vec<K> {
        self.graph.get_mut().invalidate(inputs)
    }

    /// Forgets the keys that stand for nothing any more. Returns as [`Engine::invalidate`] does.
    pub fn remove(&mut self, is_gone: impl Fn(K) -> bool) -> Vec<K> {
        self.graph.get_mut().remove(is_gone)
    }

    pub fn usage(&self) -> Usage {
        self.graph.lock().usage()
    }

    /// Whether [`Engine::evict`] would evict anything.
    pub fn is_over(&self, capacity: usize) -> bool {
        self.graph.lock().values.is_over(capacity)
    }

    /// Evicts the least recently used values until they fit, and returns how many that took.
    ///
    /// One query may need more than the capacity, and evicting after each such query would take
    /// quadratic time. So twice as much may stay as had to be computed again between two calls.
    pub fn evict(&self, capacity: usize) -> usize {
        let evicted = self.graph.lock().evict(capacity);
        evicted.len()
    }

    /// Withdraws the allowance that [`Engine::evict`] makes.
    pub fn reset_working_set(&self) {
        self.graph.lock().values.reset_working_set();
    }
}
