//! Tells one version of a file from another without reading it.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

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

    /// The same, unless the file changed so recently that another write could leave its times as they are.
    pub fn if_settled(path: &Path) -> Option<Stamp> {
        let stamp = Stamp::of(path)?;
        let [_, seconds, nanoseconds] = stamp.identity;
        let changed = Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
        // Some file systems count in whole seconds, or in two.
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 50 });
        let now = SystemTime::UNIX_EPOCH.elapsed().ok()?;
        // The time of modification can be set back, so without the time of change there is no telling.
        (!changed.is_zero() && changed + tick < now).then_some(stamp)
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
