//! Tells a log that several threads or processes wrote at once.
//!
//! LLVM writes a dump a few bytes at a time, so such a log nearly always has a torn banner:
//!
//! ```text
//! ; *** IR Dump After SROAPass; *** IR Dump After  on fGVNPass ***
//! ```
//!
//! `-print-changed` writes each banner and each dump in one piece. There the sign is a banner that
//! names one function above the dump of another.

use memchr::memmem;
use rustc_hash::FxHashSet;

use super::scan::{Event, SegmentScan};
use crate::place::count_lines;
use crate::store::File;

const LLVM_BANNER: &[u8] = b"*** IR Dump ";
const BANNER_STARTS: [&[u8]; 3] = [LLVM_BANNER, b"*** SIL function ", b"*** SIL module "];

/// `scans` has one entry for each of the file's segments.
pub(super) fn first_mixed_line(file: &File, scans: &[SegmentScan]) -> Option<u32> {
    for (index, scan) in scans.iter().enumerate() {
        if let Some(line) = scan.torn_line {
            return Some(file.start_of(index).line + line);
        }
    }
    let index = first_stray_dump(file, scans)?;
    Some(file.start_of(index).line)
}

/// The first segment under a banner whose function is not among those printed there.
fn first_stray_dump(file: &File, scans: &[SegmentScan]) -> Option<usize> {
    let names: FxHashSet<_> = file.functions().map(|(_, dump)| dump.function_name()).collect();
    let mut awaited = None;
    let mut stray = None;
    for ((_, segment), scan) in file.in_order().zip(scans) {
        for event in &scan.events {
            let Event::Banner(banner) = event else { continue };
            if stray.is_some() {
                return stray;
            }
            awaited = banner.subject.as_deref().filter(|subject| names.contains(subject));
        }
        if scan.code_hash.is_none() || awaited.is_none() {
            continue;
        }
        if awaited == Some(segment.function_name()) {
            awaited = None;
            stray = None;
        } else {
            stray.get_or_insert(segment.index);
        }
    }
    // The last dump of a module may have been cut short before the function came.
    None
}

/// The first line with a torn banner, from 0.
pub(super) fn first_torn_line(text: &[u8]) -> Option<u32> {
    let mut line_end = 0;
    for at in memmem::find_iter(text, b"*** ") {
        if at < line_end || !starts_banner(&text[at..]) {
            continue;
        }
        let line_start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1);
        // A line without an end was cut short, not torn.
        line_end = at + memchr::memchr(b'\n', &text[at..])?;
        if is_torn(&text[line_start..at], &text[at..line_end]) {
            return Some(count_lines(&text[..at]));
        }
    }
    None
}

fn starts_banner(text: &[u8]) -> bool {
    BANNER_STARTS.iter().any(|start| text.starts_with(start))
}

/// `before` and `banner` together are one line.
fn is_torn(before: &[u8], banner: &[u8]) -> bool {
    // A string in the program may say anything, and a colour code or a progress bar may precede a
    // sound banner.
    if before.iter().any(|byte| b"\"\x1b\r".contains(byte)) {
        return false;
    }
    let follows_text = before.iter().any(|byte| !b" \t;#/".contains(byte));
    let holds_another = (1..banner.len()).any(|at| starts_banner(&banner[at..]));
    let is_unclosed = banner.starts_with(LLVM_BANNER) && memmem::find(banner, b" ***").is_none();
    follows_text || holds_another || is_unclosed
}
