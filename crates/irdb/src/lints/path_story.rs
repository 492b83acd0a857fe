//! Tells the path to a fault, as a finding's related places.

use irdb_analysis::paths::{Action, Fault, FaultKind, Range, Resource, Site, Step};
use irdb_ir::{Body, DebugKind, InstId, Op, VariablePart};

use super::expressions::Wording;
use crate::facts::effects::describe_range;
use crate::ownership::Paths;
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
pub(super) fn object_name(
    wording: &mut Wording<'_>,
    function: Function<'_>,
    fault: &Fault,
) -> String {
    let body = function.body();
    let Some(allocation) = fault.allocation else {
        let freed = fault.other.filter(|&inst| matches!(body[inst].op, Op::Free));
        let pointer = freed.and_then(|inst| wording.value(body.operand(inst, 0), 0));
        return pointer.map_or("memory".into(), |name| format!("the memory behind {name}"));
    };
    let noun = match (body[allocation].op, body.result(allocation), fault.resource) {
        (Op::Alloc(made), Some(result), _) if made.region.is_stack() => {
            return wording.variable(result);
        }
        (_, _, Resource::Memory) => "memory",
        (_, _, Resource::Stream) => "stream",
        (_, _, Resource::Descriptor) => "descriptor",
    };
    format!("the {noun} from {}", callee_name(function, allocation))
}

pub(super) fn callee_name(function: Function<'_>, call: InstId) -> String {
    let name = Instruction::new(function, call).callee().and_then(|callee| callee.name());
    let Some(name) = name else { return "a call".into() };
    let library = function.language().dialect().library();
    let demangled = library.brief_name(name).or_else(|| library.demangle(name));
    format!("`{}`", demangled.as_deref().unwrap_or(name))
}

/// Adds the path in the order in which it runs: its choices, the allocation, and the object's end.
pub(super) fn tell_path(remark: &mut Remark, function: Function<'_>, fault: &Fault) {
    let body = function.body();
    let steps = fault.path.as_deref().unwrap_or_default();
    let at = |inst| Instruction::new(function, inst);
    // A leak is reported where the object is made, and any other fault where the path ends.
    let is_leak = fault.kind.is_leak();
    let allocation = fault.allocation.filter(|&inst| inst != fault.site.inst);
    let made = if fault.resource == Resource::Memory { "allocated here" } else { "opened here" };
    if !steps.contains(&Step::Allocates) {
        if let Some(allocation) = allocation {
            remark.related(at(allocation), made);
        } else if is_leak {
            remark.arrives();
        }
    }
    for &step in steps {
        match step {
            Step::Goes { branch, to } => {
                let mut wording = Wording::new(function);
                let message = wording.choice(branch, to);
                remark.branch(at(branch), Block::new(function, to), message, wording.finish());
            }
            Step::Returns { call, result } => {
                let Some(value) = body.result(call) else { continue };
                let words = describe_range(result, body.type_of(value).is_pointer());
                remark
                    .related(at(call), format!("{} returns {words}", callee_name(function, call)));
                if result.high() <= 0 {
                    tell_return(remark, function, call, result);
                }
            }
            Step::Allocates => match allocation {
                Some(allocation) => _ = remark.related(at(allocation), made),
                None => remark.arrives(),
            },
            Step::Ends(site) => {
                remark.related(at(site.inst), words_for_end(fault));
                tell_callees(remark, function, site);
            }
        }
    }
    match fault.other {
        Some(end) if is_leak => {
            let lost = match fault.kind {
                FaultKind::Leak(Resource::Descriptor) => "no copy of it",
                _ => "no pointer to it",
            };
            let message = format!("the function returns here, with {lost} left");
            remark.related(at(return_statement(function, end)), message);
        }
        _ => remark.arrives(),
    }
}

/// The place of a `return`. Where there are several, clang stores the result in a slot of its own, and jumps.
/// Any other store that chose the result is an assignment, and the function goes on from there.
fn return_statement(function: Function<'_>, end: InstId) -> InstId {
    let body = function.body();
    let Op::Store(_) = body[end].op else { return end };
    let block = &body[body[end].block];
    let is_variable = queries::def_use(function.db, function.input)[body.operand(end, 1)]
        .iter()
        .any(|usage| matches!(body[usage.inst].op, Op::Debug(_)));
    let mut rest = block.insts.iter().skip_while(|&inst| inst != end);
    let calls = rest.any(|inst| matches!(body[inst].op, Op::Call(_) | Op::Alloc(_) | Op::Free));
    if !is_variable && !calls && block.edges.len() == 1 && body[end].block != Body::ENTRY {
        return end;
    }
    body.inst_ids().find(|&inst| body[inst].op == Op::Return).unwrap_or(end)
}

fn words_for_end(fault: &Fault) -> &'static str {
    match (fault.kind, fault.resource) {
        (FaultKind::UseAfterScope, _) => "its scope ends here",
        (FaultKind::DoubleFree, Resource::Memory) => "first freed here",
        (FaultKind::DoubleFree, _) => "first closed here",
        (_, Resource::Memory) => "freed here",
        _ => "closed here",
    }
}

/// Shows where a callee fails, if that is at one place.
fn tell_return(remark: &mut Remark, function: Function<'_>, call: InstId, result: Range) {
    let Some((callee, round)) = ownership::callee(function, Paths::of(function), call) else {
        return;
    };
    let mut returns = ownership::analysis(callee, round).returns;
    returns.retain(|&(_, range)| range.low() >= result.low() && range.high() <= result.high());
    returns.dedup_by_key(|place| place.0);
    if let [(inst, _), ..] = returns[..] {
        let among = if returns.len() > 1 { ", among other places" } else { "" };
        let message = format!("`{}` returns that here{among}", callee.demangled());
        remark.related(Instruction::new(callee, inst), message);
    }
}

/// Follows a call down to the instruction that does what it is blamed for.
pub(super) fn tell_callees(remark: &mut Remark, mut function: Function<'_>, mut site: Site) {
    let mut round = Paths::of(function);
    for _ in 0..MAX_CALLS {
        let Some((_, fact)) = site.inner else { return };
        let Some((callee, below)) = ownership::callee(function, round, site.inst) else { return };
        let sites = ownership::analysis(callee, below).sites;
        let Some(&(_, inner)) = sites.iter().find(|(known, _)| *known == fact) else { return };
        let action = match fact.action {
            _ if inner.inner.is_some() => "passes it on",
            Action::Read => "reads it",
            Action::Free | Action::Release => "frees it",
            _ => "uses it",
        };
        let library = callee.language().dialect().library();
        let name = library.brief_name(callee.name()).unwrap_or_else(|| callee.demangled());
        let message = format!("`{name}` {action} here");
        remark.related(Instruction::new(callee, inner.inst), message);
        (function, round, site) = (callee, below, inner);
    }
}
