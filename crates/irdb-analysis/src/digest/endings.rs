//! Which blocks run only on the way to a panic, a throw or an abort.
//!
//! A block is noreturn if all its successors are, starting from those that end badly. Unwinding is no
//! way out. A loop is never noreturn, so that a server's endless loop still counts:
//!
//! ```text
//! entry → fail, entry → loop, loop → loop, loop → fail      only `fail` is noreturn
//! ```
//!
//! Cleanup code has loops too. So a block that only an exception reaches must be able to return.

use irdb_ir::{BlockId, Body, Def, Op, Table, Traits};
use serde::{Deserialize, Serialize};

use super::Clues;
use crate::control::Cfg;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    #[default]
    Returns,
    /// It loops for ever, or ends the program in good order.
    RunsOn,
    /// Every path ends in a throw, a trap or a call that does not return.
    NoReturn,
}

pub(super) struct Endings {
    pub ending: Ending,
    pub is_noreturn: Table<BlockId, bool>,
    /// The blocks that lie on every path to a good end.
    pub is_certain: Table<BlockId, bool>,
}

impl Endings {
    pub fn new(body: &Body, cfg: &Cfg, clues: &dyn Clues) -> Endings {
        let mut good_ends = cfg.order.clone();
        good_ends.retain(|&block| ends_well(body, block, clues));
        let mut is_noreturn = noreturn_blocks(body, cfg, &good_ends);
        if body.blocks.values().any(|block| block.is_handler) {
            mark_cleanups(body, cfg, &good_ends, &mut is_noreturn);
        }
        let returns = |&block: &BlockId| body[body.terminator(block)].op == Op::Return;
        let ending = if good_ends.iter().any(returns) {
            Ending::Returns
        } else if is_noreturn[Body::ENTRY] {
            Ending::NoReturn
        } else {
            Ending::RunsOn
        };
        Endings { ending, is_noreturn, is_certain: certain_blocks(body, cfg, &good_ends) }
    }
}

/// A constant status other than 0 reports a failure.
fn ends_well(body: &Body, block: BlockId, clues: &dyn Clues) -> bool {
    if body[body.terminator(block)].op == Op::Return {
        return true;
    }
    body[block].insts.iter().rev().take(3).any(|inst| {
        let Op::Call(call) = body[inst].op else { return false };
        let status = body.operands_of(inst).first().map(|status| body[status.value].def);
        call.traits.contains(Traits::NO_RETURN)
            && !matches!(status, Some(Def::Int(status)) if status != 0)
            && call.callee.is_some_and(|callee| clues.is_exit(callee))
    })
}

fn noreturn_blocks(body: &Body, cfg: &Cfg, good_ends: &[BlockId]) -> Table<BlockId, bool> {
    let count = body.blocks.len();
    let mut is_noreturn = Table::filled(count, true);
    let mut ways_on = Table::<BlockId, usize>::filled(count, 0);
    for &block in good_ends {
        ways_on[block] = 1;
    }
    let mut pending = Vec::new();
    for &block in &cfg.order {
        ways_on[block] += body.successors(block).filter(|&next| !body[next].is_handler).count();
        is_noreturn[block] = ways_on[block] == 0;
        if is_noreturn[block] {
            pending.push(block);
        }
    }
    while let Some(block) = pending.pop() {
        if body[block].is_handler {
            continue;
        }
        for &before in cfg.predecessors[block].iter().filter(|&&before| cfg.is_reachable(before)) {
            ways_on[before] -= 1;
            if ways_on[before] == 0 {
                is_noreturn[before] = true;
                pending.push(before);
            }
        }
    }
    is_noreturn
}

fn mark_cleanups(
    body: &Body,
    cfg: &Cfg,
    good_ends: &[BlockId],
    is_noreturn: &mut Table<BlockId, bool>,
) {
    // Blocks that run without an exception, and then those that rejoin them or end well.
    let mut is_spared = Table::<BlockId, bool>::filled(body.blocks.len(), false);
    let mut pending = vec![Body::ENTRY];
    while let Some(block) = pending.pop() {
        if !body[block].is_handler && !std::mem::replace(&mut is_spared[block], true) {
            pending.extend(body.successors(block));
        }
    }
    pending.extend(cfg.order.iter().filter(|&&block| is_spared[block] && !is_noreturn[block]));
    pending.extend(good_ends);
    while let Some(block) = pending.pop() {
        is_spared[block] = true;
        for &before in &cfg.predecessors[block] {
            if !std::mem::replace(&mut is_spared[before], true) {
                pending.push(before);
            }
        }
    }
    for &block in &cfg.order {
        is_noreturn[block] |= !is_spared[block];
    }
}

/// The dominators that all the good ends share.
fn certain_blocks(body: &Body, cfg: &Cfg, good_ends: &[BlockId]) -> Table<BlockId, bool> {
    let mut is_certain = Table::filled(body.blocks.len(), false);
    let mut lowest = good_ends.first().copied();
    for &end in good_ends {
        while let Some(block) = lowest
            && !cfg.dominators.dominates(block, end)
        {
            lowest = cfg.dominators.parent(block);
        }
    }
    while let Some(block) = lowest {
        is_certain[block] = true;
        lowest = cfg.dominators.parent(block);
    }
    is_certain
}
