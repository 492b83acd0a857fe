//! The values and blocks of one function, by token.

use std::ops::Range;

use irdb_ir::*;

use super::{NameKind, bare, name_bytes};
use crate::report::View;
use crate::{TextEdit, queries};

pub(super) struct Local {
    pub kind: NameKind,
    pub value: Option<ValueId>,
    /// The name, or the instruction if the text leaves it unnamed.
    pub definition: Option<Range<usize>>,
    pub mentions: Vec<Range<usize>>,
}

/// `None` if the token names something outside the function.
pub(super) fn resolve(view: &View<'_>, token: TokenId) -> Option<Local> {
    let FunctionText { text, map } = view.text();
    if !matches!(map.tokens[token].class, TokenClass::Local | TokenClass::Label) {
        return None;
    }
    let body = queries::body(view.db, view.function);
    if !body.problems.is_empty() {
        return by_spelling(view, token);
    }
    let bytes = |token: TokenId| name_bytes(text, map.tokens[token]);
    let local = |kind, value, named: Option<TokenId>, place: Tokens, uses: Vec<TokenId>| {
        let definition =
            Some(named.map_or_else(|| map.bytes(place), bytes)).filter(|_| !place.is_empty());
        Local {
            kind,
            value,
            definition,
            mentions: named.into_iter().chain(uses).map(bytes).collect(),
        }
    };
    let used = body
        .operands
        .values()
        .iter()
        .find(|operand| operand.token == token && body.is_local(operand.value))
        .map(|operand| operand.value);
    if let Some(value) = used.or_else(|| {
        body.values
            .iter()
            .find(|&(id, value)| body.is_local(id) && value.tokens.first() == Some(token))
            .map(|(id, _)| id)
    }) {
        let uses = body
            .operands
            .values()
            .iter()
            .filter(|operand| operand.value == value)
            .map(|operand| operand.token);
        return Some(local(
            NameKind::Value,
            Some(value),
            body[value].tokens.first(),
            body.definition_tokens(value),
            uses.collect(),
        ));
    }
    // A block argument's phi lists its predecessors under the tokens of their branches, which name this block.
    let named = body.edges.values().iter().filter(|edge| {
        bare(&text[bytes(edge.token)]) == body.name(body[edge.target].name).as_bytes()
            || text[bytes(edge.token)].contains(&b'\\')
    });
    let targeted = named.clone().find(|edge| edge.token == token).map(|edge| edge.target);
    let block =
        targeted.or_else(|| body.block_ids().find(|&block| body[block].label == Some(token)))?;
    Some(local(
        NameKind::Block,
        None,
        body[block].label,
        body.block_tokens(block),
        named.filter(|edge| edge.target == block).map(|edge| edge.token).collect(),
    ))
}

/// The block with this label, for a mention from outside its instructions.
pub(super) fn block_named(view: &View<'_>, name: &[u8]) -> Option<Local> {
    let FunctionText { text, map } = view.text();
    let is_label = |token: Token| {
        token.class == TokenClass::Label && bare(&text[name_bytes(text, token)]) == name
    };
    resolve(view, map.tokens.iter().find(|(_, token)| is_label(**token))?.0)
}

/// Half-typed text has no body to go by.
fn by_spelling(view: &View<'_>, token: TokenId) -> Option<Local> {
    let FunctionText { text, map } = view.text();
    let spelled = |token: &Token| bare(&text[name_bytes(text, *token)]);
    let same: Vec<_> = map
        .tokens
        .values()
        .iter()
        .filter(|other| {
            matches!(other.class, TokenClass::Local | TokenClass::Label)
                && spelled(other) == spelled(&map.tokens[token])
        })
        .collect();
    let label = same.iter().find(|other| other.class == TokenClass::Label);
    let definition = label.or_else(|| {
        same.iter().find(|other| text[other.end as usize..].trim_ascii_start().starts_with(b"="))
    });
    let key = view.file.dialect().key_of(&text[map.tokens[token].range()], TokenClass::Local);
    if definition.is_none() && key.is_some_and(|key| view.file.symbol(key).is_some()) {
        return None;
    }
    Some(Local {
        kind: if label.is_some() { NameKind::Block } else { NameKind::Value },
        value: None,
        definition: definition.or(same.first()).map(|token| name_bytes(text, **token)),
        mentions: same.iter().map(|token| name_bytes(text, **token)).collect(),
    })
}

/// Reads the renamed function, since a clash, or a shift among values that the text leaves unnamed, would break it.
pub(super) fn check_rename(view: &View<'_>, edits: &[TextEdit]) -> Result<(), String> {
    let (excerpt, old) = (view.excerpt(), queries::body(view.db, view.function));
    let whole = excerpt.span(0..excerpt.text.len());
    let mut editor = TextEditor::new(&excerpt.text, b"");
    for edit in
        edits.iter().filter(|edit| whole.start <= edit.span.start && edit.span.end <= whole.end)
    {
        editor
            .replace(excerpt.offset(edit.span.start)..excerpt.offset(edit.span.end))
            .extend(edit.text.bytes());
    }
    let new = view.file.symbols.reader.lower(&editor.finish(), &view.module);
    match new.problems.get(old.problems.len()) {
        Some(problem) => Err(problem.message.clone()),
        None if old.problems.is_empty()
            && (new.operands != old.operands || new.edges != old.edges) =>
        {
            Err("unnamed values would be numbered differently".into())
        }
        None => Ok(()),
    }
}
