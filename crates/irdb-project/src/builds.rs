//! The folders in which projects are built, and their removal. Only what irdb made is ever removed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::{HASH_DIGITS, Mode};

/// Marks a project's folder as irdb's. It is written at each build, and holds the manifest's path.
const MARKER: &str = "irdb-project";
const MODES: [Mode; 3] = [Mode::Unoptimized, Mode::Release, Mode::WholeLibraries];
/// A build this recent may be open in an editor. Sizes are also added up no more often than this.
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// The builds of one project in a cache folder.
pub struct Builds {
    folder: PathBuf,
    /// The project's `Cargo.toml` or `compile_commands.json`.
    pub manifest: String,
    pub last_used: SystemTime,
}

/// `irdb` in the user's cache folder, if there is one.
pub fn default_cache_dir() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("irdb"))
}

impl Mode {
    pub(crate) fn folder_name(self) -> &'static str {
        match self {
            Mode::Unoptimized => "check",
            Mode::Release => "release",
            Mode::WholeLibraries => "diff",
        }
    }
}

impl Builds {
    /// The most recently used comes first.
    pub fn all_in(cache: &Path) -> Vec<Builds> {
        let entries = fs::read_dir(cache).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut all: Vec<_> = folders.filter_map(|entry| Builds::at(entry.path())).collect();
        all.sort_by_key(|builds| std::cmp::Reverse(builds.last_used));
        all
    }

    fn at(folder: PathBuf) -> Option<Builds> {
        // A folder of the user's may happen to hold a file of the marker's name.
        let (_, hash) = folder.file_name()?.to_str()?.rsplit_once('-')?;
        if hash.len() != HASH_DIGITS || !hash.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let marker = folder.join(MARKER);
        let last_used = marker.metadata().ok()?.modified().ok()?;
        Some(Builds { manifest: fs::read_to_string(marker).ok()?, last_used, folder })
    }

    pub fn bytes(&self) -> u64 {
        let files = walkdir::WalkDir::new(&self.folder).into_iter().flatten();
        files
            .filter_map(|file| file.metadata().ok())
            .filter(|it| it.is_file())
            .map(|it| it.len())
            .sum()
    }

    /// Returns false if a build is under way there, which then stays.
    pub fn remove(&self) -> io::Result<bool> {
        let folders = MODES.map(|mode| self.folder.join(mode.folder_name()));
        let mut locks = Vec::new();
        for folder in &folders {
            let lock = File::create(folder.with_extension("lock"))?;
            if lock.try_lock().is_err() {
                return Ok(false);
            }
            locks.push(lock);
        }
        fs::remove_dir_all(&self.folder)?;
        Ok(true)
    }

    fn is_recent(&self) -> bool {
        !self.last_used.elapsed().is_ok_and(|age| age > DAY)
    }
}

/// Notes that a project is built in `folder`. On its first build of a day, the least recently used
/// projects beside it go until the rest fit in `limit` bytes.
pub(crate) fn note_use(folder: &Path, manifest: &Path, limit: Option<u64>) -> io::Result<()> {
    let last_used = Builds::at(folder.into()).map(|own| own.last_used);
    fs::write(folder.join(MARKER), manifest.to_string_lossy().as_bytes())?;
    let (Some(cache), Some(limit)) = (folder.parent(), limit) else { return Ok(()) };
    let day =
        |time: SystemTime| Some(time.duration_since(UNIX_EPOCH).ok()?.as_secs() / DAY.as_secs());
    if last_used.and_then(day) == day(SystemTime::now()) {
        return Ok(());
    }
    let all = Builds::all_in(cache);
    if all.iter().all(Builds::is_recent) {
        return Ok(());
    }
    let mut total = 0;
    for builds in all {
        total += builds.bytes();
        if total > limit && !builds.is_recent() {
            // One that cannot be removed is no reason to fail this build.
            _ = builds.remove();
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_builds_go_and_other_folders_stay() {
        let cache = tempfile::tempdir().unwrap();
        let folder = |name: &str| cache.path().join(format!("{name}-0123abcd"));
        for (name, days) in [("older", 9), ("old", 5), ("recent", 0), ("foreign", 9), ("own", 0)] {
            fs::create_dir(folder(name)).unwrap();
            fs::write(folder(name).join("ir"), [0; 1000]).unwrap();
            if name != "foreign" && name != "own" {
                let marker = File::create(folder(name).join(MARKER)).unwrap();
                marker.set_modified(SystemTime::now() - days * DAY).unwrap();
            }
        }
        note_use(&folder("own"), Path::new("Cargo.toml"), Some(3500)).unwrap();
        let names = ["older", "old", "recent", "foreign", "own"];
        assert_eq!(names.map(|name| folder(name).exists()), [false, true, true, true, true]);
    }
}
