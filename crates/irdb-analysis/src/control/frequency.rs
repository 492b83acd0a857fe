//! Block frequencies: one unit of mass flows through each loop, from the innermost outwards.
//!
//! A solved loop stands in for its blocks in the loop around it, with the share of mass that each
//! exit takes and the number of trips that it makes.
//!
//! ```text
//! entry → body, body → body (0.9), body → end (0.1)
//! Of one unit at the header 0.1 leaves, so the loop makes 10 trips, and all of its mass goes to end.
//! ```

use irdb_ir::{BlockId, Body, Id, Lists, Table, cancellation};

use super::probability::LEAST;
use super::{Cfg, LoopId, Loops, Probabilities};

/// Runs of each block for each call; 0 for an unreachable one.
pub type Frequencies = Table<BlockId, f64>;

/// What LLVM assumes of a loop that is never left.
const ENDLESS_TRIPS: f64 = 4096.0;

/// Cycles with several entries are swept until their mass has drained, or this many times.
const MAX_SWEEPS: usize = 512;

#[derive(Clone, Default)]
struct Solved {
    trips: f64,
    /// The mass that enters it, for each trip of the loop around it.
    entries: f64,
    exits: Vec<(BlockId, f64)>,
}

pub fn frequencies(
    body: &Body,
    cfg: &Cfg,
    loops: &Loops,
    probabilities: &Probabilities,
) -> Frequencies {
    let whole = LoopId::at(loops.loops.len());
    // A header is listed in its own loop, and in the one around it, where it stands for its loop.
    let listings = cfg.order.iter().flat_map(|&block| {
        let headed =
            loops.innermost[block].map(|id| &loops.loops[id]).filter(|inner| inner.header == block);
        let around = headed.map(|inner| (inner.parent.unwrap_or(whole), block));
        around.into_iter().chain([(loops.innermost[block].unwrap_or(whole), block)])
    });
    let members = Lists::group(whole.index() + 1, listings);
    let mut solved: Table<LoopId, Solved> = Table::filled(whole.index() + 1, Solved::default());
    let mut mass: Frequencies = Table::filled(body.blocks.len(), 0.0);
    let mut waiting = mass.clone();
    for level in solved.ids() {
        let Some(&header) = members[level].first() else { continue };
        let mut exits = Vec::new();
        let mut lost = 0.0;
        waiting[header] = 1.0;
        for _ in 0..MAX_SWEEPS {
            for &block in &members[level] {
                cancellation::poll();
                let arrived = std::mem::take(&mut waiting[block]);
                if arrived == 0.0 {
                    continue;
                }
                // What goes back to the header is the next trip's, and is left out.
                let mut send = |to: BlockId, share: f64| {
                    if level != whole && !loops.contains(level, to) {
                        exits.push((to, arrived * share));
                    } else if level == whole || to != header {
                        waiting[to] += arrived * share;
                    }
                };
                if let Some(inner) = loops.innermost[block].filter(|&inner| inner != level) {
                    solved[inner].entries += arrived;
                    for &(to, share) in &solved[inner].exits {
                        send(to, share);
                    }
                    lost += if solved[inner].exits.is_empty() { arrived } else { 0.0 };
                } else {
                    mass[block] += arrived;
                    for edge in body[block].edges.iter() {
                        send(body.edges[edge].target, probabilities.edges[edge].max(LEAST));
                    }
                }
            }
            if members[level].iter().map(|&block| waiting[block]).sum::<f64>() < 1e-6 {
                break;
            }
        }
        for &block in &members[level] {
            waiting[block] = 0.0;
        }
        exits.sort_by_key(|&(to, _)| to);
        let leaving: f64 = exits.iter().map(|(_, mass)| mass).sum();
        let share = |same: &[(BlockId, f64)]| {
            (same[0].0, same.iter().map(|(_, mass)| mass).sum::<f64>() / leaving)
        };
        solved[level].exits = exits
            .chunk_by(|a, b| a.0 == b.0)
            .map(share)
            .filter(|(_, share)| share.is_finite())
            .collect();
        solved[level].trips =
            if leaving + lost > 0.0 { (leaving + lost).recip() } else { ENDLESS_TRIPS };
    }

    let mut scale: Table<LoopId, f64> = Table::filled(whole.index() + 1, 1.0);
    for (id, inner) in loops.loops.iter().rev() {
        scale[id] = (scale[inner.parent.unwrap_or(whole)] * solved[id].entries * solved[id].trips)
            .min(1e300);
    }
    for &block in &cfg.order {
        mass[block] *= scale[loops.innermost[block].unwrap_or(whole)];
    }
    mass
}
