//! Each function's evidence for program-wide conventions: owning fields, and tests for null.

use irdb_analysis::paths::{FieldUse, NullResult};
use irdb_engine::Need;
use irdb_ir::{Footprint, InstId, StructName};
use serde::{Deserialize, Serialize};

use super::{Paths, Solution, callee};
use crate::calls::{Entry, Index, Mentions};
use crate::engine::{Codec, Computed, Key, Rule, typed};
use crate::error::Failure;
use crate::queries::Db;
use crate::summary::Summarize;
use crate::{Function, FunctionId};

/// It is mostly empty, and so outlasts the function's summary in memory.
#[derive(Clone, Hash)]
pub(super) struct Evidence;

#[derive(Default, Hash, Serialize, Deserialize)]
pub(super) struct Gathered {
    pub field_uses: Vec<FieldUse>,
    pub freed_structs: Vec<StructName>,
    null_results: Vec<NullResult>,
}

impl Rule for Evidence {
    type Subject = FunctionId;
    type Value = Gathered;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "evidence"
    }

    fn needs(&self, db: &Db, function: FunctionId) -> Vec<Key> {
        vec![db.key(&Summarize(Paths::Last), function)]
    }

    fn compute(&self, db: &Db, function: FunctionId, needs: &[Need<Key>]) -> Computed<Gathered> {
        // A need shows only changes to the effects.
        db.depend(db.key(&Summarize(Paths::Last), function));
        let mut gathered = Gathered::default();
        if let Ok(Solution { report: Some(report), .. }) =
            &*typed::<Result<Solution, Failure>>(needs[0].value.clone())
        {
            gathered.field_uses = report.field_uses.clone();
            gathered.freed_structs = report.disposals.iter().map(|it| it.layout).collect();
            gathered.null_results = report.null_results.clone();
        }
        let heap_bytes = gathered.field_uses.heap_bytes()
            + gathered.freed_structs.heap_bytes()
            + gathered.null_results.heap_bytes();
        Computed::hashed(gathered, heap_bytes)
    }
}

/// Whether it is unusual in the program to use the result of this call's callee without a test. Where
/// many do, they know that it is not null (Engler and others, "Bugs as Deviant Behavior", 2001).
pub(crate) fn is_mostly_tested(function: Function<'_>, call: InstId) -> bool {
    let Some((callee, _)) = callee(function, Paths::Last, call) else { return true };
    *function.db.pin(&MostlyTested, callee.id())
}

#[derive(Clone, Hash)]
struct MostlyTested;

impl Rule for MostlyTested {
    type Subject = FunctionId;
    type Value = bool;

    const IS_PROGRAM_WIDE: bool = true;
    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "mostly_tested"
    }

    fn needs(&self, db: &Db, callee: FunctionId) -> Vec<Key> {
        let program = db.program_of(callee.file);
        let callers = db.functions_with(Index::Mentions, program, Entry::Callee(callee));
        callers.iter().map(|&it| db.key(&Evidence, it)).collect()
    }

    fn compute(&self, db: &Db, callee: FunctionId, needs: &[Need<Key>]) -> Computed<bool> {
        /// So few uses are no habit.
        const MAX_ODD_USES: usize = 2;
        let (mut tested, mut untested) = (0, 0);
        for need in needs {
            let mentioned = db.fetch(&Mentions, need.key.subject());
            for result in &typed::<Gathered>(need.value.clone()).null_results {
                if mentioned.callee(result.callee) == Some(callee) {
                    *if result.is_tested { &mut tested } else { &mut untested } += 1;
                }
            }
        }
        Computed::hashed(untested <= MAX_ODD_USES || tested >= 4 * untested, 0)
    }
}
