//! Turns calls of a local closure into direct calls, and deletes closures that are then dead.
//!
//! A closure owns its captures. So each is copied once where the closure is made, that copy lives over
//! every call, and a call that consumes it gets a copy of its own. When the closure goes too, the
//! captures themselves take the copies' place, and end where the closure did.

use irdb_ir::{
    Arg, BlockId, Body, Capture, Closure, Def, Id, InstId, New, NewOp, Op, OwnOp, Passing, Plan,
    Redirect, Role, Type, ValueId, ValueKind, cancellation,
};

use super::lifetime::{LiveBlock, LiveRange, Span};
use super::observers::is_held_by_variable;
use super::{Context, coroutine_token, is_exit, is_phi};

/// Why a closure is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// Some capture is noncopyable, or not known to be copyable.
    Capture,
    /// It is used, and never called here with its callee's own types.
    NoCall,
    /// A cleanup would have to go on an edge that has no block of its own.
    CriticalEdge,
    /// A call consumes it, so what it keeps alive would be let go before the direct call.
    Guarantee,
}

/// A closure under all its names.
#[derive(Default)]
struct Family {
    names: Vec<ValueId>,
    calls: Vec<InstId>,
    /// What only copies, borrows, converts, describes or destroys it.
    plumbing: Vec<InstId>,
    is_needed: bool,
}

/// What becomes of a closure once its calls are direct.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Kept,
    Deleted,
    /// Deleted, though it was a source variable, whose lifetime its captures must keep.
    DeletedVariable,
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
        let plan = Plan { may_continue: only.is_none(), ..Plan::default() };
        let mut combiner = Combiner { context: self, plan, slots: Vec::new() };
        let mut obstacle = None;
        for closure in &self.body.counting.closures {
            cancellation::poll();
            if self.is_reachable(closure.inst) && only.is_none_or(|only| only == closure.inst) {
                obstacle = combiner.combine(closure, keep_closures).err().or(obstacle);
            }
        }
        (combiner.finish(), obstacle)
    }

    fn family(&self, closure: InstId) -> Family {
        let (body, mut family) = (self.body, Family::default());
        let mut pending = Vec::from_iter(body.result(closure));
        // Casts that mention it without casting it, such as the base of a `mark_dependence`.
        let mut mentions = Vec::new();
        while let Some(value) = pending.pop() {
            cancellation::poll();
            family.names.push(value);
            for usage in &self.uses[value] {
                let (inst, role) = (usage.inst, body[usage.operand].role);
                let is_callee = usage.position(body) + 1 == body[inst].operands.len();
                match body[inst].op {
                    _ if !self.is_reachable(inst) => family.is_needed = true,
                    _ if matches!(role, Role::Unknown | Role::Rename) => family.is_needed = true,
                    Op::Cast if usage.position(body) > 0 => mentions.push(inst),
                    Op::Cast | Op::Retain => {
                        family.plumbing.push(inst);
                        pending.extend(body.result(inst));
                    }
                    Op::Debug(_) | Op::Hint if role != Role::Leak => family.plumbing.push(inst),
                    Op::Release if role == Role::Destroy => family.plumbing.push(inst),
                    Op::Call(_)
                        if is_callee
                            && body
                                .counting
                                .direct_calls
                                .binary_search(&(inst, closure))
                                .is_ok() =>
                    {
                        family.calls.push(inst)
                    }
                    _ => family.is_needed = true,
                }
            }
        }
        family.names.sort_unstable();
        family.calls.sort_unstable();
        family.plumbing.sort_unstable();
        family.is_needed |=
            mentions.iter().any(|inst| family.plumbing.binary_search(inst).is_err());
        family
    }

    /// Whether a family promises something that its captures could not go on promising without it.
    fn carries_guarantee(&self, closure: &Closure, family: &Family) -> bool {
        let body = self.body;
        let captured = body.operands_of(closure.inst);
        let is_borrowed =
            |value| closure.on_stack && captured.iter().any(|capture| capture.value == value);
        let needs_no_keeping = |value: ValueId| match body[value].ownership.kind {
            ValueKind::None => true,
            ValueKind::Guaranteed => body[value].def == Def::Param,
            _ => false,
        };
        for &name in &family.names {
            if body.counting.pointer_escapes.binary_search(&name).is_ok() {
                return true;
            }
            // A dependence keeps its base alive for the calls. So does passing the base to them.
            if let Some((cast, Op::Cast)) = body.defining_op(name)
                && let [_, base] = body.operands_of(cast)
                && family.names.binary_search(&base.value).is_err()
                && !is_borrowed(base.value)
                && !needs_no_keeping(base.value)
            {
                return true;
            }
        }
        // Captures that are only borrowed cannot be moved into lexical lifetimes of their own.
        let mut borrowed = captured.iter().filter(|capture| capture.role == Role::Borrow);
        self.is_variable(family)
            && borrowed.any(|capture| {
                !needs_no_keeping(capture.value) && !is_held_by_variable(body, capture.value)
            })
    }

    fn is_variable(&self, family: &Family) -> bool {
        family.names.iter().any(|&name| self.body[name].ownership.is_lexical)
    }

    /// The instructions before which to end the captures that are held for a family's calls.
    fn cleanup_places(&self, closure: InstId, family: &Family, fate: Fate) -> Option<Vec<InstId>> {
        let body = self.body;
        let mut sites = family.calls.clone();
        let mut holders: Vec<_> =
            family.calls.iter().filter_map(|&call| coroutine_token(body, call)).collect();
        for &token in &holders {
            sites.extend(self.extent(token).end_sites());
        }
        if fate != Fate::Kept {
            sites.extend(&family.plumbing);
            holders.extend(
                family.names.iter().filter(|&&name| body[name].ownership.kind == ValueKind::Owned),
            );
        }
        let mut places = self.boundary(closure, sites)?;
        // In a dead end, what holds the captures may never end, and then neither do they.
        let is_in_dead_end = |place: InstId| self.is_dead_end(body[place].block);
        if places.iter().any(|&place| is_in_dead_end(place)) {
            let spans: Vec<Span> = holders
                .iter()
                .filter_map(|&holder| self.span_of(holder, &self.extent(holder)))
                .collect();
            places.retain(|&place| {
                !is_in_dead_end(place) || !spans.iter().any(|span| span.contains(place))
            });
        }
        Some(places)
    }

    /// Where something that is made at `def` and needed at `sites` dies, on every path.
    fn boundary(&self, def: InstId, sites: Vec<InstId>) -> Option<Vec<InstId>> {
        let body = self.body;
        let range = LiveRange::new(self, body[def].block, sites.into_iter().chain([def]));
        let mut places = Vec::new();
        for LiveBlock { block, dies_at } in range.blocks() {
            if let Some(last) = dies_at
                && !body.is_terminator(last)
            {
                places.push(InstId::at(last.index() + 1));
                continue;
            }
            for to in body.successors(block).filter(|&to| !range.is_live_in(to)) {
                places.push(self.start_of(to)?);
            }
        }
        Some(places)
    }

    /// The first place in a block, if only one edge leads to it.
    fn start_of(&self, block: BlockId) -> Option<InstId> {
        let body = self.body;
        if self.cfg.predecessors[block].len() != 1 {
            return None;
        }
        let renames =
            |inst| body.operands_of(inst).first().is_some_and(|first| first.role == Role::Rename);
        body[block].insts.iter().find(|&inst| !is_phi(body, inst) && !renames(inst))
    }
}

fn consumes_callee(body: &Body, call: InstId) -> bool {
    body.operands_of(call).last().is_some_and(|callee| callee.role.consumes())
}

impl Combiner<'_> {
    fn add(&mut self, before: InstId, op: OwnOp, ty: &Type) -> Arg {
        let new = New { before, op: NewOp::Own(op), ty: ty.clone(), named_after: None };
        Arg::New(self.plan.added.push(new))
    }

    fn slot(&mut self, ty: &Type, is_lexical: bool) -> Arg {
        let slot = self.add(InstId::at(0), OwnOp::Slot { is_lexical }, ty);
        self.slots.push((slot, ty.clone()));
        slot
    }

    fn combine(&mut self, closure: &Closure, keep_closures: bool) -> Result<(), Obstacle> {
        let (context, body) = (self.context, self.context.body);
        let captures = closure.captures.as_ref().ok_or(Obstacle::Capture)?;
        let family = context.family(closure.inst);
        let carries_guarantee = context.carries_guarantee(closure, &family);
        if carries_guarantee && family.calls.iter().any(|&call| consumes_callee(body, call)) {
            return Err(Obstacle::Guarantee);
        }
        let fate = if keep_closures || family.is_needed || carries_guarantee {
            Fate::Kept
        } else if context.is_variable(&family) {
            Fate::DeletedVariable
        } else {
            Fate::Deleted
        };
        if family.calls.is_empty() && fate == Fate::Kept {
            return Err(Obstacle::NoCall);
        }
        let may_be_copied = |capture: &Capture| {
            capture.passing != Passing::AsIs && (!closure.on_stack || capture.is_consumed)
        };
        if captures.iter().any(|capture| may_be_copied(capture) && !capture.is_copyable) {
            return Err(Obstacle::Capture);
        }

        let mut held: Vec<_> = body
            .operands_of(closure.inst)
            .iter()
            .map(|operand| Arg::Value(operand.value))
            .collect();
        // What an on-stack closure borrows already outlives its calls.
        if !closure.on_stack {
            let places = context
                .cleanup_places(closure.inst, &family, fate)
                .ok_or(Obstacle::CriticalEdge)?;
            for (capture, held) in captures.iter().zip(&mut held) {
                *held = self.hold(capture, *held, closure.inst, fate, &places);
            }
        }
        for &call in &family.calls {
            let passed =
                captures.iter().zip(&held).map(|(capture, &held)| self.pass(capture, held, call));
            let captures = passed.collect();
            if consumes_callee(body, call) && fate == Fate::Kept {
                self.add(call, OwnOp::DestroyCallee, &Type::Unknown);
            }
            self.plan.redirected.push(Redirect { call, closure: closure.inst, captures });
        }
        if fate != Fate::Kept {
            self.plan.removed.extend(family.plumbing);
            self.plan.removed.push(closure.inst);
        }
        Ok(())
    }

    /// Keeps a capture alive from the closure until `places`, and returns what now stands for it.
    fn hold(
        &mut self,
        capture: &Capture,
        own: Arg,
        closure: InstId,
        fate: Fate,
        places: &[InstId],
    ) -> Arg {
        let ty = &self.context.body[capture.ty];
        let held = match (capture.passing, fate) {
            (Passing::AsIs, _) => return own,
            (Passing::Direct, Fate::Kept) => self.add(closure, OwnOp::Copy(own), ty),
            (Passing::Direct, Fate::Deleted) => own,
            (Passing::Direct, Fate::DeletedVariable) => {
                self.add(closure, OwnOp::MoveLexical(own), ty)
            }
            (Passing::Indirect, _) => {
                let slot = self.slot(ty, fate == Fate::DeletedVariable);
                self.add(
                    closure,
                    OwnOp::Fill { from: own, to: slot, takes: fate != Fate::Kept },
                    ty,
                );
                slot
            }
        };
        let is_direct = capture.passing == Passing::Direct;
        for &place in places {
            self.add(place, if is_direct { OwnOp::Destroy(held) } else { OwnOp::Empty(held) }, ty);
        }
        held
    }

    /// The argument for a capture at one call.
    fn pass(&mut self, capture: &Capture, held: Arg, call: InstId) -> Arg {
        let ty = &self.context.body[capture.ty];
        match capture.passing {
            Passing::Direct if capture.is_consumed => self.add(call, OwnOp::Copy(held), ty),
            Passing::Indirect if capture.is_consumed => {
                let slot = self.slot(ty, false);
                self.add(call, OwnOp::Fill { from: held, to: slot, takes: false }, ty);
                slot
            }
            _ => held,
        }
    }

    fn finish(mut self) -> Plan {
        let Context { body, cfg, .. } = *self.context;
        let slots = std::mem::take(&mut self.slots);
        for &block in cfg.order.iter().filter(|&&block| is_exit(body, block)) {
            for (slot, ty) in slots.iter().rev() {
                self.add(body.terminator(block), OwnOp::Free(*slot), ty);
            }
        }
        self.plan
    }
}
