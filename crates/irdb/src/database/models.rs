//! Users' models of functions.

#[cfg(feature = "settings")]
use std::collections::BTreeMap;

use irdb_ir::{Allocator, LibraryResult, Trust};

use crate::Database;

/// What a function does, where irdb cannot see that for itself. See [`Database::add_model`].
///
/// Arguments count from 0, as they stand in the IR. With one that the model does not mention, the
/// function may do all that its attributes allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Model(irdb_ir::Model);

impl Default for Model {
    fn default() -> Self {
        Model::new()
    }
}

impl Model {
    /// A function that neither allocates, frees nor calls back.
    pub fn new() -> Model {
        Model(irdb_ir::Model { trust: Trust::Stated, ..irdb_ir::Model::UNKNOWN })
    }

    /// It allocates. If it returns a pointer, that is null or an object that the caller must free.
    pub fn allocates(self) -> Model {
        self.returning(Allocator::ANY)
    }

    /// It [allocates](Model::allocates) as many bytes as this argument says.
    pub fn allocates_bytes(self, argument: u8) -> Model {
        self.returning(Allocator::sized(argument))
    }

    /// It frees the first pointer from this argument on.
    pub fn frees(self, argument: u8) -> Model {
        Model(self.0.freeing(argument))
    }

    /// It calls the function that this argument points to.
    pub fn calls_back(self, argument: u8) -> Model {
        Model(self.0.calling(argument))
    }

    fn returning(self, allocator: Allocator) -> Model {
        Model(irdb_ir::Model { result: LibraryResult::Fresh, ..self.0.allocating(allocator) })
    }
}

/// The models that come from a project's settings.
#[cfg(feature = "settings")]
#[derive(Default)]
pub(crate) struct ConfiguredModels {
    models: BTreeMap<String, Model>,
    /// What each of their symbols had before.
    hidden: Vec<(String, Option<irdb_ir::Model>)>,
}

impl Database {
    /// Says what the function with this symbol does, in every file. This drops every result, so do it first.
    ///
    /// Findings and costs take the model's word, even if the program defines the function. It
    /// replaces a built-in or earlier model of that symbol. Rewrites and escapes never rely on it.
    pub fn add_model(&mut self, symbol: &str, model: Model) {
        self.db.store_mut().replace_model(symbol, Some(model.0));
        self.forget_results();
    }

    /// Puts these in place of the models of the last settings.
    #[cfg(feature = "settings")]
    pub(crate) fn set_configured_models(&mut self, models: &BTreeMap<String, Model>) {
        if self.configured.models == *models {
            return;
        }
        let store = self.db.store_mut();
        for (symbol, model) in self.configured.hidden.drain(..) {
            store.replace_model(&symbol, model);
        }
        for (symbol, model) in models {
            let hidden = store.replace_model(symbol, Some(model.0));
            self.configured.hidden.push((symbol.clone(), hidden));
        }
        self.configured.models = models.clone();
        self.forget_results();
    }
}
