//! Errors found in a function, before their places are resolved to lines.

use serde::{Deserialize, Serialize};

use crate::{Footprint, InstId, Tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Code {
    Syntax,
    UndefinedValue,
    UndefinedBlock,
    Redefinition,
    NotDominated,
    Invalid,

    Leak,
    DoubleConsume,
    UseAfterConsume,
    OutsideBorrow,
    StackNesting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub code: Code,
    pub at: Tokens,
    pub message: String,
    pub related: Vec<(Tokens, String)>,
    /// The instruction whose debug location places the problem in the source program.
    pub instruction: Option<Tokens>,
    pub variable: Option<VariablePart>,
}

impl Footprint for Problem {
    fn heap_bytes(&self) -> usize {
        let related: usize = self.related.iter().map(|(_, text)| text.heap_bytes()).sum();
        self.message.heap_bytes() + self.related.heap_bytes() + related
    }
}

/// Some bytes of the object that a debug record describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariablePart {
    pub record: Tokens,
    /// Offset and length, or `None` for the whole variable.
    pub bytes: Option<(u64, u64)>,
}

impl Problem {
    pub fn new(code: Code, at: Tokens, message: impl Into<String>) -> Self {
        Problem {
            code,
            at,
            message: message.into(),
            related: Vec::new(),
            instruction: None,
            variable: None,
        }
    }

    pub fn with_related(mut self, at: Tokens, message: impl Into<String>) -> Self {
        self.related.push((at, message.into()));
        self
    }

    pub fn in_instruction(mut self, body: &crate::Body, inst: InstId) -> Self {
        self.instruction = Some(body[inst].tokens);
        self
    }
}
