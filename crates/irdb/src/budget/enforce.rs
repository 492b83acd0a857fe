//! Keeps the budget: evicts results, and starts afresh when bookkeeping leaves them too little.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use salsa::Database as _;

use super::results::MEMO_BYTES;
use crate::Database;
use crate::queries::Evictable;

/// So much bookkeeping is a fixed cost, and is never worth a fresh start.
const FREE_BOOKKEEPING: usize = 256 << 10;

pub(crate) struct Budget {
    pub bytes: usize,
    /// `None` until bookkeeping has been dropped under this budget.
    regrowth: Option<Regrowth>,
}

/// How fast bookkeeping comes back. One question may need the summaries of the whole program, and
/// dropping them after each such question would take quadratic time. So twice what one burst of
/// questions has needed may stay.
#[derive(Default)]
struct Regrowth {
    /// The bookkeeping when the budget was last enforced.
    last: usize,
    largest_step: usize,
}

impl Budget {
    pub fn new(bytes: usize) -> Budget {
        Budget { bytes, regrowth: None }
    }

    fn for_bookkeeping(&self) -> usize {
        let needed = self.regrowth.as_ref().map_or(0, |regrowth| 2 * regrowth.largest_step);
        needed.max(self.bytes - self.least_for_results())
    }

    fn for_results(&self, bookkeeping: usize) -> usize {
        self.bytes.saturating_sub(bookkeeping).max(self.least_for_results())
    }

    /// Results give way to bookkeeping down to this, because it is what makes an edit cheap.
    pub fn least_for_results(&self) -> usize {
        self.bytes / 8
    }
}

impl Database {
    /// Sets how many bytes of results and [bookkeeping](crate::Statistics::bookkeeping_bytes) may be
    /// kept, and drops what is over.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget = Budget::new(bytes);
        self.enforce_budget();
    }

    /// Whether [`Database::enforce_budget`] has anything to do.
    pub fn is_over_budget(&self) -> bool {
        let bookkeeping = self.counted_bookkeeping();
        bookkeeping > self.budget.for_bookkeeping()
            || self.db.meter.bytes() > self.budget.for_results(bookkeeping)
    }

    /// Evicts the least recently used results until the budget is kept. If bookkeeping has passed
    /// seven eighths of the budget, everything is dropped, unless the latest questions have needed that much.
    ///
    /// Snapshots can add results and cannot evict any, so call this between bursts of questions. Edits call it.
    pub fn enforce_budget(&mut self) {
        self.limit_bookkeeping();
        let room = self.budget.for_results(self.counted_bookkeeping());
        if self.db.meter.bytes() > room {
            self.evict_to(room / 4 * 3);
        }
    }

    /// Enforces the budget, and leaves so many bytes of it free for results.
    pub(crate) fn make_room(&mut self, bytes: usize) {
        self.limit_bookkeeping();
        let room = self.budget.for_results(self.counted_bookkeeping());
        self.evict_to(room.saturating_sub(bytes));
    }

    pub(crate) fn bookkeeping_bytes(&self) -> usize {
        self.db.world.totals.kept.load(Relaxed) + self.db.meter.residue()
    }

    fn counted_bookkeeping(&self) -> usize {
        self.bookkeeping_bytes().saturating_sub(FREE_BOOKKEEPING)
    }

    fn limit_bookkeeping(&mut self) {
        // Salsa frees an input's memos only with the whole database.
        if self.db.is_mostly_orphans() {
            self.forget_results();
        }
        let bookkeeping = self.counted_bookkeeping();
        if let Some(regrowth) = &mut self.budget.regrowth {
            let step = bookkeeping.saturating_sub(regrowth.last);
            regrowth.largest_step = regrowth.largest_step.max(step);
            regrowth.last = bookkeeping;
        }
        if bookkeeping <= self.budget.for_bookkeeping() {
            return;
        }
        self.db.world.totals.evicted.fetch_add(self.db.meter.results(), Relaxed);
        self.forget_results();
        self.db.tables_mut().forget_all_but_callers();
        self.budget.regrowth.get_or_insert_default().last = self.counted_bookkeeping();
    }

    /// Salsa's LRU counts results for each query, and not bytes. So the meter finds the most recent
    /// results that fit, and each query keeps as many as it has among them.
    fn evict_to(&mut self, target: usize) {
        let meter = Arc::clone(&self.db.meter);
        if meter.bytes() <= target {
            return;
        }
        // This frees the results that newer ones replaced, which are no evictions.
        self.db.trigger_lru_eviction();
        let before = meter.results();
        while meter.bytes() > target {
            let held = meter.results();
            let kept = meter.most_recent(target);
            for &query in Evictable::ALL {
                let count = kept.iter().filter(|&&account| account == query.account()).count();
                query.keep(&mut self.db, count);
            }
            self.db.trigger_lru_eviction();
            // What is left is on no LRU list, such as the result of a question that was cancelled.
            if meter.results() == held {
                self.forget_results();
                break;
            }
        }
        for query in Evictable::ALL {
            query.keep(&mut self.db, usize::MAX);
        }
        let evicted = before - meter.results();
        meter.add_residue(evicted * MEMO_BYTES);
        self.db.world.totals.evicted.fetch_add(evicted, Relaxed);
    }
}
