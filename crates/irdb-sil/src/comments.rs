//! Takes comments out of SIL, and line breaks out of its strings, without moving anything else.

use std::borrow::Cow;

use crate::text::string_end;

const TRIPLE_QUOTE: &[u8] = b"\"\"\"";

/// Text as UTF-8 with its block comments blanked and each string in plain quotes on one line. It keeps its length,
/// so that offsets hold.
pub fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let mut text = as_utf8(bytes);
    if [&b"/*"[..], b"#\"", TRIPLE_QUOTE]
        .iter()
        .any(|mark| memchr::memmem::find(bytes, mark).is_some())
    {
        flatten(&mut text);
    }
    text
}

/// Whether the result of [`as_text`] ends in a comment or string that later text may close.
pub fn is_left_open(text: &str) -> bool {
    let text = text.trim_ascii_end();
    text.ends_with("/*") || text.as_bytes().ends_with(TRIPLE_QUOTE)
}

fn as_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = std::str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        // ASCII's "substitute" is a control character, so it is refused outside comments and strings.
        text.extend(std::iter::repeat_n('\x1A', chunk.invalid().len()));
    }
    text.into()
}

fn flatten(text: &mut Cow<'_, str>) {
    let bytes = text.as_bytes();
    let line_end = |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |n| at + n);
    let (mut blanked, mut at) = (String::new(), 0);
    while let Some(len) = memchr::memchr2(b'"', b'/', &bytes[at..]) {
        let found = at + len;
        at = match &bytes[found..] {
            [b'"', ..] => {
                let hashes =
                    bytes[at..found].iter().rev().take_while(|&&byte| byte == b'#').count();
                let is_long = bytes[found..].starts_with(TRIPLE_QUOTE);
                let inside = found + if is_long { TRIPLE_QUOTE.len() } else { 1 };
                let closing = [&bytes[found..inside], &bytes[found - hashes..found]];
                let within = if is_long { bytes } else { &bytes[..line_end(found)] };
                match closing_end(within, inside, closing) {
                    Some(end) if is_long || hashes > 0 => {
                        let start = found - hashes;
                        let contents =
                            text[start + 1..end - 1].replace(['"', '\\', '\r', '\n'], " ");
                        blanked.extend([&text[blanked.len()..start], "\"", &contents, "\""]);
                        end
                    }
                    Some(end) => end,
                    None if is_long => {
                        blanked.push_str(&text[blanked.len()..inside]);
                        blanked.extend(std::iter::repeat_n(' ', bytes.len() - inside));
                        break;
                    }
                    None => within.len(),
                }
            }
            [b'/', b'/', ..] => line_end(found),
            [b'/', b'*', ..] => {
                let Some(end) = block_comment_end(bytes, found) else {
                    // It takes the rest of the text. Its `/*` stays, and is reported as stray.
                    blanked.push_str(&text[blanked.len()..found + 2]);
                    blanked.extend(std::iter::repeat_n(' ', bytes.len() - found - 2));
                    break;
                };
                blanked.push_str(&text[blanked.len()..found]);
                blanked.extend(std::iter::repeat_n(' ', end - found - 1));
                // Its line breaks become one, at its end, so that no line ends inside it.
                blanked.push(if bytes[found..end].contains(&b'\n') { '\n' } else { ' ' });
                end
            }
            _ => found + 1,
        };
    }
    if !blanked.is_empty() {
        blanked.push_str(&text[blanked.len()..]);
        *text = blanked.into();
    }
}

/// Past the quotes and hashes that close a string, whose contents start at `at`.
fn closing_end(bytes: &[u8], mut at: usize, [quotes, hashes]: [&[u8]; 2]) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
        if bytes[at..].strip_prefix(quotes).is_some_and(|after| after.starts_with(hashes)) {
            return Some(at + quotes.len() + hashes.len());
        }
        // In a raw string such as `#"a\"#`, only a backslash with the hashes starts an escape.
        let is_escape = bytes[at] == b'\\' && bytes[at + 1..].starts_with(hashes);
        at += if is_escape { hashes.len() + 2 } else { 1 };
    }
}

/// Past the comment that opens at `start`. Swift's block comments nest.
fn block_comment_end(bytes: &[u8], start: usize) -> Option<usize> {
    let (mut depth, mut at) = (1usize, start + 2);
    while depth > 0 {
        at += memchr::memchr2(b'/', b'*', &bytes[at..])?;
        match &bytes[at..] {
            [b'/', b'*', ..] => (depth, at) = (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
    Some(at)
}

/// `line` without its comment and the blanks around it.
pub fn code_of(line: &str) -> &str {
    let (bytes, mut at) = (line.as_bytes(), 0);
    while let Some(len) = memchr::memchr2(b'"', b'/', &bytes[at..]) {
        let found = at + len;
        if bytes[found..].starts_with(b"//") {
            return line[..found].trim_ascii();
        }
        at = if bytes[found] == b'"' { string_end(bytes, found) } else { found + 1 };
    }
    line.trim_ascii()
}
