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
use super::variables::VariableId;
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
    /// The first new symbol that it went into.
    first_use: Option<SymbolId>,
    /// Where its cells end in [`State::cells`], and how many they are.
    cells_end: u32,
    cell_count: u32,
}

fn olds_of(state: &State) -> Table<SymbolId, Old> {
    let mut olds = Table::filled(state.symbols.len(), Old::default());
    for (cell, end) in state.cells.iter().zip(1..) {
        olds[cell.object].cells_end = end;
        olds[cell.object].cell_count += 1;
    }
    olds
}

struct Joiner<'s> {
    sides: Both<&'s State>,
    merge: Merge,
    out: State,
    /// What each new symbol was made from. A constant has no symbol.
    pairs: Table<SymbolId, Both<Option<SymbolId>>>,
    olds: Both<Table<SymbolId, Old>>,
    /// Private objects of which a pointer is lost in merging. They must escape first.
    untraceable: Both<Vec<SymbolId>>,
}

impl Machine<'_> {
    /// Drops what nothing reaches, and numbers the rest as a merge would.
    pub fn tidy(&mut self, mut state: State) -> State {
        state.note_lost(None);
        let merge = Merge { widens: false, is_forced: true };
        self.join(&state, &state, merge).unwrap_or(state)
    }

    /// The most common conflict, which is quick to see: a slot is written in only one.
    fn differ_in_slots(&self, one: &State, other: &State) -> bool {
        let is_written = |entry: &&(VariableId, Value)| {
            self.variables.kinds[entry.0].is_slot && !entry.1.is_unwritten()
        };
        let [one, other] =
            [one, other].map(|it| it.variables.iter().filter(is_written).map(|entry| entry.0));
        !one.eq(other)
    }

    /// `None` if they conflict.
    pub fn join(&mut self, one: &State, other: &State, merge: Merge) -> Option<State> {
        if !merge.is_forced && self.differ_in_slots(one, other) {
            return None;
        }
        let mut escaped: Option<Both<State>> = None;
        loop {
            let sides = escaped.as_ref().map_or([one, other], |[one, other]| [one, other]);
            let mut joiner = Joiner::new(sides, merge);
            let outcome = joiner.run(self);
            self.steps += joiner.out.size();
            outcome.ok()?;
            let Joiner { out, untraceable, .. } = joiner;
            if untraceable.iter().all(Vec::is_empty) {
                return Some(out);
            }
            let states = escaped.get_or_insert_with(|| [one.clone(), other.clone()]);
            for (state, symbols) in states.iter_mut().zip(untraceable) {
                for symbol in symbols {
                    self.escape_as(state, symbol, End::Unknown);
                }
            }
        }
    }
}

impl<'s> Joiner<'s> {
    fn new(sides: Both<&'s State>, merge: Merge) -> Self {
        let room = sides[0].variables.len() + sides[0].cells.len() + 8;
        let out = State {
            variables: Vec::with_capacity(sides[0].variables.len() + 4),
            symbols: Vec::with_capacity(room).into(),
            ..State::default()
        };
        Joiner {
            sides,
            merge,
            out,
            pairs: Vec::with_capacity(room).into(),
            olds: sides.map(olds_of),
            untraceable: Both::default(),
        }
    }

    fn cells_of(&self, side: usize, object: SymbolId) -> &'s [Cell] {
        let Old { cells_end, cell_count, .. } = self.olds[side][object];
        &self.sides[side].cells[(cells_end - cell_count) as usize..cells_end as usize]
    }

    fn conflict(&self) -> Joined<()> {
        if self.merge.is_forced { Ok(()) } else { Err(Conflict) }
    }

    fn run(&mut self, machine: &Machine<'_>) -> Joined<()> {
        let [one, other] = self.sides;
        if one.deeds != other.deeds
            && machine.facts.unset_outputs(one.deeds) != machine.facts.unset_outputs(other.deeds)
        {
            self.conflict()?;
        }
        self.variables(machine)?;
        self.globals()?;
        // Cells lead to more symbols, which this loop then reaches too.
        let mut next = 0;
        while let Some(object) = self.pairs.ids().nth(next) {
            self.cells(object)?;
            next += 1;
        }
        self.derived();
        self.out.lost = one.lost.iter().chain(&other.lost).copied().collect();
        self.out.lost.sort_unstable();
        self.out.lost.dedup();
        self.out.deeds = machine.facts.merge(one.deeds, other.deeds);
        self.out.trail = one.trail;
        Ok(())
    }

    fn variables(&mut self, machine: &Machine<'_>) -> Joined<()> {
        let [one, other] = self.sides;
        // An outcome of the summary is told by its result, so keep a status with the deeds that it reports.
        let significant = machine.facts.significant;
        let deeds = self.sides.map(|side| side.deeds.may.intersection(significant));
        let mut rest = [&one.variables[..], &other.variables[..]];
        loop {
            let (variable, found) = match rest {
                [[], []] => return Ok(()),
                [[left, ..], [right, ..]] if left.0 == right.0 => {
                    (left.0, [Some(left.1), Some(right.1)])
                }
                [[left, ..], [right, ..]] if right.0 < left.0 => (right.0, [None, Some(right.1)]),
                [[left, ..], _] => (left.0, [Some(left.1), None]),
                [[], [right, ..]] => (right.0, [None, Some(right.1)]),
            };
            for side in [0, 1] {
                rest[side] = &rest[side][usize::from(found[side].is_some())..];
            }
            let kind = machine.variables.kinds[variable];
            let value = match found {
                [Some(left), Some(right)] => {
                    if kind.is_status
                        && deeds[0] != deeds[1]
                        && one.range_of(left).signs() != other.range_of(right).signs()
                    {
                        self.conflict()?;
                    }
                    self.values([left, right])?
                }
                _ if kind.is_slot => self.values(found.map(|it| it.unwrap_or(Value::Unwritten)))?,
                _ => continue,
            };
            self.out.variables.push((variable, value));
        }
    }

    fn globals(&mut self) -> Joined<()> {
        let [one, other] = self.sides;
        let mut common = Vec::new();
        for (left, symbol) in one.symbols.iter() {
            if let Home::Global(key) = symbol.home
                && !self.cells_of(0, left).is_empty()
                && let Some(right) = other.find_global(key)
                && !self.cells_of(1, right).is_empty()
            {
                common.push((key, [Value::of(left), Value::of(right)]));
            }
        }
        common.sort_unstable_by_key(|&(key, _)| key);
        for (_, values) in common {
            self.values(values)?;
        }
        Ok(())
    }

    fn values(&mut self, values: Both<Value>) -> Joined<Value> {
        match values {
            [Value::Symbol(left, from), Value::Symbol(right, to)] => {
                let offset = if from == to { from } else { None };
                Ok(Value::Symbol(self.pair([left, right])?, offset))
            }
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
                let symbol = self.merged(symbols)?;
                self.pairs.push([None, None]);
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
        let symbol = self.sides[side].symbols[id];
        if symbol.is_owned() {
            self.conflict()?;
        }
        if symbol.status == Status::Private && !symbol.is_null() {
            self.untraceable[side].push(id);
        }
        Ok(())
    }

    fn have_same_home(&self, [left, right]: Both<SymbolId>) -> bool {
        match (self.sides[0].symbols[left].home, self.sides[1].symbols[right].home) {
            (Home::Heap(_), Home::Heap(_)) => true,
            (one, other) => one == other,
        }
    }

    fn find_pair(&self, ids: Both<SymbolId>) -> Option<SymbolId> {
        let first = self.olds[0][ids[0]].first_use?;
        if self.pairs[first] == ids.map(Some) {
            return Some(first);
        }
        self.pairs.ids().find(|&new| self.pairs[new] == ids.map(Some))
    }

    fn pair(&mut self, ids: Both<SymbolId>) -> Joined<SymbolId> {
        if let Some(known) = self.find_pair(ids) {
            return Ok(known);
        }
        let symbols = [self.sides[0].symbols[ids[0]], self.sides[1].symbols[ids[1]]];
        let is_repeated = [0, 1].iter().any(|&side| self.olds[side][ids[side]].first_use.is_some());
        // One object of this function's cannot become two.
        if !self.have_same_home(ids) || is_repeated && symbols[0].allocation().is_some() {
            self.lose(0, Value::of(ids[0]))?;
            self.lose(1, Value::of(ids[1]))?;
        }
        let symbol = self.merged(symbols)?;
        let new = self.out.symbols.push(symbol);
        self.pairs.push(ids.map(Some));
        for side in [0, 1] {
            self.olds[side][ids[side]].first_use.get_or_insert(new);
        }
        Ok(new)
    }

    #[inline]
    fn merged(&self, [one, other]: Both<Symbol>) -> Joined<Symbol> {
        if one == other {
            return Ok(one);
        }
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
        Ok(Symbol { range, home, status, read, is_operand, layout: one.layout.or(other.layout) })
    }

    /// Walks the cells of a pair of objects together, in the order of their offsets.
    fn cells(&mut self, object: SymbolId) -> Joined<()> {
        let [Some(left), Some(right)] = self.pairs[object] else { return Ok(()) };
        let mut rest = [self.cells_of(0, left), self.cells_of(1, right)];
        if rest[0].is_empty() && rest[1].is_empty() {
            return Ok(());
        }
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
            if !self.is_dull([left, right]) {
                let value = self.values([left.value, right.value])?;
                self.add_cell(Cell {
                    object,
                    bytes,
                    value,
                    is_stored: left.is_stored || right.is_stored,
                });
            }
            return Ok(());
        }
        for (side, cell) in cells.into_iter().enumerate() {
            let Some(cell) = cell else { continue };
            if cell.value.is_unwritten() {
                self.conflict()?;
                self.add_cell(Cell {
                    object,
                    bytes,
                    value: Value::MaybeUnwritten,
                    is_stored: true,
                });
            } else if cell.value.symbol().is_some_and(|it| self.sides[side].symbols[it].is_freed())
            {
                self.conflict()?;
            } else if cell.is_stored {
                self.lose(side, cell.value)?;
            }
        }
        Ok(())
    }

    /// Whether two cells say nothing that loading them afresh would not.
    fn is_dull(&self, cells: Both<Cell>) -> bool {
        [0, 1].into_iter().all(|side| {
            let Some(id) = cells[side].value.symbol() else { return false };
            let symbol = self.sides[side].symbols[id];
            let says_nothing =
                symbol.range == Range::ANY && !symbol.is_operand && !symbol.is_freed();
            says_nothing
                && (symbol.status == Status::Escaped || !cells[side].is_stored)
                && self.olds[side][id].first_use.is_none()
                && self.cells_of(side, id).is_empty()
        })
    }

    fn add_cell(&mut self, cell: Cell) {
        match self.out.cells.last_mut() {
            Some(last)
                if (last.object, last.bytes.end, last.value)
                    == (cell.object, cell.bytes.start, cell.value)
                    && cell.value.is_unwritten() =>
            {
                last.bytes.end = cell.bytes.end;
            }
            _ => self.out.cells.push(cell),
        }
    }

    /// Keeps what both sides remember about symbols that are still there.
    fn derived(&mut self) {
        for left in &self.sides[0].derived {
            for right in self.sides[1].derived.iter().filter(|it| it.operation == left.operation) {
                let operand = |nth: usize| self.known([left.operands[nth], right.operands[nth]]);
                if let (Some(first), Some(second)) = (operand(0), operand(1))
                    && let Ok(result) = self.values([left.result, right.result])
                {
                    self.out.derived.push(Derived { operands: [first, second], result, ..*left });
                    break;
                }
            }
        }
    }

    /// What two values have already been merged into.
    fn known(&self, values: Both<Value>) -> Option<Value> {
        match values {
            [Value::Int(left), Value::Int(right)] if left == right => Some(values[0]),
            [Value::Symbol(left, from), Value::Symbol(right, to)] if from == to => {
                Some(Value::Symbol(self.find_pair([left, right])?, from))
            }
            _ => None,
        }
    }
}
