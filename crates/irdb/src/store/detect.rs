//! Which IR a file holds, and whether it is a module or a log.

use std::path::Path;

use irdb_ir::Framing;

use crate::Language;
use crate::log::Banner;

/// How much of a file's start is looked at.
pub(crate) const HEAD_BYTES: u64 = 256 << 10;

/// By the extension, or else by the first line that only one of them could hold.
pub(crate) fn language(name: &str, head: &[u8]) -> Language {
    let by_line = |line: &[u8]| match line.trim_ascii_start() {
        line if line.starts_with(b"sil_stage") || Language::Sil.dialect().starts_item(line) => {
            Some(Language::Sil)
        }
        line if line.starts_with(b"define ")
            || line.starts_with(b"declare ")
            || line.starts_with(b"target ") =>
        {
            Some(Language::Llvm)
        }
        _ => None,
    };
    match Path::new(name).extension().and_then(|extension| extension.to_str()) {
        Some("ll") => Language::Llvm,
        Some("sil") => Language::Sil,
        _ => head.split(|&byte| byte == b'\n').find_map(by_line).unwrap_or(Language::Llvm),
    }
}

pub(crate) fn framing(head: &[u8]) -> Framing {
    const CRASH_MARKS: [&[u8]; 5] = [
        b"SIL verification failed",
        b"SIL memory lifetime failure",
        b"Begin Error in Function",
        b"In function:",
        b"Stack dump:",
    ];
    let is_log_line = |line: &[u8]| {
        Banner::parse(line).is_some() || CRASH_MARKS.iter().any(|mark| line.starts_with(mark))
    };
    let marked = memchr::memmem::find(head, b"*** ").is_some()
        || CRASH_MARKS.iter().any(|mark| memchr::memmem::find(head, mark).is_some());
    if marked && head.split(|&byte| byte == b'\n').any(is_log_line) {
        Framing::Log
    } else {
        Framing::Module
    }
}

/// Why a file that starts this way cannot be read as IR at all.
pub(crate) fn unreadable(head: &[u8]) -> Option<&'static str> {
    let start = head[..head.len().min(4096)].trim_ascii_end();
    if start.contains(&0) {
        Some(
            "this is binary data, such as an object file or UTF-16 without a byte-order mark, and not the text of IR",
        )
    } else {
        (start.contains(&b'\r') && !head.contains(&b'\n')).then_some(
            "the lines of this file end with a carriage return alone; convert them to LF or CRLF",
        )
    }
}
