//! Splits a whole text into segments, in parallel and a block at a time.

use std::borrow::Cow;
use std::sync::Arc;

use irdb_ir::{Dialect, Framing, MAX_ITEM_BYTES};
use rayon::prelude::*;

use super::segment::{Segment, Text};
use crate::input::Disk;
use crate::log::Banner;
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Content<'a> {
    Memory(&'a [u8]),
    Disk(&'a Arc<Disk>),
}

const BLOCK_BYTES: u64 = 512 << 10;
/// The search for a place to cut reads this much first, and the rest of the block if that fails.
const PROBE_BYTES: u64 = 32 << 10;

impl Content<'_> {
    pub fn len(&self) -> u64 {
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

    fn cut_in_block(&self, dialect: &dyn Dialect, offset: u64) -> Result<Option<u64>> {
        let probe =
            |len| Ok(first_cut(dialect, &self.read(offset, len)?).map(|cut| offset + cut as u64));
        probe(PROBE_BYTES)?.map_or_else(|| probe(BLOCK_BYTES), |cut| Ok(Some(cut)))
    }
}

pub(crate) fn scan(
    name: &str,
    content: Content<'_>,
    dialect: &dyn Dialect,
    framing: Framing,
) -> Result<Vec<Segment>> {
    let blocks = (1..content.len().div_ceil(BLOCK_BYTES)).into_par_iter();
    let inner: Vec<_> = blocks
        .map(|block| content.cut_in_block(dialect, block * BLOCK_BYTES))
        .collect::<Result<_>>()?;
    let cuts: Vec<u64> =
        [0].into_iter().chain(inner.into_iter().flatten()).chain([content.len()]).collect();
    let split = |span: &[u64]| {
        if span[1] - span[0] > MAX_ITEM_BYTES as u64 {
            return Err(Error::Unsupported(format!(
                "{name}: one function or item is larger than the limit of 1 GiB"
            )));
        }
        let bytes = content.read(span[0], span[1] - span[0])?;
        let mut start = 0;
        let segment = |piece: irdb_ir::Piece| {
            let own = &bytes[start..start + piece.len];
            let text = match content {
                Content::Memory(_) => Text::Memory(own.into()),
                Content::Disk(disk) => Text::Disk(Arc::clone(disk), span[0] + start as u64),
            };
            start += piece.len;
            let before_code =
                &own[..piece.function.as_ref().map_or(own.len(), |head| head.start as usize)];
            Segment {
                banner: (framing == Framing::Log).then(|| Banner::last_in(before_code)).flatten(),
                ..Segment::new(piece, own, text)
            }
        };
        Ok(dialect.split(&bytes, framing).into_iter().map(segment).collect::<Vec<_>>())
    };
    let parts: Vec<_> = cuts.par_windows(2).with_max_len(1).map(split).collect::<Result<_>>()?;
    let mut segments: Vec<Segment> = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|part| segments.extend(part));
    for nth in (1..segments.len()).filter(|_| framing == Framing::Log) {
        segments[nth].banner =
            segments[nth].banner.take().or_else(|| segments[nth - 1].banner.clone());
    }
    Ok(segments)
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
        if !line.is_empty() && !line.starts_with(dialect.comment_marker()) {
            after_code = Some(end + 1);
        }
        start = end + 1;
    }
    None
}
