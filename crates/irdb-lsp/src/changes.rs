//! The parameters of `textDocument/didChange`.
//!
//! The generated type would take a change with a malformed range for a whole new text.

use lsp_types::{Range, Uri};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DidChange {
    pub text_document: Versioned,
    pub content_changes: Vec<TextChange>,
}

#[derive(Deserialize)]
pub struct Versioned {
    pub uri: Uri,
    pub version: i32,
}

#[derive(Deserialize)]
pub struct TextChange {
    /// `None` for the whole text.
    pub range: Option<Range>,
    pub text: String,
}
