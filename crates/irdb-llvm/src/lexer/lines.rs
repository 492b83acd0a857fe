//! How a line starts.

use super::{Kind, Lexer, line_end};

/// Outside comments, no valid function holds a line that starts this way, so an unclosed one ends
/// before it.
pub fn starts_item(line: &[u8]) -> bool {
    let keyword = |word: &[u8]| {
        line.strip_prefix(word).is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))
    };
    match line.first() {
        Some(b'd') => keyword(b"define") || keyword(b"declare"),
        Some(b'a') => line.starts_with(b"attributes #"),
        Some(b'!' | b'@') => {
            let line = &line[..line_end(line, 0)];
            let name = Lexer::new(line);
            matches!(name.kind, Kind::Node | Kind::NamedNode | Kind::Global) && name.peek().is(b'=')
        }
        _ => false,
    }
}

/// A line without its indentation.
pub fn indented(line: &[u8]) -> &[u8] {
    let start = line.iter().position(|byte| !matches!(byte, b' ' | b'\t'));
    &line[start.unwrap_or(line.len())..]
}
