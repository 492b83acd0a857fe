//! The graph along which addresses flow, and the classes of pointers that may alias.

use irdb_ir::{Id, Lists, Table, cancellation, id_type};

use super::sets::{Set, Sets};

id_type! {
    /// A value, or a cell of memory.
    pub(super) Node
}

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Edge {
    from: Node,
    to: Node,
    /// The edge into the same node that was added before it.
    next: u32,
}

/// What the pointers of one class point to, where no type tells the parts apart.
#[derive(Clone, Copy)]
pub(super) struct Pointee(Node);

impl Pointee {
    pub fn cell(self) -> Node {
        self.0
    }

    /// The tables that it may be a copy of.
    pub fn copied(self) -> Node {
        Node::at(self.0.index() + 1)
    }
}

#[derive(Clone, Copy)]
struct NodeData {
    last_edge: u32,
    seed: Set,
    /// Towards the node that stands for its class.
    parent: Node,
    /// That of the class, if it stands for one.
    pointee: Option<Pointee>,
    /// A node whose addresses are needed to find this one's seed.
    needs: u32,
    is_open: bool,
    /// Whether it is memory that any pointer may reach. Its readers are open by their own pointer.
    is_shared: bool,
}

#[derive(Default)]
pub(super) struct Graph {
    nodes: Table<Node, NodeData>,
    edges: Vec<Edge>,
}

/// The addresses in the nodes that were asked for, and in those that they depend on.
pub(super) type Values = Table<Node, Option<Set>>;

impl Graph {
    /// Returns the first of `count` new nodes.
    pub fn add_nodes(&mut self, count: usize) -> Node {
        let first = self.nodes.len();
        for parent in (first..first + count).map(Node::at) {
            self.nodes.push(NodeData {
                last_edge: NONE,
                seed: Set::EMPTY,
                parent,
                pointee: None,
                needs: NONE,
                is_open: false,
                is_shared: false,
            });
        }
        Node::at(first)
    }

    pub fn add_shared(&mut self) -> Node {
        let node = self.add_nodes(1);
        self.nodes[node].is_shared = true;
        node
    }

    pub fn open(&mut self, node: Node) {
        let data = &mut self.nodes[node];
        data.is_open = !data.is_shared;
    }

    /// Whether it was opened itself, and not by what flows into it.
    pub fn is_open(&self, node: Node) -> bool {
        self.nodes[node].is_open
    }

    /// Returns whether the seed is new.
    pub fn seed(&mut self, node: Node, seed: Set) -> bool {
        std::mem::replace(&mut self.nodes[node].seed, seed) != seed
    }

    /// Says that `node` is read through `pointer`, which makes it open if that is.
    pub fn read_through(&mut self, node: Node, pointer: Node) {
        self.nodes[node].needs = pointer.index() as u32;
    }

    /// Lets addresses flow, without saying that the two may alias.
    pub fn include(&mut self, from: Node, to: Node) {
        let next = std::mem::replace(&mut self.nodes[to].last_edge, self.edges.len() as u32);
        self.edges.push(Edge { from, to, next });
    }

    pub fn assign(&mut self, from: Node, to: Node) {
        self.include(from, to);
        self.unify(from, to);
    }

    fn class(&mut self, mut node: Node) -> Node {
        while let parent = self.nodes[node].parent
            && parent != node
        {
            self.nodes[node].parent = self.nodes[parent].parent;
            node = self.nodes[node].parent;
        }
        node
    }

    /// Joins two classes, and then those of what they point to.
    pub fn unify(&mut self, mut one: Node, mut other: Node) {
        loop {
            let classes = [self.class(one), self.class(other)];
            let (kept, gone) = (classes[0].min(classes[1]), classes[0].max(classes[1]));
            if kept == gone {
                return;
            }
            self.nodes[gone].parent = kept;
            let (Some(left), Some(right)) = (self.nodes[kept].pointee, self.nodes[gone].pointee)
            else {
                self.nodes[kept].pointee = self.nodes[kept].pointee.or(self.nodes[gone].pointee);
                return;
            };
            for (from, to) in [(left, right), (right, left)] {
                self.include(from.cell(), to.cell());
                self.include(from.copied(), to.copied());
            }
            (one, other) = (left.cell(), right.cell());
        }
    }

    pub fn known_pointee(&mut self, pointer: Node) -> Option<Pointee> {
        let class = self.class(pointer);
        self.nodes[class].pointee
    }

    pub fn pointee(&mut self, pointer: Node) -> Pointee {
        if let Some(known) = self.known_pointee(pointer) {
            return known;
        }
        let pointee = Pointee(self.add_shared());
        self.add_shared();
        let class = self.class(pointer);
        self.nodes[class].pointee = Some(pointee);
        pointee
    }

    fn sources(&self, node: Node) -> impl Iterator<Item = Node> {
        let edge = |nth: u32| self.edges.get(nth as usize);
        std::iter::successors(edge(self.nodes[node].last_edge), move |it| edge(it.next))
            .map(|it| it.from)
    }

    /// Finds the addresses in `roots`, with the seeds as they are.
    ///
    /// This is Tarjan's search along the edges backwards. The nodes of a strongly connected component
    /// hold the same addresses, and all its sources are done before it.
    pub fn propagate(&mut self, mut roots: Vec<Node>, sets: &mut Sets) -> Values {
        let mut values: Values = Table::filled(self.nodes.len(), None);
        // For a node on `stack`, the lowest place there that it is known to reach.
        let mut lowest = Table::<Node, u32>::filled(self.nodes.len(), NONE);
        let (mut stack, mut parts) = (Vec::new(), Vec::new());
        // Each node on the path, with its place on `stack` and its next edge.
        let mut path: Vec<(Node, u32, u32)> = Vec::new();
        while let Some(root) = roots.pop() {
            let mut entering = Some(root).filter(|&root| lowest[root] == NONE);
            loop {
                if let Some(node) = entering.take() {
                    cancellation::poll();
                    let NodeData { last_edge, needs, .. } = self.nodes[node];
                    lowest[node] = stack.len() as u32;
                    path.push((node, lowest[node], last_edge));
                    stack.push(node);
                    if needs != NONE {
                        let pointer = Node::at(needs as usize);
                        roots.push(pointer);
                        roots.extend(self.known_pointee(pointer).map(Pointee::copied));
                    }
                }
                let Some(&mut (node, place, ref mut edge)) = path.last_mut() else { break };
                if let Some(&Edge { from, next, .. }) = self.edges.get(*edge as usize) {
                    if lowest[from] == NONE {
                        entering = Some(from);
                        continue;
                    }
                    if values[from].is_none() {
                        lowest[node] = lowest[node].min(lowest[from]);
                    }
                    *edge = next;
                    continue;
                }
                path.pop();
                if lowest[node] == place {
                    parts.clear();
                    for &member in &stack[place as usize..] {
                        let sources = self.sources(member).filter_map(|source| values[source]);
                        for set in sources.chain([self.nodes[member].seed]) {
                            if set != Set::EMPTY && parts.last() != Some(&set) {
                                parts.push(set);
                            }
                        }
                    }
                    let set = sets.union_of(&mut parts);
                    for member in stack.drain(place as usize..) {
                        values[member] = Some(set);
                    }
                }
            }
        }
        values
    }

    pub fn has_sources(&self, node: Node) -> bool {
        self.nodes[node].last_edge != NONE
    }

    /// Whether each node that has a value is open.
    pub fn open_nodes(&self, values: &Values) -> Table<Node, bool> {
        let edges = self.edges.iter().map(|edge| (edge.from, edge.to));
        let reads = self.nodes.iter().filter(|(_, data)| data.needs != NONE);
        let reads = reads.map(|(node, data)| (Node::at(data.needs as usize), node));
        let edges = edges.filter(|&(_, to)| !self.nodes[to].is_shared).chain(reads);
        let open = self.nodes.ids().filter(|&node| self.nodes[node].is_open);
        self.spread(open.collect(), edges, values)
    }

    /// Whether any of `starts` flows into each node that has a value.
    pub fn fed_by(&self, starts: Vec<Node>, values: &Values) -> Table<Node, bool> {
        self.spread(starts, self.edges.iter().map(|edge| (edge.from, edge.to)), values)
    }

    fn spread(
        &self,
        mut pending: Vec<Node>,
        edges: impl Iterator<Item = (Node, Node)> + Clone,
        values: &Values,
    ) -> Table<Node, bool> {
        let is_needed = |node: Node| values.values().get(node.index()).is_some_and(Option::is_some);
        let readers = Lists::group(self.nodes.len(), edges.filter(|&(_, to)| is_needed(to)));
        let mut is_reached = Table::filled(self.nodes.len(), false);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_reached[node], true) {
                pending.extend(&readers[node]);
            }
        }
        is_reached
    }
}
