//! How a body points into its text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Id, Run, SymbolKey, Table, footprint, id_type};

id_type! {
    /// The nth token of a function's text.
    pub TokenId
}

/// Consecutive tokens, such as one instruction.
pub type Tokens = Run<TokenId>;

/// What a token can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenClass {
    /// A value, a block or, in LLVM IR, a type.
    Local,
    /// The label that starts a block.
    Label,
    Global,
    Metadata,
    AttributeGroup,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token {
    pub start: u32,
    pub end: u32,
    pub class: TokenClass,
}

impl Token {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where each token of one piece of text lies.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    pub tokens: Table<TokenId, Token>,
}

footprint!(SourceMap: tokens);

impl SourceMap {
    /// The bytes that `tokens` cover. Tokens past the last one stand for the end of the text.
    pub fn bytes(&self, tokens: Tokens) -> Range<usize> {
        let all = self.tokens.values();
        let text_end = all.last().map_or(0, |token| token.end as usize);
        let Range { start, end } = tokens.range();
        let first = all.get(start);
        let last = end.checked_sub(1).and_then(|index| all.get(index));
        let from = first.map_or(text_end, |token| token.start as usize);
        let to = last.map_or(text_end, |token| token.end as usize);
        from..to.max(from)
    }

    /// The name that holds `offset` or ends there.
    pub fn name_at(&self, offset: usize) -> Option<TokenId> {
        let all = self.tokens.values();
        let after = all.partition_point(|token| token.start as usize <= offset);
        // Between two tokens that touch, as in `%a,`, the second is preferred if it is a name.
        for index in (after.saturating_sub(2)..after).rev() {
            let token = all[index];
            if token.class != TokenClass::Other && offset <= token.end as usize {
                return Some(TokenId::at(index));
            }
        }
        None
    }
}

/// What a function's text says, apart from layout, comments and the numbers of module-level ids.
#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outline {
    pub tokens_hash: u128,
    /// Of the names that `tokens_hash` leaves out, because no analysis depends on them.
    pub names_hash: u64,
    /// Everything outside the function that lowering may look up, in order of first mention.
    pub mentions: Vec<SymbolKey>,
}

footprint!(Outline: mentions);

/// A function's text with its tokens.
#[derive(Clone, Copy)]
pub struct FunctionText<'a> {
    pub text: &'a [u8],
    pub map: &'a SourceMap,
}

impl<'a> FunctionText<'a> {
    pub fn of(self, tokens: Tokens) -> &'a [u8] {
        &self.text[self.map.bytes(tokens)]
    }
}
