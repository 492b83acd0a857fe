//! Which call in the IR each counted call of a profile is.
//!
//! A profile knows a call by its function, its callee and its innermost line. After inlining, many
//! calls share all three: every `Box::new` in a function calls `__rust_alloc` from one line of the
//! standard library. But the profile lists each call of the machine code apart, among the lines that
//! ran before and after it. So such calls are paired off by the lines around them, best pair first.

use std::hash::{Hash, Hasher};
use std::path::Path;

use irdb_ir::{Dialect, Spot};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::places::Places;
use super::profile::{Contents, Record};
use super::routines::{Routine, Routines};
use super::scope::is_toolchain;
use crate::program::heap::{Graph, Link};

/// How many lines of the profile, and statements of the IR, are on each side of a call.
const AROUND: usize = 24;
/// Above this many pairs of a counted call and a candidate, the count is just shared.
const MAX_PAIRS: usize = 1 << 16;
/// A counted call gives up its best candidate only for one that scores at least this part as high.
const SECOND_BEST: f64 = 0.4;

/// A line, by a hash of its file's last name. The folders may differ from one machine to another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LineKey {
    file: u64,
    line: u32,
}

impl LineKey {
    fn new(path: &str, line: u32) -> LineKey {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        LineKey { file: xxhash_rust::xxh3::xxh3_64(name.as_bytes()), line }
    }

    fn of(spot: &Spot) -> LineKey {
        LineKey::new(&spot.file.name, spot.line)
    }
}

/// The lines around a call, each with a weight that falls with its distance.
#[derive(Default)]
struct Surroundings(Vec<(LineKey, f64)>);

impl Surroundings {
    fn add(&mut self, line: LineKey, distance: usize) {
        let nearness = 1.0 / distance as f64;
        match self.0.iter_mut().find(|(known, _)| *known == line) {
            Some((_, weight)) => *weight = weight.max(nearness),
            None if line.line > 0 => self.0.push((line, nearness)),
            None => {}
        }
    }

    fn weight(&self, line: LineKey) -> f64 {
        self.0.iter().find(|&&(known, _)| known == line).map_or(0.0, |&(_, weight)| weight)
    }
}

/// A call in the IR that a counted one may be.
pub(super) struct Candidate {
    link: Link,
    likeness: Likeness,
    /// A hash of all its frames. Copies of one piece of source share it.
    origin: u64,
    around: Surroundings,
}

/// What a counted call has in common with its candidates. What is `None` need not agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness {
    caller: Option<Routine>,
    callee: Routine,
    line: Option<LineKey>,
}

impl Likeness {
    /// Itself, then the same in any function, then the same on any line.
    fn widened(self) -> [Likeness; 3] {
        [self, Likeness { caller: None, ..self }, Likeness { line: None, ..self }]
    }
}

/// Calls in the IR that share a count.
pub(super) struct Matched {
    pub count: f64,
    pub links: Vec<Link>,
}

impl Candidate {
    pub fn new(
        graph: &Graph,
        link: Link,
        caller: Option<Routine>,
        callee: Routine,
        places: &mut Places<'_>,
    ) -> Candidate {
        let spots = places.spots(&graph.call(link).statement);
        let mut hasher = FxHasher::default();
        let mut around = Surroundings::default();
        for spot in &spots {
            (LineKey::of(spot), spot.column).hash(&mut hasher);
            around.add(LineKey::of(spot), 1);
        }
        let likeness = Likeness { caller, callee, line: spots.first().map(LineKey::of) };
        Candidate { link, likeness, origin: hasher.finish(), around }
    }

    /// Adds the innermost lines of the statements before and after it.
    pub fn look_around(&mut self, graph: &Graph, dialect: &dyn Dialect, places: &mut Places<'_>) {
        // Most lines of optimized IR are debug records.
        const MAX_LINES: usize = AROUND * 16;
        let offset = graph.call(self.link).statement.start as usize;
        let (before, after) = places.text.split_at(offset);
        let upwards: Vec<_> = memchr::memrchr_iter(b'\n', before).take(MAX_LINES).collect();
        let ends = memchr::memchr_iter(b'\n', after).take(MAX_LINES);
        let downwards: Vec<_> = ends.map(|end| offset + end).collect();
        for breaks in [upwards, downwards] {
            let mut distance = 0;
            for pair in breaks.windows(2) {
                let (start, end) = (pair[0].min(pair[1]), pair[0].max(pair[1]));
                if distance < AROUND
                    && dialect.makes_code(&places.text[start..end])
                    && let Some(spot) = places.spots(&(start as u32..end as u32)).first()
                {
                    distance += 1;
                    self.around.add(LineKey::of(spot), distance);
                }
            }
        }
    }
}

pub(super) fn match_calls(
    profile: &Contents,
    routines: &Routines,
    candidates: &[Candidate],
) -> Vec<Matched> {
    let mut alike = FxHashMap::<Likeness, Vec<&Candidate>>::default();
    for candidate in candidates {
        let own = candidate.likeness;
        for (nth, likeness) in own.widened().into_iter().enumerate() {
            let is_new = nth == 0 || likeness != own;
            if is_new && (likeness.caller.is_some() || likeness.line.is_some()) {
                alike.entry(likeness).or_default().push(candidate);
            }
        }
    }
    let matcher = Matcher::new(profile, routines);

    // In the order of their first records, so that sums do not depend on a hash table. Each level
    // of a recursion lists the same calls again, and is a group of its own.
    let mut groups = Vec::<(Likeness, Vec<usize>)>::new();
    let mut places = FxHashMap::default();
    for (nth, record) in profile.records.iter().enumerate() {
        let Some(callee) = record.callee.map(|id| routines.of(id)) else { continue };
        let caller = Some(routines.of(record.function));
        let own = Likeness { caller, callee, line: Some(matcher.line_of(record)) };
        // A line of the standard library is in too many functions to say anything by itself.
        let is_telling = |likeness: &Likeness| {
            likeness.caller.is_some()
                || !is_toolchain(Path::new(&profile.files[record.file as usize]))
        };
        let found = own.widened().into_iter().find(|it| alike.contains_key(it) && is_telling(it));
        let Some(likeness) = found else { continue };
        let place = *places.entry((likeness, record.function)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((likeness, Vec::new()));
        }
        groups[place].1.push(nth);
    }
    let pair_off = |(likeness, records): (_, Vec<_>)| matcher.pair_off(&records, &alike[&likeness]);
    groups.into_iter().flat_map(pair_off).collect()
}

struct Matcher<'a> {
    profile: &'a Contents,
    /// The lines that ran in each function.
    ran: FxHashSet<(Routine, LineKey)>,
}

/// A counted call and the copies of one piece of source, by their places in a group.
struct Pair {
    record: usize,
    copies: usize,
    score: f64,
}

impl<'a> Matcher<'a> {
    fn new(profile: &'a Contents, routines: &Routines) -> Self {
        let mut matcher = Matcher { profile, ran: FxHashSet::default() };
        for record in &profile.records {
            matcher.ran.insert((routines.of(record.function), matcher.line_of(record)));
        }
        matcher
    }

    fn line_of(&self, record: &Record) -> LineKey {
        LineKey::new(&self.profile.files[record.file as usize], record.line)
    }

    fn pair_off(&self, records: &[usize], candidates: &[&Candidate]) -> Vec<Matched> {
        let count = |nth: usize| self.profile.records[nth].count as f64;
        let links = |these: &[&Candidate]| Vec::from_iter(these.iter().map(|it| it.link));
        let mut sorted = candidates.to_vec();
        sorted.sort_by_key(|candidate| candidate.origin);
        let origins: Vec<_> = sorted.chunk_by(|one, next| one.origin == next.origin).collect();
        if origins.len() == 1 || records.len() * origins.len() > MAX_PAIRS {
            let count = records.iter().map(|&nth| count(nth)).sum();
            return vec![Matched { count, links: links(candidates) }];
        }

        let mut pairs = self.score(records, &origins);
        pairs.sort_by(|one, other| other.score.total_cmp(&one.score));
        let mut room: Vec<_> = origins.iter().map(|copies| copies.len()).collect();
        let mut best: Vec<Option<&Pair>> = vec![None; records.len()];
        let mut chosen = vec![None; records.len()];
        for pair in pairs.iter().filter(|pair| pair.score > 0.0) {
            let highest = best[pair.record].get_or_insert(pair).score;
            let is_open = chosen[pair.record].is_none() && room[pair.copies] > 0;
            if is_open && pair.score >= SECOND_BEST * highest {
                room[pair.copies] -= 1;
                chosen[pair.record] = Some(pair);
            }
        }
        let mut matches = Vec::new();
        for (place, &nth) in records.iter().enumerate() {
            let these = chosen[place].or(best[place]).map_or(candidates, |it| origins[it.copies]);
            matches.push(Matched { count: count(nth), links: links(these) });
        }
        matches
    }

    /// A line says more the fewer candidates are near it. A candidate says less the more of its own
    /// lines never ran.
    fn score(&self, records: &[usize], origins: &[&[&Candidate]]) -> Vec<Pair> {
        let mut totals = FxHashMap::<LineKey, f64>::default();
        for &(line, weight) in origins.iter().flat_map(|copies| &copies[0].around.0) {
            *totals.entry(line).or_default() += weight;
        }
        let coverages: Vec<_> = origins.iter().map(|copies| self.coverage(copies[0])).collect();
        let mut pairs = Vec::new();
        for (record, &nth) in records.iter().enumerate() {
            let counted = self.surroundings(nth);
            for (copies, candidates) in origins.iter().enumerate() {
                let mut score = 0.0;
                for &(line, weight) in &candidates[0].around.0 {
                    score += (counted.weight(line) * weight).sqrt() * weight / totals[&line];
                }
                pairs.push(Pair { record, copies, score: score * coverages[copies] });
            }
        }
        pairs
    }

    fn coverage(&self, candidate: &Candidate) -> f64 {
        let Some(caller) = candidate.likeness.caller else { return 1.0 };
        let lines = &candidate.around.0;
        let ran = lines.iter().filter(|&&(line, _)| self.ran.contains(&(caller, line)));
        let all: f64 = lines.iter().map(|(_, weight)| weight).sum();
        ran.map(|(_, weight)| weight).sum::<f64>() / all.max(1.0)
    }

    fn surroundings(&self, call: usize) -> Surroundings {
        let records = &self.profile.records;
        let mut around = Surroundings::default();
        for distance in 1..=AROUND {
            for nth in [call.wrapping_sub(distance), call + distance] {
                if let Some(record) = records.get(nth)
                    && record.function == records[call].function
                {
                    around.add(self.line_of(record), distance);
                }
            }
        }
        around
    }
}
