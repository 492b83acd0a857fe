//! What a change to a file has altered.
//!
//! A tracked file has a *mark* for each function: hashes of all that its answers depend on. After a
//! change the marks are made again, mostly from memoized results, and compared. The old text is not
//! needed for that, which matters because a compiler may have overwritten it.

use std::hash::{Hash, Hasher};

use irdb_analysis::escape::Route;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use crate::queries::escape::{definition, param_fates, pointer_callees, solved_param};
use crate::queries::{self, Db};
use crate::{Database, FileId, FunctionId, Result, Retention, Snapshot};

/// What a change to a file did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The functions that are new, or whose text differs in any way, in file order. After a recompile
    /// that is nearly all of them, because metadata is renumbered: see [`Change::affected`].
    pub changed: Vec<FunctionId>,
    /// The functions that are gone.
    pub removed: Vec<FunctionId>,
    /// Whether something that other functions can see changed, so that their findings may differ too.
    pub declarations_changed: bool,
    /// The functions whose facts and findings may differ, apart from positions and debug information,
    /// in file order. It has those whose code differs, those that use a changed declaration, and
    /// callers whose pointers may now escape differently.
    ///
    /// It is `None` unless [`Database::track_changes`] was called for the file.
    pub affected: Option<Vec<FunctionId>>,
}

pub(crate) type Baseline = FxHashMap<FunctionId, Mark>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark {
    /// Of its code, the declarations that it uses, and what its callees do with its pointers.
    answers: u128,
    /// Of what it does with its own parameters.
    interface: u64,
}

impl Database {
    /// Makes every later [`Change`] to a file say which functions are [affected](Change::affected).
    ///
    /// This analyses each function once. Afterwards an edit also pays for the escape facts of the
    /// functions that it touches and, if those or a declaration changed, for a pass over the index.
    pub fn track_changes(&mut self, file: FileId) -> Result<()> {
        let functions = self.read().functions(file)?;
        let baseline = self.marks(&functions)?;
        self.baselines.insert(file, baseline);
        Ok(())
    }

    pub(crate) fn find_affected(
        &mut self,
        file: FileId,
        change: &Change,
    ) -> Option<Vec<FunctionId>> {
        let mut baseline = self.baselines.remove(&file)?;
        let affected = self.compare(file, change, &mut baseline).unwrap_or_else(|_| {
            // The change has been made, and must be reported. With a file that cannot be read, anything may differ.
            baseline.clear();
            self.read().functions(file).unwrap_or_default()
        });
        self.baselines.insert(file, baseline);
        Some(affected)
    }

    /// Brings the baseline up to date, and returns the functions whose marks differ.
    fn compare(
        &mut self,
        file: FileId,
        change: &Change,
        baseline: &mut Baseline,
    ) -> Result<Vec<FunctionId>> {
        for function in &change.removed {
            baseline.remove(function);
        }
        let mut functions = change.changed.clone();
        let mut marks = self.marks(&functions)?;
        let keeps_interface = |function: &FunctionId| {
            baseline.get(function).is_some_and(|old| old.interface == marks[function].interface)
        };
        // Text that fails to split alters what counts as a whole module, and changes no function.
        if change.declarations_changed
            || functions.is_empty()
            || !functions.iter().all(keeps_interface)
        {
            functions = self.read().functions(file)?;
            marks = self.marks(&functions)?;
        }
        functions.retain(|function| {
            let old = baseline.insert(*function, marks[function]);
            old.is_none_or(|old| old.answers != marks[function].answers)
        });
        Ok(functions)
    }

    fn marks(&mut self, functions: &[FunctionId]) -> Result<Baseline> {
        let mut marks = Baseline::default();
        self.sweep(functions, Retention::Keep, mark, |function, mark| {
            marks.insert(function, mark);
            Ok(())
        })?;
        Ok(marks)
    }
}

fn mark(snapshot: &Snapshot, function: FunctionId) -> Result<Mark> {
    snapshot.ask(function, |view| {
        let db = view.db;
        let mut answers = Xxh3Default::new();
        queries::spelling(db, view.function).hash(&mut answers);
        view.file.redefined_by(function.segment).is_some().hash(&mut answers);
        view.file.is_whole_module().hash(&mut answers);
        for &name in pointer_callees(db, view.function) {
            let callee = definition(db, function.file, name);
            callee.map(|callee| interface(db, callee)).transpose()?.hash(&mut answers);
        }
        Ok(Mark { answers: answers.digest128(), interface: interface(db, function)? })
    })
}

/// A hash of the fates of a function's parameters, as far as a caller's reasons put them in words.
fn interface(db: &Db, function: FunctionId) -> Result<u64> {
    const WORDED_HOPS: usize = 7;
    let mut hasher = Xxh3Default::new();
    for fate in param_fates(db, function)? {
        fate.map(|fate| fate.returned.is_some()).hash(&mut hasher);
        let mut leak = fate.and_then(|fate| fate.leak);
        for _ in 0..WORDED_HOPS {
            leak.map(|cause| (cause.calls, cause.route)).hash(&mut hasher);
            let Some(Route::Through { callee, argument }) = leak.map(|cause| cause.route) else {
                break;
            };
            let next = definition(db, function.file, callee)
                .and_then(|callee| solved_param(db, callee, argument));
            leak = next.and_then(|fate| fate.leak);
        }
    }
    Ok(hasher.finish())
}
