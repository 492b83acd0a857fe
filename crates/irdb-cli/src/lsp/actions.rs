//! Code actions: each pass, on the instruction under the cursor or on its whole function.

use irdb::{Pass, RewriteOptions};
use lsp_types::*;
use serde::{Deserialize, Serialize};

use super::requests::{Answer, Context};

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
    fn version(&self, uri: &Uri) -> Option<i32> {
        self.files.iter().find(|(known, ..)| known == uri).map(|&(.., version)| version)
    }

    fn edits(&self, recipe: &Recipe) -> irdb::Result<Vec<irdb::TextEdit>> {
        let (reader, position) = self.at(&recipe.place)?;
        let Some(function) = self.snapshot.function_at(reader.file, position)? else {
            return Ok(Vec::new());
        };
        let mut options = RewriteOptions::new(
            Pass::ALL.iter().copied().filter(|pass| pass.name() == recipe.pass),
        );
        // Whoever asks for one function means that function.
        (options.ignore_optnone, options.only) =
            (true, (!recipe.is_whole_function).then_some(position));
        match self.snapshot.rewrite(function, &options) {
            Err(irdb::Error::Unsupported(_)) => Ok(Vec::new()),
            rewrite => Ok(rewrite?.edits),
        }
    }

    pub fn code_actions(
        &self,
        CodeActionParams { text_document, range, .. }: CodeActionParams,
    ) -> Answer<CodeActionResponse> {
        let (uri, mut actions) = (&text_document.uri, Vec::new());
        for (is_whole_function, &pass) in [false, true]
            .into_iter()
            .flat_map(|whole| Pass::ALL.iter().map(move |pass| (whole, pass)))
        {
            let place = TextDocumentPositionParams::new(text_document.clone(), range.start);
            let recipe = Recipe {
                place,
                version: self.version(uri).unwrap_or(0),
                pass: pass.name().into(),
                is_whole_function,
            };
            let edits = self.edits(&recipe)?;
            if !edits.is_empty() {
                actions.push(CodeActionOrCommand::CodeAction(CodeAction {
                    title: title(pass, is_whole_function),
                    kind: Some(CodeActionKind::REFACTOR_REWRITE),
                    edit: (!self.client.resolves_edits)
                        .then(|| self.workspace_edit(uri, edits))
                        .transpose()?,
                    data: serde_json::to_value(recipe).ok(),
                    ..Default::default()
                }));
            }
        }
        Ok(Some(actions))
    }

    pub fn resolve_action(&self, action: CodeAction) -> irdb::Result<CodeAction> {
        let Some(recipe) =
            action.data.clone().and_then(|data| serde_json::from_value::<Recipe>(data).ok())
        else {
            return Ok(action);
        };
        let uri = &recipe.place.text_document.uri;
        if self.version(uri) != Some(recipe.version) {
            return Err(irdb::Error::Cancelled);
        }
        Ok(CodeAction { edit: Some(self.workspace_edit(uri, self.edits(&recipe)?)?), ..action })
    }
}
