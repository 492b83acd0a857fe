//! Takes comments out of SIL, without moving anything else.

use std::borrow::Cow;

use crate::text::string_end;

/// Text as UTF-8 with its block comments blanked. It keeps its length, so that offsets hold.
pub fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let mut text = as_utf8(bytes);
    if memchr::memmem::find(bytes, b"/*").is_some() {
        blank_block_comments(&mut text);
    }
    text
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

fn blank_block_comments(text: &mut Cow<'_, str>) {
    let bytes = text.as_bytes();
    let line_end = |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |n| at + n);
    let (mut blanked, mut at) = (String::new(), 0);
    while let Some(len) = memchr::memchr2(b'"', b'/', &bytes[at..]) {
        let found = at + len;
        at = match &bytes[found..] {
            [b'"', ..] => string_end(&bytes[..line_end(found)], found),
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
