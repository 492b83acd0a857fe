//! The implementations of Swift's class and protocol methods, from the tables in SIL.

use irdb_ir::{MethodName, SymbolKey};
use rustc_hash::FxHashMap;

use super::{FunctionIndex, Linker, Program, Symbol};

type Row = (MethodName, FunctionIndex);

#[derive(Default)]
pub(super) struct MethodTables {
    /// By the method's owner and name.
    rows: FxHashMap<(SymbolKey, SymbolKey), Vec<Row>>,
    /// By the table's type and the method's name.
    by_receiver: FxHashMap<(SymbolKey, SymbolKey), Vec<Row>>,
}

impl MethodTables {
    pub fn new(program: &Program<'_>, linker: &dyn Linker) -> MethodTables {
        let mut tables = MethodTables::default();
        for &(file, entry) in &program.methods {
            let Some(Symbol::Function(function)) = linker.symbol(file, entry.function) else {
                continue;
            };
            let MethodName { owner, name, receiver, .. } = entry.method;
            tables.rows.entry((owner, name)).or_default().push((entry.method, function));
            tables.by_receiver.entry((receiver, name)).or_default().push((entry.method, function));
        }
        tables
    }

    pub fn implementations(&self, wanted: MethodName) -> Vec<FunctionIndex> {
        let mut own = overloads(self.by_receiver.get(&(wanted.receiver, wanted.name)), wanted);
        let mut owners = vec![wanted.owner];
        if wanted.is_witness {
            own.retain(|(method, _)| method.owner == wanted.owner);
            if wanted.receiver != wanted.owner {
                return own.into_iter().map(|(_, function)| function).collect();
            }
        } else {
            // A vtable lists an override under the class that first declared the method.
            owners.extend(own.iter().map(|(method, _)| method.owner));
        }
        owners.dedup();
        let rows = owners
            .iter()
            .flat_map(|&owner| overloads(self.rows.get(&(owner, wanted.name)), wanted));
        rows.map(|(_, function)| function).collect()
    }
}

/// The rows with the signature that is wanted. If there are none, an override has narrowed it.
fn overloads(rows: Option<&Vec<Row>>, wanted: MethodName) -> Vec<Row> {
    let mut rows = rows.cloned().unwrap_or_default();
    if rows.iter().any(|(method, _)| method.signature == wanted.signature) {
        rows.retain(|(method, _)| method.signature == wanted.signature);
    }
    rows
}
