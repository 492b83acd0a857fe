//! Why a question could not be answered. What is wrong with the IR itself is a [`crate::Finding`].

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// The result of anything that reads a file or runs a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why irdb could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database changed, or a [`crate::Canceller`] was used. Ask a new snapshot.
    #[error("cancelled")]
    Cancelled,
    /// A file could not be read.
    #[error("{file}: {source}")]
    #[non_exhaustive]
    Read {
        /// The file's name.
        file: String,
        /// What the system said.
        source: io::Error,
    },
    /// Output could not be written.
    #[error("cannot write the output: {0}")]
    Write(#[source] io::Error),
    /// A file on disk no longer holds what was indexed. [`crate::Database::reload`] takes in the new text.
    #[error("{file}: the file changed while it was being analysed")]
    #[non_exhaustive]
    FileChanged {
        /// The file's name.
        file: String,
    },
    /// The file was closed, or the function was edited away.
    #[error("the file or function is no longer in the database")]
    Stale,
    /// The function's errors leave no control-flow graph to compute facts on.
    #[error("the function has errors")]
    Broken,
    /// The request does not apply to this input.
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    /// Leaves a query without memoizing anything. [`catch`] turns it back into an error.
    pub(crate) fn throw(self) -> ! {
        resume_unwind(Box::new(self))
    }
}

pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        match payload.downcast::<Error>() {
            Ok(error) => Err(*error),
            Err(payload) if payload.is::<salsa::Cancelled>() => Err(Error::Cancelled),
            Err(payload) => resume_unwind(payload),
        }
    })
}
