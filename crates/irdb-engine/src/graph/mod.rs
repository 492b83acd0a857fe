//! The dependency graph: a node for each key, with its edges in both directions.
//!
//! If a node is clean, so is all that it read. A change to an input keeps that true by marking every
//! node above it as dirty, which costs no computation. A dirty node is verified when it is next asked for.

mod values;

use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use slab::Slab;
use thin_vec::ThinVec;

use self::values::{Stored, Values};
use crate::session::SessionId;
use crate::{Key, Revision, Usage};

/// What the allocator and the tables add to each node. The budget's tests hold this to the allocator's count.
const NODE_OVERHEAD: usize = 48;
/// An edge is kept at both its ends, and one list has room to grow.
const EDGE_BYTES: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// Something below it has changed, or it was never computed.
    Dirty,
    /// Its list of needs is up to date, and its result may not be.
    Planned,
    Clean,
}

#[derive(Clone)]
pub(crate) struct Node<K> {
    pub key: K,
    pub state: State,
    /// Whether it must run again, whatever its reads say.
    pub is_outdated: bool,
    /// Who is working on it.
    pub owner: Option<SessionId>,
    pub verified_at: Revision,
    pub changed_at: Revision,
    pub interface_changed_at: Revision,
    pub cycle: Option<CycleId>,
    pub stored: Stored,
    pub reads: Edges,
    readers: ThinVec<NodeId>,
}

/// The strongly connected component that a node was last solved in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CycleId {
    pub leader: NodeId,
    pub len: std::num::NonZeroU32,
}

/// What a node read to list its needs, those needs, and what it read to compute its result.
#[derive(Clone, Default)]
pub(crate) struct Edges {
    all: Box<[NodeId]>,
    needs_start: u32,
    needs_end: u32,
}

impl Edges {
    pub fn new(planning: &[NodeId], needs: &[NodeId], computing: &[NodeId]) -> Edges {
        Edges {
            all: [planning, needs, computing].concat().into(),
            needs_start: planning.len() as u32,
            needs_end: (planning.len() + needs.len()) as u32,
        }
    }

    pub fn planning(&self) -> &[NodeId] {
        &self.all[..self.needs_start as usize]
    }

    pub fn needs(&self) -> &[NodeId] {
        &self.all[self.needs_start as usize..self.needs_end as usize]
    }

    pub fn computing(&self) -> &[NodeId] {
        &self.all[self.needs_end as usize..]
    }
}

#[derive(Clone)]
pub(crate) struct Graph<K> {
    /// Boxed, so that growing the table does not double the memory for a moment.
    nodes: Slab<Box<Node<K>>>,
    by_key: HashTable<NodeId>,
    edges: usize,
    pub revision: Revision,
    pub values: Values,
    /// The node that each blocked session waits for.
    pub waiting: FxHashMap<SessionId, NodeId>,
}

impl<K> Default for Graph<K> {
    fn default() -> Self {
        Graph {
            nodes: Slab::new(),
            by_key: HashTable::new(),
            edges: 0,
            revision: Revision::default(),
            values: Values::default(),
            waiting: FxHashMap::default(),
        }
    }
}

impl<K> Index<NodeId> for Graph<K> {
    type Output = Node<K>;

    fn index(&self, id: NodeId) -> &Node<K> {
        &self.nodes[id.0 as usize]
    }
}

impl<K> IndexMut<NodeId> for Graph<K> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node<K> {
        &mut self.nodes[id.0 as usize]
    }
}

impl<K: Key> Graph<K> {
    fn find(&self, key: K) -> Option<NodeId> {
        self.by_key.find(FxBuildHasher.hash_one(key), |&id| self[id].key == key).copied()
    }

    pub fn intern(&mut self, key: K) -> NodeId {
        if let Some(id) = self.find(key) {
            return id;
        }
        let id = NodeId(self.nodes.insert(Box::new(Node {
            key,
            state: if key.is_input() { State::Clean } else { State::Dirty },
            is_outdated: true,
            owner: None,
            verified_at: Revision::default(),
            changed_at: Revision::default(),
            interface_changed_at: Revision::default(),
            cycle: None,
            stored: Stored::default(),
            reads: Edges::default(),
            readers: ThinVec::new(),
        })) as u32);
        let hash = |id: &NodeId| FxBuildHasher.hash_one(self.nodes[id.0 as usize].key);
        self.by_key.insert_unique(hash(&id), id, hash);
        id
    }

    /// Replaces a node's reads, and the edges that lead back to it.
    pub fn set_reads(&mut self, id: NodeId, new: Edges) {
        let old = std::mem::take(&mut self[id].reads).all;
        // Mostly the new list only extends the old one.
        let same = old.iter().zip(&new.all).take_while(|(old, new)| old == new).count();
        let mut balance = FxHashMap::<NodeId, usize>::default();
        for &read in &old[same..] {
            *balance.entry(read).or_default() += 1;
        }
        for &read in &new.all[same..] {
            match balance.get_mut(&read) {
                Some(count) if *count > 0 => *count -= 1,
                _ => self[read].readers.push(id),
            }
        }
        for (read, count) in balance {
            for _ in 0..count {
                let readers = &mut self[read].readers;
                if let Some(nth) = readers.iter().rposition(|&reader| reader == id) {
                    readers.swap_remove(nth);
                }
            }
        }
        self.edges = self.edges + new.all.len() - old.len();
        self[id].reads = new;
    }

    pub fn invalidate(&mut self, inputs: &[K]) -> Vec<K> {
        self.revision.0 += 1;
        let changed: Vec<NodeId> = inputs.iter().filter_map(|&key| self.find(key)).collect();
        for &id in &changed {
            self[id].changed_at = self.revision;
        }
        self.dirty_readers(changed)
    }

    /// Marks all that lies above some nodes, and returns those of them that were clean.
    pub fn dirty_readers(&mut self, mut pending: Vec<NodeId>) -> Vec<K> {
        let mut dirtied = Vec::new();
        while let Some(id) = pending.pop() {
            for nth in 0..self[id].readers.len() {
                let reader = self[id].readers[nth];
                if std::mem::replace(&mut self[reader].state, State::Dirty) == State::Clean {
                    dirtied.push(self[reader].key);
                    pending.push(reader);
                }
            }
        }
        dirtied
    }

    pub fn remove(&mut self, is_gone: impl Fn(K) -> bool) -> Vec<K> {
        self.revision.0 += 1;
        let found = self.nodes.iter().filter(|(_, node)| is_gone(node.key));
        let gone: Vec<NodeId> = found.map(|(nth, _)| NodeId(nth as u32)).collect();
        let dirtied = self.dirty_readers(gone.clone());

        // A reader cannot be verified against a node that is gone, so it loses all its edges too.
        let mut cut: FxHashSet<NodeId> = gone.iter().copied().collect();
        for &id in &gone {
            cut.extend(&self[id].readers);
        }
        let mut read = FxHashSet::default();
        for &id in &cut {
            self[id].is_outdated = true;
            let reads = std::mem::take(&mut self[id].reads).all;
            self.edges -= reads.len();
            read.extend(reads);
        }
        let mut unused = Vec::new();
        for id in read {
            let node = &mut self[id];
            node.readers.retain(|reader| !cut.contains(reader));
            if node.key.is_input() && node.readers.is_empty() && !is_gone(node.key) {
                unused.push(id);
            }
        }
        for id in gone.into_iter().chain(unused) {
            let node = self.nodes.remove(id.0 as usize);
            self.values.forget(id, &node.stored);
            let hash = FxBuildHasher.hash_one(node.key);
            if let Ok(entry) = self.by_key.find_entry(hash, |&other| other == id) {
                entry.remove();
            }
        }
        dirtied
    }

    pub fn without_claims(&self) -> Self {
        let mut copy = self.clone();
        copy.waiting.clear();
        let claimed = copy.nodes.iter_mut().filter_map(|(nth, node)| {
            node.owner.take().filter(|_| node.state != State::Clean).map(|_| NodeId(nth as u32))
        });
        let claimed = claimed.collect();
        copy.dirty_readers(claimed);
        copy
    }

    pub fn usage(&self) -> Usage {
        let nodes = self.nodes.len() * (size_of::<Node<K>>() + NODE_OVERHEAD);
        Usage {
            value_bytes: self.values.evictable_bytes,
            metadata_bytes: nodes + self.edges * EDGE_BYTES + self.values.pinned_bytes,
        }
    }
}
