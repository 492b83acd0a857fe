//! Follows the paths through one function, to summarize it and to find its memory errors.
//!
//! ```c
//! int lookup(int key, int *port) { if (key < 0) return -1; *port = 80; return 0; }
//! int user(int key) { int port; lookup(key, &port); return port > 1024; }
//! ```
//!
//! The summary of `lookup` has two outcomes: a negative result with nothing written, and zero with
//! four bytes written. In `user` the call splits the path in two, and one half reads `port`
//! uninitialized.
//!
//! One `interpreter` over one `domain` runs twice. The *dataflow pass* merges paths, and gives the
//! `summary` and the `checkers`' candidates. A *witness search* then follows single paths to each
//! candidate.
//!
//! Pointers are taken not to alias unless they were copied from one another. So a summary is likely
//! and not certain, and no rewrite relies on it.

mod checkers;
mod domain;
mod explore;
mod interpreter;
mod normalize;
mod report;
mod screen;
mod skim;
mod summary;
mod witness;

use std::sync::Arc;

pub use checkers::{Disposal, FieldAction, FieldUse};
pub use domain::{Bytes, Range, Resource};
use irdb_ir::{Body, InstId, Model, Op, SymbolKey, Traits};
pub use report::{Coverage, End, Ending, Fault, FaultKind, NullResult, Report, Site, Step};
pub use screen::is_plainly_sound;
pub use summary::{Action, Effects, Fact, FactSet, Node, Outcome, Source};

use self::interpreter::Interpreter;
use self::normalize::Normalized;
use crate::control::Cfg;

/// How many steps the dataflow pass may take, and how many the witness searches. A step is an
/// instruction, or an entry of a state that is merged. Unlike a limit on time, that gives the same
/// findings on each run.
fn budget(body: &Body) -> usize {
    /// Past this size a function is mostly an interpreter's loop, whose paths are beyond following.
    const LARGE: usize = 1200;
    let size = code_size(body);
    20_000 + 70 * size.min(LARGE) + 12 * size.saturating_sub(LARGE)
}

/// What is known of the rest of the program.
pub trait Program {
    /// The summary of the function that a call names.
    fn summary(&self, name: SymbolKey) -> Option<Arc<Effects>>;

    /// The model of the allocator or deallocator that a place in a global points to.
    fn hook(&self, global: SymbolKey, offset: i32) -> Option<Model>;

    /// The name and summary of each function that an indirect call may reach. It is empty unless all have one.
    fn targets(&self, call: InstId) -> Vec<(SymbolKey, Arc<Effects>)>;
}

/// All that is found out about one function.
#[derive(Debug, Default)]
pub struct Analysis {
    /// `None` if nothing is known, so that a call counts as one that leaves the program.
    pub effects: Option<Effects>,
    pub report: Report,
    /// Where each fact of the summary first comes about.
    pub sites: Vec<(Fact, Site)>,
    /// Each place that chooses a result, with that result.
    pub returns: Vec<(InstId, Range)>,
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
pub fn sketch(body: &Body, program: &dyn Program) -> Option<Effects> {
    const MAX_INSTRUCTIONS: usize = 400;
    if !can_follow(body) || code_size(body) > MAX_INSTRUCTIONS {
        return None;
    }
    follow(body, &Cfg::new(body), program, false).effects
}

pub fn analyse(body: &Body, cfg: &Cfg, program: &dyn Program) -> Analysis {
    follow(body, cfg, program, is_checked(body))
}

/// Debug records do not count, so that they cannot change a finding.
fn code_size(body: &Body) -> usize {
    body.insts.values().filter(|inst| !matches!(inst.op, Op::Debug(_))).count()
}

fn follow(body: &Body, cfg: &Cfg, program: &dyn Program, wants_faults: bool) -> Analysis {
    let mut analysis = Analysis::default();
    // `setjmp` has edges that the graph lacks.
    let returns_twice =
        |op| matches!(op, Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE));
    let has_all_edges = !body.insts.values().any(|inst| returns_twice(inst.op));
    let function =
        if can_follow(body) && has_all_edges { Normalized::new(body, cfg) } else { None };
    let Some(function) = function else {
        analysis.report.coverage =
            if has_all_edges { Coverage::Skipped } else { Coverage::ReturnsTwice };
        return analysis;
    };
    let budget = budget(body);
    let mut interpreter = Interpreter::new(body, cfg, &function, program, budget);
    let mut is_whole = explore::explore(&mut interpreter);
    if is_whole && !body.traits.contains(Traits::REPLACEABLE) {
        let (effects, sites) = interpreter.summarize();
        analysis.effects = Some(effects);
        analysis.sites = sites;
    }
    analysis.returns = std::mem::take(&mut interpreter.returns);
    analysis.endings = std::mem::take(&mut interpreter.endings);
    analysis.endings.sort_unstable();
    analysis.endings.dedup();
    if wants_faults {
        let report = &mut analysis.report;
        (report.field_uses, report.disposals) = interpreter.field_report(is_whole);
        report.wants_targets = interpreter.wants_targets;
        report.null_results = interpreter.null_results();
        if !is_whole {
            interpreter.skim(budget);
        }
        let candidates = interpreter.candidates();
        let has_seen_all;
        (report.faults, has_seen_all) = interpreter.confirm(candidates, budget);
        is_whole &= has_seen_all;
    }
    if !is_whole {
        analysis.report.coverage = Coverage::Partial;
    }
    analysis
}
