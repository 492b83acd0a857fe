//! A reader's handle on the database: its files and functions.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use irdb_store::{Excerpt, Segment, SegmentKey};
use salsa::Database as _;

use crate::engine::{Rule, unwind_if_thread_is_cancelled};
use crate::error::catch;
use crate::queries::Db;
use crate::view::View;
use crate::{
    Dump, FileId, Function, FunctionId, FunctionInfo, Language, Module, Position, Result, Span,
};

/// Answers requests about the files as they were when it was taken, on any thread.
///
/// It holds up every change to the [`Database`](crate::Database) until it is dropped, so a thread that keeps one and
/// then edits waits for itself. A [`Reader`] has the same methods, and rules that out.
#[derive(Clone)]
pub struct Snapshot {
    pub(crate) db: Db,
}

/// A [`Snapshot`] that borrows its database, from [`Database::read`](crate::Database::read).
///
/// To change the database while one exists is an error at compile time:
///
/// ```compile_fail,E0502
/// # fn run(db: &mut irdb::Database, file: irdb::FileId) -> irdb::Result<()> {
/// for function in db.read().functions(file)? {
///     db.set_text(file, "")?;
/// }
/// # Ok(()) }
/// ```
///
/// Take the list first, so that the reader is gone:
///
/// ```
/// # fn run(db: &mut irdb::Database, file: irdb::FileId) -> irdb::Result<()> {
/// let functions = db.read().functions(file)?;
/// for function in functions {
///     db.set_text(file, "")?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Reader<'db> {
    snapshot: Snapshot,
    borrowed: PhantomData<&'db mut ()>,
}

impl Reader<'_> {
    pub(crate) fn new(snapshot: Snapshot) -> Self {
        Reader { snapshot, borrowed: PhantomData }
    }
}

impl Deref for Reader<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

/// Without this, the borrow would end at the reader's last use, while its snapshot is still alive.
impl Drop for Reader<'_> {
    fn drop(&mut self) {}
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Snapshot").field("files", &self.files()).finish_non_exhaustive()
    }
}

/// Cancels the request that one [`Snapshot`] is answering, from another thread.
#[derive(Clone, Debug)]
pub struct Canceller(salsa::CancellationToken);

impl Canceller {
    /// Makes the running request, or else the next one, return [`crate::Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

impl Snapshot {
    pub(crate) fn new(db: Db) -> Self {
        irdb_ir::cancellation::set_check(unwind_if_thread_is_cancelled);
        Snapshot { db }
    }

    pub(crate) fn excerpt(&self, file: FileId, segment: SegmentKey) -> Result<Arc<Excerpt>> {
        self.db.excerpt(file, segment)
    }

    pub(crate) fn span_in(
        &self,
        file: FileId,
        segment: SegmentKey,
        bytes: &Range<u32>,
    ) -> Result<Span> {
        Ok(self.excerpt(file, segment)?.span(bytes.start as usize..bytes.end as usize))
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

    /// Runs a request about one function, and turns cancellation and failed reads into errors.
    pub(crate) fn ask<T>(
        &self,
        function: FunctionId,
        question: impl FnOnce(&View<'_>) -> Result<T>,
    ) -> Result<T> {
        self.inspect(function, |function| question(&View::of(function)))?
    }

    /// Runs a request that is not about one function, so that its loops see a cancellation.
    pub(crate) fn cancellable<T>(&self, question: impl FnOnce() -> Result<T>) -> Result<T> {
        catch(|| {
            salsa::attach_allow_change(&self.db, || {
                self.db.cancellation.unwind_if_cancelled();
                question()
            })
        })
    }

    /// A rule's result for a function, without a handle on it.
    pub(crate) fn evaluate<R: Rule<Subject = FunctionId>>(
        &self,
        rule: &R,
        function: FunctionId,
    ) -> Result<Arc<R::Value>> {
        self.cancellable(|| {
            self.db.world.store.function(function)?;
            Ok(self.db.evaluate(rule, function))
        })
    }

    /// Calls `walk` with a handle on a function, from which all its code and facts can be reached.
    ///
    /// Handles cannot leave the closure; their keys can. If the walk meets a function without a
    /// control-flow graph, or is cancelled, it ends there and this returns the error.
    ///
    /// ```
    /// let mut db = irdb::Database::new();
    /// let file = db.add_text("example.ll", "define i8 @f(i8 %n) { %m = mul i8 %n, 3 ret i8 %m }")?;
    /// let id = db.read().functions(file)?[0];
    /// let opcodes = db.read().inspect(id, |function| {
    ///     Vec::from_iter(function.instructions().map(|inst| inst.opcode().to_owned()))
    /// })?;
    /// assert_eq!(opcodes, ["mul", "ret"]);
    /// # Ok::<(), irdb::Error>(())
    /// ```
    pub fn inspect<T>(
        &self,
        function: FunctionId,
        walk: impl FnOnce(Function<'_>) -> T,
    ) -> Result<T> {
        self.db.focus.set(Some(function));
        self.cancellable(|| Ok(walk(Function::new(&self.db, self.db.function(function)?))))
    }

    /// The same as [`Snapshot::inspect`], with a handle on a whole file.
    pub fn inspect_module<T>(&self, file: FileId, walk: impl FnOnce(Module<'_>) -> T) -> Result<T> {
        self.db.world.store.file(file)?;
        self.cancellable(|| Ok(walk(Module { db: &self.db, file })))
    }

    /// A way to cancel this snapshot's requests. Clones have their own.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.db.cancellation_token())
    }

    /// The files, in the order in which they were added.
    pub fn files(&self) -> Vec<FileId> {
        let mut files: Vec<_> = self.db.world.store.files.keys().copied().collect();
        files.sort_unstable();
        files
    }

    /// The path or name that a file was added under.
    pub fn file_name(&self, file: FileId) -> Result<&str> {
        Ok(&self.db.world.store.entry(file)?.name)
    }

    /// The first file that was added under this path or name.
    pub fn file_named(&self, name: &str) -> Option<FileId> {
        let files = self.db.world.store.files.iter();
        files.filter(|(_, file)| file.name == name).map(|(&id, _)| id).min()
    }

    /// Whether a file of LLVM IR shows signs of an optimizer, which may have erased its bugs.
    pub fn is_optimized(&self, file: FileId) -> Result<bool> {
        Ok(self.db.world.store.entry(file)?.overview().is_optimized)
    }

    /// The IR that a file is read as.
    pub fn language(&self, file: FileId) -> Result<Language> {
        Ok(self.db.world.store.entry(file)?.language)
    }

    /// The text between two positions. Bytes that are not UTF-8 become U+FFFD.
    pub fn text(&self, file: FileId, range: Range<Position>) -> Result<String> {
        let index = self.db.world.store.file(file)?;
        let start = self.locate(file, range.start)?;
        let end = self.locate(file, range.end.max(range.start))?;
        let (Some((first, from)), Some((last, to))) = (start, end) else {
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
        let index = self.db.world.store.unpinned(file)?;
        Ok(index.functions().map(|(segment, _)| FunctionId { file, segment }).collect())
    }

    /// How many those are. With a [cache](crate::Database::set_cache), this reads nothing back.
    pub fn function_count(&self, file: FileId) -> Result<usize> {
        Ok(self.db.world.store.entry(file)?.function_count())
    }

    /// The function with exactly this symbol, given without sigil or quotes. In a log, that is its last dump.
    pub fn function_named(&self, file: FileId, name: &str) -> Result<Option<FunctionId>> {
        let segment = self.db.world.store.file(file)?.function_named(name);
        Ok(segment.map(|segment| FunctionId { file, segment }))
    }

    /// The functions with exactly this symbol or, failing that, with `pattern` in their demangled name.
    pub fn find_functions(&self, file: FileId, pattern: &str) -> Result<Vec<FunctionId>> {
        let index = self.db.world.store.file(file)?;
        let all: Vec<_> = index.functions().collect();
        let mut found: Vec<_> =
            all.iter().filter(|(_, segment)| segment.function_name() == pattern).collect();
        if found.is_empty() {
            let matches = |(_, segment): &(SegmentKey, &Segment)| {
                let name = segment.function().map(|symbol| index.readable_name(symbol));
                Ok(name.is_some_and(|name| name.contains(pattern)))
            };
            let verdicts = self.with_workers(|workers| workers.map(&all, matches))?;
            found = all.iter().zip(verdicts).filter(|&(_, fits)| fits).map(|(it, _)| it).collect();
        }
        Ok(found.into_iter().map(|&(segment, _)| FunctionId { file, segment }).collect())
    }

    /// The function whose text, with the comments above it, holds a position.
    pub fn function_at(&self, file: FileId, position: Position) -> Result<Option<FunctionId>> {
        let index = self.db.world.store.file(file)?;
        let segment =
            index.segment_at(position).filter(|&key| index.segments[key].piece.function.is_some());
        Ok(segment.map(|segment| FunctionId { file, segment }))
    }

    /// The dumps in a pass log or crash log, in order; `None` for a module. No function is lowered.
    ///
    /// A log that holds no function, only diffs, or the mixed output of several threads is
    /// [`crate::Error::Unsupported`], with a message that says how to make a better one.
    pub fn dumps(&self, file: FileId) -> Result<Option<Vec<Dump>>> {
        self.db.world.store.dumps(file)
    }

    /// A function's names.
    pub fn function_info(&self, function: FunctionId) -> Result<FunctionInfo> {
        if let Some(last) = &*self.db.last_checked.borrow()
            && last.function == function
        {
            return Ok(last.info.clone());
        }
        let (file, segment) = self.db.world.store.function(function)?;
        Ok(FunctionInfo::of(file, segment))
    }

    /// Where a function's text starts, with the comments above it.
    ///
    /// Edits elsewhere move all of a function's positions by as many lines as they move this one.
    pub fn function_start(&self, function: FunctionId) -> Result<Position> {
        let (file, segment) = self.db.world.store.function(function)?;
        Ok(file.start_of(segment.index))
    }
}
