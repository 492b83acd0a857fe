//! The path analysis as a summary.
//!
//! It is too slow to iterate, so a function in a cycle of calls is analysed twice. The first round
//! knows nothing of the cycle's members, and the last knows what the first found. Any other function
//! has only the last round. So no round needs itself, and threads can share a large cycle:
//!
//! ```text
//! main → a ⇄ b → leaf      last(main) needs last(a), which needs first(b), which needs last(leaf)
//! ```
//!
//! Neither round follows indirect calls, since their targets take a pass over the whole program. A
//! function that hands an object of its own to one is analysed once more, in a round that does. That
//! needs only lower rounds, so it adds no cycle either.

use std::sync::Arc;

use irdb_analysis::paths::{self, Analysis, Effects, Node, Report};
use irdb_ir::{Footprint, InstId, Linkage, Meaning, Model, SymbolKey, Trust};
use serde::{Deserialize, Serialize};

use super::globals;
use crate::calls::{Callee, Calls, Component, Mentions, distinct};
use crate::engine::Input;
use crate::queries::Db;
use crate::summary::Summarize;
use crate::{Callees, Function, FunctionId, HeapSize, Summary, queries};

/// A function with more callees is nearly always too large for a first round, and is not lowered to
/// make sure.
const MAX_SKETCHED_CALLEES: usize = 12;

/// A call with more targets nearly always has one that may keep its arguments.
const MAX_TARGETS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Paths {
    First,
    Last,
    /// Follows indirect calls, also in the callees down to this depth.
    WithTargets {
        depth: u8,
    },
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
    const VERSION: u32 = 3;
    type Value = Solution;

    fn initial(&self) -> Solution {
        Solution::default()
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        if let Some(original) = self.original(function) {
            return vec![(original, Paths::Last)];
        }
        self.called(function)
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Solution>) -> Solution {
        if let Some(original) = self.original(function) {
            // A callee's report is not among what a caller depends on.
            function.db.depend(function.db.key(&Summarize(Paths::Last), original));
            return callees.get(original).cloned().unwrap_or_default();
        }
        if is_modelled_copy(function.db, function.id()) {
            function.db.depend(Input::Text(function.id()));
            return Solution::default();
        }
        // A program's `die` often calls much, and leads back to the allocator that calls it.
        if *self == Paths::First && !function.db.pin(&Mentions, function.id()).may_return {
            return Solution { effects: Some(Arc::default()), report: None };
        }
        if self.skips(function) {
            return Solution::default();
        }
        if *self == Paths::First {
            let body = queries::body(function.db, function.input);
            let effects = paths::sketch(body, &Surroundings::new(function, *self, callees));
            return Solution { effects: effects.map(Arc::new), report: None };
        }
        let Analysis { effects, report, .. } = analyse(function, *self, callees);
        let report = if report == Report::default() { None } else { Some(Arc::new(report)) };
        Solution { effects: effects.map(Arc::new), report }
    }

    fn interface(value: &Solution) -> impl Serialize {
        &value.effects
    }
}

impl Paths {
    /// The round that a function's findings come from.
    pub fn of(function: Function<'_>) -> Paths {
        let report = &function.summary(&Paths::Last).report;
        if report.as_ref().is_some_and(|it| it.wants_targets) && !function.db.world.ignores_callees
        {
            return Paths::WithTargets { depth: 2 };
        }
        Paths::Last
    }

    /// The round that this one takes a callee's summary from, unless the callee leads back.
    pub fn below(self, db: &Db, callee: FunctionId) -> Paths {
        if let Paths::WithTargets { depth: depth @ 1.. } = self
            && let Ok(Solution { effects: Some(effects), .. }) =
                &*db.fetch(&Summarize(Paths::Last), callee)
            && effects.behaviour.passes_to_indirect_call
        {
            return Paths::WithTargets { depth: depth - 1 };
        }
        Paths::Last
    }

    /// The summaries that the analysis of a function's own body is given.
    pub fn called(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let called = mentioned_callees(function);
        if let Paths::WithTargets { .. } = self {
            let direct = called.iter().map(|it| it.1);
            let indirect = followed_calls(function).into_iter().flat_map(|it| it.1);
            let callees = distinct(direct.chain(indirect)).into_iter();
            return callees.map(|callee| (callee, self.below(function.db, callee))).collect();
        }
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

    /// Another copy of an inline function, whose summary serves for this one.
    fn original(self, function: Function<'_>) -> Option<FunctionId> {
        if self == Paths::Last { function.db.original_of(function.id()) } else { None }
    }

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

/// The indirect calls whose targets are few, and all in the program.
pub(super) fn followed_calls(function: Function<'_>) -> Vec<(InstId, Vec<FunctionId>)> {
    let db = function.db;
    let defined = |&target: &Callee| match target {
        Callee::Defined(id) if db.file(id.file).stated_model(db.symbol_key(target)).is_none() => {
            Some(id)
        }
        _ => None,
    };
    let mut calls = Vec::new();
    for site in &db.pin(&Calls::All, function.id()).0 {
        if site.is_indirect
            && site.targets().len() <= MAX_TARGETS
            && let Some(targets) = site.targets().iter().map(defined).collect()
        {
            calls.push((site.inst, targets));
        }
    }
    calls
}

/// Whether a function is a header's inline copy of one that has a model, as `getline` is with `-O2`.
/// The answer depends only on the function's own text.
fn is_modelled_copy(db: &Db, function: FunctionId) -> bool {
    match db.entry(function).1.function().map(|symbol| &symbol.meaning) {
        Some(Meaning::Function { name, linkage: Linkage::AvailableExternally, .. }) => {
            irdb_models::row(name.as_bytes()).is_some_and(|model| model.trust != Trust::Guessed)
        }
        _ => false,
    }
}

/// What the analysis of one function is told of the others.
struct Surroundings<'a, 'c> {
    function: Function<'a>,
    callees: &'a Callees<'c, Solution>,
    /// In text order.
    indirect_calls: Vec<(InstId, Vec<FunctionId>)>,
}

impl<'a, 'c> Surroundings<'a, 'c> {
    fn new(function: Function<'a>, round: Paths, callees: &'a Callees<'c, Solution>) -> Self {
        let has_targets = matches!(round, Paths::WithTargets { .. });
        let indirect_calls = if has_targets { followed_calls(function) } else { Vec::new() };
        Surroundings { function, callees, indirect_calls }
    }

    /// A callee's summary, in which another file's statics are told from this one's.
    fn effects(&self, callee: FunctionId) -> Option<Arc<Effects>> {
        let mut effects = self.callees.get(callee)?.effects.clone()?;
        let db = self.function.db;
        if callee.file == self.function.id().file {
            return Some(effects);
        }
        for nth in 0..effects.nodes.len() {
            if let Node::Global(key) = effects.nodes[nth]
                && globals::is_static(db, callee.file, key)
            {
                let key = key.qualified(*db.fetch(&globals::FileTag, callee.file));
                Arc::make_mut(&mut effects).nodes[nth] = Node::Global(key);
            }
        }
        Some(effects)
    }
}

impl paths::Program for Surroundings<'_, '_> {
    fn summary(&self, name: SymbolKey) -> Option<Arc<Effects>> {
        let called = mentioned_callees(self.function);
        self.effects(called[called.binary_search_by_key(&name, |it| it.0).ok()?].1)
    }

    fn targets(&self, call: InstId) -> Vec<(SymbolKey, Arc<Effects>)> {
        let Ok(nth) = self.indirect_calls.binary_search_by_key(&call, |it| it.0) else {
            return Vec::new();
        };
        let summary =
            |&id| Some((self.function.db.symbol_key(Callee::Defined(id)), self.effects(id)?));
        self.indirect_calls[nth].1.iter().map(summary).collect::<Option<_>>().unwrap_or_default()
    }

    fn hook(&self, global: SymbolKey, offset: i32) -> Option<Model> {
        globals::hook(self.function.db, self.function.id().file, global, offset)
    }
}

pub(super) fn analyse(
    function: Function<'_>,
    round: Paths,
    callees: &Callees<'_, Solution>,
) -> Analysis {
    let body = queries::body(function.db, function.input);
    if !body.is_parsed() || !body.problems.is_empty() {
        return Analysis::default();
    }
    paths::analyse(body, function.cfg(), &Surroundings::new(function, round, callees))
}
