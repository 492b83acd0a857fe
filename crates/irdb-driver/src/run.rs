//! What every command shares: the database, standard output and the statistics.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Instant;

use irdb::ranking::Exclusions;
use irdb::render::plain;
use irdb::settings::Config;
use irdb::{Database, FileId, FunctionId, Retention, Severity, Snapshot, Statistics};
use irdb_project::{Executable, Kind, Mode};
use serde::Serialize;

use crate::args::{BuildArgs, Options, ProgramArgs};
use crate::failure::Failure;
use crate::inputs::{Inputs, check_build_flags};
use crate::source_input::refuse_source;
use crate::stdout::{self, Stdout};
use crate::terminal::{Progress, Screen, complain, say};
use crate::words::counted;

/// One run of a command.
pub struct Run {
    pub db: Database,
    pub out: BufWriter<Stdout>,
    pub retention: Retention,
    /// The files that have no costs.
    pub exclusions: Exclusions,
    has_cache: bool,
    prints_statistics: bool,
    exits_after_run: bool,
    started: Instant,
    /// The database counts only the functions of open files.
    closed_functions: usize,
    jobs: Option<NonZeroUsize>,
    project_folder: Option<PathBuf>,
    executables: Vec<Executable>,
    /// The files that the last builds of projects read.
    pub read_by_builds: Vec<PathBuf>,
    /// The parts of projects that did not compile, in any of their builds.
    not_compiled: BTreeSet<String>,
    /// Why each file or folder could not be read.
    not_read: BTreeSet<String>,
}

#[derive(Serialize)]
struct StatisticsLine {
    #[serde(flatten)]
    statistics: Statistics,
    seconds: f64,
}

impl Run {
    pub fn new(options: &Options) -> Run {
        Run {
            db: options.setup.database(options.memory),
            out: BufWriter::with_capacity(64 << 10, Stdout),
            retention: Retention::Discard,
            exclusions: Exclusions::default(),
            has_cache: false,
            prints_statistics: options.stats,
            exits_after_run: options.exits_after_run,
            started: Instant::now(),
            closed_functions: 0,
            jobs: options.jobs,
            project_folder: None,
            executables: Vec::new(),
            read_by_builds: Vec::new(),
            not_compiled: BTreeSet::new(),
            not_read: BTreeSet::new(),
        }
    }

    /// A run under a project's settings.
    pub fn configured(options: &Options, config: &Config) -> Result<Run, Failure> {
        let mut run = Run::new(options);
        run.configure(config)?;
        Ok(run)
    }

    /// Replaces the project's settings.
    pub fn configure(&mut self, config: &Config) -> irdb::Result<()> {
        self.exclusions = config.exclusions().clone();
        self.db.configure(config)
    }

    /// Keeps results between runs, if the arguments ask for that. A cache that cannot be used costs only time.
    pub fn use_cache(&mut self, paths: &[PathBuf], args: &BuildArgs) {
        match args.cache.open(paths.iter().any(|path| Kind::of(path).is_some())) {
            Ok(Some(cache)) => {
                self.db.set_cache(cache);
                self.has_cache = true;
            }
            Ok(None) => {}
            Err(error) => {
                say(&format!("irdb: going on without a cache: {}", plain(&error.to_string())))
            }
        }
    }

    /// Whether results outlast one report, so that only the functions with findings need a look.
    pub fn keeps_results(&self) -> bool {
        self.has_cache || self.retention == Retention::Keep
    }

    /// As [`Database::functions_with_findings`], with progress on a terminal.
    pub fn functions_with_findings(
        &mut self,
        files: &[FileId],
        least: Severity,
    ) -> irdb::Result<Vec<FunctionId>> {
        let counts = files.iter().map(|&file| self.db.read().function_count(file));
        let mut progress = Progress::new(counts.sum::<irdb::Result<usize>>()?, self.started);
        self.db.functions_with_findings(files, least, |done| progress.advance_by(done))
    }

    /// Starts the statistics afresh, and keeps what is cached.
    pub fn restart(&mut self) {
        self.db.reset_statistics();
        self.started = Instant::now();
        self.not_compiled.clear();
        self.not_read.clear();
    }

    /// The files of IR that the paths stand for. Projects among them are built.
    pub fn gather(
        &mut self,
        paths: &[PathBuf],
        args: &BuildArgs,
        mode: Mode,
    ) -> Result<Vec<PathBuf>, Failure> {
        let inputs = Inputs::gather(paths, &args.settings(mode, self.jobs), self.db.languages())?;
        self.project_folder = inputs.project_folder;
        self.executables = inputs.executables;
        self.read_by_builds = inputs.read_by_builds;
        self.not_compiled.extend(inputs.not_compiled);
        self.go_on_without(inputs.unreadable, inputs.files.len())?;
        Ok(inputs.files)
    }

    /// Names what could not be read. The run fails now if no file is left, and otherwise at its end.
    fn go_on_without(&mut self, mut unreadable: Vec<Failure>, files: usize) -> Result<(), Failure> {
        let fatal = if files == 0 { unreadable.pop() } else { None };
        for failure in &unreadable {
            if self.not_read.insert(failure.to_string()) {
                complain(failure);
            }
        }
        fatal.map_or(Ok(()), Err)
    }

    /// Whether some file or folder had to be left out.
    pub fn is_partly_read(&self) -> bool {
        !self.not_read.is_empty()
    }

    /// Whether some part of a project did not compile.
    pub fn is_partly_built(&self) -> bool {
        !self.not_compiled.is_empty()
    }

    /// A sentence for each part of the input that the answer lacks.
    pub fn left_out(&self) -> Vec<String> {
        let not_compiled = self.not_compiled.iter().map(|name| format!("{name} does not compile"));
        not_compiled.chain(self.not_read.iter().cloned()).collect()
    }

    /// The programs that the last builds of projects linked.
    pub fn executables(&self) -> &[Executable] {
        &self.executables
    }

    /// Where the sources are, if the program that was opened is a project.
    pub fn project_folder(&self) -> Option<&Path> {
        self.project_folder.as_deref()
    }

    pub fn open(&mut self, path: &Path) -> irdb::Result<FileId> {
        refuse_source(path)?;
        if path == "-" { self.db.add_reader("<stdin>", io::stdin()) } else { self.db.open(path) }
    }

    /// Opens files in parallel.
    pub fn open_all(&mut self, paths: &[PathBuf]) -> Vec<irdb::Result<FileId>> {
        let mut files = Vec::new();
        for run in paths.chunk_by(|one, next| is_plain(one) && is_plain(next)) {
            match run {
                [only] => files.push(self.open(only)),
                _ => files.extend(self.db.open_all(run)),
            }
        }
        files
    }

    /// The same, and links those that can be read.
    pub fn open_linked(&mut self, paths: &[PathBuf]) -> Vec<irdb::Result<FileId>> {
        if paths.iter().all(|path| is_plain(path)) {
            return self.db.open_program(paths);
        }
        let mut opened = self.open_all(paths);
        let files: Vec<_> = opened.iter().flatten().copied().collect();
        opened.extend(self.db.link(&files).err().map(Err));
        opened
    }

    /// Opens the program as it ships.
    pub fn open_program(&mut self, args: &ProgramArgs) -> Result<Vec<FileId>, Failure> {
        self.prepare_for(args)?;
        self.open_build(args, Mode::Release)
    }

    /// Applies the flags that hold for every build of a program.
    pub fn prepare_for(&mut self, args: &ProgramArgs) -> Result<(), Failure> {
        self.db.set_following_calls(!args.separate);
        check_build_flags(&args.paths, &args.build)?;
        if !args.separate {
            self.use_cache(&args.paths, &args.build);
        }
        Ok(())
    }

    /// Opens all the files that can be read, and links them unless they are to stay separate.
    pub fn open_build(&mut self, args: &ProgramArgs, mode: Mode) -> Result<Vec<FileId>, Failure> {
        let paths = self.gather(&args.paths, &args.build, mode)?;
        let mut files = Vec::new();
        let mut unreadable = Vec::new();
        for opened in if args.separate { self.open_all(&paths) } else { self.open_linked(&paths) } {
            match opened {
                Ok(file) => files.push(file),
                Err(error) => unreadable.push(error.into()),
            }
        }
        self.go_on_without(unreadable, files.len())?;
        Ok(files)
    }

    pub fn close(&mut self, file: FileId) -> irdb::Result<()> {
        self.closed_functions += self.db.read().functions(file)?.len();
        self.db.close(file);
        Ok(())
    }

    /// Writes each row as a line of JSON.
    pub fn write_json(&mut self, rows: &[impl Serialize]) -> Result<(), Failure> {
        for row in rows {
            serde_json::to_writer(&mut self.out, row)?;
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// Runs `job` on all cores and hands its results to `sink` in order, with progress on a terminal.
    pub fn sweep<T: Send>(
        &mut self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, Failure> + Sync,
        mut sink: impl FnMut(&mut dyn Write, FunctionId, T) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let progress = Progress::new(functions.len(), self.started);
        let mut screen = Screen { out: &mut self.out, progress };
        self.db.sweep(functions, self.retention, job, |function, result| {
            screen.progress.advance();
            sink(&mut screen, function, result)
        })
    }

    /// The same, for a job that asks for findings.
    pub fn sweep_bottom_up<T: Send>(
        &mut self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, Failure> + Sync,
        mut sink: impl FnMut(&mut dyn Write, FunctionId, T) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let progress = Progress::new(functions.len(), self.started);
        let mut screen = Screen { out: &mut self.out, progress };
        self.db.sweep_bottom_up(functions, self.retention, job, |function, result| {
            screen.progress.advance();
            sink(&mut screen, function, result)
        })
    }

    /// The same, for functions that come from [`Run::functions_with_findings`] if it [keeps results](Run::keeps_results).
    pub fn sweep_findings<T: Send>(
        &mut self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, Failure> + Sync,
        sink: impl FnMut(&mut dyn Write, FunctionId, T) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        // Their findings are at hand, so no order is quicker than another.
        if self.keeps_results() {
            self.sweep(functions, job, sink)
        } else {
            self.sweep_bottom_up(functions, job, sink)
        }
    }

    /// Runs `job` on all cores, and returns its results in order.
    pub fn collect<T: Send>(
        &mut self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, Failure> + Sync,
    ) -> Result<Vec<T>, Failure> {
        let mut results = Vec::with_capacity(functions.len());
        self.sweep(functions, job, |_, _, result| {
            results.push(result);
            Ok(())
        })?;
        Ok(results)
    }

    /// Ends a run: the output, then the summary, then the statistics. It fails after them if
    /// part of the input did not compile, or could not be read.
    pub fn finish(&mut self, summary: Option<String>) -> Result<(), Failure> {
        self.out.flush()?;
        // It would count what nobody saw.
        if let Some(summary) = summary.filter(|_| !stdout::is_closed()) {
            say(&summary);
        }
        self.db.save_cache();
        if self.prints_statistics {
            let mut statistics = self.db.statistics();
            statistics.functions += self.closed_functions;
            let seconds = self.started.elapsed().as_secs_f64();
            say(&serde_json::to_string(&StatisticsLine { statistics, seconds })?);
        }
        if let mismatches @ 1.. = self.db.cache_mismatches() {
            let results = counted(mismatches, "result");
            return Err(Failure::Usage(format!(
                "{results} in the cache differed from a fresh one"
            )));
        }
        if self.is_partly_built() {
            return Err(Failure::PartlyBuilt);
        }
        if self.is_partly_read() {
            return Err(Failure::PartlyRead);
        }
        Ok(())
    }

    /// At the end of the process, the system takes the index back faster than dropping it would.
    pub fn release(self) {
        if self.exits_after_run {
            std::mem::forget(self);
        }
    }
}

/// Whether the database can open a path by itself.
fn is_plain(path: &Path) -> bool {
    path != "-" && refuse_source(path).is_ok()
}
