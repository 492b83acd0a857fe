//! Loads and stores through an address that is picked at run time from a few known ones.
//!
//! The picker is a select or phi of addresses, or an offset whose index has few possible values.
//! Each access through it becomes one slice for each address, or arm. A load then selects among the
//! arms' values, and a store gives each arm a select of the new and the old value.
//!
//! ```text
//! %p = select i1 %c, ptr %a, ptr %b
//! %v = load i32, ptr %p                     %v = select i1 %c, i32 %in.a, i32 %in.b
//! ```
//!
//! An arm outside the objects that split keeps the access itself, on a branch of its own. It cannot
//! point into one of them, because an object that splits has no use but those that are listed.

use std::cell::LazyCell;

use irdb_ir::{
    BlockId, Body, Def, InstId, Op, Table, Traits, Transfer, Type, ValueId, cancellation, id_type,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::object_uses::{Blocker, Dependency, Mention, ObjectUses, Reason, Slice, Spill, Usage};
use crate::def_use::{DefUse, def_use};
use crate::memory::{Address, ObjectId};

const MAX_ARMS: usize = 16;
/// The number that all the outside arms of a phi share.
const OUTSIDE: i64 = -1;

id_type! {
    pub(super) ChoiceId
}

pub(super) struct Choice {
    pub picker: InstId,
    /// For a phi, the number of the arm on each edge.
    pub edge_numbers: Vec<i64>,
    /// The number that stands for the arms outside the objects that split, if there are any.
    pub outside: Option<i64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Arm {
    pub choice: ChoiceId,
    /// What picks it: a select's condition as 1 or 0, the number of a phi's edge, or an index.
    pub number: i64,
}

/// An arm that lies in an object.
#[derive(Clone, Copy)]
pub(super) struct LocalArm {
    address: Address,
    number: i64,
}

/// A load or store at a constant offset from the picked address.
struct PickedAccess {
    inst: InstId,
    offset: i64,
    usage: Usage,
    transfer: Transfer,
}

#[derive(Default)]
struct PickedUses {
    /// The picker, and the casts and offsets of its result.
    arithmetic: Vec<InstId>,
    accesses: Vec<PickedAccess>,
}

impl ObjectUses<'_> {
    /// Turns each picker into a choice, or else into an obstacle for the objects that it picks from.
    pub(super) fn add_choices(&mut self) {
        let (body, cfg) = (self.body, self.cfg);
        let uses = LazyCell::new(|| def_use(body));
        let last_bound = LazyCell::new(|| last_bound_insts(body));
        let slices_before = self.slices.len();
        let mut decided = FxHashMap::default();
        for Mention { object, inst: picker } in std::mem::take(&mut self.pickers) {
            cancellation::poll();
            let is_choice = *decided.entry(picker).or_insert_with(|| {
                let can_guard = |inst: InstId| last_bound[body[inst].block] < Some(inst);
                self.add_choice(picker, object, &uses, can_guard).is_some()
            });
            if !is_choice {
                self.block(object, picker, reason_of(body, picker));
            }
        }
        if self.slices.len() > slices_before {
            self.slices.sort_by_key(|slice| cfg.preorder_key(body, slice.inst));
        }
    }

    /// `object` is one that `picker` picks from.
    fn add_choice(
        &mut self,
        picker: InstId,
        object: ObjectId,
        uses: &LazyCell<DefUse, impl FnOnce() -> DefUse>,
        can_guard: impl Fn(InstId) -> bool,
    ) -> Option<()> {
        let body = self.body;
        let mut choice = Choice { picker, edge_numbers: Vec::new(), outside: None };
        let is_index = matches!(body[picker].op, Op::Offset { .. });
        let arms = if is_index {
            index_arms(body, picker, self.addresses.of(body.operand(picker, 0))?)?
        } else {
            self.merged_arms(&mut choice)?
        };
        let leader = arms.first()?.address.object;
        if self.blockers[leader].is_some() {
            return None;
        }
        let picked = self.picked_uses(picker, object, uses)?;
        if choice.outside.is_some() && !picked.accesses.iter().all(|access| can_guard(access.inst))
        {
            return None;
        }

        let id = irdb_ir::Id::at(self.choices.len());
        let mut slices = Vec::new();
        for &PickedAccess { inst, offset, usage, transfer } in &picked.accesses {
            let slices_before = slices.len();
            for &LocalArm { address, number } in &arms {
                let address = Address { offset: address.offset?.checked_add(offset), ..address };
                let arm = Some(Arm { choice: id, number });
                match self.transfer_bytes(address, transfer) {
                    Ok(bytes) if !bytes.is_empty() => {
                        slices.push(Slice { inst, object: address.object, bytes, usage, arm });
                    }
                    // No run that is defined uses this index here.
                    Err(Reason::OutOfBounds) if is_index => {}
                    _ => return None,
                }
            }
            if slices.len() == slices_before {
                return None;
            }
        }
        self.slices.extend(slices);

        if choice.outside.is_some() {
            self.block_outside_arms(picker, &arms);
        } else {
            let mentions = picked.arithmetic.iter().map(|&inst| Mention { object: leader, inst });
            self.incidentals.extend(mentions);
        }
        // The objects split all together or not at all.
        let blocker = Blocker { inst: picker, reason: Reason::Merged };
        for object in arms.iter().map(|arm| arm.address.object).filter(|&other| other != leader) {
            self.dependencies.push(Dependency { object, needed: leader, blocker });
            self.dependencies.push(Dependency { object: leader, needed: object, blocker });
        }
        self.choices.push(choice);
        Some(())
    }

    /// The arms of a phi or select that lie in objects that may split. Notes the others in `choice`.
    fn merged_arms(&self, choice: &mut Choice) -> Option<Vec<LocalArm>> {
        let (body, picker) = (self.body, choice.picker);
        let operands = body.operands_of(picker);
        let mut arms = Vec::new();
        let Op::Phi { sources } = body[picker].op else {
            for (operand, number) in operands[1..].iter().zip([1, 0]) {
                match self.place_arm(picker, operand.value) {
                    Placed::Local(address) => arms.push(LocalArm { address, number }),
                    Placed::Outside => choice.outside = Some(number),
                    Placed::Undecided => return None,
                }
            }
            return Some(arms);
        };
        // Equal addresses share a number, so two edges from one block carry the same, as they must.
        for operand in operands.iter().take(sources.len()) {
            let number = match self.place_arm(picker, operand.value) {
                Placed::Local(address) => match arms.iter().find(|arm| arm.address == address) {
                    Some(arm) => arm.number,
                    None if arms.len() == MAX_ARMS => return None,
                    None => {
                        let number = arms.len() as i64;
                        arms.push(LocalArm { address, number });
                        number
                    }
                },
                Placed::Outside => *choice.outside.insert(OUTSIDE),
                Placed::Undecided => return None,
            };
            choice.edge_numbers.push(number);
        }
        Some(arms)
    }

    fn place_arm(&self, picker: InstId, value: ValueId) -> Placed {
        let (body, addresses) = (self.body, self.addresses);
        let Some(address) = addresses.of(value) else {
            return if addresses.paths.is_some() { Placed::Undecided } else { Placed::Outside };
        };
        // An object made in a loop is a new one on each trip, and a phi may hold the old one.
        let may_be_stale = body[picker].op != Op::Select
            && body[addresses.objects[address.object].inst].block != Body::ENTRY;
        let is_spill = |inst: InstId| {
            matches!(body[inst].op, Op::Store(_)) && addresses.of(body.operand(inst, 1)).is_some()
        };
        match self.blockers[address.object] {
            None if !may_be_stale && address.offset.is_some() => Placed::Local(address),
            _ if addresses.paths.is_some() => Placed::Undecided,
            Some(Blocker { inst, reason: Reason::AddressLeaves }) if is_spill(inst) => {
                Placed::Undecided
            }
            _ => Placed::Outside,
        }
    }

    /// The picker stays, and so does each object that it still points to.
    fn block_outside_arms(&mut self, picker: InstId, arms: &[LocalArm]) {
        for operand in self.body.operands_of(picker) {
            if let Some(address) = self.addresses.of(operand.value)
                && !arms.iter().any(|arm| arm.address == address)
            {
                self.block(address.object, picker, Reason::Merged);
            }
        }
    }

    /// `None` if the picked address is used for anything but to load and store.
    fn picked_uses(
        &mut self,
        picker: InstId,
        object: ObjectId,
        uses: &DefUse,
    ) -> Option<PickedUses> {
        let body = self.body;
        let mut picked = PickedUses::default();
        let mut pending = vec![(picker, 0i64)];
        while let Some((pointer, offset)) = pending.pop() {
            cancellation::poll();
            picked.arithmetic.push(pointer);
            for usage in &uses[body.result(pointer)?] {
                let inst = usage.inst;
                if !self.cfg.is_reachable(body[inst].block) {
                    continue;
                }
                let access = |usage, transfer| PickedAccess { inst, offset, usage, transfer };
                match (body[inst].op, usage.position(body)) {
                    (Op::Load(load), _) => picked.accesses.push(access(Usage::Load(load.ty), load)),
                    (Op::Store(store), 1) => {
                        picked.accesses.push(access(Usage::Store(store.ty), store));
                    }
                    (Op::Cast, 0) => pending.push((inst, offset)),
                    (Op::Offset { bytes }, 0) => pending.push((inst, offset.checked_add(bytes?)?)),
                    (Op::Debug(_), _) => {}
                    // Once the slot that it is kept in has split, it is worth another try.
                    (Op::Store(_), _) => {
                        let holder = self.addresses.of(body.operand(inst, 1))?.object;
                        self.spills.push(Spill { object, store: inst, holder });
                        return None;
                    }
                    _ => return None,
                }
            }
        }
        Some(picked)
    }
}

enum Placed {
    Local(Address),
    Outside,
    /// A later round may find that its object splits, and that no branch is needed.
    Undecided,
}

fn reason_of(body: &Body, picker: InstId) -> Reason {
    match body[picker].op {
        Op::Offset { .. } => Reason::RuntimeIndex,
        _ => Reason::Merged,
    }
}

/// The last instruction of each block that must not move to a later block.
fn last_bound_insts(body: &Body) -> Table<BlockId, Option<InstId>> {
    let mut last = Table::filled(body.blocks.len(), None);
    for (id, inst) in body.insts.iter() {
        let is_bound = match inst.op {
            // Outside the entry block it would grow the stack at run time.
            Op::Alloc(allocation) => inst.block == Body::ENTRY && allocation.region.is_stack(),
            Op::Call(call) => call.traits.contains(Traits::BOUND_TO_BLOCK),
            _ => false,
        };
        if is_bound {
            last[inst.block] = Some(id);
        }
    }
    last
}

/// The addresses that an offset from `base` can give, if its index has few possible values.
pub(super) fn index_arms(body: &Body, offset: InstId, base: Address) -> Option<Vec<LocalArm>> {
    let nth =
        body.machine.scaled_offsets.binary_search_by_key(&offset, |scaled| scaled.inst).ok()?;
    let scaled = body.machine.scaled_offsets[nth];
    let mut arms = Vec::new();
    for number in possible_values(body, body.operand(offset, 1))? {
        let distance = number.checked_mul(scaled.stride.try_into().ok()?)?;
        let distance = distance.checked_add(scaled.fixed)?;
        // A longer one may wrap around, depending on the width of the target's indexes.
        let distance = i16::try_from(distance).ok()?;
        let offset = base.offset?.checked_add(distance.into())?;
        arms.push(LocalArm { address: Address { offset: Some(offset), ..base }, number });
    }
    Some(arms)
}

/// A few numbers that include every value of an integer made of constants, selects, phis and extensions.
pub(super) fn possible_values(body: &Body, value: ValueId) -> Option<Vec<i64>> {
    const MAX_VISITS: usize = 4 * MAX_ARMS;
    let (mut numbers, mut pending) = (Vec::new(), vec![value]);
    let (mut seen, mut is_extended) = (FxHashSet::default(), false);
    while let Some(value) = pending.pop() {
        if let Def::Int(number) = body[value].def {
            numbers.push(number);
        } else if let Some(narrow) = before_extension(body, value) {
            if *body.type_of(narrow) == Type::Int(1) {
                numbers.extend([-1, 0, 1]);
            } else {
                is_extended = true;
                pending.push(narrow);
            }
        } else {
            let (inst, op) = body.defining_op(value)?;
            let inputs = match op {
                Op::Select => &body.operands_of(inst)[1..],
                Op::Phi { .. } => body.operands_of(inst),
                _ => return None,
            };
            if inputs.len() + seen.len() + numbers.len() > MAX_VISITS {
                return None;
            }
            if seen.insert(value) {
                pending.extend(inputs.iter().map(|input| input.value));
            }
        }
    }
    numbers.sort_unstable();
    numbers.dedup();
    // Extending by zeros and by the sign agree on the numbers that are not negative.
    let is_ambiguous = is_extended && numbers.iter().any(|&number| number < 0);
    if numbers.len() > MAX_ARMS || is_ambiguous {
        return None;
    }
    Some(numbers)
}

/// The operand of the instruction that makes `value`, if all it does is to widen an integer.
pub(super) fn before_extension(body: &Body, value: ValueId) -> Option<ValueId> {
    let (inst, Op::Other | Op::Resize(_)) = body.defining_op(value)? else { return None };
    let [operand] = body.operands_of(inst) else { return None };
    match (body.type_of(operand.value), body.type_of(value)) {
        (Type::Int(from), Type::Int(to)) if from < to => Some(operand.value),
        _ => None,
    }
}
