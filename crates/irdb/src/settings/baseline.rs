//! The findings that a project had on some day, in terms that survive edits elsewhere.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::read_text;
use crate::{Error, Result, Severity};

/// What is written. Every earlier version must still be read.
const VERSION: u32 = 1;

/// So many characters of a line tell it from the others, and keep generated code out of the file.
const MAX_TEXT: usize = 200;

/// Findings that are not to be reported again. `Display` writes its file.
#[derive(Clone, Debug, Default)]
pub struct Baseline {
    entries: BTreeMap<Identity, Entry>,
}

/// One line of the file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub file: String,
    pub function: String,
    pub code: String,
    pub severity: Severity,
    /// The source line, without comments.
    pub text: String,
    /// How many such findings the function has.
    pub count: usize,
}

/// An entry without its count and its white space.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    file: String,
    function: String,
    code: String,
    severity: Severity,
    text: String,
}

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "irdb-baseline")]
    version: u32,
}

#[derive(Deserialize)]
struct Version1 {
    findings: Vec<Entry>,
}

impl Entry {
    pub fn identity(&self) -> Identity {
        Identity {
            file: self.file.clone(),
            function: self.function.clone(),
            code: self.code.clone(),
            severity: self.severity,
            text: self.text.chars().filter(|it| !it.is_whitespace()).take(MAX_TEXT).collect(),
        }
    }

    /// A line as it is stored. At most every other character is a space, so the identity is all there.
    pub fn text_of(line: &str) -> String {
        let words: Vec<&str> = line.split_whitespace().collect();
        words.join(" ").chars().take(2 * MAX_TEXT).collect()
    }
}

impl Baseline {
    /// Reads the file at a path.
    pub fn open(path: impl AsRef<Path>) -> Result<Baseline> {
        Baseline::parse(&path, &read_text(path.as_ref())?)
    }

    /// Takes `text` to be the file at `path`.
    pub fn parse(path: impl AsRef<Path>, text: &str) -> Result<Baseline> {
        let name = path.as_ref().display();
        let malformed = |error| Error::Unsupported(format!("{name}: not a baseline: {error}"));
        let Header { version } = serde_json::from_str(text).map_err(malformed)?;
        if version != VERSION {
            return Err(Error::Unsupported(format!(
                "{name}: this baseline has version {version}, and needs a newer irdb"
            )));
        }
        let Version1 { findings } = serde_json::from_str(text).map_err(malformed)?;
        let mut baseline = Baseline::default();
        for entry in findings {
            baseline.add(entry);
        }
        Ok(baseline)
    }

    /// Whether writing a baseline at a path would destroy something else. A baseline that a merge
    /// has damaged may be written again.
    pub fn would_overwrite_other_file(path: &Path) -> bool {
        let is_other = |text: String| !text.is_empty() && !text.contains("\"irdb-baseline\"");
        path.is_file() && read_text(path).is_ok_and(is_other)
    }

    /// The copies of a function, as in a header, have the same findings. So counts do not add up.
    pub(super) fn add(&mut self, entry: Entry) {
        let count = entry.count;
        let kept = self.entries.entry(entry.identity()).or_insert(entry);
        kept.count = kept.count.max(count);
    }

    pub(super) fn count(&self, identity: &Identity) -> usize {
        self.entries.get(identity).map_or(0, |entry| entry.count)
    }

    /// How many of its findings, at least as severe as `least`, the other lacks.
    pub(super) fn count_missing_from(&self, other: &Baseline, least: Severity) -> usize {
        let mut missing = 0usize;
        for (identity, entry) in self.entries.iter().filter(|(it, _)| it.severity <= least) {
            missing = missing.saturating_add(entry.count.saturating_sub(other.count(identity)));
        }
        missing
    }
}

/// JSON with one finding a line, sorted, so that a change makes a small diff.
impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{{\"irdb-baseline\": {VERSION}, \"findings\": [")?;
        for (nth, entry) in self.entries.values().enumerate() {
            let separator = if nth == 0 { "" } else { "," };
            let line = serde_json::to_string(entry).map_err(|_| fmt::Error)?;
            write!(out, "{separator}\n{line}")?;
        }
        out.write_str("\n]}\n")
    }
}
