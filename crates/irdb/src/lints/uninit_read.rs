//! Reads of local memory that nothing has written, on every path or on some.
//!
//! ```text
//! %x = alloca i32
//! %v = load i32, ptr %x      reported, because the value is then used
//! ret i32 %v
//! ```
//!
//! Two analyses contribute. Following paths sees through calls and conditions. Memory def-use sees
//! neither, but works on any function, and is exact about a load that no store reaches.

use irdb_analysis::memory::{Effect, Written, is_inspected};
use irdb_analysis::paths::{Coverage, FaultKind};
use irdb_ir::{self as ir, Op, cancellation};
use rustc_hash::FxHashSet;

use super::expressions::Wording;
use super::path_story::{callee_name, object_name, place_of, tell_callees, tell_path};
use crate::{
    Block, Code, Function, Instruction, Lint, LocalAccess, Remark, Report, Severity, ownership,
    queries,
};

pub(super) struct UninitRead;

impl Lint for UninitRead {
    fn code(&self) -> Code {
        Code::UninitRead
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        // To def-use, memory that has been freed is unwritten.
        let mut freed = FxHashSet::default();
        for fault in &ownership::report(function).faults {
            if matches!(fault.kind, FaultKind::UseAfterFree | FaultKind::UseAfterScope) {
                freed.extend(fault.allocation);
            }
        }
        for read in loads(function, Written::Never) {
            cancellation::poll();
            if !freed.contains(&read.allocation().id) {
                add_read(report, function, read, "").arrives();
            }
        }
        report_faults(function, FaultKind::Uninit, report);
    }
}

pub(super) struct MaybeUninitRead;

impl Lint for MaybeUninitRead {
    fn code(&self) -> Code {
        Code::MaybeUninitRead
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        if ownership::is_checked(function)
            && matches!(ownership::report(function).coverage, Coverage::Whole | Coverage::Partial)
        {
            return report_faults(function, FaultKind::SometimesUninit, report);
        }
        for read in loads(function, Written::Sometimes) {
            cancellation::poll();
            let remark = add_read(report, function, read, "on some paths ");
            let writtenness = queries::writtenness(function.db, function.input);
            if let Some((from, to)) =
                writtenness.unwritten_edge(function.memory(), function.cfg(), read.data())
            {
                let body = function.body();
                let branch = Instruction::new(function, body.terminator(from));
                let message =
                    format!("this branch reaches {} without a store", body.quote_block(to));
                remark.branch(branch, Block::new(function, to), message, Vec::new());
            }
            remark.arrives();
        }
    }
}

fn add_read<'r>(
    report: &'r mut Report,
    function: Function<'_>,
    read: LocalAccess<'_>,
    when: &str,
) -> &'r mut Remark {
    let mut wording = Wording::new(function);
    let what = wording.access(read);
    let remark =
        report.add(read, format!("{when}this reads {what} before anything is written there"));
    remark.names = wording.finish();
    remark.related(read.allocation(), "allocated here")
}

/// Reports what following paths has found, apart from the loads that def-use reports.
fn report_faults(function: Function<'_>, kind: FaultKind, report: &mut Report) {
    let mut faults =
        ownership::report(function).faults.iter().filter(|fault| fault.kind == kind).peekable();
    if faults.peek().is_none() {
        return;
    }
    let never_written: FxHashSet<_> =
        loads(function, Written::Never).iter().map(|read| read.data().inst).collect();
    for fault in faults {
        let inst = fault.site.inst;
        if never_written.contains(&inst) {
            continue;
        }
        let is_of_object = |read: &LocalAccess<'_>| Some(read.allocation().id) == fault.allocation;
        let is_load = matches!(function.body()[inst].op, Op::Load(_));
        let read =
            Instruction::new(function, inst).accesses().find(is_of_object).filter(|_| is_load);
        let mut wording = Wording::new(function);
        let (place, what) = match read {
            Some(read) => (read.into(), wording.access(read)),
            None => {
                let object = object_name(&mut wording, function, fault);
                let part = if fault.site.inner.is_some() { "a part of " } else { "" };
                (place_of(function, inst, fault.allocation), format!("{part}{object}"))
            }
        };
        let reader = if is_load { "this".into() } else { callee_name(function, inst) };
        let when = if kind == FaultKind::Uninit { "" } else { "on some paths " };
        let remark = report
            .add(place, format!("{when}{reader} reads {what} before anything is written there"));
        remark.names = wording.finish();
        if fault.path.is_some() {
            remark.severity(Severity::Warning);
        }
        tell_path(remark, function, fault);
        tell_callees(remark, function, fault.site);
    }
}

/// The loads of memory that is written on so many paths, and whose value matters.
fn loads(function: Function<'_>, written: Written) -> Vec<LocalAccess<'_>> {
    let memory = function.memory();
    if memory.accesses.is_empty() {
        return Vec::new();
    }
    let body = function.body();
    let writtenness = queries::writtenness(function.db, function.input);
    let mut loads = Vec::new();
    for (id, access) in memory.accesses.iter() {
        if access.effect == Effect::Read
            && writtenness.of(memory, access) == written
            && matches!(body[access.inst].op, Op::Load(load) if body[load.ty] != ir::Type::Void)
            && is_inspected(
                body,
                queries::def_use(function.db, function.input),
                memory,
                access.inst,
            )
        {
            loads.push(LocalAccess::new(function, id));
        }
    }
    loads
}
