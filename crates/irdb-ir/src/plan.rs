//! A rewrite of one body, as an analysis plans it and a dialect prints it.

use std::ops::Range;

use crate::{BlockId, InstId, Table, Type, ValueId, id_type};

id_type! {
    /// An instruction that a plan adds.
    pub NewId
}

#[derive(Debug, Default)]
pub struct Plan {
    /// A use of one of their results that is not replaced must be unreachable, or a debug record.
    pub removed: Vec<InstId>,
    pub replaced: Vec<(ValueId, Arg)>,
    /// Each comes after those that it uses, unless it is a phi.
    pub added: Table<NewId, New>,
    pub redirected: Vec<Redirect>,
    /// Block arguments that were owned, and are now guaranteed.
    pub now_borrowed: Vec<NowBorrowed>,
    /// Whether running the pass on the result may achieve more.
    pub may_continue: bool,
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.removed.is_empty()
            && self.replaced.is_empty()
            && self.added.is_empty()
            && self.redirected.is_empty()
    }
}

#[derive(Clone, Debug)]
pub struct NowBorrowed {
    pub argument: ValueId,
    /// For a phi, the parameters and borrow scopes that its inputs are borrowed from.
    pub lenders: Vec<ValueId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arg {
    Value(ValueId),
    New(NewId),
    Undefined,
    Zero,
    Int(i64),
}

#[derive(Clone, Debug)]
pub struct New {
    pub before: InstId,
    pub op: NewOp,
    /// Of the result, or of the value that is stored or described.
    pub ty: Type,
    pub named_after: Option<ValueId>,
}

#[derive(Clone, Debug)]
pub enum NewOp {
    Own(OwnOp),
    Phi(Vec<(Arg, BlockId)>),
    /// From the given type: a change of width between integers, or else of type alone.
    Convert(Arg, Type),
    ShiftLeft(Arg, u64),
    ShiftRight(Arg, u64),
    Or(Arg, Arg),
    /// The nth member or element of a value of the given type.
    Extract(Arg, Type, u64),
    /// The first value with its nth member or element replaced by the second.
    Insert(Arg, Arg, u64),
    /// `[condition, if true, if false]`.
    Select([Arg; 3]),
    /// Whether an integer of the given type has this value.
    Equals(Arg, Type, i64),
    /// The load or store that it goes before, on a branch of its own that is taken if `condition`
    /// is `runs_if`. Where a load does not run, the result is `otherwise`.
    Guarded {
        condition: Arg,
        runs_if: bool,
        otherwise: Option<Arg>,
    },
    /// Reads at an offset from the source of the copy that it goes before.
    LoadCopied {
        base: Arg,
        offset: u64,
    },
    /// Writes at an offset from the destination of the copy that it goes before.
    StoreCopied {
        value: Arg,
        base: Arg,
        offset: u64,
    },
    /// Gives the debugger some bytes of what `record` located, counted from the record's address.
    Describe {
        record: InstId,
        value: Arg,
        bytes: Range<u64>,
        is_whole_object: bool,
    },
}

/// An instruction that manages ownership.
#[derive(Clone, Copy, Debug)]
pub enum OwnOp {
    Copy(Arg),
    /// Moves a value into a lexical lifetime.
    MoveLexical(Arg),
    Destroy(Arg),
    /// Destroys the closure that the call it goes before used to consume.
    DestroyCallee,
    Slot {
        is_lexical: bool,
    },
    Fill {
        from: Arg,
        to: Arg,
        takes: bool,
    },
    Empty(Arg),
    Free(Arg),
}

/// Makes a call of a closure call its callee, with the captures after its own arguments.
#[derive(Clone, Debug)]
pub struct Redirect {
    pub call: InstId,
    pub closure: InstId,
    pub captures: Vec<Arg>,
}

/// A function's text after a plan.
#[derive(Debug, Default)]
pub struct Printed {
    pub text: Vec<u8>,
    /// The old and new number of each unnamed value and block that remains, in order.
    pub renumbered: Vec<(u32, u32)>,
    /// Declarations that the new text needs and the module lacks.
    pub declarations: Vec<&'static str>,
}

impl Printed {
    pub fn new_number(&self, old: u32) -> Option<u32> {
        self.renumbered
            .binary_search_by_key(&old, |pair| pair.0)
            .ok()
            .map(|nth| self.renumbered[nth].1)
    }
}
