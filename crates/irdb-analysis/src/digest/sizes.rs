//! What shows a function to be an allocator: it passes on a size, and returns the memory.

use irdb_ir::{Body, Def, InstId, Op, Operand, Type, ValueId};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::slots::{Origins, Slots};

/// What is known of an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amount {
    Constant(u64),
    /// The nth parameter, unchanged.
    Param(u16),
    /// Computed from the nth parameter.
    FromParam(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SizeArgument {
    /// Its place in [`super::Digest::calls`].
    pub call: u32,
    pub nth: u16,
    pub amount: Amount,
}

pub(super) fn note_arguments(
    body: &Body,
    slots: &Slots,
    call: u32,
    arguments: &[Operand],
    sizes: &mut Vec<SizeArgument>,
) {
    for (argument, nth) in arguments.iter().zip(0..=u16::MAX) {
        if let Type::Int(_) = body.type_of(argument.value)
            && let Some(amount) = amount(body, slots, argument.value)
        {
            sizes.push(SizeArgument { call, nth, amount });
        }
    }
}

fn amount(body: &Body, slots: &Slots, value: ValueId) -> Option<Amount> {
    let mut is_computed = false;
    let origins = slots.origins(body, value, |inst, sources| {
        // `Other` covers shifts and the parts of a checked product. Calls cover `max` and the like.
        let is_arithmetic = matches!(
            body[inst].op,
            Op::Arithmetic(_) | Op::Quotient(_) | Op::And | Op::Or | Op::Other | Op::Call(_)
        );
        if is_arithmetic {
            is_computed = true;
            let operands = body.operands_of(inst).iter().take(4).map(|operand| operand.value);
            sources.extend(operands.filter(|&value| !body.type_of(value).is_pointer()));
        }
    });
    let is_exact = !is_computed && origins.len() == 1;
    if is_exact && let Def::Int(number) = body[origins[0]].def {
        return number.try_into().ok().map(Amount::Constant);
    }
    let param = origins.iter().find(|&&origin| body[origin].def == Def::Param)?;
    let nth = body.params.binary_search_by_key(param, |param| param.value).ok()?.try_into().ok()?;
    Some(if is_exact { Amount::Param(nth) } else { Amount::FromParam(nth) })
}

/// The instructions whose results the function may return, or return a pointer into.
pub(super) fn returned_pointers(body: &Body, slots: &Slots) -> FxHashSet<InstId> {
    let into = |inst: InstId, sources: &mut Origins| {
        if let Op::Offset { .. } = body[inst].op {
            sources.push(body.operand(inst, 0));
        }
    };
    let mut returned = FxHashSet::default();
    for end in body.block_ids().map(|block| body.terminator(block)) {
        if body[end].op == Op::Return
            && let Some(result) = body.operands_of(end).first()
            && body.type_of(result.value).is_pointer()
        {
            let origins = slots.origins(body, result.value, into);
            returned.extend(origins.into_iter().filter_map(|origin| body.defining_inst(origin)));
        }
    }
    returned
}
