//! What the client asked for and can do.

use std::path::PathBuf;

use irdb_driver::args::CacheArgs;
use irdb_project::{Kind, Settings};
use serde_json::Value;

use super::convert::Encoding;
use super::uri::file_path;

#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub encoding: Encoding,
    pub shows_progress: bool,
    pub actions: ActionForm,
    pub hovers: Markup,
    /// Whether a document's symbols may come as a tree, with two ranges each.
    pub nests_symbols: bool,
    /// Whether an edit may say which version of a document it is for.
    pub versions_edits: bool,
    pub wants_notes: bool,
    pub refreshes_hints: bool,
    pub shows_documents: bool,
}

/// How code actions are offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActionForm {
    /// The client asks for an action's edit once it is chosen.
    ToResolve,
    WithEdit,
    /// The client runs a command, and is then asked to apply its edit.
    Command,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Markup {
    Markdown,
    Plain,
}

/// Where the IR of source files comes from: the option `project`, or else `ir`.
pub struct SourceOptions {
    pub project: Option<PathBuf>,
    pub ir: Vec<PathBuf>,
    /// What is wrong with the options.
    pub mistake: Option<&'static str>,
    /// Where relative paths start.
    pub workspace: PathBuf,
    /// How the project is built.
    pub settings: Settings,
    pub cache: CacheArgs,
}

/// The first workspace folder.
pub fn workspace_of(params: &Value) -> Option<PathBuf> {
    let folder = |pointer| file_path(&params.pointer(pointer)?.as_str()?.into());
    folder("/workspaceFolders/0/uri").or_else(|| folder("/rootUri"))
}

impl SourceOptions {
    /// `None` if neither option is given.
    pub fn new(params: &Value, settings: Settings, cache: CacheArgs) -> Option<SourceOptions> {
        let options = params.get("initializationOptions")?;
        let (project, ir) = (&options["project"], &options["ir"]);
        if project.is_null() && ir.is_null() {
            return None;
        }
        let paths = serde_json::from_value::<Option<Vec<PathBuf>>>(ir.clone());
        let mistake = match (&paths, project) {
            (Err(_), _) => Some("the option `ir` must be a list of paths"),
            (Ok(Some(paths)), Value::String(_)) if !paths.is_empty() => {
                Some("the option `ir` is ignored, since `project` is given")
            }
            (Ok(Some(paths)), _) if paths.iter().any(|path| Kind::of(path).is_some()) => {
                Some("the option `ir` takes IR; name a project in the option `project`")
            }
            (_, Value::String(_) | Value::Null) => None,
            _ => Some("the option `project` must be a path"),
        };
        let mut ir = paths.ok().flatten().unwrap_or_default();
        ir.retain(|path| Kind::of(path).is_none());
        Some(SourceOptions {
            project: project.as_str().map(PathBuf::from),
            ir,
            mistake,
            workspace: workspace_of(params).unwrap_or(".".into()),
            settings,
            cache,
        })
    }

    /// What `irdb check` would be given first.
    pub fn first_path(&self) -> Option<PathBuf> {
        Some(self.workspace.join(self.project.as_ref().or(self.ir.first())?))
    }

    /// What the builds' own databases leave of a budget.
    pub fn budget_for_documents(&self, whole: usize) -> usize {
        match self.project {
            Some(_) => whole / 4,
            None if self.ir.is_empty() => whole,
            None => whole / 2,
        }
    }
}

impl Client {
    /// Reads only what it needs of `initialize`, so that a client's other quirks cannot stop the
    /// server.
    pub fn new(params: &Value) -> Client {
        let encodings = strings(params, "/capabilities/general/positionEncodings");
        let formats = strings(params, "/capabilities/textDocument/hover/contentFormat");
        let preferred = formats.into_iter().find(|&name| name == "markdown" || name == "plaintext");
        let nesting = "/capabilities/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport";
        Client {
            encoding: encodings.into_iter().find_map(Encoding::named).unwrap_or(Encoding::Utf16),
            shows_progress: is_set(params, "/capabilities/window/workDoneProgress"),
            actions: action_form(params),
            hovers: if preferred == Some("markdown") { Markup::Markdown } else { Markup::Plain },
            nests_symbols: is_set(params, nesting),
            versions_edits: is_set(params, "/capabilities/workspace/workspaceEdit/documentChanges"),
            wants_notes: is_set(params, "/initializationOptions/notes"),
            refreshes_hints: is_set(params, "/capabilities/workspace/inlayHint/refreshSupport"),
            shows_documents: is_set(params, "/capabilities/window/showDocument/support"),
        }
    }
}

fn action_form(params: &Value) -> ActionForm {
    let resolved =
        strings(params, "/capabilities/textDocument/codeAction/resolveSupport/properties");
    let literals = params.pointer("/capabilities/textDocument/codeAction/codeActionLiteralSupport");
    if resolved.contains(&"edit") {
        ActionForm::ToResolve
    } else if literals.is_none_or(Value::is_null)
        && is_set(params, "/capabilities/workspace/applyEdit")
    {
        ActionForm::Command
    } else {
        // A command could do nothing for a client that cannot be asked to apply an edit.
        ActionForm::WithEdit
    }
}

fn strings<'a>(params: &'a Value, path: &str) -> Vec<&'a str> {
    match params.pointer(path) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    }
}

pub fn is_set(params: &Value, path: &str) -> bool {
    params.pointer(path) == Some(&Value::Bool(true))
}
