//! Which requests are answered, and by what.

use lsp_server::ErrorCode;
use lsp_types::Request as Method;
use serde_json::Value;

use super::context::Context;
use super::guard::catch_panic;
use super::json::{Json, Reply};

pub const TEXT_CHANGED: &str = "the text changed";

/// Why a request gets an error in place of an answer.
pub struct Refusal {
    pub code: ErrorCode,
    pub message: String,
}

impl Refusal {
    pub fn new(code: ErrorCode, why: impl ToString) -> Self {
        Refusal { code, message: why.to_string() }
    }
}

/// Takes the context, so that its snapshot is gone before the main thread hears of the answer.
pub fn answer(context: Context, name: &str, params: Value) -> Result<Json, Refusal> {
    macro_rules! dispatch {
        ($($method:ident => $handler:expr,)*) => {
            match name.into() {
                $(lsp_types::$method::METHOD => {
                    call::<lsp_types::$method, _>(context, params, $handler)
                })*
                _ => {
                    let why = format!("irdb does not answer {name}");
                    Err(Refusal::new(ErrorCode::MethodNotFound, why))
                }
            }
        };
    }
    dispatch! {
        DefinitionRequest => Context::definition,
        DeclarationRequest => Context::source_line,
        ReferencesRequest => Context::references,
        DocumentHighlightRequest => Context::highlights,
        PrepareRenameRequest => Context::prepare_rename,
        RenameRequest => Context::rename,
        DocumentSymbolRequest => Context::symbols,
        WorkspaceSymbolRequest => Context::workspace_symbols,
        FoldingRangeRequest => Context::folds,
        CallHierarchyPrepareRequest => Context::prepare_calls,
        CallHierarchyIncomingCallsRequest => Context::callers,
        CallHierarchyOutgoingCallsRequest => Context::callees,
        HoverRequest => Context::hover,
        CodeLensRequest => Context::lenses,
        CodeLensResolveRequest => Context::resolve_lens,
        InlayHintRequest => Context::inlay_hints,
        CodeActionRequest => Context::code_actions,
        CodeActionResolveRequest => Context::resolve_action,
        ExecuteCommandRequest => Context::command_edit,
    }
}

fn call<M: Method, R: Reply>(
    context: Context,
    params: Value,
    handler: impl FnOnce(&Context, M::Params) -> irdb::Result<R>,
) -> Result<Json, Refusal> {
    let params = serde_json::from_value(params)
        .map_err(|error| Refusal::new(ErrorCode::InvalidParams, error))?;
    let result = catch_panic(|| {
        let reply = handler(&context, params);
        // An edit need not wait while the reply is turned into text.
        drop(context);
        reply.map(Reply::into_json)
    });
    match result {
        Ok(Ok(json)) => Ok(json),
        // Half-typed text is no failure: the diagnostics say what is wrong with it.
        Ok(Err(irdb::Error::Broken)) => Ok(Json::of(&())),
        Ok(Err(irdb::Error::Cancelled)) => {
            Err(Refusal::new(ErrorCode::ContentModified, TEXT_CHANGED))
        }
        Ok(Err(error)) => Err(Refusal::new(ErrorCode::RequestFailed, error)),
        Err(panic) => Err(Refusal::new(ErrorCode::InternalError, panic)),
    }
}

#[cfg(test)]
mod tests {
    use lsp_types::ShutdownRequest;
    use serde_json::{Value, json};

    use super::{Context, ErrorCode, answer, call};
    use crate::client::Client;
    use crate::context::OpenFile;

    const URI: &str = "file:///a.ll";

    fn context() -> Context {
        let mut db = irdb::Database::new();
        let text = "define void @f() {\n  %x = alloca i8\n  call void @f()\n  ret void\n}\n";
        let file = db.add_text(URI, text).unwrap();
        Context {
            snapshot: db.snapshot(),
            stop: Default::default(),
            client: Client::new(&Value::Null),
            files: vec![OpenFile { uri: URI.into(), file, version: 0 }],
        }
    }

    #[test]
    fn a_panic_is_an_error_response() {
        let handler = |_: &Context, ()| -> irdb::Result<()> { panic!("out of order") };
        let refusal = call::<ShutdownRequest, _>(context(), Value::Null, handler).err().unwrap();
        assert_eq!(refusal.code as i32, ErrorCode::InternalError as i32);
        assert_eq!(refusal.message, "irdb failed, which is a bug; please report it: out of order");
    }

    #[test]
    fn every_list_ends_when_it_is_stopped() {
        let at = json!({"line": 0, "character": 13});
        let range = json!({"start": at, "end": at});
        let params = json!({
            "textDocument": {"uri": URI},
            "position": at,
            "range": range,
            "context": {"includeDeclaration": true, "diagnostics": []},
            "item": {"name": "f", "kind": 12, "uri": URI, "range": range, "selectionRange": range},
            "newName": "g",
            "query": "",
        });
        let of_document = "references documentHighlight rename documentSymbol foldingRange codeLens \
                           inlayHint codeAction";
        let methods = of_document.split(' ').map(|name| format!("textDocument/{name}"));
        let others =
            ["workspace/symbol", "callHierarchy/incomingCalls", "callHierarchy/outgoingCalls"];
        for method in methods.chain(others.map(String::from)) {
            assert!(answer(context(), &method, params.clone()).is_ok(), "{method}");
            let stopped = context();
            stopped.stop.raise();
            let code = answer(stopped, &method, params.clone()).err().map(|it| it.code as i32);
            assert_eq!(code, Some(ErrorCode::ContentModified as i32), "{method}");
        }
    }
}
