//! Each source file as a heat map with its notes in place, and the list of them.

use std::collections::{BTreeMap, HashMap};

use irdb_driver::failure::Failure;
use minijinja::context;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use serde::Serialize;

use super::costs::{Costs, score};
use super::folder::Series;
use super::lines::nearest;
use super::links::{LinkedNote, Links};
use super::markup::{Row, Runs};
use super::notes::Note;
use super::numbers::{self, counted};
use super::site::{Site, Templates};
use super::sources::{Source, SourceId, Sources, State};

const BUDGET_BYTES: usize = 16_000_000;
const MAX_LINES: usize = 12_000;
/// The instances of a generic function can put hundreds of costs on one line.
const MAX_COSTS_ON_LINE: usize = 8;
const HOTTEST_LINES: usize = 8;

/// The notes of one file, by line and with the gravest first.
type ByLine<'a> = BTreeMap<u32, Vec<&'a Note>>;

struct Noted<'a> {
    by_source: HashMap<SourceId, ByLine<'a>>,
    /// The file with the gravest note comes first.
    order: Vec<SourceId>,
}

impl<'a> Noted<'a> {
    fn new(sources: &Sources, notes: &[&'a Note]) -> Noted<'a> {
        let mut noted = Noted { by_source: HashMap::new(), order: Vec::new() };
        for note in notes.iter().flat_map(|note| note.with_steps()) {
            let Some((source, line)) = sources.line_of(&note.place) else { continue };
            let by_line = noted.by_source.entry(source).or_insert_with(|| {
                noted.order.push(source);
                ByLine::new()
            });
            if note.kind != "step" {
                by_line.entry(line).or_default().push(note);
            }
        }
        for id in sources.ids() {
            let is_listed = sources[id].is_own && sources[id].state != State::Missing;
            if is_listed && !noted.by_source.contains_key(&id) {
                noted.by_source.insert(id, ByLine::new());
                noted.order.push(id);
            }
        }
        noted
    }
}

/// Gives a page to each file that is at hand, while their estimated sizes fit the budget.
pub fn choose(sources: &mut Sources, notes: &[&Note]) {
    const PAGE_BYTES: usize = 2000;
    const LINE_BYTES: usize = 100;
    const NOTE_BYTES: usize = 800;
    let noted = Noted::new(sources, notes);
    let mut left = BUDGET_BYTES;
    for id in noted.order {
        let source = &mut sources[id];
        let by_line = &noted.by_source[&id];
        let mut bytes = PAGE_BYTES;
        for line in shown_lines(source, by_line) {
            bytes += LINE_BYTES + source.lines[line].len();
        }
        for notes in by_line.values() {
            bytes += NOTE_BYTES * notes.len().min(MAX_COSTS_ON_LINE);
        }
        if !source.lines.is_empty() && bytes <= left {
            left -= bytes;
            source.page = Some(Series::Source.page_name(&source.name));
        }
    }
}

fn shown_lines(source: &Source, by_line: &ByLine<'_>) -> Vec<usize> {
    nearest(source.lines.len(), by_line.keys().map(|&line| line as usize - 1), MAX_LINES)
}

/// Heat goes by a line's rank in the whole report, because scores span many powers of ten.
struct HeatScale {
    /// The score of each line that has one, the highest first.
    scores: Vec<f64>,
}

impl HeatScale {
    fn new(noted: &Noted<'_>) -> HeatScale {
        let lines = noted.by_source.values().flat_map(|by_line| by_line.values());
        let with_costs = lines.filter(|notes| has_costs(notes));
        let mut scores: Vec<_> = with_costs.map(|notes| sum(notes)).collect();
        scores.sort_by(|one, other| other.total_cmp(one));
        HeatScale { scores }
    }

    /// From 1 to 5, or 0 without a cost.
    fn heat(&self, notes: &[&Note]) -> usize {
        const TOP_SHARES: [f64; 4] = [0.02, 0.1, 0.25, 0.5];
        if !has_costs(notes) {
            return 0;
        }
        let own = sum(notes);
        let above = self.scores.partition_point(|&score| score > own);
        let share = above as f64 / self.scores.len() as f64;
        1 + TOP_SHARES.iter().filter(|&&top| share < top).count()
    }
}

fn has_costs(notes: &[&Note]) -> bool {
    notes.iter().any(|note| note.figures.is_some())
}

fn sum(notes: &[&Note]) -> f64 {
    notes.iter().fold(0.0, |sum, note| sum + score(note))
}

#[derive(Serialize)]
struct FileRow<'a> {
    name: &'a str,
    page: Option<&'a str>,
    state: State,
    findings: usize,
    costs: usize,
    score: f64,
    heat: usize,
}

pub fn write(
    site: &mut Site,
    links: &Links<'_>,
    notes: &[&Note],
    costs: &Costs,
) -> Result<(), Failure> {
    let noted = Noted::new(links.sources, notes);
    let scale = HeatScale::new(&noted);
    let templates = site.templates();
    let pages = noted.order.par_iter().filter_map(|&id| {
        let source = &links.sources[id];
        let name = source.page.as_deref()?;
        let text = page(&templates, links, source, &noted.by_source[&id], &scale, costs);
        Some(text.map(|text| (name, text)))
    });
    for (name, text) in pages.collect::<Result<Vec<_>, _>>()? {
        site.add(name, text);
    }

    let mut rows = Vec::new();
    for id in &noted.order {
        let source = &links.sources[*id];
        let by_line = &noted.by_source[id];
        let all: Vec<&Note> = by_line.values().flatten().copied().collect();
        let costs = all.iter().filter(|note| note.figures.is_some()).count();
        rows.push(FileRow {
            name: &source.name,
            page: source.page.as_deref(),
            state: source.state,
            findings: all.len() - costs,
            costs,
            score: sum(&all),
            heat: by_line.values().map(|notes| scale.heat(notes)).max().unwrap_or(0),
        });
    }
    rows.sort_by(|one, other| other.score.total_cmp(&one.score));
    rows.sort_by_key(|row| row.page.is_none());
    say_what_is_missing(site, links.sources, &noted.order);
    site.fill("sources.html", context! { rows, costs })
}

fn say_what_is_missing(site: &mut Site, sources: &Sources, listed: &[SourceId]) {
    let (mut changed, mut missing, mut outside, mut without_room, mut cut) = (0, 0, 0, 0, 0);
    for source in listed.iter().map(|&id| &sources[id]) {
        match source.state {
            State::Changed => changed += 1,
            State::Missing => missing += 1,
            State::Outside => outside += 1,
            _ if source.page.is_none() => without_room += 1,
            _ if source.lines.len() > MAX_LINES => cut += 1,
            _ => {}
        }
    }
    let mut say = |count: usize, lead: &str, rest: &str| {
        if count > 0 {
            site.leave_out(format!("{lead}{}{rest}", counted(count, "source file")));
        }
    };
    say(changed, "", " that changed after the IR was made. Build again.");
    say(missing, "", " that could not be read here.");
    say(outside, "", " outside the project, without a checksum. `--under` names the project.");
    say(without_room, "", " with the lowest costs, to keep the report small.");
    say(cut, "The lines far from any finding or cost, in ", ".");
    if listed.is_empty() {
        site.leave_out("All source: the IR names none that is here. Compile with `-g`.".into());
    }
}

/// What is said under a line.
#[derive(Serialize)]
struct Remarks<'a> {
    notes: Vec<LinkedNote<'a>>,
    /// How many more costs it has.
    unlisted: usize,
}

fn page(
    templates: &Templates,
    links: &Links<'_>,
    source: &Source,
    by_line: &ByLine<'_>,
    scale: &HeatScale,
    costs: &Costs,
) -> Result<String, Failure> {
    const CLASSES: [&str; 6] = ["", "h1", "h2", "h3", "h4", "h5"];
    let mut lines = Runs::default();
    let mut scores = Vec::new();
    let mut next = 0;
    for nth in shown_lines(source, by_line) {
        let number = nth as u32 + 1;
        let notes = by_line.get(&number).map_or(&[][..], Vec::as_slice);
        let mut figure = String::new();
        if has_costs(notes) {
            figure = numbers::number(sum(notes));
            scores.push((number, sum(notes)));
        }
        let findings = notes.iter().filter(|note| note.figures.is_none()).count();
        let listed = notes.len().min(findings + MAX_COSTS_ON_LINE);
        let remarks = (listed > 0).then(|| Remarks {
            notes: notes[..listed].iter().map(|note| links.note(note)).collect(),
            unlisted: notes.len() - listed,
        });
        let (id, class) = (format!("L{number}"), CLASSES[scale.heat(notes)]);
        let row = Row { id: &id, class, number, figure: Some(&figure), ..Row::default() };
        lines.push(nth - next, &row, &source.markup(number, &[]), remarks);
        next = nth + 1;
    }
    scores.sort_by(|one, other| other.1.total_cmp(&one.1));
    let hottest: Vec<u32> = scores.iter().take(HOTTEST_LINES).map(|&(line, _)| line).collect();
    let skipped_at_end = source.lines.len() - next;
    let facts = context! {
        name => source.name, state => source.state, hottest, lines, skipped_at_end, costs
    };
    templates.fill("source.html", facts)
}
