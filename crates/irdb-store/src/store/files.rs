//! The open files: adding, finding, changing and removing them.

use std::path::Path;
use std::sync::Arc;

use irdb_cache::Stamp;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::entry::{Entry, Index};
use super::models::StatedModels;
use super::{Content, File, Languages, Pager, Program, Segment, Update};
use crate::ids::ProgramId;
use crate::{Disk, Error, FileId, FunctionId, Result};

/// A clone is cheap, and shares all but the indexes that it has [pinned](Store::pins).
#[derive(Default)]
pub struct Store {
    pub files: Arc<FxHashMap<FileId, Entry>>,
    pub programs: Arc<FxHashMap<ProgramId, Program>>,
    pub models: StatedModels,
    pub languages: Languages,
    pub pager: Option<Arc<Pager>>,
    pinned: elsa::sync::FrozenMap<FileId, Arc<File>>,
}

impl Clone for Store {
    fn clone(&self) -> Store {
        Store {
            files: Arc::clone(&self.files),
            programs: Arc::clone(&self.programs),
            models: Arc::clone(&self.models),
            languages: self.languages.clone(),
            pager: self.pager.clone(),
            pinned: Default::default(),
        }
    }
}

impl Store {
    /// Reads a file on disk, for [`Store::add`].
    pub fn open(&self, path: &Path) -> Result<Entry> {
        let name = path.display().to_string();
        let stamp = self.stamp(path);
        let disk = Arc::new(Disk::open(&name, path)?);
        let mut entry = self.read(name, Some(path), Content::Disk(&disk))?;
        self.page(&mut entry, stamp);
        Ok(entry)
    }

    /// The same for any text.
    pub fn read(&self, name: String, path: Option<&Path>, content: Content<'_>) -> Result<Entry> {
        let mut file = File::new(name, path.map(Into::into), content, &self.languages)?;
        file.models = Arc::clone(&self.models);
        Ok(Entry::new(file))
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        self.pager.as_ref().and_then(|_| Stamp::if_settled(path))
    }

    pub fn add(&mut self, mut entry: Entry) -> FileId {
        if let Some(file) = entry.resident_mut() {
            Arc::make_mut(file).models = Arc::clone(&self.models);
        }
        let id = FileId::fresh();
        Arc::make_mut(&mut self.programs).insert(entry.program, Program::new(vec![id]));
        Arc::make_mut(&mut self.files).insert(id, entry);
        id
    }

    /// The caller must then take it out of its program.
    pub fn remove(&mut self, file: FileId) -> Option<Entry> {
        self.unpin();
        Arc::make_mut(&mut self.files).remove(&file)
    }

    pub fn entry(&self, file: FileId) -> Result<&Entry> {
        self.files.get(&file).ok_or(Error::Stale)
    }

    pub fn file(&self, file: FileId) -> Result<&File> {
        let entry = self.entry(file)?;
        match &entry.index {
            Index::Resident(index) => Ok(index),
            Index::Paged(paged) => match self.pinned.get(&file) {
                Some(index) => Ok(index),
                None => Ok(self.pinned.insert(file, self.load(entry, paged)?)),
            },
        }
    }

    /// The same index, which may leave memory once the caller drops it. A walk over all files needs that.
    pub fn unpinned(&self, file: FileId) -> Result<Arc<File>> {
        let entry = self.entry(file)?;
        match &entry.index {
            Index::Resident(index) => Ok(Arc::clone(index)),
            Index::Paged(paged) => self.load(entry, paged),
        }
    }

    pub fn function(&self, function: FunctionId) -> Result<(&File, &Segment)> {
        let file = self.file(function.file)?;
        Ok((file, file.segments.get(function.segment).ok_or(Error::Stale)?))
    }

    /// About how long a function's text is. This reads no index from the cache.
    pub fn expected_len(&self, function: FunctionId) -> Result<usize> {
        match &self.entry(function.file)?.index {
            Index::Resident(_) => Ok(self.function(function)?.1.piece.len),
            Index::Paged(paged) => Ok(paged.header().mean_function_len()),
        }
    }

    /// How many indexes from the cache this clone has lent out, and so keeps in memory.
    pub fn pins(&self) -> usize {
        if self.pager.is_some() { self.pinned.len() } else { 0 }
    }

    pub fn unpin(&mut self) {
        self.pinned = Default::default();
    }

    /// Changes a file's text. Its index then stays in memory, since no file on disk has that text.
    pub fn update(
        &mut self,
        file: FileId,
        change: impl FnOnce(&mut File) -> Result<Update>,
    ) -> Result<Update> {
        let mut entry = self.remove(file).ok_or(Error::Stale)?;
        let update = self.change(&mut entry, change);
        Arc::make_mut(&mut self.files).insert(file, entry);
        update
    }

    /// Reads files from their paths again, in parallel. No file may be given twice.
    pub fn reload(&mut self, files: &[FileId]) -> Vec<Result<Update>> {
        let mut entries: Vec<_> = files.iter().map(|&file| self.remove(file)).collect();
        let reload = |entry: &mut Option<Entry>| {
            let entry = entry.as_mut().ok_or(Error::Stale)?;
            let Some(path) = &entry.path else {
                return Err(Error::Unsupported(format!("{} has no path", entry.name)));
            };
            let stamp = self.stamp(path);
            let disk = Arc::new(Disk::open(&entry.name, path)?);
            let update = self.change(entry, |file| file.replace_all(Content::Disk(&disk)))?;
            self.page(entry, stamp);
            Ok(update)
        };
        let updates = entries.par_iter_mut().map(reload).collect();
        let entries = files.iter().zip(entries).filter_map(|(&id, entry)| Some((id, entry?)));
        Arc::make_mut(&mut self.files).extend(entries);
        updates
    }

    fn change(
        &self,
        entry: &mut Entry,
        change: impl FnOnce(&mut File) -> Result<Update>,
    ) -> Result<Update> {
        let mut loaded = None;
        let file = match &entry.index {
            Index::Paged(paged) => loaded.insert(self.load(entry, paged)?),
            Index::Resident(_) => entry.resident_mut().expect("it is resident"),
        };
        let file = Arc::make_mut(file);
        let was_whole = file.is_whole_module();
        let mut update = change(file)?;
        update.wholeness_changed = file.is_whole_module() != was_whole;
        entry.language = file.language;
        if let Some(file) = loaded {
            entry.index = Index::Resident(file);
        }
        Ok(update)
    }
}

impl Entry {
    pub(super) fn resident_mut(&mut self) -> Option<&mut Arc<File>> {
        match &mut self.index {
            Index::Resident(file) => Some(file),
            Index::Paged(_) => None,
        }
    }
}
