//! Chooses the type that carries each piece of an object.
//!
//! The type must keep every bit that some read can see. A cell that is only ever loaded and stored
//! as one type has that type. Any other needs a type without spare bits: `i8` and not `i1`.

use std::ops::Range;

use irdb_ir::{ByteOrder, Contents, Lists, Op, Region, Table, Type, cancellation};

use super::Verdicts;
use super::cuts::{CopyLink, MAX_COPY_HOPS, Partition, Scalar, open_slices};
use super::object_uses::{Blocker, ObjectUses, Reason, Slice, Usage};
use super::shapes::{integer, is_integral, vector_of, visit_scalars};
use crate::memory::{ObjectId, cells_within};

/// A piece of an object. Together an object's fields cover it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub bytes: Range<u64>,
    /// `None` where no data passes: the bytes are never written, or never read.
    pub ty: Option<Type>,
}

/// The most pieces of one object that only copies pass through. Beyond it, memory is the better place.
const MAX_CARRIED: usize = 32;
/// The widest of those pieces.
const MAX_CARRIED_BYTES: u64 = 16;
/// The widest scalar that is taken apart or put together.
const MAX_SPLICED_BYTES: u64 = 1024;

/// What is known of the bytes between two cuts.
#[derive(Clone, Copy, Default)]
struct Cell<'a> {
    /// The best type among the scalars that are exactly this cell, here or at a copy's other end.
    ty: Option<&'a Type>,
    /// Whether something else touches it too, so that it must keep every bit.
    is_mixed: bool,
    /// Whether a load or store touches it, and not only copies and fills.
    is_typed: bool,
    is_read: bool,
    is_written: bool,
}

struct Typer<'a> {
    object_uses: &'a ObjectUses<'a>,
    partition: &'a Partition<'a>,
    blockers: Table<ObjectId, Option<Blocker>>,
    /// The cells of all the objects, one object after another.
    cells: Vec<Cell<'a>>,
    first_cell: Table<ObjectId, usize>,
}

pub(super) fn fields(object_uses: &ObjectUses<'_>) -> Verdicts {
    let mut partition = Partition::new(object_uses);
    let mut typer = Typer {
        object_uses,
        blockers: std::mem::take(&mut partition.blockers),
        partition: &partition,
        cells: Vec::new(),
        first_cell: Table::filled(object_uses.blockers.len(), 0),
    };
    typer.make_cells();
    typer.note_slices();
    for scalar in &partition.scalars {
        if typer.blockers[scalar.object].is_none()
            && let Err(reason) = typer.note_scalar(scalar)
        {
            typer.blockers[scalar.object] = Some(Blocker { inst: scalar.inst, reason });
        }
    }
    for _ in 0..MAX_COPY_HOPS {
        if !typer.pass_types_through_copies() {
            break;
        }
    }
    object_uses.blockers.ids().map(|object| typer.verdict(object)).collect()
}

impl<'a> Typer<'a> {
    fn make_cells(&mut self) {
        // The debugger reads all of a variable.
        let objects = self.object_uses.addresses.objects.values();
        let mut is_watched: Table<ObjectId, bool> =
            objects.iter().map(|object| object.record.is_some()).collect();
        for record in &self.object_uses.records {
            is_watched[record.address.object] = true;
        }
        for (object, cuts) in self.partition.cuts.iter() {
            self.first_cell[object] = self.cells.len();
            let cell = Cell { is_read: is_watched[object], ..Cell::default() };
            self.cells.resize(self.cells.len() + cuts.len() - 1, cell);
        }
    }

    /// The places in `cells` of some bytes of an object.
    fn span(&self, object: ObjectId, bytes: &Range<u64>) -> Range<usize> {
        let within = cells_within(&self.partition.cuts[object], bytes);
        self.first_cell[object] + within.start..self.first_cell[object] + within.end
    }

    /// Notes the copies and fills, and blocks an object whose slices span too many cells for the
    /// work to stay linear.
    fn note_slices(&mut self) {
        let mut fuel: Table<ObjectId, usize> = Table::filled(self.blockers.len(), 4096);
        for slice in open_slices(self.object_uses) {
            fuel[slice.object] += 64;
        }
        for &Slice { inst, object, ref bytes, usage, .. } in open_slices(self.object_uses) {
            cancellation::poll();
            let span = self.span(object, bytes);
            if span.len() > fuel[object] {
                self.blockers[object].get_or_insert(Blocker { inst, reason: Reason::TooLarge });
                continue;
            }
            fuel[object] -= span.len();
            if matches!(usage, Usage::Load(_) | Usage::Store(_) | Usage::Renew(Contents::Unwritten))
            {
                continue;
            }
            for cell in &mut self.cells[span] {
                cell.is_mixed = true;
                cell.is_read |= usage.reads();
                cell.is_written |= !usage.reads();
            }
        }
    }

    fn note_scalar(&mut self, scalar: &Scalar<'a>) -> Result<(), Reason> {
        let (body, span) = (self.object_uses.body, self.span(scalar.object, &scalar.bytes));
        let is_whole_cell = span.len() == 1;
        let is_load = matches!(body[scalar.inst].op, Op::Load(_));
        if !is_whole_cell && body.byte_order == ByteOrder::Unknown {
            return Err(Reason::UnknownByteOrder);
        }
        for cell in &mut self.cells[span] {
            let agrees = is_whole_cell && (!cell.is_typed || cell.ty == Some(scalar.ty));
            if !agrees {
                if !is_integral(scalar.ty) || cell.ty.is_some_and(|ty| !is_integral(ty)) {
                    return Err(Reason::OpaquePointer);
                }
                if scalar.bytes.end - scalar.bytes.start > MAX_SPLICED_BYTES {
                    return Err(Reason::TooLarge);
                }
                cell.is_mixed = true;
            }
            // A pointer that travels as a pointer keeps its provenance.
            if is_whole_cell && cell.ty.is_none_or(|ty| scalar.ty.is_pointer() && !ty.is_pointer())
            {
                cell.ty = Some(scalar.ty);
            }
            cell.is_typed = true;
            cell.is_read |= is_load;
            cell.is_written |= !is_load;
        }
        Ok(())
    }

    /// Gives a cell without a type that of the cell at a copy's other end. Returns whether any got one.
    fn pass_types_through_copies(&mut self) -> bool {
        let partition = self.partition;
        let sizes = |slice: &Slice| {
            let cuts = &partition.cuts[slice.object];
            let first = cells_within(cuts, &slice.bytes).start;
            cuts[first..].windows(2).map(|pair| pair[1] - pair[0])
        };
        let mut has_learned = false;
        for &CopyLink { from, to } in &partition.copies {
            if self.blockers[from.object].is_some() || self.blockers[to.object].is_some() {
                continue;
            }
            let pairs = self.span(from.object, &from.bytes).zip(self.span(to.object, &to.bytes));
            for ((source, target), (source_size, target_size)) in
                pairs.zip(sizes(from).zip(sizes(to)))
            {
                if source_size != target_size {
                    break;
                }
                if self.cells[target].ty.is_none() && self.cells[source].ty.is_some() {
                    self.cells[target].ty = self.cells[source].ty;
                    has_learned = true;
                }
            }
        }
        has_learned
    }

    fn verdict(&self, object: ObjectId) -> Result<Vec<Field>, Blocker> {
        if let Some(blocker) = self.blockers[object] {
            return Err(blocker);
        }
        self.object_fields(object).map_err(|reason| {
            // Only bytes that are copied get here.
            let copy = open_slices(self.object_uses).find(|slice| {
                slice.object == object && matches!(slice.usage, Usage::CopyFrom | Usage::CopyTo)
            });
            let made_by = self.object_uses.addresses.objects[object].inst;
            Blocker { inst: copy.map_or(made_by, |copy| copy.inst), reason }
        })
    }

    fn object_fields(&self, object: ObjectId) -> Result<Vec<Field>, Reason> {
        let allocation = self.object_uses.addresses.objects[object].allocation;
        let (cuts, cells) = (&self.partition.cuts[object], &self.cells[self.first_cell[object]..]);
        let mut fields = Vec::with_capacity(cuts.len() - 1);
        let mut carried = 0;
        for (edges, cell) in cuts.windows(2).zip(cells).filter(|(edges, _)| edges[0] < edges[1]) {
            let (bytes, len) = (edges[0]..edges[1], edges[1] - edges[0]);
            let ty = match cell.ty {
                _ if !cell.is_read || !cell.is_written => None,
                Some(ty) if !cell.is_mixed || ty.bits() == Some(len * 8) => Some(ty.clone()),
                _ if cell.is_typed || cell.ty.is_some() => Some(integer(len)),
                // The bytes may hold references that the collector must be able to see.
                _ if allocation.region == Region::Collected => return Err(Reason::OpaquePointer),
                _ => {
                    let pieces = carry(&self.object_uses.body[allocation.ty], bytes);
                    let pieces = pieces.ok_or(Reason::TooLarge)?;
                    carried += pieces.len();
                    if carried > MAX_CARRIED {
                        return Err(Reason::TooLarge);
                    }
                    fields.extend(pieces);
                    continue;
                }
            };
            fields.push(Field { bytes, ty });
        }
        Ok(fields)
    }
}

/// Cuts bytes that only copies pass through into the declared scalars, and the rest into vectors of
/// bytes. `None` if there are too many bytes to try.
fn carry(declared: &Type, bytes: Range<u64>) -> Option<Vec<Field>> {
    let (mut pieces, mut done) = (Vec::new(), bytes.start);
    if declared.size().is_some_and(|size| size >= bytes.end) {
        let mut visits = 0;
        let is_complete = visit_scalars(declared, 0, &bytes, &mut |scalar, ty| {
            let len = scalar.end - scalar.start;
            let is_inside = scalar.start >= done && scalar.end <= bytes.end;
            if len > 1 && is_inside && ty.bits() == Some(len * 8) {
                carry_as_bytes(done..scalar.start, &mut pieces);
                done = scalar.end;
                pieces.push(Field { bytes: scalar, ty: Some(ty.clone()) });
            }
            visits += 1;
            visits <= MAX_CARRIED as u64 * MAX_CARRIED_BYTES
        });
        if !is_complete {
            return None;
        }
    }
    carry_as_bytes(done..bytes.end, &mut pieces);
    Some(pieces)
}

/// Stops once there are too many pieces.
fn carry_as_bytes(mut gap: Range<u64>, pieces: &mut Vec<Field>) {
    while !gap.is_empty() && pieces.len() <= MAX_CARRIED {
        let len = 1 << (gap.end - gap.start).min(MAX_CARRIED_BYTES).ilog2();
        let ty = if len == 1 { Type::Int(8) } else { vector_of(len, Type::Int(8)) };
        pieces.push(Field { bytes: gap.start..gap.start + len, ty: Some(ty) });
        gap.start += len;
    }
}

/// Where parts have names, the fields are the innermost places that are accessed.
pub(super) fn places(object_uses: &ObjectUses<'_>) -> Verdicts {
    let slices = object_uses.slices.iter().filter(|slice| !matches!(slice.usage, Usage::Renew(_)));
    let accessed =
        Lists::group(object_uses.blockers.len(), slices.map(|slice| (slice.object, &slice.bytes)));
    let verdict = |(object, blocker): (ObjectId, &Option<Blocker>)| match *blocker {
        Some(blocker) => Err(blocker),
        None => Ok(innermost(accessed[object].to_vec())),
    };
    object_uses.blockers.iter().map(verdict).collect()
}

fn innermost(mut places: Vec<&Range<u64>>) -> Vec<Field> {
    places.sort_unstable_by_key(|place| (place.start, place.end));
    places.dedup();
    let mut fields = Vec::new();
    for (nth, &place) in places.iter().enumerate() {
        if places.get(nth + 1).is_none_or(|next| next.start >= place.end) {
            fields.push(Field { bytes: place.clone(), ty: Some(Type::Unknown) });
        }
    }
    fields
}
