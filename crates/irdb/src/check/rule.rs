//! A function's findings by token number, which stay valid while it moves.

use irdb_analysis::paths::Coverage;
use irdb_engine::Need;
use irdb_ir::{Footprint, Problem};
use serde::{Deserialize, Serialize};

use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::error::Failure;
use crate::lints::{Lints, Place, Remark};
use crate::queries::{self, Db};
use crate::{FileId, Function, FunctionId, Severity, ownership};

/// The findings that are at least this severe.
#[derive(Clone, Hash)]
pub(crate) struct Check(pub Severity);

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Checked {
    pub errors: Vec<Problem>,
    /// What the lints say. A function with errors gets none.
    pub remarks: Result<Vec<Remark>, Failure>,
    pub gave_up: bool,
}

impl Checked {
    /// Those of its findings' steps.
    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.remarks.iter().flatten().flat_map(|remark| &remark.related).map(|aside| aside.place)
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty() && self.remarks.as_ref().is_ok_and(Vec::is_empty)
    }

    pub fn of(function: Function<'_>, least: Severity) -> Checked {
        let db = function.db;
        // A user's lint may read what the copies do not share, such as debug information.
        if least != Severity::Error
            && Lints::of(&db.world).are_built_in()
            && let Some(original) = db.original_of(function.id())
            && let checked = db.fetch(&Check(least), original)
            && checked.is_empty()
            && is_whole_module(db, function.id().file) == is_whole_module(db, original.file)
        {
            return Checked {
                errors: Vec::new(),
                remarks: Ok(Vec::new()),
                gave_up: checked.gave_up,
            };
        }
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

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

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

fn is_whole_module(db: &Db, file: FileId) -> bool {
    db.depend(Input::IsWholeModule(file));
    db.file(file).is_whole_module()
}

fn list_bytes<T: Footprint>(list: &Vec<T>) -> usize {
    list.heap_bytes() + list.iter().map(T::heap_bytes).sum::<usize>()
}
