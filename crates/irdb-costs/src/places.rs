//! The source lines of statements, read in bulk, and the line that each is charged to.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use irdb_ir::{Detail, Locator, Spot};
use irdb_store::{Error, Result, Store, Workers};

use crate::graph::{Graph, Vertex};
use crate::scope::{Owner, Scope};

/// Neighbours in a file share their scopes and source files, which a locator remembers.
const BATCH_FUNCTIONS: usize = 256;

/// The places in one function.
pub struct Places<'a> {
    pub function: Vertex,
    pub text: Cow<'a, [u8]>,
    graph: &'a Graph,
    /// `None` if the file's metadata is not this function's.
    locator: Option<&'a mut dyn Locator>,
    home: Option<Option<Spot>>,
}

/// A line in the scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub path: Arc<Path>,
    pub number: u32,
}

/// A statement that is in the scope.
#[derive(Clone, Default)]
pub struct Charged {
    /// Innermost first.
    pub spots: Vec<Spot>,
    /// Which of them pays, unless there is no debug information.
    pub payer: Option<(usize, Line)>,
}

impl Charged {
    /// Whether the line that pays is in a Rust type's `clone` or `default`. That needs [`Detail::Names`].
    ///
    /// These are mostly derived, so their lines are those of a type's fields and say nothing of who
    /// asked for the copy. The IR does not tell the derived ones from the rest.
    pub fn is_derived(&self) -> bool {
        let Some((nth, _)) = self.payer else { return false };
        let Spot { file, function: Some(name), .. } = &self.spots[nth] else { return false };
        file.name.ends_with(".rs") && matches!(name.split('<').next(), Some("clone" | "default"))
    }

    /// The same statement, charged to the next line in the scope that it was inlined at.
    pub fn at_caller(&self, owner: &Owner) -> Option<Charged> {
        let caller = payer(owner, &self.spots, self.payer.as_ref()?.0 + 1)?;
        Some(Charged { spots: self.spots.clone(), payer: Some(caller) })
    }
}

/// Runs `job` on each function, and returns its results in order.
pub fn with_places<T: Send>(
    store: &Store,
    graph: &Graph,
    functions: &[Vertex],
    detail: Detail,
    workers: Workers<'_>,
    job: impl Fn(&mut Places<'_>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let file_of = |&vertex: &Vertex| graph.functions[vertex].file;
    let files = functions.chunk_by(|one, next| file_of(one) == file_of(next));
    let batches: Vec<_> = files.flat_map(|same| same.chunks(BATCH_FUNCTIONS)).collect();
    let results = workers.map(&batches, |batch| {
        let file = store.unpinned(file_of(&batch[0]))?;
        let module = file.module();
        let mut locator = file.symbols.reader.debug_info().any_locator(&module, detail);
        let mut results = Vec::with_capacity(batch.len());
        for &function in *batch {
            let segment =
                file.segments.get(graph.functions[function].segment).ok_or(Error::Stale)?;
            let text = segment.read()?;
            let locator: Option<&mut dyn Locator> =
                if file.has_metadata_of(segment)? { Some(&mut *locator) } else { None };
            results.push(job(&mut Places { function, text, graph, locator, home: None })?);
        }
        Ok(results)
    })?;
    Ok(results.into_iter().flatten().collect())
}

impl Places<'_> {
    /// Where a statement was written, followed by the calls that it was inlined at.
    pub fn spots(&mut self, statement: &Range<u32>) -> Vec<Spot> {
        let Some(locator) = &mut self.locator else { return Vec::new() };
        locator.spots(&self.text, statement.start as usize..statement.end as usize)
    }

    /// The places of all its statements, in any order.
    pub fn all_spots(&mut self) -> Vec<Spot> {
        let Some(locator) = &mut self.locator else { return Vec::new() };
        locator.all_spots(&self.text).unwrap_or_default()
    }

    /// The function's own first line or, if its header gives none, the first that it is seen to have.
    pub fn home(&mut self) -> Option<Spot> {
        if self.home.is_none() {
            let digest = self.graph.digest(self.function);
            let own = digest.own.iter().map(|own| &own.statement);
            let calls = digest.calls.iter().map(|call| &call.statement);
            let mut statements = [&digest.header].into_iter().chain(own).chain(calls);
            self.home = Some(statements.find_map(|statement| self.spots(statement).pop()));
        }
        self.home.clone().flatten()
    }

    /// `None` if no line in the scope pays for the statement.
    ///
    /// Code that the compiler merged or made up has no line, and is charged to its function's first.
    pub fn charge(&mut self, owner: &Owner, statement: &Range<u32>) -> Option<Charged> {
        let mut spots = self.spots(statement);
        if spots.last().is_none_or(|outermost| outermost.line == 0) {
            match self.home() {
                Some(home) => {
                    spots.pop();
                    spots.push(home);
                }
                None if owner
                    .excluded_files
                    .contains(&self.graph.functions[self.function].file) =>
                {
                    return None;
                }
                None if !matches!(owner.scope, Scope::Under(_)) => return Some(Charged::default()),
                None => {}
            }
        }
        let first = if owner.scope == Scope::Everywhere { spots.len() - 1 } else { 0 };
        let payer = payer(owner, &spots, first);
        let is_excluded = |spot: &Spot| owner.exclusions.matches(&spot.file.path());
        if payer.is_none() && (owner.scope != Scope::Everywhere || is_excluded(&spots[first])) {
            return None;
        }
        Some(Charged { spots, payer })
    }
}

/// The innermost line in the scope, from the frame `first` outwards.
fn payer(owner: &Owner, spots: &[Spot], first: usize) -> Option<(usize, Line)> {
    let outermost = spots.last()?;
    for (nth, spot) in spots.iter().enumerate().skip(first) {
        // Julia names the files of its own library without a folder.
        let is_julia_base = spot.file.name.ends_with(".jl")
            && Path::new(&spot.file.name).is_relative()
            && spot.file != outermost.file;
        if spot.line > 0
            && !is_julia_base
            && let Some(path) = owner.own_path(&spot.file)
        {
            return Some((nth, Line { path, number: spot.line }));
        }
    }
    None
}
