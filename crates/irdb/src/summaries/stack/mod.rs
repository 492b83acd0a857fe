//! The deepest chain of calls below each function, and what leaves it without a bound.
//!
//! A function's value holds its chain only up to the first callee that has the rest, so all chains
//! together take linear room.

mod cycle;

use irdb_analysis::digest::Target;
use irdb_ir::{InstId, Meaning, Traits, serde_id};
use irdb_store::{FunctionName, spelled_as_in_json};
use serde::{Deserialize, Serialize};

use self::cycle::{Hop, Member};
use crate::calls::{Calls, Edge, Local, Route, distinct};
use crate::engine::Input;
use crate::queries::Db;
use crate::{Callees, Cycle, CycleCallee, Error, Function, FunctionId, HeapSize, Summary};

/// Why a stack has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum UnboundedKind {
    /// A call that can lead back to its own function.
    Recursion,
    /// A slot whose size is not known, or that a loop makes again and again.
    DynamicSlot,
    /// A call of a value, such as a function pointer, that may reach more than its known targets.
    Indirect,
    /// A call of a function that the program does not define, that the linker may replace, or whose
    /// errors leave it no frame.
    Outside,
}

spelled_as_in_json!(UnboundedKind);

/// Every function on a long chain has lists of its own, so whole ones would be quadratic.
pub(crate) const MAX_LISTED: usize = 128;

/// Each value lists up to so many recursions. A long list for every function of a program takes
/// more room than all else about it, so only those who show the list ask for one.
#[derive(Clone, Hash)]
pub(crate) struct StackDepth<const RECURSIONS: usize>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stack {
    /// The bytes of the deepest chain.
    pub depth: u64,
    /// How many functions that has.
    pub steps: usize,
    /// Its start, from the function itself.
    pub first_steps: Vec<Step>,
    /// The function whose own chain is the rest.
    pub next: Option<FunctionName>,
    /// The nearest case of each kind, and of each recursion. Sorted by kind, and then the nearest first.
    pub causes: Vec<Cause>,
}

impl HeapSize for Stack {
    fn heap_bytes(&self) -> usize {
        size_of_val(&*self.first_steps) + size_of_val(&*self.causes)
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Step {
    pub function: FunctionName,
    /// Its frame, and the arguments that it copies to the stack for the next step.
    pub bytes: u64,
}

/// The first instruction of its kind in a function.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cause {
    pub kind: UnboundedKind,
    /// How many calls lead to its function. A whole cycle counts as one.
    pub distance: usize,
    pub function: FunctionName,
    #[serde(with = "serde_id")]
    pub inst: InstId,
    /// Its place among its function's edges, if it is a call with a callee.
    pub edge: Option<usize>,
    /// For a recursion, the member that stands for it.
    cycle: Option<FunctionName>,
}

/// What a function adds to a chain, given its callees outside its cycle.
struct Frame<'a> {
    name: FunctionName,
    bytes: u64,
    /// The call by which it goes deepest without staying in its cycle.
    exit: Option<Exit<'a>>,
    hops: Vec<Hop>,
    causes: Vec<Cause>,
}

#[derive(Clone, Copy)]
struct Exit<'a> {
    copied: u64,
    below: Option<(FunctionName, &'a Stack)>,
}

impl Exit<'_> {
    fn depth(self) -> u64 {
        self.below.map_or(0, |(_, stack)| stack.depth).saturating_add(self.copied)
    }
}

/// The edges of the calls that can run, each with its place among all.
fn live_edges(db: &Db, function: FunctionId) -> impl Iterator<Item = (usize, Edge)> {
    let calls = &db.pin(&Local, function).digest.calls;
    let edges = db.pin(&Calls::All, function).edges().enumerate();
    edges.filter(|(_, edge)| edge.callee.is_some() && calls[edge.call as usize].is_reachable)
}

/// Whether the linker may take another body for a function, as for a weak one.
fn is_replaceable(db: &Db, function: FunctionId) -> bool {
    db.depend(Input::Declarations(function.file));
    let meaning = db.entry(function).1.function().map(|symbol| &symbol.meaning);
    matches!(meaning, Some(Meaning::Function { signature, .. }) if signature.traits.contains(Traits::REPLACEABLE))
}

impl<'a> Frame<'a> {
    fn new(
        db: &Db,
        function: FunctionId,
        cycle: Option<FunctionName>,
        recursions: usize,
        value_of: impl Fn(FunctionId) -> Option<CycleCallee<'a, Stack>>,
    ) -> Frame<'a> {
        let local = db.pin(&Local, function);
        if local.is_broken {
            Error::Broken.throw();
        }
        let digest = &local.digest;
        let name = db.name_of(function);
        let own =
            |kind, inst, edge| Cause { kind, distance: 0, function: name, inst, edge, cycle: None };
        let mut frame = Frame {
            name,
            bytes: digest.frame.bytes,
            exit: None,
            hops: Vec::new(),
            causes: Vec::new(),
        };
        let slot = digest.frame.unbounded_slot;
        frame.causes.extend(slot.map(|slot| own(UnboundedKind::DynamicSlot, slot, None)));
        for (call, site) in digest.calls.iter().zip(&db.pin(&Calls::All, function).0) {
            if call.is_reachable && !site.is_complete && matches!(call.target, Target::Indirect(..))
            {
                frame.causes.push(own(UnboundedKind::Indirect, call.inst, None));
                frame.offer(Exit { copied: call.copied, below: None });
            }
        }
        let mut merged = rustc_hash::FxHashSet::default();
        for (nth, edge) in live_edges(db, function) {
            let call = &digest.calls[edge.call as usize];
            let copied = if edge.route == Route::Callback { 0 } else { call.copied };
            if edge.defined().is_some_and(|callee| is_replaceable(db, callee)) {
                frame.causes.push(own(UnboundedKind::Outside, call.inst, Some(nth)));
            }
            match edge.defined().and_then(|callee| Some((callee, value_of(callee)?))) {
                Some((_, CycleCallee::Member(to))) => {
                    frame.hops.push(Hop { to, copied });
                    frame.causes.push(Cause {
                        cycle,
                        ..own(UnboundedKind::Recursion, call.inst, Some(nth))
                    });
                }
                Some((callee, CycleCallee::Solved(stack))) => {
                    frame.offer(Exit { copied, below: Some((db.name_of(callee), stack)) });
                    if merged.insert(callee) {
                        frame.causes.extend(stack.causes.iter().map(Cause::one_call_further));
                    }
                }
                None => {
                    frame.offer(Exit { copied, below: None });
                    frame.causes.push(own(UnboundedKind::Outside, call.inst, Some(nth)));
                }
            }
        }
        keep_nearest(&mut frame.causes, recursions);
        frame
    }

    fn offer(&mut self, exit: Exit<'a>) {
        if exit.depth() > self.exit.map_or(0, Exit::depth) {
            self.exit = Some(exit);
        }
    }

    /// The chain that leaves the cycle here.
    fn leave(&self) -> Stack {
        let bytes = self.bytes.saturating_add(self.exit.map_or(0, |exit| exit.copied));
        let below = self.exit.and_then(|exit| exit.below);
        Stack {
            depth: bytes.saturating_add(below.map_or(0, |(_, stack)| stack.depth)),
            steps: 1 + below.map_or(0, |(_, stack)| stack.steps),
            first_steps: vec![Step { function: self.name, bytes }],
            next: below.map(|(name, _)| name),
            causes: Vec::new(),
        }
    }

    /// The chain that goes on to another member of the cycle.
    fn hop(&self, hop: Hop, rest: &Stack) -> Stack {
        let bytes = self.bytes.saturating_add(hop.copied);
        let mut first_steps = vec![Step { function: self.name, bytes }];
        first_steps.extend(rest.first_steps.iter().take(MAX_LISTED - 1));
        let depth = bytes.saturating_add(rest.depth);
        Stack { depth, steps: 1 + rest.steps, first_steps, next: rest.next, causes: Vec::new() }
    }
}

impl Cause {
    fn one_call_further(&self) -> Cause {
        Cause { distance: self.distance + 1, ..*self }
    }
}

/// Keeps the nearest cause of each kind and each recursion, and among equals the first.
fn keep_nearest(causes: &mut Vec<Cause>, most_recursions: usize) {
    causes.sort_by_key(|cause| (cause.kind, cause.distance));
    let mut seen = rustc_hash::FxHashSet::default();
    let mut recursions = 0;
    causes.retain(|cause| {
        let is_new = seen.insert((cause.kind, cause.cycle));
        recursions += usize::from(is_new && cause.cycle.is_some());
        is_new && (cause.cycle.is_none() || recursions <= most_recursions)
    });
    causes.shrink_to_fit();
}

impl<const RECURSIONS: usize> Summary for StackDepth<RECURSIONS> {
    const NAME: &'static str = if RECURSIONS == 1 { "brief_stack" } else { "stack" };
    const VERSION: u32 = 1;
    type Value = Stack;

    fn initial(&self) -> Stack {
        Stack::default()
    }

    fn callees(&self, function: Function<'_>) -> Vec<(FunctionId, Self)> {
        live_callees(function.db, function.id()).into_iter().map(|it| (it, StackDepth)).collect()
    }

    fn compute(&self, function: Function<'_>, callees: &Callees<'_, Stack>) -> Stack {
        let value_of = |callee| callees.get(callee).map(CycleCallee::Solved);
        let frame = Frame::new(function.db, function.id(), None, RECURSIONS, value_of);
        let chain = frame.leave();
        Stack { causes: frame.causes, ..chain }
    }

    /// Depths around a cycle have no fixpoint.
    fn solve_cycle(cycle: &Cycle<'_, Self>) -> Option<Vec<Stack>> {
        let mut frames = Vec::<Frame<'_>>::new();
        for nth in 0..cycle.functions().len() {
            let values: rustc_hash::FxHashMap<_, _> = cycle.callees(nth).iter().copied().collect();
            frames.push(cycle.inspect(nth, |function| {
                let (db, id) = (function.db, function.id());
                let name = frames.first().map_or(db.name_of(id), |first| first.name);
                Frame::new(db, id, Some(name), RECURSIONS, |callee| values.get(&callee).copied())
            }));
        }
        let member = |frame: &mut Frame<'_>| Member {
            bytes: frame.bytes,
            below: frame.exit.map_or(0, Exit::depth),
            hops: std::mem::take(&mut frame.hops),
        };
        let members: Vec<_> = frames.iter_mut().map(member).collect();
        let mut stacks = vec![Stack::default(); frames.len()];
        for (nth, hop) in cycle::spanning_forest(&members) {
            stacks[nth] = match hop {
                Some(hop) => frames[nth].hop(hop, &stacks[hop.to]),
                None => frames[nth].leave(),
            };
        }

        let all = frames.iter().flat_map(|frame| &frame.causes);
        let mut shared: Vec<_> = all.map(Cause::one_call_further).collect();
        keep_nearest(&mut shared, RECURSIONS);
        for (nth, stack) in stacks.iter_mut().enumerate() {
            if let Some(route) = cycle::deeper_route(&members, nth, stack.depth) {
                *stack = frames[route.last().map_or(nth, |hop| hop.to)].leave();
                for (step, &hop) in route.iter().enumerate().rev() {
                    let from = if step == 0 { nth } else { route[step - 1].to };
                    *stack = frames[from].hop(hop, stack);
                }
            }
            stack.causes = [&frames[nth].causes[..], &shared].concat();
            keep_nearest(&mut stack.causes, RECURSIONS);
        }
        Some(stacks)
    }
}

/// The functions that can run on top of one, each once.
pub(crate) fn live_callees(db: &Db, function: FunctionId) -> Vec<FunctionId> {
    distinct(live_edges(db, function).filter_map(|(_, edge)| edge.defined()))
}
