//! Def-use chains through local memory, field by field.
//!
//! ```text
//! %p = alloca { i32, i32 }      cells: [0, 4) [4, 8)
//! store i64 0, ptr %p           writes both
//! store i32 1, ptr %p           writes the first
//! load i64, ptr %p              reads the second store's cell and the first store's
//! ```
//!
//! An object is cut into cells at the edges of its accesses, so its size costs nothing. Each cell is
//! a variable for the sparse SSA construction.

mod access;
mod address;
mod cells;
mod chains;
mod flow;
mod inspected;
mod paths;
mod pointers;

pub use access::{AccessId, Effect, MemoryAccess};
pub use address::{Address, Addresses, Object, ObjectId};
pub(crate) use cells::{Cuts, add_cuts, cells_within, tidy_cuts};
pub use chains::Chains;
pub use flow::{Written, Writtenness};
pub use inspected::is_inspected;
use irdb_ir::{Body, InstId, Op, Table, Transfer, VariablePart, footprint};
pub use pointers::{Derivation, Pointers, Reached, Search};

use self::address::Spills;
use self::cells::CellAccess;
use crate::control::Cfg;
use crate::ssa::{EventId, Origin, Ssa};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub addresses: Addresses,
    /// In the order of [`Cfg::insts`]; an instruction's read comes before its write.
    pub accesses: Table<AccessId, MemoryAccess>,
    cuts: Table<ObjectId, Cuts>,
    events: Table<EventId, CellAccess>,
    pub(crate) ssa: Ssa,
    /// Stores of an address whose every reader `addresses` follows, sorted.
    closed_spills: Vec<InstId>,
}

footprint!(Memory: addresses, accesses, cuts, events, ssa, closed_spills);

/// Each round sees through one more level of addresses kept in local slots.
const MAX_ROUNDS: usize = 4;

impl Memory {
    pub fn new(body: &Body, cfg: &Cfg) -> Memory {
        let mut spills = Spills::default();
        let mut memory = Memory::solve(body, cfg, &spills);
        for _ in 1..MAX_ROUNDS {
            if !memory.find_spills(body, &mut spills) {
                break;
            }
            memory = Memory::solve(body, cfg, &spills);
        }
        memory
    }

    fn solve(body: &Body, cfg: &Cfg, spills: &Spills) -> Memory {
        let mut addresses = Addresses::through_spills(body, cfg, spills);
        if addresses.objects.is_empty() {
            return Memory::default();
        }
        let mut accesses = access::collect(body, cfg, &mut addresses, spills);
        let cuts = cells::cut(&addresses, &accesses);
        let (events, ssa) = cells::connect(body, cfg, &cuts, &mut accesses);
        let mut closed_spills = Vec::from_iter(spills.closed.iter().copied());
        closed_spills.sort_unstable();
        Memory { addresses, accesses, cuts, events, ssa, closed_spills }
    }

    pub(crate) fn is_closed_spill(&self, store: InstId) -> bool {
        self.closed_spills.binary_search(&store).is_ok()
    }

    /// Finds slots that hold an address only to hand it straight back. True if that hides an object's every exposure.
    fn find_spills(&self, body: &Body, spills: &mut Spills) -> bool {
        let objects = &self.addresses.objects;
        let spilled = |access: &MemoryAccess| {
            let is_plain = matches!(body[access.inst].op, Op::Store(_))
                && access.effect == Effect::Write
                && !access.shared;
            if is_plain { self.addresses.of(body.operand(access.inst, 0)) } else { None }
        };
        let is_promising = |address: Address| !objects[address.object].exposed_otherwise;
        if !self.accesses.values().iter().filter_map(spilled).any(is_promising) {
            return false;
        }
        let reloads: Table<AccessId, _> =
            self.accesses.ids().map(|load| self.reloaded_store(body, load)).collect();
        let leaks = self.observed_versions(|load| reloads[load].is_none());
        let mut helps = false;
        for (id, access) in self.accesses.iter() {
            if let Some((store, loaded)) = reloads[id].zip(body.result(access.inst)) {
                spills.reloads.insert(loaded, body.operand(store, 0));
            } else if let Some(address) = spilled(access)
                && !access.events.iter().any(|event| leaks[self.ssa.written_by(event)])
            {
                helps |= spills.closed.insert(access.inst) && is_promising(address);
            }
        }
        helps
    }

    /// The one store whose pointer a load certainly gets back.
    fn reloaded_store(&self, body: &Body, load: AccessId) -> Option<InstId> {
        let load = &self.accesses[load];
        let Op::Load(Transfer { ty, .. }) = body[load.inst].op else { return None };
        let mut writers =
            load.events.iter().map(|event| match self.ssa.origin(self.ssa.reaching[event]) {
                Origin::Event(write) => Some(self.events[write].access),
                _ => None,
            });
        let first = writers.next().flatten()?;
        if !writers.all(|other| other == Some(first)) {
            return None;
        }
        let store = &self.accesses[first];
        let same_type =
            matches!(body[store.inst].op, Op::Store(stored) if body[stored.ty] == body[ty]);
        let is_exact = load.exact
            && !load.shared
            && store.effect == Effect::Write
            && store.bytes == load.bytes;
        if same_type && is_exact && body[ty].is_pointer() { Some(store.inst) } else { None }
    }

    pub fn object(&self, access: &MemoryAccess) -> &Object {
        &self.addresses.objects[access.object]
    }

    /// The part of a source variable that an access touches.
    pub fn variable_part(&self, body: &Body, access: &MemoryAccess) -> Option<VariablePart> {
        let (start, len) = (access.bytes.start, access.bytes.end - access.bytes.start);
        let bytes = if access.exact { Some((start, len)) } else { None };
        self.object(access).variable(body, bytes)
    }
}
