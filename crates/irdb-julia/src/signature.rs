//! Joins an `invoke` to the function that it runs.
//!
//! A header and a call reach the same function through different modules, so both go by its own
//! name and the types of its arguments:
//!
//! ```text
//! MethodInstance for filter(::F, ::String)      invoke Base.TOML.filter(%1::F, %2::String)
//! ```

use irdb_ir::{Namespace, SymbolKey};

use crate::text::{annotated, between, called, decimal, is_name, list, unqualified};

#[derive(Clone, Copy)]
pub enum Target<'t> {
    /// A function or a constructor, by its own name.
    Named(&'t str),
    /// A closure or another object that can be called, by its type.
    Instance(&'t str),
}

impl<'t> Target<'t> {
    /// What a call of a constant runs.
    pub fn of_constant(text: &'t str) -> Self {
        let text = between(text, "$(QuoteNode(", "))").unwrap_or(text);
        match called(text) {
            Some((ty, _)) if !ty.is_empty() && !ty.ends_with([':', '.']) => Target::Instance(ty),
            _ => Target::Named(unqualified(text)),
        }
    }

    /// What a call of a value of this type runs.
    pub fn of_type(ty: &'t str) -> Self {
        match between(ty, "typeof(", ")").or(between(ty, "Type{", "}")) {
            Some(name) => Target::Named(unqualified(name)),
            None => Target::Instance(ty),
        }
    }

    pub fn text(self) -> &'t str {
        let (Target::Named(text) | Target::Instance(text)) = self;
        text
    }

    /// The name for a sentence, without type parameters. The body of `f` with keywords is `#f#12`.
    pub fn brief(self) -> &'t str {
        let name = unqualified(self.text().split('{').next().unwrap_or_default());
        let name = between(name, "var\"", "\"").unwrap_or(name);
        match name.strip_prefix('#').and_then(|rest| rest.split_once('#')) {
            Some((function, number)) if is_name(function) && decimal(number).is_some() => function,
            // A closure's type has its name twice: `#f##0#f##1`.
            Some((function, rest)) if is_name(function) && rest.starts_with('#') => {
                let digits = rest[1..].bytes().take_while(u8::is_ascii_digit).count();
                &name[..name.len() - rest.len() + 1 + digits]
            }
            _ => name,
        }
    }

    pub fn key(self, types: impl Iterator<Item = &'t str>) -> SymbolKey {
        let mut text = vec![if matches!(self, Target::Named(_)) { b'(' } else { b':' }];
        for part in [self.text()].into_iter().chain(types) {
            // Colours leave spaces behind.
            text.extend(part.bytes().filter(|&byte| byte != b' '));
            text.push(b',');
        }
        SymbolKey::new(Namespace::Global, &text)
    }
}

/// What follows `MethodInstance for`.
pub struct Header<'t> {
    pub target: Target<'t>,
    pub types: Vec<&'t str>,
}

impl<'t> Header<'t> {
    pub fn parse(signature: &'t str) -> Option<Self> {
        let (callee, arguments) = called(signature).filter(|(callee, _)| !callee.is_empty())?;
        let target = match between(callee, "(", ")").map(annotated) {
            Some((_, Some(ty))) => Target::of_type(ty),
            _ => Target::Named(unqualified(callee)),
        };
        let types = list(arguments).map(|argument| annotated(argument).1).collect::<Option<_>>()?;
        Some(Header { target, types })
    }

    pub fn key(&self) -> SymbolKey {
        self.target.key(self.types.iter().copied())
    }
}

/// The key of a function by its name, which is a signature unless the text had no header.
pub fn key_of_name(name: &str) -> SymbolKey {
    match Header::parse(name) {
        Some(header) => header.key(),
        None => SymbolKey::new(Namespace::Global, name.as_bytes()),
    }
}
