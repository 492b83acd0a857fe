//! Chooses where each object is cut.
//!
//! There is a cut at both ends of every slice, and of every scalar that is loaded or stored. So an
//! access touches whole cells only, and a write replaces what those held.
//!
//! ```text
//! store i64 %x, ptr %s             cuts at 0 and 8
//! load i16, ptr %s.plus.2          cuts at 2 and 4: the cells are 0..2, 2..4 and 4..8
//! ```

use std::ops::Range;

use irdb_ir::{InstId, Table, Type};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::object_uses::{Blocker, ObjectUses, Reason, Slice, Usage};
use super::shapes::{Lanes, is_composite, visit_scalars};
use crate::memory::{Cuts, Object, ObjectId, add_cuts, cells_within, tidy_cuts};

/// The most scalars in one aggregate that is loaded or stored whole.
const MAX_SCALARS: usize = 1024;
/// How many copies in a row pass cuts and types on.
pub(super) const MAX_COPY_HOPS: usize = 8;

/// A scalar that is loaded or stored, by itself or in an aggregate.
pub(super) struct Scalar<'a> {
    pub object: ObjectId,
    pub bytes: Range<u64>,
    pub ty: &'a Type,
    pub inst: InstId,
}

/// The two ends of a copy between objects that may split. Each copy is listed both ways round.
pub(super) struct CopyLink<'a> {
    pub from: &'a Slice,
    pub to: &'a Slice,
}

pub(super) struct Partition<'a> {
    pub cuts: Table<ObjectId, Cuts>,
    pub scalars: Vec<Scalar<'a>>,
    pub copies: Vec<CopyLink<'a>>,
    /// Those of the uses, and those of aggregates with too many scalars.
    pub blockers: Table<ObjectId, Option<Blocker>>,
}

impl<'a> Partition<'a> {
    pub fn new(object_uses: &'a ObjectUses<'_>) -> Self {
        let objects = object_uses.addresses.objects.values();
        let mut partition = Partition {
            cuts: objects.iter().map(|object| smallvec![0, object.extent()]).collect(),
            scalars: Vec::with_capacity(object_uses.slices.len()),
            copies: Vec::new(),
            blockers: object_uses.blockers.clone(),
        };
        for slice in open_slices(object_uses) {
            add_cuts(&mut partition.cuts[slice.object], &slice.bytes);
            if let Usage::Load(ty) | Usage::Store(ty) = slice.usage {
                partition.add_scalars(slice, &object_uses.body[ty]);
            }
        }
        for pair in object_uses.slices.windows(2) {
            let (source, target) = (&pair[0], &pair[1]);
            let is_copy = source.inst == target.inst && source.usage == Usage::CopyFrom;
            if is_copy && pair.iter().all(|slice| partition.blockers[slice.object].is_none()) {
                partition.copies.push(CopyLink { from: source, to: target });
                partition.copies.push(CopyLink { from: target, to: source });
            }
        }
        partition.settle();
        partition
    }

    fn add_scalars(&mut self, slice: &Slice, ty: &'a Type) {
        let Slice { inst, object, ref bytes, .. } = *slice;
        // A slot without a known size is used whole, and is one scalar whatever its type.
        if !is_composite(ty) || bytes.end == Object::UNBOUNDED {
            return self.scalars.push(Scalar { object, bytes: bytes.clone(), ty, inst });
        }
        let limit = self.scalars.len() + MAX_SCALARS;
        let is_complete = visit_scalars(ty, bytes.start, bytes, &mut |bytes, ty| {
            add_cuts(&mut self.cuts[object], &bytes);
            self.scalars.push(Scalar { object, bytes, ty, inst });
            self.scalars.len() <= limit
        });
        if !is_complete {
            self.blockers[object].get_or_insert(Blocker { inst, reason: Reason::TooLarge });
        }
    }

    /// Gives both ends of each copy the same cuts, and cuts a vector that is split at all into its
    /// elements. Joining elements into one integer would spread poison from one to the others.
    fn settle(&mut self) {
        let vectors = vectors(&self.scalars);
        // Fewer shared cuts only mean more shifts, so this can stop early to keep the work linear.
        let mut fuel = 4096 + 64 * (self.scalars.len() + self.copies.len());
        let cuts = &mut self.cuts;
        let mut added: Vec<(ObjectId, u64)> = Vec::new();
        for hop in 0..=MAX_COPY_HOPS {
            for (object, cut) in added.drain(..) {
                cuts[object].push(cut);
            }
            tidy_cuts(cuts);
            for &Vector { scalar, lanes, has_other_types } in &vectors {
                if has_other_types || cells_within(&cuts[scalar.object], &scalar.bytes).len() > 1 {
                    let offsets = (1..lanes.count).map(|index| lanes.lane(index).offset);
                    added
                        .extend(offsets.map(|offset| (scalar.object, scalar.bytes.start + offset)));
                }
            }
            // The last hops are left for the vectors that the copies have cut.
            let copies = if hop + 1 < MAX_COPY_HOPS { &self.copies[..] } else { &[] };
            for CopyLink { from, to } in copies {
                let inner = &cuts[from.object][cells_within(&cuts[from.object], &from.bytes)][1..];
                if inner.len() <= fuel {
                    fuel -= inner.len();
                    let moved = inner.iter().map(|cut| cut - from.bytes.start + to.bytes.start);
                    added.extend(moved.map(|cut| (to.object, cut)));
                }
            }
            added.retain(|(object, cut)| cuts[*object].binary_search(cut).is_err());
            if added.is_empty() {
                break;
            }
        }
    }
}

/// The slices that move some bytes of an object without a blocker.
pub(super) fn open_slices<'a>(object_uses: &'a ObjectUses<'_>) -> impl Iterator<Item = &'a Slice> {
    let is_open =
        |slice: &&Slice| object_uses.blockers[slice.object].is_none() && !slice.bytes.is_empty();
    object_uses.slices.iter().filter(is_open)
}

struct Vector<'a> {
    scalar: &'a Scalar<'a>,
    lanes: Lanes<'a>,
    /// Whether a scalar of another type starts at the same byte.
    has_other_types: bool,
}

/// The scalars that can be cut into their elements.
fn vectors<'a>(scalars: &'a [Scalar<'a>]) -> Vec<Vector<'a>> {
    let mut vectors = Vec::new();
    for scalar in scalars.iter().filter(|scalar| scalar.bytes.end != Object::UNBOUNDED) {
        if let Some(lanes) = Lanes::of(scalar.ty)
            && lanes.count <= MAX_SCALARS as u64
        {
            vectors.push(Vector { scalar, lanes, has_other_types: false });
        }
    }
    if vectors.is_empty() {
        return vectors;
    }
    let mut only_types = FxHashMap::default();
    for scalar in scalars {
        let only = only_types.entry((scalar.object, scalar.bytes.start)).or_insert(Some(scalar.ty));
        *only = only.filter(|&ty| ty == scalar.ty);
    }
    for Vector { scalar, has_other_types, .. } in &mut vectors {
        *has_other_types = only_types[&(scalar.object, scalar.bytes.start)].is_none();
    }
    vectors
}
