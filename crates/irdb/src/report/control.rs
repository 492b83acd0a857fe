//! Facts about control flow and SSA values.

use irdb_analysis::control::{self, DominatorTree};
use irdb_ir::*;

use super::{block_name, per_block, value_name};
use crate::facts::{Basis, Branch, BranchEdge, Live, Loop, PerBlock, ValueUses};
use crate::{FunctionId, Result, Snapshot, Span, queries};

impl Snapshot {
    /// Each block's successors, one for each edge.
    pub fn cfg(&self, function: FunctionId) -> Result<PerBlock<Vec<String>>> {
        self.ask(function, |view| {
            let body = view.body()?;
            Ok(per_block(body, |block| {
                Some(body.successors(block).map(|to| block_name(body, to)).collect())
            }))
        })
    }

    /// Each block's text, from its label through its terminator.
    pub fn blocks(&self, function: FunctionId) -> Result<PerBlock<Span>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let end = |block| body[body.terminator(block)].tokens.range().end;
            Ok(per_block(body, |block| {
                Some(view.span(Tokens::new(body.block_tokens(block).range().start..end(block))))
            }))
        })
    }

    /// Each reachable block's immediate dominator; `None` for the entry.
    pub fn dominators(&self, function: FunctionId) -> Result<PerBlock<Option<String>>> {
        self.ask(function, |view| {
            Ok(parents(view.body()?, &queries::cfg(view.db, view.function).dominators))
        })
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
        self.ask(function, |view| {
            let (body, nest) = (view.body()?, queries::loops(view.db, view.function));
            let (members, mut loops) = (nest.members(), Vec::from_iter(nest.loops.iter()));
            loops.sort_unstable_by_key(|(_, found)| found.header);
            let names = |id: control::LoopId| {
                members[id].iter().map(|&block| block_name(body, block)).collect()
            };
            Ok(loops
                .into_iter()
                .map(|(id, found)| Loop {
                    header: block_name(body, found.header),
                    depth: found.depth,
                    blocks: names(id),
                })
                .collect())
        })
    }

    /// The probabilities of the edges of each block that has several.
    pub fn branch_probabilities(&self, function: FunctionId) -> Result<PerBlock<Branch>> {
        self.ask(function, |view| {
            let (body, probabilities) =
                (view.body()?, queries::probabilities(view.db, view.function));
            let edge = |edge: EdgeId| BranchEdge {
                to: block_name(body, body.edges[edge].target),
                probability: rounded(probabilities.edges[edge]),
            };
            Ok(per_block(body, |block| {
                let basis = match probabilities.basis[block] {
                    control::Basis::Profile => Basis::Profile,
                    control::Basis::Structure => Basis::Structure,
                    control::Basis::Comparison => Basis::Comparison,
                    control::Basis::Uniform => Basis::Uniform,
                };
                (body[block].edges.len() > 1)
                    .then(|| Branch { basis, edges: body[block].edges.iter().map(edge).collect() })
            }))
        })
    }

    /// How often each block runs for each call, to six significant digits.
    pub fn frequencies(&self, function: FunctionId) -> Result<PerBlock<f64>> {
        self.ask(function, |view| {
            let (body, frequencies) = (view.body()?, queries::frequencies(view.db, view.function));
            Ok(per_block(body, |block| Some(rounded(frequencies[block]))))
        })
    }

    /// Each parameter and instruction result with its uses, in text order.
    pub fn def_use(&self, function: FunctionId) -> Result<Vec<ValueUses>> {
        self.ask(function, |view| {
            let (body, uses) = (view.body()?, queries::def_use(view.db, view.function));
            let entry = |value: ValueId| {
                let mut tokens: Vec<_> =
                    uses[value].iter().map(|usage| body[usage.operand].token).collect();
                tokens.sort_unstable();
                tokens.dedup();
                let uses = tokens.into_iter().map(|token| view.span(Tokens::one(token))).collect();
                ValueUses {
                    value: value_name(body, value),
                    span: view.span(body.definition_tokens(value)),
                    uses,
                }
            };
            Ok(body
                .values
                .iter()
                .map(|(value, _)| value)
                .filter(|&value| body.is_local(value))
                .map(entry)
                .collect())
        })
    }

    /// The values live at each block's start and end. Debug records keep nothing alive.
    pub fn liveness(&self, function: FunctionId) -> Result<PerBlock<Live>> {
        self.ask(function, |view| {
            let (body, liveness) = (view.body()?, queries::liveness(view.db, view.function));
            let names =
                |values: &[ValueId]| values.iter().map(|&value| value_name(body, value)).collect();
            Ok(per_block(body, |block| {
                Some(Live {
                    live_in: names(&liveness.live_in[block]),
                    live_out: names(&liveness.live_out[block]),
                })
            }))
        })
    }
}

fn parents(body: &Body, tree: &DominatorTree) -> PerBlock<Option<String>> {
    let parent = |block| tree.parent(block).filter(|parent| parent.index() < body.blocks.len());
    per_block(body, |block| {
        tree.contains(block).then(|| parent(block).map(|parent| block_name(body, parent)))
    })
}

/// An estimate has no use for more digits, and the last ones would depend on the order of additions.
pub(crate) fn rounded(estimate: f64) -> f64 {
    format!("{estimate:.5e}").parse().unwrap_or(estimate)
}
