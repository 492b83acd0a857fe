//! Follows the paths through one function, to summarize it and to find its errors of memory.
//!
//! ```c
//! int lookup(int key, int *port) { if (key < 0) return -1; *port = 80; return 0; }
//! int user(int key) { int port; lookup(key, &port); return port > 1024; }
//! ```
//!
//! The summary of `lookup` has two outcomes: a negative result with nothing written, and zero with
//! four bytes written. In `user` the call splits the path in two, and one half reads `port` unset.
//!
//! There are two passes over the same interpreter.
//!
//! 1. The *survey* covers every path. Where paths meet, it merges those whose objects are in the same
//!    state, and keeps the others apart with what their branches have shown (property simulation:
//!    Das, Lerner and Seigle, 2002). It gives the summary, and the suspects.
//! 2. The *search* runs only if there are suspects. It merges nothing, so each of its states stands
//!    for one path, and it drops states when there are too many. A suspect that it reaches is a fault
//!    with a path. One that it does not reach is cleared if nothing was dropped, and else doubtful.
//!
//! Pointers are taken not to alias unless they were copied from one another. So a summary is likely
//! and not certain, and no rewrite relies on it.

mod arithmetic;
mod calls;
mod conditions;
mod effects;
mod explore;
mod facts;
mod fields;
mod getters;
mod heap;
mod join;
mod library;
mod likely;
mod machine;
mod memory;
mod range;
mod report;
mod screen;
mod spares;
mod state;
mod summarize;
mod variables;

use std::sync::Arc;

pub use effects::{
    Action, Bytes, Effects, Fact, FactSet, Novelty, Origin, Outcome, Path, Store, Target, Yield,
};
pub use fields::{Disposal, OwningField};
use irdb_ir::{Body, Op, SymbolKey, Traits};
pub use range::Range;
pub use report::{End, Ending, Fault, FaultKind, Report, Site, Step};
pub use screen::is_plainly_sound;

use self::explore::{Mode, explore};
use self::machine::Machine;
use self::variables::Variables;
use crate::control::Cfg;

/// The summary of each function that a call may name, where there is one.
pub type Callees<'a> = &'a dyn Fn(SymbolKey) -> Option<Arc<Effects>>;

/// All that is found out about one function.
#[derive(Debug, Default)]
pub struct Analysis {
    /// `None` if nothing is known, so that a call counts as one that leaves the program.
    pub effects: Option<Effects>,
    pub report: Report,
    /// Where each fact of the summary first comes about.
    pub sites: Vec<(Fact, Site)>,
    /// What becomes of each heap object, sorted.
    pub endings: Vec<Ending>,
}

/// Whether a function's paths are followed for findings.
pub fn is_checked(body: &Body) -> bool {
    can_follow(body) && !body.traits.contains(Traits::MEMORY_SAFE)
}

fn can_follow(body: &Body) -> bool {
    body.is_parsed() && body.problems.is_empty() && body.machine.is_complete
}

/// Only the summary, for the first round of a cycle of calls. A large function gets none: it costs
/// the most, and would say the least.
pub fn sketch(body: &Body, callees: Callees<'_>) -> Option<Effects> {
    const MAX_INSTRUCTIONS: usize = 400;
    if !can_follow(body) || body.insts.len() > MAX_INSTRUCTIONS {
        return None;
    }
    follow(body, &Cfg::new(body), callees, false).effects
}

pub fn analyse(body: &Body, cfg: &Cfg, callees: Callees<'_>) -> Analysis {
    follow(body, cfg, callees, is_checked(body))
}

fn follow(body: &Body, cfg: &Cfg, callees: Callees<'_>, wants_faults: bool) -> Analysis {
    // `setjmp` has edges that the graph lacks.
    let returns_twice =
        |op| matches!(op, Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE));
    let has_all_edges = !body.insts.values().any(|inst| returns_twice(inst.op));
    let variables =
        if can_follow(body) && has_all_edges { Variables::new(body, cfg) } else { None };
    let Some(variables) = variables else {
        return Analysis {
            report: Report { is_skipped: true, ..Report::default() },
            ..Analysis::default()
        };
    };
    let mut survey = Machine::new(body, &variables, callees, Mode::Survey);
    let is_complete = explore(&mut survey, cfg).is_complete;

    let mut report = Report::default();
    if wants_faults && survey.findings.sift() {
        let mut search = Machine::new(body, &variables, callees, Mode::Search);
        search.goals = survey.findings.places();
        let is_exhaustive = explore(&mut search, cfg).is_complete;
        let precedes = |one, other| cfg.precedes(body, one, other);
        report.faults =
            survey.findings.confirm(&search.findings, is_complete, is_exhaustive, precedes);
    }
    let mut effects = None;
    if is_complete && !body.traits.contains(Traits::REPLACEABLE) {
        let summary = survey.summary();
        report.disposals = survey.disposals(&summary, cfg);
        effects = Some(summary);
    }
    if wants_faults {
        report.owners = survey.fields.into_owners();
    }
    survey.endings.sort_unstable();
    survey.endings.dedup();
    Analysis { effects, report, sites: survey.facts.into_sites(), endings: survey.endings }
}
