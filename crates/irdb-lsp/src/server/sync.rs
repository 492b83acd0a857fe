//! Keeps the text of each open document as the editor has it, and says so where that fails.

use irdb_driver::failure::Failure;
use lsp_types::{
    DidChangeTextDocumentNotification, DidOpenTextDocumentNotification, Notification as _,
    PublishDiagnosticsNotification, PublishDiagnosticsParams, Range, TextDocumentItem, Uri,
};
use serde_json::Value;

use super::Server;
use super::opening::Indexed;
use crate::changes::{DidChange, TextChange};
use crate::convert::Converter;
use crate::diagnostics::not_checked;
use crate::guard::catch_panic;
use crate::line_ends::LineEnds;

/// A document that the server could not open, or that missed a change. Any answer about it might be
/// for other text than the editor's, so there is none until the whole text comes again.
pub struct Lost {
    uri: Uri,
    /// `None` if it was never open.
    kind: Option<Kind>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Ir,
    Source,
}

impl Lost {
    /// The document that is lost if a notification fails.
    pub fn subject_of(method: &str, params: &Value) -> Option<Uri> {
        if ![
            DidOpenTextDocumentNotification::METHOD.as_str(),
            DidChangeTextDocumentNotification::METHOD.as_str(),
        ]
        .contains(&method)
        {
            return None;
        }
        Some(params.pointer("/textDocument/uri")?.as_str()?.into())
    }
}

impl Server {
    pub(super) fn open_as(&mut self, kind: Kind, item: TextDocumentItem) -> irdb::Result<()> {
        self.close(&item.uri)?;
        if let (Kind::Source, Some(sources)) = (kind, &mut self.sources) {
            sources.open(item);
            return Ok(());
        }
        self.add(Indexed::new(&self.db.indexer(), item)?)
    }

    /// For when calls may now go elsewhere.
    pub(super) fn recheck_all(&mut self) -> irdb::Result<()> {
        for document in self.documents.values_mut() {
            document.recheck_all(&self.db.read())?;
        }
        Ok(())
    }

    pub(super) fn change(&mut self, mut params: DidChange) -> Result<(), Failure> {
        let uri = params.text_document.uri.clone();
        let version = params.text_document.version;
        let mut ranges = params.content_changes.iter().filter_map(|edit| edit.range);
        if ranges.any(|range| range.end < range.start) {
            return Err(Failure::Usage("a range ends before it starts".into()));
        }
        if let Some(lost) = self.lost.get(uri.as_ref()) {
            let whole = params.content_changes.iter().rposition(|edit| edit.range.is_none());
            // Otherwise its diagnostic goes on saying that changes are not followed.
            let (Some(kind), Some(whole)) = (lost.kind, whole) else { return Ok(()) };
            let later = params.content_changes.split_off(whole + 1);
            let text = std::mem::replace(&mut params.content_changes, later).remove(whole).text;
            self.open_as(kind, TextDocumentItem::new(uri.clone(), "".into(), version, text))?;
        }
        if let Some(sources) = &mut self.sources
            && sources.is_open(&uri)
        {
            sources.change(&params);
            return Ok(());
        }
        let Some(document) = self.documents.get_mut(uri.as_ref()) else {
            return Err(Failure::Usage("the document is not open".into()));
        };
        document.version = version;
        self.interrupt();
        for edit in params.content_changes {
            self.apply(&uri, &edit)?;
        }
        self.checker.rest();
        Ok(())
    }

    fn apply(&mut self, uri: &Uri, edit: &TextChange) -> irdb::Result<()> {
        let document = self.documents.get_mut(uri.as_ref()).ok_or(irdb::Error::Stale)?;
        let file = document.file;
        let change = match edit.range {
            Some(range) => {
                let reader = self.db.read();
                let range = Converter::new(&reader, file, self.client.encoding).positions(range)?;
                let (range, text) = document.line_ends.edit(&reader, file, range, &edit.text)?;
                drop(reader);
                self.db.edit(file, range, &text)?
            }
            None => {
                let (line_ends, text) = LineEnds::of(&edit.text);
                document.line_ends = line_ends;
                self.db.set_text(file, &text)?
            }
        };
        for document in self.documents.values_mut() {
            document.note(file, &change, &self.db.read())?;
        }
        Ok(())
    }

    pub(super) fn close(&mut self, uri: &Uri) -> irdb::Result<()> {
        if let Some(sources) = &mut self.sources {
            sources.close(uri);
        }
        if let Some(Lost { uri, .. }) = self.lost.remove(uri.as_ref()) {
            let nothing = PublishDiagnosticsParams::new(uri, None, Vec::new());
            self.out.notify::<PublishDiagnosticsNotification>(&nothing);
        }
        let Some(document) = self.documents.remove(uri.as_ref()) else { return Ok(()) };
        self.interrupt();
        self.db.close(document.file);
        document.close();
        self.checker.return_memory();
        self.recheck_all()
    }

    /// Gives up on a document's text, and tells the user.
    pub(super) fn lose(&mut self, uri: Uri, why: &str) {
        let kind = if self.documents.contains_key(uri.as_ref()) {
            Some(Kind::Ir)
        } else if self.sources.as_ref().is_some_and(|sources| sources.is_open(&uri)) {
            Some(Kind::Source)
        } else {
            self.lost.get(uri.as_ref()).and_then(|lost| lost.kind)
        };
        // What broke the change may break this too, and the user hears of it either way.
        _ = catch_panic(|| self.close(&uri));
        let why = format!("changes are not followed until it is opened again ({why})");
        self.out.warn(&format!("{uri}: {why}"));
        let diagnostics = vec![not_checked("this document", &why, Range::default())];
        let params = PublishDiagnosticsParams::new(uri.clone(), None, diagnostics);
        self.out.notify::<PublishDiagnosticsNotification>(&params);
        self.lost.insert(uri.to_string(), Lost { uri, kind });
    }
}
