//! Facts shown beside the text: code lenses and inlay hints.

use irdb::facts::{CostEstimate, OwnershipKind};
use irdb::{FileId, FunctionId, Position};
use irdb_driver::failure::unless_broken;
use irdb_driver::words::{COST_KINDS, short_number, word};
use lsp_types::{
    CodeLens, CodeLensParams, Command, InlayHint, InlayHintParams, Range,
    TextDocumentPositionParams,
};

use super::context::Context;
use super::json::List;

/// Some editors ask for the hints of a whole file at once.
const MAX_FUNCTIONS_WITH_HINTS: usize = 500;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Hint {
    position: Position,
    label: String,
}

impl Context {
    /// A lens is only a place until it comes into view, so that a large file lowers nothing for it.
    pub fn lenses(&self, params: CodeLensParams) -> irdb::Result<List<CodeLens>> {
        let converter = self.converter(&params.text_document.uri)?;
        let data = serde_json::to_value(&params.text_document).ok();
        let mut lens = CodeLens { range: Range::default(), command: None, data };
        let mut lenses = List::new();
        for function in self.snapshot.functions(converter.file)? {
            lens.range = converter.range(self.snapshot.function_spans(function)?.name)?;
            lenses.push(&lens);
        }
        Ok(lenses)
    }

    pub fn resolve_lens(&self, lens: CodeLens) -> irdb::Result<CodeLens> {
        let data = lens.data.clone().unwrap_or_default();
        let document = serde_json::from_value(data).map_err(|_| irdb::Error::Stale)?;
        let place = TextDocumentPositionParams::new(document, lens.range.start);
        let (converter, position) = self.at(&place)?;
        // If no function is there any more, the text has changed since the lens was made.
        let function =
            self.snapshot.function_at(converter.file, position)?.ok_or(irdb::Error::Cancelled)?;
        let title = match unless_broken(self.snapshot.cost_estimates(function))? {
            None => "has errors".into(),
            Some(costs) if costs.is_empty() => "no allocation, copy or retain".into(),
            Some(costs) => totals(&costs),
        };
        Ok(CodeLens { command: Some(Command::new(title, None, String::new(), None)), ..lens })
    }

    pub fn inlay_hints(&self, params: InlayHintParams) -> irdb::Result<List<InlayHint>> {
        let converter = self.converter(&params.text_document.uri)?;
        let functions = self.functions_within(converter.file, params.range)?;
        let wanted_lines = params.range.start.line..=params.range.end.line;
        let mut inlay_hints = List::new();
        for function in functions.into_iter().take(MAX_FUNCTIONS_WITH_HINTS) {
            self.stop.check()?;
            let mut hints = self.hints_in(function)?;
            hints.retain(|hint| wanted_lines.contains(&(hint.position.line - 1)));
            hints.sort();
            for hint in hints {
                inlay_hints.push(&inlay_hint(converter.place(hint.position)?, hint.label));
            }
        }
        Ok(inlay_hints)
    }

    /// The functions that some lines touch.
    fn functions_within(&self, file: FileId, range: Range) -> irdb::Result<Vec<FunctionId>> {
        let functions = self.snapshot.functions(file)?;
        let count_starting_by = |line: u32| {
            functions.partition_point(|&function| {
                self.snapshot.function_start(function).is_ok_and(|start| start.line - 1 <= line)
            })
        };
        // The last function that starts by the first line may reach into the range.
        let first = count_starting_by(range.start.line).saturating_sub(1);
        let end = count_starting_by(range.end.line).max(first);
        Ok(functions[first..end].to_vec())
    }

    /// How often each block runs, and the ownership of each value that has any.
    fn hints_in(&self, function: FunctionId) -> irdb::Result<Vec<Hint>> {
        let mut hints = Vec::new();
        let Some(blocks) = unless_broken(self.snapshot.blocks(function))? else { return Ok(hints) };
        let frequencies = self.snapshot.frequencies(function)?;
        // The entry block runs once.
        for ((_, span), (_, &runs)) in blocks.iter().zip(frequencies.iter()).skip(1) {
            self.stop.check()?;
            let line_end = Position::new(span.start.line, u32::MAX);
            hints.push(Hint { position: line_end, label: format!("×{}", short_number(runs)) });
        }
        let Some(ownership) = self.snapshot.ownership(function)? else { return Ok(hints) };
        for value in ownership.values {
            self.stop.check()?;
            if !matches!(value.kind, OwnershipKind::None | OwnershipKind::Unknown) {
                hints.push(Hint { position: value.span.end, label: word(&value.kind) });
            }
        }
        Ok(hints)
    }
}

pub fn inlay_hint(position: lsp_types::Position, label: String) -> InlayHint {
    InlayHint {
        position,
        label: label.into(),
        kind: None,
        text_edits: None,
        tooltip: None,
        padding_left: Some(true),
        padding_right: None,
        data: None,
    }
}

/// Such as "2 stack (24 B), 1 retain".
fn totals(costs: &[CostEstimate]) -> String {
    let mut totals = Vec::new();
    for (name, kind) in COST_KINDS {
        let of_kind: Vec<_> = costs.iter().filter(|cost| cost.kind == kind).collect();
        if of_kind.is_empty() {
            continue;
        }
        let count = of_kind.len();
        let known_sizes = of_kind.iter().filter_map(|cost| cost.bytes);
        totals.push(match known_sizes.reduce(u64::saturating_add) {
            Some(bytes) => format!("{count} {name} ({bytes} B)"),
            None => format!("{count} {name}"),
        });
    }
    totals.join(", ")
}
