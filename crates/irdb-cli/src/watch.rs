//! `irdb check --watch`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::SystemTime;

use irdb::{FileId, Retention};
use irdb_driver::allocator;
use irdb_driver::args::Options;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::run::Run;
use irdb_driver::stdout;
use irdb_driver::terminal::complain;
use irdb_project::watcher::{Root, Stamp, Watcher, resolved};
use irdb_project::{Mode, Project};

use crate::args::CheckArgs;
use crate::check::{Report, check_flags};

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    check_flags(args)?;
    allocator::use_small_pages();
    let mut watcher = Watcher::new(roots(&args.program.paths)?)?;
    let mut run = Run::new(options);
    run.retention = Retention::Keep;
    run.db.set_following_calls(!args.program.separate);
    let mut files = Files::default();
    loop {
        let settled = watcher.next_change();
        run.restart();
        let started = SystemTime::now();
        let paths = run.gather(&args.program.paths, &args.program.build, Mode::Unoptimized);
        watcher.add_files(&run.read_by_builds, started);
        let mut report = Report::new(args, &run);
        let paths = report.unless_unreadable(paths)?.unwrap_or_default();
        let loaded = files.load(&mut run, &paths, &settled.written, &mut report)?;
        // What was read may be half written. The writer's end brings another round.
        if !settled.still_holds() {
            continue;
        }
        if !args.program.separate {
            run.db.link(&loaded)?;
        }
        report.check(&mut run, &loaded)?;
        // What a round needed beyond the budget is not kept while nothing happens.
        run.db.set_budget(options.memory);
        allocator::return_free_memory_of_pool();
        match report.finish(&mut run) {
            outcome if stdout::is_closed() => return outcome,
            Err(failure @ (Failure::PartlyBuilt | Failure::PartlyRead)) => complain(&failure),
            other => _ = other?,
        }
    }
}

fn roots(paths: &[PathBuf]) -> Result<Vec<Root>, Failure> {
    let mut roots = Vec::new();
    for path in paths {
        if path == "-" {
            return Err(Failure::Usage("standard input cannot be watched".into()));
        }
        roots.push(Root::Input(path.clone()));
        if let Some(project) = Project::at(path)? {
            roots.push(Root::Sources(project.source_root()?));
        }
    }
    Ok(roots)
}

#[derive(Default)]
struct Files {
    open: HashMap<PathBuf, OpenFile>,
}

struct OpenFile {
    id: FileId,
    /// The watcher does not see the files that a project's build writes.
    stamp: Option<Stamp>,
}

impl Files {
    /// Closes the files that are gone, opens the new ones, and reads again those that were written.
    /// `paths` is sorted. Returns the files that could be read.
    fn load(
        &mut self,
        run: &mut Run,
        paths: &[PathBuf],
        written: &HashSet<PathBuf>,
        report: &mut Report<'_>,
    ) -> Result<Vec<FileId>, Failure> {
        self.open.retain(|path, file| {
            let before = std::mem::replace(&mut file.stamp, Stamp::of(path));
            let is_written = before != file.stamp || written.contains(&resolved(path));
            // One that fails to reload is opened afresh below, which says why it fails.
            let stays = paths.binary_search(path).is_ok()
                && (!is_written || run.db.reload(file.id).is_ok());
            if !stays {
                run.db.close(file.id);
            }
            stays
        });
        let mut new = paths.to_vec();
        new.retain(|path| !self.open.contains_key(path));
        for (opened, path) in run.open_all(&new).into_iter().zip(new) {
            if let Some(id) = report.unless_unreadable(opened)? {
                let file = OpenFile { id, stamp: Stamp::of(&path) };
                self.open.insert(path, file);
            }
        }
        Ok(paths.iter().filter_map(|path| self.open.get(path)).map(|file| file.id).collect())
    }
}
