//! Counts the bytes that memoized results hold.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use irdb_ir::Footprint;
use serde::{Deserialize, Serialize};

/// What a database has done since it was made, or since [`crate::Database::reset_statistics`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// One of the queries whose results are counted apart, because each is evicted apart.
#[derive(Clone, Copy)]
pub(crate) struct Account(pub usize);

/// The results that one salsa database holds.
pub(crate) struct Meter {
    totals: Arc<Totals>,
    bytes: AtomicUsize,
    /// The number of results in each account.
    counts: Box<[AtomicUsize]>,
}

impl Meter {
    pub fn new(totals: Arc<Totals>, accounts: usize) -> Self {
        let counts = (0..accounts).map(|_| AtomicUsize::new(0)).collect();
        Meter { totals, bytes: AtomicUsize::new(0), counts }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn count(&self, account: Account) -> usize {
        self.counts[account.0].load(Relaxed)
    }

    pub fn results(&self) -> usize {
        self.counts.iter().map(|count| count.load(Relaxed)).sum()
    }
}

/// An evictable result. It is boxed because an evicted memo keeps the space of its inline value.
pub(crate) struct Held<T>(Box<Metered<T>>);

struct Metered<T> {
    value: T,
    /// `None` for a placeholder.
    _charge: Option<Charge>,
}

/// Counts against a meter until it is dropped.
struct Charge {
    bytes: usize,
    account: Account,
    meter: Arc<Meter>,
}

impl<T: Footprint> Held<T> {
    pub fn new(meter: &Arc<Meter>, account: Account, value: T) -> Self {
        let bytes = size_of::<Metered<T>>() + value.heap_bytes();
        let total = meter.totals.bytes.fetch_add(bytes, Relaxed) + bytes;
        if total > meter.totals.peak.load(Relaxed) {
            meter.totals.peak.fetch_max(total, Relaxed);
        }
        meter.bytes.fetch_add(bytes, Relaxed);
        meter.counts[account.0].fetch_add(1, Relaxed);
        let charge = Charge { bytes, account, meter: Arc::clone(meter) };
        Held(Box::new(Metered { value, _charge: Some(charge) }))
    }

    /// An empty result, which costs nothing.
    pub fn placeholder() -> Self
    where
        T: Default,
    {
        Held(Box::new(Metered { value: T::default(), _charge: None }))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.meter.totals.bytes.fetch_sub(self.bytes, Relaxed);
        self.meter.bytes.fetch_sub(self.bytes, Relaxed);
        self.meter.counts[self.account.0].fetch_sub(1, Relaxed);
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
