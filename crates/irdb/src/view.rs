//! Turns the token numbers that results hold into text, positions and places in the source.

use std::cell::OnceCell;
use std::sync::Arc;

use irdb_ir::{Body, FunctionText, InstId, SourceMap, Tokens, VariablePart};

use crate::queries::{self, Db, FunctionInput};
use crate::store::{Excerpt, File, ModuleView, Segment};
use crate::{Error, Frame, Function, FunctionId, Position, Result, Source, Span};

/// One function, for the length of one question. Its text is read only if a place is needed.
pub(crate) struct View<'a> {
    pub db: &'a Db,
    pub id: FunctionId,
    pub function: FunctionInput,
    pub file: &'a File,
    pub segment: &'a Segment,
    pub module: ModuleView<'a>,
    text: OnceCell<(Arc<Excerpt>, &'a SourceMap)>,
}

impl<'a> View<'a> {
    pub fn of(function: Function<'a>) -> Self {
        let db = function.db;
        let (file, segment) = db.source(function.input);
        View {
            db,
            id: function.id(),
            function: function.input,
            file,
            segment,
            module: file.module(),
            text: OnceCell::new(),
        }
    }

    pub fn handle(&self) -> Function<'a> {
        Function::new(self.db, self.function)
    }

    /// The body, if facts can be computed on it.
    pub fn body(&self) -> Result<&'a Body> {
        let body = queries::body(self.db, self.function);
        if queries::has_graph(body) { Ok(body) } else { Err(Error::Broken) }
    }

    fn loaded(&self) -> &(Arc<Excerpt>, &'a SourceMap) {
        self.text.get_or_init(|| {
            let excerpt = self.db.excerpt(self.id.file, self.id.segment);
            (
                excerpt.unwrap_or_else(|error| error.throw()),
                queries::source_map(self.db, self.function),
            )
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
    pub fn instruction_at(&self, body: &Body, position: Position) -> Option<InstId> {
        let (excerpt, map) = self.loaded();
        let offset = excerpt.offset(position);
        let holds = |&inst: &InstId| map.bytes(body[inst].tokens).contains(&offset);
        let is_on_line = |&inst: &InstId| self.line(body[inst].tokens) == position.line;
        body.inst_ids().find(holds).or_else(|| body.inst_ids().find(is_on_line))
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
            if let Some(found) =
                self.file.symbols.reader.source_variable(self.text(), part, &self.module)
            {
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

    /// Where an instruction was written, and then the calls that it was inlined at.
    pub fn all_frames(&self, instruction: Tokens) -> Vec<Frame> {
        let frames = self.file.symbols.reader.source_frames(self.text(), instruction, &self.module);
        frames.into_iter().map(Frame::of).collect()
    }

    /// Those of [`View::all_frames`] that have a line.
    pub fn frames(&self, instruction: Tokens) -> Vec<Frame> {
        let mut frames = self.all_frames(instruction);
        frames.retain(|frame| frame.line > 0);
        frames
    }
}
