//! A unified diff of a file that arrives in parts.
//!
//! The file is never held whole. Text is gathered until it ends with enough unchanged lines that no
//! hunk can span them, and is then diffed up to the middle of those lines: the hunks before have
//! their trailing context, and the lines that are kept are the leading context of the next.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 3;

/// Past this, the search for the shortest diff stops, and the diff only gets longer.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Diff {
    /// Until the first hunk, since a file without changes has no header.
    header: Option<String>,
    old: Side,
    new: Side,
}

/// The file before or after the rewrite.
#[derive(Default)]
struct Side {
    /// The text that is not yet diffed.
    pending: Vec<u8>,
    /// How many lines came before that.
    lines_done: usize,
}

impl Side {
    /// Takes all but the last `kept` bytes of the pending text.
    fn take(&mut self, kept: usize) -> Vec<u8> {
        let rest = self.pending.split_off(self.pending.len() - kept);
        std::mem::replace(&mut self.pending, rest)
    }

    /// Lines of the pending text, from 0, as a hunk's header gives them. A hunk that has no lines
    /// on this side names the line before.
    fn place(&self, start: usize, len: usize) -> String {
        let first = self.lines_done + start + usize::from(len > 0);
        format!("{first},{len}")
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}

impl Diff {
    pub fn new(name: &str) -> Diff {
        let header = format!("--- {name}\n+++ {name}\n");
        Diff { header: Some(header), old: Side::default(), new: Side::default() }
    }

    pub fn add(&mut self, out: &mut impl Write, old: &[u8], new: &[u8]) -> io::Result<()> {
        self.old.pending.extend_from_slice(old);
        self.new.pending.extend_from_slice(new);
        match self.bytes_after_cut() {
            Some(kept) => self.flush(out, kept),
            None => Ok(()),
        }
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.flush(out, 0)
    }

    /// If the pending text ends with `2 * CONTEXT + 1` unchanged lines, the size of the last
    /// `CONTEXT + 1` of them.
    fn bytes_after_cut(&self) -> Option<usize> {
        let mut from_end = lines(&self.old.pending).rev().zip(lines(&self.new.pending).rev());
        let mut kept = 0;
        for nth in 0..2 * CONTEXT + 1 {
            let (old, new) = from_end.next()?;
            if old != new {
                return None;
            }
            if nth <= CONTEXT {
                kept += old.len();
            }
        }
        Some(kept)
    }

    /// Writes the hunks of all but the last `kept` bytes.
    fn flush(&mut self, out: &mut impl Write, kept: usize) -> io::Result<()> {
        let old_text = self.old.take(kept);
        let new_text = self.new.take(kept);
        let old: Vec<_> = lines(&old_text).collect();
        let new: Vec<_> = lines(&new_text).collect();
        let deadline = Some(Instant::now() + PATIENCE);
        let ops = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        for hunk in similar::group_diff_ops(ops, CONTEXT) {
            self.write_hunk_header(out, &hunk)?;
            for op in hunk {
                if op.tag() == DiffTag::Equal {
                    write_lines(out, b' ', &old[op.old_range()])?;
                } else {
                    write_lines(out, b'-', &old[op.old_range()])?;
                    write_lines(out, b'+', &new[op.new_range()])?;
                }
            }
        }
        self.old.lines_done += old.len();
        self.new.lines_done += new.len();
        Ok(())
    }

    fn write_hunk_header(&mut self, out: &mut impl Write, hunk: &[DiffOp]) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            out.write_all(header.as_bytes())?;
        }
        let old_len = hunk.iter().map(|op| op.old_range().len()).sum();
        let new_len = hunk.iter().map(|op| op.new_range().len()).sum();
        let old = self.old.place(hunk[0].old_range().start, old_len);
        let new = self.new.place(hunk[0].new_range().start, new_len);
        writeln!(out, "@@ -{old} +{new} @@")
    }
}

fn write_lines(out: &mut impl Write, mark: u8, lines: &[&[u8]]) -> io::Result<()> {
    for line in lines {
        out.write_all(&[mark])?;
        out.write_all(line)?;
        if !line.ends_with(b"\n") {
            out.write_all(b"\n\\ No newline at end of file\n")?;
        }
    }
    Ok(())
}
