//! Whether each stack slot, address parameter and yielded address holds a value, member by member.
//!
//! Each such *location* is solved alone, over the blocks that it lives in. It has one bit for each
//! member that the function names, and one for the rest of each struct or tuple:
//!
//! ```text
//! bb0(%pair : $*Pair):                       // full: `a`, and the rest
//!   %a = struct_element_addr %pair, #Pair.a
//!   destroy_addr %a                          // empty: `a`
//!   return                                   // a leak, if the rest needs cleanup
//! ```

mod errors;
mod flow;
mod location;

use irdb_ir::{Cleanup, Contents, Contract, InstId, Op, Problem, Region, ValueId, cancellation};

use self::location::Location;
use super::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fullness {
    Full,
    Empty,
    /// Partly full, full on some paths, or not known.
    Mixed,
}

/// What a location holds before an instruction that uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryState {
    pub object: ValueId,
    pub inst: InstId,
    pub before: Fullness,
}

/// Each location that may need cleanup, and whose uses are all understood.
fn locations<'a>(context: &'a Context<'a>) -> impl Iterator<Item = Location<'a>> {
    let body = context.body;
    let mut roots: Vec<(ValueId, Option<Contract>)> = Vec::new();
    for param in body.params.iter().filter(|param| param.contract.is_some()) {
        roots.push((param.value, param.contract));
    }
    for inst in context.cfg.insts(body) {
        match body[inst].op {
            Op::Alloc(slot)
                if slot.region == Region::Stack && slot.contents == Contents::Unwritten =>
            {
                roots.extend(body.result(inst).map(|slot| (slot, None)));
            }
            Op::Call(_) => {
                let results = body[inst]
                    .results
                    .iter()
                    .map(|result| (result, body[result].ownership.yielded));
                roots.extend(results.filter(|(_, contract)| contract.is_some()));
            }
            _ => {}
        }
    }
    roots.retain(|&(root, _)| body[root].ownership.cleanup != Cleanup::NotNeeded);
    roots.into_iter().filter_map(|(root, contract)| Location::new(context, root, contract))
}

pub(super) fn check(context: &Context<'_>, problems: &mut Vec<Problem>) {
    problems.extend(locations(context).filter_map(|location| location.first_error()));
}

pub fn memory_states(context: &Context<'_>) -> Vec<MemoryState> {
    let mut states = Vec::new();
    for location in locations(context) {
        for (block, mut state) in location.solve(&location.short_route()) {
            cancellation::poll();
            for touch in location.touches_in(block) {
                let named = touch.mask & !location.parents;
                let before = state.fullness(if named == 0 { touch.mask } else { named });
                states.push(MemoryState { object: location.root, inst: touch.inst, before });
                state.apply(touch);
            }
        }
    }
    states.sort_by_key(|state| state.inst);
    states
}
