//! Turns a state in which the function returns into an outcome.

use irdb_ir::Op;
use smallvec::SmallVec;

use super::{Action, Fact, Fate, NewObject, NullCause, Outcome, Source, Store, Yield};
use crate::paths::domain::{Cell, MAX_DEPTH, Range, State, Status, Term, TermId, Traits, Value};
use crate::paths::interpreter::Interpreter;
use crate::paths::report::End;

const MAX_OBJECTS: usize = 12;
const MAX_GUARDS: usize = 8;
/// The most stores into objects of the caller's.
const MAX_STORES: usize = 16;
/// How many operations a value in a summary may take.
const MAX_OPERATIONS: u8 = MAX_DEPTH + 4;

/// An outcome that still has the function's own numbers for facts and terms.
pub struct Exit {
    pub(super) outcome: Outcome,
    /// The caller's values that are null, or no descriptor, on all of its paths.
    pub(super) nulls: SmallVec<[(TermId, Range); 4]>,
}

/// The new objects that an outcome has named so far.
type Named = SmallVec<[TermId; 4]>;

impl Interpreter<'_> {
    pub fn finish(&mut self, state: &mut State, result: Value) {
        if !self.body[self.site.inst].operands.is_empty() {
            self.inspect_passed(state, result, self.operand_type(0));
        }
        self.check_dangling(state, result);
        self.note_lent(result);
        if state.objects.iter().any(|it| it.status.intersects(Status::OWNED | Status::DISPLACED)) {
            self.mark_reachable(state, [result].into_iter());
            self.check_leaks(state);
        }
        if self.goal.is_none() {
            let exit = self.export(state, result);
            let chosen =
                (state.history.returned_at.unwrap_or(self.site.inst), exit.outcome.result.range);
            if !self.returns.contains(&chosen) && self.returns.len() < 64 {
                self.returns.push(chosen);
            }
            self.add_exit(exit);
        }
    }

    fn export(&mut self, state: &mut State, result: Value) -> Exit {
        self.steps += 8 + 2 * state.size();
        // What a summary cannot name escapes, and may take other objects with it. So that comes first.
        self.escape_unnamed(state, result);
        let mut named = Named::new();
        let operands = self.body.operands_of(self.site.inst);
        let is_pointer =
            operands.first().is_some_and(|it| self.body.type_of(it.value).is_pointer());
        let object = &self.terms[self.terms.object(result.term)];
        self.behaviour.creates |= is_pointer && object.traits.contains(Traits::CREATED);
        self.behaviour.finds |=
            is_pointer && object.traits.contains(Traits::TRACED) && object.depth > 0;
        let mut outcome = Outcome {
            result: Yield { is_pointer, ..self.describe(state, result, &mut named) },
            null: self.null_cause(state, result).filter(|_| is_pointer),
            has_failed_allocation: state.history.has_failed_allocation,
            must: state.history.must,
            may: state.history.may,
            guards: self.guards(state),
            objects: Vec::new(),
            stores: Vec::new(),
        };
        for cell in self.kept_cells(state) {
            let store = self.describe_store(state, Source::Input(cell.object.0), cell, &mut named);
            outcome.stores.push(store);
        }
        let mut next = 0;
        while let Some(&object) = named.get(next) {
            let Term::New { resource, contents, .. } = self.terms[object].term else { break };
            let fate = if state.status(object).contains(Status::FREED) {
                Fate::Freed
            } else {
                Fate::Owned
            };
            self.note_end(state, object, End::Returned);
            outcome.objects.push(NewObject { resource, contents, fate });
            for &cell in state.cells_of(object) {
                let store = self.describe_store(state, Source::New(next as u8), cell, &mut named);
                outcome.stores.push(store);
            }
            next += 1;
        }
        let is_null = |&(term, range): &(TermId, Range)| {
            self.terms[term].path.is_some() && (range == Range::ZERO || range.high() < 0)
        };
        let on_entry = |(term, range): (TermId, Range)| Some((self.terms[term].path?, range));
        let nulls = state.ranges.iter().copied().filter(is_null).filter_map(on_entry).collect();
        Exit { outcome, nulls }
    }

    /// The cells of parameters and globals that are worth telling the caller. Pointers come first.
    fn kept_cells(&self, state: &State) -> SmallVec<[Cell; 8]> {
        let is_worth_keeping = |cell: &&Cell| {
            let is_named = self.source_of(state, cell.value) != Source::Unknown;
            match self.terms[cell.object].term {
                _ if cell.is_block && cell.value != Value::ZERO => false,
                Term::Param(nth) if usize::from(nth) < self.body.params.len() => {
                    is_named || self.range_of(state, cell.value) != Range::ANY
                }
                // That is enough to see a stack address put there, and taken back.
                Term::Global(_) => matches!(self.terms[cell.value.term].term, Term::Param(_)),
                _ => false,
            }
        };
        let mut cells: SmallVec<[Cell; 8]> =
            state.cells.iter().filter(is_worth_keeping).copied().collect();
        if cells.len() > MAX_STORES {
            cells.sort_by_key(|cell| !self.terms.has(cell.value.term, Traits::TRACED));
            cells.truncate(MAX_STORES);
        }
        cells
    }

    fn escape_unnamed(&mut self, state: &mut State, result: Value) {
        let kept = self.kept_cells(state);
        let mut pending: SmallVec<[Cell; 16]> = (state.cells.iter())
            .filter(|cell| matches!(self.terms[cell.object].term, Term::Param(_)))
            .copied()
            .collect();
        let mut named = Named::new();
        let mut value = Some(result);
        loop {
            let cell = if value.is_some() { None } else { pending.pop() };
            let Some(next) = value.take().or(cell.map(|cell| cell.value)) else { return };
            let is_dropped = cell.is_some_and(|cell| {
                cell.is_block || !self.terms.is_local(cell.object) && !kept.contains(&cell)
            });
            let object = self.terms.object(next.term);
            let is_named = match self.source_of(state, next) {
                _ if is_dropped => false,
                Source::New(_) if named.contains(&object) => true,
                Source::New(_) if named.len() < MAX_OBJECTS => {
                    named.push(object);
                    pending.extend(state.cells_of(object).iter().copied());
                    true
                }
                Source::New(_) | Source::Unknown => false,
                Source::Input(_) => true,
            };
            match cell {
                _ if is_named => {}
                Some(cell) => self.escape_cell(state, cell),
                None => self.escape(state, next),
            }
        }
    }

    /// How a summary can name the object of a value. A new object has no number yet.
    fn source_of(&self, state: &State, value: Value) -> Source {
        let object = self.terms.object(value.term);
        let info = &self.terms[object];
        let life = || state.status(object) & (Status::OWNED | Status::ESCAPED | Status::FREED);
        match info.term {
            Term::Zero | Term::Large(_) => Source::Unknown,
            Term::New { .. } if life() == Status::OWNED || life() == Status::FREED => {
                Source::New(0)
            }
            _ if info.traits.contains(Traits::INPUT) && info.depth <= MAX_OPERATIONS => {
                Source::Input(object.0)
            }
            _ => Source::Unknown,
        }
    }

    fn describe(&mut self, state: &State, value: Value, named: &mut Named) -> Yield {
        let mut described = Yield { range: self.range_of(state, value), ..Yield::UNKNOWN };
        if described.range.single().is_some() {
            return described;
        }
        let object = self.terms.object(value.term);
        described.source = self.source_of(state, value);
        match described.source {
            Source::Unknown => return described,
            Source::New(_) => {
                let nth = named.iter().position(|&it| it == object).unwrap_or_else(|| {
                    named.push(object);
                    named.len() - 1
                });
                described.source = Source::New(nth as u8);
            }
            Source::Input(_) => described.escape = self.stand_in(object),
        }
        Yield { offset: (object == value.term).then_some(value.offset), ..described }
    }

    /// The fact that a value of the caller's escapes, if it may be a pointer or a descriptor.
    fn stand_in(&mut self, mut term: TermId) -> Option<u8> {
        while let Some(sources) = self.terms.sources(term) {
            let is_address = |it: &Value| self.terms.has(it.term, Traits::POINTER | Traits::TRACED);
            term = sources.into_iter().find(is_address)?.term;
        }
        let info = &self.terms[term];
        let is_followed = info.traits.contains(Traits::POINTER) || info.depth <= 1;
        if !info.traits.contains(Traits::TRACED) || !is_followed {
            return None;
        }
        self.number(term, Action::Escape)
            .or_else(|| self.number(self.terms.root(term), Action::Escape))
    }

    fn describe_store(
        &mut self,
        state: &State,
        target: Source,
        cell: Cell,
        named: &mut Named,
    ) -> Store {
        let is_opaque = cell.is_block && cell.value != Value::ZERO;
        let value =
            if is_opaque { Yield::UNKNOWN } else { self.describe(state, cell.value, named) };
        Store { target, bytes: cell.bytes, value, is_block: cell.is_block }
    }

    fn null_cause(&self, state: &State, result: Value) -> Option<NullCause> {
        let range = self.range_of(state, result);
        let status = state.status(result.term);
        let has_failed = state.object(result.term).is_some_and(|it| {
            it.status.contains(Status::NULL) && self.body[it.at].op != Op::Branch
        });
        if !range.contains(0) || range != Range::ZERO && !has_failed {
            return None;
        }
        if status.contains(Status::UNALLOCATED) || state.history.has_failed_allocation {
            return Some(NullCause::Allocation);
        }
        // Null for null, or for a size of 0, is no failure.
        let is_given_zero = |&(term, range): &(TermId, Range)| {
            range == Range::ZERO && matches!(self.terms[term].term, Term::Param(_))
        };
        let tested = state.ranges.iter().rfind(|it| self.terms.has(it.0, Traits::INPUT));
        (!tested.is_some_and(is_given_zero) || state.history.epoch != 0).then_some(NullCause::Other)
    }

    fn guards(&self, state: &State) -> Vec<(u32, Range)> {
        let is_guard = |&&(term, range): &&(TermId, Range)| {
            let untested = Fact { node: term.0, action: Action::Dereference };
            let is_untested = |nth: usize| self.facts.entries[nth].0 == untested;
            self.terms.has(term, Traits::INPUT)
                && self.terms[term].depth <= MAX_OPERATIONS
                && !(range == Range::NON_ZERO && state.history.may.members().any(is_untested))
        };
        let mut guards: Vec<_> =
            state.ranges.iter().filter(is_guard).map(|&(term, range)| (term.0, range)).collect();
        if guards.len() > MAX_GUARDS {
            guards.sort_by_key(|guard| self.terms[TermId(guard.0)].depth);
            guards.truncate(MAX_GUARDS);
        }
        guards
    }
}
