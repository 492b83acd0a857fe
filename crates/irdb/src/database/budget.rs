//! The memory budget. It covers all that queries leave behind:
//!
//! - the engine's *values*, such as summaries and findings, which are small and slow to make;
//! - salsa's *results*, such as bodies, which are large and get the room that is left;
//! - *metadata*, the fingerprints and dependencies of both, which only a cache can take.
//!
//! With a cache, half of it is for the engine's pages, metadata and all, and a quarter for files' indexes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use salsa::Database as _;

use crate::Database;
use crate::engine::{Db, MEMO_BYTES, World};

/// So much metadata is a fixed cost, and is not counted.
const FREE_METADATA: usize = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub bytes: usize,
}

impl Budget {
    /// Results give way to values down to this, because values are what makes an edit cheap.
    pub fn least_for_results(self) -> usize {
        self.bytes / 8
    }

    /// Metadata cannot be evicted, so it may not take the last quarter.
    fn for_values(self, metadata: usize) -> usize {
        let left = self.bytes - self.least_for_results();
        left.saturating_sub(metadata.saturating_sub(FREE_METADATA)).max(self.bytes / 4)
    }

    /// This needs no exclusive access, so a sweep can do it as it goes.
    pub fn evict_values(self, world: &World) {
        let usage = world.engine.usage();
        world.totals.peak_values.fetch_max(usage.value_bytes, Relaxed);
        let evicted = world.engine.evict(self.for_values(usage.metadata_bytes));
        world.totals.evicted.fetch_add(evicted, Relaxed);
    }
}

impl Database {
    /// Sets how many bytes of results and of [their metadata](crate::Statistics::bookkeeping_bytes)
    /// may be kept, and evicts what is over.
    pub fn set_budget(&mut self, bytes: usize) {
        self.budget = Budget { bytes };
        self.db.world.engine.reset_capacity(bytes / 2);
        if let Some(pager) = &self.db.world.store.pager {
            pager.reset_capacity(self.room_for_indexes());
        }
        self.enforce_budget();
    }

    /// Whether [`Database::enforce_budget`] has anything to do.
    pub fn is_over_budget(&self) -> bool {
        let engine = &self.db.world.engine;
        engine.is_over(self.budget.for_values(engine.usage().metadata_bytes))
            || self.db.meter.bytes() > self.room_for_results()
            || self.has_many_pins()
    }

    /// Evicts the least recently used results until the budget is kept.
    ///
    /// Snapshots can add results and cannot evict any, so call this between bursts of requests.
    /// Edits call it.
    pub fn enforce_budget(&mut self) {
        self.unpin_indexes();
        self.budget.evict_values(&self.db.world);
        let room = self.room_for_results();
        // Going below the limit keeps the next query from starting another eviction.
        self.evict_results(if self.db.meter.bytes() > room { room / 4 * 3 } else { room });
    }

    fn room_for_indexes(&self) -> usize {
        if self.cache.is_some() { self.budget.bytes / 4 } else { 0 }
    }

    /// Readers keep each index that they have read back from the cache.
    pub(super) fn unpin_indexes(&mut self) {
        if self.has_many_pins() {
            self.db.store_mut();
        }
    }

    fn has_many_pins(&self) -> bool {
        const FILE_BYTES: usize = 64 << 10;
        self.db.world.store.pins() > 1 + self.room_for_indexes() / FILE_BYTES / 2
    }

    /// Enforces the budget, and leaves so many bytes of it free for results.
    pub(crate) fn make_room(&mut self, bytes: usize) {
        self.budget.evict_values(&self.db.world);
        self.evict_results(self.room_for_results().saturating_sub(bytes));
    }

    pub(crate) fn metadata_bytes(&self) -> usize {
        self.db.world.engine.usage().metadata_bytes + self.db.meter.residue()
    }

    fn room_for_results(&self) -> usize {
        let metadata = self.metadata_bytes().saturating_sub(FREE_METADATA);
        let taken = self.room_for_indexes() + metadata + self.db.world.engine.usage().value_bytes;
        self.budget.bytes.saturating_sub(taken).max(self.budget.least_for_results())
    }

    fn evict_results(&mut self, target: usize) {
        self.evict_to(target);
        // Salsa frees its record of an evicted result only with the whole database. A new one loses
        // some bodies, and nothing that the engine has.
        if self.db.meter.residue() > self.budget.least_for_results().max(FREE_METADATA) {
            self.db.world.totals.evicted.fetch_add(self.db.meter.results(), Relaxed);
            self.replace_salsa_database();
        }
    }

    pub(crate) fn replace_salsa_database(&mut self) {
        self.db.cancel_readers();
        self.db = Db::lasting(self.db.world.clone());
    }

    /// Salsa's LRU counts results for each query, and not bytes. So the meter finds the most recent
    /// results that fit, and each query keeps as many as it has among them.
    fn evict_to(&mut self, target: usize) {
        let meter = Arc::clone(&self.db.meter);
        if meter.bytes() <= target {
            return;
        }
        self.db.cancel_readers();
        // This frees the results that newer ones replaced, which are no evictions.
        self.db.trigger_lru_eviction();
        let before = meter.results();
        let mut queries = Vec::new();
        for (query, _) in meter.holders() {
            if !queries.contains(&query) {
                queries.push(query);
            }
        }
        while meter.bytes() > target {
            let held = meter.results();
            let kept = meter.most_recent(target);
            for &query in &queries {
                let count = kept.iter().filter(|&&holder| holder == query).count();
                query.keep(&mut self.db, count);
            }
            self.db.trigger_lru_eviction();
            // What is left is on no LRU list, such as the result of a request that was cancelled.
            if meter.results() == held {
                self.replace_salsa_database();
                break;
            }
        }
        for query in queries {
            query.keep(&mut self.db, usize::MAX);
        }
        let evicted = before - meter.results();
        meter.add_residue(evicted * MEMO_BYTES);
        self.db.world.totals.evicted.fetch_add(evicted, Relaxed);
    }
}
