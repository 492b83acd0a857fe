//! Checks a batch of functions, off the main thread, and turns their findings into diagnostics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use irdb::{FileId, Finding, FunctionId, Severity, Snapshot};
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, Location, NumberOrString, Range,
    Uri,
};
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};

use super::client::Client;
use super::convert::Converter;

pub struct Job {
    pub uri: Uri,
    pub file: FileId,
    pub epoch: u64,
    pub client: Client,
    pub functions: Vec<FunctionId>,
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

impl Job {
    pub fn run(self, snapshot: Snapshot) -> Batch {
        let outside = self.check_outside(&snapshot).unwrap_or_default();
        let functions: Option<Vec<_>> = self
            .functions
            .par_iter()
            .map_with(snapshot, |snapshot, &function| self.check_guarded(snapshot, function))
            .collect();
        let results = functions.map(|functions| Results { outside, functions });
        Batch { file: self.file, epoch: self.epoch, results }
    }

    fn check_outside(&self, snapshot: &Snapshot) -> irdb::Result<Vec<Diagnostic>> {
        self.diagnostics(snapshot, snapshot.file_findings(self.file)?)
    }

    /// `None` if it was cancelled.
    fn check_guarded(&self, snapshot: &Snapshot, function: FunctionId) -> Option<Checked> {
        match catch_unwind(AssertUnwindSafe(|| self.check(snapshot, function))) {
            Ok(Ok(checked)) => Some(checked),
            Ok(Err(irdb::Error::Cancelled)) => None,
            // A fault in one function costs that function's diagnostics, and no more.
            _ => Some(Checked {
                function,
                start_line: 0,
                diagnostics: Vec::new(),
                points_elsewhere: false,
            }),
        }
    }

    fn check(&self, snapshot: &Snapshot, function: FunctionId) -> irdb::Result<Checked> {
        let least = if self.client.wants_notes { Severity::Note } else { Severity::Warning };
        let start_line = snapshot.function_start(function)?.line;
        let findings = snapshot.findings(function, least)?;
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
        let converter = Converter::new(snapshot, self.file, self.client.encoding);
        findings.into_iter().map(|finding| diagnostic(converter, &self.uri, finding)).collect()
    }
}

fn diagnostic(converter: Converter<'_>, uri: &Uri, finding: Finding) -> irdb::Result<Diagnostic> {
    let severity = match finding.severity {
        Severity::Error => DiagnosticSeverity::ERROR,
        Severity::Warning => DiagnosticSeverity::WARNING,
        _ => DiagnosticSeverity::INFORMATION,
    };
    let mut message = finding.message;
    if let Some(source) = &finding.source {
        message += &format!(" ({source})");
    }
    let mut related_information = Vec::new();
    for related in finding.related {
        let location = match &related.file {
            Some(name) => converter.location_in(name, related.span)?,
            None => Location::new(uri.clone(), converter.range(related.span)?),
        };
        related_information
            .push(DiagnosticRelatedInformation { location, message: related.message });
    }
    Ok(Diagnostic {
        range: converter.range(finding.span)?,
        severity: Some(severity),
        code: Some(NumberOrString::String(finding.code.name().into())),
        source: Some("irdb".into()),
        message,
        related_information: Some(related_information),
        ..Diagnostic::default()
    })
}
