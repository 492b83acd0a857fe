//! The forward dataflow over one location. Every set in its state says "on some path".

use std::collections::BTreeSet;

use irdb_ir::{BlockId, Body, Cleanup, Contract, EdgeId, Holding, Table, cancellation};
use rustc_hash::FxHashMap;

use super::Fullness;
use super::location::{Action, Location, Mask, Touch};
use crate::ownership::region_chains::Route;
use crate::ownership::{Context, defining_block};

/// A place in none of the sets is not known, as for an enum whose case is not. No use of it is an error.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct State {
    full: Mask,
    pub empty: Mask,
    /// Full of something that the function has to clean up.
    pub owed: Mask,
    /// Full of something that a `store_borrow` has put there.
    pub lent: Mask,
}

impl State {
    fn forget(&mut self, mask: Mask) {
        self.full &= !mask;
        self.empty &= !mask;
        self.owed &= !mask;
    }

    fn fill(&mut self, mask: Mask) {
        self.empty &= !mask;
        self.full |= mask;
        self.owed |= mask;
    }

    fn clear(&mut self, mask: Mask) {
        self.forget(mask);
        self.empty |= mask;
    }

    fn merge(self, other: State) -> State {
        State {
            full: self.full | other.full,
            empty: self.empty | other.empty,
            owed: self.owed | other.owed,
            lent: self.lent | other.lent,
        }
    }

    pub fn fullness(self, mask: Mask) -> Fullness {
        match (self.full & mask, self.empty & mask) {
            (full, 0) if full == mask => Fullness::Full,
            (0, empty) if empty == mask => Fullness::Empty,
            _ => Fullness::Mixed,
        }
    }

    pub fn apply(&mut self, touch: &Touch) {
        let mask = touch.mask;
        let holding = match touch.action {
            _ if touch.is_through_loan => return,
            Action::Holds(holding) => holding,
            Action::Resumes => Holding::Frees,
            Action::EndsLoan => {
                self.lent &= !mask;
                return self.clear(mask);
            }
        };
        let may_be_trivial = touch.cleanup == Cleanup::NotNeeded
            || touch.is_payload && touch.cleanup == Cleanup::Unknown;
        match holding {
            Holding::Takes | Holding::Fills if may_be_trivial => self.forget(mask),
            Holding::Blurs => self.forget(mask),
            Holding::Takes => self.clear(mask),
            Holding::Fills => {
                self.fill(mask);
                self.owed &= !touch.unowed;
            }
            Holding::Lends => {
                self.forget(mask);
                self.full |= mask;
                self.lent |= mask;
            }
            Holding::Tags => self.empty &= !mask,
            // To use a payload that needs cleanup shows that the enum does.
            Holding::Keeps | Holding::Changes
                if touch.is_payload && touch.cleanup == Cleanup::Needed =>
            {
                self.fill(mask & !self.empty & !self.lent);
            }
            Holding::Frees => *self = State::default(),
            _ => {}
        }
    }
}

/// Whether a switch has found no payload that needs cleanup, on one of its block's edges.
fn is_empty_case(body: &Body, block: BlockId, edge: EdgeId) -> bool {
    let first = body.operands_of(body.terminator(block)).first();
    first.is_some_and(|first| first.holding == Holding::Switches)
        && body.counting.full_cases.binary_search(&edge).is_err()
}

impl Context<'_> {
    pub(super) fn follows_empty_case(&self, block: BlockId) -> bool {
        let body = self.body;
        let find_blocks = || {
            let mut follows = Table::filled(body.blocks.len(), true);
            let mut pending = vec![Body::ENTRY];
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut follows[block], false) {
                    let edges = body[block].edges.iter();
                    let others = edges.filter(|&edge| !is_empty_case(body, block, edge));
                    pending.extend(others.map(|edge| body.edges[edge].target));
                }
            }
            follows
        };
        self.follows_empty_case.get_or_init(find_blocks)[block]
    }
}

impl Touch {
    /// Whether the location no longer exists afterwards.
    pub fn is_last(&self) -> bool {
        matches!(self.action, Action::Holds(Holding::Frees) | Action::Resumes)
    }
}

impl Location<'_> {
    /// A route through the blocks that touch the location. What it jumps over can only take away
    /// from [`State::owed`].
    pub fn short_route(&self) -> Route<'_> {
        let Context { body, cfg, .. } = *self.context;
        let home = defining_block(body, self.root);
        let blocks = self.touches.iter().map(|touch| body[touch.inst].block);
        let blocks = blocks.filter(|&block| cfg.is_reachable(block));
        let is_long = self.contract.is_some()
            || blocks.clone().any(|block| self.context.are_far_apart(home, block));
        if is_long {
            Route::through(self.context, blocks.chain([home]))
        } else {
            Route::exhaustive(self.context)
        }
    }

    /// The state at the start of each block of a route that the location lives in, in reverse postorder.
    pub fn solve(&self, route: &Route<'_>) -> Vec<(BlockId, State)> {
        let Context { body, cfg, .. } = *self.context;
        let (home, mut first) = (defining_block(body, self.root), State::default());
        match self.contract {
            Some(Contract::Consumed | Contract::Kept) => first.fill(self.all),
            Some(Contract::Result) | None => first.clear(self.all),
        }
        let mut states = FxHashMap::from_iter([(home, first)]);
        let mut pending = BTreeSet::from([cfg.position(home)]);
        while let Some(position) = pending.pop_first() {
            cancellation::poll();
            let block = cfg.order[position as usize];
            let (mut state, touches) = (states[&block], self.touches_in(block));
            if touches.iter().any(Touch::is_last) {
                continue;
            }
            for touch in touches {
                state.apply(touch);
            }
            for (nth, edge) in body[block].edges.iter().enumerate() {
                let to = route.skip_from(body.edges[edge].target);
                if to == home {
                    continue;
                }
                let (old, new) =
                    (states.get(&to).copied(), self.along_edge(state, block, nth, edge));
                let merged = old.unwrap_or_default().merge(new);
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

    /// Applies what a terminator does only on its nth edge.
    fn along_edge(&self, mut state: State, block: BlockId, nth: usize, edge: EdgeId) -> State {
        let body = self.context.body;
        let terminator = body.terminator(block);
        let is_empty_case = is_empty_case(body, block, edge);
        // The enum that was switched on may be a copy or a borrow of any in the location.
        if is_empty_case {
            state.owed &= self.always_needy;
        }
        let first_own = self.touches.partition_point(|touch| touch.inst < terminator);
        let own = self.touches[first_own..].iter().take_while(|touch| touch.inst == terminator);
        for mut touch in own.copied() {
            let holding = match touch.action {
                Action::Holds(Holding::FillsOnEdge(filled)) if usize::from(filled) == nth => {
                    Holding::Fills
                }
                Action::Holds(Holding::TakesOnSuccess) if nth == 0 => Holding::Takes,
                Action::Holds(Holding::Switches) if is_empty_case => Holding::Blurs,
                Action::Holds(Holding::Switches) => {
                    touch.is_payload = true;
                    Holding::Keeps
                }
                _ => continue,
            };
            state.apply(&Touch { action: Action::Holds(holding), ..touch });
        }
        state
    }
}
