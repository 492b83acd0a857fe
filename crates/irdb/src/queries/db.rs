//! The salsa database and its inputs.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use salsa::Setter;

use super::escape::Solved;
use crate::budget::{Meter, Totals};
use crate::store::{File, Segment, Store, Update};
use crate::{FileId, FunctionId, Result};

/// Stands for all of a file's declarations.
#[salsa::input]
pub(crate) struct Declarations {
    #[returns(copy)]
    pub revision: u64,
}

/// Stands for a function's text, which the store holds.
#[salsa::input]
pub(crate) struct Function {
    #[returns(copy)]
    pub id: FunctionId,
    #[returns(copy)]
    pub text_hash: u64,
    #[returns(copy)]
    pub declarations: Declarations,
}

/// Called with a query's name and its function's, each time that a query runs.
pub(crate) type Observer = Arc<dyn Fn(&'static str, &str) + Send + Sync>;

/// What outlives any one salsa database.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub store: Arc<Store>,
    pub totals: Arc<Totals>,
    pub solved: Arc<RwLock<Solved>>,
    pub observer: Option<Observer>,
}

/// Inputs are made when first needed, so that a function nobody asks about costs nothing.
#[derive(Default)]
struct Inputs {
    files: FxHashMap<FileId, Declarations>,
    functions: FxHashMap<FunctionId, Function>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// Follows edits.
    Lasting,
    /// Is dropped before anything changes, so it need not work out what a change would affect.
    Passing,
}

#[salsa::db]
#[derive(Clone)]
pub(crate) struct Db {
    // A writer goes on as soon as the last other `storage` is dropped, and then needs the store to itself.
    pub world: World,
    pub meter: Arc<Meter>,
    pub lifetime: Lifetime,
    inputs: Arc<Mutex<Inputs>>,
    /// Inputs whose function is gone. Salsa never frees them.
    orphans: Arc<AtomicUsize>,
    storage: salsa::Storage<Self>,
}

#[salsa::db]
impl salsa::Database for Db {}

#[salsa::db]
pub(crate) trait Queries: salsa::Database {
    fn db(&self) -> &Db;
}

#[salsa::db]
impl Queries for Db {
    fn db(&self) -> &Db {
        self
    }
}

impl Db {
    pub fn new(world: World, lifetime: Lifetime) -> Db {
        let meter = Arc::new(Meter::new(Arc::clone(&world.totals)));
        Db {
            world,
            meter,
            lifetime,
            inputs: Arc::default(),
            orphans: Arc::default(),
            storage: salsa::Storage::default(),
        }
    }

    pub fn function(&self, id: FunctionId) -> Result<Function> {
        let (_, segment) = self.world.store.function(id)?;
        let Inputs { files, functions } = &mut *self.inputs.lock();
        Ok(*functions.entry(id).or_insert_with(|| {
            let declarations = *files.entry(id.file).or_insert_with(|| Declarations::new(self, 0));
            Function::new(self, id, segment.hash, declarations)
        }))
    }

    /// The store's entry for a function. Reading it records no dependency.
    pub fn source(&self, function: Function) -> (&File, &Segment) {
        self.world.store.function(function.id(self)).unwrap_or_else(|error| error.throw())
    }

    pub fn observe(&self, query: &'static str, function: Function) {
        if let Some(observer) = &self.world.observer {
            observer(query, self.source(function).1.function_name());
        }
    }

    /// Cancels all snapshots and waits for them, to change the store.
    pub fn store_mut(&mut self) -> &mut Store {
        salsa::Database::trigger_cancellation(self);
        *self.world.solved.write() = Solved::default();
        Arc::get_mut(&mut self.world.store)
            .expect("every other handle on the store is dropped before its salsa handle")
    }

    /// Sets the inputs that an update of the store changed.
    pub fn apply(&mut self, file: FileId, update: &Update) {
        let inputs = Arc::clone(&self.inputs);
        let mut inputs = inputs.lock();
        for &segment in &update.removed {
            self.orphans.fetch_add(
                inputs.functions.remove(&FunctionId { file, segment }).iter().len(),
                Relaxed,
            );
        }
        for id in update.changed.iter().map(|&segment| FunctionId { file, segment }) {
            if let Some((function, (_, segment))) =
                inputs.functions.get(&id).zip(self.world.store.function(id).ok())
            {
                let hash = segment.hash;
                function.set_text_hash(self).to(hash);
            }
        }
        if let Some(declarations) = inputs.files.get(&file).filter(|_| update.declarations_changed)
        {
            let next = declarations.revision(self) + 1;
            declarations.set_revision(self).to(next);
        }
    }

    /// How many functions have inputs, and how many inputs have lost their function.
    pub fn input_counts(&self) -> (usize, usize) {
        (self.inputs.lock().functions.len(), self.orphans.load(Relaxed))
    }
}
