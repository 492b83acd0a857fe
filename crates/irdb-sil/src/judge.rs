//! Whether a type needs cleanup, can be copied, and has bytes.

use irdb_ir::Cleanup;
use rustc_hash::FxHashMap;

use crate::nominal::{Form, Nominals, nominal_path, tuple_elements};
use crate::standard::Standard;
use crate::text::{leading_name, split_outside};
use crate::types::{attribute, generic_names, substitute};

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
        // Most functions are not generic, and setting up the searches is most of their cost.
        let generics = match signature {
            "" => Default::default(),
            _ => generic_names(signature).collect(),
        };
        Judge { nominals, signature, generics, has_plain_generics, known: FxHashMap::default() }
    }

    /// The names of the function's generic parameters.
    pub fn generics(&self) -> &[&'a str] {
        &self.generics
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
                "convention" if !ty[..ty.len() - rest.len()].contains("(block") => {
                    Cleanup::NotNeeded
                }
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
            _ => self.standard(&path, &arguments, depth),
        }
    }

    fn standard(&mut self, path: &str, arguments: &[&str], depth: usize) -> Cleanup {
        let arguments = arguments.iter().map(|argument| self.judge(argument, depth));
        match Standard::named(path) {
            Some(Standard::Trivial) => Cleanup::NotNeeded,
            Some(Standard::Counted) => Cleanup::Needed,
            Some(Standard::Wrapper) => all_of(arguments),
            Some(Standard::Adapter) => all_of(arguments.chain([Cleanup::Unknown])),
            None => Cleanup::Unknown,
        }
    }

    /// A quick test for the types that people mark `@owned` by hand, though they need no cleanup.
    pub fn is_plainly_trivial(&self, ty: &str) -> bool {
        Standard::named(ty) == Some(Standard::Trivial) && !self.generics.contains(&ty)
    }

    /// Whether a struct or enum may be noncopyable, so that destroying it may run code of its own.
    pub fn may_have_deinit(&self, ty: &str) -> bool {
        if ty.ends_with('?') {
            return false;
        }
        let Some((path, _)) = nominal_path(ty) else { return true };
        match self.nominals.get(&path) {
            _ if path == "Optional" => false,
            Some(nominal) => !matches!(nominal.form, Form::Value | Form::Reference),
            None => Standard::named(&path).is_none(),
        }
    }

    /// Whether all values of a type that needs cleanup do, as those of a type with an enum in it may not.
    pub fn always_needs_cleanup(&mut self, ty: &str) -> bool {
        const MAX_DEPTH: usize = 4;
        self.has_counted_part(ty, MAX_DEPTH)
    }

    fn has_counted_part(&mut self, ty: &str, depth: usize) -> bool {
        if depth == 0 || ty.ends_with('?') || self.cleanup(ty) != Cleanup::Needed {
            return false;
        }
        if let Some(mut elements) = tuple_elements(ty) {
            return elements.any(|element| self.has_counted_part(element, depth - 1));
        }
        // Without a nominal path it is an existential or an array, or a function, which may be thin.
        let Some((path, _)) = nominal_path(ty) else { return !ty.contains("->") };
        let nominals = self.nominals;
        match nominals.get(&path) {
            _ if self.generics.contains(&leading_name(&path)) => true,
            Some(nominal) if nominal.is_enum => false,
            Some(nominal) if nominal.form == Form::Reference => true,
            Some(_) => nominals.members(ty).is_some_and(|mut members| {
                members.any(|(_, member)| self.has_counted_part(&member, depth - 1))
            }),
            None => Standard::named(&path) == Some(Standard::Counted),
        }
    }

    /// How many stored properties of a struct, or elements of a tuple, certainly need cleanup.
    pub fn members_needing_cleanup(&mut self, ty: &str) -> usize {
        let nominals = self.nominals;
        if let Some(elements) = tuple_elements(ty) {
            return elements.filter(|element| self.cleanup(element) == Cleanup::Needed).count();
        }
        let members = nominals.members(ty).into_iter().flatten();
        members.filter(|(_, member)| self.cleanup(member) == Cleanup::Needed).count()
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
