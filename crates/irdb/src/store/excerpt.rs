//! One segment's text in memory, with the means to turn offsets into positions and back.

use std::ops::Range;

use super::File;
use crate::ids::SegmentKey;
use crate::{FileId, Position, Result, Span};

pub(crate) struct Excerpt {
    pub of: (FileId, SegmentKey),
    pub text: Vec<u8>,
    start: Position,
    /// Offsets in `text`. The first is 0, though a segment may start in the middle of a line.
    line_starts: Vec<u32>,
}

impl Excerpt {
    pub fn new(id: FileId, file: &File, key: SegmentKey) -> Result<Excerpt> {
        let segment = &file.segments[key];
        let text = segment.read()?.into_owned();
        let mut line_starts = Vec::with_capacity(segment.newlines as usize + 1);
        line_starts.push(0);
        line_starts.extend(memchr::memchr_iter(b'\n', &text).map(|newline| newline as u32 + 1));
        Ok(Excerpt { of: (id, key), text, start: file.start_of(segment.index), line_starts })
    }

    fn nth_line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start as usize <= offset) - 1
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.start.line + self.nth_line(offset) as u32
    }

    /// The column at which the segment's part of its `nth` line starts.
    fn first_column(&self, nth: usize) -> u32 {
        if nth == 0 { self.start.column } else { 1 }
    }

    pub fn span(&self, bytes: Range<usize>) -> Span {
        let nth = self.nth_line(bytes.start);
        let line = Position::new(self.start.line + nth as u32, self.first_column(nth));
        let start = line.after(&self.text[self.line_starts[nth] as usize..bytes.start]);
        Span::new(start, start.after(&self.text[bytes]))
    }

    /// A position past its line's end means that end.
    pub fn offset(&self, position: Position) -> usize {
        let nth = position.line.saturating_sub(self.start.line) as usize;
        let Some(&start) = self.line_starts.get(nth) else { return self.text.len() };
        let start = start as usize;
        let end = self.line_starts.get(nth + 1).map_or(self.text.len(), |&next| next as usize - 1);
        let line = &self.text[start..end];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let characters = position.column.saturating_sub(self.first_column(nth));
        start + bytes_of_first(characters as usize, line)
    }
}

/// The size of the first `count` characters. Bytes that are not UTF-8 count as the U+FFFD that
/// stands for them.
fn bytes_of_first(mut count: usize, text: &[u8]) -> usize {
    let mut bytes = 0;
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars().take(count) {
            bytes += character.len_utf8();
            count -= 1;
        }
        if count == 0 {
            break;
        }
        bytes += chunk.invalid().len();
        count -= 1;
    }
    bytes
}
