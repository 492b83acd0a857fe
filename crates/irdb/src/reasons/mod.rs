//! Why a pointer escapes, an object stays in memory, or a cost remains: as data.
//!
//! The modules here work reasons out from the analyses, and [`wording`] alone puts them in words.

mod costs;
mod escape;
mod handles;
mod inlining;
mod naming;
mod storage;
mod uniqueness;
mod wording;

pub(crate) use costs::{copy_obstacle, cost};
pub(crate) use escape::escape;
use irdb_ir::{InstId, SymbolKey, ValueId};
pub(crate) use naming::Citing;
use serde::{Deserialize, Serialize};
pub(crate) use storage::storage;
pub(crate) use wording::word;

use crate::{Function, HeapSize, InstructionKey, ValueKey};
use irdb_store::spelled_as_in_json;

/// Why a fact holds. It has no positions, so it can be part of a query's result.
///
/// [`Function::explain`] puts it in the words of the facts' `why` fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Reason {
    /// What it comes to.
    pub kind: ReasonKind,
    /// The instructions along it. For an escape, each but the last is a call, and the next lies in its callee.
    pub places: Vec<InstructionKey>,
    /// The object that it is about, if that is not the one that was asked about.
    pub object: Option<ValueKey>,
    /// The reasons behind it.
    pub causes: Vec<Reason>,
    /// The function that the last place calls, where the wording names it.
    callee: Option<SymbolKey>,
    /// For an escape, how many calls lie on the way, listed or not.
    calls: u32,
    /// For a call that needs an address: the object, which inlining might free of that.
    passed: Option<ValueId>,
    /// What the wording calls the thing that is held or destroyed.
    noun: Noun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Noun {
    It,
    /// An object that holds the pointer.
    Owner,
    Array,
}

/// What a [`Reason`] comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ReasonKind {
    // How a pointer escapes.
    /// The pointer is returned.
    Returned,
    /// The pointer is stored where other code can see it.
    Stored,
    /// Other code may read an object that holds the pointer.
    Contained,
    /// The pointer is turned into an integer, or used in a way that cannot be followed.
    Converted,
    /// The pointer is passed to an indirect call.
    IndirectCall,
    /// The pointer comes from an allocator that is not built in, and may have kept it.
    KeptByAllocator,
    /// The pointer is passed to a function whose body is missing, broken or replaceable.
    UnknownCallee,
    /// The pointer gets out after more calls than a reason lists.
    DeepCall,
    // Why an object stays in memory.
    /// The object escapes, as its cause says.
    Escapes,
    /// The object does not escape, but a call needs its address.
    PassedToCall,
    /// The object does not escape, but an instruction keeps its address.
    AddressKept,
    /// The object's size is not known.
    UnknownSize,
    /// The allocation has effects of its own, or a meaning to the calling convention.
    Pinned,
    /// The allocation can fail for its size or alignment.
    Refusable,
    /// An access depends on the byte order, which the module does not give.
    UnknownByteOrder,
    /// The object's address is compared.
    Compared,
    /// The object's address is mixed with other pointers.
    Merged,
    /// The object is reached at an index known only at run time.
    RuntimeIndex,
    /// An access has a length known only at run time.
    RuntimeLength,
    /// An access reaches outside the object.
    OutOfBounds,
    /// An access is volatile or atomic.
    VolatileOrAtomic,
    /// The object is written after a call that can return twice.
    ReturnsTwice,
    /// An access moves more at once than fits in registers.
    TooLarge,
    /// An access treats as plain bytes what may be a pointer that a collector tracks.
    CollectedPointer,
    // Why a copy of a value stays.
    /// The copy's original is unowned, the source asks for the copy, or some ownership is not known.
    UnclearOwnership,
    /// The original is only borrowed, and the copy is consumed.
    OriginalBorrowed,
    /// The original is still needed when the copy is consumed.
    OriginalNeeded,
    /// Both the copy and the original are consumed.
    BothConsumed,
    /// The copy is still needed when the original ends.
    OutlivesOriginal,
    /// The copy is not made exactly once on each path to the original's end.
    NotHandedOver,
    /// The original must stay alive over a deinit barrier.
    DeinitBarrier,
    // The other reasons for costs.
    /// The instruction is unreachable.
    NeverRuns,
    /// Nothing needs the object in memory: `sroa` would remove it.
    RemovableObject,
    /// Nothing needs the copy's local end in memory: `sroa` would turn it into moves of fields.
    RemovableCopy,
    /// Nothing needs the reference: `join-lifetimes` or `drop-copies` would remove it.
    RemovableRetain,
    /// A closure needs a context for its captures. If it escapes, its cause says how.
    ClosureContext,
    /// A closure captures the object, which stays in memory for its cause.
    Captured,
    /// The callee takes the argument by value, in memory.
    PassedByValue,
    /// Both ends of the copy are memory from outside the function.
    OutsideMemory,
    /// The copy's local ends stay in memory. There is a cause for each.
    EndsStay,
    /// The copy's source stays in memory, for its cause.
    SourceStays,
    /// The copy's destination stays in memory, for its cause.
    DestinationStays,
    /// A test for uniqueness finds the second reference, and so copies the buffer. A cause says who holds the first.
    DefeatsUniqueness,
    /// The memory keeps its value, so the load takes a reference. The place, if any, is what uses it.
    LoadedCopy,
    /// Without ownership, what needs the reference is not known. The place, if any, is its next use.
    NoOwnership,
    // These come last so that the others keep their numbers.
    /// The pointer reaches a destructor, which is not known to let go of it. No other way out was found.
    Destroyed,
    /// The object stays in memory for its destructor, or for that of its owner.
    NeededByDestructor,
    /// A buffer is shared because the enum that it was taken from still holds it. The object is the enum's address.
    HeldByEnum,
    /// A buffer is shared because the memory that it was loaded from still holds it. The object is that address.
    HeldByMemory,
    /// The dialect says why the instruction allocates, in its language's terms. For an object, a cause says why it stays.
    Described,
}

spelled_as_in_json!(ReasonKind);

impl Reason {
    fn new(kind: ReasonKind) -> Self {
        Reason {
            kind,
            places: Vec::new(),
            object: None,
            causes: Vec::new(),
            callee: None,
            calls: 0,
            passed: None,
            noun: Noun::It,
        }
    }

    fn at(kind: ReasonKind, function: Function<'_>, inst: Option<InstId>) -> Self {
        let place = inst.map(|inst| InstructionKey { function: function.id(), inst });
        Reason { places: Vec::from_iter(place), ..Reason::new(kind) }
    }

    fn because(mut self, causes: impl IntoIterator<Item = Reason>) -> Self {
        self.causes.extend(causes);
        self
    }
}

impl Function<'_> {
    /// A reason about this function in words, with the lines of the source, if known, and of the IR.
    pub fn explain(self, reason: &Reason) -> String {
        // The words quote lines, and name functions from anywhere in the program.
        self.db.program_of(self.id().file);
        word(&self.placed_view(), reason, Citing::IrLines)
    }
}

impl HeapSize for Reason {
    fn heap_bytes(&self) -> usize {
        self.places.heap_bytes() + self.causes.heap_bytes()
    }
}
