//! A finding on the source that its IR was compiled from, with its path as numbered steps.

use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{Annotation, AnnotationKind, Level, Snippet};
use irdb_ir::names::abridged;

use super::source_texts::{SourceText, SourceTexts};
use super::text::{TAIL, finish, heading};
use super::{Names, Subject, is_about_ir, plain, visible};
use crate::{Code, FileId, Finding, Frame, Result, Snapshot};

/// Marks further apart than this many lines get snippets of their own, since the renderer walks
/// every line of a snippet.
const MAX_GAP: u32 = 200;

/// A finding whose own place is in a source file at hand.
pub(super) struct OnSource {
    title: String,
    /// The finding's own is first.
    marks: Vec<Mark>,
    notes: Vec<String>,
}

struct Mark {
    text: Arc<SourceText>,
    frame: Frame,
    label: Option<String>,
    is_primary: bool,
}

impl OnSource {
    /// `None` if the finding is to be shown on the IR.
    pub fn gather(
        snapshot: &Snapshot,
        sources: &SourceTexts,
        subject: &Subject,
        names: &Names<'_>,
        finding: &Finding,
    ) -> Result<Option<OnSource>> {
        // In a pass log, it is the IR that a pass has changed.
        if is_about_ir(finding.code) || names.pass.is_some() {
            return Ok(None);
        }
        let Some(source) = &finding.source else { return Ok(None) };
        let frames = source.frame.iter().chain(&source.inlined_at);
        let Some(mut own) = Mark::innermost(snapshot, sources, subject.file, frames.clone())?
        else {
            return Ok(None);
        };
        own.is_primary = true;
        let notes = inlining_notes(frames, &own.frame);
        let mut shown = OnSource { title: finding.source_message(), marks: vec![own], notes };
        shown.add_steps(snapshot, sources, subject.file, finding)?;

        if let Some(name) = source.field.as_ref().or(source.variable.as_ref())
            && !shown.title.contains(&format!("`{name}`"))
        {
            shown.notes.push(format!("this concerns `{name}`"));
        }
        let mut place = format!("IR: {}:{}", names.file, finding.span.start);
        if let Some(function) = &names.function {
            place += &format!(", in `{}`", abridged(&function.demangled));
        }
        // A comment has no place in the IR.
        if finding.code != Code::UnusedIgnore {
            shown.notes.push(place);
        }
        Ok(Some(shown))
    }

    /// Marks the related places. One whose source is not at hand becomes a note.
    fn add_steps(
        &mut self,
        snapshot: &Snapshot,
        sources: &SourceTexts,
        own_file: FileId,
        finding: &Finding,
    ) -> Result<()> {
        let steps_before = finding.steps_before.filter(|_| finding.related.len() > 1);
        if let Some(before) = steps_before {
            self.marks[0].label = Some(format!("({}) here", before + 1));
        }
        for (nth, related) in finding.related.iter().enumerate() {
            let number = match steps_before {
                Some(before) if nth < before => format!("({}) ", nth + 1),
                Some(_) => format!("({}) ", nth + 2),
                None => String::new(),
            };
            let step = snapshot.source_step(own_file, related)?;
            let Some(mut mark) = Mark::innermost(snapshot, sources, step.file, step.frames.iter())?
            else {
                let place = format!("{}:{}", snapshot.file_name(step.file)?, related.span.start);
                self.notes.push(format!("{number}{place}: {}", related.message));
                continue;
            };
            let column_of = |frame: &Frame| mark.text.characters_before(frame) as u32 + 1;
            let message = step.message_at(Some(&mark.frame), column_of);
            mark.label = Some(number + &plain(&message));
            self.marks.push(mark);
        }
        Ok(())
    }

    pub fn render(&self, finding: &Finding, has_colour: bool) -> String {
        let mut group = heading(finding, &self.title);
        let mut files = Vec::new();
        for mark in &self.marks {
            if !files.contains(&&mark.text.name) {
                files.push(&mark.text.name);
            }
        }
        for name in files {
            let mut marks: Vec<_> = self.marks.iter().filter(|it| it.text.name == *name).collect();
            marks.sort_by_key(|mark| mark.frame.line);
            let mut runs: Vec<_> = marks
                .chunk_by(|above, below| below.frame.line - above.frame.line <= MAX_GAP)
                .collect();
            // The heading takes its place from the first snippet.
            runs.sort_by_key(|run| !run.iter().any(|mark| mark.is_primary));
            for run in runs {
                group = group.element(snippet(run).path(plain(name)));
            }
        }
        for note in &self.notes {
            group = group.element(Level::NOTE.message(plain(note)));
        }
        finish(group, has_colour)
    }
}

impl Mark {
    /// At the first of these frames whose source is at hand.
    fn innermost<'a>(
        snapshot: &Snapshot,
        sources: &SourceTexts,
        file: FileId,
        frames: impl Iterator<Item = &'a Frame>,
    ) -> Result<Option<Mark>> {
        for frame in frames {
            if let Some(text) = sources.holding(snapshot, file, frame)? {
                return Ok(Some(Mark {
                    text,
                    frame: frame.clone(),
                    label: None,
                    is_primary: false,
                }));
            }
        }
        Ok(None)
    }

    /// The bytes of the word or sign that it points at, or of the whole line if it has no column.
    fn bytes_in(&self, line: &str) -> Range<usize> {
        let before = self.text.characters_before(&self.frame);
        let start = line.char_indices().nth(before).map_or(line.len(), |(offset, _)| offset);
        let rest = &line[start..];
        if self.frame.column == 0 {
            return start..start + rest.trim_end().len();
        }
        let word = rest.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(rest.len());
        start..start + word.max(rest.chars().next().map_or(0, char::len_utf8))
    }
}

/// The lines from the first mark to the last. The marks are in one file, sorted by line.
fn snippet<'a>(marks: &[&'a Mark]) -> Snippet<'a, Annotation<'a>> {
    let first = marks[0].frame.line;
    let last = marks[marks.len() - 1];
    let mut source = String::new();
    let mut annotations = Vec::new();
    for number in first..=last.frame.line {
        let here: Vec<_> = marks.iter().filter(|mark| mark.frame.line == number).collect();
        let last_column = here.iter().map(|mark| mark.text.characters_before(&mark.frame)).max();
        let whole = String::from_utf8_lossy(last.text.line(number));
        let line: String =
            whole.chars().take(last_column.unwrap_or(0) + TAIL).map(visible).collect();
        for mark in here {
            let kind =
                if mark.is_primary { AnnotationKind::Primary } else { AnnotationKind::Context };
            let within = mark.bytes_in(&line);
            let bytes = source.len() + within.start..source.len() + within.end;
            annotations.push(kind.span(bytes).label(mark.label.as_deref()));
        }
        source.push_str(&line);
        source.push('\n');
    }
    Snippet::source(source).line_start(first as usize).annotations(annotations)
}

/// The frames inside and outside the one that is shown.
fn inlining_notes<'a>(frames: impl Iterator<Item = &'a Frame>, shown: &Frame) -> Vec<String> {
    let mut notes = Vec::new();
    let mut relation = "from";
    for frame in frames.filter(|frame| frame.line > 0) {
        if frame == shown {
            relation = "at";
            continue;
        }
        let mut note = format!("inlined {relation} {}:{}", frame.file, frame.line);
        if let Some(function) = &frame.function {
            note += &format!(", in `{}`", abridged(function));
        }
        notes.push(note);
    }
    notes
}
