//! Requests about a file's structure: its functions, and what can be folded.

use irdb::FunctionId;
use lsp_types::{
    CallHierarchyItem, DocumentSymbol, DocumentSymbolParams, DocumentSymbolResponse, FoldingRange,
    FoldingRangeParams, Location, OneOf, SymbolKind, Uri, WorkspaceSymbol, WorkspaceSymbolParams,
    WorkspaceSymbolResponse,
};

use super::context::{Answer, Context};
use crate::failure::unless_broken;

const MAX_SYMBOLS_PER_FILE: usize = 256;

/// Folding blocks means lowering every function, which only a small file can afford.
const MAX_FUNCTIONS_WITH_BLOCKS: usize = 500;

impl Context {
    /// A function's names and places, from which the other kinds of symbol are made too.
    pub fn item(&self, uri: &Uri, function: FunctionId) -> irdb::Result<CallHierarchyItem> {
        let converter = self.converter(uri)?;
        let info = self.snapshot.function_info(function)?;
        let spans = self.snapshot.function_spans(function)?;
        let detail = if info.name == info.demangled { None } else { Some(info.name) };
        // The protocol forbids a blank name.
        let is_blank = info.demangled.trim().is_empty();
        Ok(CallHierarchyItem {
            name: if is_blank { "(unnamed)".into() } else { info.demangled },
            detail,
            kind: SymbolKind::FUNCTION,
            tags: None,
            uri: uri.clone(),
            range: converter.range(spans.whole)?,
            selection_range: converter.range(spans.name)?,
            data: None,
        })
    }

    #[expect(deprecated, reason = "the struct has no other way to be built")]
    pub fn symbols(&self, params: DocumentSymbolParams) -> Answer<DocumentSymbolResponse> {
        let uri = &params.text_document.uri;
        let mut symbols = Vec::new();
        for function in self.snapshot.functions(self.converter(uri)?.file)? {
            let item = self.item(uri, function)?;
            symbols.push(DocumentSymbol {
                name: item.name,
                detail: item.detail,
                kind: item.kind,
                range: item.range,
                selection_range: item.selection_range,
                tags: None,
                deprecated: None,
                children: None,
            });
        }
        Ok(Some(DocumentSymbolResponse::Nested(symbols)))
    }

    pub fn workspace_symbols(
        &self,
        params: WorkspaceSymbolParams,
    ) -> Answer<WorkspaceSymbolResponse> {
        let mut symbols = Vec::new();
        for open in &self.files {
            let functions = self.snapshot.find_functions(open.file, &params.query)?;
            for function in functions.into_iter().take(MAX_SYMBOLS_PER_FILE) {
                let item = self.item(&open.uri, function)?;
                symbols.push(WorkspaceSymbol {
                    name: item.name,
                    kind: item.kind,
                    location: OneOf::Left(Location::new(item.uri, item.selection_range)),
                    tags: None,
                    container_name: None,
                    data: None,
                });
            }
        }
        Ok(Some(WorkspaceSymbolResponse::Nested(symbols)))
    }

    pub fn folds(&self, params: FoldingRangeParams) -> Answer<Vec<FoldingRange>> {
        let file = self.converter(&params.text_document.uri)?.file;
        let functions = self.snapshot.functions(file)?;
        let mut spans = Vec::new();
        for &function in &functions {
            spans.push(self.snapshot.function_spans(function)?.whole);
            if functions.len() <= MAX_FUNCTIONS_WITH_BLOCKS
                && let Some(blocks) = unless_broken(self.snapshot.blocks(function))?
            {
                spans.extend(blocks.iter().map(|(_, span)| *span));
            }
        }
        let mut folds = Vec::new();
        for span in spans {
            if span.end.line > span.start.line {
                folds.push(FoldingRange {
                    start_line: span.start.line - 1,
                    end_line: span.end.line - 1,
                    ..Default::default()
                });
            }
        }
        Ok(Some(folds))
    }
}
