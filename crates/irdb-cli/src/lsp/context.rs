//! What a request is answered from.

use irdb::{FileId, Position, Snapshot};
use lsp_types::{TextDocumentPositionParams, Uri, WorkspaceEdit};

use super::client::Client;
use super::convert::Converter;

/// Most requests may be answered with `null`.
pub type Answer<T> = irdb::Result<Option<T>>;

pub struct Context {
    pub snapshot: Snapshot,
    pub client: Client,
    pub files: Vec<OpenFile>,
}

pub struct OpenFile {
    pub uri: Uri,
    pub file: FileId,
    pub version: i32,
}

impl Context {
    pub fn open_file(&self, uri: &Uri) -> Option<&OpenFile> {
        self.files.iter().find(|open| open.uri == *uri)
    }

    pub fn converter(&self, uri: &Uri) -> irdb::Result<Converter<'_>> {
        let open = self.open_file(uri).ok_or(irdb::Error::Stale)?;
        Ok(Converter::new(&self.snapshot, open.file, self.client.encoding))
    }

    /// The file and the position that a request is about.
    pub fn at(
        &self,
        place: &TextDocumentPositionParams,
    ) -> irdb::Result<(Converter<'_>, Position)> {
        let converter = self.converter(&place.text_document.uri)?;
        Ok((converter, converter.position(place.position)?))
    }

    pub fn workspace_edit(
        &self,
        uri: &Uri,
        edits: Vec<irdb::TextEdit>,
    ) -> irdb::Result<WorkspaceEdit> {
        let edits = self.converter(uri)?.edits(edits)?;
        Ok(WorkspaceEdit::new([(uri.clone(), edits)].into()))
    }
}
