//! What a dialect may ask of the module around a function.

use std::sync::Arc;

use crate::{Model, NodeId, Signature, SymbolKey};

/// What a scope or a file in debug information is called, with the names that it takes from its parents.
#[derive(Clone, Default)]
pub struct ScopeNames {
    pub function: Option<String>,
    pub file: Option<String>,
    pub directory: Option<String>,
}

/// The declarations around a function. What the file lacks is `None`.
pub trait Module {
    fn signature(&self, function: SymbolKey) -> Option<&Signature>;
    /// Whether the name is the module's own: a function with a body, an alias or a variable.
    fn defines(&self, function: SymbolKey) -> bool;
    /// What the user says that a function does.
    fn stated_model(&self, _function: SymbolKey) -> Option<Model> {
        None
    }
    /// The text of a node's definition, after its number.
    fn node(&self, node: NodeId) -> Option<Vec<u8>>;
    /// What `read` gives for a node. A module may remember that, since many instructions share a scope.
    fn scope_names(&self, _node: NodeId, read: &dyn Fn() -> ScopeNames) -> Arc<ScopeNames> {
        Arc::new(read())
    }
    /// Whether the file's attribute groups are what a header means by its numbers, as in a log
    /// they may not be. `None` asks about the function that is being read.
    fn has_groups_of(&self, _function: Option<SymbolKey>) -> bool {
        true
    }
}
