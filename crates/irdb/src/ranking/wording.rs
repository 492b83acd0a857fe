//! The reasons for the costs that are no single instruction's: calls that allocate, and frames.

use irdb_analysis::costs::SiteKind;
use irdb_costs::graph::Link;
use irdb_costs::places::with_places;
use irdb_costs::scope::is_toolchain;
use irdb_ir::Detail;
use irdb_store::Workers;

use super::ProgramCosts;
use super::charges::Charge;
use crate::Result;
use crate::calls::Route;
use crate::facts::{Cost, CostKind};
use crate::queries::{self, World};
use crate::view::View;

/// Such as "`push` is inlined here, and calls `grow`, which leads to `realloc` at list.c:95".
pub(super) fn call(
    world: &World,
    costs: &ProgramCosts,
    link: Link,
    charge: &Charge,
) -> Result<String> {
    let graph = costs.graph();
    let (file, _) = world.store.function(graph.functions[graph.edges[link].caller])?;
    let short_name = |name: &str| file.dialect().library().short_name(name);
    let callee = short_name(&graph.readable(&world.store, graph.edges[link].callee)?);
    let inlined = charge.charged.and_then(|nth| charge.frames[..nth].last()?.function.as_ref());
    let mut why = match inlined {
        Some(name) => format!("`{}` is inlined here, and calls ", short_name(name)),
        None => "it calls ".into(),
    };
    why += &match graph.edges[link].route {
        Route::Direct => format!("`{callee}`"),
        Route::Pointer => format!("`{callee}` through a pointer"),
        Route::Callback => format!("a library that calls `{callee}`"),
    };
    let chain = costs.heap.chain(graph, link);
    let Some(&last) = chain.links.last().filter(|&&last| last != link) else {
        let what = if costs.followed == CostKind::Panic { "panics" } else { "allocates" };
        return Ok(format!("{why}, which {what}"));
    };
    let allocator = short_name(&graph.readable(&world.store, graph.edges[last].callee)?);
    why += &match allocator.as_str() {
        "" => ", which leads to an allocation".into(),
        name => format!(", which leads to `{name}`"),
    };

    let alone = Workers { is_parallel: false, is_cancelled: &|| false };
    let holder = [graph.edges[last].caller];
    let places = with_places(&world.store, graph, &holder, Detail::Lines, alone, |places| {
        Ok(places.spots(&graph.call(last).statement).into_iter().rfind(|spot| spot.line > 0))
    })?;
    // A line inside the standard library would tell the reader nothing.
    if let Some(spot) = places.into_iter().flatten().next()
        && !is_toolchain(&spot.file.path())
    {
        let file = spot.file.name.rsplit(['/', '\\']).next().unwrap_or_default();
        why += &format!(" at {file}:{}", spot.line);
    }
    Ok(why)
}

/// Such as "it has 3 stack slots, and the largest is `buffer`, of 4096 bytes".
pub(super) fn frame(view: &View<'_>) -> String {
    let sites = queries::costs(view.db, view.function);
    let slots: Vec<_> = sites.iter().filter(|site| site.kind == SiteKind::Stack).collect();
    let Some(largest) = slots.iter().rev().max_by_key(|site| site.bytes) else {
        return "it has no stack slots".into();
    };
    let mut why = match slots.len() {
        1 => "its one stack slot is ".into(),
        count => format!("it has {count} stack slots, and the largest is "),
    };
    let Cost { source, object, .. } = Cost::of(view, largest);
    let source = source.unwrap_or_default();
    why += &match (source.variable, source.frame, object) {
        (Some(variable), ..) => format!("`{variable}`"),
        (None, Some(frame), _) => format!("a temporary on line {}", frame.line),
        (None, None, object) => format!("`%{}`", object.unwrap_or_default()),
    };
    if let Some(bytes) = largest.bytes {
        why += &format!(", of {bytes} bytes");
    }
    why
}
