//! Looks for one path that shows each candidate, since merging can invent paths.

use std::hash::{Hash, Hasher};

use irdb_ir::{BlockId, InstId, Table};
use rustc_hash::FxHasher;

use super::domain::{State, Status, Term, Value};
use super::explore::explore;
use super::interpreter::Interpreter;
use super::report::{Fault, FaultKind, Site, Step};

/// How many paths a search follows side by side. Most witnesses need only the first.
const WIDTHS: [usize; 3] = [1, 6, 48];

/// The candidates that one search is for: those with the same cause.
pub(super) struct Goal {
    pub candidates: Vec<Fault>,
    pub width: usize,
    /// The blocks that lead to a candidate's site.
    leads_to_site: Table<BlockId, bool>,
    leads_to_cause: Table<BlockId, bool>,
    pub found: Option<Fault>,
}

impl Goal {
    pub fn cause(&self) -> InstId {
        self.candidates[0].cause()
    }

    pub fn kind(&self) -> FaultKind {
        self.candidates[0].kind
    }
}

impl Interpreter<'_> {
    /// The candidates that have a witness, and the doubtful ones that are worth a note. One mistake
    /// gives one fault. Also returns whether the budget was enough to look at all of them.
    pub fn confirm(&mut self, mut candidates: Vec<Fault>, budget: usize) -> (Vec<Fault>, bool) {
        let key = |fault: &Fault| (fault.kind.family(), fault.cause());
        candidates.sort_by_key(|fault| (key(fault), fault.site.inst));
        let groups = candidates.chunk_by(|one, other| key(one) == key(other));
        // Each with the steps of its last search.
        let mut open: Vec<(&[Fault], usize)> = groups.map(|group| (group, 0)).collect();
        let mut faults = Vec::new();
        let mut has_seen_all = true;
        let is_blurred = |this: &Self, group: &[Fault]| group.iter().all(|it| this.is_blurred(it));
        open.sort_by_key(|(group, _)| is_blurred(self, group));
        let start = self.steps;
        for width in WIDTHS {
            open.retain_mut(|(group, cost)| {
                let is_blurred = is_blurred(self, group);
                self.max_steps = start + if is_blurred { budget / 2 } else { 2 * budget };
                // Half a search finds nothing, and a wider one takes several times as long.
                if self.steps + 3 * *cost >= self.max_steps {
                    has_seen_all &= width > 1 || is_blurred;
                    return true;
                }
                if width > WIDTHS[1] && is_blurred {
                    return true;
                }
                let start = self.steps;
                let (found, is_exhaustive) = self.search(group, width);
                *cost = self.steps - start;
                let is_open = found.is_none() && !is_exhaustive;
                faults.extend(found);
                is_open
            });
        }
        faults.extend(open.into_iter().filter_map(|(group, _)| self.without_witness(group)));
        faults.sort_by_key(|fault| fault.site.inst);
        (faults, has_seen_all)
    }

    fn search(&mut self, candidates: &[Fault], width: usize) -> (Option<Fault>, bool) {
        self.goal = Some(Goal {
            candidates: candidates.to_vec(),
            width,
            leads_to_site: self.blocks_before(candidates.iter().map(|it| it.site.inst)),
            leads_to_cause: self.blocks_before([candidates[0].cause()].into_iter()),
            found: None,
        });
        self.steps += self.body.blocks.len() / 4;
        self.has_dropped_paths = false;
        let is_exhaustive = explore(self) && !self.has_dropped_paths;
        (self.goal.take().and_then(|goal| goal.found), is_exhaustive)
    }

    /// The blocks that hold one of these instructions, or lead to one.
    pub fn blocks_before(&self, insts: impl Iterator<Item = InstId>) -> Table<BlockId, bool> {
        let mut is_before = Table::filled(self.body.blocks.len(), false);
        let mut pending: Vec<_> = insts.map(|inst| self.body[inst].block).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut is_before[block], true) {
                pending.extend(&self.cfg.predecessors[block]);
            }
        }
        is_before
    }

    /// What is still said of candidates that a search has neither shown nor ruled out.
    fn without_witness(&self, group: &[Fault]) -> Option<Fault> {
        for candidate in group {
            match candidate.kind {
                FaultKind::SometimesUninit
                    if self.is_slot(candidate.cause()) && !self.is_blurred(candidate) =>
                {
                    return Some(candidate.clone());
                }
                // Each path to the use passes the `free`, so it does not matter which is taken.
                FaultKind::UseAfterFree | FaultKind::DoubleFree
                    if candidate.site.inner.is_none()
                        && self.is_plain_free(candidate.cause())
                        && self.cfg.precedes(self.body, candidate.cause(), candidate.site.inst) =>
                {
                    let free = Step::Ends(Site { inst: candidate.cause(), inner: None });
                    return Some(Fault { path: Some(vec![free]), ..candidate.clone() });
                }
                _ => {}
            }
        }
        None
    }

    /// Whether a path can still show the fault.
    pub fn may_reach(&self, goal: &Goal, block: BlockId, state: &State) -> bool {
        let cause = goal.cause();
        if goal.kind().is_leak() {
            // The site is the allocation, and from there the path goes on to a return.
            return goal.leads_to_site[block]
                || state.objects.iter().any(|it| self.lost_at(it) == Some(cause));
        }
        let slot = self.body.result(cause).and_then(|address| self.function.slot(address));
        // What is loaded is reported at the load, once a later instruction depends on it.
        let holds_garbage =
            || self.function.live_variables(block).any(|it| self.is_garbage(state.variables[it]));
        if goal.kind() == FaultKind::SometimesUninit && holds_garbage() {
            return true;
        }
        goal.leads_to_site[block]
            && match (goal.kind().family(), slot) {
                _ if goal.leads_to_cause[block] => true,
                (FaultKind::SometimesUninit, Some(slot)) => {
                    state.variables[slot] == Value::UNINIT
                        || !self.function.is_live(block, slot)
                        || self.function.is_in_loop[block]
                }
                (FaultKind::UseAfterFree | FaultKind::NullDereference, _) => {
                    state.objects.iter().any(|object| object.at == cause)
                }
                _ => true,
            }
    }

    /// A hash of what has become of the objects that a search is about.
    pub fn progress(&self, goal: &Goal, block: BlockId, state: &State) -> u64 {
        let mut hasher = FxHasher::default();
        let cause = goal.cause();
        let is_followed = |value: Value| {
            let info = &self.terms[value.term];
            match info.term {
                Term::Garbage { object, .. } => object == cause,
                Term::Stack(_) | Term::New { .. } => {
                    Some(info.origin) == goal.candidates[0].allocation
                }
                _ => false,
            }
        };
        for object in &state.objects {
            if object.at == cause || is_followed(Value::of(object.term)) {
                (object.status, self.terms.is_marked(object.term)).hash(&mut hasher);
            }
        }
        for variable in self.function.live_variables(block) {
            let value = state.variables[variable];
            let is_uninit =
                value == Value::UNINIT && self.function.variables[variable].definition == cause;
            let is_marked = |it: super::domain::Object| {
                it.at == cause && it.status.intersects(Status::FREED | Status::NULL)
            };
            if is_uninit || is_followed(value) || state.object(value.term).is_some_and(is_marked) {
                variable.hash(&mut hasher);
            }
        }
        for cell in &state.cells {
            if is_followed(cell.value)
                || goal.kind() == FaultKind::SometimesUninit && is_followed(Value::of(cell.object))
            {
                cell.bytes.hash(&mut hasher);
            }
        }
        self.hash_selectors(block, state).hash(&mut hasher);
        hasher.finish()
    }
}
