//! Deep chains through a cycle of calls, with no function twice.
//!
//! The deepest such chain is a longest simple path, which is NP-hard to find. So a greedy forest
//! gives every member a chain, and a short search from each member tries to better it. The search is
//! exhaustive in a small cycle. Either way, the chain is one that the calls really form.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How many calls the search from one member may look at.
const SEARCH_STEPS: usize = 512;
/// How many calls a route that it finds may have. Unlike the forest's chains, routes share no room.
const MAX_ROUTE: usize = 16;

/// A function in a strongly connected component.
pub(super) struct Member {
    pub bytes: u64,
    /// The depth of its deepest call out of the component.
    pub below: u64,
    pub hops: Vec<Hop>,
}

/// A call of another member.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Hop {
    pub to: usize,
    /// The bytes that it copies to the stack as arguments.
    pub copied: u64,
}

/// Each member once, with the call that its chain goes on by, or `None` if it leaves the component.
///
/// The member with the deepest chain so far is settled next, and offers that chain to its callers.
/// A call always leads to a member that was settled earlier, so no chain has a function twice.
pub(super) fn spanning_forest(members: &[Member]) -> Vec<(usize, Option<Hop>)> {
    let mut callers = vec![Vec::new(); members.len()];
    let mut offers = BinaryHeap::new();
    for (nth, member) in members.iter().enumerate() {
        offers.push((member.bytes.saturating_add(member.below), Reverse(nth), Reverse(None)));
        for &hop in &member.hops {
            callers[hop.to].push((nth, hop));
        }
    }
    let mut is_settled = vec![false; members.len()];
    let mut forest = Vec::new();
    while let Some((depth, Reverse(nth), Reverse(hop))) = offers.pop() {
        if std::mem::replace(&mut is_settled[nth], true) {
            continue;
        }
        forest.push((nth, hop));
        for &(caller, hop) in &callers[nth] {
            let offer = depth.saturating_add(hop.copied).saturating_add(members[caller].bytes);
            offers.push((offer, Reverse(caller), Reverse(Some(hop))));
        }
    }
    forest
}

/// A member on the path of the search.
struct Visit {
    hop: Hop,
    /// The bytes of the path up to and with it.
    depth: u64,
    /// How many of its calls have been tried.
    tried: usize,
}

/// The calls of a chain from `start` that is deeper than `to_beat`, up to where it leaves the component.
pub(super) fn deeper_route(members: &[Member], start: usize, mut to_beat: u64) -> Option<Vec<Hop>> {
    let entry = Hop { to: start, copied: 0 };
    let mut path = vec![Visit { hop: entry, depth: members[start].bytes, tried: 0 }];
    let mut best = None;
    for _ in 0..SEARCH_STEPS {
        let Some(last) = path.last_mut() else { break };
        let Some(&hop) = members[last.hop.to].hops.get(last.tried) else {
            path.pop();
            continue;
        };
        last.tried += 1;
        let callee = &members[hop.to];
        let depth = last.depth.saturating_add(hop.copied).saturating_add(callee.bytes);
        if path.iter().any(|visit| visit.hop.to == hop.to) {
            continue;
        }
        path.push(Visit { hop, depth, tried: 0 });
        if depth.saturating_add(callee.below) > to_beat {
            to_beat = depth.saturating_add(callee.below);
            best = Some(path[1..].iter().map(|visit| visit.hop).collect());
        }
        if path.len() > MAX_ROUTE {
            path.pop();
        }
    }
    best
}
