//! Checks a batch of functions, off the main thread, and turns their findings into diagnostics.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use irdb::settings::Triage;
use irdb::{FileId, Finding, FunctionId, Severity, Snapshot};
use lsp_types::{
    Code, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, Position, Range,
    Uri,
};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::client::Client;
use super::convert::Converter;
use super::guard::{Stop, catch_panic};

pub struct Job {
    pub file: FileId,
    /// The URIs of all open documents, where related places may be.
    pub uris: HashMap<FileId, Uri>,
    pub epoch: u64,
    pub client: Client,
    pub triage: Arc<Triage>,
    pub functions: Vec<FunctionId>,
    pub stop: Stop,
}

/// A job that has ended.
pub struct Batch {
    pub file: FileId,
    pub epoch: u64,
    /// `None` if it was cancelled.
    pub results: Option<Results>,
}

pub struct Results {
    /// The diagnostics outside all functions.
    pub outside: Vec<Diagnostic>,
    /// One for each function of the job.
    pub functions: Vec<Checked>,
}

/// One function's diagnostics.
pub struct Checked {
    pub function: FunctionId,
    /// The line on which the function started when they were made.
    start_line: u32,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether a related place is in another function.
    pub points_elsewhere: bool,
}

impl Checked {
    /// The diagnostics, now that edits above have moved the function to `start_line`.
    pub fn moved_to(&self, start_line: u32) -> Vec<Diagnostic> {
        let shift = |range: &mut Range| {
            range.start.line = (range.start.line + start_line).saturating_sub(self.start_line);
            range.end.line = (range.end.line + start_line).saturating_sub(self.start_line);
        };
        let mut diagnostics = self.diagnostics.clone();
        for diagnostic in &mut diagnostics {
            shift(&mut diagnostic.range);
            for related in diagnostic.related_information.iter_mut().flatten() {
                shift(&mut related.location.range);
            }
        }
        diagnostics
    }
}

/// How some checking ended, unless it was cancelled.
enum Attempt<T> {
    Done(T),
    /// With the reason.
    Failed(String),
}

/// `None` if it was cancelled.
fn attempt<T>(work: impl FnOnce() -> irdb::Result<T>) -> Option<Attempt<T>> {
    match catch_panic(work) {
        Ok(Ok(result)) => Some(Attempt::Done(result)),
        Ok(Err(irdb::Error::Cancelled)) => None,
        Ok(Err(error)) => Some(Attempt::Failed(error.to_string())),
        Err(panic) => Some(Attempt::Failed(panic.to_string())),
    }
}

impl Job {
    pub fn run(self, snapshot: Snapshot) -> Batch {
        let started = Instant::now();
        let results = self.results(snapshot);
        tracing::debug!(
            functions = self.functions.len(),
            is_cancelled = results.is_none(),
            took = ?started.elapsed(),
            "checked"
        );
        Batch { file: self.file, epoch: self.epoch, results }
    }

    fn results(&self, snapshot: Snapshot) -> Option<Results> {
        let check_outside = || self.diagnostics(&snapshot, snapshot.file_findings(self.file)?);
        let outside = match attempt(check_outside)? {
            Attempt::Done(diagnostics) => diagnostics,
            Attempt::Failed(why) => {
                vec![not_checked("the text outside functions", &why, Range::default())]
            }
        };
        let functions: Option<Vec<_>> = self
            .functions
            .par_iter()
            .map_with(snapshot, |snapshot, &function| self.check_guarded(snapshot, function))
            .collect();
        Some(Results { outside, functions: functions? })
    }

    /// `None` if it was cancelled. A fault in one function costs that function's findings, and no more.
    fn check_guarded(&self, snapshot: &Snapshot, function: FunctionId) -> Option<Checked> {
        let mut unchecked =
            Checked { function, start_line: 0, diagnostics: Vec::new(), points_elsewhere: false };
        // It may have been edited away since it was queued.
        let Ok(start) = snapshot.function_start(function) else { return Some(unchecked) };
        let why = match attempt(|| self.check(snapshot, function, start.line))? {
            Attempt::Done(checked) => return Some(checked),
            Attempt::Failed(why) => why,
        };
        let name = || self.converter(snapshot).range(snapshot.function_spans(function)?.name);
        let first_line = Position::new(start.line - 1, 0);
        let range = match attempt(name)? {
            Attempt::Done(range) => range,
            Attempt::Failed(_) => Range::new(first_line, first_line),
        };
        unchecked.start_line = start.line;
        unchecked.diagnostics.push(not_checked("this function", &why, range));
        Some(unchecked)
    }

    fn converter<'a>(&'a self, snapshot: &'a Snapshot) -> Converter<'a> {
        Converter::new(snapshot, self.file, self.client.encoding).until(&self.stop)
    }

    fn check(
        &self,
        snapshot: &Snapshot,
        function: FunctionId,
        start_line: u32,
    ) -> irdb::Result<Checked> {
        let findings = self.triage.findings(snapshot, function)?.reported;
        let mut points_elsewhere = false;
        for related in findings.iter().flat_map(|finding| &finding.related) {
            points_elsewhere |= related.file.is_some()
                || snapshot.function_at(self.file, related.span.start)? != Some(function);
        }
        let diagnostics = self.diagnostics(snapshot, findings)?;
        Ok(Checked { function, start_line, diagnostics, points_elsewhere })
    }

    fn diagnostics(
        &self,
        snapshot: &Snapshot,
        findings: Vec<Finding>,
    ) -> irdb::Result<Vec<Diagnostic>> {
        findings.into_iter().map(|finding| self.diagnostic(snapshot, finding)).collect()
    }

    fn diagnostic(&self, snapshot: &Snapshot, finding: Finding) -> irdb::Result<Diagnostic> {
        let message = match &finding.source {
            Some(source) => format!("{} ({source})", finding.message),
            None => finding.message,
        };
        let range = self.converter(snapshot).range(finding.span)?;
        let mut diagnostic = bare_diagnostic(finding.severity, finding.code.name(), message, range);
        let related_information = diagnostic.related_information.insert(Vec::new());
        for related in finding.related {
            let file = match &related.file {
                Some(name) => snapshot.file_named(name).ok_or(irdb::Error::Stale)?,
                None => self.file,
            };
            let converter = Converter::new(snapshot, file, self.client.encoding).until(&self.stop);
            let uri = self.uris.get(&file).ok_or(irdb::Error::Stale)?;
            let location = Location::new(uri.clone(), converter.range(related.span)?);
            related_information
                .push(DiagnosticRelatedInformation { location, message: related.message });
        }
        Ok(diagnostic)
    }
}

pub const NOT_CHECKED: &str = "not-checked";

/// Stands where findings are missing, so that their absence is not taken for good news.
pub fn not_checked(what: &str, why: &str, range: Range) -> Diagnostic {
    Diagnostic {
        range,
        severity: Some(DiagnosticSeverity::Error),
        code: Some(Code::String(NOT_CHECKED.into())),
        source: Some("irdb".into()),
        message: format!("{what} is not checked: {why}").into(),
        ..Diagnostic::default()
    }
}

/// A finding's severity, code and message, at some place.
pub fn bare_diagnostic(
    severity: Severity,
    code: &str,
    message: String,
    range: Range,
) -> Diagnostic {
    let severity = match severity {
        Severity::Error => DiagnosticSeverity::Error,
        Severity::Warning => DiagnosticSeverity::Warning,
        _ => DiagnosticSeverity::Information,
    };
    Diagnostic {
        range,
        severity: Some(severity),
        code: Some(Code::String(code.into())),
        source: Some("irdb".into()),
        message: message.into(),
        ..Diagnostic::default()
    }
}

#[cfg(test)]
mod tests {
    use irdb::settings::{Config, Triage};
    use irdb::{Code, Database, Function, Lint, Report, Severity};

    use super::{Client, Job, Stop};

    struct PanicsOnG;

    impl Lint for PanicsOnG {
        fn code(&self) -> Code {
            Code::lint("panics", Severity::Warning, "Panics.")
        }

        fn check(&self, function: Function<'_>, _: &mut Report) {
            assert!(function.name() != "g", "out of order");
        }
    }

    #[test]
    fn a_panic_is_shown_on_its_function_alone() {
        let mut db = Database::new();
        db.add_lint(PanicsOnG);
        let text = "define void @f() { ret void }\ndefine void @g() { ret void }\n\
                    define i8 @h() { ret i8 %gone }\n";
        let file = db.add_text("a.ll", text).unwrap();
        let job = Job {
            uris: [(file, "file:///a.ll".into())].into(),
            triage: Triage::new(&Config::default(), Severity::Warning).unwrap().into(),
            file,
            epoch: 0,
            client: Client::new(&serde_json::Value::Null),
            functions: db.read().functions(file).unwrap(),
            stop: Stop::default(),
        };
        let mut shown = String::new();
        for checked in job.run(db.snapshot()).results.unwrap().functions {
            for found in checked.diagnostics {
                let start = found.range.start;
                shown += &format!(
                    "{}:{} {}\n",
                    start.line,
                    start.character,
                    serde_json::json!(found.message).as_str().unwrap()
                );
            }
        }
        expect_test::expect![[r#"
            1:12 this function is not checked: irdb failed, which is a bug; please report it: out of order
            2:24 no value named `%gone` in this function
        "#]].assert_eq(&shown);
    }
}
