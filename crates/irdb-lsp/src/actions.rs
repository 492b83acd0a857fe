//! Code actions: each pass, on the instruction under the cursor or on its whole function.

use irdb::{FunctionId, Pass, RewriteOptions};
use lsp_types::{
    ApplyWorkspaceEditParams, CodeAction, CodeActionKind, CodeActionParams, CodeActionResponse,
    Command, ExecuteCommandParams, TextDocumentPositionParams, WorkspaceEdit,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::client::ActionForm;
use super::context::Context;

/// The command that stands for an action, for a client that knows only commands.
pub const REWRITE: &str = "irdb.rewrite";

const KIND: CodeActionKind = CodeActionKind::RefactorRewrite;

/// What an action needs to work out its edit later.
#[derive(Serialize, Deserialize)]
struct Recipe {
    place: TextDocumentPositionParams,
    version: i32,
    pass: Pass,
    is_whole_function: bool,
}

impl Recipe {
    fn title(&self) -> String {
        let pass = self.pass;
        let single = match pass {
            Pass::Sroa => "Split this object into SSA values",
            Pass::Dse => "Remove what is stored here and never read",
            Pass::JoinLifetimes => "Hand ownership over instead of this copy",
            Pass::DropCopies => "Use the original instead of this copy",
            _ => "Call this closure directly",
        };
        if self.is_whole_function {
            format!("{} in this function ({})", pass.summary(), pass.name())
        } else {
            format!("{single} ({})", pass.name())
        }
    }
}

/// Kinds nest at their dots: `refactor` takes in `refactor.rewrite`, and the empty kind takes in all.
fn is_wanted(only: &[CodeActionKind]) -> bool {
    let takes_in = |outer: &CodeActionKind| {
        outer.as_str().is_empty()
            || format!("{}.", KIND.as_str()).starts_with(&format!("{}.", outer.as_str()))
    };
    only.is_empty() || only.iter().any(takes_in)
}

impl Context {
    /// The passes that would change something here: first on the one instruction, then on all.
    pub fn code_actions(&self, params: CodeActionParams) -> irdb::Result<Vec<CodeActionResponse>> {
        let place = TextDocumentPositionParams::new(params.text_document, params.range.start);
        let version = self.open_file(&place.text_document.uri)?.version;
        let mut actions = Vec::new();
        if !is_wanted(&params.context.only.unwrap_or_default()) {
            return Ok(actions);
        }
        for is_whole_function in [false, true] {
            for &pass in Pass::ALL {
                self.stop.check()?;
                let recipe = Recipe { place: place.clone(), version, pass, is_whole_function };
                match self.offer(&recipe) {
                    Ok(action) => actions.extend(action),
                    // The pass is for the other dialect, or the file is one that cannot be rewritten.
                    Err(irdb::Error::Unsupported(_)) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(actions)
    }

    fn offer(&self, recipe: &Recipe) -> irdb::Result<Option<CodeActionResponse>> {
        let Some((function, options)) = self.target(recipe)? else { return Ok(None) };
        let mut edit = None;
        if self.client.actions == ActionForm::WithEdit {
            let edits = self.snapshot.rewrite(function, &options)?.edits;
            if edits.is_empty() {
                return Ok(None);
            }
            edit = Some(self.workspace_edit(&recipe.place.text_document.uri, edits)?);
        } else if !self.snapshot.would_rewrite(function, &options)? {
            return Ok(None);
        }
        let title = recipe.title();
        let data = json!(recipe);
        if self.client.actions == ActionForm::Command {
            return Ok(Some(Command::new(title, None, REWRITE.into(), Some(vec![data])).into()));
        }
        let action =
            CodeAction { title, kind: Some(KIND), edit, data: Some(data), ..Default::default() };
        Ok(Some(action.into()))
    }

    pub fn resolve_action(&self, mut action: CodeAction) -> irdb::Result<CodeAction> {
        let data = action.data.clone().unwrap_or_default();
        let Ok(recipe) = serde_json::from_value::<Recipe>(data) else { return Ok(action) };
        action.edit = Some(self.edit(&recipe)?);
        Ok(action)
    }

    /// What the client is asked to apply when it runs [`REWRITE`].
    pub fn command_edit(
        &self,
        params: ExecuteCommandParams,
    ) -> irdb::Result<ApplyWorkspaceEditParams> {
        let argument = params.arguments.into_iter().flatten().next().unwrap_or_default();
        let (REWRITE, Ok(recipe)) = (params.command.as_str(), Recipe::deserialize(argument)) else {
            let why = format!("`{}` is not the command of a code action", params.command);
            return Err(irdb::Error::Unsupported(why));
        };
        Ok(ApplyWorkspaceEditParams {
            label: Some(recipe.title()),
            edit: self.edit(&recipe)?,
            metadata: None,
        })
    }

    /// The edit of an action that the user has chosen.
    fn edit(&self, recipe: &Recipe) -> irdb::Result<WorkspaceEdit> {
        let uri = &recipe.place.text_document.uri;
        if self.open_file(uri)?.version != recipe.version {
            return Err(irdb::Error::Cancelled);
        }
        let (function, options) = self.target(recipe)?.ok_or(irdb::Error::Cancelled)?;
        let rewrite = self.snapshot.rewrite(function, &options)?;
        if let Some(refusal) = rewrite.refusal {
            return Err(irdb::Error::Unsupported(format!("cannot rewrite: {refusal}")));
        }
        self.workspace_edit(uri, rewrite.edits)
    }

    /// `None` outside all functions.
    fn target(&self, recipe: &Recipe) -> irdb::Result<Option<(FunctionId, RewriteOptions)>> {
        let (converter, position) = self.at(&recipe.place)?;
        let Some(function) = self.snapshot.function_at(converter.file, position)? else {
            return Ok(None);
        };
        let mut options = RewriteOptions::new([recipe.pass]);
        // Whoever asks for one function means that function.
        options.ignore_optnone = true;
        if !recipe.is_whole_function {
            options.only = Some(position);
        }
        Ok(Some((function, options)))
    }
}
