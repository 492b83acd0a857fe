//! Runs passes on one function. Each round plans on a body, prints the plan, and lowers the new text if more is to come.

use irdb_analysis::control::Cfg;
use irdb_analysis::def_use::def_use;
use irdb_analysis::memory::Memory;
use irdb_analysis::ownership::{Context, closures};
use irdb_analysis::{dse, sroa};
use irdb_ir::*;

use super::{Pass, Refusal, RewriteOptions};
use crate::report::View;
use crate::{Language, Result, queries};

/// Each round of SROA sees through one more level of pointers to pointers.
const MAX_ROUNDS: usize = 64;

/// A function after some rounds.
struct Draft {
    printed: Printed,
    lowered: Option<(Body, Cfg)>,
}

pub(super) fn run(
    view: &View<'_>,
    options: &RewriteOptions,
) -> Result<Result<Option<Printed>, Refusal>> {
    let View { db, function, file, ref module, .. } = *view;
    if !queries::errors(db, function).is_empty()
        || file.symbols.repeats.contains_key(&view.id.segment)
    {
        return Ok(Err(Refusal::Errors));
    }
    let (original, reader) = (view.body()?, &file.symbols.reader);
    if original.traits.contains(Traits::OPT_NONE) && !options.ignore_optnone {
        return Ok(Err(Refusal::OptNone));
    }
    if file.language == Language::Sil && !original.traits.contains(Traits::HAS_OWNERSHIP) {
        return Ok(Err(Refusal::NoOwnership));
    }
    if original.traits.contains(Traits::FIXED_USE_ORDER) {
        return Ok(Err(Refusal::FixedUseOrder));
    }
    let target = match options.only.map(|position| view.instruction_at(original, position)) {
        Some(None) => return Ok(Err(Refusal::Obstacle("there is no instruction here".into()))),
        target => target.flatten(),
    };
    let mut draft: Option<Draft> = None;
    for (nth, &pass) in options.passes.iter().enumerate() {
        let target = target.filter(|_| nth == 0);
        for _ in 0..MAX_ROUNDS {
            salsa::Database::unwind_if_revision_cancelled(db);
            if let Some(Draft { printed, lowered: lowered @ None }) = &mut draft {
                let body = reader.lower(&printed.text, module);
                if !body.problems.is_empty() {
                    return Ok(Err(Refusal::Obstacle(format!(
                        "the result would not be valid: {}",
                        body.problems[0].message
                    ))));
                }
                let cfg = Cfg::new(&body);
                *lowered = Some((body, cfg));
            }
            let (body, cfg, only) = match &draft {
                Some(Draft { printed, lowered: Some((body, cfg)) }) => {
                    match target.map(|inst| follow(original, inst, printed, body)) {
                        Some(None) => break,
                        only => (body, cfg, only.flatten()),
                    }
                }
                _ => (original, queries::cfg(db, function), target),
            };
            let plan = match pass {
                Pass::Sroa => sroa::plan(body, cfg, only),
                Pass::Dse => dse::plan(body, &Memory::new(body, cfg), only),
                Pass::JoinLifetimes => Context::new(body, cfg, &def_use(body)).join_lifetimes(only),
                Pass::DropCopies => Context::new(body, cfg, &def_use(body)).drop_copies(only),
                Pass::CombinePartialApply => {
                    Context::new(body, cfg, &def_use(body))
                        .combine_closures(options.keep_closures, only)
                        .0
                }
            };
            if plan.is_empty() {
                break;
            }
            let printed = match &draft {
                None => reader.print(view.text(), body, &plan, module),
                Some(Draft { printed: earlier, .. }) => {
                    let map = SourceMap { tokens: file.dialect().tokens(&earlier.text).into() };
                    chain(
                        earlier,
                        reader.print(
                            FunctionText { text: &earlier.text, map: &map },
                            body,
                            &plan,
                            module,
                        ),
                    )
                }
            };
            draft = Some(Draft { printed, lowered: None });
            if !plan.may_continue {
                break;
            }
        }
    }
    Ok(match (draft, target, options.passes.first()) {
        (None, Some(inst), Some(&pass)) => {
            Err(Refusal::Obstacle(obstacle(view, original, pass, options, inst)?))
        }
        (draft, ..) => Ok(draft.map(|draft| draft.printed)),
    })
}

/// Two rounds as one.
fn chain(earlier: &Printed, mut later: Printed) -> Printed {
    later.renumbered = earlier
        .renumbered
        .iter()
        .filter_map(|&(old, between)| Some((old, later.new_number(between)?)))
        .collect();
    later.declarations.extend(&earlier.declarations);
    later.declarations.sort_unstable();
    later.declarations.dedup();
    later
}

/// The instruction of `body` that `inst` of the original has become, going by its result's name.
fn follow(original: &Body, inst: InstId, printed: &Printed, body: &Body) -> Option<InstId> {
    let name = original[original.result(inst)?].name;
    let is_same = |other: Name| match (name, other) {
        (Name::Number(old), Name::Number(new)) => {
            printed.renumbered.is_empty() && old == new || printed.new_number(old) == Some(new)
        }
        (Name::Text { .. }, Name::Text { .. }) => original.name(name) == body.name(other),
        _ => false,
    };
    body.inst_ids()
        .find(|&other| body.result(other).is_some_and(|result| is_same(body[result].name)))
}

fn obstacle(
    view: &View<'_>,
    body: &Body,
    pass: Pass,
    options: &RewriteOptions,
    inst: InstId,
) -> Result<String> {
    Ok(match pass {
        Pass::Sroa => {
            let verdict = view.sroa_candidates(|value| Some(value) == body.result(inst))?.pop();
            verdict.map_or("this is not an allocation".into(), |verdict| {
                verdict.why.unwrap_or("its bytes cannot be carried in registers".into())
            })
        }
        Pass::JoinLifetimes | Pass::DropCopies if body[inst].op != Op::Retain => "this is not a copy".into(),
        Pass::JoinLifetimes | Pass::DropCopies => {
            let obstacle = queries::ownership(view.db, view.function).obstacle(inst);
            obstacle.map_or("it is the other pass that removes this copy".into(), |obstacle| {
                view.copy_obstacle(body, obstacle)
            })
        }
        Pass::CombinePartialApply => {
            match queries::ownership(view.db, view.function).combine_closures(options.keep_closures, Some(inst)).1 {
                Some(closures::Obstacle::Capture) => {
                    "a capture is noncopyable or not known to be copyable, or the callee is itself a closure"
                }
                Some(closures::Obstacle::NoCall) => "the closure is not called here with its callee's own types",
                Some(closures::Obstacle::CriticalEdge) => "a capture would have to be destroyed on a critical edge",
                None => "this is not a closure",
            }
            .into()
        }
        Pass::Dse => "the program or the debugger may read what is stored".into(),
    })
}
