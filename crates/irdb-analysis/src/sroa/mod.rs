//! Scalar replacement of aggregates: which objects can become SSA values, one for each field.
//!
//! ```text
//! %s = alloca { i32, i32 }                  object_uses:   two stores and a load, and no obstacle
//! %p = getelementptr i8, ptr %s, i64 4      cuts:     0, 4, 8
//! store i32 1, ptr %s                       fields:   0..4 is never read; 4..8 is an i32
//! store i32 %x, ptr %p                      promote:  the load finds %x
//! %v = load i32, ptr %p
//! ```

pub mod address_uses;
mod choices;
mod cuts;
mod fields;
mod merges;
mod object_uses;
mod promote;
mod setjmp;
mod shapes;
mod splice;

pub use fields::Field;
use irdb_ir::{Arg, Body, Footprint, InstId, NewOp, Op, Places, Plan, Table};
use object_uses::ObjectUses;
pub use object_uses::{Blocker, Reason};
use rustc_hash::FxHashMap;

use crate::control::Cfg;
use crate::memory::{Addresses, Memory, ObjectId};

/// The fields that each object splits into, or what prevents it.
pub type Verdicts = Table<ObjectId, Result<Vec<Field>, Blocker>>;

/// The fields of each object that a round replaces.
type Chosen = Table<ObjectId, Option<Vec<Field>>>;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Candidates {
    pub verdicts: Verdicts,
}

impl Footprint for Candidates {
    fn heap_bytes(&self) -> usize {
        self.verdicts.heap_bytes()
            + self.verdicts.values().iter().flatten().map(Footprint::heap_bytes).sum::<usize>()
    }
}

/// What splitting would achieve when repeated: an address kept in a slot that splits is no obstacle.
pub fn candidates(body: &Body, cfg: &Cfg, memory: &Memory) -> Candidates {
    let object_uses =
        ObjectUses::new(body, cfg, &memory.addresses, |store| memory.is_closed_spill(store));
    Candidates { verdicts: verdicts(&object_uses) }
}

fn verdicts(object_uses: &ObjectUses<'_>) -> Verdicts {
    let mut verdicts = match object_uses.body.places {
        Places::Bytes => fields::fields(object_uses),
        Places::Paths => fields::places(object_uses),
    };
    object_uses.block_dependents(&mut verdicts);
    verdicts
}

/// One round of splitting. With `only`, just the object that this instruction makes and those in its way.
pub fn plan(body: &Body, cfg: &Cfg, only: Option<InstId>) -> Plan {
    let addresses = Addresses::direct(body, cfg);
    if addresses.objects.is_empty() {
        return Plan::default();
    }
    let object_uses = ObjectUses::new(body, cfg, &addresses, |_| false);
    let Some(chosen) = choose(&object_uses, only) else { return Plan::default() };
    let mut plan = promote::promote(&object_uses, &chosen);
    let frees_an_address = object_uses.spills.iter().any(|spill| chosen[spill.holder].is_some());
    plan.may_continue = frees_an_address || settles_a_number(&object_uses, &plan);
    plan
}

/// Whether [`plan`] finds an object to split. This places no phis, of which there may be very many.
pub fn has_work(body: &Body, cfg: &Cfg, only: Option<InstId>) -> bool {
    let addresses = Addresses::direct(body, cfg);
    !addresses.objects.is_empty()
        && choose(&ObjectUses::new(body, cfg, &addresses, |_| false), only).is_some()
}

/// `None` if no object that is wanted can be split.
fn choose(object_uses: &ObjectUses<'_>, only: Option<InstId>) -> Option<Chosen> {
    let wanted = only.map(|inst| object_uses.entangled(inst));
    let mut chosen = Chosen::default();
    let mut verdicts = verdicts(object_uses);
    for object in verdicts.ids() {
        let is_wanted = wanted.as_ref().is_none_or(|wanted| wanted.contains(&object));
        match &mut verdicts[object] {
            Ok(fields) if is_wanted => chosen.push(Some(std::mem::take(fields))),
            _ => chosen.push(None),
        };
    }
    chosen.values().iter().any(Option::is_some).then_some(chosen)
}

/// Whether a plan turns an index, a length or a size that was in the way into a constant, or into a
/// choice among constants.
fn settles_a_number(object_uses: &ObjectUses<'_>, plan: &Plan) -> bool {
    let body = object_uses.body;
    let lacks_a_constant = |blocker: &Blocker| {
        use Reason::{Refusable, RuntimeIndex, RuntimeLength, UnknownSize};
        matches!(blocker.reason, RuntimeIndex | RuntimeLength | UnknownSize | Refusable)
    };
    if !object_uses.blockers.values().iter().flatten().any(lacks_a_constant) {
        return false;
    }
    let is_constant = |arg: Arg| matches!(arg, Arg::Int(_) | Arg::Zero);
    let is_settled = |arg: Arg| match arg {
        Arg::Value(value) => choices::possible_values(body, value).is_some(),
        Arg::New(id) => match &plan.added[id].op {
            NewOp::Phi(inputs) => inputs.iter().all(|&(input, _)| is_constant(input)),
            _ => false,
        },
        _ => is_constant(arg),
    };
    let replaced: FxHashMap<_, _> = plan.replaced.iter().copied().collect();
    for inst in body.insts.values() {
        let has_numbers = matches!(
            inst.op,
            Op::Offset { bytes: None } | Op::Copy(_) | Op::Fill(_) | Op::Alloc(_)
        );
        if !has_numbers {
            continue;
        }
        let mut operands = body.operands[inst.operands].iter().map(|operand| operand.value);
        if let Op::Offset { .. } = inst.op
            && operands.next().is_some_and(|base| object_uses.addresses.of(base).is_none())
        {
            continue;
        }
        for value in operands {
            let narrow = choices::before_extension(body, value).unwrap_or(value);
            if replaced.get(&narrow).is_some_and(|&by| is_settled(by)) {
                return true;
            }
        }
    }
    false
}
