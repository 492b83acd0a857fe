//! A source file's text, by lines.

use lsp_types::{Position, Range};
use xxhash_rust::xxh3::xxh3_64;

use crate::convert::Encoding;

/// The text in the editor. As in the protocol, LF, CRLF and a lone CR each end a line.
pub struct Buffer {
    /// Each with its ending. There is always a last one, which has none.
    lines: Vec<String>,
    hashes: Vec<u64>,
}

fn split_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut start = 0;
    let bytes = text.as_bytes();
    for (at, &byte) in bytes.iter().enumerate() {
        if byte == b'\n' || (byte == b'\r' && bytes.get(at + 1) != Some(&b'\n')) {
            lines.push(&text[start..=at]);
            start = at + 1;
        }
    }
    lines.push(&text[start..]);
    lines
}

fn content(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

fn hash(line: &str) -> u64 {
    xxh3_64(content(line).trim_start_matches('\u{feff}').as_bytes())
}

/// A hash for each line, to compare with [`Buffer::hashes`].
pub fn line_hashes(text: &[u8]) -> Vec<u64> {
    split_lines(&String::from_utf8_lossy(text)).into_iter().map(hash).collect()
}

impl Buffer {
    pub fn new(text: &str) -> Buffer {
        let lines = split_lines(text);
        let hashes = lines.iter().map(|line| hash(line)).collect();
        Buffer { lines: lines.into_iter().map(String::from).collect(), hashes }
    }

    pub fn hashes(&self) -> &[u64] {
        &self.hashes
    }

    pub fn text(&self) -> String {
        self.lines.concat()
    }

    /// Each without its ending.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(|line| content(line))
    }

    /// Without its ending.
    pub fn line(&self, number: usize) -> &str {
        self.lines.get(number).map_or("", |line| content(line))
    }

    /// That of the first line.
    pub fn line_ending(&self) -> &str {
        let first = &self.lines[0];
        Some(&first[content(first).len()..]).filter(|ending| !ending.is_empty()).unwrap_or("\n")
    }

    pub fn edit(&mut self, range: Range, text: &str, encoding: Encoding) {
        let (first, from) = self.locate(range.start, encoding);
        let (last, to) = self.locate(range.end.max(range.start), encoding);
        // An LF at the start of the new text joins a CR that ends the line before.
        let before = first.saturating_sub(1);
        let mut joined = self.lines[before..first].concat();
        joined.extend([&self.lines[first][..from], text, &self.lines[last][to..]]);

        let mut new = Buffer::new(&joined);
        if last + 1 < self.lines.len() {
            new.lines.pop();
            new.hashes.pop();
        }
        self.lines.splice(before..=last, new.lines);
        self.hashes.splice(before..=last, new.hashes);
    }

    /// A line and a byte in it. A place past the end of a line, or of the text, means that end.
    fn locate(&self, position: Position, encoding: Encoding) -> (usize, usize) {
        let last = self.lines.len() - 1;
        let number = position.line as usize;
        if number > last {
            return (last, self.lines[last].len());
        }
        let line = self.line(number);
        let mut units = 0;
        for (at, character) in line.char_indices() {
            units += encoding.units(character);
            if units > position.character {
                return (number, at);
            }
        }
        (number, line.len())
    }
}

/// The length of some text in the client's units.
pub fn width(text: &str, encoding: Encoding) -> u32 {
    text.chars().map(|character| encoding.units(character)).sum()
}

/// The word or sign at a byte of a line. Without one there, the whole line less its indentation.
pub fn word_at(line: &str, byte: Option<usize>) -> std::ops::Range<usize> {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    if let Some(start) = byte
        && let Some(rest) = line.get(start..)
        && let Some(first) = rest.chars().next().filter(|first| !first.is_whitespace())
    {
        let word = rest.len() - rest.trim_start_matches(is_in_word).len();
        return start..start + word.max(first.len_utf8());
    }
    let end = line.trim_end().len();
    end - line.trim().len()..end
}

#[cfg(test)]
mod tests {
    use lsp_types::{Position, Range};

    use super::{Buffer, Encoding};

    #[test]
    fn edits_give_what_a_fresh_buffer_has() {
        let text = "a\r\n😀b\rc\n\nd";
        let places =
            [(0, 0, 0), (0, 9, 1), (1, 2, 7), (2, 0, 9), (3, 0, 11), (4, 1, 13), (9, 0, 13)];
        for (nth, &(first, from, start)) in places.iter().enumerate() {
            for &(last, to, end) in &places[nth..] {
                for inserted in ["", "x", "\n", "\r", "x\r\ny"] {
                    let mut buffer = Buffer::new(text);
                    let range = Range::new(Position::new(first, from), Position::new(last, to));
                    buffer.edit(range, inserted, Encoding::Utf16);
                    let fresh = Buffer::new(&[&text[..start], inserted, &text[end..]].concat());
                    assert_eq!((buffer.lines, buffer.hashes), (fresh.lines, fresh.hashes));
                }
            }
        }
    }
}
