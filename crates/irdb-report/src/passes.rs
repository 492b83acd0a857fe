//! For a pass log: the passes that changed each function, with their diffs and costs.

use irdb::render::plain;
use irdb::{FileId, Language};
use irdb_driver::dumps::SHOW_LOOP_PASSES;
use irdb_driver::failure::Failure;
use irdb_driver::history::diff::Change;
use irdb_driver::history::gather::{Entry, History, Request};
use irdb_driver::run::Run;
use minijinja::context;
use serde::Serialize;

use super::Build;
use super::colours;
use super::folder::Series;
use super::links::Links;
use super::markup::Markup;
use super::numbers::counted;
use super::site::Site;

const BUDGET_BYTES: usize = 12_000_000;
/// Of each pass, and of all the passes on one page.
const MAX_DIFF_LINES: usize = 1500;
const MAX_PAGE_LINES: usize = 20_000;

#[derive(Serialize)]
struct FunctionRow {
    name: String,
    log: String,
    page: Option<String>,
    changes: usize,
    first: Counts,
    last: Counts,
    errors: usize,
}

/// The instructions, stack slots, allocations, copies and retains, unless errors hide them.
type Counts = Option<[usize; 5]>;

#[derive(Serialize)]
struct Pass {
    label: String,
    line: u32,
    counts: Counts,
    before: Counts,
    errors: usize,
    diff: Vec<Line>,
    /// How many more lines the diff has.
    unlisted: usize,
}

#[derive(Serialize)]
struct Line {
    change: Change,
    code: Markup,
    /// Where it is in the log, if it starts a hunk.
    hunk: Option<u32>,
}

pub fn write(
    run: &mut Run,
    site: &mut Site,
    links: &Links<'_>,
    build: &Build,
    function: Option<&str>,
) -> Result<(), Failure> {
    let mut rows = Vec::new();
    let mut has_logs = false;
    let mut bytes = 0;
    let mut cut_diffs = 0;
    for &file in &build.files {
        let is_wanted = function.is_none() || build.functions.iter().any(|it| it.file() == file);
        let request = Request { function, at: None, diffs: true };
        let history = if is_wanted { History::gather(run, file, &request)? } else { None };
        has_logs |= history.is_some() || run.db.read().dumps(file)?.is_some();
        for entries in history.iter().flat_map(History::by_function) {
            let log = run.db.read().file_name(file)?.to_owned();
            let mut row = FunctionRow::new(links.sources.ir_name(file), &entries);
            if bytes < BUDGET_BYTES {
                let passes = passes(&entries, run.db.read().language(file)?);
                cut_diffs += passes.iter().filter(|pass| pass.unlisted > 0).count();
                let text = page(run, site, links, file, &row, &entries, &passes)?;
                let name = Series::Passes.page_name(&format!("{:?}", (log, &entries[0].function)));
                bytes += text.len();
                site.add(&name, text);
                row.page = Some(name);
            }
            rows.push(row);
        }
    }
    if !has_logs {
        return Ok(());
    }

    let without_page = rows.iter().filter(|row| row.page.is_none()).count();
    if without_page > 0 {
        let functions = counted(without_page, "function");
        site.leave_out(format!("The passes of {functions}. `--function` shows any of them."));
    }
    if cut_diffs > 0 {
        let diffs = counted(cut_diffs, "long diff");
        site.leave_out(format!("The ends of {diffs}. `irdb history --diff` prints them whole."));
    }
    site.fill("passes.html", context! { rows })
}

fn page(
    run: &Run,
    site: &Site,
    links: &Links<'_>,
    log: FileId,
    function: &FunctionRow,
    entries: &[&Entry],
    passes: &[Pass],
) -> Result<String, Failure> {
    let last = entries[entries.len() - 1];
    let last_dump = run.db.read().function_named(log, &last.function)?;
    let has_unseen = entries.iter().any(|it| !it.unseen.is_empty() || !it.unseen_later.is_empty());
    let facts = context! {
        function,
        passes,
        ir_page => last_dump.and_then(|dump| links.functions.get(&dump)),
        unseen_later => plain(&last.unseen_later.join(", ")),
        advice => if has_unseen { SHOW_LOOP_PASSES } else { "" },
    };
    site.templates().fill("history.html", facts)
}

impl FunctionRow {
    fn new(log: &str, entries: &[&Entry]) -> FunctionRow {
        FunctionRow {
            name: plain(&entries[0].demangled).into(),
            log: log.into(),
            page: None,
            changes: entries.len() - 1,
            first: counts(entries[0]),
            last: counts(entries[entries.len() - 1]),
            errors: entries.iter().filter(|entry| entry.errors > 0).count(),
        }
    }
}

fn counts(entry: &Entry) -> Counts {
    Some([entry.instructions?, entry.stack, entry.heap, entry.copy, entry.retain])
}

fn passes(entries: &[&Entry], language: Language) -> Vec<Pass> {
    let most_lines = MAX_DIFF_LINES.min(MAX_PAGE_LINES / entries.len());
    let mut passes = Vec::new();
    let mut before = None;
    for entry in entries {
        let mut diff = Vec::new();
        for hunk in entry.diff.iter().flatten() {
            for (nth, line) in hunk.lines.iter().enumerate() {
                let hunk = if nth == 0 { Some(hunk.new_line) } else { None };
                let code = Markup::line(&line.text, &colours::of_ir(language, &line.text), &[]);
                diff.push(Line { change: line.change, code, hunk });
            }
        }
        let unlisted = diff.len().saturating_sub(most_lines);
        diff.truncate(most_lines);
        passes.push(Pass {
            label: plain(&entry.label()).into(),
            line: entry.line,
            counts: counts(entry),
            before,
            errors: entry.errors,
            diff,
            unlisted,
        });
        before = counts(entry);
    }
    passes
}
