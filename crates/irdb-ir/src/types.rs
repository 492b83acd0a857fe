//! Types, as far as memory layout needs them.

use std::sync::Arc;

/// How deep types may nest. Code that walks a type may recurse.
pub const MAX_TYPE_DEPTH: u32 = 256;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Int(u32),
    Float(Float),
    Pointer(Pointer),
    Aggregate(Arc<Aggregate>),
    /// A type without a known layout, by its spelling.
    Opaque(Arc<str>),
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
    Extended,
    Quad,
    DoubleDouble,
}

impl Float {
    pub fn bits(self) -> u32 {
        match self {
            Float::Half | Float::Brain => 16,
            Float::Single => 32,
            Float::Double => 64,
            Float::Extended => 80,
            Float::Quad | Float::DoubleDouble => 128,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pointer {
    pub space: u32,
    pub bits: u16,
    /// Whether it may be turned into an integer and back.
    pub integral: bool,
    /// The spelling of what a typed pointer points to.
    pub pointee: Option<Arc<String>>,
}

impl Pointer {
    /// The width of a pointer on a target whose layout is not known.
    pub const UNKNOWN_BITS: u16 = 0;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub shape: Shape,
    /// The bytes that a store of it writes; `None` if some part has no known size.
    pub size: Option<u64>,
    pub align: u32,
    pub depth: u32,
    pub has_pointers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Struct { name: Option<Box<str>>, packed: bool, fields: Box<[Field]> },
    Array { count: u64, stride: u64, element: Type },
    Vector { count: u64, scalable: bool, element: Type },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub offset: u64,
    pub ty: Type,
}

impl Type {
    /// The width of an integer, a float, a pointer or a fixed vector.
    pub fn bits(&self) -> Option<u64> {
        match self {
            Type::Int(bits) => Some((*bits).into()),
            Type::Float(float) => Some(float.bits().into()),
            Type::Pointer(Pointer { bits: Pointer::UNKNOWN_BITS, .. }) => None,
            Type::Pointer(pointer) => Some(pointer.bits.into()),
            _ => self.as_vector().and_then(|(count, element)| element.bits()?.checked_mul(count)),
        }
    }

    /// The bytes that a load or store of it touches.
    #[inline]
    pub fn size(&self) -> Option<u64> {
        match self {
            Type::Aggregate(aggregate) => aggregate.size,
            _ => self.bits().map(|bits| bits.div_ceil(8)),
        }
    }

    pub fn shape(&self) -> Option<&Shape> {
        match self {
            Type::Aggregate(aggregate) => Some(&aggregate.shape),
            _ => None,
        }
    }

    /// The length and element of a vector of fixed length.
    pub fn as_vector(&self) -> Option<(u64, &Type)> {
        match self.shape()? {
            Shape::Vector { count, scalable: false, element } => Some((*count, element)),
            _ => None,
        }
    }

    /// The nth member of an aggregate.
    pub fn member(&self, nth: u64) -> Option<&Type> {
        match self.shape()? {
            Shape::Struct { fields, .. } => {
                fields.get(usize::try_from(nth).ok()?).map(|field| &field.ty)
            }
            Shape::Array { element, .. } | Shape::Vector { element, .. } => Some(element),
        }
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Type::Pointer(_))
    }

    pub fn may_hold_pointer(&self) -> bool {
        match self {
            Type::Void | Type::Int(_) | Type::Float(_) => false,
            Type::Aggregate(aggregate) => aggregate.has_pointers,
            Type::Pointer(_) | Type::Opaque(_) | Type::Unknown => true,
        }
    }

    pub fn depth(&self) -> u32 {
        match self {
            Type::Aggregate(aggregate) => aggregate.depth,
            _ => 0,
        }
    }
}
