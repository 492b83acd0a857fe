//! Function types and substitution, on the text of types.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::text::{
    find_outside, group, is_name_byte, items, leading_name, range_in, starts_with_keyword,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// Trivial, or unowned.
    Plain,
    Owned,
    Guaranteed,
    In,
    InGuaranteed,
    Inout,
    /// Inout, but perhaps not yet initialized.
    Aliasable,
    Out,
    Other,
}

#[derive(Clone, Copy)]
pub struct Parameter<'t> {
    pub convention: Convention,
    pub ty: &'t str,
}

type Parameters<'t> = SmallVec<[Parameter<'t>; 4]>;

#[derive(Default)]
pub struct FunctionType<'t> {
    /// Such as `@convention(thin) @async`.
    pub attributes: &'t str,
    pub generics: &'t str,
    /// The generic parameters of an `@substituted` type, and what they stand for.
    pub pattern_generics: &'t str,
    pub pattern_arguments: &'t str,
    pub parameters: Parameters<'t>,
    pub results: Parameters<'t>,
    pub yields: Parameters<'t>,
    pub error: Option<Parameter<'t>>,
}

/// An attribute's name, and the text after it and its arguments.
pub fn attribute(text: &str) -> Option<(&str, &str)> {
    let name = leading_name(text.strip_prefix('@')?);
    let touching = &text[1 + name.len()..];
    let rest = touching.trim_ascii_start();
    if !rest.starts_with('(') {
        return Some((name, rest));
    }
    let is_known_to_take_arguments = matches!(
        name,
        "convention" | "opened" | "pack_element" | "isolated" | "lifetime" | "called"
    );
    let might_take_arguments = touching.starts_with('(')
        && convention(name).is_none()
        && !matches!(name, "yields" | "error" | "moveOnly" | "thick" | "thin");
    if !is_known_to_take_arguments && !might_take_arguments {
        return Some((name, rest));
    }
    // In `@yield_once() -> ()`, the parentheses are the function's parameters.
    match group(rest, '(') {
        Some((_, after)) if !after.starts_with("->") => Some((name, after)),
        _ => Some((name, rest)),
    }
}

fn convention(attribute: &str) -> Option<Convention> {
    Some(match attribute {
        "owned" | "autoreleased" => Convention::Owned,
        "guaranteed" => Convention::Guaranteed,
        "in" | "in_constant" => Convention::In,
        "in_guaranteed" => Convention::InGuaranteed,
        "inout" => Convention::Inout,
        "inout_aliasable" => Convention::Aliasable,
        "out" | "error_indirect" => Convention::Out,
        "in_cxx" | "guaranteed_address" | "guaranteed_addr" | "unowned_inner_pointer" => {
            Convention::Other
        }
        "pack_owned" | "pack_guaranteed" | "pack_inout" | "pack_out" => Convention::Other,
        _ => return None,
    })
}

fn parameter(mut text: &str) -> Parameter<'_> {
    // Swift ignores a label, as in `_ name: @owned C`.
    if !text.starts_with('@')
        && let Some((label, ty)) = text.split_once(':')
        && label.bytes().all(|byte| is_name_byte(byte) || byte == b' ')
    {
        text = ty.trim_ascii_start();
    }
    let mut rest = text;
    while let Some((name, ty)) = attribute(rest) {
        if let Some(convention) = convention(name) {
            return Parameter { convention, ty };
        }
        if matches!(name, "sil_isolated" | "sil_sending" | "sil_implicit_leading_param")
            || matches!(name, "noDerivative" | "sil_addressable")
        {
            text = ty;
        }
        rest = ty;
    }
    Parameter { convention: Convention::Plain, ty: text }
}

/// The results and the substitutions of `results for <substitutions>`.
fn split_substitutions(text: &str) -> Option<(&str, &str)> {
    let find = |text| find_outside(text, |rest| starts_with_keyword(rest, "for"));
    // A result may have substitutions of its own, which come first.
    let mut last = find(text)?;
    while let Some(len) = find(&text[last + 1..]) {
        last += 1 + len;
    }
    let after = text[last..].strip_prefix(" for")?.trim_ascii_start();
    Some((&text[..last], group(after, '<')?.0))
}

impl<'t> FunctionType<'t> {
    pub fn parse(text: &'t str) -> Option<Self> {
        let (mut function, mut rest) = (FunctionType::default(), text);
        loop {
            if let Some((name, after)) = attribute(rest) {
                rest = after;
                if name == "substituted" {
                    (function.pattern_generics, rest) = group(rest, '<')?;
                }
            } else if let Some((generics, after)) = group(rest, '<') {
                let first = if function.generics.is_empty() { generics } else { function.generics };
                function.generics =
                    &text[range_in(text, first).start..range_in(text, generics).end];
                rest = after;
            } else {
                break;
            }
        }
        function.attributes = &text[..text.len() - rest.len()];
        let (parameters, rest) = group(rest, '(')?;
        function.parameters = items(parameters).map(parameter).collect();
        let mut results = rest.strip_prefix("->")?.trim_ascii_start();
        if !function.pattern_generics.is_empty() {
            (results, function.pattern_arguments) = split_substitutions(results)?;
        }
        while let Some(("lifetime", after)) = attribute(results) {
            results = after;
        }
        if let Some((list, "")) = group(results, '(') {
            results = list;
        }
        for result in items(results) {
            match attribute(result) {
                Some(("yields", ty)) => function.yields.push(parameter(ty)),
                Some(("error", ty)) => {
                    function.error = Some(Parameter { convention: Convention::Owned, ty })
                }
                Some(("error_indirect" | "error_unowned", _)) => {
                    function.error = Some(parameter(result))
                }
                _ => function.results.push(parameter(result)),
            }
        }
        Some(function)
    }

    /// Whether `count` arguments show that `@out` results are returned as values, and not through addresses.
    pub fn returns_opaque_values(&self, count: usize) -> bool {
        count == self.parameters.len()
            && self.arguments().count() > count
            && self.results.iter().all(|result| result.convention != Convention::Other)
    }

    /// The position among the arguments of the address that an error is written to.
    pub fn error_argument(&self) -> Option<usize> {
        self.error.filter(|error| error.convention == Convention::Out)?;
        Some(self.arguments().count() - self.parameters.len() - 1)
    }

    /// A call's arguments in order: addresses for results and for an error, then the parameters.
    pub fn arguments(&self) -> impl Iterator<Item = &Parameter<'t>> {
        let indirect =
            self.results.iter().chain(&self.error).filter(|result| result.is_indirect_result());
        indirect.chain(&self.parameters)
    }

    pub fn direct_results(&self) -> impl Iterator<Item = &Parameter<'t>> + Clone {
        self.results.iter().filter(|result| !result.is_indirect_result())
    }

    /// Foreign conventions pass references with no mark, as Swift's pass trivial values.
    pub fn is_foreign(&self) -> bool {
        ["(c)", "(c,", "(objc", "(block", "(cxx"]
            .iter()
            .any(|convention| self.attributes.contains(convention))
    }

    /// The type of a parameter or result when the function is called with these generic arguments.
    pub fn instantiate(&self, ty: &str, arguments: &str) -> String {
        substitute(
            &substitute(ty, generic_names(self.pattern_generics), items(self.pattern_arguments)),
            generic_names(self.generics),
            items(arguments),
        )
        .into_owned()
    }
}

impl Parameter<'_> {
    fn is_indirect_result(&self) -> bool {
        matches!(self.convention, Convention::Out | Convention::Other)
    }
}

/// The parameters that a generic signature declares. Nested contexts print as `<A><B>`.
pub fn generic_names(signature: &str) -> impl Iterator<Item = &str> {
    let declared = signature
        .split("><")
        .flat_map(|level| level.split("> <"))
        .map(|level| level.split_once(" where ").map_or(level, |(declared, _)| declared));
    declared
        .flat_map(items)
        .map(|item| leading_name(item.trim_start_matches("each ").trim_start_matches("let ")))
}

/// Each name in a type that is neither a member nor an attribute, with its offset.
pub fn free_names(ty: &str) -> impl Iterator<Item = (usize, &str)> {
    let (bytes, mut at) = (ty.as_bytes(), 0);
    std::iter::from_fn(move || {
        loop {
            let start = at + bytes[at..].iter().position(|&byte| is_name_byte(byte))?;
            at = start + leading_name(&ty[start..]).len();
            if start == 0 || !matches!(bytes[start - 1], b'.' | b'@') {
                return Some((start, &ty[start..at]));
            }
        }
    })
}

pub fn replace_names<'t, 'r>(
    ty: &'t str,
    mut replacement: impl FnMut(&str) -> Option<Cow<'r, str>>,
) -> Cow<'t, str> {
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, name) in free_names(ty) {
        if let Some(new) = replacement(name) {
            replaced.extend([&ty[done..start], &new]);
            done = start + name.len();
        }
    }
    if done == 0 { ty.into() } else { (replaced + &ty[done..]).into() }
}

/// What stands for a type that cannot be worked out.
pub const UNKNOWN: &str = "_";

pub fn substitute<'t, 'a>(
    ty: &'t str,
    names: impl Iterator<Item = &'a str>,
    arguments: impl Iterator<Item = &'a str>,
) -> Cow<'t, str> {
    /// Substitution can double a type's length each time.
    const MAX_LEN: usize = 4096;
    let (names, arguments): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
        (names.collect(), arguments.collect());
    if names.is_empty() {
        return ty.into();
    }
    // An inner signature binds the same names again.
    if names.len() != arguments.len() || ty.contains("@substituted") || ty.len() > MAX_LEN {
        return if free_names(ty).any(|(_, name)| names.contains(&name)) {
            UNKNOWN.into()
        } else {
            ty.into()
        };
    }
    replace_names(ty, |name| {
        names.iter().position(|known| *known == name).map(|nth| arguments[nth].into())
    })
}

/// The type at the start of `text`, which follows a `$`.
pub fn leading_type(text: &str) -> &str {
    const KEYWORDS: [&str; 7] = ["to", "on", "in", "of", "as", "with", "from"];
    let ends = |rest: &[u8]| match rest {
        [b',' | b'\n', ..] | [b'/', b'/', ..] | [b' ', b':', b' ', ..] => true,
        [b' ', b'a'..=b'z', ..] => KEYWORDS.iter().any(|word| starts_with_keyword(rest, word)),
        _ => false,
    };
    text[..find_outside(text, ends).unwrap_or(text.len())].trim_ascii_end()
}
