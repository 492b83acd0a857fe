//! Which values point into which local object.

use irdb_ir::{
    Allocation, Body, DebugKind, Id, InstId, Op, Places, Table, ValueId, VariablePart,
    cancellation, footprint, id_type,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::paths::Paths;
use crate::control::Cfg;

id_type! {
    pub ObjectId
}

/// A stack slot or heap allocation that the function makes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    pub inst: InstId,
    pub value: ValueId,
    pub allocation: Allocation,
    /// The first debug record that points into it.
    pub record: Option<InstId>,
    /// Its size, a bound on that, or the number of its places.
    extent: u64,
    /// Whether its address goes somewhere other than into memory.
    pub(super) exposed_otherwise: bool,
}

impl Object {
    /// The extent of an object whose size is not known.
    pub const UNBOUNDED: u64 = i64::MAX as u64;

    /// The source variable that it holds, or the part with the given offset and length.
    pub fn variable(&self, body: &Body, bytes: Option<(u64, u64)>) -> Option<VariablePart> {
        let record = self.record?;
        let is_its_home = body[record].op == Op::Debug(DebugKind::Address);
        let bytes = bytes.filter(|&(_, len)| is_its_home && len < self.extent());
        Some(VariablePart { record: body[record].tokens, bytes })
    }

    pub fn extent(&self) -> u64 {
        self.extent
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub object: ObjectId,
    /// `None` if it is known only at run time. Where places are paths, it is a node of their tree, and 0 the root.
    pub offset: Option<i64>,
}

/// Addresses that pass through local slots.
#[derive(Default)]
pub(super) struct Spills {
    /// The value that a load certainly gives.
    pub reloads: FxHashMap<ValueId, ValueId>,
    /// Stores whose only readers are in `reloads`.
    pub closed: FxHashSet<InstId>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Addresses {
    pub objects: Table<ObjectId, Object>,
    /// For each value, one more than its place in `found`, or 0.
    slots: Table<ValueId, u32>,
    found: Vec<Address>,
    pub paths: Option<Paths>,
}

footprint!(Addresses: objects, slots, found);

impl Addresses {
    /// Follows offsets and casts only.
    pub fn direct(body: &Body, cfg: &Cfg) -> Self {
        Self::through_spills(body, cfg, &Spills::default())
    }

    pub(super) fn through_spills(body: &Body, cfg: &Cfg, spills: &Spills) -> Self {
        let mut addresses = Addresses::default();
        let mut paths = super::paths::Builder::default();
        for inst in cfg.insts(body) {
            cancellation::poll();
            let Some(value) = body.result(inst) else { continue };
            let base = || addresses.of(body.operand(inst, 0));
            let address = match body[inst].op {
                Op::Alloc(allocation) => {
                    let object = Object {
                        inst,
                        value,
                        allocation,
                        record: if allocation.is_named { Some(inst) } else { None },
                        extent: allocation.size().unwrap_or(u64::MAX).min(Object::UNBOUNDED),
                        exposed_otherwise: false,
                    };
                    Some(Address { object: addresses.objects.push(object), offset: Some(0) })
                }
                Op::Cast | Op::Retain => base(),
                Op::Field { name, .. } => base().map(|base| Address {
                    offset: base.offset.map(|parent| paths.child(body, base.object, parent, name)),
                    ..base
                }),
                Op::Offset { bytes } => {
                    base().map(|base| Address { offset: add(base.offset, bytes), ..base })
                }
                Op::Load(_) if !spills.reloads.is_empty() => {
                    spills.reloads.get(&value).and_then(|&held| addresses.of(held))
                }
                _ => None,
            };
            if let Some(address) = address {
                if addresses.slots.is_empty() {
                    addresses.slots = Table::filled(body.values.len(), 0);
                }
                addresses.found.push(address);
                addresses.slots[value] = addresses.found.len() as u32;
            }
        }
        if body.places == Places::Paths {
            let (paths, extents) = paths.finish(addresses.objects.len());
            for (object, extent) in addresses.objects.values_mut().iter_mut().zip(extents) {
                object.extent = extent;
            }
            addresses.paths = Some(paths);
        }
        addresses
    }

    #[inline]
    pub fn of(&self, value: ValueId) -> Option<Address> {
        let slot = self.slots.values().get(value.index())?.checked_sub(1)?;
        Some(self.found[slot as usize])
    }

    /// Whether `len` bytes at `address` are all of the object. No length stands for all the rest.
    pub(crate) fn is_whole_object(&self, address: Address, len: Option<u64>) -> bool {
        address.offset == Some(0)
            && len.is_none_or(|len| len >= self.objects[address.object].extent)
    }

    /// The `len` bytes at `address`, if they are known and inside the object; or else the cells of its path.
    #[inline]
    pub fn bytes(&self, address: Address, len: Option<u64>) -> Option<std::ops::Range<u64>> {
        if let Some(paths) = &self.paths {
            return Some(
                paths.cells(address.offset?).unwrap_or(0..self.objects[address.object].extent),
            );
        }
        let start = u64::try_from(address.offset?).ok()?;
        let end = start.checked_add(len?)?;
        if end <= self.objects[address.object].extent() { Some(start..end) } else { None }
    }
}

fn add(offset: Option<i64>, bytes: Option<i64>) -> Option<i64> {
    offset?.checked_add(bytes?)
}
