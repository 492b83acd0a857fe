//! Merges states, and generalizes the one that starts a loop's next trip.

use irdb_ir::BlockId;
use smallvec::SmallVec;

use super::{Bytes, Cell, Location, Object, Range, State, Status, Term, TermId, Traits, Value};
use crate::paths::interpreter::Interpreter;

/// What a merge has made so far. It is applied at the end, since both states are read until then.
#[derive(Default)]
struct Merge {
    /// Two places that are equal in both states stay equal.
    pairs: SmallVec<[([Value; 2], Value); 8]>,
    ranges: SmallVec<[(TermId, Range); 8]>,
    nulls: SmallVec<[Object; 2]>,
    dropped: SmallVec<[Cell; 4]>,
}

/// Whether an object that the function made is there on these paths.
fn exists(state: &State, term: TermId) -> bool {
    state.status(term).intersects(Status::OWNED | Status::ESCAPED | Status::FREED)
}

impl Interpreter<'_> {
    /// Makes `state` stand for the paths of `other` too.
    pub fn join(&mut self, block: BlockId, state: &mut State, other: &State) {
        self.steps += 4 + state.size() + other.size();
        let mut merge = Merge::default();
        for variable in self.function.live_variables(block) {
            let values = [state.variables[variable], other.variables[variable]];
            if values[0] != values[1] {
                state.variables[variable] = self.join_values([state, other], values, &mut merge);
            }
        }
        if state.cells != other.cells {
            state.cells = self.join_cells([state, other], &mut merge);
        }
        self.join_histories(state, other);
        self.join_ranges(state, other);
        if state.objects != other.objects {
            self.join_objects(state, other);
        }
        for (term, range) in merge.ranges {
            state.set_range(term, range);
        }
        for Object { term, status, at } in merge.nulls {
            state.set_status(term, state.status(term) | status, at);
        }
        for cell in merge.dropped {
            self.escape_cell(state, cell);
        }
    }

    fn join_histories(&mut self, state: &mut State, other: &State) {
        let (one, another) = (state.history, other.history);
        let must = (one.must & another.must)
            | self.vacuous(other, one.must - another.must)
            | self.vacuous(state, another.must - one.must);
        let history = &mut state.history;
        history.must = must;
        history.may |= another.may;
        history.has_failed_allocation |= another.has_failed_allocation;
        history.has_closed_standard_stream |= another.has_closed_standard_stream;
        history.relinked = one.relinked.max(another.relinked);
        history.last_visit = one.last_visit.max(another.last_visit);
        history.epoch = one.epoch.max(another.epoch);
    }

    fn join_ranges(&self, state: &mut State, other: &State) {
        let mut ranges = std::mem::take(&mut state.ranges);
        let is_absent = |side: &State, term| {
            matches!(self.terms[term].term, Term::New { .. }) && side.object(term).is_none()
        };
        let only_there: SmallVec<[_; 4]> = (other.ranges.iter())
            .filter(|&&(term, _)| is_absent(state, term) && ranges.iter().all(|it| it.0 != term))
            .collect();
        let mut theirs = other.ranges.iter().peekable();
        ranges.retain_mut(|(term, range)| {
            while theirs.next_if(|entry| entry.0 < *term).is_some() {}
            let Some(&(_, their_range)) = theirs.next_if(|entry| entry.0 == *term) else {
                return is_absent(other, *term);
            };
            *range = range.hull(their_range);
            *range != self.terms[*term].range
        });
        state.ranges = ranges;
        for &(term, range) in only_there {
            state.set_range(term, range);
        }
    }

    fn join_objects(&self, state: &mut State, other: &State) {
        let is_stack = |term| matches!(self.terms[term].term, Term::Stack(_));
        for object in &mut state.objects {
            if is_stack(object.term) && other.object(object.term).is_none() {
                object.status |= Status::PRIVATE;
            }
        }
        for theirs in &other.objects {
            let (status, at) = match state.object(theirs.term) {
                Some(ours) if ours.status.contains(theirs.status) => continue,
                Some(ours) if ours.status.intersects(Status::FREED | Status::NULL) => {
                    (ours.status, ours.at)
                }
                Some(ours) => (ours.status, theirs.at),
                None if is_stack(theirs.term) => (Status::PRIVATE, theirs.at),
                None => (Status::empty(), theirs.at),
            };
            state.set_status(theirs.term, status | theirs.status, at);
        }
    }

    fn join_values(&mut self, states: [&State; 2], values: [Value; 2], merge: &mut Merge) -> Value {
        if values[0] == values[1] {
            return values[0];
        }
        if let Some(&(_, known)) = merge.pairs.iter().find(|entry| entry.0 == values) {
            return known;
        }
        let joined = self.join_distinct(states, values, merge);
        // The search for a pair is linear, so only the first few are kept.
        if merge.pairs.len() < 32 {
            merge.pairs.push((values, joined));
        }
        joined
    }

    fn join_distinct(
        &mut self,
        states: [&State; 2],
        values: [Value; 2],
        merge: &mut Merge,
    ) -> Value {
        let ranges = [0, 1].map(|side| self.range_of(states[side], values[side]));
        let hull = ranges[0].hull(ranges[1]);
        for (side, other) in [(0, 1), (1, 0)] {
            // `p ? p : NULL` is `p`.
            if values[side].is_constant()
                && self.range_of(states[side], values[other]) == ranges[side]
            {
                return values[other];
            }
            match (self.terms[values[side].term].term, self.terms[values[other].term].term) {
                (Term::Uninit, Term::MaybeUninit(_)) => return values[other],
                (Term::Uninit, _) => {
                    return self.terms.add(Term::MaybeUninit(values[other]), ranges[other]);
                }
                (Term::MaybeUninit(written), other_term) if other_term != Term::Uninit => {
                    let mut both = values;
                    both[side] = written;
                    if let Term::MaybeUninit(written) = other_term {
                        both[other] = written;
                    }
                    let written = self.join_values(states, both, merge);
                    return self.terms.add(Term::MaybeUninit(written), hull);
                }
                (Term::Garbage { .. }, _)
                    if !self.terms.has(values[other].term, Traits::TRACED) =>
                {
                    return values[side];
                }
                _ => {}
            }
        }
        let joined = match self.optional_object(states, values, ranges) {
            Some(object) => {
                merge.ranges.push((object.term, hull));
                object
            }
            None => self.either(values, hull),
        };
        let nulls = [0, 1].map(|side| states[side].object(values[side].term));
        if let Some(null) = nulls.into_iter().flatten().find(|it| it.status.contains(Status::NULL))
            && hull.contains(0)
        {
            let status = null.status & (Status::NULL | Status::UNALLOCATED);
            merge.nulls.push(Object { term: joined.term, status, at: null.at });
        }
        joined
    }

    /// A new object on one side, and null on the side that lacks it, is that object or null.
    fn optional_object(
        &self,
        states: [&State; 2],
        values: [Value; 2],
        ranges: [Range; 2],
    ) -> Option<Value> {
        for (side, other) in [(0, 1), (1, 0)] {
            if let Term::New { resource, .. } = self.terms[values[side].term].term
                && values[side].offset == 0
                && !ranges[other].overlaps(resource.valid())
                && exists(states[side], values[side].term)
                && !exists(states[other], values[side].term)
            {
                return Some(values[side]);
            }
        }
        None
    }

    /// A value that may be either of two.
    pub fn either(&mut self, values: [Value; 2], range: Range) -> Value {
        let objects = values.map(|value| self.terms.object(value.term));
        if objects[0] == objects[1] && self.terms.has(objects[0], Traits::POINTER) {
            let index = self.terms.add(Term::Merged([Value::ZERO; 2]), Range::ANY);
            let base = Value { term: objects[0], offset: values[0].offset.min(values[1].offset) };
            return self.terms.add(Term::Element { base, index }, Range::NON_ZERO);
        }
        self.terms.add(Term::Merged(values), range)
    }

    fn join_cells(&mut self, states: [&State; 2], merge: &mut Merge) -> Vec<Cell> {
        let mut rest = states.map(|state| &state.cells[..]);
        let mut joined = Vec::with_capacity(rest[0].len().max(rest[1].len()) + 4);
        while let Some(object) = rest.iter().filter_map(|cells| Some(cells.first()?.object)).min() {
            let cells = [0, 1].map(|side| {
                let count = rest[side].iter().take_while(|cell| cell.object == object).count();
                let own;
                (own, rest[side]) = rest[side].split_at(count);
                own
            });
            let is_new = matches!(self.terms[object].term, Term::New { .. });
            let has_contents = |side: usize| {
                let status = states[side].status(object);
                !is_new || status.intersects(Status::OWNED | Status::ESCAPED)
            };
            if cells[0] == cells[1] || !has_contents(1) {
                joined.extend(cells[0]);
            } else if !has_contents(0) {
                joined.extend(cells[1]);
            } else {
                self.join_contents(states, object, cells, &mut joined, merge);
            }
        }
        joined
    }

    /// Cuts an object wherever a cell of either state starts or ends, and merges each piece.
    fn join_contents(
        &mut self,
        states: [&State; 2],
        object: TermId,
        mut cells: [&[Cell]; 2],
        joined: &mut Vec<Cell>,
        merge: &mut Merge,
    ) {
        let mut done = i32::MIN;
        while let Some(first) = cells.iter().filter_map(|it| Some(it.first()?.bytes.start)).min() {
            let start = first.max(done);
            let bound = |cell: &Cell| {
                if cell.bytes.start > start { cell.bytes.start } else { cell.bytes.end }
            };
            let end = cells.iter().filter_map(|it| it.first()).map(bound).min().unwrap_or(start);
            let piece = Location { object, bytes: Bytes { start, end } };
            let here = cells.map(|it| it.first().copied().filter(|cell| cell.bytes.start <= start));
            joined.push(self.join_piece(states, piece, here, merge));
            done = end;
            cells = cells
                .map(|it| &it[usize::from(it.first().is_some_and(|it| it.bytes.end <= end))..]);
        }
    }

    fn join_piece(
        &mut self,
        states: [&State; 2],
        piece: Location,
        cells: [Option<Cell>; 2],
        merge: &mut Merge,
    ) -> Cell {
        let scalars = || cells.iter().flatten().filter(|cell| !cell.is_block);
        if scalars().count() > 0 && scalars().all(|cell| cell.bytes == piece.bytes) {
            let values = [0, 1].map(|side| match cells[side] {
                Some(cell) => self.part_of(cell, piece.bytes),
                None => self.unwritten(states[side], piece),
            });
            return Cell::scalar(piece, self.join_values(states, values, merge));
        }
        let blocks = [0, 1].map(|side| match cells[side] {
            Some(cell) if cell.is_block || cell.value == Value::ZERO => Some(cell.value),
            Some(_) => None,
            None => self.initial_block(states[side], piece.object),
        });
        if let [Some(one), Some(other)] = blocks
            && one == other
        {
            return Cell::block(piece, one);
        }
        merge.dropped.extend(cells.into_iter().flatten());
        let is_uninit = |block: &Value| {
            matches!(self.terms[block.term].term, Term::Uninit | Term::MaybeUninit(_))
        };
        let term = if blocks.iter().flatten().any(is_uninit) {
            Term::MaybeUninit(Value::ZERO)
        } else {
            Term::Merged([Value::ZERO; 2])
        };
        Cell::block(piece, self.terms.add(term, Range::ANY))
    }

    /// Lets the state after one trip of a loop stand for the states after all later ones. `before`
    /// started that trip, and `first_term` is the first term of the loop. Returns whether a value
    /// that came from before the loop has changed, so that the next trip may go another way.
    pub fn generalize(
        &mut self,
        header: BlockId,
        state: &mut State,
        before: &[Box<State>],
        first_term: TermId,
    ) -> bool {
        // The path has jumped into the middle of the loop, and no trip has started at its header.
        if before.is_empty() {
            return true;
        }
        self.steps += state.size();
        let mut has_news = false;
        for variable in self.function.live_variables(header) {
            let value = state.variables[variable];
            if before.iter().all(|earlier| earlier.variables[variable] != value) {
                let old = before[0].variables[variable];
                has_news |= old.term < first_term;
                let is_counter = self.function.variables[variable].is_counter;
                state.variables[variable] = self.generalize_value(state, old, value, is_counter);
            }
        }
        let is_changed = |cell: &&Cell| {
            let is_same = |it: &State| it.cells[it.overlapping(cell.location())] == [**cell];
            !cell.is_block && !before.iter().any(|earlier| is_same(earlier))
        };
        let changed: SmallVec<[Cell; 8]> = state.cells.iter().filter(is_changed).copied().collect();
        for cell in changed {
            let old = self.peek(&before[0], cell.location());
            let value = self.generalize_value(state, old, cell.value, old.term == cell.value.term);
            let place = state.overlapping(cell.location());
            if let [same] = &mut state.cells[place]
                && *same == cell
            {
                same.value = value;
            }
        }
        has_news
    }

    fn generalize_value(
        &mut self,
        state: &mut State,
        old: Value,
        new: Value,
        is_counter: bool,
    ) -> Value {
        let range = self.range_of(state, new);
        let object = self.terms.object(new.term);
        if old == new || matches!(self.terms[new.term].term, Term::Uninit | Term::MaybeUninit(_)) {
            new
        } else if !self.terms.has(new.term, Traits::POINTER) {
            if !is_counter || self.terms.is_local(new.term) {
                return new;
            }
            let later = match new.offset.cmp(&old.offset) {
                _ if old.term != new.term => Range::ANY,
                std::cmp::Ordering::Less => Range::between(i64::MIN, range.high()),
                _ => Range::between(range.low(), i64::MAX),
            };
            self.terms.add(Term::Merged([Value::ZERO; 2]), later)
        } else if object == self.terms.object(old.term) {
            // The trips that are left out may fill the array, or release what is in it.
            if self.terms.is_local(object) {
                let start = if new.offset > old.offset { old.offset } else { i32::MIN };
                let rest = Location { object, bytes: Bytes { start, end: i32::MAX } };
                if !state.cells[state.overlapping(rest)].is_empty() {
                    self.clobber(state, rest);
                }
            }
            self.either([old, new], range)
        } else if matches!(self.terms[object].term, Term::Load { .. })
            && self.terms.has(object, Traits::TRACED)
            && !state.status(object).contains(Status::FREED)
        {
            // A cursor in the caller's list stands for each later node.
            self.terms.add(Term::Merged([new, Value::ZERO]), range)
        } else {
            new
        }
    }
}
