//! `irdb check --watch`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use irdb::{FileId, Retention};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::args::{CheckArgs, Options};
use crate::check::Report;
use crate::failure::{Failure, Outcome};
use crate::inputs::{expand, is_ir_file};
use crate::run::Run;

/// Linux reports that a writer has closed a file. Elsewhere, a pause in the writing has to stand
/// for that.
const REPORTS_CLOSES: bool = cfg!(target_os = "linux");
const QUIET: Duration = Duration::from_millis(if REPORTS_CLOSES { 20 } else { 500 });

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    // Watching starts before the first check, so that no write during it is missed.
    let watch = Watch::start(&args.program.paths)?;
    let mut run = Run::new(options);
    run.retention = Retention::Keep;
    run.db.set_following_calls(!args.program.separate);
    let mut files = Files::default();
    loop {
        let mut report = Report::new(args);
        let paths = report.unless_unreadable(expand(&args.program.paths))?.unwrap_or_default();
        let loaded = files.load(&mut run, &paths, &mut report)?;
        if !args.program.separate {
            run.db.link(&loaded)?;
        }
        report.check(&mut run, &loaded)?;
        report.finish(&mut run)?;
        files.written = watch.next_writes()?;
        run.restart();
    }
}

#[derive(Default)]
struct Files {
    open: HashMap<PathBuf, FileId>,
    /// Those written since the last check, by [`resolved`] path.
    written: HashSet<PathBuf>,
}

impl Files {
    /// Closes the files that are gone, opens the new ones, and reads again those that were written.
    /// `paths` is sorted. Returns the files that could be read.
    fn load(
        &mut self,
        run: &mut Run,
        paths: &[PathBuf],
        report: &mut Report<'_>,
    ) -> Result<Vec<FileId>, Failure> {
        self.open.retain(|path, &mut file| {
            // One that fails to reload is opened afresh below, which says why it fails.
            let stays = paths.binary_search(path).is_ok()
                && (!self.written.contains(&resolved(path)) || run.db.reload(file).is_ok());
            if !stays {
                run.db.close(file);
            }
            stays
        });
        let mut new = paths.to_vec();
        new.retain(|path| !self.open.contains_key(path));
        for (opened, path) in run.open_all(&new).into_iter().zip(new) {
            if let Some(file) = report.unless_unreadable(opened)? {
                self.open.insert(path, file);
            }
        }
        Ok(paths.iter().filter_map(|path| self.open.get(path).copied()).collect())
    }
}

/// The path that events will name, also for a file that does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    if let Ok(existing) = absolute.canonicalize() {
        return existing;
    }
    if let Some(folder) = absolute.parent()
        && let Some(name) = absolute.file_name()
        && let Ok(folder) = folder.canonicalize()
    {
        return folder.join(name);
    }
    absolute
}

fn cannot_watch(error: notify::Error) -> Failure {
    Failure::Usage(format!("cannot watch: {error}"))
}

struct Watch {
    /// Events stop when it is dropped.
    _watcher: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    /// The files and folders from the command line, [`resolved`].
    roots: Vec<PathBuf>,
}

impl Watch {
    fn start(paths: &[PathBuf]) -> Result<Watch, Failure> {
        let (sender, events) = std::sync::mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender).map_err(cannot_watch)?;
        let mut roots = Vec::new();
        for path in paths {
            if path == "-" {
                return Err(Failure::Usage("standard input cannot be watched".into()));
            }
            let root = resolved(path);
            let watched = match root.parent() {
                // A file that is replaced is a new file, so it is its folder that is watched.
                Some(folder) if !root.is_dir() => {
                    watcher.watch(folder, RecursiveMode::NonRecursive)
                }
                _ => watcher.watch(&root, RecursiveMode::Recursive),
            };
            watched.map_err(cannot_watch)?;
            roots.push(root);
        }
        Ok(Watch { _watcher: watcher, events, roots })
    }

    fn covers(&self, path: &Path) -> bool {
        self.roots.iter().any(|root| path == root || (path.starts_with(root) && is_ir_file(path)))
    }

    /// Waits until some watched files are complete and none is half written, and returns those
    /// that changed.
    fn next_writes(&self) -> Result<HashSet<PathBuf>, Failure> {
        let mut writes = Writes::default();
        loop {
            let event = if writes.are_complete() {
                let Ok(event) = self.events.recv_timeout(QUIET) else { return Ok(writes.finished) };
                event
            } else {
                self.events.recv().map_err(|_| Failure::Usage("the file watcher stopped".into()))?
            };
            let event = event.map_err(cannot_watch)?;
            for path in event.paths {
                if self.covers(&path) {
                    writes.note(event.kind, path);
                }
            }
        }
    }
}

#[derive(Default)]
struct Writes {
    finished: HashSet<PathBuf>,
    unfinished: HashSet<PathBuf>,
}

impl Writes {
    fn are_complete(&self) -> bool {
        !self.finished.is_empty() && self.unfinished.is_empty()
    }

    fn note(&mut self, kind: EventKind, path: PathBuf) {
        match kind {
            EventKind::Modify(ModifyKind::Data(_)) if REPORTS_CLOSES => {
                self.unfinished.insert(path);
            }
            EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                self.unfinished.remove(&path);
            }
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_))
                if path.exists() =>
            {
                self.unfinished.remove(&path);
                self.finished.insert(path);
            }
            EventKind::Create(_) | EventKind::Modify(_) if !REPORTS_CLOSES => {
                self.finished.insert(path);
            }
            _ => {}
        }
    }
}
