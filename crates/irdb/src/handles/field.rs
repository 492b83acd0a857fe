//! Which field of a struct a location is in.

use std::fmt;
use std::ops::Range;

use irdb_ir::{self as ir, InstId, Op, Shape, Step, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::engine::evictable;
use crate::{Base, Function, MemoryLocation};

evictable! {
    fn tagged_fields(db, function) -> Vec<(InstId, StructField)> {
        Function::new(db, function).find_tagged_fields()
    }
}

/// How many casts and offsets may lie between an access and the address of its field.
const MAX_STEPS: usize = 32;

/// One field, in every object of a type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum StructField {
    /// A field of one of LLVM's named structs.
    Offset {
        /// Without sigil or quotes, such as `struct.settings`.
        structure: String,
        /// The bytes from the struct's start.
        offset: u64,
    },
    /// A stored property or tuple element in SIL, by its name alone.
    Named(String),
}

/// Such as `struct.settings+4`, or the name.
impl fmt::Display for StructField {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StructField::Offset { structure, offset } => write!(out, "{structure}+{offset}"),
            StructField::Named(name) => out.write_str(name),
        }
    }
}

impl StructField {
    /// `None` for a struct without a name.
    fn of(structure: &ir::Type, nth: usize) -> Option<StructField> {
        let Shape::Struct { name: Some(name), fields, .. } = structure.shape()? else {
            return None;
        };
        let structure = name.trim_start_matches('%').trim_matches('"').into();
        Some(StructField::Offset { structure, offset: fields[nth].offset })
    }
}

impl<'db> MemoryLocation<'db> {
    /// The innermost field that it lies in, going by the type of its base, by the instructions that
    /// compute its address or, in optimized C, by its `!tbaa` tag.
    pub fn field(self) -> Option<StructField> {
        self.typed_field().or_else(|| self.addressed_field()).or_else(|| self.tagged_field())
    }

    /// The type of the variable or stack slot that it is in, and its offset there.
    fn typed_base(self) -> Option<(&'db ir::Type, u64)> {
        let ty = match self.base() {
            Base::Global(global) => &global.head().filter(|head| !head.is_alias)?.ty,
            Base::Local(object) => {
                let body = object.function().body();
                let (_, Op::Alloc(allocation)) = body.defining_op(object.id)? else { return None };
                &body[allocation.ty]
            }
            _ => return None,
        };
        Some((ty, self.offset()?.try_into().ok()?))
    }

    fn typed_field(self) -> Option<StructField> {
        let (mut ty, mut start) = self.typed_base()?;
        let bytes = self.bytes()?;
        let mut innermost = None;
        while let Some(shape) = ty.shape() {
            let (inner, offset, field) = match shape {
                Shape::Struct { fields, .. } => {
                    let nth = fields.partition_point(|it| it.offset <= start).checked_sub(1);
                    let Some(nth) = nth else { break };
                    (&fields[nth].ty, fields[nth].offset, StructField::of(ty, nth))
                }
                Shape::Array { stride, element, .. } if *stride > 0 => {
                    (element, start - start % stride, None)
                }
                _ => break,
            };
            start -= offset;
            if inner.size().is_none_or(|size| start.saturating_add(bytes) > size) {
                break;
            }
            innermost = field.or(innermost);
            ty = inner;
        }
        innermost
    }

    fn addressed_field(self) -> Option<StructField> {
        let function = self.pointer().function();
        let (mut pointer, mut distance) = (self.pointer().id, 0);
        for _ in 0..MAX_STEPS {
            if let Some((field, size)) = function.picked_fields(pointer).last() {
                // An array at the end of a struct may be longer than its type says.
                let size = size.filter(|&size| size > 0).unwrap_or(u64::MAX);
                let end = u64::try_from(distance).ok()?.checked_add(self.bytes().unwrap_or(1))?;
                return (end <= size).then_some(field);
            }
            let parent = function.pointers().parent(pointer)?;
            // An index that is known only at run time is taken to stay within the field.
            (pointer, distance) = (parent.from, distance + parent.offset.unwrap_or(0));
        }
        None
    }

    pub(crate) fn tagged_field(self) -> Option<StructField> {
        let function = self.pointer().function();
        let tagged = tagged_fields(function.db, function.input);
        let nth = tagged.binary_search_by_key(&self.access?, |&(inst, _)| inst).ok()?;
        Some(tagged[nth].1.clone())
    }

    /// Each field of a variable or stack slot that it overlaps. Without a size, it runs to the end.
    pub(crate) fn overlapped_fields(self) -> Vec<StructField> {
        let Some((ty, start)) = self.typed_base() else { return Vec::new() };
        let end = start.saturating_add(self.bytes().unwrap_or(u64::MAX));
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending = vec![(ty, start..end)];
        while let Some((ty, Range { start, end })) = pending.pop() {
            let (Some(shape), Some(size)) = (ty.shape(), ty.size()) else { continue };
            let end = end.min(size);
            // A type may hold another many times over.
            if start >= end || !seen.insert((std::ptr::from_ref(shape), start, end)) {
                continue;
            }
            match shape {
                Shape::Struct { fields, .. } => {
                    let first = fields.partition_point(|it| it.offset <= start).saturating_sub(1);
                    for nth in (first..fields.len()).take_while(|&nth| fields[nth].offset < end) {
                        let ir::Field { offset, ty: inner } = &fields[nth];
                        let from = start.saturating_sub(*offset);
                        if inner.size().is_some_and(|size| from < size) {
                            found.extend(StructField::of(ty, nth));
                            pending.push((inner, from..end - offset));
                        }
                    }
                }
                Shape::Array { stride, element, .. } if *stride > 0 => {
                    let skipped = start - start % stride;
                    pending.push((element, start - skipped..end - skipped));
                    pending.push((element, 0..(end - skipped).saturating_sub(*stride)));
                }
                _ => {}
            }
        }
        found
    }
}

impl<'db> Function<'db> {
    /// The fields whose address a value computes, each with its size. The outermost is first.
    pub(crate) fn picked_fields(
        self,
        pointer: ValueId,
    ) -> impl Iterator<Item = (StructField, Option<u64>)> + use<'db> {
        let body = self.body();
        let is_in_body = ir::Id::index(pointer) < body.values.len();
        let named = match is_in_body.then(|| body.defining_op(pointer)).flatten() {
            Some((_, Op::Field { step, name })) if step != Step::Payload => {
                Some((StructField::Named(body.name(name).into_owned()), None))
            }
            _ => None,
        };
        let picked = self.syntax().picked_fields(pointer).iter().filter_map(|it| {
            let size = it.structure.member(it.nth as u64)?.size();
            Some((StructField::of(&it.structure, it.nth)?, size))
        });
        picked.chain(named)
    }

    /// The field that the tag of each load or store names, in text order.
    pub(crate) fn find_tagged_fields(self) -> Vec<(InstId, StructField)> {
        let view = self.source_view();
        let Some(reader) = view.file.symbols.reader.data() else { return Vec::new() };
        let (mut found, mut by_tag) = (Vec::new(), FxHashMap::default());
        for (id, inst) in self.body().insts.iter() {
            if matches!(inst.op, Op::Load(_) | Op::Store(_))
                && let Some(tag) =
                    view.file.dialect().metadata().access_notes(view.text().of(inst.tokens)).tag
                && let Some((structure, offset)) = by_tag
                    .entry(tag)
                    .or_insert_with(|| reader.tagged_member(tag, &view.module))
                    .clone()
            {
                found.push((id, StructField::Offset { structure, offset }));
            }
        }
        found
    }
}
