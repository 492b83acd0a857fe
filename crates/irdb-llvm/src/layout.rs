//! `target datalayout`: sizes, alignments and byte order.

use std::sync::Arc;

use irdb_ir::{Aggregate, ByteOrder, Field, Pointer, Shape, Type};

/// Alignments are in bytes, and are listed by width in bits or by address space.
#[derive(Clone, Debug, Hash)]
pub struct DataLayout {
    pub byte_order: ByteOrder,
    pub stack_space: u32,
    integers: Vec<(u64, u32)>,
    floats: Vec<(u64, u32)>,
    vectors: Vec<(u64, u32)>,
    pointers: Vec<PointerLayout>,
    non_integral: Vec<u32>,
    aggregate_align: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
struct PointerLayout {
    space: u32,
    bits: u16,
    align: u32,
}

impl Default for DataLayout {
    fn default() -> Self {
        DataLayout {
            byte_order: ByteOrder::Little,
            stack_space: 0,
            integers: vec![(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)],
            floats: vec![(16, 2), (32, 4), (64, 8), (128, 16)],
            vectors: vec![(64, 8), (128, 16)],
            pointers: vec![PointerLayout { space: 0, bits: 64, align: 8 }],
            non_integral: Vec::new(),
            aggregate_align: 1,
        }
    }
}

impl DataLayout {
    /// Reads the parts that affect layout, and passes over the others.
    pub fn parse(text: &str) -> Self {
        let mut layout = DataLayout::default();
        for part in text.split('-') {
            let (letters, rest) =
                part.split_at(part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len()));
            let numbers: Vec<u32> =
                rest.split(':').map(|number| number.parse().unwrap_or(0)).collect();
            let align = |bits: u32| (bits / 8).max(1);
            let set = |table: &mut Vec<(u64, u32)>, bits: u32, abi: u32| {
                table.retain(|&(width, _)| width != u64::from(bits));
                table.push((bits.into(), align(abi)));
                table.sort_unstable();
            };
            match (letters, numbers.as_slice()) {
                ("E", _) => layout.byte_order = ByteOrder::Big,
                ("A", &[space]) => layout.stack_space = space,
                ("i", &[bits, abi, ..]) => set(&mut layout.integers, bits, abi),
                ("f", &[bits, abi, ..]) => set(&mut layout.floats, bits, abi),
                ("v", &[bits, abi, ..]) => set(&mut layout.vectors, bits, abi),
                ("a", &[_, abi, ..]) => layout.aggregate_align = align(abi),
                ("ni", [_, spaces @ ..]) => layout.non_integral.extend(spaces),
                ("p" | "pu" | "pe" | "pue" | "peu", &[space, bits @ 1..=1024, abi, ..]) => {
                    layout.pointers.retain(|pointer| pointer.space != space);
                    layout.pointers.push(PointerLayout {
                        space,
                        bits: bits as u16,
                        align: align(abi),
                    });
                    layout.pointers.sort_unstable_by_key(|pointer| pointer.space);
                    layout.non_integral.extend((letters != "p").then_some(space));
                }
                _ => {}
            }
        }
        layout
    }

    fn pointer_layout(&self, space: u32) -> PointerLayout {
        *self.pointers.iter().find(|pointer| pointer.space == space).unwrap_or(&self.pointers[0])
    }

    #[inline]
    pub fn pointer(&self, space: u32, pointee: Option<Arc<String>>) -> Type {
        let integral = space == 0 || !self.non_integral.contains(&space);
        Type::Pointer(Pointer { space, bits: self.pointer_layout(space).bits, integral, pointee })
    }

    fn listed_or_natural(table: &[(u64, u32)], bits: u64) -> u32 {
        let natural = || bits.div_ceil(8).clamp(1, 1 << 30).next_power_of_two() as u32;
        table.iter().find(|&&(width, _)| width == bits).map_or_else(natural, |&(_, align)| align)
    }

    pub fn align(&self, ty: &Type) -> u32 {
        match ty {
            Type::Int(bits) => {
                let wide_enough =
                    self.integers.iter().find(|&&(width, _)| width >= u64::from(*bits));
                wide_enough.or(self.integers.last()).map_or(1, |&(_, align)| align)
            }
            Type::Float(float) => Self::listed_or_natural(&self.floats, float.bits().into()),
            Type::Pointer(pointer) => self.pointer_layout(pointer.space).align,
            Type::Aggregate(aggregate) => aggregate.align,
            Type::Void | Type::Opaque(_) | Type::Unknown => 1,
        }
    }

    /// The distance between neighbours in an array.
    #[inline]
    pub fn stride(&self, ty: &Type) -> Option<u64> {
        ty.size()?.checked_next_multiple_of(self.align(ty).into())
    }

    pub fn array(&self, count: u64, element: Type) -> Type {
        let stride = self.stride(&element);
        let (size, align) =
            (stride.and_then(|stride| stride.checked_mul(count)), self.align(&element));
        let (depth, has_pointers) = (element.depth() + 1, element.may_hold_pointer());
        let shape = Shape::Array { count, stride: stride.unwrap_or(0), element };
        Type::Aggregate(Arc::new(Aggregate { shape, size, align, depth, has_pointers }))
    }

    pub fn vector(&self, count: u64, scalable: bool, element: Type) -> Type {
        let bits = element.bits().and_then(|bits| bits.checked_mul(count)).filter(|_| !scalable);
        let align = Self::listed_or_natural(&self.vectors, bits.unwrap_or(8));
        let (depth, has_pointers) = (element.depth() + 1, element.may_hold_pointer());
        let (shape, size) =
            (Shape::Vector { count, scalable, element }, bits.map(|bits| bits.div_ceil(8)));
        Type::Aggregate(Arc::new(Aggregate { shape, size, align, depth, has_pointers }))
    }

    pub fn structure(&self, name: Option<Box<str>>, packed: bool, mut fields: Vec<Field>) -> Type {
        let (mut end, mut widest, mut depth, mut has_pointers) = (Some(0u64), 1, 0, false);
        for field in &mut fields {
            let align = if packed { 1 } else { self.align(&field.ty) };
            let offset = end.and_then(|end| end.checked_next_multiple_of(align.into()));
            field.offset = offset.unwrap_or(0);
            end = offset
                .zip(self.stride(&field.ty))
                .and_then(|(offset, stride)| offset.checked_add(stride));
            widest = widest.max(align);
            depth = depth.max(field.ty.depth());
            has_pointers |= field.ty.may_hold_pointer();
        }
        let size = end.and_then(|end| end.checked_next_multiple_of(widest.into()));
        let align = if packed { 1 } else { widest.max(self.aggregate_align) };
        let shape = Shape::Struct { name, packed, fields: fields.into() };
        Type::Aggregate(Arc::new(Aggregate { shape, size, align, depth: depth + 1, has_pointers }))
    }
}
