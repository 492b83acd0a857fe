//! The values and blocks of one function, by token.

use std::ops::Range;

use irdb_ir::{Body, Dialect, Edge, SourceMap, Token, TokenClass, TokenId, Tokens, ValueId};

use super::NameKind;
use super::spelling::{bare, name_bytes};
use crate::queries;
use crate::view::View;

/// A value or block, with its places as bytes of the function's text.
pub(super) struct Local {
    pub kind: NameKind,
    pub value: Option<ValueId>,
    /// The name, or the instruction if the text leaves it unnamed.
    pub definition: Option<Range<usize>>,
    pub mentions: Vec<Range<usize>>,
}

/// `None` if the token names something outside the function.
pub(super) fn resolve(view: &View<'_>, token: TokenId) -> Option<Local> {
    let names = Names::of(view);
    if !may_be_local(names.map.tokens[token]) {
        return None;
    }
    let body = queries::body(view.db, view.function);
    if !body.problems.is_empty() {
        return by_spelling(view, token);
    }
    value_at(&names, body, token).or_else(|| block_at(&names, body, token))
}

/// The block with this label, for a mention from outside its instructions.
pub(super) fn block_named(view: &View<'_>, name: &[u8]) -> Option<Local> {
    let names = Names::of(view);
    let mut tokens = names.map.tokens.ids();
    let label = tokens.find(|&token| names.is_label(token) && names.bare(token) == name)?;
    resolve(view, label)
}

fn may_be_local(token: Token) -> bool {
    matches!(token.class, TokenClass::Local | TokenClass::Label)
}

/// A function's tokens, read as names.
struct Names<'a> {
    dialect: &'a dyn Dialect,
    text: &'a [u8],
    map: &'a SourceMap,
}

impl<'a> Names<'a> {
    fn of(view: &'a View<'_>) -> Self {
        let function = view.text();
        Names { dialect: view.file.dialect(), text: function.text, map: function.map }
    }

    fn bytes(&self, token: TokenId) -> Range<usize> {
        name_bytes(self.dialect, self.text, self.map.tokens[token])
    }

    fn bare(&self, token: TokenId) -> &'a [u8] {
        bare(self.dialect, &self.text[self.bytes(token)])
    }

    fn is_label(&self, token: TokenId) -> bool {
        self.map.tokens[token].class == TokenClass::Label
    }

    fn is_assigned(&self, token: TokenId) -> bool {
        let rest = &self.text[self.map.tokens[token].end as usize..];
        rest.trim_ascii_start().starts_with(b"=")
    }

    /// The defining token `name` or, where the text has none, all of the tokens that define it.
    fn definition(&self, name: Option<TokenId>, whole: Tokens) -> Option<Range<usize>> {
        match name {
            _ if whole.is_empty() => None,
            Some(name) => Some(self.bytes(name)),
            None => Some(self.map.bytes(whole)),
        }
    }
}

/// The value that `token` uses or defines.
fn value_at(names: &Names<'_>, body: &Body, token: TokenId) -> Option<Local> {
    let operands = body.operands.values();
    let used =
        operands.iter().find(|operand| operand.token == token && body.is_local(operand.value));
    let is_defined_here =
        |&value: &ValueId| body.is_local(value) && body[value].tokens.first() == Some(token);
    let value = match used {
        Some(operand) => operand.value,
        None => body.values.iter().map(|(id, _)| id).find(is_defined_here)?,
    };

    let name = body[value].tokens.first();
    let mut mentions = Vec::from_iter(name.map(|name| names.bytes(name)));
    for operand in operands {
        if operand.value == value {
            mentions.push(names.bytes(operand.token));
        }
    }
    let definition = names.definition(name, body.definition_tokens(value));
    Some(Local { kind: NameKind::Value, value: Some(value), definition, mentions })
}

/// The block that `token` branches to or labels.
fn block_at(names: &Names<'_>, body: &Body, token: TokenId) -> Option<Local> {
    let edges = body.edges.values();
    let branch = edges.iter().find(|edge| edge.token == token && names_target(names, body, edge));
    let block = match branch {
        Some(edge) => edge.target,
        None => body.block_ids().find(|&block| body[block].label == Some(token))?,
    };

    let label = body[block].label;
    let mut mentions = Vec::from_iter(label.map(|label| names.bytes(label)));
    for edge in edges {
        if edge.target == block && names_target(names, body, edge) {
            mentions.push(names.bytes(edge.token));
        }
    }
    let definition = names.definition(label, body.block_tokens(block));
    Some(Local { kind: NameKind::Block, value: None, definition, mentions })
}

/// Whether an edge's token spells the name of its target.
///
/// Not so for a block argument: its phi lists each predecessor under the token of that
/// predecessor's branch, which names the phi's own block. A name with escapes is taken on trust.
fn names_target(names: &Names<'_>, body: &Body, edge: &Edge) -> bool {
    let spelled = names.bare(edge.token);
    spelled == body.name(body[edge.target].name).as_bytes() || spelled.contains(&b'\\')
}

/// Half-typed text has no body to go by, so tokens that are spelled alike are taken for one name.
fn by_spelling(view: &View<'_>, token: TokenId) -> Option<Local> {
    let names = Names::of(view);
    let name = names.bare(token);
    let mut alike = Vec::new();
    for (id, &other) in names.map.tokens.iter() {
        if may_be_local(other) && names.bare(id) == name {
            alike.push(id);
        }
    }
    let label = alike.iter().find(|&&other| names.is_label(other));
    let assignment = alike.iter().find(|&&other| names.is_assigned(other));
    let definition = label.or(assignment);

    // A name that the function does not define may be one of the module's types.
    let spelled = &names.text[names.map.tokens[token].range()];
    if definition.is_none()
        && let Some(key) = names.dialect.key_of(spelled, TokenClass::Local)
        && view.file.symbol(key).is_some()
    {
        return None;
    }
    Some(Local {
        kind: if label.is_some() { NameKind::Block } else { NameKind::Value },
        value: None,
        // A parameter is defined by its first mention.
        definition: definition.or(alike.first()).map(|&token| names.bytes(token)),
        mentions: alike.iter().map(|&token| names.bytes(token)).collect(),
    })
}
