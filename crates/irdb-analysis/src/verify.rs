//! Checks that every definition dominates its uses.

use irdb_ir::*;
use rustc_hash::FxHashSet;

use crate::control::Cfg;

/// One problem for each value, at its first use that can run without the definition.
pub fn undominated_uses(body: &Body, cfg: &Cfg) -> Vec<Problem> {
    let (mut problems, mut reported) = (Vec::new(), FxHashSet::default());
    for (id, inst) in body.insts.iter() {
        // The debugger is told of values that are not there yet, and LLVM allows it.
        if matches!(inst.op, Op::Debug(_)) {
            continue;
        }
        for (nth, operand) in body.operands[inst.operands].iter().enumerate() {
            let Def::Inst(def) = body[operand.value].def else { continue };
            let site = body.use_site(id, nth);
            if body[def].block == body[site].block && def < site
                || !cfg.is_reachable(body[site].block)
            {
                continue;
            }
            if !is_available(body, cfg, def, site, id) && reported.insert(operand.value) {
                let message = format!(
                    "{} is used where its definition may not have run",
                    body.quote(operand.value)
                );
                let problem = Problem::new(Code::NotDominated, Tokens::one(operand.token), message);
                problems.push(
                    problem
                        .with_related(body.definition_tokens(operand.value), "defined here")
                        .in_instruction(body, id),
                );
            }
        }
    }
    problems
}

fn is_available(body: &Body, cfg: &Cfg, def: InstId, site: InstId, user: InstId) -> bool {
    let (home, block) = (body[def].block, body[site].block);
    if !matches!(body[def].op, Op::Call(_) | Op::Alloc(_) | Op::Retain) || !body.is_terminator(def)
    {
        return def == site && site != user || cfg.precedes(body, def, site);
    }
    // A call that ends its block has a result only where it returns, and not where it unwinds.
    let mut returns = body.successors(home).filter(|&to| !body[to].is_handler);
    if def == site {
        return returns.any(|to| to == body[user].block);
    }
    returns.any(|to| {
        let only_from_home = |&before: &BlockId| {
            before == home || !cfg.is_reachable(before) || cfg.dominators.dominates(to, before)
        };
        cfg.dominators.dominates(to, block) && cfg.predecessors[to].iter().all(only_from_home)
    })
}
