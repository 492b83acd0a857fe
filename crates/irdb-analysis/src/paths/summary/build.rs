//! Gathers a function's exits into a few outcomes, and numbers what they mention.

use rustc_hash::FxHashMap;

use super::{
    Action, Effects, Exit, Fact, FactSet, Node, NodeId, NullCause, Outcome, Source, Yield,
};
use crate::paths::domain::{Bytes, Range, Term, TermId, Terms, Traits};
use crate::paths::interpreter::{Interpreter, MAX_PARAMS};
use crate::paths::report::Site;

const MAX_OUTCOMES: usize = 4;
/// The most exits that are kept apart until the function is done.
const MAX_EXITS: usize = 12;
/// An object that may be written in more places is said to be written from the first to the last.
const MAX_WRITES: usize = 6;

impl Interpreter<'_> {
    pub(super) fn add_exit(&mut self, exit: Exit) {
        self.exits.push(exit);
        if self.exits.len() > MAX_EXITS {
            self.merge_exits(MAX_EXITS / 2);
        }
    }

    /// Merges the exits that no caller needs apart, and then the nearest until few enough are left.
    fn merge_exits(&mut self, room: usize) {
        let mut exits = std::mem::take(&mut self.exits);
        let mut all = FactSet::default();
        for exit in &exits {
            all |= exit.outcome.must;
        }
        for Exit { outcome, nulls } in &mut exits {
            let range_of = |term| nulls.iter().find(|it| it.0 == term).map(|it| it.1);
            outcome.must |= self.about_nulls(all - outcome.must, range_of);
        }
        loop {
            let pairs =
                (0..exits.len()).flat_map(|later| (0..later).map(move |first| (first, later)));
            let distance = |&(first, later): &(usize, usize)| {
                self.distance(&exits[first].outcome, &exits[later].outcome)
            };
            let Some((least, (first, later))) = pairs.map(|pair| (distance(&pair), pair)).min()
            else {
                break;
            };
            if least > 0 && exits.len() <= room {
                break;
            }
            self.steps += exits.len() * exits.len() / 2;
            let other = exits.remove(later);
            exits[first].outcome.merge(&other.outcome);
            exits[first].nulls.retain(|null| other.nulls.contains(null));
        }
        self.exits = exits;
    }

    /// How much a merge of two outcomes loses. It is 0 if no caller could use the difference.
    fn distance(&self, one: &Outcome, other: &Outcome) -> u32 {
        let facts = &self.facts;
        // A fact about a null pointer is in `must` alone.
        let differing =
            (one.may | one.must).differing(other.may | other.must) | one.must.differing(other.must);
        let frees_differ = !(differing & facts.frees).is_empty();
        let keeps_differ = !(differing & facts.escapes).is_empty();
        let writes_differ = !(differing & facts.writes).is_empty();
        let pointers_differ = !one.has_pointers_of(other);
        let is_guarded = one.is_guarded_from(other)
            || one.objects != other.objects && one.differs_in_guards(other);
        let loss = 8 * u32::from(frees_differ)
            + 4 * u32::from(pointers_differ)
            + 4 * u32::from(one.objects.is_empty() != other.objects.is_empty())
            + 4 * u32::from(keeps_differ)
            + 2 * u32::from(writes_differ);
        match (one.has_result_of(other), is_guarded) {
            (true, false) => 0,
            (true, true) => loss,
            (false, _) => {
                let sign = |it: &Outcome| (it.result.range.low() < 0, it.result.range.contains(0));
                let is_told = is_guarded || one.null != other.null || loss > 0;
                if !is_told {
                    0
                } else if sign(one) == sign(other) {
                    1 + loss
                } else {
                    32 + loss
                }
            }
        }
    }

    /// The summary, and where each of its facts first comes about.
    pub fn summarize(&mut self) -> (Effects, Vec<(Fact, Site)>) {
        self.merge_exits(MAX_OUTCOMES);
        let mut outcomes: Vec<_> = self.exits.iter().map(|exit| exit.outcome.clone()).collect();
        for outcome in &mut outcomes {
            for other in &self.exits {
                outcome.succeed_beside(&other.outcome);
            }
            // A caller often knows that what it looks up is there.
            if outcome.null == Some(NullCause::Other)
                && (self.behaviour.finds || !self.behaviour.creates)
            {
                outcome.null = None;
            }
        }
        let renamed = self.final_facts(&mut outcomes);
        let mut nodes = Nodes { terms: &self.terms, nodes: Vec::new(), ids: FxHashMap::default() };

        let mut sites: Vec<(Fact, Site)> = Vec::new();
        let mut order: Vec<_> =
            (0..renamed.len()).filter_map(|nth| Some((renamed[nth]?, nth))).collect();
        order.sort_by_key(|(fact, _)| (fact.action, fact.node));
        let mut numbers = [None; FactSet::CAPACITY];
        for (fact, old) in order {
            let fact = Fact { node: nodes.add(TermId(fact.node)), ..fact };
            if sites.last().is_none_or(|last| last.0 != fact) {
                sites.push((fact, self.facts.entries[old].1));
            }
            numbers[old] = Some(sites.len() as u8 - 1);
        }
        let renumbered = |old: FactSet| {
            let mut new = FactSet::default();
            for number in old.members().filter_map(|nth| numbers[nth]) {
                new |= FactSet::of(number.into());
            }
            new
        };
        let is_alone = outcomes.len() == 1;
        for outcome in &mut outcomes {
            outcome.must = renumbered(outcome.must);
            outcome.may = renumbered(outcome.may);
            // What a lone outcome asks of memory is an assertion, which the caller need not repeat.
            outcome.guards.retain(|guard| !is_alone || self.terms[TermId(guard.0)].depth == 0);
            for guard in &mut outcome.guards {
                guard.0 = nodes.add(TermId(guard.0));
            }
            let mut rename = |value: &mut Yield| {
                nodes.rename(&mut value.source);
                value.escape = value.escape.and_then(|old| numbers[usize::from(old)]);
            };
            rename(&mut outcome.result);
            for store in &mut outcome.stores {
                rename(&mut store.value);
            }
            for store in &mut outcome.stores {
                nodes.rename(&mut store.target);
            }
        }
        let effects = Effects {
            params: self.body.params.len().min(MAX_PARAMS) as u8,
            behaviour: self.behaviour,
            nodes: nodes.nodes.into(),
            facts: sites.iter().map(|entry| entry.0).collect(),
            layouts: self.emptied_parameters().into(),
            outcomes: outcomes.into(),
        };
        (effects, sites)
    }

    /// What each fact of the table becomes in the summary, if it is needed there.
    fn final_facts(&mut self, outcomes: &mut [Outcome]) -> Vec<Option<Fact>> {
        let entries = &self.facts.entries;
        let mut changes = FactSet::default();
        for (nth, (fact, _)) in entries.iter().enumerate() {
            if fact.action.is_change() {
                changes |= FactSet::of(nth);
            }
        }
        let (mut needed, mut certain) = (FactSet::default(), FactSet::default());
        for outcome in outcomes.iter_mut() {
            // Once a parameter escapes, a caller assumes the worst of all that is behind it.
            let escaped = outcome.may & self.facts.escapes;
            let is_escaped =
                |root: TermId| escaped.members().any(|nth| entries[nth].0.node == root.0);
            for nth in (outcome.may - escaped - (outcome.must & self.facts.frees)).members() {
                if !escaped.is_empty()
                    && changes.has(nth)
                    && is_escaped(self.terms.root(TermId(entries[nth].0.node)))
                {
                    self.behaviour.writes_elsewhere = true;
                    outcome.may = outcome.may - FactSet::of(nth);
                    outcome.must = outcome.must - FactSet::of(nth);
                }
            }
            outcome.may = outcome.may & changes;
            needed |= outcome.may | outcome.must;
            certain |= outcome.must;
            let values = outcome.stores.iter().map(|store| store.value).chain([outcome.result]);
            for escape in values.filter_map(|value| value.escape) {
                needed |= FactSet::of(escape.into());
            }
        }
        let mut renamed: Vec<_> =
            (0..entries.len()).map(|nth| needed.has(nth).then_some(entries[nth].0)).collect();
        let mut vague = (needed & self.facts.writes) - certain;
        while let Some(first) = vague.members().next() {
            let mut same = FactSet::default();
            let mut hull = Bytes { start: i32::MAX, end: i32::MIN };
            for nth in vague.members().filter(|&nth| entries[nth].0.node == entries[first].0.node) {
                same |= FactSet::of(nth);
                if let Action::Write(bytes) = entries[nth].0.action {
                    hull =
                        Bytes { start: hull.start.min(bytes.start), end: hull.end.max(bytes.end) };
                }
            }
            if same.members().count() > MAX_WRITES {
                for nth in same.members() {
                    renamed[nth] = Some(Fact { action: Action::Write(hull), ..entries[nth].0 });
                }
            }
            vague = vague - same;
        }
        renamed
    }
}

struct Nodes<'t> {
    terms: &'t Terms,
    nodes: Vec<Node>,
    ids: FxHashMap<TermId, NodeId>,
}

impl Nodes<'_> {
    /// The term must be an input, whose depth is bounded.
    fn add(&mut self, term: TermId) -> NodeId {
        if let Some(&known) = self.ids.get(&term) {
            return known;
        }
        let node = match self.terms[term].term {
            Term::Param(nth) => Node::Param(nth),
            Term::Global(key) => Node::Global(key),
            Term::Load { base, offset, size, .. } => {
                let is_pointer = self.terms.has(term, Traits::POINTER);
                Node::Load { base: self.add(base), offset, size, is_pointer }
            }
            Term::Binary { operator, left, right } => Node::Binary {
                operator,
                operands: [left, right].map(|it| (self.add(it.term), it.offset)),
            },
            Term::Test { subject, test } => Node::Test { subject: self.add(subject), test },
            _ => Node::Constant(Range::low(self.terms[term].range)),
        };
        self.nodes.push(node);
        self.ids.insert(term, self.nodes.len() as NodeId - 1);
        self.nodes.len() as NodeId - 1
    }

    fn rename(&mut self, source: &mut Source) {
        if let Source::Input(node) = source {
            *node = self.add(TermId(*node));
        }
    }
}
