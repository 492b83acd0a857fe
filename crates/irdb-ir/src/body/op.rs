//! What an instruction does, in terms that every dialect shares.

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

use crate::{EdgeId, Name, Run, SymbolKey, TypeId};

bitflags! {
    /// What an instruction may do with an operand that is a pointer.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Access: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
        /// Keeps the pointer where later code can use it.
        const CAPTURE = 1 << 2;
        /// The result may hold the pointer.
        const FLOW = 1 << 3;
        /// The object that a lifetime marker, deallocation or hint is about.
        const SUBJECT = 1 << 4;
        /// In a [`crate::Signature`] only: the callee gets a copy of what the pointer points to.
        const COPIED = 1 << 5;
        /// In a [`crate::Signature`] only: the alignment that an allocator is asked for.
        const ALIGNMENT = 1 << 6;
        const WORST = Self::READ.bits() | Self::WRITE.bits() | Self::CAPTURE.bits() | Self::FLOW.bits();
    }
}

bitflags! {
    /// Facts about a function or one call. The empty set promises nothing.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Traits: u32 {
        const NO_RETURN = 1;
        const COLD = 1 << 1;
        const RETURNS_TWICE = 1 << 2;
        const NO_UNWIND = 1 << 3;
        const NO_ARGUMENT_READS = 1 << 4;
        const NO_ARGUMENT_WRITES = 1 << 5;
        const NO_OTHER_WRITES = 1 << 6;
        const ALLOCATES = 1 << 7;
        const ZEROES = 1 << 8;
        const LEAVES_UNWRITTEN = 1 << 9;
        const FREES = 1 << 10;
        const BUILTIN = 1 << 11;
        const NO_BUILTIN = 1 << 12;
        /// Calls made from this function are not to be taken for library functions.
        const CALLS_NO_BUILTINS = 1 << 13;
        const OPT_NONE = 1 << 14;
        /// The code that runs may differ from the body in the text.
        const REPLACEABLE = 1 << 15;
        /// Orders two byte strings, as `strcmp` does.
        const COMPARES_BYTES = 1 << 16;
        /// The function records the order of use lists, which any rewrite would upset.
        const FIXED_USE_ORDER = 1 << 17;
        /// Every value has an owner, and every use says what it does about that.
        const HAS_OWNERSHIP = 1 << 18;
        /// The function lists what it does with each argument, and does nothing else with them.
        const LISTS_EFFECTS = 1 << 19;
        /// The call frees the stack slots that were made since some earlier point.
        const RESTORES_STACK = 1 << 26;
        /// A function that makes this call cannot be inlined.
        const PREVENTS_INLINING = 1 << 27;
        /// The call ends its block, and has a result whichever way it leaves.
        const RESULT_ON_ALL_EDGES = 1 << 30;
        /// The function must free its stack allocations, in the opposite order to their making.
        const NESTS_STACK = 1 << 29;
        /// The call is valid only in the block that it stands in, which must not be split above it.
                const BOUND_TO_BLOCK = 1 << 24;
        /// The function was written in a language whose compiler rules out memory errors.
        const MEMORY_SAFE = 1 << 25;
        /// No other pointer leads to what it returns, as C's `malloc` attribute says.
        const RETURNS_UNALIASED = 1 << 28;
    }
}

/// The shape of an instruction. Operands not named here are described by their [`Access`] alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// One operand for each edge in `sources`, whose targets are the predecessors.
    Phi {
        sources: Run<EdgeId>,
    },
    /// `[condition, if true, if false]`.
    Select,
    /// `[pointer]`: the same address under another type.
    Cast,
    /// `[pointer, indexes..]`: `None` when the distance is known only at run time.
    Offset {
        bytes: Option<i64>,
    },
    /// `[base]`: the address of a named part.
    Field {
        step: Step,
        name: Name,
    },
    Alloc(Allocation),
    /// `[captures.., callee]`.
    Closure {
        on_stack: bool,
    },
    /// `[buffer]`: tests that nothing else refers to it, so that it can be written without a copy.
    Unshare,
    /// Ends the [`Access::SUBJECT`] operand's object.
    Free,
    /// `[address]`.
    Load(Transfer),
    /// `[value, address]`.
    Store(Transfer),
    /// `[destination, source, ..]`.
    Copy(Bulk),
    /// `[destination, byte, ..]`.
    Fill(Bulk),
    /// Makes the [`Access::SUBJECT`] operand's bytes unwritten; `None` means all of them.
    Lifetime {
        bytes: Option<u64>,
        is_end: bool,
    },
    /// Says something about its [`Access::SUBJECT`] operands, and can go when they do.
    Hint,
    /// Tells the debugger about its operands.
    Debug(DebugKind),
    /// `[left, right]`.
    Compare(Domain, Relation),
    /// `[left, right]`: bitwise and.
    And,
    /// `[left, right]`: bitwise or.
    Or,
    /// `[left, right]`: other integer arithmetic that is simple to evaluate.
    Arithmetic(Arithmetic),
    /// `[left, right]`: integer arithmetic that no analysis evaluates.
    Quotient(Quotient),
    /// `[integer]`: the same number in another width.
    Resize(Resize),
    /// Puts its operands into an aggregate.
    Pack,
    /// `[object, ..]`: adds a reference.
    Retain,
    /// `[object, ..]`: drops a reference.
    Release,
    /// `[arguments.., others.., callee]`.
    Call(Call),
    /// `[condition]`: takes the first edge if it holds, else the second.
    Branch,
    Return,
    Unreachable,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub region: Region,
    pub contents: Contents,
    /// Whether the instruction itself names a source variable.
    pub is_named: bool,
    align_log2: u8,
    /// `u64::MAX` where unknown: see [`Allocation::size`].
    bytes: u64,
    /// The declared type, or [`crate::Body::UNKNOWN_TYPE`].
    pub ty: TypeId,
}

impl Allocation {
    pub fn new(region: Region, contents: Contents, size: Option<u64>, ty: TypeId) -> Self {
        let bytes = size.unwrap_or(u64::MAX);
        Allocation { region, contents, is_named: false, align_log2: 0, bytes, ty }
    }

    /// `bytes` is a power of two.
    pub fn aligned(self, bytes: u64) -> Self {
        Allocation { align_log2: bytes.max(1).ilog2() as u8, ..self }
    }

    /// For a stack slot, the multiple of bytes at which it starts.
    pub fn alignment(&self) -> u64 {
        1 << self.align_log2
    }

    pub fn named(self, is_named: bool) -> Self {
        Allocation { is_named, ..self }
    }

    pub fn size(&self) -> Option<u64> {
        (self.bytes != u64::MAX).then_some(self.bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Stack,
    /// A stack slot that the calling convention gives a meaning.
    PinnedStack,
    /// Freed by hand, and by nothing else.
    Heap,
    /// On the heap, but the request may be one that the allocator has to refuse.
    Refusable,
    /// From an allocator that is an ordinary function, and may have kept the address.
    Shared,
    /// A collector reads it unseen.
    Collected,
    /// The allocation, or the code run at its end, has effects of its own.
    Observed,
}

impl Region {
    pub fn is_stack(self) -> bool {
        matches!(self, Region::Stack | Region::PinnedStack)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Of a struct or tuple.
    Member,
    /// What an enum or existential holds. All cases overlap.
    Payload,
    /// Of the object behind a reference.
    Pointee,
}

/// What a new object holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Contents {
    Unwritten,
    Zeroed,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub ty: TypeId,
    pub strictness: Strictness,
}

/// Who else may observe a load or store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Plain,
    /// Other threads, if they can reach the address.
    Atomic,
    /// Anything at all. An access that is also atomic counts as volatile.
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bulk {
    pub bytes: Option<u64>,
    /// Volatile or atomic.
    pub strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// `None` for an indirect call.
    pub callee: Option<SymbolKey>,
    pub traits: Traits,
    pub arguments: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugKind {
    /// The first operand is the address of a variable.
    Address,
    Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Pointer,
    Signed,
    Unsigned,
    /// False if either side is not a number.
    OrderedFloat,
    /// True if either side is not a number.
    UnorderedFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Relation {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Xor,
    ShiftLeft,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resize {
    ZeroExtend,
    SignExtend,
    Truncate,
}

/// Signed and unsigned forms are not told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quotient {
    Divide,
    Remainder,
    ShiftRight,
}
