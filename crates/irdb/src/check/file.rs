//! All that there is to say about a file's functions, with its places. A run that finds this up to
//! date needs neither the file's index nor its text.

use irdb_engine::Need;
use irdb_ir::SourceFrame;
use serde::{Deserialize, Serialize};

use super::placed;
use super::rule::Check;
use crate::engine::{Codec, Computed, Input, Key, Rule};
use crate::error::Failure;
use crate::facts::HasOwnership;
use crate::lints::Lints;
use crate::queries::Db;
use crate::view::View;
use crate::{
    Code, FileId, Finding, Findings, Frame, FunctionId, FunctionInfo, Language, Related, Severity,
    Source, Span,
};

/// What starts a comment that accepts a finding.
pub(crate) const IGNORE_MARK: &str = "irdb:";

/// The findings that are at least this severe.
#[derive(Clone, Hash)]
pub(crate) struct FileFindings(pub Severity);

/// A function with findings, or one that could not be checked in full.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Flagged {
    pub function: FunctionId,
    /// Its place in the file.
    pub index: usize,
    pub info: FunctionInfo,
    /// Whether the IR around a finding may have an [`IGNORE_MARK`].
    pub may_have_mark: bool,
    findings: Result<Vec<SavedFinding>, Failure>,
    gave_up: bool,
}

/// A [`Finding`] without the names of files, which may move, and in a form that postcard can write.
#[derive(PartialEq, Serialize, Deserialize)]
struct SavedFinding {
    span: Span,
    code: Code,
    severity: Severity,
    message: String,
    related: Vec<SavedStep>,
    steps_before: Option<usize>,
    source: Option<Box<SavedSource>>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedStep {
    span: Span,
    message: String,
    file: Option<FileId>,
    goes_to: Option<Span>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedSource {
    frames: Vec<SourceFrame>,
    variable: Option<String>,
    field: Option<String>,
}

impl Rule for FileFindings {
    type Subject = FileId;
    /// Sorted by id.
    type Value = Vec<Flagged>;

    const CODEC: Option<Codec<Self::Value>> = Codec::SERDE;

    fn name(&self) -> &'static str {
        "file_findings"
    }

    fn compute(&self, db: &Db, id: FileId, _: &[Need<Key>]) -> Computed<Self::Value> {
        db.depend(Input::FileText(id));
        let file = db.file(id);
        let mut all = Vec::new();
        for (segment, _) in file.functions() {
            let function = FunctionId { file: id, segment };
            let checked = db.fetch(&Check(self.0), function);
            let lacks_ownership =
                file.language == Language::Sil && !*db.fetch(&HasOwnership, function);
            let is_repeated = file.redefined_by(segment).is_some();
            if checked.is_empty() && !checked.gave_up && !lacks_ownership && !is_repeated {
                continue;
            }
            let mut others: Vec<FileId> =
                checked.places().map(|place| place.function.file).collect();
            others.sort_unstable();
            others.dedup();
            for &other in &others {
                db.depend(Input::FileText(other));
            }
            all.push(db.with_function(function, |handle| {
                let view = View::of(handle);
                let findings = placed(&view, &checked);
                let may_have_mark = findings.as_ref().is_ok_and(|all| may_have_mark(&view, all));
                let save = |finding| SavedFinding::new(db, finding, &others);
                let findings = findings.map(|all| all.into_iter().map(save).collect());
                let info = FunctionInfo::of(view.file, view.segment);
                Flagged {
                    function,
                    index: view.segment.index,
                    info,
                    may_have_mark,
                    findings,
                    gave_up: checked.gave_up,
                }
            }));
        }
        all.sort_unstable_by_key(|flagged| flagged.function);
        let heap_bytes = all.iter().map(|flagged| flagged.bytes()).sum();
        Computed::compared(all, heap_bytes)
    }
}

/// A comment counts on a finding's line and on the one above, and a neighbour may share either.
fn may_have_mark(view: &View<'_>, findings: &[Finding]) -> bool {
    let start = view.file.start_of(view.segment.index);
    let first_own_line = start.line + u32::from(start.column > 1);
    view.segment.tail > 0
        || findings.iter().any(|finding| finding.span.start.line <= first_own_line)
        || memchr::memmem::find(&view.excerpt().text, IGNORE_MARK.as_bytes()).is_some()
}

impl Db {
    /// Calls `read` with a function's entry in its file's findings, if those are up to date and have one.
    pub(super) fn with_flagged<T>(
        &self,
        function: FunctionId,
        least: Severity,
        read: impl FnOnce(&Flagged) -> T,
    ) -> Option<T> {
        if !self.world.engine.is_clean(self.key(&FileFindings(least), function.file)) {
            return None;
        }
        let all = self.evaluate(&FileFindings(least), function.file);
        Some(read(&all[all.binary_search_by_key(&function, |it| it.function).ok()?]))
    }
}

impl Flagged {
    pub fn findings(&self, db: &Db) -> Result<Findings, Failure> {
        let saved = self.findings.as_ref().map_err(|&failure| failure)?;
        let findings = saved.iter().map(|finding| finding.restore(db)).collect();
        Ok(Findings { findings, gave_up: self.gave_up })
    }

    fn bytes(&self) -> usize {
        /// A frame with its three names.
        const FRAME_BYTES: usize = 200;
        let mut bytes = size_of::<Self>() + self.info.name.len() + self.info.demangled.len();
        for finding in self.findings.iter().flatten() {
            let steps = finding.related.iter().map(|step| size_of_val(step) + step.message.len());
            bytes += size_of_val(finding) + finding.message.len() + steps.sum::<usize>();
            bytes += finding.source.as_ref().map_or(0, |it| (it.frames.len() + 1) * FRAME_BYTES);
        }
        bytes
    }
}

impl SavedFinding {
    /// `files` has all that its steps lie in.
    fn new(db: &Db, finding: Finding, files: &[FileId]) -> SavedFinding {
        let Finding { span, code, severity, message, related, steps_before, source } = finding;
        let named =
            |name| files.iter().copied().find(|file| db.world.store.files[file].name == name);
        let step = |Related { span, message, file, goes_to }| SavedStep {
            span,
            message,
            file: file.and_then(named),
            goes_to,
        };
        let source = source.map(|Source { frame, variable, field, inlined_at, .. }| {
            let frames = frame.into_iter().chain(inlined_at);
            let frames = frames.map(|Frame { file, line, column, function, directory, .. }| {
                SourceFrame { file, line, column, function, directory }
            });
            Box::new(SavedSource { frames: frames.collect(), variable, field })
        });
        let related = related.into_iter().map(step).collect();
        SavedFinding { span, code, severity, message, related, steps_before, source }
    }

    fn restore(&self, db: &Db) -> Finding {
        let step = |step: &SavedStep| Related {
            span: step.span,
            message: step.message.clone(),
            file: step.file.map(|file| db.world.store.files[&file].name.clone()),
            goes_to: step.goes_to,
        };
        let source = self.source.as_ref().map(|saved| {
            let mut frames = saved.frames.iter().cloned().map(Frame::of);
            let mut source = Source::default();
            source.frame = frames.next();
            source.inlined_at = frames.collect();
            source.variable = saved.variable.clone();
            source.field = saved.field.clone();
            source
        });
        Finding {
            span: self.span,
            code: Lints::of(&db.world).complete(self.code),
            severity: self.severity,
            message: self.message.clone(),
            related: self.related.iter().map(step).collect(),
            steps_before: self.steps_before,
            source,
        }
    }
}
