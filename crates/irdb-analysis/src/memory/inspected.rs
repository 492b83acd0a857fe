//! Whether a program certainly depends on a value that it loads.
//!
//! Loading what was never written is no fault in itself. Compilers copy padding, set a bit-field by
//! loading, masking and storing its word, and load a value ahead of the test for whether there is one:
//!
//! ```text
//! %start = load i64, ptr %payload
//! %next = add i64 %start, 1
//! %result = select i1 %is_some, i64 %next, i64 0      // may never be chosen
//! ```

use irdb_ir::{Access, BlockId, Body, InstId, Op, Traits, Type, ValueId, cancellation};
use rustc_hash::FxHashSet;

use super::Memory;
use crate::def_use::{DefUse, Use};

/// Bounds the values and the blocks that are followed from one load.
const MAX_STEPS: usize = 64;

const WRITES_NOTHING: Traits = Traits::NO_ARGUMENT_WRITES.union(Traits::NO_OTHER_WRITES);

/// How far a value is from the one that was loaded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Loaded,
    Masked,
    Computed,
}

/// What one use does with a value.
enum Outcome {
    /// It only moves the value, or may not choose it.
    Nothing,
    Gives(Form),
    Inspects,
}

struct Walk<'a> {
    body: &'a Body,
    memory: &'a Memory,
    load: InstId,
}

/// Whether every path from a load does more with its value than to move it.
pub fn is_inspected(body: &Body, uses: &DefUse, memory: &Memory, load: InstId) -> bool {
    let (walk, home) = (Walk { body, memory, load }, body[load].block);
    let mut values: Vec<(ValueId, Form)> =
        body.result(load).map(|value| (value, Form::Loaded)).into_iter().collect();
    let mut inspecting = FxHashSet::default();
    let mut next = 0;
    while let Some(&(value, form)) = values.get(next) {
        cancellation::poll();
        next += 1;
        if form == Form::Computed && uses[value].is_empty() && !walk.is_memory_safe() {
            inspecting.extend(body.defining_inst(value).map(|def| body[def].block));
        }
        for &usage in &uses[value] {
            match walk.outcome(usage, form) {
                Outcome::Nothing => {}
                Outcome::Gives(_) if values.len() >= MAX_STEPS => {}
                Outcome::Gives(form) => {
                    values.extend(body[usage.inst].results.iter().map(|result| (result, form)))
                }
                Outcome::Inspects => _ = inspecting.insert(body[usage.inst].block),
            }
        }
        if inspecting.contains(&home) {
            return true;
        }
    }
    !inspecting.is_empty() && always_reaches(body, home, &inspecting)
}

impl Walk<'_> {
    fn is_memory_safe(&self) -> bool {
        self.body.traits.contains(Traits::MEMORY_SAFE)
    }

    fn outcome(&self, usage: Use, form: Form) -> Outcome {
        let (body, inst) = (self.body, usage.inst);
        let (position, has_result) = (usage.position(body), !body[inst].results.is_empty());
        let is_flag = || body.result(inst).is_some_and(|it| *body.type_of(it) == Type::Int(1));
        // Safe languages pass, return and store an enum together with a payload that it may not have.
        let handed_on = if self.is_memory_safe() { Outcome::Nothing } else { Outcome::Inspects };
        match body[inst].op {
            Op::Debug(_) => Outcome::Nothing,
            Op::Select if position > 0 => Outcome::Nothing,
            // These are how an optimizer writes `&&` and `||` without a branch.
            Op::And | Op::Or if is_flag() => Outcome::Nothing,
            Op::And | Op::Or => Outcome::Gives(form.max(Form::Masked)),
            Op::Phi { .. } => {
                let from = body[usage.site(body)].block;
                let is_certain = from == body[self.load].block && body[from].edges.len() == 1;
                if is_certain { Outcome::Gives(form) } else { Outcome::Nothing }
            }
            Op::Pack if form == Form::Loaded => Outcome::Nothing,
            Op::Store(_) if position == 0 => match form {
                Form::Loaded => Outcome::Nothing,
                Form::Masked if self.stores_back(inst) => Outcome::Nothing,
                _ => handed_on,
            },
            Op::Call(_) if position + 1 == body[inst].operands.len() => Outcome::Inspects,
            Op::Call(call) if call.traits.contains(WRITES_NOTHING) && has_result => {
                Outcome::Gives(Form::Computed)
            }
            Op::Pack | Op::Return | Op::Call(_) | Op::Alloc(_) => handed_on,
            Op::Select
            | Op::Cast
            | Op::Offset { .. }
            | Op::Compare(..)
            | Op::Arithmetic(_)
            | Op::Quotient(_)
            | Op::Resize(_) => Outcome::Gives(Form::Computed),
            // LLVM's `freeze` is there to make an unset value harmless.
            Op::Other if body[usage.operand].access == Access::FLOW && body.machine.is_complete => {
                Outcome::Nothing
            }
            Op::Other if has_result => Outcome::Gives(Form::Computed),
            _ => Outcome::Inspects,
        }
    }

    fn stores_back(&self, store: InstId) -> bool {
        let Walk { body, memory, load } = *self;
        memory.addresses.of(body.operand(store, 1)) == memory.addresses.of(body.operand(load, 0))
    }
}

/// Whether each path from a block comes to one of the `goals`, unless something throws.
fn always_reaches(body: &Body, start: BlockId, goals: &FxHashSet<BlockId>) -> bool {
    let (mut pending, mut seen) = (vec![start], FxHashSet::default());
    while let Some(block) = pending.pop() {
        if body[block].edges.is_empty() || seen.len() > MAX_STEPS {
            return false;
        }
        for to in body.successors(block) {
            if !body[to].is_handler && !goals.contains(&to) && seen.insert(to) {
                pending.push(to);
            }
        }
    }
    true
}
