//! Scalar replacement of aggregates: which objects can become SSA values, one for each field.

mod fields;
mod survey;

pub use fields::Field;
use irdb_ir::*;
use survey::Survey;
pub use survey::{Blocker, Reason};

use crate::control::Cfg;
use crate::memory::{Memory, ObjectId};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Candidates {
    /// The fields that each object splits into, or what prevents it.
    pub verdicts: Table<ObjectId, Result<Vec<Field>, Blocker>>,
}

impl Footprint for Candidates {
    fn heap_bytes(&self) -> usize {
        self.verdicts.heap_bytes() + self.verdicts.values().iter().flatten().map(Footprint::heap_bytes).sum::<usize>()
    }
}

/// What splitting would achieve when repeated: an address kept in a slot that splits is no obstacle.
pub fn candidates(body: &Body, cfg: &Cfg, memory: &Memory) -> Candidates {
    let mut survey = Survey::new(body, cfg, &memory.addresses);
    survey.allow_spills(|store| memory.is_closed_spill(store));
    survey.allow_choices(body, cfg, &memory.addresses);
    let mut verdicts = fields::fields(body, &memory.addresses, &survey);
    survey.block_dependents(&mut verdicts);
    Candidates { verdicts }
}
