//! The path analysis as a summary.
//!
//! It is too slow to iterate, so a function in a cycle of calls is analysed twice. The first round
//! knows nothing of the cycle's members, and the last knows what the first found. Any other function
//! has only the last round. So no round needs itself, and threads can share a large cycle:
//!
//! ```text
//! main → a ⇄ b → leaf      last(main) needs last(a), which needs first(b), which needs last(leaf)
//! ```

use std::sync::Arc;

use irdb_analysis::paths::{self, Analysis, Effects, Node, Report};
use irdb_ir::{Footprint, Model, SymbolKey};
use serde::{Deserialize, Serialize};

use super::globals;
use crate::calls::{Component, Mentions};
use crate::{Callees, FileId, Function, FunctionId, HeapSize, Summary, queries};

/// A function with more callees is nearly always too large for a first round, and is not lowered to
/// make sure.
const MAX_SKETCHED_CALLEES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Paths {
    First,
    Last,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Solution {
    pub effects: Option<Arc<Effects>>,
    /// `None` in place of an empty one.
    pub report: Option<Arc<Report>>,
}

impl HeapSize for Solution {
    fn heap_bytes(&self) -> usize {
        shared_bytes(&self.effects) + shared_bytes(&self.report)
    }
}

fn shared_bytes<T: Footprint>(shared: &Option<Arc<T>>) -> usize {
    const COUNTS: usize = 2 * size_of::<usize>();
    shared.as_ref().map_or(0, |value| COUNTS + size_of::<T>() + value.heap_bytes())
}

impl Summary for Paths {
    const NAME: &'static str = "paths";
    const VERSION: u32 = 2;
    type Value = Solution;

    fn initial(&self) -> Solution {
        Solution::default()
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let called = mentioned_callees(function);
        if called.is_empty() || self.skips(function) {
            return Vec::new();
        }
        let recursive = &function.summary(&Component).recursive;
        let mut callees = Vec::with_capacity(called.len());
        for (nth, &(_, callee)) in called.iter().enumerate() {
            if recursive.binary_search(&nth).is_err() {
                callees.push((callee, Paths::Last));
            } else if *self == Paths::Last {
                callees.push((callee, Paths::First));
            }
        }
        callees
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Solution>) -> Solution {
        if self.skips(function) {
            return Solution::default();
        }
        if *self == Paths::First {
            let body = queries::body(function.db, function.input);
            let effects = paths::sketch(body, &Surroundings::new(function, callees));
            return Solution { effects: effects.map(Arc::new), report: None };
        }
        let Analysis { effects, report, .. } = analyse(function, callees);
        let report = if report == Report::default() { None } else { Some(Arc::new(report)) };
        Solution { effects: effects.map(Arc::new), report }
    }

    fn interface(value: &Solution) -> impl Serialize {
        &value.effects
    }
}

impl Paths {
    fn skips(self, function: Function<'_>) -> bool {
        self == Paths::First && mentioned_callees(function).len() > MAX_SKETCHED_CALLEES
    }
}

fn mentioned_callees(function: Function<'_>) -> &[(SymbolKey, FunctionId)] {
    if function.db.world.ignores_callees {
        return &[];
    }
    &function.db.pin(&Mentions, function.id()).callees
}

/// What the analysis of one function is told of the others.
struct Surroundings<'db> {
    function: Function<'db>,
    /// Sorted by the names that the function calls them by.
    summaries: Vec<(SymbolKey, FileId, Arc<Effects>)>,
}

impl<'db> Surroundings<'db> {
    fn new(function: Function<'db>, callees: &Callees<'_, Solution>) -> Self {
        let mut summaries = Vec::new();
        for &(name, callee) in mentioned_callees(function) {
            let effects = callees.get(callee).and_then(|it| it.effects.clone());
            summaries.extend(effects.map(|effects| (name, callee.file, effects)));
        }
        Surroundings { function, summaries }
    }
}

impl paths::Program for Surroundings<'_> {
    fn summary(&self, name: SymbolKey) -> Option<Arc<Effects>> {
        let nth = self.summaries.binary_search_by_key(&name, |it| it.0).ok()?;
        let (_, file, effects) = &self.summaries[nth];
        let mut effects = Arc::clone(effects);
        let db = self.function.db;
        for nth in (0..effects.nodes.len()).filter(|_| *file != self.function.id().file) {
            if let Node::Global(key) = effects.nodes[nth]
                && globals::is_static(db, *file, key)
            {
                let key = key.qualified(db.world.store.file_tag(*file));
                Arc::make_mut(&mut effects).nodes[nth] = Node::Global(key);
            }
        }
        Some(effects)
    }

    fn hook(&self, global: SymbolKey, offset: i32) -> Option<Model> {
        globals::hook(self.function.db, self.function.id().file, global, offset)
    }
}

pub(super) fn analyse(function: Function<'_>, callees: &Callees<'_, Solution>) -> Analysis {
    let body = queries::body(function.db, function.input);
    if !body.is_parsed() || !body.problems.is_empty() {
        return Analysis::default();
    }
    paths::analyse(body, function.cfg(), &Surroundings::new(function, callees))
}
