//! Comparing and classifying types.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use irdb_ir::{Namespace, Shape, Type};

use crate::syntax::symbol_key;
use crate::types::{Spelled, Types};

/// What a scalar, or each lane of a vector, is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Pointer,
    Other,
    Unknown,
}

impl Class {
    #[inline]
    pub fn of(ty: &Type) -> Class {
        match lane_type(ty) {
            Type::Int(_) => Class::Integer,
            Type::Pointer(_) => Class::Pointer,
            Type::Float(_) => Class::Float,
            other if is_unknown(other) => Class::Unknown,
            _ => Class::Other,
        }
    }

    #[inline]
    pub fn may_be(self, wanted: Class) -> bool {
        self == wanted || self == Class::Unknown
    }

    pub fn noun(self) -> &'static str {
        match self {
            Class::Integer => "an integer",
            Class::Float => "a floating-point",
            Class::Pointer => "a pointer",
            Class::Other | Class::Unknown => "another",
        }
    }
}

/// The length of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub count: u64,
    pub scalable: bool,
}

impl Lanes {
    #[inline]
    pub fn of(ty: &Type) -> Option<Lanes> {
        match ty.shape()? {
            &Shape::Vector { count, scalable, .. } => Some(Lanes { count, scalable }),
            _ => None,
        }
    }
}

/// The element of a vector, or else the type itself.
#[inline]
pub fn lane_type(ty: &Type) -> &Type {
    match ty.shape() {
        Some(Shape::Vector { element, .. }) => element,
        _ => ty,
    }
}

impl Types {
    /// `element`, or a vector of it.
    #[inline]
    pub fn with_lanes(&self, lanes: Option<Lanes>, element: Type) -> Type {
        match lanes {
            Some(Lanes { count, scalable }) => self.layout.vector(count, scalable, element),
            None => element,
        }
    }

    /// Whether nothing of this type can be in memory.
    #[inline]
    pub fn is_unsized(&self, ty: &Type) -> bool {
        match ty {
            Type::Void => true,
            Type::Opaque(name) if name.starts_with('%') => {
                self.named.contains_key(&symbol_key(Namespace::Type, name.as_bytes()))
            }
            Type::Opaque(name) => matches!(&**name, "label" | "metadata" | "token"),
            _ => false,
        }
    }
}

/// Whether the file does not show what the type is. A name may stand for any type at all.
pub fn is_unknown(ty: &Type) -> bool {
    match ty {
        Type::Unknown => true,
        Type::Opaque(spelling) => {
            let is_target_type = spelling.starts_with("target") && !spelling.ends_with('*');
            !is_target_type && !matches!(&**spelling, "label" | "metadata" | "token" | "x86_amx")
        }
        _ => false,
    }
}

pub fn is_token(ty: &Type) -> bool {
    matches!(ty, Type::Opaque(spelling) if &**spelling == "token")
}

/// Whether a value of the type may be of this class, and is no vector.
#[inline]
pub fn may_be_scalar(ty: &Type, class: Class) -> bool {
    ty.shape().is_none() && Class::of(ty).may_be(class)
}

/// False only if the two are certainly different types. What a typed pointer points to does not
/// count, because LLVM 15 and later read every such pointer as `ptr`.
#[inline]
pub fn agree(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Int(left), Type::Int(right)) => left == right,
        (Type::Pointer(left), Type::Pointer(right)) => left.space == right.space,
        _ => agree_within(left, right, &mut { MAX_COMPARED_PARTS }),
    }
}

/// A few lines of type aliases can spell a type with more parts than could ever be compared.
const MAX_COMPARED_PARTS: u32 = 4096;

fn agree_within(left: &Type, right: &Type, parts_left: &mut u32) -> bool {
    if *parts_left == 0 || is_unknown(left) || is_unknown(right) {
        return true;
    }
    *parts_left -= 1;
    match (left, right) {
        (Type::Pointer(left), Type::Pointer(right)) => left.space == right.space,
        (Type::Aggregate(left), Type::Aggregate(right)) => {
            Arc::ptr_eq(left, right) || shapes_agree(&left.shape, &right.shape, parts_left)
        }
        // Target types are kept as they are spelled, with any spacing.
        (Type::Opaque(left), Type::Opaque(right)) => {
            left == right || left.starts_with("target") && right.starts_with("target")
        }
        _ => left == right,
    }
}

fn shapes_agree(left: &Shape, right: &Shape, parts_left: &mut u32) -> bool {
    match (left, right) {
        (
            Shape::Array { count, element, .. },
            Shape::Array { count: other_count, element: other_element, .. },
        ) => count == other_count && agree_within(element, other_element, parts_left),
        (
            Shape::Vector { count, scalable, element },
            Shape::Vector { count: other_count, scalable: other_scalable, element: other_element },
        ) => {
            (count, scalable) == (other_count, other_scalable)
                && agree_within(element, other_element, parts_left)
        }
        (
            Shape::Struct { name: None, packed, fields },
            Shape::Struct { name: None, packed: other_packed, fields: other_fields },
        ) => {
            let mut pairs = fields.iter().zip(other_fields);
            packed == other_packed
                && fields.len() == other_fields.len()
                && pairs.all(|(left, right)| agree_within(&left.ty, &right.ty, parts_left))
        }
        // A named struct is the same only as itself.
        (Shape::Struct { name, .. }, Shape::Struct { name: other_name, .. }) => name == other_name,
        _ => false,
    }
}

/// A type as a message shows it: in backticks, and cut short if it is long.
pub struct Quoted<'a>(pub &'a Type);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut short = Limited(String::new());
        let is_cut = write!(short, "{}", Spelled(self.0)).is_err();
        write!(out, "`{}{}`", short.0, if is_cut { "…" } else { "" })
    }
}

/// Refuses further text once it is long enough for a message.
struct Limited(String);

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        const MAX_BYTES: usize = 72;
        for character in text.chars() {
            if self.0.len() >= MAX_BYTES {
                return Err(fmt::Error);
            }
            self.0.push(character);
        }
        Ok(())
    }
}
