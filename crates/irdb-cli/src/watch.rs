//! `irdb check --watch`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use irdb::Retention;
use irdb::settings::{Config, Triage};
use irdb_driver::allocator;
use irdb_driver::args::Options;
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::run::Run;
use irdb_driver::stdout;
use irdb_driver::terminal::complain;
use irdb_project::watcher::{Root, Watcher, resolved};
use irdb_project::{Mode, OpenFiles, Project};

use crate::args::CheckArgs;
use crate::check::{self, Report, check_flags};

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    check_flags(args)?;
    allocator::use_small_pages();
    let mut watcher = Watcher::new(roots(&args.program.paths, &options.setup.languages())?)?;
    let mut config = check::config(args, options)?;
    let mut run = Run::configured(options, &config)?;
    run.retention = Retention::Keep;
    let mut files = OpenFiles::default();
    if args.program.separate {
        run.db.set_following_calls(false);
        files = OpenFiles::separate();
    } else {
        run.use_cache(&args.program.paths, &args.program.build);
    }
    loop {
        watcher.add_files(&settings_files(&config), SystemTime::now());
        let settled = watcher.next_change();
        let (latest, triage) = match read_settings(args, options, &run) {
            Ok(settings) => settings,
            Err(error) => {
                complain(&error.into());
                continue;
            }
        };
        run.configure(&latest)?;
        config = latest;
        run.restart();
        let started = SystemTime::now();
        let paths = run.gather(&args.program.paths, &args.program.build, Mode::Unoptimized);
        watcher.add_files(&run.read_by_builds, started);
        let mut report = Report::new(args, &run, triage);
        let paths = report.unless_unreadable(paths)?.unwrap_or_default();
        let was_written = |path: &Path| settled.written.contains(&resolved(path));
        for error in files.update(&mut run.db, &paths, was_written) {
            report.unless_unreadable::<()>(Err(error))?;
        }
        let loaded = files.ids();
        // What was read may be half written. The writer's end brings another round.
        if !settled.still_holds() {
            continue;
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

fn read_settings(args: &CheckArgs, options: &Options, run: &Run) -> irdb::Result<(Config, Triage)> {
    let config = check::config(args, options)?;
    config.check_codes(&run.db.read().codes())?;
    let triage = check::triage(args, &config)?;
    Ok((config, triage))
}

fn settings_files(config: &Config) -> Vec<PathBuf> {
    config.path().into_iter().chain(config.baseline()).map(PathBuf::from).collect()
}

fn roots(paths: &[PathBuf], languages: &[irdb::Language]) -> Result<Vec<Root>, Failure> {
    let mut roots = Vec::new();
    for path in paths {
        if path == "-" {
            return Err(Failure::Usage("standard input cannot be watched".into()));
        }
        roots.push(Root::Input(path.clone(), languages.into()));
        if let Some(project) = Project::at(path)? {
            roots.push(Root::Sources(project.source_root()?));
        }
    }
    Ok(roots)
}
