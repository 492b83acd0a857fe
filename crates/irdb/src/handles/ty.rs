//! A handle on a type.

use std::fmt;

use irdb_ir::{self as ir, Shape};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use crate::Language;

/// A value's type. In SIL, a type is only its spelling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type<'db> {
    data: &'db ir::Type,
    language: Language,
}

/// The form of a [`Type`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TypeKind {
    /// An integer.
    Integer,
    /// A floating-point number.
    Float,
    /// A pointer.
    Pointer,
    /// A struct, named or not.
    Struct,
    /// An array.
    Array,
    /// A vector.
    Vector,
    /// One that irdb knows only by its spelling: any of SIL's, a token, or a type that the file lacks.
    Opaque,
}

spelled_as_in_json!(TypeKind);

impl<'db> Type<'db> {
    pub(crate) fn new(data: &'db ir::Type, language: Language) -> Self {
        Type { data, language }
    }

    /// Its form.
    pub fn kind(self) -> TypeKind {
        match (self.data, self.data.shape()) {
            (ir::Type::Int(_), _) => TypeKind::Integer,
            (ir::Type::Float(_), _) => TypeKind::Float,
            (ir::Type::Pointer(_), _) => TypeKind::Pointer,
            (_, Some(Shape::Struct { .. })) => TypeKind::Struct,
            (_, Some(Shape::Array { .. })) => TypeKind::Array,
            (_, Some(Shape::Vector { .. })) => TypeKind::Vector,
            _ => TypeKind::Opaque,
        }
    }

    /// The width of an integer, a floating-point number, a pointer or a vector of fixed length.
    pub fn bits(self) -> Option<u64> {
        self.data.bits()
    }

    /// The bytes that a load or store of it touches, where the data layout settles that.
    pub fn bytes(self) -> Option<u64> {
        self.data.size()
    }

    /// How many fields, elements or lanes it has. Any other type has none.
    pub fn member_count(self) -> u64 {
        match self.data.shape() {
            Some(Shape::Struct { fields, .. }) => fields.len() as u64,
            Some(Shape::Array { count, .. } | Shape::Vector { count, .. }) => *count,
            None => 0,
        }
    }

    /// The type of its nth field, element or lane.
    pub fn member(self, nth: u64) -> Option<Type<'db>> {
        let member = self.data.member(nth).filter(|_| nth < self.member_count())?;
        Some(Type::new(member, self.language))
    }
}

/// As the text spells it, such as `[4 x i8]` or `$*Int`.
impl fmt::Display for Type<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.language.dialect().spelling().spell_type(self.data))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Type").field(&self.to_string()).finish()
    }
}
