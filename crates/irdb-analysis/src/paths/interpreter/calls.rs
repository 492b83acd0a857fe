//! Applies a callee's summary at a call.

use std::borrow::Cow;
use std::sync::Arc;

use irdb_ir::{Access, Call, SymbolKey, Traits as CallTraits, Trust};
use smallvec::SmallVec;

use super::{DeadEnd, Interpreter, MAX_PARAMS, Stepped};
use crate::paths::domain::{Bytes, Cell, Location, Range, State, Status, Term, Traits, Value};
use crate::paths::report::Step;
use crate::paths::summary::{
    Action, Effects, Fact, FactSet, Fate, Node, NodeId, NullCause, Outcome, Source, Yield,
};

pub(super) type Arguments = SmallVec<[Value; 8]>;

/// A call of a function with a summary.
struct Binding<'e> {
    callee: SymbolKey,
    effects: &'e Effects,
    arguments: &'e [Value],
    /// What each node is before the callee runs. It may be uninitialized.
    values: SmallVec<[Value; 32]>,
}

type Outcomes<'e> = SmallVec<[Cow<'e, Outcome>; 4]>;

impl Interpreter<'_> {
    pub fn summary(&mut self, callee: SymbolKey) -> Option<Arc<Effects>> {
        self.summaries.entry(callee).or_insert_with(|| self.program.summary(callee)).clone()
    }

    fn summary_of(
        &mut self,
        callee: Option<SymbolKey>,
        arguments: usize,
    ) -> Option<(SymbolKey, Arc<Effects>)> {
        let key = callee?;
        let effects = self.summary(key)?;
        // An old-style declaration can hide a different list of parameters.
        let is_stated = || self.model(self.site.inst).is_some_and(|it| it.trust == Trust::Stated);
        (arguments >= effects.params.into() && !is_stated()).then_some((key, effects))
    }

    pub(super) fn arguments(&mut self, state: &mut State, count: usize) -> Arguments {
        let operands = self.body[self.site.inst].operands;
        let mut arguments = Arguments::new();
        for (nth, operand) in operands.iter().enumerate().take(operands.len() - 1) {
            let mut value = self.operand(state, nth);
            self.inspect_passed(state, value, self.operand_type(nth));
            if self.body.machine.copied_arguments.binary_search_by_key(&operand, |it| it.0).is_ok()
            {
                self.apply_access(state, value, Access::READ);
                value = self.unknown(nth as u32);
            }
            if nth < count {
                arguments.push(value);
            } else {
                self.apply_access(state, value, self.body[operand].access);
            }
        }
        arguments
    }

    pub(super) fn call(&mut self, state: &mut State, call: Call) -> Stepped {
        let arguments = self.arguments(state, call.arguments.into());
        if call.callee.is_none()
            && let Some(result) = self.indirect_call(state, &arguments)
        {
            return result;
        }
        if let Some((callee, effects)) = self.summary_of(call.callee, arguments.len()) {
            return self.summarized_call(state, callee, &effects, &arguments);
        }
        if let Some(model) = self.model(self.site.inst) {
            return self.library_call(state, model, &arguments);
        }
        self.forget_errno(state);
        self.note_given_away(call, &arguments);
        self.opaque_call(state, call, &arguments);
        if call.traits.contains(CallTraits::NO_RETURN) {
            return Err(DeadEnd);
        }
        Ok(self.unknown_result())
    }

    pub(super) fn summarized_call(
        &mut self,
        state: &mut State,
        callee: SymbolKey,
        effects: &Effects,
        arguments: &[Value],
    ) -> Stepped {
        self.forget_errno(state);
        let binding = self.bind(state, callee, effects, arguments);
        self.returning_call(state, &binding)
    }

    /// Applies all that a function may do, for a call that may also reach another.
    pub(super) fn possible_call(
        &mut self,
        state: &mut State,
        callee: SymbolKey,
        effects: &Effects,
        arguments: &[Value],
    ) -> Stepped<()> {
        let mut any = Outcome::default();
        for outcome in &effects.outcomes {
            any.merge(outcome);
        }
        any.null = None;
        self.forget_errno(state);
        let binding = self.bind(state, callee, effects, arguments);
        self.apply_outcome(state, &binding, &any, false).map(|_| ())
    }

    /// Leaves the state as it is when the call throws.
    pub(super) fn call_that_unwinds(&mut self, state: &mut State, call: Call) -> Stepped<()> {
        let has_other_edges = call.traits.contains(CallTraits::RESULT_ON_ALL_EDGES);
        if call.traits.contains(CallTraits::NO_UNWIND) && !has_other_edges {
            return Err(DeadEnd);
        }
        let arguments = self.arguments(state, call.arguments.into());
        self.opaque_call(state, call, &arguments);
        Ok(())
    }

    fn opaque_call(&mut self, state: &mut State, call: Call, arguments: &[Value]) {
        for (&argument, operand) in arguments.iter().zip(self.body.operands_of(self.site.inst)) {
            self.apply_access(state, argument, operand.access);
        }
        if !call.traits.contains(CallTraits::NO_OTHER_WRITES | CallTraits::NO_ARGUMENT_WRITES) {
            self.forget_shared(state);
        }
    }

    fn bind<'e>(
        &mut self,
        state: &mut State,
        callee: SymbolKey,
        effects: &'e Effects,
        arguments: &'e [Value],
    ) -> Binding<'e> {
        let mut binding = Binding { callee, effects, arguments, values: SmallVec::new() };
        self.steps += effects.nodes.len();
        for (nth, &node) in effects.nodes.iter().enumerate() {
            let value = match node {
                Node::Constant(number) => self.terms.constant(number),
                Node::Param(param) if param < effects.params => arguments[usize::from(param)],
                Node::Param(_) => self.unknown(nth as u32),
                Node::Global(key) => self.global(key),
                Node::Load { base, offset, size, is_pointer } => {
                    let holder = self.bound(&binding, base);
                    let field = Bytes::first(Some(size.into())).shifted(offset);
                    // Nothing is behind a null pointer, so what the callee does with that does not count.
                    let is_null = self.range_of(state, Value::of(holder.term)) == Range::ZERO;
                    let value = match (is_null, is_pointer) {
                        (true, true) => Value::ZERO,
                        (true, false) => self.unknown(nth as u32),
                        (false, _) => self.read(state, Location::new(holder, field)),
                    };
                    if is_pointer && value.term > Value::UNINIT.term {
                        self.terms[value.term].traits |= Traits::POINTER;
                    }
                    value
                }
                Node::Binary { operator, operands } => {
                    let [left, right] =
                        operands.map(|(node, offset)| plus(self.bound(&binding, node), offset));
                    self.binary(state, operator, left, right)
                }
                Node::Test { subject, test } => {
                    let subject = self.bound(&binding, subject);
                    self.test(state, subject, test)
                }
            };
            binding.values.push(value);
        }
        for &(nth, layout) in &effects.layouts {
            self.set_layout(arguments[usize::from(nth)], layout);
        }
        self.pass_further_arguments(state, &binding);
        binding
    }

    /// A node's value. Whether it is initialized is told by the callee's own reads.
    fn bound(&mut self, binding: &Binding<'_>, node: NodeId) -> Value {
        let value = binding.values[node as usize];
        match self.terms[value.term].term {
            Term::Uninit | Term::Garbage { .. } => self.unknown(node),
            Term::MaybeUninit(written) => written,
            _ => value,
        }
    }

    /// A function such as a logger only hands its further arguments to `vprintf`.
    fn pass_further_arguments(&mut self, state: &mut State, binding: &Binding<'_>) {
        let effects = binding.effects;
        let further = &binding.arguments[effects.params.into()..];
        if further.is_empty() {
            return;
        }
        let is_further = |fact: &Fact| {
            let mut node = effects.nodes[fact.node as usize];
            while let Node::Load { base, .. } = node {
                node = effects.nodes[base as usize];
            }
            node == Node::Param(effects.params)
        };
        let may_keep = usize::from(effects.params) == MAX_PARAMS
            || effects.facts.iter().any(|fact| fact.action.is_change() && is_further(fact));
        for &argument in further {
            if may_keep {
                self.apply_access(state, argument, Access::WORST);
            } else {
                self.check_printed(state, argument);
            }
        }
        if may_keep {
            self.forget_shared(state);
        }
    }

    fn returning_call(&mut self, state: &mut State, binding: &Binding<'_>) -> Stepped {
        let effects = binding.effects;
        let mut outcomes = Outcomes::new();
        for outcome in &effects.outcomes {
            let is_possible = outcome.guards.iter().all(|&(node, range)| {
                let value = self.bound(binding, node);
                self.range_of(state, value).overlaps(range)
            });
            if is_possible {
                outcomes.push(Cow::Borrowed(outcome));
            }
        }
        // A read that only some outcomes make may depend on a tag that says whether the bytes are set.
        let certain =
            outcomes.iter().map(|it| it.must).reduce(|one, other| one & other).ok_or(DeadEnd)?;
        self.check_inputs(state, binding, certain)?;

        let is_decided = outcomes.len() == 1;
        if !is_decided {
            self.group_outcomes(state, binding, &mut outcomes);
        }
        let call = self.site.inst;
        for outcome in &outcomes[1..] {
            let mut other = self.copy(state);
            self.note_step(&mut other, Step::Returns { call, result: outcome.result.range });
            let result = self.apply_outcome(&mut other, binding, outcome, is_decided);
            self.fork(other, result);
        }
        if outcomes.len() > 1 {
            self.note_step(state, Step::Returns { call, result: outcomes[0].result.range });
        }
        self.apply_outcome(state, binding, &outcomes[0], is_decided)
    }

    /// Checks what the callee reads and uses whichever way it returns.
    fn check_inputs(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        certain: FactSet,
    ) -> Stepped<()> {
        let effects = binding.effects;
        let mut reads = SmallVec::<[_; 8]>::new();
        for fact in effects.facts_in(certain).take_while(|fact| !fact.action.is_change()) {
            self.site.inner = Some((binding.callee, fact));
            let value = self.bound(binding, fact.node);
            match (fact.action, effects.nodes[fact.node as usize]) {
                (Action::Read, Node::Load { base, .. }) => {
                    let holder = self.allocation_of(binding.values[base as usize]);
                    reads.push((self.site, binding.values[fact.node as usize], holder));
                }
                (Action::Use, _) => {
                    // The second `free` says more than the use that leads up to it.
                    let frees = Fact { action: Action::Free, ..fact };
                    if !effects.facts_in(certain).any(|it| it == frees) {
                        self.check_not_freed(state, value);
                    }
                }
                (Action::Dereference, _) => self.check_not_null(state, value)?,
                _ => {}
            }
        }
        self.check_reads(state, &reads);
        self.site.inner = None;
        Ok(())
    }

    /// Merges the outcomes that are not to be followed apart.
    ///
    /// Where only a guard on an unknown value tells two apart, the caller may know more than is
    /// followed. The dataflow pass splits, so that its own summary gets the guard. A witness does not.
    fn group_outcomes(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcomes: &mut Outcomes<'_>,
    ) {
        let effects = binding.effects;
        let (mut frees, mut followed) = (FactSet::default(), FactSet::default());
        let (mut somewhere, mut owned) = (FactSet::default(), FactSet::default());
        for outcome in outcomes.iter() {
            somewhere |= outcome.may;
        }
        for nth in somewhere.members() {
            let Fact { node, action } = effects.facts[nth];
            let value = binding.values[node as usize];
            let object = self.terms.object(value.term);
            if matches!(action, Action::Free | Action::Release) {
                frees |= FactSet::of(nth);
            }
            if action == Action::Release && self.terms.is_local(object) {
                self.escape(state, value);
            }
            if action == Action::Escape && state.status(object).contains(Status::OWNED) {
                owned |= FactSet::of(nth);
            }
            let is_parameter = matches!(self.terms[object].term, Term::Param(_));
            if (self.terms.is_local(object) || is_parameter) && !self.is_shared(state, object) {
                followed |= FactSet::of(nth);
            }
        }
        let is_ignored =
            self.result_type().is_pointer() && !self.function.is_used(self.body, self.site.inst);
        let is_search = self.goal.is_some();
        let stay_apart = |one: &Outcome, other: &Outcome| {
            let differing = (one.may | one.must).differing(other.may | other.must)
                | one.must.differing(other.must);
            let objects_differ = !(differing & frees).is_empty() || one.objects != other.objects;
            if one.has_result_of(other) {
                let keeps_differ = !(differing & owned).is_empty();
                let is_callers_choice = one.is_guarded_by_argument(other, effects)
                    && (differing & (frees | owned)).is_empty();
                return match &self.goal {
                    None if one.objects != other.objects => one.differs_in_guards(other),
                    None => (objects_differ || keeps_differ) && one.is_guarded_from(other),
                    Some(goal) => objects_differ && is_callers_choice && goal.kind().is_leak(),
                };
            }
            // An insertion that meets a duplicate returns it. A caller that does not look knows of none.
            if is_ignored && one.objects == other.objects {
                return false;
            }
            objects_differ
                || !(differing & followed).is_empty()
                || one.null != other.null
                || !one.has_pointers_of(other)
                || one.is_guarded_from(other) && (is_search || !effects.behaviour.has_effects)
        };
        let mut later = 1;
        while later < outcomes.len() {
            let is_crowded = self.fork_count + later > super::MAX_FORKS;
            match (0..later)
                .find(|&first| is_crowded || !stay_apart(&outcomes[first], &outcomes[later]))
            {
                Some(first) => {
                    self.steps += 4;
                    let other = outcomes.remove(later);
                    outcomes[first].to_mut().merge(&other);
                }
                None => later += 1,
            }
        }
    }

    fn apply_outcome(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcome: &Outcome,
        is_decided: bool,
    ) -> Stepped {
        let behaviour = binding.effects.behaviour;
        for &(node, range) in &outcome.guards {
            let value = self.bound(binding, node);
            self.narrow(state, value, range)?;
        }
        self.apply_facts(state, binding, outcome, is_decided)?;
        self.behaviour.has_effects |= behaviour.has_effects;
        state.history.has_failed_allocation |=
            outcome.has_failed_allocation && outcome.result.range.high() <= 0 && !is_decided;
        if behaviour.writes_elsewhere {
            self.forget_shared(state);
        }
        if behaviour.relinks {
            self.behaviour.relinks = true;
            state.history.relinked = self.terms.next_id().0;
        }

        let mut objects = SmallVec::<[Value; 4]>::new();
        for (nth, object) in (0..).zip(&outcome.objects) {
            let mut values =
                std::iter::once(outcome.result).chain(outcome.stores.iter().map(|it| it.value));
            let first =
                values.find(|value| value.source == Source::New(nth) && value.offset == Some(0));
            let range = first.map_or(object.resource.valid(), |value| value.range);
            let value = self.acquire(state, nth, object.resource, object.contents, range);
            match object.fate {
                Fate::Owned => {}
                Fate::Escaped => state.set_status(value.term, Status::ESCAPED, self.site.inst),
                Fate::Freed => self.free(state, value),
            }
            objects.push(value);
        }
        self.steps += outcome.stores.len();
        for (nth, store) in (1..).zip(&outcome.stores) {
            let target = match store.target {
                Source::New(nth) => objects[usize::from(nth)],
                Source::Input(node) => self.bound(binding, node),
                _ => continue,
            };
            if self.range_of(state, target) != Range::ZERO {
                let unknown = |this: &mut Self| this.unknown(u32::MAX - 1 - nth);
                let value = self.yielded(state, binding, &objects, store.value, unknown)?;
                let cell = Cell::scalar(Location::new(target, store.bytes), value);
                self.write_exactly(state, Cell { is_block: store.is_block, ..cell });
            }
        }
        self.result_of(state, binding, outcome, &objects)
    }

    fn result_of(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcome: &Outcome,
        objects: &[Value],
    ) -> Stepped {
        let is_repeatable = self.goal.is_some() && !binding.effects.behaviour.has_effects;
        let described = outcome.result;
        let result = match described.source {
            Source::New(nth)
                if outcome
                    .objects
                    .get(usize::from(nth))
                    .is_some_and(|it| it.fate == Fate::Freed) =>
            {
                self.unknown_result()
            }
            // A term can be told from another null, and can be what the same call gave before.
            Source::Unknown if is_repeatable || outcome.null.is_some() => {
                let result = if is_repeatable {
                    self.repeatable_result(state, binding.callee, binding.arguments)
                } else {
                    self.unknown_result()
                };
                self.narrow(state, result, described.range)?;
                result
            }
            _ => self.yielded(state, binding, objects, described, Self::unknown_result)?,
        };
        if binding.effects.behaviour.creates
            && matches!(self.terms[result.term].term, Term::Opaque { .. })
        {
            self.terms[result.term].traits |= Traits::CREATED;
        }
        if let Some(cause) = outcome.null {
            self.note_null_result(state, result, binding.callee, cause == NullCause::Allocation);
        }
        Ok(self.typed(result, self.result_type()))
    }

    /// The result of a call that changes nothing, which is the same while its arguments are.
    pub(super) fn repeatable_result(
        &mut self,
        state: &State,
        callee: SymbolKey,
        arguments: &[Value],
    ) -> Value {
        let mut result = self.global(callee);
        for &argument in arguments {
            result = self.uninterpreted(result, argument);
            if self.terms.has(argument.term, Traits::POINTER) {
                let version = self.version(state, self.terms.object(argument.term));
                result = self.uninterpreted(result, Value::int(version.cast_signed()));
            }
        }
        if self.is_repeated_test {
            result = self.uninterpreted(result, Value::int(self.visit.cast_signed()));
        }
        self.terms[result.term].traits -= Traits::INPUT;
        self.typed(result, self.result_type())
    }

    fn yielded(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        objects: &[Value],
        described: Yield,
        unknown: impl FnOnce(&mut Self) -> Value,
    ) -> Stepped {
        let base = match (described.source, described.range.single()) {
            (Source::New(nth), _) => Some(objects[usize::from(nth)]),
            (Source::Input(node), _) => Some(self.bound(binding, node)),
            (Source::Unknown, Some(number)) => return Ok(self.terms.constant(number)),
            (Source::Unknown, None) => None,
        };
        let value = match (base, described.offset) {
            (Some(base), Some(offset)) => plus(base, offset),
            (Some(base), None) => {
                let index = unknown(self);
                self.somewhere_in(base, index)
            }
            (None, _) => unknown(self),
        };
        self.narrow(state, value, described.range)?;
        Ok(value)
    }

    /// Null, or a pointer into the object behind `base`.
    pub(super) fn somewhere_in(&mut self, base: Value, index: Value) -> Value {
        self.terms.intern(Term::Element { base, index }, Range::ANY)
    }

    fn apply_facts(
        &mut self,
        state: &mut State,
        binding: &Binding<'_>,
        outcome: &Outcome,
        is_decided: bool,
    ) -> Stepped<()> {
        for nth in (outcome.may | outcome.must).members() {
            let fact = binding.effects.facts[nth];
            let is_certain = outcome.must.has(nth);
            if matches!(fact.action, Action::Read | Action::Use) {
                continue;
            }
            self.steps += 1;
            self.site.inner = Some((binding.callee, fact));
            let pointer = self.bound(binding, fact.node);
            match fact.action {
                Action::Read | Action::Use => {}
                Action::Dereference => self.require_not_null(state, pointer)?,
                _ if !outcome.may.has(nth) || self.range_of(state, pointer) == Range::ZERO => {}
                Action::Expose(bytes) => self.expose(state, Location::new(pointer, bytes)),
                Action::Write(bytes) if is_certain => {
                    // Which outcome occurs may depend on the old value, as in `if (*fd < 0) *fd = open(..)`.
                    if !is_decided {
                        self.escape_cells(state, Location::new(pointer, bytes));
                    }
                    let unknown = self.unknown_block(pointer.term);
                    self.write(state, Cell::block(Location::new(pointer, bytes), unknown));
                }
                Action::Write(bytes) => self.clobber(state, Location::new(pointer, bytes)),
                Action::Free if is_certain => self.free(state, pointer),
                Action::Release if is_certain => {
                    let object = self.terms.object(pointer.term);
                    if is_decided && state.status(object).intersects(Status::OWNED | Status::FREED)
                    {
                        self.free(state, pointer);
                    } else {
                        self.release(state, object);
                    }
                }
                Action::Escape => {
                    if binding.effects.behaviour.passes_to_indirect_call {
                        self.note_unfollowed(state, pointer);
                    }
                    self.note_lent(pointer);
                    self.escape(state, pointer);
                }
                Action::Free | Action::Release => self.may_free(state, pointer),
            }
        }
        self.site.inner = None;
        Ok(())
    }
}

fn plus(value: Value, offset: i32) -> Value {
    Value { offset: value.offset.saturating_add(offset), ..value }
}
