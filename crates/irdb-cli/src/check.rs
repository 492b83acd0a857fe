//! `irdb check`.

use std::collections::HashMap;
use std::io::Write;

use irdb::render::{Format, Rendered, Subject, Writer};
use irdb::{FileId, Finding, FunctionId, Severity, Snapshot};

use crate::args::{CheckArgs, Deny, Options};
use crate::run::{Failure, KEEP_OWNERSHIP, Outcome, Run, complain, counted, expand};

pub fn run(args: &CheckArgs, options: &Options) -> Result<Outcome, Failure> {
    let (mut run, mut report) = (Run::new(options), Report::new(args));
    let paths = expand(&args.paths)?;
    for (nth, path) in paths.iter().enumerate() {
        let Some(file) = report.unless_unreadable(run.open(path))? else { continue };
        let checked = report.check(&mut run, file);
        report.unless_unreadable(checked)?;
        if nth + 1 < paths.len() {
            run.close(file)?;
        }
    }
    let outcome = report.finish(&mut run);
    // The system takes the index back faster than dropping it would.
    std::mem::forget(run);
    outcome
}

/// The findings of one run, over any number of files.
pub struct Report<'a> {
    args: &'a CheckArgs,
    writer: Writer<Vec<u8>>,
    errors: usize,
    warnings: usize,
    notes: usize,
    functions: usize,
    without_ownership: usize,
    files: usize,
    is_incomplete: bool,
}

impl<'a> Report<'a> {
    pub fn new(args: &'a CheckArgs) -> Self {
        let has_colour =
            anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never;
        Report {
            args,
            writer: Writer::new(Vec::new(), args.format).with_colour(has_colour),
            errors: 0,
            warnings: 0,
            notes: 0,
            functions: 0,
            without_ownership: 0,
            files: 0,
            is_incomplete: false,
        }
    }

    /// One file that cannot be read does not stop the others from being checked.
    pub fn unless_unreadable<T>(
        &mut self,
        result: Result<T, Failure>,
    ) -> Result<Option<T>, Failure> {
        match result {
            Err(Failure::Irdb(irdb::Error::Write(_))) | Ok(_) => result.map(Some),
            Err(failure) => {
                complain(&failure);
                self.is_incomplete = true;
                Ok(None)
            }
        }
    }

    pub fn check(&mut self, run: &mut Run, file: FileId) -> Result<(), Failure> {
        let least = if self.args.all { Severity::Note } else { Severity::Warning };
        let renderer = self.writer.renderer();
        let dumps = run.db.snapshot().dumps(file)?;
        let passes: HashMap<_, _> = dumps
            .iter()
            .flatten()
            .filter(|dump| dump.is_change)
            .map(|dump| (dump.function, dump.pass()))
            .collect();
        let entries = |snapshot: &Snapshot, function: Option<FunctionId>, found: Vec<Finding>| {
            let mut subject = function.map_or(Subject::from(file), Subject::from);
            subject.pass = function.and_then(|function| passes.get(&function)?.clone());
            renderer.render(snapshot, subject, &found)
        };
        let snapshot = run.db.snapshot();
        let mut outside =
            entries(&snapshot, None, snapshot.file_findings(file)?)?.into_iter().peekable();
        let mut functions = snapshot.functions(file)?;
        functions.retain(|function| dumps.is_none() || passes.contains_key(function));
        let is_sil = snapshot.language(file)? == irdb::Language::Sil;
        drop(snapshot);
        self.files += 1;
        self.functions += functions.len();

        let job = |snapshot: &Snapshot, function| {
            let found = snapshot.findings(function, least)?;
            let is_unchecked = is_sil
                && found.iter().all(|finding| finding.code != irdb::Code::Syntax)
                && !snapshot.has_ownership(function)?;
            let name = dumps
                .as_ref()
                .map(|_| snapshot.function_info(function))
                .transpose()?
                .map(|info| info.name);
            Ok((entries(snapshot, Some(function), found)?, is_unchecked, name))
        };
        let mut earlier_codes = HashMap::<String, Vec<irdb::Code>>::new();
        run.sweep(&functions, job, |out, _, (mut found, is_unchecked, dumped)| {
            // In a log, a kind of fault is reported at the dump that brings it, and not at each that still has it.
            let earlier = dumped.and_then(|name| {
                earlier_codes.insert(name, found.iter().map(|entry| entry.code).collect())
            });
            found.retain(|entry| earlier.as_ref().is_none_or(|codes| !codes.contains(&entry.code)));
            self.without_ownership += usize::from(is_unchecked);
            for entry in found {
                while let Some(earlier) = outside.next_if(|earlier| earlier.line <= entry.line) {
                    self.emit(out, earlier)?;
                }
                self.emit(out, entry)?;
            }
            Ok(())
        })?;
        outside.try_for_each(|entry| self.emit(&mut run.out, entry))
    }

    fn emit(&mut self, out: &mut dyn Write, entry: Rendered) -> Result<(), Failure> {
        *match entry.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
            _ => &mut self.notes,
        } += 1;
        self.writer.emit(entry)?;
        out.write_all(self.writer.get_mut())?;
        self.writer.get_mut().clear();
        Ok(())
    }

    pub fn finish(self, run: &mut Run) -> Result<Outcome, Failure> {
        let summary = (self.args.format == Format::Text).then(|| self.summary());
        run.out.write_all(&self.writer.finish()?)?;
        run.finish(summary)?;
        let is_denied = self.args.deny == Some(Deny::Warnings) && self.warnings > 0;
        Ok(match (self.is_incomplete, self.errors > 0 || is_denied) {
            (true, _) => Outcome::Incomplete,
            (false, true) => Outcome::InputHasErrors,
            (false, false) => Outcome::Clean,
        })
    }

    fn summary(&self) -> String {
        let notes = if self.args.all {
            format!(", {}", counted(self.notes, "note"))
        } else {
            " (--all adds notes)".into()
        };
        let unchecked = match self.without_ownership {
            0 => String::new(),
            count => {
                format!(
                    "\ncould not check ownership in {} without it; {KEEP_OWNERSHIP}",
                    counted(count, "function")
                )
            }
        };
        format!(
            "checked {} in {}: {}, {}{notes}{unchecked}",
            counted(self.functions, "function"),
            counted(self.files, "file"),
            counted(self.errors, "error"),
            counted(self.warnings, "warning"),
        )
    }
}
