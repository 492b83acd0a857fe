//! What keeps an object in memory.

use irdb_analysis::memory::ObjectId;
use irdb_analysis::sroa::{self, Blocker};
use irdb_ir::Op;

use super::{Reason, ReasonKind, escape};
use crate::{Function, Value, queries};

/// `None` if the object can be split into SSA values.
pub(crate) fn storage(function: Function<'_>, object: ObjectId) -> Option<Reason> {
    let verdict = &queries::sroa_candidates(function.db, function.input).verdicts[object];
    let &Blocker { inst, reason: obstacle } = verdict.as_ref().err()?;
    let kind = kind_of(obstacle);
    // The verdict needs no callee. They are looked into only where the address may have got out.
    let may_escape = matches!(
        kind,
        ReasonKind::PassedToCall
            | ReasonKind::AddressKept
            | ReasonKind::Merged
            | ReasonKind::Pinned
    );
    let value = Value::new(function, function.memory().addresses.objects[object].value);
    if may_escape && let Some(escape) = escape(value) {
        return Some(Reason::new(ReasonKind::Escapes).because([escape]));
    }
    let mut reason = Reason::at(kind, function, Some(inst));
    if let Op::Call(call) = function.body()[inst].op {
        reason.callee = call.callee;
    }
    Some(reason)
}

fn kind_of(obstacle: sroa::Reason) -> ReasonKind {
    match obstacle {
        sroa::Reason::Call => ReasonKind::PassedToCall,
        sroa::Reason::AddressLeaves => ReasonKind::AddressKept,
        sroa::Reason::UnknownSize => ReasonKind::UnknownSize,
        sroa::Reason::Pinned => ReasonKind::Pinned,
        sroa::Reason::Refusable => ReasonKind::Refusable,
        sroa::Reason::UnknownByteOrder => ReasonKind::UnknownByteOrder,
        sroa::Reason::Compared => ReasonKind::Compared,
        sroa::Reason::Merged => ReasonKind::Merged,
        sroa::Reason::RuntimeIndex => ReasonKind::RuntimeIndex,
        sroa::Reason::RuntimeLength => ReasonKind::RuntimeLength,
        sroa::Reason::OutOfBounds => ReasonKind::OutOfBounds,
        sroa::Reason::Strict => ReasonKind::VolatileOrAtomic,
        sroa::Reason::ReturnsTwice => ReasonKind::ReturnsTwice,
        sroa::Reason::TooLarge => ReasonKind::TooLarge,
        sroa::Reason::OpaquePointer => ReasonKind::CollectedPointer,
    }
}
