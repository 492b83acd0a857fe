//! Which values are live at each block's start and end, found by walking back from each use.

use irdb_ir::{BlockId, Body, Id, Lists, Op, Table, ValueId, footprint};

use crate::control::Cfg;
use crate::def_use::DefUse;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Liveness {
    /// A block's own phis are not live into it.
    pub live_in: Lists<BlockId, ValueId>,
    pub live_out: Lists<BlockId, ValueId>,
}

footprint!(Liveness: live_in, live_out);

pub fn liveness(body: &Body, cfg: &Cfg, uses: &DefUse) -> Liveness {
    let count = body.blocks.len();
    let (mut live_in, mut live_out) = (Vec::new(), Vec::new());
    let (mut marked_in, mut marked_out) = (Table::filled(count, None), Table::filled(count, None));
    let mut pending = Vec::new();
    for value in (0..body.values.len()).map(ValueId::at).filter(|&value| body.is_local(value)) {
        let home = body.defining_inst(value).map(|inst| body[inst].block);
        let mut leave = |block: BlockId, pending: &mut Vec<BlockId>| {
            if cfg.is_reachable(block) && marked_out[block].replace(value) != Some(value) {
                live_out.push((block, value));
                pending.push(block);
            }
        };
        for usage in &uses[value] {
            let block = body[usage.site(body)].block;
            match body[usage.inst].op {
                Op::Debug(_) => {}
                Op::Phi { .. } => leave(block, &mut pending),
                _ if cfg.is_reachable(block) => pending.push(block),
                _ => {}
            }
        }
        while let Some(block) = pending.pop() {
            if Some(block) != home && marked_in[block].replace(value) != Some(value) {
                live_in.push((block, value));
                for &before in &cfg.predecessors[block] {
                    leave(before, &mut pending);
                }
            }
        }
    }
    Liveness {
        live_in: Lists::group(count, live_in.iter().copied()),
        live_out: Lists::group(count, live_out.iter().copied()),
    }
}
