//! Queries of one's own.

use crate::queries::custom;
use crate::{Function, FunctionId, HeapSize, Result, Snapshot};

/// A memoized fact about one function.
///
/// It is computed when first asked for, counts against the budget, is evicted like irdb's own
/// results, and runs again only when something that it read through its handles has changed. The
/// exception is a cycle of more than 64 queries, whose members run again after any edit or eviction.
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
        self.ask(function, |view| Ok(custom::get::<Q>(view.db, view.function, None)?.clone()))
    }
}
