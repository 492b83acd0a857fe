//! Errors, warnings and notes about the IR.

use std::fmt;

use serde::Serialize;

use crate::{Source, Span};

/// How much a finding matters. Errors order first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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

macro_rules! codes {
    ($($variant:ident, $name:literal, $severity:ident, $meaning:literal;)*) => {
        /// The kind of a finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        #[non_exhaustive]
        pub enum Code {
            $(#[doc = $meaning] #[serde(rename = $name)] $variant,)*
        }

        impl Code {
            /// The name that output uses, such as `uninit-read`.
            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            /// The severity of every finding of this kind.
            pub fn severity(self) -> Severity {
                match self { $(Code::$variant => Severity::$severity,)* }
            }

            /// One sentence on what it means.
            pub fn meaning(self) -> &'static str {
                match self { $(Code::$variant => $meaning,)* }
            }

            pub(crate) fn of(code: irdb_ir::Code) -> Self {
                match code { $(irdb_ir::Code::$variant => Code::$variant,)* }
            }
        }
    };
}

codes! {
    Syntax, "syntax", Error, "The text is not IR, is cut short, or has a type that contains itself.";
    UndefinedValue, "undefined-value", Error, "A value is used and never defined.";
    UndefinedBlock, "undefined-block", Error, "A block is named and never defined.";
    Redefinition, "redefinition", Error, "A name is defined twice.";
    NotDominated, "not-dominated", Error, "A value is used where its definition may not have run.";
    Leak, "leak", Error, "An owned value, borrow scope or initialized memory is not cleaned up on some path.";
    DoubleConsume, "double-consume", Error, "A value or memory is consumed, or a borrow scope ended, twice.";
    UseAfterConsume, "use-after-consume", Error, "A value or memory is used after it is consumed.";
    OutsideBorrow, "outside-borrow", Error, "A borrowed value is used outside its scope, or its owner ends inside it.";
    StackNesting, "stack-nesting", Error, "Stack allocations are not freed in the opposite order to their making.";
    UninitRead, "uninit-read", Warning, "A load of local memory, no byte of which any path has written.";
    MaybeUninitRead, "maybe-uninit-read", Note, "A load of local memory that some paths leave unwritten.";
    DeadStore, "dead-store", Note, "A store to local memory that no path reads.";
    Invalid, "invalid", Error, "An instruction breaks a rule of the IR, such as on types, casts or phis.";
    UndefinedCallee, "undefined-callee", Warning, "A whole module calls a function that it neither defines nor declares.";
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

/// Something wrong or doubtful, with its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Where it is in the IR.
    #[serde(flatten)]
    pub span: Span,
    /// Its kind.
    pub code: Code,
    /// The same as `code.severity()`.
    pub severity: Severity,
    /// What is wrong, under the input's own names.
    pub message: String,
    /// Other places that explain it.
    pub related: Vec<Related>,
    /// Where it is in the source program, given debug information.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

impl Finding {
    pub(crate) fn new(code: irdb_ir::Code, span: Span, message: String) -> Self {
        let code = Code::of(code);
        Finding {
            span,
            code,
            severity: code.severity(),
            message,
            related: Vec::new(),
            source: None,
        }
    }
}

/// A place that explains a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Related {
    /// Where it is in the IR.
    #[serde(flatten)]
    pub span: Span,
    /// What happens there.
    pub message: String,
}
