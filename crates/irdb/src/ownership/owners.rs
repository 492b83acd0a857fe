//! Which fields of a struct own what they point to, going by all of the program's functions.

use std::collections::BTreeMap;

use irdb_analysis::paths::{Disposal, FieldAction, Resource};
use irdb_engine::Need;
use irdb_ir::{Footprint, InstId, StructName};
use irdb_store::ProgramId;

use super::evidence::{Evidence, Gathered};
use super::report;
use crate::calls::{Entry, Index, Mentions};
use crate::engine::{Computed, Key, Rule, typed};
use crate::queries::Db;
use crate::{Function, FunctionId};

/// How many calls may lie between the two steps of a teardown.
const MAX_CALLS: usize = 3;

/// A field that still owns something when its struct is freed.
pub(crate) struct DroppedField<'db> {
    pub disposal: &'db Disposal,
    pub owner: &'db Owner,
}

pub(crate) fn dropped_fields(function: Function<'_>) -> Vec<DroppedField<'_>> {
    let db = function.db;
    let mut dropped = Vec::new();
    if db.world.ignores_callees {
        return dropped;
    }
    for disposal in &report(function).disposals {
        for owner in db.pin(&Owners(disposal.layout), db.program_of(function.id().file)) {
            if disposal.drops(owner.offset) && owner.is_owed_by(function, disposal) {
                dropped.push(DroppedField { disposal, owner });
            }
        }
    }
    dropped
}

/// A field that some function fills with a new object.
#[derive(Hash)]
pub(crate) struct Owner {
    pub offset: i32,
    pub resource: Resource,
    /// The first such place.
    pub filled: (FunctionId, InstId),
    /// Where its object is released.
    pub freed: Vec<(FunctionId, InstId)>,
    /// The functions that release it, and neither free the struct nor fill the field again.
    clearers: Vec<FunctionId>,
    /// Whether some function releases it, and does not free the struct.
    is_freed_apart: bool,
    is_lent: bool,
}

impl Owner {
    /// Whether nothing else can have released the field by the time that a function frees its struct.
    fn is_owed_by(&self, function: Function<'_>, disposal: &Disposal) -> bool {
        let db = function.db;
        // Without a release anywhere, only a function that releases the other fields must release
        // this one.
        let is_evident = !self.freed.is_empty() || disposal.frees_a_field && !self.is_lent;
        // Code that is not followed may release it, and so may whoever drops an earlier reference.
        let may_be_done = self.is_freed_apart && (disposal.is_shared || disposal.is_counted);
        let is_first_step = |&(freer, _): &(FunctionId, _)| leads_to(db, freer, function.id());
        let is_done_by_a_caller = |&clearer: &FunctionId| {
            function.callers().iter().any(|caller| leads_to(db, caller.id(), clearer))
        };
        is_evident
            && !may_be_done
            && !self.freed.iter().any(is_first_step)
            && !self.clearers.iter().any(is_done_by_a_caller)
    }
}

/// Whether a function calls another within a few steps.
fn leads_to(db: &Db, from: FunctionId, to: FunctionId) -> bool {
    let mut reached = vec![from];
    for _ in 0..MAX_CALLS {
        let callees = reached.iter().flat_map(|&caller| &db.pin(&Mentions, caller).callees);
        reached = crate::calls::distinct(callees.map(|&(_, callee)| callee));
        if reached.contains(&to) {
            return true;
        }
    }
    false
}

/// The owning fields of a struct, by offset. Only the functions that name it are analysed.
#[derive(Clone, Hash)]
struct Owners(StructName);

impl Rule for Owners {
    type Subject = ProgramId;
    type Value = Vec<Owner>;

    fn name(&self) -> &'static str {
        "owners"
    }

    fn needs(&self, db: &Db, program: ProgramId) -> Vec<Key> {
        let users = db.functions_with(Index::Mentions, program, Entry::Struct(self.0.key));
        users.iter().map(|&it| db.key(&Evidence, it)).collect()
    }

    fn compute(&self, _: &Db, _: ProgramId, needs: &[Need<Key>]) -> Computed<Vec<Owner>> {
        let mut by_offset = BTreeMap::<i32, Vec<_>>::new();
        for need in needs {
            let gathered = typed::<Gathered>(need.value.clone());
            let is_destructor = gathered.freed_structs.contains(&self.0);
            for field in gathered.field_uses.iter().filter(|field| field.layout == self.0) {
                let place: (FunctionId, _) = (need.key.subject(), field.inst);
                by_offset.entry(field.offset).or_default().push((
                    field.action,
                    place,
                    is_destructor,
                ));
            }
        }
        let mut owners = Vec::new();
        for (offset, uses) in by_offset {
            let first_fill = uses.iter().find_map(|&(action, place, _)| match action {
                FieldAction::Fills(resource) => Some((resource, place)),
                _ => None,
            });
            let has = |action| uses.iter().any(|it| it.0 == action);
            let Some((resource, filled)) = first_fill else { continue };
            if has(FieldAction::Shares) || has(FieldAction::TearsDown) {
                continue;
            }
            let frees = || uses.iter().filter(|it| it.0 == FieldAction::Frees);
            let apart = || frees().filter(|it| !it.2).map(|it| it.1.0);
            let fills = |function| {
                uses.iter().any(|it| it.1.0 == function && matches!(it.0, FieldAction::Fills(_)))
            };
            owners.push(Owner {
                offset,
                resource,
                filled,
                freed: frees().map(|it| it.1).collect(),
                clearers: apart().filter(|&it| !fills(it)).collect(),
                is_freed_apart: apart().next().is_some(),
                is_lent: has(FieldAction::Lends),
            });
        }
        let places: usize =
            owners.iter().map(|it| it.freed.heap_bytes() + it.clearers.heap_bytes()).sum();
        let heap_bytes = owners.heap_bytes() + places;
        Computed::hashed(owners, heap_bytes)
    }
}
