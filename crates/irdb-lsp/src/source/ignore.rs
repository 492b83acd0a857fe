//! The quick fix that accepts a finding, by a comment on the line above it.

use std::collections::BTreeSet;

use lsp_types::{CodeActionParams, Position, Range, TextEdit};
use serde_json::{Value, json};

use super::document::SourceDocument;
use crate::client::Client;
use crate::diagnostics::NOT_CHECKED;

/// One for each code on each line of the range. `None` if there is none.
pub fn actions(
    document: &SourceDocument,
    params: &CodeActionParams,
    client: Client,
) -> Option<Vec<Value>> {
    let kinds = params.context.only.as_ref();
    if kinds.is_some_and(|kinds| !kinds.iter().any(|kind| json!(kind) == "quickfix")) {
        return None;
    }
    let wanted = params.range.start.line..=params.range.end.line;
    let mut actions = Vec::new();
    let mut seen = BTreeSet::new();
    for diagnostic in &document.published.as_ref()?.diagnostics {
        let line = diagnostic.range.start.line;
        let Some(lsp_types::Code::String(code)) = &diagnostic.code else { continue };
        if !wanted.contains(&line) || code == NOT_CHECKED || !seen.insert((line, code)) {
            continue;
        }
        let Some(edit) = comment(document, line, code) else { continue };
        let edit = if client.versions_edits {
            let versioned = json!({"uri": document.uri, "version": document.version});
            json!({"documentChanges": [{"textDocument": versioned, "edits": [edit]}]})
        } else {
            json!({"changes": {document.uri.to_string(): [edit]}})
        };
        actions.push(json!({
            "title": format!("Ignore this finding ({code})"),
            "kind": "quickfix",
            "diagnostics": [diagnostic],
            "edit": edit,
        }));
    }
    Some(actions).filter(|actions| !actions.is_empty())
}

fn comment(document: &SourceDocument, line: u32, code: &str) -> Option<TextEdit> {
    let above = line.checked_sub(1).map_or("", |above| document.buffer.line(above as usize));
    // A new line would cut a macro or a string in two.
    if above.ends_with('\\') {
        return None;
    }
    let own = document.buffer.line(line as usize);
    let indent = &own[..own.len() - own.trim_start().len()];
    // C89 has no line comments.
    let is_c = document.path.extension().is_some_and(|it| it == "c" || it == "h");
    let (start, end) = if is_c { ("/*", " */") } else { ("//", "") };
    let ending = document.buffer.line_ending();
    let text = format!("{indent}{start} irdb: ignore[{code}]{end}{ending}");
    let at = Position::new(line, 0);
    Some(TextEdit::new(Range::new(at, at), text))
}
