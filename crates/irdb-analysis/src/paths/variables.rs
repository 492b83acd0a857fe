//! What a state must carry from block to block, and the order in which to visit the blocks.
//!
//! A *variable* is a parameter, a value that is used outside its block, or a *slot*: a scalar on the
//! stack that is only loaded and stored. Unoptimized code keeps every source variable in one.
//! Variables that are no longer live are dropped, which is what lets most paths merge.

use irdb_ir::{Access, BlockId, Body, Id, InstId, Op, Region, Strictness, Table, ValueId, id_type};

use rustc_hash::FxHashMap;

use super::facts::MAX_PARAMS;
use crate::control::{Cfg, Loops};

id_type! {
    pub(super) VariableId
}

/// The most bits that the sets of live variables may take.
const MAX_LIVENESS_BITS: usize = 1 << 26;

/// The most variables that are compared as status codes. Those nearest to the return come first.
const MAX_STATUSES: usize = 16;

pub(super) struct Variables {
    /// For a value, or for the address of a slot.
    pub of: Table<ValueId, Option<VariableId>>,
    pub is_slot: Table<ValueId, bool>,
    /// The stack objects that a lifetime marker starts. They are not in the state until then.
    pub has_scope: Table<ValueId, bool>,
    pub is_a_slot: Table<VariableId, bool>,
    /// Those whose value the function may return, as it does a status code's.
    pub statuses: Vec<VariableId>,
    /// The reachable blocks in a reverse postorder that has each loop before what follows it.
    pub order: Vec<BlockId>,
    pub position: Table<BlockId, u32>,
    /// The blocks that an edge leads back to.
    pub is_header: Table<BlockId, bool>,
    /// The blocks that more than one edge leads to.
    pub is_meeting: Table<BlockId, bool>,
    pub is_in_loop: Table<BlockId, bool>,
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

    fn locate(&self, block: BlockId, variable: VariableId) -> (usize, u64) {
        (block.index() * self.width + variable.index() / 64, 1 << (variable.index() % 64))
    }

    fn has(&self, block: BlockId, variable: VariableId) -> bool {
        let (word, bit) = self.locate(block, variable);
        self.words[word] & bit != 0
    }

    fn add(&mut self, block: BlockId, variable: VariableId) {
        let (word, bit) = self.locate(block, variable);
        self.words[word] |= bit;
    }
}

impl Variables {
    /// `None` for a function that is too large.
    pub fn new(body: &Body, cfg: &Cfg) -> Option<Self> {
        let loops = Loops::new(body, cfg);
        let order = loops_first(body, &loops);
        let mut variables = Variables {
            of: Table::filled(body.values.len(), None),
            is_slot: Table::filled(body.values.len(), false),
            has_scope: Table::filled(body.values.len(), false),
            is_a_slot: Table::default(),
            statuses: Vec::new(),
            position: Table::filled(body.blocks.len(), u32::MAX),
            is_header: Table::filled(body.blocks.len(), false),
            is_meeting: body.block_ids().map(|block| cfg.predecessors[block].len() > 1).collect(),
            is_in_loop: loops.innermost.values().iter().map(Option::is_some).collect(),
            order,
            live: BitRows::new(0, 0),
        };
        for (&block, position) in variables.order.iter().zip(0..) {
            variables.position[block] = position;
            for next in body.successors(block) {
                variables.is_header[next] |= variables.position[next] <= position;
            }
        }
        variables.number(body, cfg);
        if body.blocks.len() * variables.is_a_slot.len() > MAX_LIVENESS_BITS {
            return None;
        }
        variables.live = variables.liveness(body);
        Some(variables)
    }

    /// Tells whether a variable is still needed once a block's phis have their values.
    pub fn live_at(&self, block: BlockId) -> impl Fn(VariableId) -> bool {
        let row = &self.live.words[block.index() * self.live.width..][..self.live.width];
        move |variable| row[variable.index() / 64] & 1 << (variable.index() % 64) != 0
    }

    /// Finds the slots and the values that outlive their blocks, and gives each a variable.
    fn number(&mut self, body: &Body, cfg: &Cfg) {
        let mut is_carried = Table::filled(body.values.len(), false);
        let mut scope_starts = Vec::new();
        for (id, inst) in body.insts.iter() {
            match (inst.op, inst.results.first()) {
                (Op::Alloc(allocation), Some(result)) if allocation.region == Region::Stack => {
                    let ty = &body[allocation.ty];
                    self.is_slot[result] = ty.shape().is_none()
                        && ty.size().is_some()
                        && ty.size() == allocation.size();
                }
                (Op::Phi { .. }, Some(result)) => is_carried[result] = true,
                (Op::Lifetime { is_end: false, .. }, _) => scope_starts.push(id),
                _ => {}
            }
        }
        for inst in body.insts.values() {
            if matches!(inst.op, Op::Debug(_)) {
                continue;
            }
            for (nth, operand) in body.operands[inst.operands].iter().enumerate() {
                let value = operand.value;
                let Some(definition) = body.defining_inst(value) else { continue };
                let user = match inst.op {
                    Op::Phi { sources } => body.edges[sources][nth].target,
                    _ => inst.block,
                };
                is_carried[value] |= !body[user].insts.contains(definition);
                if self.is_slot[value] {
                    self.is_slot[value] = is_slot_access(body, inst.op, nth, definition);
                }
            }
        }
        self.find_scopes(body, cfg, &scope_starts);
        for param in &body.params {
            self.of[param.value] = Some(self.is_a_slot.push(false));
        }
        for value in self.of.ids() {
            if is_carried[value] || self.is_slot[value] || self.has_scope[value] {
                self.of[value] = Some(self.is_a_slot.push(self.is_slot[value]));
            }
        }
        self.find_statuses(body);
    }

    /// An optimizer may compute a field's address before the scope starts. Such an object must be
    /// in the state from its allocation on.
    fn find_scopes(&mut self, body: &Body, cfg: &Cfg, markers: &[InstId]) {
        let mut starts = FxHashMap::default();
        for &marker in markers {
            if let Some(object) =
                body.operands_of(marker).iter().find(|it| it.access == Access::SUBJECT)
                && !self.is_slot[object.value]
                && matches!(body.defining_op(object.value), Some((_, Op::Alloc(made))) if made.region == Region::Stack)
            {
                starts.entry(object.value).or_insert(marker);
                self.has_scope[object.value] = true;
            }
        }
        if starts.is_empty() {
            return;
        }
        for (id, inst) in body.insts.iter() {
            for operand in &body.operands[inst.operands] {
                if self.has_scope[operand.value]
                    && !matches!(inst.op, Op::Lifetime { .. } | Op::Debug(_))
                {
                    self.has_scope[operand.value] = cfg.precedes(body, starts[&operand.value], id);
                }
            }
        }
    }

    /// Finds the values and slots that are copied to the function's result.
    fn find_statuses(&mut self, body: &Body) {
        let gives_result = |block| {
            let last = &body[body.terminator(block)];
            last.op == Op::Return && !last.operands.is_empty()
        };
        if !body.block_ids().any(gives_result) {
            return;
        }
        let mut is_status = Table::filled(body.values.len(), false);
        // Code mostly flows down the text, so one pass up it finds nearly all.
        for inst in body.insts.values().rev() {
            let gives_status = || inst.results.first().is_some_and(|result| is_status[result]);
            let operands = || &body.operands[inst.operands];
            let sources = match inst.op {
                Op::Return => operands(),
                Op::Phi { .. } | Op::Resize(_) | Op::Cast if gives_status() => operands(),
                Op::Load(_) if gives_status() && self.is_slot[operands()[0].value] => operands(),
                Op::Store(_)
                    if is_status[operands()[1].value] && self.is_slot[operands()[1].value] =>
                {
                    &operands()[..1]
                }
                _ => continue,
            };
            for source in sources {
                if !std::mem::replace(&mut is_status[source.value], true) {
                    self.statuses.extend(self.of[source.value]);
                }
            }
        }
        self.statuses.truncate(MAX_STATUSES);
    }

    fn liveness(&self, body: &Body) -> BitRows {
        let rows = || BitRows::new(body.blocks.len(), self.is_a_slot.len());
        let mut live = rows();
        let mut written = rows();
        let mut phis = rows();
        for &block in &self.order {
            self.scan_block(body, block, &mut live, &mut written, &mut phis);
            // The summary is about the parameters, so they stay to the end.
            for nth in 0..body.params.len().min(MAX_PARAMS) {
                live.add(block, VariableId::at(nth));
            }
        }
        // What a phi takes is read at the end of the predecessor.
        let phis_of = |block: BlockId| {
            body[block].insts.iter().take_while(|&id| matches!(body[id].op, Op::Phi { .. }))
        };
        for id in body.block_ids().flat_map(phis_of) {
            let inst = &body[id];
            for (nth, operand) in body.operands[inst.operands].iter().enumerate() {
                let from = body[body.use_site(id, nth)].block;
                if let Some(variable) = self.of[operand.value]
                    && !written.has(from, variable)
                {
                    live.add(from, variable);
                }
            }
        }
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in self.order.iter().rev() {
                let own = block.index() * live.width;
                for next in body.successors(block).map(|next| next.index() * live.width) {
                    for word in 0..live.width {
                        let passing = live.words[next + word]
                            & !phis.words[next + word]
                            & !written.words[own + word];
                        has_changed |= passing & !live.words[own + word] != 0;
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
            let result = body.result(id).and_then(|result| self.of[result]);
            if let (Op::Phi { .. }, Some(variable)) = (op, result) {
                phis.add(block, variable);
                continue;
            }
            if matches!(op, Op::Debug(_)) {
                continue;
            }
            for operand in body.operands_of(id) {
                let Some(variable) = self.of[operand.value] else { continue };
                let starts_scope = matches!(op, Op::Lifetime { is_end: false, .. })
                    && self.has_scope[operand.value];
                if starts_scope || self.is_slot[operand.value] && !matches!(op, Op::Load(_)) {
                    written.add(block, variable);
                } else if !written.has(block, variable) {
                    read.add(block, variable);
                }
            }
            if let Some(variable) = result {
                written.add(block, variable);
            }
        }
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
fn loops_first(body: &Body, loops: &Loops) -> Vec<BlockId> {
    let depth = |block: BlockId| loops.innermost[block].map_or(0, |id| loops.loops[id].depth);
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
