//! The uses of each SSA value.

use irdb_ir::{Body, Id, InstId, Lists, OperandId, ValueId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub inst: InstId,
    pub operand: OperandId,
}

impl Use {
    /// Which of its instruction's operands this is.
    pub fn position(self, body: &Body) -> usize {
        self.operand.index() - body[self.inst].operands.range().start
    }

    /// Where the use happens: for a phi, at the end of a predecessor.
    pub fn site(self, body: &Body) -> InstId {
        body.use_site(self.inst, self.position(body))
    }
}

/// Each value's uses in text order, debug records included.
pub type DefUse = Lists<ValueId, Use>;

pub fn def_use(body: &Body) -> DefUse {
    let uses = body
        .inst_ids()
        .flat_map(|inst| body[inst].operands.iter().map(move |operand| Use { inst, operand }));
    Lists::group(body.values.len(), uses.map(|usage| (body[usage.operand].value, usage)))
}
