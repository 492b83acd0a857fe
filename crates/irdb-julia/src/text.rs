//! Finds the parts of a Julia expression by its brackets and quotes, without parsing it.

/// The bytes that lie outside all brackets and quotes, with their offsets. The outermost brackets are among them.
pub struct TopLevel<'t> {
    bytes: &'t [u8],
    at: usize,
    depth: usize,
    has_open_quote: bool,
}

impl<'t> TopLevel<'t> {
    pub fn new(text: &'t str) -> Self {
        TopLevel { bytes: text.as_bytes(), at: 0, depth: 0, has_open_quote: false }
    }
}

impl Iterator for TopLevel<'_> {
    type Item = (usize, u8);

    #[inline]
    fn next(&mut self) -> Option<(usize, u8)> {
        loop {
            let at = self.at;
            let byte = *self.bytes.get(at)?;
            self.at += 1;
            match byte {
                b'(' | b'[' | b'{' => {
                    self.depth += 1;
                    if self.depth == 1 {
                        return Some((at, byte));
                    }
                }
                b')' | b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                b'"' | b'`' | b'\'' => {
                    let end = literal_end(self.bytes, at);
                    self.has_open_quote = end.is_none();
                    self.at = end.unwrap_or(self.bytes.len());
                    continue;
                }
                _ => {}
            }
            if self.depth == 0 {
                return Some((at, byte));
            }
        }
    }
}

/// Where the string or character that opens at `start` ends. `None` if a string is never closed.
pub fn literal_end(bytes: &[u8], start: usize) -> Option<usize> {
    /// The longest character is `'\xf0\x9f\x98\x80'`.
    const MAX_CHARACTER_BYTES: usize = 18;
    let quote = bytes[start];
    let is_character = quote == b'\'';
    let limit =
        if is_character { bytes.len().min(start + MAX_CHARACTER_BYTES) } else { bytes.len() };
    let mut at = start + 1;
    while at < limit {
        if bytes[at] == quote {
            return Some(at + 1);
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    // An apostrophe on its own is the adjoint.
    is_character.then_some(start + 1)
}

/// Whether every bracket and string in it is closed.
pub fn is_closed(text: &str) -> bool {
    let mut scan = TopLevel::new(text);
    scan.by_ref().for_each(drop);
    scan.depth == 0 && !scan.has_open_quote
}

/// The trimmed parts between the outermost separators. Empty ones are left out.
pub fn parts<'t>(text: &'t str, separators: &'static [u8]) -> impl Iterator<Item = &'t str> {
    let cuts = TopLevel::new(text).filter(|(_, byte)| separators.contains(byte)).map(|(at, _)| at);
    let mut start = 0;
    cuts.chain([text.len()]).filter_map(move |end| {
        let part = text[start..end].trim_ascii();
        start = end + 1;
        (!part.is_empty()).then_some(part)
    })
}

pub fn list(text: &str) -> impl Iterator<Item = &str> {
    parts(text, b",")
}

/// Splits `value::Type`.
pub fn annotated(text: &str) -> (&str, Option<&str>) {
    let bytes = text.as_bytes();
    for (at, byte) in TopLevel::new(text) {
        // An operator may end in a colon, as `<:` does.
        if byte == b':' && bytes.get(at + 1) == Some(&b':') && bytes.get(at + 2) != Some(&b':') {
            return (text[..at].trim_ascii_end(), Some(text[at + 2..].trim_ascii()));
        }
    }
    (text, None)
}

/// Splits `callee(arguments)` at its last pair of parentheses.
pub fn called(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_suffix(')')?;
    let (open, _) = TopLevel::new(text).filter(|&(_, byte)| byte == b'(').last()?;
    Some((text[..open].trim_ascii_end(), inside.get(open + 1..)?))
}

/// What stands between `open` and `close`, if they are the text's two ends.
pub fn between<'t>(text: &'t str, open: &str, close: &str) -> Option<&'t str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric()
        || matches!(character, '_' | '!' | '#')
        || !character.is_ascii()
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(|first: char| first.is_ascii_digit() || first == '!')
        && text.chars().all(is_name_character)
}

/// A function's own name, without its modules and quoting: `+` of `Base.:(+)`.
pub fn unqualified(text: &str) -> &str {
    let mut name = between(text, "(", ")").unwrap_or(text);
    while let Some(dot) = name.bytes().position(|byte| byte == b'.')
        && is_name(&name[..dot])
    {
        name = &name[dot + 1..];
    }
    name = name.strip_prefix(':').filter(|rest| !rest.is_empty()).unwrap_or(name);
    between(name, "(", ")").unwrap_or(name)
}

/// A number without a sign.
pub fn decimal(digits: &str) -> Option<u32> {
    if digits.starts_with('+') { None } else { digits.parse().ok() }
}

/// Where `part`, which is a slice of `whole`, lies in it.
pub fn range_in(whole: &[u8], part: &[u8]) -> std::ops::Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
