//! A reader's handle on the database: its files and functions.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use salsa::Database as _;

use crate::error::catch;
use crate::ids::SegmentKey;
use crate::queries::Db;
use crate::report::View;
use crate::store::Excerpt;
use crate::{FileId, FunctionId, Language, Position, Result};

/// Answers questions about the files as they were when it was taken.
///
/// Clone it to ask from several threads. It holds up every change to the [`crate::Database`] until it is dropped.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) db: Db,
    /// Questions about one function tend to come together, and it may be large.
    last_read: RefCell<Option<Arc<Excerpt>>>,
}

/// Cancels the question that one [`Snapshot`] is answering, from another thread.
#[derive(Clone)]
pub struct Canceller(salsa::CancellationToken);

impl Canceller {
    /// Makes the running question, or else the next one, return [`crate::Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// What the index knows of a function, without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// The symbol, without sigil, quotes or escapes.
    pub name: String,
    /// The demangled name, or else the symbol.
    pub demangled: String,
}

impl Snapshot {
    pub(crate) fn new(db: Db) -> Self {
        Snapshot { db, last_read: RefCell::default() }
    }

    pub(crate) fn excerpt(&self, file: FileId, segment: SegmentKey) -> Result<Arc<Excerpt>> {
        let mut last = self.last_read.borrow_mut();
        if let Some(excerpt) = last.as_ref().filter(|excerpt| excerpt.of == (file, segment)) {
            return Ok(Arc::clone(excerpt));
        }
        Ok(Arc::clone(last.insert(Arc::new(Excerpt::new(
            file,
            self.db.world.store.file(file)?,
            segment,
        )?))))
    }

    /// The segment that holds a position, and the offset in it.
    pub(crate) fn locate(
        &self,
        file: FileId,
        position: Position,
    ) -> Result<Option<(Arc<Excerpt>, usize)>> {
        let Some(segment) = self.db.world.store.file(file)?.segment_at(position) else {
            return Ok(None);
        };
        let excerpt = self.excerpt(file, segment)?;
        let offset = excerpt.offset(position);
        Ok(Some((excerpt, offset)))
    }

    /// Runs a question about one function, and turns cancellation and failed reads into errors.
    pub(crate) fn ask<T>(
        &self,
        function: FunctionId,
        question: impl FnOnce(&View<'_>) -> Result<T>,
    ) -> Result<T> {
        catch(|| {
            self.db.attach(|db| {
                db.unwind_if_revision_cancelled();
                question(&View::new(self, function)?)
            })
        })
    }

    /// A way to cancel this snapshot's questions. Clones have their own.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.db.cancellation_token())
    }

    /// The path or name that a file was added under.
    pub fn file_name(&self, file: FileId) -> Result<&str> {
        Ok(&self.db.world.store.file(file)?.name)
    }

    /// The IR that a file is read as.
    pub fn language(&self, file: FileId) -> Result<Language> {
        Ok(self.db.world.store.file(file)?.language)
    }

    /// The text between two positions. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self, file: FileId, range: Range<Position>) -> Result<String> {
        let index = self.db.world.store.file(file)?;
        let (Some((first, from)), Some((last, to))) =
            (self.locate(file, range.start)?, self.locate(file, range.end.max(range.start))?)
        else {
            return Ok(String::new());
        };
        let bytes = if first.of == last.of {
            first.text[from..to.max(from)].to_vec()
        } else {
            let between = index.segments[first.of.1].index + 1..index.segments[last.of.1].index;
            [&first.text[from..], &index.read_all(between)?, &last.text[..to]].concat()
        };
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// One line, without its line ending.
    pub fn line(&self, file: FileId, line: u32) -> Result<String> {
        self.text(file, Position::new(line, 1)..Position::new(line, u32::MAX))
    }

    /// The functions that a file defines, in file order.
    pub fn functions(&self, file: FileId) -> Result<Vec<FunctionId>> {
        Ok(self
            .db
            .world
            .store
            .file(file)?
            .functions()
            .map(|(segment, _)| FunctionId { file, segment })
            .collect())
    }

    /// The functions with exactly this symbol or, failing that, with `pattern` in their demangled name.
    pub fn find_functions(&self, file: FileId, pattern: &str) -> Result<Vec<FunctionId>> {
        let index = self.db.world.store.file(file)?;
        let mut found: Vec<_> =
            index.functions().filter(|(_, segment)| segment.function_name() == pattern).collect();
        if found.is_empty() {
            let all: Vec<_> = index.functions().collect();
            let matches = |segment: &crate::store::Segment| {
                segment
                    .function()
                    .is_some_and(|symbol| index.readable_name(symbol).contains(pattern))
            };
            found = all.into_par_iter().filter(|(_, segment)| matches(segment)).collect();
        }
        Ok(found.into_iter().map(|(segment, _)| FunctionId { file, segment }).collect())
    }

    /// The function whose text, with the comments above it, holds a position.
    pub fn function_at(&self, file: FileId, position: Position) -> Result<Option<FunctionId>> {
        let index = self.db.world.store.file(file)?;
        let segment =
            index.segment_at(position).filter(|&key| index.segments[key].piece.function.is_some());
        Ok(segment.map(|segment| FunctionId { file, segment }))
    }

    /// A function's names.
    pub fn function_info(&self, function: FunctionId) -> Result<FunctionInfo> {
        let (file, segment) = self.db.world.store.function(function)?;
        let demangled =
            segment.function().map_or(String::new(), |symbol| file.readable_name(symbol));
        Ok(FunctionInfo { name: segment.function_name().into(), demangled })
    }

    /// Where a function's text starts, with the comments above it.
    ///
    /// Edits elsewhere move all of a function's positions by as many lines as they move this one.
    pub fn function_start(&self, function: FunctionId) -> Result<Position> {
        let (file, segment) = self.db.world.store.function(function)?;
        Ok(file.start_of(segment.index))
    }
}
