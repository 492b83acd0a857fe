//! Errors, warnings and notes about the IR.

mod code;
mod help;

use std::fmt;

pub use code::{Code, Rule};
pub use help::Help;
use serde::{Deserialize, Serialize};

use crate::{Source, Span};
use irdb_store::spelled_as_in_json;

/// How much a finding matters. Errors order first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The IR is not valid.
    Error,
    /// The program is very likely wrong.
    Warning,
    /// Worth a look.
    Note,
}

spelled_as_in_json!(Severity);

/// What [`crate::Snapshot::check`] says of one function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Findings {
    /// In text order.
    pub findings: Vec<Finding>,
    /// Whether some of its paths were not followed, so that it may have more memory errors.
    pub gave_up: bool,
}

/// Something wrong or doubtful, with its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// Where it is in the IR.
    #[serde(flatten)]
    pub span: Span,
    /// Its kind.
    pub code: Code,
    /// At least `code.severity()`, unless a project's settings say otherwise.
    pub severity: Severity,
    /// What is wrong, under the input's own names.
    pub message: String,
    /// Other places that explain it.
    pub related: Vec<Related>,
    /// If `related` is a path, in the order in which it runs: how many of its steps come before
    /// the finding's own place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steps_before: Option<usize>,
    /// Where it is in the source program, given debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

impl Finding {
    pub(crate) fn new(code: Code, span: Span, message: String) -> Self {
        Finding {
            span,
            code,
            severity: code.severity(),
            message,
            related: Vec::new(),
            steps_before: None,
            source: None,
        }
    }
}

/// A place that explains a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Related {
    /// Where it is in the IR.
    #[serde(flatten)]
    pub span: Span,
    /// What happens there.
    pub message: String,
    /// The name of its file, if that is not the finding's. See [`crate::Snapshot::file_named`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// For a branch on a path, the start of the block that it goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goes_to: Option<Span>,
}

impl Related {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Related { span, message: message.into(), file: None, goes_to: None }
    }
}

/// One line, such as ``42:3: warning[uninit-read]: this reads `%x` before ..``. The `render` module has more.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}[{}]: {}", self.span.start, self.severity, self.code, self.message)
    }
}
