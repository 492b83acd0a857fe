//! Dead-store elimination.

use irdb_ir::{Body, InstId, Op, Plan, Table, ValueId, cancellation};

use crate::memory::Memory;

/// Removes the writes that nothing reads, and the address arithmetic that only they used. With `only`,
/// just those that write that object or are that instruction.
pub fn plan(body: &Body, memory: &Memory, only: Option<InstId>) -> Plan {
    let mut plan = Plan::default();
    for (_, write) in memory.dead_writes(body) {
        cancellation::poll();
        let object = memory.object(write);
        let is_wanted = only.is_none_or(|inst| inst == object.inst || inst == write.inst);
        // The debugger can read a variable at any moment.
        if !is_wanted || object.record.is_some() || body.is_terminator(write.inst) {
            continue;
        }
        plan.removed.push(write.inst);
        // The copy may have been the last reader of its source.
        let is_local_copy = matches!(body[write.inst].op, Op::Copy(_)) && write.source.is_some();
        plan.may_continue |= is_local_copy && only.is_none();
    }
    if !plan.is_empty() {
        remove_dead_addresses(body, &mut plan.removed);
    }
    plan
}

/// Adds the offsets and casts whose last use is among the `removed`.
fn remove_dead_addresses(body: &Body, removed: &mut Vec<InstId>) {
    let mut uses = Table::<ValueId, u32>::filled(body.values.len(), 0);
    for operand in body.operands.values() {
        uses[operand.value] += 1;
    }
    let mut next = 0;
    while let Some(&inst) = removed.get(next) {
        cancellation::poll();
        next += 1;
        for operand in body.operands_of(inst) {
            uses[operand.value] -= 1;
            if uses[operand.value] == 0
                && let Some((def, Op::Offset { .. } | Op::Cast)) = body.defining_op(operand.value)
            {
                removed.push(def);
            }
        }
    }
}
