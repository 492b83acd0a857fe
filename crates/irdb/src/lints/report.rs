//! Where a lint puts its findings.

use irdb_ir::{Footprint, Tokens, VariablePart};
use serde::{Deserialize, Serialize};

use super::SourceName;
use crate::{
    Block, Code, Function, FunctionId, Instruction, LocalAccess, Operand, Severity, Value,
};

/// Collects one lint's findings about one function.
#[derive(Debug)]
pub struct Report {
    code: Code,
    /// The function's header.
    home: Place,
    pub(super) remarks: Vec<Remark>,
}

/// A finding that has no line numbers yet, and so stays valid when its function moves.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    pub(crate) place: Place,
    pub(crate) message: String,
    pub(crate) names: Vec<SourceName>,
    pub(crate) related: Vec<Aside>,
    /// As [`crate::Finding::steps_before`].
    pub(crate) steps_before: Option<usize>,
}

/// A related place.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Aside {
    pub place: Place,
    pub message: String,
    pub names: Vec<SourceName>,
    /// For a branch, the label of the block that it goes to.
    pub goes_to: Option<Tokens>,
}

impl Footprint for Remark {
    fn heap_bytes(&self) -> usize {
        let related: usize = self
            .related
            .iter()
            .map(|aside| aside.message.heap_bytes() + aside.names.heap_bytes())
            .sum();
        self.message.heap_bytes() + self.related.heap_bytes() + related
    }
}

/// What a finding points at. Any handle converts into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub(crate) function: FunctionId,
    pub(crate) tokens: Tokens,
    /// What carries its debug location.
    pub(crate) instruction: Option<Tokens>,
    pub(crate) variable: Option<VariablePart>,
    /// Whether it is an access to a heap object, which no variable describes.
    pub(crate) is_on_heap: bool,
    pub(crate) is_in_aggregate: bool,
}

impl Report {
    pub(super) fn new(code: Code, function: Function<'_>) -> Self {
        Report { code, home: function.into(), remarks: Vec::new() }
    }

    /// Adds a finding. Its source line comes from the place's debug information.
    ///
    /// A finding belongs to the function being checked. Given a place in another, it is put on this
    /// one's header, with that place as related.
    pub fn add(&mut self, place: impl Into<Place>, message: impl Into<String>) -> &mut Remark {
        let mut remark = Remark {
            code: self.code,
            severity: self.code.severity(),
            place: place.into(),
            message: message.into(),
            names: Vec::new(),
            related: Vec::new(),
            steps_before: None,
        };
        if remark.place.function != self.home.function {
            let elsewhere = std::mem::replace(&mut remark.place, self.home);
            remark.related(elsewhere, "here");
        }
        self.remarks.push_mut(remark)
    }
}

impl Remark {
    /// Raises this finding above its code's severity, which is the mildest. A warning is the most.
    pub fn severity(&mut self, severity: Severity) -> &mut Remark {
        self.severity = severity.max(Severity::Warning).min(self.code.severity());
        self
    }

    /// Adds a place that explains the finding. It may be in another function, of any file.
    pub fn related(&mut self, place: impl Into<Place>, message: impl Into<String>) -> &mut Remark {
        self.related.push(Aside {
            place: place.into(),
            message: message.into(),
            names: Vec::new(),
            goes_to: None,
        });
        self
    }

    /// Adds a branch that a path takes.
    pub(super) fn branch(
        &mut self,
        branch: Instruction<'_>,
        to: Block<'_>,
        message: String,
        names: Vec<SourceName>,
    ) {
        let goes_to = Some(Place::from(to).tokens);
        self.related.push(Aside { place: branch.into(), message, names, goes_to });
    }

    /// Makes the related places a path, which has now come to the finding's own place.
    pub(super) fn arrives(&mut self) {
        self.steps_before = Some(self.related.len());
    }
}

impl Place {
    fn new(function: Function<'_>, tokens: Tokens, instruction: Option<Tokens>) -> Place {
        Place {
            function: function.id(),
            tokens,
            instruction,
            variable: None,
            is_on_heap: false,
            is_in_aggregate: false,
        }
    }
}

impl From<Function<'_>> for Place {
    fn from(function: Function<'_>) -> Place {
        let header = function.body().header;
        Place::new(function, header, Some(header))
    }
}

impl From<Block<'_>> for Place {
    fn from(block: Block<'_>) -> Place {
        Place::new(block.function(), block.function().body().block_tokens(block.id), None)
    }
}

impl From<Instruction<'_>> for Place {
    fn from(instruction: Instruction<'_>) -> Place {
        let tokens = instruction.data().tokens;
        Place::new(instruction.function(), tokens, Some(tokens))
    }
}

impl From<Operand<'_>> for Place {
    fn from(operand: Operand<'_>) -> Place {
        Place { tokens: operand.tokens(), ..operand.instruction().into() }
    }
}

impl From<Value<'_>> for Place {
    fn from(value: Value<'_>) -> Place {
        let definition = value.definition().map(|instruction| instruction.data().tokens);
        Place::new(value.function(), value.tokens(), definition)
    }
}

/// The instruction, with the source variable and field that it touches.
impl From<LocalAccess<'_>> for Place {
    fn from(access: LocalAccess<'_>) -> Place {
        let function = access.instruction().function();
        let variable = function.memory().variable_part(function.body(), access.data());
        let allocation = function.memory().object(access.data()).allocation;
        let is_on_heap = !allocation.region.is_stack();
        let is_in_aggregate = function.body()[allocation.ty].shape().is_some();
        Place { variable, is_on_heap, is_in_aggregate, ..access.instruction().into() }
    }
}
