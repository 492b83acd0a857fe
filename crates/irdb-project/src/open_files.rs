//! Keeps a database's files the same as some files on disk.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use irdb::{Database, FileId};

use crate::stamp::Stamp;

/// Files of IR that are open in one database, by path.
#[derive(Default)]
pub struct OpenFiles {
    open: BTreeMap<PathBuf, OpenFile>,
}

struct OpenFile {
    id: FileId,
    /// From before it was read, so that a write during the reading counts as a change.
    stamp: Option<Stamp>,
}

impl OpenFiles {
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
        self.open.retain(|path, file| {
            let before = std::mem::replace(&mut file.stamp, Stamp::of(path));
            let has_changed = before != file.stamp || was_written(path);
            // One that fails to reload is opened afresh below, which says why it fails.
            let stays = wanted.contains(path) && (!has_changed || db.reload(file.id).is_ok());
            if !stays {
                db.close(file.id);
            }
            stays
        });

        let mut new = paths.to_vec();
        new.retain(|path| !self.open.contains_key(path));
        let stamps: Vec<_> = new.iter().map(|path| Stamp::of(path)).collect();
        let mut errors = Vec::new();
        for ((opened, stamp), path) in db.open_all(&new).into_iter().zip(stamps).zip(new) {
            match opened {
                Ok(id) => _ = self.open.insert(path, OpenFile { id, stamp }),
                Err(error) => errors.push(error),
            }
        }
        errors
    }

    /// In the order of their paths.
    pub fn ids(&self) -> Vec<FileId> {
        self.open.values().map(|file| file.id).collect()
    }
}
