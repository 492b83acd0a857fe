//! Checks that stack allocations are freed in the opposite order to that in which they were made.
//!
//! Every path into a block must bring the same stack. So one allocation is on top at the start of
//! each block, one lies below each allocation, and a whole stack is the chain from its top.

use irdb_ir::{BlockId, Body, Code, Holding, InstId, Op, Problem, Table, Traits, cancellation};
use rustc_hash::FxHashMap;

use super::{Context, is_exit};

/// The allocation on top of the stack; `None` if the stack is empty.
type Top = Option<InstId>;

struct Stacks<'a> {
    context: &'a Context<'a>,
    below: FxHashMap<InstId, Top>,
}

/// The first error only: after it, what the stack holds is anyone's guess.
pub(super) fn check(context: &Context<'_>) -> Option<Problem> {
    let body = context.body;
    let mut stacks = Stacks { context, below: FxHashMap::default() };
    let mut arriving: Table<BlockId, Option<Top>> = Table::filled(body.blocks.len(), None);
    for &block in &context.cfg.order {
        cancellation::poll();
        let mut top = arriving[block].flatten();
        for inst in body[block].insts.iter() {
            if must_nest(body, inst) {
                stacks.below.insert(inst, top.replace(inst));
            } else if let Some(freed) = freed_by(body, inst) {
                if top != Some(freed) && stacks.is_certain(block, top, freed) {
                    let fault = match top {
                        Some(open) => {
                            format!("is freed while {} is on top of the stack", name(body, open))
                        }
                        None => "is freed twice".into(),
                    };
                    let message = format!("{} {fault}", name(body, freed));
                    return Some(problem(body, inst, message, top.unwrap_or(freed)));
                }
                top = stacks.below.get(&freed).copied().flatten();
            }
        }
        let terminator = body.terminator(block);
        if let Some(open) = top
            && is_exit(body, block)
        {
            let message = format!("{} is still allocated when the function ends", name(body, open));
            return Some(problem(body, terminator, message, open));
        }
        for to in body.successors(block) {
            let first = *arriving[to].get_or_insert(top);
            if first != top
                && !context.is_dead_end(to)
                && let Some(open) = first.max(top)
            {
                let (open_name, to) = (name(body, open), body.quote_block(to));
                let message = format!("{open_name} is allocated on only some paths into {to}");
                return Some(problem(body, terminator, message, open));
            }
        }
    }
    None
}

impl Stacks<'_> {
    /// Whether `top` can be trusted where `freed` is freed. Paths that meet in a dead end may bring different stacks.
    fn is_certain(&self, block: BlockId, top: Top, freed: InstId) -> bool {
        const MAX_DEPTH: usize = 64;
        if !self.context.is_dead_end(block) {
            return true;
        }
        let stack = std::iter::successors(top, |open| *self.below.get(open)?);
        self.context.cfg.predecessors[block].len() < 2
            && stack.take(MAX_DEPTH).any(|open| open == freed)
    }
}

fn must_nest(body: &Body, inst: InstId) -> bool {
    match body[inst].op {
        Op::Alloc(allocation) => allocation.region.is_stack(),
        Op::Closure { on_stack } => on_stack && !body.traits.contains(Traits::HAS_OWNERSHIP),
        _ => false,
    }
}

fn freed_by(body: &Body, inst: InstId) -> Option<InstId> {
    if body[inst].op != Op::Free {
        return None;
    }
    let operand =
        body.operands_of(inst).first().filter(|operand| operand.holding == Holding::Frees)?;
    body.defining_inst(operand.value).filter(|&freed| must_nest(body, freed))
}

fn name(body: &Body, allocation: InstId) -> String {
    body.result(allocation).map_or("an allocation".into(), |value| body.quote(value))
}

fn problem(body: &Body, at: InstId, message: String, open: InstId) -> Problem {
    Problem::new(Code::StackNesting, body[at].tokens, message)
        .in_instruction(body, at)
        .with_related(body[open].tokens, format!("{} is allocated here", name(body, open)))
}
