//! Catches the errors that end a query by unwinding.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use irdb_store::{Error, Result};

/// As [`irdb_store::catch`], for work that salsa may cancel.
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let cancellable = || salsa::Cancelled::catch(AssertUnwindSafe(work));
    irdb_store::catch(|| cancellable().unwrap_or(Err(Error::Cancelled)))
}

/// The errors that follow from the IR alone, and so can be memoized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Failure {
    Broken,
    Cycle,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        match failure {
            Failure::Broken => Error::Broken,
            Failure::Cycle => Error::Cycle,
        }
    }
}

/// Runs a user's code inside a rule. What it read before it failed stays recorded.
pub(crate) fn catch_failure<T>(work: impl FnOnce() -> T) -> Result<T, Failure> {
    let payload = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(output) => return Ok(output),
        Err(payload) => payload,
    };
    match payload.downcast_ref::<Error>() {
        Some(Error::Broken) => Err(Failure::Broken),
        Some(Error::Cycle) => Err(Failure::Cycle),
        _ => resume_unwind(payload),
    }
}
