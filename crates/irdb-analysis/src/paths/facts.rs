//! Numbers the facts that one function's paths give rise to, so that a state holds them as bits.

use irdb_ir::Body;
use rustc_hash::FxHashMap;

use super::{Action, Bytes, Fact, FactSet, Path, Site};

/// How many parameters are followed.
pub(super) const MAX_PARAMS: usize = 12;
/// Reads and touches stop being numbered here. Leaving one out only loses a finding, and the
/// rest of the table is kept for the facts that must not be lost.
const MAX_OPTIONAL: usize = 40;

#[derive(Default)]
pub(super) struct FactTable {
    pub facts: Vec<Fact>,
    numbers: FxHashMap<Fact, usize>,
    sites: Vec<Option<Site>>,
    /// Those that change the state of the caller's objects.
    pub significant: FactSet,
    /// The parameters behind which one scalar is written, and those that are used in another way.
    written_scalars: ParamSet,
    used_otherwise: ParamSet,
}

/// A bit for each parameter.
pub(super) type ParamSet = u16;

/// The facts of one state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Deeds {
    pub must: FactSet,
    pub may: FactSet,
    /// The `Touch` fact of each pointer that is known to be null.
    pub nulls: FactSet,
}

impl FactTable {
    /// Starts with the facts to fall back on when the table is full.
    pub fn new(body: &Body) -> Self {
        let mut table = FactTable::default();
        for (param, nth) in body.params.iter().take(MAX_PARAMS).zip(0..) {
            if param.is_pointer {
                let path = Path { param: nth, field: None };
                table.number(Fact { path, action: Action::Escape });
                table.number(Fact { path, action: Action::Touch });
            }
        }
        table
    }

    fn number(&mut self, fact: Fact) -> Option<usize> {
        if let Some(&nth) = self.numbers.get(&fact) {
            return Some(nth);
        }
        let nth = self.facts.len();
        let is_optional = matches!(fact.action, Action::Read(_) | Action::Touch);
        if nth >= if is_optional { MAX_OPTIONAL } else { FactSet::CAPACITY } {
            return None;
        }
        if !is_optional {
            self.significant.add(FactSet::of(nth));
        }
        match (fact.path.field, fact.action) {
            (None, Action::Write(Bytes { start: 0, end: ..=8 })) => {
                self.written_scalars |= 1 << fact.path.param
            }
            (None, Action::Write(_) | Action::Read(Bytes { start: 1.., .. })) => {
                self.used_otherwise |= 1 << fact.path.param
            }
            _ => {}
        }
        self.numbers.insert(fact, nth);
        self.facts.push(fact);
        self.sites.push(None);
        Some(nth)
    }

    /// The set of one fact. If there is no room for it, this is a vaguer fact or none.
    pub fn set_of(&mut self, fact: Fact) -> FactSet {
        match self.number(fact) {
            Some(nth) => FactSet::of(nth),
            None if matches!(fact.action, Action::Read(_) | Action::Touch) => FactSet::default(),
            None => {
                let vaguer = Fact { path: fact.path.root(), action: Action::Escape };
                FactSet::of(self.numbers[&vaguer])
            }
        }
    }

    pub fn note_site(&mut self, set: FactSet, site: Site) {
        for nth in set.members() {
            self.sites[nth].get_or_insert(site);
        }
    }

    /// The facts that some path has made true.
    pub fn seen(&self) -> FactSet {
        let mut seen = FactSet::default();
        for nth in (0..self.sites.len()).filter(|&nth| self.sites[nth].is_some()) {
            seen.add(FactSet::of(nth));
        }
        seen
    }

    pub fn into_sites(self) -> Vec<(Fact, Site)> {
        self.facts
            .into_iter()
            .zip(self.sites)
            .filter_map(|(fact, site)| Some((fact, site?)))
            .collect()
    }

    /// Whether some bytes of a caller's object still hold what they did at the call.
    pub fn is_pristine(&self, deeds: Deeds, path: Path, bytes: Bytes) -> bool {
        let spoils = |fact: Fact| match fact.action {
            Action::Write(written) => fact.path == path && written.overlaps(bytes),
            Action::Escape => fact.path == path || fact.path == path.root(),
            _ => false,
        };
        !deeds.may.intersection(self.significant).members().any(|nth| spoils(self.facts[nth]))
    }

    /// The out-parameters that a path has left alone, though they are not null.
    pub fn unset_outputs(&self, deeds: Deeds) -> ParamSet {
        let mut unset = self.written_scalars & !self.used_otherwise;
        if unset != 0 {
            for nth in deeds.may.intersection(self.significant).union(deeds.nulls).members() {
                unset &= !(1 << self.facts[nth].path.param);
            }
        }
        unset
    }

    /// What holds where two paths meet.
    ///
    /// Nothing can happen to a null pointer, so a path on which it is null does not count against a
    /// fact about it. That is how `if (p) free(p)` comes to free `p` for certain.
    pub fn merge(&self, one: Deeds, other: Deeds) -> Deeds {
        let mut must = one.must.intersection(other.must);
        must.add(self.vacuous(one.must.without(must), other.nulls));
        must.add(self.vacuous(other.must.without(must), one.nulls));
        Deeds { must, may: one.may.union(other.may), nulls: one.nulls.intersection(other.nulls) }
    }

    /// Those of some facts that are about a null pointer, or one reached through it.
    fn vacuous(&self, facts: FactSet, nulls: FactSet) -> FactSet {
        let mut vacuous = FactSet::default();
        for null in nulls.members().map(|nth| self.facts[nth].path) {
            for nth in facts.members() {
                let path = self.facts[nth].path;
                if path == null || path.root() == null {
                    vacuous.add(FactSet::of(nth));
                }
            }
        }
        vacuous
    }
}
