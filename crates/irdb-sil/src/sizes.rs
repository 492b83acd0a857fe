//! The bytes that a value of a type takes on a 64-bit target, where the text settles that.
//!
//! Swift lays a struct or tuple out in order, and lets a field start in the padding after the one
//! before. An enum keeps its tag in bit patterns that its payload never has, or else in one more
//! byte. Which patterns are spare is followed only roughly, so an enum may come out a byte too large.

use rustc_hash::FxHashMap;

use crate::nominal::{Form, Nominals, nominal_path, tuple_elements};
use crate::text::{leading_name, split_outside};
use crate::types::{attribute, substitute};

#[derive(Clone, Copy)]
pub struct Size {
    /// Without the padding at the end.
    pub bytes: u64,
    pub alignment: u64,
    /// Whether some bit patterns are no value, so that an `Optional` of it needs no more room.
    has_spare_values: bool,
}

const EMPTY: Size = Size { bytes: 0, alignment: 1, has_spare_values: false };
const TAG: Size = Size { bytes: 1, alignment: 1, has_spare_values: true };

fn number(bytes: u64) -> Size {
    Size { bytes, alignment: bytes.min(16), has_spare_values: false }
}

/// Words among which one is a pointer.
fn words(count: u64) -> Size {
    Size { bytes: 8 * count, alignment: 8, has_spare_values: true }
}

fn structure(fields: &[Size]) -> Option<Size> {
    let mut whole = EMPTY;
    for field in fields {
        let offset = whole.bytes.checked_next_multiple_of(field.alignment)?;
        whole.bytes = offset.checked_add(field.bytes)?;
        whole.alignment = whole.alignment.max(field.alignment);
        whole.has_spare_values |= field.has_spare_values;
    }
    Some(whole)
}

fn enumeration(cases: &[Size]) -> Option<Size> {
    let payloads: Vec<_> = cases.iter().filter(|case| case.bytes > 0).collect();
    match (cases, &payloads[..]) {
        ([], _) => Some(EMPTY),
        ([only], _) => Some(*only),
        (_, [payload]) if payload.has_spare_values => Some(**payload),
        _ => {
            let largest = payloads.iter().map(|payload| payload.bytes).max().unwrap_or(0);
            Some(Size {
                bytes: largest.checked_add(TAG.bytes)?,
                alignment: payloads.iter().map(|payload| payload.alignment).max().unwrap_or(1),
                has_spare_values: payloads.len() != 1,
            })
        }
    }
}

/// Sizes within one function, whose generic parameters shadow the module's names.
pub struct Sizes<'a> {
    nominals: &'a Nominals,
    generics: Vec<&'a str>,
    known: FxHashMap<String, Option<Size>>,
}

impl<'a> Sizes<'a> {
    pub fn new(nominals: &'a Nominals, generics: Vec<&'a str>) -> Self {
        Sizes { nominals, generics, known: FxHashMap::default() }
    }

    pub fn of(&mut self, ty: &str) -> Option<Size> {
        self.measure(ty, 0)
    }

    fn measure(&mut self, ty: &str, depth: usize) -> Option<Size> {
        // These bound the work on declarations that expand without end.
        const MAX_DEPTH: usize = 24;
        const MAX_TYPES: usize = 1 << 12;
        const MAX_SPELLING: usize = 1 << 12;
        if let Some(&known) = self.known.get(ty) {
            return known;
        }
        if depth >= MAX_DEPTH || self.known.len() >= MAX_TYPES || ty.len() > MAX_SPELLING {
            return None;
        }
        let size = self.measure_anew(ty, depth + 1);
        self.known.insert(ty.into(), size);
        size
    }

    fn measure_all(
        &mut self,
        types: impl Iterator<Item = impl AsRef<str>>,
        depth: usize,
    ) -> Option<Vec<Size>> {
        types.map(|ty| self.measure(ty.as_ref(), depth)).collect()
    }

    fn measure_anew(&mut self, ty: &str, depth: usize) -> Option<Size> {
        if let Some((name, rest)) = attribute(ty) {
            return match name {
                "callee_guaranteed" | "callee_owned" => Some(words(2)),
                "thick" | "objc_metatype" | "convention" => Some(words(1)),
                "thin" => Some(EMPTY),
                "Sendable" | "async" | "escaping" | "noescape" | "moveOnly" => {
                    self.measure(rest, depth)
                }
                _ => None,
            };
        }
        if split_outside(ty, "->").is_some() {
            return Some(words(2));
        }
        if let Some(wrapped) = ty.strip_suffix(['?', '!']) {
            return enumeration(&[EMPTY, self.measure(wrapped, depth)?]);
        }
        // A box, an array or a dictionary.
        if ty.starts_with('{') || ty.starts_with('[') && !ty.contains(" of ") {
            return Some(words(1));
        }
        if let Some(protocols) = ty.strip_prefix("any ") {
            return Some(existential(protocols));
        }
        if let Some(elements) = tuple_elements(ty) {
            return structure(&self.measure_all(elements, depth)?);
        }
        let (path, arguments) = nominal_path(ty)?;
        if self.generics.contains(&leading_name(&path)) {
            return None;
        }
        let nominals = self.nominals;
        let Some(nominal) = nominals.get(&path).filter(|nominal| nominal.form != Form::Unclear)
        else {
            return self.standard(path.strip_prefix("Swift.").unwrap_or(&path), &arguments, depth);
        };
        if nominal.form == Form::Reference {
            // Only some of an enum's cases may be indirect.
            return if nominal.is_enum { None } else { Some(words(1)) };
        }
        let members = nominal.members.iter().map(|(_, member)| {
            substitute(member, nominals.generics_of(&path), arguments.iter().copied())
        });
        let members = self.measure_all(members, depth)?;
        if nominal.is_enum { enumeration(&members) } else { structure(&members) }
    }

    /// The standard library's frozen types, which a module uses without declaring them.
    fn standard(&mut self, name: &str, arguments: &[&str], depth: usize) -> Option<Size> {
        Some(match (name, arguments) {
            ("Void" | "Never", _) => EMPTY,
            ("Bool" | "Builtin.Int1", _) => TAG,
            ("Int8" | "UInt8" | "Builtin.Int8", _) => number(1),
            ("Int16" | "UInt16" | "Float16" | "Builtin.Int16", _) => number(2),
            ("Int32" | "UInt32" | "Float" | "Unicode.Scalar", _) => number(4),
            ("Builtin.Int32" | "Builtin.FPIEEE32", _) => number(4),
            ("Int" | "UInt" | "Int64" | "UInt64" | "Double" | "String.Index", _) => number(8),
            ("Builtin.Int64" | "Builtin.Word" | "Builtin.FPIEEE64", _) => number(8),
            ("Int128" | "UInt128" | "Builtin.Int128", _) => number(16),
            ("Array" | "ContiguousArray" | "Set" | "Dictionary" | "AnyObject", _) => words(1),
            ("UnsafePointer" | "UnsafeMutablePointer" | "OpaquePointer", _) => words(1),
            ("UnsafeRawPointer" | "UnsafeMutableRawPointer" | "ObjectIdentifier", _) => words(1),
            ("Builtin.RawPointer" | "Builtin.NativeObject" | "Builtin.BridgeObject", _) => words(1),
            ("String" | "Character" | "_StringGuts" | "DefaultStringInterpolation", _) => words(2),
            ("String.UTF8View" | "String.UTF16View" | "String.UnicodeScalarView", _) => words(2),
            ("UnsafeBufferPointer" | "UnsafeMutableBufferPointer", _)
            | ("UnsafeRawBufferPointer" | "UnsafeMutableRawBufferPointer", _) => {
                Size { has_spare_values: false, ..words(2) }
            }
            ("Substring" | "ArraySlice" | "Any", _) => words(4),
            ("Hasher", _) => Size { has_spare_values: false, ..words(9) },
            ("Optional", [wrapped]) => enumeration(&[EMPTY, self.measure(wrapped, depth)?])?,
            ("Result", [_, _]) => enumeration(&self.measure_all(arguments.iter(), depth)?)?,
            ("Range" | "ClosedRange", [bound]) => structure(&[self.measure(bound, depth)?; 2])?,
            _ => return None,
        })
    }
}

/// Three words of buffer, the type, and a table for each protocol. One that only classes can
/// conform to takes less.
fn existential(protocols: &str) -> Size {
    match protocols {
        "Error" | "Swift.Error" => words(1),
        _ => words(4 + protocols.split('&').count() as u64),
    }
}
