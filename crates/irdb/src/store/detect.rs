//! Which IR a file holds, and whether it is a module or a log.
//!
//! A log is searched for the marks of every dialect, whichever it is read as: swiftc runs LLVM too,
//! and a crash log may hold no function by which to tell its language.

use std::path::Path;
use std::sync::Arc;

use irdb_ir::{Banner, Dialect, Framing};
use memchr::memmem;

use crate::Language;

/// How much of a file's start is looked at.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;

const LANGUAGES: [Language; 2] = [Language::Sil, Language::Llvm];

fn dialects() -> impl Iterator<Item = &'static dyn Dialect> {
    LANGUAGES.into_iter().map(Language::dialect)
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

/// By the extension, or else by the first line that only one language could hold.
pub(crate) fn language(name: &str, head: &[u8]) -> Language {
    let extension = Path::new(name).extension().unwrap_or_default();
    for language in LANGUAGES {
        if extension == language.dialect().extension() {
            return language;
        }
    }
    for line in lines(head) {
        for language in LANGUAGES {
            if language.dialect().owns_line(line.trim_ascii_start()) {
                return language;
            }
        }
    }
    Language::Llvm
}

pub(crate) fn framing(head: &[u8]) -> Framing {
    let crash_marks: Vec<_> = dialects().flat_map(Dialect::crash_marks).collect();
    // Nearly every file is a module, and a search for the marks is far quicker than a walk by lines.
    let occurs = |mark: &[u8]| memmem::find(head, mark).is_some();
    if !occurs(Banner::MARK.as_bytes()) && !crash_marks.iter().any(|mark| occurs(mark)) {
        return Framing::Module;
    }
    for line in lines(head) {
        if banner(line).is_some() || crash_marks.iter().any(|mark| line.starts_with(mark)) {
            return Framing::Log;
        }
    }
    Framing::Module
}

pub(crate) fn banner(line: &[u8]) -> Option<Banner> {
    let title = Banner::title(line)?;
    dialects().find_map(|dialect| dialect.banner(title))
}

pub(crate) fn last_banner(text: &[u8]) -> Option<Arc<Banner>> {
    lines(text).rev().find_map(banner).map(Arc::new)
}

/// Whether a compiler reports a crash in this text.
pub(crate) fn holds_crash(text: &[u8]) -> bool {
    let marks: Vec<_> = dialects().flat_map(Dialect::crash_marks).collect();
    lines(text).any(|line| marks.iter().any(|mark| line.starts_with(mark)))
}

/// Whether text between the functions of a log is a diff of one.
pub(crate) fn holds_diff(text: &[u8]) -> bool {
    dialects().flat_map(Dialect::diff_marks).any(|mark| memmem::find(text, mark).is_some())
}

/// Why a file that starts this way cannot be read as IR at all.
pub(crate) fn unreadable(head: &[u8]) -> Option<&'static str> {
    let start = head[..head.len().min(4096)].trim_ascii_end();
    if start.contains(&0) {
        return Some(
            "this is binary data, such as an object file or UTF-16 without a byte-order mark, \
             and not the text of IR",
        );
    }
    if start.contains(&b'\r') && !head.contains(&b'\n') {
        return Some(
            "the lines of this file end with a carriage return alone; convert them to LF or CRLF",
        );
    }
    None
}
