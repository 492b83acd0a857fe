//! Metadata as a tree.

use irdb_ir::data::Metadata;
use irdb_ir::{MAX_TYPE_DEPTH, cancellation};

use super::{plain, spelled_since};
use crate::lexer::{Kind, Lexer};

/// Reads a node, a reference to one, or one of a node's operands.
pub(super) fn read(lexer: &mut Lexer<'_>, depth: u32) -> Metadata {
    cancellation::poll();
    lexer.eat_word(b"distinct");
    if lexer.is(b'!') && lexer.peek().kind == Kind::String {
        lexer.bump();
    }
    let first = lexer.clone();
    let may_nest = depth < MAX_TYPE_DEPTH;
    match first.kind {
        Kind::Node if let Some(number) = first.id_number() => {
            lexer.bump();
            Metadata::Node(number)
        }
        Kind::String => {
            lexer.bump();
            Metadata::String(plain(first.slice()))
        }
        Kind::Punct(b'!') if may_nest && first.peek().is(b'{') => {
            lexer.bump();
            Metadata::Tuple(operands(lexer, depth).into_iter().map(|(_, value)| value).collect())
        }
        Kind::NamedNode if may_nest && first.peek().is(b'(') => {
            lexer.bump();
            Metadata::Record { kind: plain(&first.slice()[1..]), fields: operands(lexer, depth) }
        }
        _ => scalar(lexer),
    }
}

/// Reads a bracketed list, with each operand's label if it has one.
fn operands(lexer: &mut Lexer<'_>, depth: u32) -> Vec<(String, Metadata)> {
    let mut operands = Vec::new();
    lexer.bump();
    while !lexer.eat(b')') && !lexer.eat(b'}') {
        let mut label = String::new();
        if lexer.kind == Kind::Label {
            label = plain(lexer.slice()).trim_end_matches(':').into();
            lexer.bump();
        }
        operands.push((label, read(lexer, depth + 1)));
        if !lexer.eat(b',') && !lexer.is(b')') && !lexer.is(b'}') {
            break;
        }
    }
    operands
}

fn scalar(lexer: &mut Lexer<'_>) -> Metadata {
    let first = lexer.clone();
    while !matches!(lexer.kind, Kind::Punct(b',' | b')' | b'}')) && lexer.skip_group() {}
    let text = spelled_since(&first, lexer);
    let number = match first.word() {
        [b'i', b'0'..=b'9', ..] => text[first.word().len().min(text.len())..].trim(),
        _ => &text,
    };
    match number.parse() {
        Ok(number) => Metadata::Integer(number),
        Err(_) if text == "null" => Metadata::Null,
        Err(_) => Metadata::Other(text),
    }
}
