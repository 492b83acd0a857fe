//! Turns query results, which hold only ids and token numbers, into names, lines and sentences.

mod control;
mod escape;
mod findings;
mod memory;

use std::borrow::Cow;
use std::cell::OnceCell;

use irdb_ir::*;

use crate::facts::PerBlock;
use crate::queries::{self, Db, Function};
use crate::store::{File, ModuleView, Segment};
use crate::{Error, FunctionId, Position, Result, Source, Span};

/// One function, for the length of one question. Its text is read only if a place is needed.
pub(crate) struct View<'a> {
    pub db: &'a Db,
    pub id: FunctionId,
    pub function: Function,
    pub file: &'a File,
    pub segment: &'a Segment,
    pub module: ModuleView<'a>,
    text: OnceCell<(Cow<'a, [u8]>, &'a SourceMap, Position)>,
}

impl<'a> View<'a> {
    pub fn new(db: &'a Db, id: FunctionId) -> Result<Self> {
        let (file, segment) = db.world.store.function(id)?;
        Ok(View { db, id, function: db.function(id)?, file, segment, module: file.module(), text: OnceCell::new() })
    }

    /// The body, if facts can be computed on it.
    pub fn body(&self) -> Result<&'a Body> {
        Some(queries::body(self.db, self.function)).filter(|body| queries::has_graph(body)).ok_or(Error::Broken)
    }

    fn loaded(&self) -> &(Cow<'a, [u8]>, &'a SourceMap, Position) {
        let Self { db, function, .. } = *self;
        self.text.get_or_init(|| {
            (queries::text(db, function), queries::source_map(db, function), self.file.start_of(self.segment.index))
        })
    }

    pub fn text(&self) -> FunctionText<'_> {
        let (text, map, _) = self.loaded();
        FunctionText { text, map }
    }

    pub fn position(&self, offset: usize) -> Position {
        let (text, map, start) = self.loaded();
        let (line, line_start) = map.line_of(offset);
        Position::new(start.line + line, if line == 0 { start.column } else { 1 }).after(&text[line_start..offset])
    }

    pub fn span(&self, tokens: Tokens) -> Span {
        let bytes = self.text().map.bytes(tokens);
        Span::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn line(&self, tokens: Tokens) -> u32 {
        let (_, map, start) = self.loaded();
        start.line + map.line_of(map.bytes(tokens).start).0
    }

    /// What debug information says of an instruction and the variable that it touches.
    pub fn source(&self, instruction: Option<Tokens>, variable: Option<VariablePart>) -> Option<Source> {
        let reader = &self.file.symbols.reader;
        let places = instruction.into_iter().chain(variable.map(|part| part.record));
        let frames =
            places.map(|at| reader.source_frames(self.text(), at, &self.module)).find(|frames| !frames.is_empty());
        let mut frames = frames.into_iter().flatten().map(Into::into);
        let (variable, field) = variable
            .and_then(|part| reader.source_variable(self.text(), part, &self.module))
            .map(|found| (found.name, found.field))
            .unzip();
        Some(Source { frame: frames.next(), variable, field: field.flatten(), inlined_at: frames.collect() })
            .filter(|source| *source != Source::default())
    }

    /// An instruction as a sentence names it.
    pub fn cite(&self, inst: &Inst) -> String {
        const MAX_CHARACTERS: usize = 72;
        let text = String::from_utf8_lossy(self.text().of(inst.tokens));
        let text = self.file.dialect().abridge(&text);
        let (head, rest) = text.split_at(text.char_indices().nth(MAX_CHARACTERS).map_or(text.len(), |(at, _)| at));
        format!("`{head}{}` on line {}", if rest.is_empty() { "" } else { "…" }, self.line(inst.tokens))
    }

    /// A callee as a sentence names it.
    pub fn callee_name(&self, callee: SymbolKey) -> String {
        match self.file.symbol(callee) {
            Some((segment, symbol @ Symbol { meaning: Meaning::Function { .. }, .. })) => {
                format!("`{}`", self.file.readable_name(&self.file.segments[segment], symbol))
            }
            _ => "a function".into(),
        }
    }
}

fn value_name(body: &Body, value: ValueId) -> String {
    body.name(body[value].name).into_owned()
}

fn block_name(body: &Body, block: BlockId) -> String {
    body.name(body[block].name).into_owned()
}

fn per_block<T>(body: &Body, mut entry: impl FnMut(BlockId) -> Option<T>) -> PerBlock<T> {
    PerBlock(body.block_ids().filter_map(|block| entry(block).map(|entry| (block_name(body, block), entry))).collect())
}
