//! What a dialect may ask about a file while it reads one of its functions.

use std::sync::Arc;

use irdb_ir::{Framing, Meaning, Model, Module, NodeId, ScopeNames, Signature, SymbolKey};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{File, Segment, SymbolRef};
use crate::{FileId, Result};

/// A segment of metadata has about 4 KB.
const MAX_RECENT: usize = 256;
const MAX_RECENT_SCOPES: usize = 4096;

/// The text of some segments of metadata, by their hashes. A node mostly refers to its neighbours,
/// and to types and files that the functions around it use too.
#[derive(Default)]
pub struct RecentNodes {
    texts: Mutex<FxHashMap<u64, Vec<u8>>>,
    scopes: Mutex<FxHashMap<(FileId, NodeId), Arc<ScopeNames>>>,
}

impl File {
    pub fn module(&self) -> ModuleView<'_> {
        ModuleView {
            file: self,
            id: FileId::NONE,
            recent: Arc::default(),
            has_nodes: true,
            has_groups: true,
        }
    }

    /// The same, without any metadata or attribute groups that are not this function's.
    pub fn module_of(
        &self,
        id: FileId,
        function: &Segment,
        recent: &Arc<RecentNodes>,
    ) -> Result<ModuleView<'_>> {
        let (has_nodes, has_groups) =
            (self.has_metadata_of(function)?, self.has_groups_of(function, 0));
        Ok(ModuleView { has_nodes, has_groups, file: self, id, recent: Arc::clone(recent) })
    }
}

/// A file as its dialect sees it. Reading fails by [`crate::Error::throw`].
pub struct ModuleView<'a> {
    file: &'a File,
    /// Tells its scopes from those of other files in `recent`.
    id: FileId,
    recent: Arc<RecentNodes>,
    has_nodes: bool,
    has_groups: bool,
}

impl Module for ModuleView<'_> {
    fn signature(&self, function: SymbolKey) -> Option<&Signature> {
        match &self.file.symbol(function)?.1.meaning {
            Meaning::Function { signature, .. } => Some(signature),
            _ => None,
        }
    }

    fn defines(&self, function: SymbolKey) -> bool {
        let Some((segment, symbol)) = self.file.symbol(function) else { return false };
        match symbol.meaning {
            Meaning::Variable | Meaning::Alias { .. } => true,
            // A header's inline copy of a library's function.
            Meaning::Function { linkage: irdb_ir::Linkage::AvailableExternally, .. } => false,
            _ => self.file.segments[segment].piece.function.is_some(),
        }
    }

    fn stated_model(&self, function: SymbolKey) -> Option<Model> {
        self.file.stated_model(function)
    }

    fn has_groups_of(&self, function: Option<SymbolKey>) -> bool {
        let Some(function) = function else { return self.has_groups };
        let file = self.file;
        let is_in_last_dump =
            |found: &SymbolRef| file.has_groups_of(&file.segments[found.segment], found.nth());
        file.framing != Framing::Log
            || file.symbols.by_key.get(&function).is_some_and(is_in_last_dump)
    }

    fn scope_names(&self, node: NodeId, read: &dyn Fn() -> ScopeNames) -> Arc<ScopeNames> {
        if !self.has_nodes {
            return Arc::default();
        }
        if let Some(known) = self.recent.scopes.lock().get(&(self.id, node)) {
            return Arc::clone(known);
        }
        let names = Arc::new(read());
        let mut scopes = self.recent.scopes.lock();
        if scopes.len() == MAX_RECENT_SCOPES {
            scopes.clear();
        }
        scopes.insert((self.id, node), Arc::clone(&names));
        names
    }

    fn node(&self, node: NodeId) -> Option<Vec<u8>> {
        let key = self.file.symbols.node_segment(node).filter(|_| self.has_nodes)?;
        let segment = &self.file.segments[key];
        let mut recent = self.recent.texts.lock();
        if recent.len() == MAX_RECENT && !recent.contains_key(&segment.hash) {
            recent.clear();
        }
        let text = recent
            .entry(segment.hash)
            .or_insert_with(|| segment.read().unwrap_or_else(|error| error.throw()).into_owned());
        let (name, end) = self.file.dialect().metadata().find_node(text, node)?;
        Some(text[name.end..end].to_vec())
    }
}
