//! Rewrites one function, as edits to the lines that differ.

use std::time::{Duration, Instant};

use irdb_ir::cancellation;
use irdb_store::Excerpt;
use similar::{Algorithm, DiffTag};

use super::numbering::Renumbering;
use super::passes::{self, Outcome};
use super::{Rewrite, RewriteOptions, TextEdit, append_declarations, check_applies};
use crate::{FunctionId, Result, Snapshot};

/// A diff cannot be cancelled. So that of a longer text than this gets only a short time, after which
/// its edits get coarser.
const MAX_LINES_DIFFED_FULLY: usize = 1000;
const DIFF_TIME: Duration = Duration::from_millis(20);

impl Snapshot {
    /// Whether [`Snapshot::rewrite`] has anything to do, at a fraction of its cost. That may still
    /// refuse, if what it would write is not valid.
    pub fn would_rewrite(&self, function: FunctionId, options: &RewriteOptions) -> Result<bool> {
        check_applies(self.db.world.store.function(function)?.0, options)?;
        self.ask(function, |view| passes::has_plan(view, options))
    }

    /// The edits that rewrite one function.
    pub fn rewrite(&self, function: FunctionId, options: &RewriteOptions) -> Result<Rewrite> {
        let (file, own) = self.db.world.store.function(function)?;
        check_applies(file, options)?;
        let text = own.read()?;
        let mut printed = match self.ask(function, |view| passes::run(view, &text, options))? {
            Outcome::Rewritten(printed) => printed,
            Outcome::Unchanged => return Ok(Rewrite::default()),
            Outcome::Refused(why) => return Ok(Rewrite { edits: Vec::new(), refusal: Some(why) }),
        };
        append_declarations(&mut printed.text, &printed.declarations);
        let name = own.piece.symbols[0].key;
        let mut renumbering = Renumbering::default();
        renumbering.add(name, &printed);

        self.ask(function, |_| {
            let mut edits = Vec::new();
            for (key, segment) in file.in_order() {
                cancellation::poll();
                let is_own = key == function.segment;
                if is_own || segment.piece.numbered_block_refs.contains(&name) {
                    let old = self.excerpt(function.file, key)?;
                    let new =
                        renumbering.follow(file, if is_own { &printed.text } else { &old.text });
                    edits.extend(changed_lines(&old, &new));
                }
            }
            Ok(Rewrite { edits, refusal: None })
        })
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').collect()
}

fn changed_lines(old: &Excerpt, new: &[u8]) -> Vec<TextEdit> {
    let old_lines = lines(&old.text);
    let new_lines = lines(new);
    let mut starts = vec![0];
    for line in &old_lines {
        starts.push(starts[starts.len() - 1] + line.len());
    }
    let is_long = old_lines.len().max(new_lines.len()) > MAX_LINES_DIFFED_FULLY;
    let deadline = is_long.then(|| Instant::now() + DIFF_TIME);
    let mut edits = Vec::new();
    for op in
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &new_lines, deadline)
    {
        cancellation::poll();
        let (tag, from, to) = op.as_tag_tuple();
        if tag != DiffTag::Equal {
            let text = String::from_utf8_lossy(&new_lines[to].concat()).into_owned();
            edits.push(TextEdit { span: old.span(starts[from.start]..starts[from.end]), text });
        }
    }
    edits
}
