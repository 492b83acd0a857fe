//! Checks that each owned value is consumed, and each borrow scope ended, once on every path and after all its uses.

use irdb_ir::*;

use super::lifetime::{Reach, Region};
use super::{Context, is_exit};

pub(super) fn check(context: &Context<'_>, problems: &mut Vec<Problem>) {
    let body = context.body;
    for (value, Value { ownership, .. }) in body.values.iter() {
        let def = body.defining_inst(value);
        if !body.is_local(value) || def.is_some_and(|def| !context.is_reachable(def)) {
            continue;
        }
        if ownership.is_certainly(Kind::Owned) || ownership.opens_scope {
            let reach = context.reach(value);
            problems.extend(if reach.is_obscure {
                None
            } else {
                check_linear(context, value, &reach)
            });
        } else if ownership.is_certainly(Kind::Guaranteed) {
            let consume = context.uses[value].iter().find(|usage| {
                body[usage.operand].role.consumes() && context.is_reachable(usage.site(body))
            });
            problems.extend(consume.map(|usage| {
                let message =
                    format!("this consumes {}, which is only borrowed", body.quote(value));
                problem(body, Code::DoubleConsume, usage.site(body), message, value)
            }));
        }
    }
}

fn problem(body: &Body, code: Code, at: InstId, message: String, value: ValueId) -> Problem {
    Problem::new(code, body[at].tokens, message)
        .in_instruction(body, at)
        .with_related(body.definition_tokens(value), "defined here")
}

fn check_linear(context: &Context<'_>, value: ValueId, reach: &Reach) -> Option<Problem> {
    let (body, def) = (context.body, context.body.defining_inst(value));
    let needs = || reach.needs.iter().filter(|need| need.is_certain);
    if let [(end, _)] = reach.ends[..]
        && body[end].block == def.map_or(Body::ENTRY, |def| body[def].block)
        && needs().all(|need| body[need.site].block == body[end].block && need.site <= end)
    {
        return None;
    }
    let mut ends: Vec<_> = reach.ends.iter().map(|&(end, _)| end).collect();
    ends.sort_unstable();
    let region =
        Region::new(context, def, needs().map(|need| need.site).chain(ends.iter().copied()));
    let (name, is_scope) = (body.quote(value), body[value].ownership.opens_scope);
    let (ended, earlier) =
        if is_scope { ("ended", "its scope ends here") } else { ("consumed", "consumed here") };
    for (nth, &end) in ends.iter().enumerate() {
        let is_repeated = ends.get(nth + 1) == Some(&end);
        if !is_repeated && !region.is_live_after(body, end) {
            continue;
        }
        let sites: rustc_hash::FxHashMap<_, _> = needs().map(|need| (need.site, need)).collect();
        let later = |inst| {
            if ends.binary_search(&inst).is_ok() {
                Some(Err(inst))
            } else {
                sites.get(&inst).map(Ok)
            }
        };
        let Some(later) =
            (if is_repeated { Some(Err(end)) } else { region.walk_from(body, end, later) })
        else {
            continue;
        };
        return Some(match later {
            Err(again) if again == end => {
                let how = if is_repeated { "by one instruction" } else { "by going round a loop" };
                problem(
                    body,
                    Code::DoubleConsume,
                    again,
                    format!("{name} is {ended} twice, {how}"),
                    value,
                )
            }
            Err(again) => {
                problem(body, Code::DoubleConsume, again, format!("{name} is {ended} twice"), value)
                    .with_related(body[end].tokens, format!("first {ended} here"))
            }
            Ok(need) if need.in_borrow => {
                let message =
                    format!("{name} is {ended} while {} still borrows it", body.quote(need.value));
                problem(body, Code::OutsideBorrow, end, message, value)
                    .with_related(body[need.site].tokens, "the borrow lasts until here")
            }
            Ok(need) if is_scope => {
                let message = format!(
                    "{} is used outside the borrow scope of {name}",
                    body.quote(need.value)
                );
                problem(body, Code::OutsideBorrow, need.site, message, value)
                    .with_related(body[end].tokens, earlier)
            }
            Ok(need) => problem(
                body,
                Code::UseAfterConsume,
                need.site,
                format!("{name} is used after it is consumed"),
                value,
            )
            .with_related(body[end].tokens, earlier),
        });
    }

    let ending: rustc_hash::FxHashSet<_> = ends.iter().map(|&end| body[end].block).collect();
    let (block, to) =
        region.blocks().into_iter().filter(|(block, _)| !ending.contains(block)).find_map(
            |(block, _)| match is_exit(body, block) {
                true => Some((block, None)),
                false => body
                    .successors(block)
                    .find(|&to| !region.is_live_in(to) && context.leaves[to])
                    .map(|to| (block, Some(to))),
            },
        )?;
    let what = if is_scope { format!("the borrow scope of {name}") } else { name };
    let (message, path) = match to.filter(|_| !ends.is_empty()) {
        Some(to) => (
            format!("{what} is not {ended} on every path"),
            format!("not on the path through {}", body.quote_block(to)),
        ),
        None => (format!("{what} is never {ended}"), "still alive here".into()),
    };
    let mut leak = Problem::new(Code::Leak, body.definition_tokens(value), message)
        .with_related(body[body.terminator(block)].tokens, path);
    leak.related.extend(ends.first().map(|&end| (body[end].tokens, earlier.into())));
    leak.instruction = def.map(|def| body[def].tokens);
    Some(leak)
}
