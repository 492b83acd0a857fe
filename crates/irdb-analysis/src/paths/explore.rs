//! Moves states through the graph until nothing changes, or the steps run out.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{Hash, Hasher};

use irdb_ir::{BlockId, Body, Id, Table};
use rustc_hash::FxHasher;

use super::join::Merge;
use super::machine::Machine;
use super::state::{State, Status, Value};
use crate::control::Cfg;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Covers every path, by merging states.
    Survey,
    /// Follows single paths, and drops states.
    Search,
}

/// How many states a survey keeps apart at one block.
const MAX_APART: usize = 8;
/// How many states a search follows through one block, and how many of those may have their
/// objects in the same state.
const MAX_FOLLOWED: usize = 64;
const MAX_ALIKE: usize = 6;
/// A step is an instruction, or an entry of a state that is merged.
const MIN_STEPS: usize = 10_000;
const STEPS_PER_INSTRUCTION: usize = 100;
/// Past this many instructions each adds fewer steps. Such a function is mostly an interpreter's
/// loop, whose paths are beyond following anyway.
const LARGE: usize = 1200;
const STEPS_PER_LATER_INSTRUCTION: usize = 10;

pub(super) fn max_steps(body: &Body) -> usize {
    let early = body.insts.len().min(LARGE);
    let later = body.insts.len() - early;
    MIN_STEPS + STEPS_PER_INSTRUCTION * early + STEPS_PER_LATER_INSTRUCTION * later
}

pub(super) struct Exploration {
    /// Whether every path was covered.
    pub is_complete: bool,
}

/// A state at the start of a block.
struct Entry {
    state: Box<State>,
    is_pending: bool,
    likeness: u64,
}

struct Explorer<'m, 'a> {
    machine: &'m mut Machine<'a>,
    entries: Table<BlockId, Vec<Entry>>,
    /// The positions of the blocks with pending states.
    queue: BinaryHeap<Reverse<u32>>,
    is_queued: Table<BlockId, bool>,
    is_wanted: Table<BlockId, bool>,
}

pub(super) fn explore(machine: &mut Machine<'_>, cfg: &Cfg) -> Exploration {
    let body = machine.body;
    let mut explorer = Explorer {
        entries: body.block_ids().map(|_| Vec::new()).collect(),
        queue: BinaryHeap::new(),
        is_queued: Table::filled(body.blocks.len(), false),
        is_wanted: wanted_blocks(machine, cfg),

        machine,
    };
    let start = explorer.machine.initial_state();
    explorer.arrive(Body::ENTRY, start);
    let mut pending = Vec::new();
    let mut departures = Vec::new();
    while let Some(Reverse(position)) = explorer.queue.pop() {
        let block = explorer.machine.variables.order[position as usize];
        explorer.take_pending(block, &mut pending);
        for state in pending.drain(..) {
            explorer.machine.run_block(block, state, &mut departures);
            if explorer.machine.steps > explorer.machine.max_steps {
                return Exploration { is_complete: false };
            }
            for (next, state) in departures.drain(..) {
                explorer.arrive(next, state);
            }
        }
    }
    Exploration { is_complete: !explorer.machine.has_skipped }
}

/// For a search, the blocks that lead to a suspect.
fn wanted_blocks(machine: &Machine<'_>, cfg: &Cfg) -> Table<BlockId, bool> {
    let mut is_wanted = Table::filled(machine.body.blocks.len(), machine.mode == Mode::Survey);
    let mut pending: Vec<_> = machine.goals.iter().map(|&inst| machine.body[inst].block).collect();
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_wanted[block], true) {
            pending.extend(&cfg.predecessors[block]);
        }
    }
    is_wanted
}

impl Explorer<'_, '_> {
    /// Whether a block remembers the states that have passed it. Every cycle has such a block.
    fn remembers(&self, block: BlockId) -> bool {
        match self.machine.mode {
            Mode::Survey => self.machine.variables.is_header[block],
            Mode::Search => self.machine.variables.is_meeting[block],
        }
    }

    #[expect(clippy::vec_box, reason = "the states stay in their boxes")]
    fn take_pending(&mut self, block: BlockId, states: &mut Vec<Box<State>>) {
        self.is_queued[block] = false;
        if !self.remembers(block) {
            return states.extend(self.entries[block].drain(..).map(|entry| entry.state));
        }
        for entry in &mut self.entries[block] {
            if std::mem::take(&mut entry.is_pending) {
                states.push(self.machine.spares.copy(&entry.state));
            }
        }
    }

    fn arrive(&mut self, block: BlockId, mut state: Box<State>) {
        if !self.is_wanted[block] {
            return;
        }
        let variables = self.machine.variables;
        // States that were apart in a block's only predecessor will mostly have to stay so.
        let has_one_way_in = !variables.is_meeting[block] && !self.remembers(block);
        let is_passing = has_one_way_in && self.entries[block].len() < self.room();
        // Such a state needs no tidying until it grows large.
        let is_bloated = state.symbols.len() > 64 + 2 * (state.variables.len() + state.cells.len());
        if block != Body::ENTRY {
            let is_live = variables.live_at(block);
            state.variables.retain(|&(variable, _)| is_live(variable));
        }
        let is_new = if is_passing || !self.remembers(block) && self.entries[block].is_empty() {
            if is_bloated {
                state = self.machine.tidy(state);
            }
            self.entries[block].push(Entry { state, is_pending: true, likeness: 0 });
            true
        } else if self.machine.mode == Mode::Survey {
            self.merge(block, state)
        } else {
            self.sample(block, state)
        };
        if is_new && !std::mem::replace(&mut self.is_queued[block], true) {
            self.queue.push(Reverse(variables.position[block]));
        }
    }

    /// How many states stay apart at a block. A pass that is running out of steps keeps none apart,
    /// in order to finish.
    fn room(&self) -> usize {
        if self.machine.steps > self.machine.max_steps / 4 { 1 } else { MAX_APART }
    }

    /// Returns whether the block has something new to run.
    fn merge(&mut self, block: BlockId, mut state: Box<State>) -> bool {
        let widens = self.machine.variables.is_header[block];
        let room = self.room();
        let entries = &mut self.entries[block];
        state.note_lost(None);
        let mut found = None;
        for (nth, entry) in entries.iter_mut().enumerate() {
            entry.state.note_lost(None);
            let merge = Merge { widens, is_forced: false };
            if let Some(joined) = self.machine.join(&entry.state, &state, merge) {
                found = Some((nth, joined));
                break;
            }
        }
        if found.is_none() && entries.len() >= room {
            // The last entry takes all that fits nowhere else, so the others stay exact.
            let last = entries.len() - 1;
            let merge = Merge { widens, is_forced: true };
            found = self.machine.join(&entries[last].state, &state, merge).map(|it| (last, it));
        }
        let Some((nth, joined)) = found else {
            if widens {
                state = self.machine.tidy(state);
            }
            entries.push(Entry { state, is_pending: true, likeness: 0 });
            return true;
        };
        let spares = &mut self.machine.spares;
        spares.give_back(state);
        let entry = &mut entries[nth];
        if widens && joined == entry.state {
            spares.give_back(joined);
            return false;
        }
        spares.give_back(std::mem::replace(&mut entry.state, joined));
        entry.is_pending = true;
        true
    }

    /// Returns whether the state is to be followed.
    fn sample(&mut self, block: BlockId, state: Box<State>) -> bool {
        let state = self.machine.tidy(state);
        let likeness = likeness(&state);
        let entries = &mut self.entries[block];
        let mut alike = 0;
        for entry in entries.iter().filter(|entry| entry.likeness == likeness) {
            // A state that knows no less than one already followed can find nothing new.
            if may_cover(&entry.state, &state) && self.machine.covers(&entry.state, &state) {
                self.machine.spares.give_back(state);
                return false;
            }
            alike += 1;
        }
        let is_crowded = alike > 0 && entries.len() >= MAX_FOLLOWED / 2;
        if alike >= MAX_ALIKE || is_crowded || entries.len() >= MAX_FOLLOWED {
            self.machine.has_skipped = true;
            self.machine.spares.give_back(state);
            return false;
        }
        entries.push(Entry { state, is_pending: true, likeness });
        true
    }
}

/// A quick test that nearly every state fails which a merge with `later` would change.
fn may_cover(earlier: &State, later: &State) -> bool {
    let covers = |(one, other): (&(_, Value), &(_, Value))| {
        earlier.range_of(one.1).covers(later.range_of(other.1))
    };
    earlier.cells.len() <= later.cells.len()
        && earlier.derived.len() <= later.derived.len()
        && later.deeds.may.without(earlier.deeds.may).is_empty()
        && earlier.variables.iter().zip(&later.variables).all(covers)
}

/// A hash of what is unwritten, owned, freed and lost.
fn likeness(state: &State) -> u64 {
    let mut hasher = FxHasher::default();
    for &(variable, value) in &state.variables {
        (variable.index(), matches!(value, Value::Garbage(_))).hash(&mut hasher);
    }
    for symbol in state.symbols.values() {
        match symbol.status {
            Status::Freed(inst) => inst.hash(&mut hasher),
            _ if symbol.is_owned() => symbol.allocation().hash(&mut hasher),
            _ => {}
        }
    }
    for cell in state.cells.iter().filter(|cell| cell.value.is_unwritten()) {
        (state.symbols[cell.object].allocation(), cell.bytes).hash(&mut hasher);
    }
    state.lost.hash(&mut hasher);
    hasher.finish()
}
