//! A unified diff of a file that arrives in parts.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

const CONTEXT: usize = 3;

pub struct Diff {
    /// Until the first hunk.
    header: Option<String>,
    /// The text before and after, since the last place where no hunk can be open.
    pending: [Vec<u8>; 2],
    /// How many lines came before that, before and after.
    lines: [usize; 2],
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

impl Diff {
    pub fn new(name: &str) -> Diff {
        Diff {
            header: Some(format!("--- {name}\n+++ {name}\n")),
            pending: Default::default(),
            lines: [0; 2],
        }
    }

    pub fn add(&mut self, out: &mut impl Write, old: &[u8], new: Option<&[u8]>) -> io::Result<()> {
        self.pending[0].extend_from_slice(old);
        self.pending[1].extend_from_slice(new.unwrap_or(old));
        // Cut in the middle of a run of unchanged lines, so that the hunks on both sides have their context.
        let [before, after] =
            self.pending.each_ref().map(|text| text.split_inclusive(|&byte| byte == b'\n').rev());
        let mut same = before.zip(after).take_while(|(a, b)| a == b).map(|(line, _)| line.len());
        let kept: usize = same.by_ref().take(CONTEXT + 1).sum();
        if same.nth(CONTEXT - 1).is_some() { self.flush(out, kept) } else { Ok(()) }
    }

    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.flush(out, 0)
    }

    /// Writes the hunks of all but the last `kept` bytes.
    fn flush(&mut self, out: &mut impl Write, kept: usize) -> io::Result<()> {
        let texts = self.pending.each_mut().map(|text| {
            let rest = text.split_off(text.len() - kept);
            std::mem::replace(text, rest)
        });
        let [old, new] = [lines(&texts[0]), lines(&texts[1])];
        // Past the deadline the diff only gets longer.
        let ops = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old,
            &new,
            Some(Instant::now() + Duration::from_secs(2)),
        );
        for hunk in similar::group_diff_ops(ops, CONTEXT) {
            out.write_all(self.header.take().unwrap_or_default().as_bytes())?;
            let span = |side: usize, range: fn(&similar::DiffOp) -> std::ops::Range<usize>| {
                let len: usize = hunk.iter().map(|op| range(op).len()).sum();
                format!("{},{len}", self.lines[side] + range(&hunk[0]).start + usize::from(len > 0))
            };
            writeln!(
                out,
                "@@ -{} +{} @@",
                span(0, similar::DiffOp::old_range),
                span(1, similar::DiffOp::new_range)
            )?;
            for (tag, from, to) in hunk.iter().map(similar::DiffOp::as_tag_tuple) {
                let (mark, added) =
                    if tag == DiffTag::Equal { (b' ', &[][..]) } else { (b'-', &new[to]) };
                for (mark, line) in old[from]
                    .iter()
                    .map(|line| (mark, line))
                    .chain(added.iter().map(|line| (b'+', line)))
                {
                    out.write_all(&[mark])?;
                    out.write_all(line)?;
                    out.write_all(if line.ends_with(b"\n") {
                        b""
                    } else {
                        b"\n\\ No newline at end of file\n"
                    })?;
                }
            }
        }
        self.lines = [self.lines[0] + old.len(), self.lines[1] + new.len()];
        Ok(())
    }
}
