//! Facts about control flow.

use irdb_analysis::control::{self, DominatorTree, Probabilities};
use irdb_ir::{BlockId, Body, Id, Tokens};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::{PerBlock, block_name};
use crate::handles::rounded;
use crate::{Function, FunctionId, Result, Snapshot, Span, queries};

/// A natural loop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    /// The block through which it is entered.
    pub header: String,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// In text order, with those of inner loops.
    pub blocks: Vec<String>,
}

/// How a block chooses among its successors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Branch {
    /// What the probabilities come from.
    pub basis: Basis,
    /// One for each edge, in the terminator's order.
    pub edges: Vec<BranchEdge>,
}

/// One way out of a block.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BranchEdge {
    /// The successor.
    pub to: String,
    /// From 0 to 1.
    pub probability: f64,
}

/// What branch probabilities come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Basis {
    /// Weights in the text.
    Profile,
    /// Loops go on, and blocks that trap, unwind or call cold code are avoided.
    Structure,
    /// Pointers and numbers are seldom equal, null or negative.
    Comparison,
    /// Nothing favours any edge.
    Uniform,
}

spelled_as_in_json!(Basis);

impl Snapshot {
    /// Each block's successors, one for each edge.
    pub fn cfg(&self, function: FunctionId) -> Result<PerBlock<Vec<String>>> {
        self.ask(function, |view| {
            let body = view.body()?;
            Ok(PerBlock::new(body, |block| {
                Some(body.successors(block).map(|to| block_name(body, to)).collect())
            }))
        })
    }

    /// Each block's text, from its label through its terminator.
    pub fn blocks(&self, function: FunctionId) -> Result<PerBlock<Span>> {
        self.ask(function, |view| {
            let body = view.body()?;
            Ok(PerBlock::new(body, |block| {
                let start = body.block_tokens(block).range().start;
                let end = body[body.terminator(block)].tokens.range().end;
                Some(view.span(Tokens::new(start..end)))
            }))
        })
    }

    /// Each reachable block's immediate dominator; `None` for the entry.
    pub fn dominators(&self, function: FunctionId) -> Result<PerBlock<Option<String>>> {
        self.ask(function, |view| Ok(parents(view.body()?, &view.handle().cfg().dominators)))
    }

    /// Each reachable block's immediate post-dominator; `None` where only leaving the function is certain.
    ///
    /// A loop that is never left counts as left from its last block.
    pub fn post_dominators(&self, function: FunctionId) -> Result<PerBlock<Option<String>>> {
        self.ask(function, |view| {
            Ok(parents(view.body()?, queries::post_dominators(view.db, view.function)))
        })
    }

    /// The natural loops, in the text order of their headers.
    pub fn loops(&self, function: FunctionId) -> Result<Vec<Loop>> {
        self.inspect(function, |function| function.loops().collect())
    }

    /// The probabilities of the edges of each block that has several.
    pub fn branch_probabilities(&self, function: FunctionId) -> Result<PerBlock<Branch>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let probabilities = queries::probabilities(view.db, view.function);
            Ok(PerBlock::new(body, |block| branch(body, probabilities, block)))
        })
    }

    /// How often each block runs for each call, to six significant digits.
    pub fn frequencies(&self, function: FunctionId) -> Result<PerBlock<f64>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let frequencies = queries::frequencies(view.db, view.function);
            Ok(PerBlock::new(body, |block| Some(rounded(frequencies[block]))))
        })
    }
}

impl<'db> Function<'db> {
    /// The same as [`Snapshot::loops`], one at a time. Those of a deep nest can be far larger than the text.
    pub fn loops(self) -> impl Iterator<Item = Loop> + 'db {
        let body = self.body();
        let nest = queries::loops(self.db, self.input);
        let members = nest.members();
        let mut in_order = Vec::from_iter(nest.loops.iter());
        in_order.sort_unstable_by_key(|(_, found)| found.header);
        in_order.into_iter().map(move |(id, found)| Loop {
            header: block_name(body, found.header),
            depth: found.depth,
            blocks: members.of(id).into_iter().map(|block| block_name(body, block)).collect(),
        })
    }
}

fn parents(body: &Body, tree: &DominatorTree) -> PerBlock<Option<String>> {
    PerBlock::new(body, |block| {
        if !tree.contains(block) {
            return None;
        }
        // The root of the post-dominator tree stands for leaving, and is no block.
        let parent = tree.parent(block).filter(|parent| parent.index() < body.blocks.len());
        Some(parent.map(|parent| block_name(body, parent)))
    })
}

fn branch(body: &Body, probabilities: &Probabilities, block: BlockId) -> Option<Branch> {
    if body[block].edges.len() < 2 {
        return None;
    }
    let basis = match probabilities.basis[block] {
        control::Basis::Profile => Basis::Profile,
        control::Basis::Structure => Basis::Structure,
        control::Basis::Comparison => Basis::Comparison,
        control::Basis::Uniform => Basis::Uniform,
    };
    let mut edges = Vec::new();
    for edge in body[block].edges.iter() {
        let to = block_name(body, body.edges[edge].target);
        edges.push(BranchEdge { to, probability: rounded(probabilities.edges[edge]) });
    }
    Some(Branch { basis, edges })
}
