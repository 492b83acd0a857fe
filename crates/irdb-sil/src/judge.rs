//! Whether a type needs cleanup, can be copied, and has bytes.

use irdb_ir::Cleanup;
use rustc_hash::FxHashMap;

use crate::nominal::{Form, Nominals, nominal_path, tuple_elements};
use crate::text::*;
use crate::types::*;

/// Judges types within one function, whose generic parameters shadow the module's names.
pub struct Judge<'a> {
    pub nominals: &'a Nominals,
    signature: &'a str,
    generics: Vec<&'a str>,
    /// Whether a generic parameter is known to be copyable and to need cleanup.
    has_plain_generics: bool,
    known: FxHashMap<String, Cleanup>,
}

fn all_of(parts: impl Iterator<Item = Cleanup>) -> Cleanup {
    let mut whole = Cleanup::NotNeeded;
    for part in parts {
        match part {
            Cleanup::Needed => return part,
            Cleanup::Unknown => whole = part,
            Cleanup::NotNeeded => {}
        }
    }
    whole
}

impl<'a> Judge<'a> {
    pub fn new(nominals: &'a Nominals, signature: &'a str) -> Self {
        let has_plain_generics =
            !["BitwiseCopyable", "_Trivial", "~"].iter().any(|mark| signature.contains(mark));
        Judge {
            nominals,
            signature,
            generics: generic_names(signature).collect(),
            has_plain_generics,
            known: FxHashMap::default(),
        }
    }

    pub fn cleanup(&mut self, ty: &str) -> Cleanup {
        self.judge(ty, 0)
    }

    /// Whether values of the type can certainly be copied.
    pub fn is_copyable(&mut self, ty: &str) -> bool {
        let is_doubtful = |name: &str| {
            self.nominals
                .get(name)
                .is_some_and(|nominal| matches!(nominal.form, Form::Noncopyable | Form::Unclear))
                || !self.has_plain_generics && self.generics.contains(&name)
        };
        let mut paths = ty.split(|c: char| !(c == '.' || c == '_' || c.is_alphanumeric()));
        !paths.any(is_doubtful)
            && !ty.contains(['~'])
            && !ty.contains("@moveOnly")
            && self.cleanup(ty) != Cleanup::Unknown
    }

    fn judge(&mut self, ty: &str, depth: usize) -> Cleanup {
        const MAX_DEPTH: usize = 24;
        /// Bounds the work on declarations that expand without end.
        const MAX_TYPES: usize = 1 << 14;
        if let Some(&known) = self.known.get(ty) {
            return known;
        }
        let cleanup = if depth < MAX_DEPTH && self.known.len() < MAX_TYPES {
            self.judge_anew(ty, depth + 1)
        } else {
            Cleanup::Unknown
        };
        self.known.insert(ty.into(), cleanup);
        cleanup
    }

    fn judge_anew(&mut self, ty: &str, depth: usize) -> Cleanup {
        if let Some((name, rest)) = attribute(ty) {
            return match name {
                "owned" | "callee_guaranteed" | "callee_owned" | "opened" | "sil_weak"
                | "sil_unowned" => Cleanup::Needed,
                "thin" | "thick" | "objc_metatype" | "sil_unmanaged" | "unowned" => {
                    Cleanup::NotNeeded
                }
                "convention" if !ty.starts_with("@convention(block") => Cleanup::NotNeeded,
                "Sendable" | "async" | "escaping" | "dynamic_self" => self.judge(rest, depth),
                _ => Cleanup::Unknown,
            };
        }
        if split_outside(ty, "->").is_some() || ty.starts_with('{') {
            return Cleanup::Needed;
        }
        if let Some(wrapped) = ty.strip_suffix(['?', '!']) {
            return self.judge(wrapped, depth);
        }
        if ty.ends_with(".Type") || ty.ends_with(".Protocol") {
            return Cleanup::NotNeeded;
        }
        if ty.starts_with("any ")
            || ty.starts_with('[') && ty.ends_with(']') && !ty.contains(" of ")
        {
            return Cleanup::Needed;
        }
        if let Some(elements) = tuple_elements(ty) {
            return all_of(elements.map(|element| self.judge(element, depth)));
        }
        let Some((path, arguments)) = nominal_path(ty) else { return Cleanup::Unknown };
        if self.generics.contains(&leading_name(&path)) {
            let is_equated = Nominals::enclosing(&path)
                .any(|part| self.signature.contains(&format!(" {part} == ")));
            return if self.has_plain_generics && !is_equated {
                Cleanup::Needed
            } else {
                Cleanup::Unknown
            };
        }
        let nominals = self.nominals;
        match nominals.get(&path).map(|nominal| (nominal.form, &nominal.members)) {
            Some((Form::Reference, _)) => Cleanup::Needed,
            Some((Form::Value | Form::Alias, members)) => {
                all_of(members.iter().map(|(_, member)| {
                    self.judge(
                        &substitute(member, nominals.generics_of(&path), arguments.iter().copied()),
                        depth,
                    )
                }))
            }
            Some(_) if path != "Optional" => Cleanup::Unknown,
            _ => self.standard(path.trim_start_matches("Swift."), &arguments, depth),
        }
    }

    /// The standard library's frozen types.
    fn standard(&mut self, path: &str, arguments: &[&str], depth: usize) -> Cleanup {
        let stem = path.trim_end_matches(|c: char| c.is_ascii_digit());
        match stem {
            "Int"
            | "UInt"
            | "Float"
            | "Double"
            | "Bool"
            | "Never"
            | "Void"
            | "Hasher"
            | "StaticString"
            | "ObjectIdentifier"
            | "OpaquePointer"
            | "Unmanaged"
            | "Unicode.Scalar"
            | "UnicodeScalar"
            | "String.Index"
            | "Substring.Index"
            | "UnsafePointer"
            | "UnsafeMutablePointer"
            | "UnsafeRawPointer"
            | "UnsafeMutableRawPointer"
            | "UnsafeBufferPointer"
            | "UnsafeMutableBufferPointer"
            | "UnsafeRawBufferPointer"
            | "UnsafeMutableRawBufferPointer"
            | "Builtin.Int"
            | "Builtin.Word"
            | "Builtin.FPIEEE"
            | "Builtin.RawPointer"
            | "Builtin.IntLiteral" => Cleanup::NotNeeded,
            "String"
            | "Substring"
            | "Character"
            | "Array"
            | "ArraySlice"
            | "ContiguousArray"
            | "Set"
            | "Dictionary"
            | "Any"
            | "AnyObject"
            | "AnyHashable"
            | "AnySequence"
            | "AnyIterator"
            | "AnyCollection"
            | "AnyKeyPath"
            | "PartialKeyPath"
            | "KeyPath"
            | "WritableKeyPath"
            | "ReferenceWritableKeyPath"
            | "DefaultStringInterpolation"
            | "String.UTF8View"
            | "String.UTF16View"
            | "String.UnicodeScalarView"
            | "String.Iterator"
            | "Substring.UTF8View"
            | "Substring.UnicodeScalarView"
            | "String.UnicodeScalarView.Iterator"
            | "Set.Iterator"
            | "Dictionary.Iterator"
            | "Dictionary.Keys"
            | "Dictionary.Values"
            | "LazyMapSequence"
            | "LazyFilterSequence"
            | "_StringGuts"
            | "_StringObject"
            | "_ArrayBuffer"
            | "_ContiguousArrayBuffer"
            | "_SliceBuffer"
            | "Builtin.NativeObject"
            | "Builtin.BridgeObject" => Cleanup::Needed,
            "Optional"
            | "Range"
            | "ClosedRange"
            | "Result"
            | "PartialRangeFrom"
            | "PartialRangeUpTo"
            | "PartialRangeThrough"
            | "CollectionOfOne" => {
                all_of(arguments.iter().map(|argument| self.judge(argument, depth)))
            }
            "IndexingIterator"
            | "Slice"
            | "ReversedCollection"
            | "ReversedCollection.Iterator"
            | "EnumeratedSequence"
            | "LazySequence"
            | "Zip2Sequence"
            | "Repeated" => all_of(
                arguments
                    .iter()
                    .map(|argument| self.judge(argument, depth))
                    .chain([Cleanup::Unknown]),
            ),
            _ => Cleanup::Unknown,
        }
    }

    /// Whether a value of the type certainly has bytes. Swift loads one that has none without storing it first.
    pub fn has_bytes(&mut self, ty: &str) -> bool {
        let members = self
            .nominals
            .members(ty)
            .map(|members| members.map(|(_, member)| member).collect::<Vec<_>>());
        let is_scalar = |judge: &mut Self, ty: &str| {
            !ty.contains(['(', '<', '@'])
                && !["Void", "Never"].contains(&ty)
                && judge.nominals.get(ty).is_none()
                && judge.cleanup(ty) == Cleanup::NotNeeded
        };
        self.cleanup(ty) == Cleanup::Needed
            || is_scalar(self, ty)
            || members.is_some_and(|members| members.iter().any(|member| is_scalar(self, member)))
    }
}
