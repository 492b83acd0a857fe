//! Between irdb's positions, which count characters from 1, and the client's.

use std::cell::RefCell;
use std::ops::Range;

use irdb::{FileId, Position, Result, Snapshot, Span};
use lsp_types::{self as lsp, PositionEncodingKind};

use super::guard::Stop;

/// The units in which the client counts columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    pub fn units(self, character: char) -> u32 {
        match self {
            Encoding::Utf8 => character.len_utf8() as u32,
            Encoding::Utf16 => character.len_utf16() as u32,
            Encoding::Utf32 => 1,
        }
    }
}

/// One line's columns in the client's units.
struct Ruler {
    line: u32,
    characters: u32,
    /// In text order.
    wide: Vec<WideCharacter>,
}

/// A character of more than one unit.
struct WideCharacter {
    /// From 0.
    index: u32,
    /// How many more units than characters the line has, up to and including this one.
    surplus: u32,
}

impl Ruler {
    fn new(line: u32, text: &str, encoding: Encoding) -> Ruler {
        if text.is_ascii() {
            return Ruler { line, characters: text.len() as u32, wide: Vec::new() };
        }
        let mut ruler = Ruler { line, characters: 0, wide: Vec::new() };
        let mut surplus = 0;
        for character in text.chars() {
            let units = encoding.units(character);
            if units > 1 {
                surplus += units - 1;
                ruler.wide.push(WideCharacter { index: ruler.characters, surplus });
            }
            ruler.characters += 1;
        }
        ruler
    }

    fn units_before(&self, column: u32) -> u32 {
        let characters = column.saturating_sub(1).min(self.characters);
        let wide = &self.wide[..self.wide.partition_point(|wide| wide.index < characters)];
        characters + wide.last().map_or(0, |last| last.surplus)
    }
}

/// Converts the positions of one file.
pub struct Converter<'a> {
    snapshot: &'a Snapshot,
    pub file: FileId,
    encoding: Encoding,
    stop: Option<&'a Stop>,
    /// For the last line asked about. A table's one line may hold thousands of mentions.
    ruler: RefCell<Option<Ruler>>,
}

impl<'a> Converter<'a> {
    pub fn new(snapshot: &'a Snapshot, file: FileId, encoding: Encoding) -> Self {
        Converter { snapshot, file, encoding, stop: None, ruler: RefCell::default() }
    }

    /// Makes each position for the client fail once `stop` is raised, which ends any loop over them.
    pub fn until(self, stop: &'a Stop) -> Self {
        Converter { stop: Some(stop), ..self }
    }

    /// From the client. A place inside a character means its start, and one past a line's end that end.
    pub fn position(&self, place: lsp::Position) -> Result<Position> {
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

    pub fn positions(&self, range: lsp::Range) -> Result<Range<Position>> {
        Ok(self.position(range.start)?..self.position(range.end)?)
    }

    /// For the client.
    pub fn place(&self, position: Position) -> Result<lsp::Position> {
        if let Some(stop) = self.stop {
            stop.check()?;
        }
        let mut place = lsp::Position::new(position.line - 1, 0);
        if position.column != 1 {
            let Position { line, column, .. } = position;
            let ruler = match self.ruler.take() {
                Some(ruler) if ruler.line == line => ruler,
                _ => Ruler::new(line, &self.snapshot.line(self.file, line)?, self.encoding),
            };
            place.character = ruler.units_before(column);
            self.ruler.replace(Some(ruler));
        }
        Ok(place)
    }

    pub fn range(&self, span: Span) -> Result<lsp::Range> {
        Ok(lsp::Range::new(self.place(span.start)?, self.place(span.end)?))
    }

    pub fn edits(&self, edits: Vec<irdb::TextEdit>) -> Result<Vec<lsp::TextEdit>> {
        let mut converted = Vec::with_capacity(edits.len());
        for edit in edits {
            converted.push(lsp::TextEdit::new(self.range(edit.span)?, edit.text));
        }
        Ok(converted)
    }
}
