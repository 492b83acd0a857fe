//! Ownership facts, and why copies stay.

use irdb_analysis::ownership::Fullness;
use irdb_analysis::ownership::copies::Obstacle;
use irdb_ir::{Body, Cleanup, InstId, Kind, Op, Ownership, Role, Tokens, Traits, ValueId};

use super::{View, value_name};
use crate::facts::{self, Initialization, OwnershipKind, OwnershipUse, UseEffect, ValueOwnership};
use crate::{FunctionId, Result, Snapshot, queries};

impl Snapshot {
    /// Each value's kind, uses and lifetime, and what memory holds; `None` for a function without ownership.
    pub fn ownership(&self, function: FunctionId) -> Result<Option<facts::Ownership>> {
        self.ask(function, |view| view.ownership(|_| true))
    }

    /// Whether a function is in ownership SSA form. Without it, SIL gets no ownership errors and no rewrites.
    pub fn has_ownership(&self, function: FunctionId) -> Result<bool> {
        self.ask(function, |view| Ok(queries::has_ownership(view.db, view.function)))
    }
}

/// The members of a sorted list that start with `key`.
fn entries<K: Ord + Copy, T>(list: &[(K, T)], key: K) -> impl Iterator<Item = &T> {
    list[list.partition_point(|entry| entry.0 < key)..]
        .iter()
        .take_while(move |entry| entry.0 == key)
        .map(|entry| &entry.1)
}

pub(crate) fn kind(ownership: Ownership) -> OwnershipKind {
    match (ownership.kind, ownership.cleanup) {
        (Kind::Owned, Cleanup::Needed) => OwnershipKind::Owned,
        (Kind::Guaranteed, Cleanup::Needed) => OwnershipKind::Guaranteed,
        (Kind::Unowned, _) => OwnershipKind::Unowned,
        (Kind::None | Kind::Address, _) => OwnershipKind::None,
        _ => OwnershipKind::Unknown,
    }
}

impl View<'_> {
    pub(crate) fn ownership(
        &self,
        is_wanted: impl Fn(ValueId) -> bool,
    ) -> Result<Option<facts::Ownership>> {
        let body = self.body()?;
        if !body.traits.contains(Traits::HAS_OWNERSHIP) || !body.problems.is_empty() {
            return Ok(None);
        }
        let (summary, uses) = (
            queries::ownership_summary(self.db, self.function),
            queries::def_use(self.db, self.function),
        );
        let describe = |value: ValueId| {
            let effects = uses[value].iter().filter_map(|usage| {
                let effect = match body[usage.operand].role {
                    Role::Project if matches!(body[usage.inst].op, Op::Phi { .. }) => return None,
                    Role::Ignore => return None,
                    Role::Destroy | Role::Consume | Role::Move => UseEffect::Consume,
                    Role::Forward | Role::Project | Role::Rename | Role::Merge => {
                        UseEffect::Forward
                    }
                    Role::Borrow => UseEffect::Borrow,
                    Role::EndBorrow => UseEffect::EndBorrow,
                    Role::Reborrow => UseEffect::Reborrow,
                    Role::Use | Role::Leak => UseEffect::Use,
                    Role::Unknown => UseEffect::Unknown,
                };
                Some(OwnershipUse {
                    line: self.line(Tokens::one(body[usage.operand].token)),
                    effect,
                })
            });
            let obstacle =
                body.defining_inst(value).and_then(|inst| entries(&summary.copies, inst).next());
            ValueOwnership {
                value: value_name(body, value),
                span: self.span(body.definition_tokens(value)),
                kind: kind(body[value].ownership),
                uses: effects.collect(),
                ends: entries(&summary.ends, value)
                    .map(|&end| self.line(body[end].tokens))
                    .collect(),
                within: entries(&summary.dependents, value)
                    .map(|&owner| value_name(body, owner))
                    .collect(),
                removable: obstacle.map(Option::is_none),
                why: obstacle.copied().flatten().map(|obstacle| self.copy_obstacle(body, obstacle)),
            }
        };
        let memory = summary.memory.iter().filter(|state| is_wanted(state.object)).map(|state| {
            Initialization {
                object: value_name(body, state.object),
                line: self.line(body[state.inst].tokens),
                initialized: (state.before != Fullness::Mixed)
                    .then_some(state.before == Fullness::Full),
            }
        });
        let values = body
            .values
            .iter()
            .map(|(value, _)| value)
            .filter(|&value| body.is_local(value) && is_wanted(value));
        Ok(Some(facts::Ownership {
            values: values.map(describe).collect(),
            memory: memory.collect(),
        }))
    }

    pub(crate) fn copy_obstacle(&self, body: &Body, obstacle: Obstacle) -> String {
        let cite = |inst: InstId| self.cite(&body[inst]);
        match obstacle {
            Obstacle::Unclear => "the original is unowned, the source asks for the copy, or the ownership of a value involved is not known".into(),
            Obstacle::Consumed(at) => format!("the original is only borrowed, and {} needs a value of its own", cite(at)),
            Obstacle::OriginalNeeded(at) => format!("the original is still needed when {} consumes the copy", cite(at)),
            Obstacle::BothConsumed(at) => format!("the copy is consumed, and {} consumes the original too", cite(at)),
            Obstacle::OutlivesOriginal(at) => format!("the copy is still needed when {} ends the original", cite(at)),
            Obstacle::NotHandedOver(at) => format!("the copy is not made exactly once on each path to {}, which ends the original", cite(at)),
            Obstacle::Barrier(at) => format!("the original must stay alive over {}, which is a deinit barrier", cite(at)),
        }
    }
}
