//! Where a function stands, and where it calls others.

use serde::{Deserialize, Serialize};

use crate::{Callee, FunctionId, Result, Snapshot, Span};

/// Where a function stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionSpans {
    /// From its first keyword through its closing brace.
    pub whole: Span,
    /// Its name in the header.
    pub name: Span,
}

impl Snapshot {
    /// Where a function and its name stand.
    pub fn function_spans(&self, function: FunctionId) -> Result<FunctionSpans> {
        let (_, segment) = self.db.world.store.function(function)?;
        let excerpt = self.excerpt(function.file, function.segment)?;
        let start = segment.piece.function.as_ref().map_or(0, |head| head.start as usize);
        let end = excerpt.text.trim_ascii_end().len();
        let name = self.span_in(function.file, function.segment, &segment.piece.symbols[0].name)?;
        Ok(FunctionSpans { whole: excerpt.span(start..end), name })
    }

    /// Each function of the program that a call may reach, with the place that names the callee, in
    /// text order. These are the edges of [`Function::possible_callees`](crate::Function::possible_callees).
    pub fn callees(&self, function: FunctionId) -> Result<Vec<(Span, FunctionId)>> {
        self.inspect(function, |function| {
            let mut callees = Vec::new();
            for call in function.instructions() {
                let (Some(named), Some(place)) = (call.callee(), call.operands().next()) else {
                    continue;
                };
                for callee in [named].into_iter().chain(call.targets()) {
                    if let Callee::Defined(callee) = callee {
                        callees.push((place.span(), callee.id()));
                    }
                }
            }
            callees
        })
    }
}
