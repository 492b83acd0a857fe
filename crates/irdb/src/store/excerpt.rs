//! One segment's text in memory, with the means to turn offsets into positions and back.

use std::ops::Range;

use super::File;
use crate::ids::SegmentKey;
use crate::{FileId, Position, Result, Span};

pub(crate) struct Excerpt {
    pub of: (FileId, SegmentKey),
    pub text: Vec<u8>,
    start: Position,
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

    pub fn span(&self, bytes: Range<usize>) -> Span {
        let nth = self.nth_line(bytes.start);
        let line = Position::new(
            self.start.line + nth as u32,
            if nth == 0 { self.start.column } else { 1 },
        );
        let start = line.after(&self.text[self.line_starts[nth] as usize..bytes.start]);
        Span::new(start, start.after(&self.text[bytes]))
    }

    /// A position past its line's end means that end.
    pub fn offset(&self, position: Position) -> usize {
        let nth = position.line.saturating_sub(self.start.line) as usize;
        let Some(line_start) = self.line_starts.get(nth).map(|&start| start as usize) else {
            return self.text.len();
        };
        let line = &self.text[line_start
            ..self.line_starts.get(nth + 1).map_or(self.text.len(), |&next| next as usize - 1)];
        let widths = line.strip_suffix(b"\r").unwrap_or(line).utf8_chunks().flat_map(|chunk| {
            chunk
                .valid()
                .chars()
                .map(char::len_utf8)
                .chain(Some(chunk.invalid().len()).filter(|&len| len > 0))
        });
        let columns = position.column.saturating_sub(if nth == 0 { self.start.column } else { 1 });
        line_start + widths.take(columns as usize).sum::<usize>()
    }
}
