//! Sets of addresses, each kept once, so that handing one on costs nothing.

use std::ops::Index;
use std::rc::Rc;

use irdb_ir::{Table, id_type};
use rustc_hash::FxHashMap;

use super::graph::Node;

id_type! {
    pub(super) Set
}

impl Set {
    pub const EMPTY: Set = Set(0);
}

/// A union with a set of more addresses than this is remembered.
const MAX_SMALL: usize = 32;

/// An address is the node of its function or variable.
pub(super) struct Sets {
    /// Each is sorted.
    members: Table<Set, Rc<[Node]>>,
    ids: FxHashMap<Rc<[Node]>, Set>,
    unions: FxHashMap<(Set, Set), Set>,
}

impl Sets {
    pub fn new() -> Sets {
        let mut sets = Sets {
            members: Table::default(),
            ids: FxHashMap::default(),
            unions: FxHashMap::default(),
        };
        sets.intern(Vec::new());
        sets
    }

    pub fn intern(&mut self, mut members: Vec<Node>) -> Set {
        // A stable sort makes use of the runs that are in order already.
        members.sort();
        members.dedup();
        if let Some(&known) = self.ids.get(&members[..]) {
            return known;
        }
        let members: Rc<[Node]> = members.into();
        let set = self.members.push(Rc::clone(&members));
        self.ids.insert(members, set);
        set
    }

    pub fn union(&mut self, one: Set, other: Set) -> Set {
        self.union_of(&mut vec![one, other])
    }

    /// It leaves `parts` in any state.
    pub fn union_of(&mut self, parts: &mut Vec<Set>) -> Set {
        parts.sort_unstable_by_key(|&set| (self[set].len(), set));
        parts.dedup();
        let Some(largest) = parts.pop() else { return Set::EMPTY };
        let pair = match parts[..] {
            [] | [Set::EMPTY] => return largest,
            [other] | [Set::EMPTY, other] if self[largest].len() > MAX_SMALL => {
                Some((largest, other))
            }
            _ => None,
        };
        if let Some(&known) = pair.and_then(|pair| self.unions.get(&pair)) {
            return known;
        }
        let have = &self[largest];
        let others = parts.iter().flat_map(|&part| &self[part]);
        let mut new = Vec::from_iter(others.copied().filter(|it| have.binary_search(it).is_err()));
        let mut union = largest;
        if !new.is_empty() {
            new.extend(have);
            union = self.intern(new);
        }
        self.unions.extend(pair.map(|pair| (pair, union)));
        union
    }
}

impl Index<Set> for Sets {
    type Output = [Node];

    fn index(&self, set: Set) -> &[Node] {
        &self.members[set]
    }
}
