//! Where a function allocates, copies and retains.

use irdb_ir::{Body, Holding, Inst, InstId, Op, ValueId};
use serde::{Deserialize, Serialize};

use crate::control::{Cfg, Frequencies};
use crate::def_use::DefUse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteKind {
    Stack,
    Heap,
    Copy,
    Retain,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Site {
    pub inst: InstId,
    pub kind: SiteKind,
    pub bytes: Option<u64>,
    pub frequency: f64,
    /// What is allocated, copied from or retained.
    pub subject: Option<ValueId>,
}

/// In text order.
pub fn sites(body: &Body, frequencies: &Frequencies) -> Vec<Site> {
    let (mut sites, mut copied) = (Vec::new(), body.machine.copied_arguments.iter().peekable());
    for (inst, Inst { op, block, operands, .. }) in body.insts.iter() {
        let mut add = |kind, bytes, subject| {
            sites.push(Site { inst, kind, bytes, frequency: frequencies[*block], subject })
        };
        let (result, first) = (body.result(inst), body.operands_of(inst).first());
        match *op {
            Op::Alloc(allocation) => add(
                if allocation.region.is_stack() { SiteKind::Stack } else { SiteKind::Heap },
                allocation.size(),
                result,
            ),
            _ if body.allocation_note(inst).is_some() => add(SiteKind::Heap, None, None),
            // The captures, if there are any, live in a context on the heap.
            Op::Closure { on_stack: false } if operands.len() > 1 => {
                add(SiteKind::Heap, None, result)
            }
            Op::Copy(bulk) => add(SiteKind::Copy, bulk.bytes, Some(body.operand(inst, 1))),
            Op::Retain => add(SiteKind::Retain, None, first.map(|operand| operand.value)),
            Op::Load(_)
                if first.is_some_and(|from| from.holding == Holding::Keeps)
                    && result.is_some_and(|value| {
                        body[value].ownership.kind == irdb_ir::ValueKind::Owned
                    }) =>
            {
                add(SiteKind::Retain, None, result);
            }
            _ => {}
        }
        while let Some(&(argument, bytes)) =
            copied.next_if(|(argument, _)| operands.contains(*argument))
        {
            add(SiteKind::Copy, bytes, Some(body[argument].value));
        }
    }
    sites
}

/// The instructions that use `value` or something made from it, nearest first. There are a few dozen at most.
pub fn nearby_uses(body: &Body, uses: &DefUse, value: ValueId) -> Vec<InstId> {
    const MAX_USES: usize = 48;
    let (mut values, mut found, mut next) = (vec![value], Vec::new(), 0);
    while let Some(&value) = values.get(next).filter(|&&value| body.is_local(value)) {
        next += 1;
        for usage in uses[value].iter().take(MAX_USES - found.len()) {
            found.push(usage.inst);
            if matches!(
                body[usage.inst].op,
                Op::Cast
                    | Op::Offset { .. }
                    | Op::Field { .. }
                    | Op::Retain
                    | Op::Pack
                    | Op::Unshare
            ) {
                values.extend(body[usage.inst].results.iter());
            }
        }
    }
    found
}

/// The test for uniqueness that a retain makes fail, so that the buffer is copied.
pub fn defeated_uniqueness_test(
    body: &Body,
    cfg: &Cfg,
    uses: &DefUse,
    site: &Site,
) -> Option<InstId> {
    let later: Vec<_> = nearby_uses(body, uses, site.subject?)
        .into_iter()
        .filter(|&inst| cfg.precedes(body, site.inst, inst))
        .collect();
    let is_released_before = |test: InstId| {
        later.iter().any(|&inst| body[inst].op == Op::Release && cfg.precedes(body, inst, test))
    };
    later.iter().copied().find(|&inst| body[inst].op == Op::Unshare && !is_released_before(inst))
}
