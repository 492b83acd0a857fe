//! Merges two states into one that covers both.
//!
//! It walks the two graphs together from the variables, and makes a symbol for each *pair* of
//! symbols that it meets. So what is equal on both sides stays equal, what nothing reaches is dropped,
//! and the result is numbered in a fixed order:
//!
//! ```text
//! p = s1, q = s1, n = 0      and      p = s7, q = s7, n = 4
//! give p = t0, q = t0, n = t1 in {0, 4}
//! ```
//!
//! States *conflict* if something is unwritten, owned or freed in only one. They then stay apart,
//! unless the merge is forced.

use irdb_ir::Table;

use super::machine::Machine;
use super::report::End;
use super::state::{Cell, Derived, Home, State, Status, Symbol, SymbolId, Value};
use super::variables::{VariableId, Variables};
use super::{Bytes, Range};

#[derive(Clone, Copy)]
pub(super) struct Merge {
    /// Whether this is at the head of a loop, where the first state is the earlier one.
    pub widens: bool,
    pub is_forced: bool,
}

/// The two states must stay apart.
struct Conflict;

type Joined<T> = Result<T, Conflict>;

/// One thing for each of the two states.
type Both<T> = [T; 2];

/// What a merge keeps for a symbol of either side.
#[derive(Clone, Copy, Default)]
struct Old {
    first_use: Option<FirstUse>,
    /// Where its cells end in [`State::cells`], and how many they are.
    cells_end: u32,
    cell_count: u32,
}

/// The first new symbol that an old one went into, and the other side's symbol that went with it.
#[derive(Clone, Copy)]
struct FirstUse {
    new: SymbolId,
    partner: SymbolId,
}

/// A new symbol, and the two that it was made from.
#[derive(Clone, Copy)]
struct Pair {
    new: SymbolId,
    olds: Both<SymbolId>,
}

/// The tables of a merge. They are kept for the next one, which saves allocating them.
#[derive(Default)]
pub(super) struct Scratch {
    olds: Both<Table<SymbolId, Old>>,
    /// The pairs that have cells, in the order of their new symbols.
    objects: Vec<Pair>,
    /// The pairs that are not the first use of their left symbol.
    repeats: Vec<Pair>,
    /// Private objects of which a pointer is lost in merging. They must escape first.
    untraceable: Both<Vec<SymbolId>>,
}

impl Scratch {
    fn prepare(&mut self, sides: Both<&State>) {
        self.objects.clear();
        self.repeats.clear();
        for (side, state) in sides.into_iter().enumerate() {
            self.untraceable[side].clear();
            let olds = &mut self.olds[side];
            olds.refill(state.symbols.len(), Old::default());
            for (cell, end) in state.cells.iter().zip(1..) {
                let old = &mut olds[cell.object];
                old.cells_end = end;
                old.cell_count += 1;
            }
        }
    }
}

struct Joiner<'s> {
    sides: Both<&'s State>,
    merge: Merge,
    out: &'s mut State,
    scratch: &'s mut Scratch,
}

impl Machine<'_> {
    /// Drops what nothing reaches, and numbers the rest as a merge would.
    pub fn tidy(&mut self, mut state: Box<State>) -> Box<State> {
        state.note_lost(None);
        let merge = Merge { widens: false, is_forced: true };
        let Some(tidied) = self.join(&state, &state, merge) else { return state };
        self.spares.give_back(state);
        tidied
    }

    /// Whether merging `later` into a tidy state would leave that as it is.
    pub fn covers(&mut self, earlier: &State, later: &State) -> bool {
        let merge = Merge { widens: false, is_forced: false };
        let Some(joined) = self.join(earlier, later, merge) else { return false };
        let is_unchanged = *joined == *earlier;
        self.spares.give_back(joined);
        is_unchanged
    }

    /// The common conflicts, which are quick to see.
    fn plainly_conflict(&self, one: &State, other: &State) -> bool {
        if one.variables.len() != other.variables.len() && self.differ_in_slots(one, other) {
            return true;
        }
        if one.deeds == other.deeds {
            return false;
        }
        if self.facts.unset_outputs(one.deeds) != self.facts.unset_outputs(other.deeds) {
            return true;
        }
        // An outcome of the summary is told by its result, so keep a status with the deeds that it reports.
        let differs = |&status: &VariableId| match (one.variable(status), other.variable(status)) {
            (Some(left), Some(right)) => {
                one.range_of(left).signs() != other.range_of(right).signs()
            }
            _ => false,
        };
        self.facts.tell_apart(one.deeds, other.deeds) && self.variables.statuses.iter().any(differs)
    }

    /// Whether a slot is written in only one.
    fn differ_in_slots(&self, one: &State, other: &State) -> bool {
        let is_written = |entry: &&(VariableId, Value)| {
            self.variables.is_a_slot[entry.0] && !entry.1.is_unwritten()
        };
        let [one, other] =
            [one, other].map(|it| it.variables.iter().filter(is_written).map(|entry| entry.0));
        !one.eq(other)
    }

    /// `None` if they conflict.
    pub fn join(&mut self, one: &State, other: &State, merge: Merge) -> Option<Box<State>> {
        if !merge.is_forced && self.plainly_conflict(one, other) {
            return None;
        }
        let mut escaped: Option<Both<Box<State>>> = None;
        loop {
            let sides = escaped.as_ref().map_or([one, other], |[one, other]| [one, other]);
            let mut out = self.spares.empty();
            self.scratch.prepare(sides);
            let mut joiner = Joiner { sides, merge, out: &mut out, scratch: &mut self.scratch };
            let outcome = joiner.run(self.variables);
            self.steps += out.size();
            if outcome.is_ok() && self.scratch.untraceable.iter().all(Vec::is_empty) {
                out.deeds = self.facts.merge(sides[0].deeds, sides[1].deeds);
                return Some(out);
            }
            self.spares.give_back(out);
            outcome.ok()?;
            let untraceable = std::mem::take(&mut self.scratch.untraceable);
            let states =
                escaped.get_or_insert_with(|| [self.spares.copy(one), self.spares.copy(other)]);
            for (state, symbols) in states.iter_mut().zip(untraceable) {
                for symbol in symbols {
                    self.escape_as(state, symbol, End::Unknown);
                }
            }
        }
    }
}

impl<'s> Joiner<'s> {
    fn cells_of(&self, side: usize, object: SymbolId) -> &'s [Cell] {
        let Old { cells_end, cell_count, .. } = self.scratch.olds[side][object];
        &self.sides[side].cells[(cells_end - cell_count) as usize..cells_end as usize]
    }

    fn conflict(&self) -> Joined<()> {
        if self.merge.is_forced { Ok(()) } else { Err(Conflict) }
    }

    fn run(&mut self, variables: &Variables) -> Joined<()> {
        let [one, other] = self.sides;
        self.variables(variables)?;
        if !one.globals.is_empty() {
            self.globals()?;
        }
        // Cells lead to more objects, which this loop then reaches too.
        let mut next = 0;
        while let Some(&object) = self.scratch.objects.get(next) {
            self.cells(object)?;
            next += 1;
        }
        self.derived();
        if !one.lost.is_empty() || !other.lost.is_empty() {
            self.out.lost.extend(one.lost.iter().chain(&other.lost));
            self.out.lost.sort_unstable();
            self.out.lost.dedup();
        }
        self.out.trail = one.trail;
        Ok(())
    }

    fn variables(&mut self, variables: &Variables) -> Joined<()> {
        let mut lefts = &self.sides[0].variables[..];
        let mut rights = &self.sides[1].variables[..];
        loop {
            while let ([left, left_tail @ ..], [right, right_tail @ ..]) = (lefts, rights)
                && left.0 == right.0
            {
                let value = self.values(&left.1, &right.1)?;
                self.out.variables.push((left.0, value));
                (lefts, rights) = (left_tail, right_tail);
            }
            // The next variable is on one side only.
            let (variable, left, right) = match (lefts, rights) {
                ([], []) => return Ok(()),
                ([left, tail @ ..], _) if rights.first().is_none_or(|right| left.0 < right.0) => {
                    lefts = tail;
                    (left.0, left.1, Value::Unwritten)
                }
                _ => {
                    let right = rights[0];
                    rights = &rights[1..];
                    (right.0, Value::Unwritten, right.1)
                }
            };
            if variables.is_a_slot[variable] {
                let value = self.unlike_values([left, right])?;
                self.out.variables.push((variable, value));
            }
        }
    }

    /// Keeps what both sides know of the contents of a global.
    fn globals(&mut self) -> Joined<()> {
        let [one, other] = self.sides;
        for &(key, left) in &one.globals {
            if !self.cells_of(0, left).is_empty()
                && let Some(right) = other.find_global(key)
                && !self.cells_of(1, right).is_empty()
            {
                self.pair([left, right])?;
            }
        }
        Ok(())
    }

    /// Most of a merge's time is spent here, on two symbols.
    #[inline(always)]
    fn values(&mut self, left: &Value, right: &Value) -> Joined<Value> {
        if let (&Value::Symbol(left, from), &Value::Symbol(right, to)) = (left, right) {
            let offset = if from == to { from } else { None };
            return Ok(Value::Symbol(self.pair([left, right])?, offset));
        }
        self.unlike_values([*left, *right])
    }

    fn unlike_values(&mut self, values: Both<Value>) -> Joined<Value> {
        match values {
            [Value::Test(left, test), Value::Test(right, same)]
                if test == same && self.have_same_home([left, right]) =>
            {
                Ok(Value::Test(self.pair([left, right])?, test))
            }
            [Value::Int(left), Value::Int(right)] if left == right => Ok(values[0]),
            [Value::Unwritten, Value::Unwritten] => Ok(Value::Unwritten),
            [Value::Garbage(_), Value::Garbage(_)] => Ok(values[0]),
            [left, right] if left.is_unwritten() && right.is_unwritten() => {
                Ok(Value::MaybeUnwritten)
            }
            [left, right] if left.is_unwritten() || right.is_unwritten() => {
                self.give_up(values)?;
                Ok(Value::MaybeUnwritten)
            }
            [garbage @ Value::Garbage(_), _] | [_, garbage @ Value::Garbage(_)] => {
                self.give_up(values)?;
                Ok(garbage)
            }
            _ => {
                let symbols = [0, 1].map(|side| match values[side] {
                    Value::Symbol(symbol, Some(0)) => self.sides[side].symbols[symbol],
                    value => Symbol::plain(self.sides[side].range_of(value)),
                });
                for (side, value) in values.into_iter().enumerate() {
                    self.lose(side, value)?;
                }
                let symbol = self.merged(&symbols[0], &symbols[1])?;
                Ok(Value::of(self.out.symbols.push(symbol)))
            }
        }
    }

    fn give_up(&mut self, values: Both<Value>) -> Joined<()> {
        self.conflict()?;
        self.lose(0, values[0])?;
        self.lose(1, values[1])
    }

    /// Notes that the result will not have this pointer.
    fn lose(&mut self, side: usize, value: Value) -> Joined<()> {
        let Some(id) = value.symbol() else { return Ok(()) };
        let symbol = &self.sides[side].symbols[id];
        if symbol.is_owned() {
            self.conflict()?;
        }
        if symbol.status == Status::Private && !symbol.is_null() {
            self.scratch.untraceable[side].push(id);
        }
        Ok(())
    }

    fn have_same_home(&self, [left, right]: Both<SymbolId>) -> bool {
        match (self.sides[0].symbols[left].home, self.sides[1].symbols[right].home) {
            (Home::Heap(_), Home::Heap(_)) => true,
            (one, other) => one == other,
        }
    }

    #[inline]
    fn find_pair(&self, ids: Both<SymbolId>) -> Option<SymbolId> {
        let first = self.scratch.olds[0][ids[0]].first_use?;
        if first.partner == ids[1] {
            return Some(first.new);
        }
        Some(self.scratch.repeats.iter().find(|pair| pair.olds == ids)?.new)
    }

    #[inline(always)]
    fn pair(&mut self, ids @ [left, right]: Both<SymbolId>) -> Joined<SymbolId> {
        let [left_olds, right_olds] = &mut self.scratch.olds;
        let (left_old, right_old) = (&mut left_olds[left], &mut right_olds[right]);
        let symbol = &self.sides[0].symbols[left];
        match (left_old.first_use, right_old.first_use) {
            (Some(first), _) if first.partner == right => Ok(first.new),
            // What happened since the paths parted has left most symbols alone.
            (None, None) if *symbol == self.sides[1].symbols[right] && !symbol.is_global() => {
                let new = self.out.symbols.push(*symbol);
                left_old.first_use = Some(FirstUse { new, partner: right });
                right_old.first_use = Some(FirstUse { new, partner: left });
                if left_old.cell_count + right_old.cell_count > 0 {
                    self.scratch.objects.push(Pair { new, olds: ids });
                }
                Ok(new)
            }
            _ => self.any_pair(ids),
        }
    }

    fn any_pair(&mut self, ids: Both<SymbolId>) -> Joined<SymbolId> {
        if let Some(known) = self.find_pair(ids) {
            return Ok(known);
        }
        let symbols = [&self.sides[0].symbols[ids[0]], &self.sides[1].symbols[ids[1]]];
        let olds = [self.scratch.olds[0][ids[0]], self.scratch.olds[1][ids[1]]];
        let is_repeated = olds[0].first_use.is_some() || olds[1].first_use.is_some();
        // One object of this function's cannot become two.
        if !self.have_same_home(ids) || is_repeated && symbols[0].allocation().is_some() {
            self.lose(0, Value::of(ids[0]))?;
            self.lose(1, Value::of(ids[1]))?;
        }
        let symbol = self.merged(symbols[0], symbols[1])?;
        let new = self.out.add_symbol(symbol);
        if olds[0].first_use.is_some() {
            self.scratch.repeats.push(Pair { new, olds: ids });
        }
        if olds[0].cell_count + olds[1].cell_count > 0 {
            self.scratch.objects.push(Pair { new, olds: ids });
        }
        for (side, other) in [(0, 1), (1, 0)] {
            let first_use = &mut self.scratch.olds[side][ids[side]].first_use;
            first_use.get_or_insert(FirstUse { new, partner: ids[other] });
        }
        Ok(new)
    }

    #[inline]
    fn merged(&self, one: &Symbol, other: &Symbol) -> Joined<Symbol> {
        let home = match (one.home, other.home) {
            (Home::Heap(_), Home::Heap(_)) => one.home,
            _ if one.home == other.home => one.home,
            _ => Home::Unknown,
        };
        if one.is_owned() != other.is_owned() {
            self.conflict()?;
        }
        let status = match (one.status, other.status) {
            (Status::Freed(_), Status::Freed(_)) => one.status,
            // Null is as good as freed, so `if (p) free(p)` leaves one state.
            (freed @ Status::Freed(_), _) if other.is_null() => freed,
            (_, freed @ Status::Freed(_)) if one.is_null() => freed,
            (Status::Private, Status::Private) if home != Home::Unknown => Status::Private,
            _ => {
                if one.is_freed() != other.is_freed() && !matches!(home, Home::Stack(_)) {
                    self.conflict()?;
                }
                Status::Escaped
            }
        };
        let range = if self.merge.widens {
            one.range.widen(other.range)
        } else {
            one.range.hull(other.range)
        };
        let read = one.read.intersection(other.read);
        let is_operand = one.is_operand && other.is_operand;
        let is_counted = one.is_counted || other.is_counted;
        Ok(Symbol {
            range,
            home,
            status,
            read,
            is_operand,
            is_counted,
            layout: one.layout.or(other.layout),
        })
    }

    /// Walks the cells of a pair of objects together, in the order of their offsets.
    fn cells(&mut self, Pair { new: object, olds }: Pair) -> Joined<()> {
        let mut lefts = self.cells_of(0, olds[0]);
        let mut rights = self.cells_of(1, olds[1]);
        // Nearly all cells have a twin on the other side, or nothing there at all.
        loop {
            match (lefts, rights) {
                ([], []) => return Ok(()),
                ([left, left_tail @ ..], [right, right_tail @ ..]) if left.bytes == right.bytes => {
                    self.twin_cells(object, left.bytes, [left, right])?;
                    (lefts, rights) = (left_tail, right_tail);
                }
                ([left, tail @ ..], _) if ends_before(left, rights) => {
                    self.lone_cell(object, left.bytes, 0, left)?;
                    lefts = tail;
                }
                (_, [right, tail @ ..]) if ends_before(right, lefts) => {
                    self.lone_cell(object, right.bytes, 1, right)?;
                    rights = tail;
                }
                _ => return self.overlapping_cells(object, [lefts, rights]),
            }
        }
    }

    fn overlapping_cells(&mut self, object: SymbolId, mut rest: Both<&[Cell]>) -> Joined<()> {
        let mut done = i32::MIN;
        while let Some(first) = rest.iter().filter_map(|it| Some(it.first()?.bytes.start)).min() {
            // The next stretch that has one cell, or none, on each side.
            let start = first.max(done);
            let heads = rest.map(|cells| cells.first().copied());
            let edge = |cell: &Cell| {
                if cell.bytes.start > start { cell.bytes.start } else { cell.bytes.end }
            };
            done = heads.iter().flatten().map(edge).min().unwrap_or(i32::MAX);
            let bytes = Bytes { start, end: done };
            self.stretch(
                object,
                bytes,
                heads.map(|head| head.filter(|it| it.bytes.overlaps(bytes))),
            )?;
            rest = rest.map(|cells| match cells {
                [head, tail @ ..] if head.bytes.end <= done => tail,
                _ => cells,
            });
        }
        Ok(())
    }

    fn stretch(&mut self, object: SymbolId, bytes: Bytes, cells: Both<Option<Cell>>) -> Joined<()> {
        let fits = |cell: &Cell| cell.bytes == bytes || cell.value.is_uniform();
        if let [Some(left), Some(right)] = cells
            && fits(&left)
            && fits(&right)
        {
            return self.twin_cells(object, bytes, [&left, &right]);
        }
        for (side, cell) in cells.iter().enumerate() {
            if let Some(cell) = cell {
                self.lone_cell(object, bytes, side, cell)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn twin_cells(
        &mut self,
        object: SymbolId,
        bytes: Bytes,
        [left, right]: Both<&Cell>,
    ) -> Joined<()> {
        if !(self.is_dull(0, left) && self.is_dull(1, right)) {
            let value = self.values(&left.value, &right.value)?;
            self.add_cell(Cell {
                object,
                bytes,
                value,
                is_stored: left.is_stored || right.is_stored,
            });
        }
        Ok(())
    }

    /// Some bytes of which only one side knows something.
    fn lone_cell(
        &mut self,
        object: SymbolId,
        bytes: Bytes,
        side: usize,
        cell: &Cell,
    ) -> Joined<()> {
        if cell.value.is_unwritten() {
            self.conflict()?;
            self.add_cell(Cell { object, bytes, value: Value::MaybeUnwritten, is_stored: true });
        } else if cell.value.symbol().is_some_and(|it| self.sides[side].symbols[it].is_freed()) {
            self.conflict()?;
        } else if cell.is_stored {
            self.lose(side, cell.value)?;
        }
        Ok(())
    }

    /// Whether a cell says nothing that loading it afresh would not.
    #[inline]
    fn is_dull(&self, side: usize, cell: &Cell) -> bool {
        let Some(id) = cell.value.symbol() else { return false };
        let old = &self.scratch.olds[side][id];
        if old.first_use.is_some() || old.cell_count > 0 {
            return false;
        }
        let symbol = &self.sides[side].symbols[id];
        let says_nothing = symbol.range == Range::ANY && !symbol.is_operand && !symbol.is_freed();
        says_nothing && (symbol.status == Status::Escaped || !cell.is_stored)
    }

    #[inline]
    fn add_cell(&mut self, cell: Cell) {
        match self.out.cells.last_mut() {
            Some(last)
                if cell.value.is_unwritten()
                    && (last.object, last.bytes.end, last.value)
                        == (cell.object, cell.bytes.start, cell.value) =>
            {
                last.bytes.end = cell.bytes.end;
            }
            _ => self.out.cells.push(cell),
        }
    }

    /// Keeps what both sides remember about symbols that are still there.
    fn derived(&mut self) {
        for left in &self.sides[0].derived {
            let Some((first, first_partner)) = self.known(left.operands[0]) else { continue };
            let Some((second, second_partner)) = self.known(left.operands[1]) else { continue };
            let is_twin = |right: &&Derived| {
                right.operands == [first_partner, second_partner]
                    && right.operation == left.operation
            };
            if let Some(right) = self.sides[1].derived.iter().find(is_twin)
                && let Ok(result) = self.values(&left.result, &right.result)
            {
                self.out.derived.push(Derived { operands: [first, second], result, ..*left });
            }
        }
    }

    /// What a value of the left side has been merged into, and with which value of the right side.
    fn known(&self, value: Value) -> Option<(Value, Value)> {
        match value {
            Value::Int(_) => Some((value, value)),
            Value::Symbol(left, offset) => {
                let FirstUse { new, partner } = self.scratch.olds[0][left].first_use?;
                Some((Value::Symbol(new, offset), Value::Symbol(partner, offset)))
            }
            _ => None,
        }
    }
}

fn ends_before(cell: &Cell, others: &[Cell]) -> bool {
    others.first().is_none_or(|other| cell.bytes.end <= other.bytes.start)
}
