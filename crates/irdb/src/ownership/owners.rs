//! Which fields of a struct own what they point to, going by all of the program's functions.

use std::collections::BTreeMap;

use irdb_analysis::paths::{Disposal, OwningField};
use irdb_engine::Need;
use irdb_ir::{Footprint, InstId, StructName};
use irdb_store::ProgramId;

use super::{Paths, Solution, report};
use crate::calls::{Entry, Index, Mentions};
use crate::engine::{Computed, Key, Rule, typed};
use crate::error::Failure;
use crate::queries::Db;
use crate::summary::Summarize;
use crate::{Function, FunctionId};

/// A field that still owns something when its struct is freed.
pub(crate) struct DroppedField<'db> {
    pub free: InstId,
    /// The first function that treats the field as an owner.
    pub witness: Function<'db>,
    pub field: OwningField,
}

pub(crate) fn dropped_fields(function: Function<'_>) -> Vec<DroppedField<'_>> {
    let db = function.db;
    let mut dropped = Vec::new();
    if db.world.ignores_callees {
        return dropped;
    }
    for disposal in &report(function).disposals {
        for owner in db.pin(&Owners(disposal.layout), db.program_of(function.id().file)) {
            if disposal.drops(owner.field) && !owner.may_be_freed_for(function, disposal) {
                let witness = db.handle(owner.witness);
                dropped.push(DroppedField { free: disposal.inst, witness, field: owner.field });
            }
        }
    }
    dropped
}

#[derive(Hash)]
struct Owner {
    witness: FunctionId,
    field: OwningField,
    /// The functions that free what it points to, and then the struct too.
    destructors: Vec<FunctionId>,
    /// Whether another function frees what it points to.
    has_other_freer: bool,
}

impl Owner {
    /// Whether the field may have been freed for this disposal: behind a call that is not followed,
    /// or by the destructor that has `function` free the empty shell.
    fn may_be_freed_for(&self, function: Function<'_>, disposal: &Disposal) -> bool {
        let calls_it = |&destructor: &FunctionId| {
            let mentioned = function.db.pin(&Mentions, destructor);
            mentioned.callees.iter().any(|&(_, callee)| callee == function.id())
        };
        self.has_other_freer && disposal.is_shared || self.destructors.iter().any(calls_it)
    }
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
        let postings = db.fetch(&Index::Mentions, program);
        postings.of(Entry::Struct(self.0.key)).iter().map(|&it| db.key(&FieldUses, it)).collect()
    }

    fn compute(&self, _: &Db, _: ProgramId, needs: &[Need<Key>]) -> Computed<Vec<Owner>> {
        let mut owners = BTreeMap::new();
        let mut links = Vec::new();
        for need in needs {
            let witness = need.key.subject();
            let uses = typed::<Uses>(need.value.clone());
            for &field in uses.owners.iter().filter(|field| field.layout == self.0) {
                let first =
                    Owner { witness, field, destructors: Vec::new(), has_other_freer: false };
                let owner = owners.entry(field.offset).or_insert(first);
                if field.is_link {
                    links.push(field.offset);
                } else if field.frees && uses.freed.contains(&self.0) {
                    owner.destructors.push(witness);
                } else {
                    owner.has_other_freer |= field.frees;
                }
            }
        }
        for offset in links {
            owners.remove(&offset);
        }
        let owners: Vec<_> = owners.into_values().collect();
        let heap_bytes = owners.heap_bytes();
        Computed::hashed(owners, heap_bytes)
    }
}

/// What one function says about owners. It is mostly empty, and so outlasts the function's summary in memory.
#[derive(Clone, Hash)]
struct FieldUses;

#[derive(Default, Hash)]
struct Uses {
    owners: Vec<OwningField>,
    /// The structs that it frees.
    freed: Vec<StructName>,
}

impl Rule for FieldUses {
    type Subject = FunctionId;
    type Value = Uses;

    fn name(&self) -> &'static str {
        "field_uses"
    }

    fn needs(&self, db: &Db, function: FunctionId) -> Vec<Key> {
        vec![db.key(&Summarize(Paths::Last), function)]
    }

    fn compute(&self, db: &Db, function: FunctionId, needs: &[Need<Key>]) -> Computed<Uses> {
        // A need shows only changes to the effects.
        db.depend(db.key(&Summarize(Paths::Last), function));
        let mut uses = Uses::default();
        if let Ok(Solution { report: Some(report), .. }) =
            &*typed::<Result<Solution, Failure>>(needs[0].value.clone())
        {
            uses.owners = report.owners.clone();
            uses.freed = report.disposals.iter().map(|disposal| disposal.layout).collect();
        }
        let heap_bytes = uses.owners.heap_bytes() + uses.freed.heap_bytes();
        Computed::hashed(uses, heap_bytes)
    }
}
