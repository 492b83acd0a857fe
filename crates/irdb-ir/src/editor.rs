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
        if self.text[start] == b'\n' { Some(&self.text[start + 1..offset]) } else { None }
    }

    /// Puts a statement before the one at `offset`: on a line of its own if that one starts a line.
    pub fn insert_statement(&mut self, offset: usize, indent: &[u8], statement: &[u8]) {
        let Some(own_indent) = self.indentation(offset) else {
            let out = self.replace(offset..offset);
            out.extend_from_slice(statement);
            out.push(b' ');
            return;
        };
        let line_start = offset - own_indent.len();
        let line_end = self.line_end;
        let out = self.replace(line_start..line_start);
        out.extend_from_slice(indent);
        out.extend_from_slice(statement);
        out.extend_from_slice(line_end);
    }

    /// Puts a statement after the one with these bytes: on a line of its own if that one has its own.
    pub fn append_statement(&mut self, previous: Range<usize>, statement: &[u8]) {
        let rest = &self.text[previous.end..];
        let line = &rest[..memchr::memchr(b'\n', rest).map_or(0, |len| len + 1)];
        let after = line.trim_ascii();
        let ends_line =
            !line.is_empty() && (after.is_empty() || after.starts_with(self.comment_marker));
        let (at, parts) = match self.indentation(previous.start) {
            Some(indent) if ends_line => {
                (previous.end + line.len(), [indent, statement, self.line_end])
            }
            _ => (previous.end, [&b" "[..], statement, b" "]),
        };
        self.replace(at..at).extend(parts.concat());
    }

    /// Drops a statement, and its line and comment if it has the line to itself.
    pub fn remove_statement(&mut self, bytes: Range<usize>) {
        if let Some(indent) = self.indentation(bytes.start)
            && let Some(next_line) = self.next_line_after_code(bytes.end)
        {
            self.replace(bytes.start - indent.len()..next_line);
        } else {
            self.replace(bytes);
        }
    }

    /// Where the next line starts, if no more code follows `offset` on its own.
    fn next_line_after_code(&self, offset: usize) -> Option<usize> {
        let rest = &self.text[offset..];
        let next = rest.iter().position(|byte| !matches!(byte, b' ' | b'\t' | b'\r'))?;
        if rest[next] != b'\n' && !rest[next..].starts_with(self.comment_marker) {
            return None;
        }
        Some(offset + memchr::memchr(b'\n', rest)? + 1)
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.replace(self.text.len()..self.text.len());
        self.out
    }
}
