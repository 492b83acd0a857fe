//! Answers to requests, each from one snapshot.

use std::sync::Arc;

use irdb::{FileId, FunctionId, Reach, Snapshot};
use lsp_server::{ErrorCode, Request};
use lsp_types::request::{self as method, Request as Method};
use lsp_types::*;
use serde_json::Value;

use super::Client;
use super::convert::{Encoding, Reader, source_location};

pub type Answer<T> = irdb::Result<Option<T>>;
type Reply = Result<Value, (ErrorCode, String)>;

pub fn capabilities(encoding: Encoding) -> ServerCapabilities {
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::REFACTOR_REWRITE]),
        resolve_provider: Some(true),
        ..Default::default()
    };
    ServerCapabilities {
        position_encoding: Some(encoding.kind()),
        text_document_sync: Some(
            TextDocumentSyncOptions {
                open_close: Some(true),
                change: Some(TextDocumentSyncKind::INCREMENTAL),
                ..Default::default()
            }
            .into(),
        ),
        definition_provider: Some(OneOf::Left(true)),
        declaration_provider: Some(DeclarationCapability::Simple(true)),
        references_provider: Some(OneOf::Left(true)),
        document_highlight_provider: Some(OneOf::Left(true)),
        rename_provider: Some(OneOf::Right(RenameOptions {
            prepare_provider: Some(true),
            work_done_progress_options: Default::default(),
        })),
        document_symbol_provider: Some(OneOf::Left(true)),
        workspace_symbol_provider: Some(OneOf::Left(true)),
        folding_range_provider: Some(true.into()),
        call_hierarchy_provider: Some(true.into()),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(true) }),
        code_action_provider: Some(actions.into()),
        ..Default::default()
    }
}

pub struct Context {
    pub snapshot: Snapshot,
    pub client: Client,
    /// Each open document, with its version.
    pub files: Arc<[(Uri, FileId, i32)]>,
}

impl Context {
    pub fn answer(&self, Request { method, params, .. }: Request) -> Reply {
        macro_rules! dispatch {
            ($($method:ident => $handler:expr,)*) => {
                match method.as_str() {
                    $(method::$method::METHOD => self.reply::<method::$method>(params, $handler),)*
                    _ => Err((ErrorCode::MethodNotFound, format!("irdb does not answer {method}"))),
                }
            };
        }
        dispatch! {
            GotoDefinition => Self::definition,
            GotoDeclaration => Self::source_line,
            References => Self::references,
            DocumentHighlightRequest => Self::highlights,
            PrepareRenameRequest => Self::prepare_rename,
            Rename => Self::rename,
            DocumentSymbolRequest => Self::symbols,
            WorkspaceSymbolRequest => Self::workspace_symbols,
            FoldingRangeRequest => Self::folds,
            CallHierarchyPrepare => Self::prepare_calls,
            CallHierarchyIncomingCalls => Self::callers,
            CallHierarchyOutgoingCalls => Self::callees,
            HoverRequest => Self::hover,
            CodeLensRequest => Self::lenses,
            CodeLensResolve => Self::resolve_lens,
            InlayHintRequest => Self::inlay_hints,
            CodeActionRequest => Self::code_actions,
            CodeActionResolveRequest => Self::resolve_action,
        }
    }

    fn reply<M: Method>(
        &self,
        params: Value,
        handler: impl FnOnce(&Self, M::Params) -> irdb::Result<M::Result>,
    ) -> Reply {
        let params = serde_json::from_value(params)
            .map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
        match handler(self, params) {
            Ok(result) => serde_json::to_value(result)
                .map_err(|error| (ErrorCode::InternalError, error.to_string())),
            Err(irdb::Error::Broken) => Ok(Value::Null),
            Err(irdb::Error::Cancelled) => {
                Err((ErrorCode::ContentModified, "the text changed".into()))
            }
            Err(error) => Err((ErrorCode::RequestFailed, error.to_string())),
        }
    }

    pub fn reader(&self, uri: &Uri) -> irdb::Result<Reader<'_>> {
        let (_, file, _) =
            self.files.iter().find(|(known, ..)| known == uri).ok_or(irdb::Error::Stale)?;
        Ok(Reader::new(&self.snapshot, *file, self.client.encoding))
    }

    pub fn at(
        &self,
        place: &TextDocumentPositionParams,
    ) -> irdb::Result<(Reader<'_>, irdb::Position)> {
        let reader = self.reader(&place.text_document.uri)?;
        Ok((reader, reader.position(place.position)?))
    }

    pub fn workspace_edit(
        &self,
        uri: &Uri,
        edits: Vec<irdb::TextEdit>,
    ) -> irdb::Result<WorkspaceEdit> {
        Ok(WorkspaceEdit::new([(uri.clone(), self.reader(uri)?.edits(edits)?)].into()))
    }

    fn definition(&self, params: GotoDefinitionParams) -> Answer<GotoDefinitionResponse> {
        let (place, (reader, position)) = (
            &params.text_document_position_params,
            self.at(&params.text_document_position_params)?,
        );
        let span = self.snapshot.definition(reader.file, position)?;
        span.map(|span| {
            Ok(vec![Location::new(place.text_document.uri.clone(), reader.range(span)?)].into())
        })
        .transpose()
    }

    /// The line of the source program, then each call that it was inlined at.
    fn source_line(&self, params: GotoDefinitionParams) -> Answer<GotoDefinitionResponse> {
        let (place, (reader, position)) = (
            &params.text_document_position_params,
            self.at(&params.text_document_position_params)?,
        );
        let Some(function) = self.snapshot.function_at(reader.file, position)? else {
            return Ok(None);
        };
        let frames = |source: irdb::Source| {
            source
                .frame
                .iter()
                .chain(&source.inlined_at)
                .filter_map(|frame| source_location(frame, &place.text_document.uri))
                .collect::<Vec<_>>()
        };
        Ok(self.snapshot.explain(function, position)?.source.map(|source| frames(source).into()))
    }

    fn references(&self, params: ReferenceParams) -> Answer<Vec<Location>> {
        let (place, (reader, position)) =
            (&params.text_document_position, self.at(&params.text_document_position)?);
        let mentions = self.snapshot.references(reader.file, position, Reach::File)?.into_iter();
        let wanted =
            mentions.filter(|mention| params.context.include_declaration || !mention.is_definition);
        wanted
            .map(|mention| {
                Ok(Some(Location::new(
                    place.text_document.uri.clone(),
                    reader.range(mention.span)?,
                )))
            })
            .collect()
    }

    fn highlights(&self, params: DocumentHighlightParams) -> Answer<Vec<DocumentHighlight>> {
        let (reader, position) = self.at(&params.text_document_position_params)?;
        let highlight = |mention: irdb::Mention| {
            let kind = if mention.is_definition {
                DocumentHighlightKind::WRITE
            } else {
                DocumentHighlightKind::READ
            };
            Ok(Some(DocumentHighlight { range: reader.range(mention.span)?, kind: Some(kind) }))
        };
        self.snapshot
            .references(reader.file, position, Reach::Nearby)?
            .into_iter()
            .map(highlight)
            .collect()
    }

    fn prepare_rename(&self, params: TextDocumentPositionParams) -> Answer<PrepareRenameResponse> {
        let (reader, position) = self.at(&params)?;
        self.snapshot
            .name_at(reader.file, position)?
            .map(|name| reader.range(name.span).map(PrepareRenameResponse::Range))
            .transpose()
    }

    fn rename(&self, params: RenameParams) -> Answer<WorkspaceEdit> {
        let (reader, position) = self.at(&params.text_document_position)?;
        self.workspace_edit(
            &params.text_document_position.text_document.uri,
            self.snapshot.rename(reader.file, position, &params.new_name)?,
        )
        .map(Some)
    }

    fn item(&self, uri: &Uri, function: FunctionId) -> irdb::Result<CallHierarchyItem> {
        let (reader, info, spans) = (
            self.reader(uri)?,
            self.snapshot.function_info(function)?,
            self.snapshot.function_spans(function)?,
        );
        Ok(CallHierarchyItem {
            detail: (info.name != info.demangled).then_some(info.name),
            name: if info.demangled.trim().is_empty() {
                "(unnamed)".into()
            } else {
                info.demangled
            },
            kind: SymbolKind::FUNCTION,
            tags: None,
            uri: uri.clone(),
            range: reader.range(spans.whole)?,
            selection_range: reader.range(spans.name)?,
            data: None,
        })
    }

    #[expect(deprecated, reason = "the struct has no other way to be built")]
    fn symbols(
        &self,
        DocumentSymbolParams { text_document, .. }: DocumentSymbolParams,
    ) -> Answer<DocumentSymbolResponse> {
        let symbol = |function| {
            let CallHierarchyItem { name, detail, kind, range, selection_range, .. } =
                self.item(&text_document.uri, function)?;
            Ok(DocumentSymbol {
                name,
                detail,
                kind,
                range,
                selection_range,
                tags: None,
                deprecated: None,
                children: None,
            })
        };
        let functions = self.snapshot.functions(self.reader(&text_document.uri)?.file)?;
        Ok(Some(DocumentSymbolResponse::Nested(
            functions.into_iter().map(symbol).collect::<irdb::Result<_>>()?,
        )))
    }

    fn workspace_symbols(&self, params: WorkspaceSymbolParams) -> Answer<WorkspaceSymbolResponse> {
        const MAX_PER_FILE: usize = 256;
        let mut symbols = Vec::new();
        for (uri, file, _) in self.files.iter() {
            for function in
                self.snapshot.find_functions(*file, &params.query)?.into_iter().take(MAX_PER_FILE)
            {
                let CallHierarchyItem { name, kind, uri, selection_range, .. } =
                    self.item(uri, function)?;
                symbols.push(WorkspaceSymbol {
                    name,
                    kind,
                    location: OneOf::Left(Location::new(uri, selection_range)),
                    tags: None,
                    container_name: None,
                    data: None,
                });
            }
        }
        Ok(Some(WorkspaceSymbolResponse::Nested(symbols)))
    }

    fn folds(&self, params: FoldingRangeParams) -> Answer<Vec<FoldingRange>> {
        /// Folding blocks means lowering every function, which only a small file can afford.
        const MAX_FUNCTIONS_WITH_BLOCKS: usize = 500;
        let (functions, mut spans) =
            (self.snapshot.functions(self.reader(&params.text_document.uri)?.file)?, Vec::new());
        for &function in &functions {
            spans.push(self.snapshot.function_spans(function)?.whole);
            match (functions.len() <= MAX_FUNCTIONS_WITH_BLOCKS)
                .then(|| self.snapshot.blocks(function))
            {
                None | Some(Err(irdb::Error::Broken)) => {}
                Some(blocks) => spans.extend(blocks?.iter().map(|(_, span)| *span)),
            }
        }
        let fold = |span: &irdb::Span| FoldingRange {
            start_line: span.start.line - 1,
            end_line: span.end.line - 1,
            ..Default::default()
        };
        Ok(Some(spans.iter().filter(|span| span.end.line > span.start.line).map(fold).collect()))
    }

    fn prepare_calls(&self, params: CallHierarchyPrepareParams) -> Answer<Vec<CallHierarchyItem>> {
        let (place, (reader, position)) = (
            &params.text_document_position_params,
            self.at(&params.text_document_position_params)?,
        );
        let named = self
            .snapshot
            .name_at(reader.file, position)?
            .filter(|name| name.kind == irdb::NameKind::Function);
        let definition =
            named.map(|_| self.snapshot.definition(reader.file, position)).transpose()?.flatten();
        let function = self
            .snapshot
            .function_at(reader.file, definition.map_or(position, |span| span.start))?;
        function
            .map(|function| Ok(vec![self.item(&place.text_document.uri, function)?]))
            .transpose()
    }

    /// One entry for each function, with all of its places.
    fn grouped(
        &self,
        uri: &Uri,
        mut calls: Vec<(irdb::Span, FunctionId)>,
    ) -> irdb::Result<Vec<(CallHierarchyItem, Vec<Range>)>> {
        let reader = self.reader(uri)?;
        calls.sort_by_key(|&(span, function)| (function, span));
        let mut groups: Vec<_> = calls.chunk_by(|a, b| a.1 == b.1).collect();
        groups.sort_by_key(|group| group[0].0);
        groups
            .into_iter()
            .map(|group| {
                Ok((
                    self.item(uri, group[0].1)?,
                    group.iter().map(|call| reader.range(call.0)).collect::<irdb::Result<_>>()?,
                ))
            })
            .collect()
    }

    fn callers(
        &self,
        CallHierarchyIncomingCallsParams { item, .. }: CallHierarchyIncomingCallsParams,
    ) -> Answer<Vec<CallHierarchyIncomingCall>> {
        let (reader, mut calls) = (self.reader(&item.uri)?, Vec::new());
        for mention in self.snapshot.references(
            reader.file,
            reader.position(item.selection_range.start)?,
            Reach::File,
        )? {
            calls.extend(
                self.snapshot
                    .function_at(reader.file, mention.span.start)?
                    .filter(|_| !mention.is_definition)
                    .map(|caller| (mention.span, caller)),
            );
        }
        Ok(Some(
            self.grouped(&item.uri, calls)?
                .into_iter()
                .map(|(from, from_ranges)| CallHierarchyIncomingCall { from, from_ranges })
                .collect(),
        ))
    }

    fn callees(
        &self,
        CallHierarchyOutgoingCallsParams { item, .. }: CallHierarchyOutgoingCallsParams,
    ) -> Answer<Vec<CallHierarchyOutgoingCall>> {
        let reader = self.reader(&item.uri)?;
        let Some(function) =
            self.snapshot.function_at(reader.file, reader.position(item.selection_range.start)?)?
        else {
            return Ok(None);
        };
        Ok(Some(
            self.grouped(&item.uri, self.snapshot.callees(function)?)?
                .into_iter()
                .map(|(to, from_ranges)| CallHierarchyOutgoingCall { to, from_ranges })
                .collect(),
        ))
    }
}
