//! Splits a whole text into segments, in parallel and a block at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use irdb_ir::{Dialect, Framing, MAX_ITEM_BYTES};
use rayon::prelude::*;

use super::segment::{Segment, Text};
use super::{File, Languages};
use crate::input::Disk;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub enum Content<'a> {
    Memory(&'a [u8]),
    Disk(&'a Arc<Disk>),
}

const BLOCK_BYTES: u64 = 512 << 10;
/// The search for a place to cut reads this much first, and the rest of the block if that fails.
const PROBE_BYTES: u64 = 32 << 10;

impl Content<'_> {
    pub(crate) fn len(&self) -> u64 {
        match self {
            Content::Memory(bytes) => bytes.len() as u64,
            Content::Disk(disk) => disk.len,
        }
    }

    /// At most `len` bytes from `offset`.
    pub fn read(&self, offset: u64, len: u64) -> Result<Cow<'_, [u8]>> {
        let len = len.min(self.len() - offset) as usize;
        match self {
            Content::Memory(bytes) => Ok(bytes[offset as usize..][..len].into()),
            Content::Disk(disk) => disk.read(offset, len).map(Cow::Owned),
        }
    }
}

pub fn scan(
    file: &File,
    content: Content<'_>,
    dialect: &dyn Dialect,
    framing: Framing,
) -> Result<Vec<Segment>> {
    let scanner =
        Scanner { name: &file.name, languages: &file.languages, content, dialect, framing };
    let cuts = scanner.cuts()?;
    let stretches: Vec<Range<u64>> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
    let split = |stretch: &Range<u64>| scanner.split(stretch.clone());
    let parts: Vec<_> = stretches.par_iter().with_max_len(1).map(split).collect::<Result<_>>()?;

    let mut segments: Vec<Segment> = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    let mut parts = stretches.into_iter().zip(parts);
    while let Some((mut stretch, mut part)) = parts.next() {
        // A cut inside a block comment was no boundary, so what lies around it is split as one.
        while ends_in_comment(&part) && stretch.end < content.len() {
            for (next, _) in parts.by_ref() {
                stretch.end = next.end;
                if scanner.may_close_comment(next)? {
                    break;
                }
            }
            part = scanner.split(stretch.clone())?;
        }
        segments.extend(part);
    }
    if framing == Framing::Log {
        carry_banners_down(&mut segments);
    }
    Ok(segments)
}

pub fn ends_in_comment(segments: &[Segment]) -> bool {
    segments.last().is_some_and(|last| last.piece.ends_in_comment)
}

struct Scanner<'a> {
    name: &'a str,
    languages: &'a Languages,
    content: Content<'a>,
    dialect: &'a dyn Dialect,
    framing: Framing,
}

impl Scanner<'_> {
    /// The text's two ends, and about one boundary between items in each block.
    fn cuts(&self) -> Result<Vec<u64>> {
        let blocks = (1..self.content.len().div_ceil(BLOCK_BYTES)).into_par_iter();
        let inner: Vec<_> =
            blocks.map(|block| self.cut_in_block(block * BLOCK_BYTES)).collect::<Result<_>>()?;
        let mut cuts = vec![0];
        cuts.extend(inner.into_iter().flatten());
        cuts.push(self.content.len());
        Ok(cuts)
    }

    fn cut_in_block(&self, offset: u64) -> Result<Option<u64>> {
        for len in [PROBE_BYTES, BLOCK_BYTES] {
            if let Some(cut) = first_cut(self.dialect, &self.content.read(offset, len)?) {
                return Ok(Some(offset + cut as u64));
            }
        }
        Ok(None)
    }

    /// Both dialects end a block comment one way, and SIL a string of several lines the other.
    fn may_close_comment(&self, stretch: Range<u64>) -> Result<bool> {
        let bytes = self.content.read(stretch.start, stretch.end - stretch.start)?;
        Ok(["*/", "\"\"\""]
            .iter()
            .any(|end| memchr::memmem::find(&bytes, end.as_bytes()).is_some()))
    }

    fn split(&self, stretch: Range<u64>) -> Result<Vec<Segment>> {
        if stretch.end - stretch.start > MAX_ITEM_BYTES as u64 {
            return Err(Error::Unsupported(format!(
                "{}: one function or item is larger than the limit of 1 GiB",
                self.name
            )));
        }
        let bytes = self.content.read(stretch.start, stretch.end - stretch.start)?;
        let pieces = self.dialect.split(&bytes, self.framing);
        let mut segments = Vec::with_capacity(pieces.len());
        let mut start = 0;
        for piece in pieces {
            let own = &bytes[start..start + piece.len];
            let text = match self.content {
                Content::Memory(_) => Text::Memory(own.into()),
                Content::Disk(disk) => Text::Disk(Arc::clone(disk), stretch.start + start as u64),
            };
            start += piece.len;
            let code_start = piece.function.as_ref().map_or(own.len(), |head| head.start as usize);
            let mut segment = Segment::new(piece, own, text);
            if self.framing == Framing::Log {
                segment.banner = self.languages.last_banner(&own[..code_start]);
            }
            segments.push(segment);
        }
        Ok(segments)
    }
}

/// One banner stands above all the functions that a pass printed.
fn carry_banners_down(segments: &mut [Segment]) {
    let mut latest = None;
    for segment in segments {
        if segment.banner.is_some() {
            latest = segment.banner.clone();
        }
        segment.banner = latest.clone();
    }
}

/// The start of the first item that follows a whole line of code, before the comments that lead up to it.
fn first_cut(dialect: &dyn Dialect, bytes: &[u8]) -> Option<usize> {
    let mut after_code = None;
    let mut ends = memchr::memchr_iter(b'\n', bytes);
    let mut start = ends.next()? + 1;
    for end in ends {
        let line = bytes[start..=end].trim_ascii_start();
        if after_code.is_some() && dialect.starts_item(line) {
            return after_code;
        }
        if !line.is_empty() && !line.starts_with(dialect.description().comment_marker.as_bytes()) {
            after_code = Some(end + 1);
        }
        start = end + 1;
    }
    None
}
