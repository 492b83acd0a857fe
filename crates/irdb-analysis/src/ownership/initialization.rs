//! Whether each stack slot and address parameter holds a value, field by field.
//!
//! Each is solved alone, over the blocks that it lives in. A field has two bits, "may be full" and "may
//! be empty". With neither set, as for an enum whose case is not known, no use of it is an error.

use std::collections::BTreeSet;

use irdb_ir::*;
use rustc_hash::FxHashMap;

use super::{Context, is_exit};

/// One bit for each place: the object, and each member that the function names.
type Mask = u64;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct State {
    full: Mask,
    empty: Mask,
}

impl State {
    fn set(&mut self, mask: Mask, full: bool, empty: bool) {
        self.full = self.full & !mask | if full { mask } else { 0 };
        self.empty = self.empty & !mask | if empty { mask } else { 0 };
    }
}

#[derive(Clone, Copy)]
struct Touch {
    inst: InstId,
    holding: Holding,
    mask: Mask,
    cleanup: Cleanup,
    /// Whether it reaches inside an enum or existential.
    is_payload: bool,
}

struct Location<'a> {
    context: &'a Context<'a>,
    root: ValueId,
    contract: Option<Contract>,
    /// In text order.
    touches: Vec<Touch>,
    all: Mask,
    /// The members, without members of their own, that certainly need cleanup.
    needy: Mask,
    /// The places that have members. Their own bits stand for the members that are never named.
    parents: Mask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Full,
    Empty,
    /// Partly full, full on some paths, or not known.
    Mixed,
}

/// What a slot or address parameter holds before an instruction that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryState {
    pub object: ValueId,
    pub inst: InstId,
    pub before: Contents,
}

fn locations<'a>(context: &'a Context<'a>) -> impl Iterator<Item = Location<'a>> {
    let body = context.body;
    let is_slot = |inst: &InstId| {
        matches!(
            body[*inst].op,
            Op::Alloc(Allocation {
                region: Region::Stack,
                contents: irdb_ir::Contents::Unwritten,
                ..
            })
        )
    };
    let slots =
        context.cfg.insts(body).filter(is_slot).filter_map(|inst| Some((body.result(inst)?, None)));
    let params = body.params.iter().filter_map(|param| Some((param.value, Some(param.contract?))));
    params
        .chain(slots)
        .filter(|&(root, _)| body[root].ownership.cleanup != Cleanup::NotNeeded)
        .filter_map(|(root, contract)| Location::new(context, root, contract))
}

pub(super) fn check(context: &Context<'_>, problems: &mut Vec<Problem>) {
    problems.extend(locations(context).filter_map(|location| location.first_error()));
}

pub fn memory_states(context: &Context<'_>) -> Vec<MemoryState> {
    let mut states = Vec::new();
    for location in locations(context) {
        for (block, mut state) in location.solve() {
            for touch in location.in_block(block) {
                let mask = if touch.mask & !location.parents == 0 {
                    touch.mask
                } else {
                    touch.mask & !location.parents
                };
                let before = match (state.full & mask, state.empty & mask) {
                    (full, 0) if full == mask => Contents::Full,
                    (0, empty) if empty == mask => Contents::Empty,
                    _ => Contents::Mixed,
                };
                states.push(MemoryState { object: location.root, inst: touch.inst, before });
                location.apply(touch, &mut state);
            }
        }
    }
    states.sort_by_key(|state| state.inst);
    states
}

impl<'a> Location<'a> {
    /// `None` if some use is not understood.
    fn new(context: &'a Context<'a>, root: ValueId, contract: Option<Contract>) -> Option<Self> {
        let body = context.body;
        let mut places = vec![(0, std::borrow::Cow::from(""), body[root].ownership.cleanup)];
        let (mut touches, mut pending) = (Vec::new(), vec![(root, 0usize, false)]);
        while let Some((address, place, is_payload)) = pending.pop() {
            for usage in
                context.uses[address].iter().filter(|usage| context.is_reachable(usage.site(body)))
            {
                let (inst, holding) = (usage.inst, body[usage.operand].holding);
                let mut touch = |holding, address: ValueId| {
                    touches.push(Touch {
                        inst,
                        holding,
                        mask: place as Mask,
                        cleanup: body[address].ownership.cleanup,
                        is_payload,
                    })
                };
                match (holding, body[inst].op, body.result(inst)) {
                    (Holding::Unknown, ..) => return None,
                    (_, Op::Field { step: Step::Payload, .. }, Some(inner)) => {
                        // From here on the enum needs only the cleanup that this case does.
                        if body[inner].ownership.cleanup != Cleanup::Needed {
                            touch(Holding::Blurs, inner);
                        }
                        pending.push((inner, place, true));
                    }
                    (_, Op::Field { .. }, Some(_))
                        if is_payload && body[address].ownership.cleanup == Cleanup::Unknown =>
                    {
                        return None;
                    }
                    (_, Op::Field { name, .. }, Some(inner)) => {
                        let (name, cleanup) = (body.name(name), body[inner].ownership.cleanup);
                        let known = places
                            .iter()
                            .skip(1)
                            .position(|(parent, other, _)| *parent == place && *other == name)
                            .map(|nth| nth + 1);
                        let member = known.unwrap_or(places.len());
                        places.extend(known.is_none().then_some((place, name, cleanup)));
                        places[member].2 = if places[member].2 == Cleanup::Unknown {
                            cleanup
                        } else {
                            places[member].2
                        };
                        (places.len() < Mask::BITS as usize)
                            .then(|| pending.push((inner, member, is_payload)))?;
                    }
                    (_, Op::Cast, Some(same)) => pending.push((same, place, is_payload)),
                    (Holding::Ignores, ..) => {}
                    (_, Op::Load(_), Some(borrow)) if body[borrow].ownership.opens_scope => {
                        touch(holding, address);
                        let ends = context
                            .reach(borrow)
                            .ends
                            .into_iter()
                            .filter(|&(_, role)| role == Role::EndBorrow);
                        touches.extend(ends.map(|(inst, _)| Touch {
                            inst,
                            holding,
                            mask: place as Mask,
                            cleanup: Cleanup::Needed,
                            is_payload,
                        }));
                    }
                    _ => touch(holding, address),
                }
            }
        }
        let mut masks: Vec<Mask> = (0..places.len()).map(|place| 1 << place).collect();
        let mut parents = 0;
        for place in (1..places.len()).rev() {
            masks[places[place].0] |= masks[place];
            parents |= 1 << places[place].0;
        }
        for touch in &mut touches {
            let (place, is_exact) = (touch.mask as usize, !touch.is_payload);
            if is_exact && places[place].2 == Cleanup::Unknown {
                places[place].2 = touch.cleanup;
            }
        }
        for touch in &mut touches {
            let place = touch.mask as usize;
            (touch.mask, touch.cleanup) = (
                masks[place],
                if touch.cleanup == Cleanup::Unknown && !touch.is_payload {
                    places[place].2
                } else {
                    touch.cleanup
                },
            );
        }
        // Within one instruction, what it reads comes before what it writes.
        touches.sort_by_key(|touch| {
            (touch.inst, touch.holding != Holding::Keeps, touch.holding != Holding::Takes)
        });
        let needy = places
            .iter()
            .enumerate()
            .filter(|(_, place)| place.2 == Cleanup::Needed)
            .fold(0, |needy, (place, _)| needy | 1 << place);
        Some(Location { context, root, contract, touches, all: masks[0], needy, parents })
    }

    fn in_block(&self, block: BlockId) -> &[Touch] {
        let insts = self.context.body[block].insts.range();
        let from = |index: usize| self.touches.partition_point(|touch| touch.inst.index() < index);
        &self.touches[from(insts.start)..from(insts.end)]
    }

    fn apply(&self, touch: &Touch, state: &mut State) {
        match touch.holding {
            Holding::Takes | Holding::Fills
                if touch.cleanup == Cleanup::NotNeeded
                    || touch.is_payload && touch.cleanup == Cleanup::Unknown =>
            {
                state.set(touch.mask, false, false)
            }
            Holding::Takes => state.set(touch.mask, false, true),
            Holding::Fills => state.set(touch.mask, true, false),
            Holding::Blurs => state.set(touch.mask, false, false),
            Holding::Tags => state.empty &= !touch.mask,
            Holding::Keeps if touch.is_payload && touch.cleanup == Cleanup::Needed => {
                state.full |= touch.mask & !state.empty
            }
            Holding::Frees => *state = State::default(),
            _ => {}
        }
    }

    /// The state at the start of each block that the object lives in, in reverse postorder.
    fn solve(&self) -> Vec<(BlockId, State)> {
        let Context { body, cfg, .. } = *self.context;
        let home = body.defining_inst(self.root).map_or(Body::ENTRY, |inst| body[inst].block);
        let arrives_full = matches!(self.contract, Some(Contract::Consumed | Contract::Kept));
        let first = if arrives_full {
            State { full: self.all, empty: 0 }
        } else {
            State { full: 0, empty: self.all }
        };
        let (mut states, mut pending) =
            (FxHashMap::from_iter([(home, first)]), BTreeSet::from([cfg.position(home)]));
        while let Some(block) = pending.pop_first().map(|position| cfg.order[position as usize]) {
            let (mut state, touches) = (states[&block], self.in_block(block));
            touches.iter().for_each(|touch| self.apply(touch, &mut state));
            if touches.iter().any(|touch| touch.holding == Holding::Frees) {
                continue;
            }
            for (nth, edge) in body[block]
                .edges
                .iter()
                .enumerate()
                .filter(|&(_, edge)| body.edges[edge].target != home)
            {
                let (to, mut state) = (body.edges[edge].target, state);
                for touch in touches.iter().filter(|touch| touch.inst == body.terminator(block)) {
                    let holding = match touch.holding {
                        Holding::FillsOnEdge(filled) if usize::from(filled) == nth => {
                            Holding::Fills
                        }
                        Holding::TakesOnSuccess if nth == 0 => Holding::Takes,
                        Holding::Switches if body.full_cases.binary_search(&edge).is_err() => {
                            Holding::Blurs
                        }
                        Holding::Switches => Holding::Keeps,
                        _ => continue,
                    };
                    self.apply(
                        &Touch {
                            holding,
                            is_payload: touch.is_payload || touch.holding == Holding::Switches,
                            ..*touch
                        },
                        &mut state,
                    );
                }
                let old = states.get(&to).copied();
                let merged = old.map_or(state, |old| State {
                    full: old.full | state.full,
                    empty: old.empty | state.empty,
                });
                if old != Some(merged) {
                    states.insert(to, merged);
                    pending.insert(cfg.position(to));
                }
            }
        }
        let mut states: Vec<_> = states.into_iter().collect();
        states.sort_unstable_by_key(|&(block, _)| cfg.position(block));
        states
    }

    /// Whether some part of `mask` that certainly needs cleanup is in `bits`.
    fn affects(&self, bits: Mask, mask: Mask, cleanup: Cleanup) -> bool {
        cleanup != Cleanup::NotNeeded && bits & mask & self.needy & !self.parents != 0
            || cleanup == Cleanup::Needed && bits & mask == mask
    }

    fn first_error(&self) -> Option<Problem> {
        let body = self.context.body;
        let (name, whole) = (
            body.quote(self.root),
            if self.needy & 1 != 0 { Cleanup::Needed } else { Cleanup::Unknown },
        );
        let problem = |code, at: InstId, message: String, cause: fn(Holding) -> bool, how: &str| {
            let mut problem = Problem::new(code, body[at].tokens, message)
                .in_instruction(body, at)
                .with_related(body.definition_tokens(self.root), "defined here");
            let earlier =
                self.touches.iter().rev().filter(|touch| touch.inst != at && cause(touch.holding));
            let earlier = earlier
                .clone()
                .find(|touch| self.context.cfg.precedes(body, touch.inst, at))
                .or_else(|| earlier.clone().find(|touch| touch.inst < at));
            problem.related.extend(earlier.map(|touch| (body[touch.inst].tokens, how.to_owned())));
            Some(problem)
        };
        let leak = |at, when: &str| {
            problem(
                Code::Leak,
                at,
                format!("{name} may still hold a value when {when}"),
                |holding| matches!(holding, Holding::Fills | Holding::FillsOnEdge(_)),
                "initialized here",
            )
        };
        let misuse = |code, at, how: &str| {
            problem(
                code,
                at,
                format!("{name} {how} when it may hold no value"),
                |holding| holding == Holding::Takes,
                "consumed here",
            )
        };
        for (block, mut state) in self.solve() {
            let must_clean_up = self.context.leaves[block];
            for touch in self.in_block(block) {
                match touch.holding {
                    Holding::Takes if self.affects(state.empty, touch.mask, touch.cleanup) => {
                        return misuse(Code::DoubleConsume, touch.inst, "is consumed");
                    }
                    Holding::Keeps | Holding::Switches | Holding::TakesOnSuccess
                        if self.affects(state.empty, touch.mask, touch.cleanup) =>
                    {
                        return misuse(Code::UseAfterConsume, touch.inst, "is used");
                    }
                    Holding::Fills | Holding::FillsOnEdge(_)
                        if must_clean_up && self.affects(state.full, touch.mask, touch.cleanup) =>
                    {
                        return leak(touch.inst, "it is initialized again");
                    }
                    Holding::Frees
                        if must_clean_up && self.affects(state.full, self.all, whole) =>
                    {
                        return leak(touch.inst, "it is freed");
                    }
                    _ => self.apply(touch, &mut state),
                }
            }
            let end = body.terminator(block);
            let must_be_full = match self.contract.filter(|_| is_exit(body, block)) {
                Some(Contract::Kept) => true,
                Some(Contract::Result) => body[end].op == Op::Return,
                Some(Contract::Consumed) => false,
                None => continue,
            };
            if must_be_full && self.affects(state.empty, self.all, whole) {
                return misuse(Code::UseAfterConsume, end, "is handed back to the caller");
            } else if !must_be_full && self.affects(state.full, self.all, whole) {
                return leak(end, "the function ends");
            }
        }
        None
    }
}
