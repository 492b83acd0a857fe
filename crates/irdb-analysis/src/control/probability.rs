//! Branch probabilities: profile weights first, then the heuristics that LLVM uses, in its order.

use irdb_ir::{
    Arithmetic, BlockId, Body, Def, Domain, Edge, EdgeId, Op, Relation, Table, Traits, ValueId,
    cancellation, footprint,
};
use smallvec::SmallVec;

use super::estimate::{Estimates, Weight};
use super::{Cfg, Loops};

/// What decided a block's probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Profile,
    /// Loops go on, and blocks that trap, unwind or are cold are avoided.
    Structure,
    /// Pointers and numbers are seldom equal, null or negative.
    Comparison,
    Uniform,
}

#[derive(Debug, Default, PartialEq)]
pub struct Probabilities {
    pub edges: Table<EdgeId, f64>,
    pub basis: Table<BlockId, Basis>,
}

footprint!(Probabilities: edges, basis);

type Shares = SmallVec<[f64; 4]>;

/// How many times a loop goes round for each time that it is left.
const TRIPS: u32 = 31;

/// LLVM's smallest probability.
pub(super) const LEAST: f64 = 1.0 / (1u64 << 31) as f64;

pub fn probabilities(body: &Body, cfg: &Cfg, loops: &Loops) -> Probabilities {
    let estimates = Estimates::new(body, cfg, loops);
    let mut edges = Table::filled(body.edges.len(), 1.0);
    let mut basis = Table::filled(body.blocks.len(), Basis::Uniform);
    for block in body.block_ids().filter(|&block| body[block].edges.len() > 1) {
        cancellation::poll();
        let (rule, shares) = if let Some(shares) = from_profile(body, &estimates, block) {
            (Basis::Profile, shares)
        } else if let Some(shares) = from_structure(body, loops, &estimates, block) {
            (Basis::Structure, shares)
        } else if let Some(shares) = from_comparison(body, block) {
            (Basis::Comparison, Shares::from_slice(&shares))
        } else {
            (Basis::Uniform, Shares::from_elem(1.0, body[block].edges.len()))
        };
        basis[block] = rule;
        let total: f64 = shares.iter().sum();
        for (edge, share) in body[block].edges.iter().zip(shares) {
            edges[edge] = share / total;
        }
    }
    Probabilities { edges, basis }
}

fn from_profile(body: &Body, estimates: &Estimates<'_>, block: BlockId) -> Option<Shares> {
    let edges = &body.edges[body[block].edges];
    let mut shares: Shares =
        edges.iter().map(|edge| edge.weight.map(f64::from)).collect::<Option<_>>()?;
    let is_live = |edge: &Edge| estimates.edge(block, edge.target) != Some(Weight::NEVER);
    if shares.iter().all(|&share| share == 0.0) || !edges.iter().any(is_live) {
        shares.fill(1.0);
    }
    let live_total: f64 =
        shares.iter().zip(edges).filter(|(_, edge)| is_live(edge)).map(|(share, _)| share).sum();
    if edges.iter().any(is_live) {
        for (share, edge) in shares.iter_mut().zip(edges) {
            *share = match (is_live(edge), live_total > 0.0) {
                (true, true) => *share / live_total,
                (true, false) => 1.0,
                (false, _) => share.min(LEAST),
            };
        }
    }
    Some(shares)
}

fn from_structure(
    body: &Body,
    loops: &Loops,
    estimates: &Estimates<'_>,
    block: BlockId,
) -> Option<Shares> {
    let unlikely = self_defeating_edges(body, loops, block);
    let mut is_informed = false;
    let mut shares = Shares::new();
    for (nth, to) in body.successors(block).enumerate() {
        let mut weight = estimates.edge(block, to);
        if estimates.exits(block, to) {
            weight = Some(divided(weight, TRIPS));
        }
        if unlikely.get(nth) == Some(&true) {
            weight = Some(divided(weight, 2));
        }
        is_informed |= weight.is_some();
        shares.push(f64::from(weight.unwrap_or(Weight::USUAL).0));
    }
    if is_informed && shares.iter().any(|&share| share > 0.0) { Some(shares) } else { None }
}

/// What can happen at all stays possible, and what cannot stays impossible.
fn divided(weight: Option<Weight>, divisor: u32) -> Weight {
    match weight.unwrap_or(Weight::USUAL) {
        Weight::NEVER => Weight::NEVER,
        Weight(weight) => Weight(weight / divisor).max(Weight::RARE),
    }
}

struct Comparison {
    domain: Domain,
    relation: Relation,
    left: ValueId,
    right: ValueId,
}

/// The comparison that `block` branches on.
fn condition(body: &Body, block: BlockId) -> Option<Comparison> {
    let branch = body.terminator(block);
    if body[branch].op != Op::Branch {
        return None;
    }
    let (compare, Op::Compare(domain, relation)) = body.defining_op(body.operand(branch, 0))?
    else {
        return None;
    };
    let (left, right) = (body.operand(compare, 0), body.operand(compare, 1));
    Some(Comparison { domain, relation, left, right })
}

fn from_comparison(body: &Body, block: BlockId) -> Option<[f64; 2]> {
    use Relation::{Always, Equal, Greater, Less, Never, NotEqual};
    const NAN_ODDS: f64 = (1024 * 1024 - 1) as f64;
    let Comparison { domain, relation, left, right } = condition(body, block)?;
    let is_likely = match (domain, relation) {
        (Domain::OrderedFloat, Always) => return Some([NAN_ODDS, 1.0]),
        (Domain::UnorderedFloat, Never) => return Some([1.0, NAN_ODDS]),
        (Domain::Pointer | Domain::UnorderedFloat, Equal | NotEqual) => relation == NotEqual,
        // LLVM asks whether the comparison holds for identical operands, which a NaN spoils for ordered ones.
        (Domain::OrderedFloat, Equal | NotEqual) => true,
        (Domain::Signed | Domain::Unsigned, _) => {
            let Def::Int(constant) = body[right].def else { return None };
            let orders_bytes = match body.defining_op(left) {
                Some((and, Op::And)) if is_single_bit(body, body.operand(and, 1)) => return None,
                Some((_, Op::Call(call))) => call.traits.contains(Traits::COMPARES_BYTES),
                _ => false,
            };
            match (relation, constant) {
                (Equal | NotEqual, _) if orders_bytes => relation == NotEqual,
                _ if orders_bytes => return None,
                (Equal | NotEqual, 0 | -1) => relation == NotEqual,
                (Less, 0 | 1) if domain == Domain::Signed => false,
                (Greater, 0 | -1) if domain == Domain::Signed => true,
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(if is_likely { [20.0, 12.0] } else { [12.0, 20.0] })
}

fn is_single_bit(body: &Body, value: ValueId) -> bool {
    matches!(body[value].def, Def::Int(bits) if unsigned(body, value, bits).is_power_of_two())
}

/// `bits` cut to the width of `value`'s type.
fn unsigned(body: &Body, value: ValueId, bits: i64) -> u64 {
    let spare = 64 - body.type_of(value).bits().unwrap_or(64).clamp(1, 64);
    (bits as u64) << spare >> spare
}

/// Which of a branch's edges lead to a block that resets a loop's counter so that the edge is not taken next time.
fn self_defeating_edges(body: &Body, loops: &Loops, block: BlockId) -> [bool; 2] {
    let mut defeated = [false; 2];
    let Some((id, Comparison { domain, relation, left: mut tested, right: limit })) =
        loops.innermost[block].zip(condition(body, block))
    else {
        return defeated;
    };
    let constant = |value: ValueId| match body[value].def {
        Def::Int(number) => Some(number),
        Def::Zero => Some(0),
        _ => None,
    };
    let mut steps = SmallVec::<[(Op, i64); 2]>::new();
    while let Some((inst, op @ (Op::And | Op::Or | Op::Arithmetic(_)))) = body.defining_op(tested) {
        let Some(operand) = constant(body.operand(inst, 1)).filter(|_| steps.len() < 8) else {
            return defeated;
        };
        steps.push((op, operand));
        tested = body.operand(inst, 0);
    }
    let holds = |start: i64| {
        let value = steps.iter().rev().fold(start, |value, &(op, operand)| match op {
            Op::And => value & operand,
            Op::Or => value | operand,
            Op::Arithmetic(Arithmetic::Add) => value.wrapping_add(operand),
            Op::Arithmetic(Arithmetic::Subtract) => value.wrapping_sub(operand),
            Op::Arithmetic(Arithmetic::Multiply) => value.wrapping_mul(operand),
            Op::Arithmetic(Arithmetic::ShiftLeft) => value.wrapping_shl(operand as u32),
            _ => value ^ operand,
        });
        let order = match domain {
            Domain::Signed => value.cmp(&constant(limit)?),
            _ => unsigned(body, limit, value).cmp(&unsigned(body, limit, constant(limit)?)),
        };
        Some(match relation {
            Relation::Equal => order.is_eq(),
            Relation::NotEqual => order.is_ne(),
            Relation::Less => order.is_lt(),
            Relation::LessOrEqual => order.is_le(),
            Relation::Greater => order.is_gt(),
            _ => order.is_ge(),
        })
    };
    /// Keeps the search cheap in a loop that is one large web of phis.
    const MAX_PHIS: usize = 64;
    let (mut phis, mut next) = (SmallVec::<[ValueId; 8]>::from_slice(&[tested]), 0);
    while let Some(&value) = phis.get(next) {
        next += 1;
        let Some((phi, Op::Phi { sources })) = body.defining_op(value) else { continue };
        for (operand, source) in body.operands_of(phi).iter().zip(&body.edges[sources]) {
            if !loops.contains(id, source.target) || !loops.contains(id, body[phi].block) {
                continue;
            }
            if let Some(taken_next) = constant(operand.value).and_then(holds) {
                let other = usize::from(taken_next);
                defeated[other] |= body.successors(block).nth(other) == Some(source.target);
            } else if phis.len() < MAX_PHIS && !phis.contains(&operand.value) {
                phis.push(operand.value);
            }
        }
    }
    defeated
}
