//! Why a pass did nothing with the one instruction that it was asked about.

use irdb_analysis::ownership::closures::Obstacle;
use irdb_ir::{Body, InstId, Op};

use super::{Pass, RewriteOptions};
use crate::view::View;
use crate::{Instruction, queries, reasons};

pub(super) fn obstacle(
    view: &View<'_>,
    body: &Body,
    pass: Pass,
    options: &RewriteOptions,
    inst: InstId,
) -> String {
    match pass {
        Pass::Sroa => object_obstacle(view, inst),
        Pass::Dse => "the program or the debugger may read what is stored".into(),
        Pass::JoinLifetimes | Pass::DropCopies => copy_obstacle(view, body, inst),
        Pass::CombinePartialApply => closure_obstacle(view, options, inst).into(),
    }
}

fn object_obstacle(view: &View<'_>, inst: InstId) -> String {
    let instruction = Instruction::new(view.handle(), inst);
    let (Op::Alloc(_), Some(object)) = (instruction.data().op, instruction.result()) else {
        return "this is not an allocation".into();
    };
    match object.sroa_obstacle() {
        Some(reason) => view.handle().explain(&reason),
        None => "its bytes cannot be carried in registers".into(),
    }
}

fn copy_obstacle(view: &View<'_>, body: &Body, inst: InstId) -> String {
    if body[inst].op != Op::Retain {
        return "this is not a copy".into();
    }
    match queries::ownership(view.db, view.function).obstacle(inst) {
        Some(obstacle) => view.handle().explain(&reasons::copy_obstacle(view.handle(), obstacle)),
        None => "it is the other pass that removes this copy".into(),
    }
}

fn closure_obstacle(view: &View<'_>, options: &RewriteOptions, inst: InstId) -> &'static str {
    let context = queries::ownership(view.db, view.function);
    match context.combine_closures(options.keep_closures, Some(inst)).1 {
        Some(Obstacle::Capture) => {
            "a capture is noncopyable or not known to be copyable, or the callee is itself a closure"
        }
        Some(Obstacle::NoCall) => "the closure is not called here with its callee's own types",
        Some(Obstacle::CriticalEdge) => "a capture would have to be destroyed on a critical edge",
        Some(Obstacle::Guarantee) => {
            "the closure keeps something alive for a call that consumes it"
        }
        None => "this is not a closure",
    }
}
