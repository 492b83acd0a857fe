//! The salsa database and its inputs.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::Arc;

use irdb_ir::Footprint;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use salsa::Setter;

use super::custom::{ErasedQuery, Question};
use crate::budget::{Kept, Meter, Totals};
use crate::ids::{ProgramId, SegmentKey};
use crate::lints::Lints;
use crate::program::Tables;
use crate::store::{Excerpt, File, Segment, Store, Update};
use crate::{FileId, FunctionId, Result};

/// What salsa holds for a function once it has been checked: its input, and the memos of the small
/// queries. `tests/budget.rs` holds the count against the allocator's.
const FUNCTION_BYTES: usize = 1800;
/// The same for a user's query on a function.
const QUESTION_BYTES: usize = 200;

/// Stands for all the files of a program.
#[salsa::input]
pub(crate) struct ProgramInput {
    /// Counts the changes that may send a call elsewhere.
    #[returns(copy)]
    pub links: u64,
    /// Counts all changes.
    #[returns(copy)]
    pub edits: u64,
}

/// Stands for what a file holds outside any one function. A query depends only on the fields that it reads.
#[salsa::input]
pub(crate) struct FileInput {
    /// Counts the changes to its declarations.
    #[returns(copy)]
    pub declarations: u64,
    /// Counts all changes to its text.
    #[returns(copy)]
    pub edits: u64,
    #[returns(copy)]
    pub is_whole_module: bool,
    #[returns(copy)]
    pub program: ProgramInput,
}

/// Stands for a function's text, which the store holds.
#[salsa::input]
pub(crate) struct FunctionInput {
    #[returns(copy)]
    pub id: FunctionId,
    #[returns(copy)]
    pub text_hash: u64,
    #[returns(copy)]
    pub file: FileInput,
}

/// Called with a query's name and its function's, each time that a query runs.
pub(crate) type Observer = Arc<dyn Fn(&'static str, &str) + Send + Sync>;

/// What outlives any one salsa database.
#[derive(Clone, Default)]
pub(crate) struct World {
    pub store: Arc<Store>,
    pub totals: Arc<Totals>,
    pub tables: Arc<Tables>,
    /// Whether findings see a callee only through its declaration.
    pub ignores_callees: bool,
    pub lints: Lints,
    pub observer: Option<Observer>,
}

/// Inputs are made when first needed, so that a function nobody asks about costs nothing.
#[derive(Default)]
struct Inputs {
    programs: FxHashMap<ProgramId, ProgramInput>,
    files: FxHashMap<FileId, FileInput>,
    functions: FxHashMap<FunctionId, FunctionInput>,
    questions: FxHashMap<(FunctionInput, TypeId), Question>,
    placeholder: Option<FunctionInput>,
    /// How many inputs have lost their function. Salsa never frees them.
    orphans: usize,
    /// Whether some user's query has asked another.
    has_nested_questions: bool,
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
    // A writer goes on as soon as the last other `storage` is dropped, and then wants the store to itself.
    pub world: World,
    pub meter: Arc<Meter>,
    pub lifetime: Lifetime,
    inputs: Arc<Mutex<Inputs>>,
    /// Questions about one function tend to come together, and it may be large. Its reasons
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

impl Db {
    pub fn new(world: World, lifetime: Lifetime) -> Db {
        Db {
            meter: Arc::new(Meter::new(Arc::clone(&world.totals), lifetime == Lifetime::Lasting)),
            world,
            lifetime,
            inputs: Arc::default(),
            last_read: RefCell::default(),
            storage: salsa::Storage::default(),
        }
    }

    pub fn function(&self, id: FunctionId) -> Result<FunctionInput> {
        let (file, segment) = self.world.store.function(id)?;
        let Inputs { programs, files, functions, .. } = &mut *self.inputs.lock();
        Ok(*functions.entry(id).or_insert_with(|| {
            self.meter.add_residue(FUNCTION_BYTES);
            let program =
                *programs.entry(file.program).or_insert_with(|| ProgramInput::new(self, 0, 0));
            let new_file = || FileInput::new(self, 0, 0, file.is_whole_module(), program);
            FunctionInput::new(
                self,
                id,
                segment.hash,
                *files.entry(id.file).or_insert_with(new_file),
            )
        }))
    }

    /// The inputs of those of the functions that have one.
    pub fn inputs_of(&self, functions: &[FunctionId]) -> FxHashSet<FunctionInput> {
        let inputs = self.inputs.lock();
        functions.iter().filter_map(|id| inputs.functions.get(id)).copied().collect()
    }

    /// Makes an input stand for no function.
    pub fn turn_into_placeholder(&mut self, function: FunctionInput) {
        function.set_id(self).to(no_function());
    }

    /// Forgets users' queries on some functions, and returns their keys.
    pub fn take_questions(&self, functions: &FxHashSet<FunctionInput>) -> Vec<Question> {
        let questions = &mut self.inputs.lock().questions;
        let taken = questions.extract_if(|(function, _), _| functions.contains(function));
        taken.map(|(_, question)| question).collect()
    }

    /// Counts the result of a query that is never evicted.
    pub fn keep<T: Footprint>(&self, result: T) -> Kept<T> {
        let heap_bytes = result.heap_bytes();
        self.keep_sized(result, heap_bytes)
    }

    /// The same, for a result whose elements point to more.
    pub fn keep_sized<T>(&self, result: T, heap_bytes: usize) -> Kept<T> {
        let counted = if self.lifetime == Lifetime::Lasting { heap_bytes } else { 0 };
        Kept::result(&self.world.totals, result, counted)
    }

    /// An input that stands for no function. See [`Evictable::keep`].
    pub fn placeholder(&self) -> FunctionInput {
        *self.inputs.lock().placeholder.get_or_insert_with(|| {
            let file = FileInput::new(self, 0, 0, false, ProgramInput::new(self, 0, 0));
            FunctionInput::new(self, no_function(), 0, file)
        })
    }

    pub fn program(&self, function: FunctionInput) -> ProgramInput {
        function.file(self).program(self)
    }

    pub fn is_placeholder(&self, function: FunctionInput) -> bool {
        function.id(self).file == FileId::NONE
    }

    /// The key of a user's query on a function. Salsa would forget an interned one after a few edits.
    pub fn question(&self, function: FunctionInput, query: ErasedQuery) -> Question {
        let questions = &mut self.inputs.lock().questions;
        *questions.entry((function, query.id)).or_insert_with(|| {
            self.meter.add_residue(QUESTION_BYTES);
            Question::new(self, function, query)
        })
    }

    pub fn note_nested_question(&self) {
        self.inputs.lock().has_nested_questions = true;
    }

    /// A bound on how many of users' queries can lie in one chain of dependencies.
    pub fn longest_chain(&self) -> usize {
        let inputs = self.inputs.lock();
        if inputs.has_nested_questions { inputs.questions.len() } else { 1 }
    }

    /// The store's entry for a function. Reading it records no dependency.
    pub fn source(&self, function: FunctionInput) -> (&File, &Segment) {
        self.world.store.function(function.id(self)).unwrap_or_else(|error| error.throw())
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

    pub fn observe(&self, query: &'static str, function: FunctionInput) {
        if let Some(observer) = &self.world.observer {
            observer(query, self.source(function).1.function_name());
        }
    }

    /// Cancels all snapshots and waits for them, to change the store.
    pub fn store_mut(&mut self) -> &mut Store {
        salsa::Database::trigger_cancellation(self);
        self.last_read.get_mut().clear();
        // A snapshot that was kept from a discarding sweep has a salsa database of its own, so
        // nothing cancels it. It goes on with the old store and the old tables.
        self.tables_mut();
        Arc::make_mut(&mut self.world.store)
    }

    /// For use after [`Db::store_mut`].
    pub fn tables_mut(&mut self) -> &mut Tables {
        Arc::make_mut(&mut self.world.tables)
    }

    pub fn note_edit(&mut self, program: ProgramId) {
        let Some(input) = self.inputs.lock().programs.get(&program).copied() else { return };
        let edits = input.edits(self) + 1;
        input.set_edits(self).to(edits);
    }

    /// Notes a change that may send a program's calls elsewhere.
    pub fn note_links(&mut self, program: ProgramId) {
        self.note_edit(program);
        let Some(input) = self.inputs.lock().programs.get(&program).copied() else { return };
        let links = input.links(self) + 1;
        input.set_links(self).to(links);
        if !self.world.store.programs.contains_key(&program) {
            self.inputs.lock().programs.remove(&program);
        }
    }

    pub fn move_to_program(&mut self, files: &[FileId], program: ProgramId) {
        let inputs = Arc::clone(&self.inputs);
        let mut inputs = inputs.lock();
        let input = ProgramInput::new(self, 0, 0);
        inputs.programs.insert(program, input);
        for file in files.iter().filter_map(|file| inputs.files.get(file)) {
            file.set_program(self).to(input);
        }
    }

    /// Sets the inputs that an update of the store changed.
    pub fn apply(&mut self, file: FileId, update: &Update) {
        let inputs = Arc::clone(&self.inputs);
        let mut inputs = inputs.lock();
        for &segment in &update.removed {
            if inputs.functions.remove(&FunctionId { file, segment }).is_some() {
                inputs.orphans += 1;
            }
        }
        let store = Arc::clone(&self.world.store);
        let Ok(index) = store.file(file) else {
            inputs.files.remove(&file);
            return;
        };
        for &segment in &update.changed {
            if let Some(function) = inputs.functions.get(&FunctionId { file, segment }) {
                function.set_text_hash(self).to(index.segments[segment].hash);
            }
        }
        let Some(input) = inputs.files.get(&file) else { return };
        let edits = input.edits(self) + 1;
        input.set_edits(self).to(edits);
        if update.declarations_changed {
            input.set_declarations(self).to(edits);
        }
        if input.is_whole_module(self) != index.is_whole_module() {
            input.set_is_whole_module(self).to(index.is_whole_module());
        }
    }

    /// Whether so many inputs have lost their function that a new database would be much smaller.
    pub fn is_mostly_orphans(&self) -> bool {
        let inputs = self.inputs.lock();
        inputs.orphans > inputs.functions.len() / 2
    }
}

fn no_function() -> FunctionId {
    FunctionId { file: FileId::NONE, segment: SegmentKey::default() }
}
