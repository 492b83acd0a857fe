//! Why an allocation, a copy or a retain remains.

use irdb_analysis::costs::{Site, SiteKind, defeated_uniqueness_test, nearby_uses};
use irdb_analysis::ownership::copies::Obstacle;
use irdb_ir::{InstId, Op};

use super::{Reason, ReasonKind, escape, storage, uniqueness};
use crate::{Function, Value, queries};

pub(crate) fn cost(function: Function<'_>, site: &Site) -> Reason {
    if !function.cfg().is_reachable(function.body()[site.inst].block) {
        return Reason::new(ReasonKind::NeverRuns);
    }
    match site.kind {
        SiteKind::Heap if function.body().allocation_note(site.inst).is_some() => {
            let cause = site.subject.map(|_| allocation(function, site));
            Reason::at(ReasonKind::Described, function, Some(site.inst)).because(cause)
        }
        SiteKind::Stack | SiteKind::Heap => allocation(function, site),
        SiteKind::Copy => memory_copy(function, site),
        SiteKind::Retain => retain(function, site),
    }
}

/// The nearest instruction that uses the site's subject and is of the wanted kind.
fn nearest_use(
    function: Function<'_>,
    site: &Site,
    is_wanted: impl Fn(InstId) -> bool,
) -> Option<InstId> {
    let uses = queries::def_use(function.db, function.input);
    nearby_uses(function.body(), uses, site.subject?).into_iter().find(|&inst| is_wanted(inst))
}

fn allocation(function: Function<'_>, site: &Site) -> Reason {
    let Some(value) = site.subject.map(|id| Value::new(function, id)) else {
        return Reason::new(ReasonKind::RemovableObject);
    };
    let reason = match value.object_id().map(|object| storage(function, object)) {
        Some(Some(obstacle)) => obstacle,
        Some(None) => return Reason::new(ReasonKind::RemovableObject),
        None => Reason::new(ReasonKind::ClosureContext).because(escape(value)),
    };
    let body = function.body();
    match nearest_use(function, site, |inst| matches!(body[inst].op, Op::Closure { .. })) {
        Some(closure) => {
            Reason::at(ReasonKind::Captured, function, Some(closure)).because([reason])
        }
        None => reason,
    }
}

fn memory_copy(function: Function<'_>, site: &Site) -> Reason {
    let body = function.body();
    if !matches!(body[site.inst].op, Op::Copy(_)) {
        return Reason::new(ReasonKind::PassedByValue);
    }
    let mut has_local_end = false;
    let mut causes = Vec::new();
    for (kind, nth) in [(ReasonKind::SourceStays, 1), (ReasonKind::DestinationStays, 0)] {
        let Some(object) = Value::new(function, body.operand(site.inst, nth)).object() else {
            continue;
        };
        has_local_end = true;
        if let Some(obstacle) = object.sroa_obstacle() {
            causes.push(
                Reason { object: Some(object.key()), ..Reason::new(kind) }.because([obstacle]),
            );
        }
    }
    if !has_local_end {
        Reason::new(ReasonKind::OutsideMemory)
    } else if causes.is_empty() {
        Reason::new(ReasonKind::RemovableCopy)
    } else {
        Reason::new(ReasonKind::EndsStay).because(causes)
    }
}

fn retain(function: Function<'_>, site: &Site) -> Reason {
    let body = function.body();
    let cfg = function.cfg();
    let uses = queries::def_use(function.db, function.input);
    if let Some(reason) = uniqueness::defeated_through_parts(function, site) {
        return reason;
    }
    if let Some(test) = defeated_uniqueness_test(body, cfg, uses, site) {
        return Reason::at(ReasonKind::DefeatsUniqueness, function, Some(test));
    }
    let summary = function.ownership_summary();
    if let Some(summary) = summary
        && let Ok(nth) = summary.copies.binary_search_by_key(&site.inst, |&(copy, _)| copy)
    {
        return match summary.copies[nth].1 {
            Some(obstacle) => copy_obstacle(function, obstacle),
            None => Reason::new(ReasonKind::RemovableRetain),
        };
    }
    let takes_it = |inst: InstId| {
        matches!(body[inst].op, Op::Call(_) | Op::Store(_) | Op::Return | Op::Closure { .. })
            && cfg.precedes(body, site.inst, inst)
    };
    let kind = if summary.is_some() { ReasonKind::LoadedCopy } else { ReasonKind::NoOwnership };
    Reason::at(kind, function, nearest_use(function, site, takes_it))
}

pub(crate) fn copy_obstacle(function: Function<'_>, obstacle: Obstacle) -> Reason {
    let (kind, inst) = match obstacle {
        Obstacle::Unclear => (ReasonKind::UnclearOwnership, None),
        Obstacle::Consumed(inst) => (ReasonKind::OriginalBorrowed, Some(inst)),
        Obstacle::OriginalNeeded(inst) => (ReasonKind::OriginalNeeded, Some(inst)),
        Obstacle::BothConsumed(inst) => (ReasonKind::BothConsumed, Some(inst)),
        Obstacle::OutlivesOriginal(inst) => (ReasonKind::OutlivesOriginal, Some(inst)),
        Obstacle::NotHandedOver(inst) => (ReasonKind::NotHandedOver, Some(inst)),
        Obstacle::Barrier(inst) => (ReasonKind::DeinitBarrier, Some(inst)),
    };
    Reason::at(kind, function, inst)
}
