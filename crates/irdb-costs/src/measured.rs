//! Runs as a profile counted them.
//!
//! The instances of a generic function have one name and the same lines, so a profile cannot tell
//! them apart. They share each count by how often they are called, which in turn depends on how
//! their callers shared theirs. A few rounds settle that.

use irdb_analysis::calls::Route;
use irdb_analysis::digest::Target;
use irdb_ir::{Detail, Table};
use irdb_store::{Error, Result, Store, Workers};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{Callee, Graph, Link, Vertex, frequency};
use crate::heap::Heap;
use crate::lines::{FunctionLines, LineKey, Lines, line_of};
use crate::matching::{Candidate, Matched, Matches, match_calls};
use crate::places::{Places, with_places};
use crate::profile::{Contents, Profile};
use crate::routines::{Routine, Routines};
use crate::scope::is_toolchain;

const ROUNDS: usize = 8;
/// A weight that matters only where all others are as small.
const LEAST: f64 = 1e-9;
/// A profile is refused if the IR cannot place more than this part of its allocations.
const MAX_MISPLACED: f64 = 0.01;

pub struct Measured {
    pub entries: Table<Vertex, f64>,
    pub calls: Table<Link, f64>,
    /// The allocations for each call of a function without IR. It is one where the profile shows none.
    pub leaf_rates: Table<Link, f64>,
}

pub fn measure(
    store: &Store,
    graph: &Graph,
    heap: &Heap,
    profile: &Profile,
    workers: Workers<'_>,
) -> Result<Measured> {
    let profile = &*profile.0;
    let (routines, mut routine_of) = find_routines(store, graph, profile, workers)?;
    find_renamed(store, graph, profile, &routines, &mut routine_of, workers)?;
    let ran = |function| routine_of.get(&Callee::Defined(function)).copied();
    if !graph.functions.ids().any(|function| ran(function).is_some()) {
        let message = format!("{}: no function of this profile is defined in the IR", profile.name);
        return Err(Error::Unsupported(message));
    }

    // A function that the profile lacks may have been inlined only in the build that was profiled.
    let may_allocate = |link| heap.distance(link).is_some();
    let mut functions: Vec<_> = graph.functions.ids().collect();
    functions.retain(|&it| ran(it).is_some() || graph.outgoing[it].iter().any(may_allocate));
    let lists = with_places(store, graph, &functions, Detail::Lines, workers, |places| {
        let caller = ran(places.function);
        let dialect = store.file(graph.functions[places.function].file)?.dialect();
        let mut candidates = Vec::new();
        for link in graph.outgoing[places.function].iter() {
            let edge = &graph.edges[link];
            let callee = routine_of.get(&edge.callee).copied();
            let may_be_alias = matches!(edge.callee, Callee::Outside(_)) && may_allocate(link);
            if (callee.is_some() || may_be_alias) && edge.route != Route::Callback {
                let mut candidate = Candidate::new(graph, link, caller, callee, places);
                if caller.is_some() && may_allocate(link) {
                    candidate.look_around(graph, dialect, places);
                }
                candidates.push(candidate);
            }
        }
        Ok((candidates, (caller, function_lines(graph, &routine_of, places))))
    })?;
    let (candidates, lines): (Vec<_>, Vec<_>) = lists.into_iter().unzip();
    let candidates: Vec<_> = candidates.into_iter().flatten().collect();
    let lines = Lines::new(profile, &routines, lines.into_iter());
    let Matches { matched, misplaced } = match_calls(&lines, &routines, &candidates);
    check_same_build(profile, &routines, &misplaced)?;

    let mut entries = Table::filled(graph.functions.len(), 1.0);
    let mut calls = Table::default();
    for _ in 0..ROUNDS {
        calls = share_calls(graph, &matched, &entries);
        limit_callbacks(graph, &routines, &routine_of, &mut calls);
        entries = share_entries(graph, &routines, &ran, &calls);
    }
    let leaf_rates = leaf_rates(graph, &routines, &routine_of, &matched);
    Ok(Measured { entries, calls, leaf_rates })
}

fn function_lines(
    graph: &Graph,
    routine_of: &FxHashMap<Callee, Routine>,
    places: &mut Places<'_>,
) -> FunctionLines {
    let all = places.all_spots().iter().map(LineKey::of).collect();
    let mut open_calls = Vec::new();
    let is_unnamed = |link: &Link| {
        let callee = graph.edges[*link].callee;
        matches!(callee, Callee::Outside(_)) && !routine_of.contains_key(&callee)
    };
    let unnamed = graph.outgoing[places.function].iter().filter(is_unnamed);
    let calls = graph.digest(places.function).calls.iter();
    let indirect = calls.filter(|call| !matches!(call.target, Target::Named(_)));
    for call in indirect.chain(unnamed.map(|link| graph.call(link))) {
        open_calls.push(places.spots(&call.statement).first().map_or(LineKey::NONE, LineKey::of));
    }
    FunctionLines { all, open_calls }
}

fn check_same_build(
    profile: &Contents,
    routines: &Routines,
    misplaced: &[(usize, f64)],
) -> Result<()> {
    let sum: f64 = misplaced.iter().map(|(_, allocations)| allocations).sum();
    match misplaced.iter().max_by(|one, other| one.1.total_cmp(&other.1)) {
        Some(&(record, _)) if sum > MAX_MISPLACED * routines.allocations => {
            let function = &profile.functions[profile.records[record].function as usize];
            Err(Error::Unsupported(format!(
                "{}: this profile is of another build than the IR, or of one without debug \
                 information: {:.0} of its allocations have no place in the IR, as in `{}`; \
                 `--run` profiles the right binary of a Cargo project",
                profile.name,
                sum.min(routines.allocations),
                irdb_store::plain(function),
            )))
        }
        _ => Ok(()),
    }
}

fn leaf_rates(
    graph: &Graph,
    routines: &Routines,
    routine_of: &FxHashMap<Callee, Routine>,
    matched: &[Matched],
) -> Table<Link, f64> {
    let mut rates = Table::<Link, f64>::default();
    for edge in graph.edges.values() {
        rates.push(routine_of.get(&edge.callee).map_or(0.0, |&it| routines.rates[it]));
    }
    for Matched { count, allocations, links } in matched.iter().filter(|it| it.count > 0.0) {
        for &link in links {
            rates[link] = allocations / count;
        }
    }
    for (link, edge) in graph.edges.iter() {
        let is_outside = matches!(edge.callee, Callee::Outside(_));
        if !is_outside || rates[link] == 0.0 || graph.call(link).own.is_some() {
            rates[link] = 1.0;
        }
    }
    rates
}

/// Adds the functions that the profile has under another of their names, by the line that they start on.
fn find_renamed(
    store: &Store,
    graph: &Graph,
    profile: &Contents,
    routines: &Routines,
    routine_of: &mut FxHashMap<Callee, Routine>,
    workers: Workers<'_>,
) -> Result<()> {
    let mut seen: FxHashSet<_> = routine_of.values().copied().collect();
    // `None` where several start on one line.
    let mut starts = FxHashMap::<LineKey, Option<Routine>>::default();
    for record in &profile.records {
        let routine = routines.of(record.function);
        if seen.insert(routine) && record.line > 0 {
            let start = starts.entry(line_of(profile, record));
            start.and_modify(|only| *only = None).or_insert(Some(routine));
        }
    }
    let mut unnamed: Vec<_> = graph.functions.ids().collect();
    unnamed.retain(|&function| !routine_of.contains_key(&Callee::Defined(function)));
    let found = with_places(store, graph, &unnamed, Detail::Lines, workers, |places| {
        let function = Callee::Defined(places.function);
        let Some(home) = places.home() else { return Ok(None) };
        // Rust's precompiled library has its own instances of generic functions, on the same lines.
        // Only the new mangling gives the IR's instances a name each.
        if is_toolchain(&home.file.path()) && !graph.symbol(store, function)?.starts_with("_R") {
            return Ok(None);
        }
        Ok(starts.get(&LineKey::of(&home)).copied().flatten().map(|routine| (function, routine)))
    })?;
    routine_of.extend(found.into_iter().flatten());
    Ok(())
}

fn find_routines(
    store: &Store,
    graph: &Graph,
    profile: &Contents,
    workers: Workers<'_>,
) -> Result<(Routines, FxHashMap<Callee, Routine>)> {
    let callees = graph.callees();
    let names = workers.map(&callees, |&callee| graph.readable(store, callee))?;
    let routines = Routines::new(profile, names.iter().map(String::as_str));
    let mut routine_of = FxHashMap::default();
    for (callee, readable) in callees.into_iter().zip(&names) {
        if let Some(routine) = routines.find(graph.symbol(store, callee)?, readable) {
            routine_of.insert(callee, routine);
        }
    }
    Ok((routines, routine_of))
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
    for Matched { count, links, .. } in matches {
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
        if ran(function).is_none_or(|routine| routines.entries[routine] == 0.0) {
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
