//! Which findings are reported, and which the project has accepted.
//!
//! Each function is judged alone, so the answer depends neither on the order nor on which others
//! are asked about. What is remembered across functions only serves to say what was never used.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb_costs::paths::resolved;
use irdb_costs::scope::is_toolchain;
use irdb_ir::SourceFrame;
use memchr::memmem;
use parking_lot::Mutex;

use super::baseline::Entry;
use super::comments::{Commented, Ignore, MARK};
use super::{Baseline, Config};
use crate::render::{SourceTexts, is_about_ir};
use crate::{
    Checksum, Code, FileId, Finding, Findings, Frame, FunctionId, Position, Result, Severity,
    Snapshot, Source, Span,
};

/// Applies a [`Config`], its baseline and the sources' comments to findings. Threads may share it.
///
/// It reads each source once, if that is as it was compiled. Make a new one for each run.
#[derive(Debug)]
pub struct Triage {
    config: Config,
    least: Severity,
    baseline: BaselineUse,
    texts: SourceTexts,
    sources: Mutex<HashMap<SourceVersion, Arc<SourceFile>>>,
    used_comments: Mutex<HashSet<CommentKey>>,
    /// The findings that were held against the baseline.
    seen: Mutex<Baseline>,
}

#[derive(Clone, Debug)]
enum BaselineUse {
    None,
    Read(Baseline),
    Recording,
}

/// One function's findings, in text order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Triaged {
    /// Those to show, each with the severity that the settings give it.
    pub reported: Vec<Finding>,
    /// Those that would have been shown. An error is never among them.
    pub accepted: Vec<Accepted>,
    /// As [`Findings::gave_up`]. Only [`Triage::findings`] sets it.
    pub gave_up: bool,
}

/// A finding that is not to be shown.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The finding.
    pub finding: Finding,
    /// The first thing that accepts it.
    pub by: AcceptedBy,
}

/// What accepts a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AcceptedBy {
    /// Its file is excluded, or its code is off.
    Settings,
    /// An `irdb: ignore[...]` comment.
    Comment,
    /// The baseline.
    Baseline,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct SourceVersion {
    path: PathBuf,
    checksum: Option<Checksum>,
}

#[derive(Debug)]
struct SourceFile {
    /// One for all its spellings.
    path: PathBuf,
    text: Commented,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct CommentKey {
    path: PathBuf,
    line: u32,
    code: String,
}

impl CommentKey {
    fn new(source: &SourceFile, ignore: &Ignore) -> CommentKey {
        CommentKey { path: source.path.clone(), line: ignore.line, code: ignore.code.clone() }
    }
}

impl Triage {
    /// For findings at least as severe as `least`. This reads the baseline that `config` names.
    pub fn new(config: &Config, least: Severity) -> Result<Triage> {
        let baseline = match config.baseline() {
            Some(path) => BaselineUse::Read(Baseline::open(path)?),
            None => BaselineUse::None,
        };
        Ok(Triage::with(config, least, baseline))
    }

    /// The same, but it accepts every warning and note into a new baseline: see [`Triage::recorded`].
    pub fn recording(config: &Config, least: Severity) -> Triage {
        Triage::with(config, least, BaselineUse::Recording)
    }

    /// One for the next run, with the same settings and baseline.
    pub fn restarted(&self) -> Triage {
        Triage::with(&self.config, self.least, self.baseline.clone())
    }

    /// The settings that it applies.
    pub fn config(&self) -> &Config {
        &self.config
    }

    fn with(config: &Config, least: Severity, baseline: BaselineUse) -> Triage {
        Triage {
            config: config.clone(),
            least,
            baseline,
            texts: SourceTexts::default(),
            sources: Mutex::default(),
            used_comments: Mutex::default(),
            seen: Mutex::default(),
        }
    }

    /// Checks a function, and [applies](Triage::apply) the settings to its findings.
    pub fn findings(&self, snapshot: &Snapshot, function: FunctionId) -> Result<Triaged> {
        let Findings { findings, gave_up } = snapshot.check(function, self.least_to_check())?;
        Ok(Triaged { gave_up, ..self.apply(snapshot, function, findings)? })
    }

    /// What to ask the analysis for, since the settings may turn a note into a warning.
    pub fn least_to_check(&self) -> Severity {
        if self.least == Severity::Warning && self.config.raises_notes() {
            return Severity::Note;
        }
        self.least
    }

    /// Sorts all the findings of one function, down to [`Triage::least_to_check`].
    pub fn apply(
        &self,
        snapshot: &Snapshot,
        function: FunctionId,
        findings: Vec<Finding>,
    ) -> Result<Triaged> {
        let file = function.file();
        let mut triaged = Triaged::default();
        let mut counts = BTreeMap::new();
        for mut finding in findings {
            if finding.severity == Severity::Error {
                triaged.reported.push(finding);
                continue;
            }
            // A comment is in use even where the settings make it needless.
            let has_comment = self.has_comment(snapshot, function, &finding)?;
            let severity = self.config.severity(finding.code, finding.severity);
            finding.severity = severity.unwrap_or(finding.severity);
            if finding.severity > self.least {
                continue;
            }
            let mut by = None;
            if severity.is_none() || self.is_excluded(snapshot, file, &finding)? {
                by = Some(AcceptedBy::Settings);
            } else if has_comment {
                by = Some(AcceptedBy::Comment);
            } else if !matches!(self.baseline, BaselineUse::None) {
                let mut entry = self.entry(snapshot, function, &finding)?;
                let count = counts.entry(entry.identity()).or_insert(0);
                *count += 1;
                entry.count = *count;
                by = self.hold_against_baseline(entry);
            }
            match by {
                Some(by) => triaged.accepted.push(Accepted { finding, by }),
                None => triaged.reported.push(finding),
            }
        }
        Ok(triaged)
    }

    /// Whether a comment accepts a code at a frame of `file`'s debug information.
    pub fn has_comment_at(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        frame: &Frame,
        code: Code,
    ) -> Result<bool> {
        let Some(source) = self.source_at(snapshot, file, frame)? else { return Ok(false) };
        let mut is_accepted = false;
        for ignore in source.text.accepting(frame.line, code.name()) {
            self.used_comments.lock().insert(CommentKey::new(&source, ignore));
            is_accepted = true;
        }
        Ok(is_accepted)
    }

    /// An `unused-ignore` for each comment in the sources of these files that has accepted nothing.
    /// Ask once all their functions have been through [`Triage::apply`], and not from a job of a sweep.
    pub fn unused_comments(
        &self,
        snapshot: &Snapshot,
        files: &[FileId],
    ) -> Result<Vec<(FileId, Finding)>> {
        let severity = self.config.severity(Code::UnusedIgnore, Severity::Note);
        let Some(severity) = severity.filter(|&it| it <= self.least) else { return Ok(Vec::new()) };
        let codes = snapshot.codes();
        let mut visited = HashSet::new();
        let mut unused = Vec::new();
        for &file in files {
            for listed in snapshot.source_files(file)? {
                if is_toolchain(&listed.path)
                    || !visited.insert(resolved(&listed.path))
                    || self.config.exclusions().matches(&listed.path)
                {
                    continue;
                }
                let start = frame_at(&listed.path, 1);
                let Some(text) = self.texts.holding(snapshot, file, &start)? else { continue };
                if memmem::find(text.bytes(), MARK.as_bytes()).is_none() {
                    continue;
                }
                let Some(source) = self.source_at(snapshot, file, &start)? else { continue };
                for ignore in &source.text.ignores {
                    if !self.used_comments.lock().contains(&CommentKey::new(&source, ignore))
                        && let Some(finding) = unused_comment(&listed.path, ignore, &codes)
                    {
                        unused.push((file, Finding { severity, ..finding }));
                    }
                }
            }
        }
        Ok(unused)
    }

    /// What a [recording](Triage::recording) has accepted so far.
    pub fn recorded(&self) -> Baseline {
        self.seen.lock().clone()
    }

    /// How many of the baseline's findings have not been met so far.
    pub fn unused_baseline_entries(&self) -> usize {
        let BaselineUse::Read(baseline) = &self.baseline else { return 0 };
        baseline.count_missing_from(&self.seen.lock(), self.least)
    }

    /// `entry` counts the finding and those like it above it in its function.
    fn hold_against_baseline(&self, entry: Entry) -> Option<AcceptedBy> {
        let is_held = match &self.baseline {
            BaselineUse::Read(baseline) => entry.count <= baseline.count(&entry.identity()),
            _ => true,
        };
        self.seen.lock().add(entry);
        is_held.then_some(AcceptedBy::Baseline)
    }

    /// In the source, at any call that the code was inlined at, or in the IR.
    fn has_comment(
        &self,
        snapshot: &Snapshot,
        function: FunctionId,
        finding: &Finding,
    ) -> Result<bool> {
        let file = function.file();
        let mut is_accepted = false;
        for frame in frames(finding) {
            is_accepted |= self.has_comment_at(snapshot, file, frame, finding.code)?;
        }
        if !snapshot.may_have_mark(function) {
            return Ok(is_accepted);
        }
        let line = finding.span.start.line;
        let ir =
            snapshot.text(file, Position::new(line.max(2) - 1, 1)..Position::new(line + 1, 1))?;
        if ir.contains(MARK) {
            let name = Path::new("ir").with_extension(snapshot.language(file)?.extension());
            let commented = Commented::new(&name, ir.lines());
            is_accepted |= commented.accepting(line.min(2), finding.code.name()).next().is_some();
        }
        Ok(is_accepted)
    }

    /// Excluded code that is inlined in the project's own has become part of that.
    fn is_excluded(&self, snapshot: &Snapshot, file: FileId, finding: &Finding) -> Result<bool> {
        let exclusions = self.config.exclusions();
        if exclusions.is_empty() {
            return Ok(false);
        }
        let mut paths: Vec<PathBuf> = frames(finding).map(Frame::path).collect();
        if paths.is_empty() {
            paths.push(resolved(snapshot.file_name(file)?.as_ref()));
        }
        paths.retain(|path| !is_toolchain(path));
        Ok(!paths.is_empty() && paths.iter().all(|path| exclusions.matches(path)))
    }

    fn entry(&self, snapshot: &Snapshot, function: FunctionId, finding: &Finding) -> Result<Entry> {
        let own = frames(finding).find(|frame| !is_toolchain(&frame.path()));
        let mut text = String::new();
        let path = match own.or(frames(finding).next()) {
            None => resolved(snapshot.file_name(function.file())?.as_ref()),
            Some(frame) => match self.source_at(snapshot, function.file(), frame)? {
                None => frame.path(),
                Some(source) => {
                    text = Entry::text_of(source.text.code_on(frame.line));
                    source.path.clone()
                }
            },
        };
        if is_about_ir(finding.code) {
            text = Entry::text_of(&finding.message);
        }
        Ok(Entry {
            file: portable_name(&path, &self.config.start),
            function: snapshot.function_info(function)?.demangled,
            code: finding.code.name().into(),
            severity: finding.severity,
            text,
            count: 1,
        })
    }

    fn source_at(
        &self,
        snapshot: &Snapshot,
        file: FileId,
        frame: &Frame,
    ) -> Result<Option<Arc<SourceFile>>> {
        let Some(text) = self.texts.holding(snapshot, file, frame)? else { return Ok(None) };
        let checksum = snapshot.source_checksum(file, &frame.path())?;
        let mut sources = self.sources.lock();
        let version = SourceVersion { path: text.path.clone(), checksum };
        let source = sources.entry(version).or_insert_with(|| {
            let commented = Commented::new(&text.path, text.lines().map(String::from_utf8_lossy));
            Arc::new(SourceFile { path: resolved(&text.path), text: commented })
        });
        Ok(Some(Arc::clone(source)))
    }
}

/// Those that have a line, innermost first.
fn frames(finding: &Finding) -> impl Iterator<Item = &Frame> {
    let all = finding.source.iter().flat_map(|it| it.frame.iter().chain(&it.inlined_at));
    all.filter(|frame| frame.line > 0)
}

fn frame_at(path: &Path, line: u32) -> Frame {
    let file = path.display().to_string();
    Frame::of(SourceFrame { file, line, column: 0, function: None, directory: None })
}

/// `None` for a comment that is meant for `irdb diff`.
fn unused_comment(path: &Path, ignore: &Ignore, codes: &[Code]) -> Option<Finding> {
    let name = &ignore.code;
    let reason = match codes.iter().find(|code| code.name() == name) {
        Some(code) if code.is_of_cost() => return None,
        Some(code) if code.severity() == Severity::Error => {
            format!("`{name}` is an error in the IR")
        }
        Some(_) => format!("its line has no `{name}`"),
        None if name.is_empty() => "it needs a code, as in `irdb: ignore[memory-leak]`".into(),
        None => format!("irdb has no finding named `{name}`"),
    };
    let mut source = Source::default();
    source.frame = Some(frame_at(path, ignore.line));
    // A comment leaves no trace in the IR.
    let start = Position::new(1, 1);
    let message = format!("this comment accepts nothing: {reason}");
    let finding = Finding::new(Code::UnusedIgnore, Span::new(start, start), message);
    Some(Finding { source: Some(source), ..finding })
}

/// A name that is the same in another checkout: the path from the file's Git repository, or else
/// from the nearest folder that also holds `start`.
fn portable_name(path: &Path, start: &Path) -> String {
    let folders = || path.ancestors().skip(1).filter(|folder| folder.has_root());
    let repository = folders().find(|folder| folder.join(".git").exists());
    let root = repository.or_else(|| folders().find(|folder| start.starts_with(folder)));
    let inside = root.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(path);
    let parts: Vec<_> =
        inside.iter().filter(|&it| it != ".").map(|it| it.to_string_lossy()).collect();
    parts.join("/")
}
