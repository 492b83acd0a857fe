//! Words the faults that following paths finds, other than reads of uninitialized memory.
//!
//! ```text
//! %p = call ptr @malloc(i64 4)
//! call void @free(ptr %p)
//! store i32 0, ptr %p            reported
//! ```

use irdb_analysis::paths::{Coverage, Fault, FaultKind, Resource};
use irdb_ir::Op;

use super::expressions::Wording;
use super::path_story::{callee_name, object_name, place_of, tell_callees, tell_path};
use crate::{Code, Function, Lint, Report, ownership};

/// Reports the faults that have this code.
pub(super) struct PathFaults(pub Code);

impl Lint for PathFaults {
    fn code(&self) -> Code {
        self.0
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for fault in &ownership::report(function).faults {
            if code_of(fault.kind) != Some(self.0) || !is_worth_reporting(function, fault) {
                continue;
            }
            let place = place_of(function, fault.site.inst, fault.allocation);
            let mut wording = Wording::new(function);
            let remark = report.add(place, message(&mut wording, function, fault));
            remark.names = wording.finish();
            tell_path(remark, function, fault);
            tell_callees(remark, function, fault.site);
        }
    }
}

/// Names the functions in which the analysis gave up.
pub(super) struct GaveUp;

impl Lint for GaveUp {
    fn code(&self) -> Code {
        Code::GaveUp
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        let why = match ownership::report(function).coverage {
            Coverage::Whole => return,
            Coverage::Partial => "it has too many paths",
            Coverage::Skipped => "it is too large",
            Coverage::ReturnsTwice => "it calls a function that returns twice, as `setjmp` does",
        };
        report.add(
            function,
            format!("this function may have memory errors that were not found: {why}"),
        );
    }
}

fn code_of(kind: FaultKind) -> Option<Code> {
    use FaultKind::*;
    Some(match kind {
        UseAfterFree | UseAfterScope | PrintsFreed => Code::UseAfterFree,
        DoubleFree => Code::DoubleFree,
        Leak(Resource::Memory) | OverwrittenField => Code::MemoryLeak,
        Leak(_) => Code::ResourceLeak,
        ReturnsFreed | ReturnsStackAddress | LeavesStackAddress => Code::DanglingPointer,
        NullDereference | NullResult => Code::NullDereference,
        UncheckedAllocation => Code::UncheckedAllocation,
        Uninit | SometimesUninit => return None,
    })
}

/// What the analysis of one function cannot tell.
fn is_worth_reporting(function: Function<'_>, fault: &Fault) -> bool {
    // A mistake in the use of a standard template shows in the project's function that makes it.
    let name = function.name();
    if name.starts_with("_Z") && function.language().dialect().library().is_standard(name) {
        return false;
    }
    match (fault.kind, fault.other) {
        (FaultKind::PrintsFreed, _) => !ownership::may_print_address(function, fault.site.inst),
        (FaultKind::NullResult, Some(call)) => ownership::is_mostly_tested(function, call),
        _ => true,
    }
}

fn message(wording: &mut Wording<'_>, function: Function<'_>, fault: &Fault) -> String {
    let object = object_name(wording, function, fault);
    let inst = fault.site.inst;
    let body = function.body();
    let is_call = matches!(body[inst].op, Op::Call(_));
    let is_in_callee = fault.site.inner.is_some() || is_call && fault.kind != FaultKind::DoubleFree;
    let actor = if is_in_callee { callee_name(function, inst) } else { "this".into() };
    let source = || fault.other.map(|call| callee_name(function, call)).unwrap_or_default();
    let is_memory = fault.resource == Resource::Memory;
    match fault.kind {
        FaultKind::UseAfterScope => format!("{actor} uses {object} after its scope has ended"),
        FaultKind::DoubleFree if is_memory => format!("{actor} frees {object} a second time"),
        FaultKind::DoubleFree => format!("{actor} closes {object} a second time"),
        FaultKind::Leak(Resource::Memory) => format!("on some path {object} is never freed"),
        FaultKind::Leak(_) => format!("on some path {object} is never closed"),
        FaultKind::OverwrittenField => {
            let field = wording.stored_place(inst).unwrap_or_else(|| "a field".into());
            format!("this overwrites {field}, and what that pointed to is never freed")
        }
        FaultKind::ReturnsFreed => format!("this returns a pointer to {object}, which is freed"),
        FaultKind::ReturnsStackAddress => {
            format!("this returns the address of {object}, which is on the stack")
        }
        FaultKind::LeavesStackAddress => format!(
            "this leaves the address of {object}, which is on the stack, where the caller can reach it"
        ),
        FaultKind::UncheckedAllocation => {
            format!("{actor} uses the result of {}, which is null if memory runs out", source())
        }
        FaultKind::NullDereference | FaultKind::NullResult
            if fault.other.is_some_and(|it| body[it].op != Op::Branch) =>
        {
            format!("{actor} uses the result of {}, which may be null", source())
        }
        FaultKind::NullDereference => format!("{actor} uses a pointer that is null here"),
        _ if is_memory => format!("{actor} uses {object} after it is freed"),
        _ => format!("{actor} uses {object} after it is closed"),
    }
}
