//! Merges outcomes, which a summary does to stay small and a caller does where it cannot tell them apart.

use irdb_ir::Contents;

use super::{Effects, FactSet, Fate, Node, NodeId, Outcome, Source, Store, Yield};
use crate::paths::domain::Range;

impl Yield {
    pub(super) const UNKNOWN: Yield = Yield {
        source: Source::Unknown,
        offset: Some(0),
        range: Range::ANY,
        is_pointer: false,
        escape: None,
    };

    /// Whether it is a new object, or may be a pointer of the caller's.
    pub(crate) fn is_followed(&self) -> bool {
        self.escape.is_some() || matches!(self.source, Source::New(_))
    }
}

impl Default for Yield {
    fn default() -> Yield {
        Yield::UNKNOWN
    }
}

impl Outcome {
    /// Makes it stand for the paths of another too.
    pub(crate) fn merge(&mut self, other: &Outcome) {
        self.must = self.must & other.must;
        self.may |= other.may;
        self.has_failed_allocation |= other.has_failed_allocation;
        self.null = self.null.max(other.null);
        self.guards.retain_mut(|(node, range)| {
            let theirs = other.guards.iter().find(|guard| guard.0 == *node);
            *range = theirs.map_or(Range::ANY, |guard| range.hull(guard.1));
            *range != Range::ANY
        });
        for (nth, object) in self.objects.iter_mut().enumerate() {
            let theirs = other.objects.get(nth);
            if theirs.is_none_or(|it| (it.resource, it.fate) != (object.resource, object.fate)) {
                object.fate = Fate::Escaped;
            }
            if theirs.is_none_or(|it| it.contents != object.contents) {
                object.contents = Contents::Unknown;
            }
        }
        self.result = self.merge_yields(self.result, other.result);

        let is_same_place = |one: &Store, other: &Store| {
            (one.target, one.bytes, one.is_block) == (other.target, other.bytes, other.is_block)
        };
        let ours = std::mem::take(&mut self.stores);
        for store in &ours {
            match other.stores.iter().find(|it| is_same_place(it, store)) {
                Some(theirs) => {
                    let value = self.merge_yields(store.value, theirs.value);
                    self.stores.push(Store { value, ..*store });
                }
                None => self.drop_store(store),
            }
        }
        for store in
            other.stores.iter().filter(|&it| !ours.iter().any(|our| is_same_place(it, our)))
        {
            self.drop_store(store);
        }
    }

    fn merge_yields(&mut self, one: Yield, other: Yield) -> Yield {
        let range = one.range.hull(other.range);
        if (one.source, one.offset) == (other.source, other.offset) {
            return Yield { range, ..one };
        }
        for (pointer, rest) in [(one, other), (other, one)] {
            let is_null = rest.range == Range::ZERO;
            // As `strchr` does, it returns null or a place in an object.
            let is_inside = matches!(pointer.source, Source::Input(_)) && pointer.offset != Some(0);
            if pointer.is_followed() && (pointer.source == rest.source || is_inside && is_null) {
                return Yield { offset: None, range, ..pointer };
            }
        }
        self.lose(one);
        self.lose(other);
        Yield { range, is_pointer: one.is_pointer, ..Yield::UNKNOWN }
    }

    fn lose(&mut self, value: Yield) {
        if let Some(escape) = value.escape {
            self.may |= FactSet::of(escape.into());
        }
        if let Source::New(nth) = value.source
            && let Some(object) = self.objects.get_mut(usize::from(nth))
        {
            object.fate = Fate::Escaped;
        }
    }

    fn drop_store(&mut self, store: &Store) {
        self.lose(store.value);
        // Without a store, the bytes of a new object would count as zero or uninitialized.
        let unknown = Store { value: Yield::UNKNOWN, is_block: true, ..*store };
        if matches!(store.target, Source::New(nth) if usize::from(nth) < self.objects.len())
            && !self.stores.contains(&unknown)
        {
            self.stores.push(unknown);
        }
    }

    /// Whether the result does not tell two outcomes apart. A plain failure is told from an outcome
    /// with some other result that is not known: see [`Outcome::succeed_beside`].
    pub(crate) fn has_result_of(&self, other: &Outcome) -> bool {
        self.result.range.overlaps(other.result.range) && self.is_failure() == other.is_failure()
    }

    fn is_failure(&self) -> bool {
        self.result.range.high() < 0 || self.result.is_pointer && self.result.range == Range::ZERO
    }

    /// Takes a length or a pointer that is not known to be no failure, if the function fails elsewhere.
    pub(super) fn succeed_beside(&mut self, other: &Outcome) {
        let success = if other.result.is_pointer { Range::NON_ZERO } else { Range::NOT_NEGATIVE };
        if other.is_failure() && !self.is_failure() && self.null.is_none() {
            self.result.range = self.result.range.intersect(success).unwrap_or(self.result.range);
        }
    }

    /// Whether some value of the caller's decides between two outcomes.
    pub(crate) fn is_guarded_from(&self, other: &Outcome) -> bool {
        self.deciding(other).next().is_some()
    }

    /// Whether some value of the caller's can rule out one of two outcomes, and leave the other.
    pub(crate) fn differs_in_guards(&self, other: &Outcome) -> bool {
        let implies = |one: &Outcome, &(node, range): &(NodeId, Range)| {
            one.guards.iter().any(|guard| guard.0 == node && range.covers(guard.1))
        };
        !self.guards.iter().all(|it| implies(other, it))
            || !other.guards.iter().all(|it| implies(self, it))
    }

    /// Whether an argument itself decides between them.
    pub(crate) fn is_guarded_by_argument(&self, other: &Outcome, effects: &Effects) -> bool {
        self.deciding(other).any(|node| matches!(effects.nodes[node as usize], Node::Param(_)))
    }

    fn deciding(&self, other: &Outcome) -> impl Iterator<Item = NodeId> {
        let excludes = |&&(node, range): &&(NodeId, Range)| {
            other.guards.iter().any(|guard| guard.0 == node && !guard.1.overlaps(range))
        };
        self.guards.iter().filter(excludes).map(|guard| guard.0)
    }

    /// Whether two outcomes leave the same pointers in the same places.
    pub(crate) fn has_pointers_of(&self, other: &Outcome) -> bool {
        let place = |store: &Store| (store.target, store.bytes, store.value.source);
        let pointers = |it: &'_ Outcome| {
            let stores = it.stores.iter().filter(|store| store.value.is_followed());
            stores.map(place).collect::<smallvec::SmallVec<[_; 8]>>()
        };
        let result = |it: &Outcome| {
            Some((it.result.source, it.result.offset)).filter(|_| it.result.is_followed())
        };
        self.objects == other.objects
            && result(self) == result(other)
            && pointers(self) == pointers(other)
    }
}
