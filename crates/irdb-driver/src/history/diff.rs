//! The difference between two dumps of a function, leaving out mere renumbering.
//!
//! A pass that deletes `%3` renumbers every later value, and a plain diff would show all the rest
//! of the function. So lines are aligned by their shape: their code without comments and numbers.
//! Aligned definitions say which old name became which new one. An aligned line is then kept only
//! if each of its names went that way, so a changed operand still shows:
//!
//! ```text
//! -  %3 = load i32, ptr %0
//!    %3 = add i32 %1, 1        was %4
//! -  ret i32 %3
//! +  ret i32 %3                the same text, but another value
//! ```

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use irdb::Language;
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 3;

/// Past this, the search for the shortest diff stops, and the diff only gets longer.
const PATIENCE: Duration = Duration::from_secs(2);

/// The text of one dump.
pub struct Listing {
    pub text: String,
    pub first_line: u32,
    pub language: Language,
}

/// Changed lines and their context. Line numbers are the log's.
#[derive(Serialize)]
pub struct Hunk {
    pub old_line: u32,
    pub new_line: u32,
    pub lines: Vec<DiffLine>,
}

#[derive(Serialize)]
pub struct DiffLine {
    pub change: Change,
    /// A kept line is as the new dump has it.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Kept,
    Removed,
    Added,
}

pub fn hunks(old: &Listing, new: &Listing) -> Vec<Hunk> {
    let old_lines = old.lines();
    let new_lines = new.lines();
    let deadline = Some(Instant::now() + PATIENCE);
    let kept = kept_lines(&old_lines, &new_lines, deadline);
    let mut ops = edit_script(&kept, old_lines.len(), new_lines.len());
    if kept.len() == old_lines.len() && kept.len() == new_lines.len() {
        // The numbers are all that changed, so they are what there is to show.
        let old_texts: Vec<_> = old.text.lines().collect();
        let new_texts: Vec<_> = new.text.lines().collect();
        ops = similar::capture_diff_slices_deadline(
            Algorithm::Myers,
            &old_texts,
            &new_texts,
            deadline,
        );
    }

    let mut hunks = Vec::new();
    for group in similar::group_diff_ops(ops, CONTEXT) {
        let mut hunk = Hunk {
            old_line: old.first_line + group[0].old_range().start as u32,
            new_line: new.first_line + group[0].new_range().start as u32,
            lines: Vec::new(),
        };
        for op in group {
            if op.tag() == DiffTag::Equal {
                hunk.add(Change::Kept, &new_lines[op.new_range()]);
            } else {
                hunk.add(Change::Removed, &old_lines[op.old_range()]);
                hunk.add(Change::Added, &new_lines[op.new_range()]);
            }
        }
        hunks.push(hunk);
    }
    hunks
}

impl Hunk {
    fn add(&mut self, change: Change, lines: &[Line<'_>]) {
        self.lines.extend(lines.iter().map(|line| DiffLine { change, text: line.text.into() }));
    }
}

/// The places of one line in the two dumps.
struct Pair {
    old: usize,
    new: usize,
}

/// The lines that differ at most by renumbering, in order.
fn kept_lines(old: &[Line<'_>], new: &[Line<'_>], deadline: Option<Instant>) -> Vec<Pair> {
    let old_shapes: Vec<_> = old.iter().map(|line| &line.shape).collect();
    let new_shapes: Vec<_> = new.iter().map(|line| &line.shape).collect();
    let ops = similar::capture_diff_slices_deadline(
        Algorithm::Patience,
        &old_shapes,
        &new_shapes,
        deadline,
    );
    let mut pairs = Vec::new();
    for op in ops.iter().filter(|op| op.tag() == DiffTag::Equal) {
        pairs.extend(op.old_range().zip(op.new_range()).map(|(old, new)| Pair { old, new }));
    }

    let mut renamed = HashMap::new();
    for pair in &pairs {
        renamed.extend(old[pair.old].defined().iter().zip(new[pair.new].defined()));
    }
    let taken: HashSet<_> = renamed.values().copied().collect();
    pairs.retain(|pair| {
        let mut names = old[pair.old].names.iter().zip(&new[pair.new].names);
        names.all(|(old_name, new_name)| match renamed.get(old_name) {
            Some(&name) => name == new_name,
            None => old_name == new_name && !taken.contains(new_name),
        })
    });
    pairs
}

/// Replaces whatever lies between the kept lines.
fn edit_script(kept: &[Pair], old_len: usize, new_len: usize) -> Vec<DiffOp> {
    let mut ops = Vec::new();
    let mut next = Pair { old: 0, new: 0 };
    for pair in kept {
        ops.extend(replacement(next.old..pair.old, next.new..pair.new));
        match ops.last_mut() {
            Some(DiffOp::Equal { len, .. }) => *len += 1,
            _ => ops.push(DiffOp::Equal { old_index: pair.old, new_index: pair.new, len: 1 }),
        }
        next = Pair { old: pair.old + 1, new: pair.new + 1 };
    }
    ops.extend(replacement(next.old..old_len, next.new..new_len));
    ops
}

fn replacement(old: Range<usize>, new: Range<usize>) -> Option<DiffOp> {
    if old.is_empty() && new.is_empty() {
        return None;
    }
    Some(DiffOp::Replace {
        old_index: old.start,
        old_len: old.len(),
        new_index: new.start,
        new_len: new.len(),
    })
}

impl Listing {
    fn lines(&self) -> Vec<Line<'_>> {
        let comment = self.language.comment_marker();
        self.text.lines().map(|text| Line::new(text, comment)).collect()
    }
}

struct Line<'a> {
    text: &'a str,
    shape: String,
    /// The numbered values and blocks, in order. An LLVM label is spelled as its uses are.
    names: Vec<String>,
    /// How many of the names, from the first, it defines.
    definitions: usize,
}

impl<'a> Line<'a> {
    fn new(text: &'a str, comment: &str) -> Self {
        let mut line = Line { text, shape: String::new(), names: Vec::new(), definitions: 0 };
        let mut rest = text;
        while !rest.is_empty() && !rest.starts_with(comment) {
            let (token, after) = rest.split_at(token_len(rest));
            line.add(token, after);
            rest = after;
        }
        line.shape.truncate(line.shape.trim_end().len());
        // The function's header and the labels of blocks define all that they name.
        if line.shape.ends_with([':', '{']) {
            line.definitions = line.names.len();
        }
        line
    }

    fn add(&mut self, token: &str, after: &str) {
        let stem = token.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let is_numbered = stem.len() < token.len();
        match stem {
            "%" | "bb" if is_numbered => self.names.push(token.into()),
            "" if self.shape.is_empty() && after.starts_with(':') => {
                self.names.push(format!("%{token}"));
            }
            // Metadata, attribute groups and debug scopes are numbered across the module.
            "!" | "#" => {}
            "" if self.shape.ends_with(" scope ") => {}
            _ => {
                if token == "=" && self.definitions == 0 {
                    self.definitions = self.names.len();
                }
                self.shape += token;
                return;
            }
        }
        self.shape += stem;
    }

    fn defined(&self) -> &[String] {
        &self.names[..self.definitions]
    }
}

/// The length of the string, word or single character that starts the text.
fn token_len(text: &str) -> usize {
    if let Some(inside) = text.strip_prefix('"') {
        return inside.find('"').map_or(text.len(), |end| end + 2);
    }
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_.$".contains(letter);
    let Some(first) = text.chars().next() else { return 0 };
    if !is_in_word(first) && !"%!#@".contains(first) {
        return first.len_utf8();
    }
    text[1..].find(|letter| !is_in_word(letter)).map_or(text.len(), |end| end + 1)
}
