//! Dead-store elimination.

use irdb_ir::*;

use crate::memory::Memory;

/// Removes the writes that nothing reads, and the address arithmetic that only they used. With `only`,
/// just those that write that object or are that instruction.
pub fn plan(body: &Body, memory: &Memory, only: Option<InstId>) -> Plan {
    let mut plan = Plan::default();
    for write in memory.dead_writes(body) {
        let object = memory.object(write);
        // The debugger can read a variable at any moment.
        if object.record.is_none()
            && !body.is_terminator(write.inst)
            && only.is_none_or(|inst| inst == object.inst || inst == write.inst)
        {
            plan.removed.push(write.inst);
            plan.may_continue |= only.is_none()
                && matches!(body[write.inst].op, Op::Copy(_))
                && write.source.is_some();
        }
    }
    if plan.is_empty() {
        return plan;
    }
    let mut uses = Table::<ValueId, u32>::filled(body.values.len(), 0);
    body.operands.values().iter().for_each(|operand| uses[operand.value] += 1);
    let mut next = 0;
    while let Some(&inst) = plan.removed.get(next) {
        next += 1;
        for operand in body.operands_of(inst) {
            uses[operand.value] -= 1;
            if let (0, Some((def, Op::Offset { .. } | Op::Cast))) =
                (uses[operand.value], body.defining_op(operand.value))
            {
                plan.removed.push(def);
            }
        }
    }
    plan
}
