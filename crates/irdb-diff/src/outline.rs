//! What the IR shows of each source line, to recognize the line in another build. The old build's
//! source is usually gone, so its text cannot serve.
//!
//! A line's *marks* are the columns at which it has code, the variables that it sets and the
//! functions that were inlined into it.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use irdb::{Frame, Source};

use super::names::base_name;

/// How many lines above and below a line help to recognize it.
const REACH: i32 = 4;

#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Column(u32),
    Variable(String),
    Inlined(String),
}

#[derive(Default)]
pub struct Outline {
    files: HashMap<PathBuf, HashMap<u32, HashSet<Mark>>>,
}

/// A line of one build's source.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub outline: &'a Outline,
    pub file: &'a Path,
    pub number: u32,
}

/// One path for all spellings of a file. The disk is not asked, since the file may be gone.
pub fn path_of(frame: &Frame) -> PathBuf {
    let spelled = frame.path();
    let mut path = PathBuf::new();
    for part in spelled.components() {
        if part != Component::ParentDir || !path.pop() {
            path.push(part);
        }
    }
    path
}

impl Outline {
    /// Adds a function's statements, which must be in text order.
    pub fn add(&mut self, statements: &[Source]) {
        let mut latest = None;
        for statement in statements {
            let Some(innermost) = &statement.frame else { continue };
            if innermost.line > 0 {
                latest = Some(innermost);
                self.mark(innermost, Mark::Column(innermost.column));
            }
            // Clang gives a variable's record no line, but puts it after what sets the variable.
            if let (Some(variable), Some(frame)) = (&statement.variable, latest) {
                self.mark(frame, Mark::Variable(variable.clone()));
            }
            let mut callee = innermost;
            for caller in &statement.inlined_at {
                self.mark(caller, Mark::Column(caller.column));
                let name = base_name(callee.function.as_deref().unwrap_or(""));
                self.mark(caller, Mark::Inlined(name));
                callee = caller;
            }
        }
    }

    fn mark(&mut self, frame: &Frame, mark: Mark) {
        self.files.entry(path_of(frame)).or_default().entry(frame.line).or_default().insert(mark);
    }
}

impl<'a> Line<'a> {
    /// From 0 to 1: half for the two lines themselves, and half for those around them.
    pub fn likeness(self, other: Line<'_>) -> f64 {
        let mut around = 0.0;
        let mut most = 0.0;
        for offset in (-REACH..=REACH).filter(|&offset| offset != 0) {
            if let Some(shared) = shared_part(self.marks(offset), other.marks(offset)) {
                let weight = 1.0 / f64::from(offset.abs());
                around += weight * shared;
                most += weight;
            }
        }
        let own = shared_part(self.marks(0), other.marks(0)).unwrap_or(0.0);
        let around = if most > 0.0 { around / most } else { own };
        (own + around) / 2.0
    }

    /// Whether both set some variables, and the same ones. That lasts through a change of indentation.
    pub fn sets_same_variables(self, other: Line<'_>) -> bool {
        let variables = self.variables();
        !variables.is_empty() && variables == other.variables()
    }

    fn variables(self) -> HashSet<&'a Mark> {
        let marks = self.marks(0).into_iter().flatten();
        marks.filter(|mark| matches!(mark, Mark::Variable(_))).collect()
    }

    fn marks(self, offset: i32) -> Option<&'a HashSet<Mark>> {
        let number = self.number.checked_add_signed(offset).filter(|&number| number > 0)?;
        self.outline.files.get(self.file)?.get(&number)
    }
}

/// The Jaccard index, or `None` if neither line has code.
fn shared_part(one: Option<&HashSet<Mark>>, other: Option<&HashSet<Mark>>) -> Option<f64> {
    match (one, other) {
        (None, None) => None,
        (Some(one), Some(other)) => {
            let shared = one.intersection(other).count();
            Some(shared as f64 / (one.len() + other.len() - shared) as f64)
        }
        _ => Some(0.0),
    }
}
