//! What the client asked for and can do.

use serde_json::Value;

use super::convert::Encoding;

#[derive(Clone, Copy)]
pub struct Client {
    pub encoding: Encoding,
    pub shows_progress: bool,
    /// Whether it asks for a code action's edit only once the action is chosen.
    pub resolves_edits: bool,
    pub wants_notes: bool,
}

impl Client {
    /// Reads only what it needs of `initialize`, so that a client's other quirks cannot stop the
    /// server.
    pub fn new(params: &Value) -> Client {
        let encodings = strings(params, "/capabilities/general/positionEncodings");
        let resolved =
            strings(params, "/capabilities/textDocument/codeAction/resolveSupport/properties");
        Client {
            encoding: encodings.into_iter().find_map(Encoding::named).unwrap_or(Encoding::Utf16),
            shows_progress: is_set(params, "/capabilities/window/workDoneProgress"),
            resolves_edits: resolved.contains(&"edit"),
            wants_notes: is_set(params, "/initializationOptions/notes"),
        }
    }
}

fn strings<'a>(params: &'a Value, path: &str) -> Vec<&'a str> {
    match params.pointer(path) {
        Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
        _ => Vec::new(),
    }
}

fn is_set(params: &Value, path: &str) -> bool {
    params.pointer(path) == Some(&Value::Bool(true))
}
