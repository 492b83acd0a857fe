//! Findings that several files of a project's IR have in common.
//!
//! A source that is compiled in several ways, or a function in a header, has its mistake in each.

use std::collections::HashMap;
use std::path::PathBuf;

use irdb::{Code, FileId, Finding, Severity};
use irdb_project::watcher::resolved;

/// What a finding says of the source program.
#[derive(PartialEq, Eq, Hash)]
pub struct SourceKey {
    code: Code,
    severity: Severity,
    path: PathBuf,
    line: u32,
    column: u32,
    variable: Option<String>,
    field: Option<String>,
}

impl SourceKey {
    /// `None` without debug information, and for an error, which is a fault of the IR.
    pub fn of(finding: &Finding) -> Option<SourceKey> {
        let source = finding.source.as_ref().filter(|_| finding.severity != Severity::Error)?;
        let frame = source.frame.as_ref().filter(|frame| frame.line > 0)?;
        Some(SourceKey {
            code: finding.code,
            severity: finding.severity,
            path: resolved(&frame.path()),
            line: frame.line,
            column: frame.column,
            variable: source.variable.clone(),
            field: source.field.clone(),
        })
    }
}

#[derive(Default)]
pub struct Repeats {
    first_file: HashMap<SourceKey, FileId>,
}

impl Repeats {
    /// Whether an earlier call had the same key, from another file.
    pub fn is_repeat(&mut self, file: FileId, key: Option<SourceKey>) -> bool {
        key.is_some_and(|key| *self.first_file.entry(key).or_insert(file) != file)
    }
}
