//! What is known of a callee that has no body.

use std::sync::Arc;

use irdb_engine::Need;
use irdb_ir::{Meaning, SymbolKey};
use irdb_store::Outside;

use super::{Callee, Local};
use crate::engine::{Computed, Input, Key, Rule};
use crate::queries::Db;
use crate::{FileId, FunctionId};

/// Demangling is slow, and a name has many calls. So this is done once for each file.
#[derive(Clone, Hash)]
struct Describe;

impl Rule for Describe {
    type Subject = (FileId, SymbolKey);
    type Value = Outside;

    fn name(&self) -> &'static str {
        "outside"
    }

    fn compute(&self, db: &Db, (id, name): Self::Subject, _: &[Need<Key>]) -> Computed<Outside> {
        db.depend(Input::Declarations(id));
        let file = db.file(id);
        let outside = match file.symbol(name).map(|(_, symbol)| symbol) {
            Some(symbol) if let Meaning::Function { name, .. } = &symbol.meaning => {
                Outside::new(file, name, Some(file.readable_name(symbol)))
            }
            _ => Outside::new(file, "", None),
        };
        let heap_bytes = outside.symbol.len() + outside.readable.len();
        Computed::compared(outside, heap_bytes)
    }
}

impl Db {
    /// The key of a callee's own name.
    pub fn symbol_key(&self, callee: Callee) -> SymbolKey {
        match callee {
            Callee::Outside { name, .. } => name,
            Callee::Defined(function) => self.entry(function).1.piece.symbols[0].key,
        }
    }

    /// What a callee's name says, with no look at any body that it has.
    pub fn outside(&self, caller: FunctionId, callee: Callee) -> Arc<Outside> {
        let (Callee::Outside { file: id, .. } | Callee::Defined(FunctionId { file: id, .. })) =
            callee;
        let name = self.symbol_key(callee);
        let file = self.file(id);
        if file.symbol(name).is_some() {
            return self.fetch(&Describe, (id, name));
        }
        let symbol = self.pin(&Local, caller).undeclared_name(name).unwrap_or_default();
        Arc::new(Outside::new(file, symbol, file.dialect().library().demangle(symbol)))
    }
}
