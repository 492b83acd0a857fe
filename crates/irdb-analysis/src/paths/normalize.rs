//! Promotes stack slots to variables, and orders the blocks.
//!
//! A *slot* is a scalar on the stack that is only loaded and stored. Unoptimized code keeps each
//! source variable in one. The interpreter treats slots, phis and values that outlive their block
//! alike, so a temporary variable or a run of `mem2reg` does not change what it sees.

use irdb_ir::{
    BlockId, Body, Domain, Id, InstId, Op, Region, Relation, Strictness, Table, Traits, ValueId,
};

use crate::control::{Cfg, Loops};

/// The most bits that the sets of live variables may take.
const MAX_LIVENESS_BITS: usize = 1 << 26;

/// The most variables that are compared as status codes. Those nearest to the return come first.
const MAX_STATUSES: usize = 4;

/// Where the interpreter keeps a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// It is a constant or a parameter, or it does not outlive its block.
    Temporary,
    Variable(u32),
    /// It is the address of a slot, and the variable holds what is in that.
    Slot(u32),
    /// It is the address of any other stack object. The variable only tells whether that is live.
    Stack(u32),
}

impl Home {
    fn variable(self) -> Option<usize> {
        match self {
            Home::Temporary => None,
            Home::Variable(nth) | Home::Slot(nth) | Home::Stack(nth) => Some(nth as usize),
        }
    }
}

pub(super) struct Variable {
    pub definition: InstId,
    /// Whether arithmetic gives it a value, as opposed to a flag that is only set to constants.
    pub is_counter: bool,
}

pub(super) struct Normalized {
    pub homes: Table<ValueId, Home>,
    pub variables: Vec<Variable>,
    /// The variables whose value the function may return.
    pub statuses: Vec<usize>,
    /// The slots that a `switch` reads and only constants fill, as clang's way out of a cleanup.
    pub selectors: Vec<usize>,
    /// The reachable blocks in a reverse postorder that has each loop before what follows it.
    pub order: Vec<BlockId>,
    pub position: Table<BlockId, u32>,
    /// For the block at each position, the last position from which an edge leads back to it.
    pub loop_ends: Vec<Option<u32>>,
    pub is_in_loop: Table<BlockId, bool>,
    /// The blocks with an edge that leaves their loop.
    pub is_loop_test: Table<BlockId, bool>,
    is_used: Table<ValueId, bool>,
    live: BitRows,
}

/// A set of variables for each block.
struct BitRows {
    words: Vec<u64>,
    width: usize,
}

impl BitRows {
    fn new(blocks: usize, variables: usize) -> Self {
        let width = variables.div_ceil(64);
        BitRows { words: vec![0; blocks * width], width }
    }

    fn has(&self, block: BlockId, variable: usize) -> bool {
        self.words[block.index() * self.width + variable / 64] & 1 << (variable % 64) != 0
    }

    fn add(&mut self, block: BlockId, variable: usize) {
        self.words[block.index() * self.width + variable / 64] |= 1 << (variable % 64);
    }
}

impl Normalized {
    /// `None` for a function that is too large.
    pub fn new(body: &Body, cfg: &Cfg) -> Option<Self> {
        let mut function = Normalized {
            homes: Table::filled(body.values.len(), Home::Temporary),
            variables: Vec::new(),
            statuses: Vec::new(),
            selectors: Vec::new(),
            order: Vec::new(),
            position: Table::filled(body.blocks.len(), u32::MAX),
            loop_ends: vec![None; cfg.order.len()],
            is_in_loop: Table::filled(body.blocks.len(), false),
            is_loop_test: Table::filled(body.blocks.len(), false),
            is_used: Table::filled(body.values.len(), false),
            live: BitRows::new(0, 0),
        };
        function.order_blocks(body, cfg);
        function.find_variables(body);
        if body.blocks.len() * function.variables.len() > MAX_LIVENESS_BITS {
            return None;
        }
        function.find_roles(body);
        function.live = function.liveness(body);
        Some(function)
    }

    /// The variables that are still needed once a block's phis have their values.
    pub fn live_variables(&self, block: BlockId) -> impl Iterator<Item = usize> {
        let row = &self.live.words[block.index() * self.live.width..][..self.live.width];
        row.iter().enumerate().flat_map(|(nth, &word)| {
            let mut left = word;
            std::iter::from_fn(move || {
                let bit = std::num::NonZero::new(left)?.trailing_zeros() as usize;
                left &= left - 1;
                Some(nth * 64 + bit)
            })
        })
    }

    /// Whether anything takes an instruction's result.
    pub fn is_used(&self, body: &Body, inst: InstId) -> bool {
        body.result(inst).is_some_and(|result| self.is_used[result])
    }

    pub fn is_live(&self, block: BlockId, variable: usize) -> bool {
        self.live.has(block, variable)
    }

    fn order_blocks(&mut self, body: &Body, cfg: &Cfg) {
        let leads_back = |&block: &BlockId| {
            body.successors(block).any(|next| cfg.position(next) <= cfg.position(block))
        };
        if cfg.order.iter().any(leads_back) {
            let loops = Loops::new(body, cfg);
            let depth =
                |block: BlockId| loops.innermost[block].map_or(0, |id| loops.loops[id].depth);
            self.order = loops_first(body, |block| depth(block) as usize);
            for &block in &self.order {
                self.is_in_loop[block] = depth(block) > 0;
                self.is_loop_test[block] =
                    body.successors(block).any(|it| depth(it) < depth(block));
            }
        } else {
            self.order.clone_from(&cfg.order);
        }
        for (&block, position) in self.order.iter().zip(0..) {
            self.position[block] = position;
            for next in body.successors(block) {
                if self.position[next] <= position {
                    self.loop_ends[self.position[next] as usize] = Some(position);
                }
            }
        }
    }

    fn find_variables(&mut self, body: &Body) {
        for (id, inst) in body.insts.iter() {
            let Some(result) = inst.results.first() else { continue };
            let nth = self.variables.len() as u32;
            self.homes[result] = match inst.op {
                Op::Alloc(made) if made.region.is_stack() => {
                    let ty = &body[made.ty];
                    let is_scalar =
                        ty.shape().is_none() && ty.size().is_some_and(|it| Some(it) == made.size());
                    if is_scalar && made.region == Region::Stack {
                        Home::Slot(nth)
                    } else {
                        Home::Stack(nth)
                    }
                }
                Op::Phi { .. } => Home::Variable(nth),
                _ => continue,
            };
            self.variables.push(Variable { definition: id, is_counter: false });
        }
        for inst in body.insts.values().filter(|inst| !matches!(inst.op, Op::Debug(_))) {
            for (nth, operand) in body.operands[inst.operands].iter().enumerate() {
                let Some(definition) = body.defining_inst(operand.value) else { continue };
                self.is_used[operand.value] = true;
                let home = &mut self.homes[operand.value];
                match *home {
                    Home::Slot(slot) if !is_slot_access(body, inst.op, nth, definition) => {
                        *home = Home::Stack(slot);
                    }
                    Home::Temporary => {
                        let user = match inst.op {
                            Op::Phi { sources } => body.edges[sources][nth].target,
                            _ => inst.block,
                        };
                        if !body[user].insts.contains(definition) {
                            *home = Home::Variable(self.variables.len() as u32);
                            self.variables.push(Variable { definition, is_counter: false });
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    /// Finds the counters, statuses and selectors. Values mostly flow down the text, so one pass up
    /// it finds nearly all that reach a return.
    fn find_roles(&mut self, body: &Body) {
        let mut is_status = Table::filled(body.values.len(), false);
        let mut is_computed = vec![false; self.variables.len()];
        for inst in body.insts.values().rev() {
            let operands = &body.operands[inst.operands];
            let result = inst.results.first();
            let (target, sources) = match inst.op {
                Op::Return => (None, operands),
                Op::Phi { .. } | Op::Resize(_) | Op::Cast => (result, operands),
                Op::Load(_) if self.slot(operands[0].value).is_some() => (result, operands),
                Op::Store(_) if self.slot(operands[1].value).is_some() => {
                    (Some(operands[1].value), &operands[..1])
                }
                Op::Other if body[inst.block].edges.len() > 1 && result.is_none() => {
                    let chooser = operands.first().and_then(|it| body.defining_op(it.value));
                    if let Some((load, Op::Load(_))) = chooser {
                        self.selectors.extend(self.slot(body.operand(load, 0)));
                    }
                    continue;
                }
                _ => continue,
            };
            let variable = target.and_then(|target| self.homes[target].variable());
            for source in sources {
                if let Some(variable) = variable {
                    is_computed[variable] |= body.is_local(source.value);
                    self.variables[variable].is_counter |= is_arithmetic(body, source.value);
                }
                if target.is_none_or(|target| is_status[target])
                    && !std::mem::replace(&mut is_status[source.value], true)
                    && let Home::Slot(nth) | Home::Variable(nth) = self.homes[source.value]
                {
                    self.statuses.push(nth as usize);
                }
            }
        }
        self.statuses.truncate(MAX_STATUSES);
        self.selectors.retain(|&slot| !is_computed[slot]);
        self.selectors.sort_unstable();
        self.selectors.dedup();
    }

    pub fn slot(&self, address: ValueId) -> Option<usize> {
        match self.homes[address] {
            Home::Slot(nth) => Some(nth as usize),
            _ => None,
        }
    }

    fn liveness(&self, body: &Body) -> BitRows {
        let rows = || BitRows::new(body.blocks.len(), self.variables.len());
        let mut live = rows();
        if self.order.len() == 1 {
            return live;
        }
        let mut written = rows();
        let mut phis = rows();
        for &block in &self.order {
            self.scan_block(body, block, &mut live, &mut written, &mut phis);
        }
        // What a phi takes is read at the end of the predecessor.
        let phis_of = |block: BlockId| {
            body[block].insts.iter().take_while(|&id| matches!(body[id].op, Op::Phi { .. }))
        };
        for id in body.block_ids().flat_map(phis_of) {
            for (nth, operand) in body.operands_of(id).iter().enumerate() {
                let from = body[body.use_site(id, nth)].block;
                if let Some(variable) = self.homes[operand.value].variable()
                    && !written.has(from, variable)
                {
                    live.add(from, variable);
                }
            }
        }
        let has_loops = self.loop_ends.iter().any(Option::is_some);
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in self.order.iter().rev() {
                let own = block.index() * live.width;
                for next in body.successors(block).map(|next| next.index() * live.width) {
                    for word in 0..live.width {
                        let passing = live.words[next + word]
                            & !phis.words[next + word]
                            & !written.words[own + word];
                        has_changed |= has_loops && passing & !live.words[own + word] != 0;
                        live.words[own + word] |= passing;
                    }
                }
            }
        }
        live
    }

    /// Notes the variables that a block reads before writing them, those that it writes, and its phis.
    fn scan_block(
        &self,
        body: &Body,
        block: BlockId,
        read: &mut BitRows,
        written: &mut BitRows,
        phis: &mut BitRows,
    ) {
        for id in body[block].insts.iter() {
            let op = body[id].op;
            let result = body.result(id).and_then(|result| self.homes[result].variable());
            if let (Op::Phi { .. }, Some(variable)) = (op, result) {
                phis.add(block, variable);
                continue;
            }
            if matches!(op, Op::Debug(_)) {
                continue;
            }
            for operand in body.operands_of(id) {
                let home = self.homes[operand.value];
                let Some(variable) = home.variable() else { continue };
                match (op, home) {
                    (Op::Lifetime { is_end: true, .. }, Home::Stack(_)) => {}
                    (Op::Lifetime { .. }, Home::Stack(_))
                    | (Op::Lifetime { .. } | Op::Store(_), Home::Slot(_)) => {
                        written.add(block, variable);
                    }
                    _ if !written.has(block, variable) => read.add(block, variable),
                    _ => {}
                }
            }
            if let Some(variable) = result {
                written.add(block, variable);
            }
        }
    }
}

/// Whether an indirect call is C++'s `delete` of an object with a virtual destructor. That tests its
/// operand against null, and else does nothing but call a method that cannot throw.
pub(super) fn is_virtual_delete(body: &Body, cfg: &Cfg, inst: InstId) -> bool {
    let (Op::Call(call), [object, method]) = (body[inst].op, body.operands_of(inst)) else {
        return false;
    };
    let source = |value, is_wanted: fn(Op) -> bool| {
        let (definition, _) = body.defining_op(value).filter(|it| is_wanted(it.1))?;
        Some(body.operand(definition, 0))
    };
    let is_load = |op| matches!(op, Op::Load(_));
    let owner = source(method.value, is_load)
        .and_then(|slot| source(slot, |op| matches!(op, Op::Offset { .. })))
        .and_then(|table| source(table, is_load));
    let block = body[inst].block;
    let &[before] = &cfg.predecessors[block] else { return false };
    let branch = body.terminator(before);
    let is_null_test = |op| op == Op::Compare(Domain::Pointer, Relation::Equal);
    call.traits.contains(Traits::NO_UNWIND)
        && body[inst].results.is_empty()
        && owner == Some(object.value)
        && body[branch].op == Op::Branch
        && source(body.operand(branch, 0), is_null_test) == owner
        && body.successors(before).take(1).eq(body.successors(block))
}

fn is_arithmetic(body: &Body, value: ValueId) -> bool {
    match body.defining_op(value) {
        Some((inst, Op::Resize(_))) => {
            matches!(body.defining_op(body.operand(inst, 0)), Some((_, Op::Arithmetic(_))))
        }
        Some((_, Op::Arithmetic(_) | Op::Quotient(_))) => true,
        _ => false,
    }
}

/// Whether an instruction's nth operand only loads, stores or scopes the whole of a stack object.
fn is_slot_access(body: &Body, op: Op, nth: usize, allocation: InstId) -> bool {
    let transfer = match (op, nth) {
        (Op::Lifetime { .. }, _) => return true,
        (Op::Load(transfer), 0) | (Op::Store(transfer), 1) => transfer,
        _ => return false,
    };
    let Op::Alloc(allocation) = body[allocation].op else { return false };
    let is_same_type = transfer.ty == allocation.ty || body[transfer.ty] == body[allocation.ty];
    transfer.strictness == Strictness::Plain && is_same_type
}

/// A reverse postorder. The walk leaves a loop first, so that the loop comes before what follows it,
/// and has settled by the time that is visited.
fn loops_first(body: &Body, depth: impl Fn(BlockId) -> usize) -> Vec<BlockId> {
    let mut is_entered = Table::filled(body.blocks.len(), false);
    let mut order = Vec::with_capacity(body.blocks.len());
    enum Task {
        Enter(BlockId),
        Leave(BlockId),
    }
    let mut tasks = vec![Task::Enter(Body::ENTRY)];
    let mut successors = Vec::new();
    while let Some(task) = tasks.pop() {
        match task {
            Task::Leave(block) => order.push(block),
            Task::Enter(block) if is_entered[block] => {}
            Task::Enter(block) => {
                is_entered[block] = true;
                tasks.push(Task::Leave(block));
                successors.extend(body.successors(block).filter(|&next| !is_entered[next]));
                successors.sort_by_key(|&next| std::cmp::Reverse(depth(next)));
                tasks.extend(successors.drain(..).map(Task::Enter));
            }
        }
    }
    order.reverse();
    order
}
