//! Calls through a pointer: a hook, a virtual `delete`, or the targets in the call graph.

use super::{Interpreter, Stepped};
use crate::paths::domain::{Location, State, Status, Term, Traits, Value};
use crate::paths::normalize::is_virtual_delete;

impl Interpreter<'_> {
    /// `None` if nothing is known of what it calls.
    pub(super) fn indirect_call(
        &mut self,
        state: &mut State,
        arguments: &[Value],
    ) -> Option<Stepped> {
        let inst = self.site.inst;
        let target = self.operand(state, self.body[inst].operands.len() - 1);
        self.inspect(state, target);
        if let Term::Load { base, offset, .. } = self.terms[target.term].term
            && let Term::Global(table) = self.terms[base].term
            && let Some(model) = self.program.hook(table, offset)
        {
            return Some(self.library_call(state, &model, arguments));
        }
        if let &[object] = arguments
            && is_virtual_delete(self.body, self.cfg, inst)
        {
            self.expose(state, Location::whole(object.term));
            self.forget_shared(state);
            self.free(state, object);
            return Some(Ok(Value::ZERO));
        }
        let targets = self.program.targets(inst);
        if targets.is_empty() || targets.iter().any(|it| usize::from(it.1.params) > arguments.len())
        {
            for &argument in arguments {
                self.note_unfollowed(state, argument);
            }
            return None;
        }
        if let [(callee, effects)] = &targets[..] {
            return Some(self.summarized_call(state, *callee, effects, arguments));
        }
        // The call graph does not say which target goes with which object, so no path picks one.
        for (callee, effects) in &targets {
            if let Err(end) = self.possible_call(state, *callee, effects, arguments) {
                return Some(Err(end));
            }
        }
        Some(Ok(self.unknown_result()))
    }

    /// Notes that a value goes to an indirect call whose targets are not known.
    pub(super) fn note_unfollowed(&mut self, state: &State, value: Value) {
        let object = self.terms.object(value.term);
        self.behaviour.passes_to_indirect_call |= self.terms.has(object, Traits::TRACED);
        self.wants_targets |= state.status(object).contains(Status::OWNED);
    }
}
