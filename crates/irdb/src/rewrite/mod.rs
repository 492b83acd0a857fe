//! Rewrites, as edits to one function or as a stream over a whole file.

mod file;
mod function;
pub(crate) mod numbering;
mod obstacles;
mod passes;

use std::fmt;

use irdb_ir::{Framing, line_ending};
use irdb_store::{File, spelled_as_in_json};
use serde::{Deserialize, Serialize};

use crate::{Error, FunctionId, Language, Position, Result, Span};

/// A rewrite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

spelled_as_in_json!(Pass);

impl Pass {
    /// Every pass.
    pub const ALL: &[Pass] =
        &[Pass::Sroa, Pass::Dse, Pass::JoinLifetimes, Pass::DropCopies, Pass::CombinePartialApply];

    /// The name that `irdb opt --passes` takes.
    pub fn name(self) -> &'static str {
        self.about().name
    }

    /// The IR that it applies to.
    pub fn language(self) -> Language {
        self.about().language
    }

    /// What it does, in a few words.
    pub fn summary(self) -> &'static str {
        self.about().summary
    }

    fn about(self) -> About {
        let (name, language, summary) = match self {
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
        };
        About { name, language, summary }
    }
}

struct About {
    name: &'static str,
    language: Language,
    summary: &'static str,
}

/// What to rewrite, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TextEdit {
    /// In the text as it is before any of the edits.
    pub span: Span,
    /// What goes there.
    pub text: String,
}

/// The outcome of rewriting one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

/// Refuses a text that no compiler could read again, whatever was done to it.
pub(crate) fn check_is_module(file: &File) -> Result<()> {
    if file.framing == Framing::Log {
        let why = "this is a compiler's log, not a module: it holds other text, and may hold a \
            function many times";
        return Err(cannot_rewrite(file, why));
    }
    if file.symbols.is_demangled {
        let why = "this text went through a demangler, so no compiler could read the result; use \
            the original";
        return Err(cannot_rewrite(file, why));
    }
    Ok(())
}

fn check_applies(file: &File, options: &RewriteOptions) -> Result<()> {
    check_is_module(file)?;
    let Some(pass) = options.passes.iter().find(|pass| pass.language() != file.language) else {
        return Ok(());
    };
    let why = format!("`{pass}` is a pass for {}, and this is {}", pass.language(), file.language);
    Err(cannot_rewrite(file, &why))
}

fn cannot_rewrite(file: &File, why: &str) -> Error {
    Error::Unsupported(format!("{}: cannot rewrite: {why}", file.name))
}

/// Adds each declaration after an empty line.
pub(crate) fn append_declarations(
    text: &mut Vec<u8>,
    declarations: impl IntoIterator<Item = impl AsRef<str>>,
) {
    let line_end = line_ending(text);
    for declaration in declarations {
        text.extend([line_end, declaration.as_ref().as_bytes(), line_end].concat());
    }
}
