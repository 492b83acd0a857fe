//! The IRs that irdb reads.

use std::fmt;
use std::str::FromStr;

use irdb_ir::Dialect;
use serde::{Deserialize, Serialize};

use crate::Error;

/// An IR that irdb reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Language {
    /// Textual LLVM IR.
    Llvm,
    /// Swift SIL.
    Sil,
}

impl Language {
    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Language::Llvm => &irdb_llvm::Llvm,
            Language::Sil => &irdb_sil::Sil,
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Language::Llvm => "LLVM IR",
            Language::Sil => "SIL",
        })
    }
}

/// Takes `llvm` and `sil`, and what [`fmt::Display`] gives.
impl FromStr for Language {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        crate::words::parse(text.to_lowercase().trim_end_matches(" ir"))
    }
}
