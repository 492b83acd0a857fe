//! Queries of one's own.

use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use irdb_engine::Need;

use crate::engine::{Computed, Key, Rule};
use crate::error::{Failure, catch_failure};
use crate::queries::Db;
use crate::{Error, Function, FunctionId, HeapSize, Result, Snapshot};

/// A memoized fact about one function.
///
/// It is computed when first asked for, counts against the budget, is evicted like irdb's own
/// results, and runs again only when something that it read through its handles has changed. For
/// a fact that follows recursive calls, or has parameters, write a [`crate::Summary`].
///
/// ```
/// use irdb::{Callee, Database, Error, Function, Query};
///
/// /// The longest chain of calls below a function.
/// struct CallDepth;
///
/// impl Query for CallDepth {
///     type Output = usize;
///
///     fn compute(function: Function<'_>) -> usize {
///         let mut deepest = 0;
///         for instruction in function.instructions() {
///             if let Some(Callee::Defined(callee)) = instruction.callee() {
///                 deepest = deepest.max(1 + callee.get::<CallDepth>());
///             }
///         }
///         deepest
///     }
/// }
///
/// let mut db = Database::new();
/// let text = "define void @leaf() { ret void }
///             define void @outer() { call void @leaf() ret void }
///             define void @again() { call void @again() ret void }";
/// let file = db.add_text("example.ll", text)?;
/// let functions = db.read().functions(file)?;
/// assert_eq!(db.read().get::<CallDepth>(functions[1])?, 1);
/// assert!(matches!(db.read().get::<CallDepth>(functions[2]), Err(Error::Cycle)));
/// # Ok::<(), Error>(())
/// ```
pub trait Query: 'static {
    /// The result. If it runs again and gives an equal one, the queries that read it do not run again.
    ///
    /// To point at code, hold keys such as [`crate::InstructionKey`]. Positions work too, but make
    /// the query run again whenever its function moves.
    type Output: Clone + PartialEq + HeapSize + Send + Sync + 'static;

    /// Computes the result. It must depend on nothing but what it reaches from `function`.
    fn compute(function: Function<'_>) -> Self::Output;
}

impl Snapshot {
    /// A query's result for a function.
    ///
    /// This is [`crate::Error::Broken`] if the query walks a function that has no control-flow
    /// graph, and [`crate::Error::Cycle`] if it is part of a cycle of queries or reaches one.
    pub fn get<Q: Query>(&self, function: FunctionId) -> Result<Q::Output> {
        Ok(Arc::unwrap_or_clone(self.evaluate(&Run::<Q>::default(), function)?)?)
    }
}

impl<'db> Function<'db> {
    /// A query's result for this function. If that query fails, so does the whole request.
    pub fn get<Q: Query>(self) -> &'db Q::Output {
        self.try_get::<Q>().unwrap_or_else(|error| error.throw())
    }

    /// The same, but gives [`Error::Broken`] and [`Error::Cycle`] to the caller.
    ///
    /// A query cannot recover from a cycle, and fails even so. If it could, its result would depend
    /// on which member of the cycle was asked first.
    pub fn try_get<Q: Query>(self) -> Result<&'db Q::Output> {
        match self.db.pin(&Run::<Q>::default(), self.id()) {
            Err(Failure::Cycle) if self.db.is_in_query.get() => Error::Cycle.throw(),
            output => output.as_ref().map_err(|&failure| failure.into()),
        }
    }
}

/// A [`Query`] as the engine runs it.
struct Run<Q>(PhantomData<fn() -> Q>);

impl<Q> Default for Run<Q> {
    fn default() -> Self {
        Run(PhantomData)
    }
}

impl<Q> Clone for Run<Q> {
    fn clone(&self) -> Self {
        Run::default()
    }
}

impl<Q> Hash for Run<Q> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl<Q: Query> Rule for Run<Q> {
    type Subject = FunctionId;
    type Value = Result<Q::Output, Failure>;

    fn name(&self) -> &'static str {
        std::any::type_name::<Q>()
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Self::Value> {
        let run = |function: Function<'_>| {
            let outer = function.db.is_in_query.replace(true);
            let output = catch_unwind(AssertUnwindSafe(|| Q::compute(function)));
            function.db.is_in_query.set(outer);
            output.unwrap_or_else(|payload| resume_unwind(payload))
        };
        // Queries nest as deep as calls do, and each scratch database has a fixed cost.
        let output = catch_failure(|| match db.is_in_query.get() {
            true => run(db.handle(function)),
            false => db.with_function(function, run),
        });
        let heap_bytes = output.as_ref().map_or(0, HeapSize::heap_bytes);
        Computed::compared(output, heap_bytes)
    }
}
