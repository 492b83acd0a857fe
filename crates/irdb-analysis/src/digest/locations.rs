//! What each address points into, and which stack slots and globals are only loaded and stored.

use irdb_ir::{
    Body, Called, Def, EnclosingField, Id, InstId, Op, Placed, SymbolKey, Table, ValueId,
};
use rustc_hash::FxHashSet;

use super::slots::is_slot;

/// An address, as a distance from another value.
#[derive(Clone, Copy)]
pub(super) struct Location {
    pub root: ValueId,
    /// `None` if it is known only at run time.
    pub offset: Option<i32>,
    /// The last field that was picked on the way.
    pub field: Option<EnclosingField>,
}

impl Location {
    pub fn is_same(self, other: Location) -> bool {
        (self.root, self.offset) == (other.root, other.offset)
    }
}

pub(super) struct Locations {
    pub of: Table<ValueId, Location>,
    /// The stack slots that are used in any way but to load and store scalars at fixed offsets.
    exposed: FxHashSet<ValueId>,
    /// The stores into stack slots, by slot and offset.
    stores: Vec<((ValueId, Option<i32>), InstId)>,
    pub address_taken: Vec<SymbolKey>,
}

impl Locations {
    pub fn new(placed: &Placed) -> Locations {
        let body = &placed.body;
        let mut all = Locations {
            of: locate(placed),
            exposed: FxHashSet::default(),
            stores: Vec::new(),
            address_taken: placed.obscured.clone(),
        };
        let mut calls = placed.calls.iter().peekable();
        for (id, inst) in body.insts.iter() {
            let mut operands = body.operands_of(id);
            let call = calls.next_if(|call| call.inst == id);
            let mut accessed = None;
            match inst.op {
                _ if call.is_some_and(|call| matches!(call.called, Called::Name(_))) => {
                    operands = &operands[..operands.len().saturating_sub(1)];
                }
                _ if call.is_some() => {}
                Op::Debug(_) | Op::Lifetime { .. } | Op::Hint | Op::Compare(..) => continue,
                Op::Free | Op::Release => continue,
                Op::Load(_) => (accessed, operands) = (body.result(id).zip(operands.first()), &[]),
                Op::Store(_) => {
                    accessed = Some((operands[0].value, &operands[1]));
                    operands = &operands[..1];
                }
                // Its result stands for its first operand.
                _ if body.result(id).is_some_and(|result| all.of[result].root != result) => {
                    operands = &operands[1..];
                }
                _ => {}
            }
            for operand in operands {
                all.expose(placed, operand.value);
            }
            let Some((value, address)) = accessed else { continue };
            let Location { root, offset, .. } = all.of[address.value];
            let is_in_slot = is_slot(body, root);
            if !is_scalar(body, value) || is_in_slot && offset.is_none() {
                all.expose(placed, root);
            }
            if is_in_slot && matches!(inst.op, Op::Store(_)) {
                all.stores.push(((root, offset), id));
            }
        }
        all.stores.sort_unstable();
        all.address_taken.sort_unstable();
        all.address_taken.dedup();
        all
    }

    fn expose(&mut self, placed: &Placed, value: ValueId) {
        let root = self.of[value].root;
        let may_be_global = match placed.body[root].def {
            Def::Other => true,
            Def::Inst(_) => !placed.body.machine.is_complete,
            _ => false,
        };
        if is_slot(&placed.body, root) {
            self.exposed.insert(root);
        } else if may_be_global {
            self.address_taken.extend(placed.address_of(root).map(|address| address.global));
        }
    }

    /// Whether a value is a stack slot that holds only what [`Locations::stores_to`] put there.
    pub fn is_private(&self, body: &Body, root: ValueId) -> bool {
        is_slot(body, root) && !self.exposed.contains(&root)
    }

    pub fn stores_to(&self, at: Location) -> impl Iterator<Item = InstId> + use<'_> {
        let place = (at.root, at.offset);
        let first = self.stores.partition_point(|&(other, _)| other < place);
        let end = self.stores.partition_point(|&(other, _)| other <= place);
        self.stores[first..end].iter().map(|&(_, store)| store)
    }
}

/// Whether a load or store of a value touches at most one pointer.
pub(super) fn is_scalar(body: &Body, value: ValueId) -> bool {
    let ty = body.type_of(value);
    ty.shape().is_none() && ty.size().is_none_or(|size| size <= 8)
}

fn locate(placed: &Placed) -> Table<ValueId, Location> {
    let body = &placed.body;
    let itself = |nth| Location { root: ValueId::at(nth), offset: Some(0), field: None };
    let mut of: Table<ValueId, Location> = (0..body.values.len()).map(itself).collect();
    let mut fields = placed.fields.iter().peekable();
    for (id, inst) in body.insts.iter() {
        let picked = fields.next_if(|(picking, _)| *picking == id).map(|&(_, field)| field);
        let step = match inst.op {
            Op::Cast => Some(0),
            Op::Offset { bytes } => bytes.and_then(|bytes| i32::try_from(bytes).ok()),
            Op::Field { .. } => None,
            _ => continue,
        };
        // An operand that is defined further down has no location yet.
        if let Some(result) = body.result(id)
            && let Some(base) = body.operands_of(id).first()
            && body.defining_inst(base.value).is_none_or(|earlier| earlier < id)
        {
            let Location { root, offset, field } = of[base.value];
            let offset = offset.zip(step).and_then(|(offset, step)| offset.checked_add(step));
            of[result] = Location { root, offset, field: picked.or(field) };
        }
    }
    of
}
