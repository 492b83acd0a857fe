//! Slicing the text of one statement or type, minding brackets and strings.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Name,
    Opening,
    Closing,
    Quote,
    Other,
}

const CLASSES: [Class; 256] = {
    let (mut classes, mut byte) = ([Class::Other; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80.. => Class::Name,
            b'(' | b'[' | b'{' | b'<' => Class::Opening,
            b')' | b']' | b'}' | b'>' => Class::Closing,
            b'"' => Class::Quote,
            _ => Class::Other,
        };
        byte += 1;
    }
    classes
};

#[inline]
pub const fn is_name_byte(byte: u8) -> bool {
    matches!(CLASSES[byte as usize], Class::Name)
}

/// The name at the start of `text`.
pub fn leading_name(text: &str) -> &str {
    &text[..text.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(text.len())]
}

/// The name at the end of `text`.
pub fn trailing_name(text: &str) -> &str {
    &text[text.bytes().rposition(|byte| !is_name_byte(byte)).map_or(0, |at| at + 1)..]
}

/// Past the string that opens at `quote`, or the end of the text.
pub fn string_end(bytes: &[u8], quote: usize) -> usize {
    let mut at = quote + 1;
    while let Some(len) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + len] == b'"' {
            return at + len + 1;
        }
        at += len + 2;
    }
    bytes.len()
}

/// The first offset outside all brackets and strings where `stops` holds, or that of a bracket that closes too many.
#[inline]
pub fn find_outside(text: &str, mut stops: impl FnMut(&[u8]) -> bool) -> Option<usize> {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 0usize, 0);
    loop {
        let class_at = |at: usize| bytes.get(at).map(|&byte| CLASSES[usize::from(byte)]);
        while class_at(at)? == Class::Name {
            at += 1;
        }
        if depth == 0 && stops(&bytes[at..]) {
            return Some(at);
        }
        match class_at(at)? {
            Class::Opening => depth += 1,
            Class::Closing if matches!(bytes[..=at], [.., b'-', b'>']) => {}
            Class::Closing if depth == 0 => return Some(at),
            Class::Closing => depth -= 1,
            Class::Quote => at = string_end(bytes, at) - 1,
            Class::Name | Class::Other => {}
        }
        at += 1;
    }
}

/// The text before and after the first `separator` outside all brackets.
pub fn split_outside<'t>(text: &'t str, separator: &str) -> Option<(&'t str, &'t str)> {
    let wanted = separator.as_bytes();
    // The first byte rules out nearly every place, without a call to compare the rest.
    let at = find_outside(text, |rest| rest.first() == wanted.first() && rest.starts_with(wanted))?;
    Some((&text[..at], text[at..].strip_prefix(separator)?))
}

/// `split_once` for an ASCII byte near the start, where setting up a search would cost more than it saves.
pub fn split_at_byte(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// Whether `text` starts with a space and then `word`, as a whole word.
pub fn starts_with_keyword(text: &[u8], word: &str) -> bool {
    let after = text.strip_prefix(b" ").and_then(|text| text.strip_prefix(word.as_bytes()));
    after.is_some_and(|after| !after.first().is_some_and(|&byte| is_name_byte(byte)))
}

/// The comma-separated items of `text`, trimmed.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text).filter(|text| !text.trim_ascii().is_empty());
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find_outside(text, |rest| rest[0] == b',');
        rest = end.map(|end| &text[end + 1..]);
        Some(text[..end.unwrap_or(text.len())].trim_ascii())
    })
}

/// The inside of the bracketed group that starts `text` with `opening`, and what follows it.
pub fn group(text: &str, opening: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(opening)?;
    let end = find_outside(inside, |_| false)?;
    Some((&inside[..end], inside[end + 1..].trim_ascii_start()))
}

/// The items of the parenthesized list that starts `text`, if there is one.
pub fn listed(text: &str) -> impl Iterator<Item = &str> {
    items(group(text, '(').map_or("", |(inside, _)| inside))
}

/// The flags such as `[take]` that start `text`, and what follows them.
pub fn split_flags(text: &str) -> (&str, &str) {
    let mut rest = text.trim_ascii_start();
    while let Some((_, after)) = group(rest, '[') {
        rest = after;
    }
    text.split_at(text.len() - rest.len())
}

/// Where `part`, a slice of `whole`, lies in it.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}

/// Whether two pieces of code are the same but for spaces.
pub fn is_same_code(left: &str, right: &str) -> bool {
    left.bytes().filter(|&byte| byte != b' ').eq(right.bytes().filter(|&byte| byte != b' '))
}
