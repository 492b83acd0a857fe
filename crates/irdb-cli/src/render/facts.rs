//! Facts as JSON and as rows of text.

use irdb::facts::*;
use irdb::{FunctionId, Snapshot, Source};
use serde::Serialize;

use super::short_number;
use crate::args::{Fact, SourceLine};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Successors(PerBlock<Vec<String>>),
    Parents(PerBlock<Option<String>>),
    Loops(Vec<Loop>),
    Branches(PerBlock<Branch>),
    Frequencies(PerBlock<f64>),
    DefUse(Vec<ValueUses>),
    Memory(Vec<MemoryAccess>),
    Liveness(PerBlock<Live>),
    Escapes(Vec<Escape>),
    Candidates(Vec<SroaCandidate>),
    Ownership(Option<Ownership>),
    Costs(Vec<Cost>),
}

impl Answer {
    pub fn ask(snapshot: &Snapshot, function: FunctionId, fact: Fact) -> irdb::Result<Answer> {
        match fact {
            Fact::Cfg | Fact::All => snapshot.cfg(function).map(Answer::Successors),
            Fact::Dom => snapshot.dominators(function).map(Answer::Parents),
            Fact::Postdom => snapshot.post_dominators(function).map(Answer::Parents),
            Fact::Loops => snapshot.loops(function).map(Answer::Loops),
            Fact::BranchProb => snapshot.branch_probabilities(function).map(Answer::Branches),
            Fact::Freq => snapshot.frequencies(function).map(Answer::Frequencies),
            Fact::DefUse => snapshot.def_use(function).map(Answer::DefUse),
            Fact::MemDefUse => snapshot.memory_def_use(function).map(Answer::Memory),
            Fact::Liveness => snapshot.liveness(function).map(Answer::Liveness),
            Fact::Escape => snapshot.escapes(function).map(Answer::Escapes),
            Fact::Ownership => snapshot.ownership(function).map(Answer::Ownership),
            Fact::Costs => snapshot.costs(function).map(Answer::Costs),
            Fact::Sroa => snapshot.sroa_candidates(function).map(Answer::Candidates),
        }
    }

    /// Keeps only the costs of one source line.
    pub fn on_line(mut self, wanted: Option<&SourceLine>) -> Answer {
        if let (Answer::Costs(costs), Some(SourceLine { file, line })) = (&mut self, wanted) {
            costs.retain(|cost| {
                cost.source
                    .iter()
                    .flat_map(|source| &source.frame)
                    .chain(&cost.inlined_from)
                    .any(|frame| frame.is_at(file, *line))
            });
        }
        self
    }

    pub fn rows(&self) -> Vec<Vec<String>> {
        let source =
            |source: &Option<Source>| source.as_ref().map_or(String::new(), Source::to_string);
        match self {
            Answer::Successors(blocks) => per_block(blocks, |to| {
                vec![if to.is_empty() { "exit".into() } else { format!("-> {}", to.join(", ")) }]
            }),
            Answer::Parents(blocks) => per_block(blocks, |parent| {
                vec![parent.as_ref().map_or("root".into(), |parent| format!("under {parent}"))]
            }),
            Answer::Loops(loops) => loops
                .iter()
                .map(|found| {
                    vec![
                        found.header.clone(),
                        format!("depth {}", found.depth),
                        found.blocks.join(", "),
                    ]
                })
                .collect(),
            Answer::Branches(blocks) => per_block(blocks, |branch| {
                let edges: Vec<_> = branch
                    .edges
                    .iter()
                    .map(|edge| format!("{} {}", edge.to, percent(edge.probability)))
                    .collect();
                vec![word(&branch.basis), format!("-> {}", edges.join(", "))]
            }),
            Answer::Frequencies(blocks) => per_block(blocks, |&runs| vec![short_number(runs)]),
            Answer::DefUse(values) => {
                let used = |value: &ValueUses| {
                    on_lines("used on", value.uses.iter().map(|span| span.start.line), "unused")
                };
                values
                    .iter()
                    .map(|value| {
                        vec![
                            format!("%{}", value.value),
                            format!("line {}", value.span.start.line),
                            used(value),
                        ]
                    })
                    .collect()
            }
            Answer::Memory(accesses) => {
                let row = |access: &MemoryAccess| {
                    vec![
                        format!("line {}", access.span.start.line),
                        word(&access.kind),
                        accessed_place(access),
                        source(&access.source),
                        chain(access),
                    ]
                };
                accesses.iter().map(row).collect()
            }
            Answer::Liveness(blocks) => per_block(blocks, |live| {
                vec![values("in", &live.live_in), values("out", &live.live_out)]
            }),
            Answer::Ownership(ownership) => {
                let values = ownership
                    .iter()
                    .flat_map(|all| &all.values)
                    .filter(|row| row.kind != OwnershipKind::None);
                let memory = ownership.iter().flat_map(|all| &all.memory).map(|row| {
                    let state = row.initialized.map_or("partly or perhaps initialized", |full| {
                        if full { "initialized" } else { "uninitialized" }
                    });
                    vec![
                        format!("%{}", row.object),
                        "memory".into(),
                        format!("{state} before line {}", row.line),
                    ]
                });
                values
                    .map(|row| vec![format!("%{}", row.value), word(&row.kind), lifetime(row)])
                    .chain(memory)
                    .collect()
            }
            Answer::Costs(costs) => costs
                .iter()
                .map(|cost| {
                    vec![
                        format!("line {}", cost.span.start.line),
                        cost_figures(&cost.estimate),
                        cost_place(cost),
                        cost.why.clone(),
                    ]
                })
                .collect(),
            Answer::Escapes(pointers) => pointers
                .iter()
                .map(|row| {
                    vec![
                        format!("%{}", row.value),
                        word(&row.kind),
                        source(&row.source),
                        escape_verdict(row),
                    ]
                })
                .collect(),
            Answer::Candidates(objects) => objects
                .iter()
                .map(|row| vec![format!("%{}", row.value), source(&row.source), sroa_verdict(row)])
                .collect(),
        }
    }
}

fn per_block<T>(blocks: &PerBlock<T>, cells: impl Fn(&T) -> Vec<String>) -> Vec<Vec<String>> {
    blocks.iter().map(|(name, entry)| [vec![name.to_owned()], cells(entry)].concat()).collect()
}

/// The word that JSON uses for a variant.
pub fn word(variant: &impl Serialize) -> String {
    serde_json::to_value(variant)
        .ok()
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}

pub fn percent(probability: f64) -> String {
    format!("{}%", short_number(probability * 100.0))
}

fn values(label: &str, names: &[String]) -> String {
    names.iter().fold(format!("{label}:"), |text, name| format!("{text} %{name}"))
}

pub fn on_lines(lead: &str, lines: impl Iterator<Item = u32>, otherwise: &str) -> String {
    let mut lines: Vec<_> = lines.map(|line| line.to_string()).collect();
    lines.dedup();
    match lines.len() {
        0 => otherwise.into(),
        count => format!("{lead} line{} {}", if count == 1 { "" } else { "s" }, lines.join(", ")),
    }
}

fn field_words(field: &Field) -> String {
    match (&field.name, field.offset.zip(field.bytes)) {
        (Some(name), _) => name.clone(),
        (None, Some((offset, bytes))) => format!("{offset}..{}", offset + bytes),
        (None, None) => "all".into(),
    }
}

pub fn accessed_place(access: &MemoryAccess) -> String {
    format!("%{}[{}]", access.object, access.field.as_ref().map_or("?".into(), field_words))
}

pub fn chain(access: &MemoryAccess) -> String {
    let lines = access.chained.iter().copied();
    let known = match access.written {
        Some(Written::Never) => "never written".into(),
        Some(Written::Sometimes) => on_lines("written on", lines, "") + ", or not at all",
        Some(_) => on_lines("written on", lines, "no write here"),
        None => on_lines("read on", lines, "no read here"),
    };
    if access.shared { known + "; other code may use it too" } else { known }
}

pub fn escape_verdict(row: &Escape) -> String {
    row.why.as_ref().map_or("does not escape".into(), |why| format!("escapes: {why}"))
}

pub fn sroa_verdict(row: &SroaCandidate) -> String {
    match &row.why {
        Some(why) => format!("stays whole: {why}"),
        None if row.fields.is_empty() => "can be removed: no data passes through it".into(),
        None => format!(
            "splits into {}",
            row.fields.iter().map(field_words).collect::<Vec<_>>().join(", ")
        ),
    }
}

pub fn lifetime(row: &ValueOwnership) -> String {
    let lead = if row.kind == OwnershipKind::Owned { "consumed on" } else { "scope ends on" };
    let within = if row.within.is_empty() { String::new() } else { values("within", &row.within) };
    let copy = row.removable.map(|_| {
        row.why
            .as_ref()
            .map_or("this copy can be removed".into(), |why| format!("this copy stays: {why}"))
    });
    let parts = [on_lines(lead, row.ends.iter().copied(), ""), within, copy.unwrap_or_default()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ")
}

pub fn cost_figures(cost: &CostEstimate) -> String {
    format!(
        "{}{} x{}",
        word(&cost.kind),
        cost.bytes.map_or(String::new(), |bytes| format!(" {bytes} B")),
        short_number(cost.freq)
    )
}

/// The variable and source line or, without debug information, the value.
pub fn cost_place(cost: &Cost) -> String {
    let is_named = cost.source.as_ref().is_some_and(|source| source.variable.is_some());
    let object = cost.object.iter().filter(|_| !is_named).map(|object| format!("%{object}"));
    object.chain(cost.source.iter().map(Source::to_string)).collect::<Vec<_>>().join(" at ")
}
