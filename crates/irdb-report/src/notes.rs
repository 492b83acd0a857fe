//! A finding or a cost, as every page shows it.

use std::path::Path;

use irdb::render::plain;
use irdb::{FileId, Frame, FunctionId, Snapshot};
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
    #[serde(flatten)]
    pub place: Place,
    /// The path to a finding.
    #[serde(skip)]
    pub steps: Vec<Note>,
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

#[derive(Serialize)]
pub struct Place {
    #[serde(skip)]
    pub file: FileId,
    #[serde(skip)]
    pub function: Option<FunctionId>,
    /// In the source program.
    #[serde(skip)]
    pub frame: Option<Frame>,
    function_name: Option<String>,
    ir_file: String,
    pub ir_line: u32,
    source_place: Option<String>,
}

impl Place {
    pub fn new(
        snapshot: &Snapshot,
        file: FileId,
        function: Option<FunctionId>,
        ir_line: u32,
        frame: Option<Frame>,
    ) -> irdb::Result<Place> {
        let info = function.map(|function| snapshot.function_info(function)).transpose()?;
        let frame = frame.filter(|frame| frame.line > 0);
        Ok(Place {
            file,
            function,
            function_name: info.map(|info| plain(&info.demangled).into()),
            ir_file: base_name(snapshot.file_name(file)?),
            ir_line,
            source_place: frame.as_ref().map(|it| format!("{}:{}", base_name(&it.file), it.line)),
            frame,
        })
    }
}

pub fn base_name(path: &str) -> String {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    plain(name.unwrap_or(path)).into()
}

impl Note {
    pub fn with_steps(&self) -> impl Iterator<Item = &Note> {
        [self].into_iter().chain(&self.steps)
    }
}
