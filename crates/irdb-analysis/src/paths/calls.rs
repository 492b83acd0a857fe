//! Applies a callee's summary at a call.

use std::sync::Arc;

use irdb_ir::{Access, ArgumentUse, Call, Model, SymbolKey, Traits, Trust, Type};
use smallvec::SmallVec;

use super::explore::Mode;
use super::machine::{DeadEnd, Machine, NOTHING, Stepped};
use super::memory::{Certainty, Location};
use super::report::Step;
use super::state::{Home, State, Status, Value};
use super::{Action, Bytes, Effects, FactSet, Origin, Outcome, Path, Range, Store, Target, Yield};

type Arguments = SmallVec<[Value; 8]>;

/// A call of a function with a summary.
pub(super) struct Binding<'e> {
    pub callee: SymbolKey,
    pub effects: &'e Effects,
    pub arguments: Arguments,
    /// The pointers that the callee finds in fields, as they are before it runs.
    fields: SmallVec<[(Path, Value); 4]>,
}

impl Binding<'_> {
    fn frees(&self, facts: FactSet, path: Path) -> bool {
        self.effects.facts_in(facts).any(|fact| fact.path == path && fact.action == Action::Free)
    }

    fn pointer(&self, path: Path) -> Option<Value> {
        match path.field {
            None => self.arguments.get(usize::from(path.param)).copied(),
            Some(_) => self.fields.iter().find(|entry| entry.0 == path).map(|entry| entry.1),
        }
    }
}

impl Machine<'_> {
    /// The model of the running call.
    fn model(&self) -> Option<Model> {
        let known = &self.body.machine.library_calls;
        let nth = known.binary_search_by_key(&self.site.inst, |entry| entry.0).ok()?;
        Some(known[nth].1)
    }

    pub fn summary_of(&mut self, call: Call) -> Option<(SymbolKey, Arc<Effects>)> {
        let key = call.callee?;
        if self.model().is_some_and(|model| model.trust == Trust::Stated) {
            return None;
        }
        let effects = self.summaries.entry(key).or_insert_with(|| (self.callees)(key)).clone()?;
        // An old-style declaration can hide a different list of parameters.
        if call.arguments < effects.params.into() {
            return None;
        }
        Some((key, effects))
    }

    fn arguments(&mut self, state: &mut State, call: Call) -> Arguments {
        let operands = self.body[self.site.inst].operands;
        let mut arguments = Arguments::new();
        for (nth, operand) in operands.iter().enumerate() {
            if nth + 1 == operands.len() && call.callee.is_some() {
                break;
            }
            let mut value = self.operand(state, nth);
            self.inspect_passed(state, value, self.operand_type(nth));
            let copied = &self.body.machine.copied_arguments;
            if copied.binary_search_by_key(&operand, |entry| entry.0).is_ok() {
                self.apply_access(state, value, Access::READ);
                value = state.unknown(Range::NON_ZERO);
            }
            if nth < call.arguments.into() {
                arguments.push(value);
            } else {
                self.apply_access(state, value, self.body[operand].access);
            }
        }
        arguments
    }

    pub fn call(&mut self, state: &mut State, call: Call) -> Stepped {
        let arguments = self.arguments(state, call);
        if let Some((callee, effects)) = self.summary_of(call) {
            let binding = self.bind(state, callee, &effects, arguments);
            return self.returning_call(state, &binding);
        }
        if let Some(model) = self.model() {
            if model.arguments.contains(&ArgumentUse::Unknown) {
                let mut unknown = arguments.clone();
                for (nth, argument) in unknown.iter_mut().enumerate() {
                    let is_freed = model.frees.map(usize::from) == Some(nth);
                    if is_freed || model.argument(nth) != ArgumentUse::Unknown {
                        *argument = NOTHING;
                    }
                }
                self.note_given_away(state, &unknown);
                self.opaque_call(state, call, &unknown);
            }
            return self.library_call(state, model, &arguments);
        }
        if call.callee.is_some() {
            self.note_given_away(state, &arguments);
        }
        self.opaque_call(state, call, &arguments);
        if call.traits.contains(Traits::NO_RETURN) {
            return Err(DeadEnd);
        }
        Ok(self.unknown_result(state))
    }

    /// Leaves the state as it is when the call throws.
    pub fn call_that_unwinds(&mut self, state: &mut State, call: Call) -> Stepped<()> {
        let has_other_edges = call.traits.contains(Traits::RESULT_ON_ALL_EDGES);
        if call.traits.contains(Traits::NO_UNWIND) && !has_other_edges {
            return Err(DeadEnd);
        }
        let arguments = self.arguments(state, call);
        match self.summary_of(call) {
            Some((callee, effects)) => {
                let binding = self.bind(state, callee, &effects, arguments);
                self.apply_facts(state, &binding, FactSet::default(), effects.on_unwinding);
            }
            None => self.opaque_call(state, call, &arguments),
        }
        Ok(())
    }

    fn opaque_call(&mut self, state: &mut State, call: Call, arguments: &[Value]) {
        let operands = self.body.operands_of(self.site.inst);
        for (nth, (&argument, operand)) in arguments.iter().zip(operands).enumerate() {
            if operand.access.contains(Access::WRITE) {
                self.note_target(state, nth, argument);
            }
            self.apply_access(state, argument, operand.access);
        }
        if !call.traits.contains(Traits::NO_OTHER_WRITES) {
            self.forget_shared(state, &[]);
        }
    }

    fn bind<'e>(
        &mut self,
        state: &mut State,
        callee: SymbolKey,
        effects: &'e Effects,
        arguments: Arguments,
    ) -> Binding<'e> {
        let mut binding = Binding { callee, effects, arguments, fields: SmallVec::new() };
        for &extra in &binding.arguments[effects.params.into()..] {
            self.apply_access(state, extra, Access::WORST);
        }
        for &(nth, layout) in &effects.layouts {
            self.set_layout(state, binding.arguments[usize::from(nth)], layout);
        }
        let yields = effects.outcomes.iter().flat_map(|outcome| {
            outcome.stores.iter().map(|store| store.value).chain([outcome.result])
        });
        let yielded = yields.filter_map(|value| match value.origin {
            Origin::Input { path, .. } => Some(path),
            _ => None,
        });
        for path in yielded {
            self.bind_field(state, &mut binding, path, true);
        }
        for fact in effects.facts.iter().filter(|fact| fact.path.field.is_some()) {
            self.bind_field(state, &mut binding, fact.path, fact.action == Action::Free);
        }
        binding
    }

    /// Finds the pointer in a field. Unless it `is_needed`, one of which nothing is known or wanted
    /// is left out.
    fn bind_field(
        &mut self,
        state: &mut State,
        binding: &mut Binding<'_>,
        path: Path,
        is_needed: bool,
    ) {
        let Some(field) = path.field else { return };
        if binding.pointer(path).is_some() {
            return;
        }
        let holder = binding.arguments[usize::from(path.param)];
        let ty = self.operand_type(path.param.into());
        let Some(location) = Location::new(holder, Bytes::first(ty.size()).shifted(Some(field)))
        else {
            return;
        };
        let is_followed = state.symbols[location.object].status == Status::Private;
        if is_needed
            || is_followed
            || !state.overlapping(location.object, location.bytes).is_empty()
        {
            self.steps += 1;
            binding.fields.push((path, self.peek(state, location, ty)));
        }
    }

    /// Reads a field for a callee. Whether it was written is told by the callee's own reads.
    pub fn peek(&mut self, state: &mut State, location: Location, ty: &Type) -> Value {
        let was_written = self.findings.found_written[self.site.inst];
        let value = self.read(state, location, ty);
        self.findings.found_written[self.site.inst] = was_written;
        if matches!(value, Value::Garbage(_)) { state.unknown(Range::ANY) } else { value }
    }

    /// Notes that a callee depends on what some bytes hold.
    pub fn depend_on(&mut self, state: &mut State, pointer: Value, bytes: Bytes) {
        let Some(Location { object, bytes }) = Location::new(pointer, bytes) else { return };
        match &state.cells[state.overlapping(object, bytes)] {
            [cell] if cell.value.is_unwritten() && cell.bytes.covers(bytes) => {
                let value = self.read(state, Location { object, bytes }, &Type::Unknown);
                return self.inspect(state, value);
            }
            &[cell] if cell.bytes == bytes => self.inspect(state, cell.value),
            _ => {}
        }
        if let Home::Input(path) = state.symbols[object].home
            && bytes != Bytes::ALL
            && self.facts.is_pristine(state.deeds, path, bytes)
        {
            self.record(state, object, Action::Read(bytes), Certainty::Must);
        }
        // Other reads of this call may be of other objects, which say nothing about this one.
        if state.symbols[object].allocation().is_some() {
            self.findings.found_written[self.site.inst] = true;
        }
    }

    fn returning_call(&mut self, state: &mut State, binding: &Binding<'_>) -> Stepped {
        let range_of = |nth: u8| state.range_of(binding.arguments[usize::from(nth)]);
        let is_possible = |outcome: &&Outcome| {
            outcome.given.iter().all(|&(nth, range)| range_of(nth).intersect(range).is_some())
                && outcome.passed.iter().all(|&(nth, test)| range_of(nth).passing(test).is_some())
        };
        let outcomes: SmallVec<[_; 6]> =
            binding.effects.outcomes.iter().filter(is_possible).collect();
        let (&first, others) = outcomes.split_first().ok_or(DeadEnd)?;

        // A read that only some outcomes make may depend on a tag that says whether the bytes are set.
        let certain = others.iter().fold(first.must, |must, other| must.intersection(other.must));
        for fact in binding.effects.facts_in(certain) {
            if let (Action::Read(bytes), Some(pointer)) = (fact.action, binding.pointer(fact.path))
            {
                self.site.inner = Some((binding.callee, fact));
                self.depend_on(state, pointer, bytes);
            }
        }
        self.site.inner = None;

        if others.is_empty() {
            return self.apply_outcome(state, binding, first);
        }
        if !self.can_fork()
            || frees_in_secret(binding, &outcomes)
            || !self.must_tell_apart(state, binding, &outcomes)
        {
            return self.apply_all(state, binding, &outcomes, certain);
        }
        let call = self.site.inst;
        for outcome in others {
            let mut other = self.spares.copy(state);
            self.note_step(&mut other, Step::Returns { call, result: outcome.result.range });
            if let Ok(result) = self.apply_outcome(&mut other, binding, outcome) {
                self.fork(other, result);
            }
        }
        self.note_step(state, Step::Returns { call, result: first.result.range });
        self.apply_outcome(state, binding, first)
    }

    /// Whether the outcomes differ in what they do to an object that is followed.
    fn must_tell_apart(&self, state: &State, binding: &Binding<'_>, outcomes: &[&Outcome]) -> bool {
        let mut somewhere = FactSet::default();
        let mut everywhere = outcomes[0].may;
        for outcome in outcomes {
            let is_fresh = |store: &Store| matches!(store.value.origin, Origin::Fresh(_));
            if outcome.result.origin != Origin::Unknown || outcome.stores.iter().any(is_fresh) {
                return true;
            }
            somewhere.add(outcome.may);
            everywhere = everywhere.intersection(outcome.may);
        }
        // A parameter that decides the result ties it to the caller's own conditions.
        let is_decided = outcomes.iter().any(|outcome| outcome.given != outcomes[0].given);
        is_decided && (self.mode == Mode::Search || binding.effects.is_predicate())
            || binding.effects.facts_in(somewhere.without(everywhere)).any(|fact| {
                let object = binding.pointer(fact.path).and_then(Value::symbol);
                fact.action == Action::Free
                    || object.is_some_and(|it| state.symbols[it].status == Status::Private)
            })
    }

    /// Applies what any of several outcomes may do.
    fn apply_all(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcomes: &[&Outcome],
        must: FactSet,
    ) -> Stepped {
        let mut may = FactSet::default();
        let mut range = outcomes[0].result.range;
        for outcome in outcomes {
            may.add(outcome.may);
            range = range.hull(outcome.result.range);
            if let Origin::Input { path, .. } = outcome.result.origin {
                self.escape(state, binding.pointer(path).unwrap_or(NOTHING));
            }
        }
        self.apply_facts(state, binding, must, may);
        self.answer(state, binding, range)
    }

    fn apply_outcome(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcome: &Outcome,
    ) -> Stepped {
        for &(nth, range) in &outcome.given {
            self.narrow(state, binding.arguments[usize::from(nth)], range)?;
        }
        for &(nth, test) in &outcome.passed {
            self.assume(state, binding.arguments[usize::from(nth)], test)?;
        }
        self.apply_facts(state, binding, outcome.must, outcome.may);
        for store in &outcome.stores {
            let pointer = match store.target {
                Target::Param(nth) => binding.arguments[usize::from(nth)],
                Target::Global(key) => Value::of(state.global(key)),
            };
            if let Some(location) = Location::new(pointer, store.bytes)
                && state.range_of(pointer) != Range::ZERO
            {
                let value = self.yielded(state, binding, store.value)?;
                self.write(state, location, value);
            }
        }
        if outcome.result.origin == Origin::Unknown {
            return self.answer(state, binding, outcome.result.range);
        }
        self.yielded(state, binding, outcome.result)
    }

    fn yielded(&mut self, state: &mut State, binding: &Binding<'_>, value: Yield) -> Stepped {
        match value.origin {
            Origin::Fresh(novelty) => Ok(self.receive(state, value.range, novelty)),
            Origin::Input { path, offset } => match (binding.pointer(path), offset) {
                (
                    Some(pointer @ (Value::Int(_) | Value::Symbol(..) | Value::Test(..))),
                    Some(0),
                ) => {
                    self.narrow(state, pointer, value.range)?;
                    Ok(pointer)
                }
                (Some(Value::Symbol(object, base)), _) if value.range != Range::ZERO => {
                    let offset = base.zip(offset).and_then(|(base, more)| base.checked_add(more));
                    Ok(Value::Symbol(object, offset))
                }
                _ => Ok(state.unknown(value.range)),
            },
            Origin::Field(field) => {
                let got = self.get_field(state, binding.arguments[usize::from(field.param)], field);
                self.narrow(state, got, value.range)?;
                Ok(got)
            }
            Origin::Unknown => Ok(state.unknown(value.range)),
        }
    }

    fn apply_facts(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        must: FactSet,
        may: FactSet,
    ) {
        if binding.effects.writes_elsewhere {
            let frees = binding.effects.facts_in(must).filter(|fact| fact.action == Action::Free);
            let mut freed = Arguments::new();
            for fact in frees {
                freed.extend(binding.pointer(fact.path));
            }
            self.forget_shared(state, &freed);
        }
        for nth in may.union(must).members() {
            let fact = binding.effects.facts[nth];
            if matches!(fact.action, Action::Read(_)) {
                continue;
            }
            let Some(pointer) = binding.pointer(fact.path) else {
                self.writes_elsewhere |= matches!(fact.action, Action::Write(_));
                continue;
            };
            if state.range_of(pointer) == Range::ZERO {
                continue;
            }
            let is_certain = !must.intersection(FactSet::of(nth)).is_empty();
            let how = if is_certain { Certainty::Must } else { Certainty::May };
            self.steps += 1;
            self.site.inner = Some((binding.callee, fact));
            if matches!(fact.action, Action::Write(_) | Action::Escape) {
                self.note_target(state, fact.path.param.into(), pointer);
            }
            match fact.action {
                Action::Touch if is_certain && !binding.frees(must, fact.path) => {
                    self.touch(state, pointer)
                }
                Action::Read(_) | Action::Touch => {}
                Action::Free if is_certain => self.free(state, pointer),
                Action::Free | Action::Escape => self.apply_access(state, pointer, Access::WORST),
                Action::Expose(bytes) | Action::Write(bytes) => match Location::new(pointer, bytes)
                {
                    Some(location) if fact.action == Action::Write(bytes) => {
                        self.overwrite(state, location, how)
                    }
                    Some(location) => self.expose(state, location),
                    None => {}
                },
            }
        }
        self.site.inner = None;
    }
}

/// Whether two outcomes with the same result differ in what they free. The flag that decides
/// between them is not known, and the caller may know more about it than is followed.
fn frees_in_secret(binding: &Binding<'_>, outcomes: &[&Outcome]) -> bool {
    let frees = |outcome: &Outcome| {
        binding.effects.facts_in(outcome.may).filter(|fact| fact.action == Action::Free).count()
    };
    outcomes.iter().enumerate().any(|(nth, one)| {
        let is_twin = |other: &&Outcome| {
            one.result.range.intersect(other.result.range).is_some() && frees(one) != frees(other)
        };
        outcomes[..nth].iter().any(is_twin)
    })
}
