//! Follows files on disk, for `check --watch` and the language server.
//!
//! What changed is always found by listing the files and comparing with the last list. Events only
//! say when to look, and which files a writer still has open. None is relied on: a folder that is
//! deleted and made again, or moved in, comes with no events for its files. So the disk is also
//! looked at now and then without one.

mod listing;
mod writes;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant, SystemTime};

use notify::event::{AccessKind, AccessMode, CreateKind, ModifyKind, RemoveKind, RenameMode};
use notify::{Config, Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};

use self::listing::Listing;
pub use self::listing::{Root, resolved};
use self::writes::Writes;
use crate::Error;
pub use crate::Stamp;

/// A burst of events is over after this long without one.
const QUIET: Duration = Duration::from_millis(20);
/// The time between looks while a file is incomplete, and while nothing is happening.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
/// In a large tree, looks without an event take at most one part in this many of the time.
const IDLE_SHARE: u32 = 100;

/// The watched files, at a moment when none was half written. Their paths are [`resolved`].
pub struct Settled {
    /// Without the sources of projects, which only their builds read.
    pub files: Listing,
    /// Those that are new, or were written, since the last time.
    pub written: HashSet<PathBuf>,
}

impl Settled {
    /// Whether no writer has started on one of the files since, so that what was read of them is whole.
    pub fn still_holds(&self) -> bool {
        self.files.iter().all(|(path, stamp)| Stamp::of(path) == Some(*stamp))
    }
}

pub struct Watcher {
    given: Vec<Root>,
    /// Resolved again at each look, since a link may be changed.
    roots: Vec<Root>,
    /// Watched besides the roots. Outside those they bring no events, and are only looked at.
    files: HashSet<PathBuf>,
    system: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// Whether folders have come or gone since the system was told what to watch.
    has_new_folders: bool,
    writes: Writes,
    /// What was last reported.
    known: Option<Listing>,
}

impl Watcher {
    pub fn new(roots: Vec<Root>) -> Result<Watcher, Error> {
        let (sender, events) = std::sync::mpsc::channel();
        let system = RecommendedWatcher::new(sender, Config::default().with_follow_symlinks(false))
            .map_err(|error| Error(format!("cannot watch: {error}")))?;
        Ok(Watcher {
            given: roots,
            roots: Vec::new(),
            files: HashSet::new(),
            system,
            events,
            has_new_folders: true,
            writes: Writes::default(),
            known: None,
        })
    }

    /// Also watches the files that were read by a build that began at `started`.
    pub fn add_files(&mut self, files: &[PathBuf], started: SystemTime) {
        for path in files.iter().map(|path| resolved(path)) {
            // One that was saved during the build stays unknown, and so counts as a change.
            if self.files.insert(path.clone())
                && let Some(known) = &mut self.known
                && let Some(stamp) = Stamp::of(&path).filter(|it| !it.was_written_since(started))
            {
                known.entry(path).or_insert(stamp);
            }
        }
    }

    /// Waits until the files differ from the last time, if there was one, and all are complete.
    pub fn next_change(&mut self) -> Settled {
        let mut interval = Duration::ZERO;
        loop {
            self.await_hint(interval);
            while self.await_hint(QUIET) {}

            let started = Instant::now();
            let mut files = self.look();
            let written = self.written_among(&files);
            if written.is_empty() && self.known.as_ref() == Some(&files) {
                interval = IDLE_INTERVAL.max(started.elapsed() * IDLE_SHARE);
                continue;
            }
            if !written.iter().all(|path| self.writes.is_complete(path, files[path])) {
                interval = BUSY_INTERVAL;
                continue;
            }
            // The event for a write that the look saw may still be on its way.
            if self.await_hint(QUIET) {
                interval = Duration::ZERO;
                continue;
            }
            // A change that no event announced may lie in a folder that is not watched yet.
            self.has_new_folders |= self.known.is_some() && self.writes.finished.is_empty();
            self.writes.finished.clear();
            self.known = Some(files.clone());
            let is_input = |root: &&Root| matches!(root, Root::Input(..));
            files
                .retain(|path, _| self.roots.iter().filter(is_input).any(|root| root.covers(path)));
            return Settled { files, written };
        }
    }

    fn written_among(&self, files: &Listing) -> HashSet<PathBuf> {
        let mut written = HashSet::new();
        for (path, stamp) in files {
            let before = self.known.as_ref().and_then(|known| known.get(path));
            // Some file systems keep times too coarse to show a quick second write.
            if before != Some(stamp) || self.writes.finished.contains(path) {
                written.insert(path.clone());
            }
        }
        written
    }

    fn look(&mut self) -> Listing {
        self.roots = self.given.iter().map(Root::resolved).collect();
        if std::mem::take(&mut self.has_new_folders) {
            self.watch_folders();
        }
        listing::list(&self.roots, &self.files)
    }

    /// A folder that cannot be watched is still looked at.
    fn watch_folders(&mut self) {
        // A root that is replaced is a new file or folder, which only the folder above it tells of.
        for root in &self.roots {
            if let Some(above) = root.path().ancestors().skip(1).find(|above| above.is_dir()) {
                _ = self.system.watch(above, RecursiveMode::NonRecursive);
            }
        }
        // These come last, since watching a folder again replaces the way that it is watched.
        for root in self.roots.iter().filter(|root| root.path().is_dir()) {
            _ = self.system.watch(root.path(), RecursiveMode::Recursive);
        }
    }

    /// Returns whether an event that matters came in time.
    fn await_hint(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        while let Ok(event) =
            self.events.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            let matters = match event {
                Ok(event) if !event.need_rescan() => self.note(&event),
                // Events were lost, and closes may be among them.
                _ => {
                    self.writes = Writes::default();
                    self.has_new_folders = true;
                    true
                }
            };
            if matters {
                return true;
            }
        }
        false
    }

    fn note(&mut self, event: &Event) -> bool {
        let is_close = event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write));
        if event.kind.is_access() && !is_close {
            return false;
        }
        let mut matters = false;
        for path in &event.paths {
            if self.files.contains(path) || self.roots.iter().any(|root| root.covers(path)) {
                self.writes.note(event.kind, path);
                matters = true;
            }
            if !self.roots.iter().any(|root| root.may_reach(path)) {
                continue;
            }
            match event.kind {
                EventKind::Remove(RemoveKind::Folder)
                | EventKind::Modify(ModifyKind::Name(RenameMode::From)) => {
                    self.writes.forget_under(path);
                    // The folder above a root may have gone with it.
                    self.has_new_folders |=
                        self.roots.iter().any(|root| root.path().starts_with(path));
                    matters = true;
                }
                EventKind::Create(CreateKind::Folder) | EventKind::Modify(ModifyKind::Name(_))
                    if path.is_dir() =>
                {
                    self.has_new_folders = true;
                    matters = true;
                }
                _ => {}
            }
        }
        matters
    }
}
