//! Numbers the facts of one function, so that a state keeps them as two sets of bits.

use rustc_hash::FxHashMap;

use super::{Action, Fact, FactSet};
use crate::paths::domain::{Location, Range, State, Term, TermId, Traits};
use crate::paths::interpreter::{Interpreter, MAX_PARAMS};
use crate::paths::report::Site;

/// The most facts that change nothing. Those that are certain mostly come first.
const MAX_READS: usize = 32;

#[derive(Default)]
pub struct FactTable {
    /// Each with the place where it first came about.
    pub entries: Vec<(Fact, Site)>,
    numbers: FxHashMap<Fact, u8>,
    reads: usize,
    pub frees: FactSet,
    pub writes: FactSet,
    /// That the first character behind a parameter is read.
    pub first_bytes: FactSet,
    /// That a parameter itself escapes.
    pub escapes: FactSet,
}

impl Interpreter<'_> {
    /// Notes that something happens to a value, if that is the caller's.
    pub fn record(&mut self, state: &mut State, term: TermId, action: Action, is_certain: bool) {
        let Some(path) = self.terms[term].path.filter(|_| self.goal.is_none()) else { return };
        let is_wanted = match action {
            // What a global points to is shared already.
            Action::Free => true,
            _ if !self.terms.has(self.terms.root(path), Traits::TRACED) => false,
            Action::Read => path == term && (1..=2).contains(&self.terms[term].depth),
            Action::Use | Action::Dereference => path == term && self.terms[term].depth <= 1,
            _ => true,
        };
        if !is_wanted {
            return;
        }
        // A summary names the place as it was on entry, where the program may not have read it.
        let traits = self.terms[term].traits & Traits::POINTER;
        self.terms[path].traits |= traits;
        match self.number(path, action) {
            Some(nth) => {
                let fact = FactSet::of(nth.into());
                state.history.may |= fact;
                if is_certain && (path == term || action == Action::Free) {
                    state.history.must |= fact;
                }
            }
            None if action.is_change() => {
                self.behaviour.writes_elsewhere = true;
                let root = self.terms.root(path);
                self.record(state, root, Action::Escape, false);
            }
            None => {}
        }
    }

    /// `None` if the table is full. It always has room to say that a parameter escapes.
    pub(super) fn number(&mut self, path: TermId, action: Action) -> Option<u8> {
        let table = &mut self.facts;
        let fact = Fact { node: path.0, action };
        if let Some(&known) = table.numbers.get(&fact) {
            return Some(known);
        }
        let nth = table.entries.len();
        let is_reserved =
            action == Action::Escape && matches!(self.terms[path].term, Term::Param(_));
        let reserve = self.body.params.len().min(MAX_PARAMS) + 1;
        if !is_reserved && nth + reserve >= FactSet::CAPACITY
            || !action.is_change() && table.reads >= MAX_READS
        {
            return None;
        }
        match action {
            Action::Free | Action::Release => table.frees |= FactSet::of(nth),
            Action::Write(_) => table.writes |= FactSet::of(nth),
            Action::Escape if is_reserved => table.escapes |= FactSet::of(nth),
            Action::Read | Action::Use | Action::Dereference => table.reads += 1,
            _ => {}
        }
        if action == Action::Read
            && matches!(self.terms[path].term, Term::Load { offset: 0, size: 1, .. })
        {
            table.first_bytes |= FactSet::of(nth);
        }
        table.entries.push((fact, self.site));
        table.numbers.insert(fact, nth as u8);
        Some(nth as u8)
    }

    /// Those of the facts that are about a null pointer on these paths, and so do not fail there.
    /// That is how `if (p) free(p)` frees for certain.
    pub fn vacuous(&self, state: &State, facts: FactSet) -> FactSet {
        self.about_nulls(facts, |term| state.range(term))
    }

    pub(super) fn about_nulls(
        &self,
        facts: FactSet,
        range_of: impl Fn(TermId) -> Option<Range>,
    ) -> FactSet {
        let mut vacuous = FactSet::default();
        for nth in facts.members() {
            let Fact { node, action } = self.facts.entries[nth].0;
            let holder = |term: TermId| match self.terms[term].term {
                Term::Load { base, .. } => Some(base),
                _ => None,
            };
            let first = match action {
                Action::Dereference => None,
                Action::Read => holder(TermId(node)),
                _ => Some(TermId(node)),
            };
            let is_null = |term| {
                range_of(term).is_some_and(|range| {
                    if self.terms.has(term, Traits::POINTER) {
                        range == Range::ZERO
                    } else {
                        range.high() < 0
                    }
                })
            };
            if std::iter::successors(first, |&term| holder(term)).any(is_null) {
                vacuous |= FactSet::of(nth);
            }
        }
        vacuous
    }

    pub fn may_have_written(&self, state: &State, location: Location) -> bool {
        let path = self.terms[location.object].path.map(|path| path.0);
        (state.history.may & self.facts.writes).members().any(|nth| {
            let Fact { node, action } = self.facts.entries[nth].0;
            Some(node) == path
                && matches!(action, Action::Write(bytes) if bytes.overlaps(location.bytes))
        })
    }

    pub fn ever_escapes(&self, term: TermId) -> bool {
        self.facts.numbers.contains_key(&Fact { node: term.0, action: Action::Escape })
    }

    pub fn may_have_escaped(&self, state: &State, term: TermId) -> bool {
        let Some(path) = self.terms[term].path else { return false };
        let escapes = Fact { node: path.0, action: Action::Escape };
        self.facts.numbers.get(&escapes).is_some_and(|&nth| state.history.may.has(nth.into()))
    }
}
