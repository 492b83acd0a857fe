//! What a change to a file has altered.
//!
//! A tracked file has a *mark* for each function: hashes of all that its answers depend on. After a
//! change the marks are made again, mostly from memoized results, and compared. The old text is not
//! needed for that, which matters because a compiler may have overwritten it.

use std::hash::{Hash, Hasher};

use irdb_analysis::escape::Route;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::Xxh3Default;

use crate::ids::ProgramId;
use crate::program::{self, Solution};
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
    /// Whether something that other functions can see changed, so that findings may differ anywhere
    /// in the file's [program](Database::link).
    pub declarations_changed: bool,
    /// Where no declaration changed: the other functions of the program whose findings or effects
    /// may rest on a changed one, and are worth asking for again.
    pub callers: Vec<FunctionId>,
    /// The functions whose facts and findings may differ, apart from positions and debug information,
    /// in file order. It has those whose code differs, those that use a changed declaration, and
    /// callers whose pointers may now escape differently, or whose effects or faults now differ.
    /// What else rests on callees is not followed: the depth of the stack, and advice to inline.
    ///
    /// It does not vouch for whether a function or call allocates, or for an indirect call's targets:
    /// an edit anywhere in the program can change those.
    ///
    /// It covers the files of the program that [`Database::track_changes`] was called for, and is
    /// `None` if there are none.
    pub affected: Option<Vec<FunctionId>>,
}

pub(crate) type Baseline = FxHashMap<FunctionId, Mark>;

#[derive(Clone)]
pub(crate) struct Mark {
    /// Of its code, the declarations that it uses, and what its callees do with its pointers.
    answers: u128,
    /// Of what it does with its own parameters.
    interface: u64,
    solution: Solution,
}

impl Database {
    /// Makes every later [`Change`] to a file say which functions are [affected](Change::affected).
    ///
    /// This analyses each function once. Afterwards an edit also pays for the summaries of the
    /// functions that it touches and, if those or a declaration changed, for a pass over the index.
    pub fn track_changes(&mut self, file: FileId) -> Result<()> {
        let functions = self.read().functions(file)?;
        let baseline = self.marks(&functions)?;
        self.baselines.insert(file, baseline);
        Ok(())
    }

    fn tracked_files(&self, program: ProgramId) -> Vec<FileId> {
        if self.baselines.is_empty() {
            return Vec::new();
        }
        let Some(program) = self.db.world.store.programs.get(&program) else { return Vec::new() };
        program.files.iter().copied().filter(|file| self.baselines.contains_key(file)).collect()
    }

    /// After files have joined or left a program, which gives no [`Change`].
    pub(crate) fn retake_marks(&mut self, program: ProgramId) {
        for file in self.tracked_files(program) {
            if self.track_changes(file).is_err() {
                self.baselines.insert(file, Baseline::default());
            }
        }
    }

    /// By file, and then as they stand in it. Those that are gone are left out.
    pub(crate) fn in_text_order(
        &self,
        functions: impl IntoIterator<Item = FunctionId>,
    ) -> Vec<FunctionId> {
        let place =
            |id: &FunctionId| Some((id.file, self.db.world.store.function(*id).ok()?.1.index));
        let mut functions: Vec<_> =
            functions.into_iter().filter(|id| place(id).is_some()).collect();
        functions.sort_unstable_by_key(place);
        functions
    }

    pub(crate) fn find_affected(
        &mut self,
        file: FileId,
        change: &Change,
    ) -> Option<Vec<FunctionId>> {
        let tracked = self.tracked_files(self.db.world.store.file(file).ok()?.program);
        if tracked.is_empty() {
            return None;
        }
        if let Ok(affected) = self.compare(&tracked, change) {
            return Some(affected);
        }
        // The change has been made, and must be reported. With a file that cannot be read, anything may differ.
        for &file in &tracked {
            self.baselines.insert(file, Baseline::default());
        }
        Some(self.functions_in(&tracked))
    }

    fn functions_in(&self, files: &[FileId]) -> Vec<FunctionId> {
        let reader = self.read();
        files.iter().flat_map(|&file| reader.functions(file).unwrap_or_default()).collect()
    }

    /// Brings the baselines up to date, and returns the functions whose marks differ.
    fn compare(&mut self, tracked: &[FileId], change: &Change) -> Result<Vec<FunctionId>> {
        for function in &change.removed {
            if let Some(baseline) = self.baselines.get_mut(&function.file) {
                baseline.remove(function);
            }
        }
        let mut functions = self.in_text_order([&change.changed[..], &change.callers].concat());
        functions.retain(|function| tracked.contains(&function.file));
        let mut marks = self.marks(&functions)?;
        let keeps_interface = |function: &FunctionId| {
            let old = self.baselines.get(&function.file).and_then(|marks| marks.get(function));
            old.is_some_and(|old| old.interface == marks[function].interface)
        };
        // Text that fails to split alters what counts as a whole module, and changes no function.
        if change.declarations_changed
            || change.changed.is_empty()
            || !change.changed.iter().all(keeps_interface)
        {
            functions = self.functions_in(tracked);
            marks = self.marks(&functions)?;
        }
        functions.retain(|function| {
            let new = &marks[function];
            let old =
                self.baselines.entry(function.file).or_default().insert(*function, new.clone());
            old.is_none_or(|old| old.answers != new.answers || old.solution != new.solution)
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
        for callee in view.handle().callees() {
            callee.id().hash(&mut answers);
        }
        let solution = program::solution(db, view.function).clone();
        for dropped in program::dropped_fields(view.handle()) {
            (dropped.witness.id(), dropped.field.offset).hash(&mut answers);
        }
        Ok(Mark { answers: answers.digest128(), interface: interface(db, function)?, solution })
    })
}

/// A hash of the fates of a function's parameters, as far as a caller's reasons put them in words.
fn interface(db: &Db, function: FunctionId) -> Result<u64> {
    const WORDED_HOPS: usize = 7;
    let mut hasher = Xxh3Default::new();
    for fate in param_fates(db, function)? {
        fate.map(|fate| fate.returned.is_some()).hash(&mut hasher);
        let mut leak = fate.and_then(|fate| fate.leak);
        let mut file = function.file;
        for _ in 0..WORDED_HOPS {
            leak.map(|cause| (cause.calls, cause.route)).hash(&mut hasher);
            let Some(Route::Through { callee, argument }) = leak.map(|cause| cause.route) else {
                break;
            };
            let Some(callee) = definition(db, file, callee) else { break };
            file = callee.file;
            leak = solved_param(db, callee, argument).and_then(|fate| fate.leak);
        }
    }
    Ok(hasher.finish())
}
