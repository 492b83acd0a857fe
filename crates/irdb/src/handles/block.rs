//! A handle on a basic block.

use std::fmt;

use irdb_ir::{self as ir, Id, TokenClass};

use crate::{Function, FunctionId, Instruction, Span, Value, queries};

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block<'db> {
    function: Function<'db>,
    pub(crate) id: ir::BlockId,
}

/// Names a [`Block`] where a handle cannot be kept, as in a query's result. See [`Function::block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockKey {
    function: FunctionId,
    pub(crate) block: ir::BlockId,
}

impl BlockKey {
    /// The function that it is in.
    pub fn function(self) -> FunctionId {
        self.function
    }
}

impl<'db> Block<'db> {
    pub(crate) fn new(function: Function<'db>, id: ir::BlockId) -> Self {
        Block { function, id }
    }

    /// A key that outlives the handle, and is valid until the function's code changes.
    pub fn key(self) -> BlockKey {
        BlockKey { function: self.function.id(), block: self.id }
    }

    /// The function that it is in.
    pub fn function(self) -> Function<'db> {
        self.function
    }

    /// Its label without sigil or quotes, or its number.
    pub fn name(self) -> String {
        let body = self.function.body();
        body.name(body[self.id].name).into_owned()
    }

    /// Its instructions, with the terminator last.
    pub fn instructions(self) -> impl DoubleEndedIterator<Item = Instruction<'db>> {
        self.function.real_instructions(self.function.body()[self.id].insts.iter())
    }

    /// The instruction that leaves it.
    pub fn terminator(self) -> Instruction<'db> {
        Instruction::new(self.function, self.function.body().terminator(self.id))
    }

    /// The values that depend on the edge that was taken: the results of its phis, or its arguments in
    /// SIL. [`Value::incoming`] gives what each edge brings. The entry has [`Function::parameters`] instead.
    pub fn arguments(self) -> impl Iterator<Item = Value<'db>> {
        let body = self.function.body();
        let phis =
            body[self.id].insts.iter().take_while(|&id| matches!(body[id].op, ir::Op::Phi { .. }));
        phis.filter_map(|phi| body.result(phi)).map(move |id| Value::new(self.function, id))
    }

    /// One block for each edge out, in the terminator's order.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = Block<'db>> + ExactSizeIterator {
        self.function.body().successors(self.id).map(move |id| Block::new(self.function, id))
    }

    /// One block for each edge in, in text order.
    pub fn predecessors(self) -> impl DoubleEndedIterator<Item = Block<'db>> + ExactSizeIterator {
        self.function.cfg().predecessors[self.id]
            .iter()
            .map(move |&id| Block::new(self.function, id))
    }

    /// Whether some path from the entry leads here.
    pub fn is_reachable(self) -> bool {
        self.function.cfg().is_reachable(self.id)
    }

    /// Whether every path from the entry to `other` passes through this block. A block dominates
    /// itself. This is false if either is unreachable, or they are in different functions.
    pub fn dominates(self, other: Block<'_>) -> bool {
        self.function == other.function
            && self.function.cfg().dominators.dominates(self.id, other.id)
    }

    /// Whether every path from `other` out of the function passes through this block.
    pub fn post_dominates(self, other: Block<'_>) -> bool {
        let tree = queries::post_dominators(self.function.db, self.function.input);
        self.function == other.function && tree.dominates(self.id, other.id)
    }

    /// The nearest other block that dominates it.
    pub fn immediate_dominator(self) -> Option<Block<'db>> {
        let parent = self.function.cfg().dominators.parent(self.id)?;
        (parent.index() < self.function.body().blocks.len())
            .then(|| Block::new(self.function, parent))
    }

    /// How many natural loops it is in.
    pub fn loop_depth(self) -> usize {
        queries::loops(self.function.db, self.function.input).around(self.id).count()
    }

    /// How often it runs for each call of the function, by the profile or by estimate.
    pub fn frequency(self) -> f64 {
        rounded(queries::frequencies(self.function.db, self.function.input)[self.id])
    }

    /// Where its label, or else its first instruction, is in the IR.
    pub fn span(self) -> Span {
        self.function.span_of(self.function.body().block_tokens(self.id))
    }
}

/// As a branch spells it, such as `%loop` or `bb2`.
impl fmt::Display for Block<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = self.function.body();
        let name = super::value::spell(self.function, body[self.id].name, TokenClass::Label);
        write!(out, "{}{name}", body.block_sigil)
    }
}

/// An estimate has no use for more digits, and the last ones would depend on the order of additions.
pub(crate) fn rounded(estimate: f64) -> f64 {
    format!("{estimate:.5e}").parse().unwrap_or(estimate)
}
