//! `irdb check`.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::PathBuf;

use irdb::render::{Format, Rendered, Renderer, SourceTexts, Writer};
use irdb::{Code, FileId, Finding, FunctionId, Language, Severity, Snapshot};
use irdb_driver::args::Options;
use irdb_driver::dumps::{Changes, NewFaults};
use irdb_driver::failure::{Failure, Outcome};
use irdb_driver::inputs::{check_build_flags, check_source_root, repository_of};
use irdb_driver::repeats::{Repeats, SourceKey};
use irdb_driver::run::Run;
use irdb_driver::terminal::{complain, stdout_wants_colour};
use irdb_driver::words::{KEEP_OWNERSHIP, counted};
use irdb_project::Mode;

use crate::args::{CheckArgs, Deny};

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::new(options);
    check_flags(args)?;
    let paths = run.gather(&args.program.paths, &args.program.build, Mode::Unoptimized)?;
    let mut report = Report::new(args, &run);
    if args.program.separate {
        check_each(&mut run, &mut report, &paths)?;
    } else {
        let mut files = Vec::new();
        for opened in run.open_all(&paths) {
            files.extend(report.unless_unreadable(opened)?);
        }
        run.db.link(&files)?;
        report.check(&mut run, &files)?;
    }
    let outcome = report.finish(&mut run);
    run.release();
    outcome
}

pub fn check_flags(args: &CheckArgs) -> Result<(), Failure> {
    check_build_flags(&args.program.paths, &args.program.build)?;
    check_source_root(args.source_root.as_deref(), args.format)
}

/// Has one file open at a time.
fn check_each(run: &mut Run, report: &mut Report<'_>, paths: &[PathBuf]) -> Result<(), Failure> {
    run.db.set_following_calls(false);
    for (nth, path) in paths.iter().enumerate() {
        let Some(file) = report.unless_unreadable(run.open(path))? else { continue };
        report.check(run, &[file])?;
        // Closing the last file would only take time.
        if nth + 1 < paths.len() {
            run.close(file)?;
        }
    }
    Ok(())
}

/// The findings of one run, over any number of files.
pub struct Report<'a> {
    args: &'a CheckArgs,
    /// It writes to a buffer, because standard output is lent out to each sweep.
    writer: Writer<Vec<u8>>,
    tally: Tally,
    /// What could not be read. Each is said once, however many functions it stopped.
    complaints: BTreeSet<String>,
    repeats: Repeats,
}

#[derive(Default)]
struct Tally {
    files: usize,
    optimized_files: usize,
    functions: usize,
    without_ownership: usize,
    errors: usize,
    warnings: usize,
    notes: usize,
}

/// What is known of a file before its functions are checked.
struct Prepared {
    /// Its place among the files.
    nth: usize,
    is_sil: bool,
    changes: Changes,
}

/// A finding outside all functions.
struct Outside {
    /// Its file's place among the files.
    nth: usize,
    finding: Rendered,
}

/// The work of checking some files together.
#[derive(Default)]
struct Plan {
    files: HashMap<FileId, Prepared>,
    functions: Vec<FunctionId>,
    outside: Vec<Outside>,
}

impl Plan {
    fn add(&mut self, snapshot: &Snapshot, file: FileId, renderer: Renderer) -> irdb::Result<()> {
        let nth = self.files.len();
        let changes = Changes::of(snapshot, file)?;
        let outside = renderer.render(snapshot, file, &snapshot.file_findings(file)?)?;
        let is_sil = snapshot.language(file)? == Language::Sil;
        let mut functions = snapshot.functions(file)?;
        changes.drop_unchanged(&mut functions);
        self.functions.append(&mut functions);
        self.outside.extend(outside.into_iter().map(|finding| Outside { nth, finding }));
        self.files.insert(file, Prepared { nth, is_sil, changes });
        Ok(())
    }
}

/// What a job finds out about one function.
struct Checked {
    findings: Vec<Rendered>,
    /// One for each finding, in a project.
    keys: Vec<Option<SourceKey>>,
    lacks_ownership: bool,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a CheckArgs, run: &Run) -> Self {
        let mut writer = Writer::new(Vec::new(), args.format).with_colour(stdout_wants_colour());
        if let Some(root) = args.source_root.as_deref().or(run.project_folder().map(repository_of))
        {
            writer = writer.with_source_root(root);
        }
        Report {
            args,
            writer,
            tally: Tally::default(),
            complaints: BTreeSet::new(),
            repeats: Repeats::default(),
        }
    }

    /// One file that cannot be read does not stop the others from being checked. Output that cannot
    /// be written does.
    pub fn unless_unreadable<T>(
        &mut self,
        result: Result<T, impl Into<Failure>>,
    ) -> Result<Option<T>, Failure> {
        match result.map_err(Into::into) {
            Ok(value) => Ok(Some(value)),
            Err(failure @ Failure::Irdb(irdb::Error::Write(_))) => Err(failure),
            Err(failure) => {
                if self.complaints.insert(failure.to_string()) {
                    complain(&failure);
                }
                Ok(None)
            }
        }
    }

    /// Checks the functions of some files in parallel, and writes all findings in the order of the text.
    pub fn check(&mut self, run: &mut Run, files: &[FileId]) -> Result<(), Failure> {
        let least = if self.args.all { Severity::Note } else { Severity::Warning };
        let renderer = self.writer.renderer();
        let Plan { files, functions, outside } = self.plan(&run.db.read(), files)?;
        let sources = SourceTexts::default();
        let is_project = run.project_folder().is_some();

        let check = |snapshot: &Snapshot, function: FunctionId| -> irdb::Result<Checked> {
            let file = &files[&function.file()];
            let findings = snapshot.findings(function, least)?;
            Ok(Checked {
                keys: findings.iter().filter(|_| is_project).map(SourceKey::of).collect(),
                lacks_ownership: file.is_sil && lacks_ownership(snapshot, function, &findings)?,
                findings: renderer.render_with(
                    snapshot,
                    &sources,
                    file.changes.subject(function),
                    &findings,
                )?,
            })
        };
        let job = |snapshot: &Snapshot, function| Ok(check(snapshot, function));
        let mut outside = outside.into_iter().peekable();
        let mut new_faults = HashMap::new();
        run.sweep_bottom_up(&functions, job, |out, function, checked| {
            let Some(mut checked) = self.unless_unreadable(checked)? else { return Ok(()) };
            if checked.lacks_ownership {
                self.tally.without_ownership += 1;
            }
            let mut keys = checked.keys.into_iter();
            checked
                .findings
                .retain(|_| !self.repeats.is_repeat(function.file(), keys.next().flatten()));
            let file = &files[&function.file()];
            if file.changes.is_log() {
                let log =
                    new_faults.entry(file.nth).or_insert_with(|| NewFaults::new(&file.changes));
                log.drop_repeats(function, &mut checked.findings, |finding| finding.code);
            }
            for finding in checked.findings {
                let is_above =
                    |other: &Outside| (other.nth, other.finding.line) <= (file.nth, finding.line);
                while let Some(above) = outside.next_if(is_above) {
                    self.emit(out, above.finding)?;
                }
                self.emit(out, finding)?;
            }
            Ok(())
        })?;
        for below in outside {
            self.emit(&mut run.out, below.finding)?;
        }
        Ok(())
    }

    fn plan(&mut self, snapshot: &Snapshot, files: &[FileId]) -> Result<Plan, Failure> {
        let mut plan = Plan::default();
        for &file in files {
            let added = plan.add(snapshot, file, self.writer.renderer());
            let is_module =
                self.unless_unreadable(added)?.is_some() && !plan.files[&file].changes.is_log();
            if is_module && snapshot.is_optimized(file)? {
                self.tally.optimized_files += 1;
            }
        }
        self.tally.files += plan.files.len();
        self.tally.functions += plan.functions.len();
        Ok(plan)
    }

    fn emit(&mut self, out: &mut dyn Write, finding: Rendered) -> Result<(), Failure> {
        match finding.severity {
            Severity::Error => self.tally.errors += 1,
            Severity::Warning => self.tally.warnings += 1,
            _ => self.tally.notes += 1,
        }
        self.writer.emit(finding)?;
        let buffer = self.writer.get_mut();
        out.write_all(buffer)?;
        buffer.clear();
        Ok(())
    }

    pub fn finish(mut self, run: &mut Run) -> Result<Outcome, Failure> {
        for sentence in run.left_out().iter().chain(&self.complaints) {
            self.writer.leave_out(sentence);
        }
        let summary = if self.args.format == Format::Text { Some(self.summary()) } else { None };
        run.out.write_all(&self.writer.finish()?)?;
        run.finish(summary)?;
        if !self.complaints.is_empty() {
            return Ok(Outcome::Incomplete);
        }
        let is_denied = self.args.deny == Some(Deny::Warnings) && self.tally.warnings > 0;
        if self.tally.errors > 0 || is_denied {
            return Ok(Outcome::InputHasErrors);
        }
        Ok(Outcome::Clean)
    }

    fn summary(&self) -> String {
        let tally = &self.tally;
        let mut summary = format!(
            "checked {} in {}: {}, {}",
            counted(tally.functions, "function"),
            counted(tally.files, "file"),
            counted(tally.errors, "error"),
            counted(tally.warnings, "warning"),
        );
        if self.args.all {
            summary += &format!(", {}", counted(tally.notes, "note"));
        } else {
            summary += " (--all adds notes)";
        }
        if tally.optimized_files > 0 {
            summary += &format!(
                "\nthe optimizer may have erased bugs in {}; check unoptimized IR, as from -O0",
                counted(tally.optimized_files, "optimized file")
            );
        }
        if tally.without_ownership > 0 {
            let functions = counted(tally.without_ownership, "function");
            summary +=
                &format!("\ncould not check ownership in {functions} without it; {KEEP_OWNERSHIP}");
        }
        summary
    }
}

/// Of a function that does not parse, there is no telling.
fn lacks_ownership(
    snapshot: &Snapshot,
    function: FunctionId,
    findings: &[Finding],
) -> irdb::Result<bool> {
    if findings.iter().any(|finding| finding.code == Code::Syntax) {
        return Ok(false);
    }
    Ok(!snapshot.has_ownership(function)?)
}
