//! Costs, each joined to the reason that it remains and to the user's own source line.

use irdb_analysis::costs::{Site, SiteKind, nearby_uses};
use irdb_ir::{InstId, Op, ValueId, VariablePart};
use irdb_store::spelled_as_in_json;
use serde::{Deserialize, Serialize};

use super::{rounded, value_name};
use crate::reasons::{self, Citing};
use crate::view::View;
use crate::{
    Error, Frame, FunctionId, Instruction, Reason, Result, Snapshot, Source, Span, Value, queries,
};

/// What a cost is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CostKind {
    /// A stack slot.
    Stack,
    /// A heap allocation, or a closure's context.
    Heap,
    /// A copy of memory.
    Copy,
    /// A new reference.
    Retain,
    /// A function's whole stack frame. Only a [ranking](crate::ranking) has these.
    Frame,
    /// A call that can lead to a Rust panic. Only a ranking [of panics](crate::ranking::CostOptions::panics) has these.
    Panic,
}

/// The figures of one cost.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CostEstimate {
    /// What it is spent on.
    pub kind: CostKind,
    /// Its size, where that is known.
    pub bytes: Option<u64>,
    /// Its block's runs per call.
    pub freq: f64,
}

impl CostEstimate {
    /// `freq` times `bytes`, or `freq` alone.
    pub fn weight(&self) -> f64 {
        self.freq * self.bytes.map_or(1.0, |bytes| bytes as f64)
    }
}

/// A stack slot, heap allocation, copy or retain, and why it remains.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// Its kind, size and frequency.
    #[serde(flatten)]
    pub estimate: CostEstimate,
    /// The instruction.
    #[serde(flatten)]
    pub span: Span,
    /// The object that is allocated or copied from, or the value that is retained.
    pub object: Option<String>,
    /// What keeps it there.
    pub why: String,
    /// The variable, and the line in this function's own source, past all inlining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The places inside the code that was inlined at that line, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined_from: Vec<Frame>,
}

spelled_as_in_json!(CostKind);

impl Snapshot {
    /// Every stack slot, heap allocation, copy and retain, in text order, with the reason that it remains.
    pub fn costs(&self, function: FunctionId) -> Result<Vec<Cost>> {
        self.ask(function, |view| {
            Ok(sites(view)?.iter().map(|site| Cost::of(view, site)).collect())
        })
    }

    /// The same list as [`Snapshot::costs`] without places and reasons, which is much cheaper.
    pub fn cost_estimates(&self, function: FunctionId) -> Result<Vec<CostEstimate>> {
        self.ask(function, |view| Ok(sites(view)?.iter().map(CostEstimate::of).collect()))
    }

    /// The nth of [`Snapshot::costs`] alone.
    pub fn cost(&self, function: FunctionId, nth: usize) -> Result<Cost> {
        self.ask(function, |view| Ok(Cost::of(view, sites(view)?.get(nth).ok_or(Error::Stale)?)))
    }
}

fn sites<'a>(view: &View<'a>) -> Result<&'a [Site]> {
    view.body()?;
    Ok(queries::costs(view.db, view.function))
}

impl CostEstimate {
    pub(crate) fn of(site: &Site) -> Self {
        let kind = match site.kind {
            SiteKind::Stack => CostKind::Stack,
            SiteKind::Heap => CostKind::Heap,
            SiteKind::Copy => CostKind::Copy,
            SiteKind::Retain => CostKind::Retain,
        };
        CostEstimate { kind, bytes: site.bytes, freq: rounded(site.frequency) }
    }
}

impl Cost {
    pub(crate) fn of(view: &View<'_>, site: &Site) -> Self {
        let function = view.handle();
        let body = function.body();
        let subject =
            site.subject.filter(|&id| body.is_local(id)).map(|id| Value::new(function, id));
        let object = subject.map(|subject| subject.object().unwrap_or(subject).id);

        // Uses after the site say more about it than those before.
        let uses = queries::def_use(view.db, view.function);
        let mut near = object.map_or(Vec::new(), |object| nearby_uses(body, uses, object));
        near.sort_by_key(|&inst| inst < site.inst);
        let record = object.and_then(|object| own_record(view, object, &near));
        let is_allocation = matches!(site.kind, SiteKind::Stack | SiteKind::Heap);
        let places = [site.inst].into_iter().chain(record.filter(|_| is_allocation)).chain(near);
        let mut all_frames = places.map(|inst| view.frames(body[inst].tokens));
        let mut frames = all_frames.find(|frames| !frames.is_empty()).unwrap_or_default();

        let mut source = Source::default();
        source.frame = frames.pop();
        if let Some(record) = record {
            let whole = VariablePart { record: body[record].tokens, bytes: None };
            let variable = view.variable(whole);
            source.variable = variable.map(|variable| variable.name);
        }
        Cost {
            estimate: CostEstimate::of(site),
            span: view.span(body[site.inst].tokens),
            object: object.map(|object| value_name(body, object)),
            why: reasons::word(view, &reasons::cost(function, site), Citing::SourceLines),
            source: (source != Source::default()).then_some(source),
            inlined_from: frames,
        }
    }
}

/// The least inlined of the instructions that name the variable in `object`.
fn own_record(view: &View<'_>, object: ValueId, near: &[InstId]) -> Option<InstId> {
    let body = view.handle().body();
    let mut records = Vec::new();
    if let Some((inst, Op::Alloc(allocation))) = body.defining_op(object)
        && allocation.is_named
    {
        records.push(inst);
    }
    records.extend(near.iter().filter(|&&inst| matches!(body[inst].op, Op::Debug(_))));
    let mut best: Option<(usize, InstId)> = None;
    for record in records {
        let frames = view.frames(body[record].tokens);
        // A variable of inlined library code would pass for one of the user's, beside the user's line.
        let is_own =
            frames.first().map(|frame| &frame.file) == frames.last().map(|frame| &frame.file);
        let depth = frames.len().max(1);
        if is_own && best.is_none_or(|(least, _)| depth < least) {
            best = Some((depth, record));
        }
    }
    best.map(|(_, record)| record)
}

impl Instruction<'_> {
    /// What it allocates, copies or retains, each with the reason that this remains.
    pub fn costs(self) -> Vec<(CostEstimate, Reason)> {
        let cost = |site| (CostEstimate::of(site), reasons::cost(self.function(), site));
        self.cost_sites().iter().map(cost).collect()
    }
}
