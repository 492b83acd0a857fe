//! Runs one block's instructions on one state.

mod arithmetic;
mod branches;
mod calls;
mod conditions;
mod indirect;
mod library;
mod memory;
mod objects;

use std::sync::Arc;

use irdb_ir::{
    Access, BlockId, Body, Def, Id, InstId, LibraryResult, Model, Op, SymbolKey, Table, Type,
    ValueId,
};
use rustc_hash::FxHashMap;

use super::checkers::Checkers;
use super::domain::{Range, State, Term, TermId, Terms, Traits, Value};
use super::explore::States;
use super::normalize::{Home, Normalized};
use super::report::{Ending, Site, Step, TrailId};
use super::summary::{Behaviour, Exit, FactTable};
use super::witness::Goal;
use super::{Effects, Program};
use crate::control::Cfg;

/// How often one run of a block may split its state. After that, alternatives are merged at once.
const MAX_FORKS: usize = 12;
/// Later parameters are not followed.
pub(super) const MAX_PARAMS: usize = 24;

pub(super) struct Interpreter<'a> {
    pub body: &'a Body,
    pub cfg: &'a Cfg,
    pub function: &'a Normalized,
    program: &'a dyn Program,
    summaries: FxHashMap<SymbolKey, Option<Arc<Effects>>>,
    pub terms: Terms,
    /// Those that no variable holds. A constant is [`Value::UNINIT`] until its first use.
    temporaries: Table<ValueId, Value>,

    /// The instruction being run.
    pub site: Site,
    pub event: u32,
    /// The events of the block being visited start after this.
    visit: u32,
    next_visit: u32,
    /// Whether that block decides if a loop goes on, after its first trip.
    is_repeated_test: bool,
    pub steps: usize,
    pub max_steps: usize,
    /// States that have split off, and have the rest of the block still to run.
    forks: Vec<Fork>,
    fork_count: usize,
    /// The states that have left the block, each with the block that it goes to.
    pub departures: Vec<(BlockId, Box<State>)>,
    pool: States,
    /// Its address, once the function has asked for that.
    errno: Option<TermId>,

    /// Set in a witness search.
    pub goal: Option<Goal>,
    pub has_dropped_paths: bool,
    /// Set in [`Interpreter::skim`].
    pub is_skimming: bool,
    /// Each step of a witness search, with the one before it.
    pub trails: Table<TrailId, TrailStep>,

    pub checkers: Checkers,
    pub facts: FactTable,
    pub behaviour: Behaviour,
    /// Whether an object that it owns has gone to an indirect call that was not followed.
    pub wants_targets: bool,
    pub exits: Vec<Exit>,
    pub returns: Vec<(InstId, Range)>,
    pub endings: Vec<Ending>,
}

struct Fork {
    state: Box<State>,
    after: InstId,
    result: Value,
}

/// The path cannot go on: it is impossible, crashes or never returns.
pub(super) struct DeadEnd;

pub(super) type Stepped<T = Value> = Result<T, DeadEnd>;

/// The result of an instruction that has none.
const NOTHING: Value = Value::ZERO;

impl<'a> Interpreter<'a> {
    pub fn new(
        body: &'a Body,
        cfg: &'a Cfg,
        function: &'a Normalized,
        program: &'a dyn Program,
        max_steps: usize,
    ) -> Self {
        let mut interpreter = Interpreter {
            body,
            cfg,
            function,
            program,
            summaries: FxHashMap::default(),
            terms: Terms::new(body.insts.len().min(8192)),
            temporaries: Table::filled(body.values.len(), Value::UNINIT),
            site: Site { inst: InstId::at(0), inner: None },
            event: 0,
            visit: 0,
            next_visit: 1,
            is_repeated_test: false,
            steps: 0,
            max_steps,
            forks: Vec::new(),
            fork_count: 0,
            departures: Vec::new(),
            pool: Vec::new(),
            errno: None,
            goal: None,
            has_dropped_paths: false,
            is_skimming: false,
            trails: Table::default(),
            checkers: Checkers::new(body),
            facts: FactTable::default(),
            behaviour: Behaviour::default(),
            wants_targets: false,
            exits: Vec::new(),
            returns: Vec::new(),
            endings: Vec::new(),
        };
        for (nth, param) in body.params.iter().enumerate() {
            let ty = body.type_of(param.value);
            let term = match u8::try_from(nth) {
                Ok(nth) if usize::from(nth) < MAX_PARAMS => Term::Param(nth),
                _ => Term::Opaque { event: 0, nth: nth as u32 },
            };
            let value = interpreter.terms.intern(term, range_of_type(ty));
            interpreter.terms[value.term].traits.set(Traits::POINTER, param.is_pointer);
            if !param.is_pointer && ty.size().is_none_or(|size| size < 4) {
                interpreter.terms[value.term].traits -= Traits::TRACED;
            }
            interpreter.temporaries[param.value] = value;
        }
        interpreter
    }

    pub fn initial_state(&mut self) -> Box<State> {
        let variables = vec![Value::UNINIT; self.function.variables.len()];
        Box::new(State { variables, ..State::default() })
    }

    pub fn copy(&mut self, state: &State) -> Box<State> {
        self.steps += 1 + state.size() / 8;
        let mut copy = self.pool.pop().unwrap_or_default();
        copy.copy_from(state);
        copy
    }

    pub fn recycle(&mut self, state: Box<State>) {
        self.pool.push(state);
    }

    pub fn is_spent(&self) -> bool {
        self.steps > self.max_steps || self.goal.as_ref().is_some_and(|goal| goal.found.is_some())
    }

    pub fn start_visit(&mut self, block: BlockId, is_repeated_test: bool) {
        irdb_ir::cancellation::poll();
        self.visit = self.next_visit;
        self.next_visit = self.visit.wrapping_add(self.body[block].insts.len() as u32);
        self.is_repeated_test = is_repeated_test;
    }

    pub fn run_block(&mut self, block: BlockId, mut state: Box<State>) {
        self.fork_count = 0;
        state.history.last_visit = self.visit;
        self.run_from(self.body[block].insts.range().start, block, state);
        // The latest fork goes first, so the temporaries from before it are still its own.
        while let Some(Fork { mut state, after, result }) = self.forks.pop() {
            self.define(&mut state, after, result);
            self.run_from(after.index() + 1, block, state);
        }
    }

    fn run_from(&mut self, first: usize, block: BlockId, mut state: Box<State>) {
        let insts = self.body[block].insts.range();
        if self.is_spent() {
            return;
        }
        for inst in (first..insts.end).map(InstId::at) {
            let op = self.body[inst].op;
            if matches!(op, Op::Phi { .. } | Op::Debug(_) | Op::Hint) {
                continue;
            }
            self.steps += 1;
            self.move_to(inst, insts.start);
            if inst.index() + 1 == insts.end {
                self.unwind(&state, block);
            }
            match self.step(&mut state, op) {
                Ok(result) => self.define(&mut state, inst, result),
                Err(DeadEnd) => return self.recycle(state),
            }
        }
        self.move_to(self.body.terminator(block), insts.start);
        self.leave(state, block);
    }

    fn move_to(&mut self, inst: InstId, block_start: usize) {
        self.site = Site { inst, inner: None };
        self.terms.origin = inst;
        self.event = self.visit.wrapping_add((inst.index() - block_start) as u32);
    }

    fn step(&mut self, state: &mut State, op: Op) -> Stepped {
        match op {
            Op::Load(transfer) => self.load(state, transfer),
            Op::Store(transfer) => self.store(state, transfer),
            Op::Offset { bytes } => Ok(self.offset(state, bytes)),
            Op::Cast => Ok(self.operand(state, 0)),
            Op::Alloc(allocation) => self.allocate(state, allocation),
            Op::Free => Ok(self.free_operand(state)),
            Op::Lifetime { is_end, .. } => Ok(self.scope(state, is_end)),
            Op::Copy(_) => self.copy_memory(state),
            Op::Fill(_) => self.fill_memory(state),
            Op::Call(call) => self.call(state, call),
            Op::Compare(domain, relation) => Ok(self.compare(state, domain, relation)),
            Op::Select => self.select(state),
            Op::And | Op::Or | Op::Arithmetic(_) | Op::Quotient(_) => {
                Ok(self.arithmetic(state, op))
            }
            Op::Resize(resize) => Ok(self.resize(state, resize)),
            Op::Branch | Op::Return => Ok(NOTHING),
            Op::Unreachable => Err(DeadEnd),
            _ => Ok(self.other(state)),
        }
    }

    /// An instruction of which only its operands' accesses are known.
    fn other(&mut self, state: &mut State) -> Value {
        let operands = self.body.operands_of(self.site.inst);
        let result = self.result_type();
        if let [_] = operands
            && let (Type::Pointer(_), Type::Int(_)) | (Type::Int(_), Type::Pointer(_)) =
                (self.operand_type(0), result)
        {
            return self.operand(state, 0);
        }
        // A model gives a view of a string as its pointer, and that is being picked out.
        if operands.len() == 1 && result.is_pointer() && self.operand_type(0).shape().is_some() {
            let view = self.operand(state, 0);
            let made_by = self.body.defining_inst(operands[0].value).and_then(|it| self.model(it));
            if made_by.is_some_and(|model| model.result == LibraryResult::Characters) {
                return view;
            }
        }
        for (nth, operand) in operands.iter().enumerate() {
            let value = self.operand(state, nth);
            // What only flows into the result may be padding on its way into an aggregate.
            if operand.access != Access::FLOW {
                self.inspect(state, value);
            }
            if operand.access == Access::FLOW || self.operand_type(nth).may_hold_pointer() {
                self.apply_access(state, value, operand.access);
            }
        }
        self.unknown_result()
    }

    /// The value of the running instruction's nth operand.
    #[inline]
    pub fn operand(&mut self, state: &State, nth: usize) -> Value {
        self.value(state, self.body.operand(self.site.inst, nth))
    }

    pub fn operand_type(&self, nth: usize) -> &'a Type {
        self.body.type_of(self.body.operand(self.site.inst, nth))
    }

    pub fn result_type(&self) -> &'a Type {
        self.body.result(self.site.inst).map_or(&Type::Void, |result| self.body.type_of(result))
    }

    /// The running instruction's nth value of which nothing is known.
    pub fn unknown(&mut self, nth: u32) -> Value {
        self.terms.intern(Term::Opaque { event: self.event, nth: nth + 1 }, Range::ANY)
    }

    /// What the running instruction leaves in an object, of which nothing is known.
    pub fn unknown_block(&mut self, object: TermId) -> Value {
        self.unknown(object.0 | 1 << 30)
    }

    pub fn unknown_result(&mut self) -> Value {
        let ty = self.result_type();
        if *ty == Type::Void {
            return NOTHING;
        }
        let value =
            self.terms.intern(Term::Opaque { event: self.event, nth: 0 }, range_of_type(ty));
        self.typed(value, ty)
    }

    /// Notes that a value is a pointer, if its type says so.
    pub fn typed(&mut self, value: Value, ty: &Type) -> Value {
        if ty.is_pointer() && value.term > Value::UNINIT.term {
            self.terms[value.term].traits |= Traits::POINTER;
        }
        value
    }

    #[inline]
    pub fn value(&mut self, state: &State, id: ValueId) -> Value {
        if let Home::Variable(nth) = self.function.homes[id] {
            return state.variables[nth as usize];
        }
        if self.temporaries[id] == Value::UNINIT {
            self.temporaries[id] = self.constant_value(id);
        }
        self.temporaries[id]
    }

    fn constant_value(&mut self, id: ValueId) -> Value {
        let body = self.body;
        let ty = body.type_of(id);
        match body[id].def {
            Def::Int(number) if *ty == Type::Int(1) => return self.terms.constant(number & 1),
            Def::Int(number) => return self.terms.constant(number),
            Def::Zero => return Value::ZERO,
            _ => {}
        }
        if let Ok(nth) = body.machine.globals.binary_search_by_key(&id, |entry| entry.0) {
            return self.global(body.machine.globals[nth].1);
        }
        if let Ok(nth) = body.machine.addresses.binary_search_by_key(&id, |entry| entry.0) {
            let (_, global, offset) = body.machine.addresses[nth];
            let Some(global) = global else { return Value::int(offset) };
            return Value { offset, ..self.global(global) };
        }
        let range = if ty.is_pointer() && body[id].def == Def::Other {
            Range::NON_ZERO
        } else {
            Range::ANY
        };
        let term = match body.machine.literals.binary_search_by_key(&id, |entry| entry.0) {
            Ok(nth) => Term::Literal(body.machine.literals[nth].1),
            Err(_) => Term::Opaque { event: u32::MAX, nth: id.index() as u32 },
        };
        let value = self.terms.intern(term, range);
        self.typed(value, ty)
    }

    pub fn global(&mut self, key: SymbolKey) -> Value {
        self.terms.intern(Term::Global(key), Range::NON_ZERO)
    }

    #[inline]
    fn define(&mut self, state: &mut State, inst: InstId, value: Value) {
        let Some(result) = self.body.result(inst) else { return };
        match self.function.homes[result] {
            Home::Temporary => self.temporaries[result] = value,
            Home::Variable(nth) | Home::Slot(nth) => state.variables[nth as usize] = value,
            Home::Stack(nth) => {
                state.variables[nth as usize] = value;
                self.temporaries[result] = value;
            }
        }
    }

    /// The model of a call.
    pub fn model(&self, inst: InstId) -> Option<&'a Model> {
        let known = &self.body.machine.library_calls;
        Some(&known[known.binary_search_by_key(&inst, |entry| entry.0).ok()?].1)
    }

    fn can_fork(&self) -> bool {
        self.fork_count < MAX_FORKS
    }

    /// Has another state go on after the running instruction, with this as its result.
    fn fork(&mut self, state: Box<State>, result: Stepped) {
        let Ok(result) = result else { return self.recycle(state) };
        self.fork_count += 1;
        self.forks.push(Fork { state, after: self.site.inst, result });
    }

    pub fn note_step(&mut self, state: &mut State, step: Step) {
        if self.goal.is_some() {
            let before = state.history.trail;
            state.history.trail = Some(self.trails.push(TrailStep { step, freed: None, before }));
        }
    }
}

/// A link in the list of a witness's steps.
#[derive(Clone, Copy)]
pub struct TrailStep {
    pub step: Step,
    /// One call can free several objects, and a path tells only of its own.
    pub freed: Option<TermId>,
    pub before: Option<TrailId>,
}

fn range_of_type(ty: &Type) -> Range {
    if *ty == Type::Int(1) { Range::BOOLEAN } else { Range::ANY }
}
