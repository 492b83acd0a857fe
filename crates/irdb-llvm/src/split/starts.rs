//! What the first tokens of a line or an item say about it.

use crate::keywords;
use crate::lexer::{Kind, Lexer, line_end};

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
