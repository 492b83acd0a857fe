//! One function's IR beside its source: the lines of both, and what ties them together.

use std::collections::{BTreeMap, HashMap};

use irdb::facts::ValueUses;
use irdb::{FileId, FunctionId, Origin, Snapshot, Span};
use irdb_driver::failure::unless_broken;
use serde::Serialize;

use super::colours;
use super::lines::nearest;
use super::links::{LinkedNote, Links};
use super::markup::{Markup, Row, Runs, Stretch, Style, bytes_of_columns};
use super::notes::Note;
use super::sources::{SourceId, Sources};

pub const MAX_IR_LINES: usize = 1500;
/// Source lines that are at most this far apart are shown with all that lies between.
const MAX_GAP: u32 = 12;

#[derive(Serialize)]
pub struct Listing<'a> {
    /// How many there are, without debug records.
    pub ir_lines: usize,
    ir: Runs<Vec<LinkedNote<'a>>>,
    skipped_at_end: usize,
    /// The function's own lines come before those that were inlined.
    passages: Vec<Passage<'a>>,
}

#[derive(Clone, Copy)]
struct Mention {
    span: Span,
    style: Style,
}

#[derive(Serialize)]
struct Passage<'a> {
    name: &'a str,
    page: Option<&'a str>,
    is_inlined: bool,
    first_line: u32,
    lines: Runs<()>,
}

/// The source lines that have code, and whether each is of the function itself.
type Cited = BTreeMap<(SourceId, u32), bool>;

impl<'a> Listing<'a> {
    pub fn new(
        snapshot: &Snapshot,
        function: FunctionId,
        links: &Links<'a>,
        notes: &[&'a Note],
    ) -> irdb::Result<Listing<'a>> {
        let whole = snapshot.function_spans(function)?.whole;
        let start = irdb::Position::new(whole.start.line, 1);
        let text = snapshot.text(function.file(), start..whole.end)?;
        let mut lines: Vec<(u32, &str)> = (start.line..).zip(text.lines()).collect();
        let mut notes_by_line = HashMap::<u32, Vec<&Note>>::new();
        for &note in notes {
            notes_by_line.entry(note.place.span.start.line).or_default().push(note);
        }
        lines.retain(|(number, line)| {
            !line.trim_start().starts_with("#dbg_") || notes_by_line.contains_key(number)
        });

        let origins = unless_broken(snapshot.origins(function))?.unwrap_or_default();
        let mut origins_by_line = HashMap::new();
        for origin in &origins {
            for line in origin.span.start.line..=origin.span.end.line {
                origins_by_line.entry(line).or_insert(origin);
            }
        }
        let mut mentions =
            mentions(&unless_broken(snapshot.def_use(function))?.unwrap_or_default());

        let noted = (0..lines.len()).filter(|&nth| notes_by_line.contains_key(&lines[nth].0));
        let language = snapshot.language(function.file())?;
        let mut ir = Runs::default();
        let mut cited = Cited::new();
        let mut last_place = None;
        let mut next = 0;
        for nth in nearest(lines.len(), [0].into_iter().chain(noted), MAX_IR_LINES) {
            let (number, line) = lines[nth];
            let mut from = String::new();
            // Its source line in words, if that is not among the passages and is not the line before's.
            let mut place = None;
            if let Some(origin) = origins_by_line.get(&number) {
                from = cite(origin, function.file(), links.sources, &mut cited);
                let outermost = origin.lines.last();
                if from.is_empty() && outermost != last_place {
                    place = outermost
                        .map(|it| links.sources.line_name(function.file(), &it.path, it.line));
                }
                last_place = outermost;
            }
            let notes = notes_by_line.remove(&number).unwrap_or_default();
            // A stack slot has no line of its own, but its cost has that of its variable.
            if from.is_empty()
                && let Some((id, line)) =
                    notes.iter().find_map(|it| links.sources.line_of(&it.place))
                && line as usize <= links.sources[id].lines.len()
            {
                cited.entry((id, line)).or_default();
                from = line_id(id, line);
            }
            let marks = marks(line, mentions.remove(&number).unwrap_or_default());
            let code = Markup::line(line, &colours::of_ir(language, line), &marks);
            let (id, place) = (format!("L{number}"), place.unwrap_or_default());
            let row = Row { id: &id, from: &from, number, place: &place, ..Row::default() };
            let notes: Vec<_> = notes.into_iter().map(|note| links.note(note)).collect();
            ir.push(nth - next, &row, &code, (!notes.is_empty()).then_some(notes));
            next = nth + 1;
        }
        Ok(Listing {
            ir_lines: lines.len(),
            ir,
            skipped_at_end: lines.len() - next,
            passages: passages(&cited, links.sources),
        })
    }
}

/// Notes the lines of an origin that are to be shown, and returns their ids.
///
/// Inlined code is shown only from files with a page, or a library would swamp the function.
fn cite(origin: &Origin, file: FileId, sources: &Sources, cited: &mut Cited) -> String {
    let mut ids = Vec::new();
    for (nth, line) in origin.lines.iter().enumerate() {
        let Some(id) = sources.named(file, &line.path) else { continue };
        let is_outermost = nth + 1 == origin.lines.len();
        let exists = line.line as usize <= sources[id].lines.len();
        if exists && (is_outermost || sources[id].page.is_some()) {
            *cited.entry((id, line.line)).or_default() |= is_outermost;
            ids.push(line_id(id, line.line));
        }
    }
    ids.join(" ")
}

fn line_id(source: SourceId, line: u32) -> String {
    format!("s{source}-{line}")
}

fn passages<'a>(cited: &Cited, sources: &'a Sources) -> Vec<Passage<'a>> {
    let all: Vec<(SourceId, u32)> = cited.keys().copied().collect();
    let mut passages = Vec::new();
    for near in all.chunk_by(|one, next| one.0 == next.0 && next.1 - one.1 <= MAX_GAP) {
        let (id, first) = near[0];
        let (_, last) = near[near.len() - 1];
        let source = &sources[id];
        let first_line = (first - 1).max(1);
        let mut lines = Runs::default();
        for number in first_line..=(last + 1).min(source.lines.len() as u32) {
            let class = if cited.contains_key(&(id, number)) { "" } else { "idle" };
            let row = Row { id: &line_id(id, number), class, number, ..Row::default() };
            lines.push(0, &row, &source.markup(number, &[]), None);
        }
        passages.push(Passage {
            first_line,
            name: &source.name,
            page: source.page.as_deref(),
            is_inlined: !near.iter().any(|line| cited[line]),
            lines,
        });
    }
    passages.sort_by_key(|passage| passage.is_inlined);
    passages
}

/// By line.
fn mentions(values: &[ValueUses]) -> HashMap<u32, Vec<Mention>> {
    let mut by_line = HashMap::<u32, Vec<Mention>>::new();
    for (value, row) in (1..).zip(values) {
        let definition = Mention { span: row.span, style: Style::Definition(value) };
        let uses = row.uses.iter().map(|&span| Mention { span, style: Style::Use(value) });
        for mention in [definition].into_iter().chain(uses) {
            if mention.span.start.line == mention.span.end.line {
                by_line.entry(mention.span.start.line).or_default().push(mention);
            }
        }
    }
    by_line
}

/// A value without a name is defined by a whole instruction. That is not marked, since it would
/// cover the uses in it.
fn marks(line: &str, mut mentions: Vec<Mention>) -> Vec<Stretch> {
    mentions.sort_by_key(|mention| mention.span);
    let mut marks = Vec::new();
    for Mention { span, style } in mentions {
        let bytes = bytes_of_columns(line, span.start.column..span.end.column);
        if line[bytes.start..].starts_with('%') {
            marks.push(Stretch { bytes, style });
        }
    }
    marks
}
