//! What the server offers, and on which documents.
//!
//! Capabilities in the answer to `initialize` hold for every document. On source files they would
//! compete with clangd's or rust-analyzer's. So, where source files are served and the client allows
//! it, each feature for IR is registered afterwards, for IR alone.

use lsp_types::Registration;
use serde_json::{Value, json};

use super::actions::REWRITE;
use super::client::{ActionForm, Client, is_set};
use super::source::GO_TO_IR;

const SOURCE_LANGUAGES: [&str; 7] =
    ["c", "cpp", "cuda-cpp", "objective-c", "objective-cpp", "rust", "swift"];

/// A feature that only IR has.
struct Feature {
    /// Its name among the server's capabilities, and among the client's.
    provider: &'static str,
    client_name: &'static str,
    /// The request that it is registered under, after `textDocument/`.
    method: &'static str,
    options: Option<Value>,
}

fn ir_features(params: &Value, client: Client) -> Vec<Feature> {
    let feature =
        |provider, name, options| Feature { provider, client_name: name, method: name, options };
    let actions =
        json!({"codeActionKinds": ["refactor.rewrite", "quickfix"], "resolveProvider": true});
    let actions = (client.actions != ActionForm::Command).then_some(actions);
    let prepares = is_set(params, "/capabilities/textDocument/rename/prepareSupport");
    vec![
        feature("definitionProvider", "definition", None),
        feature("declarationProvider", "declaration", None),
        feature("referencesProvider", "references", None),
        feature("documentHighlightProvider", "documentHighlight", None),
        feature("renameProvider", "rename", prepares.then(|| json!({"prepareProvider": true}))),
        feature("documentSymbolProvider", "documentSymbol", None),
        feature("foldingRangeProvider", "foldingRange", None),
        feature("codeLensProvider", "codeLens", Some(json!({"resolveProvider": true}))),
        feature("codeActionProvider", "codeAction", actions),
        Feature {
            method: "prepareCallHierarchy",
            ..feature("callHierarchyProvider", "callHierarchy", None)
        },
    ]
}

/// Other schemes are for such texts as Git's old version of a file.
fn ir_selector(languages: &[irdb::Language]) -> Value {
    let extensions: Vec<_> = languages.iter().map(|language| language.extension()).collect();
    let pattern = format!("**/*.{{{}}}", extensions.join(","));
    let mut filters = vec![json!({"scheme": "file", "pattern": pattern})];
    for scheme in ["file", "untitled"] {
        filters.extend(languages.iter().map(|it| json!({"scheme": scheme, "language": it.name()})));
    }
    filters.into()
}

pub struct Offer {
    pub capabilities: Value,
    /// To send once the client is initialized.
    pub registrations: Vec<Registration>,
}

/// `params` are those of `initialize`.
pub fn offer(
    params: &Value,
    client: Client,
    serves_sources: bool,
    languages: &[irdb::Language],
) -> Offer {
    let mut capabilities = json!({
        "positionEncoding": client.encoding.kind(),
        "textDocumentSync": {"openClose": true, "change": lsp_types::TextDocumentSyncKind::Incremental},
        "workspaceSymbolProvider": true,
        "hoverProvider": true,
        "inlayHintProvider": true,
    });
    let mut commands = Vec::new();
    if serves_sources {
        capabilities["textDocumentSync"]["save"] = true.into();
        capabilities["inlayHintProvider"] = json!({"resolveProvider": true});
        commands.push(GO_TO_IR);
    }
    if client.actions == ActionForm::Command {
        commands.push(REWRITE);
    }
    if !commands.is_empty() {
        capabilities["executeCommandProvider"] = json!({"commands": commands});
    }
    let mut registrations = Vec::new();
    for Feature { provider, client_name, method, options } in ir_features(params, client) {
        let is_dynamic = format!("/capabilities/textDocument/{client_name}/dynamicRegistration");
        if !serves_sources || !is_set(params, &is_dynamic) {
            capabilities[provider] = options.unwrap_or(true.into());
            continue;
        }
        let mut options = options.unwrap_or(json!({}));
        options["documentSelector"] = ir_selector(languages);
        // Findings on source files have a quick fix.
        if method == "codeAction"
            && let Some(selector) = options["documentSelector"].as_array_mut()
        {
            selector.extend(SOURCE_LANGUAGES.map(|it| json!({"scheme": "file", "language": it})));
        }
        registrations.push(Registration {
            id: provider.into(),
            method: format!("textDocument/{method}"),
            register_options: Some(options),
        });
    }
    Offer { capabilities, registrations }
}
