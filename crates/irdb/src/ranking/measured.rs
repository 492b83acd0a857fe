//! Runs as a profile counted them.
//!
//! The instances of a generic function have one name and the same lines, so a profile cannot tell
//! them apart. They share each count by how often they are called, which in turn depends on how
//! their callers shared theirs. A few rounds settle that.

use irdb_ir::{Detail, Table};
use rustc_hash::FxHashMap;

use super::heap::Heap;
use super::matching::{Candidate, Matched, match_calls};
use super::places::with_places;
use super::profile::Profile;
use super::routines::{Routine, Routines};
use super::runs::frequency;
use crate::program::heap::{Callee, Graph, Link, Route, Vertex, Workers};
use crate::queries::World;
use crate::{Error, Result};

const ROUNDS: usize = 8;
/// A weight that matters only where all others are as small.
const LEAST: f64 = 1e-9;

pub(super) struct Measured {
    pub entries: Table<Vertex, f64>,
    pub calls: Table<Link, f64>,
    /// The allocations for each call of a function without IR, where the profile shows any.
    pub leaf_rates: FxHashMap<Callee, f64>,
}

pub(super) fn measure(
    world: &World,
    graph: &Graph,
    heap: &Heap,
    profile: &Profile,
    workers: Workers<'_>,
) -> Result<Measured> {
    let profile = &*profile.0;
    let routines = Routines::new(profile);
    let routine_of = find_routines(world, graph, &routines, workers)?;
    let ran = |function| routine_of.get(&Callee::Defined(function)).copied();
    if !graph.functions.ids().any(|function| ran(function).is_some()) {
        let message = format!("{}: no function of this profile is defined in the IR", profile.name);
        return Err(Error::Unsupported(message));
    }

    // A function that the profile lacks may have been inlined only in the build that was profiled.
    let may_allocate = |link| heap.distance(link).is_some();
    let mut functions: Vec<_> = graph.functions.ids().collect();
    functions.retain(|&it| ran(it).is_some() || graph.outgoing[it].iter().any(may_allocate));
    let lists = with_places(world, graph, &functions, Detail::Lines, workers, |places| {
        let caller = ran(places.function);
        let dialect = world.store.file(graph.functions[places.function].file)?.dialect();
        let mut candidates = Vec::new();
        for link in graph.outgoing[places.function].iter() {
            let edge = &graph.edges[link];
            if let Some(&callee) = routine_of.get(&edge.callee)
                && edge.route != Route::Callback
            {
                let mut candidate = Candidate::new(graph, link, caller, callee, places);
                if caller.is_some() && may_allocate(link) {
                    candidate.look_around(graph, dialect, places);
                }
                candidates.push(candidate);
            }
        }
        Ok(candidates)
    })?;
    let candidates: Vec<_> = lists.into_iter().flatten().collect();
    let matches = match_calls(profile, &routines, &candidates);

    let mut entries = Table::filled(graph.functions.len(), 1.0);
    let mut calls = Table::default();
    for _ in 0..ROUNDS {
        calls = share_calls(graph, &matches, &entries);
        limit_callbacks(graph, &routines, &routine_of, &mut calls);
        entries = share_entries(graph, &routines, &ran, &calls);
    }
    let rates = routines.allocation_rates(profile);
    let mut leaf_rates = FxHashMap::default();
    for (&callee, &routine) in &routine_of {
        if matches!(callee, Callee::Outside(_)) && rates[routine] > 0.0 {
            leaf_rates.insert(callee, rates[routine]);
        }
    }
    Ok(Measured { entries, calls, leaf_rates })
}

fn find_routines(
    world: &World,
    graph: &Graph,
    routines: &Routines,
    workers: Workers<'_>,
) -> Result<FxHashMap<Callee, Routine>> {
    let found = workers.map(&graph.callees(), |&callee| {
        let readable = graph.readable(&world.store, callee)?;
        let routine = routines.find(graph.symbol(&world.store, callee)?, &readable);
        Ok(routine.map(|routine| (callee, routine)))
    })?;
    Ok(found.into_iter().flatten().collect())
}

fn share_calls(
    graph: &Graph,
    matches: &[Matched],
    entries: &Table<Vertex, f64>,
) -> Table<Link, f64> {
    let weight = |link: Link| {
        entries[graph.edges[link].caller].max(LEAST) * frequency(graph, link).max(LEAST)
    };
    let mut calls = Table::<Link, f64>::filled(graph.edges.len(), 0.0);
    for Matched { count, links } in matches {
        let sum: f64 = links.iter().map(|&link| weight(link)).sum();
        for &link in links {
            calls[link] += noticeable(count * weight(link) / sum);
        }
    }
    // A function that a library calls back is taken to run once for each call of the library.
    for targets in graph.functions.ids().flat_map(|function| graph.calls_of(function)) {
        let Some(direct) = targets.first() else { continue };
        for link in targets.iter().filter(|&link| graph.edges[link].route == Route::Callback) {
            calls[link] = calls[direct] * f64::from(graph.edges[link].share);
        }
    }
    calls
}

/// The calls back to a function are only guessed, so together they get no more than it was called.
fn limit_callbacks(
    graph: &Graph,
    routines: &Routines,
    routine_of: &FxHashMap<Callee, Routine>,
    calls: &mut Table<Link, f64>,
) {
    let callbacks = || graph.edges.iter().filter(|(_, edge)| edge.route == Route::Callback);
    let mut guessed = vec![0.0; routines.entries.len()];
    for (link, edge) in callbacks() {
        if let Some(&routine) = routine_of.get(&edge.callee) {
            guessed[routine] += calls[link];
        }
    }
    for (link, edge) in callbacks() {
        match routine_of.get(&edge.callee) {
            Some(&routine) if guessed[routine] > routines.entries[routine] => {
                calls[link] *= routines.entries[routine] / guessed[routine];
            }
            Some(_) => {}
            None => calls[link] = 0.0,
        }
    }
}

fn share_entries(
    graph: &Graph,
    routines: &Routines,
    ran: &dyn Fn(Vertex) -> Option<Routine>,
    calls: &Table<Link, f64>,
) -> Table<Vertex, f64> {
    let weight = |function: Vertex| {
        graph.incoming[function].iter().map(|&link| calls[link]).sum::<f64>().max(LEAST)
    };
    let mut sums = vec![0.0; routines.entries.len()];
    for function in graph.functions.ids() {
        if let Some(routine) = ran(function) {
            sums[routine] += weight(function);
        }
    }
    let mut entries = Table::<Vertex, f64>::filled(graph.functions.len(), 0.0);
    for function in graph.functions.ids() {
        if let Some(routine) = ran(function) {
            entries[function] =
                noticeable(routines.entries[routine] * weight(function) / sums[routine]);
        }
        // The profile counts no calls of its first function, or of one that was inlined.
        if entries[function] == 0.0 {
            let made = graph.outgoing[function].iter();
            let implied = made.map(|link| calls[link] / frequency(graph, link).max(1.0));
            entries[function] = implied.fold(0.0, f64::max);
        }
    }
    entries
}

/// Drops what only [`LEAST`] gave.
fn noticeable(count: f64) -> f64 {
    if count < 1e-3 { 0.0 } else { count }
}
