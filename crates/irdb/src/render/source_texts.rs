//! The source files that debug information names, if they are at hand and unchanged.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Checksum, FileId, Frame, Result, Snapshot};

/// A larger file is not read.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// When the files that are kept come to more than this, they are dropped.
const MAX_KEPT_BYTES: usize = 128 << 20;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads source files for one run, and keeps them. Threads may share it.
#[derive(Debug, Default)]
pub struct SourceTexts {
    kept: Mutex<Kept>,
}

#[derive(Debug, Default)]
struct Kept {
    texts: HashMap<Wanted, Option<Arc<SourceText>>>,
    bytes: usize,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Wanted {
    path: PathBuf,
    checksum: Option<Checksum>,
}

impl SourceTexts {
    /// The line at a frame of `file`'s debug information, without its ending. `None` if the source
    /// is not at hand, or its checksum shows a change. Bytes that are not UTF-8 become U+FFFD.
    pub fn line(&self, snapshot: &Snapshot, file: FileId, frame: &Frame) -> Result<Option<String>> {
        let text = self.holding(snapshot, file, frame)?;
        Ok(text.map(|text| String::from_utf8_lossy(text.line(frame.line)).into()))
    }

    /// The frame's file, if it has the frame's line.
    pub(crate) fn holding(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        frame: &Frame,
    ) -> Result<Option<Arc<SourceText>>> {
        let recorded = frame.path();
        let checksum = snapshot.source_checksum(file, &recorded)?;
        // A build that hides its directory records a relative one.
        let folder = Path::new(snapshot.file_name(file)?).parent().unwrap_or(Path::new(""));
        for path in [folder.join(&recorded), recorded] {
            if let Some(text) = self.with_line(path, checksum.clone(), frame.line) {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    /// The file at a path, if it has this checksum and this line.
    pub(super) fn with_line(
        &self,
        path: PathBuf,
        checksum: Option<Checksum>,
        line: u32,
    ) -> Option<Arc<SourceText>> {
        let text = self.read(Wanted { path, checksum })?;
        if (1..=text.lines.len()).contains(&(line as usize)) { Some(text) } else { None }
    }

    fn read(&self, wanted: Wanted) -> Option<Arc<SourceText>> {
        let mut kept = self.kept.lock();
        if let Some(known) = kept.texts.get(&wanted) {
            return known.clone();
        }
        if kept.bytes > MAX_KEPT_BYTES {
            *kept = Kept::default();
        }
        let text = SourceText::read(&wanted).map(Arc::new);
        if let Some(text) = &text {
            kept.bytes += text.bytes.len() + size_of_val(text.lines.as_slice());
        }
        kept.texts.insert(wanted, text.clone());
        text
    }
}

#[derive(Debug)]
pub(crate) struct SourceText {
    /// Where it was found.
    pub path: PathBuf,
    /// Its path, from the current directory if it is under that.
    pub name: String,
    bytes: Vec<u8>,
    lines: Vec<Range<u32>>,
    /// The bytes of a byte-order mark that the compiler counted in the columns of line 1.
    counted_mark: usize,
}

impl SourceText {
    fn read(wanted: &Wanted) -> Option<SourceText> {
        let mut bytes = read_source(&wanted.path)?;
        if wanted.checksum.as_ref().is_some_and(|checksum| !checksum.matches(&bytes)) {
            return None;
        }
        let mark = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        bytes.drain(..mark);
        Some(SourceText {
            path: wanted.path.clone(),
            name: short_name(&wanted.path),
            lines: line_ranges(&wanted.path, &bytes),
            bytes,
            counted_mark: if is_rust(&wanted.path) { 0 } else { mark },
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        (1..=self.lines.len() as u32).map(|number| self.line(number))
    }

    /// A line that the file has, from 1.
    pub fn line(&self, number: u32) -> &[u8] {
        let range = &self.lines[number as usize - 1];
        &self.bytes[range.start as usize..range.end as usize]
    }

    /// How many characters come before a frame's column, which counts bytes. Without a column, it is
    /// those of the indentation.
    pub fn characters_before(&self, frame: &Frame) -> usize {
        let line = self.line(frame.line);
        let bytes = match frame.column as usize {
            0 => line.len() - line.trim_ascii_start().len(),
            column if frame.line == 1 => column.saturating_sub(1 + self.counted_mark),
            column => column - 1,
        };
        String::from_utf8_lossy(&line[..bytes.min(line.len())]).chars().count()
    }
}

/// The bytes of a source file that debug information names. `None` unless it is a plain file of at
/// most 64 MiB that can be read.
pub fn read_source(path: &Path) -> Option<Vec<u8>> {
    // Merely opening a FIFO would wait for a writer, and a device may never end.
    let metadata = fs::metadata(path).ok()?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return None;
    }
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(metadata.len()).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// The lines of the source file at a path, as its compiler counts them, without their endings or a
/// byte-order mark. Bytes that are not UTF-8 become U+FFFD.
///
/// ```
/// use irdb::render::source_lines;
///
/// assert_eq!(source_lines("a.c".as_ref(), b"a\r\nb\rc\n"), ["a", "b", "c"]);
/// assert_eq!(source_lines("a.rs".as_ref(), b"a\r\nb\rc\n"), ["a", "b\rc"]);
/// ```
pub fn source_lines(path: &Path, bytes: &[u8]) -> Vec<String> {
    let bytes = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let line = |range: Range<u32>| &bytes[range.start as usize..range.end as usize];
    let ranges = line_ranges(path, bytes).into_iter();
    ranges.map(|range| String::from_utf8_lossy(line(range)).into()).collect()
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

/// A line ends with LF or CRLF and, for all compilers but rustc, with CR.
fn line_ranges(path: &Path, bytes: &[u8]) -> Vec<Range<u32>> {
    let mut lines = Vec::new();
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', bytes) {
        let is_crlf = bytes[end..].starts_with(b"\r\n");
        let is_lone_cr = bytes[end] == b'\r' && !is_crlf;
        if end < start || (is_lone_cr && is_rust(path)) {
            continue;
        }
        lines.push(start as u32..end as u32);
        start = end + if is_crlf { 2 } else { 1 };
    }
    if start < bytes.len() {
        lines.push(start as u32..bytes.len() as u32);
    }
    lines
}

fn short_name(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(path);
    let without_dots: PathBuf = path.strip_prefix(".").unwrap_or(path).components().collect();
    without_dots.display().to_string()
}
