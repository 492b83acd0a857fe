//! Finds the text that a source file had when it was compiled.
//!
//! Lines of debug information mean nothing without that text. It is whichever known text has the
//! recorded checksum: the file on disk, or one that the editor opened or saved earlier. Where there is
//! no checksum, it is the file on disk, provided that it is no newer than the IR.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use irdb::Checksum;
use irdb::render::read_source;
use irdb_project::watcher::Stamp;
use serde::{Deserialize, Serialize};

use super::text::line_hashes;

/// How many of an open file's texts are kept, for a build that ends several saves after it began.
const KEPT_TEXTS: usize = 8;

/// What some IR says about the version of a source file.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Evidence {
    Checksum(Checksum),
    BuiltAt(SystemTime),
}

/// A source file as it was compiled.
#[derive(Serialize, Deserialize)]
pub struct Compiled {
    /// Resolved.
    pub path: PathBuf,
    /// A hash for each line. There is none if the text cannot be found.
    pub lines: Vec<u64>,
    /// The file on disk, if that was this text when it was looked at.
    pub on_disk: Option<Stamp>,
}

impl Compiled {
    pub fn unknown(path: &Path) -> Compiled {
        Compiled { path: path.into(), lines: Vec::new(), on_disk: None }
    }

    pub fn is_same(&self, other: &Compiled) -> bool {
        std::ptr::eq(self, other) || (self.path == other.path && self.lines == other.lines)
    }
}

#[derive(Default)]
pub struct Versions {
    /// For each open file, newest first.
    texts: HashMap<PathBuf, VecDeque<Vec<u8>>>,
    found: HashMap<PathBuf, HashMap<Evidence, Option<Arc<Compiled>>>>,
}

impl Versions {
    /// For a file that was opened or saved with this text. Returns whether that is worth another
    /// search for a version that could not be found.
    pub fn remember(&mut self, path: &Path, text: String) -> bool {
        let texts = self.texts.entry(path.into()).or_default();
        // The editor may have converted what is on disk.
        for text in [text.into_bytes()].into_iter().chain(read_source(path)) {
            if !texts.contains(&text) {
                texts.push_front(text);
            }
        }
        texts.truncate(KEPT_TEXTS);
        let found = self.found.entry(path.into()).or_default();
        let before = found.len();
        found.retain(|_, compiled| compiled.is_some());
        found.len() < before
    }

    pub fn close(&mut self, path: &Path) {
        self.texts.remove(path);
        self.found.remove(path);
    }

    /// After a build. Keeps only the versions of open files, and only those that some IR still has.
    pub fn retain(&mut self, is_current: impl Fn(&Evidence) -> bool) {
        self.found.retain(|path, _| self.texts.contains_key(path));
        for found in self.found.values_mut() {
            found.retain(|evidence, compiled| compiled.is_some() && is_current(evidence));
        }
    }

    pub fn find(&mut self, path: &Path, evidence: &Evidence) -> Option<Arc<Compiled>> {
        if let Some(known) = self.found.get(path).and_then(|found| found.get(evidence)) {
            return known.clone();
        }
        let mut compiled = self.search(path, evidence).map(Arc::new);
        let found = self.found.entry(path.into()).or_default();
        // Many files of IR may vouch for one header, each by its own time.
        if let Some(new) = &compiled
            && let Some(same) = found.values().flatten().find(|known| known.is_same(new))
        {
            compiled = Some(Arc::clone(same));
        }
        found.insert(evidence.clone(), compiled.clone());
        compiled
    }

    fn search(&self, path: &Path, evidence: &Evidence) -> Option<Compiled> {
        let compiled = |text: &[u8], on_disk| Compiled {
            path: path.into(),
            lines: line_hashes(text),
            on_disk,
        };
        if let Some((text, stamp)) = read_whole(path) {
            let was_compiled = match evidence {
                Evidence::Checksum(checksum) => checksum.matches(&text),
                Evidence::BuiltAt(time) => stamp.modified <= *time,
            };
            if was_compiled {
                return Some(compiled(&text, Some(stamp)));
            }
        }
        let Evidence::Checksum(checksum) = evidence else { return None };
        let text = self.texts.get(path)?.iter().find(|text| checksum.matches(text))?;
        Some(compiled(text, None))
    }
}

/// `None` if it is no plain file, is too large, or was written meanwhile.
fn read_whole(path: &Path) -> Option<(Vec<u8>, Stamp)> {
    let stamp = Stamp::of(path)?;
    let text = read_source(path)?;
    (Stamp::of(path) == Some(stamp)).then_some((text, stamp))
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::time::{Duration, SystemTime};

    use super::{Evidence, Versions};

    #[test]
    fn a_source_past_the_limit_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let built = Evidence::BuiltAt(SystemTime::now() + Duration::from_secs(3600));
        for (len, is_found) in [(16, true), ((64 << 20) + 1, false)] {
            let path = folder.path().join(format!("{len}.c"));
            File::create(&path).unwrap().set_len(len).unwrap();
            assert_eq!(Versions::default().find(&path, &built).is_some(), is_found);
        }
    }
}
