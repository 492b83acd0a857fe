//! Holds each touch of a location, and each exit, against the state before it.

use irdb_ir::{BlockId, Cleanup, Code, Contract, Holding, InstId, Op, Problem, cancellation};

use super::flow::State;
use super::location::{Action, Location, Mask, Touch};
use crate::ownership::region_chains::Route;
use crate::ownership::{defining_block, is_exit};

enum Fault {
    /// It still needs cleanup when this happens.
    Leak(&'static str),
    /// It may be empty when this is done to it.
    Empty(Code, &'static str),
    ConsumedLoan,
    OverwrittenLoan,
    /// It is freed here, and the scope of its `store_borrow` ends later.
    FreedInLoan,
}

impl Location<'_> {
    pub fn first_error(&self) -> Option<Problem> {
        let confirmed = || self.first_error_along(&Route::exhaustive(self.context));
        if self.first_error_along(&self.short_route()).is_some() {
            return confirmed();
        }
        debug_assert!(confirmed().is_none());
        None
    }

    fn first_error_along(&self, route: &Route<'_>) -> Option<Problem> {
        for (block, state) in self.solve(route) {
            cancellation::poll();
            if let Some((at, fault)) = self.fault_in(block, state) {
                return Some(self.describe(at, fault));
            }
        }
        None
    }

    fn fault_in(&self, block: BlockId, mut state: State) -> Option<(InstId, Fault)> {
        let (body, touches) = (self.context.body, self.touches_in(block));
        let is_dead_end = self.context.is_dead_end(block);
        // Like Swift, look into a dead end only for what lives and dies in one block.
        let is_local =
            block == defining_block(body, self.root) && touches.iter().any(Touch::is_last);
        if is_dead_end && !is_local {
            return None;
        }
        for (nth, touch) in touches.iter().enumerate() {
            match self.fault_at(touch, state) {
                Some(Fault::Leak(_)) if is_dead_end => {}
                Some(fault) => return Some((touch.inst, fault)),
                None => {}
            }
            if touch.is_last() {
                let is_lent = touches[nth..].iter().any(|later| later.action == Action::EndsLoan);
                return is_lent.then_some((touch.inst, Fault::FreedInLoan));
            }
            state.apply(touch);
        }
        // A yielded address that is left open is the fault of the coroutine's token.
        if !is_exit(body, block) || body.defining_inst(self.root).is_some() {
            return None;
        }
        let exit = body.terminator(block);
        let must_be_full = match self.contract? {
            Contract::Kept => true,
            Contract::Result => body[exit].op == Op::Return,
            Contract::Consumed => false,
        };
        if must_be_full && self.is_hit(state.empty, self.all, self.cleanup) {
            return Some((
                exit,
                Fault::Empty(Code::UseAfterConsume, "is handed back to the caller"),
            ));
        }
        if !must_be_full && self.is_hit(state.owed, self.all, self.cleanup) {
            return Some((exit, Fault::Leak("the function ends")));
        }
        None
    }

    fn fault_at(&self, touch: &Touch, state: State) -> Option<Fault> {
        let is_empty = self.is_hit(state.empty, touch.mask, touch.cleanup);
        let is_owed = self.is_hit(state.owed, touch.mask, touch.cleanup);
        let holding = match touch.action {
            Action::Holds(holding) => holding,
            Action::Resumes if self.contract == Some(Contract::Kept) && is_empty => {
                return Some(Fault::Empty(
                    Code::UseAfterConsume,
                    "is handed back to the coroutine",
                ));
            }
            Action::Resumes if self.contract == Some(Contract::Consumed) && is_owed => {
                return Some(Fault::Leak("the coroutine goes on"));
            }
            Action::Resumes | Action::EndsLoan => return None,
        };
        if touch.is_through_loan || state.lent & touch.mask != 0 {
            // A use after the loan has ended is the fault of its scope.
            return match holding {
                _ if touch.cleanup == Cleanup::NotNeeded => None,
                Holding::Takes | Holding::TakesOnSuccess => Some(Fault::ConsumedLoan),
                Holding::Changes | Holding::Fills | Holding::FillsOnEdge(_) => {
                    Some(Fault::OverwrittenLoan)
                }
                _ => None,
            };
        }
        match holding {
            Holding::Takes if is_empty => Some(Fault::Empty(Code::DoubleConsume, "is consumed")),
            Holding::Keeps | Holding::Changes | Holding::Switches | Holding::TakesOnSuccess
                if is_empty =>
            {
                Some(Fault::Empty(Code::UseAfterConsume, "is used"))
            }
            Holding::Fills | Holding::FillsOnEdge(_) | Holding::Lends if is_owed => {
                Some(Fault::Leak("it is initialized again"))
            }
            Holding::Frees if is_owed => Some(Fault::Leak("it is freed")),
            _ => None,
        }
    }

    /// Whether `bits` hold some part of a place that certainly needs cleanup.
    fn is_hit(&self, bits: Mask, place: Mask, cleanup: Cleanup) -> bool {
        match cleanup {
            Cleanup::NotNeeded => false,
            Cleanup::Needed if bits & place == place => true,
            _ => bits & place & self.needy != 0,
        }
    }

    fn describe(&self, at: InstId, fault: Fault) -> Problem {
        let body = self.context.body;
        let name = body.quote(self.root);
        let (code, message) = match fault {
            Fault::Leak(when) => (Code::Leak, format!("{name} may still hold a value when {when}")),
            Fault::Empty(code, how) => (code, format!("{name} {how} when it may hold no value")),
            Fault::ConsumedLoan => (
                Code::DoubleConsume,
                format!("this consumes the value in {name}, which is only borrowed"),
            ),
            Fault::OverwrittenLoan => (
                Code::DoubleConsume,
                format!("this may replace the value in {name}, which is only borrowed"),
            ),
            Fault::FreedInLoan => {
                (Code::OutsideBorrow, format!("{name} is freed while it holds a borrowed value"))
            }
        };
        let (is_cause, cause): (fn(Holding) -> bool, _) = match fault {
            Fault::Leak(_) => (
                |holding| matches!(holding, Holding::Fills | Holding::FillsOnEdge(_)),
                "initialized here",
            ),
            Fault::Empty(..) => (|holding| holding == Holding::Takes, "consumed here"),
            _ => (|holding| holding == Holding::Lends, "borrowed here"),
        };
        let problem = Problem::new(code, body[at].tokens, message)
            .in_instruction(body, at)
            .with_related(body.definition_tokens(self.root), "defined here");
        match self.last_before(at, is_cause) {
            Some(earlier) => problem.with_related(body[earlier].tokens, cause),
            None => problem,
        }
    }

    /// The last wanted touch that dominates `at`, or else the last above it in the text.
    fn last_before(&self, at: InstId, is_wanted: fn(Holding) -> bool) -> Option<InstId> {
        let Self { context, touches, .. } = self;
        let wanted = touches.iter().rev().filter_map(|touch| match touch.action {
            Action::Holds(holding) if is_wanted(holding) => Some(touch.inst),
            _ => None,
        });
        let dominating = wanted.clone().find(|&inst| context.cfg.precedes(context.body, inst, at));
        dominating.or_else(|| wanted.clone().find(|&inst| inst < at))
    }
}
