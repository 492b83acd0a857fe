//! Facts shown in place: hover, inlay hints and code lenses.

use irdb::facts::OwnershipKind;
use irdb::{Explanation, FunctionId, NameKind};
use lsp_types::*;

use super::convert::Reader;
use super::requests::{Answer, Context};
use crate::args::COST_KINDS;
use crate::render::facts::{
    accessed_place, chain, cost_figures, escape_verdict, lifetime, sroa_verdict, word,
};
use crate::render::{plain, short_number};

/// Text as Markdown that shows as it is, since names from the input can hold anything.
fn literal(text: &str) -> String {
    plain(text)
        .chars()
        .flat_map(|c| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]))
        .collect()
}

fn facts(explanation: &Explanation) -> Vec<(&'static str, String)> {
    let Explanation { block, accesses, escape, sroa, ownership, costs, source, .. } = explanation;
    let mut lines: Vec<_> = accesses
        .iter()
        .map(|access| {
            (
                "Memory",
                format!("{} of {}: {}", word(&access.kind), accessed_place(access), chain(access)),
            )
        })
        .collect();
    lines.extend(
        escape.iter().map(|row| ("Escape", format!("%{} {}", row.value, escape_verdict(row)))),
    );
    lines.extend(sroa.iter().map(|row| ("SROA", format!("%{} {}", row.value, sroa_verdict(row)))));
    lines.extend(ownership.iter().map(|row| {
        (
            "Ownership",
            format!("%{} is {}; {}", row.value, word(&row.kind), lifetime(row))
                .trim_end_matches("; ")
                .to_owned(),
        )
    }));
    lines.extend(
        costs
            .iter()
            .map(|cost| ("Cost", format!("{}: {}", cost_figures(&cost.estimate), cost.why))),
    );
    lines.extend(block.iter().map(|(name, runs)| {
        ("Block", format!("{name} runs {} times per call", short_number(*runs)))
    }));
    lines.extend(source.iter().map(|source| ("Source", source.to_string())));
    lines
}

impl Context {
    pub fn hover(&self, params: HoverParams) -> Answer<Hover> {
        const MAX_DEFINITION: usize = 400;
        let (reader, position) = self.at(&params.text_document_position_params)?;
        let (name, mut lines) = (self.snapshot.name_at(reader.file, position)?, Vec::new());
        if name.is_some_and(|name| !matches!(name.kind, NameKind::Value | NameKind::Block))
            && let Some(definition) = self.snapshot.definition(reader.file, position)?
        {
            let function = self
                .snapshot
                .function_at(reader.file, definition.start)?
                .map(|function| self.snapshot.function_info(function))
                .transpose()?;
            lines.extend(
                function
                    .filter(|info| info.demangled != info.name)
                    .map(|info| ("Function", info.demangled)),
            );
            lines.push((
                "Defined as",
                self.snapshot
                    .line(reader.file, definition.start.line)?
                    .chars()
                    .take(MAX_DEFINITION)
                    .collect(),
            ));
        }
        match self
            .snapshot
            .function_at(reader.file, position)?
            .map(|function| self.snapshot.explain(function, position))
        {
            None | Some(Err(irdb::Error::Broken)) => {}
            Some(explanation) => lines.extend(facts(&explanation?)),
        }
        let value = lines
            .iter()
            .map(|(label, text)| format!("**{label}:** {}", literal(text)))
            .collect::<Vec<_>>()
            .join("\n\n");
        let range = name.map(|name| reader.range(name.span)).transpose()?;
        Ok((!lines.is_empty()).then_some(Hover {
            contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
            range,
        }))
    }

    /// The functions that some lines touch.
    pub fn functions_within(
        &self,
        reader: Reader<'_>,
        range: Range,
    ) -> irdb::Result<Vec<FunctionId>> {
        let mut functions = self.snapshot.functions(reader.file)?;
        let starting_by = |line: u32| {
            functions.partition_point(|&function| {
                self.snapshot.function_start(function).is_ok_and(|start| start.line - 1 <= line)
            })
        };
        let within = starting_by(range.start.line).saturating_sub(1)..starting_by(range.end.line);
        Ok(functions.drain(within.start..within.end.max(within.start)).collect())
    }

    /// A lens is only a place until it comes into view, so that a large file lowers nothing for it.
    pub fn lenses(
        &self,
        CodeLensParams { text_document, .. }: CodeLensParams,
    ) -> Answer<Vec<CodeLens>> {
        let reader = self.reader(&text_document.uri)?;
        let lens = |function| {
            let range = reader.range(self.snapshot.function_spans(function)?.name)?;
            Ok(Some(CodeLens {
                range,
                command: None,
                data: serde_json::to_value(&text_document).ok(),
            }))
        };
        self.snapshot.functions(reader.file)?.into_iter().map(lens).collect()
    }

    pub fn resolve_lens(&self, lens: CodeLens) -> irdb::Result<CodeLens> {
        let document = lens
            .data
            .clone()
            .and_then(|data| serde_json::from_value(data).ok())
            .ok_or(irdb::Error::Stale)?;
        let (reader, position) =
            self.at(&TextDocumentPositionParams::new(document, lens.range.start))?;
        let title = match self.snapshot.cost_estimates(
            self.snapshot.function_at(reader.file, position)?.ok_or(irdb::Error::Cancelled)?,
        ) {
            Err(irdb::Error::Broken) => "has errors".into(),
            Ok(costs) if costs.is_empty() => "no allocation, copy or retain".into(),
            costs => {
                let costs = costs?;
                let totals = COST_KINDS.into_iter().filter_map(|(name, kind)| {
                    let same = costs.iter().filter(|cost| cost.kind == kind);
                    let bytes = same
                        .clone()
                        .filter_map(|cost| cost.bytes)
                        .reduce(u64::saturating_add)
                        .map_or(String::new(), |bytes| format!(" ({bytes} B)"));
                    Some(same.count())
                        .filter(|&count| count > 0)
                        .map(|count| format!("{count} {name}{bytes}"))
                });
                totals.collect::<Vec<_>>().join(", ")
            }
        };
        Ok(CodeLens { command: Some(Command::new(title, String::new(), None)), ..lens })
    }

    pub fn inlay_hints(&self, params: InlayHintParams) -> Answer<Vec<InlayHint>> {
        /// Some editors ask about a whole file at once.
        const MAX_FUNCTIONS: usize = 500;
        let (reader, mut hints) = (self.reader(&params.text_document.uri)?, Vec::new());
        for function in self.functions_within(reader, params.range)?.into_iter().take(MAX_FUNCTIONS)
        {
            let blocks = match self.snapshot.blocks(function) {
                Err(irdb::Error::Broken) => continue,
                blocks => blocks?,
            };
            let frequencies = self.snapshot.frequencies(function)?;
            let line_end = |span: &irdb::Span| irdb::Position::new(span.start.line, u32::MAX);
            hints.extend(blocks.iter().zip(frequencies.iter()).skip(1).map(
                |((_, span), (_, &runs))| (line_end(span), format!("×{}", short_number(runs))),
            ));
            let values = self.snapshot.ownership(function)?.into_iter().flat_map(|all| all.values);
            hints.extend(
                values
                    .filter(|row| !matches!(row.kind, OwnershipKind::None | OwnershipKind::Unknown))
                    .map(|row| (row.span.end, word(&row.kind))),
            );
        }
        hints.sort();
        let hint = |(position, label): (irdb::Position, String)| {
            let (position, label) = (reader.place(position)?, label.into());
            Ok(Some(InlayHint {
                position,
                label,
                kind: None,
                text_edits: None,
                tooltip: None,
                padding_left: Some(true),
                padding_right: None,
                data: None,
            }))
        };
        hints
            .into_iter()
            .filter(|(position, _)| {
                (params.range.start.line..=params.range.end.line).contains(&(position.line - 1))
            })
            .map(hint)
            .collect()
    }
}
