//! How a body points into its text.

use std::ops::Range;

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
        let last = all.last().map_or(0, |token| token.end as usize);
        let Range { start, end } = tokens.range();
        let from = all.get(start).map_or(last, |token| token.start as usize);
        let to = end
            .checked_sub(1)
            .and_then(|index| all.get(index))
            .map_or(last, |token| token.end as usize);
        from..to.max(from)
    }

    /// The name that holds `offset` or ends there.
    pub fn name_at(&self, offset: usize) -> Option<TokenId> {
        let all = self.tokens.values();
        let after = all.partition_point(|token| token.start as usize <= offset);
        let is_hit = |&index: &usize| {
            all[index].class != TokenClass::Other && offset <= all[index].end as usize
        };
        (after.saturating_sub(2)..after).rev().find(is_hit).map(TokenId::at)
    }
}

/// What a function's text says, apart from layout, comments and the numbers of module-level ids.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Outline {
    pub tokens_hash: u128,
    /// Everything outside the function that lowering may look up, in order of first mention.
    pub mentions: Vec<SymbolKey>,
}

footprint!(Outline: mentions);
