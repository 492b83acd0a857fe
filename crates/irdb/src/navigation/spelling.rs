//! The parts of a name as it is written: sigil, quotes, and the suffix of a label.

use std::ops::Range;

use irdb_ir::{Dialect, Token, TokenClass};

const CLASSES_WITH_SIGILS: [TokenClass; 4] =
    [TokenClass::Local, TokenClass::Global, TokenClass::Metadata, TokenClass::AttributeGroup];

/// Where a token's name lies, with its sigil and quotes but without the suffix of a label.
pub(super) fn name_bytes(dialect: &dyn Dialect, text: &[u8], token: Token) -> Range<usize> {
    let mut bytes = token.range();
    let suffix = dialect.spelling().label_suffix().as_bytes();
    if token.class == TokenClass::Label && text[token.range()].ends_with(suffix) {
        bytes.end -= suffix.len();
    }
    bytes
}

/// A local or global name without its sigil and quotes.
pub(super) fn bare<'t>(dialect: &dyn Dialect, name: &'t [u8]) -> &'t [u8] {
    let without_sigil = |class| name.strip_prefix(dialect.spelling().sigil(class).as_bytes());
    let name =
        without_sigil(TokenClass::Local).or(without_sigil(TokenClass::Global)).unwrap_or(name);
    match name {
        [b'"', inner @ .., b'"'] => inner,
        _ => name,
    }
}

/// A name that a user typed, without whichever sigil and quotes it came with.
pub(super) fn bare_typed(dialect: &dyn Dialect, typed: &str) -> String {
    let starts_number = |character: char| {
        dialect.spelling().sigil(TokenClass::Metadata).starts_with(character)
            || dialect.spelling().sigil(TokenClass::AttributeGroup).starts_with(character)
    };
    let name = bare(dialect, typed.trim_start_matches(starts_number).as_bytes());
    String::from_utf8_lossy(name).into_owned()
}

/// The sigil that a mention starts with. A label, for one, has none.
pub(super) fn sigil_of(dialect: &dyn Dialect, mention: &str) -> &'static str {
    for class in CLASSES_WITH_SIGILS {
        let sigil = dialect.spelling().sigil(class);
        if !sigil.is_empty() && mention.starts_with(sigil) {
            return sigil;
        }
    }
    ""
}

/// Widens a name from [`irdb_ir::Metadata::block_refs`] to take in its sigil.
pub(super) fn with_sigil(dialect: &dyn Dialect, block: &Range<usize>) -> Range<usize> {
    block.start - dialect.spelling().sigil(TokenClass::Local).len()..block.end
}
