//! The findings of a report.

use irdb::render::plain;
use irdb::{FileId, Finding, FunctionId, Related, Severity, Snapshot};

use super::Build;
use super::notes::{Note, Place};
use super::site::Site;
use crate::failure::Failure;
use crate::run::Run;
use crate::words::{counted, word};

/// More would make the first page slow to open.
const MAX_FINDINGS: usize = 1000;

pub struct Findings {
    /// The gravest first.
    pub notes: Vec<Note>,
    pub errors: usize,
    pub warnings: usize,
    /// `None` if notes were not looked for.
    pub remarks: Option<usize>,
    pub optimized_files: usize,
}

struct Found {
    file: FileId,
    function: Option<FunctionId>,
    finding: Finding,
}

impl Findings {
    pub fn gather(
        run: &mut Run,
        site: &mut Site,
        build: &Build,
        least: Severity,
    ) -> Result<Findings, Failure> {
        let mut all = Vec::new();
        let mut optimized_files = 0;
        for &file in &build.files {
            let snapshot = run.db.read();
            for finding in snapshot.file_findings(file)? {
                all.push(Found { file, function: None, finding });
            }
            optimized_files += usize::from(snapshot.is_optimized(file)?);
        }
        let job = |snapshot: &Snapshot, function| Ok(snapshot.findings(function, least)?);
        run.sweep_bottom_up(&build.functions, job, |_, function, findings| {
            for finding in findings {
                all.push(Found { file: function.file(), function: Some(function), finding });
            }
            Ok(())
        })?;

        let count = |severity| all.iter().filter(|it| it.finding.severity == severity).count();
        let errors = count(Severity::Error);
        let warnings = count(Severity::Warning);
        let remarks = if least == Severity::Note { Some(count(Severity::Note)) } else { None };
        if all.len() > MAX_FINDINGS {
            let rest = counted(all.len() - MAX_FINDINGS, "finding");
            site.leave_out(format!("The mildest {rest}. `irdb check` lists them all."));
        }
        all.sort_by_key(|found| found.finding.severity);
        all.truncate(MAX_FINDINGS);

        let snapshot = run.db.read();
        let notes = all.into_iter().map(|it| note(&snapshot, it)).collect::<irdb::Result<_>>()?;
        Ok(Findings { notes, errors, warnings, remarks, optimized_files })
    }
}

fn note(snapshot: &Snapshot, Found { file, function, finding }: Found) -> irdb::Result<Note> {
    // An error is a fault of the IR, and not of the line that it was compiled from.
    let source = finding.source.as_ref().filter(|_| finding.severity != Severity::Error);
    let frame = source.and_then(|source| source.frame.clone());
    let message = if frame.is_some() { finding.source_message() } else { finding.message.clone() };
    let mut steps = Vec::new();
    for related in &finding.related {
        steps.push(step(snapshot, file, related, frame.is_some())?);
    }
    Ok(Note {
        kind: word(&finding.severity),
        subject: Some(finding.code.to_string()),
        text: plain(&message).into(),
        figures: None,
        place: Place::new(snapshot, file, function, finding.span.start.line, frame)?,
        steps,
    })
}

fn step(
    snapshot: &Snapshot,
    home: FileId,
    related: &Related,
    is_on_source: bool,
) -> irdb::Result<Note> {
    let step = snapshot.source_step(home, related)?;
    let position = related.span.start;
    let function = snapshot.function_at(step.file, position)?;
    let frame = step.frames.first().filter(|_| is_on_source).cloned();
    let message = if is_on_source { step.message() } else { related.message.clone() };
    Ok(Note {
        kind: "step".into(),
        subject: None,
        text: plain(&message).into(),
        figures: None,
        place: Place::new(snapshot, step.file, function, position.line, frame)?,
        steps: Vec::new(),
    })
}
