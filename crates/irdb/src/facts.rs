//! The facts that a [`crate::Snapshot`] gives about a function.
//!
//! Names have no sigil and no quotes, and unnamed values and blocks go by their number. Each type
//! serializes to the JSON that `irdb show` prints.

use serde::{Serialize, Serializer};

use crate::{Frame, Source, Span};

/// Something about each block, in text order. It serializes as an object keyed by block name.
#[derive(Clone, Debug, PartialEq)]
pub struct PerBlock<T>(pub(crate) Vec<(String, T)>);

impl<T> PerBlock<T> {
    /// Each block's name and entry.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    /// The entry of the block with this name.
    pub fn get(&self, block: &str) -> Option<&T> {
        self.iter().find(|(name, _)| *name == block).map(|(_, entry)| entry)
    }
}

impl<T: Serialize> Serialize for PerBlock<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// A natural loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loop {
    /// The block through which it is entered.
    pub header: String,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// In text order, with those of inner loops.
    pub blocks: Vec<String>,
}

/// How a block chooses among its successors.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Branch {
    /// What the probabilities rest on.
    pub basis: Basis,
    /// One for each edge, in the terminator's order.
    pub edges: Vec<BranchEdge>,
}

/// One way out of a block.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BranchEdge {
    /// The successor.
    pub to: String,
    /// From 0 to 1.
    pub probability: f64,
}

/// What branch probabilities rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Basis {
    /// Weights in the text.
    Profile,
    /// Loops go on, and blocks that trap, unwind or call cold code are avoided.
    Structure,
    /// Pointers and numbers are seldom equal, null or negative.
    Comparison,
    /// Nothing favours any edge.
    Uniform,
}

/// An SSA value with its uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ValueUses {
    /// Its name.
    pub value: String,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// Each mention as an operand, in text order.
    pub uses: Vec<Span>,
}

/// The values that are live at a block's two ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Live {
    /// Without the block's own phis.
    #[serde(rename = "in")]
    pub live_in: Vec<String>,
    /// With what its successors' phis take from it.
    #[serde(rename = "out")]
    pub live_out: Vec<String>,
}

/// A read or write of local memory, with the accesses that it is chained to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// The instruction.
    #[serde(flatten)]
    pub span: Span,
    /// What it does.
    pub kind: AccessKind,
    /// The stack slot or heap allocation.
    pub object: String,
    /// The part of it, or `None` where that is known only at run time.
    pub field: Option<Field>,
    /// For a read, the lines of the writes that reach it; for a write, the lines of the reads that it reaches.
    pub chained: Vec<u32>,
    /// For a read, on how many paths any of it has been written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
    /// Whether other code may use the object by now, so that the chain may have more members.
    pub shared: bool,
    /// The source line, variable and field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AccessKind {
    /// Reads the bytes, or may do so.
    Read,
    /// Replaces the bytes.
    Write,
    /// May replace some of the bytes.
    MayWrite,
}

/// On how many paths memory has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Written {
    /// On none.
    Never,
    /// On some.
    Sometimes,
    /// On all, or it is not known.
    Always,
}

/// A part of an object. LLVM IR gives byte ranges, and SIL gives paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Field {
    /// Where it starts, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// Its size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Its path, such as `header.flags`, from the IR or from debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Whether a pointer can outlive the call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Escape {
    /// The parameter or allocation.
    pub value: String,
    /// Which it is.
    pub kind: PointerKind,
    /// False only where that is certain.
    pub escapes: bool,
    /// The instruction that lets it out, and the chain of callees.
    pub why: Option<String>,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// The source variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// Where a pointer comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum PointerKind {
    /// The caller.
    Param,
    /// A stack slot.
    Stack,
    /// A heap allocation.
    Heap,
}

/// Whether an object can be replaced by one SSA value for each field.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SroaCandidate {
    /// The allocation.
    pub value: String,
    /// Whether it can.
    pub candidate: bool,
    /// The parts that carry data from a write to a read.
    pub fields: Vec<Field>,
    /// The instruction that prevents it.
    pub why: Option<String>,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// The source variable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

/// The ownership of a SIL function's values and memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Ownership {
    /// In text order.
    pub values: Vec<ValueOwnership>,
    /// What each stack slot and address parameter holds at each use, for those whose uses are all understood.
    pub memory: Vec<Initialization>,
}

/// Who is responsible for one value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ValueOwnership {
    /// Its name.
    pub value: String,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// Its kind.
    pub kind: OwnershipKind,
    /// What each use does to it.
    pub uses: Vec<OwnershipUse>,
    /// The lines on which it is consumed, or on which its borrow scope ends.
    pub ends: Vec<u32>,
    /// The owned values and borrow scopes that must outlive it.
    pub within: Vec<String>,
    /// For a copy: whether `join-lifetimes` or `drop-copies` removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removable: Option<bool>,
    /// For a copy that stays: why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// A value's ownership kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OwnershipKind {
    /// It must be consumed once on every path.
    Owned,
    /// It is valid within a borrow scope, or for the whole call.
    Guaranteed,
    /// It must be copied before it is relied on.
    Unowned,
    /// It is trivial, or an address.
    None,
    /// The text does not say.
    Unknown,
}

/// One use of a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct OwnershipUse {
    /// Where it is.
    pub line: u32,
    /// What it does.
    pub effect: UseEffect,
}

/// What a use does to a value's lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum UseEffect {
    /// Ends it.
    Consume,
    /// Passes its ownership, or its guarantee, on to a result.
    Forward,
    /// Starts a scope that it must outlive.
    Borrow,
    /// Ends its scope.
    EndBorrow,
    /// Hands its scope on to a block argument.
    Reborrow,
    /// Needs it alive at that moment.
    Use,
    /// The instruction is not understood.
    Unknown,
}

/// What memory holds just before an instruction uses it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Initialization {
    /// The stack slot or address parameter.
    pub object: String,
    /// The instruction's line.
    pub line: u32,
    /// `None` if that holds only for some parts or paths, or is not known.
    pub initialized: Option<bool>,
}

/// What a cost is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CostKind {
    /// A stack slot.
    Stack,
    /// A heap allocation, or a closure's context.
    Heap,
    /// A copy of memory.
    Copy,
    /// A new reference.
    Retain,
}

/// The figures of one cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CostEstimate {
    /// What it is spent on.
    pub kind: CostKind,
    /// Its size, where that is known.
    pub bytes: Option<u64>,
    /// Its block's runs per call.
    pub freq: f64,
}

impl CostEstimate {
    /// `freq` times `bytes`, or `freq` alone.
    pub fn weight(&self) -> f64 {
        self.freq * self.bytes.map_or(1.0, |bytes| bytes as f64)
    }
}

/// A stack slot, heap allocation, copy or retain, and why it remains.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// Its kind, size and frequency.
    #[serde(flatten)]
    pub estimate: CostEstimate,
    /// The instruction.
    #[serde(flatten)]
    pub span: Span,
    /// The object that is allocated or copied from, or the value that is retained.
    pub object: Option<String>,
    /// What keeps it there.
    pub why: String,
    /// The variable, and the line in this function's own source, past all inlining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The places inside the code that was inlined at that line, innermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inlined_from: Vec<Frame>,
}
