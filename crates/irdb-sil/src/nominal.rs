//! The module's type declarations: each type's form, generic parameters and members.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::text::*;
use crate::types::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A struct or enum: it needs cleanup if a member does.
    Value,
    /// A class, protocol or indirect enum.
    Reference,
    Alias,
    Noncopyable,
    /// Something that the text does not settle.
    Unclear,
}

pub struct Nominal {
    pub form: Form,
    /// Its own generic parameters.
    generics: Vec<String>,
    /// Stored properties, or the payloads of cases.
    pub members: Vec<(String, String)>,
}

/// By qualified name, without generic arguments.
#[derive(Default)]
pub struct Nominals(FxHashMap<String, Nominal>);

/// The keyword that says what a line declares, the modifiers before it, and the text after it.
fn declaration(line: &str) -> (&str, &str, &str) {
    const MODIFIERS: [&str; 14] = [
        "public",
        "private",
        "internal",
        "fileprivate",
        "package",
        "open",
        "final",
        "indirect",
        "nonisolated",
        "distributed",
        "weak",
        "unowned",
        "lazy",
        "static",
    ];
    let mut rest = line;
    loop {
        let word = leading_name(rest);
        let after = &rest[word.len()..];
        rest = match attribute(rest) {
            Some((name, after)) if !name.is_empty() => after,
            _ if MODIFIERS.contains(&word) => {
                group(after, '(').map_or(after.trim_ascii_start(), |(_, after)| after)
            }
            _ => return (word, &line[..line.len() - rest.len()], after.trim_ascii_start()),
        };
    }
}

/// Whether a line of a Swift declaration bears on what its type holds.
pub fn is_layout_line(line: &str) -> bool {
    line.ends_with('{')
        || line.ends_with("{}")
        || line.starts_with('}')
        || line.contains("@_hasStorage")
        || matches!(declaration(line).0, "case" | "typealias")
}

fn plain_name(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches('`');
    let name = leading_name(text);
    (name, text[name.len()..].trim_start_matches('`'))
}

impl Nominals {
    pub fn read<'a>(definitions: impl Iterator<Item = &'a str>) -> Self {
        let mut nominals = Nominals::default();
        for definition in definitions {
            // The type that each open brace belongs to.
            let mut scopes: Vec<Option<String>> = Vec::new();
            for line in definition.lines() {
                if line.starts_with('}') {
                    scopes.pop();
                }
                let opened = match scopes.last() {
                    Some(None) => None,
                    owner => nominals.read_line(line, owner.and_then(Option::as_deref)),
                };
                scopes.extend(line.ends_with('{').then_some(opened));
            }
        }
        let qualified: Vec<_> = nominals
            .0
            .iter()
            .map(|(name, nominal)| (name.clone(), nominals.qualified_members(name, nominal)))
            .collect();
        for (name, members) in qualified {
            nominals.0.entry(name).and_modify(|nominal| nominal.members = members);
        }
        nominals
    }

    /// Returns the type whose members follow.
    fn read_line(&mut self, line: &str, owner: Option<&str>) -> Option<String> {
        let (keyword, modifiers, rest) = declaration(line);
        let (name, after) = plain_name(rest);
        if let "var" | "let" | "case" = keyword {
            let nominal = self.0.get_mut(owner?).filter(|_| !modifiers.contains("static "))?;
            if keyword == "case" {
                nominal.form = if modifiers.contains("indirect") && nominal.form == Form::Value {
                    Form::Reference
                } else {
                    nominal.form
                };
                let cases = items(rest).map(plain_name);
                nominal.members.extend(cases.map(|(name, payload)| {
                    (
                        name.into(),
                        format!("({})", group(payload, '(').map_or("", |(inside, _)| inside)),
                    )
                }));
            } else if modifiers.contains("@_hasStorage") {
                let ty = after
                    .trim_ascii_start()
                    .strip_prefix(':')
                    .filter(|_| !modifiers.contains("unowned") && !modifiers.contains("weak"));
                let ty = ty.map_or(UNKNOWN, |ty| {
                    ty[..find_outside(ty, |rest| {
                        rest.starts_with(b" {") || rest.starts_with(b" = ")
                    })
                    .unwrap_or(ty.len())]
                        .trim_ascii()
                });
                nominal.members.push((name.into(), ty.into()));
            }
            return None;
        }
        let (generics, after) = group(after, '<').unwrap_or(("", after));
        let inherited = after.split(" where ").next().unwrap_or(after);
        let form = match keyword {
            "extension" => return Some(rest.split([' ', ':', '<']).next()?.replace('`', "")),
            "struct" | "enum" if inherited.contains("~Copyable") && generics.is_empty() => {
                Form::Noncopyable
            }
            "struct" | "enum"
                if inherited.contains('~')
                    || modifiers.contains("@_rawLayout")
                    || modifiers.contains("moveOnly") =>
            {
                Form::Unclear
            }
            "struct" | "enum" if !modifiers.contains("indirect") => Form::Value,
            "enum" | "class" | "actor" | "protocol" if !matches!(name, "func" | "var" | "let") => {
                Form::Reference
            }
            "typealias" => Form::Alias,
            _ => return None,
        };
        let members = after
            .split_once("= ")
            .filter(|_| form == Form::Alias)
            .map(|(_, ty)| (String::new(), ty.to_owned()));
        let name = owner.map_or(name.into(), |owner| format!("{owner}.{name}"));
        let nominal = Nominal {
            form,
            generics: generic_names(generics).map(Into::into).collect(),
            members: members.into_iter().collect(),
        };
        // Private types in different files can share a name.
        self.0
            .entry(name.clone())
            .and_modify(|other| (other.form, other.members) = (Form::Unclear, Vec::new()))
            .or_insert(nominal);
        Some(name)
    }

    pub fn get(&self, name: &str) -> Option<&Nominal> {
        self.0.get(name)
    }

    /// Each prefix of a qualified name, from the outside in.
    pub fn enclosing(name: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
        name.match_indices('.').map(|(dot, _)| &name[..dot]).chain([name])
    }

    pub fn generics_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        Self::enclosing(name)
            .filter_map(|scope| self.0.get(scope))
            .flat_map(|nominal| nominal.generics.iter().map(String::as_str))
    }

    /// Members' types with each name that an enclosing type declares spelled in full.
    fn qualified_members(&self, owner: &str, nominal: &Nominal) -> Vec<(String, String)> {
        let spelled = |scope: &str| {
            let part = |prefix: &str| match self
                .0
                .get(prefix)
                .filter(|nominal| !nominal.generics.is_empty())
            {
                Some(generic) => {
                    format!(
                        "{}<{}>",
                        prefix.rsplit('.').next().unwrap_or(prefix),
                        generic.generics.join(", ")
                    )
                }
                None => prefix.rsplit('.').next().unwrap_or(prefix).to_owned(),
            };
            Self::enclosing(scope).map(part).collect::<Vec<_>>().join(".")
        };
        let qualify = |name: &str| {
            let scope = Self::enclosing(owner)
                .rev()
                .find(|scope| self.0.contains_key(&format!("{scope}.{name}")))?;
            (!self.generics_of(owner).any(|generic| generic == name))
                .then(|| format!("{}.{name}", spelled(scope)).into())
        };
        nominal
            .members
            .iter()
            .map(|(name, ty)| (name.clone(), replace_names(ty, qualify).into_owned()))
            .collect()
    }

    /// The name and type of each stored property or payload of `ty`, if it is declared.
    pub fn members<'a>(
        &'a self,
        ty: &'a str,
    ) -> Option<impl ExactSizeIterator<Item = (&'a str, Cow<'a, str>)>> {
        let (path, arguments) = nominal_path(ty)?;
        let (path, nominal) =
            self.0.get_key_value(&*path).filter(|(_, nominal)| nominal.form != Form::Alias)?;
        Some(nominal.members.iter().map(move |(name, ty)| {
            (&**name, substitute(ty, self.generics_of(path), arguments.iter().copied()))
        }))
    }
}

/// `A<X>.B<Y>` as `A.B` and `[X, Y]`.
pub fn nominal_path(mut ty: &str) -> Option<(Cow<'_, str>, Vec<&str>)> {
    if ty.bytes().all(|byte| is_name_byte(byte) || byte == b'.') {
        return Some((ty.into(), Vec::new()));
    }
    let (mut path, mut arguments) = (String::new(), Vec::new());
    loop {
        let (name, rest) = plain_name(ty);
        let (own, rest) = group(rest, '<').unwrap_or(("", rest));
        path += Some(name).filter(|name| !name.is_empty())?;
        arguments.extend(items(own));
        if rest.is_empty() {
            return Some((path.into(), arguments));
        }
        ty = rest.strip_prefix('.')?;
        path.push('.');
    }
}

/// A tuple's element types, without their labels.
pub fn tuple_elements(ty: &str) -> Option<impl Iterator<Item = &str>> {
    let (inside, _) = group(ty, '(').filter(|(_, after)| after.is_empty())?;
    Some(items(inside).map(|element| split_outside(element, ": ").map_or(element, |(_, ty)| ty)))
}
