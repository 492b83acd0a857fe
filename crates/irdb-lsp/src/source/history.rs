//! The last findings of each source file.
//!
//! A file that does not compile has no IR, so its findings would go as if they were fixed. So would
//! those of its callers. They are kept here, and on disk for the next run of the server.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::marks::SourceFinding;
use super::versions::Compiled;

pub struct History {
    file: Option<PathBuf>,
    /// No list is empty.
    findings: BTreeMap<PathBuf, Vec<SourceFinding>>,
}

/// Many places share one text, so they name it by its index.
#[derive(Default, Serialize, Deserialize)]
struct Saved {
    texts: Vec<Arc<Compiled>>,
    findings: Vec<SourceFinding<usize>>,
}

impl History {
    pub fn new(file: Option<PathBuf>) -> History {
        History { file, findings: BTreeMap::new() }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Vec<SourceFinding>)> {
        self.findings.iter()
    }

    /// Replaces a source file's findings, but for the earlier ones that `stays` picks. Returns all.
    pub fn renew(
        &mut self,
        path: &Path,
        mut findings: Vec<SourceFinding>,
        stays: impl Fn(&SourceFinding) -> bool,
    ) -> Vec<SourceFinding> {
        let mut earlier = self.findings.remove(path).unwrap_or_default();
        earlier.retain(|old| stays(old) && !findings.iter().any(|new| new.repeats(old)));
        findings.extend(earlier.into_iter().map(|old| SourceFinding { is_earlier: true, ..old }));
        if !findings.is_empty() {
            self.findings.insert(path.into(), findings.clone());
        }
        findings
    }

    /// A file that is missing or damaged counts as empty, since the next build renews it.
    pub fn restore(&mut self) {
        let read = |file: &PathBuf| serde_json::from_slice(&fs::read(file).ok()?).ok();
        let saved: Saved = self.file.as_ref().and_then(read).unwrap_or_default();
        for finding in &saved.findings {
            if let Some(finding) = finding.with_sources(|&nth| saved.texts.get(nth).cloned()) {
                let list = self.findings.entry(finding.place.source.path.clone()).or_default();
                list.push(SourceFinding { is_earlier: true, ..finding });
            }
        }
    }

    pub fn save(&self) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let mut saved = Saved::default();
        let mut indices = HashMap::new();
        for finding in self.findings.values().flatten() {
            saved.findings.extend(finding.with_sources(|text| {
                Some(*indices.entry(Arc::as_ptr(text)).or_insert_with(|| {
                    saved.texts.push(Arc::clone(text));
                    saved.texts.len() - 1
                }))
            }));
        }
        let draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
        fs::write(&draft, serde_json::to_vec(&saved)?)?;
        draft.persist(file)?;
        Ok(())
    }
}
