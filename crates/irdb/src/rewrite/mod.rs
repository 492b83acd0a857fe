//! Rewrites, as edits to one function or as a stream over a whole file.

mod obstacles;
mod passes;

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use irdb_ir::{Framing, Printed, SymbolKey, line_ending};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use self::passes::Outcome;
use crate::store::{File, Segment};
use crate::{Database, Error, FileId, FunctionId, Language, Position, Result, Snapshot, Span};

/// A rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Pass {
    /// Splits objects into fields, and turns those into SSA values.
    Sroa,
    /// Removes stores that nothing reads.
    Dse,
    /// Removes a copy whose original is then destroyed.
    JoinLifetimes,
    /// Removes a copy that is only read while its original is alive.
    DropCopies,
    /// Turns calls of local closures into direct calls, and deletes dead closures.
    CombinePartialApply,
}

impl Pass {
    /// Every pass.
    pub const ALL: &[Pass] =
        &[Pass::Sroa, Pass::Dse, Pass::JoinLifetimes, Pass::DropCopies, Pass::CombinePartialApply];

    /// The name that `irdb opt --passes` takes.
    pub fn name(self) -> &'static str {
        self.about().0
    }

    /// The IR that it applies to.
    pub fn language(self) -> Language {
        self.about().1
    }

    /// What it does, in a few words.
    pub fn summary(self) -> &'static str {
        self.about().2
    }

    fn about(self) -> (&'static str, Language, &'static str) {
        match self {
            Pass::Sroa => ("sroa", Language::Llvm, "Split objects into SSA values"),
            Pass::JoinLifetimes => {
                ("join-lifetimes", Language::Sil, "Hand ownership over instead of copying")
            }
            Pass::DropCopies => {
                ("drop-copies", Language::Sil, "Use the original instead of a copy")
            }
            Pass::CombinePartialApply => {
                ("combine-partial-apply", Language::Sil, "Call local closures directly")
            }
            Pass::Dse => ("dse", Language::Llvm, "Remove stores that nothing reads"),
        }
    }
}

/// What to rewrite, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RewriteOptions {
    /// In the order to run them.
    pub passes: Vec<Pass>,
    /// Whether to rewrite `optnone` functions too.
    pub ignore_optnone: bool,
    /// Whether to keep closures that are dead once their calls are direct.
    pub keep_closures: bool,
    /// Confines the first pass to the object, store, copy or closure made by the instruction at this position.
    pub only: Option<Position>,
}

impl RewriteOptions {
    /// These passes, on everything.
    pub fn new(passes: impl IntoIterator<Item = Pass>) -> Self {
        RewriteOptions { passes: passes.into_iter().collect(), ..RewriteOptions::default() }
    }
}

/// Why a function, or the one thing asked for, was left alone.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// The function has errors.
    Errors,
    /// The function is marked `optnone`.
    OptNone,
    /// The SIL function is not in ownership SSA form.
    NoOwnership,
    /// The text fixes the order of use lists, with `uselistorder`.
    FixedUseOrder,
    /// What stands in the way of the thing asked for.
    Obstacle(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Refusal::Errors => "the function has errors",
            Refusal::OptNone => "the function is marked optnone",
            Refusal::NoOwnership => "the function has no ownership",
            Refusal::FixedUseOrder => "the text has uselistorder directives",
            Refusal::Obstacle(why) => why,
        })
    }
}

/// Replaces a span with new text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextEdit {
    /// In the text as it is before any of the edits.
    pub span: Span,
    /// What goes there.
    pub text: String,
}

/// The outcome of rewriting one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewrite {
    /// In text order and not overlapping: apply the last first. Some may lie outside the function.
    pub edits: Vec<TextEdit>,
    /// Why there are none, unless there was simply nothing to do.
    pub refusal: Option<Refusal>,
}

/// A stretch of a file, before and after a rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RewrittenPart {
    /// The function that it holds.
    pub function: Option<FunctionId>,
    /// Its text before.
    pub old: Vec<u8>,
    /// Its text after, if that differs.
    pub new: Option<Vec<u8>>,
    /// Why its function was left alone.
    pub refusal: Option<Refusal>,
}

fn check_applies(file: &File, options: &RewriteOptions) -> Result<()> {
    let why = match options.passes.iter().find(|pass| pass.language() != file.language) {
        _ if file.framing == Framing::Log => {
            "this is a compiler's log, not a module: it holds other text, and may hold a function many times".into()
        }
        _ if file.symbols.is_demangled => {
            "this text went through a demangler, so no compiler could read the result; use the original".into()
        }
        Some(pass) => format!("`{}` is a pass for {}, and this is {}", pass.name(), pass.language(), file.language),
        None => return Ok(()),
    };
    Err(Error::Unsupported(format!("{}: cannot rewrite: {why}", file.name)))
}

/// `text` with each block number that it takes from a rewritten function brought up to date.
fn follow_blocks(file: &File, text: &[u8], rewritten: &FxHashMap<SymbolKey, Printed>) -> Vec<u8> {
    let mut editor = irdb_ir::TextEditor::new(text, b"");
    for (function, digits) in file.dialect().block_refs(text) {
        let old =
            std::str::from_utf8(&text[digits.clone()]).ok().and_then(|digits| digits.parse().ok());
        if let Some(new) =
            rewritten.get(&function).zip(old).and_then(|(printed, old)| printed.new_number(old))
        {
            editor.replace(digits).extend(new.to_string().bytes());
        }
    }
    editor.finish()
}

fn append_declarations<'d>(
    text: &mut Vec<u8>,
    declarations: impl IntoIterator<Item = &'d &'static str>,
) {
    let line_end = line_ending(text);
    for declaration in declarations {
        text.extend([line_end, declaration.as_bytes(), line_end].concat());
    }
}

impl Snapshot {
    /// The edits that rewrite one function.
    pub fn rewrite(&self, function: FunctionId, options: &RewriteOptions) -> Result<Rewrite> {
        let (file, own) = self.db.world.store.function(function)?;
        check_applies(file, options)?;
        let mut printed = match self.ask(function, |view| passes::run(view, options))? {
            Outcome::Rewritten(printed) => printed,
            Outcome::Unchanged => return Ok(Rewrite::default()),
            Outcome::Refused(why) => return Ok(Rewrite { edits: Vec::new(), refusal: Some(why) }),
        };
        let mut text = std::mem::take(&mut printed.text);
        append_declarations(&mut text, &printed.declarations);
        let key = own.piece.symbols[0].key;
        let (rewritten, mut edits) = (FxHashMap::from_iter([(key, printed)]), Vec::new());
        for (segment, _) in file.in_order().filter(|&(segment, other)| {
            segment == function.segment || other.piece.numbered_block_refs.contains(&key)
        }) {
            let old = self.excerpt(function.file, segment)?;
            let new = follow_blocks(
                file,
                if segment == function.segment { &text } else { &old.text },
                &rewritten,
            );
            edits.extend(
                changed_lines(&old.text, &new)
                    .into_iter()
                    .map(|(bytes, text)| TextEdit { span: old.span(bytes), text }),
            );
        }
        Ok(Rewrite { edits, refusal: None })
    }
}

fn changed_lines(old: &[u8], new: &[u8]) -> Vec<(std::ops::Range<usize>, String)> {
    let [old, new] =
        [old, new].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let mut starts = vec![0];
    for line in &old {
        starts.push(starts[starts.len() - 1] + line.len());
    }
    // Past the deadline the edits only get coarser.
    let deadline = std::time::Instant::now() + Duration::from_millis(200);
    let ops = similar::capture_diff_slices_deadline(
        similar::Algorithm::Myers,
        &old,
        &new,
        Some(deadline),
    );
    let changes =
        ops.iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag != similar::DiffTag::Equal);
    changes
        .map(|(_, from, to)| {
            (
                starts[from.start]..starts[from.end],
                String::from_utf8_lossy(&new[to].concat()).into_owned(),
            )
        })
        .collect()
}

impl Database {
    /// Rewrites a whole file in parallel and within the budget. `sink` gets all of its text, part by part
    /// and in order. The database is not changed.
    pub fn rewrite_file<E: From<Error> + Send>(
        &self,
        id: FileId,
        options: &RewriteOptions,
        mut sink: impl FnMut(RewrittenPart) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let file = self.db.world.store.file(id)?;
        check_applies(file, options)?;
        let run = |snapshot: &Snapshot, function| {
            snapshot.ask(function, |view| passes::run(view, options))
        };

        // Text far from a function may name its blocks by number, so those functions are planned before any output.
        let named: BTreeSet<_> =
            file.segments.values().flat_map(|segment| &segment.piece.numbered_block_refs).collect();
        let named: Vec<_> = named
            .into_iter()
            .filter_map(|&key| file.definition(key))
            .map(|segment| FunctionId { file: id, segment })
            .collect();
        let mut rewritten = FxHashMap::default();
        self.sweep_apart(&named, run, |function, outcome| {
            if let Outcome::Rewritten(printed) = outcome {
                let key = file.segments[function.segment].piece.symbols[0].key;
                rewritten.insert(key, Printed { text: Vec::new(), ..printed });
            }
            Ok(())
        })?;

        let declarations = Mutex::new(BTreeSet::new());
        let job = |snapshot: &Snapshot, part: FunctionId| {
            let segment: &Segment = &file.segments[part.segment];
            let function = segment.piece.function.is_some().then_some(part);
            let outcome = match function {
                Some(function) => run(snapshot, function)?,
                None => Outcome::Unchanged,
            };
            let old = segment.read()?.into_owned();
            let (mut new, refusal) = match outcome {
                Outcome::Unchanged => (None, None),
                Outcome::Refused(why) => (None, Some(why)),
                Outcome::Rewritten(printed) => {
                    declarations.lock().extend(printed.declarations);
                    (Some(printed.text), None)
                }
            };
            if !segment.piece.numbered_block_refs.is_empty() {
                new = Some(follow_blocks(file, new.as_ref().unwrap_or(&old), &rewritten))
                    .filter(|new| *new != old);
            }
            Ok(RewrittenPart { function, old, new, refusal })
        };
        let parts: Vec<_> =
            file.order.iter().map(|&segment| FunctionId { file: id, segment }).collect();
        self.sweep_apart(&parts, job, |id, mut part| {
            if Some(&id) == parts.last() && !declarations.lock().is_empty() {
                append_declarations(
                    part.new.get_or_insert_with(|| part.old.clone()),
                    &*declarations.lock(),
                );
            }
            sink(part)
        })
    }
}
