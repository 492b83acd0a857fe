//! The source lines that Julia's `@code_llvm` prints as comments, in place of debug information.
//!
//! ```text
//! ;  @ cell.jl:18 within `tally`      the function's own line
//! ; ┌ @ boot.jl:499 within `Box`      enters code that was inlined there
//! ; │ @ boot.jl:500 within `Box`      moves on within it
//! ; └                                 leaves it
//! ```

use irdb_ir::SourceFrame;

/// One comment of that kind.
struct Note<'t> {
    /// How many inlined calls are open after it.
    depth: usize,
    /// What follows the first `@`. It is empty if the comment only leaves calls.
    places: &'t str,
}

impl<'t> Note<'t> {
    fn read(line: &'t [u8]) -> Option<Note<'t>> {
        let text = str::from_utf8(line.trim_ascii().strip_prefix(b";")?).ok()?.trim_start();
        let rest = text.trim_start_matches(['│', '┌', '└']);
        let rails = &text[..text.len() - rest.len()];
        let depth = rails.chars().filter(|&rail| rail != '└').count();
        match rest.trim_start().strip_prefix("@ ") {
            Some(places) => Some(Note { depth, places }),
            None if rails.ends_with('└') => Some(Note { depth, places: "" }),
            None => None,
        }
    }

    /// Outermost first. Calls within one function share a comment: ``a.jl:1 within `f` @ b.jl:2``.
    fn frames(&self) -> Vec<SourceFrame> {
        let mut frames = Vec::new();
        let mut function = None;
        for place in self.places.split(" @ ") {
            let (place, within) = place.split_once(" within `").unwrap_or((place, ""));
            if let Some((name, _)) = within.rsplit_once('`') {
                function = Some(name.to_owned());
            }
            let numbered = place.rsplit_once(':').map(|(file, line)| (file, line.parse()));
            let (file, line) = match numbered {
                Some((file, Ok(line))) => (file, line),
                _ => (place, 0),
            };
            let function = function.clone();
            frames.push(SourceFrame { file: file.into(), line, function, ..Default::default() });
        }
        frames
    }
}

/// Where the statement at `offset` was written, followed by the calls that it was inlined at.
pub fn source_frames(function: &[u8], offset: usize) -> Vec<SourceFrame> {
    if !has_notes(function) {
        return Vec::new();
    }
    let mut frames = Vec::new();
    // Going up, the first comment that reaches no deeper than this gives the next frame.
    let mut wanted = usize::MAX;
    let mut end = offset;
    while let Some(start) = memchr::memrchr(b';', &function[..end]) {
        end = start;
        let line = &function[start..crate::lexer::line_end(function, start)];
        let Some(note) = Note::read(line).filter(|note| note.depth <= wanted) else { continue };
        wanted = note.depth;
        if note.places.is_empty() {
            continue;
        }
        frames.extend(note.frames().into_iter().rev());
        let Some(outer) = wanted.checked_sub(1) else { break };
        wanted = outer;
    }
    frames
}

/// Julia puts one above the function's header. Without this test, each search would go all the way up.
pub fn has_notes(function: &[u8]) -> bool {
    let lines = function.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_start);
    let mut comments = lines.take_while(|line| line.is_empty() || line.starts_with(b";"));
    comments.any(|line| Note::read(line).is_some())
}
