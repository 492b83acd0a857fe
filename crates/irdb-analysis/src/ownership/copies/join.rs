//! Makes a copy and its original one value, which ends where the copy did.
//!
//! ```text
//! %copy = copy_value %x
//! destroy_value %x            becomes     return %x
//! return %copy
//! ```
//!
//! Where the original was destroyed first, the object lives exactly as long as before. Where the
//! copy ended first, the rest of the original's lifetime is lost, and nothing may depend on it.

use irdb_ir::{Arg, InstId, Op, Plan, Role, ValueId, ValueKind, cancellation};
use rustc_hash::FxHashSet;

use super::{Life, Obstacle, ValueCopy};
use crate::ownership::extent::End;
use crate::ownership::lifetime::{LiveRange, Span};
use crate::ownership::observers::is_deinit_barrier;
use crate::ownership::{Context, defining_block};

impl Context<'_> {
    pub fn join_lifetimes(&self, only: Option<InstId>) -> Plan {
        let mut plan = Plan { may_continue: only.is_none(), ..Plan::default() };
        let mut changed = FxHashSet::default();
        for copy in self.copies(only) {
            cancellation::poll();
            // A join changes both lifetimes, so other copies of either wait for the next round.
            if !changed.contains(&copy.original)
                && let Ok(destroys) = self.try_join(copy)
            {
                changed.extend([copy.original, copy.result]);
                plan.removed.extend(destroys);
                plan.removed.push(copy.inst);
                plan.replaced.push((copy.result, Arg::Value(copy.original)));
            }
        }
        plan
    }

    /// The destroys of the original that go together with the copy.
    pub(super) fn try_join(&self, copy: ValueCopy) -> Result<Vec<InstId>, Obstacle> {
        let is_owned = self.body[copy.original].ownership.is_certainly(ValueKind::Owned);
        if !is_owned || self.is_on_stack_closure(copy.original) {
            return Err(Obstacle::Unclear);
        }
        let (original, extent) = (self.life(copy.original), self.extent(copy.result));
        if original.extent.is_obscure || extent.is_obscure {
            return Err(Obstacle::Unclear);
        }
        for end in &extent.ends {
            if self.is_used_from(copy.original, &original, end.site)
                || self.has_open_borrow(&original, end.site)
            {
                return Err(Obstacle::OriginalNeeded(end.site));
            }
        }
        // A loop that never exits can define the original again without having ended it.
        let mut stops = original.end_sites.clone();
        stops.extend(self.body.defining_inst(copy.original));
        stops.sort_unstable();
        let overlap = Span::around(self, copy.inst, &stops, &extent.end_sites());
        let destroys = self.destroys_handed_over(copy, &original, &overlap)?;
        for &end in extent.ends.iter().filter(|end| overlap.contains(end.site)) {
            if let Some(barrier) = self.barrier_in_lost_lifetime(copy.original, end, &stops) {
                return Err(Obstacle::Barrier(barrier));
            }
        }
        Ok(destroys)
    }

    /// Such a closure borrows its captures until it ends, so its end must not move.
    fn is_on_stack_closure(&self, mut value: ValueId) -> bool {
        const MAX_STEPS: usize = 64;
        for _ in 0..MAX_STEPS {
            match self.body.defining_op(value) {
                Some((inst, Op::Cast)) => value = self.body.operand(inst, 0),
                Some((_, Op::Closure { on_stack })) => return on_stack,
                _ => return false,
            }
        }
        true
    }

    /// Whether `site` uses a value or something that depends on it, or some later instruction does.
    fn is_used_from(&self, value: ValueId, life: &Life, site: InstId) -> bool {
        let needed = life.needed.get_or_init(|| {
            let needs = life.extent.needs.iter().map(|need| need.site);
            LiveRange::new(self, defining_block(self.body, value), needs)
        });
        needed.is_live_at(self.body, site)
    }

    /// Whether a borrow is open at `site` in a dead end, where no `end_borrow` need follow to show it.
    fn has_open_borrow(&self, life: &Life, site: InstId) -> bool {
        let is_open = |&borrow: &ValueId| {
            let span = self.span_of(borrow, &self.life(borrow).extent);
            span.is_some_and(|span| span.contains(site))
        };
        self.is_dead_end(self.body[site].block) && life.extent.borrows.iter().any(is_open)
    }

    /// The original's ends after the copy. Each must be a plain destroy, after exactly one copy.
    fn destroys_handed_over(
        &self,
        copy: ValueCopy,
        original: &Life,
        overlap: &Span,
    ) -> Result<Vec<InstId>, Obstacle> {
        if overlap.contains(copy.inst) {
            let end = original.end_sites.first().copied();
            return Err(Obstacle::NotHandedOver(end.unwrap_or(copy.inst)));
        }
        let mut destroys = Vec::new();
        for end in overlap.last_insts() {
            if original.end_sites.binary_search(&end).is_err() {
                continue;
            }
            if self.body.operands_of(end).first().is_none_or(|first| first.role != Role::Destroy) {
                return Err(Obstacle::BothConsumed(end));
            }
            if !self.cfg.precedes(self.body, copy.inst, end) {
                return Err(Obstacle::NotHandedOver(end));
            }
            destroys.push(end);
        }
        Ok(destroys)
    }

    /// What could notice if the original ended at the copy's `end`, and not at its own `stops`.
    fn barrier_in_lost_lifetime(
        &self,
        original: ValueId,
        end: End,
        stops: &[InstId],
    ) -> Option<InstId> {
        let (body, observers) = (self.body, self.observers());
        let has_pointer = observers.has_pointer(original);
        if !has_pointer && !observers.may_be_lexical(original) {
            return None;
        }
        let is_destroy = end.role == Role::Destroy;
        // A call that consumes the copy may free the object, and then go on.
        if !is_destroy && is_deinit_barrier(body, end.site, has_pointer) {
            return Some(end.site);
        }
        let lost = Span::new(body, end.site, stops);
        let mut others = lost.insts().filter(|inst| stops.binary_search(inst).is_err());
        let barrier = others.find(|&inst| {
            let reorders_deinits = is_destroy && body[inst].op == Op::Release;
            reorders_deinits || is_deinit_barrier(body, inst, has_pointer)
        });
        barrier.or_else(|| self.release_of_wrapper(end, &lost))
    }

    /// Where something that the copy went into is destroyed within a span. The object would be
    /// freed there, ahead of the wrapper's other members.
    fn release_of_wrapper(&self, end: End, span: &Span) -> Option<InstId> {
        let body = self.body;
        let mut pending = Vec::from_iter(body[end.site].results.iter().chain(end.successor));
        let mut seen = FxHashSet::default();
        while let Some(wrapper) = pending.pop() {
            cancellation::poll();
            for usage in &self.uses[wrapper] {
                if !body[usage.operand].role.consumes() || !span.contains(usage.site(body)) {
                    continue;
                }
                if body[usage.inst].op == Op::Release {
                    return Some(usage.inst);
                }
                pending.extend(body[usage.inst].results.iter().filter(|&made| seen.insert(made)));
            }
        }
        None
    }
}
