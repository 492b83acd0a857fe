//! An incremental, query-based analysis database for LLVM IR and Swift SIL.
//!
//! A [`Database`] holds files, and is the one writer. A [`Snapshot`] answers questions about them on
//! any thread. Every fact is a memoized query over one function: it is computed when first asked
//! for, kept within a memory budget, and computed again only if an edit affects it.
//!
//! ```
//! use irdb::{Code, Database, Position, Severity};
//!
//! let mut db = Database::new();
//! let text = "define i32 @f() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";
//! let file = db.add_text("example.ll", text)?;
//! let function = db.snapshot().functions(file)?[0];
//!
//! let findings = db.snapshot().findings(function, Severity::Warning)?;
//! assert_eq!((findings[0].code, findings[0].span.start.line), (Code::UninitRead, 3));
//!
//! let line_3 = Position::new(3, 1);
//! db.edit(file, line_3..line_3, "  store i32 7, ptr %x\n")?;
//! assert!(db.snapshot().findings(function, Severity::Warning)?.is_empty());
//! # Ok::<(), irdb::Error>(())
//! ```
//!
//! A change to the database cancels the snapshots that exist, and waits until they are dropped. Their
//! methods then return [`Error::Cancelled`]. So drop a snapshot before changing the database on the same thread.

#![warn(missing_docs)]

mod batch;
mod budget;
mod database;
mod display;
mod error;
pub mod facts;
mod findings;
mod ids;
mod input;
mod log;
mod navigation;
mod place;
mod queries;
#[cfg(feature = "render")]
pub mod render;
mod report;
mod rewrite;
mod snapshot;
mod store;

pub use batch::Retention;
pub use budget::Statistics;
pub use database::{Change, Database};
pub use error::{Error, Result};
pub use findings::{Code, Finding, Related, Severity};
pub use ids::{FileId, FunctionId, Language};
pub use log::Dump;
pub use navigation::{Explanation, FunctionSpans, Mention, NameKind, Reach};
pub use place::{Frame, Position, Source, Span};
pub use rewrite::{Pass, Refusal, Rewrite, RewriteOptions, RewrittenPart, TextEdit};
pub use snapshot::{Canceller, FunctionInfo, Snapshot};
