//! What a SARIF result needs from the database. Any thread can gather it.

use crate::render::{Names, SourceStep, Subject};
use crate::{
    Checksum, Code, FileId, Finding, Frame, FunctionInfo, Result, Severity, Snapshot, Source, Span,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub code: Code,
    pub severity: Severity,
    pub function: Option<FunctionInfo>,
    pub source: Option<Source>,
    pub own: Step,
    pub related: Vec<Step>,
    /// As [`Finding::steps_before`].
    steps_before: Option<usize>,
}

/// A place, and what happens there.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub file: String,
    pub span: Span,
    pub message: String,
    /// Where it was written, and then the calls that it was inlined at.
    pub frames: Vec<CheckedFrame>,
    pub wording: Wording,
}

/// A frame that has a line, with the checksum of its source file.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckedFrame {
    pub frame: Frame,
    pub checksum: Option<Checksum>,
}

/// What a step says on the source.
#[derive(Clone, Debug, PartialEq)]
pub enum Wording {
    Fixed(String),
    /// It depends on the frame that the step is shown at.
    OfStep(SourceStep),
}

impl Entry {
    /// Source places are looked up only if `is_on_source`.
    pub fn gather(
        snapshot: &Snapshot,
        subject: &Subject,
        names: &Names<'_>,
        finding: &Finding,
        is_on_source: bool,
    ) -> Result<Entry> {
        let mut related = Vec::new();
        for place in &finding.related {
            let file = place.file.as_deref().unwrap_or(names.file);
            let mut step = Step::in_ir(file, place.span, &place.message);
            if is_on_source {
                let on_source = snapshot.source_step(subject.file, place)?;
                step.frames = checked(snapshot, on_source.file, &on_source.frames)?;
                step.wording = Wording::OfStep(on_source);
            }
            related.push(step);
        }
        let mut own = Step::in_ir(names.file, finding.span, &finding.message);
        if is_on_source && let Some(source) = &finding.source {
            let frames = source.frame.iter().chain(&source.inlined_at);
            own.frames = checked(snapshot, subject.file, frames)?;
            own.wording = Wording::Fixed(headline(finding, source));
        }
        Ok(Entry {
            code: finding.code,
            severity: finding.severity,
            function: names.function.clone(),
            source: finding.source.clone(),
            own,
            related,
            steps_before: finding.steps_before,
        })
    }

    /// The steps in the order in which they run.
    pub fn path(&self) -> Option<impl Iterator<Item = &Step>> {
        let (before, after) = self.related.split_at_checked(self.steps_before?)?;
        Some(before.iter().chain([&self.own]).chain(after))
    }
}

impl Step {
    fn in_ir(file: &str, span: Span, message: &str) -> Step {
        let wording = Wording::Fixed(message.into());
        Step { file: file.into(), span, message: message.into(), frames: Vec::new(), wording }
    }
}

fn checked<'a>(
    snapshot: &Snapshot,
    file: FileId,
    frames: impl IntoIterator<Item = &'a Frame>,
) -> Result<Vec<CheckedFrame>> {
    let mut checked = Vec::new();
    for frame in frames.into_iter().filter(|frame| frame.line > 0) {
        let checksum = snapshot.source_checksum(file, &frame.path())?;
        checked.push(CheckedFrame { frame: frame.clone(), checksum });
    }
    Ok(checked)
}

/// The message, led by the name of the variable or field if it does not have that.
fn headline(finding: &Finding, source: &Source) -> String {
    let message = finding.source_message();
    match source.field.as_ref().or(source.variable.as_ref()) {
        Some(name) if !message.contains(&format!("`{name}`")) => format!("`{name}`: {message}"),
        _ => message,
    }
}
