//! Works out summaries from the bottom of the call graph up.
//!
//! A function in a cycle is analysed twice. The first round knows nothing of the cycle's members,
//! and the last knows what the first found. Any other function has only the last round. So what a
//! round needs never leads back to it, and no result depends on where the work began:
//!
//! ```text
//! main → a ⇄ b → leaf      last(main) needs last(a), which needs first(b), which needs last(leaf)
//! ```
//!
//! After an edit, a round whose function and inputs are as they were takes its earlier result. That
//! is how a change climbs only as far as summaries differ.

use std::sync::{Arc, OnceLock};

use irdb_analysis::control::Cfg;
use irdb_analysis::paths::{self, Analysis, Effects, Report};
use irdb_ir::{Body, Footprint, SymbolKey};
use rustc_hash::FxHashMap;
use salsa::Database as _;

use super::graph::Node;
use crate::budget::Kept;
use crate::queries::{self, Db, FunctionInput, Lifetime};
use crate::{FunctionId, Result};

/// A function with more callees is nearly always too large for a first round, and is not lowered to
/// make sure.
const MAX_SKETCHED_CALLEES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Round {
    First,
    Last,
}

/// A function's result in each [`Round`]. A thread that wants one under way waits for it.
pub(super) type Rounds = [OnceLock<Kept<Solution>>; 2];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Solution {
    pub effects: Option<Arc<Effects>>,
    /// `None` in place of an empty one.
    pub report: Option<Arc<Report>>,
}

impl Footprint for Solution {
    fn heap_bytes(&self) -> usize {
        shared_bytes(&self.effects) + shared_bytes(&self.report)
    }
}

fn shared_bytes<T: Footprint>(shared: &Option<Arc<T>>) -> usize {
    const COUNTS: usize = 2 * size_of::<usize>();
    shared.as_ref().map_or(0, |value| COUNTS + size_of::<T>() + value.heap_bytes())
}

impl From<Analysis> for Solution {
    fn from(Analysis { effects, report, .. }: Analysis) -> Self {
        let report = if report == Report::default() { None } else { Some(Arc::new(report)) };
        Solution { effects: effects.map(Arc::new), report }
    }
}

/// The summaries that a round was given, sorted by name.
pub(super) type Inputs = Box<[(SymbolKey, Arc<Effects>)]>;

/// A solution with all that it was made from.
#[derive(Clone)]
pub(super) struct Memo {
    shape: u128,
    inputs: Inputs,
    solution: Solution,
}

pub(super) type Memos = FxHashMap<(FunctionId, Round), Kept<Memo>>;

#[derive(Clone)]
struct Task {
    node: Arc<Kept<Node>>,
    round: Round,
}

impl Task {
    fn slot(&self) -> &OnceLock<Kept<Solution>> {
        &self.node.rounds[self.round as usize]
    }

    /// The tasks whose summaries it is given, each with the name that calls it.
    fn needs(&self, db: &Db) -> Vec<(SymbolKey, Task)> {
        let graph = db.world.tables.graph.read();
        let mut needs = Vec::new();
        for call in &self.node.calls {
            let node = Arc::clone(&graph.nodes[&call.callee]);
            if node.component != self.node.component {
                needs.push((call.name, Task { node, round: Round::Last }));
            } else if self.round == Round::Last {
                needs.push((call.name, Task { node, round: Round::First }));
            }
        }
        needs
    }
}

/// Analyses a function, and first whatever it needs that is not yet known.
pub(super) fn solve(db: &Db, root: FunctionInput) -> Result<Solution> {
    if db.world.ignores_callees {
        return Ok(analyse(db, root, root, &Inputs::default()).into());
    }
    solve_from(db, root, root.id(db))
}

/// The same, but keeps no body.
pub(super) fn solve_unkept(db: &Db, function: FunctionInput) -> Result<Solution> {
    solve_from(db, db.placeholder(), function.id(db))
}

fn solve_from(db: &Db, root: FunctionInput, goal: FunctionId) -> Result<Solution> {
    let goal = Task { node: db.world.node(goal)?, round: Round::Last };
    let mut pending = vec![goal.clone()];
    while let Some(task) = pending.pop() {
        if task.slot().get().is_some() {
            continue;
        }
        db.unwind_if_revision_cancelled();
        let mut inputs = Vec::new();
        let mut missing = Vec::new();
        for (name, need) in task.needs(db) {
            match need.slot().get() {
                Some(solution) => inputs.extend(Some(name).zip(solution.effects.clone())),
                None => missing.push(need),
            }
        }
        if missing.is_empty() {
            let function = db.function(task.node.function)?;
            let is_skipped =
                task.round == Round::First && task.node.calls.len() > MAX_SKETCHED_CALLEES;
            task.slot().get_or_init(|| {
                if is_skipped {
                    return Kept::default();
                }
                let solution = run(db, root, function, task.round, inputs.into());
                let heap_bytes = solution.heap_bytes();
                Kept::result(&db.world.totals, solution, heap_bytes)
            });
        } else {
            // Threads that need the same tasks start from different ends, and so seldom wait.
            let turn = rayon::current_thread_index().unwrap_or(0) * missing.len()
                / rayon::current_num_threads();
            missing.rotate_left(turn);
            pending.push(task);
            pending.append(&mut missing);
        }
    }
    Ok(goal.slot().get().map(|solution| Solution::clone(solution)).unwrap_or_default())
}

/// What a function's last round is given.
pub(super) fn inputs(db: &Db, function: FunctionInput) -> Result<Inputs> {
    if db.world.ignores_callees {
        return Ok(Inputs::default());
    }
    solve(db, function)?;
    let task = Task { node: db.world.node(function.id(db))?, round: Round::Last };
    let summary = |(name, need): (_, Task)| Some((name, need.slot().get()?.effects.clone()?));
    Ok(task.needs(db).into_iter().filter_map(summary).collect())
}

/// One round for one function, unless its earlier result still holds.
fn run(
    db: &Db,
    root: FunctionInput,
    function: FunctionInput,
    round: Round,
    inputs: Inputs,
) -> Solution {
    let work = || match round {
        Round::First => {
            db.observe("paths", function);
            let effects = paths::sketch(&queries::lower(db, function), &|name| find(&inputs, name));
            Solution { effects: effects.map(Arc::new), report: None }
        }
        Round::Last => analyse(db, root, function, &inputs).into(),
    };
    // A shape is not free, and only an edit would make use of it.
    if db.lifetime == Lifetime::Passing {
        return work();
    }
    let memos = &db.world.tables.memos;
    let key = (function.id(db), round);
    let shape = queries::shape(db, function);
    if let Some(memo) = memos.lock().get(&key)
        && memo.shape == shape
        && memo.inputs == inputs
    {
        return memo.solution.clone();
    }
    let solution = work();
    let heap_bytes = inputs.heap_bytes();
    let memo = Memo { shape, inputs, solution: solution.clone() };
    memos.lock().insert(key, Kept::entry(&db.world.totals, memo, heap_bytes));
    solution
}

/// Only the root's body is memoized: one question can reach every function, and nothing can be
/// evicted until it is answered.
pub(super) fn analyse(
    db: &Db,
    root: FunctionInput,
    function: FunctionInput,
    inputs: &Inputs,
) -> Analysis {
    let is_sound = |body: &Body| body.is_parsed() && body.problems.is_empty();
    let callees = |name| find(inputs, name);
    db.observe("paths", function);
    if function == root {
        let body = queries::body(db, function);
        if is_sound(body) {
            return paths::analyse(body, queries::cfg(db, function), &callees);
        }
    } else {
        let body = queries::lower(db, function);
        if is_sound(&body) {
            return paths::analyse(&body, &Cfg::new(&body), &callees);
        }
    }
    Analysis::default()
}

fn find(inputs: &Inputs, name: SymbolKey) -> Option<Arc<Effects>> {
    let nth = inputs.binary_search_by_key(&name, |&(name, _)| name).ok()?;
    Some(Arc::clone(&inputs[nth].1))
}
