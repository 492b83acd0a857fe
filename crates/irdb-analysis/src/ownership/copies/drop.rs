//! Uses an original in place of a copy that is only read and then destroyed.
//!
//! A copy may first be moved, wrapped, taken apart or passed to a phi, together with other copies.
//! All the owned values that are linked in those ways form a *web*. If a web starts only from copies
//! and ends only in destroys, and the originals outlive all of it, the whole web can be borrowed:
//!
//! ```text
//! %a = copy_value %x
//! %b = copy_value %y
//! %pair = tuple (%a, %b)      becomes     %pair = tuple (%x, %y)
//! use %pair                               use %pair
//! destroy_value %pair
//! ```
//!
//! No object's lifetime changes, so webs do not affect one another and all go in one round.

use irdb_ir::{
    Arg, Cleanup, InstId, NowBorrowed, Op, Plan, Role, ValueId, ValueKind, cancellation,
};
use rustc_hash::FxHashSet;

use super::{Obstacle, ValueCopy};
use crate::ownership::lifetime::Span;
use crate::ownership::observers::is_held_by_variable;
use crate::ownership::{Context, block_arguments, coroutine_token, defining_block, is_phi};

#[derive(Default)]
struct Web {
    copies: Vec<ValueCopy>,
    moves: Vec<InstId>,
    destroys: Vec<InstId>,
    /// The block arguments that switches define.
    payloads: Vec<ValueId>,
    phis: Vec<ValueId>,
    /// An instruction, other than a move, that takes an owned or a guaranteed value and gives the same kind.
    forwarding: Option<InstId>,
    /// Where each of its values is alive.
    lifetimes: Vec<Lifetime>,
    /// The parameters and scopes that its guaranteed originals are borrowed from.
    lenders: Vec<ValueId>,
}

struct Lifetime {
    start: InstId,
    ends: Vec<InstId>,
}

struct Weaver<'a> {
    context: &'a Context<'a>,
    web: Web,
    members: FxHashSet<ValueId>,
    pending: Vec<Member>,
    /// The moves and forwarding instructions that have been followed.
    links: FxHashSet<InstId>,
}

#[derive(Clone, Copy)]
struct Member {
    value: ValueId,
    /// The instruction that drew it into the web.
    through: InstId,
}

impl Context<'_> {
    pub fn drop_copies(&self, only: Option<InstId>) -> Plan {
        let mut plan = Plan { may_continue: only.is_none(), ..Plan::default() };
        let mut dropped = FxHashSet::default();
        for copy in self.copies(only) {
            cancellation::poll();
            if !dropped.contains(&copy.inst)
                && let Ok(web) = self.droppable_web(copy)
            {
                dropped.extend(web.copies.iter().map(|copy| copy.inst));
                self.add_to_plan(web, &mut plan);
            }
        }
        plan
    }

    pub(super) fn obstacle_to_dropping(&self, copy: ValueCopy) -> Option<Obstacle> {
        let known = self.copy_cache.webs.borrow().get(&copy.result).copied();
        known.unwrap_or_else(|| self.droppable_web(copy).err())
    }

    fn add_to_plan(&self, web: Web, plan: &mut Plan) {
        let body = self.body;
        for inst in web.copies.iter().map(|copy| copy.inst).chain(web.moves) {
            plan.removed.push(inst);
            let operand = Arg::Value(body.operand(inst, 0));
            plan.replaced.extend(body.result(inst).map(|result| (result, operand)));
        }
        plan.removed.extend(web.destroys);
        for argument in web.payloads {
            plan.now_borrowed.push(NowBorrowed { argument, lenders: Vec::new() });
        }
        for argument in web.phis {
            plan.now_borrowed.push(NowBorrowed { argument, lenders: web.lenders.clone() });
        }
    }

    fn droppable_web(&self, copy: ValueCopy) -> Result<Web, Obstacle> {
        let mut weaver = Weaver {
            context: self,
            web: Web::default(),
            members: FxHashSet::default(),
            pending: Vec::new(),
            links: FxHashSet::default(),
        };
        weaver.add(copy.result, copy.inst);
        let verdict = weaver.weave().and_then(|()| self.check_originals(&mut weaver.web));
        let verdicts = weaver.members.iter().map(|&member| (member, verdict.err()));
        self.copy_cache.webs.borrow_mut().extend(verdicts);
        verdict.map(|()| weaver.web)
    }

    /// Checks that each original can stand in for its copy throughout the web, and notes the lenders.
    fn check_originals(&self, web: &mut Web) -> Result<(), Obstacle> {
        let (body, mut lenders) = (self.body, Vec::new());
        let is_lexical = |inst| body.result(inst).is_some_and(|it| body[it].ownership.is_lexical);
        let variable = web.moves.iter().copied().find(|&inst| is_lexical(inst));
        for copy in &web.copies {
            // Without the move, nothing in the text would keep a temporary from ending early.
            if let Some(variable) = variable
                && !is_held_by_variable(body, copy.original)
            {
                return Err(Obstacle::Consumed(variable));
            }
            let ownership = body[copy.original].ownership;
            if ownership.kind == ValueKind::Guaranteed {
                lenders.extend(self.lenders_of(copy.original).ok_or(Obstacle::Unclear)?);
            } else if ownership.is_certainly(ValueKind::Owned) {
                self.check_owned_original(web, copy.original)?;
            } else {
                return Err(Obstacle::Unclear);
            }
        }
        lenders.sort_unstable();
        lenders.dedup();
        for &scope in lenders.iter().filter(|&&lender| body[lender].ownership.opens_scope) {
            self.check_outlives(scope, web)?;
        }
        if let Some(phi) = self.phi_that_must_stay_owned(web, &lenders) {
            let branch = body.defining_inst(phi).map(|phi| body.use_site(phi, 0));
            return Err(branch.map_or(Obstacle::Unclear, Obstacle::Consumed));
        }
        web.lenders = lenders;
        Ok(())
    }

    fn check_owned_original(&self, web: &Web, original: ValueId) -> Result<(), Obstacle> {
        if let Some(forwarding) = web.forwarding {
            return Err(Obstacle::Consumed(forwarding));
        }
        self.check_outlives(original, web)
    }

    fn check_outlives(&self, owner: ValueId, web: &Web) -> Result<(), Obstacle> {
        let life = self.life(owner);
        if life.extent.is_obscure {
            return Err(Obstacle::Unclear);
        }
        let end_within = |lifetime: &Lifetime| {
            let span = Span::around(self, lifetime.start, &lifetime.ends, &life.end_sites);
            span.first_of(&life.end_sites)
        };
        match web.lifetimes.iter().find_map(end_within) {
            Some(end) => Err(Obstacle::OutlivesOriginal(end)),
            None => Ok(()),
        }
    }

    /// Swift takes a guaranteed phi for a reborrow, which must be ended, unless it is given a
    /// parameter or a forwarded value. So no original may start a scope, and each phi needs one.
    fn phi_that_must_stay_owned(&self, web: &Web, lenders: &[ValueId]) -> Option<ValueId> {
        let (body, first) = (self.body, *web.phis.first()?);
        for copy in &web.copies {
            let original = self.before_renaming(copy.original);
            let is_yielded = matches!(body.defining_op(original), Some((_, Op::Call(_))));
            if is_yielded || body[original].ownership.opens_scope {
                return Some(first);
            }
        }
        let fed = self.values_made_from(&web.copies);
        let is_available = |lender: ValueId, phi: ValueId| {
            let (home, block) = (defining_block(body, lender), defining_block(body, phi));
            home != block && self.cfg.dominators.dominates(home, block)
        };
        let can_borrow =
            |phi| fed.contains(&phi) && lenders.iter().all(|&lender| is_available(lender, phi));
        web.phis.iter().copied().find(|&phi| !can_borrow(phi))
    }

    fn values_made_from(&self, copies: &[ValueCopy]) -> FxHashSet<ValueId> {
        let (body, mut made) = (self.body, FxHashSet::default());
        let mut pending: Vec<_> = copies.iter().map(|copy| copy.result).collect();
        while let Some(value) = pending.pop() {
            cancellation::poll();
            if body[value].ownership.kind != ValueKind::Owned || !made.insert(value) {
                continue;
            }
            for usage in &self.uses[value] {
                if body[usage.operand].role.consumes() || is_phi(body, usage.inst) {
                    pending.extend(body[usage.inst].results.iter());
                }
            }
        }
        made
    }

    /// The parameters and borrow scopes that a guaranteed value is part of; `None` if that is not known.
    fn lenders_of(&self, value: ValueId) -> Option<Vec<ValueId>> {
        /// Each of a value's copies asks anew, so a long chain of parts would take quadratic time.
        const MAX_STEPS: usize = 256;
        let body = self.body;
        let (mut lenders, mut pending, mut seen) = (Vec::new(), vec![value], FxHashSet::default());
        let mut is_merged = false;
        while let Some(value) = pending.pop() {
            cancellation::poll();
            if !seen.insert(value) {
                continue;
            }
            if seen.len() > MAX_STEPS {
                return None;
            }
            let def = body.defining_op(value).filter(|_| !body[value].ownership.opens_scope);
            let sources = match def {
                None => {
                    lenders.push(value);
                    continue;
                }
                Some((call, Op::Call(_))) => {
                    lenders.push(coroutine_token(body, call)?);
                    continue;
                }
                Some((cast, Op::Cast)) => &body.operands_of(cast)[..1],
                Some((inst, _)) => body.operands_of(inst),
            };
            for source in sources {
                match (body[source.value].ownership.kind, source.role) {
                    (ValueKind::None, _) => {}
                    (ValueKind::Guaranteed, Role::Project | Role::Rename | Role::Merge) => {
                        is_merged |= source.role == Role::Merge;
                        pending.push(source.value);
                    }
                    _ => return None,
                }
            }
        }
        // Past a phi, a scope may go on under another name.
        let has_scope = lenders.iter().any(|&lender| body[lender].ownership.opens_scope);
        if is_merged && has_scope { None } else { Some(lenders) }
    }
}

impl Weaver<'_> {
    fn add(&mut self, value: ValueId, through: InstId) {
        let is_trivial = self.context.body[value].ownership.kind == ValueKind::None;
        if !is_trivial && self.members.insert(value) {
            self.pending.push(Member { value, through });
        }
    }

    fn weave(&mut self) -> Result<(), Obstacle> {
        let context = self.context;
        while let Some(member) = self.pending.pop() {
            cancellation::poll();
            if let Some(&Some(obstacle)) = context.copy_cache.webs.borrow().get(&member.value) {
                return Err(obstacle);
            }
            let ownership = context.body[member.value].ownership;
            if ownership.kind != ValueKind::Owned || ownership.cleanup != Cleanup::Needed {
                return Err(Obstacle::Unclear);
            }
            // Only the destroy of an owned value runs its deinit.
            if ownership.may_have_deinit {
                return Err(Obstacle::Consumed(member.through));
            }
            self.follow_definition(member)?;
            self.follow_ends(member.value)?;
        }
        Ok(())
    }

    fn follow_definition(&mut self, Member { value, through }: Member) -> Result<(), Obstacle> {
        let body = self.context.body;
        let def = body.defining_inst(value).ok_or(Obstacle::Consumed(through))?;
        if let Some(copy) = self.context.as_copy(def) {
            self.web.copies.push(copy);
            return Ok(());
        }
        if !is_phi(body, def) {
            return self.follow_link(def).map_err(|_| Obstacle::Consumed(through));
        }
        if let [input] = body.operands_of(def)
            && input.role == Role::Ignore
        {
            self.web.payloads.push(value);
            return self
                .follow_link(body.use_site(def, 0))
                .map_err(|_| Obstacle::Consumed(through));
        }
        self.web.phis.push(value);
        self.web.forwarding.get_or_insert(through);
        for input in body.operands_of(def) {
            if input.role != Role::Consume && body[input.value].ownership.kind != ValueKind::None {
                return Err(Obstacle::Consumed(through));
            }
            self.add(input.value, through);
        }
        Ok(())
    }

    fn follow_ends(&mut self, value: ValueId) -> Result<(), Obstacle> {
        let extent = self.context.extent(value);
        // A phi that borrows from it, or unreachable code that destroys it, would have to change too.
        if extent.is_obscure || extent.involves_phi || extent.has_unreachable_use {
            return Err(Obstacle::Unclear);
        }
        for end in &extent.ends {
            match (end.role, end.successor) {
                (Role::Destroy, _) => self.web.destroys.push(end.site),
                (_, Some(phi)) => self.add(phi, end.site),
                _ => self.follow_link(end.site)?,
            }
        }
        if let Some(start) = self.context.body.defining_inst(value) {
            self.web.lifetimes.push(Lifetime { start, ends: extent.end_sites().to_vec() });
        }
        Ok(())
    }

    /// Adds what a move or forwarding instruction takes and gives.
    fn follow_link(&mut self, inst: InstId) -> Result<(), Obstacle> {
        let body = self.context.body;
        if !self.links.insert(inst) {
            return Ok(());
        }
        let mut role = None;
        for operand in body.operands_of(inst) {
            if body[operand.value].ownership.kind == ValueKind::None {
                continue;
            }
            if !matches!(operand.role, Role::Move | Role::Forward) {
                return Err(Obstacle::Consumed(inst));
            }
            role = Some(operand.role);
            self.add(operand.value, inst);
        }
        match role {
            Some(Role::Move) => self.web.moves.push(inst),
            Some(_) => _ = self.web.forwarding.get_or_insert(inst),
            None => return Err(Obstacle::Consumed(inst)),
        }
        for result in body[inst].results.iter() {
            self.add(result, inst);
        }
        if body.is_terminator(inst) {
            for arm in body.successors(body[inst].block) {
                for payload in block_arguments(body, arm) {
                    self.add(payload, inst);
                }
            }
        }
        Ok(())
    }
}
