//! A cost as a finding, so that it can be written like one.

use crate::facts::Cost;
use crate::{Code, Finding};

impl Finding {
    /// A finding at a cost's instruction and source line, with the code's own severity.
    pub fn of_cost(code: Code, cost: &Cost, message: String) -> Finding {
        Finding {
            span: cost.span,
            code,
            severity: code.severity(),
            message,
            related: Vec::new(),
            steps_before: None,
            source: cost.source.clone(),
        }
    }
}
