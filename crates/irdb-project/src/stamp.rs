//! Tells one version of a file from another without reading it.

use std::fs::Metadata;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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

    /// A time in the future comes from a wrong clock, and says nothing.
    pub fn was_written_since(&self, moment: SystemTime) -> bool {
        (moment..=SystemTime::now()).contains(&self.modified)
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
