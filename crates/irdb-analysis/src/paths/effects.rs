//! A function's summary: what a caller needs to know, for each way of returning.

use irdb_ir::{Footprint, StructName, SymbolKey};
use serde::{Deserialize, Serialize};

use super::Range;
use super::range::Test;

/// What a function does to the memory that its caller can see. It has no positions, so an edit that
/// leaves the behaviour alone leaves it equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Effects {
    /// How many parameters it describes. Anything may happen to the other arguments.
    pub params: u8,
    /// Whether it may write memory that it does not reach through a parameter.
    pub writes_elsewhere: bool,
    /// Whether it may depend on more than its arguments, and the bytes that they point to.
    pub reads_elsewhere: bool,
    pub facts: Box<[Fact]>,
    /// The struct that a parameter points to, where the function frees a field of it.
    pub layouts: Box<[(u8, StructName)]>,
    /// The facts that may hold when it unwinds.
    pub on_unwinding: FactSet,
    /// A function that never returns has none.
    pub outcomes: Box<[Outcome]>,
}

impl Footprint for Effects {
    fn heap_bytes(&self) -> usize {
        let inner = |outcome: &Outcome| {
            size_of_val(&*outcome.given)
                + size_of_val(&*outcome.passed)
                + size_of_val(&*outcome.stores)
        };
        let outcomes: usize = self.outcomes.iter().map(inner).sum();
        size_of_val(&*self.facts)
            + size_of_val(&*self.layouts)
            + size_of_val(&*self.outcomes)
            + outcomes
    }
}

impl Effects {
    /// The members of a set.
    pub fn facts_in(&self, set: FactSet) -> impl Iterator<Item = Fact> {
        set.members().map(|nth| self.facts[nth])
    }

    /// Whether it only sorts its arguments into a few constant results, as `is_error(code)` does.
    pub(super) fn is_predicate(&self) -> bool {
        self.facts.is_empty() && self.outcomes.iter().all(|it| it.result.range.single().is_some())
    }
}

/// One way of returning.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outcome {
    pub result: Yield,
    /// The facts that hold on every such path on which their pointer is not null.
    pub must: FactSet,
    /// Those that hold on some path.
    pub may: FactSet,
    /// What some parameters must be for this to happen.
    pub given: Box<[(u8, Range)]>,
    /// The tests that they must pass besides, which no range can say, such as "not from -100 to -1".
    pub passed: Box<[(u8, Test)]>,
    /// What it is known to leave in memory.
    pub stores: Box<[Store]>,
}

/// Some of a table of at most 64 facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FactSet(u64);

impl FactSet {
    pub(super) const CAPACITY: usize = 64;

    pub(super) fn of(nth: usize) -> FactSet {
        FactSet(1 << nth)
    }

    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(super) fn union(self, other: FactSet) -> FactSet {
        FactSet(self.0 | other.0)
    }

    pub(super) fn intersection(self, other: FactSet) -> FactSet {
        FactSet(self.0 & other.0)
    }

    pub fn without(self, other: FactSet) -> FactSet {
        FactSet(self.0 & !other.0)
    }

    pub(super) fn add(&mut self, other: FactSet) {
        self.0 |= other.0;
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

/// Something that happens to an object of the caller's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fact {
    pub path: Path,
    pub action: Action,
}

/// A pointer as it is at the call: a parameter, or one held in what a parameter points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Path {
    pub param: u8,
    /// The offset of the field that holds it.
    pub field: Option<i32>,
}

impl Path {
    pub(super) fn root(self) -> Path {
        Path { field: None, ..self }
    }
}

/// In the order in which a caller applies them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Action {
    /// Something depends on what these bytes hold at the call.
    Read(Bytes),
    /// The object is read or written.
    Touch,
    /// The pointers in these bytes go where they are not followed.
    Expose(Bytes),
    /// The pointer itself does: the object may be written, freed or kept.
    Escape,
    Write(Bytes),
    Free,
}

/// A stretch of an object, as offsets from a pointer into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes {
    pub start: i32,
    pub end: i32,
}

impl Bytes {
    /// Also stands for some bytes whose place is not known.
    pub const ALL: Bytes = Bytes { start: i32::MIN, end: i32::MAX };

    /// `len` bytes from the pointer.
    pub(super) fn first(len: Option<u64>) -> Bytes {
        match len.and_then(|len| i32::try_from(len).ok()) {
            Some(end) => Bytes { start: 0, end },
            None => Bytes::ALL,
        }
    }

    pub(super) fn shifted(self, offset: Option<i32>) -> Bytes {
        let shift = |bound: i32| bound.checked_add(offset?);
        match (shift(self.start), shift(self.end)) {
            (Some(start), Some(end)) if self != Bytes::ALL => Bytes { start, end },
            _ => Bytes::ALL,
        }
    }

    pub(super) fn overlaps(self, other: Bytes) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub(super) fn covers(self, other: Bytes) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// A value that a function returns, or leaves in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Yield {
    pub range: Range,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Origin {
    Unknown,
    /// A pointer into an object of the caller's.
    Input {
        path: Path,
        offset: Option<i32>,
    },
    /// The only pointer to a new heap object.
    Fresh(Novelty),
    /// The result of a getter, such as `s.ok()`.
    Field(Field),
}

/// What some bytes behind a parameter hold, in a function that changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub(super) param: u8,
    pub(super) bytes: Bytes,
    pub(super) is_pointer: bool,
    /// With one, the value is whether the field passes it.
    pub(super) test: Option<Test>,
}

/// What is known of the start of a new heap object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Novelty {
    /// Bit n is set if byte n is never written.
    pub unset: u64,
    /// Bit n is set if the 8 bytes from `8 * n` hold the only pointer to another new object, or null.
    pub owning: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Store {
    pub target: Target,
    pub bytes: Bytes,
    pub value: Yield,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Param(u8),
    Global(SymbolKey),
}
