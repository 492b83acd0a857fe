//! Findings as rustc shows them, and as JSON.

use std::collections::BTreeMap;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use irdb::{FileId, Finding, FunctionId, FunctionInfo, Severity, Snapshot, Span};
use serde::Serialize;

use super::{plain, source_words};
use crate::run::Failure;

pub fn wants_colour(stream: &impl anstream::stream::RawStream) -> bool {
    anstream::AutoStream::choice(stream) != anstream::ColorChoice::Never
}

/// The errors of a function, or those outside all functions, as text for standard error.
pub fn report_errors(
    snapshot: &Snapshot,
    file: FileId,
    function: Option<FunctionId>,
) -> Result<Option<String>, Failure> {
    let errors = function.map_or_else(
        || snapshot.file_findings(file),
        |function| snapshot.findings(function, Severity::Error),
    )?;
    let subject = Subject::new(snapshot, file, function)?;
    let text =
        errors.iter().map(|error| subject.text(error, true)).collect::<Result<String, _>>()?;
    Ok(text.strip_suffix('\n').map(str::to_owned))
}

/// The file and function that some findings are about.
pub struct Subject<'a> {
    snapshot: &'a Snapshot,
    file: FileId,
    pub file_name: &'a str,
    pub function: Option<FunctionInfo>,
    /// In a log, the pass that the dump follows.
    pub pass: Option<String>,
}

impl<'a> Subject<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        file: FileId,
        function: Option<FunctionId>,
    ) -> Result<Self, Failure> {
        let function = function.map(|function| snapshot.function_info(function)).transpose()?;
        Ok(Subject { snapshot, file, file_name: snapshot.file_name(file)?, function, pass: None })
    }

    pub fn json(&self, finding: &Finding) -> Result<Vec<u8>, Failure> {
        #[derive(Serialize)]
        struct Row<'a> {
            file: &'a str,
            function: Option<&'a str>,
            demangled: Option<&'a str>,
            #[serde(skip_serializing_if = "Option::is_none")]
            pass: Option<&'a str>,
            #[serde(flatten)]
            finding: &'a Finding,
        }
        let (function, demangled) =
            self.function.as_ref().map(|info| (&*info.name, &*info.demangled)).unzip();
        let mut line = serde_json::to_vec(&Row {
            file: self.file_name,
            function,
            demangled,
            pass: self.pass.as_deref(),
            finding,
        })?;
        line.push(b'\n');
        Ok(line)
    }

    pub fn text(&self, finding: &Finding, styled: bool) -> Result<String, Failure> {
        let related =
            finding.related.iter().map(|related| (related.span, Some(plain(&related.message))));
        let marks: Vec<_> = [(finding.span, None)].into_iter().chain(related).collect();
        let mut lines = BTreeMap::new();
        for (span, _) in &marks {
            lines.insert(span.start.line, self.snapshot.line(self.file, span.start.line)?);
        }
        let excerpts: BTreeMap<_, _> = lines
            .iter()
            .map(|(&number, line)| (number, Excerpt::new(line, number, &marks)))
            .collect();

        // Neighbouring lines share a snippet. The renderer would walk every line between distant ones.
        let numbers: Vec<u32> = excerpts.keys().copied().collect();
        let mut runs: Vec<_> = numbers.chunk_by(|above, below| below - above == 1).collect();
        runs.sort_by_key(|run| !run.contains(&finding.span.start.line));
        let snippets = runs.into_iter().map(|run| {
            let (mut source, mut annotations) = (String::new(), Vec::new());
            for number in run {
                for (span, label) in marks.iter().filter(|(span, _)| span.start.line == *number) {
                    let (start, within) = (source.len(), excerpts[number].bytes(*span));
                    let kind = if label.is_some() {
                        AnnotationKind::Context
                    } else {
                        AnnotationKind::Primary
                    };
                    annotations.push(
                        kind.span(start + within.start..start + within.end).label(label.as_deref()),
                    );
                }
                source.extend([&excerpts[number].text, "\n"]);
            }
            Snippet::source(source)
                .line_start(run[0] as usize)
                .path(plain(self.file_name))
                .annotations(annotations)
        });
        let level = match finding.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            _ => Level::NOTE,
        };
        let function = self
            .function
            .iter()
            .map(|info| format!("in `{}`", info.demangled))
            .chain(self.pass.iter().map(|pass| format!("first seen at this pass: {pass}")));
        let notes = function
            .chain(finding.source.iter().map(|source| format!("source: {}", source_words(source))));
        let group =
            Group::with_title(level.primary_title(plain(&finding.message)).id(finding.code.name()))
                .elements(snippets)
                .elements(notes.map(|note| Level::NOTE.message(plain(&note).into_owned())));
        Ok(if styled { Renderer::styled() } else { Renderer::plain() }.render(&[group]) + "\n\n")
    }
}

/// A line as it is shown: without control characters, and cut off some way past its last mark.
struct Excerpt {
    text: String,
}

impl Excerpt {
    fn new<L>(line: &str, number: u32, marks: &[(Span, L)]) -> Excerpt {
        const TAIL: usize = 200;
        let last = marks
            .iter()
            .filter(|(span, _)| span.start.line == number)
            .map(|(span, _)| span.start.column)
            .max();
        let visible =
            |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
        Excerpt {
            text: line.chars().take(last.unwrap_or(0) as usize + TAIL).map(visible).collect(),
        }
    }

    /// The part of `span` that is on this line.
    fn bytes(&self, span: Span) -> std::ops::Range<usize> {
        let offset = |column: u32| {
            self.text.char_indices().nth(column as usize - 1).map_or(self.text.len(), |(at, _)| at)
        };
        offset(span.start.column)..if span.end.line == span.start.line {
            offset(span.end.column)
        } else {
            self.text.len()
        }
    }
}
