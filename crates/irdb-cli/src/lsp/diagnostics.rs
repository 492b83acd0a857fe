//! Diagnostics, computed a batch of functions at a time and kept by function, so that an edit redoes one.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use irdb::{Change, FileId, Finding, FunctionId, Severity, Snapshot};
use lsp_server::{Message, Notification, Request};
use lsp_types::notification::{Notification as _, Progress, PublishDiagnostics};
use lsp_types::request::{Request as _, WorkDoneProgressCreate};
use lsp_types::*;
use rayon::prelude::*;

use super::Client;
use super::convert::Reader;

const BATCH_FUNCTIONS: usize = 64;
/// How often findings are published, and progress reported, while a file is being worked through.
const REPORT_INTERVAL: Duration = Duration::from_millis(200);

/// A function's diagnostics, with the line on which it started when they were made.
type Found = (u32, Vec<Diagnostic>);

/// The diagnostics outside all functions, and those of each function that was checked.
type Results = (Vec<Diagnostic>, Vec<(FunctionId, Found)>);

pub struct Document {
    pub uri: Uri,
    pub file: FileId,
    pub version: i32,
    /// Functions whose text changed come first.
    edited: VecDeque<FunctionId>,
    waiting: VecDeque<FunctionId>,
    total: usize,
    found: HashMap<FunctionId, Found>,
    outside: Vec<Diagnostic>,
    published_version: Option<i32>,
    has_news: bool,
    reported_at: Instant,
    progress: Option<ProgressToken>,
}

pub struct Job {
    uri: Uri,
    file: FileId,
    epoch: u64,
    functions: Vec<FunctionId>,
}

pub struct Batch {
    pub file: FileId,
    pub epoch: u64,
    /// `None` if it was cancelled.
    results: Option<Results>,
}

impl Job {
    pub fn run(self, snapshot: Snapshot, client: Client) -> Batch {
        let least = if client.wants_notes { Severity::Note } else { Severity::Warning };
        let convert = |snapshot: &Snapshot, findings: Vec<Finding>| {
            let reader = Reader::new(snapshot, self.file, client.encoding);
            findings
                .into_iter()
                .map(|finding| diagnostic(reader, &self.uri, finding))
                .collect::<irdb::Result<Vec<_>>>()
        };
        let check = |snapshot: &mut Snapshot, &function: &FunctionId| {
            let found = catch_unwind(AssertUnwindSafe(|| {
                Ok((
                    snapshot.function_start(function)?.line,
                    convert(snapshot, snapshot.findings(function, least)?)?,
                ))
            }));
            match found {
                Ok(Err(irdb::Error::Cancelled)) => None,
                // A fault in one function costs that function's diagnostics, and no more.
                found => Some((function, found.ok().and_then(Result::ok).unwrap_or_default())),
            }
        };
        let outside = snapshot
            .file_findings(self.file)
            .and_then(|findings| convert(&snapshot, findings))
            .unwrap_or_default();
        let functions: Option<_> = self.functions.par_iter().map_with(snapshot, check).collect();
        Batch {
            file: self.file,
            epoch: self.epoch,
            results: functions.map(|functions| (outside, functions)),
        }
    }
}

fn diagnostic(reader: Reader<'_>, uri: &Uri, finding: Finding) -> irdb::Result<Diagnostic> {
    let related = |related: irdb::Related| {
        Ok(DiagnosticRelatedInformation {
            location: Location::new(uri.clone(), reader.range(related.span)?),
            message: related.message,
        })
    };
    let severity = match finding.severity {
        Severity::Error => DiagnosticSeverity::ERROR,
        Severity::Warning => DiagnosticSeverity::WARNING,
        _ => DiagnosticSeverity::INFORMATION,
    };
    let source = finding.source.as_ref().map_or(String::new(), |source| format!(" ({source})"));
    Ok(Diagnostic {
        range: reader.range(finding.span)?,
        severity: Some(severity),
        code: Some(NumberOrString::String(finding.code.name().into())),
        source: Some("irdb".into()),
        message: finding.message + &source,
        related_information: Some(
            finding.related.into_iter().map(related).collect::<irdb::Result<_>>()?,
        ),
        ..Diagnostic::default()
    })
}

impl Document {
    pub fn new(uri: Uri, file: FileId, version: i32, functions: Vec<FunctionId>) -> Self {
        Document {
            uri,
            file,
            version,
            edited: VecDeque::new(),
            total: functions.len(),
            waiting: functions.into(),
            found: HashMap::new(),
            outside: Vec::new(),
            published_version: None,
            has_news: false,
            reported_at: Instant::now(),
            progress: None,
        }
    }

    pub fn note(&mut self, change: Change, snapshot: &Snapshot) -> irdb::Result<()> {
        change
            .removed
            .iter()
            .chain(&change.changed)
            .for_each(|function| _ = self.found.remove(function));
        self.published_version = None;
        if change.declarations_changed {
            self.waiting = snapshot.functions(self.file)?.into();
            self.total = self.waiting.len();
        }
        // A whole new text is worked through like a new file.
        if change.changed.len() > BATCH_FUNCTIONS {
            self.waiting.extend(change.changed.iter().filter(|_| !change.declarations_changed));
        } else {
            self.edited.retain(|function| !change.changed.contains(function));
            self.edited.extend(change.changed);
        }
        Ok(())
    }

    /// Whether the client has yet to hear about this version.
    pub fn is_urgent(&self) -> bool {
        self.published_version != Some(self.version)
    }

    pub fn has_work(&self) -> bool {
        self.is_urgent() || !self.waiting.is_empty()
    }

    fn queue(&mut self) -> &mut VecDeque<FunctionId> {
        if self.edited.is_empty() { &mut self.waiting } else { &mut self.edited }
    }

    pub fn next_job(&self, epoch: u64) -> Job {
        let queue = if self.edited.is_empty() { &self.waiting } else { &self.edited };
        Job {
            uri: self.uri.clone(),
            file: self.file,
            epoch,
            functions: queue.iter().take(BATCH_FUNCTIONS).copied().collect(),
        }
    }

    /// Takes in the results of [`Document::next_job`], and returns what to tell the client.
    pub fn accept(&mut self, batch: Batch, snapshot: &Snapshot, client: Client) -> Vec<Message> {
        let Some((outside, results)) = batch.results else { return Vec::new() };
        self.queue().drain(..results.len());
        self.outside = outside;
        for (function, found) in results {
            let old = if found.1.is_empty() {
                self.found.remove(&function)
            } else {
                self.found.insert(function, found.clone())
            };
            self.has_news |= old.unwrap_or_default().1 != found.1;
        }
        let mut messages = Vec::new();
        let is_due = self.waiting.is_empty() || self.reported_at.elapsed() > REPORT_INTERVAL;
        if self.edited.is_empty() && (self.is_urgent() || self.has_news && is_due) {
            (self.published_version, self.has_news) = (Some(self.version), false);
            messages.push(self.publication(self.diagnostics(snapshot)));
        }
        if is_due {
            self.reported_at = Instant::now();
        }
        if client.shows_progress
            && (is_due || self.progress.is_none() && self.waiting.len() > 16 * BATCH_FUNCTIONS)
        {
            self.report_progress(batch.epoch, &mut messages);
        }
        messages
    }

    fn diagnostics(&self, snapshot: &Snapshot) -> Vec<Diagnostic> {
        let mut all = self.outside.clone();
        for (&function, (old_line, diagnostics)) in &self.found {
            let Ok(start) = snapshot.function_start(function) else { continue };
            let shift = |range: &mut Range| {
                [&mut range.start, &mut range.end]
                    .into_iter()
                    .for_each(|end| end.line = (end.line + start.line).saturating_sub(*old_line))
            };
            all.extend(diagnostics.iter().cloned().map(|mut diagnostic| {
                shift(&mut diagnostic.range);
                diagnostic
                    .related_information
                    .iter_mut()
                    .flatten()
                    .for_each(|related| shift(&mut related.location.range));
                diagnostic
            }));
        }
        all.sort_by_key(|diagnostic| diagnostic.range.start);
        all
    }

    fn publication(&self, diagnostics: Vec<Diagnostic>) -> Message {
        Notification::new(
            PublishDiagnostics::METHOD.into(),
            PublishDiagnosticsParams::new(self.uri.clone(), diagnostics, Some(self.version)),
        )
        .into()
    }

    fn report_progress(&mut self, epoch: u64, messages: &mut Vec<Message>) {
        let percentage =
            Some((100 * self.total.saturating_sub(self.waiting.len()) / self.total.max(1)) as u32);
        let (token, step) = match (self.progress.take(), self.waiting.is_empty()) {
            (None, true) => return,
            (Some(token), true) => {
                return messages
                    .push(progress(token, WorkDoneProgress::End(WorkDoneProgressEnd::default())));
            }
            (Some(token), false) => (
                token,
                WorkDoneProgress::Report(WorkDoneProgressReport {
                    percentage,
                    ..Default::default()
                }),
            ),
            (None, false) => {
                let name = format!("irdb/{epoch}/{}", self.uri.as_str());
                let token = ProgressToken::String(name.clone());
                messages.push(
                    Request::new(
                        name.into(),
                        WorkDoneProgressCreate::METHOD.into(),
                        WorkDoneProgressCreateParams { token: token.clone() },
                    )
                    .into(),
                );
                (
                    token,
                    WorkDoneProgress::Begin(WorkDoneProgressBegin {
                        title: "Checking functions".into(),
                        percentage,
                        ..Default::default()
                    }),
                )
            }
        };
        self.progress = Some(token.clone());
        messages.push(progress(token, step));
    }

    pub fn close(mut self) -> Vec<Message> {
        let end = self
            .progress
            .take()
            .map(|token| progress(token, WorkDoneProgress::End(WorkDoneProgressEnd::default())));
        [self.publication(Vec::new())].into_iter().chain(end).collect()
    }
}

fn progress(token: ProgressToken, step: WorkDoneProgress) -> Message {
    Notification::new(
        Progress::METHOD.into(),
        ProgressParams { token, value: ProgressParamsValue::WorkDone(step) },
    )
    .into()
}
