//! Errors in the life of an object: used or freed after its end, never freed, or pointed to too long.
//!
//! ```text
//! %p = call ptr @malloc(i64 4)
//! call void @free(ptr %p)
//! store i32 0, ptr %p            reported
//! ```

use irdb_analysis::paths::{Fault, FaultKind};

use super::path_story::{callee_name, object_name, place_of, tell_callees, tell_path};
use crate::{Code, Function, Lint, Report, ownership};

/// Reports the faults that have this code.
pub(super) struct HeapFaults(pub Code);

impl Lint for HeapFaults {
    fn code(&self) -> Code {
        self.0
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for fault in &ownership::report(function).faults {
            if code_of(fault.kind) != Some(self.0) {
                continue;
            }
            let place = place_of(function, fault.site.inst, fault.allocation);
            let remark = report.add(place, message(function, fault));
            tell_path(remark, function, fault);
            tell_callees(remark, function, fault.site);
        }
    }
}

fn code_of(kind: FaultKind) -> Option<Code> {
    match kind {
        FaultKind::UseAfterFree | FaultKind::UseAfterScope => Some(Code::UseAfterFree),
        FaultKind::DoubleFree => Some(Code::DoubleFree),
        FaultKind::Leak => Some(Code::MemoryLeak),
        FaultKind::ReturnsStackAddress | FaultKind::LeavesStackAddress => {
            Some(Code::DanglingPointer)
        }
        FaultKind::Unset | FaultKind::SometimesUnset => None,
    }
}

fn message(function: Function<'_>, fault: &Fault) -> String {
    let object = object_name(function, fault);
    let actor = match fault.site.inner {
        Some(_) => callee_name(function, fault.site.inst),
        None => "this".into(),
    };
    match fault.kind {
        FaultKind::UseAfterScope => format!("{actor} uses {object} after its scope has ended"),
        FaultKind::DoubleFree => format!("{actor} frees {object} a second time"),
        FaultKind::Leak => format!("on some path {object} is never freed"),
        FaultKind::ReturnsStackAddress => {
            format!("this returns the address of {object}, which is on the stack")
        }
        FaultKind::LeavesStackAddress => {
            format!(
                "this leaves the address of {object}, which is on the stack, where the caller can reach it"
            )
        }
        _ => format!("{actor} uses {object} after it is freed"),
    }
}
