//! The table of pages. A page that is on disk is read when one of its nodes is touched.

use std::cell::{Cell, OnceCell};
use std::ops::{Index, IndexMut};

use irdb_cache::{Allowance, Blob};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::node::{Node, NodeId, State};
use super::page::Page;
use crate::{Disk, Key, PageKey, Revision, Usage};

/// So many of the latest pages stay, however large they are.
const LEAST_PAGES: usize = 8;
/// Pages are encoded and written in batches of about this many bytes.
const BATCH_BYTES: usize = 2 << 20;

/// A page's copy on disk, with enough about it that most checks need not read it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Written {
    blob: Blob,
    slots: u32,
    is_clean: bool,
    changed_at: Revision,
}

#[derive(Clone)]
struct Frame<K> {
    key: PageKey,
    page: OnceCell<Box<Page<K>>>,
    written: Option<Written>,
    is_modified: bool,
    last_use: Cell<u64>,
}

/// Where every page is on disk, by its number.
#[derive(Serialize, Deserialize)]
pub(crate) struct PageList(Vec<Option<(PageKey, Written)>>);

impl PageList {
    pub fn blobs(&self) -> impl Iterator<Item = Blob> {
        self.0.iter().flatten().map(|(_, written)| written.blob)
    }
}

#[derive(Clone)]
pub(crate) struct Pages<K> {
    frames: Vec<Option<Frame<K>>>,
    free: Vec<u32>,
    by_key: FxHashMap<PageKey, u32>,
    pub disk: Option<Disk<K>>,
    /// Of the pages in memory.
    usage: Cell<Usage>,
    written_bytes: usize,
    pub capacity: usize,
    /// What was left after the last page-out, with room to grow. It keeps the next from coming at once.
    floor: usize,
    allowance: Cell<Allowance>,
    clock: Cell<u64>,
    is_lost: Cell<bool>,
    /// Whether anything differs from the last [`PageList`].
    pub is_modified: bool,
    /// How many values have gone to disk since this was last taken.
    pub evicted: usize,
}

impl<K: Key> Pages<K> {
    pub fn new(disk: Option<Disk<K>>) -> Self {
        Pages {
            frames: Vec::new(),
            free: Vec::new(),
            by_key: FxHashMap::default(),
            disk,
            usage: Cell::default(),
            written_bytes: 0,
            capacity: usize::MAX,
            floor: 0,
            allowance: Cell::default(),
            clock: Cell::new(0),
            is_lost: Cell::new(false),
            is_modified: false,
            evicted: 0,
        }
    }

    pub fn resume(disk: Disk<K>, list: PageList) -> Self {
        let mut pages = Pages::new(Some(disk));
        for (entry, number) in list.0.into_iter().zip(0..) {
            pages.frames.push(entry.map(|(key, written)| Frame {
                key,
                page: OnceCell::new(),
                written: Some(written),
                is_modified: false,
                last_use: Cell::new(0),
            }));
            if let Some((key, written)) = entry {
                pages.by_key.insert(key, number);
                pages.written_bytes += written.blob.len;
            } else {
                pages.free.push(number);
            }
        }
        pages
    }

    /// Whether a page could not be read. No result is to be trusted from then on.
    pub fn is_lost(&self) -> bool {
        self.is_lost.get()
    }

    pub fn usage(&self) -> Usage {
        self.usage.get()
    }

    pub fn tick(&self) -> u64 {
        self.clock.update(|now| now + 1);
        self.clock.get()
    }

    fn frame(&self, number: u32) -> &Frame<K> {
        self.frames[number as usize].as_ref().expect("no edge leads to a removed page")
    }

    fn frame_mut(&mut self, number: u32) -> &mut Frame<K> {
        self.frames[number as usize].as_mut().expect("no edge leads to a removed page")
    }

    fn page(&self, number: u32) -> &Page<K> {
        let frame = self.frame(number);
        frame.last_use.set(self.clock.get());
        frame.page.get_or_init(|| self.read(frame.written))
    }

    #[cold]
    fn read(&self, written: Option<Written>) -> Box<Page<K>> {
        let Some((written, disk)) = written.zip(self.disk.as_ref()) else { return Box::default() };
        let slots = written.slots as usize;
        let page = disk.storage.read(written.blob).and_then(|bytes| Page::decode(&bytes, slots));
        let Some(page) = page else {
            self.is_lost.set(true);
            return Box::new(Page::lost(slots));
        };
        self.tick();
        self.usage.update(|usage| usage + page.usage);
        let mut allowance = self.allowance.get();
        allowance.note_read(written.blob.len, self.written_bytes);
        self.allowance.set(allowance);
        Box::new(page)
    }

    /// For a change that need not reach the disk.
    fn loaded(&mut self, number: u32) -> &mut Page<K> {
        self.page(number);
        self.frame_mut(number).page.get_mut().expect("it has just been read")
    }

    fn modified(&mut self, number: u32) -> &mut Page<K> {
        self.is_modified = true;
        self.frame_mut(number).is_modified = true;
        self.loaded(number)
    }

    /// For a change that need not reach the disk, and that leaves the node's size alone.
    pub fn touch(&mut self, id: NodeId) -> &mut Node<K> {
        self.loaded(id.page).node_mut(id.slot)
    }

    /// For a change to a node's value or reads.
    pub fn resize<T>(&mut self, id: NodeId, change: impl FnOnce(&mut Node<K>) -> T) -> T {
        self.resize_page(id.page, |page| {
            let node = page.node_mut(id.slot);
            let before = node.usage();
            let result = change(node);
            let after = node.usage();
            page.usage = page.usage + after - before;
            result
        })
    }

    fn resize_page<T>(&mut self, number: u32, change: impl FnOnce(&mut Page<K>) -> T) -> T {
        let page = self.modified(number);
        let before = page.usage;
        let result = change(page);
        let after = page.usage;
        self.usage.update(|usage| usage + after - before);
        result
    }

    pub fn find(&self, key: K) -> Option<NodeId> {
        let page = *self.by_key.get(&key.page())?;
        Some(NodeId { page, slot: self.page(page).find(key)? })
    }

    pub fn intern(&mut self, key: K) -> NodeId {
        if let Some(id) = self.find(key) {
            return id;
        }
        let page = *self.by_key.entry(key.page()).or_insert_with(|| {
            let number = self.free.pop().unwrap_or_else(|| {
                self.frames.push(None);
                self.frames.len() as u32 - 1
            });
            self.frames[number as usize] = Some(Frame {
                key: key.page(),
                page: OnceCell::new(),
                written: None,
                is_modified: true,
                last_use: Cell::new(0),
            });
            number
        });
        NodeId { page, slot: self.resize_page(page, |page| page.insert(Node::new(key))) }
    }

    pub fn remove(&mut self, id: NodeId) {
        self.resize_page(id.page, |page| page.remove(id.slot));
        if self.page(id.page).is_empty()
            && !self.is_lost()
            && let Some(frame) = self.frames[id.page as usize].take()
        {
            self.written_bytes -= frame.written.map_or(0, |written| written.blob.len);
            self.by_key.remove(&frame.key);
            self.free.push(id.page);
        }
    }

    fn numbered(&self) -> impl Iterator<Item = (u32, &Frame<K>)> {
        self.frames.iter().zip(0..).filter_map(|(frame, number)| Some((number, frame.as_ref()?)))
    }

    /// The nodes of the pages that pass a test.
    pub fn nodes_in(
        &self,
        is_wanted: impl Fn(PageKey) -> bool,
    ) -> impl Iterator<Item = (NodeId, &Node<K>)> {
        let wanted = self.numbered().filter(move |(_, frame)| is_wanted(frame.key));
        wanted.flat_map(|(number, _)| nodes_of(number, self.page(number)))
    }

    fn in_memory(&self) -> impl Iterator<Item = (u32, &Page<K>)> {
        self.numbered().filter_map(|(number, frame)| Some((number, &**frame.page.get()?)))
    }

    pub fn nodes_in_memory(&self) -> impl Iterator<Item = (NodeId, &Node<K>)> {
        self.in_memory().flat_map(|(number, page)| nodes_of(number, page))
    }

    /// The nodes in memory whose values are worth evicting.
    pub fn evictable(&self) -> impl Iterator<Item = (NodeId, &Node<K>)> {
        let pages = self.in_memory().filter(|(_, page)| page.usage.value_bytes > 0);
        let nodes = pages.flat_map(|(number, page)| nodes_of(number, page));
        nodes.filter(|(_, node)| node.usage().value_bytes > 0)
    }

    pub fn is_program_wide(&self, id: NodeId) -> bool {
        self.frame(id.page).key.is_program_wide
    }

    fn on_disk_only(&self, id: NodeId) -> Option<Written> {
        let frame = self.frame(id.page);
        frame.written.filter(|_| frame.page.get().is_none())
    }

    pub fn is_clean(&self, id: NodeId) -> bool {
        self.on_disk_only(id).is_some_and(|page| page.is_clean) || self[id].state == State::Clean
    }

    /// Whether a node is up to date, and has not changed after a revision.
    pub fn stands_since(&self, id: NodeId, since: Revision) -> bool {
        self.on_disk_only(id).is_some_and(|page| page.is_clean && page.changed_at <= since)
            || self[id].state == State::Clean && self[id].changed_at <= since
    }

    pub fn reset_allowance(&mut self) {
        self.allowance.take();
        self.floor = 0;
    }

    /// Moves the least recently used pages to disk, if there is one and they do not fit.
    #[inline]
    pub fn make_room(&mut self) {
        if self.usage.get().total() > self.capacity.max(self.floor) && self.disk.is_some() {
            self.page_out();
        }
    }

    fn page_out(&mut self) {
        let room = self.allowance.get().room(self.capacity);
        let mut oldest_first = Vec::new();
        for (number, frame) in self.numbered() {
            // A result about the whole program may have no encoding, and is slow to make.
            if frame.page.get().is_some() && !frame.key.is_program_wide {
                oldest_first.push((frame.last_use.get(), number));
            }
        }
        oldest_first.sort_unstable();
        oldest_first.truncate(oldest_first.len().saturating_sub(LEAST_PAGES));

        let mut excess = self.usage().total().saturating_sub(room / 4 * 3);
        let mut leaving = Vec::new();
        for (_, number) in oldest_first {
            let page = self.page(number);
            if excess > 0 && page.nodes().all(|(_, node)| node.owner.is_none()) {
                excess = excess.saturating_sub(page.usage.total());
                leaving.push(number);
            }
        }
        self.write(&leaving);
        for number in leaving {
            let frame = self.frame_mut(number);
            // One that could not be written stays.
            if !frame.is_modified
                && let Some(page) = frame.page.take()
            {
                self.evicted += page.nodes().filter(|(_, it)| it.stored.value.is_some()).count();
                self.usage.update(|usage| usage - page.usage);
            }
        }
        self.floor = room.max(self.usage().total() / 4 * 5);
    }

    /// Writes those of some pages that differ from their copies. Returns whether all could be.
    fn write(&mut self, numbers: &[u32]) -> bool {
        let Some(disk) = self.disk.clone().filter(|_| !self.is_lost()) else { return false };
        let mut numbers = numbers.to_vec();
        numbers.retain(|&number| self.frame(number).is_modified);
        let mut rest = &numbers[..];
        while !rest.is_empty() {
            let mut contents = Vec::new();
            let mut bytes = 0;
            while bytes < BATCH_BYTES
                && let Some(&number) = rest.get(contents.len())
            {
                let Some(encoded) = self.page(number).encode(&disk.encoder) else { return false };
                bytes += encoded.len();
                contents.push(encoded);
            }
            let batch;
            (batch, rest) = rest.split_at(contents.len());
            let old = batch.iter().filter_map(|&number| Some(self.frame(number).written?.blob));
            let old: Vec<_> = old.collect();
            let Some(blobs) = disk.storage.write(&contents, &old) else { return false };
            self.written_bytes += bytes;
            self.written_bytes -= old.iter().map(|blob| blob.len).sum::<usize>();
            for (&number, blob) in batch.iter().zip(blobs) {
                let page = self.page(number);
                let written = Written {
                    blob,
                    slots: page.slots.len() as u32,
                    is_clean: page.nodes().all(|(_, node)| node.state == State::Clean),
                    changed_at: page.nodes().map(|it| it.1.changed_at).max().unwrap_or_default(),
                };
                let frame = self.frame_mut(number);
                (frame.written, frame.is_modified) = (Some(written), false);
            }
        }
        true
    }

    /// Writes every page, and leaves those in memory there.
    pub fn save(&mut self) -> Option<PageList> {
        let numbers: Vec<u32> = self.numbered().map(|(number, _)| number).collect();
        if !self.write(&numbers) {
            return None;
        }
        self.is_modified = false;
        let entry =
            |frame: &Option<Frame<K>>| frame.as_ref().and_then(|it| Some((it.key, it.written?)));
        Some(PageList(self.frames.iter().map(entry).collect()))
    }
}

fn nodes_of<K: Key>(number: u32, page: &Page<K>) -> impl Iterator<Item = (NodeId, &Node<K>)> {
    page.nodes().map(move |(slot, node)| (NodeId { page: number, slot }, node))
}

impl<K: Key> Index<NodeId> for Pages<K> {
    type Output = Node<K>;

    fn index(&self, id: NodeId) -> &Node<K> {
        self.page(id.page).node(id.slot)
    }
}

/// A node's value and reads are changed through [`Pages::resize`].
impl<K: Key> IndexMut<NodeId> for Pages<K> {
    fn index_mut(&mut self, id: NodeId) -> &mut Node<K> {
        self.modified(id.page).node_mut(id.slot)
    }
}
