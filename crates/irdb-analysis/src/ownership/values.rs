//! Checks that each owned value is consumed, and each borrow scope ended, once on every path and after all its uses.

use irdb_ir::{BlockId, Code, InstId, Problem, ValueId, ValueKind, cancellation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::extent::{Extent, Need};
use super::lifetime::{LiveBlock, LiveRange};
use super::region_chains::Route;
use super::{Context, defining_block, is_exit};

enum Fault {
    /// A guaranteed value is consumed here.
    ConsumedBorrow(InstId),
    /// The two are the same for an end in a loop.
    EndedTwice {
        first: InstId,
        again: InstId,
    },
    EndedTwiceAtOnce(InstId),
    UsedLate {
        end: InstId,
        need: Need,
    },
    /// It is alive at the end of `block`, and then the function ends or goes on without it.
    Leaked {
        block: BlockId,
        next: Option<BlockId>,
        some_end: Option<InstId>,
    },
}

pub(super) fn check(context: &Context<'_>, problems: &mut Vec<Problem>) {
    let body = context.body;
    // One late use can be outside a scope and outside its owner too. The later value is the inner one.
    let mut late_uses = FxHashMap::default();
    let mut faults = Vec::new();
    let mut closed_scopes = FxHashSet::default();
    // Inner scopes come later in the text, so they are checked first.
    for (value, _) in body.values.iter().rev() {
        cancellation::poll();
        if body.is_local(value) && context.cfg.is_reachable(defining_block(body, value)) {
            faults.extend(find_fault(context, value, &mut closed_scopes).map(|it| (value, it)));
        }
    }
    for (value, fault) in faults.into_iter().rev() {
        let problem = describe(context, value, &fault);
        let mut nth = problems.len();
        if let Fault::UsedLate { need, .. } = fault {
            nth = *late_uses.entry((need.site, need.value)).or_insert(nth);
        }
        match problems.get_mut(nth) {
            Some(outer) => *outer = problem,
            None => problems.push(problem),
        }
    }
}

fn find_fault(
    context: &Context<'_>,
    value: ValueId,
    closed_scopes: &mut FxHashSet<ValueId>,
) -> Option<Fault> {
    let body = context.body;
    let ownership = body[value].ownership;
    if ownership.is_certainly(ValueKind::Guaranteed) {
        for usage in &context.uses[value] {
            if body[usage.operand].role.consumes() && context.is_reachable(usage.site(body)) {
                return Some(Fault::ConsumedBorrow(usage.site(body)));
            }
        }
    }
    if !ownership.is_certainly(ValueKind::Owned) && !ownership.opens_scope {
        return None;
    }
    let home = defining_block(body, value);
    let extent = context.extent_around(value, closed_scopes);
    if find_fault_in_extent(context, home, &extent).is_some() {
        // The message names the use itself, and not the end of a scope around it.
        return find_fault_in_extent(context, home, &context.extent(value));
    }
    // A scope need not end on a path that never returns.
    let is_followed_by_end = |need: &Need| !context.is_dead_end(body[need.site].block);
    let is_plain = !extent.is_obscure && !extent.involves_phi;
    if ownership.opens_scope && is_plain && extent.needs.iter().all(is_followed_by_end) {
        closed_scopes.insert(value);
    }
    None
}

fn find_fault_in_extent(context: &Context<'_>, home: BlockId, extent: &Extent) -> Option<Fault> {
    let body = context.body;
    if extent.is_obscure || ends_last_in(context, home, extent) {
        return None;
    }
    let is_long = extent.ends.iter().any(|end| context.are_far_apart(home, body[end.site].block));
    if is_long && ends_once_on_every_path(context, home, extent) {
        debug_assert!(find_fault_in_range(context, home, extent).is_none());
        return None;
    }
    find_fault_in_range(context, home, extent)
}

/// What one block does with a value.
#[derive(Clone, Copy, Default)]
struct Visit {
    end: Option<InstId>,
    last_need: Option<InstId>,
}

/// A quick proof that there is no fault. It walks forwards, and jumps over what does not use the value.
fn ends_once_on_every_path(context: &Context<'_>, home: BlockId, extent: &Extent) -> bool {
    let body = context.body;
    let mut visits = FxHashMap::from_iter([(home, Visit::default())]);
    for need in certain_needs(extent) {
        let visit = visits.entry(body[need.site].block).or_default();
        visit.last_need = visit.last_need.max(Some(need.site));
    }
    for end in &extent.ends {
        let visit = visits.entry(body[end.site].block).or_default();
        if visit.end.replace(end.site).is_some() || visit.last_need > visit.end {
            return false;
        }
    }
    let route = Route::through(context, visits.keys().copied());
    let mut seen = FxHashSet::default();
    let mut pending = vec![(home, false)];
    while let Some((block, was_ended)) = pending.pop() {
        cancellation::poll();
        let visit = visits.get(&block);
        let is_ended = was_ended || visit.is_some_and(|visit| visit.end.is_some());
        if was_ended && visit.is_some() || !is_ended && is_exit(body, block) {
            return false;
        }
        for to in body.successors(block) {
            if to != home && context.cfg.dominators.dominates(home, to) {
                let arrival = (route.skip_from(to), is_ended);
                if seen.insert(arrival) {
                    pending.push(arrival);
                }
            } else if !is_ended && !context.is_dead_end(to) {
                return false;
            }
        }
    }
    true
}

fn find_fault_in_range(context: &Context<'_>, home: BlockId, extent: &Extent) -> Option<Fault> {
    let ends = extent.end_sites();
    let needs = certain_needs(extent).map(|need| need.site);
    let range = LiveRange::new(context, home, needs.chain(ends.iter().copied()));
    find_early_end(context, extent, &ends, &range).or_else(|| find_leak(context, &ends, &range))
}

fn certain_needs(extent: &Extent) -> impl Iterator<Item = &Need> {
    extent.needs.iter().filter(|need| need.is_certain)
}

/// The usual case: all is within one block, and the only end comes last.
fn ends_last_in(context: &Context<'_>, home: BlockId, extent: &Extent) -> bool {
    let body = context.body;
    let [end] = extent.ends[..] else { return false };
    body[end.site].block == home
        && certain_needs(extent).all(|need| body[need.site].block == home && need.site <= end.site)
}

/// An end after which another end or a use can run.
fn find_early_end(
    context: &Context<'_>,
    extent: &Extent,
    ends: &[InstId],
    range: &LiveRange,
) -> Option<Fault> {
    let body = context.body;
    let is_end = |inst: InstId| ends.binary_search(&inst).is_ok();
    for (nth, &end) in ends.iter().enumerate() {
        if ends.get(nth + 1) == Some(&end) {
            return Some(Fault::EndedTwiceAtOnce(end));
        }
        if !range.is_live_after(body, end) {
            continue;
        }
        let needs: FxHashMap<_, _> = certain_needs(extent).map(|&need| (need.site, need)).collect();
        match range.find_after(body, end, |inst| is_end(inst) || needs.contains_key(&inst)) {
            Some(again) if is_end(again) => return Some(Fault::EndedTwice { first: end, again }),
            Some(site) => return Some(Fault::UsedLate { end, need: needs[&site] }),
            None => {}
        }
    }
    None
}

/// A way out of the live range, other than into a dead end, that passes no end.
fn find_leak(context: &Context<'_>, ends: &[InstId], range: &LiveRange) -> Option<Fault> {
    let body = context.body;
    let ending: FxHashSet<_> = ends.iter().map(|&end| body[end].block).collect();
    for LiveBlock { block, .. } in range.blocks() {
        if ending.contains(&block) {
            continue;
        }
        let next =
            body.successors(block).find(|&to| !range.is_live_in(to) && !context.is_dead_end(to));
        if next.is_some() || is_exit(body, block) {
            return Some(Fault::Leaked { block, next, some_end: ends.first().copied() });
        }
    }
    None
}

fn describe(context: &Context<'_>, value: ValueId, fault: &Fault) -> Problem {
    let body = context.body;
    let (name, is_scope) = (body.quote(value), body[value].ownership.opens_scope);
    let ended = if is_scope { "ended" } else { "consumed" };
    let ends_here = if is_scope { "its scope ends here" } else { "consumed here" };
    let at = |code, inst: InstId, message: String| {
        Problem::new(code, body[inst].tokens, message)
            .in_instruction(body, inst)
            .with_related(body.definition_tokens(value), "defined here")
    };
    match *fault {
        Fault::ConsumedBorrow(site) => {
            at(Code::DoubleConsume, site, format!("this consumes {name}, which is only borrowed"))
        }
        Fault::EndedTwiceAtOnce(site) => {
            at(Code::DoubleConsume, site, format!("{name} is {ended} twice, by one instruction"))
        }
        Fault::EndedTwice { first, again } if first == again => at(
            Code::DoubleConsume,
            again,
            format!("{name} is {ended} twice, by going round a loop"),
        ),
        Fault::EndedTwice { first, again } => {
            at(Code::DoubleConsume, again, format!("{name} is {ended} twice"))
                .with_related(body[first].tokens, format!("first {ended} here"))
        }
        Fault::UsedLate { end, need } if need.in_borrow => {
            let message =
                format!("{name} is {ended} while {} still borrows it", body.quote(need.value));
            at(Code::OutsideBorrow, end, message)
                .with_related(body[need.site].tokens, "the borrow lasts until here")
        }
        Fault::UsedLate { end, need } if is_scope => {
            let message =
                format!("{} is used outside the borrow scope of {name}", body.quote(need.value));
            at(Code::OutsideBorrow, need.site, message).with_related(body[end].tokens, ends_here)
        }
        Fault::UsedLate { end, need } => {
            at(Code::UseAfterConsume, need.site, format!("{name} is used after it is consumed"))
                .with_related(body[end].tokens, ends_here)
        }
        Fault::Leaked { block, next, some_end } => {
            let what = if is_scope { format!("the borrow scope of {name}") } else { name };
            let (message, path) = match (next, some_end) {
                (Some(next), Some(_)) => (
                    format!("{what} is not {ended} on every path"),
                    format!("not on the path through {}", body.quote_block(next)),
                ),
                _ => (format!("{what} is never {ended}"), "still alive here".into()),
            };
            let mut leak = Problem::new(Code::Leak, body.definition_tokens(value), message)
                .with_related(body[body.terminator(block)].tokens, path);
            leak.related.extend(some_end.map(|end| (body[end].tokens, ends_here.into())));
            leak.instruction = body.defining_inst(value).map(|def| body[def].tokens);
            leak
        }
    }
}
