//! The costs of a whole program: with the calls that lead to an allocation, charged to the user's own
//! lines, and weighed by how often they run.
//!
//! ```
//! use irdb::ranking::{CostOptions, Selection};
//!
//! let mut db = irdb::Database::new();
//! let text = "
//!     declare ptr @strdup(ptr)
//!     define ptr @copy(ptr %s) { %p = call ptr @strdup(ptr %s) ret ptr %p }
//!     define void @twice(ptr %s) { call ptr @copy(ptr %s) call ptr @copy(ptr %s) ret void }";
//! let file = db.add_text("example.ll", text)?;
//! let reader = db.read();
//! let costs = reader.program_costs(&[file], &CostOptions::default())?;
//!
//! let twice = reader.functions(file)?[1];
//! assert_eq!(costs.charges(&reader, twice)?[0].via, ["copy", "strdup"]);
//!
//! let top = costs.top(&reader, &Selection::default())?;
//! assert_eq!((top.rows[0].function.as_str(), top.rows[0].runs), ("copy", 2.0));
//! # Ok::<(), irdb::Error>(())
//! ```

mod allocation_flames;
mod charges;
mod flames;
mod gather;
mod rows;
mod top;
mod wording;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

pub use irdb_costs::exclusions::{BadPattern, Exclusions};
use irdb_costs::graph::{Callee, Graph, Vertex};
use irdb_costs::heap::Heap;
use irdb_costs::paths::resolved;
pub use irdb_costs::profile::Profile;
use irdb_costs::runs::Runs;
pub use irdb_costs::runs::RunsBasis;
use irdb_costs::scope::{self, Owner};
pub use irdb_costs::scope::{Scope, is_toolchain};

pub use self::charges::{ASSUMED_BYTES, Charge};
pub use self::flames::{Branch, FlameNode, Flames};
pub use self::rows::CostRow;
pub use self::top::{Measure, Selection, Top};
use crate::calls::Local;
use crate::facts::CostKind;
use crate::queries::World;
use crate::{Error, FileId, FunctionId, Result, Retention, Snapshot};

/// What [`Snapshot::program_costs`] is told.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CostOptions {
    /// Whose lines the costs are charged to.
    pub scope: Scope,
    /// Files that have no costs, whatever the scope.
    pub exclusions: Exclusions,
    /// Functions that allocate, though irdb cannot see how. Each is a symbol, or a demangled name
    /// without its parameters.
    pub allocators: Vec<String>,
    /// Whether calls are followed to the places that can panic, in place of those that allocate.
    pub panics: bool,
    /// Where runs come from. Without it they come from the IR's entry counts, or are estimated.
    pub profile: Option<Profile>,
}

/// The costs of some files as they were when it was made. After an edit, make a new one.
pub struct ProgramCosts {
    graph: Graph,
    owner: Owner,
    /// What calls are followed to: allocations or panics.
    followed: CostKind,
    heap: Heap,
    runs: Runs,
}

impl fmt::Debug for ProgramCosts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("ProgramCosts").field("basis", &self.basis()).finish_non_exhaustive()
    }
}

impl Snapshot {
    /// Follows the calls among some files, which are usually one [program](crate::Database::link).
    ///
    /// This lowers each function that has changed since the last time, on rayon's current pool. So
    /// do not call it from a job of a sweep, or from within [`Snapshot::inspect`].
    pub fn program_costs(&self, files: &[FileId], options: &CostOptions) -> Result<ProgramCosts> {
        let world = &self.db.world;
        self.with_workers(|workers| {
            let pool = self.scratch_pool(Retention::Keep, workers);
            let graph = gather::graph(&world.store, files, pool)?;
            let owner =
                Owner::new(&options.scope, &options.exclusions, &world.store, files, workers)?;
            let heap = gather::heap(&world.store, &graph, &owner, options, pool)?;
            let runs = Runs::new(&world.store, &graph, &heap, options.profile.as_ref(), workers)?;
            let followed = if options.panics { CostKind::Panic } else { CostKind::Heap };
            Ok(ProgramCosts { graph, owner, followed, heap, runs })
        })
    }

    /// Does one function's share of [`Snapshot::program_costs`] ahead of time, as a job of a sweep can.
    pub fn prepare_costs(&self, function: FunctionId) -> Result<()> {
        self.evaluate(&Local, function).map(drop)
    }
}

/// The calls from one function to another.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallCount {
    /// The function that is called, directly or through a pointer.
    pub callee: FunctionId,
    /// How often, in the whole program.
    pub runs: f64,
}

impl ProgramCosts {
    /// Where the numbers of runs come from.
    pub fn basis(&self) -> RunsBasis {
        self.runs.basis
    }

    /// The functions, by the name of their file and then in text order. A log gives the last dump of each.
    pub fn functions(&self) -> &[FunctionId] {
        self.graph().functions.values()
    }

    /// How often a function is called in the whole program.
    pub fn runs(&self, function: FunctionId) -> Result<f64> {
        Ok(self.runs.entries[self.vertex(function)?])
    }

    /// The allocations for each call of a function, with those of its callees. Those that are
    /// charged to a line in the [`Scope`] are left out.
    pub fn allocations_per_call(&self, function: FunctionId) -> Result<f64> {
        Ok(self.runs.rates[self.vertex(function)?])
    }

    /// The functions of the program that one calls, each once, in the order of [`ProgramCosts::functions`].
    pub fn callees(&self, function: FunctionId) -> Result<Vec<CallCount>> {
        let graph = self.graph();
        let mut runs = BTreeMap::<Vertex, f64>::new();
        for link in graph.outgoing[self.vertex(function)?].iter() {
            if let Callee::Defined(callee) = graph.edges[link].callee {
                *runs.entry(callee).or_default() += self.runs.calls[link];
            }
        }
        let count = |(callee, runs)| CallCount { callee: graph.functions[callee], runs };
        Ok(runs.into_iter().map(count).collect())
    }

    /// Whether a source file is the user's: under the folder of the [`Scope`] or, if it has none, no
    /// part of a toolchain. An excluded one is not.
    pub fn is_own_source(&self, path: &Path) -> bool {
        match &self.owner.scope {
            _ if self.owner.exclusions.matches(path) => false,
            Scope::Under(folder) => resolved(path).starts_with(folder),
            _ => !scope::is_toolchain(path),
        }
    }

    fn graph(&self) -> &Graph {
        &self.graph
    }

    fn vertex(&self, function: FunctionId) -> Result<Vertex> {
        self.graph().vertices.get(&function).copied().ok_or(Error::Stale)
    }

    /// The same, if the function's text is still what it was.
    fn current_vertex(&self, world: &World, function: FunctionId) -> Result<Vertex> {
        let vertex = self.vertex(function)?;
        let hash =
            world.store.unpinned(function.file)?.segments.get(function.segment).map(|it| it.hash);
        if hash == Some(self.graph.text_hashes[vertex]) { Ok(vertex) } else { Err(Error::Stale) }
    }
}
