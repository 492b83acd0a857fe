//! Tells the path to a fault, as a finding's related places.

use irdb_analysis::paths::{Action, Fault, Site, Step};
use irdb_ir::{DebugKind, InstId, Op, VariablePart};

use crate::facts::effects::describe_range;
use crate::{Function, Instruction, Place, Remark, program};

/// A long path is told from this many choices before its end.
const MAX_CHOICES: usize = 8;
/// How many calls down an access is traced.
const MAX_CALLS: usize = 6;

/// An instruction, with the source variable that a stack object holds.
pub(super) fn place_of(function: Function<'_>, inst: InstId, object: Option<InstId>) -> Place {
    let body = function.body();
    let address = object.and_then(|allocation| body.result(allocation));
    let describes_it = |&record: &InstId| {
        body[record].op == Op::Debug(DebugKind::Address)
            && body
                .operands_of(record)
                .first()
                .is_some_and(|operand| Some(operand.value) == address)
    };
    let record = body.inst_ids().find(describes_it);
    let variable = record.map(|record| VariablePart { record: body[record].tokens, bytes: None });
    Place { variable, ..Instruction::new(function, inst).into() }
}

/// The object of a fault, as a message names it.
pub(super) fn object_name(function: Function<'_>, fault: &Fault) -> String {
    let body = function.body();
    let Some(allocation) = fault.allocation else { return "memory".into() };
    match (body[allocation].op, body.result(allocation)) {
        (Op::Alloc(made), Some(result)) if made.region.is_stack() => body.quote(result),
        _ => format!("the memory from {}", callee_name(function, allocation)),
    }
}

pub(super) fn callee_name(function: Function<'_>, call: InstId) -> String {
    let name = Instruction::new(function, call).callee().and_then(|callee| callee.name());
    let Some(name) = name else { return "a call".into() };
    let demangled = function.language().dialect().demangle(name);
    format!("`{}`", demangled.as_deref().unwrap_or(name))
}

/// Adds the allocation, and the choices that the path makes after it.
pub(super) fn tell_path(remark: &mut Remark, function: Function<'_>, fault: &Fault) {
    let body = function.body();
    if let Some(allocation) = fault.allocation.filter(|&inst| inst != fault.site.inst) {
        remark.related(Instruction::new(function, allocation), "allocated here");
    }
    let steps = fault.path.as_deref().unwrap_or_default();
    for step in &steps[steps.len().saturating_sub(MAX_CHOICES)..] {
        let (inst, message) = match *step {
            Step::Goes { branch, to } => {
                (branch, format!("the path goes to {}", body.quote_block(to)))
            }
            Step::Returns { call, result } if body.result(call).is_some() => {
                let is_pointer = body.result(call).is_some_and(|it| body.type_of(it).is_pointer());
                let result = describe_range(result, is_pointer);
                (call, format!("{} returns {result}", callee_name(function, call)))
            }
            Step::Returns { .. } => continue,
        };
        remark.related(Instruction::new(function, inst), message);
    }
}

/// Follows a call down to the instruction that does what it is blamed for.
pub(super) fn tell_callees(remark: &mut Remark, mut function: Function<'_>, mut site: Site) {
    for _ in 0..MAX_CALLS {
        let Some((name, fact)) = site.inner else { return };
        let Some(callee) = program::callee(function, name) else { return };
        let sites = program::analysis(callee).sites;
        let Some(&(_, inner)) = sites.iter().find(|(known, _)| *known == fact) else { return };
        let deed = match fact.action {
            _ if inner.inner.is_some() => "passes it on",
            Action::Read(_) => "reads it",
            Action::Free => "frees it",
            _ => "uses it",
        };
        let message = format!("`{}` {deed} here", callee.demangled());
        remark.related(Instruction::new(callee, inner.inst), message);
        function = callee;
        site = inner;
    }
}
