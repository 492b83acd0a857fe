//! Symbolic values. Equal terms share one id, which is value numbering: a field that is read twice,
//! or a mask that is applied twice, gives the same value, and a branch on one settles the other.

use bitflags::bitflags;
use irdb_ir::{Contents, Id, InstId, StructName, SymbolKey};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Range, Test};

/// How many loads a summary follows from a parameter or a global.
pub const MAX_DEPTH: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(pub u32);

impl TermId {
    pub const ZERO: TermId = TermId(0);
    pub const UNINIT: TermId = TermId(1);
}

/// A term plus a constant. That is a pointer into an object, a counter, or a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub term: TermId,
    pub offset: i32,
}

impl Value {
    pub const ZERO: Value = Value::int(0);
    pub const UNINIT: Value = Value::of(TermId::UNINIT);

    pub const fn of(term: TermId) -> Value {
        Value { term, offset: 0 }
    }

    pub const fn int(number: i32) -> Value {
        Value { term: TermId::ZERO, offset: number }
    }

    pub fn is_constant(self) -> bool {
        self.term == TermId::ZERO
    }
}

/// An *event* numbers one visit to one instruction. All paths that make the visit share it, so they
/// give its result the same name, and merge without renaming.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Zero,
    /// A constant that does not fit an offset.
    Large(i64),
    /// What memory holds before its first write.
    Uninit,
    /// A value that some of the merged paths have not written.
    MaybeUninit(Value),
    /// The result of loading uninitialized memory. It is a fault once something depends on it.
    Garbage {
        load: InstId,
        object: InstId,
    },
    /// A float or a string in the code, by a hash of its spelling.
    Literal(u64),
    Param(u8),
    Global(SymbolKey),
    Stack(InstId),
    New {
        event: u32,
        nth: u8,
        resource: Resource,
        contents: Contents,
    },
    Opaque {
        event: u32,
        nth: u32,
    },
    /// What memory that the function has not written holds. `epoch` is 0 for what it held on entry.
    Load {
        base: TermId,
        offset: i32,
        size: u8,
        epoch: u32,
    },
    /// A pointer at an unknown distance after `base`.
    Element {
        base: Value,
        index: Value,
    },
    Binary {
        operator: Operator,
        left: Value,
        right: Value,
    },
    Test {
        subject: TermId,
        test: Test,
    },
    /// Either of two values.
    Merged([Value; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    /// The right operand is the number of bits that are kept.
    ZeroExtend,
    Truncate,
    /// Any other function of its operands.
    Uninterpreted,
}

/// What must be given back once it is acquired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Resource {
    Memory,
    /// A `FILE` or a `DIR`.
    Stream,
    Descriptor,
}

impl Resource {
    /// The values that stand for one that was acquired.
    pub(crate) fn valid(self) -> Range {
        if self == Resource::Descriptor { Range::NOT_NEGATIVE } else { Range::NON_ZERO }
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        const POINTER = 1;
        /// It may lead to an object of this function's or of its caller's.
        const TRACED = 1 << 1;
        /// It depends on nothing but what the caller passed, so a summary can name it.
        const INPUT = 1 << 2;
        /// It points to an object that was made or set up for it, and not looked up.
        const CREATED = 1 << 3;
        /// The function itself compares it.
        const COMPARED = 1 << 4;
    }
}

pub struct Info {
    pub term: Term,
    pub traits: Traits,
    /// How many loads or operations lead to it.
    pub depth: u8,
    /// For a parameter, a global, or what is loaded from one: the same place as it was on entry.
    pub path: Option<TermId>,
    /// The instruction that first gave it.
    pub origin: InstId,
    /// What holds of it on every path.
    pub range: Range,
    /// The struct that the function takes it to point to.
    pub layout: Option<StructName>,
    /// For [`Terms::mark`].
    stamp: u32,
}

pub struct Terms {
    infos: Vec<Info>,
    ids: FxHashMap<Term, TermId>,
    stamp: u32,
    /// The instruction that is running.
    pub origin: InstId,
}

impl std::ops::Index<TermId> for Terms {
    type Output = Info;

    fn index(&self, id: TermId) -> &Info {
        &self.infos[id.0 as usize]
    }
}

impl std::ops::IndexMut<TermId> for Terms {
    fn index_mut(&mut self, id: TermId) -> &mut Info {
        &mut self.infos[id.0 as usize]
    }
}

impl Terms {
    pub fn new(capacity: usize) -> Terms {
        let mut terms = Terms {
            infos: Vec::with_capacity(capacity),
            ids: FxHashMap::with_capacity_and_hasher(capacity, Default::default()),
            stamp: 0,
            origin: InstId::at(0),
        };
        terms.add(Term::Zero, Range::ZERO);
        terms.add(Term::Uninit, Range::ANY);
        terms
    }

    /// The id that the next new term gets.
    pub fn next_id(&self) -> TermId {
        TermId(self.infos.len() as u32)
    }

    pub fn find(&self, term: Term) -> Option<TermId> {
        self.ids.get(&term).copied()
    }

    /// `range` must hold wherever the term is used.
    pub fn intern(&mut self, term: Term, range: Range) -> Value {
        if let Some(known) = self.find(term) {
            return Value::of(known);
        }
        let value = self.add(term, range);
        self.ids.insert(term, value.term);
        value
    }

    pub fn constant(&mut self, number: i64) -> Value {
        match i32::try_from(number) {
            Ok(small) => Value::int(small),
            Err(_) => self.intern(Term::Large(number), Range::exactly(number)),
        }
    }

    /// A term that equals no other.
    pub fn add(&mut self, term: Term, range: Range) -> Value {
        let (path, depth) = self.path_of(term);
        let id = self.next_id();
        let traits = self.traits_of(term, path == Some(id));
        let origin = self.origin;
        self.infos.push(Info { term, traits, depth, path, origin, range, layout: None, stamp: 0 });
        Value::of(id)
    }

    fn path_of(&mut self, term: Term) -> (Option<TermId>, u8) {
        match term {
            Term::Param(_) | Term::Global(_) => (Some(self.next_id()), 0),
            Term::Load { base, offset, size, .. } => {
                let depth = self[base].depth.saturating_add(1);
                let Some(holder) = self[base].path.filter(|_| depth <= MAX_DEPTH) else {
                    return (None, depth);
                };
                let on_entry = Term::Load { base: holder, offset, size, epoch: 0 };
                if on_entry == term {
                    return (Some(self.next_id()), depth);
                }
                (Some(self.intern(on_entry, Range::ANY).term), depth)
            }
            Term::Binary { left, right, .. } => {
                (None, self[left.term].depth.max(self[right.term].depth).saturating_add(1))
            }
            Term::Test { subject, .. } => (None, self[subject].depth.saturating_add(1)),
            _ => (None, 0),
        }
    }

    fn traits_of(&self, term: Term, is_own_path: bool) -> Traits {
        let of = |value: Value| self[value.term].traits;
        let input = if is_own_path { Traits::INPUT } else { Traits::empty() };
        match term {
            Term::Zero | Term::Large(_) => Traits::INPUT,
            Term::Uninit | Term::Garbage { .. } | Term::Opaque { .. } | Term::Literal(_) => {
                Traits::empty()
            }
            Term::Param(_) => Traits::INPUT | Traits::TRACED,
            Term::Global(_) => Traits::INPUT | Traits::POINTER | Traits::CREATED,
            Term::New { resource: Resource::Descriptor, .. } => Traits::TRACED,
            Term::Stack(_) => Traits::TRACED | Traits::POINTER,
            Term::New { .. } => Traits::TRACED | Traits::POINTER | Traits::CREATED,
            Term::Load { size: 0..4, .. } => input,
            Term::Load { base, .. } => input | self[base].traits & Traits::TRACED,
            Term::MaybeUninit(value) => of(value) - Traits::INPUT,
            Term::Element { base, .. } => Traits::POINTER | of(base) & Traits::TRACED,
            Term::Merged([one, other]) => (of(one) | of(other)) - Traits::INPUT,
            Term::Test { subject, .. } => self[subject].traits & Traits::INPUT,
            Term::Binary { operator, left, right } => {
                let mut traits = of(left) & of(right) & Traits::INPUT;
                // Code that tags or aligns a pointer as an integer can turn it back.
                let is_address = |value| of(value).contains(Traits::POINTER | Traits::TRACED);
                let keeps_address = match operator {
                    Operator::Add | Operator::And | Operator::Or | Operator::Xor => {
                        is_address(left) || is_address(right)
                    }
                    Operator::Subtract => is_address(left) && !of(right).contains(Traits::POINTER),
                    _ => false,
                };
                traits.set(Traits::TRACED | Traits::POINTER, keeps_address);
                traits
            }
        }
    }

    pub fn has(&self, id: TermId, traits: Traits) -> bool {
        self[id].traits.contains(traits)
    }

    /// The object that a pointer points into.
    pub fn object(&self, mut id: TermId) -> TermId {
        while let Term::Element { base, .. } = self[id].term {
            id = base.term;
        }
        id
    }

    /// Whether it is an object that this function made, or got new from a callee.
    pub fn is_local(&self, id: TermId) -> bool {
        matches!(self[id].term, Term::Stack(_) | Term::New { .. })
    }

    /// The pointers that it may be, or be made from.
    pub fn sources(&self, id: TermId) -> Option<[Value; 2]> {
        match self[id].term {
            Term::Merged(sources) => Some(sources),
            Term::Element { base: only, .. } | Term::MaybeUninit(only) => Some([only, Value::ZERO]),
            Term::Binary { left, right, .. } if self.has(id, Traits::TRACED) => Some([left, right]),
            _ => None,
        }
    }

    /// The term that an access path starts from.
    pub fn root(&self, mut id: TermId) -> TermId {
        while let Term::Load { base, .. } = self[id].term {
            id = base;
        }
        id
    }

    pub fn clear_marks(&mut self) {
        self.stamp += 1;
    }

    /// Returns whether it was not marked yet.
    pub fn mark(&mut self, id: TermId) -> bool {
        let stamp = self.stamp;
        std::mem::replace(&mut self[id].stamp, stamp) != stamp
    }

    pub fn is_marked(&self, id: TermId) -> bool {
        self[id].stamp == self.stamp
    }
}

/// A stretch of an object, as offsets from a pointer into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bytes {
    pub start: i32,
    pub end: i32,
}

impl Bytes {
    pub const ALL: Bytes = Bytes { start: i32::MIN, end: i32::MAX };
    /// Some bytes from the pointer on.
    pub(crate) const REST: Bytes = Bytes { start: 0, end: i32::MAX };

    /// `len` bytes from the pointer.
    pub(crate) fn first(len: Option<u64>) -> Bytes {
        Bytes { start: 0, end: len.and_then(|len| i32::try_from(len).ok()).unwrap_or(i32::MAX) }
    }

    pub(crate) fn shifted(self, offset: i32) -> Bytes {
        let shift = |bound: i32| match bound {
            i32::MIN | i32::MAX => bound,
            _ => bound.saturating_add(offset),
        };
        Bytes { start: shift(self.start), end: shift(self.end) }
    }

    /// Whether it is not known which of these bytes are meant.
    pub fn is_open(self) -> bool {
        self.end == i32::MAX
    }

    pub(crate) fn len(self) -> i32 {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn overlaps(self, other: Bytes) -> bool {
        self.start < other.end && other.start < self.end
    }

    pub(crate) fn covers(self, other: Bytes) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub object: TermId,
    pub bytes: Bytes,
}

impl Location {
    pub fn new(pointer: Value, bytes: Bytes) -> Location {
        Location { object: pointer.term, bytes: bytes.shifted(pointer.offset) }
    }

    pub fn whole(object: TermId) -> Location {
        Location { object, bytes: Bytes::ALL }
    }

    /// Where a [`Term::Load`] was read.
    pub fn field(object: TermId, offset: i32, size: u8) -> Location {
        Location { object, bytes: Bytes::first(Some(size.into())).shifted(offset) }
    }
}
