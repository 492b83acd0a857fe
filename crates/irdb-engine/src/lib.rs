//! **Internal to irdb, with no stable API.** Use the `irdb` crate.
//!
//! Memoizes results that depend on each other along a call graph. Salsa is slow on cycles, cannot
//! evict while a query runs, and forgets what it needs for early cutoff when it evicts. This engine
//! solves a strongly connected component at once, evicts through a shared reference, and keeps each
//! result's fingerprint and dependencies when its value goes.
//!
//! With a [`Disk`], the graph is paged, and can be saved for a later run to resume.
//!
//! It knows nothing of IR. A key names an input or a result, and [`Rules`] say how to compute one.

mod engine;
mod evaluate;
mod fixpoint;
mod graph;
mod session;

use std::any::Any;
use std::hash::Hash;
use std::ops::{Add, Sub};
use std::sync::Arc;

use irdb_cache::Storage;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use crate::engine::{Engine, Saved};
pub use crate::fixpoint::fixpoint;
pub use crate::session::{Reads, Session};

pub trait Key: Copy + Eq + Hash + Serialize + DeserializeOwned {
    /// An input that nothing reads.
    const UNUSED: Self;

    /// An input has no value here. It only changes, through [`Engine::invalidate`].
    fn is_input(self) -> bool;

    fn page(self) -> PageKey;
}

/// Names the nodes that go to disk together.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PageKey {
    /// What [`Engine::remove`] is told, such as a file.
    pub scope: u32,
    pub part: u32,
    /// Whether its results read, and are read by, much of a program.
    pub is_program_wide: bool,
}

/// Appends a value's bytes, or returns false if it has none.
pub type Encoder<K> = Arc<dyn Fn(K, &Value, &mut Vec<u8>) -> bool + Send + Sync>;

/// Where pages go.
#[derive(Clone)]
pub struct Disk<K> {
    pub storage: Arc<Storage>,
    pub encoder: Encoder<K>,
    /// Whether each value that is read back is computed again, and compared.
    pub verifies: bool,
}

pub type Value = Arc<dyn Any + Send + Sync>;

/// Counts the changes to the inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    /// Whether it can compute this key. One from an earlier run is unknown until its rule is named again.
    fn knows(&self, key: K) -> bool;

    /// The opposite of the [`Encoder`].
    fn decode(&self, key: K, bytes: &[u8]) -> Option<Value>;

    fn unwind_if_cancelled(&self);
}

/// The memory that an engine holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The values that can be evicted.
    pub value_bytes: usize,
    /// Fingerprints and dependencies, which stay as long as their keys do.
    pub metadata_bytes: usize,
}

impl Usage {
    pub fn total(self) -> usize {
        self.value_bytes + self.metadata_bytes
    }
}

impl Add for Usage {
    type Output = Usage;

    fn add(self, other: Usage) -> Usage {
        Usage {
            value_bytes: self.value_bytes + other.value_bytes,
            metadata_bytes: self.metadata_bytes + other.metadata_bytes,
        }
    }
}

/// It stops at zero, since a page that was lost is not counted.
impl Sub for Usage {
    type Output = Usage;

    fn sub(self, other: Usage) -> Usage {
        Usage {
            value_bytes: self.value_bytes.saturating_sub(other.value_bytes),
            metadata_bytes: self.metadata_bytes.saturating_sub(other.metadata_bytes),
        }
    }
}
