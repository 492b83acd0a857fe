//! Temporary files. They have no name, so no way of ending the process leaves one behind.

use std::fs::File;
use std::io;

use crate::{Error, Result};

pub fn file() -> Result<File> {
    tempfile::tempfile().map_err(failed)
}

/// For a failure to make or fill a temporary file, which is no fault of the input.
pub fn failed(source: io::Error) -> Error {
    Error::Temporary { folder: tempfile::env::temp_dir(), source }
}
