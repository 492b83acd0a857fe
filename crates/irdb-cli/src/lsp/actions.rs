//! Code actions: each pass, on the instruction under the cursor or on its whole function.

use irdb::{Pass, RewriteOptions};
use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse, TextDocumentPositionParams,
    Uri,
};
use serde::{Deserialize, Serialize};

use super::context::{Answer, Context};

/// What an action needs to work out its edit later.
#[derive(Serialize, Deserialize)]
struct Recipe {
    place: TextDocumentPositionParams,
    version: i32,
    pass: String,
    is_whole_function: bool,
}

fn title(pass: Pass, is_whole_function: bool) -> String {
    let single = match pass {
        Pass::Sroa => "Split this object into SSA values",
        Pass::Dse => "Remove what is stored here and never read",
        Pass::JoinLifetimes => "Hand ownership over instead of this copy",
        Pass::DropCopies => "Use the original instead of this copy",
        _ => "Call this closure directly",
    };
    if is_whole_function {
        format!("{} in this function ({})", pass.summary(), pass.name())
    } else {
        format!("{single} ({})", pass.name())
    }
}

impl Context {
    /// The passes that would change something here: first on the one instruction, then on all.
    pub fn code_actions(&self, params: CodeActionParams) -> Answer<CodeActionResponse> {
        let place = TextDocumentPositionParams::new(params.text_document, params.range.start);
        let uri = &place.text_document.uri;
        let mut actions = Vec::new();
        for is_whole_function in [false, true] {
            for &pass in Pass::ALL {
                let recipe = Recipe {
                    place: place.clone(),
                    version: self.version(uri).unwrap_or(0),
                    pass: pass.name().into(),
                    is_whole_function,
                };
                let edits = self.edits(&recipe)?;
                if edits.is_empty() {
                    continue;
                }
                let mut action = CodeAction {
                    title: title(pass, is_whole_function),
                    kind: Some(CodeActionKind::REFACTOR_REWRITE),
                    data: serde_json::to_value(recipe).ok(),
                    ..Default::default()
                };
                if !self.client.resolves_edits {
                    action.edit = Some(self.workspace_edit(uri, edits)?);
                }
                actions.push(action.into());
            }
        }
        Ok(Some(actions))
    }

    pub fn resolve_action(&self, mut action: CodeAction) -> irdb::Result<CodeAction> {
        let data = action.data.clone().unwrap_or_default();
        let Ok(recipe) = serde_json::from_value::<Recipe>(data) else { return Ok(action) };
        let uri = &recipe.place.text_document.uri;
        if self.version(uri) != Some(recipe.version) {
            return Err(irdb::Error::Cancelled);
        }
        action.edit = Some(self.workspace_edit(uri, self.edits(&recipe)?)?);
        Ok(action)
    }

    fn version(&self, uri: &Uri) -> Option<i32> {
        Some(self.open_file(uri)?.version)
    }

    fn edits(&self, recipe: &Recipe) -> irdb::Result<Vec<irdb::TextEdit>> {
        let (converter, position) = self.at(&recipe.place)?;
        let Some(function) = self.snapshot.function_at(converter.file, position)? else {
            return Ok(Vec::new());
        };
        let pass = Pass::ALL.iter().copied().find(|pass| pass.name() == recipe.pass);
        let mut options = RewriteOptions::new(pass);
        // Whoever asks for one function means that function.
        options.ignore_optnone = true;
        if !recipe.is_whole_function {
            options.only = Some(position);
        }
        match self.snapshot.rewrite(function, &options) {
            Ok(rewrite) => Ok(rewrite.edits),
            // The pass is for the other dialect, or the file is one that cannot be rewritten.
            Err(irdb::Error::Unsupported(_)) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}
