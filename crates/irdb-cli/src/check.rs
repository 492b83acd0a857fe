//! `irdb check`.

use std::collections::{BTreeSet, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb::render::{Format, Rendered, Renderer, SourceTexts, Writer, plain};
use irdb::settings::{Accepted, Baseline, Config, Triage, Triaged};
use irdb::{Code, FileId, Finding, FunctionId, Language, Severity, Snapshot, StagedFile};
use irdb_driver::accepted::AcceptedCount;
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
    check_flags(args)?;
    let config = config(args, options)?;
    let mut run = Run::configured(options, &config)?;
    let triage = triage(args, &config)?;
    let paths = run.gather(&args.program.paths, &args.program.build, Mode::Unoptimized)?;
    let mut report = Report::new(args, &run, triage);
    if args.program.separate {
        check_each(&mut run, &mut report, &paths)?;
    } else {
        let mut files = Vec::new();
        run.use_cache(&args.program.paths, &args.program.build);
        for opened in run.open_linked(&paths) {
            files.extend(report.unless_unreadable(opened)?);
        }
        report.check(&mut run, &files)?;
    }
    let outcome = report.finish(&mut run);
    run.release();
    outcome
}

pub fn check_flags(args: &CheckArgs) -> Result<(), Failure> {
    check_build_flags(&args.program.paths, &args.program.build)?;
    if let Some(path) = &args.write_baseline
        && Baseline::would_overwrite_other_file(path)
    {
        let path = path.display();
        return Err(Failure::Usage(format!("--write-baseline: {path} exists, and is no baseline")));
    }
    check_source_root(args.source_root.as_deref(), args.format)
}

/// The project's settings, with what the flags change in them.
pub fn config(args: &CheckArgs, options: &Options) -> irdb::Result<Config> {
    let mut config = options.config_for(&args.program.paths[0])?;
    if args.baseline.is_some() {
        config.set_baseline(args.baseline.clone());
    }
    Ok(config)
}

pub fn triage(args: &CheckArgs, config: &Config) -> irdb::Result<Triage> {
    let least = if args.all { Severity::Note } else { Severity::Warning };
    if args.write_baseline.is_some() {
        return Ok(Triage::recording(config, least));
    }
    Triage::new(config, least)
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
    triage: Arc<Triage>,
    accepted: AcceptedCount,
}

#[derive(Default)]
struct Tally {
    files: usize,
    optimized_files: usize,
    functions: usize,
    without_ownership: usize,
    gave_up: usize,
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
    order: Vec<FileId>,
    function_count: usize,
    outside: Vec<Outside>,
}

impl Plan {
    fn add(&mut self, snapshot: &Snapshot, file: FileId, renderer: Renderer) -> irdb::Result<()> {
        let nth = self.files.len();
        let changes = Changes::of(snapshot, file)?;
        let outside = renderer.render(snapshot, file, &snapshot.file_findings(file)?)?;
        let is_sil = snapshot.language(file)? == Language::Sil;
        self.function_count += changes.count().unwrap_or(snapshot.function_count(file)?);
        self.order.push(file);
        self.outside.extend(outside.into_iter().map(|finding| Outside { nth, finding }));
        self.files.insert(file, Prepared { nth, is_sil, changes });
        Ok(())
    }

    /// Those that may have something to report, in order.
    fn functions(&self, run: &mut Run, least: Severity) -> irdb::Result<Vec<FunctionId>> {
        let mut functions = Vec::new();
        let is_log = |file: &FileId| self.files[file].changes.is_log();
        for files in self.order.chunk_by(|one, next| is_log(one) == is_log(next)) {
            // A dump without findings shows that a fault has gone.
            if run.keeps_results() && !is_log(&files[0]) {
                functions.extend(run.functions_with_findings(files, least)?);
                continue;
            }
            for file in files {
                let mut own = run.db.read().functions(*file)?;
                self.files[file].changes.drop_unchanged(&mut own);
                functions.append(&mut own);
            }
        }
        Ok(functions)
    }
}

/// What a job finds out about one function.
struct Checked {
    findings: Vec<Rendered>,
    /// One for each finding, in a project.
    keys: Vec<Option<SourceKey>>,
    accepted: Vec<Accepted>,
    lacks_ownership: bool,
    gave_up: bool,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a CheckArgs, run: &Run, triage: Triage) -> Self {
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
            triage: Arc::new(triage),
            accepted: AcceptedCount::new(run),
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
        let triage = Arc::clone(&self.triage);
        let renderer = self.writer.renderer();
        let program = files;
        let plan = self.plan(&run.db.read(), program)?;
        let functions = plan.functions(run, triage.least_to_check())?;
        let Plan { files, outside, .. } = plan;
        let sources = SourceTexts::default();
        let is_project = run.project_folder().is_some();

        let check = |snapshot: &Snapshot, function: FunctionId| -> irdb::Result<Checked> {
            let file = &files[&function.file()];
            let Triaged { reported: findings, accepted, gave_up, .. } =
                triage.findings(snapshot, function)?;
            Ok(Checked {
                accepted,
                keys: findings.iter().filter(|_| is_project).map(SourceKey::of).collect(),
                lacks_ownership: file.is_sil && lacks_ownership(snapshot, function, &findings)?,
                gave_up,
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
        run.sweep_findings(&functions, job, |out, function, checked| {
            let Some(mut checked) = self.unless_unreadable(checked)? else { return Ok(()) };
            if checked.lacks_ownership {
                self.tally.without_ownership += 1;
            }
            self.accepted.add(function.file(), &checked.accepted);
            self.tally.gave_up += usize::from(checked.gave_up);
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
        self.name_unused_comments(run, program)
    }

    /// Only then is it known that a finding which was not met does not exist.
    fn has_seen_all(&self, run: &Run) -> bool {
        self.complaints.is_empty() && self.tally.errors == 0 && run.left_out().is_empty()
    }

    fn name_unused_comments(&mut self, run: &mut Run, files: &[FileId]) -> Result<(), Failure> {
        if self.args.program.separate || !self.has_seen_all(run) {
            return Ok(());
        }
        let snapshot = run.db.read();
        let unused = self.triage.unused_comments(&snapshot, files);
        let sources = SourceTexts::default();
        let renderer = self.writer.renderer();
        for (file, finding) in self.unless_unreadable(unused)?.unwrap_or_default() {
            for rendered in renderer.render_with(&snapshot, &sources, file, &[finding])? {
                self.emit(&mut run.out, rendered)?;
            }
        }
        Ok(())
    }

    /// Returns a sentence on what was done. A partial run would drop findings from the baseline.
    fn write_baseline(&self, run: &Run, path: &Path) -> Result<String, Failure> {
        let name = path.to_string_lossy();
        if !self.has_seen_all(run) {
            return Ok(format!("did not write {}, as not all could be checked", plain(&name)));
        }
        let mut file = StagedFile::create(path)?;
        file.write_all(self.triage.recorded().to_string().as_bytes())?;
        file.commit()?;
        Ok(format!("wrote {}", plain(&name)))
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
        self.tally.functions += plan.function_count;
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
        let mut lines = Vec::new();
        if self.args.format == Format::Text {
            lines.push(self.summary(run));
        }
        if let Some(path) = &self.args.write_baseline {
            lines.push(self.write_baseline(run, path)?);
        }
        let summary = if lines.is_empty() { None } else { Some(lines.join("\n")) };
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

    fn summary(&self, run: &Run) -> String {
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
        if tally.gave_up > 0 {
            summary += &format!("; gave up on parts of {}", counted(tally.gave_up, "function"));
        }
        if let Some(sentence) = self.accepted.sentence() {
            summary += &format!("\n{sentence}");
        }
        let gone = self.triage.unused_baseline_entries();
        if gone > 0 && self.has_seen_all(run) {
            let findings = counted(gone, "finding");
            summary +=
                &format!("\ndid not meet {findings} of the baseline; --write-baseline renews it");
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
