//! What is still looked for in a function that has used up its budget.
//!
//! A use that follows a `free` in straight code is a fault however the function got there. So this pass
//! runs each block once, and forgets everything wherever paths meet or a state grows large.

use irdb_ir::BlockId;

use super::domain::{Range, State, Term};
use super::explore::States;
use super::interpreter::Interpreter;

/// The most objects, cells and ranges that a state keeps from one block to the next.
const MAX_ENTRIES: usize = 32;

impl Interpreter<'_> {
    /// Adds the uses after a `free` that it finds to the candidates.
    pub fn skim(&mut self, budget: usize) {
        if !self.body.insts.iter().any(|(inst, _)| self.is_plain_free(inst)) {
            return;
        }
        let function = self.function;
        let mut pending: Vec<States> = function.order.iter().map(|_| Vec::new()).collect();
        self.is_skimming = true;
        self.max_steps = self.steps + 2 * budget;
        self.departures.clear();
        for (position, &block) in function.order.iter().enumerate() {
            let is_small =
                |it: &State| it.objects.len() + it.cells.len() + it.ranges.len() <= MAX_ENTRIES;
            let state = match pending[position].pop() {
                _ if self.is_spent() => break,
                Some(state) if is_small(&state) => state,
                None if self.cfg.predecessors[block].len() == 1 => continue,
                _ => self.blank_state(block),
            };
            self.start_visit(block, false);
            self.run_block(block, state);
            for (next, state) in std::mem::take(&mut self.departures) {
                let waiting = &mut pending[function.position[next] as usize];
                if self.cfg.predecessors[next].len() == 1 && waiting.is_empty() {
                    waiting.push(state);
                }
            }
        }
        self.is_skimming = false;
    }

    fn blank_state(&mut self, block: BlockId) -> Box<State> {
        let mut state = self.initial_state();
        for variable in self.function.live_variables(block) {
            state.variables[variable] =
                self.terms.add(Term::Opaque { event: 0, nth: 0 }, Range::ANY);
        }
        self.steps += state.size() / 2;
        state
    }
}
