//! A page for each finding, which tells its path from top to bottom.
//!
//! The steps are shown in the order in which they run. So a passage of code lasts while they go down
//! one function, and a call, a return or a loop starts another.

use std::collections::BTreeSet;

use irdb::{FileId, FunctionId, Position, Snapshot};
use irdb_driver::failure::Failure;
use minijinja::context;
use rayon::prelude::{IntoParallelIterator, ParallelIterator};
use serde::Serialize;

use super::colours;
use super::links::{LinkedNote, Links};
use super::markup::{Markup, Row, Runs, Stretch, Style, bytes_of_columns};
use super::notes::Note;
use super::site::{Site, Templates};
use super::sources::{SourceId, State};

/// The lines that are shown above and below a step.
const CONTEXT: u32 = 4;
/// Lines between two steps are left out only if there are more than this.
const MAX_GAP: u32 = 8;

/// What a step is shown on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Text {
    Source(SourceId),
    Ir(FileId),
}

struct Step<'a> {
    note: &'a Note,
    text: Text,
    line: u32,
    /// In the source: in bytes from 1, or 0 if there is none.
    column: u32,
}

#[derive(Serialize)]
struct Passage<'a> {
    function: Option<&'a str>,
    file: &'a str,
    href: Option<String>,
    is_ir: bool,
    is_unverified: bool,
    /// How many calls below the finding's own function it is.
    depth: usize,
    lines: Runs<Vec<LinkedNote<'a>>>,
}

pub fn write(
    snapshot: Snapshot,
    site: &mut Site,
    links: &Links<'_>,
    findings: &[Note],
) -> Result<(), Failure> {
    let templates = site.templates();
    let page = |snapshot: &mut Snapshot, nth| page(snapshot, &templates, links, findings, nth);
    let texts: Vec<_> = (0..findings.len()).into_par_iter().map_with(snapshot, page).collect();
    for (finding, text) in findings.iter().zip(texts) {
        if let Some(story) = &finding.story {
            site.add(&story.page, text?);
        }
    }
    Ok(())
}

fn page(
    snapshot: &Snapshot,
    templates: &Templates,
    links: &Links<'_>,
    findings: &[Note],
    nth: usize,
) -> Result<String, Failure> {
    let finding = &findings[nth];
    let mut steps: Vec<Step> = finding.with_steps().map(|note| Step::new(note, links)).collect();
    steps.sort_by_key(|step| step.note.story.as_ref().map(|story| story.step));

    let is_path = finding.story.as_ref().is_some_and(|story| story.is_path);
    let mut calls = vec![finding.place.function];
    let mut passages = Vec::new();
    for together in steps.chunk_by(Step::leads_down_to) {
        let depth = if is_path { enter(&mut calls, together[0].note.place.function) } else { 0 };
        passages.push(passage(snapshot, links, together, depth)?);
    }
    let page_of = |nth: usize| Some(&findings.get(nth)?.story.as_ref()?.page);
    let code = finding.story.as_ref().map(|story| story.code);
    let facts = context! {
        finding => links.note(finding),
        steps => Vec::from_iter(steps.iter().map(|step| links.note(step.note))),
        passages,
        meaning => code.map(|code| code.meaning()),
        remedy => code.and_then(|code| code.help()).map(|help| help.remedy),
        nth => nth + 1,
        total => findings.len(),
        previous => nth.checked_sub(1).and_then(page_of),
        next => page_of(nth + 1),
    };
    templates.fill("finding.html", facts)
}

/// Returns to a function among the calls, or else calls it. Gives its depth.
fn enter(calls: &mut Vec<Option<FunctionId>>, function: Option<FunctionId>) -> usize {
    let depth = calls.iter().position(|&it| it == function).unwrap_or(calls.len());
    calls.truncate(depth);
    calls.push(function);
    depth
}

impl<'a> Step<'a> {
    /// On the innermost line that is at hand, or else on the IR.
    fn new(note: &'a Note, links: &Links<'_>) -> Step<'a> {
        let place = &note.place;
        for frame in place.frame.iter().chain(&place.inlined_at) {
            if let Some(id) = links.sources.named(place.file, &frame.path())
                && (1..=links.sources[id].lines.len()).contains(&(frame.line as usize))
            {
                return Step {
                    note,
                    text: Text::Source(id),
                    line: frame.line,
                    column: frame.column,
                };
            }
        }
        Step { note, text: Text::Ir(place.file), line: place.span.start.line, column: 0 }
    }

    fn leads_down_to(&self, next: &Step<'_>) -> bool {
        self.text == next.text
            && self.note.place.function == next.note.place.function
            && self.line <= next.line
    }
}

fn passage<'a>(
    snapshot: &Snapshot,
    links: &'a Links<'_>,
    steps: &[Step<'a>],
    depth: usize,
) -> irdb::Result<Passage<'a>> {
    let first = &steps[0];
    let mut lines = Runs::default();
    let mut above = None;
    for number in shown_lines(steps) {
        let here: Vec<&Step> = steps.iter().filter(|step| step.line == number).collect();
        let code = match first.text {
            Text::Source(id) => source_line(links, id, number, &here),
            Text::Ir(file) => ir_line(snapshot, file, number, &here)?,
        };
        let Some(code) = code else { break };
        let skipped = above.replace(number).map_or(0, |above| number - above - 1);
        let row =
            Row { class: if here.is_empty() { "" } else { "stepped" }, number, ..Row::default() };
        let notes: Vec<_> = here.iter().map(|step| links.note(step.note)).collect();
        lines.push(skipped as usize, &row, &code, (!notes.is_empty()).then_some(notes));
    }
    let (file, page, is_unverified) = match first.text {
        Text::Source(id) => {
            let source = &links.sources[id];
            (source.short_name.as_str(), source.page.as_ref(), source.state == State::Unverified)
        }
        Text::Ir(file) => (links.sources.ir_name(file), None, false),
    };
    Ok(Passage {
        function: first.note.place.function_name.as_deref(),
        file,
        href: page.map(|page| format!("{page}#L{}", first.line)),
        is_ir: matches!(first.text, Text::Ir(_)),
        is_unverified,
        depth,
        lines,
    })
}

fn shown_lines(steps: &[Step<'_>]) -> BTreeSet<u32> {
    let mut lines = BTreeSet::new();
    for step in steps {
        let mut start = step.line.saturating_sub(CONTEXT).max(1);
        if let Some(&last) = lines.last()
            && start <= last + MAX_GAP
        {
            start = last;
        }
        lines.extend(start..=step.line.saturating_add(CONTEXT));
    }
    lines
}

/// `None` past the end of the file.
fn source_line(
    links: &Links<'_>,
    id: SourceId,
    number: u32,
    steps: &[&Step<'_>],
) -> Option<Markup> {
    let source = &links.sources[id];
    if number as usize > source.lines.len() {
        return None;
    }
    let words = steps.iter().filter_map(|step| source.word_at(number, step.column));
    Some(source.markup(number, &marks(words)))
}

fn ir_line(
    snapshot: &Snapshot,
    file: FileId,
    number: u32,
    steps: &[&Step<'_>],
) -> irdb::Result<Option<Markup>> {
    let text = snapshot.text(file, Position::new(number, 1)..Position::new(number + 1, 1))?;
    if text.is_empty() && steps.is_empty() {
        return Ok(None);
    }
    let line = text.trim_end_matches(['\r', '\n']);
    let spans = steps.iter().map(|step| step.note.place.span).map(|span| {
        let end = if span.end.line == number { span.end.column } else { u32::MAX };
        bytes_of_columns(line, span.start.column..end)
    });
    Ok(Some(Markup::line(line, &colours::of_ir(snapshot.language(file)?, line), &marks(spans))))
}

fn marks(ranges: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<Stretch> {
    let mut marks: Vec<_> = ranges.map(|bytes| Stretch { bytes, style: Style::Marked }).collect();
    marks.sort_by_key(|mark| mark.bytes.start);
    marks
}
