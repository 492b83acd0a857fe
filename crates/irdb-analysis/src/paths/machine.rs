//! Runs one block's instructions on one state.

use std::sync::Arc;

use irdb_ir::{
    Access, BlockId, Body, Def, EdgeId, Id, InstId, Op, SymbolKey, Table, Type, ValueId,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::explore::{Mode, max_steps};
use super::facts::{FactTable, MAX_PARAMS};
use super::fields::Fields;
use super::join::Scratch;
use super::range::Test;
use super::report::{Ending, Fault, FaultKind, Findings, Site, Step};
use super::spares::Spares;
use super::state::{Home, State, Symbol, Value};
use super::summarize::Exits;
use super::variables::{VariableId, Variables};
use super::{Callees, Effects, Path, Range};

/// How often one run of a block may split its state. After that, alternatives are merged at once.
const MAX_FORKS: usize = 12;

pub(super) struct Machine<'a> {
    pub body: &'a Body,
    pub variables: &'a Variables,
    pub mode: Mode,
    pub callees: Callees<'a>,
    pub summaries: FxHashMap<SymbolKey, Option<Arc<Effects>>>,
    /// In a search, the instructions to reach.
    pub goals: Vec<InstId>,
    /// In a search, whether a path has been left out.
    pub has_skipped: bool,
    pub steps: usize,
    pub max_steps: usize,
    /// The instruction being run.
    pub site: Site,
    /// The values that do not outlive their block.
    temporaries: Table<ValueId, Value>,
    /// States that have split off, and have the rest of the block still to run.
    forks: Vec<Fork>,
    fork_count: usize,

    pub scratch: Scratch,
    pub spares: Spares,

    pub facts: FactTable,
    pub findings: Findings,
    pub endings: Vec<Ending>,
    pub exits: Exits,
    pub fields: Fields,
    pub writes_elsewhere: bool,
    pub reads_elsewhere: bool,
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
pub(super) const NOTHING: Value = Value::Int(0);

/// The states that leave a block, each with the block that it goes to.
type Departures = Vec<(BlockId, Box<State>)>;

impl<'a> Machine<'a> {
    pub fn new(body: &'a Body, variables: &'a Variables, callees: Callees<'a>, mode: Mode) -> Self {
        Machine {
            body,
            variables,
            mode,
            callees,
            summaries: FxHashMap::default(),
            goals: Vec::new(),
            has_skipped: false,
            steps: 0,
            max_steps: max_steps(body),
            site: Site { inst: InstId::at(0), inner: None },
            temporaries: Table::filled(body.values.len(), NOTHING),
            forks: Vec::new(),
            fork_count: 0,
            scratch: Scratch::default(),
            spares: Spares::default(),
            facts: FactTable::new(body),
            findings: Findings::new(body.insts.len()),
            endings: Vec::new(),
            exits: Exits::default(),
            fields: Fields::default(),
            writes_elsewhere: false,
            reads_elsewhere: false,
        }
    }

    pub fn initial_state(&mut self) -> Box<State> {
        let mut state = self.spares.empty();
        for (nth, param) in self.body.params.iter().enumerate() {
            let symbol = if param.is_pointer && nth < MAX_PARAMS {
                Symbol::private(Home::Input(Path { param: nth as u8, field: None }), Range::ANY)
            } else {
                Symbol::plain(range_of_type(self.body.type_of(param.value)))
            };
            let value = Value::of(state.symbols.push(symbol));
            state.variables.push((VariableId::at(nth), value));
        }
        state
    }

    pub fn run_block(&mut self, block: BlockId, state: Box<State>, departures: &mut Departures) {
        self.fork_count = 0;
        self.run_from(self.body[block].insts.range().start, block, state, departures);
        // The latest fork goes first, so the temporaries from before it are still its own.
        while let Some(Fork { mut state, after, result }) = self.forks.pop() {
            self.define(&mut state, after, result);
            self.run_from(after.index() + 1, block, state, departures);
        }
    }

    fn run_from(
        &mut self,
        first: usize,
        block: BlockId,
        mut state: Box<State>,
        out: &mut Departures,
    ) {
        let end = self.body[block].insts.range().end;
        irdb_ir::cancellation::poll();
        self.steps += (end - first) * (1 + state.size() / 128);
        // Each edge of a switch gets a copy of the state.
        self.steps += self.body[block].edges.len().saturating_sub(2) * (state.size() / 16);
        if self.steps > self.max_steps {
            return;
        }
        for inst in (first..end).map(InstId::at) {
            let op = self.body[inst].op;
            if matches!(op, Op::Phi { .. } | Op::Debug(_) | Op::Hint) {
                continue;
            }
            self.site = Site { inst, inner: None };
            if inst.index() + 1 == end {
                self.unwind(&state, block, out);
            }
            if !self.reads_elsewhere {
                self.reads_elsewhere = self.reads_further(&mut state, op);
            }
            match self.step(&mut state, inst, op) {
                Ok(result) => self.define(&mut state, inst, result),
                Err(DeadEnd) => return,
            }
        }
        self.site = Site { inst: self.body.terminator(block), inner: None };
        self.leave(state, block, out);
    }

    fn step(&mut self, state: &mut State, inst: InstId, op: Op) -> Stepped {
        match op {
            Op::Load(transfer) => self.load(state, transfer),
            Op::Store(transfer) => self.store(state, transfer),
            Op::Offset { bytes } => Ok(self.offset(state, bytes)),
            Op::Cast => Ok(self.operand(state, 0)),
            Op::Alloc(allocation) => Ok(self.allocate(state, allocation)),
            Op::Free => self.free_operand(state),
            Op::Lifetime { is_end, .. } => self.scope(state, is_end),
            Op::Copy(bulk) => self.copy(state, bulk),
            Op::Fill(bulk) => self.fill(state, bulk),
            Op::Call(call) => self.call(state, call),
            Op::Compare(domain, relation) => Ok(self.compare(state, domain, relation)),
            Op::Select => self.select(state),
            Op::And | Op::Or => self.bitwise(state, op == Op::And),
            Op::Arithmetic(operation) => Ok(self.arithmetic(state, operation)),
            Op::Quotient(quotient) => Ok(self.quotient(state, quotient)),
            Op::Resize(resize) => Ok(self.resize(state, resize)),
            Op::Branch | Op::Return => Ok(NOTHING),
            Op::Unreachable => Err(DeadEnd),
            _ => {
                for nth in 0..self.body[inst].operands.len() {
                    let value = self.operand(state, nth);
                    let access = self.body.operands_of(inst)[nth].access;
                    // What only flows into the result may be padding on its way into an aggregate.
                    if access != Access::FLOW {
                        self.inspect(state, value);
                    }
                    self.apply_access(state, value, access);
                }
                Ok(self.unknown_result(state))
            }
        }
    }

    /// The value of the running instruction's nth operand.
    pub fn operand(&mut self, state: &mut State, nth: usize) -> Value {
        self.value(state, self.body.operand(self.site.inst, nth))
    }

    /// The same, but a float or a string in the code is a number that stands for it in comparisons.
    pub fn comparand(&mut self, state: &mut State, nth: usize) -> Value {
        let id = self.body.operand(self.site.inst, nth);
        match self.body.machine.literals.binary_search_by_key(&id, |entry| entry.0) {
            Ok(found) => Value::Int(self.body.machine.literals[found].1.cast_signed()),
            Err(_) => self.value(state, id),
        }
    }

    pub fn operand_type(&self, nth: usize) -> &'a Type {
        self.body.type_of(self.body.operand(self.site.inst, nth))
    }

    pub fn result_type(&self) -> &'a Type {
        self.body.result(self.site.inst).map_or(&Type::Void, |result| self.body.type_of(result))
    }

    pub fn unknown_result(&self, state: &mut State) -> Value {
        match self.result_type() {
            Type::Void => NOTHING,
            ty => state.unknown(range_of_type(ty)),
        }
    }

    fn value(&mut self, state: &mut State, id: ValueId) -> Value {
        match self.body[id].def {
            Def::Param | Def::Inst(_) => match self.variables.of[id] {
                Some(variable) => {
                    state.variable(variable).unwrap_or_else(|| state.unknown(Range::ANY))
                }
                None => self.temporaries[id],
            },
            Def::Int(number) if *self.body.type_of(id) == Type::Int(1) => Value::Int(number & 1),
            Def::Int(number) => Value::Int(number),
            Def::Zero => Value::Int(0),
            Def::Undefined => state.unknown(Range::ANY),
            Def::Other => {
                match self.body.machine.globals.binary_search_by_key(&id, |entry| entry.0) {
                    Ok(nth) => Value::of(state.global(self.body.machine.globals[nth].1)),
                    Err(_) if self.body.type_of(id).is_pointer() => state.unknown(Range::NON_ZERO),
                    Err(_) => state.unknown(Range::ANY),
                }
            }
        }
    }

    #[inline]
    fn define(&mut self, state: &mut State, inst: InstId, value: Value) {
        let Some(result) = self.body.result(inst) else { return };
        match self.variables.of[result] {
            Some(slot) if self.variables.is_slot[result] => state.unset_variable(slot),
            Some(variable) => state.set_variable(variable, value),
            None => self.temporaries[result] = value,
        }
    }

    pub fn can_fork(&self) -> bool {
        self.fork_count < MAX_FORKS
    }

    /// Has another state go on after the running instruction, with this as its result.
    pub fn fork(&mut self, state: Box<State>, result: Value) {
        self.fork_count += 1;
        self.forks.push(Fork { state, after: self.site.inst, result });
    }

    pub fn note_step(&mut self, state: &mut State, step: Step) {
        if self.mode == Mode::Search {
            state.trail = Some(self.findings.trails.push((step, state.trail)));
        }
    }

    /// A fault at the running instruction.
    pub fn fault(&self, kind: FaultKind) -> Fault {
        Fault { kind, site: self.site, allocation: None, other: None, path: None }
    }

    /// Notes that something depends on a value.
    pub fn inspect(&mut self, state: &mut State, value: Value) {
        match value {
            Value::Garbage(garbage) => {
                let mut fault = self.fault(FaultKind::SometimesUnset);
                if garbage.load != self.site.inst {
                    fault.site = Site { inst: garbage.load, inner: None };
                }
                if garbage.is_scalar && !garbage.is_blurred {
                    self.findings.worth_noting.insert(garbage.load);
                }
                fault.allocation = Some(garbage.object);
                fault.other = Some(self.site.inst);
                self.findings.add(fault, state.trail);
            }
            Value::Symbol(symbol, _) if !state.symbols[symbol].read.is_empty() => {
                state.deeds.must.add(state.symbols[symbol].read);
            }
            _ => {}
        }
    }

    /// Notes that a value is passed or returned. That depends on it, unless it may be a struct
    /// with unset padding that travels as an integer.
    pub fn inspect_passed(&mut self, state: &mut State, value: Value, ty: &Type) {
        let is_scalar = matches!(value, Value::Garbage(garbage) if garbage.is_scalar);
        if is_scalar || matches!(ty, Type::Pointer(_) | Type::Int(32)) {
            self.inspect(state, value);
        }
    }

    /// Takes the edges on which a call that ends its block throws.
    fn unwind(&mut self, state: &State, block: BlockId, out: &mut Departures) {
        let Op::Call(call) = self.body[self.site.inst].op else { return };
        for edge in self.body[block].edges.iter().skip(1) {
            let mut thrown = self.spares.copy(state);
            if self.call_that_unwinds(&mut thrown, call).is_ok() {
                self.take_edge(thrown, block, edge, out);
            }
        }
    }

    fn leave(&mut self, mut state: Box<State>, block: BlockId, out: &mut Departures) {
        let edges = self.body[block].edges;
        let Some(first) = edges.first() else {
            if self.body[self.site.inst].op == Op::Return {
                self.finish(&mut state);
            }
            return self.spares.give_back(state);
        };
        let cases = &self.body.machine.switch_cases;
        let cases = &cases[cases.partition_point(|case| case.0 < first)..];
        let cases = &cases[..cases.partition_point(|case| edges.contains(case.0))];
        match self.body[self.site.inst].op {
            Op::Branch => {
                let condition = self.operand(&mut state, 0);
                self.inspect(&mut state, condition);
                let second = EdgeId::at(first.index() + 1);
                self.choose(state, condition, &[(second, 0)], first, out);
            }
            Op::Other if cases.len() + 1 == edges.len() && !cases.is_empty() => {
                let chooser = self.operand(&mut state, 0);
                self.choose(state, chooser, cases, first, out);
            }
            Op::Other => {
                for edge in edges.iter().skip(1) {
                    let taken = self.spares.copy(&state);
                    self.take_edge(taken, block, edge, out);
                }
                self.take_edge(state, block, first, out);
            }
            _ => self.take_edge(state, block, first, out),
        }
    }

    /// Takes each edge whose number the chooser may be, and the default if it may be none of them.
    fn choose(
        &mut self,
        mut state: Box<State>,
        chooser: Value,
        cases: &[(EdgeId, i64)],
        default: EdgeId,
        out: &mut Departures,
    ) {
        let block = self.body[self.site.inst].block;
        // A switch on a boolean spells `true` as -1.
        let mask = if *self.operand_type(0) == Type::Int(1) { 1 } else { -1 };
        let range = state.range_of(chooser);
        for &(edge, number) in cases {
            let number = number & mask;
            if range.single() == Some(number) {
                return self.take_edge(state, block, edge, out);
            }
            if range.contains(number) {
                let mut taken = self.spares.copy(&state);
                if self.assume(&mut taken, chooser, Test::equals(number)).is_ok() {
                    self.note_branch(&mut taken, edge);
                    self.take_edge(taken, block, edge, out);
                }
            }
        }
        let has_case = cases.iter().any(|case| range.contains(case.1));
        for &(_, number) in cases {
            if self.assume(&mut state, chooser, Test::equals(number & mask).negated()).is_err() {
                return;
            }
        }
        if has_case && self.lists_an_enum(cases, self.body.edges[default].target) {
            if self.mode == Mode::Search {
                self.has_skipped = true;
                return;
            }
            state.deeds.is_excused = true;
        }
        if range.single().is_none() {
            self.note_branch(&mut state, default);
        }
        self.take_edge(state, block, default, out);
    }

    fn note_branch(&mut self, state: &mut State, edge: EdgeId) {
        let to = self.body.edges[edge].target;
        self.note_step(state, Step::Goes { branch: self.site.inst, to });
    }

    fn take_edge(
        &mut self,
        mut state: Box<State>,
        from: BlockId,
        edge: EdgeId,
        out: &mut Departures,
    ) {
        let body = self.body;
        let to = body.edges[edge].target;
        // All phis read before any writes.
        let mut assignments = SmallVec::<[_; 4]>::new();
        for phi in body[to].insts.iter() {
            let Op::Phi { sources } = body[phi].op else { break };
            if let Some(nth) = body.edges[sources].iter().position(|source| source.target == from) {
                assignments.push((phi, self.value(&mut state, body.operand(phi, nth))));
            }
            self.steps += 1 + sources.len() / 16;
        }
        for (phi, value) in assignments {
            self.define(&mut state, phi, value);
        }
        self.steps += 1 + state.size() / 16;
        out.push((to, state));
    }
}

pub(super) fn range_of_type(ty: &Type) -> Range {
    if *ty == Type::Int(1) { Range::BOOLEAN } else { Range::ANY }
}
