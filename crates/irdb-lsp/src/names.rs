//! Requests about the name under the cursor: its definition, its mentions and renaming it.

use irdb::Reach;
use lsp_types::{
    DeclarationParams, DefinitionParams, DocumentHighlight, DocumentHighlightKind,
    DocumentHighlightParams, Location, PrepareRenameParams, PrepareRenameResult, ReferenceParams,
    RenameParams, WorkspaceEdit,
};

use super::context::{Answer, Context};
use super::json::List;
use super::uri::source_location;

impl Context {
    pub fn definition(&self, params: DefinitionParams) -> Answer<Vec<Location>> {
        let place = params.text_document_position_params;
        let (converter, position) = self.at(&place)?;
        let Some(span) = self.snapshot.definition(converter.file, position)? else {
            return Ok(None);
        };
        let location = Location::new(place.text_document.uri, converter.range(span)?);
        Ok(Some(vec![location]))
    }

    /// The line of the source program, then each call that it was inlined at.
    pub fn source_line(&self, params: DeclarationParams) -> Answer<Vec<Location>> {
        let place = params.text_document_position_params;
        let (converter, position) = self.at(&place)?;
        let Some(function) = self.snapshot.function_at(converter.file, position)? else {
            return Ok(None);
        };
        let Some(source) = self.snapshot.explain(function, position)?.source else {
            return Ok(None);
        };
        let mut locations = Vec::new();
        for frame in source.frame.iter().chain(&source.inlined_at) {
            if let Some(location) = source_location(frame, &place.text_document.uri) {
                locations.push(location);
            }
        }
        Ok(Some(locations))
    }

    pub fn references(&self, params: ReferenceParams) -> irdb::Result<List<Location>> {
        let place = params.text_document_position_params;
        let (converter, position) = self.at(&place)?;
        let mut locations = List::new();
        for mention in self.snapshot.references(converter.file, position, Reach::File)? {
            if params.context.include_declaration || !mention.is_definition {
                let range = converter.range(mention.span)?;
                locations.push(&Location::new(place.text_document.uri.clone(), range));
            }
        }
        Ok(locations)
    }

    pub fn highlights(
        &self,
        params: DocumentHighlightParams,
    ) -> irdb::Result<List<DocumentHighlight>> {
        let (converter, position) = self.at(&params.text_document_position_params)?;
        let mut highlights = List::new();
        for mention in self.snapshot.references(converter.file, position, Reach::Nearby)? {
            let kind = if mention.is_definition {
                DocumentHighlightKind::Write
            } else {
                DocumentHighlightKind::Read
            };
            let range = converter.range(mention.span)?;
            highlights.push(&DocumentHighlight { range, kind: Some(kind) });
        }
        Ok(highlights)
    }

    pub fn prepare_rename(&self, params: PrepareRenameParams) -> Answer<PrepareRenameResult> {
        let (converter, position) = self.at(&params.text_document_position_params)?;
        let Some(name) = self.snapshot.name_at(converter.file, position)? else { return Ok(None) };
        Ok(Some(PrepareRenameResult::Range(converter.range(name.span)?)))
    }

    pub fn rename(&self, params: RenameParams) -> Answer<WorkspaceEdit> {
        let place = params.text_document_position_params;
        let (converter, position) = self.at(&place)?;
        let edits = self.snapshot.rename(converter.file, position, &params.new_name)?;
        Ok(Some(self.workspace_edit(&place.text_document.uri, edits)?))
    }
}
