//! A retain that makes a write copy its buffer, where the two reach the buffer by different routes.
//!
//! ```text
//! %e = load %box                           the root
//! %a = unchecked_enum_data %e, #Inbox.open
//! retain_value %a                          path: payload
//! switch_enum %e, case #Inbox.open: bb1
//! bb1(%b): %s = struct_extract %b, #Array._buffer
//! begin_cow_mutation %s                    path: payload, _buffer
//! ```
//!
//! Values with the same root and path are the same. A retain covers all whose path extends its own.

use irdb_analysis::costs::Site;
use irdb_ir::{InstId, Op, ValueId};

use super::{Noun, Reason, ReasonKind};
use crate::{Function, Instruction, Language, Value, queries};

/// Bounds the walks up to the root and down from it.
const MAX_STEPS: usize = 16;
const MAX_USES: usize = 128;

#[derive(Clone, PartialEq, Eq)]
enum Step {
    /// An enum has one case at a time, so which one does not matter.
    Payload,
    /// As the text selects it: `#Array._buffer`, or a tuple's `0`.
    Member(String),
}

/// What an instruction makes of its first operand.
enum Projection {
    Same,
    Part(Step),
}

fn projection(function: Function<'_>, inst: InstId) -> Option<Projection> {
    let body = function.body();
    let instruction = Instruction::new(function, inst);
    match body[inst].op {
        Op::Cast => Some(Projection::Same),
        Op::Phi { sources } if sources.len() == 1 => {
            let branch = Instruction::new(function, body.use_site(inst, 0));
            let takes_apart = branch.opcode() == "switch_enum";
            Some(if takes_apart { Projection::Part(Step::Payload) } else { Projection::Same })
        }
        Op::Other => match instruction.opcode() {
            "unchecked_enum_data" => Some(Projection::Part(Step::Payload)),
            "struct_extract" | "tuple_extract" => {
                let text = instruction.to_string();
                let code = function.db.source(function.input).0.dialect().spelling().abridge(&text);
                Some(Projection::Part(Step::Member(code.rsplit(',').next()?.trim().into())))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The value that `value` is a part of, and the way from it.
fn origin(function: Function<'_>, mut value: ValueId) -> (ValueId, Vec<Step>) {
    let body = function.body();
    let mut path = Vec::new();
    for _ in 0..MAX_STEPS {
        let Some(inst) = body.defining_inst(value) else { break };
        let Some(whole) = body.operands_of(inst).first() else { break };
        match projection(function, inst) {
            Some(Projection::Part(step)) => path.insert(0, step),
            Some(Projection::Same) => {}
            None => break,
        }
        value = whole.value;
    }
    (value, path)
}

/// The tests and releases of the parts of `root` that overlap `retained`, each with its path.
fn tests_and_releases(
    function: Function<'_>,
    root: ValueId,
    retained: &[Step],
) -> Option<Vec<(InstId, Vec<Step>)>> {
    let body = function.body();
    let uses = queries::def_use(function.db, function.input);
    let mut found = Vec::new();
    let mut pending = vec![(root, Vec::new())];
    let mut uses_left = MAX_USES;
    while let Some((value, path)) = pending.pop() {
        uses_left = uses_left.checked_sub(uses[value].len())?;
        for usage in uses[value].iter().filter(|usage| usage.position(body) == 0) {
            if matches!(body[usage.inst].op, Op::Unshare | Op::Release) {
                found.push((usage.inst, path.clone()));
                continue;
            }
            let Some(result) = body.result(usage.inst) else { continue };
            let Some(projection) = projection(function, usage.inst) else { continue };
            let mut path = path.clone();
            if let Projection::Part(step) = projection {
                path.push(step);
            }
            if path.starts_with(retained) || retained.starts_with(&path) {
                pending.push((result, path));
            }
        }
    }
    found.sort_by_key(|&(inst, _)| inst);
    Some(found)
}

/// The reason, if a retain of a part of a loaded value is still held when that part is written.
pub(super) fn defeated_through_parts(function: Function<'_>, site: &Site) -> Option<Reason> {
    let body = function.body();
    let cfg = function.cfg();
    let is_bare_retain = body[site.inst].op == Op::Retain && body[site.inst].results.is_empty();
    if function.language() != Language::Sil || !is_bare_retain {
        return None;
    }
    let (root, retained) = origin(function, site.subject?);
    let Some((load, Op::Load(_))) = body.defining_op(root) else { return None };
    let found = tests_and_releases(function, root, &retained)?;
    let is_released_before = |test| {
        found
            .iter()
            .any(|&(inst, _)| body[inst].op == Op::Release && cfg.precedes(body, inst, test))
    };
    let (test, path) = found.iter().find(|(inst, path)| {
        body[*inst].op == Op::Unshare
            && path.starts_with(&retained)
            && cfg.precedes(body, site.inst, *inst)
            && !is_released_before(*inst)
    })?;

    let is_array = |step: &Step| matches!(step, Step::Member(name) if name.contains("Array."));
    let is_in_enum = path.contains(&Step::Payload);
    let holder = Reason {
        object: Some(Value::new(function, body.operand(load, 0)).key()),
        noun: if path.iter().any(is_array) { Noun::Array } else { Noun::It },
        ..Reason::new(if is_in_enum { ReasonKind::HeldByEnum } else { ReasonKind::HeldByMemory })
    };
    Some(Reason::at(ReasonKind::DefeatsUniqueness, function, Some(*test)).because([holder]))
}
