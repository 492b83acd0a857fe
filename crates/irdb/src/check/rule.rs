//! A function's findings by token number, which stay valid while it moves.

use irdb_analysis::paths::Coverage;
use irdb_engine::Need;
use irdb_ir::{Footprint, Problem};

use crate::engine::{Computed, Key, Rule};
use crate::error::Failure;
use crate::lints::{Lints, Remark};
use crate::queries::{self, Db};
use crate::{Function, FunctionId, Severity, ownership};

/// The findings that are at least this severe.
#[derive(Clone, Hash)]
pub(super) struct Check(pub Severity);

#[derive(PartialEq)]
pub(super) struct Checked {
    pub errors: Vec<Problem>,
    /// What the lints say. A function with errors gets none.
    pub remarks: Result<Vec<Remark>, Failure>,
    pub gave_up: bool,
}

impl Checked {
    pub fn of(function: Function<'_>, least: Severity) -> Checked {
        let errors = queries::errors(function.db, function.input).clone();
        let mut remarks = Ok(Vec::new());
        let mut gave_up = false;
        if errors.is_empty() && least != Severity::Error {
            remarks = Lints::of(&function.db.world).run(function, least);
            gave_up = remarks.is_ok() && ownership::report(function).coverage != Coverage::Whole;
        }
        Checked { errors, remarks, gave_up }
    }
}

impl Rule for Check {
    type Subject = FunctionId;
    type Value = Checked;

    const IS_REPORTED: bool = true;

    fn name(&self) -> &'static str {
        "findings"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Checked> {
        let checked = db.with_function(function, |function| Checked::of(function, self.0));
        let mut heap_bytes = list_bytes(&checked.errors);
        heap_bytes += checked.remarks.as_ref().map_or(0, list_bytes);
        Computed::compared(checked, heap_bytes)
    }
}

fn list_bytes<T: Footprint>(list: &Vec<T>) -> usize {
    list.heap_bytes() + list.iter().map(T::heap_bytes).sum::<usize>()
}
