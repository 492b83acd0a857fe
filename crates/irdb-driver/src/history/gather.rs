//! What the passes in a log did to each function, as data for any view.

use std::collections::{HashMap, HashSet};

use irdb::facts::CostKind;
use irdb::{Dump, FileId, FunctionId, Severity, Snapshot};
use serde::Serialize;

use super::diff::{self, Hunk, Listing};
use crate::dumps::PassChoice;
use crate::failure::{Failure, unless_broken};
use crate::inputs::named;
use crate::run::Run;

/// Which part of a log's history is wanted. The default is all of it, without diffs.
#[derive(Default)]
pub struct Request<'a> {
    pub function: Option<&'a str>,
    pub at: Option<&'a PassChoice>,
    pub diffs: bool,
}

pub struct History {
    /// In the order of the log.
    pub entries: Vec<Entry>,
    /// How many dumps the request picked, with those that changed nothing.
    pub dumps: usize,
}

/// A function's first dump, or one that differs from the one before.
#[derive(Serialize)]
pub struct Entry {
    pub function: String,
    pub demangled: String,
    pub pass: Option<String>,
    /// Which of the function's dumps at this pass it is, from 1.
    pub run: u32,
    /// How many of those there are.
    pub runs: u32,
    /// The other passes that may have made the change.
    pub unseen: Vec<String>,
    /// In a function's last entry, the passes whose work no dump shows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unseen_later: Vec<String>,
    pub line: u32,
    /// `None` if errors keep the function from being read.
    pub instructions: Option<usize>,
    pub stack: usize,
    pub heap: usize,
    pub copy: usize,
    pub retain: usize,
    pub errors: usize,
    /// Against the dump before, if diffs were asked for. A first dump has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Vec<Hunk>>,
}

/// A dump that is to become an entry.
struct Step<'a> {
    dump: &'a Dump,
    previous: Option<FunctionId>,
    unseen_later: &'a [String],
}

impl History {
    /// `None` if the file is a module.
    pub fn gather(
        run: &mut Run,
        file: FileId,
        request: &Request<'_>,
    ) -> Result<Option<History>, Failure> {
        let snapshot = run.db.read();
        let Some(mut dumps) = snapshot.dumps(file)? else { return Ok(None) };
        let wanted: HashSet<_> = named(&snapshot, file, request.function)?.into_iter().collect();
        dumps.retain(|dump| wanted.contains(&dump.function));
        let is_picked = |dump: &&Dump| request.at.is_none_or(|pass| pass.matches(dump));
        let picked: Vec<_> = dumps.iter().filter(is_picked).collect();
        if let Some(pass) = request.at
            && picked.is_empty()
        {
            let name = snapshot.file_name(file)?;
            return Err(Failure::Usage(format!("{name}: {}", pass.explain_absence(&dumps))));
        }
        let steps = steps(&snapshot, &dumps)?;
        drop(snapshot);

        let changes: Vec<_> =
            picked.iter().filter(|dump| dump.is_change).map(|dump| dump.function).collect();
        let job = |snapshot: &Snapshot, dump| Ok(Entry::new(snapshot, &steps[&dump], request)?);
        Ok(Some(History { entries: run.collect(&changes, job)?, dumps: picked.len() }))
    }

    /// The entries of each function, in order of first appearance.
    pub fn by_function(&self) -> Vec<Vec<&Entry>> {
        let mut groups: Vec<Vec<&Entry>> = Vec::new();
        let mut places = HashMap::new();
        for entry in &self.entries {
            let place = *places.entry(&entry.function).or_insert(groups.len());
            if place == groups.len() {
                groups.push(Vec::new());
            }
            groups[place].push(entry);
        }
        groups
    }
}

/// A step for each dump that is a change.
fn steps<'a>(
    snapshot: &Snapshot,
    dumps: &'a [Dump],
) -> irdb::Result<HashMap<FunctionId, Step<'a>>> {
    let mut steps: HashMap<FunctionId, Step<'a>> = HashMap::new();
    let mut latest_changes = HashMap::new();
    for dump in dumps {
        let symbol = snapshot.function_info(dump.function)?.name;
        if dump.is_change {
            let previous = latest_changes.insert(symbol, dump.function);
            steps.insert(dump.function, Step { dump, previous, unseen_later: &dump.unseen_later });
        } else if let Some(step) = latest_changes.get(&symbol).and_then(|id| steps.get_mut(id)) {
            step.unseen_later = &dump.unseen_later;
        }
    }
    Ok(steps)
}

impl Entry {
    fn new(snapshot: &Snapshot, step: &Step<'_>, request: &Request<'_>) -> irdb::Result<Entry> {
        let id = step.dump.function;
        let costs = unless_broken(snapshot.cost_estimates(id))?.unwrap_or_default();
        let count = |kind| costs.iter().filter(|cost| cost.kind == kind).count();
        let instructions = snapshot.inspect(id, |function| function.instructions().count());
        let mut diff = None;
        if request.diffs
            && let Some(previous) = step.previous
        {
            diff = Some(diff::hunks(&listing(snapshot, previous)?, &listing(snapshot, id)?));
        }
        let info = snapshot.function_info(id)?;
        Ok(Entry {
            function: info.name,
            demangled: info.demangled,
            pass: step.dump.pass(),
            run: step.dump.run,
            runs: step.dump.runs,
            unseen: step.dump.unseen.clone(),
            unseen_later: step.unseen_later.to_vec(),
            line: snapshot.function_spans(id)?.whole.start.line,
            instructions: unless_broken(instructions)?,
            stack: count(CostKind::Stack),
            heap: count(CostKind::Heap),
            copy: count(CostKind::Copy),
            retain: count(CostKind::Retain),
            errors: snapshot.findings(id, Severity::Error)?.len(),
            diff,
        })
    }

    /// The pass as `--at` takes it, such as `SROAPass#2`, and the unseen ones beside it.
    pub fn label(&self) -> String {
        let Some(mut label) = self.pass.clone() else { return String::new() };
        if self.runs > 1 {
            label += &format!("#{}", self.run);
        }
        if !self.unseen.is_empty() {
            label += &format!(", or unseen: {}", self.unseen.join(", "));
        }
        label
    }
}

fn listing(snapshot: &Snapshot, dump: FunctionId) -> irdb::Result<Listing> {
    let span = snapshot.function_spans(dump)?.whole;
    Ok(Listing {
        text: snapshot.text(dump.file(), span.start..span.end)?,
        first_line: span.start.line,
        language: snapshot.language(dump.file())?,
    })
}
