//! The program's one call graph.
//!
//! A function's [`LocalSummary`] lists its call sites, and [`Calls`] says where each of them goes:
//! by name, through a pointer, or back from a library. [`Mentions`] only narrows searches and orders
//! work, which it can do before anything is lowered.

mod copies;
mod handles;
mod index;
mod local;
mod mentions;
mod outside;

use std::sync::Arc;

use irdb_analysis::calls::LocalSummary;
pub(crate) use irdb_analysis::calls::Route;
use irdb_analysis::digest::Target;
use irdb_engine::Need;
use irdb_ir::{Footprint, InstId, SymbolKey};
use serde::{Deserialize, Serialize};

pub(crate) use self::index::{Entry, Index, Postings, name_rules};
pub(crate) use self::local::Local;
pub(crate) use self::mentions::{Component, Mentions};
use crate::engine::{Codec, Computed, Input, Key, Rule, typed};
use crate::queries::Db;
pub(crate) use crate::targets::Callee;
use crate::targets::{self, Targets};
use crate::{FileId, FunctionId};
use irdb_store::{FunctionName, ProgramId};

/// Where each of a function's call sites goes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Calls {
    /// Only by name, which takes no other function's code.
    Direct,
    All,
}

/// In the order of the local summary's calls.
#[derive(Hash, Serialize, Deserialize)]
pub(crate) struct CallSites(pub Box<[CallSite]>);

#[derive(Hash, Serialize, Deserialize)]
pub(crate) struct CallSite {
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
    /// The function that it names.
    pub named: Option<Callee>,
    /// What an indirect call may reach, or the callbacks that a named function is given.
    pub targets: Option<Arc<[Callee]>>,
    pub is_indirect: bool,
    /// Whether the instruction itself allocates, whatever it calls.
    allocates: bool,
    /// Whether it is known to reach nothing else.
    pub is_complete: bool,
}

/// One call site with one of its callees.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    /// Its place among the call sites.
    pub call: u32,
    /// `None` for an instruction that allocates, and calls nothing.
    pub callee: Option<Callee>,
    pub route: Route,
    /// The part of the call's runs that go to this callee.
    pub share: f32,
}

impl Edge {
    pub fn defined(self) -> Option<FunctionId> {
        match self.callee? {
            Callee::Defined(function) => Some(function),
            Callee::Outside { .. } => None,
        }
    }
}

impl CallSite {
    pub fn targets(&self) -> &[Callee] {
        self.targets.as_deref().unwrap_or_default()
    }
}

impl CallSites {
    /// In text order.
    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        self.0.iter().zip(0..).flat_map(|(site, call)| {
            let direct = Edge { call, callee: site.named, route: Route::Direct, share: 1.0 };
            let route = if site.is_indirect { Route::Pointer } else { Route::Callback };
            let share = 1.0 / site.targets().len() as f32;
            let edge = move |&target| Edge { call, callee: Some(target), route, share };
            let direct = (site.allocates || !site.is_indirect).then_some(direct);
            direct.into_iter().chain(site.targets().iter().map(edge))
        })
    }

    /// The functions of the program, each once, in the order of their first calls.
    pub fn callees(&self) -> Vec<FunctionId> {
        distinct(self.edges().filter_map(Edge::defined))
    }

    /// The place of an instruction's call site.
    pub fn position(&self, inst: InstId) -> Option<usize> {
        self.0.binary_search_by_key(&inst, |site| site.inst).ok()
    }
}

/// Each function once, where it first comes.
pub(crate) fn distinct(functions: impl IntoIterator<Item = FunctionId>) -> Vec<FunctionId> {
    let mut seen = rustc_hash::FxHashSet::default();
    functions.into_iter().filter(|&function| seen.insert(function)).collect()
}

impl Rule for Calls {
    type Subject = FunctionId;
    type Value = CallSites;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "calls"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<CallSites> {
        let local = db.fetch(&Local, function);
        let mut sites = Vec::with_capacity(local.digest.calls.len());
        for call in &local.digest.calls {
            let named = match call.target {
                Target::Named(name) => Some(db.callee(function.file, name)),
                _ => None,
            };
            let is_indirect = matches!(call.target, Target::Indirect(..) | Target::Assembly);
            let is_complete = !is_indirect;
            sites.push(CallSite {
                inst: call.inst,
                named,
                targets: None,
                is_indirect,
                allocates: call.own.is_some(),
                is_complete,
            });
        }
        let has_targets = |site: &CallSite| {
            site.is_indirect || site.named.is_some_and(|callee| db.calls_back(function, callee))
        };
        if *self == Calls::All && !db.world.ignores_callees && sites.iter().any(has_targets) {
            for found in db.fetch(&SolveTargets, db.program_of(function.file)).of(function) {
                let site = &mut sites[found.call as usize];
                site.targets = Some(Arc::clone(&found.targets));
                site.is_complete = found.is_complete;
            }
        }
        let heap_bytes = sites.heap_bytes();
        Computed::hashed(CallSites(sites.into()), heap_bytes)
    }
}

/// The targets of all a program's indirect calls and callbacks. Each function reads its own through [`Calls`].
#[derive(Clone, Hash)]
struct SolveTargets;

impl Rule for SolveTargets {
    type Subject = ProgramId;
    type Value = Targets;

    fn name(&self) -> &'static str {
        "targets"
    }

    fn needs(&self, db: &Db, program: ProgramId) -> Vec<Key> {
        db.keys_in(&Local, program)
    }

    fn compute(&self, db: &Db, program: ProgramId, needs: &[Need<Key>]) -> Computed<Targets> {
        let files = db.files_of(program);
        for &file in &files {
            db.depend(Input::Declarations(file));
            db.depend(Input::Globals(file));
        }
        let summaries: Vec<Arc<LocalSummary>> =
            needs.iter().map(|need| typed(need.value.clone())).collect();
        let functions = needs.iter().zip(&summaries);
        let functions: Vec<_> =
            functions.map(|(need, it)| (need.key.subject(), &it.digest)).collect();
        let targets = targets::solve(&db.world.store, &files, &functions)
            .unwrap_or_else(|error| error.throw());
        let heap_bytes = targets.heap_bytes();
        Computed::hashed(targets, heap_bytes)
    }
}

impl Db {
    /// The function that runs when code in a file calls a name.
    pub fn resolve(&self, id: FileId, name: SymbolKey) -> Option<FunctionId> {
        let file = self.file(id);
        self.depend(Input::Declarations(id));
        if file.may_import(name) {
            self.depend_on_export(id, name);
        }
        self.world.store.resolve(id, name)
    }

    fn depend_on_export(&self, file: FileId, name: SymbolKey) {
        let entry = &self.world.store.files[&file];
        let is_alone = self.world.store.linked_files(entry).len() == 1;
        self.depend(if is_alone { Input::Files(entry.program) } else { Input::Export(name) });
    }

    fn callee(&self, file: FileId, name: SymbolKey) -> Callee {
        self.resolve(file, name).map_or(Callee::Outside { file, name }, Callee::Defined)
    }

    fn calls_back(&self, caller: FunctionId, callee: Callee) -> bool {
        let model = match callee {
            Callee::Outside { .. } => self.outside(caller, callee).model,
            Callee::Defined(function) => {
                self.file(function.file).stated_model(self.symbol_key(callee))
            }
        };
        model.is_some_and(|model| model.callback.is_some())
    }

    pub fn program_of(&self, file: FileId) -> ProgramId {
        let program = self.world.store.entry(file).unwrap_or_else(|error| error.throw()).program;
        self.depend(Input::Files(program));
        program
    }

    pub fn name_of(&self, function: FunctionId) -> FunctionName {
        self.program_of(function.file);
        let symbol = self.symbol_key(Callee::Defined(function));
        FunctionName { file: self.world.store.file_tag(function.file), symbol }
    }

    /// The function behind a name in a summary of `holder`.
    pub fn function_named(&self, name: FunctionName, holder: FunctionId) -> Option<FunctionId> {
        // An earlier dump in a log shares its name with the last.
        if name == self.name_of(holder) {
            return Some(holder);
        }
        let file = self.world.store.file_tagged(self.program_of(holder.file), name.file)?;
        self.depend(Input::Declarations(file));
        Some(FunctionId { file, segment: self.file(file).symbol(name.symbol)?.0 })
    }

    /// A program's files, by name.
    pub fn files_of(&self, program: ProgramId) -> Vec<FileId> {
        self.depend(Input::Files(program));
        self.world.store.files_by_name(program)
    }

    /// A rule's key for each function of a program, by the name of its file and then in text order.
    pub fn keys_in<R: Rule<Subject = FunctionId>>(&self, rule: &R, program: ProgramId) -> Vec<Key> {
        let rule = self.world.rules.id_of(rule);
        let mut keys = Vec::new();
        for file in self.files_of(program) {
            self.depend(Input::Declarations(file));
            let index = self.world.store.unpinned(file).unwrap_or_else(|error| error.throw());
            let segments = index.last_definitions();
            keys.extend(segments.map(|segment| Key::new(rule, FunctionId { file, segment })));
        }
        keys
    }
}
