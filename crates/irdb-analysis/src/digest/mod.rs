//! All that costs across a program need of one function, so that its body can be dropped.
//!
//! A [`Digest`] is a local summary. It names callees without saying what they do, so it stays valid
//! when they change.

mod dispatch;
mod endings;
mod flows;
mod locations;
mod sizes;
mod slots;
mod tracer;

use std::hash::Hasher;
use std::ops::Range;

use irdb_ir::{
    AccessNotes, BlockId, Body, Called, Def, InstId, Op, Placed, SymbolKey, Type, ValueId,
};
use rustc_hash::{FxHashMap, FxHasher};
use serde::{Deserialize, Serialize};

pub use self::endings::Ending;
use self::endings::Endings;
pub use self::flows::{
    Argument, Closure, Dispatch, Flows, IndirectCall, Place, Pointer, PointerId, Receiver, Store,
};
pub use self::sizes::{Amount, SizeArgument};
use self::slots::Slots;
use crate::control::{self, Cfg, Frequencies, Loops};
use crate::costs::{self, Site, SiteKind};
use crate::frame;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    /// One for each of [`costs::sites`].
    pub own: Box<[OwnCost]>,
    /// The calls and heap allocations, in text order. Intrinsics are left out.
    pub calls: Box<[Call]>,
    /// The integer arguments of the calls that give a pointer, in text order.
    pub sizes: Box<[SizeArgument]>,
    pub flows: Flows,
    pub frame: frame::Layout,
    pub ending: Ending,
    pub prototype: Prototype,
    pub header: Range<u32>,
    pub entry_count: Option<u64>,
}

irdb_ir::footprint!(Digest: own, calls, sizes, flows);

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct OwnCost {
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
    pub kind: SiteKind,
    pub bytes: Option<u64>,
    pub frequency: f64,
    /// The statement whose source line it has. For a stack slot, that is one which names or uses it.
    pub statement: Range<u32>,
    /// Whether it is a stack slot that is used only on the way to a panic, a throw or an abort.
    pub serves_failure: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    #[serde(with = "irdb_ir::serde_id")]
    pub inst: InstId,
    #[serde(with = "irdb_ir::serde_id")]
    pub block: BlockId,
    pub target: Target,
    pub frequency: f64,
    pub statement: Range<u32>,
    /// If the instruction is itself an allocation, its place in [`Digest::own`].
    pub own: Option<u32>,
    /// The bytes that it copies to the stack as `byval` arguments.
    pub copied: u64,
    /// Whether any path from the function's entry leads to it.
    pub is_reachable: bool,
    /// Whether every path from it panics, throws or aborts, or no path leads to it.
    pub is_noreturn: bool,
    /// Whether the function cannot end well without making it.
    pub is_certain: bool,
    /// Whether the function may return its result.
    pub is_returned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    Named(SymbolKey),
    /// A call of a value.
    Indirect(Prototype),
    Assembly,
    /// An allocation that is no call.
    None,
}

/// The types that a function takes and gives, as far as telling candidates apart needs them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Prototype {
    pub params: u16,
    pub is_variadic: bool,
    /// `false` in SIL, where only the number of parameters is known.
    pub has_types: bool,
    pub params_hash: u32,
    /// Zero if there is none.
    pub result_hash: u32,
}

impl Prototype {
    fn of(body: &Body, params: impl ExactSizeIterator<Item = ValueId>, result: &Type) -> Self {
        let code = |ty: &Type| match ty {
            Type::Void => 0,
            Type::Pointer(_) => 1,
            Type::Float(float) => float.bits() << 2 | 2,
            other => (other.size().unwrap_or(0) as u32) << 2 | 3,
        };
        let count = params.len().try_into().unwrap_or(u16::MAX);
        let mut hasher = FxHasher::default();
        for param in params {
            hasher.write_u32(code(body.type_of(param)));
        }
        Prototype {
            params: count,
            is_variadic: false,
            has_types: body.machine.is_complete,
            params_hash: hasher.finish() as u32,
            result_hash: code(result),
        }
    }
}

/// What only the dialect can tell.
pub trait Clues {
    fn is_exit(&self, function: SymbolKey) -> bool;
    fn access_notes(&self, statement: Range<u32>) -> AccessNotes;
}

/// The body must have a control-flow graph.
pub fn digest(placed: &Placed, clues: &dyn Clues) -> Digest {
    let body = &placed.body;
    let cfg = Cfg::new(body);
    let frequencies = frequencies(body, &cfg);
    let sites = costs::sites(body, &frequencies);
    let endings = Endings::new(body, &cfg, clues);
    let slots = Slots::new(body);
    let returned = sizes::returned_pointers(body, &slots);

    let mut calls = Vec::new();
    let mut sizes = Vec::new();
    let mut allocations =
        sites.iter().zip(0..).filter(|(site, _)| site.kind == SiteKind::Heap).peekable();
    let mut statements = placed.calls.iter().peekable();
    for (id, inst) in body.insts.iter() {
        let own = allocations.next_if(|(site, _)| site.inst == id).map(|(_, nth)| nth);
        let operands = body.operands_of(id);
        let (target, arguments) = match statements.next_if(|call| call.inst == id) {
            Some(call) => {
                let arguments = &operands[..usize::from(call.arguments).min(operands.len())];
                let target = match call.called {
                    Called::Name(name) => Target::Named(name),
                    Called::Value => {
                        let result = body.result(id).map_or(&Type::Void, |it| body.type_of(it));
                        let passed = arguments.iter().map(|argument| argument.value);
                        Target::Indirect(Prototype::of(body, passed, result))
                    }
                    Called::Assembly => Target::Assembly,
                };
                (target, arguments)
            }
            None if own.is_some() => (Target::None, &[][..]),
            None => continue,
        };
        let nth = calls.len() as u32;
        if body.result(id).is_some_and(|result| body.type_of(result).is_pointer()) {
            sizes::note_arguments(body, &slots, nth, arguments, &mut sizes);
        }
        calls.push(Call {
            inst: id,
            block: inst.block,
            target,
            frequency: frequencies[inst.block],
            statement: placed.statements[id].clone(),
            own,
            copied: copied_bytes(body, id),
            is_reachable: cfg.is_reachable(inst.block),
            is_noreturn: endings.is_noreturn[inst.block],
            is_certain: endings.is_certain[inst.block],
            is_returned: returned.contains(&id),
        });
    }
    let params = body.params.iter().map(|param| param.value);
    let prototype = Prototype::of(body, params, &placed.result);
    let flows = tracer::trace(placed, &calls, clues);
    Digest {
        own: own_costs(placed, &sites, &endings),
        calls: calls.into(),
        sizes: sizes.into(),
        flows,
        frame: frame::layout(body, &cfg),
        ending: endings.ending,
        prototype: Prototype { is_variadic: placed.is_variadic, ..prototype },
        header: placed.header.clone(),
        entry_count: placed.entry_count,
    }
}

impl Digest {
    /// What the nth argument of a call amounts to, if it is an integer and the call gives a pointer.
    pub fn amount(&self, call: u32, nth: u16) -> Option<Amount> {
        let found = self.sizes.binary_search_by_key(&(call, nth), |size| (size.call, size.nth));
        Some(self.sizes[found.ok()?].amount)
    }
}

fn frequencies(body: &Body, cfg: &Cfg) -> Frequencies {
    if body.edges.is_empty() && body.blocks.len() == 1 {
        return vec![1.0].into();
    }
    let loops = Loops::new(body, cfg);
    control::frequencies(body, cfg, &loops, &control::probabilities(body, cfg, &loops))
}

fn copied_bytes(body: &Body, call: InstId) -> u64 {
    let operands = body[call].operands;
    let first =
        body.machine.copied_arguments.partition_point(|&(id, _)| Some(id) < operands.first());
    let own =
        body.machine.copied_arguments[first..].iter().take_while(|&&(id, _)| operands.contains(id));
    own.filter_map(|&(_, bytes)| bytes).fold(0, u64::saturating_add)
}

fn own_costs(placed: &Placed, sites: &[Site], endings: &Endings) -> Box<[OwnCost]> {
    let serves_failure = slots_serving_failure(&placed.body, endings);
    let witnesses = slot_witnesses(&placed.body);
    let own_cost = |site: &Site| {
        let witness = witnesses.get(&site.inst).filter(|_| site.kind == SiteKind::Stack);
        OwnCost {
            inst: site.inst,
            kind: site.kind,
            bytes: site.bytes,
            frequency: site.frequency,
            statement: placed.statements[*witness.unwrap_or(&site.inst)].clone(),
            serves_failure: serves_failure.get(&site.inst) == Some(&true),
        }
    };
    sites.iter().map(own_cost).collect()
}

/// For each slot that is used, whether all its uses are in blocks from which every path fails.
fn slots_serving_failure(body: &Body, endings: &Endings) -> FxHashMap<InstId, bool> {
    let mut verdicts = FxHashMap::default();
    // A function that never returns does all its work in such blocks.
    if matches!(endings.ending, Ending::NoReturn | Ending::RunsOn) {
        return verdicts;
    }
    for (id, inst) in body.insts.iter().filter(|(_, inst)| !matches!(inst.op, Op::Debug(_))) {
        for operand in body.operands_of(id) {
            if let Def::Inst(slot) = body[operand.value].def
                && slots::is_slot(body, operand.value)
            {
                *verdicts.entry(slot).or_insert(true) &= endings.is_noreturn[inst.block];
            }
        }
    }
    verdicts
}

/// A stack slot has no source line. It takes that of its first debug record, or else of its first use.
fn slot_witnesses(body: &Body) -> FxHashMap<InstId, InstId> {
    let is_record = |inst: InstId| matches!(body[inst].op, Op::Debug(_));
    let mut witnesses = FxHashMap::default();
    for id in body.inst_ids() {
        for operand in body.operands_of(id) {
            if let Def::Inst(slot) = body[operand.value].def
                && matches!(body[slot].op, Op::Alloc(allocation) if !allocation.is_named)
            {
                let witness = witnesses.entry(slot).or_insert(id);
                if is_record(id) && !is_record(*witness) {
                    *witness = id;
                }
            }
        }
    }
    witnesses
}
