//! `show effects`, as text.

use std::ops::Range;

use irdb::facts::{Outcome, PointerEffects};
use irdb_driver::table::Row;

pub fn rows(outcomes: &Option<Vec<Outcome>>) -> Vec<Row> {
    let Some(outcomes) = outcomes else { return vec![vec!["not known".into()]] };
    let mut rows = Vec::new();
    for outcome in outcomes {
        let newly = if outcome.allocates { ", newly allocated" } else { "" };
        let mut heading = format!("returns {}{newly}", outcome.returns);
        if outcome.pointers.is_empty() {
            rows.push(vec![heading.clone()]);
        }
        for pointer in &outcome.pointers {
            let name = match pointer.field {
                Some(offset) => format!("the pointer at byte {offset} of %{}", pointer.param),
                None => format!("%{}", pointer.param),
            };
            rows.push(vec![std::mem::take(&mut heading), name, effects(pointer).join("; ")]);
        }
    }
    if outcomes.iter().any(|outcome| outcome.may_allocate) {
        rows.push(vec!["may allocate".into()]);
    }
    rows
}

fn effects(pointer: &PointerEffects) -> Vec<String> {
    let mut effects = Vec::new();
    let byte_lists =
        [("reads", &pointer.reads), ("writes", &pointer.writes), ("may write", &pointer.may_write)];
    for (verb, ranges) in byte_lists {
        if !ranges.is_empty() {
            let spell = |range: &Range<i32>| format!("{}..{}", range.start, range.end);
            effects.push(format!("{verb} {}", Vec::from_iter(ranges.iter().map(spell)).join(", ")));
        }
    }
    for offset in &pointer.allocates_into {
        effects.push(format!("allocates into byte {offset}"));
    }
    let flags = [
        ("may write anywhere in it", pointer.may_write_elsewhere),
        ("may keep it", pointer.keeps),
        ("frees it", pointer.frees),
        ("returns it", pointer.returned),
    ];
    for (effect, holds) in flags {
        if holds {
            effects.push(effect.into());
        }
    }
    effects
}
