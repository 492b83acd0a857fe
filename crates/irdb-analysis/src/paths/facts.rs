//! Numbers the facts that one function's paths give rise to, so that a state holds them as bits.

use irdb_ir::Body;

use super::{Action, Bytes, Fact, FactSet, Path, Site};

/// How many parameters are followed.
pub(super) const MAX_PARAMS: usize = 12;
/// Reads and touches stop being numbered here. Leaving one out only loses a finding, and the
/// rest of the table is kept for the facts that must not be lost.
const MAX_OPTIONAL: usize = 40;

#[derive(Default)]
pub(super) struct FactTable {
    pub facts: Vec<Fact>,
    sites: Vec<Option<Site>>,
    /// The facts that some path has made true.
    pub seen: FactSet,
    /// Those that change the state of the caller's objects.
    pub significant: FactSet,
    /// For each parameter, the facts about it and its fields.
    of_params: [FactSet; MAX_PARAMS],
    /// That a parameter itself escapes.
    escapes: FactSet,
    /// The facts that add nothing to what may happen, once their parameter has escaped.
    lesser: FactSet,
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
    /// Whether no caller is to be blamed for the out-parameters that its paths leave unset.
    pub is_excused: bool,
}

impl FactTable {
    /// Starts with the facts to fall back on when the table is full.
    pub fn new(body: &Body) -> Self {
        let mut table = FactTable {
            facts: Vec::with_capacity(16),
            sites: Vec::with_capacity(16),
            ..FactTable::default()
        };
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
        let known = self.of_params[usize::from(fact.path.param)];
        if let Some(nth) = known.members().find(|&nth| self.facts[nth] == fact) {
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
        self.of_params[usize::from(fact.path.param)].add(FactSet::of(nth));
        match (fact.path.field, fact.action) {
            (None, Action::Escape) => self.escapes.add(FactSet::of(nth)),
            (_, Action::Free) => {}
            _ => self.lesser.add(FactSet::of(nth)),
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
        self.facts.push(fact);
        self.sites.push(None);
        Some(nth)
    }

    /// The set of one fact. If there is no room for it, this is a vaguer fact or none.
    pub fn set_of(&mut self, fact: Fact) -> FactSet {
        match self.number(fact) {
            Some(nth) => FactSet::of(nth),
            None if matches!(fact.action, Action::Read(_) | Action::Touch) => FactSet::default(),
            None => self.escapes.intersection(self.of_params[usize::from(fact.path.param)]),
        }
    }

    pub fn note_site(&mut self, set: FactSet, site: Site) {
        for nth in set.without(self.seen).members() {
            self.sites[nth] = Some(site);
        }
        self.seen.add(set);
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
        let changes = deeds.may.intersection(self.significant);
        let own = changes.intersection(self.of_params[usize::from(path.param)]);
        !own.members().any(|nth| spoils(self.facts[nth]))
    }

    pub fn frees(&self, facts: FactSet) -> FactSet {
        facts.without(self.lesser).without(self.escapes)
    }

    pub fn has_escaped(&self, deeds: Deeds, param: u8) -> bool {
        let escapes = deeds.may.intersection(self.escapes);
        !escapes.intersection(self.of_params[usize::from(param)]).is_empty()
    }

    /// Those of some facts that say no more than another of them does: that their parameter escapes.
    pub fn implied(&self, facts: FactSet) -> FactSet {
        let mut implied = FactSet::default();
        for nth in facts.intersection(self.escapes).members() {
            implied.add(self.of_params[usize::from(self.facts[nth].path.param)]);
        }
        implied.intersection(self.lesser)
    }

    /// Whether a caller could gain from knowing which of two paths was taken.
    pub fn tell_apart(&self, one: Deeds, other: Deeds) -> bool {
        let changes = |deeds: Deeds| {
            deeds.may.intersection(self.significant).without(self.implied(deeds.may))
        };
        changes(one) != changes(other)
    }

    /// The out-parameters that a path has left alone without excuse, though they are not null.
    pub fn unset_outputs(&self, deeds: Deeds) -> ParamSet {
        if deeds.is_excused {
            return 0;
        }
        let mut unset = self.written_scalars & !self.used_otherwise;
        if unset != 0 {
            let settled = deeds.may.intersection(self.significant).union(deeds.nulls);
            for (param, facts) in self.of_params.iter().enumerate() {
                if !facts.intersection(settled).is_empty() {
                    unset &= !(1 << param);
                }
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
        Deeds {
            must,
            may: one.may.union(other.may),
            nulls: one.nulls.intersection(other.nulls),
            is_excused: one.is_excused && other.is_excused,
        }
    }

    /// Those of some facts that are about a null pointer, or one reached through it.
    fn vacuous(&self, facts: FactSet, nulls: FactSet) -> FactSet {
        let mut vacuous = FactSet::default();
        if facts.is_empty() {
            return vacuous;
        }
        for null in nulls.members().map(|nth| self.facts[nth].path) {
            for nth in facts.intersection(self.of_params[usize::from(null.param)]).members() {
                let path = self.facts[nth].path;
                if path == null || path.root() == null {
                    vacuous.add(FactSet::of(nth));
                }
            }
        }
        vacuous
    }
}
