//! Records what a computation reads.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::Key;

/// What one computation read, each key once, in the order of the first reads.
pub type Reads<K> = SmallVec<[K; 2]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SessionId(u32);

impl SessionId {
    pub fn is_odd(self) -> bool {
        self.0 % 2 == 1
    }
}

/// The computations that are nested in each other on one thread.
pub struct Session<K> {
    pub(crate) id: SessionId,
    /// The reads of all of them, the innermost last.
    reads: Mutex<Vec<K>>,
    /// The number of the innermost, or 0 if there is none.
    frame: AtomicU64,
    last_frame: AtomicU64,
}

impl<K> Default for Session<K> {
    fn default() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let id = NEXT.fetch_add(1, Relaxed);
        Session {
            id: SessionId(id),
            reads: Mutex::default(),
            frame: AtomicU64::new(0),
            last_frame: AtomicU64::new(u64::from(id) << 32),
        }
    }
}

impl<K: Key> Session<K> {
    /// A number that tells the running computation from all others, also of other sessions.
    pub fn frame(&self) -> Option<u64> {
        Some(self.frame.load(Relaxed)).filter(|&frame| frame != 0)
    }

    /// Makes the running computation, if there is one, depend on these.
    pub fn read(&self, keys: &[K]) {
        if self.frame().is_some() {
            self.reads.lock().extend_from_slice(keys);
        }
    }

    /// Runs a computation. If it unwinds, its reads pass to the enclosing one, which may catch that.
    pub fn record<T>(&self, work: impl FnOnce() -> T) -> (T, Reads<K>) {
        let start = self.reads.lock().len();
        let frame = self.last_frame.load(Relaxed) + 1;
        self.last_frame.store(frame, Relaxed);
        let _restore = Restore { session: self, outer: self.frame.load(Relaxed) };
        self.frame.store(frame, Relaxed);
        let result = work();
        let mut all = self.reads.lock();
        let reads = distinct(&all[start..]);
        all.truncate(start);
        (result, reads)
    }
}

struct Restore<'s, K> {
    session: &'s Session<K>,
    outer: u64,
}

impl<K> Drop for Restore<'_, K> {
    fn drop(&mut self) {
        self.session.frame.store(self.outer, Relaxed);
        if self.outer == 0 && std::thread::panicking() {
            self.session.reads.lock().clear();
        }
    }
}

fn distinct<K: Key>(keys: &[K]) -> Reads<K> {
    /// Up to here a search is quicker than a hash table.
    const FEW: usize = 16;
    let mut seen = FxHashSet::default();
    let mut distinct = Reads::new();
    for &key in keys {
        let is_new = if keys.len() <= FEW { !distinct.contains(&key) } else { seen.insert(key) };
        if is_new {
            distinct.push(key);
        }
    }
    distinct
}
