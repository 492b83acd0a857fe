//! Who must be redone when a function changes.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::FunctionId;

/// Each function, paired with each caller whose results were made from its own. A call that has
/// since been deleted may still be listed, which only costs work.
#[derive(Clone, Default)]
pub(crate) struct Dependents(BTreeSet<(FunctionId, Option<FunctionId>)>);

impl Dependents {
    /// What one call adds, with the tree's free places.
    pub const CALL_BYTES: usize = 3 * size_of::<FunctionId>();

    pub fn add(&mut self, callee: FunctionId, caller: FunctionId) {
        self.0.insert((callee, Some(caller)));
    }

    /// The changed functions and all that depend on them, however indirectly. Their entries are removed.
    pub fn take(&mut self, changed: &[FunctionId]) -> FxHashSet<FunctionId> {
        let mut found = FxHashSet::default();
        let mut pending = changed.to_vec();
        while let Some(function) = pending.pop() {
            if !found.insert(function) {
                continue;
            }
            // `None` sorts before every caller.
            while let Some(&call) = self.0.range((function, None)..).next()
                && call.0 == function
            {
                self.0.remove(&call);
                pending.extend(call.1);
            }
        }
        found
    }
}
