//! A function's summary: what a caller needs to know, for each way of returning.

mod build;
mod export;
mod facts;
mod merge;

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

pub(super) use export::Exit;
pub(super) use facts::FactTable;
use irdb_ir::{Contents, Footprint, StructName, SymbolKey};
use serde::{Deserialize, Serialize};

use super::domain::{Bytes, Operator, Range, Resource, Test};

/// A place in [`Effects::nodes`]. While a summary is being built, it is the number of a term.
pub type NodeId = u32;

/// What a function does to the memory that its caller can see. It has no positions, so an edit that
/// leaves the behaviour alone leaves it equal. The default is that of a function that never returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effects {
    /// How many parameters it describes. The parameter after them stands for any further arguments.
    pub params: u8,
    pub behaviour: Behaviour,
    /// Each comes after those that it is made from.
    pub nodes: Box<[Node]>,
    pub facts: Box<[Fact]>,
    /// The struct that a parameter points to, where the function frees a field of it.
    pub layouts: Box<[(u8, StructName)]>,
    /// A function that never returns has none.
    pub outcomes: Box<[Outcome]>,
}

impl Footprint for Effects {
    fn heap_bytes(&self) -> usize {
        let inner = |it: &Outcome| {
            it.guards.heap_bytes() + it.stores.heap_bytes() + it.objects.heap_bytes()
        };
        size_of_val(&*self.nodes)
            + size_of_val(&*self.facts)
            + size_of_val(&*self.layouts)
            + size_of_val(&*self.outcomes)
            + self.outcomes.iter().map(inner).sum::<usize>()
    }
}

impl Effects {
    /// The members of a set.
    pub fn facts_in(&self, set: FactSet) -> impl Iterator<Item = Fact> {
        set.members().map(|nth| self.facts[nth])
    }

    /// Whether it frees anything that it was not given as an argument.
    pub(super) fn frees_through_fields(&self) -> bool {
        let is_argument = |fact: &Fact| matches!(self.nodes[fact.node as usize], Node::Param(_));
        !self.layouts.is_empty()
            || self.facts.iter().any(|it| it.action == Action::Free && !is_argument(it))
    }

    /// The facts that may hold when it unwinds: all that change something.
    pub fn on_unwinding(&self) -> FactSet {
        let mut all = FactSet::default();
        for (nth, fact) in self.facts.iter().enumerate() {
            if fact.action.is_change() {
                all |= FactSet::of(nth);
            }
        }
        all
    }
}

/// What holds of a function on any path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Behaviour {
    /// Whether it may change anything. If not, a second call gives the same result.
    pub has_effects: bool,
    /// Whether it may write memory that its facts do not name.
    pub writes_elsewhere: bool,
    /// Whether it may store a pointer through a link, as in unlinking a list's node.
    pub relinks: bool,
    /// Whether it may return an object that it has made or set up.
    pub creates: bool,
    /// Whether it may return a pointer that it has found behind a parameter.
    pub finds: bool,
    /// Whether it may pass something of the caller's to an indirect call that was not followed.
    pub passes_to_indirect_call: bool,
}

/// A value as it is at the call: an access path from a parameter or a global, or arithmetic on those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Node {
    Constant(i64),
    Param(u8),
    Global(SymbolKey),
    Load {
        base: NodeId,
        offset: i32,
        size: u8,
        is_pointer: bool,
    },
    /// Each operand is a node plus a constant.
    Binary {
        operator: Operator,
        operands: [(NodeId, i32); 2],
    },
    Test {
        subject: NodeId,
        test: Test,
    },
}

/// Something that happens to a value of the caller's, or to the object that it points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fact {
    pub node: NodeId,
    pub action: Action,
}

/// In the order in which a caller applies them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Action {
    /// Something depends on the value, so it must be initialized.
    Read,
    /// The object is read or written, so it must not be freed.
    Use,
    /// That happens without a test for null.
    Dereference,
    /// The pointers in these bytes go where they are not followed.
    Expose(Bytes),
    /// The pointer itself does: the object may be written, freed or kept.
    Escape,
    Write(Bytes),
    /// The object is freed because its reference count has run out.
    Release,
    Free,
}

impl Action {
    /// The other actions matter only where they are certain.
    pub fn is_change(self) -> bool {
        self > Action::Dereference
    }
}

/// One way of returning. The default does nothing, and has a result that is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outcome {
    pub result: Yield,
    /// Why the result may be null, if a caller should expect that.
    pub null: Option<NullCause>,
    pub has_failed_allocation: bool,
    /// The facts that hold on every such path on which their pointer is not null.
    pub must: FactSet,
    /// Those that hold on some path.
    pub may: FactSet,
    /// What the caller's values must be for this to happen.
    pub guards: Vec<(NodeId, Range)>,
    pub objects: Vec<NewObject>,
    /// What it is known to leave in memory.
    pub stores: Vec<Store>,
}

impl Outcome {
    /// Whether a value is a new heap object that the caller must free.
    pub fn allocates(&self, source: Source) -> bool {
        let Source::New(nth) = source else { return false };
        let object = self.objects[usize::from(nth)];
        object.resource == Resource::Memory && object.fate == Fate::Owned
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum NullCause {
    Other,
    Allocation,
}

/// A value that a function returns, or leaves in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Yield {
    pub source: Source,
    /// `None` for a pointer to some place in the source's object.
    pub offset: Option<i32>,
    pub range: Range,
    /// Only set for a result.
    pub is_pointer: bool,
    /// The fact that stands in for it, if a merge of outcomes loses it.
    pub escape: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// Only its range is known.
    Unknown,
    Input(NodeId),
    /// One of [`Outcome::objects`].
    New(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NewObject {
    pub resource: Resource,
    /// What the bytes hold that no store names.
    pub contents: Contents,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fate {
    /// The caller must release it.
    Owned,
    Escaped,
    Freed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Store {
    pub target: Source,
    pub bytes: Bytes,
    pub value: Yield,
    /// Whether the bytes are zeros or unknown, and not one scalar.
    pub is_block: bool,
}

/// Some of a table of at most 128 facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FactSet(u128);

impl FactSet {
    const CAPACITY: usize = 128;

    pub(super) fn of(nth: usize) -> FactSet {
        FactSet(1 << nth)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn has(self, nth: usize) -> bool {
        self.0 >> nth & 1 == 1
    }

    /// The members of only one of two sets.
    pub(super) fn differing(self, other: FactSet) -> FactSet {
        FactSet(self.0 ^ other.0)
    }

    pub(super) fn members(self) -> impl Iterator<Item = usize> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let nth = std::num::NonZero::new(left)?.trailing_zeros() as usize;
            left &= left - 1;
            Some(nth)
        })
    }
}

impl BitOr for FactSet {
    type Output = FactSet;

    fn bitor(self, other: FactSet) -> FactSet {
        FactSet(self.0 | other.0)
    }
}

impl BitOrAssign for FactSet {
    fn bitor_assign(&mut self, other: FactSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for FactSet {
    type Output = FactSet;

    fn bitand(self, other: FactSet) -> FactSet {
        FactSet(self.0 & other.0)
    }
}

impl Sub for FactSet {
    type Output = FactSet;

    fn sub(self, other: FactSet) -> FactSet {
        FactSet(self.0 & !other.0)
    }
}
