//! Demangled names, cut down for comparing and for reading.

use std::borrow::Cow;

/// A name without its generic arguments, its parameters and its result type. Rust's `<T as Trait>::f`
/// becomes `T::f`.
pub fn without_parameters(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace("[abi:cxx11]", "");
    let mut plain = String::new();
    // For each open `<`, whether what follows it is kept.
    let mut open: Vec<bool> = Vec::new();
    let mut rest = name.as_str();
    while let Some(character) = rest.chars().next() {
        let is_kept = open.last().is_none_or(|&is_kept| is_kept);
        let mut len = character.len_utf8();
        let operator = operator_after(&plain, rest).filter(|_| open.is_empty()).unwrap_or("");
        match character {
            _ if !operator.is_empty() => {
                plain += operator;
                len = rest.len() - rest[operator.len()..].trim_start().len();
            }
            _ if rest.starts_with("->") => len = 2,
            '<' => open.push(is_kept && plain.is_empty()),
            '>' => _ = open.pop(),
            '(' if open.is_empty() && !plain.is_empty() => break,
            ' ' if rest.starts_with(" as ") && !open.is_empty() => {
                open.pop();
                open.push(false);
            }
            // What came before was the type of the result.
            ' ' if open.is_empty() && name.contains('(') && name.contains("::") => plain.clear(),
            _ if is_kept => plain.push(character),
            _ => {}
        }
        rest = &rest[len..];
    }
    plain.replace("::::", "::").trim_end_matches("::").into()
}

/// The rest of a C++ operator's name, if `before` ends with the keyword: `+` or ` new[]`.
fn operator_after<'a>(before: &str, rest: &'a str) -> Option<&'a str> {
    const SIGNS: &str = "<=> <<= >>= ->* () [] -> << >> <= >= == != && || ++ -- += -= *= /= %= ^= \
                         &= |= + - * / % ^ & | ~ ! = < > ,";
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    if before.strip_suffix("operator")?.ends_with(is_in_word) {
        return None;
    }
    if rest.starts_with([' ', '"']) {
        return rest.split(['<', '(']).next();
    }
    // In `operator<<char>`, the second sign opens the template's arguments.
    let fits = |sign: &&str| rest.strip_prefix(*sign).is_some_and(|it| !it.starts_with(is_in_word));
    SIGNS.split_whitespace().find(fits).map(|sign| &rest[..sign.len()])
}

/// The function's own name, as debug information has it: `push` for `alloc::vec::Vec<T>::push`.
pub fn last_name(name: &str) -> String {
    let plain = without_parameters(name);
    plain.rsplit("::").next().unwrap_or_default().into()
}

/// The function's own name with that of its type or module: `Vec::push`.
pub fn short_name(name: &str) -> String {
    if let Some(mangled) = name.strip_prefix("$s") {
        return swift_words(mangled);
    }
    let plain = without_parameters(name);
    // The type that an operator converts to is part of its name.
    let end = plain.find("::operator ").map_or(plain.len(), |at| at + 2);
    let start = plain[..end].rmatch_indices("::").nth(1).map_or(0, |(at, _)| at + 2);
    plain[start..].trim_start_matches("__rustc::").into()
}

/// A name for a message. A long one has `<..>` for its generic arguments, which can run to kilobytes.
pub fn abridged(name: &str) -> Cow<'_, str> {
    const MAX_WHOLE: usize = 80;
    if name.len() <= MAX_WHOLE {
        return name.into();
    }
    replace_generics(name, "<..>").map_or(name.into(), Cow::Owned)
}

/// A name without its generic arguments, or the whole name if its brackets do not match.
pub fn without_generics(name: &str) -> String {
    replace_generics(name, "").unwrap_or_else(|| name.into())
}

/// Puts `stand_in` for each outermost list of generic arguments. `None` if one is left open.
fn replace_generics(name: &str, stand_in: &str) -> Option<String> {
    let mut short = String::new();
    // How many brackets are open within the arguments that are being left out.
    let mut depth = 0usize;
    for (at, character) in name.char_indices() {
        let before = &name[..at];
        match character {
            // Rust's `<T as Trait>::f` and C++'s `operator<<` have no arguments there.
            '<' if depth == 0 && !takes_arguments(before) => short.push('<'),
            '<' => depth += 1,
            '>' if depth > 0 && !before.ends_with('-') => {
                depth -= 1;
                if depth == 0 {
                    short += stand_in;
                }
            }
            _ if depth == 0 => short.push(character),
            _ => {}
        }
    }
    (depth == 0).then_some(short)
}

/// Whether a `<` after this text opens generic arguments.
fn takes_arguments(before: &str) -> bool {
    let ends_name = |last: char| last.is_alphanumeric() || "_:}]".contains(last);
    let before_sign = before.trim_end().trim_end_matches(|last: char| last.is_ascii_punctuation());
    let is_in_word = |last: char| last.is_alphanumeric() || last == '_';
    if before_sign.strip_suffix("operator").is_some_and(|start| !start.ends_with(is_in_word)) {
        return !matches!(&before[before_sign.len()..], "" | "<");
    }
    before.ends_with(ends_name)
}

/// LLVM IR has only Swift's mangled names. Their first words are spelled out, behind their lengths.
fn swift_words(mangled: &str) -> String {
    const TYPES: [(&str, &str); 4] =
        [("Sa", "Array"), ("SS", "String"), ("SD", "Dictionary"), ("Sh", "Set")];
    let standard = TYPES.iter().find(|(code, _)| mangled.starts_with(code));
    let mut words = Vec::from_iter(standard.map(|&(_, name)| name));
    let wanted = if mangled.starts_with(['S', 's']) { 2 } else { 3 };
    let mut rest = mangled;
    while words.len() < wanted
        && let Some(start) = rest.find(|character: char| character.is_ascii_digit())
    {
        // A leading 0 marks a name that reuses earlier words, of which the new part is still readable.
        let number = &rest[start..];
        rest = number.trim_start_matches(|character: char| character.is_ascii_digit());
        let len = number[..number.len() - rest.len()].parse().unwrap_or(0);
        if let Some((word, later)) = rest.split_at_checked(len).filter(|_| len > 0) {
            words.push(word);
            rest = later;
        }
    }
    if words.is_empty() { "a Swift function".into() } else { words.join(".") }
}

#[cfg(test)]
mod tests {
    use super::{abridged, short_name};

    #[test]
    fn only_long_names_lose_their_generic_arguments() {
        assert_eq!(abridged("push<u8, Global>"), "push<u8, Global>");
        let arguments = format!("fn() -> u8, {}u8{}", "Option<".repeat(12), ">".repeat(12));
        for name in [
            "map<..>",
            "{closure#0}<..>",
            "make_operator<..>(int)",
            "<alloc::vec::Vec<..> as core::ops::Index<..>>::index::<..>",
            "std::operator<< <..>(std::ostream&, std::vector<..> const&)",
            "std::less<..>::operator<(int)",
        ] {
            assert_eq!(abridged(&name.replace("..", &arguments)), name);
        }
    }

    #[test]
    fn keeps_the_type_and_the_method() {
        for (name, short) in [
            ("malloc", "malloc"),
            ("alloc::vec::Vec<T,A>::push", "Vec::push"),
            ("<alloc::string::String as core::clone::Clone>::clone", "String::clone"),
            ("<alloc::vec::Vec<fn() -> u8>>::reserve::<u8>", "Vec::reserve"),
            ("void std::vector<int>::_M_insert<int const&>(int const&)", "vector::_M_insert"),
            ("operator new(unsigned long)", "operator new"),
            ("std::map<int, int>::operator[](int const&)", "map::operator[]"),
            (
                "std::string std::operator+<char, std::allocator<char> >(char const*, std::string&&)",
                "std::operator+",
            ),
            ("std::ostream& std::operator<< <std::char_traits<char> >(char)", "std::operator<<"),
            ("bool std::operator<<a::B>(a::B const&)", "std::operator<"),
            ("void a::B::operator()<a::C>(a::C) const", "B::operator()"),
            ("a::B::operator->() const", "B::operator->"),
            ("a::B::operator std::vector<a::C>() const", "B::operator std::vector"),
            ("a::make_operator<a::C>(int)", "a::make_operator"),
            ("app::operator::parse", "operator::parse"),
            ("$sSa6appendyyxnF", "Array.append"),
        ] {
            assert_eq!(short_name(name), short);
        }
    }
}
