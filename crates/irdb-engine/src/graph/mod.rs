//! The dependency graph: a node for each key, with its edges in both directions.
//!
//! If a node is clean, so is all that it read. A change to an input keeps that true by marking every
//! node above it as dirty, which costs no computation. A dirty node is verified when it is next asked for.

mod node;
mod page;
mod pages;
mod values;

use std::ops::{Index, IndexMut};

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::node::{CycleId, Edges, Node, NodeId, State};
pub(crate) use self::pages::{PageList, Pages};
use self::values::WorkingSet;
use crate::session::SessionId;
use crate::{Key, Revision};

#[derive(Clone)]
pub(crate) struct Graph<K> {
    pub pages: Pages<K>,
    pub revision: Revision,
    pub working_set: WorkingSet,
    /// The node that each blocked session waits for.
    pub waiting: FxHashMap<SessionId, NodeId>,
    /// The dirty nodes whose program-wide readers have not been marked yet.
    pub frontier: Vec<NodeId>,
    /// How many values from disk were computed again, and came out otherwise.
    pub mismatches: usize,
}

impl<K: Key> Index<NodeId> for Graph<K> {
    type Output = Node<K>;

    fn index(&self, id: NodeId) -> &Node<K> {
        &self.pages[id]
    }
}

impl<K: Key> IndexMut<NodeId> for Graph<K> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node<K> {
        &mut self.pages[id]
    }
}

/// How far a change is passed on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    All,
    /// Not from a result to a program-wide one. Such results make up the [`Graph::frontier`].
    ToFrontier,
}

impl<K: Key> Graph<K> {
    pub fn new(pages: Pages<K>, revision: Revision) -> Self {
        Graph {
            pages,
            revision,
            working_set: WorkingSet::default(),
            waiting: FxHashMap::default(),
            frontier: Vec::new(),
            mismatches: 0,
        }
    }

    /// One with the same disk and budget, and no results.
    pub fn emptied(&self) -> Self {
        let mut pages = Pages::new(self.pages.disk.clone());
        pages.capacity = self.pages.capacity;
        Graph::new(pages, self.revision)
    }

    /// Replaces a node's reads, and the edges that lead back to it.
    pub fn set_reads(&mut self, id: NodeId, new: Edges) {
        let old = self.pages.resize(id, |node| std::mem::take(&mut node.reads)).all;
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
            self.pages.make_room();
        }
        for (read, count) in balance {
            for _ in 0..count {
                let readers = &mut self[read].readers;
                if let Some(nth) = readers.iter().rposition(|&reader| reader == id) {
                    readers.swap_remove(nth);
                }
            }
        }
        self.pages.resize(id, |node| node.reads = new);
    }

    pub fn invalidate(&mut self, inputs: &[K], reach: Reach) -> Vec<K> {
        self.revision.0 += 1;
        let mut changed = Vec::new();
        for &key in inputs {
            if let Some(id) = self.pages.find(key) {
                self[id].changed_at = self.revision;
                changed.push(id);
            }
            self.pages.make_room();
        }
        self.dirty_readers(changed, reach)
    }

    /// Passes a change on from the nodes of the frontier, except those that have been found to stand.
    pub fn cross_frontier(&mut self) -> Vec<K> {
        let before = Revision(self.revision.0 - 1);
        let mut changed = std::mem::take(&mut self.frontier);
        changed.retain(|&id| !self.pages.stands_since(id, before));
        self.revision.0 += 1;
        self.dirty_readers(changed, Reach::All)
    }

    /// Marks what lies above some nodes, and returns those of them that were clean.
    pub fn dirty_readers(&mut self, mut pending: Vec<NodeId>, reach: Reach) -> Vec<K> {
        let mut dirtied = Vec::new();
        while let Some(id) = pending.pop().filter(|_| !self.pages.is_lost()) {
            let may_stop = reach == Reach::ToFrontier
                && !self[id].key.is_input()
                && !self.pages.is_program_wide(id);
            for nth in 0..self[id].readers.len() {
                let reader = self[id].readers[nth];
                if may_stop && self.pages.is_program_wide(reader) && self.pages.is_clean(reader) {
                    self.frontier.push(id);
                } else if self[reader].state != State::Dirty
                    && std::mem::replace(&mut self[reader].state, State::Dirty) == State::Clean
                {
                    dirtied.push(self[reader].key);
                    pending.push(reader);
                }
            }
            self.pages.make_room();
        }
        dirtied
    }

    pub fn remove(&mut self, scopes: &FxHashSet<u32>, is_gone: impl Fn(K) -> bool) -> Vec<K> {
        self.revision.0 += 1;
        let found = self.pages.nodes_in(|page| scopes.contains(&page.scope));
        let gone: Vec<NodeId> = found.filter(|it| is_gone(it.1.key)).map(|it| it.0).collect();
        let dirtied = self.dirty_readers(gone.clone(), Reach::All);

        // A reader cannot be verified against a node that is gone, so it loses all its edges too.
        let mut cut: FxHashSet<NodeId> = gone.iter().copied().collect();
        for &id in &gone {
            cut.extend(&self[id].readers);
        }
        let mut read = FxHashSet::default();
        for &id in &cut {
            self[id].is_outdated = true;
            read.extend(self.pages.resize(id, |node| std::mem::take(&mut node.reads)).all);
        }
        let mut read = Vec::from_iter(read);
        // Each page is then read once.
        read.sort_unstable();
        let mut unused = Vec::new();
        for id in read {
            let node = &mut self[id];
            node.readers.retain(|reader| !cut.contains(reader));
            if node.key.is_input() && node.readers.is_empty() && !is_gone(node.key) {
                unused.push(id);
            }
            self.pages.make_room();
        }
        for id in gone.into_iter().chain(unused) {
            self.pages.remove(id);
        }
        dirtied
    }

    pub fn without_claims(&self) -> Self {
        let mut copy = self.clone();
        copy.waiting.clear();
        let claimed = self.pages.nodes_in_memory().filter(|(_, node)| node.owner.is_some());
        let mut unfinished = Vec::new();
        for (id, node) in claimed {
            copy[id].owner = None;
            unfinished.extend((node.state != State::Clean).then_some(id));
        }
        copy.dirty_readers(unfinished, Reach::All);
        copy
    }
}
