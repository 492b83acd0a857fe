//! Finds a function's model: the user's, or else the built-in one.

use std::sync::Arc;

use irdb_ir::{Model, Namespace, SymbolKey};
use rustc_hash::FxHashMap;

use super::{File, Store};

/// The users' models. The store shares them with each of its files.
pub type StatedModels = Arc<FxHashMap<SymbolKey, Model>>;

fn key_of(symbol: &str) -> SymbolKey {
    SymbolKey::new(Namespace::Global, symbol.as_bytes())
}

impl Store {
    /// Adds or removes a model. Returns the one that it replaces.
    pub fn replace_model(&mut self, symbol: &str, model: Option<Model>) -> Option<Model> {
        let models = Arc::make_mut(&mut self.models);
        let earlier = match model {
            Some(model) => models.insert(key_of(symbol), model),
            None => models.remove(&key_of(symbol)),
        };
        self.unpin();
        for entry in Arc::make_mut(&mut self.files).values_mut() {
            if let Some(file) = entry.resident_mut() {
                Arc::make_mut(file).models = Arc::clone(&self.models);
            }
        }
        earlier
    }
}

impl File {
    /// The model of a function that has no body in the program. This may demangle the symbol.
    pub fn model(&self, symbol: &str) -> Option<Model> {
        self.stated_model(key_of(symbol)).or_else(|| irdb_models::model(symbol))
    }

    /// The user's model, which holds for a function with a body too.
    pub fn stated_model(&self, function: SymbolKey) -> Option<Model> {
        self.models.get(&function).copied()
    }
}

/// What is known of a function that has no body in the program.
#[derive(PartialEq)]
pub struct Outside {
    pub symbol: String,
    pub readable: String,
    pub model: Option<Model>,
}

impl Outside {
    pub fn new(file: &File, symbol: &str, readable: Option<String>) -> Outside {
        let model = file.model(symbol);
        Outside { symbol: symbol.into(), readable: readable.unwrap_or(symbol.into()), model }
    }
}
