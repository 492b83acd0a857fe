//! How Julia keeps the values of a type, as far as the type's spelling and the file's declarations show.

use rustc_hash::FxHashMap;

use crate::text::{TopLevel, annotated, between, is_name, list, parts};

/// Tuples and unions that nest deeper are taken to hold references.
const MAX_DEPTH: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It has one value, or so few that their boxes are made ahead of time.
    Tiny,
    /// Immutable, and without references.
    Bits,
    /// Immutable, and it may hold references. It needs a box only where its type is not known.
    Inline,
    Mutable,
    /// Always behind a reference, though it cannot be changed, as a `String` is.
    Reference,
    /// A union of types without references, which needs no box either.
    BitsUnion,
    Union,
    Abstract,
    Unknown,
}

impl Class {
    pub fn may_hold_reference(self) -> bool {
        !matches!(self, Class::Tiny | Class::Bits | Class::BitsUnion)
    }

    pub fn is_immutable(self) -> bool {
        matches!(self, Class::Tiny | Class::Bits | Class::Inline)
    }
}

pub struct Field {
    pub name: String,
    pub ty: String,
}

struct Declaration {
    name: String,
    class: Class,
    /// `None` if the declaration holds more than fields.
    fields: Option<Vec<Field>>,
}

/// The types that a file declares.
#[derive(Default)]
pub struct Types {
    declarations: Vec<Declaration>,
    /// By whole name, and by the name without parameters: all of a type's instances are mutable or none is.
    by_name: FxHashMap<String, usize>,
}

const KEYWORDS: [(&str, Class); 4] = [
    ("struct ", Class::Inline),
    ("mutable struct ", Class::Mutable),
    ("abstract type ", Class::Abstract),
    ("primitive type ", Class::Bits),
];

/// The class that a declaration's keyword gives, its name, and the rest.
fn read_declaration(text: &str) -> Option<(Class, &str, &str)> {
    let (class, rest) =
        KEYWORDS.iter().find_map(|&(word, class)| Some((class, text.strip_prefix(word)?)))?;
    let rest = rest.trim_ascii_start();
    let is_end =
        |&(_, byte): &(usize, u8)| byte.is_ascii_whitespace() || matches!(byte, b';' | b'<');
    let end = TopLevel::new(rest).find(is_end).map_or(rest.len(), |(at, _)| at);
    (end > 0).then(|| (class, &rest[..end], &rest[end..]))
}

pub fn declared_name(line: &str) -> Option<&str> {
    Some(read_declaration(line)?.1)
}

fn read_fields(after_name: &str) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    for part in parts(after_name.trim_ascii_end().strip_suffix("end")?, b";\n") {
        if part.starts_with("<:") || part.starts_with("# ") {
            continue;
        }
        let field = part.trim_start_matches("const ").trim_start_matches("@atomic ");
        let (name, ty) = annotated(field);
        if !is_name(name) {
            return None;
        }
        // As typed, a field may have an alias that Julia itself never prints.
        let ty = match ty.unwrap_or("Any") {
            "Int" => "Int64",
            "UInt" => "UInt64",
            other => other,
        };
        fields.push(Field { name: name.into(), ty: ty.into() });
    }
    Some(fields)
}

impl Types {
    pub fn read<'t>(texts: impl Iterator<Item = &'t str>) -> Types {
        let mut types = Types::default();
        for (class, name, rest) in texts.filter_map(read_declaration) {
            let nth = types.declarations.len();
            types.by_name.insert(name.into(), nth);
            // Each named tuple has fields of its own.
            if !name.starts_with('@') && !name.starts_with("NamedTuple{") {
                types.by_name.insert(family(name).into(), nth);
            }
            types.declarations.push(Declaration {
                name: name.into(),
                class,
                fields: read_fields(rest),
            });
        }
        // Each round finds the structs that hold only what the last one found to have no references.
        for _ in 0..MAX_DEPTH {
            if !types.find_bits() {
                break;
            }
        }
        types
    }

    fn find_bits(&mut self) -> bool {
        let mut has_found = false;
        for nth in 0..self.declarations.len() {
            if let Declaration { class: Class::Inline, fields: Some(fields), .. } =
                &self.declarations[nth]
            {
                let class = record_class(fields.iter().map(|field| self.class(&field.ty)));
                has_found |= class != Class::Inline;
                self.declarations[nth].class = class;
            }
        }
        has_found
    }

    fn declaration(&self, ty: &str) -> Option<&Declaration> {
        let nth = self.by_name.get(ty).or_else(|| self.by_name.get(family(ty)))?;
        Some(&self.declarations[*nth])
    }

    /// In order. Their types may be those of another instance: see [`Types::field_type`].
    pub fn fields(&self, ty: &str) -> Option<&[Field]> {
        self.declaration(ty)?.fields.as_deref()
    }

    pub fn field_type<'a>(&'a self, ty: &'a str, nth: usize) -> Option<&'a str> {
        match self.declaration(ty) {
            Some(found) if found.name == ty => Some(&found.fields.as_ref()?.get(nth)?.ty),
            _ if ty == "Core.Box" => Some("Any"),
            _ => between(ty, "Base.RefValue{", "}"),
        }
    }

    pub fn class(&self, ty: &str) -> Class {
        self.class_at(ty, 0)
    }

    fn class_at(&self, ty: &str, depth: u32) -> Class {
        let name = family(ty);
        let has_parameters = name.len() < ty.len();
        let members = || list(ty[name.len() + 1..].strip_suffix('}').unwrap_or_default());
        let member_classes = || {
            members().map(|member| self.class_at(annotated(member).1.unwrap_or(member), depth + 1))
        };
        if has_parameters && !ty.ends_with(['}', ')']) || depth > MAX_DEPTH {
            return Class::Abstract;
        }
        match name {
            "Union" if has_parameters => match record_class(member_classes()) {
                Class::Inline => Class::Union,
                _ if ty == "Union{}" => Class::Tiny,
                _ => Class::BitsUnion,
            },
            "Tuple" | "@NamedTuple" if has_parameters => {
                let mut classes = Vec::from_iter(member_classes());
                // Tuples are covariant: `Tuple{Any}` stands for many types.
                let is_open = |class: &Class| matches!(class, Class::Abstract | Class::Union);
                if name == "Tuple" && classes.iter().any(is_open) {
                    return Class::Abstract;
                }
                record_class(classes.drain(..))
            }
            "NTuple" if has_parameters => record_class(member_classes().skip(1)),
            _ => match (built_in(name), self.declaration(ty)) {
                (Some(class), _) => class,
                (None, None) if name.ends_with('"') && name.contains("var\"#") => Class::Inline,
                (None, None) => Class::Unknown,
                (None, Some(found)) if found.name == ty || !found.class.is_immutable() => {
                    found.class
                }
                (None, Some(_)) if !has_parameters || ty.contains("<:") => Class::Abstract,
                (None, Some(_)) => Class::Inline,
            },
        }
    }
}

/// The class of an immutable value with such members.
fn record_class(members: impl Iterator<Item = Class>) -> Class {
    let mut record = Class::Tiny;
    for member in members {
        if member.may_hold_reference() {
            return Class::Inline;
        }
        record = Class::Bits;
    }
    record
}

/// A type's name without its parameters.
pub fn family(ty: &str) -> &str {
    &ty[..ty.bytes().position(|byte| byte == b'{').unwrap_or(ty.len())]
}

/// The types that every session has, and whose names a program is unlikely to take for its own.
pub fn built_in(family: &str) -> Option<Class> {
    Some(match family {
        "Bool" | "Int8" | "UInt8" | "Nothing" | "Missing" | "Val" | "Colon" => Class::Tiny,
        "Int16" | "Int32" | "Int64" | "Int128" | "UInt16" | "UInt32" | "UInt64" | "UInt128"
        | "Float16" | "Float32" | "Float64" | "Char" | "Ptr" | "Cstring" | "ComplexF32"
        | "ComplexF64" => Class::Bits,
        "UnitRange"
        | "StepRange"
        | "Base.OneTo"
        | "Pair"
        | "SubArray"
        | "SubString"
        | "MemoryRef"
        | "Base.Generator"
        | "Base.Broadcast.Broadcasted"
        | "Base.Broadcast.Extruded"
        | "Set"
        | "ArgumentError"
        | "AssertionError"
        | "DimensionMismatch"
        | "ErrorException" => Class::Inline,
        "Core.Box" | "Base.RefValue" | "Array" | "Vector" | "Matrix" | "Memory" | "Dict"
        | "IdDict" | "IOBuffer" | "LazyString" | "BitVector" | "BigInt" | "Expr" | "Task" => {
            Class::Mutable
        }
        "String" | "Symbol" | "Module" | "Type" | "DataType" => Class::Reference,
        "Any" | "Function" | "Number" | "Real" | "Integer" | "Signed" | "Unsigned"
        | "AbstractFloat" | "AbstractString" | "AbstractArray" | "AbstractVector"
        | "AbstractMatrix" | "AbstractDict" | "Exception" | "IO" | "Tuple" | "Vararg" => {
            Class::Abstract
        }
        _ if family.starts_with("typeof(") => Class::Tiny,
        _ => return None,
    })
}

/// The type in what inference says of a value. `None` for a constant, whose type is not spelled.
pub fn widened(annotation: &str) -> Option<&str> {
    let Some(rest) = annotation.strip_prefix("Core.").or(annotation.strip_prefix("Compiler."))
    else {
        return Some(annotation);
    };
    if let Some(inside) = between(rest, "PartialStruct(", ")") {
        list(inside).next()
    } else if rest.starts_with("Conditional(") || rest.starts_with("InterConditional(") {
        Some("Bool")
    } else if rest.ends_with(')') {
        None
    } else {
        Some(annotation)
    }
}
