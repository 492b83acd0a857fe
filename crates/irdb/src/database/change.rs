//! What a change to a file has altered.
//!
//! A function of a tracked file has a fingerprint of all that its answers depend on. After a change
//! the engine says which of those differ. The old text is not needed for that, which matters because
//! a compiler may have overwritten it.

use std::hash::{Hash, Hasher};

use irdb_analysis::escape::Route;
use irdb_engine::Need;
use irdb_ir::SymbolKey;
use irdb_store::ProgramId;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3Default;

use crate::calls::Mentions;
use crate::engine::{Computed, Input, Key, Rule};
use crate::queries::{self, Db, Fingerprint};
use crate::summaries::escapes::{Escapes, param_fate};
use crate::summary::fingerprint;
use crate::{Database, FileId, Function, FunctionId, Result, Retention, ownership};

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
    /// Where no declaration changed: the other functions of the program whose findings or summaries
    /// may depend on a changed one, and are worth asking for again.
    pub callers: Vec<FunctionId>,
    /// The functions whose facts and findings may differ, apart from positions and debug information,
    /// in file order. It has those whose code differs, those that use a changed declaration, and
    /// callers whose pointers may now escape differently, or whose effects or faults now differ.
    /// What else depends on callees is not followed: the depth of the stack, and advice to inline.
    ///
    /// It does not vouch for whether a function or call allocates, or for an indirect call's targets:
    /// an edit anywhere in the program can change those.
    ///
    /// It covers the files of the program that [`Database::track_changes`] was called for, and is
    /// `None` if there are none.
    pub affected: Option<Vec<FunctionId>>,
}

impl Database {
    /// Makes every later [`Change`] to a file say which functions are [affected](Change::affected).
    ///
    /// This analyses each function once. Afterwards an edit also pays for the summaries of the
    /// functions that it touches, and of their callers as far as those change.
    pub fn track_changes(&mut self, file: FileId) -> Result<()> {
        let functions = self.read().functions(file)?;
        self.with_new_answers(&functions)?;
        self.tracked.insert(file);
        Ok(())
    }

    /// After files have joined or left a program, which gives no [`Change`].
    pub(crate) fn refresh_tracked(&mut self) {
        for file in self.tracked.clone() {
            // A file that cannot be read is reported as affected at the next change.
            _ = self.track_changes(file);
        }
    }

    /// Adds what follows from the results that a change to a file of this program has invalidated.
    pub(crate) fn fill_in(&mut self, change: &mut Change, program: ProgramId, invalidated: &[Key]) {
        let world = &self.db.world;
        if !change.declarations_changed {
            let reported =
                invalidated.iter().filter_map(|&key| world.rules.get(key)?.reported_function(key));
            let mut callers: FxHashSet<_> = reported.collect();
            for function in &change.changed {
                callers.remove(function);
            }
            change.callers = self.in_text_order(callers, program);
        }
        let is_in_program = |file| world.store.entry(file).is_ok_and(|it| it.program == program);
        let answers = world.rules.id_of(&Answers);
        let stale = invalidated.iter().filter(|key| key.rule == answers).map(|key| key.subject());
        self.unanswered.extend(stale.chain(change.changed.iter().copied()));
        self.unanswered.retain(|function| self.tracked.contains(&function.file));
        if !self.tracked.iter().copied().any(is_in_program) {
            return;
        }
        let functions = self.unanswered.extract_if(|it| is_in_program(it.file)).collect();
        let functions = self.in_text_order(functions, program);
        // The change has been made, and must be reported. With a file that cannot be read, anything may differ.
        change.affected = Some(self.with_new_answers(&functions).unwrap_or(functions));
    }

    /// By file, and then as they stand in it. Those that are gone, or in another program, are left out.
    fn in_text_order(
        &self,
        functions: FxHashSet<FunctionId>,
        program: ProgramId,
    ) -> Vec<FunctionId> {
        let place = |id: FunctionId| {
            let store = &self.db.world.store;
            store.entry(id.file).ok().filter(|file| file.program == program)?;
            Some((id.file, store.function(id).ok()?.1.index, id))
        };
        let mut places: Vec<_> = functions.into_iter().filter_map(place).collect();
        places.sort_unstable();
        places.into_iter().map(|(.., id)| id).collect()
    }

    /// Those of some functions whose [`Answers`] are not what they were when last asked for.
    fn with_new_answers(&mut self, functions: &[FunctionId]) -> Result<Vec<FunctionId>> {
        let now = self.db.world.engine.revision();
        let is_new = |snapshot: &crate::Snapshot, function| {
            let db = &snapshot.db;
            snapshot.cancellable(|| {
                Ok(db.world.engine.changed_at(db, db.key(&Answers, function)) == Ok(now))
            })
        };
        let mut found = Vec::new();
        let swept = self.sweep(functions, Retention::Keep, is_new, |function, is_new| {
            found.extend(is_new.then_some(function));
            Ok(())
        });
        if swept.is_err() {
            self.unanswered.extend(functions);
        }
        swept.map(|()| found)
    }
}

/// A fingerprint of a function's code, the declarations that it uses, and what its callees do with its pointers.
#[derive(Clone, Hash)]
struct Answers;

impl Rule for Answers {
    type Subject = FunctionId;
    type Value = u64;

    fn name(&self) -> &'static str {
        "answers"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<u64> {
        Computed::hashed(db.with_function(function, hash_answers), 0)
    }
}

fn hash_answers(function: Function<'_>) -> u64 {
    let (db, id) = (function.db, function.id());
    let mut hasher = Xxh3Default::new();
    db.fetch(&Fingerprint::Syntax, id).hash(&mut hasher);
    db.depend(Input::Declarations(id.file));
    db.depend(Input::IsWholeModule(id.file));
    db.file(id.file).redefined_by(id.segment).is_some().hash(&mut hasher);
    db.file(id.file).is_whole_module().hash(&mut hasher);
    db.pin(&Mentions, id).callees.hash(&mut hasher);
    if queries::has_graph(queries::body(db, function.input)) {
        for name in queries::escape_graph(db, function.input).callees() {
            hash_fates(db, id.file, name, &mut hasher);
        }
    }
    fingerprint(ownership::solution(function)).hash(&mut hasher);
    if ownership::solution(function).report.as_ref().is_some_and(|it| it.wants_targets) {
        fingerprint(ownership::report(function)).hash(&mut hasher);
    }
    for dropped in ownership::dropped_fields(function) {
        dropped.owner.hash(&mut hasher);
    }
    hasher.finish()
}

/// The fates of a callee's parameters, as far as a caller's reasons put them in words.
fn hash_fates(db: &Db, file: FileId, name: SymbolKey, hasher: &mut impl Hasher) {
    const WORDED_HOPS: usize = 7;
    let Some(callee) = db.resolve(file, name) else { return };
    for fate in db.summary(&Escapes, callee).map_or(&[][..], |fates| fates.all()) {
        fate.map(|fate| fate.returned.is_some()).hash(hasher);
        let mut leak = fate.and_then(|fate| fate.leak);
        let mut file = callee.file;
        for _ in 0..WORDED_HOPS {
            leak.map(|cause| (cause.calls, cause.route)).hash(hasher);
            let Some(Route::Through { callee, argument }) = leak.map(|cause| cause.route) else {
                break;
            };
            let Some((callee, fate)) = param_fate(db, file, callee, argument) else { break };
            file = callee.file;
            leak = fate.leak;
        }
    }
}
