//! Counts the bytes that memoized results hold.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use irdb_ir::Footprint;
use serde::Serialize;

use crate::queries::Evictable;

/// What a database has done since it was made, or since [`crate::Database::reset_statistics`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Functions defined in the open files.
    pub functions: usize,
    /// Distinct functions that were lowered.
    pub analysed: usize,
    /// Results dropped to keep the budget.
    pub evicted: usize,
    /// The most bytes of results held at once.
    pub peak_cache_bytes: usize,
    /// The bytes of results held now.
    pub cache_bytes: usize,
}

/// Totals over all the salsa databases that one [`crate::Database`] uses.
pub(crate) struct Totals {
    pub bytes: AtomicUsize,
    pub peak: AtomicUsize,
    pub evicted: AtomicUsize,
    pub analysed: AtomicUsize,
    /// Numbers the time between resets.
    pub period: AtomicU32,
}

impl Default for Totals {
    fn default() -> Self {
        let zero = AtomicUsize::default;
        Totals {
            bytes: zero(),
            peak: zero(),
            evicted: zero(),
            analysed: zero(),
            period: AtomicU32::new(1),
        }
    }
}

/// The results that one salsa database holds.
pub(crate) struct Meter {
    pub totals: Arc<Totals>,
    counts: [AtomicUsize; Evictable::ALL.len()],
}

impl Meter {
    pub fn new(totals: Arc<Totals>) -> Self {
        Meter { totals, counts: Default::default() }
    }

    pub fn count(&self, query: Evictable) -> usize {
        self.counts[query as usize].load(Relaxed)
    }

    pub fn results(&self) -> usize {
        self.counts.iter().map(|count| count.load(Relaxed)).sum()
    }
}

/// An evictable result. It is boxed because an evicted memo keeps the space of its inline value.
pub(crate) struct Held<T>(Box<Metered<T>>);

struct Metered<T> {
    value: T,
    bytes: usize,
    query: Evictable,
    meter: Arc<Meter>,
}

impl<T: Footprint> Held<T> {
    pub fn new(meter: &Arc<Meter>, query: Evictable, value: T) -> Self {
        let bytes = size_of::<Metered<T>>() + value.heap_bytes();
        let total = meter.totals.bytes.fetch_add(bytes, Relaxed) + bytes;
        if total > meter.totals.peak.load(Relaxed) {
            meter.totals.peak.fetch_max(total, Relaxed);
        }
        meter.counts[query as usize].fetch_add(1, Relaxed);
        Held(Box::new(Metered { value, bytes, query, meter: Arc::clone(meter) }))
    }
}

impl<T> Drop for Metered<T> {
    fn drop(&mut self) {
        self.meter.totals.bytes.fetch_sub(self.bytes, Relaxed);
        self.meter.counts[self.query as usize].fetch_sub(1, Relaxed);
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: PartialEq> PartialEq for Held<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
