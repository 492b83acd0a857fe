//! What the first tokens of a line or an item say about it.

use crate::keywords;
use crate::lexer::{Kind, Lexer, line_end};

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

/// Whether a top-level item starts at this token.
pub fn is_item(lexer: &Lexer<'_>) -> bool {
    match lexer.kind {
        Kind::Word => keywords::starts_item(lexer.word()) && !lexer.peek().is(b'('),
        Kind::Node if lexer.text[lexer.end..].starts_with(b" =") => true,
        Kind::Global | Kind::Node | Kind::NamedNode | Kind::OtherName => lexer.peek().is(b'='),
        Kind::Local => {
            let equals = lexer.peek();
            equals.is(b'=') && equals.peek().word() == b"type"
        }
        _ => false,
    }
}

/// Whether what starts here can only be part of a function's body.
pub fn is_statement(lexer: &Lexer<'_>) -> bool {
    match lexer.kind {
        Kind::Word => keywords::opcode(lexer.word()).is_some(),
        Kind::Local => lexer.peek().is(b'=') && !is_item(lexer),
        Kind::Label | Kind::Record | Kind::Punct(b'}') => true,
        _ => false,
    }
}

/// Whether the token after a closing brace shows that the brace was not the function's last.
pub fn continues_body(next: &Lexer<'_>) -> bool {
    let starts_something = matches!(next.kind, Kind::End | Kind::Invalid) || is_item(next);
    is_statement(next) || (!starts_something && !next.starts_line())
}

/// In a log, a module's first lines follow text that is not IR.
pub fn is_log_definition(line: &[u8]) -> bool {
    matches!(line.first(), Some(b'%' | b't')) && is_item(&Lexer::new(&line[..line_end(line, 0)]))
}
