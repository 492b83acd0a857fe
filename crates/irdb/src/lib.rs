//! An incremental, query-based analysis database for LLVM IR and Swift SIL.
//!
//! A [`Database`] holds files, and is the one writer. [`Database::read`] gives a [`Reader`], which has
//! every method of [`Snapshot`]. Every fact is a memoized query over one function: it is computed when
//! first asked for, kept within a memory budget, and computed again only if an edit affects it.
//!
//! ```
//! use irdb::{Code, Database, Position, Severity};
//!
//! let mut db = Database::new();
//! let text = "define i32 @f() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";
//! let file = db.add_text("example.ll", text)?;
//! let function = db.read().functions(file)?[0];
//!
//! let findings = db.read().findings(function, Severity::Warning)?;
//! assert_eq!((findings[0].code, findings[0].span.start.line), (Code::UninitRead, 3));
//!
//! let line_3 = Position::new(3, 1);
//! db.edit(file, line_3..line_3, "  store i32 7, ptr %x\n")?;
//! assert!(db.read().findings(function, Severity::Warning)?.is_empty());
//! # Ok::<(), irdb::Error>(())
//! ```
//!
//! | to | start from |
//! |---|---|
//! | walk a function's blocks, instructions and values | [`Snapshot::inspect`] |
//! | see what memory an instruction touches, and what may alias it | [`MemoryLocation`] |
//! | read globals, and find their writers | [`Snapshot::inspect_module`] |
//! | solve a dataflow problem | [`Dataflow`] |
//! | get a whole function's facts as plain data | [`facts`] |
//! | memoize a fact of your own | [`Query`] |
//! | follow calls with it, through recursion | [`Summary`] |
//! | add findings of your own | [`Lint`] |
//! | apply `irdb.toml`, comments and a baseline to findings | [`settings`] |
//! | read another IR | [`Database::add_dialect`] |
//! | say what a function does | [`Model`] |
//! | change the code | [`Edits`], [`Snapshot::rewrite`] |
//! | learn why something escapes or stays | [`Reason`] |
//! | make several files one program | [`Database::link`] |
//! | rank a program's costs at the user's own lines | [`ranking`] |
//! | run over a whole file in parallel | [`Database::sweep`] |
//!
//! irdb ends a cancelled or failed request by unwinding, so it needs `panic = "unwind"`, the
//! default.

#![warn(missing_docs)]

mod calls;
mod check;
mod database;
mod edits;
mod engine;
mod error;
pub mod facts;
mod findings;
mod handles;
mod heap_size;
mod lints;
mod navigation;
mod ownership;
mod queries;
mod query;
pub mod ranking;
mod reasons;
#[cfg(feature = "render")]
pub mod render;
mod rewrite;
#[cfg(feature = "settings")]
pub mod settings;
mod snapshot;
mod sources;
mod summaries;
mod summary;
mod targets;
mod view;
mod workers;

pub use database::{Cache, Change, Database, IndexedFile, Indexer, Model, Statistics};
pub use edits::{Edits, Replacement};
pub use engine::Retention;
pub use findings::{Code, Finding, Findings, Help, Related, Rule, Severity};
pub use handles::{
    Attribute, AttributeTarget, Base, Block, BlockKey, Callee, Comparison, Constant, Dataflow,
    Direction, Function, Global, Initializer, Instruction, InstructionKey, InstructionKind,
    Linkage, LocalAccess, MemoryLocation, Metadata, Module, Operand, Solution, StructField, Type,
    TypeKind, Value, ValueKey,
};
pub use heap_size::HeapSize;
pub use irdb_ir as dialect;
pub use irdb_store::{
    AddedDialect, Dump, Error, FileId, Frame, FunctionId, FunctionInfo, Language, Position, Result,
    Source, Span, StagedFile,
};
pub use lints::{Lint, Place, Remark, Report};
pub use navigation::{Explanation, FunctionSpans, Mention, NameKind, Origin, Reach, SourceLine};
pub use query::Query;
pub use reasons::{Reason, ReasonKind};
pub use rewrite::{Pass, Refusal, Rewrite, RewriteOptions, RewrittenPart, TextEdit};
pub use snapshot::{Canceller, Reader, Snapshot};
pub use sources::{Checksum, SourceFile};
pub use summary::{Callees, Cycle, CycleCallee, Summary};

/// Compiles the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/programs.md")]
struct Manual;
