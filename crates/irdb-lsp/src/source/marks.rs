//! What the IR says about the lines of one source file, as plain data.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use irdb::facts::{CostEstimate, CostKind};
use irdb::{Frame, Severity};
use serde::{Deserialize, Serialize};

use super::versions::Compiled;

/// A place in a text that was compiled.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place<S = Arc<Compiled>> {
    pub source: S,
    /// From 0.
    pub line: usize,
    /// From 0, in the compiler's units.
    pub column: Option<usize>,
}

impl Place {
    /// `None` if the frame has no line.
    pub fn new(source: Arc<Compiled>, frame: &Frame) -> Option<Place> {
        let line = (frame.line as usize).checked_sub(1)?;
        Some(Place { source, line, column: (frame.column as usize).checked_sub(1) })
    }
}

/// What checking one source file gave.
#[derive(Default)]
pub struct Checked {
    pub findings: Vec<SourceFinding>,
    /// The versions of the file that there is IR of.
    pub texts: Vec<Arc<Compiled>>,
    /// Why it could not be checked.
    pub failure: Option<String>,
}

impl Checked {
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.failure.is_none()
    }
}

/// `S` stands for a compiled text.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceFinding<S = Arc<Compiled>> {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    pub place: Place<S>,
    pub steps: Vec<Step<S>>,
    /// The files of IR that its path goes through.
    pub units: Vec<PathBuf>,
    /// Whether it is from an earlier build, and the last could neither confirm nor refute it.
    pub is_earlier: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step<S = Arc<Compiled>> {
    pub place: Place<S>,
    pub message: String,
}

impl SourceFinding {
    /// Whether it has another's code, on a line with the same text.
    pub fn repeats(&self, other: &SourceFinding) -> bool {
        let text = |place: &Place| place.source.lines.get(place.line).copied();
        self.code == other.code && text(&self.place) == text(&other.place)
    }
}

impl<S> SourceFinding<S> {
    /// The same, with something else for each text.
    pub fn with_sources<T>(
        &self,
        mut convert: impl FnMut(&S) -> Option<T>,
    ) -> Option<SourceFinding<T>> {
        let mut moved = |place: &Place<S>| {
            Some(Place { source: convert(&place.source)?, line: place.line, column: place.column })
        };
        let mut steps = Vec::new();
        for step in &self.steps {
            steps.push(Step { place: moved(&step.place)?, message: step.message.clone() });
        }
        Some(SourceFinding {
            severity: self.severity,
            code: self.code.clone(),
            message: self.message.clone(),
            place: moved(&self.place)?,
            steps,
            units: self.units.clone(),
            is_earlier: self.is_earlier,
        })
    }
}

/// The costs on the lines of one version of a file.
#[derive(Clone)]
pub struct Hints {
    pub source: Arc<Compiled>,
    pub lines: BTreeMap<usize, LineCosts>,
}

/// Inlining and templates give one line many instructions, of which a run meets only some. So
/// nothing is added up.
#[derive(Clone, Default)]
pub struct LineCosts {
    heap: Option<Sizes>,
    copy: Option<Sizes>,
    retains: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sizes {
    Exactly(u64),
    UpTo(u64),
    Unknown,
}

/// Every variable has a stack slot before optimization, so a hint for those would be noise.
pub fn is_hinted(kind: CostKind) -> bool {
    matches!(kind, CostKind::Heap | CostKind::Copy | CostKind::Retain)
}

impl LineCosts {
    pub fn add(&mut self, cost: &CostEstimate) {
        let new = cost.bytes.map_or(Sizes::Unknown, Sizes::Exactly);
        match cost.kind {
            CostKind::Heap => self.heap = Some(new.joined(self.heap)),
            CostKind::Copy => self.copy = Some(new.joined(self.copy)),
            CostKind::Retain => self.retains = true,
            _ => {}
        }
    }

    /// Such as "allocates, copies 4 KB".
    pub fn label(&self) -> String {
        let mut parts = Vec::new();
        parts.extend(self.heap.map(|sizes| sizes.after("allocates")));
        parts.extend(self.copy.map(|sizes| sizes.after("copies")));
        if self.retains {
            parts.push("retains".into());
        }
        parts.join(", ")
    }
}

impl Sizes {
    fn joined(self, other: Option<Sizes>) -> Sizes {
        let Some(other) = other.filter(|&other| other != self) else { return self };
        match (self.largest(), other.largest()) {
            (Some(one), Some(other)) => Sizes::UpTo(one.max(other)),
            _ => Sizes::Unknown,
        }
    }

    fn largest(self) -> Option<u64> {
        match self {
            Sizes::Exactly(bytes) | Sizes::UpTo(bytes) => Some(bytes),
            Sizes::Unknown => None,
        }
    }

    fn after(self, verb: &str) -> String {
        match self {
            Sizes::Exactly(bytes) => format!("{verb} {}", size(bytes)),
            Sizes::UpTo(bytes) => format!("{verb} up to {}", size(bytes)),
            Sizes::Unknown => verb.into(),
        }
    }
}

fn size(bytes: u64) -> String {
    for (unit, shift) in [("GB", 30), ("MB", 20), ("KB", 10)] {
        if bytes >> shift > 0 {
            let tenths = (bytes as f64 * 10.0 / (1u64 << shift) as f64).round();
            return format!("{} {unit}", tenths / 10.0);
        }
    }
    format!("{bytes} B")
}
