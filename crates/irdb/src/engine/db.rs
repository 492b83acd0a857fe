//! The salsa databases, and how their queries depend on the store and on the engine.
//!
//! One *lasting* database follows the edits, and holds the results of the functions that someone is
//! looking at. Sweeps and the engine work in *scratch* databases, which are dropped before anything changes.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

use elsa::FrozenMap;
use irdb_engine::{Revision, Session};
use irdb_store::{Excerpt, File, FunctionInfo, RecentNodes, Segment, SegmentKey, Store};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use salsa::Setter;

use super::registry::RuleIds;
use super::{Cancellation, Engine, Key, Meter, Registry, Retention, Totals};
use crate::{FileId, FunctionId, Result};

/// What salsa holds for an input, and frees only with the whole database.
const INPUT_BYTES: usize = 150;
/// A scratch database is used again until it holds this much, which the processor's cache can too.
const MAX_SPARE_BYTES: usize = 512 << 10;

/// A database keeps about so many indexes from the cache in memory.
const MAX_PINS: usize = 32;

/// Names a function to salsa. Its text is in the store.
#[salsa::input]
pub(crate) struct FunctionInput {
    #[returns(copy)]
    pub id: FunctionId,
}

/// Stands in the lasting database for an input or a result of the engine.
#[salsa::input]
struct Watch {
    /// `None` once it stands for nothing. It is set anew whenever the engine invalidates the key.
    #[returns(copy)]
    key: Option<Key>,
}

/// When the engine last saw a result change. If an edit leaves that alone, it goes no further in salsa.
#[salsa::tracked(returns(copy))]
fn changed_at(queries: &dyn Queries, watch: Watch) -> Option<Revision> {
    let db = queries.db();
    db.world.engine.changed_at(db, watch.key(db)?).ok()
}

/// What the findings of a file say of one function, so that showing them takes no index from the cache.
pub(crate) struct LastChecked {
    pub function: FunctionId,
    pub info: FunctionInfo,
    #[cfg_attr(not(feature = "settings"), expect(dead_code))]
    pub may_have_mark: bool,
}

/// Called with a query's name and its function's, each time that a query runs.
pub(crate) type Observer = Arc<dyn Fn(&'static str, &str) + Send + Sync>;

/// What outlives any one salsa database.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub store: Arc<Store>,
    pub totals: Arc<Totals>,
    pub engine: Arc<Engine>,
    pub rules: Arc<Registry>,
    /// Whether findings see a callee only through its declaration.
    pub ignores_callees: bool,
    /// The [`crate::Lint`]s that were added, in a type that only their own module knows.
    pub lints: Option<Arc<dyn Any + Send + Sync>>,
    pub observer: Option<Observer>,
}

/// Inputs are made when first needed, so that a function nobody asks about costs nothing.
#[derive(Default)]
struct Inputs {
    functions: FxHashMap<FunctionId, FunctionInput>,
    watches: FxHashMap<Key, Watch>,
    placeholder: Option<FunctionInput>,
}

#[salsa::db]
pub(crate) struct Db {
    // A writer goes on as soon as the last other `storage` is dropped, and then wants the store to itself.
    pub world: World,
    pub meter: Arc<Meter>,
    /// Whether results are made to outlast edits, which takes a fingerprint of each function.
    pub retention: Retention,
    pub cancellation: Cancellation,
    pub session: Arc<Session<Key>>,
    /// The engine's values that this handle has lent out.
    pub pinned: FrozenMap<Key, irdb_engine::Value, FxBuildHasher>,
    /// Whether a user's query is running here.
    pub is_in_query: Cell<bool>,
    /// The function that was last asked about, whose body is likely to be here.
    pub focus: Cell<Option<FunctionId>>,
    pub last_checked: RefCell<Option<LastChecked>>,
    pub recent_nodes: Arc<RecentNodes>,
    pub(super) rule_ids: RefCell<RuleIds>,
    spare: RefCell<Option<Box<Db>>>,
    inputs: Arc<Mutex<Inputs>>,
    /// Requests about one function tend to come together, and it may be large. Its reasons
    /// quote its callees in between, so a few are kept. The latest is last.
    last_read: RefCell<Vec<Arc<Excerpt>>>,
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

/// Another handle on the same database, for another thread. It is cancelled apart.
impl Clone for Db {
    fn clone(&self) -> Db {
        let mut db =
            Db::assemble(self.world.clone(), Arc::clone(&self.meter), self.storage.clone());
        db.retention = self.retention;
        db.inputs = Arc::clone(&self.inputs);
        db.cancellation.share_writer_of(&self.cancellation);
        db
    }
}

impl Db {
    fn assemble(world: World, meter: Arc<Meter>, storage: salsa::Storage<Db>) -> Db {
        let mut db = Db {
            world,
            meter,
            retention: Retention::Keep,
            cancellation: Cancellation::default(),
            session: Arc::default(),
            pinned: FrozenMap::default(),
            is_in_query: Cell::new(false),
            focus: Cell::new(None),
            last_checked: RefCell::default(),
            recent_nodes: Arc::default(),
            rule_ids: RefCell::default(),
            spare: RefCell::default(),
            inputs: Arc::default(),
            last_read: RefCell::default(),
            storage,
        };
        db.cancellation = Cancellation::of(&db);
        db
    }

    pub fn lasting(world: World) -> Db {
        let meter = Meter::new(Arc::clone(&world.totals), true);
        Db::assemble(world, Arc::new(meter), salsa::Storage::default())
    }

    pub fn scratch(mut world: World, mut retention: Retention) -> Db {
        if world.store.pager.is_some() {
            // The indexes that it reads back are let go with it, and its results go to the cache.
            world.store = Arc::new(Store::clone(&world.store));
            retention = Retention::Keep;
        }
        let meter = Meter::new(Arc::clone(&world.totals), false);
        let mut db = Db::assemble(world, Arc::new(meter), salsa::Storage::default());
        db.retention = retention;
        db
    }

    pub fn is_lasting(&self) -> bool {
        self.meter.evicts()
    }

    /// Lends a rule a scratch database, in which to ask about one function.
    ///
    /// One query can reach every function, and salsa evicts nothing until it is answered. So the
    /// bodies that it needs go to a spare database, which is replaced whenever it has filled up.
    pub fn with_scratch<T>(&self, id: FunctionId, work: impl FnOnce(&Db) -> T) -> T {
        if !self.is_lasting() && self.focus.get() == Some(id) {
            return salsa::attach_allow_change(self, || work(self));
        }
        self.with_spare(|spare| {
            spare.focus.set(Some(id));
            spare.with_scratch(id, work)
        })
    }

    /// Runs a rule. One request can reach every file, and must not keep all their indexes in memory.
    pub(super) fn with_few_pins<T>(&self, work: impl FnOnce(&Db) -> T) -> T {
        if self.world.store.pins() <= MAX_PINS {
            return work(self);
        }
        self.with_spare(|spare| salsa::attach_allow_change(spare, || work(spare)))
    }

    fn with_spare<T>(&self, work: impl FnOnce(&Db) -> T) -> T {
        let spare = self.spare.take().unwrap_or_else(|| {
            let mut spare = Db::scratch(self.world.clone(), self.retention);
            spare.cancellation = self.cancellation.clone();
            spare.recent_nodes = Arc::clone(&self.recent_nodes);
            spare.session = Arc::clone(&self.session);
            Box::new(spare)
        });
        let result = work(&spare);
        let bytes = spare.meter.bytes() + spare.meter.residue();
        if bytes <= MAX_SPARE_BYTES && spare.world.store.pins() < MAX_PINS {
            self.spare.replace(Some(spare));
        }
        result
    }

    pub fn function(&self, id: FunctionId) -> Result<FunctionInput> {
        self.world.store.function(id)?;
        Ok(*self.inputs.lock().functions.entry(id).or_insert_with(|| {
            self.meter.add_residue(INPUT_BYTES);
            FunctionInput::new(self, id)
        }))
    }

    /// Makes whatever is running depend on a part of the store, or on a result of the engine.
    pub fn depend(&self, on: impl Into<Key>) {
        let key = on.into();
        if !self.is_lasting() || self.session.frame().is_some() {
            return self.session.read(&[key]);
        }
        let watch = *self.inputs.lock().watches.entry(key).or_insert_with(|| {
            self.meter.add_residue(2 * INPUT_BYTES);
            Watch::new(self, Some(key))
        });
        if irdb_engine::Key::is_input(key) {
            watch.key(self);
        } else {
            changed_at(self, watch);
        }
    }

    /// Tells salsa of inputs that have changed, and of results that the engine must verify.
    pub fn invalidate_watches(&mut self, keys: &[Key]) {
        let inputs = Arc::clone(&self.inputs);
        let inputs = inputs.lock();
        for key in keys {
            if let Some(watch) = inputs.watches.get(key) {
                watch.set_key(self).to(Some(*key));
            }
        }
    }

    pub fn remove_watches(&mut self, is_gone: impl Fn(Key) -> bool) {
        let inputs = Arc::clone(&self.inputs);
        for (_, watch) in inputs.lock().watches.extract_if(|&key, _| is_gone(key)) {
            watch.set_key(self).to(None);
        }
    }

    /// Those of the functions that salsa has been asked about that pass a test.
    pub fn functions_with_inputs(&self, test: impl Fn(FunctionId) -> bool) -> Vec<FunctionId> {
        self.inputs.lock().functions.keys().copied().filter(|&id| test(id)).collect()
    }

    /// Makes the inputs of some functions stand for none, and returns them.
    pub fn remove_functions(&mut self, functions: &[FunctionId]) -> FxHashSet<FunctionInput> {
        let mut inputs = self.inputs.lock();
        let removed: FxHashSet<_> =
            functions.iter().filter_map(|id| inputs.functions.remove(id)).collect();
        drop(inputs);
        for function in &removed {
            function.set_id(self).to(no_function());
        }
        removed
    }

    /// An input that stands for no function. See [`super::Evictable::keep`].
    pub fn placeholder(&self) -> FunctionInput {
        *self
            .inputs
            .lock()
            .placeholder
            .get_or_insert_with(|| FunctionInput::new(self, no_function()))
    }

    pub fn is_placeholder(&self, function: FunctionInput) -> bool {
        function.id(self).file == FileId::NONE
    }

    /// The store's entry for a function. Reading it records no dependency.
    pub fn source(&self, function: FunctionInput) -> (&File, &Segment) {
        self.entry(function.id(self))
    }

    /// The same, by id.
    pub fn entry(&self, function: FunctionId) -> (&File, &Segment) {
        self.world.store.function(function).unwrap_or_else(|error| error.throw())
    }

    /// Whether an id stands for a function. Asking records no dependency.
    pub fn has_function(&self, function: FunctionId) -> bool {
        self.world.store.files.contains_key(&function.file)
            && self.file(function.file).segments.contains_key(function.segment)
    }

    /// The store's entry for a file. Reading it records no dependency.
    pub fn file(&self, file: FileId) -> &File {
        self.world.store.file(file).unwrap_or_else(|error| error.throw())
    }

    /// A segment's text with its lines. Reading it records no dependency.
    pub fn excerpt(&self, file: FileId, segment: SegmentKey) -> Result<Arc<Excerpt>> {
        const KEPT: usize = 4;
        let mut recent = self.last_read.borrow_mut();
        let excerpt = match recent.iter().position(|excerpt| excerpt.of == (file, segment)) {
            Some(nth) => recent.remove(nth),
            None => Arc::new(Excerpt::new(file, self.world.store.file(file)?, segment)?),
        };
        if recent.len() == KEPT {
            recent.remove(0);
        }
        recent.push(Arc::clone(&excerpt));
        Ok(excerpt)
    }

    /// A result about a whole file or program is reported without a function's name.
    pub fn observe(&self, query: &'static str, function: Option<FunctionId>) {
        if let Some(observer) = &self.world.observer {
            observer(query, function.map_or("", |id| self.entry(id).1.function_name()));
        }
    }

    /// Cancels all snapshots, and waits until they are dropped.
    pub fn cancel_readers(&mut self) {
        let _waiting = self.cancellation.announce_writer();
        salsa::Database::trigger_cancellation(self);
    }

    pub fn store_mut(&mut self) -> &mut Store {
        self.engine_mut();
        let store = Arc::make_mut(&mut self.world.store);
        store.unpin();
        store
    }

    pub fn engine_mut(&mut self) -> &mut Engine {
        self.cancel_readers();
        // Salsa may have run queries on this very handle, to free their results.
        self.last_read.get_mut().clear();
        self.pinned.as_mut().clear();
        self.spare.take();
        self.last_checked.take();
        self.recent_nodes = Arc::default();
        // Nothing cancels a snapshot that was kept from a discarding sweep. It goes on with the old
        // store and the old engine.
        Arc::make_mut(&mut self.world.engine)
    }
}

fn no_function() -> FunctionId {
    FunctionId { file: FileId::NONE, segment: SegmentKey::default() }
}
