//! What is on disk under the watched paths.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use irdb::Language;
use walkdir::WalkDir;

use crate::{Stamp, holds_no_sources, is_ir_file, is_project_input};

/// A path to watch, which need not exist.
#[derive(Clone)]
pub enum Root {
    /// One file of any name, or the IR in these languages under a folder.
    Input(PathBuf, Vec<Language>),
    /// What a project's build may come to read under a folder.
    Sources(PathBuf),
}

impl Root {
    pub fn path(&self) -> &Path {
        let (Root::Input(path, _) | Root::Sources(path)) = self;
        path
    }

    /// With the path that events will name.
    pub fn resolved(&self) -> Root {
        match self {
            Root::Input(path, languages) => Root::Input(resolved(path), languages.clone()),
            Root::Sources(path) => Root::Sources(resolved(path)),
        }
    }

    /// Whether a file at this path is watched.
    pub fn covers(&self, file: &Path) -> bool {
        self.takes_name(file)
            && (file == self.path() || file.parent().is_some_and(|it| self.may_reach(it)))
    }

    /// The same, whatever folders lie on the way to it.
    fn takes_name(&self, file: &Path) -> bool {
        file.starts_with(self.path())
            && match self {
                Root::Input(root, languages) => file == root || is_ir_file(file, languages),
                Root::Sources(_) => is_project_input(file),
            }
    }

    /// Whether a folder at this path could hold a watched file.
    pub fn may_reach(&self, folder: &Path) -> bool {
        match self {
            _ if !folder.starts_with(self.path()) => self.path().starts_with(folder),
            Root::Input(..) => true,
            Root::Sources(root) => {
                !folder.ancestors().take_while(|above| above != root).any(holds_no_sources)
            }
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

pub type Listing = BTreeMap<PathBuf, Stamp>;

/// What cannot be read is left out, as if it were not there.
pub fn list(roots: &[Root], files: &HashSet<PathBuf>) -> Listing {
    let mut listing = Listing::new();
    for root in roots {
        let entries = WalkDir::new(root.path())
            .into_iter()
            .filter_entry(|entry| !entry.file_type().is_dir() || root.may_reach(entry.path()));
        for entry in entries.flatten() {
            if root.takes_name(entry.path())
                && let Some(stamp) = Stamp::of(entry.path())
            {
                listing.insert(entry.into_path(), stamp);
            }
        }
    }
    listing.extend(files.iter().filter_map(|path| Some((path.clone(), Stamp::of(path)?))));
    listing
}
