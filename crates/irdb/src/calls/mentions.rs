//! What a scan of a function's text tells, without lowering it. There may be too much, and never too little.

use irdb_engine::Need;
use irdb_ir::{Footprint, SymbolKey};
use serde::{Deserialize, Serialize};

use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::queries::Db;
use crate::{Callees, Cycle, CycleCallee, Function, FunctionId, HeapSize, Summary};

#[derive(Clone, Hash)]
pub(crate) struct Mentions;

#[derive(Hash, Serialize, Deserialize)]
pub(crate) struct Mentioned {
    /// The functions of the program that it seems to call directly, sorted by the names that it uses.
    pub callees: Box<[(SymbolKey, FunctionId)]>,
    /// The structs whose fields it seems to use.
    pub structs: Box<[SymbolKey]>,
    pub may_return: bool,
}

impl Mentioned {
    pub fn callee(&self, name: SymbolKey) -> Option<FunctionId> {
        let nth = self.callees.binary_search_by_key(&name, |&(name, _)| name).ok()?;
        Some(self.callees[nth].1)
    }
}

impl Rule for Mentions {
    type Subject = FunctionId;
    type Value = Mentioned;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "mentions"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<Mentioned> {
        db.depend(Input::Text(function));
        let (file, segment) = db.entry(function);
        let text = segment.read().unwrap_or_else(|error| error.throw());
        let code = &text[segment.function().map_or(0, |symbol| symbol.name.end as usize)..];
        let names = sorted(file.dialect().called_names(code)).into_iter();
        let callees: Box<[_]> =
            names.filter_map(|name| Some((name, db.resolve(function.file, name)?))).collect();
        let structs: Box<[_]> = sorted(file.dialect().metadata().used_structs(code)).into();
        let heap_bytes = Footprint::heap_bytes(&callees) + Footprint::heap_bytes(&structs);
        let may_return = file.dialect().metadata().may_return(code);
        Computed::hashed(Mentioned { callees, structs, may_return }, heap_bytes)
    }
}

fn sorted(mut names: Vec<SymbolKey>) -> Vec<SymbolKey> {
    names.sort_unstable();
    names.dedup();
    names
}

/// A function's place among the strongly connected components of the calls that [`Mentions`] finds.
#[derive(Clone, Hash)]
pub(crate) struct Component;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    /// The longest chain of components below it.
    pub height: u32,
    /// The places in [`Mentioned::callees`] of those that can lead back to it, in order.
    pub recursive: Box<[usize]>,
}

impl HeapSize for Placement {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.recursive)
    }
}

impl Summary for Component {
    const NAME: &'static str = "component";
    const VERSION: u32 = 1;
    type Value = Placement;

    fn initial(&self) -> Placement {
        Placement::default()
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        let mentioned = function.db.pin(&Mentions, function.id());
        mentioned.callees.iter().map(|&(_, callee)| (callee, Component)).collect()
    }

    fn compute(&self, _: Function<'_>, callees: &Callees<'_, Placement>) -> Placement {
        let height = callees.values().map(|callee| callee.height + 1).max().unwrap_or(0);
        Placement { height, recursive: Box::default() }
    }

    fn interface(value: &Placement) -> impl Serialize {
        value.height
    }

    fn solve_cycle(cycle: &Cycle<'_, Self>) -> Option<Vec<Placement>> {
        let mut height = 0;
        let mut lists = Vec::new();
        for member in 0..cycle.functions().len() {
            let mut recursive = Vec::new();
            for (nth, (_, callee)) in cycle.callees(member).iter().enumerate() {
                match callee {
                    CycleCallee::Member(_) => recursive.push(nth),
                    CycleCallee::Solved(below) => height = height.max(below.height + 1),
                }
            }
            lists.push(recursive);
        }
        Some(lists.into_iter().map(|list| Placement { height, recursive: list.into() }).collect())
    }
}
