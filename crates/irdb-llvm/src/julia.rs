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
    let lines = function.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let mut comments = lines.take_while(|line| line.is_empty() || line.starts_with(b";"));
    comments.any(|line| line.strip_prefix(b";").is_some_and(is_inline_note))
}
