//! Which name stands at a position, and where it is defined.

use std::ops::Range;

use irdb_ir::{Meaning, NodeId, SourceMap, SymbolKey, Token, TokenClass};
use irdb_store::{Excerpt, File};

use super::locals::{self, Local};
use super::spelling::{bare, name_bytes, with_sigil};
use super::{Mention, NameKind};
use crate::{FileId, FunctionId, Position, Result, Snapshot, Span};

/// The name at a position.
pub(super) struct Found {
    pub span: Span,
    pub kind: NameKind,
    pub target: Target,
}

/// What a name stands for.
pub(super) enum Target {
    /// A value or block.
    Local { function: FunctionId, local: Local },
    /// Something at the top level.
    Module {
        key: SymbolKey,
        /// Bytes that each mention holds, so that text without them need not be lexed.
        needle: Vec<u8>,
    },
}

impl Found {
    fn local(span: Span, function: FunctionId, local: Local) -> Found {
        Found { span, kind: local.kind, target: Target::Local { function, local } }
    }

    /// `None` if the token is of a class that names nothing at the top level.
    fn in_module(file: &File, excerpt: &Excerpt, token: Token) -> Option<Found> {
        let spelled = &excerpt.text[token.range()];
        let key = file.dialect().key_at(&excerpt.text, token)?;
        let meaning = file.symbol(key).map(|(_, symbol)| &symbol.meaning);
        let kind = match token.class {
            _ if matches!(meaning, Some(Meaning::Function { .. })) => NameKind::Function,
            TokenClass::Global => NameKind::Global,
            TokenClass::Metadata => NameKind::Metadata,
            TokenClass::AttributeGroup => NameKind::AttributeGroup,
            _ => NameKind::Type,
        };
        let needle = match key.as_node() {
            Some(NodeId(number)) => number.to_string().into_bytes(),
            None => bare(file.dialect(), spelled).to_vec(),
        };
        let span = excerpt.span(token.range());
        Some(Found { span, kind, target: Target::Module { key, needle } })
    }
}

impl Snapshot {
    /// The name at a position.
    pub fn name_at(&self, file: FileId, position: Position) -> Result<Option<Mention>> {
        let Some(found) = self.find_name(file, position)? else { return Ok(None) };
        let is_definition = self.definition_of(file, &found)? == Some(found.span);
        Ok(Some(Mention { span: found.span, kind: found.kind, is_definition }))
    }

    /// Where the name at a position is defined or, failing that, declared.
    pub fn definition(&self, file: FileId, position: Position) -> Result<Option<Span>> {
        let Some(found) = self.find_name(file, position)? else { return Ok(None) };
        self.definition_of(file, &found)
    }

    pub(super) fn find_name(&self, id: FileId, position: Position) -> Result<Option<Found>> {
        let file = self.db.world.store.file(id)?;
        let dialect = file.dialect();
        let Some((excerpt, offset)) = self.locate(id, position)? else { return Ok(None) };

        // These come first: by its token alone, a block of another function looks like a local.
        for (owner, name) in dialect.metadata().block_refs(&excerpt.text) {
            let mention = with_sigil(dialect, &name);
            if (mention.start..=mention.end).contains(&offset) {
                return self.find_block(file, &excerpt, owner, name);
            }
        }
        if file.segments[excerpt.of.1].piece.function.is_some() {
            return self.find_in_function(file, &excerpt, offset);
        }
        let map = SourceMap { tokens: dialect.tokens(&excerpt.text).into() };
        let Some(token) = map.name_at(offset) else { return Ok(None) };
        Ok(Found::in_module(file, &excerpt, map.tokens[token]))
    }

    /// The block of the function `owner` whose name lies at `name` in other text.
    fn find_block(
        &self,
        file: &File,
        excerpt: &Excerpt,
        owner: SymbolKey,
        name: Range<usize>,
    ) -> Result<Option<Found>> {
        let Some(segment) = file.definition(owner) else { return Ok(None) };
        let function = FunctionId { file: excerpt.of.0, segment };
        let span = excerpt.span(with_sigil(file.dialect(), &name));
        let label = bare(file.dialect(), &excerpt.text[name]);
        let block = self.ask(function, |view| Ok(locals::block_named(view, label)))?;
        Ok(block.map(|block| Found::local(span, function, block)))
    }

    fn find_in_function(
        &self,
        file: &File,
        excerpt: &Excerpt,
        offset: usize,
    ) -> Result<Option<Found>> {
        let function = FunctionId { file: excerpt.of.0, segment: excerpt.of.1 };
        self.ask(function, |view| {
            let map = view.text().map;
            let Some(id) = map.name_at(offset) else { return Ok(None) };
            let token = map.tokens[id];
            let Some(local) = locals::resolve(view, id) else {
                return Ok(Found::in_module(file, excerpt, token));
            };
            let span = excerpt.span(name_bytes(file.dialect(), &excerpt.text, token));
            Ok(Some(Found::local(span, function, local)))
        })
    }

    pub(super) fn definition_of(&self, file: FileId, found: &Found) -> Result<Option<Span>> {
        match &found.target {
            Target::Local { function, local } => {
                let excerpt = self.excerpt(file, function.segment)?;
                Ok(local.definition.clone().map(|bytes| excerpt.span(bytes)))
            }
            Target::Module { key, .. } => self.symbol_span(file, *key),
        }
    }

    /// Where a top-level name is defined or declared.
    pub(super) fn symbol_span(&self, id: FileId, key: SymbolKey) -> Result<Option<Span>> {
        let file = self.db.world.store.file(id)?;
        // The index knows only which segment holds a node, since there are so many of them.
        if let Some(node) = key.as_node()
            && let Some(segment) = file.symbols.node_segment(node)
        {
            let excerpt = self.excerpt(id, segment)?;
            let found = file.dialect().metadata().find_node(&excerpt.text, node);
            return Ok(found.map(|(name, _end)| excerpt.span(name)));
        }
        let Some((segment, symbol)) = file.symbol(key) else { return Ok(None) };
        self.span_in(id, segment, &symbol.name).map(Some)
    }
}
