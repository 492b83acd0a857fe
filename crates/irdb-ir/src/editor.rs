//! Copies a function's text while changing parts of it, and keeps its line ends and indentation.

use std::ops::Range;

pub struct TextEditor<'t> {
    text: &'t [u8],
    out: Vec<u8>,
    /// The text before this has been copied or dropped. Edits must come in order.
    done: usize,
    comment_marker: &'static [u8],
    pub line_end: &'static [u8],
}

/// How the first line of `text` ends.
pub fn line_ending(text: &[u8]) -> &'static [u8] {
    match memchr::memchr(b'\n', text) {
        Some(end) if text[..end].ends_with(b"\r") => b"\r\n",
        _ => b"\n",
    }
}

impl<'t> TextEditor<'t> {
    pub fn new(text: &'t [u8], comment_marker: &'static [u8]) -> Self {
        TextEditor {
            text,
            out: Vec::with_capacity(text.len()),
            done: 0,
            comment_marker,
            line_end: line_ending(text),
        }
    }

    /// Drops `bytes`, and returns the buffer in which to write what replaces them.
    #[inline]
    pub fn replace(&mut self, bytes: Range<usize>) -> &mut Vec<u8> {
        self.out.extend_from_slice(&self.text[self.done..bytes.start.max(self.done)]);
        self.done = self.done.max(bytes.end);
        &mut self.out
    }

    /// The blanks between the start of a line and `offset`, if there is nothing else.
    pub fn indentation(&self, offset: usize) -> Option<&'t [u8]> {
        let start = self.text[..offset].iter().rposition(|byte| !matches!(byte, b' ' | b'\t'))?;
        (self.text[start] == b'\n').then(|| &self.text[start + 1..offset])
    }

    /// Puts a statement before the one at `offset`: on a line of its own if that one starts a line.
    pub fn insert_statement(&mut self, offset: usize, indent: &[u8], statement: &[u8]) {
        let (at, parts) = match self.indentation(offset) {
            Some(own) => (offset - own.len(), [indent, statement, self.line_end]),
            None => (offset, [&b""[..], statement, b" "]),
        };
        let out = self.replace(at..at);
        parts.iter().for_each(|part| out.extend_from_slice(part));
    }

    /// Drops a statement, and its line and comment if it has the line to itself.
    pub fn remove_statement(&mut self, bytes: Range<usize>) {
        let rest = &self.text[bytes.end..];
        let next = rest
            .iter()
            .position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))
            .unwrap_or(rest.len());
        let ends_line =
            rest[next..].starts_with(b"\n") || rest[next..].starts_with(self.comment_marker);
        match self
            .indentation(bytes.start)
            .zip(ends_line.then(|| memchr::memchr(b'\n', rest)).flatten())
        {
            Some((indent, len)) => self.replace(bytes.start - indent.len()..bytes.end + len + 1),
            None => self.replace(bytes),
        };
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.replace(self.text.len()..self.text.len());
        self.out
    }
}
