//! Scalar replacement of aggregates: which objects can become SSA values, one for each field.

mod fields;
mod promote;
mod splice;
mod survey;

pub use fields::Field;
use irdb_ir::*;
use survey::Survey;
pub use survey::{Blocker, Reason};

use crate::control::Cfg;
use crate::memory::{Addresses, Memory, ObjectId};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Candidates {
    /// The fields that each object splits into, or what prevents it.
    pub verdicts: Table<ObjectId, Result<Vec<Field>, Blocker>>,
}

impl Footprint for Candidates {
    fn heap_bytes(&self) -> usize {
        self.verdicts.heap_bytes()
            + self.verdicts.values().iter().flatten().map(Footprint::heap_bytes).sum::<usize>()
    }
}

/// What splitting would achieve when repeated: an address kept in a slot that splits is no obstacle.
pub fn candidates(body: &Body, cfg: &Cfg, memory: &Memory) -> Candidates {
    let mut survey = Survey::new(body, cfg, &memory.addresses);
    survey.allow_spills(|store| memory.is_closed_spill(store));
    survey.allow_choices(body, cfg, &memory.addresses);
    let mut verdicts = match body.places {
        Places::Bytes => fields::fields(body, &memory.addresses, &survey),
        Places::Paths => fields::places(&survey),
    };
    survey.block_dependents(&mut verdicts);
    Candidates { verdicts }
}

/// One round of splitting. With `only`, just the object that this instruction makes and those in its way.
pub fn plan(body: &Body, cfg: &Cfg, only: Option<InstId>) -> Plan {
    let addresses = Addresses::direct(body, cfg);
    let mut survey = Survey::new(body, cfg, &addresses);
    survey.allow_spills(|_| false);
    survey.allow_choices(body, cfg, &addresses);
    let mut verdicts = fields::fields(body, &addresses, &survey);
    survey.block_dependents(&mut verdicts);
    let wanted = only.map(|inst| {
        survey.entangled(
            addresses.objects.iter().filter(|(_, object)| object.inst == inst).map(|(id, _)| id),
        )
    });
    let is_wanted =
        |object: ObjectId| wanted.as_ref().is_none_or(|wanted| wanted.contains(&object));
    let ids = verdicts.ids();
    let chosen: Table<ObjectId, _> = ids
        .zip(verdicts.values_mut())
        .map(|(id, verdict)| verdict.as_mut().ok().filter(|_| is_wanted(id)).map(std::mem::take))
        .collect();
    if chosen.values().iter().all(Option::is_none) {
        return Plan::default();
    }
    let mut plan = promote::promote(body, cfg, &addresses, &survey, &chosen);
    let frees_an_address = survey.spills.iter().any(|&(_, _, holder)| chosen[holder].is_some());
    let lacks_a_constant = |blocker: &Blocker| {
        matches!(blocker.reason, Reason::RuntimeIndex | Reason::RuntimeLength | Reason::UnknownSize)
    };
    plan.may_continue = frees_an_address
        || survey.blockers.values().iter().flatten().any(lacks_a_constant)
            && fixes_a_size(body, &plan);
    plan
}

/// Whether a plan turns some index or length into a constant.
fn fixes_a_size(body: &Body, plan: &Plan) -> bool {
    let constants = plan.replaced.iter().filter(|(_, by)| matches!(by, Arg::Int(_) | Arg::Zero));
    let constants: rustc_hash::FxHashSet<_> = constants.map(|&(value, _)| value).collect();
    let has_sizes = |inst: &&Inst| {
        matches!(inst.op, Op::Offset { bytes: None } | Op::Copy(_) | Op::Fill(_) | Op::Alloc(_))
    };
    body.insts.values().filter(has_sizes).any(|inst| {
        body.operands[inst.operands].iter().any(|operand| constants.contains(&operand.value))
    })
}
