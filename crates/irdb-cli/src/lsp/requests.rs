//! Which requests are answered, and by what.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{ErrorCode, Request, Response};
use lsp_types::request::{self as method, Request as Method};
use lsp_types::{
    CodeActionKind, CodeActionOptions, CodeLensOptions, DeclarationCapability, OneOf,
    RenameOptions, ServerCapabilities, TextDocumentSyncKind, TextDocumentSyncOptions,
};
use serde_json::Value;

use super::context::Context;
use super::convert::Encoding;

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

/// Why a request gets an error in place of an answer.
struct Refusal {
    code: ErrorCode,
    message: String,
}

impl Refusal {
    fn new(code: ErrorCode, why: impl ToString) -> Self {
        Refusal { code, message: why.to_string() }
    }
}

/// Takes the context, so that its snapshot is gone before the main thread hears of the response.
pub fn respond(context: Context, request: Request) -> Response {
    let Request { id, method, params } = request;
    match catch_unwind(AssertUnwindSafe(|| answer(&context, &method, params))) {
        Ok(Ok(result)) => Response::new_ok(id, result),
        Ok(Err(refusal)) => Response::new_err(id, refusal.code as i32, refusal.message),
        Err(_panic) => {
            let message = "irdb failed on this request; please report it".into();
            Response::new_err(id, ErrorCode::InternalError as i32, message)
        }
    }
}

fn answer(context: &Context, name: &str, params: Value) -> Result<Value, Refusal> {
    macro_rules! dispatch {
        ($($method:ident => $handler:expr,)*) => {
            match name {
                $(method::$method::METHOD => call::<method::$method>(context, params, $handler),)*
                _ => {
                    let why = format!("irdb does not answer {name}");
                    Err(Refusal::new(ErrorCode::MethodNotFound, why))
                }
            }
        };
    }
    dispatch! {
        GotoDefinition => Context::definition,
        GotoDeclaration => Context::source_line,
        References => Context::references,
        DocumentHighlightRequest => Context::highlights,
        PrepareRenameRequest => Context::prepare_rename,
        Rename => Context::rename,
        DocumentSymbolRequest => Context::symbols,
        WorkspaceSymbolRequest => Context::workspace_symbols,
        FoldingRangeRequest => Context::folds,
        CallHierarchyPrepare => Context::prepare_calls,
        CallHierarchyIncomingCalls => Context::callers,
        CallHierarchyOutgoingCalls => Context::callees,
        HoverRequest => Context::hover,
        CodeLensRequest => Context::lenses,
        CodeLensResolve => Context::resolve_lens,
        InlayHintRequest => Context::inlay_hints,
        CodeActionRequest => Context::code_actions,
        CodeActionResolveRequest => Context::resolve_action,
    }
}

fn call<M: Method>(
    context: &Context,
    params: Value,
    handler: impl FnOnce(&Context, M::Params) -> irdb::Result<M::Result>,
) -> Result<Value, Refusal> {
    let params = serde_json::from_value(params)
        .map_err(|error| Refusal::new(ErrorCode::InvalidParams, error))?;
    match handler(context, params) {
        Ok(result) => serde_json::to_value(result)
            .map_err(|error| Refusal::new(ErrorCode::InternalError, error)),
        // Half-typed text is no failure: the diagnostics say what is wrong with it.
        Err(irdb::Error::Broken) => Ok(Value::Null),
        Err(irdb::Error::Cancelled) => {
            Err(Refusal::new(ErrorCode::ContentModified, "the text changed"))
        }
        Err(error) => Err(Refusal::new(ErrorCode::RequestFailed, error)),
    }
}
