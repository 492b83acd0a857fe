//! What each instruction does to each local object.

use std::ops::Range;

use irdb_ir::*;

use super::address::{Address, Addresses, ObjectId, Spills};
use crate::control::Cfg;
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

struct Collector<'a> {
    body: &'a Body,
    addresses: &'a mut Addresses,
    accesses: Table<AccessId, MemoryAccess>,
    /// Instructions after which unseen code may use one object, or any.
    exposures: Vec<(Option<ObjectId>, InstId)>,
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
        let operands = body.operands_of(inst);
        let address =
            |collector: &Collector<'_>, nth: usize| collector.addresses.of(operands[nth].value);
        match body[inst].op {
            Op::Load(Transfer { ty, strictness }) => {
                let read = address(&collector, 0).and_then(|from| {
                    collector.transfer(
                        inst,
                        from,
                        body[ty].size(),
                        Effect::Read,
                        strictness.is_strict(),
                    )
                });
                body.result(inst).into_iter().for_each(|value| loaded_by[value] = read);
            }
            Op::Store(Transfer { ty, strictness }) => {
                if let Some(stored) =
                    address(&collector, 0).filter(|_| !spills.closed.contains(&inst))
                {
                    collector.expose(inst, stored);
                }
                if let Some(write) = address(&collector, 1).and_then(|to| {
                    collector.transfer(
                        inst,
                        to,
                        body[ty].size(),
                        Effect::Write,
                        strictness.is_strict(),
                    )
                }) {
                    collector.accesses[write].source = loaded_by[operands[0].value];
                }
            }
            Op::Copy(Bulk { bytes, strict }) => {
                let read = address(&collector, 1)
                    .and_then(|from| collector.transfer(inst, from, bytes, Effect::Read, strict));
                if let Some(write) = address(&collector, 0)
                    .and_then(|to| collector.transfer(inst, to, bytes, Effect::Write, strict))
                {
                    collector.accesses[write].source = read;
                }
            }
            Op::Fill(Bulk { bytes, strict }) => {
                address(&collector, 0)
                    .and_then(|to| collector.transfer(inst, to, bytes, Effect::Write, strict));
            }
            op => collector.other(inst, op),
        }
    }
    collector.mark_shared(cfg);
    collector.accesses
}

impl Collector<'_> {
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
        let effect = if effect == Effect::Write && !exact { Effect::MayWrite } else { effect };
        let access = MemoryAccess {
            inst,
            object,
            effect,
            bytes,
            exact,
            shared: false,
            source: None,
            events: Run::default(),
        };
        (!access.bytes.is_empty()).then(|| self.accesses.push(access))
    }

    #[inline]
    fn transfer(
        &mut self,
        inst: InstId,
        at: Address,
        len: Option<u64>,
        effect: Effect,
        strict: bool,
    ) -> Option<AccessId> {
        let access = self.push(inst, at.object, effect, self.addresses.bytes(at, len))?;
        self.accesses[access].shared = strict;
        Some(access)
    }

    fn expose(&mut self, inst: InstId, address: Address) {
        self.push(inst, address.object, Effect::Read, None);
        self.push(inst, address.object, Effect::MayWrite, None);
        self.exposures.push((Some(address.object), inst));
    }

    fn other(&mut self, inst: InstId, op: Op) {
        let body = self.body;
        let mut written = smallvec::SmallVec::<[(ObjectId, Option<Range<u64>>); 4]>::new();
        for (nth, operand) in body.operands_of(inst).iter().enumerate() {
            let Some(address) = self.addresses.of(operand.value) else { continue };
            let object = &mut self.addresses.objects[address.object];
            let whole = Some(0..object.extent());
            match op {
                Op::Cast | Op::Offset { .. } | Op::Field { .. } | Op::Retain if nth == 0 => {}
                Op::Debug(_) => _ = object.record.get_or_insert(inst),
                Op::Lifetime { bytes }
                    if address.offset == Some(0)
                        && bytes.is_none_or(|len| len >= object.extent()) =>
                {
                    self.push(inst, address.object, Effect::Reset, whole);
                }
                Op::Free if operand.access == Access::SUBJECT => {
                    _ = self.push(inst, address.object, Effect::Reset, whole)
                }
                _ if operand.access.intersects(Access::CAPTURE | Access::FLOW) => {
                    object.exposed_otherwise = true;
                    self.push(inst, address.object, Effect::Read, None);
                    self.exposures.push((Some(address.object), inst));
                    written.push((address.object, None));
                }
                _ => {
                    // A byte address leads to the whole object, and a path only to its own place.
                    let reached = self.addresses.bytes(address, None);
                    if operand.access.contains(Access::READ) {
                        self.push(inst, address.object, Effect::Read, reached.clone());
                    }
                    written.extend(
                        operand.access.contains(Access::WRITE).then_some((address.object, reached)),
                    );
                }
            }
        }
        written
            .into_iter()
            .for_each(|(object, bytes)| _ = self.push(inst, object, Effect::MayWrite, bytes));
        match op {
            Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE) => {
                self.exposures.push((None, inst))
            }
            Op::Alloc(allocation) => self.allocate(inst, allocation),
            _ => {}
        }
    }

    fn allocate(&mut self, inst: InstId, allocation: Allocation) {
        let Some(Address { object, .. }) =
            self.body.result(inst).and_then(|value| self.addresses.of(value))
        else {
            return;
        };
        let whole = Some(0..self.addresses.objects[object].extent());
        match allocation.contents {
            // Every cell starts unwritten anyway.
            Contents::Unwritten if self.body[inst].block == Body::ENTRY => {}
            Contents::Unwritten => _ = self.push(inst, object, Effect::Reset, whole),
            Contents::Zeroed | Contents::Unknown => {
                _ = self.push(inst, object, Effect::Write, whole)
            }
        }
    }

    /// Marks each access that may run after an exposure of its object.
    fn mark_shared(&mut self, cfg: &Cfg) {
        if self.exposures.is_empty() {
            return;
        }
        let body = self.body;
        let cycle_starts = cfg.cycle_starts(body);
        let never = (u32::MAX, 0);
        let (mut earliest, mut earliest_of_all) =
            (Table::filled(self.addresses.objects.len(), never), never);
        for &(object, inst) in &self.exposures {
            let block = body[inst].block;
            let from =
                cycle_starts[block].map_or((cfg.position(block), inst.index()), |start| (start, 0));
            let slot = object.map_or(&mut earliest_of_all, |object| &mut earliest[object]);
            *slot = from.min(*slot);
        }
        for access in self.accesses.values_mut() {
            let here = (cfg.position(body[access.inst].block), access.inst.index());
            access.shared |= here >= earliest[access.object].min(earliest_of_all);
        }
    }
}
