//! Graphs for Graphviz. A block's node is `b` and its place in the text, since names can hold anything.

use std::collections::{HashMap, HashSet};

use irdb::facts::PerBlock;
use irdb::render::{SourceTexts, plain};
use irdb::{Block, FileId, Frame, Function, FunctionId, InstructionKind, Snapshot};
use irdb_driver::words::{percent, short_number};

use super::edges::Exit;

const STYLE: &str = concat!(
    r#"labelloc=t; fontname="sans-serif"; "#,
    r#"node [shape=box, fontname="monospace", fontsize=10]; "#,
    r#"edge [fontname="sans-serif", fontsize=9]"#,
);

/// Each block's parent in a tree.
type Parents = PerBlock<Option<String>>;

/// A way to draw a function.
#[derive(Clone, Copy)]
pub enum Graph {
    /// A tree of the blocks.
    Tree(fn(&Snapshot, FunctionId) -> irdb::Result<Parents>),
    /// The CFG, with hotter blocks darker and the edges that close loops in bold.
    Flow,
    /// The same, with an excerpt of each block.
    FlowWithCode,
}

impl Graph {
    pub fn draw(
        self,
        snapshot: &Snapshot,
        sources: &SourceTexts,
        function: FunctionId,
        title: &str,
    ) -> irdb::Result<String> {
        let statements = match self {
            Graph::Tree(parents) => tree(&parents(snapshot, function)?),
            Graph::Flow | Graph::FlowWithCode => self.flow(snapshot, sources, function)?,
        };
        let mut text = format!("digraph {{\n  label=\"{}\"; {STYLE};\n", label(title));
        for statement in statements {
            text.extend(["  ", &statement, ";\n"]);
        }
        text += "}\n";
        Ok(text)
    }

    fn flow(
        self,
        snapshot: &Snapshot,
        sources: &SourceTexts,
        function: FunctionId,
    ) -> irdb::Result<Vec<String>> {
        let cfg = snapshot.cfg(function)?;
        let spans: Vec<_> = snapshot.blocks(function)?.iter().map(|(_, &span)| span).collect();
        let runs: Vec<_> = snapshot.frequencies(function)?.iter().map(|(_, &runs)| runs).collect();
        let branches = snapshot.branch_probabilities(function)?;
        let branches: HashMap<_, _> = branches.iter().collect();
        let numbers = numbering(&cfg);
        let exits = snapshot.inspect(function, |it| Vec::from_iter(it.blocks().map(Exit::of)))?;
        let places = snapshot.inspect(function, |it| Vec::from_iter(it.blocks().map(places_of)))?;
        let hottest = runs.iter().copied().fold(1.0, f64::max);

        let depth_by_header: HashMap<_, _> = snapshot.inspect(function, |function| {
            function.loops().map(|found| (found.header, found.depth)).collect()
        })?;
        let back_edges = snapshot.inspect(function, back_edges)?;

        let mut statements = Vec::new();
        for (nth, (name, successors)) in cfg.iter().enumerate() {
            let mut lines = vec![heading(name, runs[nth], depth_by_header.get(name).copied())];
            lines.extend(source_lines(snapshot, sources, function.file(), &places[nth])?);
            if matches!(self, Graph::FlowWithCode) {
                let code = snapshot.text(function.file(), spans[nth].start..spans[nth].end)?;
                lines.extend(excerpt(&code));
            }
            statements.push(shaded_node(nth, &lines, runs[nth], hottest));

            let conditions = exits[nth].conditions(snapshot, function)?;
            for (edge, to) in successors.iter().enumerate() {
                let odds = match branches.get(name) {
                    Some(branch) => percent(branch.edges[edge].probability),
                    None => String::new(),
                };
                let when = conditions.get(edge).map_or(String::new(), |when| label(when) + " ");
                let width = if back_edges.contains(&(nth, edge)) { 2 } else { 1 };
                let to = numbers[to.as_str()];
                statements
                    .push(format!("b{nth} -> b{to} [label=\" {when}{odds}\", penwidth={width}]"));
            }
        }
        Ok(statements)
    }
}

/// The edges that close loops, each as its block's place in the text and its own among the successors.
fn back_edges(function: Function<'_>) -> HashSet<(usize, usize)> {
    let mut edges = HashSet::new();
    for (nth, block) in function.blocks().enumerate() {
        for (edge, to) in block.successors().enumerate() {
            if to.dominates(block) {
                edges.insert((nth, edge));
            }
        }
    }
    edges
}

/// Text as the inside of a quoted label, where a backslash or an ampersand would start an escape.
fn label(text: &str) -> String {
    plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

fn numbering<T>(blocks: &PerBlock<T>) -> HashMap<&str, usize> {
    blocks.iter().enumerate().map(|(nth, (name, _))| (name, nth)).collect()
}

fn tree(parents: &Parents) -> Vec<String> {
    let numbers = numbering(parents);
    let mut statements = Vec::new();
    for (nth, (name, parent)) in parents.iter().enumerate() {
        statements.push(format!("b{nth} [label=\"{}\"]", label(name)));
        if let Some(parent) = parent {
            statements.push(format!("b{} -> b{nth}", numbers[parent.as_str()]));
        }
    }
    statements
}

fn heading(block: &str, runs: f64, loop_depth: Option<u32>) -> String {
    let runs = short_number(runs);
    match loop_depth {
        Some(depth) => format!("{block}  ({runs}x, loop of depth {depth})"),
        None => format!("{block}  ({runs}x)"),
    }
}

fn shaded_node(nth: usize, lines: &[String], runs: f64, hottest: f64) -> String {
    // `\l` ends a line and aligns it to the left.
    let text: String = lines.iter().map(|line| label(line) + "\\l").collect();
    // The scale goes to at least 4 runs, so that a function without loops stays pale.
    let saturation = 0.45 * runs.ln_1p() / hottest.max(4.0).ln_1p();
    format!("b{nth} [label=\"{text}\", style=filled, fillcolor=\"0.07 {saturation:.2} 1\"]")
}

/// The source lines that a block's code comes from, each once.
fn places_of(block: Block<'_>) -> Vec<Frame> {
    let mut seen = HashSet::new();
    let mut places = Vec::new();
    for instruction in block.instructions().filter(|it| it.kind() != InstructionKind::Annotation) {
        if let Some(frame) = instruction.source().and_then(|source| source.frame)
            && frame.line > 0
            && seen.insert((frame.path(), frame.line))
        {
            places.push(frame);
        }
    }
    places
}

/// The first few places, each with its text if that is at hand.
fn source_lines(
    snapshot: &Snapshot,
    sources: &SourceTexts,
    file: FileId,
    places: &[Frame],
) -> irdb::Result<Vec<String>> {
    const MAX_PLACES: usize = 6;
    let mut lines = Vec::new();
    for place in places.iter().take(MAX_PLACES) {
        let name = place.file.rsplit(['/', '\\']).next().unwrap_or_default();
        let mut line = format!("{name}:{}", place.line);
        if let Some(text) = sources.line(snapshot, file, place)? {
            line += &indented_and_cut(&text.trim().replace('\t', " "));
        }
        lines.push(line);
    }
    if places.len() > MAX_PLACES {
        lines.push(format!("… {} more", places.len() - MAX_PLACES));
    }
    Ok(lines)
}

/// A block's first and last instructions, cut to a size that a drawing can hold.
fn excerpt(block: &str) -> Vec<String> {
    const MAX_LINES: usize = 12;
    let after_label = block.lines().map(str::trim).skip_while(|line| is_label(line));
    let mut lines: Vec<_> = after_label.filter(|line| is_code(line)).map(shortened).collect();
    if lines.len() > MAX_LINES {
        let hidden = MAX_LINES / 2..lines.len() - MAX_LINES / 2 + 1;
        let note = format!("  … {} more", hidden.len());
        lines.splice(hidden, [note]);
    }
    lines
}

fn is_label(line: &str) -> bool {
    let comment = line.find([';', '/']).unwrap_or(line.len());
    line[..comment].trim_end().ends_with(':')
}

fn is_code(line: &str) -> bool {
    let is_remark = ["#dbg_", ";", "//"].iter().any(|mark| line.starts_with(mark));
    !line.is_empty() && !is_remark
}

/// An instruction without its metadata, debug location and comment.
fn shortened(line: &str) -> String {
    let mut code = line;
    for tail in [", !", ", loc ", " // "] {
        if let Some((before, _)) = code.split_once(tail) {
            code = before;
        }
    }
    indented_and_cut(code.trim_end())
}

fn indented_and_cut(code: &str) -> String {
    const MAX_WIDTH: usize = 64;
    match code.char_indices().nth(MAX_WIDTH) {
        Some((end, _)) => format!("  {}…", &code[..end]),
        None => format!("  {code}"),
    }
}
