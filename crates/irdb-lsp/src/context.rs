//! What a request is answered from.

use irdb::{FileId, Position, Snapshot};
use lsp_types::{
    Edit, OptionalVersionedTextDocumentIdentifier, TextDocumentEdit, TextDocumentIdentifier,
    TextDocumentPositionParams, Uri, WorkspaceEdit,
};

use super::client::Client;
use super::convert::Converter;
use super::guard::Stop;

/// Most requests may be answered with `null`.
pub type Answer<T> = irdb::Result<Option<T>>;

pub struct Context {
    pub snapshot: Snapshot,
    /// A loop that converts no position must check this itself.
    pub stop: Stop,
    pub client: Client,
    pub files: Vec<OpenFile>,
}

pub struct OpenFile {
    pub uri: Uri,
    pub file: FileId,
    pub version: i32,
}

impl Context {
    pub fn open_file(&self, uri: &Uri) -> irdb::Result<&OpenFile> {
        let open = self.files.iter().find(|open| open.uri == *uri);
        open.ok_or_else(|| irdb::Error::Unsupported(format!("{uri} is not open")))
    }

    pub fn converter(&self, uri: &Uri) -> irdb::Result<Converter<'_>> {
        let file = self.open_file(uri)?.file;
        Ok(Converter::new(&self.snapshot, file, self.client.encoding).until(&self.stop))
    }

    /// The file and the position that a request is about.
    pub fn at(
        &self,
        place: &TextDocumentPositionParams,
    ) -> irdb::Result<(Converter<'_>, Position)> {
        let converter = self.converter(&place.text_document.uri)?;
        let position = converter.position(place.position)?;
        Ok((converter, position))
    }

    pub fn workspace_edit(
        &self,
        uri: &Uri,
        edits: Vec<irdb::TextEdit>,
    ) -> irdb::Result<WorkspaceEdit> {
        let edits = self.converter(uri)?.edits(edits)?;
        if !self.client.versions_edits {
            let changes = Some([(uri.clone(), edits)].into());
            return Ok(WorkspaceEdit { changes, ..WorkspaceEdit::default() });
        }
        let version = self.open_file(uri)?.version;
        let document = TextDocumentIdentifier::new(uri.clone());
        let change = TextDocumentEdit {
            text_document: OptionalVersionedTextDocumentIdentifier::new(Some(version), document),
            edits: edits.into_iter().map(Edit::TextEdit).collect(),
        };
        let document_changes = Some(vec![change.into()]);
        Ok(WorkspaceEdit { document_changes, ..WorkspaceEdit::default() })
    }
}
