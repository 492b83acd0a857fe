//! `irdb check`.

use std::io::Write;

use irdb::render::{Format, Rendered, Writer};
use irdb::{Code, FileId, Finding, FunctionId, Language, Severity, Snapshot};

use crate::args::{CheckArgs, Deny, Options};
use crate::dumps::{Changes, NewFaults};
use crate::failure::{Failure, Outcome};
use crate::inputs::expand;
use crate::run::Run;
use crate::terminal::{complain, stdout_wants_colour};
use crate::words::{KEEP_OWNERSHIP, counted};

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    let mut run = Run::new(options);
    let mut report = Report::new(args);
    let paths = expand(&args.paths)?;
    for (nth, path) in paths.iter().enumerate() {
        let Some(file) = report.unless_unreadable(run.open(path))? else { continue };
        let checked = report.check(&mut run, file);
        report.unless_unreadable(checked)?;
        // Closing the last file would only take time.
        if nth + 1 < paths.len() {
            run.close(file)?;
        }
    }
    let outcome = report.finish(&mut run);
    run.leak();
    outcome
}

/// The findings of one run, over any number of files.
pub struct Report<'a> {
    args: &'a CheckArgs,
    /// It writes to a buffer, because standard output is lent out to each sweep.
    writer: Writer<Vec<u8>>,
    tally: Tally,
    is_incomplete: bool,
}

#[derive(Default)]
struct Tally {
    files: usize,
    functions: usize,
    without_ownership: usize,
    errors: usize,
    warnings: usize,
    notes: usize,
}

/// What a job finds out about one function.
struct Checked {
    findings: Vec<Rendered>,
    lacks_ownership: bool,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a CheckArgs) -> Self {
        let writer = Writer::new(Vec::new(), args.format).with_colour(stdout_wants_colour());
        Report { args, writer, tally: Tally::default(), is_incomplete: false }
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
                complain(&failure);
                self.is_incomplete = true;
                Ok(None)
            }
        }
    }

    /// Checks a file's functions in parallel, and writes all its findings in the order of its text.
    pub fn check(&mut self, run: &mut Run, file: FileId) -> Result<(), Failure> {
        let least = if self.args.all { Severity::Note } else { Severity::Warning };
        let renderer = self.writer.renderer();

        let snapshot = run.db.read();
        let changes = Changes::of(&snapshot, file)?;
        let outside = renderer.render(&snapshot, file, &snapshot.file_findings(file)?)?;
        let is_sil = snapshot.language(file)? == Language::Sil;
        let mut functions = snapshot.functions(file)?;
        drop(snapshot);
        changes.drop_unchanged(&mut functions);
        self.tally.files += 1;
        self.tally.functions += functions.len();

        let job = |snapshot: &Snapshot, function| {
            let findings = snapshot.findings(function, least)?;
            Ok(Checked {
                lacks_ownership: is_sil && lacks_ownership(snapshot, function, &findings)?,
                findings: renderer.render(snapshot, changes.subject(function), &findings)?,
            })
        };
        let mut outside = outside.into_iter().peekable();
        let mut new_faults = NewFaults::new(&changes);
        run.sweep(&functions, job, |out, function, mut checked| {
            if checked.lacks_ownership {
                self.tally.without_ownership += 1;
            }
            new_faults.drop_repeats(function, &mut checked.findings);
            for finding in checked.findings {
                while let Some(above) = outside.next_if(|other| other.line <= finding.line) {
                    self.emit(out, above)?;
                }
                self.emit(out, finding)?;
            }
            Ok(())
        })?;
        for below in outside {
            self.emit(&mut run.out, below)?;
        }
        Ok(())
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

    pub fn finish(self, run: &mut Run) -> Result<Outcome, Failure> {
        let summary = if self.args.format == Format::Text { Some(self.summary()) } else { None };
        run.out.write_all(&self.writer.finish()?)?;
        run.finish(summary)?;
        if self.is_incomplete {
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
