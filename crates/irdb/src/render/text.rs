//! A finding as rustc would show it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use irdb_ir::names::abridged;

use super::{Names, plain, visible};
use crate::{Error, FileId, Finding, Result, Severity, Snapshot, Span};

/// How many characters of a line are kept past its last mark. A line of IR may hold megabytes.
pub(super) const TAIL: usize = 200;

/// The lines of one file that a finding marks, by number.
pub(super) struct Lines<'a> {
    /// `None` for the finding's own file.
    file: Option<&'a str>,
    lines: BTreeMap<u32, Line<'a>>,
}

struct Line<'a> {
    /// Without control characters, and cut short.
    text: String,
    marks: Vec<Mark<'a>>,
}

struct Mark<'a> {
    span: Span,
    /// A related place has one. The finding's own place has none.
    label: Option<Cow<'a, str>>,
}

impl<'a> Lines<'a> {
    /// The finding's own file, and then the others in the order in which it leads to them.
    pub fn read(snapshot: &Snapshot, file: FileId, finding: &'a Finding) -> Result<Vec<Self>> {
        let mut files = vec![None];
        for related in &finding.related {
            if !files.contains(&related.file.as_deref()) {
                files.push(related.file.as_deref());
            }
        }
        files.into_iter().map(|name| Lines::read_file(snapshot, file, finding, name)).collect()
    }

    fn read_file(
        snapshot: &Snapshot,
        own: FileId,
        finding: &'a Finding,
        file: Option<&'a str>,
    ) -> Result<Self> {
        let mut marks_by_line = BTreeMap::new();
        if file.is_none() {
            let primary = Mark { span: finding.span, label: None };
            marks_by_line.insert(finding.span.start.line, vec![primary]);
        }
        for related in finding.related.iter().filter(|related| related.file.as_deref() == file) {
            let mark = Mark { span: related.span, label: Some(plain(&related.message)) };
            marks_by_line.entry(related.span.start.line).or_default().push(mark);
        }
        let id = file.map_or(Some(own), |name| snapshot.file_named(name)).ok_or(Error::Stale)?;
        let mut lines = BTreeMap::new();
        for (number, marks) in marks_by_line {
            lines.insert(number, Line::new(&snapshot.line(id, number)?, marks));
        }
        Ok(Lines { file, lines })
    }

    /// One snippet of consecutive lines.
    fn snippet(&self, numbers: &[u32]) -> Snippet<'_, Annotation<'_>> {
        let mut source = String::new();
        let mut annotations = Vec::new();
        for number in numbers {
            let line = &self.lines[number];
            for mark in &line.marks {
                let kind = match mark.label {
                    Some(_) => AnnotationKind::Context,
                    None => AnnotationKind::Primary,
                };
                let within = line.bytes(mark.span);
                let bytes = source.len() + within.start..source.len() + within.end;
                annotations.push(kind.span(bytes).label(mark.label.as_deref()));
            }
            source.push_str(&line.text);
            source.push('\n');
        }
        Snippet::source(source).line_start(numbers[0] as usize).annotations(annotations)
    }
}

impl<'a> Line<'a> {
    fn new(text: &str, marks: Vec<Mark<'a>>) -> Self {
        let last_column = marks.iter().map(|mark| mark.span.start.column).max().unwrap_or(0);
        let text = text.chars().take(last_column as usize + TAIL).map(visible).collect();
        Line { text, marks }
    }

    /// The part of `span` that is on this line, where it starts.
    fn bytes(&self, span: Span) -> Range<usize> {
        let start = self.offset(span.start.column);
        if span.end.line != span.start.line {
            return start..self.text.len();
        }
        start..self.offset(span.end.column).max(start)
    }

    fn offset(&self, column: u32) -> usize {
        let character = self.text.char_indices().nth(column.saturating_sub(1) as usize);
        character.map_or(self.text.len(), |(offset, _)| offset)
    }
}

pub(super) fn render(
    names: &Names<'_>,
    finding: &Finding,
    files: &[Lines<'_>],
    has_colour: bool,
) -> String {
    let mut group = heading(finding, &finding.message);

    // Only neighbouring lines share a snippet: the renderer would walk every line between distant
    // ones. The finding's own snippet comes first, because the heading takes its place from it.
    for lines in files {
        let numbers: Vec<u32> = lines.lines.keys().copied().collect();
        let mut runs: Vec<_> = numbers.chunk_by(|above, below| below - above == 1).collect();
        if lines.file.is_none() {
            runs.sort_by_key(|run| !run.contains(&finding.span.start.line));
        }
        for run in runs {
            group = group.element(lines.snippet(run).path(plain(lines.file.unwrap_or(names.file))));
        }
    }
    for note in notes(names, finding) {
        group = group.element(Level::NOTE.message(plain(&note).into_owned()));
    }
    finish(group, has_colour)
}

pub(super) fn heading<'a>(finding: &'a Finding, title: &'a str) -> Group<'a> {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(plain(title)).id(finding.code.name());
    Group::with_title(title)
}

pub(super) fn finish(group: Group<'_>, has_colour: bool) -> String {
    let renderer = if has_colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[group]) + "\n\n"
}

fn notes(names: &Names<'_>, finding: &Finding) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(function) = &names.function {
        notes.push(format!("in `{}`", abridged(&function.demangled)));
    }
    if let Some(pass) = names.pass {
        notes.push(format!("first seen at this pass: {pass}"));
    }
    if !names.unseen.is_empty() {
        let unseen = names.unseen.join(", ");
        notes.push(format!("it may come from a pass that printed no whole function: {unseen}"));
    }
    if let Some(source) = &finding.source {
        notes.push(format!("source: {source}"));
    }
    notes
}
