//! The nodes that go to disk together, such as those about some neighbouring functions.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::node::{Encoded, Node};
use crate::{Encoder, Key, Revision, Usage};

#[derive(Clone)]
pub(super) struct Page<K> {
    /// Boxed, so that the room to grow costs little.
    pub slots: Vec<Option<Box<Node<K>>>>,
    free: Vec<u32>,
    by_key: HashTable<u32>,
    pub usage: Usage,
}

impl<K> Default for Page<K> {
    fn default() -> Self {
        let usage = Usage::default();
        Page { slots: Vec::new(), free: Vec::new(), by_key: HashTable::new(), usage }
    }
}

impl<K: Key> Page<K> {
    pub fn find(&self, key: K) -> Option<u32> {
        let has_key = |&slot: &u32| self.node(slot).key == key;
        self.by_key.find(FxBuildHasher.hash_one(key), has_key).copied()
    }

    pub fn node(&self, slot: u32) -> &Node<K> {
        self.slots[slot as usize].as_deref().expect("no edge leads to a removed node")
    }

    pub fn node_mut(&mut self, slot: u32) -> &mut Node<K> {
        self.slots[slot as usize].as_deref_mut().expect("no edge leads to a removed node")
    }

    pub fn nodes(&self) -> impl Iterator<Item = (u32, &Node<K>)> {
        self.slots.iter().zip(0..).filter_map(|(node, slot)| Some((slot, node.as_deref()?)))
    }

    pub fn insert(&mut self, node: Node<K>) -> u32 {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() as u32 - 1
        });
        self.fill(slot, node);
        slot
    }

    fn fill(&mut self, slot: u32, node: Node<K>) {
        self.usage = self.usage + node.usage();
        self.slots[slot as usize] = Some(Box::new(node));
        let key_of = |slot: u32| self.slots[slot as usize].as_ref().map(|node| node.key);
        let hash = |&slot: &u32| key_of(slot).map_or(0, |key| FxBuildHasher.hash_one(key));
        self.by_key.insert_unique(hash(&slot), slot, hash);
    }

    pub fn remove(&mut self, slot: u32) {
        let Some(node) = self.slots[slot as usize].take() else { return };
        self.usage = self.usage - node.usage();
        self.free.push(slot);
        if let Ok(entry) =
            self.by_key.find_entry(FxBuildHasher.hash_one(node.key), |&it| it == slot)
        {
            entry.remove();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    /// Each slot, followed by its value's bytes. A value that cannot be encoded is left out, as if evicted.
    pub fn encode(&self, encoder: &Encoder<K>) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(self.usage.total() / 3);
        let mut buffer = Vec::new();
        for slot in &self.slots {
            let mut value = slot.as_ref().and_then(|node| node.stored.encoded());
            if value.is_none()
                && let Some(node) = slot
                && let Some(decoded) = &node.stored.value
            {
                buffer.clear();
                value = encoder(node.key, decoded, &mut buffer).then_some(&buffer[..]);
            }
            postcard::to_io(&(slot, value.map(<[u8]>::len)), &mut bytes).ok()?;
            bytes.extend_from_slice(value.unwrap_or_default());
        }
        Some(bytes)
    }

    pub fn decode(mut bytes: &[u8], slots: usize) -> Option<Page<K>> {
        let mut page = Page { by_key: HashTable::with_capacity(slots), ..Page::default() };
        page.slots.resize_with(slots, || None);
        for slot in 0..slots as u32 {
            let (node, value_len): (Option<Node<K>>, Option<usize>);
            ((node, value_len), bytes) = postcard::take_from_bytes(bytes).ok()?;
            let Some(mut node) = node else {
                page.free.push(slot);
                continue;
            };
            if let Some(len) = value_len {
                node.stored.value = Some(Arc::new(Encoded(bytes.split_off(..len)?.into())));
            }
            page.fill(slot, node);
        }
        Some(page)
    }

    /// Stands in for a page that could not be read, until whoever is at work has noticed.
    pub fn lost(slots: usize) -> Page<K> {
        let mut node = Node::new(K::UNUSED);
        // Nothing that read it can then be found to stand.
        node.changed_at = Revision(u32::MAX);
        node.interface_changed_at = node.changed_at;
        Page { slots: vec![Some(Box::new(node)); slots], ..Page::default() }
    }
}
