//! The faults that are found, and the paths to them.

use std::collections::{BTreeMap, BTreeSet};

use irdb_ir::{BlockId, Footprint, InstId, SymbolKey, Table, id_type};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Disposal, Fact, OwningField, Range};

/// A long path is kept from this many choices before its end.
const MAX_CHOICES: usize = 8;

/// A function's faults.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Whether its paths could not be followed, as in a function that calls `setjmp`.
    pub is_skipped: bool,
    /// In text order.
    pub faults: Vec<Fault>,
    pub owners: Vec<OwningField>,
    pub disposals: Vec<Disposal>,
}

impl Footprint for Report {
    fn heap_bytes(&self) -> usize {
        let paths: usize =
            self.faults.iter().flat_map(|fault| &fault.path).map(Vec::heap_bytes).sum();
        self.faults.heap_bytes() + paths + self.owners.heap_bytes() + self.disposals.heap_bytes()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub kind: FaultKind,
    /// The access, the call that makes it, the return of an address or the allocation that leaks.
    pub site: Site,
    /// The object's allocation, if it is in this function.
    #[serde(with = "irdb_ir::serde_id")]
    pub allocation: Option<InstId>,
    /// What freed the object or, for a leak, the return.
    #[serde(with = "irdb_ir::serde_id")]
    pub other: Option<InstId>,
    /// The steps from the entry. This is `None` if no path was found, and none was ruled out.
    pub path: Option<Vec<Step>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FaultKind {
    /// No path has written what is read.
    Unset,
    /// Some path has not.
    SometimesUnset,
    UseAfterFree,
    UseAfterScope,
    DoubleFree,
    Leak,
    ReturnsStackAddress,
    LeavesStackAddress,
}

/// An instruction and, if it is a call, the fact of the callee that is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
    pub inner: Option<(SymbolKey, Fact)>,
}

/// A choice that a path makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Goes {
        #[serde(with = "irdb_ir::serde_id")]
        branch: InstId,
        #[serde(with = "irdb_ir::serde_id")]
        to: BlockId,
    },
    Returns {
        #[serde(with = "irdb_ir::serde_id")]
        call: InstId,
        result: Range,
    },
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
    /// The function returns with no pointer to it left.
    Leaked,
    /// It is no longer followed, where too many paths meet.
    Unknown,
}

id_type! {
    pub(super) TrailId
}

/// What one pass has met.
pub(super) struct Findings {
    /// The first of each kind at each instruction.
    faults: BTreeMap<(InstId, FaultKind), (Fault, Option<TrailId>)>,
    /// The loads and calls that found what they read written, on some path.
    pub found_written: Table<InstId, bool>,
    /// The loads of a scalar that are suspect for more than a forced merge.
    pub worth_noting: BTreeSet<InstId>,
    /// The arrays that a loop writes. The path on which it stops short is seldom a real one.
    pub filled_in_loops: BTreeSet<InstId>,
    /// For an operand of an instruction in a loop and an object, the first offset that it had there.
    pub targets_in_loops: FxHashMap<(InstId, usize, InstId), Option<i32>>,
    /// Each step, with the one before it.
    pub trails: Table<TrailId, (Step, Option<TrailId>)>,
}

impl Findings {
    pub fn new(instructions: usize) -> Self {
        let found_written = Table::filled(instructions, false);
        Findings {
            faults: BTreeMap::new(),
            found_written,
            worth_noting: BTreeSet::new(),
            filled_in_loops: BTreeSet::new(),
            targets_in_loops: FxHashMap::default(),
            trails: Table::default(),
        }
    }

    /// Drops the suspects that are not worth a search, and returns whether any are left.
    pub fn sift(&mut self) -> bool {
        self.faults.retain(|_, (fault, _)| {
            let is_filled = fault.allocation.is_some_and(|it| self.filled_in_loops.contains(&it));
            !(fault.kind == FaultKind::SometimesUnset
                && is_filled
                && self.found_written[fault.site.inst])
        });
        !self.faults.is_empty()
    }

    pub fn add(&mut self, fault: Fault, trail: Option<TrailId>) {
        self.faults.entry((fault.site.inst, fault.kind)).or_insert((fault, trail));
    }

    /// For each fault, an instruction that a path must reach to show it.
    pub fn places(&self) -> Vec<InstId> {
        let place = |fault: &Fault| match fault.kind {
            FaultKind::Leak | FaultKind::SometimesUnset => fault.other,
            _ => None,
        };
        self.faults.values().map(|(fault, _)| place(fault).unwrap_or(fault.site.inst)).collect()
    }

    fn path_to(&self, trail: Option<TrailId>) -> Vec<Step> {
        let ids = std::iter::successors(trail, |&id| self.trails[id].1);
        let mut steps: Vec<_> = ids.take(MAX_CHOICES).map(|id| self.trails[id].0).collect();
        steps.reverse();
        steps
    }

    /// The suspects of a survey that a search has confirmed, or could not clear.
    pub fn confirm(
        &self,
        search: &Findings,
        is_complete: bool,
        is_exhaustive: bool,
        always_precedes: impl Fn(InstId, InstId) -> bool,
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (key, (suspect, _)) in &self.faults {
            let is_read = suspect.kind == FaultKind::SometimesUnset;
            let mut fault = match search.faults.get(key) {
                Some((fault, trail)) => {
                    Fault { path: Some(search.path_to(*trail)), ..fault.clone() }
                }
                None if is_read && !is_exhaustive && self.worth_noting.contains(&key.0) => {
                    suspect.clone()
                }
                // Every path to it passes the `free`, so which one is followed does not matter.
                None if matches!(suspect.kind, FaultKind::UseAfterFree | FaultKind::DoubleFree)
                    && !is_exhaustive
                    && suspect.other.is_some_and(|free| always_precedes(free, key.0)) =>
                {
                    Fault { path: Some(Vec::new()), ..suspect.clone() }
                }
                None => continue,
            };
            let is_never_written = is_complete && !self.found_written[fault.site.inst];
            if is_read && is_never_written && fault.path.is_some() {
                fault.kind = FaultKind::Unset;
            }
            faults.push(fault);
        }
        // One mistake is reported once, at its first place with a path.
        faults.sort_by_key(|fault| fault.path.is_none());
        let mut causes = BTreeSet::new();
        faults.retain(|fault| {
            let cause = match fault.kind {
                FaultKind::Unset | FaultKind::SometimesUnset => fault.allocation,
                FaultKind::UseAfterFree | FaultKind::UseAfterScope | FaultKind::DoubleFree => {
                    fault.other
                }
                _ => return true,
            };
            causes.insert(cause)
        });
        faults.sort_by_key(|fault| fault.site.inst);
        faults
    }
}
