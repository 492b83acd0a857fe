//! Tells the path to a fault, as a finding's related places.

use irdb_analysis::paths::{Action, Fault, FaultKind, Site, Step};
use irdb_ir::{DebugKind, InstId, Op, VariablePart};
use rustc_hash::FxHashSet;

use crate::facts::effects::describe_range;
use crate::{Block, Function, Instruction, Place, Remark, ownership, queries};

/// How many calls down an access is traced.
const MAX_CALLS: usize = 6;

/// An instruction, with the source variable that a stack object holds.
pub(super) fn place_of(function: Function<'_>, inst: InstId, object: Option<InstId>) -> Place {
    let body = function.body();
    let address = object.and_then(|allocation| body.result(allocation));
    let record = address.and_then(|address| {
        let uses = &queries::def_use(function.db, function.input)[address];
        let mut users = uses.iter().map(|usage| usage.inst);
        users.find(|&user| body[user].op == Op::Debug(DebugKind::Address))
    });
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
    let demangled = function.language().dialect().library().demangle(name);
    format!("`{}`", demangled.as_deref().unwrap_or(name))
}

/// Adds the path in the order in which it runs: its choices, the allocation, and the object's end.
pub(super) fn tell_path(remark: &mut Remark, function: Function<'_>, fault: &Fault) {
    let mut steps = fault.path.as_deref().unwrap_or_default();
    let is_leak = fault.kind == FaultKind::Leak;
    // A leak is reported where the object is made, and any other fault where the path ends.
    if is_leak {
        steps = tell_choices_before(remark, function, steps, fault.site.inst);
        remark.arrives();
    }
    if let Some(allocation) = fault.allocation.filter(|&inst| inst != fault.site.inst) {
        steps = tell_choices_before(remark, function, steps, allocation);
        remark.related(Instruction::new(function, allocation), "allocated here");
    }
    if let (Some(end), Some(what)) = (fault.other, words_for_end(fault.kind)) {
        steps = tell_choices_before(remark, function, steps, end);
        remark.related(Instruction::new(function, end), what);
    }
    tell_choices(remark, function, steps);
    if !is_leak {
        remark.arrives();
    }
}

/// What happens at [`Fault::other`], if that is the end of the object.
fn words_for_end(kind: FaultKind) -> Option<&'static str> {
    match kind {
        FaultKind::Leak => Some("the function returns here, with no pointer to it left"),
        FaultKind::UseAfterScope => Some("its scope ends here"),
        FaultKind::DoubleFree => Some("first freed here"),
        FaultKind::UseAfterFree => Some("freed here"),
        _ => None,
    }
}

/// Tells the choices that come before an instruction, and returns the rest.
///
/// A path records only its choices, so these are the ones from which control can still get there.
/// In a loop that may be more than did come before.
fn tell_choices_before<'s>(
    remark: &mut Remark,
    function: Function<'_>,
    steps: &'s [Step],
    inst: InstId,
) -> &'s [Step] {
    if steps.is_empty() {
        return steps;
    }
    let body = function.body();
    let home = body[inst].block;
    let mut ancestors = FxHashSet::default();
    let mut pending = vec![home];
    while let Some(block) = pending.pop() {
        let predecessors = function.cfg().predecessors[block].iter();
        pending.extend(predecessors.filter(|&&before| ancestors.insert(before)));
    }
    let is_before = |step: &&Step| match **step {
        Step::Goes { to, .. } => to == home || ancestors.contains(&to),
        Step::Returns { call, .. } if body[call].block == home => call < inst,
        Step::Returns { call, .. } => ancestors.contains(&body[call].block),
    };
    let (before, rest) = steps.split_at(steps.iter().take_while(is_before).count());
    tell_choices(remark, function, before);
    rest
}

fn tell_choices(remark: &mut Remark, function: Function<'_>, steps: &[Step]) {
    let body = function.body();
    for &step in steps {
        match step {
            Step::Goes { branch, to } => {
                let message = format!("the path goes to {}", body.quote_block(to));
                remark.branch(
                    Instruction::new(function, branch),
                    Block::new(function, to),
                    message,
                );
            }
            Step::Returns { call, result } => {
                let Some(value) = body.result(call) else { continue };
                let result = describe_range(result, body.type_of(value).is_pointer());
                let message = format!("{} returns {result}", callee_name(function, call));
                remark.related(Instruction::new(function, call), message);
            }
        }
    }
}

/// Follows a call down to the instruction that does what it is blamed for.
pub(super) fn tell_callees(remark: &mut Remark, mut function: Function<'_>, mut site: Site) {
    for _ in 0..MAX_CALLS {
        let Some((name, fact)) = site.inner else { return };
        let Some(callee) = ownership::callee(function, name) else { return };
        let sites = ownership::analysis(callee).sites;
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
