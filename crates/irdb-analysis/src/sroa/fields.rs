//! Chooses where each object is cut, and the type that carries each piece.

use std::ops::Range;
use std::sync::Arc;

use irdb_ir::*;
use smallvec::smallvec;

use super::survey::{Blocker, Reason, Slice, Survey, Usage};
use crate::memory::{Addresses, Cuts, ObjectId, cells_within};

/// A piece of an object. Together an object's fields cover it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub bytes: Range<u64>,
    /// `None` where no data passes: the bytes are never written, or never read.
    pub ty: Option<Type>,
}

/// The most scalars in one aggregate that is loaded or stored whole.
const MAX_LEAVES: usize = 1024;
/// The most pieces of one object that only copies pass through. Beyond it, memory is the better place.
const MAX_CARRIED: usize = 32;
/// The widest scalar that is taken apart or put together.
const MAX_SPLICED_BYTES: u64 = 1024;
const MAX_COPY_HOPS: usize = 8;

pub(super) fn is_composite(ty: &Type) -> bool {
    matches!(ty.shape(), Some(Shape::Struct { .. } | Shape::Array { .. }))
}

/// A vector's length and element size, if its elements are whole bytes.
pub(super) fn lanes(ty: &Type) -> Option<(u64, u64)> {
    let (count, element) = ty.as_vector()?;
    element.bits().filter(|bits| bits % 8 == 0).map(|bits| (count, bits / 8))
}

/// A vector of integers. It never lies in an aggregate, so its alignment does not matter.
pub(super) fn vector_of(count: u64, element: Type) -> Type {
    let size = element.size().map(|size| size * count);
    let shape = Shape::Vector { count, scalable: false, element };
    Type::Aggregate(Arc::new(Aggregate { shape, size, align: 1, depth: 1, has_pointers: false }))
}

/// Each member of a struct or array that overlaps `bytes`: its index, offset and type.
pub(super) fn members_within(
    ty: &Type,
    bytes: Range<u64>,
) -> impl Iterator<Item = (u64, u64, &Type)> {
    let indexes = match ty.shape() {
        Some(Shape::Struct { fields, .. }) => {
            let first =
                fields.partition_point(|field| field.offset <= bytes.start).saturating_sub(1);
            first as u64..fields.partition_point(|field| field.offset < bytes.end) as u64
        }
        Some(&Shape::Array { count, stride: stride @ 1.., .. }) => {
            bytes.start / stride..bytes.end.div_ceil(stride).min(count)
        }
        _ => 0..0,
    };
    indexes.filter_map(move |nth| {
        let (offset, member) = match ty.shape()? {
            Shape::Struct { fields, .. } => (fields[nth as usize].offset, &fields[nth as usize].ty),
            Shape::Array { stride, element, .. } => (nth * stride, element),
            Shape::Vector { .. } => return None,
        };
        (offset + member.size().filter(|&size| size > 0)? > bytes.start)
            .then_some((nth, offset, member))
    })
}

/// Visits the scalars of `ty`, which lies at `base`, that overlap `bytes`. `None` if `visit` gives up.
fn each_leaf<'t>(
    ty: &'t Type,
    base: u64,
    bytes: &Range<u64>,
    visit: &mut impl FnMut(Range<u64>, &'t Type) -> Option<()>,
) -> Option<()> {
    if !is_composite(ty) {
        return visit(base..base + ty.size()?, ty);
    }
    let within = bytes.start.saturating_sub(base)..bytes.end - base;
    members_within(ty, within)
        .try_for_each(|(_, offset, member)| each_leaf(member, base + offset, bytes, visit))
}

/// A scalar access, or one that a copy carries over from another object.
#[derive(Clone)]
struct Leaf<'t> {
    object: ObjectId,
    bytes: Range<u64>,
    ty: &'t Type,
    inst: InstId,
}

#[derive(Clone, Copy, Default)]
struct Cell<'t> {
    /// The best type among the scalars that are exactly this cell.
    ty: Option<&'t Type>,
    /// Whether something else touches it too, so that it must keep every bit.
    mixed: bool,
    typed: bool,
    read: bool,
    written: bool,
}

type Verdicts<T> = Table<ObjectId, Result<T, Blocker>>;

pub fn fields(body: &Body, addresses: &Addresses, survey: &Survey) -> Verdicts<Vec<Field>> {
    let mut blockers = survey.blockers.clone();
    let slices = || {
        survey
            .slices
            .iter()
            .filter(|slice| survey.blockers[slice.object].is_none() && !slice.bytes.is_empty())
    };
    let mut cuts: Table<ObjectId, Cuts> =
        addresses.objects.values().iter().map(|object| smallvec![0, object.extent()]).collect();
    let mut leaves: Vec<Leaf<'_>> = Vec::with_capacity(survey.slices.len());
    for &Slice { inst, object, ref bytes, usage, .. } in slices() {
        add_cuts(&mut cuts[object], [bytes.start, bytes.end]);
        let (Usage::Load(ty) | Usage::Store(ty)) = usage else { continue };
        let limit = leaves.len() + MAX_LEAVES;
        let complete = each_leaf(&body[ty], bytes.start, bytes, &mut |bytes, ty| {
            add_cuts(&mut cuts[object], [bytes.start, bytes.end]);
            (leaves.len() < limit).then(|| leaves.push(Leaf { object, bytes, ty, inst }))
        });
        blockers[object] = blockers[object]
            .or(complete.is_none().then_some(Blocker { inst, reason: Reason::TooLarge }));
    }
    let is_local_copy = |pair: &&[Slice]| {
        pair[0].inst == pair[1].inst
            && pair[0].usage == Usage::CopyFrom
            && pair.iter().all(|slice| blockers[slice.object].is_none())
    };
    let copies: Vec<_> = survey
        .slices
        .windows(2)
        .filter(is_local_copy)
        .flat_map(|pair| [(&pair[0], &pair[1]), (&pair[1], &pair[0])])
        .collect();
    settle_cuts(&mut cuts, &leaves, &copies);

    let mut first_cell: Table<ObjectId, usize> = Table::filled(cuts.len(), 0);
    let mut cells = Vec::new();
    for (object, cuts) in cuts.iter() {
        first_cell[object] = cells.len();
        cells.resize(
            cells.len() + cuts.len() - 1,
            Cell { read: addresses.objects[object].record.is_some(), ..Cell::default() },
        );
    }
    let span = |object: ObjectId, bytes: &Range<u64>| {
        let within = cells_within(&cuts[object], bytes);
        first_cell[object] + within.start..first_cell[object] + within.end
    };
    for (address, _) in survey
        .records
        .iter()
        .filter(|(address, _)| !cells[first_cell[address.object]].read)
        .collect::<Vec<_>>()
    {
        cells[first_cell[address.object]..][..cuts[address.object].len() - 1]
            .iter_mut()
            .for_each(|cell| cell.read = true);
    }
    let mut fuel: Table<ObjectId, usize> = Table::filled(cuts.len(), 4096);
    slices().for_each(|slice| fuel[slice.object] += 64);
    for slice in slices() {
        let touched = &mut cells[span(slice.object, &slice.bytes)];
        let Some(left) = fuel[slice.object].checked_sub(touched.len()) else {
            blockers[slice.object]
                .get_or_insert(Blocker { inst: slice.inst, reason: Reason::TooLarge });
            continue;
        };
        fuel[slice.object] = left;
        for cell in touched {
            match slice.usage {
                Usage::Load(_) | Usage::Store(_) | Usage::Renew(Contents::Unwritten) => {}
                usage => {
                    (cell.mixed, cell.read, cell.written) =
                        (true, cell.read || usage.reads(), cell.written || !usage.reads())
                }
            }
        }
    }
    for leaf in &leaves {
        if blockers[leaf.object].is_none()
            && let Err(reason) =
                note_leaf(&mut cells[span(leaf.object, &leaf.bytes)], leaf, body[leaf.inst].op)
        {
            blockers[leaf.object] = Some(Blocker { inst: leaf.inst, reason });
        }
    }
    for _ in 0..MAX_COPY_HOPS {
        let mut learned = false;
        for (from, to) in copies
            .iter()
            .filter(|(from, to)| blockers[from.object].is_none() && blockers[to.object].is_none())
        {
            let (known, unknown) = (span(from.object, &from.bytes), span(to.object, &to.bytes));
            let sizes = |slice: &Slice| {
                cuts[slice.object][cells_within(&cuts[slice.object], &slice.bytes).start..]
                    .windows(2)
                    .map(|pair| pair[1] - pair[0])
            };
            for ((known, unknown), _) in
                known.zip(unknown).zip(sizes(from).zip(sizes(to)).take_while(|(a, b)| a == b))
            {
                learned |= cells[unknown].ty.is_none() && cells[known].ty.is_some();
                cells[unknown].ty = cells[unknown].ty.or(cells[known].ty);
            }
        }
        if !learned {
            break;
        }
    }
    let decide = |(id, object): (ObjectId, &crate::memory::Object)| {
        blockers[id].map_or(Ok(()), Err)?;
        object_fields(
            &body[object.allocation.ty],
            object.allocation.region,
            &cuts[id],
            &cells[first_cell[id]..],
        )
        .map_err(|reason| {
            let widest = slices().filter(|slice| {
                slice.object == id && matches!(slice.usage, Usage::CopyFrom | Usage::CopyTo)
            });
            Blocker { inst: widest.take(1).next().map_or(object.inst, |slice| slice.inst), reason }
        })
    };
    addresses.objects.iter().map(decide).collect()
}

fn add_cuts(cuts: &mut Cuts, edges: impl IntoIterator<Item = u64>) {
    for edge in edges {
        if !cuts[..cuts.len().min(8)].contains(&edge) {
            cuts.push(edge);
        }
    }
}

/// Gives both ends of each copy the same cuts, and cuts a vector that is split at all into its elements.
///
/// Joining elements into one integer would spread poison from one to the others.
fn settle_cuts(cuts: &mut Table<ObjectId, Cuts>, leaves: &[Leaf<'_>], copies: &[(&Slice, &Slice)]) {
    let vectors: Vec<_> = leaves.iter().filter_map(|leaf| Some((leaf, lanes(leaf.ty)?))).collect();
    let mut kinds = rustc_hash::FxHashMap::default();
    if !vectors.is_empty() {
        for leaf in leaves {
            let kind = kinds.entry((leaf.object, leaf.bytes.start)).or_insert(Some(leaf.ty));
            *kind = kind.filter(|&ty| ty == leaf.ty);
        }
    }
    let mut fuel = 4096 + 64 * (leaves.len() + copies.len());
    let mut added: Vec<(ObjectId, u64)> = Vec::new();
    for hop in 0..=MAX_COPY_HOPS {
        added.drain(..).for_each(|(object, cut)| cuts[object].push(cut));
        for cuts in cuts.values_mut().iter_mut().filter(|cuts| cuts.len() > 2) {
            cuts.sort_unstable();
            cuts.dedup();
        }
        for &(leaf, (count, size)) in &vectors {
            if count <= MAX_LEAVES as u64
                && (cells_within(&cuts[leaf.object], &leaf.bytes).len() > 1
                    || kinds[&(leaf.object, leaf.bytes.start)].is_none())
            {
                added.extend((1..count).map(|lane| (leaf.object, leaf.bytes.start + lane * size)));
            }
        }
        for (from, to) in copies.iter().filter(|_| hop + 1 < MAX_COPY_HOPS) {
            let inner = &cuts[from.object][cells_within(&cuts[from.object], &from.bytes)][1..];
            if let Some(left) = fuel.checked_sub(inner.len()) {
                fuel = left;
                added.extend(
                    inner.iter().map(|cut| (to.object, cut - from.bytes.start + to.bytes.start)),
                );
            }
        }
        added.retain(|(object, cut)| cuts[*object].binary_search(cut).is_err());
        if added.is_empty() {
            break;
        }
    }
}

fn is_integral(ty: &Type) -> bool {
    !matches!(ty.as_vector().map_or(ty, |(_, element)| element), Type::Pointer(pointer) if !pointer.integral)
}

fn note_leaf<'t>(cells: &mut [Cell<'t>], leaf: &Leaf<'t>, op: Op) -> Result<(), Reason> {
    let (is_whole, is_load) = (cells.len() == 1, matches!(op, Op::Load(_)));
    for cell in cells {
        let agrees = is_whole && (!cell.typed || cell.ty == Some(leaf.ty));
        if !agrees && (!is_integral(leaf.ty) || cell.ty.is_some_and(|ty| !is_integral(ty))) {
            return Err(Reason::OpaquePointer);
        }
        if !agrees && leaf.bytes.end - leaf.bytes.start > MAX_SPLICED_BYTES {
            return Err(Reason::TooLarge);
        }
        // A pointer that travels as a pointer keeps its provenance.
        if is_whole && cell.ty.is_none_or(|ty| leaf.ty.is_pointer() && !ty.is_pointer()) {
            cell.ty = Some(leaf.ty);
        }
        *cell = Cell {
            mixed: cell.mixed || !agrees,
            typed: true,
            read: cell.read || is_load,
            written: cell.written || !is_load,
            ..*cell
        };
    }
    Ok(())
}

fn object_fields(
    declared: &Type,
    region: Region,
    cuts: &[u64],
    cells: &[Cell<'_>],
) -> Result<Vec<Field>, Reason> {
    let (mut fields, mut carried) = (Vec::with_capacity(cuts.len() - 1), 0);
    for (edges, cell) in cuts.windows(2).zip(cells).filter(|(edges, _)| edges[0] < edges[1]) {
        let (bytes, len) = (edges[0]..edges[1], edges[1] - edges[0]);
        match cell.ty {
            _ if !cell.read || !cell.written => fields.push(Field { bytes, ty: None }),
            Some(ty) if !cell.mixed || ty.bits() == Some(len * 8) => {
                fields.push(Field { bytes, ty: Some(ty.clone()) })
            }
            _ if cell.typed || cell.ty.is_some() => {
                fields.push(Field { bytes, ty: Some(Type::Int(len as u32 * 8)) })
            }
            // The bytes may hold references that the collector must be able to see.
            _ if region == Region::Collected => return Err(Reason::OpaquePointer),
            _ => {
                let before = fields.len();
                carry(declared, bytes, &mut fields, before + MAX_CARRIED - carried)
                    .ok_or(Reason::TooLarge)?;
                carried += fields.len() - before;
            }
        }
    }
    Ok(fields)
}

/// Cuts bytes that only copies pass through into the declared scalars, and the rest into vectors of bytes.
fn carry(declared: &Type, bytes: Range<u64>, fields: &mut Vec<Field>, limit: usize) -> Option<()> {
    const WIDEST: u64 = 16;
    let fill = |mut gap: Range<u64>, fields: &mut Vec<Field>| {
        while !gap.is_empty() && fields.len() <= limit {
            let len = 1 << (gap.end - gap.start).min(WIDEST).ilog2();
            let ty = if len == 1 { Type::Int(8) } else { vector_of(len, Type::Int(8)) };
            fields.push(Field { bytes: gap.start..gap.start + len, ty: Some(ty) });
            gap.start += len;
        }
    };
    let (mut done, mut visits) = (bytes.start, 0..MAX_CARRIED as u64 * WIDEST);
    if declared.size().is_some_and(|size| size >= bytes.end) {
        each_leaf(declared, 0, &bytes, &mut |leaf, ty| {
            let len = leaf.end - leaf.start;
            if len > 1 && leaf.start >= done && leaf.end <= bytes.end && ty.bits() == Some(len * 8)
            {
                fill(done..leaf.start, fields);
                done = leaf.end;
                fields.push(Field { bytes: leaf, ty: Some(ty.clone()) });
            }
            visits.next().map(drop)
        })?;
    }
    fill(done..bytes.end, fields);
    (fields.len() <= limit).then_some(())
}

/// Where parts have names, the fields are the innermost places that are accessed.
pub fn places(survey: &Survey) -> Verdicts<Vec<Field>> {
    let slices = survey.slices.iter().filter(|slice| !matches!(slice.usage, Usage::Renew(_)));
    let accessed = Lists::group(
        survey.blockers.len(),
        slices.map(|slice| (slice.object, (slice.bytes.start, slice.bytes.end))),
    );
    let fields = |object: ObjectId| {
        let mut places = accessed[object].to_vec();
        places.sort_unstable();
        places.dedup();
        let is_innermost = |&(nth, &(_, end)): &(usize, &(u64, u64))| {
            places.get(nth + 1).is_none_or(|next| next.0 >= end)
        };
        places
            .iter()
            .enumerate()
            .filter(is_innermost)
            .map(|(_, &(start, end))| Field { bytes: start..end, ty: Some(Type::Unknown) })
            .collect()
    };
    survey
        .blockers
        .iter()
        .map(|(object, blocker)| blocker.map_or_else(|| Ok(fields(object)), Err))
        .collect()
}
