//! Counts the bytes that evictable results hold, and knows which were used last.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use irdb_engine::Reads;
use irdb_ir::Footprint;
use parking_lot::Mutex;

use super::{Db, Evictable, FunctionInput, Key};

/// What salsa holds for one query on one function, apart from the result.
pub(crate) const MEMO_BYTES: usize = 160;

/// The results that one salsa database holds.
pub(crate) struct Meter {
    totals: Arc<Totals>,
    bytes: AtomicUsize,
    results: AtomicUsize,
    /// What salsa holds beside results, and frees only with the whole database.
    residue: AtomicUsize,
    /// `None` in a database that never evicts.
    recency: Option<Recency>,
}

/// When each result was last used, across all queries.
#[derive(Default)]
struct Recency {
    /// It ticks for each new result.
    clock: AtomicU64,
    charges: Mutex<Vec<Weak<Charge>>>,
}

impl Meter {
    pub fn new(totals: Arc<Totals>, evicts: bool) -> Self {
        let recency = if evicts { Some(Recency::default()) } else { None };
        let zero = AtomicUsize::default;
        Meter { totals, bytes: zero(), results: zero(), residue: zero(), recency }
    }

    pub fn evicts(&self) -> bool {
        self.recency.is_some()
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    pub fn results(&self) -> usize {
        self.results.load(Relaxed)
    }

    pub fn residue(&self) -> usize {
        self.residue.load(Relaxed)
    }

    pub fn add_residue(&self, bytes: usize) {
        self.residue.fetch_add(bytes, Relaxed);
    }

    /// The query and the function of each result that is held.
    pub fn holders(&self) -> Vec<(&'static Evictable, FunctionInput)> {
        self.charges().iter().map(|charge| (charge.query, charge.function)).collect()
    }

    fn charges(&self) -> Vec<Arc<Charge>> {
        let Some(recency) = &self.recency else { return Vec::new() };
        recency.charges.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// The query of each of the most recently used results that together fit in so many bytes.
    pub fn most_recent(&self, mut room: usize) -> Vec<&'static Evictable> {
        let mut charges = self.charges();
        charges.sort_by_cached_key(|charge| charge.last_use.load(Relaxed));
        let mut queries = Vec::new();
        for charge in charges.iter().rev() {
            let Some(left) = room.checked_sub(charge.bytes) else { break };
            room = left;
            queries.push(charge.query);
        }
        queries
    }

    fn add(&self, charge: &Arc<Charge>) {
        let total = self.totals.bytes.fetch_add(charge.bytes, Relaxed) + charge.bytes;
        if total > self.totals.peak.load(Relaxed) {
            self.totals.peak.fetch_max(total, Relaxed);
        }
        self.bytes.fetch_add(charge.bytes, Relaxed);
        let results = self.results.fetch_add(1, Relaxed) + 1;
        let Some(recency) = &self.recency else { return };
        charge.last_use.store(recency.clock.fetch_add(1, Relaxed), Relaxed);
        let mut charges = recency.charges.lock();
        if charges.len() > 2 * results {
            charges.retain(|charge| charge.strong_count() > 0);
        }
        charges.push(Arc::downgrade(charge));
    }
}

/// An evictable result. It is boxed because an evicted memo keeps the space of its inline value.
pub(crate) struct Held<T>(Box<Metered<T>>);

struct Metered<T> {
    value: T,
    /// `None` for a placeholder.
    charge: Option<Arc<Charge>>,
    /// In a scratch database, what it was made from. The engine must learn that even if the result is memoized.
    reads: Reads<Key>,
    /// The last computation that was told of those.
    told: AtomicU64,
}

/// Counts against a meter until it is dropped.
struct Charge {
    bytes: usize,
    query: &'static Evictable,
    function: FunctionInput,
    last_use: AtomicU64,
    meter: Arc<Meter>,
}

impl<T: Footprint> Held<T> {
    pub fn compute(
        db: &Db,
        query: &'static Evictable,
        function: FunctionInput,
        work: impl FnOnce() -> T,
    ) -> Self {
        let meter = &db.meter;
        let (value, reads) =
            if db.is_lasting() { (work(), Reads::new()) } else { db.session.record(work) };
        let bytes = MEMO_BYTES + size_of::<Metered<T>>() + size_of::<Charge>() + value.heap_bytes();
        let charge = Arc::new(Charge {
            bytes,
            query,
            function,
            last_use: AtomicU64::new(0),
            meter: Arc::clone(meter),
        });
        meter.add(&charge);
        Held(Box::new(Metered { value, charge: Some(charge), reads, told: AtomicU64::new(0) }))
    }

    /// An empty result, which costs nothing.
    pub fn placeholder() -> Self
    where
        T: Default,
    {
        let told = AtomicU64::new(0);
        Held(Box::new(Metered { value: T::default(), charge: None, reads: Reads::new(), told }))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.meter.totals.bytes.fetch_sub(self.bytes, Relaxed);
        self.meter.bytes.fetch_sub(self.bytes, Relaxed);
        self.meter.results.fetch_sub(1, Relaxed);
    }
}

impl<T> Held<T> {
    /// Every fetch of a result comes through here.
    pub fn read(&self, db: &Db) -> &T {
        let Metered { value, charge, reads, told } = &*self.0;
        db.cancellation.unwind_if_cancelled();
        if let (Some(charge), Some(recency)) = (charge, &db.meter.recency) {
            charge.last_use.store(recency.clock.load(Relaxed), Relaxed);
        }
        if let Some(frame) = db.session.frame()
            && told.load(Relaxed) != frame
        {
            told.store(frame, Relaxed);
            db.session.read(reads);
        }
        value
    }
}

impl<T: PartialEq> PartialEq for Held<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0.value == other.0.value
    }
}

/// Totals over all the salsa databases that one [`crate::Database`] uses.
pub(crate) struct Totals {
    pub bytes: AtomicUsize,
    pub peak: AtomicUsize,
    /// The most bytes that the engine's values have had.
    pub peak_values: AtomicUsize,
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
            peak_values: zero(),
            evicted: zero(),
            analysed: zero(),
            period: AtomicU32::new(1),
        }
    }
}
