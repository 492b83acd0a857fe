//! Keeps a database's files the same as some files on disk.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use irdb::{Database, FileId};

use irdb_cache::Stamp;

/// Files of IR that are open in one database, by path. By default they are linked as one program.
#[derive(Default)]
pub struct OpenFiles {
    open: BTreeMap<PathBuf, OpenFile>,
    are_separate: bool,
}

struct OpenFile {
    id: FileId,
    /// From before it was read, so that a write during the reading counts as a change.
    stamp: Option<Stamp>,
}

impl OpenFiles {
    /// Files that are not linked.
    pub fn separate() -> OpenFiles {
        OpenFiles { are_separate: true, ..OpenFiles::default() }
    }

    /// Opens the new `paths`, reloads those that have changed, and closes all other files. Returns
    /// why each that could not be read was left out.
    ///
    /// `was_written` names the writes that a file's size and time may be too coarse to show.
    pub fn update(
        &mut self,
        db: &mut Database,
        paths: &[PathBuf],
        was_written: impl Fn(&Path) -> bool,
    ) -> Vec<irdb::Error> {
        let wanted: HashSet<_> = paths.iter().collect();
        let mut closing = Vec::new();
        let mut changed = Vec::new();
        for (path, file) in &mut self.open {
            let before = std::mem::replace(&mut file.stamp, Stamp::of(path));
            if !wanted.contains(path) {
                closing.push(file.id);
            } else if before != file.stamp || was_written(path) {
                changed.push(file.id);
            }
        }
        // One that fails to reload is opened afresh below, which says why it fails.
        let reloaded = db.reload_all(&changed).into_iter().zip(changed);
        closing.extend(reloaded.filter(|(result, _)| result.is_err()).map(|(_, file)| file));
        db.close_all(&closing);
        let closed: HashSet<_> = closing.into_iter().collect();
        self.open.retain(|_, file| !closed.contains(&file.id));

        let mut new = paths.to_vec();
        new.retain(|path| !self.open.contains_key(path));
        let stamps: Vec<_> = new.iter().map(|path| Stamp::of(path)).collect();
        let mut errors = Vec::new();
        let is_whole_program = self.open.is_empty() && !self.are_separate;
        let opened = if is_whole_program { db.open_program(&new) } else { db.open_all(&new) };
        for ((opened, stamp), path) in opened.into_iter().zip(stamps).zip(new) {
            match opened {
                Ok(id) => _ = self.open.insert(path, OpenFile { id, stamp }),
                Err(error) => errors.push(error),
            }
        }
        if !self.are_separate {
            errors.extend(db.link(&self.ids()).err());
        }
        errors
    }

    /// In the order of their paths.
    pub fn ids(&self) -> Vec<FileId> {
        self.open.values().map(|file| file.id).collect()
    }
}
