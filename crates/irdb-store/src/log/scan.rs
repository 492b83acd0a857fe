//! What one segment of a log holds. Segments are scanned in parallel, and each is read once.

use irdb_ir::Banner;

use super::mixing::first_torn_line;
use crate::Result;
use crate::store::{File, Segment};

/// The comment above the blocks of a loop that LLVM prints without their function.
pub(super) const LOOP_MARK: &str = "; Loop:";

pub(super) struct SegmentScan {
    /// What comes before its function, in order.
    pub events: Vec<Event>,
    /// If it holds a function: the same for two dumps that differ only in layout, comments and the
    /// numbers of metadata.
    pub code_hash: Option<u128>,
    pub holds_diff: bool,
    /// Counted from the segment's first line, which is 0.
    pub torn_line: Option<u32>,
}

pub(super) enum Event {
    Banner(Banner),
    LoneLoop,
}

impl SegmentScan {
    pub fn of(file: &File, segment: &Segment) -> Result<SegmentScan> {
        let text = segment.read()?;
        let function = segment.piece.function.as_ref();
        let code_start = function.map_or(text.len(), |head| head.start as usize);
        let mut events = Vec::new();
        for line in text[..code_start].split(|&byte| byte == b'\n') {
            if line.trim_ascii() == LOOP_MARK.as_bytes() {
                events.push(Event::LoneLoop);
            } else if let Some(banner) = file.languages.banner(line) {
                events.push(Event::Banner(banner));
            }
        }
        Ok(SegmentScan {
            events,
            code_hash: function.map(|_| file.dialect().outline(&text).tokens_hash),
            holds_diff: function.is_none() && file.languages.holds_diff(&text),
            torn_line: first_torn_line(&text),
        })
    }
}
