//! The values of results: whether a new one differs from the old, and which to evict.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Graph, NodeId, State};
use crate::{Equality, Key, Output, Value};

/// Evicting a value this small would free less than its node takes.
const MAX_PINNED_BYTES: usize = 96;

/// A node's value, and what stays of it after an eviction.
#[derive(Clone, Default)]
pub(crate) struct Stored {
    pub value: Option<Value>,
    bytes: usize,
    last_use: u64,
    fingerprint: u64,
    interface: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Values {
    evictable: FxHashSet<NodeId>,
    pub evictable_bytes: usize,
    pub pinned_bytes: usize,
    clock: u64,
    /// The bytes of evicted values that were computed again since the last eviction was due.
    recomputed: usize,
    /// The most that this has been.
    working_set: usize,
}

impl Values {
    pub fn is_over(&self, capacity: usize) -> bool {
        self.evictable_bytes > self.room(capacity)
    }

    fn room(&self, capacity: usize) -> usize {
        capacity.max(2 * self.working_set.max(self.recomputed))
    }

    pub fn reset_working_set(&mut self) {
        self.recomputed = 0;
        self.working_set = 0;
    }

    /// Takes a value out of the counts.
    pub fn forget(&mut self, id: NodeId, stored: &Stored) {
        if self.evictable.remove(&id) {
            self.evictable_bytes -= stored.bytes;
        } else if stored.value.is_some() {
            self.pinned_bytes -= stored.bytes;
        }
    }
}

impl<K: Key> Graph<K> {
    /// The value, if it is up to date and in memory.
    pub fn use_value(&mut self, id: NodeId) -> Option<Value> {
        self.values.clock += 1;
        let now = self.values.clock;
        let node = &mut self[id];
        let value = node.stored.value.as_ref().filter(|_| node.state == State::Clean)?;
        node.stored.last_use = now;
        Some(Arc::clone(value))
    }

    /// Takes in a node's new result, and notes whether it differs from the old one.
    pub fn store(&mut self, id: NodeId, Output { value, bytes, equality }: Output) {
        let old = std::mem::take(&mut self[id].stored);
        self.values.forget(id, &old);
        let is_new = old.last_use == 0;
        if !is_new && old.value.is_none() {
            self.values.recomputed += bytes;
        }
        if bytes > MAX_PINNED_BYTES {
            self.values.evictable.insert(id);
            self.values.evictable_bytes += bytes;
        } else {
            self.values.pinned_bytes += bytes;
        }

        self.values.clock += 1;
        let mut new = Stored { value: None, bytes, last_use: self.values.clock, ..old };
        let (differs, interface_differs) = match equality {
            Equality::Fingerprints { whole, interface } => {
                (new.fingerprint, new.interface) = (whole, interface);
                (whole != old.fingerprint, interface != old.interface)
            }
            Equality::Comparison(is_same) => {
                let differs = !old.value.is_some_and(|old| is_same(&old, &value));
                (differs, differs)
            }
        };
        new.value = Some(value);

        let now = self.revision;
        let node = &mut self[id];
        node.stored = new;
        // A clean node was computed only because its value had been evicted.
        if node.state != State::Clean && (is_new || differs) {
            node.changed_at = now;
        }
        if node.state != State::Clean && (is_new || interface_differs) {
            node.interface_changed_at = now;
        }
    }

    /// Returns the values, so that they can be dropped once the lock is free.
    pub fn evict(&mut self, capacity: usize) -> Vec<Value> {
        let recomputed = std::mem::take(&mut self.values.recomputed);
        self.values.working_set = self.values.working_set.max(recomputed);
        let mut evicted = Vec::new();
        if !self.values.is_over(capacity) {
            return evicted;
        }
        // Going below the limit keeps the next query from starting another eviction.
        let target = self.values.room(capacity) / 4 * 3;
        let mut oldest_first: Vec<NodeId> = self.values.evictable.iter().copied().collect();
        oldest_first.sort_by_cached_key(|&id| self[id].stored.last_use);
        for id in oldest_first {
            if self.values.evictable_bytes <= target {
                break;
            }
            self.values.evictable.remove(&id);
            self.values.evictable_bytes -= self[id].stored.bytes;
            evicted.extend(self[id].stored.value.take());
        }
        evicted
    }
}
