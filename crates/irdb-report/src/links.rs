//! The addresses of a note's places, among the pages that exist.

use std::collections::HashMap;

use irdb::{Frame, FunctionId};
use serde::Serialize;

use super::notes::{Note, Place};
use super::sources::Sources;

/// The pages that exist.
pub struct Links<'a> {
    pub sources: &'a Sources,
    pub functions: HashMap<FunctionId, String>,
}

/// A note with the addresses of its places.
#[derive(Serialize)]
pub struct LinkedNote<'a> {
    #[serde(flatten)]
    note: &'a Note,
    function_name: Option<&'a str>,
    /// Its line in the source, or else in the IR.
    place: String,
    ir_place: String,
    source_href: Option<String>,
    ir_href: Option<String>,
}

impl Links<'_> {
    pub fn note<'n>(&self, note: &'n Note) -> LinkedNote<'n> {
        let place = &note.place;
        let function_page = place.function.and_then(|function| self.functions.get(&function));
        let ir_line = place.span.start.line;
        let ir_place = format!("{}:{ir_line}", self.sources.ir_name(place.file));
        let in_source = |it: &Frame| self.sources.line_name(place.file, &it.path(), it.line);
        LinkedNote {
            note,
            function_name: place.function_name.as_deref(),
            place: place.frame.as_ref().map_or_else(|| ir_place.clone(), in_source),
            ir_place,
            source_href: self.source_href(place),
            ir_href: function_page.map(|page| format!("{page}#L{ir_line}")),
        }
    }

    fn source_href(&self, place: &Place) -> Option<String> {
        let (source, line) = self.sources.line_of(place)?;
        Some(format!("{}#L{line}", self.sources[source].page.as_ref()?))
    }
}
