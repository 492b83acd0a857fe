//! The faults that are found, and the paths to them.

use irdb_ir::{BlockId, Footprint, InstId, SymbolKey, id_type, serde_id};
use serde::{Deserialize, Serialize};

use super::{Disposal, Fact, FieldUse, Range, Resource};

/// What the analysis of a function has to tell the lints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub coverage: Coverage,
    /// Whether the targets of indirect calls, here or in a callee, could show more faults.
    pub wants_targets: bool,
    /// In text order.
    pub faults: Vec<Fault>,
    pub field_uses: Vec<FieldUse>,
    pub disposals: Vec<Disposal>,
    /// What it does with each result of a callee that may be null.
    pub null_results: Vec<NullResult>,
}

impl Footprint for Report {
    fn heap_bytes(&self) -> usize {
        let paths: usize =
            self.faults.iter().flat_map(|fault| &fault.path).map(Vec::heap_bytes).sum();
        self.faults.heap_bytes()
            + paths
            + self.field_uses.heap_bytes()
            + self.disposals.heap_bytes()
            + self.null_results.heap_bytes()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    Whole,
    /// The budget ran out.
    Partial,
    /// It is too large, or its IR is incomplete.
    Skipped,
    /// It calls `setjmp` or the like, whose edges the graph lacks.
    ReturnsTwice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NullResult {
    pub callee: SymbolKey,
    /// Whether it tests the result. Otherwise it uses it untested.
    pub is_tested: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The access, the call that makes it, the return of an address or the allocation that leaks.
    pub site: Site,
    /// The object's allocation, if it is in this function.
    #[serde(with = "serde_id")]
    pub allocation: Option<InstId>,
    pub resource: Resource,
    /// What freed the object or made the pointer null. For a leak, the return.
    #[serde(with = "serde_id")]
    pub other: Option<InstId>,
    /// The steps from the entry. This is `None` if no path was found, and none was ruled out.
    pub path: Option<Vec<Step>>,
}

impl Fault {
    /// The instruction that all faults from the same mistake share.
    pub(super) fn cause(&self) -> InstId {
        let cause = match self.kind.family() {
            FaultKind::SometimesUninit => self.allocation,
            FaultKind::UseAfterFree | FaultKind::NullDereference => self.other,
            _ => None,
        };
        cause.unwrap_or(self.site.inst)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FaultKind {
    UseAfterFree,
    UseAfterScope,
    /// A freed pointer follows a format. That is a use unless the format prints its address.
    PrintsFreed,
    DoubleFree,
    ReturnsFreed,
    ReturnsStackAddress,
    LeavesStackAddress,
    Leak(Resource),
    /// A field is overwritten while it holds the only pointer to an object.
    OverwrittenField,
    NullDereference,
    /// A null result that the arguments do not rule out, and that the caller may know not to occur.
    NullResult,
    UncheckedAllocation,
    /// No path has written what is read.
    Uninit,
    /// Some path has not.
    SometimesUninit,
}

impl FaultKind {
    /// One kind for all that can come from the same mistake.
    pub(super) fn family(self) -> FaultKind {
        use FaultKind::*;
        match self {
            UseAfterScope | PrintsFreed | DoubleFree | ReturnsFreed => UseAfterFree,
            NullResult | UncheckedAllocation => NullDereference,
            Uninit => SometimesUninit,
            _ => self,
        }
    }

    pub fn is_leak(self) -> bool {
        matches!(self, FaultKind::Leak(_) | FaultKind::OverwrittenField)
    }
}

/// An instruction and, if it is a call, the fact of the callee that is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(with = "serde_id")]
    pub inst: InstId,
    pub inner: Option<(SymbolKey, Fact)>,
}

/// Something that happens on the path to a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Goes {
        #[serde(with = "serde_id")]
        branch: InstId,
        #[serde(with = "serde_id")]
        to: BlockId,
    },
    Returns {
        #[serde(with = "serde_id")]
        call: InstId,
        result: Range,
    },
    /// The path passes [`Fault::allocation`], or the store that overwrites a field.
    Allocates,
    /// The object is freed, or its scope ends.
    Ends(Site),
}

id_type! {
    pub(super) TrailId
}

/// One thing that can become of a heap object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ending {
    pub allocation: InstId,
    pub at: InstId,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    Freed,
    /// It is returned, or left in the caller's memory.
    Returned,
    /// It is stored, or passed to code that may keep it.
    HandedOn,
    /// No pointer to it is left.
    Leaked,
}
