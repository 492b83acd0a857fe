//! A source file's findings as diagnostics, on its text as it is now.

use std::collections::{HashMap, HashSet};

use irdb_project::watcher::Stamp;
use lsp_types::{Diagnostic, DiagnosticRelatedInformation, Location, Position, Range};

use super::document::SourceDocument;
use super::marks::{Place, SourceFinding};
use crate::diagnostics::{bare_diagnostic, not_checked};
use crate::uri::file_uri;

type Documents = HashMap<String, SourceDocument>;

/// A finding or a step is left out if its line has been edited.
pub fn diagnostics(document: &SourceDocument, open: &Documents) -> Vec<Diagnostic> {
    if let Some(why) = &document.failure {
        return vec![not_checked("this file", why, Range::default())];
    }
    let mut diagnostics = Vec::new();
    // An inline function is in the IR many times over.
    let mut seen = HashSet::new();
    for SourceFinding { finding, place, steps } in document.findings.iter().flatten() {
        let Some(range) = document.range(place) else { continue };
        if !seen.insert((range, &finding.message)) {
            continue;
        }
        let mut related = Vec::new();
        for step in steps {
            if let Some(location) = location(&step.place, document, open) {
                let message = step.message.clone();
                related.push(DiagnosticRelatedInformation { location, message });
            }
        }
        diagnostics.push(Diagnostic {
            related_information: Some(related),
            ..bare_diagnostic(finding, range)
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
