//! The deepest chain below each function.
//!
//! Salsa is slow on cycles and deep chains, so this is solved outside it. A question gathers the
//! unsolved functions that it can reach, and solves their strongly connected components from the
//! bottom up. If a function is solved, so is all that it can reach. A component's solution depends
//! only on the program, and not on which member was asked about, or on which thread.
//!
//! A chain is a list of [`Link`]s whose tail is the callee's own chain, so all of them together take
//! linear room. An edit drops every solution, and the [`OwnFrame`] of the edited function alone.

use std::sync::Arc;

use irdb_ir::{Footprint, Table, Tokens, id_type};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use salsa::Database as _;

use super::cycle::{self, Hop, Member};
use super::own::{OwnFrame, Target};
use super::{Unbounded, UnboundedKind};
use crate::budget::Kept;
use crate::queries::Db;
use crate::{Error, FunctionId, Result};

id_type! {
    pub LinkId
}

#[derive(Default)]
pub(crate) struct Stacks {
    frames: FxHashMap<FunctionId, Arc<Kept<OwnFrame>>>,
    solved: FxHashMap<FunctionId, Solution>,
    links: Table<LinkId, Link>,
    pub(super) descriptions: FxHashMap<(FunctionId, UnboundedKind), Arc<Unbounded>>,
}

struct Solution {
    chain: LinkId,
    /// The nearest of each kind, sorted by kind.
    causes: Vec<Cause>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub function: FunctionId,
    pub bytes: u64,
    /// The bytes of this link and of those after it.
    pub depth: u64,
    /// How many links that is.
    pub steps: usize,
    next: Option<LinkId>,
}

/// The first instruction of its kind in a function.
#[derive(Clone, Copy)]
pub(super) struct Cause {
    pub kind: UnboundedKind,
    pub function: FunctionId,
    pub tokens: Tokens,
    /// How many calls lead to its function. A whole cycle counts as one.
    distance: usize,
}

pub(super) struct Deepest {
    pub own_bytes: u64,
    /// Never empty.
    pub links: Vec<Link>,
    pub causes: Vec<Cause>,
}

/// A function that was unsolved when a question reached it.
struct Reached {
    function: FunctionId,
    frame: Arc<Kept<OwnFrame>>,
    /// The function that each of its calls runs, if the program has it.
    callees: Vec<Option<FunctionId>>,
}

/// The first `max_links` of a function's deepest chain.
pub(super) fn deepest(db: &Db, function: FunctionId, max_links: usize) -> Result<Deepest> {
    let frame = own_frame(db, function)?;
    if frame.is_broken {
        return Err(Error::Broken);
    }
    solve(db, function)?;
    let stacks = db.world.tables.stacks.read();
    let Solution { chain, causes } = &stacks.solved[&function];
    let first = Some(stacks.links[*chain]);
    let links = std::iter::successors(first, |link| Some(stacks.links[link.next?]));
    let links = links.take(max_links).collect();
    Ok(Deepest { own_bytes: frame.bytes, links, causes: causes.clone() })
}

pub(super) fn own_frame(db: &Db, function: FunctionId) -> Result<Arc<Kept<OwnFrame>>> {
    let stacks = &db.world.tables.stacks;
    if let Some(known) = stacks.read().frames.get(&function) {
        return Ok(Arc::clone(known));
    }
    db.unwind_if_revision_cancelled();
    let frame = OwnFrame::read(db, db.function(function)?);
    // Its solution and its link are counted with it.
    let heap_bytes = frame.heap_bytes() + size_of::<(FunctionId, Solution, Link, Cause)>();
    let frame = Arc::new(Kept::entry(&db.world.totals, frame, heap_bytes));
    stacks.write().frames.insert(function, Arc::clone(&frame));
    Ok(frame)
}

fn solve(db: &Db, root: FunctionId) -> Result<()> {
    let stacks = &db.world.tables.stacks;
    let is_solved = |function| stacks.read().solved.contains_key(&function);
    if is_solved(root) {
        return Ok(());
    }
    let mut graph = DiGraph::<(), ()>::new();
    let mut nodes = FxHashMap::from_iter([(root, graph.add_node(()))]);
    let mut functions = vec![root];
    let mut reached = Vec::new();
    while let Some(&function) = functions.get(reached.len()) {
        let next = reach(db, function)?;
        for &callee in next.callees.iter().flatten().filter(|&&callee| !is_solved(callee)) {
            let node = *nodes.entry(callee).or_insert_with(|| {
                functions.push(callee);
                graph.add_node(())
            });
            graph.add_edge(NodeIndex::new(reached.len()), node, ());
        }
        reached.push(next);
    }

    let store = &db.world.store;
    for component in kosaraju_scc(&graph) {
        let mut members: Vec<_> = component.iter().map(|node| &reached[node.index()]).collect();
        members.sort_by_key(|member| {
            let (file, segment) = store.function(member.function).ok()?;
            Some((&file.name, member.function.file, segment.index))
        });
        // Another thread may have solved it by now. Only then can this be a part of a component.
        let mut stacks = stacks.write();
        if !stacks.solved.contains_key(&members[0].function) {
            stacks.add_component(&members);
        }
    }
    Ok(())
}

fn reach(db: &Db, function: FunctionId) -> Result<Reached> {
    let frame = own_frame(db, function)?;
    let mut callees = Vec::new();
    for call in &frame.calls {
        let mut callee = match call.target {
            Target::Named { key, .. } => db.world.store.resolve(function.file, key),
            Target::Indirect => None,
        };
        if let Some(defined) = callee
            && own_frame(db, defined)?.is_broken
        {
            callee = None;
        }
        callees.push(callee);
    }
    Ok(Reached { function, frame, callees })
}

/// Keeps the nearest cause of each kind, and among equals the first.
fn note(causes: &mut Vec<Cause>, cause: Cause) {
    match causes.binary_search_by_key(&cause.kind, |known| known.kind) {
        Ok(nth) if cause.distance < causes[nth].distance => causes[nth] = cause,
        Ok(_) => {}
        Err(nth) => causes.insert(nth, cause),
    }
}

impl Cause {
    fn one_call_further(self) -> Cause {
        Cause { distance: self.distance + 1, ..self }
    }
}

/// The call by which a member of a component goes deepest without staying in it.
#[derive(Clone, Copy, Default)]
struct Exit {
    copied: u64,
    chain: Option<LinkId>,
    /// With `copied`.
    depth: u64,
}

impl Stacks {
    /// After an edit of these functions.
    pub fn remove(&mut self, functions: &[FunctionId]) {
        let mut frames = std::mem::take(&mut self.frames);
        for function in functions {
            frames.remove(function);
        }
        *self = Stacks { frames, ..Stacks::default() };
    }

    /// All that the members call outside the component must be solved.
    fn add_component(&mut self, component: &[&Reached]) {
        let places: FxHashMap<_, _> =
            component.iter().enumerate().map(|(nth, member)| (member.function, nth)).collect();
        let exits: Vec<_> = component.iter().map(|member| self.exit(member)).collect();
        let mut members = Vec::new();
        for (member, exit) in component.iter().zip(&exits) {
            let mut hops = Vec::new();
            for (call, callee) in member.frame.calls.iter().zip(&member.callees) {
                if let Some(&to) = callee.and_then(|callee| places.get(&callee)) {
                    hops.push(Hop { to, copied: call.copied });
                }
            }
            members.push(Member { bytes: member.frame.bytes, below: exit.depth, hops });
        }

        let leave = |stacks: &mut Stacks, nth: usize| {
            stacks.link(component[nth], exits[nth].copied, exits[nth].chain)
        };
        let mut chains = vec![None; members.len()];
        for (nth, hop) in cycle::spanning_forest(&members) {
            chains[nth] = Some(match hop {
                Some(hop) => self.link(component[nth], hop.copied, chains[hop.to]),
                None => leave(self, nth),
            });
        }
        let causes = self.causes(component);
        for (nth, (chain, causes)) in chains.into_iter().flatten().zip(causes).enumerate() {
            let mut chain = chain;
            if let Some(route) = cycle::deeper_route(&members, nth, self.links[chain].depth) {
                chain = leave(self, route.last().map_or(nth, |hop| hop.to));
                for (step, hop) in route.iter().enumerate().rev() {
                    let from = if step == 0 { nth } else { route[step - 1].to };
                    chain = self.link(component[from], hop.copied, Some(chain));
                }
            }
            self.solved.insert(component[nth].function, Solution { chain, causes });
        }
    }

    fn link(&mut self, caller: &Reached, copied: u64, next: Option<LinkId>) -> LinkId {
        let bytes = caller.frame.bytes.saturating_add(copied);
        let rest = next.map(|next| self.links[next]);
        self.links.push(Link {
            function: caller.function,
            bytes,
            depth: bytes.saturating_add(rest.map_or(0, |rest| rest.depth)),
            steps: 1 + rest.map_or(0, |rest| rest.steps),
            next,
        })
    }

    fn exit(&self, member: &Reached) -> Exit {
        let mut best = Exit::default();
        for (call, callee) in member.frame.calls.iter().zip(&member.callees) {
            let chain = callee.and_then(|callee| self.solved.get(&callee)).map(|found| found.chain);
            let below = chain.map_or(0, |chain| self.links[chain].depth);
            let depth = below.saturating_add(call.copied);
            if depth > best.depth {
                best = Exit { copied: call.copied, chain, depth };
            }
        }
        best
    }

    /// For each member of a component that is about to be solved, the causes that it can reach.
    fn causes(&self, component: &[&Reached]) -> Vec<Vec<Cause>> {
        let mut all: Vec<_> = component.iter().map(|member| self.own_causes(member)).collect();
        let mut shared = Vec::new();
        for &cause in all.iter().flatten() {
            note(&mut shared, cause.one_call_further());
        }
        for causes in &mut all {
            for &cause in &shared {
                note(causes, cause);
            }
        }
        all
    }

    /// Those in a member itself, and below its calls that leave the component.
    fn own_causes(&self, member: &Reached) -> Vec<Cause> {
        let own = |kind, tokens| Cause { kind, function: member.function, tokens, distance: 0 };
        let mut causes = Vec::new();
        if let Some(slot) = member.frame.unbounded_slot {
            note(&mut causes, own(UnboundedKind::DynamicSlot, slot));
        }
        for (call, callee) in member.frame.calls.iter().zip(&member.callees) {
            let kind = match (callee.map(|callee| self.solved.get(&callee)), &call.target) {
                (Some(Some(below)), _) => {
                    for cause in &below.causes {
                        note(&mut causes, cause.one_call_further());
                    }
                    continue;
                }
                (Some(None), _) => UnboundedKind::Recursion,
                (None, Target::Indirect) => UnboundedKind::Indirect,
                (None, Target::Named { .. }) => UnboundedKind::Outside,
            };
            note(&mut causes, own(kind, call.tokens));
        }
        causes
    }
}
