//! A finding and its steps in terms of the source program, where the IR's names mean nothing.

use irdb_ir::{BlockId, Id};

use crate::view::{View, leading_count};
use crate::{
    Block, Code, Error, FileId, Finding, Frame, Instruction, Position, Related, Result, Snapshot,
};

/// One of a finding's related places, in the source program. [`Snapshot::source_step`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceStep {
    /// The file of IR that it is in.
    pub file: FileId,
    /// Where it was written, followed by the calls that it was inlined at. All have a line.
    pub frames: Vec<Frame>,
    message: String,
    target: Option<Target>,
}

/// The block that a branch goes to.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Target {
    /// As a message names it.
    quoted: String,
    /// Its first place in the branch's own source file.
    frame: Frame,
}

impl SourceStep {
    /// What happens there. Where a branch goes is given as a line, or as a column of its own line.
    pub fn message(&self) -> String {
        self.message_at(self.frames.first(), |frame| frame.column)
    }

    /// The same, for a step that is shown at one of its frames, with columns counted by `column_of`.
    pub(super) fn message_at(
        &self,
        shown: Option<&Frame>,
        column_of: impl FnOnce(&Frame) -> u32,
    ) -> String {
        let (Some(Target { quoted, frame: to }), Some(shown)) = (&self.target, shown) else {
            return self.message.clone();
        };
        let place = if to.path() != shown.path() {
            format!("{}:{}", to.file, to.line)
        } else if to.line == shown.line && to.column > 0 {
            format!("column {}", column_of(to))
        } else {
            format!("line {}", to.line)
        };
        self.message.replace(quoted, &place)
    }
}

impl Snapshot {
    /// A related place of a finding in `file`, as seen from the source.
    pub fn source_step(&self, file: FileId, related: &Related) -> Result<SourceStep> {
        let file = match &related.file {
            Some(name) => self.file_named_from(file, name)?,
            None => file,
        };
        let message = related.message.clone();
        let mut step = SourceStep { file, frames: Vec::new(), message, target: None };
        let Some(function) = self.function_at(file, related.span.start)? else { return Ok(step) };
        let placed = self.ask(function, |view| {
            step.frames = frames_at(view, related.span.start)?;
            if let (Some(block), Some(branch)) = (related.goes_to, step.frames.first()) {
                step.target = target_at(view, block.start, branch)?;
            }
            Ok(())
        });
        match placed {
            Ok(()) | Err(Error::Broken) => Ok(step),
            Err(error) => Err(error),
        }
    }

    /// One path may be open in two programs, so a file's own comes first.
    fn file_named_from(&self, home: FileId, name: &str) -> Result<FileId> {
        for &linked in self.linked_files(home)? {
            if self.file_name(linked)? == name {
                return Ok(linked);
            }
        }
        self.file_named(name).ok_or(Error::Stale)
    }
}

fn frames_at(view: &View<'_>, position: Position) -> Result<Vec<Frame>> {
    let body = view.body()?;
    let Some(inst) = view.instruction_at(body, position) else {
        return Ok(view.frames(body.header));
    };
    let mut frames = view.frames(body[inst].tokens);
    // A stack slot has no line of its own, so it takes that of its variable.
    if frames.is_empty()
        && let Some(result) = Instruction::new(view.handle(), inst).result()
        && let Some(source) = result.source()
    {
        frames.extend(source.frame.into_iter().chain(source.inlined_at));
        frames.retain(|frame| frame.line > 0);
    }
    Ok(frames)
}

fn target_at(view: &View<'_>, start: Position, branch: &Frame) -> Result<Option<Target>> {
    let body = view.body()?;
    let earlier =
        leading_count(body.blocks.len(), |block| view.span(body.block_tokens(block)).start < start);
    if earlier == body.blocks.len() {
        return Ok(None);
    }
    let block = BlockId::at(earlier);
    let instructions = Block::new(view.handle(), block).instructions();
    let mut frames = instructions.flat_map(|inst| view.frames(inst.data().tokens));
    let frame = frames.find(|frame| frame.path() == branch.path());
    Ok(frame.map(|frame| Target { quoted: body.quote_block(block), frame }))
}

impl Finding {
    /// The message, with the variable's name for its stack slot's, where it names no other value.
    pub fn source_message(&self) -> String {
        if !matches!(self.code, Code::Lint(_))
            && let Some(variable) = self.source.as_ref().and_then(|source| source.variable.as_ref())
            && let Some((before, rest)) = self.message.split_once("`%")
            && let Some((slot, after)) = rest.split_once('`')
            && !slot.contains(' ')
            && !after.contains("`%")
        {
            return format!("{before}`{variable}`{after}");
        }
        self.message.clone()
    }
}
