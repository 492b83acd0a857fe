//! Which calls can lead to something of interest, such as an allocation or a panic.

use std::hash::Hash;

use crate::calls::{Calls, distinct};
use crate::queries::Db;
use crate::{Callees, Function, FunctionId, Summary};

/// Something that some calls do, and that their callers then do too.
pub(crate) trait Event: Clone + Hash + Send + Sync + 'static {
    const NAME: &'static str;

    /// What each [edge](crate::calls::CallSites::edges) of a function has to do with it.
    fn roles(&self, db: &Db, function: FunctionId) -> Vec<Role>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    None,
    /// It happens there, or in code that irdb does not look into.
    Source {
        /// The size, where that is a constant.
        bytes: Option<u64>,
    },
    /// It happens if it does in the callee.
    Enters {
        callee: FunctionId,
        /// The size, where the call gives it as a constant.
        bytes: Option<u64>,
    },
}

/// Whether a function can lead to an [`Event`].
#[derive(Clone, Hash)]
pub(crate) struct Reaches<E>(pub E);

impl<E: Event> Summary for Reaches<E> {
    const NAME: &'static str = E::NAME;
    const VERSION: u32 = 1;
    type Value = bool;

    fn initial(&self) -> bool {
        false
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let mut callees = Vec::new();
        for role in self.0.roles(function.db, function.id()) {
            match role {
                Role::Source { .. } => return Vec::new(),
                Role::Enters { callee, .. } => callees.push(callee),
                Role::None => {}
            }
        }
        distinct(callees).into_iter().map(|callee| (callee, self.clone())).collect()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, bool>) -> bool {
        if callees.values().next().is_some() {
            return callees.values().any(|&reaches| reaches);
        }
        let roles = self.0.roles(function.db, function.id());
        roles.iter().any(|role| matches!(role, Role::Source { .. }))
    }
}

impl<E: Event> Reaches<E> {
    /// The same for each of a function's call sites.
    pub fn by_call(&self, db: &Db, function: FunctionId) -> Vec<bool> {
        let sites = db.pin(&Calls::All, function);
        let mut verdicts = vec![false; sites.0.len()];
        for (edge, role) in sites.edges().zip(self.0.roles(db, function)) {
            let verdict = &mut verdicts[edge.call as usize];
            *verdict = *verdict
                || match role {
                    Role::None => false,
                    Role::Source { .. } => true,
                    Role::Enters { callee, .. } => db.summary(self, callee) == Some(&true),
                };
        }
        verdicts
    }
}
