//! Removes copies: by joining a copy's lifetime to its original's, or by using the original in its place.

use std::cell::OnceCell;
use std::rc::Rc;

use irdb_ir::*;
use rustc_hash::FxHashSet;

use super::Context;
use super::lifetime::{Reach, Region};

/// Why a copy stays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The ownership of the original, or the effect of some use, is not known.
    Unclear,
    /// The original is only borrowed, and this consumes the copy.
    Consumed(InstId),
    /// The original is still needed after, or by, this consume of the copy.
    OriginalNeeded(InstId),
    /// This consumes the original too.
    BothConsumed(InstId),
    /// The copy is needed here, where the original is gone.
    OutlivesOriginal(InstId),
    /// The copy is made on only some of the paths to this destroy of the original, or again and again before it.
    NotHandedOver(InstId),
    /// The original would end before this, which may depend on its being alive.
    Barrier(InstId),
}

/// How to remove one copy.
#[derive(Default)]
struct Removal {
    destroys: Vec<InstId>,
    now_borrowed: Vec<ValueId>,
}

/// What is known of an original. One value may have thousands of copies, so it is worked out once.
pub(super) struct Life {
    reach: Reach,
    regions: OnceCell<(Region, Region)>,
}

impl Life {
    /// Where something still needs it, and where it is alive.
    fn regions(&self, context: &Context<'_>, value: ValueId) -> &(Region, Region) {
        self.regions.get_or_init(|| {
            let (def, needs) =
                (context.body.defining_inst(value), self.reach.needs.iter().map(|need| need.site));
            let ends = self.reach.ends.iter().map(|&(end, _)| end);
            (Region::new(context, def, needs.clone()), Region::new(context, def, needs.chain(ends)))
        })
    }
}

impl Context<'_> {
    fn life(&self, value: ValueId) -> Rc<Life> {
        let mut lives = self.lives.borrow_mut();
        Rc::clone(lives.entry(value).or_insert_with(|| {
            Rc::new(Life { reach: self.reach(value), regions: OnceCell::new() })
        }))
    }

    /// Each reachable copy: its instruction, its result and its original.
    fn copies(&self) -> impl Iterator<Item = (InstId, ValueId, ValueId)> {
        let body = self.body;
        let copies = self
            .cfg
            .insts(body)
            .filter(|&inst| body[inst].op == Op::Retain && !body.pinned_copies.contains(&inst));
        copies.filter_map(|inst| Some((inst, body.result(inst)?, body.operand(inst, 0))))
    }

    /// Why neither pass removes the copy that `inst` makes; `None` if one does.
    pub fn obstacle(&self, inst: InstId) -> Option<Obstacle> {
        let Some((copy, original)) =
            self.body.result(inst).zip(self.body.operands_of(inst).first())
        else {
            return Some(Obstacle::Unclear);
        };
        if self.body.pinned_copies.contains(&inst) || !self.is_reachable(inst) {
            return Some(Obstacle::Unclear);
        }
        let (dropping, joining) = (
            self.try_drop(copy, original.value).err()?,
            self.try_join(inst, copy, original.value).err()?,
        );
        Some(
            if matches!(dropping, Obstacle::Consumed(_))
                && self.body[original.value].ownership.kind == Kind::Owned
            {
                joining
            } else {
                dropping
            },
        )
    }

    pub fn join_lifetimes(&self, only: Option<InstId>) -> Plan {
        let (mut plan, mut changed) = (Plan::default(), FxHashSet::default());
        for (inst, copy, original) in
            self.copies().filter(|&(inst, ..)| only.is_none_or(|only| only == inst))
        {
            // A join changes both lifetimes, so other copies of either wait for the next round.
            if !changed.contains(&original)
                && let Ok(removal) = self.try_join(inst, copy, original)
            {
                changed.extend([original, copy]);
                add(&mut plan, inst, copy, original, removal);
            }
        }
        Plan { may_continue: only.is_none(), ..plan }
    }

    /// Dropping a copy leaves every other lifetime as it is, so all are dropped at once.
    pub fn drop_copies(&self, only: Option<InstId>) -> Plan {
        let mut plan = Plan::default();
        for (inst, copy, original) in
            self.copies().filter(|&(inst, ..)| only.is_none_or(|only| only == inst))
        {
            if let Ok(removal) = self.try_drop(copy, original) {
                add(&mut plan, inst, copy, original, removal);
            }
        }
        Plan { may_continue: only.is_none(), ..plan }
    }

    fn try_join(
        &self,
        inst: InstId,
        copy: ValueId,
        original: ValueId,
    ) -> Result<Removal, Obstacle> {
        let body = self.body;
        let (life, ours) = (self.life(original), self.reach(copy));
        let theirs = &life.reach;
        if !body[original].ownership.is_certainly(Kind::Owned)
            || theirs.is_obscure
            || ours.is_obscure
        {
            return Err(Obstacle::Unclear);
        }
        if self.may_have_unseen_borrow(original) {
            return Err(Obstacle::Unclear);
        }
        let (needed, alive) = life.regions(self, original);
        let is_needed_at =
            |end: InstId| needed.is_live_after(body, end) || needed.dies_at(body, end);
        if let Some(&(end, _)) = ours.ends.iter().find(|&&(end, _)| is_needed_at(end)) {
            return Err(Obstacle::OriginalNeeded(end));
        }
        let mut destroys = Vec::new();
        let obstacle = alive.walk_from(body, inst, |later| {
            match theirs.ends.iter().find(|&&(end, _)| end == later) {
                _ if later == inst => {
                    Some(Obstacle::NotHandedOver(theirs.ends.first().map_or(inst, |&(end, _)| end)))
                }
                Some((_, Role::Destroy)) if self.cfg.precedes(body, inst, later) => {
                    destroys.push(later);
                    None
                }
                Some((_, Role::Destroy)) => Some(Obstacle::NotHandedOver(later)),
                Some(_) => Some(Obstacle::BothConsumed(later)),
                None => None,
            }
        });
        obstacle.map_or(Ok(()), Err)?;
        for &(end, role) in &ours.ends {
            // The joined value ends where the copy did, which may be before the original did.
            if alive.is_live_after(body, end) || destroys.is_empty() {
                let is_lexical = body[original].ownership.is_lexical;
                let is_barrier = |inst: InstId| {
                    (theirs.leaks || is_lexical) && is_deinit_barrier(body, inst, theirs.leaks)
                };
                let own = (role != Role::Destroy && is_barrier(end)
                    || destroys.is_empty() && (theirs.leaks || is_lexical))
                    .then_some(end);
                own.or_else(|| {
                    alive.walk_from(body, end, |later| is_barrier(later).then_some(later))
                })
                .map_or(Ok(()), |barrier| Err(Obstacle::Barrier(barrier)))?;
            }
        }
        Ok(Removal { destroys, ..Removal::default() })
    }

    /// Older text does not say which owned block argument a reborrow beside it borrows from.
    fn may_have_unseen_borrow(&self, value: ValueId) -> bool {
        let body = self.body;
        let Some((phi, Op::Phi { .. })) = body.defining_op(value) else { return false };
        let arguments = body[body[phi].block]
            .insts
            .iter()
            .take_while(|&inst| matches!(body[inst].op, Op::Phi { .. }));
        arguments.filter_map(|inst| body.result(inst)).any(|other| {
            body[other].ownership.opens_scope
                && !self.uses[other].iter().any(|usage| body[usage.operand].role == Role::Rename)
        })
    }

    fn try_drop(&self, copy: ValueId, original: ValueId) -> Result<Removal, Obstacle> {
        let body = self.body;
        let Ownership { kind, cleanup, .. } = body[original].ownership;
        let (mut removal, mut sites, mut pending) = (Removal::default(), Vec::new(), vec![copy]);
        let mut has_unseen_uses = false;
        while let Some(value) = pending.pop() {
            let Reach { ends, needs, is_obscure, leaks } = self.reach(value);
            has_unseen_uses |= leaks;
            if is_obscure || body[value].ownership.cleanup != Cleanup::Needed {
                return Err(Obstacle::Unclear);
            }
            sites.extend(needs.iter().map(|need| need.site));
            for (end, role) in ends {
                sites.push(end);
                let has_one_owner = || {
                    body.operands_of(end)
                        .iter()
                        .filter(|operand| body[operand.value].ownership.kind != Kind::None)
                        .count()
                        == 1
                };
                match role {
                    Role::Destroy => removal.destroys.push(end),
                    // What takes the copy apart or wraps it can do the same to a borrowed original.
                    Role::Forward if kind == Kind::Guaranteed && has_one_owner() => {
                        let arms =
                            body.successors(body[end].block).filter(|_| body.is_terminator(end));
                        let arguments = arms.flat_map(|arm| {
                            body[arm]
                                .insts
                                .iter()
                                .take_while(|&inst| matches!(body[inst].op, Op::Phi { .. }))
                        });
                        for (inst, result) in arguments.chain([end]).flat_map(|inst| {
                            body[inst].results.iter().map(move |result| (inst, result))
                        }) {
                            if body[result].ownership.kind != Kind::None {
                                pending.push(result);
                                removal.now_borrowed.extend((inst != end).then_some(result));
                            }
                        }
                    }
                    _ => return Err(Obstacle::Consumed(end)),
                }
            }
        }
        let owners = match kind {
            Kind::Owned if cleanup == Cleanup::Needed => vec![original],
            Kind::Guaranteed => self.scopes_around(original).ok_or(Obstacle::Unclear)?,
            _ => return Err(Obstacle::Unclear),
        };
        let wanted = Region::new(self, body.defining_inst(copy), sites.iter().copied());
        for owner in owners {
            let Reach { ends, is_obscure, .. } = &self.life(owner).reach;
            let copy_inst =
                body.defining_inst(copy).filter(|_| !is_obscure).ok_or(Obstacle::Unclear)?;
            let is_inside = |end: InstId| {
                // In a dead end, no destroy need mark how long a pointer into the copy is used.
                let is_unbounded = has_unseen_uses && !self.leaves[body[end].block];
                self.cfg.precedes(body, copy_inst, end)
                    && (is_unbounded || wanted.is_live_after(body, end) || sites.contains(&end))
            };
            if let Some(&(end, _)) = ends.iter().find(|&&(end, _)| is_inside(end)) {
                return Err(Obstacle::OutlivesOriginal(end));
            }
        }
        Ok(removal)
    }

    /// The borrow scopes that a guaranteed value is valid in; none if that is the whole call.
    fn scopes_around(&self, value: ValueId) -> Option<Vec<ValueId>> {
        let body = self.body;
        let (mut scopes, mut pending, mut seen) = (Vec::new(), vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            let Some(inst) = body.defining_inst(value).filter(|_| seen.insert(value)) else {
                continue;
            };
            if body[value].ownership.opens_scope {
                scopes.push(value);
            } else if matches!(body[inst].op, Op::Call(_)) {
                scopes.push(
                    body[inst].results.iter().find(|&token| body[token].ownership.opens_scope)?,
                );
            } else {
                let count = if body[inst].op == Op::Cast { 1 } else { usize::MAX };
                for source in body
                    .operands_of(inst)
                    .iter()
                    .take(count)
                    .filter(|operand| body[operand.value].ownership.kind != Kind::None)
                {
                    (matches!(source.role, Role::Project | Role::Rename)
                        && body[source.value].ownership.kind == Kind::Guaranteed)
                        .then(|| pending.push(source.value))?;
                }
            }
        }
        Some(scopes)
    }
}

fn add(plan: &mut Plan, inst: InstId, copy: ValueId, original: ValueId, removal: Removal) {
    plan.removed.extend(removal.destroys.into_iter().chain([inst]));
    plan.now_borrowed.extend(
        removal
            .now_borrowed
            .into_iter()
            .map(|argument| NowBorrowed { argument, lenders: Vec::new() }),
    );
    plan.replaced.push((copy, Arg::Value(original)));
}

/// Whether an instruction may synchronize, load a weak reference, or reach memory through a pointer.
fn is_deinit_barrier(body: &Body, inst: InstId, pointers_exist: bool) -> bool {
    match body[inst].op {
        Op::Call(_) | Op::Load(_) | Op::Store(_) | Op::Copy(_) => true,
        Op::Other if body[inst].operands.is_empty() => false,
        Op::Other | Op::Retain | Op::Release => {
            pointers_exist
                || body[inst].op == Op::Other
                    && body.operands_of(inst).iter().any(|operand| {
                        operand.access.intersects(Access::READ | Access::WRITE)
                            || operand.role == Role::Use
                    })
        }
        _ => false,
    }
}
