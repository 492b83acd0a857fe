//! Publishes each source file's findings as diagnostics, on its text as it is now.

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use irdb::render::read_source;
use irdb::settings::Comments;
use irdb_project::watcher::{Stamp, resolved};
use lsp_types::{
    Diagnostic, DiagnosticRelatedInformation, Location, Position, PublishDiagnosticsNotification,
    PublishDiagnosticsParams, Range, TextDocumentItem, Uri,
};

use super::Sources;
use super::document::{Published, SourceDocument};
use super::marks::{Checked, Place};
use super::status::Status;
use crate::diagnostics::{bare_diagnostic, not_checked};
use crate::uri::file_uri;

type Documents = HashMap<String, SourceDocument>;

impl Sources {
    /// Publishes the diagnostics of open files that differ, and the status if that does. An edit of
    /// one file may move a step of another's finding.
    pub fn publish_news(&mut self) {
        if !std::mem::take(&mut self.has_news) {
            return;
        }
        let mut changed = Vec::new();
        for (uri, document) in &self.documents {
            let Some(checked) = self.checked.get(&document.path) else { continue };
            let diagnostics = diagnostics(checked, document, &self.documents);
            let current = Published { version: document.version, diagnostics };
            if document.published.as_ref() != Some(&current) {
                self.publish(&document.uri, Some(document.version), current.diagnostics.clone());
                changed.push((uri.clone(), current));
            }
        }
        for (uri, current) in changed {
            self.documents.entry(uri).and_modify(|document| document.published = Some(current));
        }

        let status = self.status();
        if self.status.as_ref() != Some(&status) {
            self.out.notify::<Status>(self.status.insert(status));
        }
    }

    /// Shows the findings of a file that is not open, on its text on disk.
    pub(super) fn publish_closed(&mut self, path: &Path) {
        let shown = self.checked.get(path).filter(|checked| !checked.is_clean());
        let Some((checked, uri, text)) =
            shown.and_then(|checked| Some((checked, self.uri_of(path)?, read_source(path)?)))
        else {
            return self.withdraw_closed(path);
        };
        let text = String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').to_owned();
        let item = TextDocumentItem::new(uri, "".into(), 0, text);
        let document = SourceDocument::new(&item, path.into(), self.client.encoding);
        self.publish(&item.uri, None, diagnostics(checked, &document, &self.documents));
        self.closed.insert(path.into(), item.uri);
    }

    pub(super) fn withdraw_closed(&mut self, path: &Path) {
        if let Some(uri) = self.closed.remove(path) {
            self.publish(&uri, None, Vec::new());
        }
    }

    /// The editor may have reached its workspace through a link.
    fn uri_of(&self, path: &Path) -> Option<Uri> {
        match path.strip_prefix(resolved(&self.workspace)) {
            Ok(inside) if self.workspace.is_absolute() => file_uri(&self.workspace.join(inside)),
            _ => file_uri(path),
        }
    }

    pub(super) fn publish(&self, uri: &Uri, version: Option<i32>, diagnostics: Vec<Diagnostic>) {
        let params = PublishDiagnosticsParams::new(uri.clone(), version, diagnostics);
        self.out.notify::<PublishDiagnosticsNotification>(&params);
    }
}

/// A step is left out if its line has been edited.
fn diagnostics(checked: &Checked, document: &SourceDocument, open: &Documents) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    if let Some(why) = &checked.failure {
        diagnostics.push(not_checked("this file", why, Range::default()));
    }
    // An inline function is in the IR many times over.
    let mut seen = HashSet::new();
    let comments = LazyCell::new(|| Comments::new(&document.path, document.buffer.lines()));
    for finding in &checked.findings {
        let range = document.nearest_range(&finding.place);
        let is_current = !finding.is_earlier && document.is(&finding.place.source);
        // A comment that the build has not seen holds too.
        let is_accepted = !is_current && comments.accepts(range.start.line + 1, &finding.code);
        if is_accepted || !seen.insert((range, &finding.message)) {
            continue;
        }
        let mut related = Vec::new();
        for step in &finding.steps {
            if let Some(location) = location(&step.place, document, open) {
                let message = step.message.clone();
                related.push(DiagnosticRelatedInformation { location, message });
            }
        }
        let mark = if is_current { "" } else { "(out of date) " };
        let message = format!("{mark}{}", finding.message);
        diagnostics.push(Diagnostic {
            related_information: Some(related),
            ..bare_diagnostic(finding.severity, &finding.code, message, range)
        });
    }
    diagnostics.sort_by_key(|diagnostic| diagnostic.range.start);
    diagnostics
}

fn location(place: &Place, home: &SourceDocument, open: &Documents) -> Option<Location> {
    let path = &place.source.path;
    let mut documents = [home].into_iter().chain(open.values());
    if let Some(document) = documents.find(|document| document.path == *path) {
        return Some(Location::new(document.uri.clone(), document.range(place)?));
    }
    if Stamp::of(path)? != place.source.on_disk? {
        return None;
    }
    // Without the line's text, its columns cannot be put in the client's units.
    let start = Position::new(place.line as u32, 0);
    Some(Location::new(file_uri(path)?, Range::new(start, start)))
}
