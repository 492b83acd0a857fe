//! Where the scalars of a type lie.

use std::ops::Range;
use std::sync::Arc;

use irdb_ir::{Aggregate, Pointer, Shape, Type};

/// A member of a struct or array, or an element of a vector.
#[derive(Clone, Copy)]
pub(super) struct Member<'t> {
    pub index: u64,
    pub offset: u64,
    pub ty: &'t Type,
}

/// The elements of a vector, where each is a whole number of bytes. There is no padding between them.
#[derive(Clone, Copy)]
pub(super) struct Lanes<'t> {
    pub count: u64,
    pub size: u64,
    pub ty: &'t Type,
}

impl<'t> Lanes<'t> {
    pub fn of(vector: &'t Type) -> Option<Self> {
        let (count, ty) = vector.as_vector()?;
        let bits = ty.bits().filter(|bits| bits % 8 == 0)?;
        Some(Lanes { count, size: bits / 8, ty })
    }

    pub fn lane(self, index: u64) -> Member<'t> {
        Member { index, offset: index * self.size, ty: self.ty }
    }
}

pub(super) fn integer(bytes: u64) -> Type {
    Type::Int((bytes * 8) as u32)
}

pub(super) fn is_composite(ty: &Type) -> bool {
    matches!(ty.shape(), Some(Shape::Struct { .. } | Shape::Array { .. }))
}

/// The pointer that `ty` is, or is a vector of.
pub(super) fn pointer_in(ty: &Type) -> Option<&Pointer> {
    match ty.as_vector().map_or(ty, |(_, element)| element) {
        Type::Pointer(pointer) => Some(pointer),
        _ => None,
    }
}

/// Whether a scalar may be turned into an integer and back.
pub(super) fn is_integral(ty: &Type) -> bool {
    pointer_in(ty).is_none_or(|pointer| pointer.integral)
}

/// A vector of integers. It never lies in an aggregate, so its alignment does not matter.
pub(super) fn vector_of(count: u64, element: Type) -> Type {
    let size = element.size().map(|size| size * count);
    let shape = Shape::Vector { count, scalable: false, element };
    Type::Aggregate(Arc::new(Aggregate { shape, size, align: 1, depth: 1, has_pointers: false }))
}

/// Each member of a struct or array that overlaps `bytes`.
pub(super) fn members_within(ty: &Type, bytes: Range<u64>) -> impl Iterator<Item = Member<'_>> {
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
    let overlaps = move |member: &Member<'_>| {
        member.ty.size().is_some_and(|size| size > 0 && member.offset + size > bytes.start)
    };
    indexes.filter_map(move |index| member(ty, index)).filter(overlaps)
}

fn member(ty: &Type, index: u64) -> Option<Member<'_>> {
    match ty.shape()? {
        Shape::Struct { fields, .. } => {
            let field = &fields[index as usize];
            Some(Member { index, offset: field.offset, ty: &field.ty })
        }
        Shape::Array { stride, element, .. } => {
            Some(Member { index, offset: index * stride, ty: element })
        }
        Shape::Vector { .. } => None,
    }
}

/// Visits the scalars of `ty`, which lies at `base`, that overlap `bytes`, for as long as `visit`
/// returns true. Returns whether it got to the end.
pub(super) fn visit_scalars<'t>(
    ty: &'t Type,
    base: u64,
    bytes: &Range<u64>,
    visit: &mut impl FnMut(Range<u64>, &'t Type) -> bool,
) -> bool {
    if !is_composite(ty) {
        return ty.size().is_some_and(|size| visit(base..base + size, ty));
    }
    let within = bytes.start.saturating_sub(base)..bytes.end - base;
    members_within(ty, within)
        .all(|member| visit_scalars(member.ty, base + member.offset, bytes, visit))
}
