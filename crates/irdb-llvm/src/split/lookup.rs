//! Finds in a piece what the index does not list: block addresses, and the text of a node.

use std::cmp::Ordering;
use std::ops::Range;

use irdb_ir::{Namespace, NodeId, Piece, SymbolKey};
use memchr::memmem;

use crate::lexer::{Kind, Lexer, decimal, line_end};
use crate::syntax::symbol_key;

pub const BLOCK_ADDRESS: &[u8] = b"blockaddress";

/// Each `blockaddress(@f, %b)` in `text`, which starts between items: the function, and where the
/// block's name lies. The text is lexed because a string or a comment may spell the same.
pub fn block_addresses(text: &[u8]) -> Vec<(SymbolKey, Range<usize>)> {
    let mut found = Vec::new();
    let Some(last) = memmem::rfind(text, BLOCK_ADDRESS) else { return found };
    let mut lexer = Lexer::new(text);
    while lexer.kind != Kind::End && lexer.start <= last {
        if !lexer.eat_word(BLOCK_ADDRESS) {
            lexer.bump();
            continue;
        }
        if !lexer.eat(b'(') || lexer.kind != Kind::Global {
            continue;
        }
        let function = symbol_key(Namespace::Global, lexer.slice());
        lexer.bump();
        if lexer.eat(b',') && lexer.kind == Kind::Local {
            found.push((function, lexer.start + 1..lexer.end));
        }
    }
    found
}

/// Lists in each piece the functions whose blocks it names by number, which a rewrite may change.
pub fn note_block_addresses(text: &[u8], pieces: &mut [Piece]) {
    if memmem::find(text, BLOCK_ADDRESS).is_none() {
        return;
    }
    let mut start = 0;
    for piece in pieces {
        let own = &text[start..start + piece.len];
        start += piece.len;
        for (function, name) in block_addresses(own) {
            if decimal(&own[name]).is_some() && !piece.numbered_block_refs.contains(&function) {
                piece.numbered_block_refs.push(function);
            }
        }
    }
}

/// The `!12` that defines `node`, and the end of the line on which its definition ends.
pub fn find_node(piece: &[u8], node: NodeId) -> Option<(Range<usize>, usize)> {
    let start = bisect(piece, node);
    if let Some(found) = start.and_then(|start| as_printed(piece, start)) {
        return Some(found);
    }
    let defines = |lexer: &Lexer<'_>| {
        lexer.kind == Kind::Node && lexer.id_number() == Some(node.0) && lexer.peek().is(b'=')
    };
    let starts = start.into_iter().chain(memchr::memchr_iter(b'!', piece));
    let mut lexer = starts.map(|at| Lexer::at(piece, at)).find(defines)?;
    let name = lexer.start..lexer.end;
    let end = line_end(piece, name.end);
    // Nearly always another node or nothing follows, and this one need not be lexed.
    if piece[end..].starts_with(b"\n!") || piece[end..].trim_ascii_start().is_empty() {
        return Some((name, end));
    }
    // Past the name and the `=`.
    lexer.bump();
    lexer.bump();
    lexer.skip_metadata().ok()?;
    Some((name, lexer.previous_end))
}

/// The same, without lexing, for a line such as `!12 = !{}` above another node.
fn as_printed(piece: &[u8], start: usize) -> Option<(Range<usize>, usize)> {
    let digits = piece[start + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let name = start..start + 1 + digits;
    let end = line_end(piece, name.end);
    (piece[name.end..].starts_with(b" = ") && piece[end..].starts_with(b"\n!"))
        .then_some((name, end))
}

/// Where a node starts if the piece has one on each line, in order, as LLVM prints them.
fn bisect(piece: &[u8], node: NodeId) -> Option<usize> {
    let mut unsearched = 0..piece.len();
    while !unsearched.is_empty() {
        let middle = unsearched.start.midpoint(unsearched.end);
        let start = memchr::memrchr(b'\n', &piece[..middle]).map_or(0, |newline| newline + 1);
        let line = piece[start..].strip_prefix(b"!").unwrap_or_default();
        let digits = line.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match decimal(&line[..digits]).map(|number| number.cmp(&node.0.into())) {
            Some(Ordering::Equal) => return Some(start),
            Some(Ordering::Greater) => unsearched.end = start,
            // Whatever is not a numbered node stands above them.
            Some(Ordering::Less) | None => unsearched.start = line_end(piece, middle) + 1,
        }
    }
    None
}
