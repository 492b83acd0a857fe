//! What every command shares: inputs, output, progress and statistics.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use irdb::{Database, FileId, FunctionId, Retention, Snapshot, Statistics};
use serde::Serialize;

use crate::args::{Options, Selection};
use crate::render::findings::report_errors;
use crate::render::plain;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Clean,
    InputHasErrors,
    /// Some input could not be read.
    Incomplete,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Irdb(#[from] irdb::Error),
    #[error("{0}")]
    Usage(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        irdb::Error::Write(error).into()
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}

pub const KEEP_OWNERSHIP: &str =
    "swiftc keeps it with -emit-silgen, or -Xfrontend -sil-stop-optzns-before-lowering-ownership";

/// Writes a line to standard error. There is nowhere to report a failure to do so.
pub fn say(line: &str) {
    _ = anstream::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn complain(failure: &Failure) {
    say(&format!("irdb: {}", plain(&failure.to_string())));
}

/// `count` with the right form of `noun`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn is_ir_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll" || extension == "sil")
}

/// Replaces each folder with the IR files under it, in name order.
pub fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let found = entry.map_err(|error| Failure::Usage(error.to_string()))?.into_path();
            if is_ir_file(&found) && found.is_file() {
                files.push(found);
            }
        }
        if files.len() == before {
            return Err(Failure::Usage(format!(
                "{}: no .ll or .sil files in this folder",
                path.display()
            )));
        }
    }
    Ok(files)
}

/// One run of a command.
pub struct Run {
    pub db: Database,
    pub out: BufWriter<io::Stdout>,
    pub retention: Retention,
    prints_statistics: bool,
    started: Instant,
    closed_functions: usize,
}

impl Run {
    pub fn new(options: &Options) -> Run {
        let mut db = Database::new();
        db.set_budget(options.memory);
        Run {
            db,
            out: BufWriter::with_capacity(64 << 10, io::stdout()),
            retention: Retention::Discard,
            prints_statistics: options.stats,
            started: Instant::now(),
            closed_functions: 0,
        }
    }

    pub fn restart(&mut self) {
        self.db.reset_statistics();
        self.started = Instant::now();
    }

    pub fn open(&mut self, path: &Path) -> Result<FileId, Failure> {
        Ok(if path == "-" {
            self.db.add_reader("<stdin>", io::stdin())
        } else {
            self.db.open(path)
        }?)
    }

    pub fn close(&mut self, file: FileId) -> Result<(), Failure> {
        self.closed_functions += self.db.snapshot().functions(file)?.len();
        self.db.close(file);
        Ok(())
    }

    /// The functions that `--function` picks, or else all.
    pub fn named(&self, file: FileId, pattern: Option<&str>) -> Result<Vec<FunctionId>, Failure> {
        let snapshot = self.db.snapshot();
        let Some(pattern) = pattern else { return Ok(snapshot.functions(file)?) };
        let found = snapshot.find_functions(file, pattern)?;
        if found.is_empty() {
            return Err(Failure::Usage(format!(
                "{}: no function is defined with `{pattern}` in its name",
                snapshot.file_name(file)?
            )));
        }
        Ok(found)
    }

    /// The same, and in a log only one dump of each.
    pub fn select(
        &self,
        file: FileId,
        Selection { function, at }: &Selection,
    ) -> Result<Vec<FunctionId>, Failure> {
        let (snapshot, mut functions) =
            (self.db.snapshot(), self.named(file, function.as_deref())?);
        let refuse =
            |why: String| Err(Failure::Usage(format!("{}: {why}", snapshot.file_name(file)?)));
        let Some(dumps) = snapshot.dumps(file)? else {
            return if at.is_some() {
                refuse("--at needs a pass log, and this is a module".into())
            } else {
                Ok(functions)
            };
        };
        let mut last = HashMap::new();
        for dump in dumps.iter().filter(|dump| at.as_ref().is_none_or(|pass| dump.is_after(pass))) {
            last.insert(snapshot.function_info(dump.function)?.name, dump.function);
        }
        let last: HashSet<_> = last.into_values().collect();
        functions.retain(|function| last.contains(function));
        match at {
            Some(pass) if functions.is_empty() => {
                refuse(format!("no dump after `{pass}`; `irdb history` lists the passes"))
            }
            _ => Ok(functions),
        }
    }

    /// Prints the errors outside all functions, and says whether there were any.
    pub fn report_file_errors(&self, file: FileId) -> Result<bool, Failure> {
        Ok(report_errors(&self.db.snapshot(), file, None)?.inspect(|errors| say(errors)).is_some())
    }

    pub fn write_json(&mut self, row: &impl Serialize) -> Result<(), Failure> {
        serde_json::to_writer(&mut self.out, row)?;
        Ok(writeln!(self.out)?)
    }

    /// Runs `job` on all cores and hands its results to `sink` in order, with progress on a terminal.
    pub fn sweep<T: Send>(
        &mut self,
        functions: &[FunctionId],
        job: impl Fn(&Snapshot, FunctionId) -> Result<T, Failure> + Sync,
        mut sink: impl FnMut(&mut dyn Write, FunctionId, T) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let mut screen =
            Screen { out: &mut self.out, progress: Progress::new(functions.len(), self.started) };
        self.db.sweep(functions, self.retention, job, |function, result| {
            screen.progress.advance();
            sink(&mut screen, function, result)
        })
    }

    /// Ends a run: the output, then the summary, then the statistics.
    pub fn finish(&mut self, summary: Option<String>) -> Result<(), Failure> {
        #[derive(Serialize)]
        struct Line {
            #[serde(flatten)]
            statistics: Statistics,
            seconds: f64,
        }
        self.out.flush()?;
        summary.iter().for_each(|summary| say(summary));
        if self.prints_statistics {
            let mut statistics = self.db.statistics();
            statistics.functions += self.closed_functions;
            say(&serde_json::to_string(&Line {
                statistics,
                seconds: self.started.elapsed().as_secs_f64(),
            })?);
        }
        Ok(())
    }
}

/// A bar that appears once a run has taken long enough to need one.
pub struct Progress {
    bar: ProgressBar,
    appears_at: Option<Instant>,
}

impl Progress {
    pub fn new(functions: usize, started: Instant) -> Self {
        let bar =
            ProgressBar::with_draw_target(Some(functions as u64), ProgressDrawTarget::hidden());
        if let Ok(style) = ProgressStyle::with_template("{bar:40} {pos}/{len} functions") {
            bar.set_style(style);
        }
        let is_watched = io::IsTerminal::is_terminal(&io::stderr());
        Progress { bar, appears_at: is_watched.then(|| started + Duration::from_millis(300)) }
    }

    pub fn advance(&mut self) {
        self.bar.inc(1);
        if self.appears_at.take_if(|&mut moment| Instant::now() > moment).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Standard output, kept from tearing the progress bar.
struct Screen<'a> {
    out: &'a mut BufWriter<io::Stdout>,
    progress: Progress,
}

impl Write for Screen<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.progress.bar.is_hidden() || !io::IsTerminal::is_terminal(self.out.get_ref()) {
            return self.out.write(bytes);
        }
        self.progress.bar.suspend(|| {
            self.out.write_all(bytes).and_then(|()| self.out.flush()).map(|()| bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
