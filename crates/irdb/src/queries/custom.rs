//! Runs users' queries. Salsa must know every query at compile time, so they all share one, whose
//! key says which to run and whose result is boxed.

use std::any::{Any, TypeId, type_name};

use irdb_ir::Footprint;
use parking_lot::Mutex;

use super::{Db, Evictable, FunctionInput, Queries};
use crate::budget::Held;
use crate::error::{Failure, catch_failure};
use crate::{Function, HeapSize, Query};

/// A [`Query`] without its type.
#[derive(Clone, Copy)]
pub(crate) struct ErasedQuery {
    pub id: TypeId,
    name: &'static str,
    compute: fn(Function<'_>) -> Box<dyn Output>,
}

impl ErasedQuery {
    fn of<Q: Query>() -> Self {
        ErasedQuery {
            id: TypeId::of::<Q>(),
            name: type_name::<Q>(),
            compute: |function| Box::new(Q::compute(function)),
        }
    }
}

trait Output: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
    fn bytes(&self) -> usize;
}

impl<T: PartialEq + HeapSize + Send + Sync + 'static> Output for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn bytes(&self) -> usize {
        size_of::<T>() + self.heap_bytes()
    }
}

/// One query on one function.
#[salsa::input]
pub(crate) struct Question {
    #[returns(copy)]
    function: FunctionInput,
    #[returns(copy)]
    query: ErasedQuery,
    #[default]
    #[returns(ref)]
    progress: Mutex<Progress>,
}

/// What a question is doing while it runs, on whichever thread.
#[derive(Default)]
pub(crate) struct Progress {
    waits_for: Option<Question>,
    is_in_long_cycle: bool,
}

/// Records that a question waits for another, until it is dropped.
struct Waiting<'db>(&'db Mutex<Progress>);

impl<'db> Waiting<'db> {
    fn new(db: &'db Db, asker: Question, asked: Question) -> Self {
        let progress = asker.progress(db);
        progress.lock().waits_for = Some(asked);
        Waiting(progress)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().waits_for = None;
    }
}

struct Answer(Result<Box<dyn Output>, Failure>);

impl Default for Answer {
    fn default() -> Self {
        Answer(Err(Failure::Broken))
    }
}

impl PartialEq for Answer {
    fn eq(&self, other: &Answer) -> bool {
        match (&self.0, &other.0) {
            (Ok(own), Ok(other)) => (**own).equals(&**other),
            (Err(own), Err(other)) => own == other,
            _ => false,
        }
    }
}

impl Footprint for Answer {
    fn heap_bytes(&self) -> usize {
        self.0.as_deref().map_or(0, Output::bytes)
    }
}

#[salsa::tracked(returns(deref), lru = 4_000_000_000, cycle_result = in_cycle)]
fn answer(queries: &dyn Queries, question: Question) -> Held<Answer> {
    let db = queries.db();
    let function = question.function(db);
    if db.is_placeholder(function) {
        return Held::placeholder();
    }
    let query = question.query(db);
    db.observe(query.name, function);
    let output = catch_failure(|| (query.compute)(Function::in_query(db, function, question)));
    if std::mem::take(&mut question.progress(db).lock().is_in_long_cycle) {
        // Salsa does not know the edge that closes the cycle, so it must not trust this result later.
        salsa::Database::report_untracked_read(db);
    }
    Held::new(&db.meter, Evictable::Custom.account(), function, Answer(output))
}

fn in_cycle(queries: &dyn Queries, _: salsa::Id, question: Question) -> Held<Answer> {
    let db = queries.db();
    let answer = Answer(Err(Failure::Cycle));
    Held::new(&db.meter, Evictable::Custom.account(), question.function(db), answer)
}

/// A query's result. `asker` is the question that needs it, if one does.
pub(crate) fn get<Q: Query>(
    db: &Db,
    function: FunctionInput,
    asker: Option<Question>,
) -> Result<&Q::Output, Failure> {
    let question = db.question(function, ErasedQuery::of::<Q>());
    let _waiting = asker.map(|asker| Waiting::new(db, asker, question));
    if let Some(members) = asker.and_then(|asker| long_cycle(db, asker, question)) {
        for member in members {
            member.progress(db).lock().is_in_long_cycle = true;
        }
        return Err(Failure::Cycle);
    }
    let output: &dyn Any = match &with_stack(db, || answer(db, question)).0 {
        Ok(output) => &**output,
        Err(failure) => return Err(*failure),
    };
    Ok(output.downcast_ref().expect("a question's key names the type of its query"))
}

/// The members of the cycle that `asker` closes by waiting for `asked`, if it is long.
///
/// Salsa gives each member of a cycle the dependencies of all those after it, which takes quadratic
/// time and memory. So only short cycles are left to it. The members of a long one run again in
/// each revision instead.
fn long_cycle(db: &Db, asker: Question, asked: Question) -> Option<Vec<Question>> {
    const MAX_SHORT: usize = 64;
    let mut members = Vec::new();
    let mut next = asked;
    // The bound is for a chain that runs into a cycle of other questions.
    for _ in 0..db.longest_chain() {
        let after = next.progress(db).lock().waits_for?;
        members.push(next);
        if next == asker {
            return (members.len() > MAX_SHORT).then_some(members);
        }
        next = after;
    }
    None
}

/// Runs `work` with enough stack for the longest chain of users' queries.
///
/// A query that follows calls is as deep as the call graph. Running one could grow the stack as it
/// goes, but after an edit salsa checks a whole chain without leaving its own code. The space is
/// only reserved: it costs no memory until it is used.
pub(crate) fn with_stack<T>(db: &Db, work: impl FnOnce() -> T) -> T {
    const FOR_ONE_QUERY: usize = 256 << 10;
    const FOR_EACH_CHECK: usize = if cfg!(debug_assertions) { 8 << 10 } else { 2 << 10 };
    const MAX_CHECKS: usize = 200_000;
    let needed = FOR_ONE_QUERY + FOR_EACH_CHECK * db.longest_chain().min(MAX_CHECKS);
    stacker::maybe_grow(needed, 2 * needed, work)
}

pub(super) fn set_capacity(db: &mut Db, capacity: usize) {
    answer::set_lru_capacity(db, capacity);
}

pub(super) fn touch_placeholder(db: &Db) {
    let query = ErasedQuery { id: TypeId::of::<()>(), name: "", compute: |_| Box::new(()) };
    touch(db, db.question(db.placeholder(), query));
}

pub(super) fn touch(db: &Db, question: Question) {
    answer(db, question);
}
