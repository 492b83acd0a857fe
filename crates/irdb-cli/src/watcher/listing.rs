//! What is on disk under the watched paths.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::inputs::is_ir_file;
use crate::project::is_project_input;

/// A path to watch, which need not exist.
#[derive(Clone)]
pub enum Root {
    /// One file of any name, or the IR under a folder.
    Input(PathBuf),
    /// What a project's build reads under a folder.
    Sources(PathBuf),
}

impl Root {
    pub fn path(&self) -> &Path {
        let (Root::Input(path) | Root::Sources(path)) = self;
        path
    }

    /// With the path that events will name.
    pub fn resolved(&self) -> Root {
        match self {
            Root::Input(path) => Root::Input(resolved(path)),
            Root::Sources(path) => Root::Sources(resolved(path)),
        }
    }

    /// Whether a file at this path is watched.
    pub fn covers(&self, file: &Path) -> bool {
        let Ok(below) = file.strip_prefix(self.path()) else { return false };
        match self {
            Root::Input(root) => file == root || is_ir_file(file),
            Root::Sources(_) => is_project_input(below),
        }
    }

    /// Whether a folder at this path could hold a watched file.
    pub fn may_reach(&self, folder: &Path) -> bool {
        match (self, folder.strip_prefix(self.path())) {
            (_, Err(_)) => self.path().starts_with(folder),
            (Root::Input(_), Ok(_)) => true,
            (Root::Sources(_), Ok(below)) => is_project_input(&below.join("any.h")),
        }
    }
}

/// An absolute path, without links as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    for above in absolute.ancestors() {
        if let Ok(mut existing) = above.canonicalize() {
            existing.extend(absolute.components().skip(above.components().count()));
            return existing;
        }
    }
    absolute
}

/// Tells one version of a file from another without reading it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub len: u64,
    pub modified: SystemTime,
    /// A file that is moved or copied in may have the length and time of the one that it replaces.
    identity: [i64; 3],
}

impl Stamp {
    /// `None` unless it is a file, or a link to one.
    pub fn of(path: &Path) -> Option<Stamp> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        let modified = metadata.modified().ok()?;
        Some(Stamp { len: metadata.len(), modified, identity: identity(&metadata) })
    }
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> [i64; 3] {
    use std::os::unix::fs::MetadataExt;
    [metadata.ino() as i64, metadata.ctime(), metadata.ctime_nsec()]
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> [i64; 3] {
    [0; 3]
}

pub type Listing = BTreeMap<PathBuf, Stamp>;

/// What cannot be read is left out, as if it were not there.
pub fn list(roots: &[Root]) -> Listing {
    let mut listing = Listing::new();
    for root in roots {
        let entries = WalkDir::new(root.path())
            .into_iter()
            .filter_entry(|entry| !entry.file_type().is_dir() || root.may_reach(entry.path()));
        for entry in entries.flatten() {
            if root.covers(entry.path())
                && let Some(stamp) = Stamp::of(entry.path())
            {
                listing.insert(entry.into_path(), stamp);
            }
        }
    }
    listing
}
