//! All the facts about one place in a function.

use irdb_ir::{Body, Op, TokenClass};

use super::locals;
use crate::facts::{Cost, Escape, MemoryAccess, SroaCandidate, ValueOwnership};
use crate::report::{View, block_name, rounded};
use crate::{FunctionId, Position, Result, Snapshot, Source, queries};

/// What is known about the instruction at a position, and about the value named there or else its result.
#[derive(Clone, Debug, Default, PartialEq)]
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
        self.ask(function, |view| explain(view, view.body()?, position))
    }
}

fn explain(view: &View<'_>, body: &Body, position: Position) -> Result<Explanation> {
    let (map, inst) = (view.text().map, view.instruction_at(body, position));
    let token = map.name_at(view.excerpt().offset(position));
    let named = token.and_then(|token| locals::resolve(view, token)?.value);
    let value = named.or_else(|| body.result(inst?));
    let labelled = token
        .filter(|&token| map.tokens[token].class == TokenClass::Label)
        .and_then(|token| body.block_ids().find(|&block| body[block].label == Some(token)));
    let targeted = token
        .and_then(|token| body.edges.values().iter().find(|edge| edge.token == token))
        .map(|edge| edge.target);
    let block = labelled.or(targeted).or(inst.map(|inst| body[inst].block));

    let memory = queries::memory(view.db, view.function);
    let pointer = value.map(|value| {
        memory
            .addresses
            .of(value)
            .map_or(value, |address| memory.addresses.objects[address.object].value)
    });
    let object = memory.addresses.objects.values().iter().find(|object| inst == Some(object.inst));
    let is_access = inst.filter(|&inst| !matches!(body[inst].op, Op::Alloc(_)));
    Ok(Explanation {
        block: block.map(|block| {
            (block_name(body, block), rounded(queries::frequencies(view.db, view.function)[block]))
        }),
        accesses: is_access.map_or(Ok(Vec::new()), |inst| {
            view.memory_accesses(|other| other.tokens == body[inst].tokens)
        })?,
        escape: view.escapes(|other| Some(other) == pointer)?.pop(),
        sroa: view.sroa_candidates(|other| Some(other) == pointer)?.pop(),
        ownership: view
            .ownership(|other| Some(other) == value)?
            .and_then(|mut all| all.values.pop()),
        source: view.source(
            Some(inst.map_or(body.header, |inst| body[inst].tokens)),
            object.and_then(|object| object.variable(body, None)),
        ),
        costs: view.costs(|_, other| Some(other) == inst)?,
    })
}
