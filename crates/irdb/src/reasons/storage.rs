//! What keeps an object in memory.

use irdb_analysis::memory::{Object, ObjectId};
use irdb_analysis::sroa::{self, Blocker};

use super::{Reason, ReasonKind, escape};
use crate::{Function, Value, queries};

/// `None` if the object can be split into SSA values.
pub(crate) fn storage(function: Function<'_>, object: ObjectId) -> Option<Reason> {
    let verdict = &queries::sroa_candidates(function.db, function.input).verdicts[object];
    let &Blocker { inst, reason: obstacle } = verdict.as_ref().err()?;
    let kind = kind_of(obstacle);
    let Object { value, allocation, .. } = function.memory().addresses.objects[object];
    // The verdict needs no callee. They are looked into only where the address may have got out.
    let is_about_address = matches!(
        kind,
        ReasonKind::PassedToCall
            | ReasonKind::AddressKept
            | ReasonKind::Merged
            | ReasonKind::Pinned
    );
    if (is_about_address || !allocation.region.is_stack())
        && let Some(escape) = escape(Value::new(function, value))
    {
        match escape.kind {
            ReasonKind::Destroyed if is_about_address => {
                return Some(Reason { kind: ReasonKind::NeededByDestructor, ..escape });
            }
            // Whatever else is in the way, such an object could not even move to the stack.
            ReasonKind::Returned | ReasonKind::Stored => {}
            _ if is_about_address => {}
            _ => return Some(Reason::at(kind, function, Some(inst))),
        }
        return Some(Reason::new(ReasonKind::Escapes).because([escape]));
    }
    let passed = if kind == ReasonKind::PassedToCall { Some(value) } else { None };
    Some(Reason { passed, ..Reason::at(kind, function, Some(inst)) })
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
