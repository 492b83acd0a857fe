//! What is known across calls. It lives outside salsa, and an edit removes only what it may have made wrong.

use std::sync::Arc;

use irdb_ir::Footprint;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{CallGraph, Node};
use super::heap;
use super::owners::Search;
use super::summaries::{Memos, Round};
use crate::budget::Kept;
use crate::facts::frame::Stacks;
use crate::ids::ProgramId;
use crate::queries::World;
use crate::queries::escape::Solved;
use crate::{FunctionId, Result};

/// For each function, those whose text seems to call it, in the order of the program's text.
pub(super) type Callers = FxHashMap<FunctionId, Vec<FunctionId>>;

#[derive(Default)]
pub(crate) struct Tables {
    pub escapes: RwLock<Solved>,
    pub heap: heap::Cache,
    pub sources: crate::sources::Cache,
    pub stacks: RwLock<Stacks>,
    pub(super) graph: RwLock<CallGraph>,
    pub(super) memos: Mutex<Memos>,
    callers: Mutex<FxHashMap<ProgramId, Arc<Kept<Callers>>>>,
    pub(super) owners: Mutex<FxHashMap<ProgramId, Arc<Search>>>,
    /// The functions that have asked which fields are owners. An edit anywhere may change their findings.
    pub(super) disposers: Mutex<FxHashSet<FunctionId>>,
}

/// Only a change that finds a reader which nothing can cancel needs a copy.
impl Clone for Tables {
    fn clone(&self) -> Self {
        Tables {
            escapes: RwLock::new(self.escapes.read().clone()),
            stacks: RwLock::default(),
            heap: self.heap.clone(),
            sources: Default::default(),
            graph: RwLock::new(self.graph.read().clone()),
            memos: Mutex::new(self.memos.lock().clone()),
            callers: Mutex::default(),
            owners: Mutex::default(),
            disposers: Mutex::new(self.disposers.lock().clone()),
        }
    }
}

impl Tables {
    /// Drops what was read from the text of functions that have changed or gone.
    pub fn forget_text(&mut self, changed: &[FunctionId], removed: &[FunctionId]) {
        for function in changed.iter().chain(removed) {
            self.graph.get_mut().names.remove(function);
            self.heap.forget_text(*function);
            self.sources.forget_text(*function);
        }
        for &function in removed {
            self.memos.get_mut().remove(&(function, Round::First));
            self.memos.get_mut().remove(&(function, Round::Last));
            self.disposers.get_mut().remove(&function);
        }
    }

    /// Drops all that can be worked out again. Who has rested on whom stays, since answers that
    /// were given out must still be named by [`crate::Change::callers`].
    pub fn forget_all_but_callers(&mut self) {
        let Tables { graph, disposers, .. } = std::mem::take(self);
        self.graph = RwLock::new(graph.into_inner().into_callers());
        self.disposers = disposers;
    }

    /// Gives back the room of entries that were removed.
    pub fn shrink(&mut self) {
        self.graph.get_mut().names.shrink_to_fit();
        self.graph.get_mut().nodes.shrink_to_fit();
        self.memos.get_mut().shrink_to_fit();
    }

    /// Makes the results of some functions, and of all that reach them, be checked before their
    /// next use. Returns those whose summaries or findings are in doubt.
    pub fn doubt(&mut self, functions: &[FunctionId]) -> FxHashSet<FunctionId> {
        self.callers.get_mut().clear();
        self.owners.get_mut().clear();
        self.heap.forget_solutions();
        self.escapes.get_mut().remove(functions);
        self.stacks.get_mut().remove(functions);
        let mut doubted = self.graph.get_mut().remove(functions);
        doubted.extend(self.disposers.get_mut().iter());
        doubted
    }
}

impl World {
    pub(super) fn node(&self, function: FunctionId) -> Result<Arc<Kept<Node>>> {
        if let Some(node) = self.tables.graph.read().nodes.get(&function) {
            return Ok(Arc::clone(node));
        }
        self.tables.graph.write().add(self, function)
    }

    /// This scans every function of the program that has not been scanned since it changed.
    pub(super) fn callers(&self, program: ProgramId) -> Result<Arc<Kept<Callers>>> {
        let mut known = self.tables.callers.lock();
        if let Some(callers) = known.get(&program) {
            return Ok(Arc::clone(callers));
        }
        let mut graph = self.tables.graph.write();
        let mut callers = Callers::default();
        for caller in self.store.functions_of(program) {
            for call in graph.calls(self, caller)? {
                let list = callers.entry(call.callee).or_default();
                // An alias gives a function a second name.
                if list.last() != Some(&caller) {
                    list.push(caller);
                }
            }
        }
        let heap_bytes =
            callers.heap_bytes() + callers.values().map(Vec::heap_bytes).sum::<usize>();
        let callers = Arc::new(Kept::entry(&self.totals, callers, heap_bytes));
        Ok(Arc::clone(known.entry(program).or_insert(callers)))
    }
}
