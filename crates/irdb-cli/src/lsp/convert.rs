//! Between irdb's positions, which count characters from 1, and the client's.

use std::ops::Range;

use irdb::{FileId, Position, Result, Snapshot, Span};
use lsp_types::{self as lsp, PositionEncodingKind, Uri};
use percent_encoding::utf8_percent_encode;

use crate::render::PATH_ESCAPES;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    Utf32,
}

impl Encoding {
    pub fn named(name: &str) -> Option<Encoding> {
        [Encoding::Utf8, Encoding::Utf16, Encoding::Utf32]
            .into_iter()
            .find(|encoding| encoding.kind().as_str() == name)
    }

    pub fn kind(self) -> PositionEncodingKind {
        match self {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
            Encoding::Utf32 => PositionEncodingKind::UTF32,
        }
    }

    fn units(self, character: char) -> u32 {
        match self {
            Encoding::Utf8 => character.len_utf8() as u32,
            Encoding::Utf16 => character.len_utf16() as u32,
            Encoding::Utf32 => 1,
        }
    }
}

/// One file, in the client's encoding.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub snapshot: &'a Snapshot,
    pub file: FileId,
    encoding: Encoding,
}

impl<'a> Reader<'a> {
    pub fn new(snapshot: &'a Snapshot, file: FileId, encoding: Encoding) -> Self {
        Reader { snapshot, file, encoding }
    }

    pub fn position(self, lsp::Position { line, character }: lsp::Position) -> Result<Position> {
        let line = line.saturating_add(1);
        let text =
            if character == 0 { String::new() } else { self.snapshot.line(self.file, line)? };
        let ends = text.chars().scan(0, |end, c| {
            Some(std::mem::replace(end, *end + self.encoding.units(c)) + self.encoding.units(c))
        });
        Ok(Position::new(line, 1 + ends.take_while(|&end| end <= character).count() as u32))
    }

    pub fn positions(self, range: lsp::Range) -> Result<Range<Position>> {
        Ok(self.position(range.start)?..self.position(range.end)?)
    }

    pub fn place(self, position: Position) -> Result<lsp::Position> {
        let before = if position.column == 1 {
            String::new()
        } else {
            self.snapshot.text(self.file, Position::new(position.line, 1)..position)?
        };
        Ok(lsp::Position::new(
            position.line - 1,
            before.chars().map(|c| self.encoding.units(c)).sum(),
        ))
    }

    pub fn range(self, span: Span) -> Result<lsp::Range> {
        Ok(lsp::Range::new(self.place(span.start)?, self.place(span.end)?))
    }

    pub fn edits(self, edits: Vec<irdb::TextEdit>) -> Result<Vec<lsp::TextEdit>> {
        edits
            .into_iter()
            .map(|edit| Ok(lsp::TextEdit::new(self.range(edit.span)?, edit.text)))
            .collect()
    }
}

/// Where a source line is. A path that debug information leaves relative is taken to start beside the IR file.
pub fn source_location(frame: &irdb::Frame, beside: &Uri) -> Option<lsp::Location> {
    let path = std::path::Path::new(frame.directory.as_deref().unwrap_or("")).join(&frame.file);
    let encoded = utf8_percent_encode(
        &path
            .components()
            .filter(|part| *part != std::path::Component::CurDir)
            .collect::<std::path::PathBuf>()
            .to_string_lossy(),
        PATH_ESCAPES,
    )
    .to_string();
    let uri = if path.is_absolute() {
        format!("file://{encoded}")
    } else {
        format!("{}/{encoded}", beside.as_str().rsplit_once('/')?.0)
    };
    let start = lsp::Position::new(frame.line.checked_sub(1)?, frame.column.saturating_sub(1));
    Some(lsp::Location::new(uri.parse().ok()?, lsp::Range::new(start, start)))
}
