//! Which IR a file holds, and whether it is a module or a log.
//!
//! A log is searched for the marks of every dialect, whichever it is read as: swiftc runs LLVM too,
//! and a crash log may hold no function by which to tell its language.

use std::path::Path;
use std::sync::Arc;

use irdb_ir::{Banner, Framing, Logs};
use memchr::memmem;

use crate::Language;

/// How much of a file's start is looked at.
pub const HEAD_BYTES: u64 = 256 << 10;

/// The languages that a database reads. Where several could own a line, the last one does.
#[derive(Clone)]
pub struct Languages(Arc<[Language]>);

impl Default for Languages {
    fn default() -> Self {
        Languages([Language::Llvm, Language::Sil].into())
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

impl Languages {
    pub fn all(&self) -> &[Language] {
        &self.0
    }

    pub fn add(&mut self, language: Language) {
        self.0 = [self.all(), &[language]].concat().into();
    }

    fn logs(&self) -> impl Iterator<Item = &'static dyn Logs> {
        self.0.iter().rev().filter_map(|language| language.dialect().logs())
    }

    /// By the extension, or else by the first line that only one language could hold.
    pub fn language(&self, name: &str, head: &[u8]) -> Language {
        let extension = Path::new(name).extension().unwrap_or_default();
        for &language in self.all() {
            if extension == language.extension() {
                return language;
            }
        }
        for line in lines(head) {
            for &language in self.all().iter().rev() {
                if language.dialect().owns_line(line.trim_ascii_start()) {
                    return language;
                }
            }
        }
        Language::Llvm
    }

    pub fn framing(&self, head: &[u8]) -> Framing {
        let crash_marks: Vec<_> = self.logs().flat_map(Logs::crash_marks).collect();
        // Nearly every file is a module, and a search for the marks is far quicker than a walk by lines.
        let occurs = |mark: &[u8]| memmem::find(head, mark).is_some();
        if !occurs(Banner::MARK.as_bytes()) && !crash_marks.iter().any(|mark| occurs(mark)) {
            return Framing::Module;
        }
        for line in lines(head) {
            if self.banner(line).is_some() || crash_marks.iter().any(|mark| line.starts_with(mark))
            {
                return Framing::Log;
            }
        }
        Framing::Module
    }

    pub fn banner(&self, line: &[u8]) -> Option<Banner> {
        let title = Banner::title(line)?;
        self.logs().find_map(|logs| logs.banner(title))
    }

    pub fn last_banner(&self, text: &[u8]) -> Option<Arc<Banner>> {
        lines(text).rev().find_map(|line| self.banner(line)).map(Arc::new)
    }

    /// Whether a compiler reports a crash in this text.
    pub fn holds_crash(&self, text: &[u8]) -> bool {
        let marks: Vec<_> = self.logs().flat_map(Logs::crash_marks).collect();
        lines(text).any(|line| marks.iter().any(|mark| line.starts_with(mark)))
    }

    /// Whether text between the functions of a log is a diff of one.
    pub fn holds_diff(&self, text: &[u8]) -> bool {
        self.logs().flat_map(Logs::diff_marks).any(|mark| memmem::find(text, mark).is_some())
    }
}

/// Why a file that starts this way cannot be read as IR at all.
pub fn unreadable(head: &[u8]) -> Option<&'static str> {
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
