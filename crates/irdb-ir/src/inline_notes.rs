//! Source lines that a printer notes between statements, with the inlined calls drawn as a tree.
//!
//! ```text
//!  @ cell:18 within `tally`      the function's own line
//! ┌ @ boot:499 within `Box`      enters code that was inlined there
//! │ @ boot:500 within `Box`      moves on within it
//! └                              leaves it
//! ```

use crate::SourceFrame;

/// One line of that kind.
struct Note<'t> {
    /// How many inlined calls are open after it.
    depth: usize,
    /// What follows the first `@`. It is empty if the line only leaves calls.
    places: &'t str,
}

impl<'t> Note<'t> {
    fn read(line: &'t [u8]) -> Option<Note<'t>> {
        let text = str::from_utf8(line.trim_ascii()).ok()?;
        let rest = text.trim_start_matches(['│', '┌', '└']);
        let rails = &text[..text.len() - rest.len()];
        let depth = rails.chars().filter(|&rail| rail != '└').count();
        match rest.trim_start().strip_prefix("@ ") {
            Some(places) => Some(Note { depth, places }),
            None if rails.ends_with('└') => Some(Note { depth, places: "" }),
            None => None,
        }
    }

    /// Outermost first. Calls within one function share a line: ``a:1 within `f` @ b:2``.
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

/// Whether a line is such a note, and nothing else.
pub fn is_inline_note(line: &[u8]) -> bool {
    Note::read(line).is_some()
}

/// Where a statement was written, followed by the calls that it was inlined at. `lines_above` starts
/// with the nearest, and may hold lines that are no notes.
pub fn noted_frames(lines_above: impl Iterator<Item = impl AsRef<[u8]>>) -> Vec<SourceFrame> {
    let mut frames = Vec::new();
    // Going up, the first note that reaches no deeper than this gives the next frame.
    let mut wanted = usize::MAX;
    for line in lines_above {
        let Some(note) = Note::read(line.as_ref()).filter(|note| note.depth <= wanted) else {
            continue;
        };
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
