//! Counts the bytes that evictable results hold, and knows which were used last.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Weak};

use irdb_engine::Reads;
use irdb_ir::Footprint;
use parking_lot::Mutex;

use super::Totals;
use crate::engine::Key;
use crate::queries::{Db, FunctionInput};

/// What salsa holds for one query on one function, apart from the result.
pub(super) const MEMO_BYTES: usize = 160;

/// One of the queries whose results are counted apart, because each is evicted apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Account(pub usize);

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

/// When each result was last used, across all accounts.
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
    pub fn holders(&self) -> Vec<(Account, FunctionInput)> {
        self.charges().iter().map(|charge| (charge.account, charge.function)).collect()
    }

    fn charges(&self) -> Vec<Arc<Charge>> {
        let Some(recency) = &self.recency else { return Vec::new() };
        recency.charges.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// The account of each of the most recently used results that together fit in so many bytes.
    pub fn most_recent(&self, mut room: usize) -> Vec<Account> {
        let mut charges = self.charges();
        charges.sort_by_cached_key(|charge| charge.last_use.load(Relaxed));
        let mut accounts = Vec::new();
        for charge in charges.iter().rev() {
            let Some(left) = room.checked_sub(charge.bytes) else { break };
            room = left;
            accounts.push(charge.account);
        }
        accounts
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
    account: Account,
    function: FunctionInput,
    last_use: AtomicU64,
    meter: Arc<Meter>,
}

impl<T: Footprint> Held<T> {
    pub fn compute(
        db: &Db,
        account: Account,
        function: FunctionInput,
        work: impl FnOnce() -> T,
    ) -> Self {
        let meter = &db.meter;
        let (value, reads) =
            if db.is_lasting() { (work(), Reads::new()) } else { db.session.record(work) };
        let bytes = MEMO_BYTES + size_of::<Metered<T>>() + size_of::<Charge>() + value.heap_bytes();
        let charge = Arc::new(Charge {
            bytes,
            account,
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
