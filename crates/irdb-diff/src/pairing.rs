//! Finds each site's counterpart in the other build.
//!
//! Line numbers move, so sites are compared within a *group*: those of one kind in one source
//! function. A group whose sites have the same shapes in the same order is settled at once, which
//! is nearly all of them. In the others, the likest sites are paired first, going by their shapes
//! and by the [outlines](super::outline) of the lines around them:
//!
//! ```text
//!     old                           new
//!                                   7  let name = user.clone();     left over, so added
//!     7  let key = id.clone();      8  let key = id.clone();        same variable, same lines below
//!     8  send(key);                 9  send(key);
//! ```
//!
//! What is left over may have moved to another function, or its function been renamed. Such sites
//! are paired only if their shapes are equal and their lines are plainly the same.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::Path;

use irdb::facts::CostKind;

use super::names::renamed_files;
use super::outline::{Line, Outline};
use super::sites::Site;

/// The likeness from which two lines are taken to be the same line.
const SAME_LINE: f64 = 0.6;
/// A site is compared with this many others on each side of the place where it would be expected,
/// which keeps the work linear in a function with thousands of costs.
const WINDOW: usize = 128;
/// Sites that were out of each other's window come into it once those between them are paired.
const MAX_ROUNDS: usize = 8;

/// One thing for each build.
#[derive(Clone, Copy, Default)]
pub struct Both<T> {
    pub old: T,
    pub new: T,
}

/// Sites, by their place in their build's list.
pub type Group = Both<Vec<usize>>;

pub struct Pairing<'a> {
    sites: Both<&'a [Site]>,
    pub pairs: Vec<Both<usize>>,
    /// The sites that have no counterpart so far.
    pub open: Vec<Group>,
}

struct Candidate {
    score: f64,
    /// In lines, from where it would be had it moved with its group's first or last site. It decides
    /// among equals.
    distance: u64,
    pair: Both<usize>,
}

impl<'a> Pairing<'a> {
    /// Settles the groups that need no outlines.
    pub fn start(sites: Both<&'a [Site]>) -> Self {
        let files = |sites: &'a [Site]| sites.iter().map(|site| site.file.as_path()).collect();
        let (old_files, new_files): (BTreeSet<&Path>, _) = (files(sites.old), files(sites.new));
        let renamed = renamed_files(&old_files, &new_files);
        let all = Both { old: (0..sites.old.len()).collect(), new: (0..sites.new.len()).collect() };
        let groups = grouped(sites, all, |site| {
            (renamed.get(&site.file).unwrap_or(&site.file), &site.function, site.kind)
        });

        let mut pairing = Pairing { sites, pairs: Vec::new(), open: Vec::new() };
        for group in groups {
            let in_order =
                || group.old.iter().zip(&group.new).map(|(&old, &new)| Both { old, new });
            let is_unchanged = |pair: Both<usize>| {
                let (old, new) = (&sites.old[pair.old], &sites.new[pair.new]);
                old.shape() == new.shape() && new.difference_from(old).is_none()
            };
            if group.old.len() == group.new.len() && in_order().all(is_unchanged) {
                pairing.pairs.extend(in_order());
            } else {
                pairing.open.push(group);
            }
        }
        pairing
    }

    /// Pairs what can be paired of the rest, given the outlines of the open sites.
    pub fn finish(&mut self, outlines: Both<&Outline>) {
        let mut left = Group::default();
        for group in std::mem::take(&mut self.open) {
            let rest = self.pair_likest(group, outlines, score_within_function);
            left.old.extend(rest.old);
            left.new.extend(rest.new);
        }
        for group in grouped(self.sites, left, |site| (site.kind, site.shape())) {
            let rest = self.pair_likest(group, outlines, score_across_functions);
            self.open.push(rest);
        }
        self.drop_strays();
    }

    /// Where one compiler lost a cost's line and the other kept it, the sites differ. That is no
    /// change if the function in the IR has no more such costs than it has in the other build.
    fn drop_strays(&mut self) {
        let Both { old, new } = self.sites;
        let (old_counts, new_counts) = (Counts::of(old), Counts::of(new));
        self.pairs.retain(|pair| {
            let (old, new) = (&old[pair.old], &new[pair.new]);
            match new.difference_from(old) {
                Some(difference) if old.is_stray() || new.is_stray() => {
                    new_counts.exceed(&old_counts, new)
                        || (!difference.has_grown && old_counts.exceed(&new_counts, old))
                }
                _ => true,
            }
        });
        for group in &mut self.open {
            group
                .old
                .retain(|&nth| !old[nth].is_stray() || old_counts.exceed(&new_counts, &old[nth]));
            group
                .new
                .retain(|&nth| !new[nth].is_stray() || new_counts.exceed(&old_counts, &new[nth]));
        }
    }

    /// Returns the sites that are left over.
    fn pair_likest(&mut self, mut group: Group, outlines: Both<&Outline>, score: Score) -> Group {
        for _ in 0..MAX_ROUNDS {
            let (paired, fits_window) =
                (self.pairs.len(), group.old.len().max(group.new.len()) <= WINDOW);
            group = self.pair_within_windows(group, outlines, score);
            if fits_window || self.pairs.len() == paired {
                break;
            }
        }
        group
    }

    fn pair_within_windows(
        &mut self,
        group: Group,
        outlines: Both<&Outline>,
        score: Score,
    ) -> Group {
        let Both { old: old_sites, new: new_sites } = self.sites;
        let shift = |old: usize, new: usize| {
            i64::from(new_sites[new].line) - i64::from(old_sites[old].line)
        };
        let ends =
            [group.old.first().zip(group.new.first()), group.old.last().zip(group.new.last())];
        let [first, last] = ends.map(|end| end.map_or(0, |(&old, &new)| shift(old, new)));
        let mut candidates = Vec::new();
        for (rank, &old) in group.old.iter().enumerate() {
            for new in near(rank, group.old.len(), &group.new) {
                let sites = Both { old: &self.sites.old[old], new: &self.sites.new[new] };
                let lines =
                    Both { old: line(sites.old, outlines.old), new: line(sites.new, outlines.new) };
                if let Some(score) = score(sites, lines) {
                    let distance =
                        shift(old, new).abs_diff(first).min(shift(old, new).abs_diff(last));
                    candidates.push(Candidate { score, distance, pair: Both { old, new } });
                }
            }
        }
        candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.distance.cmp(&b.distance)));

        let mut old_left = BTreeSet::from_iter(group.old);
        let mut new_left = BTreeSet::from_iter(group.new);
        for Candidate { pair, .. } in candidates {
            if old_left.contains(&pair.old) && new_left.remove(&pair.new) {
                old_left.remove(&pair.old);
                self.pairs.push(pair);
            }
        }
        Both { old: Vec::from_iter(old_left), new: Vec::from_iter(new_left) }
    }
}

/// How many costs of each kind and size the functions in the IR hold.
struct Counts<'a>(HashMap<(&'a str, CostKind, Option<u64>), usize>);

impl<'a> Counts<'a> {
    fn of(sites: &'a [Site]) -> Self {
        let mut counts = HashMap::new();
        for site in sites {
            for cost in &site.costs {
                *counts.entry((&*cost.holder_name, site.kind, cost.bytes)).or_default() += 1;
            }
        }
        Counts(counts)
    }

    /// Whether these are higher than `other` for any of a site's costs.
    fn exceed(&self, other: &Self, site: &'a Site) -> bool {
        let mut keys = site.costs.iter().map(|cost| (&*cost.holder_name, site.kind, cost.bytes));
        keys.any(|key| self.0.get(&key) > other.0.get(&key))
    }
}

/// In the order of their first sites.
fn grouped<'a, K: Hash + Eq>(
    sites: Both<&'a [Site]>,
    members: Group,
    key: impl Fn(&'a Site) -> K,
) -> Vec<Group> {
    let mut groups = Vec::<Group>::new();
    let mut places = HashMap::new();
    let mut place_of = |groups: &mut Vec<Group>, site| {
        *places.entry(key(site)).or_insert_with(|| {
            groups.push(Group::default());
            groups.len() - 1
        })
    };
    for old in members.old {
        let place = place_of(&mut groups, &sites.old[old]);
        groups[place].old.push(old);
    }
    for new in members.new {
        let place = place_of(&mut groups, &sites.new[new]);
        groups[place].new.push(new);
    }
    groups
}

/// The new sites around the rank of an old one, counted from the start and from the end.
fn near(rank: usize, old_count: usize, new: &[usize]) -> BTreeSet<usize> {
    let from_end = (rank + new.len()).saturating_sub(old_count);
    let around = |centre: usize| new.iter().skip(centre.saturating_sub(WINDOW)).take(2 * WINDOW);
    around(rank).chain(around(from_end)).copied().collect()
}

fn line<'a>(site: &'a Site, outline: &'a Outline) -> Line<'a> {
    Line { outline, file: &site.file, number: site.line }
}

/// How alike two sites are, or `None` if they cannot be the same.
type Score = fn(Both<&Site>, Both<Line<'_>>) -> Option<f64>;

fn score_within_function(sites: Both<&Site>, lines: Both<Line<'_>>) -> Option<f64> {
    let (old, new) = (sites.old.shape(), sites.new.shape());
    let likeness = lines.old.likeness(lines.new);
    if old.keys().any(|callee| new.contains_key(callee)) {
        // An equal size counts for less than the line: the site may have grown, and a new one
        // have its old size.
        return Some(1.0 + likeness + if old == new { 0.25 } else { 0.0 });
    }
    // Another compiler may call another function for the same line.
    let has_stayed = sites.old.line > 0 && sites.old.line == sites.new.line;
    if has_stayed || likeness >= SAME_LINE { Some(likeness) } else { None }
}

fn score_across_functions(_: Both<&Site>, lines: Both<Line<'_>>) -> Option<f64> {
    let likeness = lines.old.likeness(lines.new);
    let is_same = likeness >= SAME_LINE || lines.old.sets_same_variables(lines.new);
    if is_same { Some(likeness) } else { None }
}
