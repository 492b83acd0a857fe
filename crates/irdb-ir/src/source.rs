//! What debug information says about the program that the IR came from.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A place in the source program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFrame {
    pub file: String,
    /// From 1; 0 where the compiler gave no line.
    pub line: u32,
    pub column: u32,
    pub function: Option<String>,
    /// The directory that a relative `file` starts from.
    pub directory: Option<String>,
}

/// A variable of the source program, or a part of one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceVariable {
    pub name: String,
    /// A path such as `header.flags[2]`.
    pub field: Option<String>,
}

/// A source file that a module's debug information lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedSource {
    pub file: SourceFile,
    pub checksum: Option<SourceChecksum>,
}

/// A hash of a source file's bytes, as the compiler read them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceChecksum {
    pub algorithm: HashAlgorithm,
    /// In lower case.
    pub hex: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HashAlgorithm {
    Md5,
    Sha1,
    Sha256,
}

/// The path that debug information gives in two parts. It is relative if both are.
pub fn source_path(directory: Option<&str>, name: &str) -> PathBuf {
    Path::new(directory.unwrap_or("")).join(name)
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFile {
    pub name: String,
    /// The directory that a relative name starts from.
    pub directory: Option<String>,
}

impl SourceFile {
    pub fn path(&self) -> PathBuf {
        source_path(self.directory.as_deref(), &self.name)
    }
}
