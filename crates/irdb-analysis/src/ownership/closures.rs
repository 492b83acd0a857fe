//! Turns calls of a local closure into direct calls, and deletes closures that are then dead.
//!
//! A closure owns its captures. So each is copied once where the closure is made, that copy lives over
//! every call, and a call that consumes it gets a copy of its own. When the closure goes too, the
//! captures themselves take the copies' place, and end where the closure did.

use irdb_ir::*;

use super::lifetime::Region;
use super::{Context, is_exit};

/// Why a closure is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Some capture is noncopyable, or not known to be copyable.
    Capture,
    /// It is used, and never called here with its callee's own types.
    NoCall,
    /// A cleanup would have to go on an edge that has no block of its own.
    CriticalEdge,
}

/// A closure under all its names.
#[derive(Default)]
struct Family {
    calls: Vec<InstId>,
    /// What only copies, borrows, converts, describes or destroys it.
    plumbing: Vec<InstId>,
    is_needed: bool,
}

struct Combiner<'a> {
    context: &'a Context<'a>,
    plan: Plan,
    /// Slots that last for the whole call, which nests properly with everything else.
    slots: Vec<(Arg, Type)>,
}

impl Context<'_> {
    pub fn combine_closures(
        &self,
        keep_closures: bool,
        only: Option<InstId>,
    ) -> (Plan, Option<Obstacle>) {
        let body = self.body;
        let mut combiner = Combiner { context: self, plan: Plan::default(), slots: Vec::new() };
        let wanted = body.closures.iter().filter(|closure| {
            self.is_reachable(closure.inst) && only.is_none_or(|only| only == closure.inst)
        });
        let obstacle =
            wanted.filter_map(|closure| combiner.combine(closure, keep_closures).err()).last();
        (Plan { may_continue: only.is_none(), ..combiner.finish() }, obstacle)
    }

    fn family(&self, closure: InstId) -> Family {
        let (body, mut family) = (self.body, Family::default());
        let mut pending = Vec::from_iter(body.result(closure));
        while let Some(value) = pending.pop() {
            for usage in &self.uses[value] {
                let (inst, position, role) =
                    (usage.inst, usage.position(body), body[usage.operand].role);
                match body[inst].op {
                    _ if !self.is_reachable(inst) => family.is_needed = true,
                    Op::Cast | Op::Retain
                        if position == 0 && role != Role::Unknown && role != Role::Rename =>
                    {
                        family.plumbing.push(inst);
                        pending.extend(body.result(inst));
                    }
                    Op::Debug(_) | Op::Hint => family.plumbing.push(inst),
                    Op::Release if role == Role::Destroy => family.plumbing.push(inst),
                    Op::Call(_)
                        if position + 1 == body[inst].operands.len()
                            && body.direct_calls.binary_search(&(inst, closure)).is_ok() =>
                    {
                        family.calls.push(inst)
                    }
                    _ => family.is_needed = true,
                }
            }
        }
        family.calls.sort_unstable();
        family
    }

    /// The instructions before which to put what must follow `inst`.
    fn after(&self, inst: InstId) -> Option<Vec<InstId>> {
        if !self.body.is_terminator(inst) {
            return Some(vec![InstId::at(inst.index() + 1)]);
        }
        self.body.successors(self.body[inst].block).map(|to| self.start_of(to)).collect()
    }

    /// The first place in a block that one edge leads to.
    fn start_of(&self, block: BlockId) -> Option<InstId> {
        let body = self.body;
        let is_argument = |inst: InstId| {
            matches!(body[inst].op, Op::Phi { .. })
                || body
                    .operands_of(inst)
                    .first()
                    .is_some_and(|operand| operand.role == Role::Rename)
        };
        body[block]
            .insts
            .iter()
            .find(|&inst| !is_argument(inst))
            .filter(|_| self.cfg.predecessors[block].len() == 1)
    }

    /// Where something that is made at `def` and needed at `sites` dies, on every path.
    fn boundary(&self, def: InstId, sites: impl Iterator<Item = InstId>) -> Option<Vec<InstId>> {
        let (region, mut places) = (Region::new(self, Some(def), sites.chain([def])), Vec::new());
        for (block, last) in region.blocks() {
            match last {
                Some(last) => places.extend(self.after(last)?),
                None => self
                    .body
                    .successors(block)
                    .filter(|&to| !region.is_live_in(to))
                    .try_for_each(|to| self.start_of(to).map(|place| places.push(place)))?,
            }
        }
        Some(places)
    }
}

impl Combiner<'_> {
    fn add(&mut self, before: InstId, op: OwnOp, ty: &Type) -> Arg {
        Arg::New(self.plan.added.push(New {
            before,
            op: NewOp::Own(op),
            ty: ty.clone(),
            named_after: None,
        }))
    }

    fn slot(&mut self, ty: &Type) -> Arg {
        let slot = self.add(InstId::at(0), OwnOp::Slot, ty);
        self.slots.push((slot, ty.clone()));
        slot
    }

    fn combine(&mut self, closure: &Closure, keep_closures: bool) -> Result<(), Obstacle> {
        let (context, body) = (self.context, self.context.body);
        let (captures, family) =
            (closure.captures.as_ref().ok_or(Obstacle::Capture)?, context.family(closure.inst));
        let deletes = !family.is_needed && !keep_closures;
        if family.calls.is_empty() && !deletes {
            return Err(Obstacle::NoCall);
        }
        let is_held = |capture: &Capture| {
            capture.passing != Passing::AsIs && (!closure.on_stack || capture.is_consumed)
        };
        if captures.iter().any(|capture| is_held(capture) && !capture.is_copyable) {
            return Err(Obstacle::Capture);
        }
        let sites = family.calls.iter().chain(family.plumbing.iter().filter(|_| deletes)).copied();
        let ends =
            if closure.on_stack { Some(Vec::new()) } else { context.boundary(closure.inst, sites) }
                .ok_or(Obstacle::CriticalEdge)?;

        let mut held = Vec::new();
        for (capture, operand) in captures.iter().zip(body.operands_of(closure.inst)) {
            let (own, ty) = (Arg::Value(operand.value), &body[capture.ty]);
            let (kept, end): (_, fn(Arg) -> OwnOp) = match capture.passing {
                // What an on-stack closure borrows already outlives its calls.
                _ if closure.on_stack || capture.passing == Passing::AsIs => {
                    held.push(own);
                    continue;
                }
                Passing::Direct => (
                    if deletes { own } else { self.add(closure.inst, OwnOp::Copy(own), ty) },
                    OwnOp::Destroy,
                ),
                _ => {
                    let slot = self.slot(ty);
                    self.add(closure.inst, OwnOp::Fill { from: own, to: slot, takes: deletes }, ty);
                    (slot, OwnOp::Empty)
                }
            };
            ends.iter().for_each(|&place| _ = self.add(place, end(kept), ty));
            held.push(kept);
        }
        for &call in &family.calls {
            let mut passed = Vec::new();
            for (capture, &kept) in captures.iter().zip(&held) {
                let ty = &body[capture.ty];
                passed.push(match capture.passing {
                    Passing::Direct if capture.is_consumed => self.add(call, OwnOp::Copy(kept), ty),
                    Passing::Indirect if capture.is_consumed => {
                        let slot = self.slot(ty);
                        self.add(call, OwnOp::Fill { from: kept, to: slot, takes: false }, ty);
                        slot
                    }
                    _ => kept,
                });
            }
            if !deletes
                && body.operands_of(call).last().is_some_and(|callee| callee.role.consumes())
            {
                self.add(call, OwnOp::DestroyCallee, &Type::Unknown);
            }
            self.plan.redirected.push(Redirect { call, closure: closure.inst, captures: passed });
        }
        if deletes {
            self.plan.removed.extend(family.plumbing.into_iter().chain([closure.inst]));
        }
        Ok(())
    }

    fn finish(mut self) -> Plan {
        let Context { body, cfg, .. } = *self.context;
        for &block in cfg.order.iter().filter(|&&block| is_exit(body, block)) {
            self.slots.clone().into_iter().rev().for_each(|(slot, ty)| {
                _ = self.add(body.terminator(block), OwnOp::Free(slot), &ty)
            });
        }
        self.plan
    }
}
