//! The module's type declarations: each type's form, generic parameters and members.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::layout::{CONDITIONAL, Declaration};
use crate::text::{group, is_name_byte, items, leading_name, split_outside};
use crate::types::{UNKNOWN, generic_names, replace_names, substitute};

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
    pub is_enum: bool,
    has_uncertain_members: bool,
    /// Its own generic parameters.
    generics: Vec<String>,
    /// Stored properties, or the payloads of cases.
    pub members: Vec<(String, String)>,
}

/// By qualified name, without generic arguments.
#[derive(Default)]
pub struct Nominals(FxHashMap<String, Nominal>);

fn plain_name(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches('`');
    let name = leading_name(text);
    (name, text[name.len()..].trim_start_matches(['`', ' ']))
}

impl Nominal {
    fn add_cases(&mut self, cases: &Declaration<'_>) {
        if cases.modifiers.contains("indirect") && self.form == Form::Value {
            self.form = Form::Reference;
        }
        for (name, payload) in items(cases.rest).map(plain_name) {
            let payload = group(payload, '(').map_or("", |(inside, _)| inside);
            self.members.push((name.into(), format!("({payload})")));
        }
    }

    fn add_properties(&mut self, properties: &Declaration<'_>) {
        let modifiers = properties.modifiers;
        if modifiers.contains("static ") {
            return;
        }
        // These, like a property wrapper, store something other than the declared type.
        let is_disguised = ["unowned", "weak", "lazy"].iter().any(|word| modifiers.contains(word))
            || modifiers.split('@').skip(1).any(|name| name.starts_with(char::is_uppercase));
        for (name, after) in items(properties.rest).map(plain_name) {
            let ty = match after.strip_prefix(':') {
                Some(ty) if !is_disguised => split_outside(ty, " =").map_or(ty, |(ty, _)| ty),
                _ => UNKNOWN,
            };
            self.members.push((name.into(), ty.trim_ascii().into()));
        }
    }
}

/// The form of the type that a declaration introduces, given what follows its generic parameters.
fn form_of(declaration: &Declaration<'_>, is_generic: bool, after: &str) -> Option<Form> {
    let Declaration { keyword, modifiers, .. } = *declaration;
    let inherited = after.split("where ").next().unwrap_or(after);
    let is_special = modifiers.contains("@_rawLayout") || modifiers.contains("moveOnly");
    Some(match keyword {
        "struct" | "enum" if inherited.contains("~Copyable") && !is_generic => Form::Noncopyable,
        "struct" | "enum" if inherited.contains('~') || is_special => Form::Unclear,
        "struct" | "enum" if !modifiers.contains("indirect") => Form::Value,
        "enum" | "class" | "actor" | "protocol" => Form::Reference,
        "typealias" => Form::Alias,
        _ => return None,
    })
}

impl Nominals {
    /// Reads what [`layout_of`](crate::layout::layout_of) made of each declaration.
    pub fn read<'a>(layouts: impl Iterator<Item = &'a str>) -> Self {
        let mut nominals = Nominals::default();
        for layout in layouts {
            // The type that each open brace belongs to.
            let mut owners: Vec<String> = Vec::new();
            for line in layout.lines() {
                let owner = owners.last().map(String::as_str);
                if line == "}" {
                    owners.pop();
                } else if let Some(head) = line.strip_suffix(" {") {
                    owners.push(nominals.add_type(&Declaration::parse(head), owner));
                } else {
                    nominals.add_member(line, owner);
                }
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

    fn add_member(&mut self, line: &str, owner: Option<&str>) {
        let declaration = Declaration::parse(line);
        if declaration.keyword == "typealias" {
            self.add_type(&declaration, owner);
            return;
        }
        let Some(nominal) = owner.and_then(|owner| self.0.get_mut(owner)) else { return };
        if line == CONDITIONAL {
            nominal.has_uncertain_members = true;
            if nominal.form == Form::Value {
                nominal.form = Form::Unclear;
            }
        } else if declaration.keyword == "case" {
            nominal.add_cases(&declaration);
        } else {
            nominal.add_properties(&declaration);
        }
    }

    /// Returns the name of the type that is declared or extended.
    fn add_type(&mut self, declaration: &Declaration<'_>, owner: Option<&str>) -> String {
        let (name, after) = plain_name(declaration.rest);
        let (generics, after) = group(after, '<').unwrap_or(("", after));
        let Some(form) = form_of(declaration, !generics.is_empty(), after) else {
            return declaration.rest.split([' ', ':', '<']).next().unwrap_or("").replace('`', "");
        };
        let mut nominal = Nominal {
            form,
            is_enum: declaration.keyword == "enum",
            has_uncertain_members: false,
            generics: generic_names(generics).map(Into::into).collect(),
            members: Vec::new(),
        };
        if form == Form::Alias {
            let aliased = after.split_once("= ").map_or(UNKNOWN, |(_, ty)| ty);
            nominal.members.push((String::new(), aliased.into()));
        }
        let name = owner.map_or(name.into(), |owner| format!("{owner}.{name}"));
        // Private types in different files can share a name.
        if self.0.contains_key(&name) {
            (nominal.form, nominal.has_uncertain_members) = (Form::Unclear, true);
        }
        self.0.insert(name.clone(), nominal);
        name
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

    /// `A.B` as `A<X>.B<Y>`, with the parameters that each declares.
    fn with_generics(&self, name: &str) -> String {
        let mut parts = Vec::new();
        for prefix in Self::enclosing(name) {
            let last = prefix.rsplit('.').next().unwrap_or(prefix);
            parts.push(match self.0.get(prefix).filter(|nominal| !nominal.generics.is_empty()) {
                Some(generic) => format!("{last}<{}>", generic.generics.join(", ")),
                None => last.to_owned(),
            });
        }
        parts.join(".")
    }

    /// Members' types with each name that an enclosing type declares spelled in full.
    fn qualified_members(&self, owner: &str, nominal: &Nominal) -> Vec<(String, String)> {
        let qualify = |name: &str| {
            if self.generics_of(owner).any(|generic| generic == name) {
                return None;
            }
            let scope = Self::enclosing(owner)
                .rev()
                .find(|scope| self.0.contains_key(&format!("{scope}.{name}")))?;
            Some(format!("{}.{name}", self.with_generics(scope)).into())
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
        let (path, nominal) = self.0.get_key_value(&*path)?;
        if nominal.form == Form::Alias || nominal.has_uncertain_members {
            return None;
        }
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
        if name.is_empty() {
            return None;
        }
        path += name;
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
