//! The checks that need the control-flow graph.

use std::borrow::Borrow;

use irdb_ir::{BlockId, Body, Code, Def, InstId, Op, Problem, Tokens, Traits, cancellation};
use rustc_hash::FxHashSet;

use crate::control::Cfg;
use crate::def_use::DefUse;
use crate::ownership::Context;

/// The errors of a body that has no problems of its own: dominance and then, if that holds, ownership.
pub fn flow_errors<U: Borrow<DefUse>>(
    body: &Body,
    cfg: &Cfg,
    uses: impl FnOnce() -> U,
) -> Vec<Problem> {
    let problems = undominated_uses(body, cfg);
    let has_lifetimes = body.traits.intersects(Traits::HAS_OWNERSHIP | Traits::NESTS_STACK);
    if problems.is_empty() && has_lifetimes {
        return Context::new(body, cfg, uses().borrow()).errors();
    }
    problems
}

/// One problem for each value, at its first use that can run without the definition.
fn undominated_uses(body: &Body, cfg: &Cfg) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut reported = FxHashSet::default();
    for (user, inst) in body.insts.iter() {
        cancellation::poll();
        // The debugger is told of values that are not there yet, and LLVM allows it.
        if matches!(inst.op, Op::Debug(_)) {
            continue;
        }
        for (nth, id) in inst.operands.iter().enumerate() {
            let operand = &body[id];
            let Def::Inst(def) = body[operand.value].def else { continue };
            let site = body.use_site(user, nth);
            let is_fine = body[def].block == body[site].block && def < site
                || !cfg.is_reachable(body[site].block)
                || is_available(body, cfg, def, site, user)
                || body.wrapped_operands.binary_search(&id).is_ok();
            if is_fine || !reported.insert(operand.value) {
                continue;
            }
            let name = body.quote(operand.value);
            let message = format!("{name} is used where its definition may not have run");
            let problem = Problem::new(Code::NotDominated, Tokens::one(operand.token), message)
                .with_related(body.definition_tokens(operand.value), "defined here");
            problems.push(problem.in_instruction(body, user));
        }
    }
    problems
}

/// `site` is where `user` takes the value: itself or, for a phi, the end of a predecessor.
fn is_available(body: &Body, cfg: &Cfg, def: InstId, site: InstId, user: InstId) -> bool {
    if !may_unwind_without_result(body, def) {
        return def == site && site != user || cfg.precedes(body, def, site);
    }
    let home = body[def].block;
    let mut returns = body.successors(home).filter(|&to| !body[to].is_handler);
    if def == site {
        return returns.any(|to| to == body[user].block);
    }
    // The edge from `home` to `to` must dominate the use, and not only the block `to`.
    returns.any(|to| {
        let is_through_edge = |&before: &BlockId| {
            before == home || !cfg.is_reachable(before) || cfg.dominators.dominates(to, before)
        };
        cfg.dominators.dominates(to, body[site].block)
            && cfg.predecessors[to].iter().all(is_through_edge)
    })
}

fn may_unwind_without_result(body: &Body, def: InstId) -> bool {
    let is_call = match body[def].op {
        Op::Call(call) => !call.traits.contains(Traits::RESULT_ON_ALL_EDGES),
        Op::Alloc(_) | Op::Retain => true,
        _ => false,
    };
    is_call && body.is_terminator(def)
}
