//! Which values a program may rely on being alive where it does not use them.
//!
//! Swift promises that of a *lexical* value, which stands for a source variable. It is also true in
//! effect of a value whose object is known by a pointer that holds no reference:
//!
//! ```text
//! %copy = copy_value %x
//! %raw = ref_to_unmanaged %copy
//! destroy_value %copy              // from here on, only %x keeps what %raw points to
//! ```
//!
//! A pass that shortens a lifetime asks whether a value *may* be observed. A pass that deletes a
//! lexical instruction asks whether a variable *must* still hold the object without it.

use irdb_ir::{Access, Body, InstId, Op, Operand, Role, Table, ValueId, ValueKind, cancellation};
use rustc_hash::FxHashSet;

use super::{Context, is_phi};

pub(super) struct Observers {
    is_lexical: Table<ValueId, bool>,
    has_pointer: Table<ValueId, bool>,
}

impl Observers {
    pub fn new(context: &Context<'_>) -> Self {
        Observers {
            is_lexical: lexical_values(context),
            has_pointer: values_with_pointers(context),
        }
    }

    pub fn may_be_lexical(&self, value: ValueId) -> bool {
        self.is_lexical[value]
    }

    /// Whether something that is not followed may point into the same object as the value.
    pub fn has_pointer(&self, value: ValueId) -> bool {
        self.has_pointer[value]
    }
}

/// Lexical values, and all that they are moved, wrapped, taken apart or passed into. A copy is not lexical.
fn lexical_values(context: &Context<'_>) -> Table<ValueId, bool> {
    let body = context.body;
    let mut is_lexical = Table::filled(body.values.len(), false);
    let marked = body.values.iter().filter(|(_, value)| value.ownership.is_lexical);
    let mut pending: Vec<_> = marked.map(|(id, _)| id).collect();
    while let Some(value) = pending.pop() {
        cancellation::poll();
        if body[value].ownership.kind != ValueKind::Owned
            || std::mem::replace(&mut is_lexical[value], true)
        {
            continue;
        }
        for usage in &context.uses[value] {
            let is_consumed = body[usage.operand].role.consumes();
            let is_forwarded = is_consumed && !matches!(body[usage.inst].op, Op::Call(_));
            if is_forwarded || is_phi(body, usage.inst) {
                pending.extend(body[usage.inst].results.iter());
            }
        }
    }
    is_lexical
}

/// Whether a value is marked lexical, or is borrowed only from values and memory that are.
pub(super) fn is_held_by_variable(body: &Body, value: ValueId) -> bool {
    /// Each of a value's copies asks anew, so a long chain of parts would take quadratic time.
    const MAX_STEPS: usize = 256;
    let (mut pending, mut seen) = (vec![value], FxHashSet::default());
    while let Some(value) = pending.pop() {
        if body[value].ownership.is_lexical || !seen.insert(value) {
            continue;
        }
        let sources = match body.defining_op(value) {
            _ if seen.len() > MAX_STEPS || body[value].ownership.kind == ValueKind::Owned => &[],
            // What a coroutine yields may be a temporary of its own.
            None | Some((_, Op::Call(_))) => &[],
            Some((cast, Op::Cast)) => &body.operands_of(cast)[..1],
            Some((inst, _)) => body.operands_of(inst),
        };
        let waiting = pending.len();
        for source in sources {
            match (body[source.value].ownership.kind, source.role) {
                (ValueKind::None, _) => {}
                (_, Role::Project | Role::Borrow | Role::Rename | Role::Merge) => {
                    pending.push(source.value)
                }
                _ => return false,
            }
        }
        if pending.len() == waiting {
            return false;
        }
    }
    true
}

/// Spreads from each escape to all values that may share an object with it, both up and down.
fn values_with_pointers(context: &Context<'_>) -> Table<ValueId, bool> {
    let body = context.body;
    let mut has_pointer = Table::filled(body.values.len(), false);
    let mut is_visited = Table::filled(body.insts.len(), false);
    let operands = body.operands.values().iter();
    let escapes = operands.filter(|operand| matches!(operand.role, Role::Leak | Role::Unknown));
    let mut pending: Vec<_> = escapes.map(|operand| operand.value).collect();
    pending.extend(&body.counting.pointer_escapes);
    while let Some(value) = pending.pop() {
        cancellation::poll();
        if body[value].ownership.kind == ValueKind::None
            || std::mem::replace(&mut has_pointer[value], true)
        {
            continue;
        }
        let users = context.uses[value].iter().map(|usage| usage.inst);
        for inst in users.chain(body.defining_inst(value)) {
            if shares_objects(body, inst) && !std::mem::replace(&mut is_visited[inst], true) {
                pending.extend(body[inst].results.iter());
                pending.extend(body.operands_of(inst).iter().map(|operand| operand.value));
            }
        }
    }
    has_pointer
}

/// Whether an instruction's operands and results may hold the same objects.
fn shares_objects(body: &Body, inst: InstId) -> bool {
    let operands = body.operands_of(inst);
    match body[inst].op {
        // Only what a coroutine yields is known to lie in its arguments.
        Op::Call(_) => operands.iter().any(|operand| operand.role == Role::Borrow),
        Op::Load(_) | Op::Store(_) | Op::Copy(_) => true,
        _ => operands.iter().any(|operand| operand.access.contains(Access::FLOW)),
    }
}

/// Whether an instruction may synchronize, load a weak reference, or reach memory through a pointer.
pub(super) fn is_deinit_barrier(body: &Body, inst: InstId, pointers_exist: bool) -> bool {
    let operands = body.operands_of(inst);
    let is_unowned = |operand: &Operand| body[operand.value].ownership.kind == ValueKind::Unowned;
    match body[inst].op {
        Op::Call(_) | Op::Load(_) | Op::Store(_) | Op::Copy(_) => true,
        // Something else must be keeping the object of an unowned value alive.
        _ if operands.iter().any(is_unowned) => true,
        Op::Other if operands.is_empty() => body.counting.opaque_insts.binary_search(&inst).is_ok(),
        Op::Other | Op::Retain | Op::Release | Op::Unshare if pointers_exist => true,
        Op::Other => operands.iter().any(|operand| {
            operand.access.intersects(Access::READ | Access::WRITE) || operand.role == Role::Use
        }),
        _ => false,
    }
}
