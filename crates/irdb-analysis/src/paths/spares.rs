//! Keeps the states that a pass has finished with, so that later ones need no new memory.
//!
//! Every branch copies a state and every merge makes one. They are boxed because each is moved
//! several times on its way from block to block.

use super::state::State;

#[derive(Default)]
pub(super) struct Spares {
    #[expect(clippy::vec_box, reason = "the boxes are what is reused")]
    states: Vec<Box<State>>,
}

impl Spares {
    pub fn empty(&mut self) -> Box<State> {
        let Some(mut state) = self.states.pop() else { return Box::new(State::with_room()) };
        state.clear();
        state
    }

    pub fn copy(&mut self, original: &State) -> Box<State> {
        let mut copy = self.empty();
        copy.fill_from(original);
        copy
    }

    pub fn give_back(&mut self, state: Box<State>) {
        self.states.push(state);
    }
}
