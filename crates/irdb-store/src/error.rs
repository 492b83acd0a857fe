//! Why a request could not be answered. What is wrong with the IR itself is a `Finding`.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;

/// The result of anything that reads a file or runs a query.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why irdb could not do what was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The database changed, or a `Canceller` was used. Ask a new snapshot.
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
    /// A temporary file could not be made or filled.
    #[error("cannot write a temporary file in {}: {source}; set TMPDIR to another folder", folder.display())]
    #[non_exhaustive]
    Temporary {
        /// Where temporary files go.
        folder: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file on disk no longer holds what was indexed. `Database::reload` takes in the new text.
    #[error("{file}: the file changed while it was being analysed")]
    #[non_exhaustive]
    FileChanged {
        /// The file's name.
        file: String,
    },
    /// The file was closed, the function was edited away, or the id is from another database.
    #[error("the file or function is no longer in the database")]
    Stale,
    /// The function's errors leave no control-flow graph to compute facts on.
    #[error("the function has errors")]
    Broken,
    /// A `Query` needs its own result, or that of one which does; or a `Summary` has no fixpoint.
    #[error("the query depends on a cycle of queries")]
    Cycle,
    /// A batch of `Edits` would break the file, and none of it was applied.
    #[error("cannot apply the edits: {0}")]
    InvalidEdit(String),
    /// The request does not apply to this input.
    #[error("{0}")]
    Unsupported(String),
}

impl Error {
    #[doc(hidden)]
    pub fn reading(file: &str) -> impl Fn(io::Error) -> Error + Copy {
        move |source| Error::Read { file: file.into(), source }
    }

    /// Leaves a query without memoizing anything. [`catch`] turns it back into an error.
    #[doc(hidden)]
    pub fn throw(self) -> ! {
        resume_unwind(Box::new(self))
    }
}

/// Turns what [`Error::throw`] threw back into an error.
pub fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let payload = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => return result,
        Err(payload) => payload,
    };
    match payload.downcast::<Error>() {
        Ok(error) => Err(*error),
        Err(payload) => resume_unwind(payload),
    }
}
