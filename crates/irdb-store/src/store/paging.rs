//! Keeps indexes in the cache, and the most recently used of them in memory too.

use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use hashlink::LinkedHashMap;
use irdb_cache::{Allowance, Blob, Stamp, Storage};
use irdb_ir::{Framing, Piece, Symbol};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use slotmap::SlotMap;
use xxhash_rust::xxh3::Xxh3Default;

use super::entry::{Entry, Header, Index};
use super::{Content, File, Segment, Store, Text};
use crate::ids::{ProgramId, SegmentKey};
use crate::{Disk, FileId, Result};

/// So many of the latest indexes stay, however large they are.
const LEAST_FILES: usize = 4;

pub struct Pager {
    storage: Arc<Storage>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    /// By address, with their sizes. The latest is last.
    files: LinkedHashMap<usize, (Arc<File>, usize)>,
    bytes: usize,
    capacity: usize,
    allowance: Allowance,
    /// How many indexes have been read back, and their bytes.
    reads: usize,
    bytes_read: usize,
}

/// An index in the cache.
pub(super) struct Paged {
    record: Record,
    disk: OnceLock<Arc<Disk>>,
    loaded: Mutex<Weak<File>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    header: Header,
    blob: Blob,
    /// The file on disk just before it was read, if that is sure to differ after a write.
    stamp: Option<Stamp>,
    text_hash: u64,
    /// The keys of its segments, unless they are those that a first reading gives.
    keys: Option<(SlotMap<SegmentKey, ()>, Vec<SegmentKey>)>,
}

/// A file in a manifest.
#[derive(Serialize, Deserialize)]
pub struct SavedFile {
    pub id: FileId,
    /// From the program's root.
    pub name: String,
    language: String,
    record: Record,
}

impl SavedFile {
    pub fn blob(&self) -> Blob {
        self.record.blob
    }
}

/// A segment in a blob.
#[derive(Serialize, Deserialize)]
struct SavedSegment<P> {
    piece: P,
    #[serde(with = "postcard::fixint::le")]
    hash: u64,
    newlines: u32,
    tail: u32,
}

impl Paged {
    fn new(record: Record) -> Paged {
        Paged { record, disk: OnceLock::new(), loaded: Mutex::default() }
    }

    pub fn header(&self) -> &Header {
        &self.record.header
    }

    pub fn disk(&self, entry: &Entry) -> Arc<Disk> {
        let path = entry.path.as_deref().unwrap_or(Path::new(""));
        let open =
            || Disk::open(&entry.name, path).unwrap_or_else(|_| Disk::gone(&entry.name, path));
        Arc::clone(self.disk.get_or_init(|| Arc::new(open())))
    }
}

impl Pager {
    pub fn new(storage: Arc<Storage>) -> Pager {
        Pager { storage, recent: Mutex::default() }
    }

    /// Also withdraws what was allowed beyond the last capacity.
    pub fn reset_capacity(&self, capacity: usize) {
        let mut recent = self.recent.lock();
        (recent.capacity, recent.allowance) = (capacity, Allowance::default());
        recent.trim();
    }

    fn note_use(&self, file: &Arc<File>, blob: Blob) {
        let address = Arc::as_ptr(file).addr();
        let mut recent = self.recent.lock();
        if recent.files.to_back(&address).is_none() {
            // Each name is in a table too. The blob stands for the text in its symbols.
            let symbols = file.symbols.by_key.len() * (size_of::<Symbol>() + 32);
            let bytes = file.order.len() * (size_of::<Segment>() + 32) + symbols + 2 * blob.len;
            recent.files.insert(address, (Arc::clone(file), bytes));
            recent.bytes += bytes;
            recent.trim();
        }
    }
}

impl Recent {
    fn note_read(&mut self, blob: Blob, files: usize) {
        self.reads += 1;
        self.bytes_read += blob.len;
        // The sum of the files' sizes is not at hand, so those that were read stand for all.
        self.allowance.note_read(blob.len, self.bytes_read / self.reads * files);
    }

    fn trim(&mut self) {
        while self.bytes > self.allowance.room(self.capacity)
            && self.files.len() > LEAST_FILES
            && let Some((_, (_, bytes))) = self.files.pop_front()
        {
            self.bytes -= bytes;
        }
    }
}

impl Store {
    /// Moves the index of a file that was just read from its path to the cache, if there is one.
    pub(super) fn page(&self, entry: &mut Entry, stamp: Option<Stamp>) {
        let (Some(pager), Index::Resident(file)) = (&self.pager, &entry.index) else { return };
        // A pipe cannot be read again, and a log's segments refer to each other.
        if file.framing == Framing::Log || !entry.path.as_deref().is_some_and(Path::is_file) {
            return;
        }
        let saved = file.in_order().map(|(_, &Segment { ref piece, hash, newlines, tail, .. })| {
            SavedSegment { piece, hash, newlines, tail }
        });
        let Ok(bytes) = postcard::to_stdvec(&Vec::from_iter(saved)) else { return };
        let Some(&[blob]) = pager.storage.write(&[bytes], &[]).as_deref() else { return };
        let record = Record {
            header: Header::of(file),
            blob,
            stamp,
            text_hash: text_hash(file.in_order().map(|(_, segment)| segment)),
            keys: file.is_rearranged.then(|| (file.keys.clone(), file.order.clone())),
        };
        pager.note_use(file, blob);
        let disk = file.disk().cloned().map_or(OnceLock::new(), OnceLock::from);
        let loaded = Mutex::new(Arc::downgrade(file));
        entry.index = Index::Paged(Arc::new(Paged { record, disk, loaded }));
    }

    /// The index of a file, read back if need be.
    pub(super) fn load(&self, entry: &Entry, paged: &Paged) -> Result<Arc<File>> {
        let pager = self.pager.as_ref().expect("only a pager moves an index to the cache");
        let blob = paged.record.blob;
        let mut loaded = paged.loaded.lock();
        let file = match loaded.upgrade().filter(|file| Arc::ptr_eq(&file.models, &self.models)) {
            Some(file) => file,
            None => {
                pager.recent.lock().note_read(blob, self.files.len());
                Arc::new(self.read_index(entry, paged, pager.storage.read(blob))?)
            }
        };
        *loaded = Arc::downgrade(&file);
        pager.note_use(&file, blob);
        Ok(file)
    }

    fn read_index(&self, entry: &Entry, paged: &Paged, bytes: Option<Vec<u8>>) -> Result<File> {
        let disk = paged.disk(entry);
        let mut file = File::empty(entry.name.clone(), entry.path.clone(), &self.languages);
        file.language = entry.language;
        file.marked_encoding = disk.marked_encoding;
        file.models = Arc::clone(&self.models);
        let segments = match bytes.and_then(|bytes| decode(&bytes, &disk)) {
            Some(segments) => segments,
            None => scan_again(&file, &disk, paged.record.text_hash)?,
        };
        file.is_rearranged = paged.record.keys.is_some();
        match &paged.record.keys {
            Some(keys) => (file.keys, file.order) = keys.clone(),
            None => file.order.extend(segments.iter().map(|_| file.keys.insert(()))),
        }
        file.segments.set_capacity(segments.len());
        for (&key, segment) in file.order.iter().zip(segments) {
            file.faulty.extend((!segment.piece.errors.is_empty()).then_some(key));
            file.segments.insert(key, segment);
        }
        file.reindex();
        Ok(file)
    }

    /// `None` unless every file's index is in the cache. The names are from `root`.
    pub fn save(&self, root: &str) -> Option<Vec<SavedFile>> {
        let save = |(&id, entry): (&FileId, &Entry)| {
            let Index::Paged(paged) = &entry.index else { return None };
            let (name, language) = (entry.name.strip_prefix(root)?, entry.language.name());
            let record = paged.record.clone();
            Some(SavedFile { id, name: name.into(), language: language.into(), record })
        };
        self.files.iter().map(save).collect()
    }

    /// Takes in a saved program, as it was then. `None` if one of its languages is unknown.
    pub fn resume(&mut self, root: &str, program: ProgramId, saved: Vec<SavedFile>) -> Option<()> {
        let mut files = Vec::with_capacity(saved.len());
        for SavedFile { id, name, language, record } in saved {
            let language = *self.languages.all().iter().find(|it| it.name() == language)?;
            let name = format!("{root}{name}");
            let index = Index::Paged(Arc::new(Paged::new(record)));
            files.push((id, Entry { path: Some((&name).into()), name, program, language, index }));
            crate::ids::reserve(id.0);
        }
        crate::ids::reserve(program.0);
        let mut ids: Vec<_> = files.iter().map(|&(id, _)| id).collect();
        ids.sort_unstable();
        Arc::make_mut(&mut self.files).extend(files);
        Arc::make_mut(&mut self.programs).insert(program, super::Program::new(ids));
        Some(())
    }

    /// Whether a file's index is in the cache, and the file on disk is sure to be what it was made from.
    pub fn is_current(&self, file: FileId) -> bool {
        let Some(Entry { index: Index::Paged(paged), path: Some(path), .. }) =
            self.files.get(&file)
        else {
            return false;
        };
        paged.record.stamp.is_some() && paged.record.stamp == Stamp::of(path)
    }
}

fn decode(bytes: &[u8], disk: &Arc<Disk>) -> Option<Vec<Segment>> {
    let saved: Vec<SavedSegment<Piece>> = postcard::from_bytes(bytes).ok()?;
    let mut end = 0;
    let restore = |SavedSegment::<Piece> { piece, hash, newlines, tail }| {
        let text = Text::Disk(Arc::clone(disk), end);
        end += piece.len as u64;
        let lowered_in = Default::default();
        Segment { piece, text, hash, banner: None, newlines, tail, index: 0, lowered_in }
    };
    Some(saved.into_iter().map(restore).collect())
}

/// In place of a blob that is lost.
fn scan_again(file: &File, disk: &Arc<Disk>, expected_hash: u64) -> Result<Vec<Segment>> {
    // This may be inside a query and holds a lock, so it must neither wait for rayon's pool nor work for it.
    let scan = || {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().ok()?;
        pool.install(|| file.read_whole(Content::Disk(disk))).ok()
    };
    match std::thread::scope(|scope| scope.spawn(scan).join()) {
        Ok(Some((_, _, segments))) if text_hash(segments.iter()) == expected_hash => Ok(segments),
        _ => Err(disk.changed()),
    }
}

fn text_hash<'a>(segments: impl Iterator<Item = &'a Segment>) -> u64 {
    let mut hasher = Xxh3Default::new();
    for segment in segments {
        segment.hash.hash(&mut hasher);
    }
    hasher.finish()
}
