//! Sorts every use of every object into slices that can be rewritten, and obstacles.
//!
//! An object without a blocker has no use that is not listed here. So no other code can
//! reach it, on this thread or another, and its atomic loads and stores are plain ones.

use std::ops::Range;

use irdb_ir::{
    Access, Allocation, Body, Bulk, Contents, Def, InstId, Lists, Op, Region, Relation, Strictness,
    Table, Traits, Transfer, Type, TypeId, ValueId, cancellation,
};
use rustc_hash::FxHashSet;

use super::Verdicts;
use super::choices::{Arm, Choice, ChoiceId, index_arms};
use crate::control::Cfg;
use crate::memory::{Address, Addresses, Object, ObjectId};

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
    /// It is live across a call that can return twice, and written after it.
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

/// One instruction's use of some known bytes of an object.
#[derive(Clone, Debug)]
pub(super) struct Slice {
    pub inst: InstId,
    pub object: ObjectId,
    pub bytes: Range<u64>,
    pub usage: Usage,
    /// Set if the instruction uses these bytes only when a choice falls on them.
    pub arm: Option<Arm>,
}

/// An instruction that has to do with an object, but moves none of its bytes.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    pub object: ObjectId,
    pub inst: InstId,
}

/// A debug record that points into an object.
#[derive(Clone, Copy)]
pub(super) struct Record {
    pub address: Address,
    pub inst: InstId,
}

/// A store of an object's address into another object.
#[derive(Clone, Copy)]
pub(super) struct Spill {
    pub object: ObjectId,
    pub store: InstId,
    pub holder: ObjectId,
}

/// `object` splits only if `needed` does, and otherwise has this blocker.
#[derive(Clone, Copy)]
pub(super) struct Dependency {
    pub object: ObjectId,
    pub needed: ObjectId,
    pub blocker: Blocker,
}

pub(super) struct ObjectUses<'a> {
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub addresses: &'a Addresses,
    pub blockers: Table<ObjectId, Option<Blocker>>,
    /// In the order of [`Cfg::insts`]. A copy's source comes before its destination.
    pub slices: Vec<Slice>,
    /// Instructions that go when the object does: its address arithmetic, hints and deallocations.
    pub incidentals: Vec<Mention>,
    pub records: Vec<Record>,
    pub null_tests: Vec<Mention>,
    pub spills: Vec<Spill>,
    pub dependencies: Vec<Dependency>,
    pub choices: Table<ChoiceId, Choice>,
    /// The phis, selects and offsets that may turn out to be choices.
    pub pickers: Vec<Mention>,
    /// The addresses that come from such an offset. Their uses are sorted with the choice.
    picked_by_index: FxHashSet<ValueId>,
}

impl<'a> ObjectUses<'a> {
    /// `is_followed` says of a spill whether `addresses` knows every load that gets the address back.
    pub fn new(
        body: &'a Body,
        cfg: &'a Cfg,
        addresses: &'a Addresses,
        is_followed: impl Fn(InstId) -> bool,
    ) -> Self {
        let mut object_uses = ObjectUses {
            body,
            cfg,
            addresses,
            blockers: Table::filled(addresses.objects.len(), None),
            slices: Vec::new(),
            incidentals: Vec::new(),
            records: Vec::new(),
            null_tests: Vec::new(),
            spills: Vec::new(),
            dependencies: Vec::new(),
            choices: Table::default(),
            pickers: Vec::new(),
            picked_by_index: FxHashSet::default(),
        };
        if addresses.objects.is_empty() {
            return object_uses;
        }
        object_uses.slices.reserve(body.insts.len() / 2);
        let mut setjmps = Vec::new();
        for inst in cfg.insts(body) {
            cancellation::poll();
            // Backwards, so that a copy's source is listed before its destination.
            for (nth, operand) in body.operands_of(inst).iter().enumerate().rev() {
                if let Some(address) = addresses.of(operand.value)
                    && let Err(reason) = object_uses.classify(inst, nth, address)
                {
                    object_uses.block(address.object, inst, reason);
                }
            }
            match body[inst].op {
                Op::Alloc(allocation) => object_uses.allocate(inst, allocation),
                Op::Call(call) if call.traits.contains(Traits::RETURNS_TWICE) => setjmps.push(inst),
                _ => {}
            }
        }
        object_uses.block_unreachable_roots();
        object_uses.judge_spills(is_followed);
        object_uses.add_merges();
        object_uses.add_choices();
        // Last, because choices add writes.
        object_uses.block_across_setjmp(&setjmps);
        object_uses
    }

    /// Keeps the first obstacle that lasts. A call that needs the address may go with inlining.
    pub fn block(&mut self, object: ObjectId, inst: InstId, reason: Reason) {
        let inst =
            if reason == Reason::UnknownSize { self.addresses.objects[object].inst } else { inst };
        let slot = &mut self.blockers[object];
        if slot.is_none_or(|first| first.reason == Reason::Call && reason != Reason::Call) {
            *slot = Some(Blocker { inst, reason });
        }
    }

    fn allocate(&mut self, inst: InstId, allocation: Allocation) {
        let (body, addresses) = (self.body, self.addresses);
        let Some(Address { object, .. }) = body.result(inst).and_then(|value| addresses.of(value))
        else {
            return;
        };
        if addresses.paths.is_some() {
            return;
        }
        let is_pinned =
            matches!(allocation.region, Region::PinnedStack | Region::Observed | Region::Shared);
        if is_pinned || allocation.contents == Contents::Unknown {
            return self.block(object, inst, Reason::Pinned);
        }
        if allocation.region == Region::Refusable {
            return self.block(object, inst, Reason::Refusable);
        }
        let extent = addresses.objects[object].extent();
        // A slot of a type without a known size can still be loaded and stored as that type.
        let has_one_type = body[allocation.ty] != Type::Unknown && body[inst].operands.is_empty();
        if extent == Object::UNBOUNDED && !has_one_type {
            return self.block(object, inst, Reason::UnknownSize);
        }
        self.incidentals.push(Mention { object, inst });
        // Every field starts unwritten anyway, and the entry block runs once.
        let changes_nothing =
            body[inst].block == Body::ENTRY && allocation.contents == Contents::Unwritten;
        if extent > 0 && !changes_nothing {
            let usage = Usage::Renew(allocation.contents);
            self.slices.push(Slice { inst, object, bytes: 0..extent, usage, arm: None });
        }
    }

    /// Files one operand that points into an object.
    #[inline]
    fn classify(&mut self, inst: InstId, nth: usize, address: Address) -> Result<(), Reason> {
        let (body, object) = (self.body, address.object);
        if address.offset.is_none() && self.picked_by_index.contains(&body.operand(inst, nth)) {
            if matches!(body[inst].op, Op::Cast | Op::Offset { .. }) {
                self.picked_by_index.extend(body.result(inst));
            }
            return Ok(());
        }
        let (usage, bytes) = match (body[inst].op, nth) {
            (Op::Load(load), _) => (Usage::Load(load.ty), self.transfer_bytes(address, load)?),
            (Op::Store(store), 1) => (Usage::Store(store.ty), self.transfer_bytes(address, store)?),
            (Op::Copy(bulk), 0) => (Usage::CopyTo, self.bulk_bytes(address, bulk)?),
            (Op::Copy(bulk), 1) => (Usage::CopyFrom, self.bulk_bytes(address, bulk)?),
            (Op::Fill(bulk), 0) => (Usage::Fill, self.bulk_bytes(address, bulk)?),
            (Op::Lifetime { bytes, .. }, _) if self.addresses.is_whole_object(address, bytes) => {
                (Usage::Renew(Contents::Unwritten), 0..self.addresses.objects[object].extent())
            }
            _ => return self.classify_mention(inst, nth, address),
        };
        if bytes.is_empty() && !matches!(usage, Usage::Load(_)) {
            self.incidentals.push(Mention { object, inst });
        } else {
            self.slices.push(Slice { inst, object, bytes, usage, arm: None });
        }
        Ok(())
    }

    /// Files a use that neither reads nor writes known bytes.
    fn classify_mention(
        &mut self,
        inst: InstId,
        nth: usize,
        address: Address,
    ) -> Result<(), Reason> {
        let (body, addresses, object) = (self.body, self.addresses, address.object);
        let (mention, access) = (Mention { object, inst }, body.operands_of(inst)[nth].access);
        let has_paths = addresses.paths.is_some();
        match (body[inst].op, nth) {
            (Op::Offset { bytes: None }, 0) if index_arms(body, inst, address).is_some() => {
                self.pickers.push(mention);
                self.picked_by_index.extend(body.result(inst));
            }
            (Op::Cast | Op::Offset { .. } | Op::Field { .. }, 0) | (Op::Lifetime { .. }, _) => {
                self.incidentals.push(mention);
            }
            (Op::Retain, 0) if has_paths => self.incidentals.push(mention),
            (Op::Hint | Op::Free, _) if access == Access::SUBJECT => self.incidentals.push(mention),
            // A write barrier that names this object as a child goes when the parent does.
            (Op::Hint, _) => {
                let parent = addresses.of(body.operand(inst, 0)).ok_or(Reason::Call)?;
                let blocker = Blocker { inst, reason: Reason::Call };
                self.dependencies.push(Dependency { object, needed: parent.object, blocker });
            }
            (Op::Debug(_), _) => self.records.push(Record { address, inst }),
            // Only a class instance runs code of its own when it is released.
            (Op::Release, _)
                if has_paths
                    && addresses.objects[object].allocation.contents == Contents::Unwritten => {}
            (Op::Store(_), _) => {
                let holder = addresses.of(body.operand(inst, 1)).ok_or(Reason::AddressLeaves)?;
                self.spills.push(Spill { object, store: inst, holder: holder.object });
            }
            (Op::Phi { .. } | Op::Select, _) => self.pickers.push(mention),
            (Op::Compare(_, Relation::Equal | Relation::NotEqual), _)
                if is_null_test(body, inst, nth, address) =>
            {
                self.null_tests.push(mention);
            }
            (Op::Compare(..), _) => return Err(Reason::Compared),
            (Op::Call(_) | Op::Alloc(_) | Op::Retain | Op::Release | Op::Free, _) => {
                return Err(Reason::Call);
            }
            _ if access.intersects(Access::CAPTURE | Access::FLOW) => {
                return Err(Reason::AddressLeaves);
            }
            _ => return Err(Reason::Call),
        }
        Ok(())
    }

    /// The bytes that a load or store touches.
    #[inline]
    pub fn transfer_bytes(
        &self,
        address: Address,
        transfer: Transfer,
    ) -> Result<Range<u64>, Reason> {
        if transfer.strictness == Strictness::Volatile {
            return Err(Reason::Strict);
        }
        let (object, ty) = (&self.addresses.objects[address.object], &self.body[transfer.ty]);
        if object.extent() != Object::UNBOUNDED {
            return self.known_bytes(address, ty.size());
        }
        let is_used_whole = address.offset == Some(0) && *ty == self.body[object.allocation.ty];
        if is_used_whole { Ok(0..Object::UNBOUNDED) } else { Err(Reason::UnknownSize) }
    }

    fn bulk_bytes(&self, address: Address, bulk: Bulk) -> Result<Range<u64>, Reason> {
        if bulk.strict {
            return Err(Reason::Strict);
        }
        if self.addresses.objects[address.object].extent() == Object::UNBOUNDED {
            return Err(Reason::UnknownSize);
        }
        self.known_bytes(address, bulk.bytes)
    }

    #[inline]
    fn known_bytes(&self, address: Address, len: Option<u64>) -> Result<Range<u64>, Reason> {
        match self.addresses.bytes(address, len) {
            Some(bytes) => Ok(bytes),
            None if address.offset.is_none() => Err(Reason::RuntimeIndex),
            None if len.is_none() => Err(Reason::RuntimeLength),
            None => Err(Reason::OutOfBounds),
        }
    }

    /// In unreachable code an address becomes poison, but a call such as `llvm.gcroot` is valid
    /// only with the slot itself.
    fn block_unreachable_roots(&mut self) {
        let (body, cfg) = (self.body, self.cfg);
        for block in body.block_ids().filter(|&block| !cfg.is_reachable(block)) {
            for inst in body[block].insts.iter() {
                let Op::Call(call) = body[inst].op else { continue };
                if !call.traits.contains(Traits::BOUND_TO_BLOCK) {
                    continue;
                }
                for operand in body.operands_of(inst) {
                    if let Some(address) = self.addresses.of(operand.value) {
                        self.block(address.object, inst, Reason::Call);
                    }
                }
            }
        }
    }

    /// An object whose address is kept in a slot can split after that slot, if all its readers are known.
    fn judge_spills(&mut self, is_followed: impl Fn(InstId) -> bool) {
        for nth in 0..self.spills.len() {
            let Spill { object, store, holder } = self.spills[nth];
            if is_followed(store) && holder != object {
                let blocker = Blocker { inst: store, reason: Reason::AddressLeaves };
                self.dependencies.push(Dependency { object, needed: holder, blocker });
            } else {
                self.block(object, store, Reason::AddressLeaves);
            }
        }
    }

    /// The object that `inst` makes, the slots that hold its address, and all that those need in turn.
    pub fn entangled(&self, inst: InstId) -> FxHashSet<ObjectId> {
        let holders = self.spills.iter().map(|spill| (spill.object, spill.holder));
        let needs = self.dependencies.iter().map(|link| (link.object, link.needed));
        let links = Lists::group(self.blockers.len(), holders.chain(needs));
        let objects = &self.addresses.objects;
        let mut pending: Vec<_> = objects.ids().filter(|&id| objects[id].inst == inst).collect();
        let mut found = FxHashSet::default();
        while let Some(object) = pending.pop() {
            if found.insert(object) {
                pending.extend(&links[object]);
            }
        }
        found
    }

    /// Blocks each object that needs a blocked one to split.
    pub fn block_dependents(&self, verdicts: &mut Verdicts) {
        if self.dependencies.is_empty() {
            return;
        }
        let dependents =
            Lists::group(verdicts.len(), self.dependencies.iter().map(|link| (link.needed, link)));
        let mut pending: Vec<_> =
            verdicts.ids().filter(|&object| verdicts[object].is_err()).collect();
        while let Some(blocked) = pending.pop() {
            for link in &dependents[blocked] {
                if verdicts[link.object].is_ok() {
                    verdicts[link.object] = Err(link.blocker);
                    pending.push(link.object);
                }
            }
        }
    }
}

/// In the default address space no object lies at null.
fn is_null_test(body: &Body, compare: InstId, nth: usize, address: Address) -> bool {
    let other = body.operand(compare, 1 - nth);
    address.offset == Some(0)
        && body[other].def == Def::Zero
        && matches!(body.type_of(other), Type::Pointer(pointer) if pointer.space == 0)
}
