//! The rules about edges: what may lead to a block, and what its phis must list.

use irdb_ir::{
    BlockId, Body, Code, Def, EdgeId, Id, InstId, Lists, Op, OperandId, Problem, SymbolKey, Tokens,
    ValueId, cancellation,
};

/// An instruction that starts the handling of an exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pad {
    Landing,
    CatchSwitch,
    Catch,
    Cleanup,
}

/// An edge that only an exception takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// The `unwind` edge of an `invoke`.
    Invoke,
    /// The `unwind` edge of a `catchswitch` or `cleanupret`.
    Funclet,
    /// From a `catchswitch` to one of its handlers.
    Handler,
}

/// An operand that must be the result of one of these pads.
pub struct PadUse {
    pub inst: InstId,
    pub operand: OperandId,
    pub allowed: &'static [Pad],
}

/// A constant, in a form that is equal only for the same constant however it is spelled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literal {
    Int(i64),
    /// `null`, `zeroinitializer` or `0.0`.
    Zero,
    /// Any other number, as the bits of a double.
    Float(u64),
    Global(SymbolKey),
    Undef,
    Poison,
}

/// What lowering notes about control flow. The lists are in text order.
#[derive(Default)]
pub struct GraphNotes {
    pub has_phis: bool,
    /// The constants in phis that the body does not tell apart.
    pub literals: Vec<(ValueId, Literal)>,
    pub pads: Vec<(InstId, Pad)>,
    pub unwinds: Vec<(EdgeId, Unwind)>,
    pub pad_uses: Vec<PadUse>,
}

impl Pad {
    fn name(self) -> &'static str {
        match self {
            Pad::Landing => "`landingpad`",
            Pad::CatchSwitch => "`catchswitch`",
            Pad::Catch => "`catchpad`",
            Pad::Cleanup => "`cleanuppad`",
        }
    }
}

impl Unwind {
    fn targets(self) -> &'static [Pad] {
        match self {
            Unwind::Invoke => &[Pad::Landing, Pad::CatchSwitch, Pad::Cleanup],
            Unwind::Funclet => &[Pad::CatchSwitch, Pad::Cleanup],
            Unwind::Handler => &[Pad::Catch],
        }
    }
}

fn one_of(pads: &[Pad]) -> String {
    pads.iter().map(|pad| pad.name()).collect::<Vec<_>>().join(" or ")
}

impl GraphNotes {
    /// Only the first problem, because one wrong branch upsets the block that it should have led to
    /// as well as the one that it does.
    pub fn first_problem(&self, body: &Body) -> Option<Problem> {
        if let Some(problem) = self.wrong_edge(body) {
            return Some(problem);
        }
        if let Some(problem) = self.wrong_pad_use(body) {
            return Some(problem);
        }
        if self.has_phis { wrong_phi(body, self) } else { None }
    }

    fn pad_of(&self, body: &Body, block: BlockId) -> Option<Pad> {
        if !body[block].is_handler {
            return None;
        }
        let nth = self.pads.partition_point(|&(inst, _)| body[inst].block < block);
        self.pads.get(nth).map(|&(_, pad)| pad)
    }

    fn wrong_edge(&self, body: &Body) -> Option<Problem> {
        let mut unwinds = self.unwinds.iter().peekable();
        for (from, block) in body.blocks.iter() {
            for id in block.edges.iter() {
                let edge = body.edges[id];
                let unwind = unwinds.next_if(|(unwind, _)| *unwind == id).map(|&(_, kind)| kind);
                let target = || body.quote_block(edge.target);
                let message = match (unwind, self.pad_of(body, edge.target)) {
                    _ if edge.target == Body::ENTRY => {
                        format!("{} is the entry block, which nothing may branch to", target())
                    }
                    (None, None) => continue,
                    (Some(unwind), Some(pad)) if unwind.targets().contains(&pad) => continue,
                    (None, Some(pad)) => format!(
                        "{} starts with {}, so only an exception may lead there",
                        target(),
                        pad.name()
                    ),
                    (Some(unwind), _) => format!(
                        "an exception leads to {}, so it must start with {}",
                        target(),
                        one_of(unwind.targets())
                    ),
                };
                let problem = Problem::new(Code::Invalid, Tokens::one(edge.token), message)
                    .with_related(body.block_tokens(edge.target), "the block starts here");
                return Some(problem.in_instruction(body, body.terminator(from)));
            }
        }
        None
    }

    fn wrong_pad_use(&self, body: &Body) -> Option<Problem> {
        for usage in &self.pad_uses {
            let operand = body[usage.operand];
            let pad = body.defining_inst(operand.value).and_then(|inst| {
                let nth = self.pads.binary_search_by_key(&inst, |&(pad, _)| pad).ok()?;
                Some(self.pads[nth].1)
            });
            if !pad.is_some_and(|pad| usage.allowed.contains(&pad)) {
                let message = format!("this must be the result of {}", one_of(usage.allowed));
                let problem = Problem::new(Code::Invalid, Tokens::one(operand.token), message);
                return Some(problem.in_instruction(body, usage.inst));
            }
        }
        None
    }
}

/// One `[value, block]` of a phi.
#[derive(Clone, Copy)]
struct Entry {
    from: BlockId,
    edge: EdgeId,
    value: ValueId,
}

/// A phi needs one entry for each edge into its block, and entries for one predecessor must agree.
fn wrong_phi(body: &Body, notes: &GraphNotes) -> Option<Problem> {
    let starts_with_phi = |block: BlockId| {
        let first = InstId::at(body[block].insts.range().start);
        matches!(body[first].op, Op::Phi { .. })
    };
    let edges = body.block_ids().flat_map(|from| body.successors(from).map(move |to| (to, from)));
    // Each list is sorted, since the blocks come in order.
    let predecessors =
        Lists::group(body.blocks.len(), edges.filter(|&(to, _)| starts_with_phi(to)));
    let mut entries = Vec::new();
    for (id, block) in body.blocks.iter() {
        for phi in block.insts.iter() {
            cancellation::poll();
            let Op::Phi { sources } = body[phi].op else { break };
            entries.clear();
            for (edge, operand) in sources.iter().zip(body.operands_of(phi)) {
                entries.push(Entry { from: body.edges[edge].target, edge, value: operand.value });
            }
            entries.sort_unstable_by_key(|entry| (entry.from, entry.edge));
            if let Some(problem) = compare_entries(body, notes, phi, &entries, &predecessors[id]) {
                return Some(problem.in_instruction(body, phi));
            }
        }
    }
    None
}

/// Both lists are sorted by block.
fn compare_entries(
    body: &Body,
    notes: &GraphNotes,
    phi: InstId,
    entries: &[Entry],
    predecessors: &[BlockId],
) -> Option<Problem> {
    let at_entry = |entry: &Entry, message: String| {
        Problem::new(Code::Invalid, Tokens::one(body.edges[entry.edge].token), message)
    };
    let is_listed = entries.iter().map(|entry| &entry.from).eq(predecessors);
    if is_listed {
        let conflicts = |pair: &&[Entry]| {
            pair[0].from == pair[1].from
                && certainly_differ(body, notes, pair[0].value, pair[1].value)
        };
        let second = &entries.windows(2).find(conflicts)?[1];
        let from = body.quote_block(second.from);
        return Some(at_entry(second, format!("this phi has two different values for {from}")));
    }
    let own = body.quote_block(body[phi].block);
    if let Some(stray) =
        entries.iter().find(|entry| predecessors.binary_search(&entry.from).is_err())
    {
        let from = body.quote_block(stray.from);
        return Some(at_entry(
            stray,
            format!("this phi lists {from}, which does not branch to {own}"),
        ));
    }
    for edges in predecessors.chunk_by(|left, right| left == right) {
        let start = entries.partition_point(|entry| entry.from < edges[0]);
        let listed = entries[start..].partition_point(|entry| entry.from == edges[0]);
        if listed == edges.len() {
            continue;
        }
        let from = body.quote_block(edges[0]);
        let message = if listed == 0 {
            format!("this phi has no value for {from}, which branches to {own}")
        } else {
            let needed = edges.len();
            format!("this phi needs an entry for each edge from {from}: {needed}, and not {listed}")
        };
        let problem = Problem::new(Code::Invalid, body[phi].tokens, message);
        return Some(
            problem.with_related(body[body.terminator(edges[0])].tokens, "the branch is here"),
        );
    }
    None
}

fn certainly_differ(body: &Body, notes: &GraphNotes, left: ValueId, right: ValueId) -> bool {
    if body.is_local(left) || body.is_local(right) {
        return left != right;
    }
    match (literal(body, notes, left), literal(body, notes, right)) {
        (Some(left), Some(right)) => left != right,
        _ => false,
    }
}

/// `None` for a constant that is not evaluated, and for a global that a recompile may renumber.
fn literal(body: &Body, notes: &GraphNotes, constant: ValueId) -> Option<Literal> {
    if let Ok(nth) = notes.literals.binary_search_by_key(&constant, |&(value, _)| value) {
        return Some(notes.literals[nth].1);
    }
    match body[constant].def {
        Def::Int(value) => Some(Literal::Int(value)),
        Def::Zero => Some(Literal::Zero),
        Def::Undefined => Some(Literal::Undef),
        _ => {
            let nth =
                body.machine.globals.binary_search_by_key(&constant, |&(value, _)| value).ok()?;
            Some(Literal::Global(body.machine.globals[nth].1))
        }
    }
}
