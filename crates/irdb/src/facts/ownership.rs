//! Ownership in SIL.

use irdb_analysis::ownership::{Fullness, Summary};
use irdb_engine::Need;
use irdb_ir::{Op, Role, Tokens};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::value_name;
use crate::engine::{Codec, Computed, Key, Rule};
use crate::handles::OwnershipKind;
use crate::queries::Db;
use crate::reasons::{self, Citing};
use crate::view::View;
use crate::{Function, FunctionId, Result, Retention, Snapshot, Span, Value, queries};

/// The ownership of a SIL function's values and memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ownership {
    /// In text order.
    pub values: Vec<ValueOwnership>,
    /// What each stack slot and address parameter holds at each use, for those whose uses are all understood.
    pub memory: Vec<Initialization>,
}

/// Who is responsible for one value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValueOwnership {
    /// Its name.
    pub value: String,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// Its kind.
    pub kind: OwnershipKind,
    /// What each use does to it.
    pub uses: Vec<OwnershipUse>,
    /// The lines on which it is consumed, or on which its borrow scope ends.
    pub ends: Vec<u32>,
    /// The owned values and borrow scopes that must outlive it.
    pub within: Vec<String>,
    /// For a copy: whether `join-lifetimes` or `drop-copies` removes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removable: Option<bool>,
    /// For a copy that stays: why.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
}

/// One use of a value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OwnershipUse {
    /// Where it is.
    pub line: u32,
    /// What it does.
    pub effect: UseEffect,
}

/// What a use does to a value's lifetime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum UseEffect {
    /// Ends it.
    Consume,
    /// Passes its ownership, or its guarantee, on to a result.
    Forward,
    /// Starts a scope that it must outlive.
    Borrow,
    /// Ends its scope.
    EndBorrow,
    /// Hands its scope on to a block argument.
    Reborrow,
    /// Needs it alive at that moment.
    Use,
    /// The instruction is not understood.
    Unknown,
}

/// What memory holds just before an instruction uses it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Initialization {
    /// The stack slot or address parameter.
    pub object: String,
    /// The instruction's line.
    pub line: u32,
    /// `None` if that holds only for some parts or paths, or is not known.
    pub initialized: Option<bool>,
}

spelled_as_in_json!(UseEffect);

impl Snapshot {
    /// Each value's kind, uses and lifetime, and what memory holds; `None` for a function without ownership.
    pub fn ownership(&self, function: FunctionId) -> Result<Option<Ownership>> {
        self.inspect(function, |function| {
            let values = function.value_ownership()?.collect();
            Some(Ownership { values, memory: function.initializations() })
        })
    }

    /// Whether a function is in ownership SSA form. Without it, SIL gets no ownership errors and no rewrites.
    pub fn has_ownership(&self, function: FunctionId) -> Result<bool> {
        match self.db.retention {
            Retention::Keep => Ok(*self.evaluate(&HasOwnership, function)?),
            Retention::Discard => self.inspect(function, HasOwnership::of),
        }
    }
}

/// `check` asks this of every function, so it must outlast the body.
#[derive(Clone, Hash)]
pub(crate) struct HasOwnership;

impl HasOwnership {
    fn of(function: Function<'_>) -> bool {
        queries::body(function.db, function.input).traits.contains(irdb_ir::Traits::HAS_OWNERSHIP)
    }
}

impl Rule for HasOwnership {
    type Subject = FunctionId;
    type Value = bool;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "has_ownership"
    }

    fn compute(&self, db: &Db, function: FunctionId, _: &[Need<Key>]) -> Computed<bool> {
        Computed::hashed(db.with_function(function, HasOwnership::of), 0)
    }
}

impl<'db> Function<'db> {
    /// [`Ownership::values`] one at a time, or `None` for a function without ownership. Those of deeply
    /// nested borrows can be far larger than the text.
    pub fn value_ownership(self) -> Option<impl Iterator<Item = ValueOwnership> + 'db> {
        let summary = self.ownership_summary()?;
        let body = self.body();
        let view = self.placed_view();
        let locals = body.values.iter().map(|(id, _)| id).filter(|&id| body.is_local(id));
        Some(locals.map(move |id| ValueOwnership::of(&view, summary, Value::new(self, id))))
    }

    /// The same as [`Ownership::memory`].
    pub fn initializations(self) -> Vec<Initialization> {
        let Some(summary) = self.ownership_summary() else { return Vec::new() };
        let body = self.body();
        let view = self.placed_view();
        let mut rows = Vec::new();
        for state in &summary.memory {
            let initialized = match state.before {
                Fullness::Mixed => None,
                certain => Some(certain == Fullness::Full),
            };
            rows.push(Initialization {
                object: value_name(body, state.object),
                line: view.line(body[state.inst].tokens),
                initialized,
            });
        }
        rows
    }
}

impl ValueOwnership {
    pub(crate) fn of(view: &View<'_>, summary: &Summary, value: Value<'_>) -> Self {
        let body = view.handle().body();
        let mut uses = Vec::new();
        for usage in &queries::def_use(view.db, view.function)[value.id] {
            let operand = body[usage.operand];
            if let Some(effect) = UseEffect::of(operand.role, body[usage.inst].op) {
                uses.push(OwnershipUse { line: view.line(Tokens::one(operand.token)), effect });
            }
        }
        let mut row = ValueOwnership {
            value: value_name(body, value.id),
            span: view.span(value.tokens()),
            kind: value.ownership(),
            uses,
            ends: value.lifetime_ends().iter().map(|end| view.line(body[end.id].tokens)).collect(),
            within: value.owners().iter().map(|owner| value_name(body, owner.id)).collect(),
            removable: None,
            why: None,
        };
        if let Some(inst) = body.defining_inst(value.id)
            && let Ok(nth) = summary.copies.binary_search_by_key(&inst, |&(copy, _)| copy)
        {
            let reason = summary.copies[nth]
                .1
                .map(|obstacle| reasons::copy_obstacle(view.handle(), obstacle));
            row.removable = Some(reason.is_none());
            row.why = reason.map(|reason| reasons::word(view, &reason, Citing::IrLines));
        }
        row
    }
}

impl UseEffect {
    fn of(role: Role, user: Op) -> Option<Self> {
        Some(match role {
            // The switch that feeds the block's argument is the use in the text.
            Role::Project if matches!(user, Op::Phi { .. }) => return None,
            Role::Ignore => return None,
            Role::Destroy | Role::Consume | Role::Move => UseEffect::Consume,
            Role::Forward | Role::Project | Role::Rename | Role::Merge => UseEffect::Forward,
            Role::Borrow => UseEffect::Borrow,
            Role::EndBorrow => UseEffect::EndBorrow,
            Role::Reborrow => UseEffect::Reborrow,
            Role::Use | Role::Leak => UseEffect::Use,
            Role::Unknown => UseEffect::Unknown,
        })
    }
}
