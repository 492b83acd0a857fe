//! `target datalayout`: sizes, alignments and byte order.

use std::sync::Arc;

use irdb_ir::{Aggregate, ByteOrder, Field, Pointer, Shape, Type};

/// Alignments are in bytes, and are listed by width in bits or by address space.
#[derive(Clone, Debug, Hash)]
pub struct DataLayout {
    pub byte_order: ByteOrder,
    /// False for a target whose layout the file does not give. Pointers then have no known size,
    /// and nothing wider than a byte has a known alignment.
    pub is_known: bool,
    integers: Vec<(u64, u32)>,
    floats: Vec<(u64, u32)>,
    vectors: Vec<(u64, u32)>,
    pointers: Vec<PointerLayout>,
    non_integral: Vec<u32>,
    /// The spaces that `addrspace("name")` can mean. A later entry replaces an earlier one.
    named_spaces: Vec<(Box<str>, u32)>,
    aggregate_align: u32,
}

#[derive(Clone, Copy, Debug, Hash)]
struct PointerLayout {
    space: u32,
    bits: u16,
    /// The width in which offsets are added.
    index_bits: u32,
    align: u32,
}

/// LLVM's own default, for a file that names no target.
impl Default for DataLayout {
    fn default() -> Self {
        DataLayout {
            byte_order: ByteOrder::Little,
            is_known: true,
            integers: vec![(1, 1), (8, 1), (16, 2), (32, 4), (64, 4)],
            floats: vec![(16, 2), (32, 4), (64, 8), (128, 16)],
            vectors: vec![(64, 8), (128, 16)],
            pointers: vec![PointerLayout { space: 0, bits: 64, index_bits: 64, align: 8 }],
            non_integral: Vec::new(),
            named_spaces: vec![("A".into(), 0), ("G".into(), 0), ("P".into(), 0)],
            aggregate_align: 1,
        }
    }
}

impl DataLayout {
    /// For a file with a triple and no layout. LLVM asks the target, whose answer varies by version.
    pub fn unknown() -> Self {
        // No target adds offsets in fewer bits.
        let pointer =
            PointerLayout { space: 0, bits: Pointer::UNKNOWN_BITS, index_bits: 16, align: 1 };
        DataLayout {
            byte_order: ByteOrder::Unknown,
            is_known: false,
            pointers: vec![pointer],
            named_spaces: Vec::new(),
            ..DataLayout::default()
        }
    }

    /// Reads the parts that affect layout, and passes over the others.
    pub fn parse(text: &str) -> Self {
        let mut layout = DataLayout::default();
        for part in text.split('-') {
            layout.read_part(part);
        }
        layout
    }

    /// Reads one specification, such as `i64:64` or `p1(global):32:32`.
    fn read_part(&mut self, part: &str) {
        let letters_len = part.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(part.len());
        let (letters, rest) = part.split_at(letters_len);
        let number = |text: &str| text.split('(').next().and_then(|digits| digits.parse().ok());
        let numbers: Vec<u32> = rest.split(':').map(|text| number(text).unwrap_or(0)).collect();
        match (letters, numbers.as_slice()) {
            ("E", _) => self.byte_order = ByteOrder::Big,
            ("e", _) => self.byte_order = ByteOrder::Little,
            ("A" | "G" | "P", &[space]) => self.named_spaces.push((letters.into(), space)),
            ("i", &[bits, abi, ..]) => set_alignment(&mut self.integers, bits, abi),
            ("f", &[bits, abi, ..]) => set_alignment(&mut self.floats, bits, abi),
            ("v", &[bits, abi, ..]) => set_alignment(&mut self.vectors, bits, abi),
            ("a", &[_, abi, ..]) => self.aggregate_align = in_bytes(abi),
            ("ni", [_, spaces @ ..]) => self.non_integral.extend(spaces),
            ("p" | "pu" | "pe" | "pue" | "peu", &[space, bits @ 1..=1024, abi, ref more @ ..]) => {
                let index_bits = more.get(1).copied().unwrap_or(bits).max(1);
                self.pointers.retain(|pointer| pointer.space != space);
                let align = in_bytes(abi);
                self.pointers.push(PointerLayout { space, bits: bits as u16, index_bits, align });
                self.pointers.sort_unstable_by_key(|pointer| pointer.space);
                if letters != "p" {
                    self.non_integral.push(space);
                }
                if let Some((_, name)) = rest.split_once('(')
                    && let Some((name, _)) = name.split_once(')')
                {
                    self.named_spaces.push((name.into(), space));
                }
            }
            _ => {}
        }
    }

    pub fn named_space(&self, name: &[u8]) -> Option<u32> {
        let found = self.named_spaces.iter().rfind(|(known, _)| known.as_bytes() == name);
        found.map(|&(_, space)| space)
    }

    fn pointer_layout(&self, space: u32) -> PointerLayout {
        *self.pointers.iter().find(|pointer| pointer.space == space).unwrap_or(&self.pointers[0])
    }

    #[inline]
    pub fn pointer(&self, space: u32, pointee: Option<Arc<String>>) -> Type {
        let integral = space == 0 || self.is_known && !self.non_integral.contains(&space);
        Type::Pointer(Pointer { space, bits: self.pointer_layout(space).bits, integral, pointee })
    }

    /// Whether adding this many bytes to a pointer needs no wrapping.
    #[inline]
    pub fn offset_fits(&self, space: u32, bytes: i64) -> bool {
        let spare = 64u32.saturating_sub(self.pointer_layout(space).index_bits);
        bytes << spare >> spare == bytes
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
        if !self.is_known && *ty != Type::Int(8) && !matches!(ty.shape(), Some(Shape::Array { .. }))
        {
            return None;
        }
        ty.size()?.checked_next_multiple_of(self.align(ty).into())
    }

    /// The distance between the lanes of a vector. Lanes are packed where an array's elements are
    /// padded, and LLVM's versions disagree on which of the two an index steps over.
    pub fn lane_stride(&self, element: &Type) -> Option<u64> {
        self.stride(element).filter(|&stride| element.bits() == Some(stride * 8))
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
        // Some targets align even a struct of bytes.
        let end = end.filter(|_| self.is_known);
        let size = end.and_then(|end| end.checked_next_multiple_of(widest.into()));
        let align = if packed { 1 } else { widest.max(self.aggregate_align) };
        let shape = Shape::Struct { name, packed, fields: fields.into() };
        Type::Aggregate(Arc::new(Aggregate { shape, size, align, depth: depth + 1, has_pointers }))
    }
}

fn in_bytes(alignment_bits: u32) -> u32 {
    (alignment_bits / 8).max(1)
}

fn set_alignment(table: &mut Vec<(u64, u32)>, bits: u32, alignment_bits: u32) {
    table.retain(|&(width, _)| width != u64::from(bits));
    table.push((bits.into(), in_bytes(alignment_bits)));
    table.sort_unstable();
}
