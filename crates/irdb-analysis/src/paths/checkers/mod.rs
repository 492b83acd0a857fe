//! The checkers, one in each file. The interpreter tells them what a path does, and they report.
//!
//! In the dataflow pass a report is a candidate. In a witness search it confirms one.

mod dangling_pointer;
mod double_free;
mod leak;
mod null_dereference;
mod owning_fields;
mod uninit_read;
mod use_after_free;

use irdb_ir::{Body, InstId, Table};
pub use owning_fields::{Disposal, FieldAction, FieldUse};
use rustc_hash::FxHashMap;

use super::domain::{Resource, State, Term, TermId, Traits};
use super::interpreter::{Interpreter, TrailStep};
use super::report::{Fault, FaultKind, Step};

/// A long path is kept from this many choices before its end.
const MAX_CHOICES: usize = 8;

pub(super) struct Checkers {
    /// The first of each kind and cause at each instruction.
    candidates: FxHashMap<(InstId, FaultKind, InstId), Fault>,
    /// The loads and calls that found what they read written, on some path.
    found_written: Table<InstId, bool>,
    /// The sites of the candidates that are more than the result of a merge.
    is_sharp: Table<InstId, bool>,
    /// The allocations of the arrays that are written at some index.
    is_filled_by_element: Table<InstId, bool>,
    nulls: null_dereference::Nulls,
    fields: owning_fields::Fields,
}

impl Checkers {
    pub fn new(body: &Body) -> Self {
        Checkers {
            candidates: FxHashMap::default(),
            found_written: Table::filled(body.insts.len(), false),
            is_sharp: Table::filled(body.insts.len(), false),
            is_filled_by_element: Table::filled(body.insts.len(), false),
            nulls: null_dereference::Nulls::new(body),
            fields: owning_fields::Fields::default(),
        }
    }
}

impl Interpreter<'_> {
    /// A fault at the running instruction.
    fn fault(&self, kind: FaultKind) -> Fault {
        Fault {
            kind,
            site: self.site,
            allocation: None,
            resource: Resource::Memory,
            other: None,
            path: None,
        }
    }

    /// The same, about an object.
    fn fault_of(&self, kind: FaultKind, object: TermId) -> Fault {
        let info = &self.terms[object];
        let resource = match info.term {
            Term::New { resource, .. } => resource,
            _ if info.traits.contains(Traits::POINTER) => Resource::Memory,
            _ => Resource::Descriptor,
        };
        let allocation = self.terms.is_local(object).then_some(info.origin);
        Fault { allocation, resource, ..self.fault(kind) }
    }

    fn report(&mut self, state: &State, fault: Fault) {
        self.report_with_freed(state, fault, None);
    }

    fn report_with_freed(&mut self, state: &State, mut fault: Fault, freed: Option<TermId>) {
        if self.is_skimming && fault.kind.family() != FaultKind::UseAfterFree {
            return;
        }
        let Some(goal) = &self.goal else {
            let key = (fault.site.inst, fault.kind, fault.cause());
            self.checkers.candidates.entry(key).or_insert(fault);
            return;
        };
        let is_same = |candidate: &&Fault| {
            (candidate.kind.family(), candidate.site.inst, candidate.cause())
                == (fault.kind.family(), fault.site.inst, fault.cause())
        };
        let Some(candidate) = goal.candidates.iter().find(is_same) else { return };
        if goal.found.is_some() {
            return;
        }
        if fault.kind == FaultKind::SometimesUninit
            && !self.checkers.found_written[candidate.site.inst]
        {
            fault.kind = FaultKind::Uninit;
        }
        fault.path = Some(self.path_to(state, freed));
        if let Some(goal) = &mut self.goal {
            goal.found = Some(fault);
        }
    }

    /// Whether a candidate may be no more than the result of a merge.
    pub fn is_blurred(&self, candidate: &Fault) -> bool {
        let can_blur = candidate.kind == FaultKind::SometimesUninit || candidate.kind.is_leak();
        can_blur && !self.checkers.is_sharp[candidate.site.inst]
    }

    /// The steps of a witness, from the last to the first.
    fn steps_back(&self, state: &State) -> impl Iterator<Item = TrailStep> {
        std::iter::successors(state.history.trail, |&id| self.trails[id].before)
            .map(|id| self.trails[id])
    }

    /// The last choices since the object was made, with what happened to it.
    fn path_to(&self, state: &State, object: Option<TermId>) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut choices = 0;
        for TrailStep { step, freed, .. } in self.steps_back(state) {
            if freed.zip(object).is_some_and(|(freed, object)| freed != object) {
                continue;
            }
            let is_choice = matches!(step, Step::Goes { .. } | Step::Returns { .. });
            choices += usize::from(is_choice);
            if if is_choice { choices <= MAX_CHOICES } else { !steps.contains(&step) } {
                steps.push(step);
            }
            if step == Step::Allocates
                && !self.goal.as_ref().is_some_and(|it| {
                    it.kind().is_leak() && self.function.is_in_loop[self.body[it.cause()].block]
                })
            {
                break;
            }
        }
        steps.reverse();
        steps
    }

    /// The candidates of the dataflow pass that are worth a witness search.
    pub fn candidates(&mut self) -> Vec<Fault> {
        let all = std::mem::take(&mut self.checkers.candidates);
        let mut candidates: Vec<_> = all.into_values().collect();
        candidates.retain(|fault| match fault.kind {
            FaultKind::OverwrittenField => self.is_owning_store(fault.site.inst),
            FaultKind::NullDereference if fault.other.is_none() => {
                self.is_always_null(fault.site.inst)
            }
            // The loop that fills an array is taken to make a trip.
            FaultKind::SometimesUninit => {
                let is_filled =
                    fault.allocation.is_some_and(|it| self.checkers.is_filled_by_element[it]);
                !(is_filled && self.checkers.found_written[fault.site.inst])
            }
            _ => true,
        });
        candidates.sort_by_key(|fault| (fault.site.inst, fault.kind));
        candidates
    }
}
