//! Who owns a value, and what each use does about it.

use crate::{InstId, TypeId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ValueKind {
    /// Must be consumed once on every path.
    Owned,
    /// Valid within a borrow scope, or for the whole call.
    Guaranteed,
    Unowned,
    /// Needs no cleanup.
    None,
    Address,
    #[default]
    Unknown,
}

/// Whether a value, or what an address points to, needs cleanup.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cleanup {
    Needed,
    NotNeeded,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ownership {
    /// What it is, unless it turns out to need no cleanup.
    pub kind: ValueKind,
    pub cleanup: Cleanup,
    /// Whether it starts a borrow scope, which must be ended once on every path.
    pub opens_scope: bool,
    /// Whether it is a source variable, whose end must not move across a deinit barrier.
    pub is_lexical: bool,
    /// Whether it is a new aggregate whose destruction may run code besides its members'.
    pub may_have_deinit: bool,
    /// For an address: whether its contents need cleanup whichever enum cases they hold.
    pub always_needs_cleanup: bool,
    /// For the address of a struct or tuple: at least this many of its members need cleanup.
    pub members_needing_cleanup: u8,
    /// For an address that a coroutine yields: how it must be left when the coroutine resumes.
    pub yielded: Option<Contract>,
}

impl Ownership {
    pub fn is_certainly(self, kind: ValueKind) -> bool {
        self.kind == kind && self.cleanup == Cleanup::Needed
    }
}

/// What an instruction does to the lifetime of an operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Nothing at all.
    Ignore,
    /// Needs it alive at this instruction.
    Use,
    /// Makes something that may depend on it for an unknown time.
    Leak,
    /// Ends an owned value, and does nothing else.
    Destroy,
    Consume,
    /// Consumes it into a result that is the same value, and does nothing else.
    Move,
    /// Consumes it into the results, and would take a guaranteed value as well.
    Forward,
    /// The results are parts or addresses of it, valid while it is.
    Project,
    /// The result is the same value under a new name.
    Rename,
    /// Needs it alive until the results' scope ends.
    Borrow,
    EndBorrow,
    /// Hands a borrow scope on to a phi.
    Reborrow,
    /// Passes a guaranteed value to a phi, which is valid as long as its inputs are.
    Merge,
    #[default]
    Unknown,
}

impl Role {
    pub fn consumes(self) -> bool {
        matches!(self, Role::Destroy | Role::Consume | Role::Move | Role::Forward)
    }

    pub fn ends_scope(self) -> bool {
        matches!(self, Role::EndBorrow | Role::Reborrow)
    }
}

/// What an instruction needs of the memory at an address, and how it leaves it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Holding {
    Ignores,
    /// Needs a value there, and leaves one.
    Keeps,
    /// Needs a value there, and may leave another.
    Changes,
    Takes,
    /// Needs it empty, and fills it.
    Fills,
    /// Needs it empty, and puts a borrowed value there until the result's scope ends.
    Lends,
    /// Leaves it in a state that may or may not need cleanup.
    Blurs,
    /// Finishes what the filling of a payload began.
    Tags,
    /// Needs it empty, for good.
    Frees,
    /// Fills it on the terminator's nth edge.
    FillsOnEdge(u8),
    /// Takes it on the terminator's first edge, and keeps it on the others.
    TakesOnSuccess,
    /// Branches on its case. This is also said of an enum that is not in memory.
    Switches,
    #[default]
    Unknown,
}

/// What the calling convention says of the memory behind an address parameter or a yielded address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contract {
    /// Arrives full, and must be left empty.
    Consumed,
    /// Arrives full, and must be left full.
    Kept,
    /// Arrives empty, and must be full when the function returns.
    Result,
}

/// A closure that the function makes. Its instruction's operands are the captures, then the callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Closure {
    pub inst: InstId,
    /// Whether it only borrows its captures.
    pub on_stack: bool,
    /// `None` if the callee is itself a closure, or some capture cannot be passed safely.
    pub captures: Option<Vec<Capture>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capture {
    pub passing: Passing,
    /// Whether the callee consumes it.
    pub is_consumed: bool,
    pub is_copyable: bool,
    /// Of the value, or of what the address points to.
    pub ty: TypeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// Trivial or inout: the closure owns nothing.
    AsIs,
    Direct,
    Indirect,
}
