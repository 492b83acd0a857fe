//! `irdb check --watch`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;
use std::time::Duration;

use irdb::{FileId, Retention};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, RecursiveMode, Watcher};

use crate::args::{CheckArgs, Options};
use crate::check::Report;
use crate::run::{Failure, Outcome, Run, expand, is_ir_file};

/// Linux reports that a writer has closed a file. Elsewhere, a pause in the writing has to stand for that.
const REPORTS_CLOSES: bool = cfg!(target_os = "linux");
const QUIET: Duration = Duration::from_millis(if REPORTS_CLOSES { 20 } else { 500 });

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    let failed = |error: notify::Error| Failure::Usage(format!("cannot watch: {error}"));
    let (sender, events) = std::sync::mpsc::channel();
    let mut watcher = notify::recommended_watcher(sender).map_err(failed)?;
    let mut roots = Vec::new();
    for path in &args.paths {
        let root = resolved(path);
        // A file that is replaced is a new file, so it is its folder that is watched.
        let watched = match root.parent() {
            _ if path == "-" => {
                return Err(Failure::Usage("standard input cannot be watched".into()));
            }
            Some(folder) if !root.is_dir() => watcher.watch(folder, RecursiveMode::NonRecursive),
            _ => watcher.watch(&root, RecursiveMode::Recursive),
        };
        watched.map_err(failed)?;
        roots.push(root);
    }

    let mut run = Run::new(options);
    run.retention = Retention::Keep;
    let (mut open, mut written) = (HashMap::<PathBuf, FileId>::new(), HashSet::new());
    loop {
        let mut report = Report::new(args);
        let paths = report.unless_unreadable(expand(&args.paths))?.unwrap_or_default();
        open.extract_if(|path, _| !paths.contains(path)).for_each(|(_, file)| run.db.close(file));
        for path in paths {
            let file = match open.get(&path) {
                Some(&file) if written.contains(&resolved(&path)) => {
                    run.db.reload(file).map(|_| file).map_err(Failure::from)
                }
                Some(&file) => Ok(file),
                None => run.open(&path),
            };
            let checked =
                file.and_then(|file| report.check(&mut run, *open.entry(path).or_insert(file)));
            report.unless_unreadable(checked)?;
        }
        report.finish(&mut run)?;
        written = next_writes(&events, |path| {
            roots.iter().any(|root| path == root || path.starts_with(root) && is_ir_file(path))
        })?;
        run.restart();
    }
}

/// The path that events will name, also for a file that does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let in_folder = || Some(absolute.parent()?.canonicalize().ok()?.join(absolute.file_name()?));
    absolute.canonicalize().ok().or_else(in_folder).unwrap_or(absolute)
}

/// Waits until some watched files are complete and none is half written, and returns those that changed.
fn next_writes(
    events: &Receiver<notify::Result<Event>>,
    is_watched: impl Fn(&Path) -> bool,
) -> Result<HashSet<PathBuf>, Failure> {
    let (mut written, mut unfinished) = (HashSet::new(), HashSet::new());
    loop {
        let is_ready = !written.is_empty() && unfinished.is_empty();
        let event =
            match if is_ready { events.recv_timeout(QUIET).ok() } else { events.recv().ok() } {
                Some(event) => {
                    event.map_err(|error| Failure::Usage(format!("cannot watch: {error}")))?
                }
                None if is_ready => return Ok(written),
                None => return Err(Failure::Usage("the file watcher stopped".into())),
            };
        for path in event.paths.into_iter().filter(|path| is_watched(path)) {
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) if REPORTS_CLOSES => {
                    _ = unfinished.insert(path)
                }
                EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
                    _ = unfinished.remove(&path)
                }
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
                    if path.exists() =>
                {
                    unfinished.remove(&path);
                    written.insert(path);
                }
                EventKind::Create(_) | EventKind::Modify(_) if !REPORTS_CLOSES => {
                    _ = written.insert(path)
                }
                _ => {}
            }
        }
    }
}
