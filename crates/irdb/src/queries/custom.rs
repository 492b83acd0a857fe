//! Runs users' queries. Salsa must know every query at compile time, so they all share one, whose
//! key says which to run and whose result is boxed.

use std::any::{Any, TypeId, type_name};

use irdb_ir::Footprint;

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
    let output = catch_failure(|| (query.compute)(Function::in_query(db, function)));
    Held::new(&db.meter, Evictable::Custom.account(), Answer(output))
}

fn in_cycle(queries: &dyn Queries, _: salsa::Id, _: Question) -> Held<Answer> {
    Held::new(&queries.db().meter, Evictable::Custom.account(), Answer(Err(Failure::Cycle)))
}

pub(crate) fn get<Q: Query>(db: &Db, function: FunctionInput) -> Result<&Q::Output, Failure> {
    let question = db.question(function, ErasedQuery::of::<Q>());
    let output: &dyn Any = match &with_stack(db, || answer(db, question)).0 {
        Ok(output) => &**output,
        Err(failure) => return Err(*failure),
    };
    Ok(output.downcast_ref().expect("a question's key names the type of its query"))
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
    answer(db, db.question(db.placeholder(), query));
}
