//! Where one function's pointers go, through SSA values and private memory.

use irdb_ir::*;

use crate::control::Cfg;
use crate::memory::{Effect, Memory};
use crate::ssa::Version;

id_type! {
    /// A source, a call's result, or a place where several pointers meet.
    pub FlowNode
}

/// How a pointer gets out, short of being returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leak {
    /// Into memory that others may see.
    Stored,
    /// Inside an object that other code may read.
    Contained,
    /// Into an integer, or an instruction with unknown effects.
    Converted,
    IndirectCall,
    /// Its allocator is an ordinary function, which may have kept it.
    KeptByAllocator,
    /// To a function whose body is missing, broken or replaceable.
    UnknownCallee(SymbolKey),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FlowEdge {
    Flow(FlowNode),
    Return(InstId),
    Leak(InstId, Leak),
    /// `keeps` is false if the declaration already promises that only the result can hold the pointer.
    Pass {
        callee: SymbolKey,
        argument: u16,
        keeps: bool,
        result: Option<FlowNode>,
        inst: InstId,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sources {
    /// All that a caller needs.
    Params,
    ParamsAndObjects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub value: ValueId,
    pub node: FlowNode,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Graph {
    /// `None` for a parameter that cannot hold a pointer.
    pub params: Vec<Option<Source>>,
    pub objects: Vec<Source>,
    pub(super) nodes: usize,
    pub(super) steps: Vec<(FlowNode, FlowEdge)>,
    /// False if the code that runs may not be this body.
    pub is_exact: bool,
}

footprint!(Graph: params, objects, steps);

impl Graph {
    pub fn new(body: &Body, cfg: &Cfg, memory: &Memory, sources: Sources) -> Graph {
        let holds_pointer = |param: &Param| body.type_of(param.value).may_hold_pointer();
        let closures = body
            .inst_ids()
            .filter(|&inst| matches!(body[inst].op, Op::Closure { .. }))
            .filter_map(|inst| body.result(inst));
        let made =
            memory.addresses.objects.values().iter().map(|object| object.value).chain(closures);
        let objects: Vec<_> = if sources == Sources::Params { Vec::new() } else { made.collect() };
        let mut graph =
            Graph { is_exact: !body.traits.contains(Traits::REPLACEABLE), ..Graph::default() };
        if objects.is_empty() && !body.params.iter().any(holds_pointer) {
            graph.params.resize(body.params.len(), None);
            return graph;
        }
        let mut steps = value_steps(body, cfg, memory);
        memory_steps(body, memory, &mut steps);
        let count = body.values.len() + memory.ssa.version_count();
        let steps = Lists::group(count, steps.iter().copied());

        // What the header promises holds, whatever the body seems to do.
        let is_followed = |param: &&Param| {
            holds_pointer(param) && param.access.intersects(Access::CAPTURE | Access::FLOW)
        };
        let roots = body.params.iter().filter(is_followed).map(|param| param.value);
        let roots: Vec<_> = roots.chain(objects.iter().copied()).map(of_value).collect();
        let nodes = graph.condense(&roots, &steps);
        for param in &body.params {
            let node = holds_pointer(param)
                .then(|| nodes[of_value(param.value)].unwrap_or_else(|| graph.add_node()));
            graph.params.push(node.map(|node| Source { value: param.value, node }));
        }
        graph.objects.extend(
            objects
                .iter()
                .filter_map(|&value| Some(Source { value, node: nodes[of_value(value)]? })),
        );
        graph.objects.sort_unstable_by_key(|source| source.value);
        graph
    }

    fn add_node(&mut self) -> FlowNode {
        self.nodes += 1;
        FlowNode::at(self.nodes - 1)
    }

    /// Keeps what `roots` reach, and folds each node with one way in into the node before it.
    fn condense(
        &mut self,
        roots: &[FlowNode],
        steps: &Lists<FlowNode, FlowEdge>,
    ) -> Table<FlowNode, Option<FlowNode>> {
        /// Counts as several ways in, so that the node stays.
        const KEPT: u8 = 2;
        let mut ways_in = Table::filled(steps.len(), 0u8);
        roots.iter().for_each(|&root| ways_in[root] = KEPT);
        let mut reached: Vec<(FlowNode, FlowNode)> =
            roots.iter().map(|&root| (root, root)).collect();
        let mut next = 0;
        while let Some(&(node, _)) = reached.get(next) {
            next += 1;
            for step in &steps[node] {
                let (to, weight) = match *step {
                    FlowEdge::Flow(to) => (to, 1),
                    FlowEdge::Pass { result: Some(to), .. } => (to, KEPT),
                    _ => continue,
                };
                reached.extend((ways_in[to] == 0).then_some((to, node)));
                ways_in[to] = ways_in[to].saturating_add(weight);
            }
        }
        let mut nodes = Table::filled(steps.len(), None);
        for &(node, before) in &reached {
            nodes[node] = if ways_in[node] >= KEPT { Some(self.add_node()) } else { nodes[before] };
        }
        for &(node, _) in &reached {
            let Some(from) = nodes[node] else { continue };
            self.steps.extend(steps[node].iter().filter_map(|&step| match step {
                FlowEdge::Flow(to) => {
                    nodes[to].filter(|&to| to != from).map(|to| (from, FlowEdge::Flow(to)))
                }
                FlowEdge::Pass { callee, argument, keeps, result, inst } => Some((
                    from,
                    FlowEdge::Pass {
                        callee,
                        argument,
                        keeps,
                        result: result.and_then(|to| nodes[to]),
                        inst,
                    },
                )),
                _ => Some((from, step)),
            }));
        }
        self.steps.sort_unstable();
        self.steps.dedup_by(|(later_node, later), (node, first)| {
            later_node == node && says_no_more(*later, *first)
        });
        self.steps.shrink_to_fit();
        nodes
    }

    /// The functions that pointers are passed to.
    pub fn callees(&self) -> impl Iterator<Item = SymbolKey> {
        self.steps.iter().filter_map(|(_, step)| match step {
            FlowEdge::Pass { callee, .. } => Some(*callee),
            _ => None,
        })
    }
}

fn says_no_more(later: FlowEdge, first: FlowEdge) -> bool {
    match (later, first) {
        (FlowEdge::Return(_), FlowEdge::Return(_)) | (FlowEdge::Leak(..), FlowEdge::Leak(..)) => {
            true
        }
        (FlowEdge::Pass { callee, argument, keeps, result, .. }, FlowEdge::Pass { inst, .. }) => {
            first == FlowEdge::Pass { callee, argument, keeps, result, inst }
        }
        _ => later == first,
    }
}

/// Before condensing there is a node for each value, then one for each version of memory.
fn of_value(value: ValueId) -> FlowNode {
    FlowNode::at(value.index())
}

fn of_version(body: &Body, version: Version) -> FlowNode {
    FlowNode::at(body.values.len() + version.index())
}

fn value_steps(body: &Body, cfg: &Cfg, memory: &Memory) -> Vec<(FlowNode, FlowEdge)> {
    let mut steps = Vec::with_capacity(body.insts.len());
    for inst in cfg.insts(body) {
        let op = body[inst].op;
        for (nth, operand) in body.operands_of(inst).iter().enumerate() {
            let (keeps, flows) =
                (operand.access.contains(Access::CAPTURE), operand.access.contains(Access::FLOW));
            if !(keeps || flows) || !body.is_local(operand.value) {
                continue;
            }
            let mut push = |step| steps.push((of_value(operand.value), step));
            match op {
                Op::Store(_) if memory.addresses.of(body.operand(inst, 1)).is_some() => {}
                Op::Store(_) => push(FlowEdge::Leak(inst, Leak::Stored)),
                Op::Return => push(FlowEdge::Return(inst)),
                Op::Call(Call { callee: Some(callee), arguments, .. })
                    if nth < arguments.into() && body[inst].results.len() < 2 =>
                {
                    let result = body.result(inst).filter(|_| flows).map(of_value);
                    push(FlowEdge::Pass { callee, argument: nth as u16, keeps, result, inst });
                }
                Op::Call(call) if keeps => push(FlowEdge::Leak(
                    inst,
                    call.callee.map_or(Leak::IndirectCall, Leak::UnknownCallee),
                )),
                _ if keeps
                    && body
                        .operands_of(inst)
                        .iter()
                        .any(|other| other.access == Access::READ | Access::WRITE) =>
                {
                    push(FlowEdge::Leak(inst, Leak::Stored))
                }
                _ if keeps => push(FlowEdge::Leak(inst, Leak::Converted)),
                _ => body[inst]
                    .results
                    .iter()
                    .for_each(|result| push(FlowEdge::Flow(of_value(result)))),
            }
        }
    }
    steps
}

fn memory_steps(body: &Body, memory: &Memory, steps: &mut Vec<(FlowNode, FlowEdge)>) {
    let ssa = &memory.ssa;
    let held = |event| of_version(body, ssa.reaching[event]);
    for (id, access) in memory.accesses.iter() {
        let inst = access.inst;
        let written = access
            .events
            .iter()
            .map(|event| FlowEdge::Flow(of_version(body, ssa.written_by(event))));
        match (body[inst].op, access.effect) {
            (Op::Load(_), Effect::Read) => {
                let results =
                    body[inst].results.iter().map(|result| FlowEdge::Flow(of_value(result)));
                steps.extend(
                    results.flat_map(|step| {
                        access.events.iter().map(move |event| (held(event), step))
                    }),
                );
            }
            (Op::Copy(_), Effect::Read) => {
                let write = memory
                    .accesses
                    .values()
                    .get(id.index() + 1)
                    .filter(|write| write.source == Some(id));
                match write.filter(|write| !write.shared) {
                    Some(write) => steps.extend(write.events.iter().flat_map(|event| {
                        let step = FlowEdge::Flow(of_version(body, ssa.written_by(event)));
                        memory.copied_events(event).iter().map(move |read| (held(read), step))
                    })),
                    None => steps.extend(
                        access
                            .events
                            .iter()
                            .map(|event| (held(event), FlowEdge::Leak(inst, Leak::Stored))),
                    ),
                }
            }
            (Op::Release, Effect::Read)
                if memory.object(access).allocation.region != Region::Observed => {}
            (_, Effect::Read) => steps.extend(
                access
                    .events
                    .iter()
                    .map(|event| (held(event), FlowEdge::Leak(inst, Leak::Contained))),
            ),
            (Op::Store(_), _)
                if memory
                    .addresses
                    .of(body.operand(inst, 1))
                    .is_some_and(|to| to.object == access.object) =>
            {
                let stored = of_value(body.operand(inst, 0));
                if access.shared {
                    steps.push((stored, FlowEdge::Leak(inst, Leak::Stored)));
                } else {
                    steps.extend(written.map(|step| (stored, step)));
                }
            }
            _ => {}
        }
    }
    let writes = ssa.reaching.ids().filter(|&event| memory.access_of(event).effect != Effect::Read);
    for version in writes
        .map(|event| ssa.written_by(event))
        .chain(ssa.phis.ids().map(|phi| ssa.merged_by(phi)))
    {
        let step = FlowEdge::Flow(of_version(body, version));
        steps.extend(
            memory.earlier_versions(version).map(|earlier| (of_version(body, earlier), step)),
        );
    }
}
