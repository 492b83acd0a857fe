//! Names in the text: where they are defined and used, and what is known about the place that they stand in.

mod explain;
mod locals;

use std::ops::Range;

pub use explain::Explanation;
use irdb_ir::{Meaning, NodeId, SymbolKey, Token, TokenClass};
use rayon::prelude::*;

use crate::ids::SegmentKey;
use crate::store::{Excerpt, File};
use crate::{Error, FileId, FunctionId, Position, Result, Snapshot, Span, TextEdit};

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NameKind {
    /// A parameter or an instruction's result.
    Value,
    /// A basic block.
    Block,
    /// A function, defined or declared.
    Function,
    /// A global variable, or a global that the file lacks.
    Global,
    /// A named type.
    Type,
    /// A metadata node or debug scope.
    Metadata,
    /// An attribute group.
    AttributeGroup,
}

/// One mention of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mention {
    /// With its sigil and quotes.
    pub span: Span,
    /// What it names.
    pub kind: NameKind,
    /// Whether this is where it is defined.
    pub is_definition: bool,
}

/// How far to look for mentions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reach {
    /// The function, or the few declarations, around the position.
    Nearby,
    /// The whole file.
    File,
}

/// Where a function stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionSpans {
    /// From its first keyword through its closing brace.
    pub whole: Span,
    /// Its name in the header.
    pub name: Span,
}

enum Target {
    /// The tokens of one function that name it, and those that define it.
    Local(FunctionId, locals::Local),
    Module(SymbolKey, Vec<u8>),
}

struct Found {
    span: Span,
    kind: NameKind,
    target: Target,
}

/// A label's token ends with a colon in some dialects.
fn name_bytes(text: &[u8], token: Token) -> Range<usize> {
    token.start as usize
        ..token.end as usize
            - usize::from(token.class == TokenClass::Label && text[token.range()].ends_with(b":"))
}

/// A name without its sigil and quotes.
fn bare(name: &[u8]) -> &[u8] {
    let name = if matches!(name.first(), Some(b'%' | b'@')) { &name[1..] } else { name };
    name.strip_prefix(b"\"").and_then(|inner| inner.strip_suffix(b"\"")).unwrap_or(name)
}

impl Snapshot {
    fn find(&self, id: FileId, position: Position) -> Result<Option<Found>> {
        let file = self.db.world.store.file(id)?;
        let Some((excerpt, offset)) = self.locate(id, position)? else { return Ok(None) };
        let mut addresses = file.dialect().block_refs(&excerpt.text).into_iter();
        if let Some((owner, name)) =
            addresses.find(|(_, name)| (name.start - 1..=name.end).contains(&offset))
        {
            let Some(segment) = file.definition(owner) else { return Ok(None) };
            let (function, span) =
                (FunctionId { file: id, segment }, excerpt.span(name.start - 1..name.end));
            let block = self.ask(function, |view| {
                Ok(locals::block_named(view, bare(&excerpt.text[name.clone()])))
            })?;
            return Ok(block.map(|local| Found {
                span,
                kind: local.kind,
                target: Target::Local(function, local),
            }));
        }
        let function = FunctionId { file: id, segment: excerpt.of.1 };
        let token = if file.segments[function.segment].piece.function.is_some() {
            let hit = self.ask(function, |view| {
                Ok(view
                    .text()
                    .map
                    .name_at(offset)
                    .map(|token| (view.text().map.tokens[token], locals::resolve(view, token))))
            })?;
            if let Some((token, Some(local))) = hit {
                return Ok(Some(Found {
                    span: excerpt.span(name_bytes(&excerpt.text, token)),
                    kind: local.kind,
                    target: Target::Local(function, local),
                }));
            }
            hit.map(|(token, _)| token)
        } else {
            let map = irdb_ir::SourceMap { tokens: file.dialect().tokens(&excerpt.text).into() };
            map.name_at(offset).map(|token| map.tokens[token])
        };
        Ok(token.and_then(|token| {
            let spelled = &excerpt.text[token.range()];
            let key = file.dialect().key_of(spelled, token.class)?;
            let kind = match (token.class, file.symbol(key).map(|(_, symbol)| &symbol.meaning)) {
                (_, Some(Meaning::Function { .. })) => NameKind::Function,
                (TokenClass::Global, _) => NameKind::Global,
                (TokenClass::Metadata, _) => NameKind::Metadata,
                (TokenClass::AttributeGroup, _) => NameKind::AttributeGroup,
                _ => NameKind::Type,
            };
            let needle = key
                .as_node()
                .map_or_else(|| bare(spelled).to_vec(), |NodeId(number)| number.to_string().into());
            Some(Found {
                span: excerpt.span(token.range()),
                kind,
                target: Target::Module(key, needle),
            })
        }))
    }

    fn symbol_span(&self, id: FileId, key: SymbolKey) -> Result<Option<Span>> {
        let file = self.db.world.store.file(id)?;
        let Some((node, segment)) =
            key.as_node().and_then(|node| Some((node, file.symbols.node_segment(node)?)))
        else {
            return file
                .symbol(key)
                .map(|(segment, symbol)| self.span_in(id, segment, &symbol.name))
                .transpose();
        };
        let excerpt = self.excerpt(id, segment)?;
        Ok(file.dialect().find_node(&excerpt.text, node).map(|(name, _)| excerpt.span(name)))
    }

    /// The name at a position.
    pub fn name_at(&self, file: FileId, position: Position) -> Result<Option<Mention>> {
        let Some(found) = self.find(file, position)? else { return Ok(None) };
        Ok(Some(Mention {
            span: found.span,
            kind: found.kind,
            is_definition: self.definition_of(file, &found)? == Some(found.span),
        }))
    }

    /// Where the name at a position is defined or, failing that, declared.
    pub fn definition(&self, file: FileId, position: Position) -> Result<Option<Span>> {
        self.find(file, position)?.map_or(Ok(None), |found| self.definition_of(file, &found))
    }

    fn definition_of(&self, file: FileId, found: &Found) -> Result<Option<Span>> {
        match &found.target {
            Target::Local(function, local) => Ok(local
                .definition
                .clone()
                .zip(Some(self.excerpt(file, function.segment)?))
                .map(|(bytes, excerpt)| excerpt.span(bytes))),
            Target::Module(key, _) => self.symbol_span(file, *key),
        }
    }

    /// Every mention of the name at a position, in text order.
    pub fn references(&self, id: FileId, position: Position, reach: Reach) -> Result<Vec<Mention>> {
        let Some(found) = self.find(id, position)? else { return Ok(Vec::new()) };
        let (file, definition) = (self.db.world.store.file(id)?, self.definition_of(id, &found)?);
        let nearby = file.segment_at(position);
        let segments = if reach == Reach::File { &file.order[..] } else { nearby.as_slice() };
        let mut spans = match &found.target {
            Target::Local(function, local) => {
                let excerpt = self.excerpt(id, function.segment)?;
                let mut spans: Vec<_> =
                    local.mentions.iter().map(|bytes| excerpt.span(bytes.clone())).collect();
                if let Some(name) = local
                    .mentions
                    .first()
                    .filter(|_| found.kind == NameKind::Block)
                    .map(|bytes| bare(&excerpt.text[bytes.clone()]))
                {
                    let key = file.segments[function.segment].piece.symbols[0].key;
                    spans.extend(
                        search(id, file, segments, b"blockaddress", |text| {
                            let refs = file.dialect().block_refs(text).into_iter();
                            refs.filter(|(owner, bytes)| {
                                *owner == key && bare(&text[bytes.clone()]) == name
                            })
                            .map(|(_, bytes)| bytes.start - 1..bytes.end)
                            .collect()
                        })?
                        .into_iter()
                        .map(|(_, span)| span),
                    );
                }
                spans
            }
            Target::Module(key, needle) => {
                let hits = search(id, file, segments, needle, |text| {
                    let is_hit = |token: &Token| {
                        file.dialect().key_of(&text[token.range()], token.class) == Some(*key)
                    };
                    let blocks = file.dialect().block_refs(text);
                    let hits =
                        file.dialect().tokens(text).into_iter().filter(is_hit).map(Token::range);
                    hits.filter(|hit| {
                        blocks.binary_search_by_key(&hit.end, |(_, name)| name.end).is_err()
                    })
                    .collect()
                })?;
                // A value may share a type's name.
                let is_type = |(segment, span): &(SegmentKey, Span)| {
                    let is_body = found.kind == NameKind::Type
                        && file.segments[*segment].piece.function.is_some();
                    Ok::<_, Error>(
                        !is_body
                            || self
                                .find(id, span.start)?
                                .is_some_and(|other| other.kind == NameKind::Type),
                    )
                };
                hits.iter()
                    .filter_map(|hit| is_type(hit).map(|keep| keep.then_some(hit.1)).transpose())
                    .collect::<Result<_>>()?
            }
        };
        spans.sort_unstable();
        spans.dedup();
        Ok(spans
            .into_iter()
            .map(|span| Mention { span, kind: found.kind, is_definition: Some(span) == definition })
            .collect())
    }

    /// The edits that give the name at a position a new spelling, which may come with or without its sigil.
    ///
    /// A name that is taken or cannot be spelled is [`Error::Unsupported`].
    pub fn rename(&self, id: FileId, position: Position, new_name: &str) -> Result<Vec<TextEdit>> {
        let refuse =
            |why: &str| Error::Unsupported(format!("cannot rename to `{new_name}`: {why}"));
        let (file, found) = (
            self.db.world.store.file(id)?,
            self.find(id, position)?.ok_or_else(|| refuse("there is no name here"))?,
        );
        let class = match found.kind {
            NameKind::Metadata => TokenClass::Metadata,
            NameKind::AttributeGroup => TokenClass::AttributeGroup,
            NameKind::Function | NameKind::Global => TokenClass::Global,
            _ => TokenClass::Local,
        };
        let plain =
            String::from_utf8_lossy(bare(new_name.trim_start_matches(['!', '#']).as_bytes()));
        let name = file
            .dialect()
            .spell(&plain, class)
            .ok_or_else(|| refuse("this kind of name cannot be spelled so"))?;
        let mut edits = Vec::new();
        for Mention { span, .. } in self.references(id, position, Reach::File)? {
            let sigil: String = self
                .text(id, span.start..span.end)?
                .chars()
                .take(1)
                .filter(|c| "%@!#".contains(*c))
                .collect();
            edits.push(TextEdit { span, text: sigil + &name });
        }
        match found.target {
            Target::Module(old, _) => {
                if self
                    .symbol_span(id, old)?
                    .is_some_and(|span| edits.iter().all(|edit| edit.span != span))
                {
                    return Err(refuse("its definition would keep the old name"));
                }
                let key = edits
                    .first()
                    .and_then(|edit| file.dialect().key_of(edit.text.as_bytes(), class));
                if key
                    .filter(|&key| key != old)
                    .map(|key| self.symbol_span(id, key))
                    .transpose()?
                    .flatten()
                    .is_some()
                {
                    return Err(refuse("that name is taken"));
                }
            }
            Target::Local(function, _) => self.ask(function, |view| {
                locals::check_rename(view, &edits).map_err(|why| refuse(&why))
            })?,
        }
        Ok(edits)
    }

    /// Where a function and its name stand.
    pub fn function_spans(&self, function: FunctionId) -> Result<FunctionSpans> {
        let ((_, segment), excerpt) = (
            self.db.world.store.function(function)?,
            self.excerpt(function.file, function.segment)?,
        );
        let start = segment.piece.function.as_ref().map_or(0, |head| head.start as usize);
        let name = self.span_in(function.file, function.segment, &segment.piece.symbols[0].name)?;
        Ok(FunctionSpans { whole: excerpt.span(start..excerpt.text.trim_ascii_end().len()), name })
    }

    /// Each place where a function names another that the file defines, in text order.
    pub fn callees(&self, function: FunctionId) -> Result<Vec<(Span, FunctionId)>> {
        self.ask(function, |view| {
            let text = view.text();
            let globals = text.map.tokens.iter().filter(|(_, token)| {
                token.class == TokenClass::Global
                    && token.start != view.segment.piece.symbols[0].name.start
            });
            let callee = |token: &Token| {
                view.file
                    .definition(view.file.dialect().key_of(&text.text[token.range()], token.class)?)
            };
            Ok(globals
                .filter_map(|(id, token)| {
                    callee(token).map(|segment| {
                        (view.span(irdb_ir::Tokens::one(id)), FunctionId { segment, ..function })
                    })
                })
                .collect())
        })
    }
}

/// What `hits` finds in each of the segments that hold `needle`.
fn search(
    id: FileId,
    file: &File,
    segments: &[SegmentKey],
    needle: &[u8],
    hits: impl Fn(&[u8]) -> Vec<Range<usize>> + Sync,
) -> Result<Vec<(SegmentKey, Span)>> {
    let finder = memchr::memmem::Finder::new(needle);
    let in_segment = |&key: &SegmentKey| {
        if finder.find(&file.segments[key].read()?).is_none() {
            return Ok(Vec::new());
        }
        let excerpt = Excerpt::new(id, file, key)?;
        Ok(hits(&excerpt.text).into_iter().map(|bytes| (key, excerpt.span(bytes))).collect())
    };
    Ok(segments.par_iter().map(in_segment).collect::<Result<Vec<Vec<_>>>>()?.concat())
}
