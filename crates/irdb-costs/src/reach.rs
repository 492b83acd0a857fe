//! Which functions lead to an allocation, and by which shortest chain of calls.
//!
//! This is a breadth-first search up the call graph from the calls that allocate. Among chains of
//! one length, a function takes the call that comes first in its text.

use irdb_ir::Table;

use crate::graph::{Graph, Link, Role, Vertex};

#[derive(Clone, Copy)]
pub struct Step {
    /// The first call on the chain.
    pub link: Link,
    /// The last, which allocates.
    pub last: Link,
    pub length: u32,
}

pub struct Reach {
    pub steps: Table<Vertex, Option<Step>>,
    /// The functions that allocate, each after the next on its chain.
    pub order: Vec<Vertex>,
}

impl Reach {
    pub fn new(graph: &Graph, role: impl Fn(Link) -> Role) -> Reach {
        let steps = Table::filled(graph.functions.len(), None);
        let mut reach = Reach { steps, order: Vec::new() };
        for link in graph.edges.ids().filter(|&link| role(link) == Role::Allocates) {
            reach.offer(graph, Step { link, last: link, length: 1 });
        }
        let mut next = 0;
        while let Some(&callee) = reach.order.get(next) {
            next += 1;
            let Some(Step { last, length, .. }) = reach.steps[callee] else { continue };
            for &link in &graph.incoming[callee] {
                if role(link) == Role::Enters(callee) {
                    reach.offer(graph, Step { link, last, length: length + 1 });
                }
            }
        }
        reach
    }

    fn offer(&mut self, graph: &Graph, step: Step) {
        let caller = graph.edges[step.link].caller;
        match self.steps[caller] {
            None => self.order.push(caller),
            Some(old) if (old.length, old.link) < (step.length, step.link) => return,
            Some(_) => {}
        }
        self.steps[caller] = Some(step);
    }

    /// How many calls lie between one with this role and the allocation. `None` if it leads to none.
    pub fn distance(&self, role: Role) -> Option<u32> {
        match role {
            Role::None => None,
            Role::Allocates => Some(0),
            Role::Enters(callee) => self.steps[callee].map(|step| step.length),
        }
    }
}
