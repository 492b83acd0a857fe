//! Hashes a function's tokens in a way that a recompile's renumbering leaves unchanged.

use irdb_ir::{Namespace, NodeId, Outline, SymbolKey};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_128;

use crate::keywords;
use crate::lexer::{Kind, Lexer};
use crate::syntax::symbol_key;

pub fn outline(text: &[u8]) -> Outline {
    let mut plain = Vec::with_capacity(text.len());
    let (mut mentions, mut slots) = (Vec::new(), FxHashMap::default());
    let mut mention = |key: SymbolKey| {
        *slots.entry(key).or_insert_with(|| {
            mentions.push(key);
            mentions.len() as u32
        })
    };
    let mut locals_seen = FxHashSet::default();
    let mut lexer = Lexer::new(text);
    let mut previous = (Kind::End, &b""[..]);
    while lexer.kind != Kind::End {
        let token = lexer.slice();
        let numbered = match lexer.kind {
            Kind::Group => lexer.id_number().map(SymbolKey::attribute_group),
            Kind::Node if previous.1 == b"!prof" => {
                lexer.id_number().map(|number| SymbolKey::node(NodeId(number)))
            }
            _ => None,
        };
        match (numbered, lexer.kind) {
            (Some(key), _) => {
                plain.push(token[0]);
                plain.extend(mention(key).to_le_bytes());
            }
            (None, Kind::Node) => plain.push(b'!'),
            // Constants such as `@.str.12` are renumbered too, and only the name of a callee has a meaning.
            (None, Kind::Global) if !lexer.peek().is(b'(') => plain.push(b'@'),
            (None, _) => plain.extend_from_slice(token),
        }
        match lexer.kind {
            Kind::Global if plain.last() != Some(&b'@') => {
                _ = mention(symbol_key(Namespace::Global, token))
            }
            // A name that is first seen where it is not being defined may be a type.
            Kind::Local
                if !lexer.text[lexer.end..].starts_with(b" =") && previous.1 != b"label" =>
            {
                let is_value = previous.0 == Kind::Word && keywords::starts_type(previous.1);
                if !is_value && locals_seen.insert(token) {
                    mention(symbol_key(Namespace::Type, token));
                }
            }
            _ => {}
        }
        previous = (lexer.kind, token);
        lexer.bump();
        // Only an unknown word is read differently at the start of a line.
        let breaks = lexer.kind == Kind::Word
            && lexer.starts_line()
            && keywords::opcode(lexer.word()).is_none();
        plain.push(if breaks { b'\n' } else { b' ' });
    }
    Outline { tokens_hash: xxh3_128(&plain), mentions }
}
