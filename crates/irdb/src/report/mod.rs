//! Turns query results, which hold only ids and token numbers, into names, lines and sentences.

mod control;
mod costs;
mod escape;
mod findings;
mod memory;
pub(crate) mod ownership;

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

pub(crate) use control::rounded;
use irdb_ir::*;

use crate::facts::PerBlock;
use crate::queries::{self, Db, Function};
use crate::store::{Excerpt, File, ModuleView, Segment};
use crate::{Error, FunctionId, Result, Snapshot, Source, Span};

/// One function, for the length of one question. Its text is read only if a place is needed.
pub(crate) struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub db: &'a Db,
    pub id: FunctionId,
    pub function: Function,
    pub file: &'a File,
    pub segment: &'a Segment,
    pub module: ModuleView<'a>,
    /// Whether [`View::cite`] adds the source line.
    cites_source: Cell<bool>,
    text: OnceCell<(Arc<Excerpt>, &'a SourceMap)>,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, id: FunctionId) -> Result<Self> {
        let db = &snapshot.db;
        let (file, segment) = db.world.store.function(id)?;
        Ok(View {
            snapshot,
            db,
            id,
            function: db.function(id)?,
            file,
            segment,
            module: file.module(),
            cites_source: Cell::new(false),
            text: OnceCell::new(),
        })
    }

    /// The body, if facts can be computed on it.
    pub fn body(&self) -> Result<&'a Body> {
        Some(queries::body(self.db, self.function))
            .filter(|body| queries::has_graph(body))
            .ok_or(Error::Broken)
    }

    fn loaded(&self) -> &(Arc<Excerpt>, &'a SourceMap) {
        self.text.get_or_init(|| {
            let excerpt = self
                .snapshot
                .excerpt(self.id.file, self.id.segment)
                .unwrap_or_else(|error| error.throw());
            (excerpt, queries::source_map(self.db, self.function))
        })
    }

    pub fn excerpt(&self) -> &Excerpt {
        &self.loaded().0
    }

    pub fn text(&self) -> FunctionText<'_> {
        let (excerpt, map) = self.loaded();
        FunctionText { text: &excerpt.text, map }
    }

    pub fn span(&self, tokens: Tokens) -> Span {
        let (excerpt, map) = self.loaded();
        excerpt.span(map.bytes(tokens))
    }

    pub fn line(&self, tokens: Tokens) -> u32 {
        let (excerpt, map) = self.loaded();
        excerpt.line(map.bytes(tokens).start)
    }

    /// The instruction that holds a position, or else the first on its line.
    pub fn instruction_at(&self, body: &Body, position: crate::Position) -> Option<InstId> {
        let (excerpt, map) = self.loaded();
        let offset = excerpt.offset(position);
        let holds = |inst: &Inst| map.bytes(inst.tokens).contains(&offset);
        let on_line = |inst: &Inst| self.line(inst.tokens) == position.line;
        body.insts
            .values()
            .position(holds)
            .or_else(|| body.insts.values().position(on_line))
            .map(InstId::at)
    }

    /// What debug information says of an instruction and the variable that it touches.
    pub fn source(
        &self,
        instruction: Option<Tokens>,
        variable: Option<VariablePart>,
    ) -> Option<Source> {
        let reader = &self.file.symbols.reader;
        let places = instruction.into_iter().chain(variable.map(|part| part.record));
        let frames = places
            .map(|at| reader.source_frames(self.text(), at, &self.module))
            .find(|frames| !frames.is_empty());
        let mut frames = frames.into_iter().flatten().map(crate::Frame::of);
        let (variable, field) = variable
            .and_then(|part| reader.source_variable(self.text(), part, &self.module))
            .map(|found| (found.name, found.field))
            .unzip();
        Some(Source {
            frame: frames.next(),
            variable,
            field: field.flatten(),
            inlined_at: frames.collect(),
        })
        .filter(|source| *source != Source::default())
    }

    /// The places with a line among where an instruction was written and the calls that it was inlined at.
    pub fn frames(&self, instruction: Tokens) -> Vec<crate::Frame> {
        let frames = self.file.symbols.reader.source_frames(self.text(), instruction, &self.module);
        frames.into_iter().filter(|frame| frame.line > 0).map(crate::Frame::of).collect()
    }

    /// An instruction as a sentence names it.
    pub fn cite(&self, inst: &Inst) -> String {
        const MAX_CHARACTERS: usize = 72;
        let text = String::from_utf8_lossy(self.text().of(inst.tokens));
        let text = self.file.dialect().abridge(&text);
        let (head, rest) =
            text.split_at(text.char_indices().nth(MAX_CHARACTERS).map_or(text.len(), |(at, _)| at));
        let own = self.cites_source.get().then(|| self.frames(inst.tokens).pop()).flatten();
        let source = own.map_or(String::new(), |frame| format!(" ({}:{})", frame.file, frame.line));
        format!(
            "`{head}{}` on line {}{source}",
            if rest.is_empty() { "" } else { "…" },
            self.line(inst.tokens)
        )
    }

    /// A callee as a sentence names it.
    pub fn callee_name(&self, callee: SymbolKey) -> String {
        match self.file.symbol(callee) {
            Some((_, symbol @ Symbol { meaning: Meaning::Function { .. }, .. })) => {
                format!("`{}`", self.file.readable_name(symbol))
            }
            _ => "a function".into(),
        }
    }
}

fn value_name(body: &Body, value: ValueId) -> String {
    body.name(body[value].name).into_owned()
}

pub(crate) fn block_name(body: &Body, block: BlockId) -> String {
    body.name(body[block].name).into_owned()
}

fn per_block<T>(body: &Body, mut entry: impl FnMut(BlockId) -> Option<T>) -> PerBlock<T> {
    PerBlock(
        body.block_ids()
            .filter_map(|block| entry(block).map(|entry| (block_name(body, block), entry)))
            .collect(),
    )
}
