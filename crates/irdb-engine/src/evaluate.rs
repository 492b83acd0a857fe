//! Brings a result up to date, with all that it needs.
//!
//! It takes three steps. *Planning* lists the needs of each node that is not clean, from the root
//! down. Those nodes are then sorted into strongly connected components. Last, each component is
//! *settled*, callees first: it stands if nothing that it read has changed, and is computed otherwise.
//!
//! A thread claims the nodes that it works on. Another that wants the same root plans it too, and
//! passes over the claimed components, so the two share the work.
//!
//! If a page cannot be read, each step gives up with [`Reentered`] before it calls a rule, and the
//! engine starts again with an empty graph.

use std::num::NonZeroU32;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::graph::{CycleId, Edges, Graph, NodeId, Reach, State};
use crate::{Key, Member, Need, Reentered, Revision, Rules, Value};

/// How often a waiting thread looks whether it has been cancelled.
const PATIENCE: Duration = Duration::from_millis(5);
/// The stack that one computation may count on, and how much is added when less is left.
const STACK_RED_ZONE: usize = 256 << 10;
const STACK_SEGMENT: usize = 4 << 20;

type Ids = SmallVec<[NodeId; 8]>;

pub(crate) struct Shared<K> {
    pub graph: Mutex<Graph<K>>,
    /// Signals that a thread has finished a result, or given it up.
    pub released: Condvar,
}

/// What the check of the frontier unwinds with, if it comes to a program-wide result.
pub(crate) struct PastFrontier;

pub(crate) struct Evaluation<'e, K, R> {
    pub engine: &'e Shared<K>,
    pub rules: &'e R,
}

/// What the caller wants of a component.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// That it is clean, unless another thread is seeing to that.
    Progress,
    Clean,
    /// The value of this member.
    Value(NodeId),
}

/// Nodes that this thread works on, until it is dropped.
struct Claim<'e, K: Key> {
    engine: &'e Shared<K>,
    nodes: &'e [NodeId],
}

impl<K: Key> Drop for Claim<'_, K> {
    fn drop(&mut self) {
        let mut graph = self.engine.graph.lock();
        for &id in self.nodes {
            graph.pages.touch(id).owner = None;
            // A result that re-entered this one is clean already, and must not outlast its failure.
            if std::thread::panicking() && graph[id].state != State::Clean {
                graph.dirty_readers(vec![id], Reach::All);
            }
        }
        if !graph.waiting.is_empty() {
            self.engine.released.notify_all();
        }
    }
}

impl<'e, K: Key, R: Rules<K>> Evaluation<'e, K, R> {
    fn lock(&self) -> MutexGuard<'e, Graph<K>> {
        let mut graph = self.engine.graph.lock();
        graph.pages.make_room();
        graph
    }

    /// The same, unless a page has been lost.
    fn intact(&self) -> Result<MutexGuard<'e, Graph<K>>, Reentered> {
        Some(self.lock()).filter(|graph| !graph.pages.is_lost()).ok_or(Reentered)
    }

    pub fn refresh(&self, id: NodeId) -> Result<(), Reentered> {
        while !self.intact()?.pages.is_clean(id) {
            self.evaluate(id, Goal::Clean)?;
        }
        Ok(())
    }

    pub fn value(&self, id: NodeId) -> Result<Value, Reentered> {
        loop {
            if let Some(value) = self.use_value(&mut *self.intact()?, id) {
                return Ok(value);
            }
            if let Some(value) = self.evaluate(id, Goal::Value(id))? {
                return Ok(value);
            }
        }
    }

    pub fn use_value(&self, graph: &mut Graph<K>, id: NodeId) -> Option<Value> {
        if !graph.frontier.is_empty() && graph.pages.is_program_wide(id) {
            // It may be out of date, though it is marked as clean.
            std::panic::resume_unwind(Box::new(PastFrontier));
        }
        graph.use_value(id, self.rules)
    }

    /// Returns the value if the goal is one, unless another thread has computed it meanwhile.
    fn evaluate(&self, root: NodeId, goal: Goal) -> Result<Option<Value>, Reentered> {
        let key = self.lock()[root].key;
        // To a reader, a result that cannot be verified has changed. It then asks again, and so names the rule.
        if key.is_input() || !self.rules.knows(key) {
            return Err(Reentered);
        }
        // Reads other than needs nest, and so do needs whose values were evicted.
        stacker::maybe_grow(STACK_RED_ZONE, STACK_SEGMENT, || {
            let Some(open) = self.plan(root)? else {
                return self.settle(&self.known_component(root), goal);
            };
            if open.is_empty() {
                return self.settle(&[root], goal);
            }
            let mut components = self.components(root, open);
            let own = components.pop().unwrap_or_default();
            for members in components {
                // Whatever needs a component that was re-entered is told so in its turn.
                _ = self.settle(&members, Goal::Progress);
            }
            self.settle(&own, goal)
        })
    }

    /// Waits until no other thread has any of the nodes, or would wait for ever.
    fn wait_for(
        &self,
        graph: &mut MutexGuard<'_, Graph<K>>,
        nodes: &[NodeId],
    ) -> Result<(), Reentered> {
        let session = self.rules.session().id;
        while let Some(&busy) = nodes.iter().find(|&&id| graph[id].owner.is_some()) {
            let mut owner = graph[busy].owner;
            while let Some(other) = owner {
                if other == session {
                    return Err(Reentered);
                }
                owner = graph.waiting.get(&other).and_then(|&awaited| graph[awaited].owner);
            }
            graph.waiting.insert(session, busy);
            self.engine.released.wait_for(graph, PATIENCE);
            graph.waiting.remove(&session);
            self.rules.unwind_if_cancelled();
        }
        Ok(())
    }

    fn claim<'c>(
        &'c self,
        mut graph: MutexGuard<'_, Graph<K>>,
        nodes: &'c [NodeId],
    ) -> Claim<'c, K> {
        for &id in nodes {
            graph.pages.touch(id).owner = Some(self.rules.session().id);
        }
        Claim { engine: self.engine, nodes }
    }

    /// Brings a node's list of needs up to date, and returns those that are not clean. `None` if it is clean itself.
    fn plan(&self, id: NodeId) -> Result<Option<Ids>, Reentered> {
        self.rules.unwind_if_cancelled();
        let nodes = [id];
        let mut graph = self.intact()?;
        if graph[id].state == State::Dirty {
            self.wait_for(&mut graph, &nodes)?;
        }
        if graph[id].state == State::Dirty {
            if !self.rules.knows(graph[id].key) {
                return Err(Reentered);
            }
            let node = &graph[id];
            let (key, since, is_outdated) = (node.key, node.verified_at, node.is_outdated);
            let planning = Ids::from_slice(node.reads.planning());
            let claim = self.claim(graph, &nodes);
            if is_outdated || self.any_changed(&planning, since) {
                drop(self.intact()?);
                let (needs, reads) = self.rules.session().record(|| self.rules.needs(key));
                let planning = self.refreshed(&reads);
                let mut graph = self.lock();
                let needs = interned(&mut graph, &needs);
                let node = &mut graph[id];
                node.is_outdated |= node.reads.needs() != &needs[..];
                let reads = Edges::new(&planning, &needs, node.reads.computing());
                graph.set_reads(id, reads);
            }
            self.lock()[id].state = State::Planned;
            drop(claim);
            graph = self.lock();
        }
        if graph[id].state == State::Clean {
            return Ok(None);
        }
        let needs = graph[id].reads.needs().iter().copied();
        let open: Ids = needs.filter(|&need| !graph.pages.is_clean(need)).collect();
        self.name_rules(graph, id, &open)?;
        Ok(Some(open))
    }

    /// Lists a node's needs again if the rules of some are unknown, which makes them known.
    fn name_rules(
        &self,
        mut graph: MutexGuard<'_, Graph<K>>,
        id: NodeId,
        needs: &[NodeId],
    ) -> Result<(), Reentered> {
        if graph.pages.disk.is_none() {
            return Ok(());
        }
        let are_known = needs.iter().all(|&need| {
            graph.pages.make_room();
            self.rules.knows(graph[need].key)
        });
        let key = graph[id].key;
        if graph.pages.is_lost() || !self.rules.knows(key) {
            return Err(Reentered);
        }
        drop(graph);
        if !are_known {
            self.rules.session().record(|| self.rules.needs(key));
        }
        Ok(())
    }

    /// Plans all that the root needs, and returns the components that are not clean, the root's last.
    fn components(&self, root: NodeId, open: Ids) -> Vec<Vec<NodeId>> {
        let mut needs = DiGraph::<NodeId, ()>::new();
        let mut places = FxHashMap::from_iter([(root, needs.add_node(root))]);
        let mut pending = Vec::new();
        let mut planned = Some((root, open));
        while let Some((id, mut open)) = planned {
            // Threads that plan the same nodes start from different ends, and so seldom wait.
            if self.rules.session().id.is_odd() {
                open.reverse();
            }
            let from = places[&id];
            for need in open {
                let to = *places.entry(need).or_insert_with(|| {
                    pending.push(need);
                    needs.add_node(need)
                });
                needs.add_edge(from, to, ());
            }
            planned =
                pending.pop().map(|id| (id, self.plan(id).ok().flatten().unwrap_or_default()));
        }
        let components = kosaraju_scc(&needs).into_iter();
        components.map(|members| members.into_iter().map(|place| needs[place]).collect()).collect()
    }

    /// The members of the component that a clean node was solved in.
    fn known_component(&self, id: NodeId) -> Vec<NodeId> {
        let graph = self.lock();
        let mut members = vec![id];
        let Some(cycle) = graph[id].cycle else { return members };
        let mut seen = FxHashSet::from_iter([id]);
        let mut next = 0;
        while let Some(&member) = members.get(next) {
            next += 1;
            let needs = graph[member].reads.needs().iter();
            members.extend(needs.filter(|&&it| graph[it].cycle == Some(cycle) && seen.insert(it)));
        }
        members
    }

    fn settle(&self, members: &[NodeId], goal: Goal) -> Result<Option<Value>, Reentered> {
        self.rules.unwind_if_cancelled();
        let mut graph = self.intact()?;
        if goal == Goal::Progress && members.iter().any(|&id| graph[id].owner.is_some()) {
            return Ok(None);
        }
        self.wait_for(&mut graph, members)?;
        let wants_value = match goal {
            Goal::Value(id) if graph[id].state == State::Clean => {
                self.use_value(&mut graph, id).is_none()
            }
            Goal::Value(id) => graph[id].stored.value.is_none(),
            _ => false,
        };
        let first = &graph[members[0]];
        let is_clean = first.state == State::Clean;
        if is_clean && !wants_value || first.state == State::Dirty {
            return Ok(None);
        }
        let is_cycle = members.len() > 1 || first.reads.needs().contains(&members[0]);
        let leader = members.iter().copied().min().filter(|_| is_cycle);
        let len = NonZeroU32::new(members.len() as u32);
        let cycle = leader.zip(len).map(|(leader, len)| CycleId { leader, len });
        // Another thread has solved the component, of which this one saw only a part.
        if is_clean && first.cycle != cycle {
            return Ok(None);
        }
        let is_outdated = |&id: &NodeId| graph[id].is_outdated || graph[id].cycle != cycle;
        let must_compute = wants_value || members.iter().any(is_outdated);
        let _claim = self.claim(graph, members);

        let inside: FxHashSet<NodeId> = members.iter().copied().filter(|_| is_cycle).collect();
        let mut wanted = None;
        if must_compute || members.iter().any(|&id| self.has_changed_reads(id, &inside)) {
            wanted = self.compute(members, &inside, goal)?;
        }
        let mut graph = self.lock();
        let now = graph.revision;
        for &id in members {
            let node = &mut graph[id];
            node.state = State::Clean;
            node.is_outdated = false;
            node.verified_at = now;
            node.cycle = cycle;
        }
        Ok(wanted)
    }

    fn has_changed_reads(&self, id: NodeId, inside: &FxHashSet<NodeId>) -> bool {
        let graph = self.lock();
        let since = graph[id].verified_at;
        let reads = graph[id].reads.clone();
        drop(graph);
        let mut needs = reads.needs().iter().filter(|need| !inside.contains(need));
        needs.any(|&need| {
            self.has_changed(need, since) && {
                let graph = self.lock();
                !graph.pages.is_clean(need) || graph[need].interface_changed_at > since
            }
        }) || self.any_changed(reads.computing(), since)
    }

    /// Stops at the first read that has changed, since a new run may not make the later ones.
    fn any_changed(&self, reads: &[NodeId], since: Revision) -> bool {
        reads.iter().any(|&read| self.has_changed(read, since))
    }

    fn has_changed(&self, id: NodeId, since: Revision) -> bool {
        let stands = || self.lock().pages.stands_since(id, since);
        !stands() && (self.refresh(id).is_err() || !stands())
    }

    /// The nodes of some reads. A computation may depend on a result without asking for it, so they are made clean.
    fn refreshed(&self, reads: &[K]) -> Ids {
        let mut graph = self.lock();
        let ids = interned(&mut graph, reads);
        let open: Ids = ids.iter().copied().filter(|&id| !graph.pages.is_clean(id)).collect();
        drop(graph);
        for id in open {
            // One that was re-entered becomes clean when its own computation ends.
            _ = self.refresh(id);
        }
        ids
    }

    fn compute(
        &self,
        ids: &[NodeId],
        inside: &FxHashSet<NodeId>,
        goal: Goal,
    ) -> Result<Option<Value>, Reentered> {
        let members: SmallVec<[Member<K>; 1]> =
            ids.iter().map(|&id| self.with_needs(id, inside)).collect::<Result<_, _>>()?;
        let (outputs, reads) = self.rules.session().record(|| match &members[..] {
            [only] if inside.is_empty() => vec![self.rules.compute(only.key, &only.needs)],
            _ => self.rules.compute_cycle(&members),
        });
        // Each member of a cycle reaches all the others, so one of them can hold the reads of all.
        let mut computing = self.refreshed(&reads);
        let mut graph = self.lock();
        let mut wanted = None;
        for (&id, output) in ids.iter().zip(outputs) {
            let old = &graph[id].reads;
            let reads = Edges::new(old.planning(), old.needs(), &std::mem::take(&mut computing));
            graph.set_reads(id, reads);
            if goal == Goal::Value(id) {
                wanted = Some(Value::clone(&output.value));
            }
            graph.store(id, output);
        }
        Ok(wanted)
    }

    fn with_needs(&self, id: NodeId, inside: &FxHashSet<NodeId>) -> Result<Member<K>, Reentered> {
        let graph = self.lock();
        let key = graph[id].key;
        let ids = Ids::from_slice(graph[id].reads.needs());
        self.name_rules(graph, id, &ids)?;
        let mut graph = self.lock();
        let mut needs = Vec::with_capacity(ids.len());
        for need in ids {
            graph.pages.make_room();
            let value = if inside.contains(&need) {
                Err(Reentered)
            } else if let Some(value) = self.use_value(&mut graph, need) {
                Ok(value)
            } else {
                MutexGuard::unlocked(&mut graph, || self.value(need))
            };
            needs.push(Need { key: graph[need].key, value });
        }
        if graph.pages.is_lost() { Err(Reentered) } else { Ok(Member { key, needs }) }
    }
}

fn interned<K: Key>(graph: &mut Graph<K>, keys: &[K]) -> Ids {
    let mut ids = Ids::with_capacity(keys.len());
    for &key in keys {
        graph.pages.make_room();
        ids.push(graph.pages.intern(key));
    }
    ids
}
