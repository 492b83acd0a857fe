//! All the facts about one place in a function, and the places that come from one source line.

use std::collections::HashMap;

use irdb_ir::{BlockId, Body, InstId, Op, TokenClass, TokenId};
use serde::{Deserialize, Serialize};

use super::locals;
use crate::facts::{Cost, Escape, MemoryAccess, SroaCandidate, ValueOwnership};
use crate::view::View;
use crate::{Block, FunctionId, Instruction, Position, Result, Snapshot, Source, Span, Value};

/// What is known about the instruction at a position, and about the value named there or else its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The block, with its runs per call.
    pub block: Option<(String, f64)>,
    /// What the instruction does to local memory.
    pub accesses: Vec<MemoryAccess>,
    /// For a pointer parameter, or the object that the value points into.
    pub escape: Option<Escape>,
    /// For the object that the value points into.
    pub sroa: Option<SroaCandidate>,
    /// For a value in a function with ownership.
    pub ownership: Option<ValueOwnership>,
    /// What the instruction allocates, copies or retains.
    pub costs: Vec<Cost>,
    /// Where the instruction, or else the function, is in the source program.
    pub source: Option<Source>,
}

impl Snapshot {
    /// The facts about a position in a function.
    pub fn explain(&self, function: FunctionId, position: Position) -> Result<Explanation> {
        self.ask(function, |view| Ok(explain(view, view.body()?, position)))
    }

    /// The instructions that come from a source line, or were inlined there. `file` may be the end of a path.
    pub fn compiled_from(&self, function: FunctionId, file: &str, line: u32) -> Result<Vec<Span>> {
        self.ask(function, |view| {
            let body = view.body()?;
            let text = view.text();
            let mut known = HashMap::new();
            let mut spans = Vec::new();
            for tokens in
                [body.header].into_iter().chain(body.insts.values().map(|inst| inst.tokens))
            {
                let look_up =
                    || view.all_frames(tokens).iter().any(|frame| frame.is_at(file, line));
                // Neighbours share their location, and it is spelled in their metadata tokens.
                let metadata = text.map.tokens[tokens]
                    .iter()
                    .filter(|token| token.class == TokenClass::Metadata);
                let ids: Vec<_> = metadata.map(|token| &text.text[token.range()]).collect();
                let is_from_line = if ids.is_empty() {
                    look_up()
                } else {
                    *known.entry(ids).or_insert_with(look_up)
                };
                if is_from_line {
                    spans.push(view.span(tokens));
                }
            }
            Ok(spans)
        })
    }
}

fn explain(view: &View<'_>, body: &Body, position: Position) -> Explanation {
    let function = view.handle();
    let inst = view.instruction_at(body, position);
    let token = view.text().map.name_at(view.excerpt().offset(position));
    let named_value = token.and_then(|token| locals::resolve(view, token)?.value);
    let named_block = token.and_then(|token| block_named_by(body, token));

    let mut explanation = Explanation::default();
    if let Some(block) = named_block.or(inst.map(|inst| body[inst].block)) {
        let block = Block::new(function, block);
        explanation.block = Some((block.name(), block.frequency()));
    }
    if let Some(value) = named_value.or_else(|| body.result(inst?)) {
        explain_value(view, Value::new(function, value), &mut explanation);
    }
    match inst {
        Some(inst) => explain_instruction(view, inst, &mut explanation),
        None => explanation.source = function.source(),
    }
    explanation
}

/// The block whose label this is, or that a branch names with it.
fn block_named_by(body: &Body, token: TokenId) -> Option<BlockId> {
    let labelled = body.block_ids().find(|&block| body[block].label == Some(token));
    labelled.or_else(|| Some(body.edges.values().iter().find(|edge| edge.token == token)?.target))
}

fn explain_value(view: &View<'_>, value: Value<'_>, explanation: &mut Explanation) {
    explanation.escape = value.followed_pointer().map(|pointer| Escape::of(view, pointer));
    explanation.sroa = value.object_id().map(|object| SroaCandidate::of(view, object));
    if let Some(summary) = value.function().ownership_summary() {
        explanation.ownership = Some(ValueOwnership::of(view, summary, value));
    }
}

fn explain_instruction(view: &View<'_>, inst: InstId, explanation: &mut Explanation) {
    let instruction = Instruction::new(view.handle(), inst);
    explanation.costs = instruction.cost_sites().iter().map(|site| Cost::of(view, site)).collect();
    if let (Op::Alloc(_), Some(object)) = (instruction.data().op, instruction.result()) {
        explanation.source = object.source();
    } else {
        explanation.accesses =
            instruction.accesses().map(|access| MemoryAccess::of(view, access)).collect();
        explanation.source = instruction.source();
    }
}
