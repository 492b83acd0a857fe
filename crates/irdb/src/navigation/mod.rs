//! Names in the text: where they are defined and used, and what is known about the place that they
//! stand in.

mod explain;
mod find;
mod functions;
mod locals;
mod origins;
mod references;
mod rename;
mod sources;
mod spelling;

pub use explain::Explanation;
pub use functions::FunctionSpans;
use irdb_store::spelled_as_in_json;
pub use origins::{Origin, SourceLine};
use serde::{Deserialize, Serialize};

use crate::Span;

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NameKind {
    /// A parameter or an instruction's result.
    Value,
    /// A basic block.
    Block,
    /// A function, defined or declared.
    Function,
    /// A global variable, or a global that the file lacks.
    Global,
    /// A named type.
    Type,
    /// A metadata node or debug scope.
    Metadata,
    /// An attribute group.
    AttributeGroup,
}

/// One mention of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mention {
    /// With its sigil and quotes.
    pub span: Span,
    /// What it names.
    pub kind: NameKind,
    /// Whether this is where it is defined.
    pub is_definition: bool,
}

/// How far to look for mentions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reach {
    /// The function, or the few declarations, around the position.
    Nearby,
    /// The whole file.
    File,
}

spelled_as_in_json!(NameKind, Reach);
