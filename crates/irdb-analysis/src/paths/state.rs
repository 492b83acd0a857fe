//! What is known at one point of a path: a small graph of values, and the memory behind them.

use std::ops::Range as Span;

use irdb_ir::{Arithmetic, Domain, InstId, Quotient, Relation, SymbolKey, Table, id_type};
use smallvec::SmallVec;

use super::facts::Deeds;
use super::fields::LayoutId;
use super::range::Test;
use super::report::TrailId;
use super::variables::VariableId;
use super::{Bytes, FactSet, Path, Range};

id_type! {
    pub(super) SymbolId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Value {
    /// A null pointer and `false` are 0, and `true` is 1.
    Int(i64),
    /// A number, or an address at some distance from one.
    Symbol(SymbolId, Option<i32>),
    /// Whether a symbol passes a test.
    Test(SymbolId, Test),
    /// In memory only: nothing has been written.
    Unwritten,
    /// In memory only: some of the merged paths have written nothing.
    MaybeUnwritten,
    /// What a load got from such memory.
    Garbage(Garbage),
}

impl Value {
    pub fn of(symbol: SymbolId) -> Value {
        Value::Symbol(symbol, Some(0))
    }

    pub fn is_unwritten(self) -> bool {
        matches!(self, Value::Unwritten | Value::MaybeUnwritten)
    }

    /// Whether any part of a cell with this value has the same value.
    pub fn is_uniform(self) -> bool {
        self.is_unwritten() || self == Value::Int(0)
    }

    pub fn symbol(self) -> Option<SymbolId> {
        match self {
            Value::Symbol(symbol, _) => Some(symbol),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Garbage {
    pub load: InstId,
    /// The allocation.
    pub object: InstId,
    /// Whether the object is one scalar. A part of a struct may be padding, which is fine to copy.
    pub is_scalar: bool,
    /// Whether it may only come of merging paths that should have stayed apart.
    pub is_blurred: bool,
    /// Whether some of its bits have been cleared.
    pub is_masked: bool,
}

/// A value that is not known. If it is an address, this also stands for the object there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Symbol {
    pub range: Range,
    pub home: Home,
    pub status: Status,
    /// The fact that comes true if anything depends on it.
    pub read: FactSet,
    /// Whether something in [`State::derived`] is about it.
    pub is_operand: bool,
    /// Whether it seems to have a reference count.
    pub is_counted: bool,
    /// The struct that it has been used as.
    pub layout: Option<LayoutId>,
}

impl Symbol {
    pub fn plain(range: Range) -> Symbol {
        let read = FactSet::default();
        Symbol {
            range,
            home: Home::Unknown,
            status: Status::Escaped,
            read,
            is_operand: false,
            is_counted: false,
            layout: None,
        }
    }

    pub fn private(home: Home, range: Range) -> Symbol {
        Symbol { home, status: Status::Private, ..Symbol::plain(range) }
    }

    pub fn is_null(&self) -> bool {
        self.range == Range::ZERO
    }

    pub fn is_global(&self) -> bool {
        matches!(self.home, Home::Global(_))
    }

    /// Whether this function must free it or hand it on.
    pub fn is_owned(&self) -> bool {
        matches!(self.home, Home::Heap(_)) && self.status == Status::Private && !self.is_null()
    }

    pub fn is_freed(&self) -> bool {
        matches!(self.status, Status::Freed(_)) && !self.is_null()
    }

    /// Whether it is an object that this function made.
    pub fn allocation(&self) -> Option<InstId> {
        match self.home {
            Home::Stack(inst) | Home::Heap(inst) => Some(inst),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    Unknown,
    Input(Path),
    /// An element, at an index known only at run time, of the array behind an input.
    Element(Path),
    Global(SymbolKey),
    Stack(InstId),
    Heap(InstId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    /// Every pointer to it that this function has made is in the state.
    Private,
    Escaped,
    /// Freed by this instruction or, for a stack slot, out of scope since it.
    Freed(InstId),
}

/// Some bytes of an object. Bytes in no cell hold something unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cell {
    pub object: SymbolId,
    pub bytes: Bytes,
    pub value: Value,
    /// Whether the value was put there, and not only found there.
    pub is_stored: bool,
}

/// A result that is remembered, so that the same test gives the same answer later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Derived {
    pub operation: Operation,
    pub operands: [Value; 2],
    pub result: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    And,
    Arithmetic(Arithmetic),
    Quotient(Quotient),
    /// The address of an element.
    Index {
        fixed: i32,
        stride: u32,
    },
    Compare {
        relation: Relation,
        is_unsigned: bool,
    },
    CompareFloats(Domain, Relation),
    /// As `strcmp` does. The result holds until either string is written.
    CompareText,
    /// Of a function that only answers. The result is taken to hold until what it is given is written.
    Call(SymbolKey),
    /// These bytes of a wider value, as of a small struct that came in a register.
    Part(Bytes),
}

#[derive(Debug, Default)]
pub(super) struct State {
    /// Sorted. A slot that is missing here is unwritten.
    pub variables: Vec<(VariableId, Value)>,
    pub symbols: Table<SymbolId, Symbol>,
    /// The symbols that are the addresses of globals, sorted.
    pub globals: Vec<(SymbolKey, SymbolId)>,
    /// Sorted, and none overlap.
    pub cells: Vec<Cell>,
    pub derived: Vec<Derived>,
    /// The allocations whose last pointer is gone, sorted.
    pub lost: Vec<InstId>,
    pub deeds: Deeds,
    /// The last step that led here.
    pub trail: Option<TrailId>,
}

/// Joining numbers the symbols in a fixed order, so this is meaningful for its results.
impl PartialEq for State {
    fn eq(&self, other: &State) -> bool {
        self.deeds == other.deeds
            && self.variables == other.variables
            && self.symbols == other.symbols
            && self.cells == other.cells
            && self.derived == other.derived
            && self.lost == other.lost
    }
}

impl State {
    /// An empty state that most functions' states fit in.
    pub fn with_room() -> State {
        State {
            variables: Vec::with_capacity(16),
            symbols: Vec::with_capacity(32).into(),
            cells: Vec::with_capacity(16),
            ..State::default()
        }
    }

    pub fn clear(&mut self) {
        let State { variables, symbols, globals, cells, derived, lost, deeds, trail } = self;
        variables.clear();
        symbols.truncate(0);
        globals.clear();
        cells.clear();
        derived.clear();
        lost.clear();
        *deeds = Deeds::default();
        *trail = None;
    }

    /// Makes an empty state a copy of another.
    pub fn fill_from(&mut self, original: &State) {
        let State { variables, symbols, globals, cells, derived, lost, deeds, trail } = original;
        self.variables.extend(variables);
        self.symbols.extend_from(symbols);
        self.globals.extend(globals);
        self.cells.extend(cells);
        self.derived.extend(derived);
        self.lost.extend(lost);
        self.deeds = *deeds;
        self.trail = *trail;
    }

    pub fn add_symbol(&mut self, symbol: Symbol) -> SymbolId {
        let id = self.symbols.push(symbol);
        if let Home::Global(key) = symbol.home
            && let Err(place) = self.globals.binary_search_by_key(&key, |entry| entry.0)
        {
            self.globals.insert(place, (key, id));
        }
        id
    }

    pub fn size(&self) -> usize {
        self.variables.len() + self.symbols.len() + self.cells.len()
    }

    pub fn unknown(&mut self, range: Range) -> Value {
        match range.single() {
            Some(number) => Value::Int(number),
            None => Value::of(self.symbols.push(Symbol::plain(range))),
        }
    }

    pub fn variable(&self, variable: VariableId) -> Option<Value> {
        let nth = self.variables.binary_search_by_key(&variable, |entry| entry.0).ok()?;
        Some(self.variables[nth].1)
    }

    pub fn set_variable(&mut self, variable: VariableId, value: Value) {
        match self.variables.binary_search_by_key(&variable, |entry| entry.0) {
            Ok(nth) => self.variables[nth].1 = value,
            Err(nth) => self.variables.insert(nth, (variable, value)),
        }
    }

    pub fn unset_variable(&mut self, variable: VariableId) {
        if let Ok(nth) = self.variables.binary_search_by_key(&variable, |entry| entry.0) {
            self.variables.remove(nth);
        }
    }

    pub fn find_global(&self, key: SymbolKey) -> Option<SymbolId> {
        let nth = self.globals.binary_search_by_key(&key, |entry| entry.0).ok()?;
        Some(self.globals[nth].1)
    }

    pub fn global(&mut self, key: SymbolKey) -> SymbolId {
        let symbol = Symbol { home: Home::Global(key), ..Symbol::plain(Range::NON_ZERO) };
        self.find_global(key).unwrap_or_else(|| self.add_symbol(symbol))
    }

    pub fn range_of(&self, value: Value) -> Range {
        match value {
            Value::Int(number) => Range::exactly(number),
            Value::Symbol(symbol, Some(0)) => self.symbols[symbol].range,
            Value::Symbol(_, Some(_)) => Range::NON_ZERO,
            Value::Symbol(symbol, None) if !self.symbols[symbol].range.contains(0) => {
                Range::NON_ZERO
            }
            Value::Test(symbol, test) => match self.verdict(symbol, test) {
                Some(holds) => Range::exactly(holds.into()),
                None => Range::BOOLEAN,
            },
            _ => Range::ANY,
        }
    }

    /// Whether a value is one of which nothing is known but its range, and which has no object to lose.
    pub fn is_plain_number(&self, value: Value) -> bool {
        let Value::Symbol(symbol, Some(0)) = value else { return false };
        self.symbols[symbol].home == Home::Unknown && self.symbols[symbol].read.is_empty()
    }

    /// Where the cells that overlap some bytes of an object are in `cells`.
    pub fn overlapping(&self, object: SymbolId, bytes: Bytes) -> Span<usize> {
        let start = self
            .cells
            .partition_point(|cell| (cell.object, cell.bytes.end) <= (object, bytes.start));
        let rest = self.cells[start..].iter();
        let len = rest.take_while(|cell| cell.object == object && cell.bytes.start < bytes.end);
        start..start + len.count()
    }

    pub fn cells_of(&self, object: SymbolId) -> &[Cell] {
        &self.cells[self.overlapping(object, Bytes::ALL)]
    }

    /// Removes what is known of some bytes, and returns the cells that they overlapped.
    pub fn cut(&mut self, object: SymbolId, bytes: Bytes) -> SmallVec<[Cell; 2]> {
        self.forget_answers(object);
        let place = self.overlapping(object, bytes);
        if place.is_empty() {
            return SmallVec::new();
        }
        let removed = SmallVec::from_slice(&self.cells[place.clone()]);
        let (first, last) = (self.cells[place.start], self.cells[place.end - 1]);
        let before = Cell { bytes: Bytes { end: bytes.start, ..first.bytes }, ..first };
        let after = Cell { bytes: Bytes { start: bytes.end, ..last.bytes }, ..last };
        let remains = |cell: &Cell| cell.value.is_uniform() && cell.bytes.start < cell.bytes.end;
        self.cells.drain(place.clone());
        for remainder in [after, before].into_iter().filter(remains) {
            self.cells.insert(place.start, remainder);
        }
        removed
    }

    /// Adds a cell where there is none.
    pub fn insert(&mut self, cell: Cell) {
        let place = self.overlapping(cell.object, cell.bytes).start;
        self.cells.insert(place, cell);
    }
}
