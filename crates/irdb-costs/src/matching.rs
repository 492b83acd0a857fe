//! Which call in the IR each counted call of a profile is.
//!
//! A profile knows a call by its function, its callee and its innermost line. After inlining, many
//! calls share all three: every `Box::new` in a function calls `__rust_alloc` from one line of the
//! standard library. But the profile lists each call of the machine code apart, among the lines that
//! ran before and after it. So such calls are paired off by the lines around them, best pair first.
//!
//! Of a function with several names the profile has one: `memalign` for `aligned_alloc`. So a call
//! that allocates under a name that the IR does not call is that of a function on the same line whose
//! name the profile lacks.
//!
//! The calls of a binary that was inlined otherwise have no counterpart, or the wrong one. Their
//! allocations are added up as *misplaced*.

use std::hash::{Hash, Hasher};

use irdb_ir::Dialect;
use rustc_hash::{FxHashMap, FxHasher};

use crate::graph::{Graph, Link};
use crate::lines::{LineKey, Lines, line_of};
use crate::places::Places;
use crate::routines::{CountedCall, Routine, Routines};

/// How many lines of the profile, and statements of the IR, are on each side of a call.
const AROUND: usize = 24;
/// Above this many pairs of a counted call and a candidate, the count is just shared.
const MAX_PAIRS: usize = 1 << 16;
/// A counted call gives up its best candidate only for one that scores at least this part as high.
const SECOND_BEST: f64 = 0.4;
/// From this many lines of other functions around a call, it counts as inlined from one of those.
const STRANGE_LINES: usize = 2;

/// The lines around a call, each with a weight that falls with its distance.
#[derive(Default)]
struct Surroundings(Vec<(LineKey, f64)>);

impl Surroundings {
    fn add(&mut self, line: LineKey, distance: usize) {
        let nearness = 1.0 / distance as f64;
        match self.0.iter_mut().find(|(known, _)| *known == line) {
            Some((_, weight)) => *weight = weight.max(nearness),
            None if line != LineKey::NONE => self.0.push((line, nearness)),
            None => {}
        }
    }

    fn weight(&self, line: LineKey) -> f64 {
        self.0.iter().find(|&&(known, _)| known == line).map_or(0.0, |&(_, weight)| weight)
    }
}

/// A call in the IR that a counted one may be.
pub struct Candidate {
    link: Link,
    likeness: Likeness,
    /// A hash of all its frames. Copies of one piece of source share it.
    origin: u64,
    around: Surroundings,
}

/// What a counted call has in common with its candidates. A caller or line that is `None` need not agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness {
    caller: Option<Routine>,
    /// `None` for an allocating function without IR whose name the profile lacks.
    callee: Option<Routine>,
    line: Option<LineKey>,
}

impl Likeness {
    /// Itself, then the same in any function, then the same on any line. An alias is not widened.
    fn widened(self) -> Vec<Likeness> {
        match self.callee {
            Some(_) => {
                vec![self, Likeness { caller: None, ..self }, Likeness { line: None, ..self }]
            }
            None => vec![self],
        }
    }
}

/// Calls in the IR that share a count.
pub struct Matched {
    pub count: f64,
    /// What the profile shows below those calls.
    pub allocations: f64,
    pub links: Vec<Link>,
}

/// What became of a profile's calls.
pub struct Matches {
    pub matched: Vec<Matched>,
    /// The calls that allocate and that the IR cannot place, by their records, with their allocations.
    pub misplaced: Vec<(usize, f64)>,
}

impl Candidate {
    pub fn new(
        graph: &Graph,
        link: Link,
        caller: Option<Routine>,
        callee: Option<Routine>,
        places: &mut Places<'_>,
    ) -> Candidate {
        let spots = places.spots(&graph.call(link).statement);
        let mut hasher = FxHasher::default();
        let mut around = Surroundings::default();
        for spot in &spots {
            (LineKey::of(spot), spot.column).hash(&mut hasher);
            around.add(LineKey::of(spot), 1);
        }
        let line = Some(spots.first().map_or(LineKey::NONE, LineKey::of));
        let likeness = Likeness { caller, callee, line };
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
                    && dialect.metadata().makes_code(&places.text[start..end])
                    && let Some(spot) = places.spots(&(start as u32..end as u32)).first()
                {
                    distance += 1;
                    self.around.add(LineKey::of(spot), distance);
                }
            }
        }
    }
}

pub fn match_calls(lines: &Lines<'_>, routines: &Routines, candidates: &[Candidate]) -> Matches {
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
    let matcher = Matcher { lines, routines, alike };

    // In the order of their first records, so that sums do not depend on a hash table. Each level
    // of a recursion lists the same calls again, and is a group of its own.
    let mut groups = Vec::<(Likeness, Vec<CountedCall>)>::new();
    let mut places = FxHashMap::default();
    let mut misplaced = Vec::new();
    for &call in &routines.calls {
        let found = matcher.find(call);
        let allocations = call.count * routines.rates[call.callee];
        if allocations > 0.0 && lines.is_known(call.caller) && !matcher.is_placed(call, found) {
            misplaced.push((call.record, allocations));
        }
        let Some(likeness) = found else { continue };
        let level = lines.profile.records[call.record].function;
        let place = *places.entry((likeness, level)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((likeness, Vec::new()));
        }
        groups[place].1.push(call);
    }
    let pair_off =
        |(likeness, calls): (_, Vec<_>)| matcher.pair_off(&calls, &matcher.alike[&likeness]);
    Matches { matched: groups.into_iter().flat_map(pair_off).collect(), misplaced }
}

struct Matcher<'a> {
    lines: &'a Lines<'a>,
    routines: &'a Routines,
    alike: FxHashMap<Likeness, Vec<&'a Candidate>>,
}

/// A counted call and the copies of one piece of source, by their places in a group.
struct Pair {
    record: usize,
    copies: usize,
    score: f64,
}

impl Matcher<'_> {
    /// The closest likeness that has candidates.
    fn find(&self, call: CountedCall) -> Option<Likeness> {
        let lines = self.lines;
        let record = &lines.profile.records[call.record];
        let line = Some(line_of(lines.profile, record));
        let exact = Likeness { caller: Some(call.caller), callee: Some(call.callee), line };
        let may_be_alias = self.routines.rates[call.callee] > 0.0
            && !lines.is_own(call.callee)
            && !lines.is_stripped(call.caller);
        // A call through a pointer on this line is not one that the IR has on another.
        let is_open = record.line > 0
            && !lines.is_bare_in_ir(call.caller)
            && lines.has_open_call(call.caller, line_of(lines.profile, record));
        let attempts = [
            (exact, true),
            (Likeness { caller: None, ..exact }, lines.is_telling(record)),
            (Likeness { callee: None, ..exact }, may_be_alias),
            (Likeness { line: None, ..exact }, !is_open),
        ];
        let mut allowed = attempts.into_iter().filter(|&(_, is_allowed)| is_allowed);
        allowed.find(|(likeness, _)| self.alike.contains_key(likeness)).map(|(found, _)| found)
    }

    /// Whether the allocations below a call go to the line that made them.
    fn is_placed(&self, call: CountedCall, found: Option<Likeness>) -> bool {
        let lines = self.lines;
        let record = &lines.profile.records[call.record];
        // They are charged to the program's own lines below the call.
        if lines.is_own(call.callee) {
            return true;
        }
        let Some(likeness) = found else {
            return !lines.is_stripped(call.caller)
                && lines.has_open_call(call.caller, line_of(lines.profile, record));
        };
        let candidates = &self.alike[&likeness];
        let is_only_one = candidates.iter().all(|it| it.origin == candidates[0].origin);
        if lines.is_stripped(call.caller) {
            return is_only_one;
        }
        if lines.is_telling(record) {
            return likeness.line.is_some() || is_only_one;
        }
        // Within a library's function, it does not matter which of its lines allocates.
        if !lines.is_own(call.caller) {
            return true;
        }
        let around = self.surroundings(call.record).0;
        let strange = around.iter().filter(|&&(line, _)| lines.is_elsewhere(call.caller, line));
        strange.count() < STRANGE_LINES
    }

    fn pair_off(&self, records: &[CountedCall], candidates: &[&Candidate]) -> Vec<Matched> {
        let allocations = |call: &CountedCall| call.count * self.routines.rates[call.callee];
        let links = |these: &[&Candidate]| Vec::from_iter(these.iter().map(|it| it.link));
        let mut sorted = candidates.to_vec();
        sorted.sort_by_key(|candidate| candidate.origin);
        let origins: Vec<_> = sorted.chunk_by(|one, next| one.origin == next.origin).collect();
        if origins.len() == 1 || records.len() * origins.len() > MAX_PAIRS {
            let count = records.iter().map(|call| call.count).sum();
            let allocations = records.iter().map(allocations).sum();
            return vec![Matched { count, allocations, links: links(candidates) }];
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
        for (place, call) in records.iter().enumerate() {
            let these = chosen[place].or(best[place]).map_or(candidates, |it| origins[it.copies]);
            matches.push(Matched {
                count: call.count,
                allocations: allocations(call),
                links: links(these),
            });
        }
        matches
    }

    /// A line says more the fewer candidates are near it. A candidate says less the more of its own
    /// lines never ran.
    fn score(&self, records: &[CountedCall], origins: &[&[&Candidate]]) -> Vec<Pair> {
        let mut totals = FxHashMap::<LineKey, f64>::default();
        for &(line, weight) in origins.iter().flat_map(|copies| &copies[0].around.0) {
            *totals.entry(line).or_default() += weight;
        }
        let coverages: Vec<_> = origins.iter().map(|copies| self.coverage(copies[0])).collect();
        let mut pairs = Vec::new();
        for (record, call) in records.iter().enumerate() {
            let counted = self.surroundings(call.record);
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
        let ran = lines.iter().filter(|&&(line, _)| self.lines.has_run(caller, line));
        let all: f64 = lines.iter().map(|(_, weight)| weight).sum();
        ran.map(|(_, weight)| weight).sum::<f64>() / all.max(1.0)
    }

    fn surroundings(&self, call: usize) -> Surroundings {
        let records = &self.lines.profile.records;
        let mut around = Surroundings::default();
        for distance in 1..=AROUND {
            for nth in [call.wrapping_sub(distance), call + distance] {
                if let Some(record) = records.get(nth)
                    && record.function == records[call].function
                {
                    around.add(line_of(self.lines.profile, record), distance);
                }
            }
        }
        around
    }
}
