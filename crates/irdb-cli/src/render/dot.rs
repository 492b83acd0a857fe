//! Graphs for Graphviz.

use std::collections::{HashMap, HashSet};

use irdb::facts::PerBlock;
use irdb::{FunctionId, FunctionInfo, Snapshot};

use super::facts::percent;
use super::{plain, short_number};
use crate::args::Fact;
use crate::run::Failure;

pub const FACTS: [Fact; 6] =
    [Fact::Cfg, Fact::Dom, Fact::Postdom, Fact::Loops, Fact::BranchProb, Fact::Freq];

/// Text as the inside of a quoted label, where a backslash or an ampersand would start an escape.
fn label(text: &str) -> String {
    plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

pub fn draw(
    snapshot: &Snapshot,
    function: FunctionId,
    info: &FunctionInfo,
    fact: Fact,
) -> Result<String, Failure> {
    let statements = match fact {
        Fact::Dom => tree(&snapshot.dominators(function)?),
        Fact::Postdom => tree(&snapshot.post_dominators(function)?),
        _ => flow(snapshot, function, fact)?,
    };
    let title = label(&format!("{}: {}", fact.name(), info.demangled));
    let style = r#"labelloc=t; fontname="sans-serif"; node [shape=box, fontname="monospace", fontsize=10]; edge [fontname="sans-serif", fontsize=9]"#;
    Ok(format!(
        "digraph {{\n  label=\"{title}\"; {style};\n{}}}\n",
        statements.iter().map(|line| format!("  {line};\n")).collect::<String>()
    ))
}

fn numbering<T>(blocks: &PerBlock<T>) -> HashMap<&str, usize> {
    blocks.iter().enumerate().map(|(nth, (name, _))| (name, nth)).collect()
}

fn tree(parents: &PerBlock<Option<String>>) -> Vec<String> {
    let number = numbering(parents);
    let mut statements = Vec::new();
    for (nth, (name, parent)) in parents.iter().enumerate() {
        statements.push(format!("b{nth} [label=\"{}\"]", label(name)));
        statements
            .extend(parent.iter().map(|parent| format!("b{} -> b{nth}", number[parent.as_str()])));
    }
    statements
}

/// The CFG, with hotter blocks darker and the edges that close loops in bold. Only `cfg` shows the code.
fn flow(snapshot: &Snapshot, function: FunctionId, fact: Fact) -> Result<Vec<String>, Failure> {
    let (cfg, spans, frequencies) =
        (snapshot.cfg(function)?, snapshot.blocks(function)?, snapshot.frequencies(function)?);
    let (branches, loops) = (snapshot.branch_probabilities(function)?, snapshot.loops(function)?);
    let (number, branches): (_, HashMap<_, _>) = (numbering(&cfg), branches.iter().collect());
    let in_loop: HashSet<(&str, &str)> = loops
        .iter()
        .flat_map(|found| found.blocks.iter().map(|block| (&**block, &*found.header)))
        .collect();
    let depths: HashMap<_, _> = loops.iter().map(|found| (&*found.header, found.depth)).collect();
    let hottest = frequencies.iter().map(|(_, &runs)| runs).fold(1.0, f64::max);
    let mut statements = Vec::new();
    for (nth, (((name, successors), (_, span)), (_, &runs))) in
        cfg.iter().zip(spans.iter()).zip(frequencies.iter()).enumerate()
    {
        let heads =
            depths.get(name).map_or(String::new(), |depth| format!(", loop of depth {depth}"));
        let mut lines = vec![format!("{name}  ({}x{heads})", short_number(runs))];
        if fact == Fact::Cfg {
            lines.extend(excerpt(&snapshot.text(function.file(), span.start..span.end)?));
        }
        let text: String = lines.iter().map(|line| label(line) + "\\l").collect();
        let saturation = 0.45 * runs.ln_1p() / hottest.max(4.0).ln_1p();
        statements.push(format!(
            "b{nth} [label=\"{text}\", style=filled, fillcolor=\"0.07 {saturation:.2} 1\"]"
        ));
        for (edge, to) in successors.iter().enumerate() {
            let odds = branches
                .get(name)
                .map_or(String::new(), |branch| percent(branch.edges[edge].probability));
            let width = if in_loop.contains(&(name, to)) { 2 } else { 1 };
            statements.push(format!(
                "b{nth} -> b{} [label=\" {odds}\", penwidth={width}]",
                number[to.as_str()]
            ));
        }
    }
    Ok(statements)
}

/// A block's first and last instructions, cut to a width that a drawing can hold.
fn excerpt(block: &str) -> Vec<String> {
    const MAX_LINES: usize = 12;
    const MAX_WIDTH: usize = 64;
    let is_code = |line: &&str| {
        !line.is_empty() && !["#dbg_", ";", "//"].iter().any(|mark| line.starts_with(mark))
    };
    let is_label = |line: &&str| {
        line.split([';', '/']).next().is_some_and(|code| code.trim_end().ends_with(':'))
    };
    let shorten = |line: &str| {
        let code = [", !", ", loc ", " // "]
            .iter()
            .fold(line, |code, tail| code.split(tail).next().unwrap_or(code))
            .trim_end();
        format!(
            "  {}{}",
            code.chars().take(MAX_WIDTH).collect::<String>(),
            if code.chars().count() > MAX_WIDTH { "…" } else { "" }
        )
    };
    let mut lines: Vec<_> =
        block.lines().map(str::trim).skip_while(is_label).filter(is_code).map(shorten).collect();
    if lines.len() > MAX_LINES {
        let hidden = MAX_LINES / 2..lines.len() - MAX_LINES / 2 + 1;
        lines.splice(hidden.clone(), [format!("  … {} more", hidden.len())]);
    }
    lines
}
