//! In the protocol a lone CR ends a line, and in the library only LF does.
//!
//! So the database gets an LF for each lone CR, and both count the same lines. Which LFs those are
//! is kept here, because an edit can bring a CR and an LF together, and they then end only one line.

use std::borrow::Cow;
use std::ops::Range;

use irdb::{FileId, Position, Snapshot};

/// Lines count from 1.
pub struct LineEnds {
    /// The lines that end with a lone CR in the editor, sorted.
    lone_returns: Vec<u32>,
    last_line: u32,
}

impl LineEnds {
    /// Also returns the text for the database.
    pub fn of(text: &str) -> (LineEnds, Cow<'_, str>) {
        let bytes = text.as_bytes();
        let mut ends = LineEnds { lone_returns: Vec::new(), last_line: 1 };
        let mut converted = Cow::Borrowed(text);
        for at in memchr::memchr2_iter(b'\n', b'\r', bytes) {
            if bytes[at] == b'\r' {
                if bytes.get(at + 1) == Some(&b'\n') {
                    continue;
                }
                converted.to_mut().replace_range(at..=at, "\n");
                ends.lone_returns.push(ends.last_line);
            }
            ends.last_line += 1;
        }
        (ends, converted)
    }

    /// Notes an edit in the editor, and returns the one that the database needs for it.
    pub fn edit(
        &mut self,
        snapshot: &Snapshot,
        file: FileId,
        range: Range<Position>,
        text: &str,
    ) -> irdb::Result<(Range<Position>, String)> {
        let text_end = Position::new(self.last_line, u32::MAX);
        let mut start = range.start.min(text_end);
        let mut end = range.end.clamp(start, text_end);

        // The edit takes in a line's end on either side that may pair up with something.
        let mut widened = String::new();
        if self.ends_with_return(start.line - 1)
            && snapshot.text(file, Position::new(start.line, 1)..start)?.is_empty()
        {
            start = Position::new(start.line - 1, u32::MAX);
            widened.push('\r');
        }
        widened.push_str(text);
        let next_line = Position::new(end.line + 1, 1);
        if widened.ends_with('\r')
            && !self.ends_with_return(end.line)
            && snapshot.text(file, end..next_line)? == "\n"
        {
            end = next_line;
            widened.push('\n');
        }

        let (inserted, converted) = LineEnds::of(&widened);
        self.splice(start.line..end.line, &inserted);
        Ok((start..end, converted.into_owned()))
    }

    fn ends_with_return(&self, line: u32) -> bool {
        self.lone_returns.binary_search(&line).is_ok()
    }

    /// Replaces the ends of some lines.
    fn splice(&mut self, lines: Range<u32>, inserted: &LineEnds) {
        let new_end = lines.start + inserted.last_line - 1;
        let first = self.lone_returns.partition_point(|&line| line < lines.start);
        let after = self.lone_returns.partition_point(|&line| line < lines.end);
        for line in &mut self.lone_returns[after..] {
            *line = *line - lines.end + new_end;
        }
        let added = inserted.lone_returns.iter().map(|line| line - 1 + lines.start);
        self.lone_returns.splice(first..after, added);
        self.last_line = self.last_line - lines.end + new_end;
    }
}

#[cfg(test)]
mod tests {
    use irdb::{Database, Position};

    use super::LineEnds;

    #[test]
    fn edits_give_what_a_fresh_text_has() {
        let text = "a\r\nb\rc\n\r\rd\r";
        let places = [
            (1, 1, 0),
            (1, 9, 1),
            (2, 2, 4),
            (3, 1, 5),
            (3, 2, 6),
            (4, 1, 7),
            (5, 9, 8),
            (9, 1, 11),
        ];
        let mut db = Database::new();
        for (nth, &(first, from, start)) in places.iter().enumerate() {
            for &(last, to, end) in &places[nth..] {
                for inserted in ["", "x", "\n", "\r", "\nx\r", "x\r\ny"] {
                    let (mut ends, converted) = LineEnds::of(text);
                    let file = db.add_text("a.ll", &converted).unwrap();
                    let range = Position::new(first, from)..Position::new(last, to);
                    let (range, new) = ends.edit(&db.read(), file, range, inserted).unwrap();
                    db.edit(file, range, &new).unwrap();

                    let edited = [&text[..start], inserted, &text[end..]].concat();
                    let (fresh, expected) = LineEnds::of(&edited);
                    let whole = Position::new(1, 1)..Position::new(99, 1);
                    assert_eq!(db.read().text(file, whole).unwrap(), expected, "{edited:?}");
                    assert_eq!(ends.lone_returns, fresh.lone_returns, "{edited:?}");
                    assert_eq!(ends.last_line, fresh.last_line, "{edited:?}");
                }
            }
        }
    }
}
