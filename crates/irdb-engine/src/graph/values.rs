//! The values of results: whether a new one differs from the old, and which to evict.

use std::sync::Arc;

use super::{Graph, NodeId, State};
use crate::{Equality, Key, Output, Rules, Value};

/// How much one request needs, going by what had to be computed again.
#[derive(Clone, Copy, Default)]
pub(crate) struct WorkingSet {
    /// The bytes of evicted values that were computed again since the last eviction was due.
    recomputed: usize,
    /// The most that this has been.
    peak: usize,
}

impl WorkingSet {
    fn room(self, capacity: usize) -> usize {
        capacity.max(2 * self.peak.max(self.recomputed))
    }
}

impl<K: Key> Graph<K> {
    /// The value, if it is up to date and at hand.
    pub fn use_value(&mut self, id: NodeId, rules: &impl Rules<K>) -> Option<Value> {
        let now = self.pages.tick();
        let verifies = self.pages.disk.as_ref().is_some_and(|disk| disk.verifies);
        let node = self.pages.touch(id);
        if node.state != State::Clean {
            return None;
        }
        if let Some(bytes) = node.stored.encoded() {
            node.stored.value = Some(rules.decode(node.key, bytes).filter(|_| !verifies)?);
        }
        node.stored.last_use = now;
        node.stored.value.as_ref().map(Arc::clone)
    }

    /// Takes in a node's new result, and notes whether it differs from the old one.
    pub fn store(&mut self, id: NodeId, Output { value, bytes, equality }: Output) {
        let (node, disk) = (&self[id], &self.pages.disk);
        let old = &node.stored;
        let is_new = old.bytes == 0;
        // A clean node was computed only because its value was not at hand.
        let is_clean = node.state == State::Clean;
        let has_same_encoding = || {
            let (encoded, mut buffer) = (old.encoded()?, Vec::new());
            Some((disk.as_ref()?.encoder)(node.key, &value, &mut buffer) && buffer == encoded)
        };
        let (differs, interface_differs) = match equality {
            Equality::Fingerprints { whole, interface } => {
                (whole != old.fingerprint, interface != old.interface)
            }
            Equality::Comparison(is_same) => {
                let is_equal = || old.value.as_ref().is_some_and(|old| is_same(old, &value));
                let differs = !has_same_encoding().unwrap_or_else(is_equal);
                (differs, differs)
            }
        };
        let is_mismatch = is_clean && differs && old.encoded().is_some();
        if !is_new && old.value.is_none() {
            self.working_set.recomputed += bytes;
        }
        self.mismatches += usize::from(is_mismatch);

        let (revision, now) = (self.revision, self.pages.tick());
        self.pages.resize(id, |node| {
            let stored = &mut node.stored;
            stored.value = Some(value);
            stored.bytes = bytes.clamp(1, u32::MAX as usize) as u32;
            stored.last_use = now;
            if let Equality::Fingerprints { whole, interface } = equality {
                (stored.fingerprint, stored.interface) = (whole, interface);
            }
            if !is_clean && (is_new || differs) {
                node.changed_at = revision;
            }
            if !is_clean && (is_new || interface_differs) {
                node.interface_changed_at = revision;
            }
        });
    }

    /// With a disk, whole pages make room instead, as soon as it is needed.
    pub fn is_over(&self, capacity: usize) -> bool {
        self.pages.disk.is_none()
            && self.pages.usage().value_bytes > self.working_set.room(capacity)
    }

    /// Returns the values, so that they can be dropped once the lock is free.
    pub fn evict(&mut self, capacity: usize) -> Vec<Value> {
        let WorkingSet { recomputed, peak } = self.working_set;
        self.working_set = WorkingSet { recomputed: 0, peak: peak.max(recomputed) };
        let mut evicted = Vec::new();
        if !self.is_over(capacity) {
            return evicted;
        }
        // Going below the limit keeps the next query from starting another eviction.
        let target = self.working_set.room(capacity) / 4 * 3;
        let evictable = self.pages.evictable();
        let mut oldest_first: Vec<_> = evictable.map(|(id, it)| (it.stored.last_use, id)).collect();
        oldest_first.sort_unstable();
        for (_, id) in oldest_first {
            if self.pages.usage().value_bytes <= target {
                break;
            }
            evicted.extend(self.pages.resize(id, |node| node.stored.value.take()));
        }
        evicted
    }
}
