//! Tells from def-use chains that a function's paths need not be followed.
//!
//! This holds only while no callee has a summary. A fault then needs one of three things in the
//! function itself: the heap, a stack address that is kept somewhere, or a read that some path
//! reaches without a write. Most functions have none.

use irdb_ir::{ArgumentUse, Body, InstId, LibraryResult, Op};

use crate::memory::{Effect, Memory, Written, Writtenness};

pub fn is_plainly_sound(body: &Body, memory: &Memory, writtenness: &Writtenness) -> bool {
    !uses_heap(body)
        && !keeps_an_address(body, memory)
        && !may_read_unset(body, memory, writtenness)
}

fn uses_heap(body: &Body) -> bool {
    let is_heap_op = |op| match op {
        Op::Alloc(allocation) => !allocation.region.is_stack(),
        _ => op == Op::Free,
    };
    let has_heap_call = body.machine.library_calls.iter().any(|(_, model)| {
        model.frees.is_some()
            || model.allocator.is_some()
            || model.arguments.contains(&ArgumentUse::ReceivesDescriptors)
            || matches!(model.result, LibraryResult::Descriptor | LibraryResult::BufferOrFresh(_))
    });
    has_heap_call || body.insts.values().any(|inst| is_heap_op(inst.op))
}

/// Whether a local address is stored, returned or chosen, and so may be followed further than
/// def-use chains follow it.
fn keeps_an_address(body: &Body, memory: &Memory) -> bool {
    body.insts.iter().any(|(id, inst)| {
        let operands = match inst.op {
            Op::Store(_) => &body.operands_of(id)[..1],
            Op::Return | Op::Phi { .. } | Op::Select => body.operands_of(id),
            // As `strcpy` does, it may give its argument back.
            Op::Call(_) if is_library_call(body, id) && !inst.results.is_empty() => {
                let gives_pointer = body.result(id).is_some_and(|it| body.type_of(it).is_pointer());
                if gives_pointer { body.operands_of(id) } else { &[] }
            }
            _ => &[],
        };
        operands.iter().any(|operand| memory.addresses.of(operand.value).is_some())
    })
}

fn may_read_unset(body: &Body, memory: &Memory, writtenness: &Writtenness) -> bool {
    memory.accesses.values().iter().any(|access| {
        if access.effect != Effect::Read {
            return false;
        }
        match body[access.inst].op {
            // It may read any one byte of the object.
            Op::Call(_) => is_library_call(body, access.inst),
            _ => writtenness.by_this_function(memory, access) != Written::Always,
        }
    })
}

fn is_library_call(body: &Body, inst: InstId) -> bool {
    body.machine.library_calls.binary_search_by_key(&inst, |entry| entry.0).is_ok()
}
