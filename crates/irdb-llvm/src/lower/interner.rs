//! Gives the types of one function their ids. The usual ones get one id each; others may get several.

use std::sync::Arc;

use irdb_ir::{Id, Pointer, Shape, Type, TypeId};
use rustc_hash::FxHashMap;

use super::Lowering;

/// The types of nearly all values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scalar {
    Pointer,
    Bit,
    Byte,
    Short,
    Word,
    Long,
}

impl Scalar {
    #[inline]
    fn of(ty: &Type) -> Option<Scalar> {
        match ty {
            Type::Pointer(Pointer { space: 0, pointee: None, .. }) => Some(Scalar::Pointer),
            Type::Int(1) => Some(Scalar::Bit),
            Type::Int(8) => Some(Scalar::Byte),
            Type::Int(16) => Some(Scalar::Short),
            Type::Int(32) => Some(Scalar::Word),
            Type::Int(64) => Some(Scalar::Long),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct Interner {
    scalars: [Option<TypeId>; 6],
    /// `[n x i8]` by its length. It is the type of each of rustc's stack slots.
    byte_arrays: FxHashMap<u64, TypeId>,
}

impl Interner {
    #[inline]
    pub fn known(&self, scalar: Scalar) -> Option<TypeId> {
        self.scalars[scalar as usize]
    }
}

impl Lowering<'_> {
    #[inline]
    pub(super) fn intern(&mut self, ty: &Type) -> TypeId {
        match Scalar::of(ty) {
            Some(scalar) => self.intern_scalar(scalar),
            None => self.intern_other(ty),
        }
    }

    #[inline]
    pub(super) fn intern_scalar(&mut self, scalar: Scalar) -> TypeId {
        self.types.known(scalar).unwrap_or_else(|| self.add_scalar(scalar))
    }

    fn add_scalar(&mut self, scalar: Scalar) -> TypeId {
        let id = self.body.types.alloc(match scalar {
            Scalar::Pointer => self.definitions.types.layout.pointer(0, None),
            Scalar::Bit => Type::Int(1),
            Scalar::Byte => Type::Int(8),
            Scalar::Short => Type::Int(16),
            Scalar::Word => Type::Int(32),
            Scalar::Long => Type::Int(64),
        });
        self.types.scalars[scalar as usize] = Some(id);
        id
    }

    pub(super) fn intern_bytes(&mut self, count: u64) -> TypeId {
        let layout = &self.definitions.types.layout;
        let add = || self.body.types.alloc(layout.array(count, Type::Int(8)));
        *self.types.byte_arrays.entry(count).or_insert_with(add)
    }

    fn intern_other(&mut self, ty: &Type) -> TypeId {
        /// A function uses a few types again and again; the rest are not worth looking for.
        const SEARCHED: usize = 16;
        if let Some(&Shape::Array { count, element: Type::Int(8), .. }) = ty.shape() {
            return self.intern_bytes(count);
        }
        let is_same = |known: &Type| match (known, ty) {
            (Type::Aggregate(known), Type::Aggregate(wanted)) => Arc::ptr_eq(known, wanted),
            _ => known == ty,
        };
        let found = self.body.types.values().take(SEARCHED).position(is_same);
        found.map_or_else(|| self.body.types.alloc(ty.clone()), TypeId::at)
    }
}
