//! Moves states through the blocks, once in their order, with a few trips of each loop.
//!
//! There is no fixpoint to wait for. A loop's first trip starts from the exact state, and its second
//! from one in which the counters stand for all their later values. A third runs only if the second
//! changed something for the first time. So a pass always ends, and its budget only bounds the cost.

use std::hash::{Hash, Hasher};

use irdb_ir::{BlockId, Body, Op};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

use super::domain::{State, Status, Term, TermId, Value};
use super::interpreter::Interpreter;
use super::summary::FactSet;
use super::witness::Goal;

const MAX_TRIPS: u32 = 3;
/// How many states the dataflow pass keeps apart at a block, and at one that returns.
const MAX_APART: usize = 6;
const MAX_RETURNING: usize = 16;
/// In a function with no more blocks, such as a string routine, paths that read a string stay apart.
const SMALL: usize = 24;

pub(super) type States = Vec<Box<State>>;

/// A loop whose trips are being run.
struct OpenLoop {
    header: usize,
    end: usize,
    trip: u32,
    first_term: TermId,
    first_event: u32,
    /// The states that started this trip.
    before: States,
}

struct Explorer<'i, 'a> {
    interpreter: &'i mut Interpreter<'a>,
    /// The states that wait at each position.
    pending: Vec<States>,
    /// Innermost last.
    loops: Vec<OpenLoop>,
}

/// Returns whether it got to the end within its budget.
pub(super) fn explore(interpreter: &mut Interpreter<'_>) -> bool {
    let pending = interpreter.function.order.iter().map(|_| Vec::new()).collect();
    let mut explorer = Explorer { interpreter, pending, loops: Vec::new() };
    let start = explorer.interpreter.initial_state();
    explorer.pending[0].push(start);
    let mut position = 0;
    while position < explorer.pending.len() {
        if !explorer.pending[position].is_empty() {
            explorer.visit(position);
        }
        explorer.interpreter.steps += 1;
        if explorer.interpreter.is_spent() {
            return false;
        }
        position = explorer.next_trip(position).unwrap_or(position + 1);
    }
    true
}

impl Explorer<'_, '_> {
    fn visit(&mut self, position: usize) {
        let function = self.interpreter.function;
        let block = function.order[position];
        let mut states = std::mem::take(&mut self.pending[position]);
        self.interpreter.reduce(block, &mut states);
        if let Some(end) = function.loop_ends[position] {
            let before = states.iter().map(|state| self.interpreter.copy(state)).collect();
            match self.loops.last_mut() {
                Some(open) if open.header == position => open.before = before,
                _ => self.loops.push(OpenLoop {
                    header: position,
                    end: end as usize,
                    trip: 1,
                    first_term: self.interpreter.terms.next_id(),
                    first_event: self.interpreter.event,
                    before,
                }),
            }
        }
        let is_later_trip = self.loops.last().is_some_and(|open| open.trip > 1);
        self.interpreter.start_visit(block, is_later_trip && function.is_loop_test[block]);
        for state in states.drain(..) {
            self.interpreter.run_block(block, state);
        }
        self.pending[position] = states;
        let mut departures = std::mem::take(&mut self.interpreter.departures);
        for (next, state) in departures.drain(..) {
            let waiting = &mut self.pending[function.position[next] as usize];
            waiting.push(state);
            // The cases of a large switch all end in one block.
            if waiting.len() > 256 {
                self.interpreter.reduce(next, waiting);
            }
        }
        self.interpreter.departures = departures;
    }

    /// After the last block of a loop: its header, if another trip is to run.
    fn next_trip(&mut self, position: usize) -> Option<usize> {
        while let Some(open) = self.loops.last_mut().filter(|open| open.end <= position) {
            let interpreter = &mut *self.interpreter;
            let header = interpreter.function.order[open.header];
            let states = &mut self.pending[open.header];
            interpreter.reduce(header, states);
            let mut has_news = open.trip == 1 || interpreter.goal.is_some();
            let mut late = FactSet::default();
            for state in states.iter_mut() {
                if interpreter.goal.is_none() {
                    interpreter.collect_garbage(header, state);
                }
                has_news |= interpreter.generalize(header, state, &open.before, open.first_term);
                late |= state.history.may;
            }
            for earlier in open.before.drain(..) {
                late = late - earlier.history.may;
                interpreter.recycle(earlier);
            }
            let max_trips = if interpreter.is_hurried() { MAX_TRIPS - 1 } else { MAX_TRIPS };
            if has_news && open.trip < max_trips && !states.is_empty() {
                open.trip += 1;
                return Some(open.header);
            }
            states.clear();
            // What the last trip did may also have happened on the paths that have left the loop.
            if !late.is_empty() {
                let function = interpreter.function;
                for &block in &function.order[open.header..=open.end] {
                    for next in interpreter.body.successors(block) {
                        let left = &mut self.pending[function.position[next] as usize];
                        for state in left.iter_mut() {
                            if state.history.last_visit > open.first_event {
                                state.history.may |= late;
                            }
                        }
                    }
                }
            }
            self.loops.pop();
        }
        None
    }
}

/// What keeps two states apart in the dataflow pass.
#[derive(Clone, Copy, PartialEq)]
struct Likeness {
    /// A hash of what is owned, freed and uninitialized.
    objects: u64,
    /// A hash of the signs of what the function may return.
    statuses: u64,
    /// A hash of the ways out of the cleanups that it is in.
    selectors: u64,
}

impl Likeness {
    fn distance(self, other: Likeness) -> u8 {
        4 * u8::from(self.selectors != other.selectors)
            + 2 * u8::from(self.statuses != other.statuses)
            + u8::from(self.objects != other.objects)
    }
}

impl Interpreter<'_> {
    fn is_hurried(&self) -> bool {
        self.goal.is_none() && self.steps > self.max_steps / 3
    }

    /// Leaves few enough states to run a block with.
    fn reduce(&mut self, block: BlockId, states: &mut States) {
        if let Some(goal) = self.goal.take() {
            self.sample(&goal, block, states);
            self.goal = Some(goal);
            return;
        }
        let room = match self.body[self.body.terminator(block)].op {
            // A pass that is running out of steps keeps nothing apart, in order to finish.
            _ if self.is_hurried() => 1,
            Op::Return if states.len() <= MAX_RETURNING => return,
            Op::Return => MAX_RETURNING,
            _ => MAX_APART,
        };
        let is_meeting = block == Body::ENTRY || self.cfg.predecessors[block].len() > 1;
        if states.len() > if is_meeting { 1 } else { 2 * room } {
            self.merge_alike(block, states, room);
        }
    }

    /// Property simulation (Das, Lerner and Seigle, 2002): states merge unless they differ in what
    /// the checkers ask about. Then each keeps the conditions that led to it.
    fn merge_alike(&mut self, block: BlockId, states: &mut States, room: usize) {
        let mut kept = SmallVec::<[(Likeness, Box<State>); 8]>::new();
        for mut state in states.drain(..) {
            self.collect_garbage(block, &mut state);
            let likeness = Likeness {
                objects: self.hash_objects(block, &state),
                statuses: self.hash_statuses(block, &state),
                selectors: self.hash_selectors(block, &state),
            };
            let mut partner =
                kept.iter().position(|it| it.0 == likeness && self.free_alike(&it.1, &state));
            if partner.is_none() && kept.len() >= room {
                partner = (0..room).rev().min_by_key(|&nth| kept[nth].0.distance(likeness));
            }
            match partner {
                Some(nth) => {
                    self.join(block, &mut kept[nth].1, &state);
                    self.recycle(state);
                }
                None => kept.push((likeness, state)),
            }
        }
        states.extend(kept.into_iter().map(|entry| entry.1));
    }

    pub fn collect_garbage(&mut self, block: BlockId, state: &mut State) {
        let is_input = |term: TermId| self.terms[term].path.is_some();
        if self.goal.is_none()
            && state.objects.iter().all(|object| is_input(object.term))
            && state.cells.iter().all(|cell| is_input(cell.object))
        {
            return;
        }
        let function = self.function;
        self.mark_reachable(state, function.live_variables(block).map(|it| state.variables[it]));
        self.check_leaks(state);
        self.sweep(state, false);
    }

    /// Whether two states have freed the same objects of the caller's, null pointers aside.
    fn free_alike(&self, one: &State, other: &State) -> bool {
        let frees = [one, other].map(|state| state.history.may & self.facts.frees);
        let (only_one, only_other) = (frees[0] - frees[1], frees[1] - frees[0]);
        self.vacuous(other, only_one) == only_one && self.vacuous(one, only_other) == only_other
    }

    fn hash_objects(&self, block: BlockId, state: &State) -> u64 {
        let mut hasher = FxHasher::default();
        if self.body.blocks.len() <= SMALL {
            (state.history.must & self.facts.first_bytes).hash(&mut hasher);
        }
        for object in &state.objects {
            let status = object.status & (Status::OWNED | Status::FREED);
            if !status.is_empty() && matches!(self.terms[object.term].term, Term::New { .. }) {
                (object.term, status).hash(&mut hasher);
            }
        }
        for variable in self.function.live_variables(block) {
            let value = state.variables[variable];
            let is_apart = match self.terms[value.term].term {
                Term::Uninit => true,
                Term::New { .. } => state.status(value.term).contains(Status::OWNED),
                Term::Stack(inst) => self.is_scalar(inst) && self.is_untouched(state, value.term),
                _ => false,
            };
            if is_apart {
                (variable, value.term).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    fn hash_statuses(&self, block: BlockId, state: &State) -> u64 {
        let mut hasher = FxHasher::default();
        let is_live = |variable: &&usize| self.function.is_live(block, **variable);
        for &variable in self.function.statuses.iter().filter(is_live) {
            let range = self.range_of(state, state.variables[variable]);
            (range.contains(0), range.low() < 0, range.high() > 0).hash(&mut hasher);
        }
        hasher.finish()
    }

    pub fn hash_selectors(&self, block: BlockId, state: &State) -> u64 {
        let mut hasher = FxHasher::default();
        for &variable in
            self.function.selectors.iter().filter(|&&it| self.function.is_live(block, it))
        {
            state.variables[variable].hash(&mut hasher);
        }
        hasher.finish()
    }

    /// A witness search merges nothing. It keeps a few states for each thing that has become of the
    /// object that it follows, so other objects cannot crowd that out.
    fn sample(&mut self, goal: &Goal, block: BlockId, states: &mut States) {
        states.retain(|state| self.may_reach(goal, block, state));
        if states.len() <= 1
            || self.cfg.predecessors[block].len() <= 1 && states.len() <= goal.width
        {
            return;
        }
        let mut groups = SmallVec::<[(u64, States); 4]>::new();
        let mut seen = SmallVec::<[u64; 16]>::new();
        let function = self.function;
        for mut state in states.drain(..) {
            let live = || function.live_variables(block);
            self.mark_reachable(&state, live().map(|it| state.variables[it]));
            self.sweep(&mut state, true);
            let held = state.cells.iter().map(|cell| cell.value);
            for value in live().map(|it| state.variables[it]).chain(held) {
                self.mark_operands(value.term, 4);
            }
            state.ranges.retain(|entry| self.is_reachable(entry.0));
            self.steps += state.size();
            let mut hasher = FxHasher::default();
            let values: SmallVec<[Value; 32]> = live().map(|it| state.variables[it]).collect();
            (values, &state.ranges, &state.cells, &state.objects).hash(&mut hasher);
            if seen.contains(&hasher.finish()) {
                self.recycle(state);
                continue;
            }
            seen.push(hasher.finish());
            let progress = self.progress(goal, block, &state);
            match groups.iter_mut().find(|group| group.0 == progress) {
                Some(group) => group.1.push(state),
                None => groups.push((progress, vec![state])),
            }
        }
        for (nth, (_, group)) in groups.into_iter().enumerate() {
            let width = if nth < 2 * MAX_APART { goal.width } else { 0 };
            let count = group.len();
            self.has_dropped_paths |= count > width;
            // States come in the order of their last branches, so an even spread is the most varied.
            for (nth, state) in group.into_iter().enumerate() {
                if nth * width % count < width {
                    states.push(state);
                } else {
                    self.recycle(state);
                }
            }
        }
    }
}
