//! The life of an object: made, handed on, freed or lost.

use irdb_ir::{Access, Allocation, Contents, InstId, Region, Table};
use smallvec::{SmallVec, smallvec};

use super::machine::{Machine, NOTHING, Stepped};
use super::memory::{Certainty, Location};
use super::report::{End, Ending, FaultKind};
use super::state::{Cell, Home, State, Status, Symbol, SymbolId, Value};
use super::{Action, Bytes, Novelty, Range};

impl State {
    /// Moves each owned object that neither a variable nor `result` leads to into `lost`.
    pub fn note_lost(&mut self, result: Option<Value>) {
        if !self.symbols.values().iter().any(Symbol::is_owned) {
            return;
        }
        // An allocation that has turned out to have failed holds nothing.
        for cell in self
            .cells
            .extract_if(.., |cell| self.symbols[cell.object].is_null())
            .collect::<Vec<_>>()
        {
            if let Some(inner) = cell.value.symbol() {
                self.symbols[inner].status = Status::Escaped;
            }
        }
        let mut is_reached = Table::filled(self.symbols.len(), false);
        let mut pending: Vec<_> =
            self.variables.iter().map(|entry| entry.1).chain(result).collect();
        while let Some(value) = pending.pop() {
            // A test that is yet to be branched on may show that the pointer is null.
            if let Value::Symbol(symbol, _) | Value::Test(symbol, _) = value
                && !std::mem::replace(&mut is_reached[symbol], true)
            {
                pending.extend(self.cells_of(symbol).iter().map(|cell| cell.value));
            }
        }
        for id in self.symbols.ids() {
            if self.symbols[id].is_owned() && !is_reached[id] {
                self.symbols[id].status = Status::Escaped;
                self.lost.extend(self.symbols[id].allocation());
            }
        }
        self.lost.sort_unstable();
        self.lost.dedup();
    }

    /// A write through a node's link may be to whatever led to that node. That is how a node is
    /// taken out of a list, as in `node->prev->next = node->next`.
    pub fn doubt_links_to(&mut self, written: SymbolId) {
        let links = self
            .cells
            .iter()
            .filter(|cell| !cell.is_stored && cell.value.symbol() == Some(written));
        let nodes: SmallVec<[_; 2]> = links.map(|cell| cell.object).collect();
        if nodes.is_empty() {
            return;
        }
        self.cells.retain(|cell| {
            cell.is_stored || !cell.value.symbol().is_some_and(|it| nodes.contains(&it))
        });
    }

    fn fill_object(&mut self, object: SymbolId, value: Value) {
        self.insert(Cell { object, bytes: Bytes::ALL, value, is_stored: true });
    }
}

impl Machine<'_> {
    pub fn allocate(&mut self, state: &mut State, allocation: Allocation) -> Value {
        let inst = self.site.inst;
        let Some(result) = self.body.result(inst) else { return NOTHING };
        for nth in 0..self.body[inst].operands.len() {
            let argument = self.operand(state, nth);
            self.inspect(state, argument);
            self.escape(state, argument);
        }
        let symbol = match allocation.region {
            _ if self.variables.is_slot[result] => return NOTHING,
            _ if self.variables.has_scope[result] => return state.unknown(Range::NON_ZERO),
            Region::Stack => Symbol::private(Home::Stack(inst), Range::NON_ZERO),
            Region::Heap | Region::Refusable => Symbol::private(Home::Heap(inst), Range::ANY),
            _ => return state.unknown(Range::ANY),
        };
        let object = state.symbols.push(symbol);
        match allocation.contents {
            Contents::Unwritten => state.fill_object(object, Value::Unwritten),
            Contents::Zeroed => state.fill_object(object, Value::Int(0)),
            Contents::Unknown => {}
        }
        Value::of(object)
    }

    /// A heap object that the running call hands over.
    pub fn receive(&mut self, state: &mut State, range: Range, novelty: Novelty) -> Value {
        let Novelty { unset, owning } = novelty;
        let object = state.symbols.push(Symbol::private(Home::Heap(self.site.inst), range));
        let mut start = 0;
        while start < u64::BITS && unset >> start != 0 {
            start += (unset >> start).trailing_zeros();
            let end = start + (unset >> start).trailing_ones();
            let bytes = Bytes { start: start as i32, end: end as i32 };
            state.insert(Cell { object, bytes, value: Value::Unwritten, is_stored: true });
            start = end;
        }
        for nth in (0..32).filter(|nth| owning >> nth & 1 == 1) {
            let value = self.receive(state, Range::ANY, Novelty::default());
            let bytes = Bytes::first(Some(8)).shifted(Some(8 * nth));
            state.insert(Cell { object, bytes, value, is_stored: true });
        }
        Value::of(object)
    }

    fn subject(&self) -> Option<usize> {
        let operands = self.body.operands_of(self.site.inst);
        operands.iter().position(|operand| operand.access.contains(Access::SUBJECT))
    }

    /// Starts or ends the lifetime of a stack object.
    pub fn scope(&mut self, state: &mut State, is_end: bool) -> Stepped {
        let Some(nth) = self.subject() else { return Ok(NOTHING) };
        let address = self.body.operand(self.site.inst, nth);
        if let (Some(slot), true) = (self.variables.of[address], self.variables.is_slot[address]) {
            state.unset_variable(slot);
        } else if self.variables.has_scope[address]
            && !is_end
            && let (Some(variable), Some(allocation)) =
                (self.variables.of[address], self.body.defining_inst(address))
        {
            let object =
                state.symbols.push(Symbol::private(Home::Stack(allocation), Range::NON_ZERO));
            state.fill_object(object, Value::Unwritten);
            state.set_variable(variable, Value::of(object));
        } else if let Value::Symbol(object, Some(0)) = self.operand(state, nth)
            && matches!(state.symbols[object].home, Home::Stack(_))
        {
            state.cut(object, Bytes::ALL);
            if is_end {
                state.symbols[object].status = Status::Freed(self.site.inst);
            } else {
                state.symbols[object].status = Status::Private;
                state.fill_object(object, Value::Unwritten);
            }
        }
        Ok(NOTHING)
    }

    pub fn free_operand(&mut self, state: &mut State) -> Stepped {
        if let Some(nth) = self.subject() {
            let pointer = self.operand(state, nth);
            self.free(state, pointer);
        }
        Ok(NOTHING)
    }

    pub fn free(&mut self, state: &mut State, pointer: Value) {
        self.inspect(state, pointer);
        let Value::Symbol(object, Some(0)) = pointer else {
            // An allocator may keep a header before what it hands out.
            return self.escape(state, pointer);
        };
        let symbol = state.symbols[object];
        if symbol.is_null() || matches!(symbol.home, Home::Stack(_) | Home::Global(_)) {
            return;
        }
        if let Status::Freed(first) = symbol.status {
            if self.may_have_references(symbol, first) {
                return;
            }
            let mut fault = self.fault(FaultKind::DoubleFree);
            fault.allocation = symbol.allocation();
            fault.other = Some(first);
            return self.findings.add(fault, state.trail);
        }
        self.note_end(symbol, End::Freed);
        self.note_disposal(state, object);
        self.record(state, object, Action::Free, Certainty::Must);
        state.symbols[object].status = Status::Freed(self.site.inst);
        state.cut(object, Bytes::ALL);
    }

    /// Whether a reference count may rule out the path from a `free` to the running instruction.
    pub fn may_have_references(&self, symbol: Symbol, free: InstId) -> bool {
        symbol.is_counted && self.body[free].block != self.body[self.site.inst].block
    }

    pub fn note_end(&mut self, symbol: Symbol, end: End) {
        if let Home::Heap(allocation) = symbol.home
            && !symbol.is_null()
        {
            self.endings.push(Ending { allocation, at: self.site.inst, end });
        }
    }

    /// Notes that other code may have a pointer, and so all that it leads to.
    pub fn escape(&mut self, state: &mut State, pointer: Value) {
        if let Some(object) = pointer.symbol()
            && state.symbols[object].status == Status::Private
        {
            self.escape_as(state, object, End::HandedOn);
        }
    }

    pub fn escape_as(&mut self, state: &mut State, object: SymbolId, end: End) {
        let mut pending: SmallVec<[_; 8]> = smallvec![object];
        while let Some(object) = pending.pop() {
            let symbol = state.symbols[object];
            // A merge that loses track of a pointer cannot go on until its object has escaped.
            let stays = self.is_trusted(&symbol) && end != End::Unknown;
            if symbol.status != Status::Private || symbol.is_null() || stays {
                continue;
            }
            state.symbols[object].status = Status::Escaped;
            self.note_end(symbol, end);
            self.record(state, object, Action::Escape, Certainty::May);
            let place = state.overlapping(object, Bytes::ALL);
            pending
                .extend(state.cells[place.clone()].iter().filter_map(|cell| cell.value.symbol()));
            // Whoever has the pointer may be the one to write it.
            state.cells.extract_if(place, |cell| cell.value.is_unwritten()).count();
        }
    }

    /// Notes that other code may have the pointers in some bytes, and may write through them.
    pub fn expose(&mut self, state: &mut State, location: Location) {
        let Location { object, bytes } = location;
        if bytes == Bytes::ALL && self.is_trusted(&state.symbols[object]) {
            return;
        }
        self.record(state, object, Action::Expose(bytes), Certainty::May);
        let cells = &state.cells[state.overlapping(object, bytes)];
        if cells.is_empty() {
            return;
        }
        let held: SmallVec<[_; 8]> = cells.iter().filter_map(|cell| cell.value.symbol()).collect();
        for inner in held {
            self.escape(state, Value::of(inner));
            if inner != object {
                self.forget(state, inner);
            }
        }
    }

    /// Notes that other code may have read and written all of an object.
    pub fn clobber(&mut self, state: &mut State, object: SymbolId) {
        let whole = Location { object, bytes: Bytes::ALL };
        if state.symbols[object].status == Status::Private {
            self.expose(state, whole);
            self.overwrite(state, whole, Certainty::May);
        } else {
            self.forget(state, object);
        }
    }

    /// Drops what is known of the contents of an escaped object, and of all that it leads to.
    fn forget(&mut self, state: &mut State, object: SymbolId) {
        let mut pending: SmallVec<[_; 8]> = smallvec![object];
        while let Some(object) = pending.pop() {
            for cell in state.cut(object, Bytes::ALL) {
                self.escape(state, cell.value);
                pending.extend(cell.value.symbol());
            }
        }
    }

    /// Notes that other code may have written memory by ways of its own.
    ///
    /// What was only read there is taken to stay. Otherwise two tests of one option, with a call
    /// between them, would seem to disagree.
    pub fn forget_shared(&mut self, state: &mut State, about_to_be_freed: &[Value]) {
        self.writes_elsewhere = true;
        let symbols = &state.symbols;
        let is_doubtful = |cell: &mut Cell| {
            let object = symbols[cell.object];
            let holds_freed = cell.value.symbol().is_some_and(|it| symbols[it].is_freed());
            let is_local = object.allocation().is_some();
            if is_local
                && (object.status == Status::Private || about_to_be_freed.contains(&cell.value))
            {
                return false;
            }
            cell.is_stored || holds_freed
        };
        let forgotten: SmallVec<[_; 4]> = state.cells.extract_if(.., is_doubtful).collect();
        for cell in forgotten {
            self.escape(state, cell.value);
        }
    }

    /// Reports what is wrong with a state in which the function returns `result`.
    pub fn check_return(&mut self, state: &mut State, result: Value) {
        let slot_of = |value: Value| match state.symbols[value.symbol()?].home {
            Home::Stack(allocation) => Some(allocation),
            _ => None,
        };
        let mut dangling: Vec<(FaultKind, InstId)> = Vec::new();
        dangling.extend(slot_of(result).map(|slot| (FaultKind::ReturnsStackAddress, slot)));
        for cell in &state.cells {
            if matches!(state.symbols[cell.object].home, Home::Input(_) | Home::Global(_)) {
                dangling
                    .extend(slot_of(cell.value).map(|slot| (FaultKind::LeavesStackAddress, slot)));
            }
        }
        for (kind, slot) in dangling {
            let mut fault = self.fault(kind);
            fault.allocation = Some(slot);
            self.findings.add(fault, state.trail);
        }

        // A test of a pointer, as in `return p != NULL`, gives the caller no way to free it.
        state.note_lost(Some(result).filter(|result| !matches!(result, Value::Test(..))));
        for &allocation in &state.lost {
            self.endings.push(Ending { allocation, at: self.site.inst, end: End::Leaked });
            let mut fault = self.fault(FaultKind::Leak);
            fault.site.inst = allocation;
            fault.allocation = Some(allocation);
            fault.other = Some(self.site.inst);
            self.findings.add(fault, state.trail);
        }
    }
}
