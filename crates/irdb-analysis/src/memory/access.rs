//! What each instruction does to each local object.
//!
//! An object is private until an instruction exposes it, by letting its address go where the
//! analysis does not follow. The exposure counts as a read and a possible write of all of it, and
//! each access that may run later is marked shared. No other thread can see a private object, so an
//! atomic access to one is a plain access.

use std::ops::Range;

use irdb_ir::{
    Access, Allocation, Body, Bulk, Contents, InstId, Op, Operand, Region, Run, Strictness, Table,
    Traits, Transfer, ValueId, cancellation, id_type,
};
use smallvec::SmallVec;

use super::address::{Address, Addresses, ObjectId, Spills};
use crate::control::{Cfg, Moment};
use crate::ssa::EventId;

id_type! {
    pub AccessId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    /// Replaces all of the bytes.
    Write,
    /// Replaces some of the bytes, or none.
    MayWrite,
    /// Makes the bytes unwritten.
    Reset,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryAccess {
    pub inst: InstId,
    pub object: ObjectId,
    pub effect: Effect,
    pub bytes: Range<u64>,
    /// False if `bytes` only bounds the access.
    pub exact: bool,
    /// Whether code that the analysis does not see may use the object by now.
    pub shared: bool,
    /// The read that a write copies.
    pub source: Option<AccessId>,
    /// One for each cell.
    pub(crate) events: Run<EventId>,
}

/// An instruction after which unseen code may use an object.
struct Exposure {
    inst: InstId,
    /// `None` for every object.
    object: Option<ObjectId>,
}

/// Bytes that an instruction may write; `None` for any of the object's.
struct PossibleWrite {
    object: ObjectId,
    bytes: Option<Range<u64>>,
}

struct Collector<'a> {
    body: &'a Body,
    addresses: &'a mut Addresses,
    accesses: Table<AccessId, MemoryAccess>,
    exposures: Vec<Exposure>,
}

pub(super) fn collect(
    body: &Body,
    cfg: &Cfg,
    addresses: &mut Addresses,
    spills: &Spills,
) -> Table<AccessId, MemoryAccess> {
    let accesses = Vec::with_capacity(body.insts.len() * 2 / 3).into();
    let mut collector = Collector { body, addresses, accesses, exposures: Vec::new() };
    let mut loaded_by: Table<ValueId, Option<AccessId>> = Table::filled(body.values.len(), None);
    for inst in cfg.insts(body) {
        cancellation::poll();
        let operands = body.operands_of(inst);
        match body[inst].op {
            Op::Load(load) => {
                let read = collector.transfer(inst, operands[0].value, load, Effect::Read);
                if let Some(result) = body.result(inst) {
                    loaded_by[result] = read;
                }
            }
            Op::Store(store) => {
                let (stored, to) = (operands[0].value, operands[1].value);
                if let Some(address) = collector.addresses.of(stored)
                    && !spills.closed.contains(&inst)
                {
                    collector.expose(inst, address.object);
                    collector.push(inst, address.object, Effect::MayWrite, None);
                }
                if let Some(write) = collector.transfer(inst, to, store, Effect::Write) {
                    collector.accesses[write].source = loaded_by[stored];
                }
            }
            Op::Copy(bulk) => {
                let read = collector.bulk(inst, operands[1].value, bulk, Effect::Read);
                if let Some(write) = collector.bulk(inst, operands[0].value, bulk, Effect::Write) {
                    collector.accesses[write].source = read;
                }
            }
            Op::Fill(bulk) => _ = collector.bulk(inst, operands[0].value, bulk, Effect::Write),
            op => collector.other(inst, op),
        }
    }
    collector.mark_shared(cfg);
    collector.accesses
}

impl Collector<'_> {
    /// Without `bytes`, the access may touch any of the object's.
    #[inline]
    fn push(
        &mut self,
        inst: InstId,
        object: ObjectId,
        effect: Effect,
        bytes: Option<Range<u64>>,
    ) -> Option<AccessId> {
        let exact = bytes.is_some();
        let bytes = bytes.unwrap_or(0..self.addresses.objects[object].extent());
        if bytes.is_empty() {
            return None;
        }
        Some(self.accesses.push(MemoryAccess {
            inst,
            object,
            effect: if effect == Effect::Write && !exact { Effect::MayWrite } else { effect },
            bytes,
            exact,
            shared: false,
            source: None,
            events: Run::default(),
        }))
    }

    fn push_whole(&mut self, inst: InstId, object: ObjectId, effect: Effect) {
        self.push(inst, object, effect, Some(0..self.addresses.objects[object].extent()));
    }

    #[inline]
    fn transfer(
        &mut self,
        inst: InstId,
        pointer: ValueId,
        transfer: Transfer,
        effect: Effect,
    ) -> Option<AccessId> {
        let at = self.addresses.of(pointer)?;
        let bytes = self.addresses.bytes(at, self.body[transfer.ty].size());
        let access = self.push(inst, at.object, effect, bytes)?;
        self.accesses[access].shared = transfer.strictness == Strictness::Volatile;
        Some(access)
    }

    fn bulk(
        &mut self,
        inst: InstId,
        pointer: ValueId,
        bulk: Bulk,
        effect: Effect,
    ) -> Option<AccessId> {
        let at = self.addresses.of(pointer)?;
        let access = self.push(inst, at.object, effect, self.addresses.bytes(at, bulk.bytes))?;
        self.accesses[access].shared = bulk.strict;
        Some(access)
    }

    fn expose(&mut self, inst: InstId, object: ObjectId) {
        self.push(inst, object, Effect::Read, None);
        self.exposures.push(Exposure { inst, object: Some(object) });
    }

    /// Anything but a load, store, copy or fill. All its reads come before its writes.
    #[inline]
    fn other(&mut self, inst: InstId, op: Op) {
        let mut writes = SmallVec::<[PossibleWrite; 4]>::new();
        for (nth, operand) in self.body.operands_of(inst).iter().enumerate() {
            if let Some(address) = self.addresses.of(operand.value)
                && !(nth == 0 && self.only_derives(op, address))
                && let Some(write) = self.operand(inst, operand, address)
            {
                writes.push(write);
            }
        }
        for write in &writes {
            self.push(inst, write.object, Effect::MayWrite, write.bytes.clone());
        }
        match op {
            // The jump back can come from anywhere after it.
            Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE) => {
                self.exposures.push(Exposure { inst, object: None });
            }
            Op::Alloc(allocation) => self.allocate(inst, allocation),
            _ => {}
        }
    }

    /// Whether an instruction does no more than give another address in the same object.
    #[inline]
    fn only_derives(&self, op: Op, base: Address) -> bool {
        match op {
            Op::Cast | Op::Offset { .. } | Op::Field { .. } => true,
            // In memory that the runtime did not allocate, the count lies among the program's bytes.
            Op::Retain => {
                self.addresses.paths.is_some()
                    || self.addresses.objects[base.object].allocation.region == Region::Observed
            }
            _ => false,
        }
    }

    fn operand(&mut self, inst: InstId, operand: &Operand, at: Address) -> Option<PossibleWrite> {
        let object = at.object;
        match self.body[inst].op {
            Op::Debug(_) => _ = self.addresses.objects[object].record.get_or_insert(inst),
            Op::Lifetime { bytes, .. } if self.addresses.is_whole_object(at, bytes) => {
                self.push_whole(inst, object, Effect::Reset);
            }
            Op::Free if operand.access == Access::SUBJECT => {
                self.push_whole(inst, object, Effect::Reset);
            }
            _ if operand.access.intersects(Access::CAPTURE | Access::FLOW) => {
                self.addresses.objects[object].exposed_otherwise = true;
                self.expose(inst, object);
                return Some(PossibleWrite { object, bytes: None });
            }
            _ => {
                // A byte address leads to the whole object, and a path only to its own place.
                let bytes = self.addresses.bytes(at, None);
                if operand.access.contains(Access::READ) {
                    self.push(inst, object, Effect::Read, bytes.clone());
                }
                if operand.access.contains(Access::WRITE) {
                    return Some(PossibleWrite { object, bytes });
                }
            }
        }
        None
    }

    fn allocate(&mut self, inst: InstId, allocation: Allocation) {
        let made = self.body.result(inst).and_then(|value| self.addresses.of(value));
        let Some(Address { object, .. }) = made else { return };
        match allocation.contents {
            // Every cell starts unwritten anyway.
            Contents::Unwritten if self.body[inst].block == Body::ENTRY => {}
            Contents::Unwritten => self.push_whole(inst, object, Effect::Reset),
            Contents::Zeroed | Contents::Unknown => self.push_whole(inst, object, Effect::Write),
        }
        if allocation.region == Region::Shared {
            self.addresses.objects[object].exposed_otherwise = true;
            self.exposures.push(Exposure { inst, object: Some(object) });
        }
    }

    /// Marks each access that may run after an exposure of its object.
    fn mark_shared(&mut self, cfg: &Cfg) {
        if self.exposures.is_empty() {
            return;
        }
        let body = self.body;
        let cycle_starts = cfg.cycle_starts(body);
        let mut earliest = Table::filled(self.addresses.objects.len(), Moment::NEVER);
        let mut earliest_of_all = Moment::NEVER;
        for &Exposure { inst, object } in &self.exposures {
            let slot = object.map_or(&mut earliest_of_all, |object| &mut earliest[object]);
            *slot = cfg.earliest_from(body, &cycle_starts, inst).min(*slot);
        }
        for access in self.accesses.values_mut() {
            let exposed = earliest[access.object].min(earliest_of_all);
            access.shared |= cfg.moment(body, access.inst) >= exposed;
        }
    }
}
