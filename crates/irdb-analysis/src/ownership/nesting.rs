//! Checks that stack allocations are freed in the opposite order to that in which they were made.

use irdb_ir::*;
use rustc_hash::FxHashMap;

use super::{Context, is_exit};

/// The first error only: after it, what the stack holds is anyone's guess.
pub(super) fn check(context: &Context<'_>) -> Option<Problem> {
    let body = context.body;
    let is_nested = |inst: InstId| match body[inst].op {
        Op::Alloc(allocation) => allocation.region.is_stack(),
        Op::Closure { on_stack } => on_stack && !body.traits.contains(Traits::HAS_OWNERSHIP),
        _ => false,
    };
    let name = |alloc: InstId| {
        body.result(alloc).map_or("an allocation".into(), |value| body.quote(value))
    };
    let problem = |at: InstId, message: String, open: InstId| {
        Some(
            Problem::new(Code::StackNesting, body[at].tokens, message)
                .in_instruction(body, at)
                .with_related(body[open].tokens, format!("{} is allocated here", name(open))),
        )
    };
    // The stack is a chain from its top, through each allocation's neighbour below.
    let mut below: FxHashMap<InstId, Option<InstId>> = FxHashMap::default();
    let mut tops: Table<BlockId, Option<Option<InstId>>> = Table::filled(body.blocks.len(), None);
    for &block in &context.cfg.order {
        let mut top = tops[block].flatten();
        for inst in body[block].insts.iter() {
            if is_nested(inst) {
                below.insert(inst, top.replace(inst));
            } else if body[inst].op == Op::Free
                && let Some(operand) = body
                    .operands_of(inst)
                    .first()
                    .filter(|operand| operand.holding == Holding::Frees)
                && let Some(freed) =
                    body.defining_inst(operand.value).filter(|&freed| is_nested(freed))
            {
                // Where paths that never return meet, their stacks may differ.
                let is_known = context.leaves[block]
                    || std::iter::successors(top, |open| *below.get(open)?)
                        .take(64)
                        .any(|open| open == freed)
                        && context.cfg.predecessors[block].len() < 2;
                match top {
                    _ if top == Some(freed) || !is_known => {
                        top = below.get(&freed).copied().flatten()
                    }
                    Some(open) => {
                        return problem(
                            inst,
                            format!(
                                "{} is freed while {} is on top of the stack",
                                name(freed),
                                name(open)
                            ),
                            open,
                        );
                    }
                    None => return problem(inst, format!("{} is freed twice", name(freed)), freed),
                }
            }
        }
        let terminator = body.terminator(block);
        if let Some(open) = top.filter(|_| is_exit(body, block)) {
            return problem(
                terminator,
                format!("{} is still allocated when the function ends", name(open)),
                open,
            );
        }
        for to in body.successors(block) {
            let first = *tops[to].get_or_insert(top);
            if let Some(open) = first.max(top).filter(|_| first != top && context.leaves[to]) {
                return problem(
                    terminator,
                    format!(
                        "{} is allocated on only some paths into {}",
                        name(open),
                        body.quote_block(to)
                    ),
                    open,
                );
            }
        }
    }
    None
}
