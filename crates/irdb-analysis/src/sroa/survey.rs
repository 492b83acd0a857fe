//! Sorts every use of every object into slices that can be rewritten, and obstacles.

use std::ops::Range;

use irdb_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::control::Cfg;
use crate::def_use::def_use;
use crate::memory::{Address, Addresses, ObjectId};

/// The instruction that keeps an object in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocker {
    pub inst: InstId,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    UnknownSize,
    /// The calling convention or the allocator gives it a meaning of its own.
    Pinned,
    /// The allocator may have to refuse its size or alignment.
    Refusable,
    /// Its bytes are read in other pieces than they were written in, and their order is not known.
    UnknownByteOrder,
    /// A call takes its address.
    Call,
    /// Its address is stored, returned or turned into an integer.
    AddressLeaves,
    Compared,
    /// Its address meets other pointers in a phi or select.
    Merged,
    RuntimeIndex,
    RuntimeLength,
    OutOfBounds,
    /// A volatile access, or a copy that is atomic by element.
    Strict,
    /// It is written after a call that can return twice.
    ReturnsTwice,
    /// It is moved in pieces too large or too many for registers.
    TooLarge,
    /// Bytes of a pointer that a collector tracks are used as something else.
    OpaquePointer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    Load(TypeId),
    Store(TypeId),
    CopyFrom,
    CopyTo,
    Fill,
    /// The object starts again, unwritten or with what its allocator gives it.
    Renew(Contents),
}

impl Usage {
    pub fn reads(self) -> bool {
        matches!(self, Usage::Load(_) | Usage::CopyFrom)
    }

    pub fn writes_data(self) -> bool {
        !self.reads() && self != Usage::Renew(Contents::Unwritten)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Slice {
    pub inst: InstId,
    pub object: ObjectId,
    pub bytes: Range<u64>,
    pub usage: Usage,
    /// For an access through a phi or select: that instruction, and which of its addresses this is.
    pub arm: Option<(InstId, u32)>,
}

pub struct Survey {
    pub(super) blockers: Table<ObjectId, Option<Blocker>>,
    /// In the order of [`Cfg::insts`], until choices are added.
    pub(super) slices: Vec<Slice>,
    /// Instructions that go when the object does: its address arithmetic, hints and deallocations.
    pub(super) incidentals: Vec<(ObjectId, InstId)>,
    pub(super) records: Vec<(Address, InstId)>,
    pub(super) null_tests: Vec<(ObjectId, InstId)>,
    /// Stores of an object's address into another object.
    pub(super) spills: Vec<(ObjectId, InstId, ObjectId)>,
    merges: Vec<(ObjectId, InstId)>,
    /// An object that splits only if another does, and what stops it otherwise.
    needs: Vec<(ObjectId, ObjectId, Blocker)>,
}

impl Survey {
    pub fn new(body: &Body, cfg: &Cfg, addresses: &Addresses) -> Survey {
        let mut survey = Survey {
            blockers: Table::filled(addresses.objects.len(), None),
            slices: Vec::with_capacity(if addresses.objects.is_empty() {
                0
            } else {
                body.insts.len() / 2
            }),
            incidentals: Vec::new(),
            records: Vec::new(),
            null_tests: Vec::new(),
            spills: Vec::new(),
            merges: Vec::new(),
            needs: Vec::new(),
        };
        if addresses.objects.is_empty() {
            return survey;
        }
        let mut jumps_back = Vec::new();
        for inst in cfg.insts(body) {
            // A copy's source is listed before its destination.
            for (nth, operand) in body.operands_of(inst).iter().enumerate().rev() {
                if let Some(address) = addresses.of(operand.value)
                    && let Err(reason) = survey.classify(body, addresses, inst, nth, address)
                {
                    survey.block(address.object, inst, reason);
                }
            }
            match body[inst].op {
                Op::Alloc(allocation) => survey.allocate(body, addresses, inst, allocation),
                Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE) => {
                    jumps_back.push(inst)
                }
                _ => {}
            }
        }
        survey.block_writes_after(body, cfg, &jumps_back);
        survey
    }

    /// Keeps the most telling obstacle: a call that needs the address says least.
    fn block(&mut self, object: ObjectId, inst: InstId, reason: Reason) {
        let slot = &mut self.blockers[object];
        if slot.is_none_or(|first| first.reason == Reason::Call && reason == Reason::AddressLeaves)
        {
            *slot = Some(Blocker { inst, reason });
        }
    }

    fn allocate(
        &mut self,
        body: &Body,
        addresses: &Addresses,
        inst: InstId,
        allocation: Allocation,
    ) {
        let Some(Address { object, .. }) = body.result(inst).and_then(|value| addresses.of(value))
        else {
            return;
        };
        let is_pinned = matches!(allocation.region, Region::PinnedStack | Region::Observed);
        match allocation.size() {
            _ if addresses.paths.is_some() => {}
            _ if is_pinned || allocation.contents == Contents::Unknown => {
                self.block(object, inst, Reason::Pinned)
            }
            Some(size) if size <= i64::MAX as u64 => {
                self.incidentals.push((object, inst));
                if size > 0
                    && (body[inst].block != Body::ENTRY || allocation.contents == Contents::Zeroed)
                {
                    self.slices.push(Slice {
                        inst,
                        object,
                        bytes: 0..size,
                        usage: Usage::Renew(allocation.contents),
                        arm: None,
                    });
                }
            }
            _ => self.block(object, inst, Reason::UnknownSize),
        }
    }

    #[inline]
    fn classify(
        &mut self,
        body: &Body,
        addresses: &Addresses,
        inst: InstId,
        nth: usize,
        address: Address,
    ) -> Result<(), Reason> {
        let (object, access) = (address.object, body.operands_of(inst)[nth].access);
        let extent = addresses.objects[object].extent();
        let (usage, len, strict) = match (body[inst].op, nth) {
            (Op::Load(Transfer { ty, strictness }), _) => {
                (Usage::Load(ty), body[ty].size(), strictness.is_strict())
            }
            (Op::Store(Transfer { ty, strictness }), 1) => {
                (Usage::Store(ty), body[ty].size(), strictness.is_strict())
            }
            (Op::Copy(Bulk { bytes, strict }), 0) => (Usage::CopyTo, bytes, strict),
            (Op::Copy(Bulk { bytes, strict }), 1) => (Usage::CopyFrom, bytes, strict),
            (Op::Fill(Bulk { bytes, strict }), 0) => (Usage::Fill, bytes, strict),
            (Op::Lifetime { bytes }, _)
                if address.offset == Some(0) && bytes.is_none_or(|len| len >= extent) =>
            {
                (Usage::Renew(Contents::Unwritten), Some(extent), false)
            }
            (op, _) => {
                match (op, nth) {
                    (Op::Cast | Op::Offset { .. } | Op::Field { .. } | Op::Retain, 0)
                    | (Op::Lifetime { .. }, _) => self.incidentals.push((object, inst)),
                    (Op::Hint | Op::Free, _) if access == Access::SUBJECT => {
                        self.incidentals.push((object, inst))
                    }
                    (Op::Debug(_), _) => self.records.push((address, inst)),
                    // Only a class instance runs code of its own when it is released.
                    (Op::Release, _)
                        if addresses.paths.is_some()
                            && addresses.objects[object].allocation.contents
                                == Contents::Unwritten => {}
                    (Op::Store(_), _) => {
                        let holder =
                            addresses.of(body.operand(inst, 1)).ok_or(Reason::AddressLeaves)?;
                        self.spills.push((object, inst, holder.object));
                    }
                    (Op::Phi { .. } | Op::Select, _) => self.merges.push((object, inst)),
                    (Op::Compare(_, Relation::Equal | Relation::NotEqual), _)
                        if is_null_test(body, inst, nth, address) =>
                    {
                        self.null_tests.push((object, inst));
                    }
                    (Op::Compare(..), _) => return Err(Reason::Compared),
                    (Op::Call(_) | Op::Alloc(_) | Op::Release | Op::Free | Op::Hint, _) => {
                        return Err(Reason::Call);
                    }
                    _ if !access.intersects(Access::CAPTURE | Access::FLOW) => {
                        return Err(Reason::Call);
                    }
                    _ => return Err(Reason::AddressLeaves),
                }
                return Ok(());
            }
        };
        let bytes = slice_bytes(addresses, address, len, strict)?;
        if bytes.is_empty() && !matches!(usage, Usage::Load(_)) {
            self.incidentals.push((object, inst));
        } else {
            self.slices.push(Slice { inst, object, bytes, usage, arm: None });
        }
        Ok(())
    }

    /// A register is restored by `longjmp` and memory is not, so what changes in between stays in memory.
    fn block_writes_after(&mut self, body: &Body, cfg: &Cfg, calls: &[InstId]) {
        let Some(&call) = calls.first() else { return };
        let cycle_starts = cfg.cycle_starts(body);
        let place = |inst: InstId| (cfg.position(body[inst].block), inst.index());
        let earliest = calls
            .iter()
            .map(|&call| cycle_starts[body[call].block].map_or(place(call), |start| (start, 0)))
            .min();
        for slice in self
            .slices
            .iter()
            .filter(|slice| slice.usage.writes_data() && Some(place(slice.inst)) >= earliest)
        {
            self.blockers[slice.object]
                .get_or_insert(Blocker { inst: call, reason: Reason::ReturnsTwice });
        }
    }

    /// Lets an object split after the slot that holds its address, where `is_followed` says that all readers are known.
    pub(super) fn allow_spills(&mut self, is_followed: impl Fn(InstId) -> bool) {
        for nth in 0..self.spills.len() {
            let (object, inst, holder) = self.spills[nth];
            if is_followed(inst) && holder != object {
                self.needs.push((object, holder, Blocker { inst, reason: Reason::AddressLeaves }));
            } else {
                self.block(object, inst, Reason::AddressLeaves);
            }
        }
    }

    /// Turns accesses through a phi or select of stack addresses into accesses of each alternative.
    pub(super) fn allow_choices(&mut self, body: &Body, cfg: &Cfg, addresses: &Addresses) {
        let merges = std::mem::take(&mut self.merges);
        let uses = std::cell::LazyCell::new(|| def_use(body));
        let (mut decided, count) = (FxHashMap::default(), self.slices.len());
        for (object, merge) in merges {
            let is_allowed = *decided.entry(merge).or_insert_with(|| {
                let arms = choice_arms(body, addresses, merge)
                    .filter(|arms| arms.iter().all(|arm| self.blockers[arm.object].is_none()));
                arms.is_some_and(|arms| {
                    self.add_choice(body, cfg, addresses, &uses, merge, &arms).is_some()
                })
            });
            if !is_allowed {
                self.block(object, merge, Reason::Merged);
            }
        }
        if self.slices.len() > count {
            self.slices.sort_by_key(|slice| {
                (cfg.dominators.subtree(body[slice.inst].block).start, slice.inst)
            });
        }
    }

    fn add_choice(
        &mut self,
        body: &Body,
        cfg: &Cfg,
        addresses: &Addresses,
        uses: &crate::def_use::DefUse,
        merge: InstId,
        arms: &[Address],
    ) -> Option<()> {
        let (mut slices, mut derived) = (Vec::new(), vec![(merge, 0i64)]);
        let mut next = 0;
        while let Some(&(pointer, offset)) = derived.get(next) {
            next += 1;
            for usage in uses[body.result(pointer)?]
                .iter()
                .filter(|usage| cfg.is_reachable(body[usage.inst].block))
            {
                let (kind, Transfer { ty, strictness }): (fn(TypeId) -> Usage, _) =
                    match (body[usage.inst].op, usage.position(body)) {
                        (Op::Load(transfer), _) => (Usage::Load, transfer),
                        (Op::Store(transfer), 1) => (Usage::Store, transfer),
                        (Op::Cast, 0) => {
                            derived.push((usage.inst, offset));
                            continue;
                        }
                        (Op::Offset { bytes }, 0) => {
                            derived.push((usage.inst, offset.checked_add(bytes?)?));
                            continue;
                        }
                        (Op::Debug(_), _) => continue,
                        _ => return None,
                    };
                for (arm, nth) in arms.iter().zip(0..) {
                    let address = Address { offset: arm.offset?.checked_add(offset), ..*arm };
                    let bytes =
                        slice_bytes(addresses, address, body[ty].size(), strictness.is_strict())
                            .ok()
                            .filter(|bytes| !bytes.is_empty())?;
                    slices.push(Slice {
                        inst: usage.inst,
                        object: arm.object,
                        bytes,
                        usage: kind(ty),
                        arm: Some((merge, nth)),
                    });
                }
            }
        }
        self.slices.extend(slices);
        self.incidentals.extend(derived.iter().map(|&(inst, _)| (arms[0].object, inst)));
        let blocker = Blocker { inst: merge, reason: Reason::Merged };
        self.needs.extend(arms.iter().flat_map(|arm| {
            [(arm.object, arms[0].object, blocker), (arms[0].object, arm.object, blocker)]
        }));
        Some(())
    }

    /// `roots`, the slots that hold their addresses, and the objects that must split together with those.
    pub(super) fn entangled(&self, roots: impl Iterator<Item = ObjectId>) -> FxHashSet<ObjectId> {
        let links = self
            .spills
            .iter()
            .map(|&(object, _, holder)| (object, holder))
            .chain(self.needs.iter().map(|&(object, needed, _)| (object, needed)));
        let links = Lists::group(self.blockers.len(), links);
        let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(roots));
        while let Some(object) = pending.pop() {
            if found.insert(object) {
                pending.extend(&links[object]);
            }
        }
        found
    }

    /// Blocks each object that needs a blocked one to split.
    pub(super) fn block_dependents<T>(&self, verdicts: &mut Table<ObjectId, Result<T, Blocker>>) {
        if self.needs.is_empty() {
            return;
        }
        let dependents = Lists::group(
            verdicts.len(),
            self.needs.iter().map(|&(object, needed, blocker)| (needed, (object, blocker))),
        );
        let mut pending: Vec<_> =
            verdicts.ids().filter(|&object| verdicts[object].is_err()).collect();
        while let Some(blocked) = pending.pop() {
            for &(object, blocker) in &dependents[blocked] {
                if verdicts[object].is_ok() {
                    verdicts[object] = Err(blocker);
                    pending.push(object);
                }
            }
        }
    }
}

fn slice_bytes(
    addresses: &Addresses,
    address: Address,
    len: Option<u64>,
    strict: bool,
) -> Result<Range<u64>, Reason> {
    match addresses.bytes(address, len) {
        _ if strict => Err(Reason::Strict),
        Some(bytes) => Ok(bytes),
        None if address.offset.is_none() => Err(Reason::RuntimeIndex),
        None if len.is_none() => Err(Reason::RuntimeLength),
        None => Err(Reason::OutOfBounds),
    }
}

/// In the default address space no object lies at null.
fn is_null_test(body: &Body, compare: InstId, nth: usize, address: Address) -> bool {
    let other = body.operand(compare, 1 - nth);
    address.offset == Some(0)
        && body[other].def == Def::Zero
        && matches!(body.type_of(other), Type::Pointer(pointer) if pointer.space == 0)
}

/// The addresses that a phi or select picks among, if all are slots that last for the whole call.
///
/// An object made in a loop is a new one on each trip, and a phi may hold the old one.
fn choice_arms(body: &Body, addresses: &Addresses, merge: InstId) -> Option<Vec<Address>> {
    const MAX_ARMS: usize = 16;
    let operands = &body.operands_of(merge)[usize::from(body[merge].op == Op::Select)..];
    let arms: Vec<_> = operands
        .iter()
        .take(MAX_ARMS + 1)
        .map(|operand| addresses.of(operand.value))
        .collect::<Option<_>>()?;
    let lasts = |arm: &Address| body[addresses.objects[arm.object].inst].block == Body::ENTRY;
    // Two edges from one block must carry the same value, which numbering the arms would not give.
    let has_own_edges = match body[merge].op {
        Op::Phi { sources } => {
            body.edges[sources].iter().map(|edge| edge.target).collect::<FxHashSet<_>>().len()
                == sources.len()
        }
        _ => true,
    };
    (arms.len() <= MAX_ARMS && arms.iter().all(lasts) && has_own_edges).then_some(arms)
}
