//! Who must be redone when a function changes.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::FunctionId;

/// For each function, the callers whose results were made from its own. A call that has since been
/// deleted may still be listed, which only costs work.
#[derive(Clone, Default)]
pub(crate) struct Dependents(FxHashMap<FunctionId, FxHashSet<FunctionId>>);

impl Dependents {
    pub fn add(&mut self, callee: FunctionId, caller: FunctionId) {
        self.0.entry(callee).or_default().insert(caller);
    }

    /// The changed functions and all that depend on them, however indirectly. Their entries are removed.
    pub fn take(&mut self, changed: &[FunctionId]) -> FxHashSet<FunctionId> {
        let mut found = FxHashSet::default();
        let mut pending = changed.to_vec();
        while let Some(function) = pending.pop() {
            if found.insert(function) {
                pending.extend(self.0.remove(&function).unwrap_or_default());
            }
        }
        found
    }
}
