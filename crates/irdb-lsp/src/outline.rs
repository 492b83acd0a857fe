//! Requests about a file's structure: its functions, and what can be folded.

use irdb::FunctionId;
use irdb_driver::failure::unless_broken;
use lsp_types::{
    BaseSymbolInformation, CallHierarchyItem, DocumentSymbol, DocumentSymbolParams, FoldingRange,
    FoldingRangeParams, Location, SymbolInformation, SymbolKind, Uri, WorkspaceSymbolParams,
};
use serde::Serialize;

use super::context::Context;
use super::json::{Json, List, Reply};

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
            kind: SymbolKind::Function,
            tags: None,
            uri: uri.clone(),
            range: converter.range(spans.whole)?,
            selection_range: converter.range(spans.name)?,
            data: None,
        })
    }

    pub fn symbols(&self, params: DocumentSymbolParams) -> irdb::Result<Json> {
        let uri = &params.text_document.uri;
        if self.client.nests_symbols {
            Ok(self.all_symbols(uri, nested_symbol)?.into_json())
        } else {
            Ok(self.all_symbols(uri, flat_symbol)?.into_json())
        }
    }

    fn all_symbols<T: Serialize>(
        &self,
        uri: &Uri,
        symbol: fn(CallHierarchyItem) -> T,
    ) -> irdb::Result<List<T>> {
        let mut symbols = List::new();
        for function in self.snapshot.functions(self.open_file(uri)?.file)? {
            symbols.push(&symbol(self.item(uri, function)?));
        }
        Ok(symbols)
    }

    pub fn workspace_symbols(
        &self,
        params: WorkspaceSymbolParams,
    ) -> irdb::Result<List<SymbolInformation>> {
        let mut symbols = List::new();
        for open in &self.files {
            let functions = self.snapshot.find_functions(open.file, &params.query)?;
            for function in functions.into_iter().take(MAX_SYMBOLS_PER_FILE) {
                let item = self.item(&open.uri, function)?;
                symbols
                    .push(&flat_symbol(CallHierarchyItem { range: item.selection_range, ..item }));
            }
        }
        Ok(symbols)
    }

    pub fn folds(&self, params: FoldingRangeParams) -> irdb::Result<List<FoldingRange>> {
        let file = self.open_file(&params.text_document.uri)?.file;
        let functions = self.snapshot.functions(file)?;
        let mut folds = List::new();
        for &function in &functions {
            let mut spans = vec![self.snapshot.function_spans(function)?.whole];
            if functions.len() <= MAX_FUNCTIONS_WITH_BLOCKS
                && let Some(blocks) = unless_broken(self.snapshot.blocks(function))?
            {
                spans.extend(blocks.iter().map(|(_, span)| *span));
            }
            for span in spans {
                self.stop.check()?;
                if span.end.line > span.start.line {
                    folds.push(&FoldingRange {
                        start_line: span.start.line - 1,
                        end_line: span.end.line - 1,
                        ..Default::default()
                    });
                }
            }
        }
        Ok(folds)
    }
}

#[expect(deprecated, reason = "the struct has no other way to be built")]
fn nested_symbol(item: CallHierarchyItem) -> DocumentSymbol {
    DocumentSymbol {
        name: item.name,
        detail: item.detail,
        kind: item.kind,
        range: item.range,
        selection_range: item.selection_range,
        tags: None,
        deprecated: None,
        children: None,
    }
}

#[expect(deprecated, reason = "the struct has no other way to be built")]
fn flat_symbol(item: CallHierarchyItem) -> SymbolInformation {
    SymbolInformation {
        base_symbol_information: BaseSymbolInformation::new(item.name, item.kind, None, None),
        location: Location::new(item.uri, item.range),
        deprecated: None,
    }
}
