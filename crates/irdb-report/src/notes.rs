//! A finding or a cost, as every page shows it.

use irdb::render::plain;
use irdb::{Code, FileId, Frame, FunctionId, Snapshot, Span};
use serde::Serialize;

#[derive(Serialize)]
pub struct Note {
    /// A severity, a kind of cost, or `step`.
    pub kind: String,
    /// A finding's code, or a cost's variable.
    pub subject: Option<String>,
    /// Names stand between backticks.
    pub text: String,
    pub figures: Option<Figures>,
    /// A cost has none.
    pub story: Option<Story>,
    #[serde(skip)]
    pub place: Place,
    /// The path to a finding.
    #[serde(skip)]
    pub steps: Vec<Note>,
}

/// Where a finding, or one of its steps, is on the finding's own page.
#[derive(Clone, Serialize)]
pub struct Story {
    pub page: String,
    /// From 1, as the terminal numbers it.
    pub step: usize,
    /// How many the finding has, with its own place.
    pub steps: usize,
    /// Whether the steps run one after the other, and are not merely related.
    pub is_path: bool,
    #[serde(skip)]
    pub code: Code,
}

#[derive(Serialize)]
pub struct Figures {
    /// What the costs are ranked by.
    pub score: f64,
    pub bytes: Option<u64>,
    /// In the whole program or for each call, whichever the ranking counts.
    pub runs: f64,
    pub sites: usize,
}

pub struct Place {
    pub file: FileId,
    pub function: Option<FunctionId>,
    pub function_name: Option<String>,
    /// In the IR.
    pub span: Span,
    /// In the source program.
    pub frame: Option<Frame>,
    /// The calls that the frame was inlined at, innermost first.
    pub inlined_at: Vec<Frame>,
}

impl Place {
    pub fn new(
        snapshot: &Snapshot,
        file: FileId,
        function: Option<FunctionId>,
        span: Span,
        frames: impl IntoIterator<Item = Frame>,
    ) -> irdb::Result<Place> {
        let info = function.map(|function| snapshot.function_info(function)).transpose()?;
        let mut frames = frames.into_iter().filter(|frame| frame.line > 0);
        Ok(Place {
            file,
            function,
            function_name: info.map(|info| plain(&info.demangled).into()),
            span,
            frame: frames.next(),
            inlined_at: frames.collect(),
        })
    }
}

impl Note {
    pub fn with_steps(&self) -> impl Iterator<Item = &Note> {
        [self].into_iter().chain(&self.steps)
    }
}
