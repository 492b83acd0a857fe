//! The IRs that irdb reads.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use irdb_ir::{Dialect, Emitter};
use serde::{Deserialize, Serialize, Serializer};

use crate::Error;

/// An IR that irdb reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Textual LLVM IR.
    Llvm,
    /// Swift SIL.
    Sil,
    /// One that `Database::add_dialect` was given.
    #[serde(skip)]
    Added(AddedDialect),
}

/// A dialect from another crate. Two are equal if their names are.
#[derive(Clone, Copy)]
pub struct AddedDialect(#[doc(hidden)] pub &'static dyn Dialect);

impl Language {
    /// One word in lower case, such as `llvm`.
    pub fn name(self) -> &'static str {
        self.dialect().description().name
    }

    /// How the names of its files end, without the dot.
    pub fn extension(self) -> &'static str {
        self.dialect().description().extension
    }

    /// What starts a comment.
    pub fn comment_marker(self) -> &'static str {
        self.dialect().description().comment_marker
    }

    /// How to get it from a source file, if its compiler works call by call.
    pub fn emitter(self) -> Option<&'static dyn Emitter> {
        self.dialect().emitter()
    }

    #[doc(hidden)]
    pub fn dialect(self) -> &'static dyn Dialect {
        match self {
            Language::Llvm => &irdb_llvm::Llvm,
            Language::Sil => &irdb_sil::Sil,
            Language::Added(AddedDialect(dialect)) => dialect,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.dialect().description().title)
    }
}

/// Takes `llvm` and `sil`, and what [`fmt::Display`] gives.
impl FromStr for Language {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        crate::words::parse_word(text.to_lowercase().trim_end_matches(" ir"))
    }
}

impl Serialize for Language {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let index = match self {
            Language::Llvm => 0,
            Language::Sil => 1,
            Language::Added(_) => 2,
        };
        serializer.serialize_unit_variant("Language", index, self.name())
    }
}

impl fmt::Debug for AddedDialect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.description().name)
    }
}

impl PartialEq for AddedDialect {
    fn eq(&self, other: &Self) -> bool {
        self.0.description().name == other.0.description().name
    }
}

impl Eq for AddedDialect {}

impl Hash for AddedDialect {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.description().name.hash(hasher);
    }
}
