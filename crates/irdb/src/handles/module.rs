//! A handle on what a file holds outside its functions.

use std::fmt;

use irdb_ir::{Meaning, Module as _, NodeId};

use crate::engine::Input;
use crate::queries::Db;
use crate::{FileId, Function, Global, Metadata};

/// One file's globals and metadata.
#[derive(Clone, Copy)]
pub struct Module<'db> {
    pub(crate) db: &'db Db,
    pub(crate) file: FileId,
}

impl<'db> Function<'db> {
    /// The file that it is in.
    pub fn module(self) -> Module<'db> {
        Module { db: self.db, file: self.id().file }
    }
}

impl<'db> Module<'db> {
    /// Its id, which outlives the handle.
    pub fn id(self) -> FileId {
        self.file
    }

    /// The variables and aliases that it defines or declares, in text order.
    pub fn globals(self) -> Vec<Global<'db>> {
        self.db.depend(Input::Declarations(self.file));
        let file = self.db.file(self.file);
        let mut globals = Vec::new();
        for symbol in file.in_order().flat_map(|(_, segment)| &segment.piece.symbols) {
            // A log prints the same globals again and again.
            let is_last = || file.symbol(symbol.key).is_some_and(|it| std::ptr::eq(it.1, symbol));
            if matches!(symbol.meaning, Meaning::Variable | Meaning::Alias { .. }) && is_last() {
                globals.extend(Global::declared(self, symbol.key));
            }
        }
        globals
    }

    /// The variable, alias or function that it defines or declares under exactly this symbol.
    pub fn global(self, name: &str) -> Option<Global<'db>> {
        let mut keys = self.db.file(self.file).keys_for(name);
        keys.find_map(|key| Global::declared(self, key).filter(|global| global.name() == name))
    }

    /// What a [`Metadata::Node`] refers to. In a pass log, the numbers are those of the last dump.
    pub fn metadata_node(self, number: u32) -> Option<Metadata> {
        self.db.depend(Input::Declarations(self.file));
        let file = self.db.file(self.file);
        Some(file.symbols.reader.data()?.node(&file.module().node(NodeId(number))?))
    }
}

impl fmt::Debug for Module<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Module").field(&self.db.file(self.file).name).finish()
    }
}
