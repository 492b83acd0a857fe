//! Which functions get a page, and the list of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use irdb::render::plain;
use irdb::{FunctionId, Snapshot};
use irdb_driver::failure::Failure;
use irdb_driver::run::Run;
use minijinja::context;
use rayon::prelude::{IntoParallelRefIterator, ParallelIterator};
use serde::Serialize;

use super::Build;
use super::costs::score;
use super::folder::Series;
use super::links::Links;
use super::listing::{Listing, MAX_IR_LINES};
use super::notes::Note;
use super::numbers::{count, counted};
use super::site::Site;
use super::sources::Sources;

const BUDGET_BYTES: usize = 22_000_000;
const MAX_PAGES: usize = 1500;
/// A sweep reads ahead, so it is given only this many functions at a time.
const WAVE_FUNCTIONS: usize = 64;

#[derive(Serialize)]
struct Row {
    name: String,
    file: String,
    page: String,
    is_unoptimized: bool,
    lines: usize,
    findings: usize,
    costs: usize,
    score: f64,
}

/// Returns the name of each function's page. Those with notes come first, and then those `listed`.
pub fn write(
    run: &mut Run,
    site: &mut Site,
    release: &Build,
    listed: &[FunctionId],
    sources: &Sources,
    notes: &[&Note],
) -> Result<HashMap<FunctionId, String>, Failure> {
    let mut by_function = HashMap::<FunctionId, Vec<&Note>>::new();
    let mut order = Vec::new();
    for note in in_turns(notes).into_iter().flat_map(Note::with_steps) {
        let Some(function) = note.place.function else { continue };
        let own = by_function.entry(function).or_default();
        if own.is_empty() {
            order.push(function);
        }
        own.push(note);
    }
    order.extend(listed.iter().filter(|function| !by_function.contains_key(function)));
    let wanted = order.len();

    let templates = site.templates();
    // It is not yet known which other functions will have a page.
    let links = Links { sources, functions: HashMap::new() };
    let is_full = AtomicBool::new(false);
    let job = |snapshot: &Snapshot, function: FunctionId| {
        if is_full.load(Relaxed) {
            return Ok(None);
        }
        let notes = by_function.get(&function).map_or(&[][..], Vec::as_slice);
        let listing = Listing::new(snapshot, function, &links, notes)?;
        let row = Row::new(snapshot, function, release, sources, listing.ir_lines, notes)?;
        let text = templates.fill("function.html", context! { function => row, listing })?;
        Ok(Some((row, text)))
    };
    let mut pages = HashMap::new();
    let mut rows = Vec::new();
    let mut bytes = 0;
    for wave in order[..wanted.min(MAX_PAGES)].chunks(WAVE_FUNCTIONS) {
        run.sweep(wave, job, |_, function, made| {
            let Some((row, text)) = made.filter(|_| bytes < BUDGET_BYTES) else { return Ok(()) };
            bytes += text.len();
            is_full.store(bytes >= BUDGET_BYTES, Relaxed);
            site.add(&row.page, text);
            pages.insert(function, row.page.clone());
            rows.push(row);
            Ok(())
        })?;
    }

    let without_page = wanted - rows.len();
    if without_page > 0 {
        site.leave_out(format!(
            "The IR of {} of {}, those with the lowest costs. `--function` shows any of them.",
            count(without_page),
            counted(wanted, "function"),
        ));
    }
    let cut = rows.iter().filter(|row| row.lines > MAX_IR_LINES).count();
    if cut > 0 {
        let functions = counted(cut, "long function");
        site.leave_out(format!("The IR far from any finding or cost, in {functions}."));
    }
    rows.sort_by(|one, other| other.score.total_cmp(&one.score));
    order.retain(|function| !pages.contains_key(function));
    let others = names_by_file(run.db.snapshot(), &order, sources)?;
    site.fill("functions.html", context! { rows, without_page, others })?;
    Ok(pages)
}

/// For the search, which must also find the functions without a page.
fn names_by_file<'a>(
    snapshot: Snapshot,
    functions: &[FunctionId],
    sources: &'a Sources,
) -> irdb::Result<BTreeMap<&'a str, Vec<String>>> {
    let name = |snapshot: &mut Snapshot, &function: &FunctionId| {
        Ok(plain(&snapshot.function_info(function)?.demangled).into())
    };
    let names: irdb::Result<Vec<String>> = functions.par_iter().map_with(snapshot, name).collect();
    let mut by_file = BTreeMap::<&str, Vec<String>>::new();
    for (function, name) in functions.iter().zip(names?) {
        by_file.entry(sources.ir_name(function.file())).or_default().push(name);
    }
    Ok(by_file)
}

/// Errors and warnings, and then the highest of each other kind, the second of each, and so on.
fn in_turns<'a>(notes: &[&'a Note]) -> Vec<&'a Note> {
    let mut seen = HashMap::<&str, usize>::new();
    let mut turns = Vec::new();
    for &note in notes {
        let turn = seen.entry(&note.kind).or_default();
        if !matches!(note.kind.as_str(), "error" | "warning") {
            *turn += 1;
        }
        turns.push((*turn, note));
    }
    turns.sort_by_key(|&(turn, _)| turn);
    turns.into_iter().map(|(_, note)| note).collect()
}

impl Row {
    fn new(
        snapshot: &Snapshot,
        function: FunctionId,
        release: &Build,
        sources: &Sources,
        lines: usize,
        notes: &[&Note],
    ) -> irdb::Result<Row> {
        let info = snapshot.function_info(function)?;
        let file = snapshot.file_name(function.file())?;
        let is_unoptimized = !release.files.contains(&function.file());
        let mut subject = format!("{:?}", (file, &info.name, is_unoptimized));
        // A log, or a file with errors, can define one name several times.
        if snapshot.function_named(function.file(), &info.name)? != Some(function) {
            subject += &snapshot.function_start(function)?.to_string();
        }
        let costs = notes.iter().filter(|note| note.figures.is_some()).count();
        let steps = notes.iter().filter(|note| note.kind == "step").count();
        Ok(Row {
            name: plain(&info.demangled).into(),
            file: sources.ir_name(function.file()).into(),
            page: Series::Function.page_name(&subject),
            is_unoptimized,
            lines,
            findings: notes.len() - costs - steps,
            costs,
            score: notes.iter().fold(0.0, |sum, note| sum + score(note)),
        })
    }
}
