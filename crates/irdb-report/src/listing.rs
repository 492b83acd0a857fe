//! One function's IR beside its source: the lines of both, and what ties them together.

use std::collections::{BTreeMap, HashMap};

use irdb::facts::ValueUses;
use irdb::{FileId, FunctionId, Origin, Snapshot, Span};
use irdb_driver::failure::unless_broken;
use serde::Serialize;

use super::lines::{nearest, visible};
use super::links::{LinkedNote, Links};
use super::notes::{Note, base_name};
use super::sources::{SourceId, Sources};

pub const MAX_IR_LINES: usize = 1500;
/// Source lines that are at most this far apart are shown with all that lies between.
const MAX_GAP: u32 = 12;

#[derive(Serialize)]
pub struct Listing<'a> {
    /// How many there are, without debug records.
    pub ir_lines: usize,
    ir: Vec<IrLine<'a>>,
    skipped_at_end: usize,
    /// The function's own lines come before those that were inlined.
    passages: Vec<Passage<'a>>,
}

#[derive(Serialize)]
struct IrLine<'a> {
    number: u32,
    /// How many lines before it are not shown.
    skipped: usize,
    pieces: Vec<Piece>,
    /// The ids of its lines among the passages, innermost first.
    from: String,
    /// Its source line in words, if that is not among the passages and is not the line before's.
    place: Option<String>,
    notes: Vec<LinkedNote<'a>>,
}

/// Some text of a line, which may be one mention of a value.
#[derive(Serialize)]
struct Piece {
    text: String,
    /// From 1, or 0 for other text.
    value: usize,
    is_definition: bool,
}

#[derive(Clone, Copy)]
struct Mention {
    span: Span,
    value: usize,
    is_definition: bool,
}

#[derive(Serialize)]
struct Passage<'a> {
    source: SourceId,
    name: &'a str,
    page: Option<&'a str>,
    is_inlined: bool,
    lines: Vec<PassageLine>,
}

#[derive(Serialize)]
struct PassageLine {
    number: u32,
    text: String,
    has_code: bool,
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
            notes_by_line.entry(note.place.ir_line).or_default().push(note);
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
        let mut ir = Vec::new();
        let mut cited = Cited::new();
        let mut last_place = None;
        let mut next = 0;
        for nth in nearest(lines.len(), [0].into_iter().chain(noted), MAX_IR_LINES) {
            let (number, line) = lines[nth];
            let mut from = String::new();
            let mut place = None;
            if let Some(origin) = origins_by_line.get(&number) {
                from = cite(origin, function.file(), links.sources, &mut cited);
                let outermost = origin.lines.last();
                if from.is_empty() && outermost != last_place {
                    place = outermost
                        .map(|it| format!("{}:{}", base_name(&it.path.to_string_lossy()), it.line));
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
            ir.push(IrLine {
                number,
                skipped: nth - next,
                pieces: pieces(&visible(line), mentions.remove(&number).unwrap_or_default()),
                from,
                place,
                notes: notes.into_iter().map(|note| links.note(note)).collect(),
            });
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
        let mut lines = Vec::new();
        for number in (first - 1).max(1)..=(last + 1).min(source.lines.len() as u32) {
            let text = visible(&source.lines[number as usize - 1]);
            lines.push(PassageLine { number, text, has_code: cited.contains_key(&(id, number)) });
        }
        passages.push(Passage {
            source: id,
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
        let definition = Mention { span: row.span, value, is_definition: true };
        let uses = row.uses.iter().map(|&span| Mention { span, value, is_definition: false });
        for mention in [definition].into_iter().chain(uses) {
            if mention.span.start.line == mention.span.end.line {
                by_line.entry(mention.span.start.line).or_default().push(mention);
            }
        }
    }
    by_line
}

/// Cuts a line at its mentions. A value without a name is defined by a whole instruction, and
/// is not marked, since that would cover the uses in it.
fn pieces(line: &str, mut mentions: Vec<Mention>) -> Vec<Piece> {
    let offsets: Vec<usize> = line.char_indices().map(|(at, _)| at).chain([line.len()]).collect();
    let other = |text: &str| Piece { text: text.into(), value: 0, is_definition: false };
    mentions.sort_by_key(|mention| mention.span);
    let mut pieces = Vec::new();
    let mut done = 0;
    for Mention { span, value, is_definition } in mentions {
        let start = offsets.get(span.start.column as usize - 1);
        let end = offsets.get(span.end.column as usize - 1);
        let (Some(&start), Some(&end)) = (start, end) else { continue };
        if start >= done && start < end && line[start..].starts_with('%') {
            pieces.push(other(&line[done..start]));
            pieces.push(Piece { text: line[start..end].into(), value, is_definition });
            done = end;
        }
    }
    pieces.push(other(&line[done..]));
    pieces
}
