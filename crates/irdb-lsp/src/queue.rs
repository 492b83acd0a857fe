//! Functions that wait to be checked.

use std::collections::VecDeque;

use irdb::FunctionId;
use rustc_hash::FxHashSet;

/// Each is in it once, and adding one costs the same however many wait.
#[derive(Default)]
pub struct Queue {
    order: VecDeque<FunctionId>,
    members: FxHashSet<FunctionId>,
}

impl Queue {
    pub fn extend(&mut self, functions: impl IntoIterator<Item = FunctionId>) {
        for function in functions {
            if self.members.insert(function) {
                self.order.push_back(function);
            }
        }
    }

    pub fn first(&self, count: usize) -> Vec<FunctionId> {
        self.order.iter().take(count).copied().collect()
    }

    pub fn remove_first(&mut self, count: usize) {
        for function in self.order.drain(..count) {
            self.members.remove(&function);
        }
        // It may have held a whole file.
        if self.is_empty() {
            *self = Queue::default();
        }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
