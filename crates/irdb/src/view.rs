//! Turns the token numbers that results hold into text, positions and places in the source.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use irdb_ir::{
    Body, FunctionText, Id, InstId, SourceMap, SourceVariable, Tokens, VariablePart, cancellation,
};
use irdb_store::{Excerpt, File, ModuleView, Segment};
use rustc_hash::FxHashMap;

use crate::engine::Input;
use crate::queries::{self, Db, FunctionInput};
use crate::{Error, Frame, FunctionId, Position, Result, Source, Span};

const MAX_HEADER_TOKENS: usize = 128;

/// The first token of a debug record, and some bytes of its variable.
type PartKey = (usize, Option<(u64, u64)>);

/// One function, for the length of one request. Its text is read only if a place is needed.
pub(crate) struct View<'a> {
    pub db: &'a Db,
    pub id: FunctionId,
    pub function: FunctionInput,
    pub file: &'a File,
    pub segment: &'a Segment,
    pub module: ModuleView<'a>,
    excerpt: OnceCell<Arc<Excerpt>>,
    map: OnceCell<&'a SourceMap>,
    /// Many instructions touch the same variable.
    variables: RefCell<FxHashMap<PartKey, Option<SourceVariable>>>,
}

impl<'a> View<'a> {
    pub fn new(db: &'a Db, function: FunctionInput) -> Self {
        let (file, segment) = db.source(function);
        View {
            db,
            id: function.id(db),
            function,
            file,
            segment,
            module: db.module_of(function.id(db)),
            excerpt: OnceCell::new(),
            map: OnceCell::new(),
            variables: RefCell::default(),
        }
    }

    /// The body, if facts can be computed on it.
    pub fn body(&self) -> Result<&'a Body> {
        let body = queries::body(self.db, self.function);
        if queries::has_graph(body) { Ok(body) } else { Err(Error::Broken) }
    }

    pub fn excerpt(&self) -> &Excerpt {
        let read = || self.db.excerpt(self.id.file, self.id.segment);
        self.excerpt.get_or_init(|| {
            // Whoever sees the text depends on all of it.
            self.db.depend(Input::Text(self.id));
            read().unwrap_or_else(|error| error.throw())
        })
    }

    pub fn text(&self) -> FunctionText<'_> {
        let map = self.map.get_or_init(|| queries::source_map(self.db, self.function));
        FunctionText { text: &self.excerpt().text, map }
    }

    fn bytes(&self, tokens: Tokens) -> Range<usize> {
        cancellation::poll();
        self.bytes_in_statement(tokens).unwrap_or_else(|| self.text().map.bytes(tokens))
    }

    /// Finds some tokens by lexing only their instruction, if lowering has said where that is.
    fn bytes_in_statement(&self, tokens: Tokens) -> Option<Range<usize>> {
        let excerpt = self.excerpt();
        let statements = excerpt.statements.get().filter(|all| !all.is_empty())?;
        let body = queries::body(self.db, self.function);
        let wanted = tokens.range();
        let later = leading_count(body.insts.len(), |inst: InstId| {
            body[inst].tokens.range().start <= wanted.start
        });
        let (own, statement) = match later.checked_sub(1).map(InstId::at) {
            Some(inst) => {
                let bytes = statements[inst].start as usize..statements[inst].end as usize;
                (body[inst].tokens.range(), bytes)
            }
            // Lexing a long header again for each parameter would take quadratic time.
            None => (0..MAX_HEADER_TOKENS, 0..excerpt.text.len()),
        };
        if wanted.is_empty() || own.end < wanted.end {
            return None;
        }
        if wanted == own && later > 0 {
            return Some(statement);
        }
        let inner = wanted.start - own.start..wanted.end - own.start;
        let text = &excerpt.text[statement.clone()];
        let map = SourceMap { tokens: self.file.dialect().leading_tokens(text, inner.end).into() };
        let inner = map.bytes(Tokens::new(inner));
        Some(statement.start + inner.start..statement.start + inner.end)
    }

    pub fn span(&self, tokens: Tokens) -> Span {
        self.excerpt().span(self.bytes(tokens))
    }

    pub fn line(&self, tokens: Tokens) -> u32 {
        self.excerpt().line(self.bytes(tokens).start)
    }

    /// The instruction that holds a position, or else the first on its line.
    pub fn instruction_at(&self, body: &Body, position: Position) -> Option<InstId> {
        let offset = self.excerpt().offset(position);
        let nth = |count| Some(InstId::at(count)).filter(|_| count < body.insts.len());
        let ended = leading_count(body.insts.len(), |inst: InstId| {
            self.bytes(body[inst].tokens).end <= offset
        });
        if let Some(inst) = nth(ended)
            && self.bytes(body[inst].tokens).contains(&offset)
        {
            return Some(inst);
        }
        let above = leading_count(body.insts.len(), |inst: InstId| {
            self.line(body[inst].tokens) < position.line
        });
        nth(above).filter(|&inst| self.line(body[inst].tokens) == position.line)
    }

    /// What debug information says of an instruction and the variable that it touches.
    pub fn source(
        &self,
        instruction: Option<Tokens>,
        variable: Option<VariablePart>,
    ) -> Option<Source> {
        let mut frames = instruction.map_or(Vec::new(), |tokens| self.all_frames(tokens));
        let mut source = Source::default();
        if let Some(part) = variable {
            // A stack slot has no location of its own, but its variable's record does.
            if frames.is_empty() {
                frames = self.all_frames(part.record);
            }
            if let Some(found) = self.variable(part) {
                source.variable = Some(found.name);
                source.field = found.field;
            }
        }
        if !frames.is_empty() {
            source.frame = Some(frames.remove(0));
            source.inlined_at = frames;
        }
        (source != Source::default()).then_some(source)
    }

    pub fn variable(&self, part: VariablePart) -> Option<SourceVariable> {
        let read = || {
            let record = &self.excerpt().text[self.bytes(part.record)];
            self.file.symbols.reader.debug_info().source_variable(record, part, &self.module)
        };
        self.variables
            .borrow_mut()
            .entry((part.record.range().start, part.bytes))
            .or_insert_with(read)
            .clone()
    }

    /// How the source spells what some loads from a variable give.
    pub fn expression(&self, record: Tokens, loads: &[(u64, u64)]) -> Option<String> {
        let record = &self.excerpt().text[self.bytes(record)];
        self.file.symbols.reader.debug_info().source_expression(record, loads, &self.module)
    }

    /// Where an instruction was written, and then the calls that it was inlined at.
    pub fn all_frames(&self, instruction: Tokens) -> Vec<Frame> {
        let text = &self.excerpt().text;
        let frames = self.file.symbols.reader.debug_info().source_frames(
            text,
            self.bytes(instruction),
            &self.module,
        );
        frames.into_iter().map(Frame::of).collect()
    }

    /// Those of [`View::all_frames`] that have a line.
    pub fn frames(&self, instruction: Tokens) -> Vec<Frame> {
        let mut frames = self.all_frames(instruction);
        frames.retain(|frame| frame.line > 0);
        frames
    }
}

/// Of `len` blocks or instructions, how many pass a test that holds up to some place in the text,
/// and not after it.
pub(crate) fn leading_count<I: Id>(len: usize, is_before: impl Fn(I) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        if is_before(I::at(middle)) { low = middle + 1 } else { high = middle }
    }
    low
}
