//! The facts that `irdb show` prints.
//!
//! A new fact is one entry in [`FACTS`], with a function below for its rows of text. The command
//! line, its help, completions, `all` and JSON follow from the entry.

use irdb::facts::{
    Branch, Call, CallTarget, Cost, Escape, Live, Loop, MemoryAccess, SroaCandidate, ValueUses,
};
use irdb::render::SourceTexts;
use irdb::{FunctionId, Snapshot, Source, Span};
use irdb_driver::table::Row;
use irdb_driver::words::{
    accessed_place, chain, cost_figures, cost_place, escape_verdict, on_lines, percent,
    short_number, sroa_verdict, values, word,
};

use super::answer::{Answer, per_block, per_item, streamed_blocks, streamed_items, whole};
use super::dot::Graph;
use super::{effects, frame, ownership};

pub struct Fact {
    /// On the command line, and as a key in JSON.
    pub name: &'static str,
    pub help: &'static str,
    pub ask: fn(&Question<'_>) -> irdb::Result<Box<dyn Answer>>,
    /// How `--format dot` draws it.
    pub graph: Option<Graph>,
}

/// What a fact is asked of.
pub struct Question<'a> {
    pub snapshot: &'a Snapshot,
    pub sources: &'a SourceTexts,
    pub function: FunctionId,
    /// From `--source`.
    pub source: Option<&'a SourceLine>,
    pub has_many_files: bool,
}

impl Question<'_> {
    pub fn file_name(&self) -> irdb::Result<&str> {
        self.snapshot.file_name(self.function.file())
    }
}

/// A line of the source program.
#[derive(Clone)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

/// In the order in which `all` prints them.
pub const FACTS: &[Fact] = &[
    Fact {
        name: "cfg",
        help: "Each block's successors",
        ask: |of| Ok(per_block(of.snapshot.cfg(of.function)?, |to| successor_cells(to))),
        graph: Some(Graph::FlowWithCode),
    },
    Fact {
        name: "dom",
        help: "Immediate dominators",
        ask: |of| Ok(per_block(of.snapshot.dominators(of.function)?, parent_cells)),
        graph: Some(Graph::Tree(Snapshot::dominators)),
    },
    Fact {
        name: "postdom",
        help: "Immediate post-dominators",
        ask: |of| Ok(per_block(of.snapshot.post_dominators(of.function)?, parent_cells)),
        graph: Some(Graph::Tree(Snapshot::post_dominators)),
    },
    Fact {
        name: "loops",
        help: "Natural loops",
        ask: |_| Ok(streamed_items(|function| Box::new(function.loops()), loop_row)),
        graph: Some(Graph::Flow),
    },
    Fact {
        name: "branch-prob",
        help: "The probability of each edge",
        ask: |of| Ok(per_block(of.snapshot.branch_probabilities(of.function)?, branch_cells)),
        graph: Some(Graph::Flow),
    },
    Fact {
        name: "freq",
        help: "Each block's runs per call",
        ask: |of| Ok(per_block(of.snapshot.frequencies(of.function)?, frequency_cells)),
        graph: Some(Graph::Flow),
    },
    Fact {
        name: "def-use",
        help: "The uses of each SSA value",
        ask: |of| Ok(per_item(of.snapshot.def_use(of.function)?, uses_row)),
        graph: None,
    },
    Fact {
        name: "mem-def-use",
        help: "The stores that reach each load, and the loads that read each store",
        ask: |_| Ok(streamed_items(|function| Box::new(function.memory_def_use()), access_row)),
        graph: None,
    },
    Fact {
        name: "liveness",
        help: "The values live into and out of each block",
        ask: |_| Ok(streamed_blocks(|block| block.live(), live_cells)),
        graph: None,
    },
    Fact {
        name: "escape",
        help: "Whether parameters and objects can outlive the call",
        ask: |of| Ok(per_item(of.snapshot.escapes(of.function)?, escape_row)),
        graph: None,
    },
    Fact {
        name: "sroa",
        help: "The fields that each object splits into, or what prevents it",
        ask: |of| Ok(per_item(of.snapshot.sroa_candidates(of.function)?, sroa_row)),
        graph: None,
    },
    Fact {
        name: "ownership",
        help: "Where each heap object ends; in SIL, each value's lifetime and why each copy stays",
        ask: ownership::ask,
        graph: None,
    },
    Fact {
        name: "effects",
        help: "For each way of returning, what happens to the memory behind the parameters",
        ask: |of| Ok(whole(of.snapshot.effects(of.function)?, effects::rows)),
        graph: None,
    },
    Fact {
        name: "calls",
        help: "Each call's callee and its file, and how often it runs",
        ask: |of| Ok(per_item(of.snapshot.calls(of.function)?, call_row)),
        graph: None,
    },
    Fact {
        name: "frame",
        help: "The bytes of the stack frame, the deepest chain of calls, and what leaves it unbounded",
        ask: |of| Ok(whole(of.snapshot.frame(of.function)?, frame::rows)),
        graph: None,
    },
    Fact {
        name: "costs",
        help: "Stack slots, heap allocations, copies and retains, and why each remains",
        ask: |of| Ok(per_item(wanted_costs(of)?, cost_row)),
        graph: None,
    },
];

pub fn line_cell(span: Span) -> String {
    format!("line {}", span.start.line)
}

pub fn source_cell(source: Option<&Source>) -> String {
    source.map(Source::to_string).unwrap_or_default()
}

fn successor_cells(successors: &[String]) -> Row {
    if successors.is_empty() {
        return vec!["exit".into()];
    }
    vec![format!("-> {}", successors.join(", "))]
}

fn parent_cells(parent: &Option<String>) -> Row {
    match parent {
        Some(parent) => vec![format!("under {parent}")],
        None => vec!["root".into()],
    }
}

fn loop_row(found: &Loop) -> Row {
    vec![found.header.clone(), format!("depth {}", found.depth), found.blocks.join(", ")]
}

fn branch_cells(branch: &Branch) -> Row {
    let mut edges = Vec::new();
    for edge in &branch.edges {
        edges.push(format!("{} {}", edge.to, percent(edge.probability)));
    }
    vec![word(&branch.basis), format!("-> {}", edges.join(", "))]
}

fn frequency_cells(runs: &f64) -> Row {
    vec![short_number(*runs)]
}

fn uses_row(value: &ValueUses) -> Row {
    let lines: Vec<_> = value.uses.iter().map(|span| span.start.line).collect();
    let uses = on_lines("used on", &lines).unwrap_or("unused".into());
    vec![format!("%{}", value.value), line_cell(value.span), uses]
}

fn access_row(access: &MemoryAccess) -> Row {
    vec![
        line_cell(access.span),
        word(&access.kind),
        accessed_place(access),
        source_cell(access.source.as_ref()),
        chain(access),
    ]
}

fn live_cells(live: &Live) -> Row {
    vec![values("in", &live.live_in), values("out", &live.live_out)]
}

fn escape_row(pointer: &Escape) -> Row {
    vec![
        format!("%{}", pointer.value),
        word(&pointer.kind),
        source_cell(pointer.source.as_ref()),
        escape_verdict(pointer),
    ]
}

fn sroa_row(object: &SroaCandidate) -> Row {
    vec![format!("%{}", object.value), source_cell(object.source.as_ref()), sroa_verdict(object)]
}

/// With `--source`, only the costs of that line.
fn wanted_costs(of: &Question<'_>) -> irdb::Result<Vec<Cost>> {
    let mut costs = of.snapshot.costs(of.function)?;
    if let Some(wanted) = of.source {
        costs.retain(|cost| comes_from(cost, wanted));
    }
    Ok(costs)
}

fn comes_from(cost: &Cost, wanted: &SourceLine) -> bool {
    let own = cost.source.as_ref().and_then(|source| source.frame.as_ref());
    let mut frames = own.into_iter().chain(&cost.inlined_from);
    frames.any(|frame| frame.is_at(&wanted.file, wanted.line))
}

fn cost_row(cost: &Cost) -> Row {
    vec![line_cell(cost.span), cost_figures(&cost.estimate), cost_place(cost), cost.why.clone()]
}

fn call_row(call: &Call) -> Row {
    let mut place = match (call.target, &call.file) {
        (_, Some(file)) => format!("in {file}"),
        (CallTarget::Indirect, _) if call.targets.is_empty() => "indirect".into(),
        (CallTarget::Indirect, _) => {
            let others = if call.complete { "" } else { ", and perhaps others" };
            format!("indirect, to @{}{others}", call.targets.join(", @"))
        }
        _ => "outside the program".into(),
    };
    if call.target != CallTarget::Indirect && !call.targets.is_empty() {
        place += &format!("; calls back @{}", call.targets.join(", @"));
    }
    vec![
        line_cell(call.span),
        format!("{} per call", short_number(call.freq)),
        call.callee.as_ref().map_or(String::new(), |callee| format!("@{callee}")),
        place,
        if call.allocates { "may allocate".into() } else { String::new() },
        source_cell(call.source.as_ref()),
    ]
}
