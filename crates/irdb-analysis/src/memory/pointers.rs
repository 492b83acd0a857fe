//! What each pointer is derived from, whoever made the memory.
//!
//! The nodes of a graph are a function's values, and the versions of its local memory. An edge
//! leads from a node to each that it may be derived from. Two answers come from that graph:
//!
//! - A value's [`Derivation`] is certain. It is found as constants are propagated: a merge keeps a
//!   root only while all its inputs have that root, and otherwise becomes a root itself. A merge
//!   changes at most three times, so the work is linear.
//! - A [`Search`] walks the edges backwards, and finds every root that a value may have.

use std::collections::VecDeque;

use irdb_ir::{
    Access, BlockId, Body, Id, InstId, Lists, Op, Syntax, Table, ValueId, cancellation, footprint,
    id_type,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Effect, Memory, MemoryAccess, ObjectId};
use crate::control::Cfg;
use crate::ssa::Version;

/// A copy whose cell comes from more cells than this is not followed, which keeps the graph linear.
const MAX_COPIED_CELLS: usize = 16;

id_type! {
    /// A value or, after all of those, a version.
    Node
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// It may be anything. Its sources are only some of what it may be derived from.
    Root,
    /// It is its one source, plus so many bytes.
    Step(Option<i32>),
    /// It is one of its sources.
    Merge,
}

/// A distance from a node. Offsets have 32 bits, so that none wraps around in a small address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Anchor {
    root: Node,
    offset: Option<i32>,
}

impl Anchor {
    fn own(root: Node) -> Anchor {
        Anchor { root, offset: Some(0) }
    }
}

/// A pointer as another value plus some bytes. Any mention of a global stands for that global's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Derivation {
    pub from: ValueId,
    /// `None` if it is known only at run time, or places have no sizes.
    pub offset: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Pointers {
    values: usize,
    kinds: Table<Node, Kind>,
    sources: Lists<Node, Node>,
    /// `None` only in code that never runs.
    anchors: Table<Node, Option<Anchor>>,
    is_exposed: Table<ObjectId, bool>,
    cycle_starts: Table<BlockId, Option<u32>>,
}

footprint!(Pointers: kinds, sources, anchors, is_exposed, cycle_starts);

impl Pointers {
    pub fn new(body: &Body, syntax: &Syntax, cfg: &Cfg, memory: &Memory) -> Pointers {
        let values = syntax.values.len();
        let nodes = values + memory.ssa.version_count();
        let kinds = Table::filled(nodes, Kind::Root);
        let mut graph = Graph { body, memory, values, kinds, edges: Vec::new() };
        for inst in body.inst_ids() {
            cancellation::poll();
            graph.add_instruction(inst);
        }
        graph.add_local_memory();
        let Graph { kinds, edges, .. } = graph;

        let mut is_exposed = Table::filled(memory.addresses.objects.len(), false);
        for access in memory.accesses.values() {
            is_exposed[access.object] |= access.shared;
        }
        let mut pointers = Pointers {
            values,
            kinds,
            sources: Lists::group(nodes, edges.iter().copied()),
            anchors: Table::filled(nodes, None),
            is_exposed,
            cycle_starts: cfg.cycle_starts(body),
        };
        pointers.anchor_roots(syntax);
        pointers.propagate(&Lists::group(nodes, edges.iter().map(|&(to, from)| (from, to))));
        pointers
    }

    fn anchor_roots(&mut self, syntax: &Syntax) {
        let mut first_mentions = FxHashMap::default();
        for node in self.kinds.ids() {
            if self.kinds[node] != Kind::Root {
                continue;
            }
            let global = self.value_of(node).and_then(|value| syntax.global_address(value));
            self.anchors[node] = Some(match global {
                Some(global) => Anchor {
                    root: *first_mentions.entry(global.key).or_insert(node),
                    offset: narrow(global.offset),
                },
                None => Anchor::own(node),
            });
        }
    }

    fn propagate(&mut self, users: &Lists<Node, Node>) {
        let mut changed: VecDeque<Node> =
            self.kinds.ids().filter(|&node| self.kinds[node] == Kind::Root).collect();
        while let Some(source) = changed.pop_front() {
            cancellation::poll();
            let Some(incoming) = self.anchors[source] else { continue };
            for &user in &users[source] {
                let new = match (self.kinds[user], self.anchors[user]) {
                    (Kind::Root, _) => continue,
                    // Only values can be named, so a load of unknown contents is its own root.
                    (Kind::Step(_), _)
                        if self.value_of(user).is_some()
                            && self.value_of(incoming.root).is_none() =>
                    {
                        Anchor::own(user)
                    }
                    (Kind::Step(bytes), _) => {
                        let offset = incoming.offset.zip(bytes).and_then(|(a, b)| a.checked_add(b));
                        Anchor { offset, ..incoming }
                    }
                    (Kind::Merge, None) => incoming,
                    (Kind::Merge, Some(old)) if old.root == user || old == incoming => continue,
                    (Kind::Merge, Some(old)) if old.root == incoming.root => {
                        Anchor { offset: None, ..old }
                    }
                    (Kind::Merge, Some(_)) => Anchor::own(user),
                };
                if self.anchors[user].replace(new) != Some(new) {
                    changed.push_back(user);
                }
            }
        }
    }

    fn value_of(&self, node: Node) -> Option<ValueId> {
        (node.index() < self.values).then(|| ValueId::at(node.index()))
    }

    /// The earliest value that this one is certainly derived from. It may be the value itself.
    pub fn root(&self, value: ValueId) -> Derivation {
        let node = node_of(value);
        let Anchor { root, offset } = self.anchors[node].unwrap_or(Anchor::own(node));
        Derivation { from: ValueId::at(root.index()), offset: offset.map(i64::from) }
    }

    /// The nearest such value, if there is any.
    pub fn parent(&self, value: ValueId) -> Option<Derivation> {
        let mut node = node_of(value);
        let Kind::Step(bytes) = self.kinds[node] else { return None };
        // A version that is a step was stored, so this ends after two rounds.
        while let (Kind::Step(_), &[source]) = (self.kinds[node], &self.sources[node]) {
            if let Some(from) = self.value_of(source) {
                return Some(Derivation { from, offset: bytes.map(i64::from) });
            }
            node = source;
        }
        None
    }

    /// Whether the object's address may come back from somewhere that a [`Search`] does not follow.
    pub fn is_exposed(&self, object: ObjectId) -> bool {
        self.is_exposed[object]
    }

    /// Whether one call of the function may compute the value more than once.
    pub fn may_repeat(&self, body: &Body, value: ValueId) -> bool {
        let inst = if value.index() < body.values.len() { body.defining_inst(value) } else { None };
        inst.is_some_and(|inst| self.cycle_starts[body[inst].block].is_some())
    }

    pub fn search(&self) -> Search<'_> {
        Search { pointers: self, pending: Vec::new(), seen: FxHashSet::default() }
    }
}

/// Gives each value that some pointers may be derived from, themselves included.
pub struct Search<'a> {
    pointers: &'a Pointers,
    /// Each node, with the value from which it was reached. For a version that is a load.
    pending: Vec<(Node, ValueId)>,
    seen: FxHashSet<Node>,
}

pub struct Reached {
    pub value: ValueId,
    /// Whether it may also be something that the search does not reach.
    pub is_root: bool,
}

impl Search<'_> {
    pub fn start_at(&mut self, value: ValueId) {
        self.pending.push((node_of(value), value));
    }
}

impl Iterator for Search<'_> {
    type Item = Reached;

    /// A load comes again, as a root, for each unknown version that it may read.
    fn next(&mut self) -> Option<Reached> {
        while let Some((node, reader)) = self.pending.pop() {
            cancellation::poll();
            if !self.seen.insert(node) {
                continue;
            }
            let own = self.pointers.value_of(node);
            let value = own.unwrap_or(reader);
            self.pending.extend(self.pointers.sources[node].iter().map(|&from| (from, value)));
            let is_root = self.pointers.kinds[node] == Kind::Root;
            if is_root || own.is_some() {
                return Some(Reached { value, is_root });
            }
        }
        None
    }
}

struct Graph<'a> {
    body: &'a Body,
    memory: &'a Memory,
    values: usize,
    kinds: Table<Node, Kind>,
    /// Each node with one of its sources.
    edges: Vec<(Node, Node)>,
}

impl Graph<'_> {
    fn add_instruction(&mut self, inst: InstId) {
        let operands = self.body.operands_of(inst);
        let (kind, sources) = match self.body[inst].op {
            _ if operands.is_empty() => return,
            Op::Cast | Op::Retain => (Kind::Step(Some(0)), &operands[..1]),
            Op::Offset { bytes } => (Kind::Step(narrow(bytes)), &operands[..1]),
            Op::Field { .. } => (Kind::Step(None), &operands[..1]),
            Op::Phi { .. } => (Kind::Merge, operands),
            Op::Select if operands.len() == 3 => (Kind::Merge, &operands[1..]),
            Op::Load(_) | Op::Call(_) | Op::Alloc(_) => return,
            _ => (Kind::Root, operands),
        };
        for result in self.body[inst].results.iter().map(node_of) {
            self.kinds[result] = kind;
            for source in sources {
                if kind != Kind::Root || source.access.contains(Access::FLOW) {
                    self.edges.push((result, node_of(source.value)));
                }
            }
        }
    }

    fn add_local_memory(&mut self) {
        let (body, memory) = (self.body, self.memory);
        for access in memory.accesses.values() {
            cancellation::poll();
            if access.effect != Effect::Read {
                self.add_write(access);
            } else if let (Op::Load(_), Some(result)) =
                (body[access.inst].op, body.result(access.inst))
            {
                if self.is_one_private_cell(access) {
                    self.kinds[node_of(result)] = Kind::Step(Some(0));
                }
                for event in access.events.iter() {
                    self.edges.push((node_of(result), self.version(memory.ssa.reaching[event])));
                }
            }
        }
        for phi in memory.ssa.phis.ids() {
            let merged = self.version(memory.ssa.merged_by(phi));
            self.kinds[merged] = Kind::Merge;
            for input in memory.ssa.inputs(phi) {
                self.edges.push((merged, self.version(input)));
            }
        }
    }

    fn add_write(&mut self, access: &MemoryAccess) {
        let (body, memory, inst) = (self.body, self.memory, access.inst);
        // A store also counts as a possible write of the object whose address it gives away.
        let is_stored_to = matches!(body[inst].op, Op::Store(_))
            && memory
                .addresses
                .of(body.operand(inst, 1))
                .is_some_and(|to| to.object == access.object);
        for event in access.events.iter() {
            let written = self.version(memory.ssa.written_by(event));
            if !memory.events[event].replaces {
                self.edges.push((written, self.version(memory.ssa.reaching[event])));
            }
            if is_stored_to {
                self.edges.push((written, node_of(body.operand(inst, 0))));
                if access.effect == Effect::Write && self.is_one_private_cell(access) {
                    self.kinds[written] = Kind::Step(Some(0));
                }
            } else if let copied = memory.copied_events(event)
                && copied.len() <= MAX_COPIED_CELLS
            {
                for read in copied.iter() {
                    self.edges.push((written, self.version(memory.ssa.reaching[read])));
                }
            }
        }
    }

    /// Whether it touches exactly one cell, which no other code can change.
    fn is_one_private_cell(&self, access: &MemoryAccess) -> bool {
        let is_cut = |at| self.memory.cuts[access.object].binary_search(at).is_ok();
        let is_whole = is_cut(&access.bytes.start) && is_cut(&access.bytes.end);
        access.exact && !access.shared && access.events.len() == 1 && is_whole
    }

    fn version(&self, version: Version) -> Node {
        Node::at(self.values + version.index())
    }
}

fn node_of(value: ValueId) -> Node {
    Node::at(value.index())
}

fn narrow(offset: Option<i64>) -> Option<i32> {
    offset?.try_into().ok()
}
