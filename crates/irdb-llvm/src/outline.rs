//! Hashes a function's tokens in a way that a recompile's renumbering leaves unchanged.

use irdb_ir::{Namespace, NodeId, Outline, SymbolKey, cancellation};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::keywords;
use crate::lexer::{Kind, Lexer};
use crate::syntax::symbol_key;

pub fn outline(text: &[u8]) -> Outline {
    let mut outliner = Outliner { plain: Vec::with_capacity(text.len()), ..Outliner::default() };
    let mut lexer = Lexer::new(text);
    let mut previous = &b""[..];
    while lexer.kind != Kind::End {
        cancellation::poll();
        outliner.add(&lexer, previous);
        previous = lexer.slice();
        lexer.bump();
        // Only an unknown word is read differently at the start of a line.
        let breaks = lexer.kind == Kind::Word
            && lexer.starts_line()
            && keywords::opcode(lexer.word()).is_none();
        outliner.plain.push(if breaks { b'\n' } else { b' ' });
    }
    Outline {
        tokens_hash: xxh3_128(&outliner.plain),
        names_hash: xxh3_64(&outliner.names),
        mentions: outliner.mentions,
    }
}

/// Whether a global's token is likely to be the same after a recompile. Constants such as
/// `@.str.12` are renumbered, so lowering must not go by their names.
pub fn is_lasting_name(token: &[u8]) -> bool {
    let last_part = token.rsplit(|&byte| byte == b'.').next().unwrap_or(token);
    let starts_as_a_word =
        token.get(1).is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
    starts_as_a_word && !last_part.iter().all(u8::is_ascii_digit) && !token.starts_with(b"@alloc_")
}

/// Each global that a parenthesis follows.
pub fn called_names(text: &[u8]) -> Vec<SymbolKey> {
    let mut names = Vec::new();
    for at in memchr::memchr_iter(b'@', text) {
        cancellation::poll();
        let lexer = Lexer::at(text, at);
        if lexer.kind == Kind::Global && lexer.peek().is(b'(') {
            names.push(symbol_key(Namespace::Global, lexer.slice()));
        }
    }
    names
}

/// Each type whose name starts with `struct.`, as those that clang makes do.
pub fn used_structs(text: &[u8]) -> Vec<SymbolKey> {
    let mut names = Vec::new();
    for at in memchr::memmem::find_iter(text, b"struct.") {
        cancellation::poll();
        let before = text[..at].strip_suffix(b"\"").unwrap_or(&text[..at]);
        if before.ends_with(b"%") {
            let key = symbol_key(Namespace::Type, Lexer::at(text, before.len() - 1).slice());
            if names.last() != Some(&key) {
                names.push(key);
            }
        }
    }
    names
}

#[derive(Default)]
struct Outliner<'t> {
    /// The tokens, without what a recompile renumbers.
    plain: Vec<u8>,
    /// The globals that are left out of `plain`.
    names: Vec<u8>,
    mentions: Vec<SymbolKey>,
    /// Each key's place in `mentions`.
    places: FxHashMap<SymbolKey, u32>,
    /// The order in which the globals without a lasting name first come.
    unnamed_globals: FxHashMap<&'t [u8], u32>,
    possible_types: FxHashSet<&'t [u8]>,
}

impl<'t> Outliner<'t> {
    #[inline]
    fn add(&mut self, lexer: &Lexer<'t>, previous: &[u8]) {
        let token = lexer.slice();
        match lexer.kind {
            Kind::Group if let Some(number) = lexer.id_number() => {
                self.add_numbered(b'#', SymbolKey::attribute_group(number));
            }
            Kind::Node
                if previous == b"!prof"
                    && let Some(number) = lexer.id_number() =>
            {
                self.add_numbered(b'!', SymbolKey::node(NodeId(number)));
            }
            Kind::Node => self.plain.push(b'!'),
            Kind::Global if lexer.peek().is(b'(') => {
                self.plain.extend_from_slice(token);
                self.mention(symbol_key(Namespace::Global, token));
            }
            Kind::Global if is_lasting_name(token) => self.plain.extend_from_slice(token),
            Kind::Global => {
                // Lowering sees only which of these are the same.
                let count = self.unnamed_globals.len() as u32;
                let place = *self.unnamed_globals.entry(token).or_insert(count);
                self.plain.push(b'@');
                self.plain.extend(place.to_le_bytes());
                self.names.extend_from_slice(token);
            }
            Kind::Local => {
                self.plain.extend_from_slice(token);
                let is_value = lexer.text[lexer.end..].starts_with(b" =")
                    || keywords::starts_type(previous)
                        && !previous.ends_with(b":")
                        && previous != b"metadata";
                if !is_value && self.possible_types.insert(token) {
                    self.mention(symbol_key(Namespace::Type, token));
                }
            }
            _ => self.plain.extend_from_slice(token),
        }
    }

    /// Stands for a group or node by the order of its first mention, and not by its number.
    fn add_numbered(&mut self, sigil: u8, key: SymbolKey) {
        let place = self.mention(key);
        self.plain.push(sigil);
        self.plain.extend(place.to_le_bytes());
    }

    fn mention(&mut self, key: SymbolKey) -> u32 {
        *self.places.entry(key).or_insert_with(|| {
            self.mentions.push(key);
            self.mentions.len() as u32
        })
    }
}
