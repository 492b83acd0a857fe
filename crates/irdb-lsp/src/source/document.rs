//! A source file: its text now, and what is known about the texts that were compiled.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use lsp_types::{Diagnostic, InlayHint, Position, Range, TextDocumentItem, Uri};

use crate::changes::TextChange;

use super::align::Alignment;
use super::marks::{Hints, Place};
use super::text::{Buffer, width, word_at};
use super::versions::Compiled;
use crate::convert::Encoding;
use crate::hints::inlay_hint;

pub struct SourceDocument {
    pub uri: Uri,
    /// Resolved.
    pub path: PathBuf,
    pub version: i32,
    encoding: Encoding,
    pub buffer: Buffer,
    /// `None` until the first survey has got that far.
    pub hints: Option<Vec<Hints>>,
    /// From each compiled text that was asked about to the buffer as it is now.
    alignments: RefCell<Vec<(Arc<Compiled>, Alignment)>>,
    pub published: Option<Published>,
}

#[derive(PartialEq)]
pub struct Published {
    pub version: i32,
    pub diagnostics: Vec<Diagnostic>,
}

impl SourceDocument {
    pub fn new(item: &TextDocumentItem, path: PathBuf, encoding: Encoding) -> Self {
        SourceDocument {
            uri: item.uri.clone(),
            path,
            version: item.version,
            encoding,
            buffer: Buffer::new(&item.text),
            hints: None,
            alignments: RefCell::default(),
            published: None,
        }
    }

    pub fn text(&self) -> String {
        self.buffer.text()
    }

    /// Whether it is that text.
    pub fn is(&self, text: &Compiled) -> bool {
        text.lines == self.buffer.hashes()
    }

    pub fn edit(&mut self, change: &TextChange) {
        match change.range {
            Some(range) => self.buffer.edit(range, &change.text, self.encoding),
            None => self.buffer = Buffer::new(&change.text),
        }
        self.alignments.get_mut().clear();
    }

    pub fn set_hints(&mut self, hints: Vec<Hints>) {
        self.hints = Some(hints);
        self.alignments.get_mut().clear();
    }

    fn aligned<T>(&self, source: &Arc<Compiled>, ask: impl FnOnce(&Alignment) -> T) -> T {
        let mut alignments = self.alignments.borrow_mut();
        let known = alignments.iter().position(|(known, _)| Arc::ptr_eq(known, source));
        let nth = known.unwrap_or_else(|| {
            let alignment = Alignment::new(&source.lines, self.buffer.hashes());
            alignments.push((Arc::clone(source), alignment));
            alignments.len() - 1
        });
        ask(&alignments[nth].1)
    }

    /// Where a place in this file is now, unless its line was edited.
    pub fn range(&self, place: &Place) -> Option<Range> {
        let number = self.aligned(&place.source, |alignment| alignment.new_line(place.line))?;
        Some(self.word(number, place.column))
    }

    /// The same, or else the line that has taken its place between the nearest unchanged ones.
    pub fn nearest_range(&self, place: &Place) -> Range {
        if let Some(range) = self.range(place) {
            return range;
        }
        let number = self.aligned(&place.source, |alignment| {
            let moved = |old| Some((old, alignment.new_line(old)?));
            let known = place.source.lines.len();
            let (old, new) = (0..place.line.min(known)).rev().find_map(moved).unwrap_or((0, 0));
            let end = (place.line..known).find_map(moved);
            let end = end.map_or(self.buffer.hashes().len(), |(_, new)| new);
            (new + place.line - old).min(end.saturating_sub(1))
        });
        self.word(number, None)
    }

    fn word(&self, number: usize, column: Option<usize>) -> Range {
        let line = self.buffer.line(number);
        let mut byte = column;
        // rustc counts columns in characters, where clang and swiftc count bytes.
        if self.path.extension().is_some_and(|extension| extension == "rs") {
            byte = byte.and_then(|column| line.char_indices().nth(column)).map(|(at, _)| at);
        }
        let word = word_at(line, byte);
        let position = |at: usize| Position::new(number as u32, width(&line[..at], self.encoding));
        Range::new(position(word.start), position(word.end))
    }

    /// What a line of the buffer was, in each text that was compiled with it.
    pub fn compiled_places(&self, line: u32) -> Vec<Place> {
        let mut places = Vec::new();
        for Hints { source, .. } in self.hints.iter().flatten() {
            if let Some(line) = self.aligned(source, |alignment| alignment.old_line(line as usize))
            {
                places.push(Place { source: Arc::clone(source), line, column: None });
            }
        }
        places
    }

    /// One for each line that costs, at its end.
    pub fn inlay_hints(&self, range: Range) -> Vec<InlayHint> {
        let wanted = range.start.line as usize..=range.end.line as usize;
        let mut by_line = BTreeMap::new();
        for hints in self.hints.iter().flatten() {
            self.aligned(&hints.source, |alignment| {
                for (&old, costs) in &hints.lines {
                    if let Some(line) = alignment.new_line(old).filter(|line| wanted.contains(line))
                    {
                        by_line.entry(line).or_insert(costs);
                    }
                }
            });
        }
        let mut inlay_hints = Vec::new();
        for (line, costs) in by_line {
            let end = Position::new(line as u32, width(self.buffer.line(line), self.encoding));
            // Resolving a hint is a request about its document.
            let data = Some(serde_json::json!({"uri": self.uri}));
            inlay_hints.push(InlayHint { data, ..inlay_hint(end, costs.label()) });
        }
        inlay_hints
    }
}
