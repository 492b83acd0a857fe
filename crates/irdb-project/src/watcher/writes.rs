//! Which files are still being written.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use notify::EventKind;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};

use super::Stamp;

/// Only Linux reports that a writer has closed a file.
const REPORTS_CLOSES: bool = cfg!(target_os = "linux");
/// How long a close is awaited after the last write. Its event may have been lost.
const CLOSE_PATIENCE: Duration = Duration::from_secs(60);
/// Where no event tells of a writer, a pause of this length stands for its close.
const PAUSE: Duration = Duration::from_millis(500);
/// The same, for IR that ends in the middle of a line.
const PAUSE_IF_CUT_OFF: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Writes {
    /// The files that a writer has open, with the time of its last write.
    open: HashMap<PathBuf, Instant>,
    /// The files that were closed, or renamed into place, since the last report.
    pub finished: HashSet<PathBuf>,
}

impl Writes {
    /// Takes in an event about a watched file.
    pub fn note(&mut self, kind: EventKind, path: &Path) {
        match kind {
            EventKind::Modify(ModifyKind::Data(_)) if REPORTS_CLOSES => self.note_writer(path),
            // A new link is created whole, and nothing closes it.
            EventKind::Create(_)
                if REPORTS_CLOSES && Stamp::of(path).is_some_and(|stamp| stamp.len == 0) =>
            {
                self.note_writer(path);
            }
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => {
                self.open.remove(path);
                self.finished.insert(path.into());
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                self.open.remove(path);
                self.finished.remove(path);
            }
            _ => {}
        }
    }

    fn note_writer(&mut self, path: &Path) {
        self.finished.remove(path);
        self.open.insert(path.into(), Instant::now());
    }

    /// For a folder that has gone: what takes its place has other writers.
    pub fn forget_under(&mut self, folder: &Path) {
        self.open.retain(|path, _| !path.starts_with(folder));
        self.finished.retain(|path| !path.starts_with(folder));
    }

    pub fn is_complete(&self, path: &Path, stamp: Stamp) -> bool {
        if let Some(last_write) = self.open.get(path) {
            return last_write.elapsed() > CLOSE_PATIENCE;
        }
        if self.finished.contains(path) {
            return true;
        }
        // A time in the future says nothing of a writer.
        let Ok(age) = stamp.modified.elapsed() else { return true };
        age > PAUSE_IF_CUT_OFF || (age > PAUSE && !is_cut_off(path))
    }
}

fn is_cut_off(path: &Path) -> bool {
    // What is watched is a build's input or its IR, and only compilers can be relied on to end a line.
    let is_text = !crate::is_project_input(path)
        && path.extension().is_some_and(|extension| extension != "bc" && extension != "json");
    is_text && !last_byte(path).is_ok_and(|byte| byte == b'\n')
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::End(-1))?;
    let mut byte = [0];
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}
