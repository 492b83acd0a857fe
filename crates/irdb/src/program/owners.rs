//! Which fields of a struct own what they point to, going by all of the program's functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use irdb_analysis::paths::OwningField;
use irdb_ir::SymbolKey;
use rustc_hash::FxHashMap;

use super::checked_report;
use crate::ids::ProgramId;
use crate::queries::{self, Db, Lifetime};
use crate::{Function, FunctionId, Result};

/// For each struct, each function that treats a field as an owner, in the order of the program's text.
pub(super) type Owners = FxHashMap<SymbolKey, Vec<(FunctionId, OwningField)>>;

/// The owning fields of a struct by offset, each with the first function that shows it.
pub(crate) fn owning_fields(
    function: Function<'_>,
    layout: SymbolKey,
) -> Vec<(Function<'_>, OwningField)> {
    let db = function.db;
    if db.world.ignores_callees {
        return Vec::new();
    }
    db.program(function.input).edits(db);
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
            fields.entry(field.offset).or_insert((witness, field));
        }
    }
    fields.into_values().collect()
}

/// A batch analyses every function anyway, so it gathers all structs at once.
fn all_owners(db: &Db, program: ProgramId) -> Result<Arc<Owners>> {
    if let Some(known) = db.world.tables.owners.lock().get(&program) {
        return Ok(Arc::clone(known));
    }
    let owners = Arc::new(find_owners(db, program, None)?);
    db.world.tables.owners.lock().insert(program, Arc::clone(&owners));
    Ok(owners)
}

/// With a struct given, only the functions that name it are analysed.
fn find_owners(db: &Db, program: ProgramId, only: Option<SymbolKey>) -> Result<Owners> {
    let mut owners = Owners::default();
    for id in db.world.store.functions_of(program) {
        let function = db.function(id)?;
        let report = match only {
            Some(layout) if !queries::outline(db, function).mentions.contains(&layout) => continue,
            Some(_) => checked_report(db, function).clone(),
            None => super::summaries::solve_unkept(db, function)?.report,
        };
        for &field in report.iter().flat_map(|report| &report.owners) {
            owners.entry(field.layout).or_default().push((id, field));
        }
    }
    Ok(owners)
}
