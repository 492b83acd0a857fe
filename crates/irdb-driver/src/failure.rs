//! How a command ends.

use std::io;

/// The end of a command that ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    InputHasErrors,
    /// Some input could not be read.
    Incomplete,
}

/// Why a command could not run.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Irdb(#[from] irdb::Error),
    #[error(transparent)]
    Project(#[from] irdb_project::Error),
    #[error("{0}")]
    Usage(String),
    /// The answer has been given for the rest.
    #[error("the answer leaves out what did not compile")]
    PartlyBuilt,
    /// The same, and each path has been named.
    #[error("the answer leaves out what could not be read")]
    PartlyRead,
}

impl Failure {
    pub fn is_closed_pipe(&self) -> bool {
        let Failure::Irdb(irdb::Error::Write(error)) = self else { return false };
        error.kind() == io::ErrorKind::BrokenPipe
    }
}

/// The library does all the reading, so an error of the binary's own is one of writing.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        irdb::Error::Write(error).into()
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        io::Error::from(error).into()
    }
}

/// `None` if the function's errors leave no facts to compute, which stops no command.
pub fn unless_broken<T>(result: irdb::Result<T>) -> irdb::Result<Option<T>> {
    match result {
        Ok(answer) => Ok(Some(answer)),
        Err(irdb::Error::Broken) => Ok(None),
        Err(error) => Err(error),
    }
}
