//! The source lines that Julia's `@code_llvm` prints as comments, in place of debug information.

use irdb_ir::{SourceFrame, is_inline_note, noted_frames};

/// Where the statement at `offset` was written, followed by the calls that it was inlined at.
pub fn source_frames(function: &[u8], offset: usize) -> Vec<SourceFrame> {
    if !has_notes(function) {
        return Vec::new();
    }
    let starts = memchr::memrchr_iter(b';', &function[..offset]);
    noted_frames(starts.map(|start| &function[start + 1..crate::lexer::line_end(function, start)]))
}

/// Julia puts one above the function's header. Without this test, each search would go all the way up.
pub fn has_notes(function: &[u8]) -> bool {
    let mut rest = function.trim_ascii_start();
    while let Some(comment) = rest.strip_prefix(b";") {
        let end = crate::lexer::line_end(comment, 0);
        if is_inline_note(&comment[..end]) {
            return true;
        }
        rest = comment[end..].trim_ascii_start();
    }
    false
}
