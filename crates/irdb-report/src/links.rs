//! The addresses of a note's places, among the pages that exist.

use std::collections::HashMap;

use irdb::FunctionId;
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
    source_href: Option<String>,
    ir_href: Option<String>,
    steps: Vec<LinkedNote<'a>>,
}

impl Links<'_> {
    pub fn note<'n>(&self, note: &'n Note) -> LinkedNote<'n> {
        let place = &note.place;
        let function_page = place.function.and_then(|function| self.functions.get(&function));
        LinkedNote {
            note,
            source_href: self.source_href(place),
            ir_href: function_page.map(|page| format!("{page}#L{}", place.ir_line)),
            steps: note.steps.iter().map(|step| self.note(step)).collect(),
        }
    }

    fn source_href(&self, place: &Place) -> Option<String> {
        let (source, line) = self.sources.line_of(place)?;
        Some(format!("{}#L{line}", self.sources[source].page.as_ref()?))
    }
}
