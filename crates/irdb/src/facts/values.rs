//! Facts about SSA values.

use irdb_ir::{Body, Name, Tokens, ValueId};
use serde::{Deserialize, Serialize};

use super::{PerBlock, value_name};
use crate::{Block, FunctionId, Result, Snapshot, Span, queries};

/// An SSA value with its uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ValueUses {
    /// Its name.
    pub value: String,
    /// Its definition.
    #[serde(flatten)]
    pub span: Span,
    /// Each mention as an operand, in text order.
    pub uses: Vec<Span>,
}

/// The values that are live at a block's two ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Live {
    /// Without the block's own phis.
    #[serde(rename = "in")]
    pub live_in: Vec<String>,
    /// With what its successors' phis take from it.
    #[serde(rename = "out")]
    pub live_out: Vec<String>,
}

/// Whether it is a parameter or result of the text, and not a step that lowering added.
fn is_written(body: &Body, value: ValueId) -> bool {
    body.is_local(value) && (body[value].name != Name::None || !body[value].tokens.is_empty())
}

impl Snapshot {
    /// Each parameter and instruction result with its uses, in text order.
    pub fn def_use(&self, function: FunctionId) -> Result<Vec<ValueUses>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let uses = queries::def_use(view.db, view.function);
            let mut rows = Vec::new();
            for (value, _) in body.values.iter().filter(|&(value, _)| is_written(body, value)) {
                let mut tokens: Vec<_> =
                    uses[value].iter().map(|usage| body[usage.operand].token).collect();
                tokens.sort_unstable();
                tokens.dedup();
                rows.push(ValueUses {
                    value: value_name(body, value),
                    span: view.span(body.definition_tokens(value)),
                    uses: tokens.into_iter().map(|token| view.span(Tokens::one(token))).collect(),
                });
            }
            Ok(rows)
        })
    }

    /// The values live at each block's start and end. Debug records keep nothing alive.
    pub fn liveness(&self, function: FunctionId) -> Result<PerBlock<Live>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let function = view.handle();
            Ok(PerBlock::new(body, |block| Some(Block::new(function, block).live())))
        })
    }
}

impl Block<'_> {
    /// The values that are live at its two ends. In a large function, all blocks' together can be
    /// far larger than the text.
    pub fn live(self) -> Live {
        let function = self.function();
        let body = function.body();
        let liveness = queries::liveness(function.db, function.input);
        let is_shown = |&value: &ValueId| is_written(body, value);
        let name = |value| value_name(body, value);
        Live {
            live_in: liveness.live_in(self.id).filter(is_shown).map(name).collect(),
            live_out: liveness.live_out(self.id).filter(is_shown).map(name).collect(),
        }
    }
}
