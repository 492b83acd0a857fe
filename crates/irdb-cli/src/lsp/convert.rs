//! Between irdb's positions, which count characters from 1, and the client's.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use irdb::{FileId, Position, Result, Snapshot, Span};
use lsp_types::{self as lsp, PositionEncodingKind, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What a path must have escaped to be part of a URI.
const PATH_ESCAPES: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The units in which the client counts columns.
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

/// Converts the positions of one file.
#[derive(Clone, Copy)]
pub struct Converter<'a> {
    snapshot: &'a Snapshot,
    pub file: FileId,
    encoding: Encoding,
}

impl<'a> Converter<'a> {
    pub fn new(snapshot: &'a Snapshot, file: FileId, encoding: Encoding) -> Self {
        Converter { snapshot, file, encoding }
    }

    /// From the client. A place inside a character means its start, and one past a line's end that end.
    pub fn position(self, place: lsp::Position) -> Result<Position> {
        let mut position = Position::new(place.line.saturating_add(1), 1);
        if place.character == 0 {
            return Ok(position);
        }
        let mut units = 0;
        for character in self.snapshot.line(self.file, position.line)?.chars() {
            units += self.encoding.units(character);
            if units > place.character {
                break;
            }
            position.column += 1;
        }
        Ok(position)
    }

    pub fn positions(self, range: lsp::Range) -> Result<Range<Position>> {
        Ok(self.position(range.start)?..self.position(range.end)?)
    }

    /// For the client.
    pub fn place(self, position: Position) -> Result<lsp::Position> {
        let mut place = lsp::Position::new(position.line - 1, 0);
        if position.column != 1 {
            let before =
                self.snapshot.text(self.file, Position::new(position.line, 1)..position)?;
            place.character = before.chars().map(|character| self.encoding.units(character)).sum();
        }
        Ok(place)
    }

    pub fn range(self, span: Span) -> Result<lsp::Range> {
        Ok(lsp::Range::new(self.place(span.start)?, self.place(span.end)?))
    }

    /// A place in another open file, whose name is its URI.
    pub fn location_in(self, name: &str, span: Span) -> Result<lsp::Location> {
        let (Some(file), Ok(uri)) = (self.snapshot.file_named(name), name.parse()) else {
            return Err(irdb::Error::Stale);
        };
        Ok(lsp::Location::new(uri, Converter { file, ..self }.range(span)?))
    }

    pub fn edits(self, edits: Vec<irdb::TextEdit>) -> Result<Vec<lsp::TextEdit>> {
        let mut converted = Vec::with_capacity(edits.len());
        for edit in edits {
            converted.push(lsp::TextEdit::new(self.range(edit.span)?, edit.text));
        }
        Ok(converted)
    }
}

/// Where a source line is. A path that debug information leaves relative is taken to start beside
/// the IR file.
pub fn source_location(frame: &irdb::Frame, beside: &Uri) -> Option<lsp::Location> {
    let path = Path::new(frame.directory.as_deref().unwrap_or("")).join(&frame.file);
    let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
    let encoded = utf8_percent_encode(&path.to_string_lossy(), PATH_ESCAPES).to_string();
    let uri = if path.is_absolute() {
        format!("file://{encoded}")
    } else {
        let (folder, _) = beside.as_str().rsplit_once('/')?;
        format!("{folder}/{encoded}")
    };
    // Line 0 means that the compiler gave none.
    let line = frame.line.checked_sub(1)?;
    let start = lsp::Position::new(line, frame.column.saturating_sub(1));
    Some(lsp::Location::new(uri.parse().ok()?, lsp::Range::new(start, start)))
}
