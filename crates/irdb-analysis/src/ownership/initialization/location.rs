//! Finds the places within one location, and everything that touches them.

use std::borrow::Cow;

use irdb_ir::{
    BlockId, Cleanup, Contract, Holding, Id, InstId, Name, Op, Step, ValueId, cancellation,
};
use rustc_hash::FxHashSet;

use crate::def_use::Use;
use crate::ownership::{Context, coroutine_token, defining_block};

/// A set of places: the whole location, and each member that the function names.
pub type Mask = u64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// What an operand says of itself.
    Holds(Holding),
    /// The scope of a `store_borrow` ends.
    EndsLoan,
    /// The coroutine that yielded the location goes on.
    Resumes,
}

#[derive(Clone, Copy)]
pub struct Touch {
    pub inst: InstId,
    pub action: Action,
    /// The place, with all its members.
    pub mask: Mask,
    /// The part of it that may be filled with a case that needs no cleanup.
    pub unowed: Mask,
    pub cleanup: Cleanup,
    /// Whether it reaches inside an enum or existential.
    pub is_payload: bool,
    /// Whether it goes through the result of a `store_borrow`.
    pub is_through_loan: bool,
}

pub struct Location<'a> {
    pub context: &'a Context<'a>,
    pub root: ValueId,
    pub contract: Option<Contract>,
    /// In text order.
    pub touches: Vec<Touch>,
    pub all: Mask,
    /// Of the whole location.
    pub cleanup: Cleanup,
    /// The places that have members. Their own bits stand for the members that are never named.
    pub parents: Mask,
    /// The bits that certainly stand for something that needs cleanup.
    pub needy: Mask,
    /// The bits whose need for cleanup does not depend on the case of any enum.
    pub always_needy: Mask,
}

/// The whole location, or a member of another place. All payloads share their enum's place.
struct Place<'a> {
    parent: usize,
    name: Cow<'a, str>,
    cleanup: Cleanup,
    always_needs_cleanup: bool,
    members_needing_cleanup: usize,
}

/// A value that points to a place.
#[derive(Clone, Copy)]
struct Pointer {
    value: ValueId,
    place: usize,
    is_payload: bool,
    is_through_loan: bool,
}

/// Some use of the location is not understood, or it has more places than a [`Mask`] has bits.
struct Untrackable;

struct Finder<'a> {
    context: &'a Context<'a>,
    places: Vec<Place<'a>>,
    /// Each with its place, since masks are not known until all places are.
    touches: Vec<(usize, Touch)>,
    pending: Vec<Pointer>,
}

impl<'a> Location<'a> {
    /// `None` if it cannot be tracked.
    pub fn new(
        context: &'a Context<'a>,
        root: ValueId,
        contract: Option<Contract>,
    ) -> Option<Self> {
        let body = context.body;
        let mut finder =
            Finder { context, places: Vec::new(), touches: Vec::new(), pending: Vec::new() };
        let whole = Pointer { value: root, place: 0, is_payload: false, is_through_loan: false };
        finder.add_place(0, "".into());
        finder.pending.push(whole);
        let mut steps = 0;
        while let Some(pointer) = finder.pending.pop() {
            cancellation::poll();
            steps += 1;
            // Only a cycle of definitions, which is not valid, takes this many.
            if steps > 1 + body.operands.len() {
                return None;
            }
            finder.learn_from(pointer);
            for &usage in &context.uses[pointer.value] {
                if context.is_reachable(usage.site(body)) {
                    finder.visit(pointer, usage).ok()?;
                }
            }
        }
        if let Some((call, Op::Call(_))) = body.defining_op(root) {
            finder.touch_at_ends(coroutine_token(body, call)?, whole, Action::Resumes);
        }
        Some(finder.finish(root, contract))
    }

    pub fn touches_in(&self, block: BlockId) -> &[Touch] {
        let insts = self.context.body[block].insts.range();
        let from = |index: usize| self.touches.partition_point(|touch| touch.inst.index() < index);
        &self.touches[from(insts.start)..from(insts.end)]
    }
}

impl<'a> Finder<'a> {
    fn add_place(&mut self, parent: usize, name: Cow<'a, str>) {
        self.places.push(Place {
            parent,
            name,
            cleanup: Cleanup::Unknown,
            always_needs_cleanup: false,
            members_needing_cleanup: 0,
        });
    }

    fn member(&mut self, parent: usize, name: Name) -> Result<usize, Untrackable> {
        let name = self.context.body.name(name);
        let is_same = |place: &Place<'_>| place.parent == parent && place.name == name;
        if let Some(nth) = self.places[1..].iter().position(is_same) {
            return Ok(nth + 1);
        }
        if self.places.len() + 1 >= Mask::BITS as usize {
            return Err(Untrackable);
        }
        self.add_place(parent, name);
        Ok(self.places.len() - 1)
    }

    /// Adds what is known of one address to what is known of its place.
    fn learn_from(&mut self, pointer: Pointer) {
        let body = self.context.body;
        let (ownership, place) = (body[pointer.value].ownership, &mut self.places[pointer.place]);
        let is_member = matches!(
            body.defining_op(pointer.value),
            Some((_, Op::Field { step: Step::Member, .. }))
        );
        // The address of a payload describes one case, and not the place that all cases share.
        if place.cleanup == Cleanup::Unknown && (is_member || !pointer.is_payload) {
            place.cleanup = ownership.cleanup;
        }
        if !pointer.is_payload {
            place.always_needs_cleanup |= ownership.always_needs_cleanup;
            place.members_needing_cleanup =
                place.members_needing_cleanup.max(ownership.members_needing_cleanup.into());
        }
    }

    fn touch(&mut self, inst: InstId, pointer: Pointer, action: Action) {
        let Pointer { value, place, is_payload, is_through_loan } = pointer;
        let cleanup = self.context.body[value].ownership.cleanup;
        self.touches.push((
            place,
            Touch { inst, action, mask: 0, unowed: 0, cleanup, is_payload, is_through_loan },
        ));
    }

    /// A phi with one input is the same scope still. One with more may borrow from elsewhere.
    fn touch_at_ends(&mut self, scope: ValueId, pointer: Pointer, action: Action) {
        let Context { body, cfg, .. } = *self.context;
        let mut scopes = vec![scope];
        // In text with errors, such phis can form a cycle.
        let mut seen = FxHashSet::default();
        while let Some(scope) = scopes.pop() {
            if !seen.insert(scope) {
                continue;
            }
            for end in self.context.extent(scope).ends {
                match end.successor {
                    None => self.touch(end.site, pointer, action),
                    Some(phi) if cfg.predecessors[defining_block(body, phi)].len() == 1 => {
                        scopes.push(phi)
                    }
                    Some(_) => {}
                }
            }
        }
    }

    fn visit(&mut self, pointer: Pointer, usage: Use) -> Result<(), Untrackable> {
        let body = self.context.body;
        let (inst, holding) = (usage.inst, body[usage.operand].holding);
        match (holding, body[inst].op, body.result(inst)) {
            (Holding::Unknown, ..) | (Holding::Lends, _, None) => return Err(Untrackable),
            (Holding::Lends, _, Some(loan)) => {
                self.touch(inst, pointer, Action::Holds(holding));
                self.touch_at_ends(loan, pointer, Action::EndsLoan);
                self.pending.push(Pointer { value: loan, is_through_loan: true, ..pointer });
            }
            (_, Op::Field { step: Step::Payload, .. }, Some(payload)) => {
                // From here on the enum needs only the cleanup that this case does.
                if body[payload].ownership.cleanup != Cleanup::Needed {
                    self.touch(
                        inst,
                        Pointer { value: payload, ..pointer },
                        Action::Holds(Holding::Blurs),
                    );
                }
                self.pending.push(Pointer { value: payload, is_payload: true, ..pointer });
            }
            (_, Op::Field { name, .. }, Some(member)) => {
                if pointer.is_payload && body[pointer.value].ownership.cleanup == Cleanup::Unknown {
                    return Err(Untrackable);
                }
                let place = self.member(pointer.place, name)?;
                self.pending.push(Pointer { value: member, place, ..pointer });
            }
            (_, Op::Cast, Some(same)) => self.pending.push(Pointer { value: same, ..pointer }),
            (Holding::Ignores, ..) => {}
            // What is borrowed must still be there when the borrow ends.
            (_, Op::Load(_), Some(borrow)) if body[borrow].ownership.opens_scope => {
                self.touch(inst, pointer, Action::Holds(holding));
                self.touch_at_ends(borrow, pointer, Action::Holds(holding));
            }
            _ => self.touch(inst, pointer, Action::Holds(holding)),
        }
        Ok(())
    }

    fn finish(self, root: ValueId, contract: Option<Contract>) -> Location<'a> {
        let Finder { context, mut places, .. } = self;
        let mut masks: Vec<Mask> = (0..places.len()).map(|place| 1 << place).collect();
        let (mut parents, mut needy, mut always_needy): (Mask, Mask, Mask) = (0, 0, 0);
        // Members come after their parents, so each is finished before its parent is.
        for nth in (0..places.len()).rev() {
            let Place { parent, cleanup, always_needs_cleanup, members_needing_cleanup, .. } =
                places[nth];
            let has_members = parents & 1 << nth != 0;
            if has_members && members_needing_cleanup > 0
                || !has_members && cleanup == Cleanup::Needed
            {
                needy |= 1 << nth;
            }
            if !has_members && always_needs_cleanup {
                always_needy |= 1 << nth;
            }
            if nth > 0 {
                masks[parent] |= masks[nth];
                parents |= 1 << parent;
                let unnamed = &mut places[parent].members_needing_cleanup;
                *unnamed = unnamed.saturating_sub(usize::from(cleanup != Cleanup::NotNeeded));
            }
        }
        let mut touches = Vec::with_capacity(self.touches.len());
        for (place, mut touch) in self.touches {
            touch.mask = masks[place];
            // What is stored may be a copy of an enum whose case a switch has found.
            let inst = &context.body[touch.inst];
            if matches!(inst.op, Op::Store(_) | Op::Copy(_))
                && !touch.is_payload
                && context.follows_empty_case(inst.block)
            {
                touch.unowed = touch.mask & !always_needy;
            }
            if touch.cleanup == Cleanup::Unknown && !touch.is_payload {
                touch.cleanup = places[place].cleanup;
            }
            touches.push(touch);
        }
        // Within one instruction, what it reads comes before what it takes, and that before what it fills.
        touches.sort_by_key(|touch| match touch.action {
            Action::Holds(Holding::Keeps | Holding::Changes) => (touch.inst, 0),
            Action::Holds(Holding::Takes) => (touch.inst, 1),
            _ => (touch.inst, 2),
        });
        let (all, cleanup) = (masks[0], places[0].cleanup);
        Location { context, root, contract, touches, all, cleanup, parents, needy, always_needy }
    }
}
