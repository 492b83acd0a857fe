//! One segment's text in memory, with the means to turn offsets into positions and back.

use std::ops::Range;
use std::sync::OnceLock;

use irdb_ir::{Statements, cancellation};

use super::File;
use crate::ids::SegmentKey;
use crate::{FileId, Position, Result, Span};

pub struct Excerpt {
    pub of: (FileId, SegmentKey),
    pub text: Vec<u8>,
    start: Position,
    /// Offsets in `text`. The first is 0, though a segment may start in the middle of a line.
    line_starts: OnceLock<Vec<u32>>,
    /// Where lowering found its instructions, if a batch has lowered it from this very text.
    pub statements: OnceLock<Statements>,
}

impl Excerpt {
    pub fn new(id: FileId, file: &File, key: SegmentKey) -> Result<Excerpt> {
        let segment = &file.segments[key];
        let text = segment.read()?.into_owned();
        let start = file.start_of(segment.index);
        Ok(Excerpt {
            of: (id, key),
            text,
            start,
            line_starts: OnceLock::new(),
            statements: OnceLock::new(),
        })
    }

    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let later = memchr::memchr_iter(b'\n', &self.text).map(|newline| newline as u32 + 1);
            let mut starts = Vec::with_capacity(self.text.len() / 32);
            starts.push(0);
            starts.extend(later);
            starts
        })
    }

    fn nth_line(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset) - 1
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.start.line + self.nth_line(offset) as u32
    }

    /// The column at which the segment's part of its `nth` line starts.
    fn first_column(&self, nth: usize) -> u32 {
        if nth == 0 { self.start.column } else { 1 }
    }

    pub fn span(&self, bytes: Range<usize>) -> Span {
        // Every long answer is a loop over this.
        cancellation::poll();
        let nth = self.nth_line(bytes.start);
        let line = Position::new(self.start.line + nth as u32, self.first_column(nth));
        let start = line.after(&self.text[self.line_starts()[nth] as usize..bytes.start]);
        Span::new(start, start.after(&self.text[bytes]))
    }

    /// The spans of many ranges, in text order. A long line is counted once, however many it holds.
    pub fn spans(&self, mut ranges: Vec<Range<usize>>) -> Vec<Span> {
        ranges.sort_unstable_by_key(|bytes| bytes.start);
        let mut spans = Vec::with_capacity(ranges.len());
        let mut counted = 0;
        let mut start = self.start;
        for bytes in ranges {
            cancellation::poll();
            start = start.after(&self.text[counted..bytes.start]);
            counted = bytes.start;
            spans.push(Span::new(start, start.after(&self.text[bytes])));
        }
        spans
    }

    /// A position past its line's end means that end.
    pub fn offset(&self, position: Position) -> usize {
        let nth = position.line.saturating_sub(self.start.line) as usize;
        let Some(&start) = self.line_starts().get(nth) else { return self.text.len() };
        let start = start as usize;
        let end =
            self.line_starts().get(nth + 1).map_or(self.text.len(), |&next| next as usize - 1);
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
