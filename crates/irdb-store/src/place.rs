//! Places in IR text, and in the program that it was compiled from.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A place in a file. Lines and columns count from 1, and columns count Unicode characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Position {
    /// From 1.
    pub line: u32,
    /// From 1.
    pub column: u32,
}

impl Position {
    /// The position with this line and column.
    pub fn new(line: u32, column: u32) -> Self {
        Position { line, column }
    }

    /// The position after `text`, which starts here.
    #[doc(hidden)]
    pub fn after(self, text: &[u8]) -> Position {
        match memchr::memrchr(b'\n', text) {
            Some(last) => Position::new(
                self.line + count_lines(text),
                1 + count_characters(&text[last + 1..]),
            ),
            None => Position::new(self.line, self.column + count_characters(text)),
        }
    }
}

pub fn count_lines(text: &[u8]) -> u32 {
    memchr::memchr_iter(b'\n', text).count() as u32
}

pub fn count_characters(text: &[u8]) -> u32 {
    if text.is_ascii() {
        return text.len() as u32;
    }
    String::from_utf8_lossy(text).chars().count() as u32
}

/// The text from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "FlatSpan", into = "FlatSpan")]
#[non_exhaustive]
pub struct Span {
    /// The first character.
    pub start: Position,
    /// Just past the last character.
    pub end: Position,
}

impl Span {
    /// The span between two positions.
    pub fn new(start: Position, end: Position) -> Self {
        Span { start, end }
    }
}

/// A span as JSON has it.
#[derive(Serialize, Deserialize)]
struct FlatSpan {
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
}

impl From<Span> for FlatSpan {
    fn from(Span { start, end }: Span) -> Self {
        FlatSpan {
            line: start.line,
            column: start.column,
            end_line: end.line,
            end_column: end.column,
        }
    }
}

impl From<FlatSpan> for Span {
    fn from(flat: FlatSpan) -> Self {
        Span::new(
            Position::new(flat.line, flat.column),
            Position::new(flat.end_line, flat.end_column),
        )
    }
}

/// Such as `14:3`.
impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.line, self.column)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (line, column) = text.split_once(':').unwrap_or((text, ""));
        match (line.parse(), column.parse()) {
            (Ok(line), Ok(column)) => Ok(Position::new(line, column)),
            _ => Err(Error::Unsupported(format!("`{text}` is not a position such as `14:3`"))),
        }
    }
}

/// Such as `14:3-14:20`.
impl fmt::Display for Span {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}-{}", self.start, self.end)
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Some((start, end)) = text.split_once('-') else {
            return Err(Error::Unsupported(format!("`{text}` is not a span such as `14:3-14:20`")));
        };
        Ok(Span::new(start.parse()?, end.parse()?))
    }
}

/// A place in the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// As the compiler recorded it.
    pub file: String,
    /// From 1, or 0 if the compiler gave none.
    pub line: u32,
    /// From 1, or 0 if the compiler gave none.
    pub column: u32,
    /// The source function around the place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The directory that a relative `file` starts from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
}

impl Frame {
    /// Its `file`, from its `directory`.
    pub fn path(&self) -> PathBuf {
        irdb_ir::source_path(self.directory.as_deref(), &self.file)
    }

    /// Whether it is on this line of a file whose path ends with `file`.
    pub fn is_at(&self, file: &str, line: u32) -> bool {
        self.line == line && self.path().ends_with(file.trim_start_matches("./"))
    }

    #[doc(hidden)]
    pub fn of(
        irdb_ir::SourceFrame { file, line, column, function, directory }: irdb_ir::SourceFrame,
    ) -> Self {
        Frame { file, line, column, function, directory }
    }
}

impl From<&irdb_ir::Spot> for Frame {
    fn from(place: &irdb_ir::Spot) -> Frame {
        Frame {
            file: place.file.name.clone(),
            line: place.line,
            column: place.column,
            function: place.function.as_deref().map(Into::into),
            directory: place.file.directory.clone(),
        }
    }
}

/// What debug information says about an instruction or object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// Where it was written.
    #[serde(flatten)]
    pub frame: Option<Frame>,
    /// The variable concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variable: Option<String>,
    /// The part of the variable, such as `header.flags[2]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The calls that it was inlined through, innermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inlined_at: Vec<Frame>,
}

/// Such as `main.c:4:9`, without the line or column that the compiler left out.
impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Frame { file, line, column, .. } = self;
        match (line, column) {
            (0, _) => write!(out, "{file}"),
            (_, 0) => write!(out, "{file}:{line}"),
            _ => write!(out, "{file}:{line}:{column}"),
        }
    }
}

/// Such as "`p.y` at main.c:4:9, inlined at main.c:12:3".
impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(variable) = &self.variable {
            match &self.field {
                Some(element) if element.starts_with('[') => write!(out, "`{variable}{element}`")?,
                Some(field) => write!(out, "`{variable}.{field}`")?,
                None => write!(out, "`{variable}`")?,
            }
        }
        if let Some(frame) = &self.frame {
            if self.variable.is_some() {
                out.write_str(" at ")?;
            }
            write!(out, "{frame}")?;
        }
        for call in &self.inlined_at {
            write!(out, ", inlined at {call}")?;
        }
        Ok(())
    }
}
