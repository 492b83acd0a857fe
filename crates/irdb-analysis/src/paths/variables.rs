//! What a state must carry from block to block, and the order in which to visit the blocks.
//!
//! A *variable* is a parameter, a value that is used outside its block, or a *slot*: a scalar on the
//! stack that is only loaded and stored. Unoptimized code keeps every source variable in one.
//! Variables that are no longer live are dropped, which is what lets most paths merge.

use irdb_ir::{
    Access, BlockId, Body, Id, InstId, Op, Region, Strictness, Table, Type, ValueId, id_type,
};

use super::facts::MAX_PARAMS;
use crate::control::{Cfg, Loops};

id_type! {
    pub(super) VariableId
}

/// The most bits that the sets of live variables may take.
const MAX_LIVENESS_BITS: usize = 1 << 26;

pub(super) struct Variables {
    /// For a value, or for the address of a slot.
    pub of: Table<ValueId, Option<VariableId>>,
    pub is_slot: Table<ValueId, bool>,
    /// The stack objects that a lifetime marker starts. They are not in the state until then.
    pub has_scope: Table<ValueId, bool>,
    pub kinds: Table<VariableId, VariableKind>,
    /// The reachable blocks in a reverse postorder that has each loop before what follows it.
    pub order: Vec<BlockId>,
    pub position: Table<BlockId, u32>,
    /// The blocks that an edge leads back to.
    pub is_header: Table<BlockId, bool>,
    pub is_in_loop: Table<BlockId, bool>,
    live: BitRows,
}

#[derive(Clone, Copy)]
pub(super) struct VariableKind {
    pub is_slot: bool,
    /// Whether the function may return its value, as it does a status code's.
    pub is_status: bool,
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
            kinds: Table::default(),
            position: Table::filled(body.blocks.len(), u32::MAX),
            is_header: Table::filled(body.blocks.len(), false),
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
        variables.find_scopes(body, cfg);
        variables.number(body);
        if body.blocks.len() * variables.kinds.len() > MAX_LIVENESS_BITS {
            return None;
        }
        variables.live = variables.liveness(body);
        Some(variables)
    }

    /// Whether a variable is still needed once a block's phis have their values.
    pub fn is_live(&self, block: BlockId, variable: VariableId) -> bool {
        self.live.has(block, variable)
    }

    /// An optimizer may compute a field's address before the scope starts. Such an object must be
    /// in the state from its allocation on.
    fn find_scopes(&mut self, body: &Body, cfg: &Cfg) {
        let mut starts = Table::filled(body.values.len(), None);
        for (id, inst) in body.insts.iter() {
            if matches!(inst.op, Op::Lifetime { is_end: false, .. })
                && let Some(object) =
                    body.operands_of(id).iter().find(|it| it.access == Access::SUBJECT)
                && matches!(body.defining_op(object.value), Some((_, Op::Alloc(made))) if made.region == Region::Stack)
            {
                starts[object.value].get_or_insert(id);
                self.has_scope[object.value] = true;
            }
        }
        for (id, inst) in body.insts.iter() {
            if matches!(inst.op, Op::Lifetime { .. } | Op::Debug(_)) {
                continue;
            }
            for operand in body.operands_of(id) {
                if starts[operand.value].is_some_and(|start| !cfg.precedes(body, start, id)) {
                    self.has_scope[operand.value] = false;
                }
            }
        }
    }

    fn number(&mut self, body: &Body) {
        let mut is_carried = Table::filled(body.values.len(), false);
        for inst in body.insts.values() {
            let Some(result) = inst.results.first() else { continue };
            match inst.op {
                Op::Alloc(allocation) if allocation.region == Region::Stack => {
                    let ty = &body[allocation.ty];
                    self.is_slot[result] = ty.shape().is_none()
                        && ty.size().is_some()
                        && ty.size() == allocation.size();
                }
                Op::Phi { .. } => is_carried[result] = true,
                _ => {}
            }
        }
        for (id, inst) in body.insts.iter() {
            if matches!(inst.op, Op::Debug(_)) {
                continue;
            }
            for (nth, operand) in body.operands_of(id).iter().enumerate() {
                let value = operand.value;
                let Some(definition) = body.defining_inst(value) else { continue };
                is_carried[value] |= body[definition].block != body[body.use_site(id, nth)].block;
                if self.is_slot[value] {
                    self.is_slot[value] = is_slot_access(body, id, nth, definition);
                }
            }
        }
        let is_status = self.statuses(body);
        let params = body.params.iter().map(|param| param.value);
        let results = body.insts.values().filter_map(|inst| inst.results.first());
        let carried = results
            .filter(|&value| is_carried[value] || self.is_slot[value] || self.has_scope[value]);
        for value in params.chain(carried) {
            let kind = VariableKind { is_slot: self.is_slot[value], is_status: is_status[value] };
            self.of[value] = Some(self.kinds.push(kind));
        }
    }

    /// The values and slots that are copied to the function's result.
    fn statuses(&self, body: &Body) -> Table<ValueId, bool> {
        let mut is_status = Table::filled(body.values.len(), false);
        // Code mostly flows down the text, so two passes up it find nearly all.
        for _ in 0..2 {
            for id in body.inst_ids().rev() {
                let operands = body.operands_of(id);
                let gives_status = body.result(id).is_some_and(|result| is_status[result]);
                let sources = match body[id].op {
                    Op::Return => operands,
                    Op::Phi { .. } | Op::Resize(_) | Op::Cast if gives_status => operands,
                    Op::Load(_) if gives_status && self.is_slot[operands[0].value] => operands,
                    Op::Store(_)
                        if self.is_slot[operands[1].value] && is_status[operands[1].value] =>
                    {
                        &operands[..1]
                    }
                    _ => continue,
                };
                for source in sources {
                    is_status[source.value] = true;
                }
            }
        }
        is_status
    }

    fn liveness(&self, body: &Body) -> BitRows {
        let rows = || BitRows::new(body.blocks.len(), self.kinds.len());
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
        for (id, inst) in body.insts.iter().filter(|(_, inst)| matches!(inst.op, Op::Phi { .. })) {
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
fn is_slot_access(body: &Body, inst: InstId, nth: usize, allocation: InstId) -> bool {
    let transfer = match (body[inst].op, nth) {
        (Op::Lifetime { .. }, _) => return true,
        (Op::Load(transfer), 0) | (Op::Store(transfer), 1) => transfer,
        _ => return false,
    };
    let Op::Alloc(allocation) = body[allocation].op else { return false };
    let ty: &Type = &body[transfer.ty];
    transfer.strictness == Strictness::Plain && *ty == body[allocation.ty]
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
