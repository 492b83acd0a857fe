//! Where a value comes from, through casts, phis and the stack slots of unoptimized code.

use irdb_ir::{Body, Def, InstId, Op, ValueId};
use smallvec::SmallVec;

/// A walk gives up after this many values, which keeps the work linear.
const MAX_STEPS: usize = 24;

pub(super) type Origins = SmallVec<[ValueId; 4]>;

/// A fixed distance from some value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Base {
    value: ValueId,
    /// `None` if it is known only at run time.
    offset: Option<i64>,
}

/// What is stored in each part of a stack slot, in whatever order.
pub(super) struct Slots {
    /// Sorted.
    stores: Vec<(Base, ValueId)>,
}

impl Slots {
    pub fn new(body: &Body) -> Slots {
        let mut stores = Vec::new();
        for (id, inst) in body.insts.iter() {
            if let Op::Store(_) = inst.op
                && let base = base_of(body, body.operand(id, 1))
                && is_slot(body, base.value)
            {
                stores.push((base, body.operand(id, 0)));
            }
        }
        stores.sort_unstable();
        Slots { stores }
    }

    /// What a load may find in a stack slot. Nothing, if it reads other memory.
    fn stored(&self, body: &Body, load: InstId) -> impl Iterator<Item = ValueId> {
        let base = base_of(body, body.operand(load, 0));
        let first = self.stores.partition_point(|&(place, _)| place < base);
        let same = self.stores[first..].iter().take_while(move |&&(place, _)| place == base);
        same.map(|&(_, value)| value)
    }

    /// The values that `value` may be a copy of. `further` adds those that another instruction
    /// hands on; if it adds none, that instruction's result is an origin.
    pub fn origins(
        &self,
        body: &Body,
        value: ValueId,
        mut further: impl FnMut(InstId, &mut Origins),
    ) -> Origins {
        let mut seen = SmallVec::<[ValueId; 8]>::from_slice(&[value]);
        let mut origins = Origins::new();
        let mut next = 0;
        while let Some(&value) = seen.get(next) {
            next += 1;
            let mut sources = Origins::new();
            if let Def::Inst(inst) = body[value].def {
                let operands = body.operands_of(inst).iter().map(|operand| operand.value);
                match body[inst].op {
                    Op::Phi { .. } => sources.extend(operands.take(MAX_STEPS)),
                    Op::Select => sources.extend(operands.skip(1)),
                    Op::Cast | Op::Resize(_) | Op::Retain => sources.extend(operands.take(1)),
                    Op::Load(_) => sources.extend(self.stored(body, inst).take(MAX_STEPS)),
                    _ => further(inst, &mut sources),
                }
            }
            if sources.is_empty() || seen.len() >= MAX_STEPS {
                origins.push(value);
                continue;
            }
            for source in sources {
                if !seen.contains(&source) {
                    seen.push(source);
                }
            }
        }
        origins
    }
}

pub(super) fn is_slot(body: &Body, value: ValueId) -> bool {
    matches!(body.defining_op(value), Some((_, Op::Alloc(slot))) if slot.region.is_stack())
}

fn base_of(body: &Body, address: ValueId) -> Base {
    let mut base = Base { value: address, offset: Some(0) };
    for _ in 0..MAX_STEPS {
        let (inst, step) = match body.defining_op(base.value) {
            Some((inst, Op::Cast)) => (inst, Some(0)),
            Some((inst, Op::Offset { bytes })) => (inst, bytes),
            _ => break,
        };
        let Some(from) = body.operands_of(inst).first() else { break };
        let offset = base.offset.zip(step).and_then(|(offset, step)| offset.checked_add(step));
        base = Base { value: from.value, offset };
    }
    base
}
