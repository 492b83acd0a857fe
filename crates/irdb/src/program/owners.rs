//! Which fields of a struct own what they point to, going by all of the program's functions.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use irdb_analysis::paths::{self, Disposal, OwningField, Report};
use irdb_ir::{InstId, StructName};
use rustc_hash::FxHashMap;

use super::summaries::solve_unkept;
use super::{checked_report, report};
use crate::ids::ProgramId;
use crate::queries::{self, Db, FunctionInput, Lifetime};
use crate::{Function, FunctionId, Result};

/// For each struct, each function that treats a field as an owner, in the order of the program's text.
pub(super) type Owners = FxHashMap<StructName, Vec<(FunctionId, OwningField)>>;

/// A field that still owns something when its struct is freed.
pub(crate) struct DroppedField<'db> {
    pub free: InstId,
    /// The first function that treats the field as an owner.
    pub witness: Function<'db>,
    pub field: OwningField,
}

pub(crate) fn dropped_fields(function: Function<'_>) -> Vec<DroppedField<'_>> {
    let mut dropped = Vec::new();
    for disposal in &report(function).disposals {
        for Owner { witness, field, freers } in owning_fields(function, disposal.layout) {
            if disposal.drops(field) && !may_be_freed_by(&freers, function, disposal) {
                dropped.push(DroppedField { free: disposal.inst, witness, field });
            }
        }
    }
    dropped
}

/// Whether one of the functions that free a field may have done so for this disposal: behind a call
/// that is not followed, or as the destructor that has `function` free the empty shell.
fn may_be_freed_by(freers: &[Function<'_>], function: Function<'_>, disposal: &Disposal) -> bool {
    freers.iter().any(|&freer| {
        let is_destructor = report(freer).disposals.iter().any(|its| its.layout == disposal.layout);
        if is_destructor { freer.callees().contains(&function) } else { disposal.is_shared }
    })
}

struct Owner<'db> {
    witness: Function<'db>,
    field: OwningField,
    /// The functions that free what it points to.
    freers: Vec<Function<'db>>,
}

/// The owning fields of a struct, by offset.
fn owning_fields(function: Function<'_>, layout: StructName) -> Vec<Owner<'_>> {
    let db = function.db;
    if db.world.ignores_callees {
        return Vec::new();
    }
    db.program(function.input).edits(db);
    db.world.tables.disposers.lock().insert(function.id());
    let program = db.source(function.input).0.program;
    let owners = match db.lifetime {
        Lifetime::Passing => all_owners(db, program),
        Lifetime::Lasting => find_owners(db, program, Some(layout)).map(Arc::new),
    };
    let owners = owners.unwrap_or_else(|error| error.throw());
    let witnesses = owners.get(&layout).map_or(&[][..], Vec::as_slice);

    let mut fields = BTreeMap::new();
    for &(witness, field) in witnesses {
        let is_link =
            witnesses.iter().any(|(_, other)| other.offset == field.offset && other.is_link);
        if let (Some(witness), false) = (function.other(witness), is_link) {
            let owner =
                fields.entry(field.offset).or_insert(Owner { witness, field, freers: Vec::new() });
            if field.frees {
                owner.freers.push(witness);
            }
        }
    }
    fields.into_values().collect()
}

/// A batch's search for the owning fields of all structs. Every thread that needs them joins in.
pub(super) struct Search {
    /// Callees first, so that threads seldom wait for each other.
    functions: Vec<FunctionId>,
    taken: AtomicUsize,
    owners: OnceLock<Arc<Owners>>,
}

impl Search {
    fn new(db: &Db, program: ProgramId) -> Search {
        let graph = db.world.tables.graph.read();
        let mut functions: Vec<_> = db.world.store.functions_of(program).collect();
        functions.retain(|function| graph.nodes.contains_key(function));
        functions.sort_by_cached_key(|function| graph.nodes[function].height);
        Search { functions, taken: AtomicUsize::new(0), owners: OnceLock::new() }
    }
}

/// A batch analyses every function anyway, so it gathers all structs at once.
fn all_owners(db: &Db, program: ProgramId) -> Result<Arc<Owners>> {
    let mut searches = db.world.tables.owners.lock();
    let search = searches.entry(program).or_insert_with(|| Arc::new(Search::new(db, program)));
    let search = Arc::clone(search);
    drop(searches);
    if let Some(owners) = search.owners.get() {
        return Ok(Arc::clone(owners));
    }
    while let Some(&function) = search.functions.get(search.taken.fetch_add(1, Relaxed)) {
        solve_unkept(db, db.function(function)?)?;
    }
    let owners = Arc::new(find_owners(db, program, None)?);
    Ok(Arc::clone(search.owners.get_or_init(|| owners)))
}

/// Code that is not checked has no owning fields. Where the call graph has not reached, it is only lowered.
fn unkept_report(db: &Db, function: FunctionInput) -> Result<Option<Arc<Report>>> {
    let is_reached = db.world.tables.graph.read().nodes.contains_key(&function.id(db));
    if !is_reached && !paths::is_checked(&queries::lower(db, function)) {
        return Ok(None);
    }
    Ok(solve_unkept(db, function)?.report)
}

/// With a struct given, only the functions that name it are analysed.
fn find_owners(db: &Db, program: ProgramId, only: Option<StructName>) -> Result<Owners> {
    let mut owners = Owners::default();
    for id in db.world.store.functions_of(program) {
        let function = db.function(id)?;
        let report = match only {
            Some(layout) if !queries::outline(db, function).mentions.contains(&layout.key) => {
                continue;
            }
            Some(_) => checked_report(db, function).clone(),
            None => unkept_report(db, function)?,
        };
        for &field in report.iter().flat_map(|report| &report.owners) {
            owners.entry(field.layout).or_default().push((id, field));
        }
    }
    Ok(owners)
}
