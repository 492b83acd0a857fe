//! An open document: which functions are yet to be checked, and what the client has been told.
//!
//! Diagnostics are kept by function, so that an edit redoes only the functions that it changed. A
//! function leaves its queue when its results arrive, so a cancelled job loses nothing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

use irdb::{Change, FileId, FunctionId, Snapshot};
use lsp_server::{Message, Notification, Request};
use lsp_types::notification::{Notification as _, Progress, PublishDiagnostics};
use lsp_types::request::{Request as _, WorkDoneProgressCreate};
use lsp_types::{
    Diagnostic, ProgressParams, ProgressParamsValue, ProgressToken, PublishDiagnosticsParams, Uri,
    WorkDoneProgress, WorkDoneProgressBegin, WorkDoneProgressCreateParams, WorkDoneProgressEnd,
    WorkDoneProgressReport,
};

use super::client::Client;
use super::diagnostics::{Batch, Checked, Job};

const BATCH_FUNCTIONS: usize = 64;
/// With more functions than this to go, a progress bar appears at once.
const MANY_FUNCTIONS: usize = 16 * BATCH_FUNCTIONS;
/// How often findings are published, and progress reported, while a file is being worked through.
const REPORT_INTERVAL: Duration = Duration::from_millis(200);

pub struct Document {
    pub uri: Uri,
    pub file: FileId,
    pub version: i32,
    /// Functions whose text changed. They are checked first.
    edited: VecDeque<FunctionId>,
    /// The other functions that are yet to be checked.
    waiting: VecDeque<FunctionId>,
    /// How many were waiting at the start.
    total: usize,
    /// Only the functions that have diagnostics.
    found: HashMap<FunctionId, Checked>,
    /// The diagnostics outside all functions.
    outside: Vec<Diagnostic>,
    published_version: Option<i32>,
    /// Whether `found` has changed since it was published.
    has_news: bool,
    reported_at: Instant,
    /// The progress bar that the client is showing.
    progress: Option<ProgressToken>,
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

    pub fn recheck_all(&mut self, snapshot: &Snapshot) -> irdb::Result<()> {
        self.waiting = snapshot.functions(self.file)?.into();
        self.total = self.waiting.len();
        Ok(())
    }

    /// Queues what an edit of any open file calls into question.
    pub fn note(&mut self, file: FileId, change: &Change, snapshot: &Snapshot) -> irdb::Result<()> {
        if change.declarations_changed {
            self.recheck_all(snapshot)?;
        }
        let callers = change.callers.iter().filter(|caller| caller.file() == self.file);
        enqueue(&mut self.waiting, callers.copied().collect());
        // A place in another function may have moved by itself.
        let reaching = self.found.values().filter(|checked| checked.points_elsewhere);
        let reaching = reaching.map(|checked| checked.function).collect();
        if file != self.file {
            enqueue(&mut self.waiting, reaching);
            return Ok(());
        }
        enqueue(&mut self.edited, reaching);

        for function in change.removed.iter().chain(&change.changed) {
            self.found.remove(function);
        }
        self.published_version = None;
        if change.changed.len() <= BATCH_FUNCTIONS {
            enqueue(&mut self.edited, change.changed.clone());
        } else if !change.declarations_changed {
            // A whole new text is worked through like a new file.
            enqueue(&mut self.waiting, change.changed.clone());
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

    pub fn next_job(&self, epoch: u64, client: Client) -> Job {
        let queue = if self.edited.is_empty() { &self.waiting } else { &self.edited };
        let functions = queue.iter().take(BATCH_FUNCTIONS).copied().collect();
        Job { uri: self.uri.clone(), file: self.file, epoch, client, functions }
    }

    /// Takes in the results of [`Document::next_job`], and returns what to tell the client.
    pub fn accept(&mut self, batch: Batch, snapshot: &Snapshot, client: Client) -> Vec<Message> {
        let Some(results) = batch.results else { return Vec::new() };
        let queue = if self.edited.is_empty() { &mut self.waiting } else { &mut self.edited };
        queue.drain(..results.functions.len());
        self.outside = results.outside;
        for checked in results.functions {
            self.record(checked);
        }

        let mut messages = Vec::new();
        let is_due = self.waiting.is_empty() || self.reported_at.elapsed() > REPORT_INTERVAL;
        // Until the edited functions are checked, their diagnostics would seem to have gone.
        if self.edited.is_empty() && (self.is_urgent() || (self.has_news && is_due)) {
            self.published_version = Some(self.version);
            self.has_news = false;
            messages.push(self.publication(self.diagnostics(snapshot)));
        }
        if is_due {
            self.reported_at = Instant::now();
        }
        let starts_long_work = self.progress.is_none() && self.waiting.len() > MANY_FUNCTIONS;
        if client.shows_progress && (is_due || starts_long_work) {
            messages.extend(self.report_progress(batch.epoch));
        }
        messages
    }

    fn record(&mut self, checked: Checked) {
        let old = self.found.remove(&checked.function);
        let old_diagnostics = old.map(|old| old.diagnostics).unwrap_or_default();
        if old_diagnostics != checked.diagnostics {
            self.has_news = true;
        }
        if !checked.diagnostics.is_empty() {
            self.found.insert(checked.function, checked);
        }
    }

    fn diagnostics(&self, snapshot: &Snapshot) -> Vec<Diagnostic> {
        let mut all = self.outside.clone();
        for checked in self.found.values() {
            if let Ok(start) = snapshot.function_start(checked.function) {
                all.extend(checked.moved_to(start.line));
            }
        }
        all.sort_by_key(|diagnostic| diagnostic.range.start);
        all
    }

    fn publication(&self, diagnostics: Vec<Diagnostic>) -> Message {
        let params =
            PublishDiagnosticsParams::new(self.uri.clone(), diagnostics, Some(self.version));
        Notification::new(PublishDiagnostics::METHOD.into(), params).into()
    }

    /// Begins, advances or ends the progress bar.
    fn report_progress(&mut self, epoch: u64) -> Vec<Message> {
        if self.waiting.is_empty() {
            return Vec::from_iter(self.end_progress());
        }
        let done = self.total.saturating_sub(self.waiting.len());
        let percentage = Some((100 * done / self.total.max(1)) as u32);
        if let Some(token) = &self.progress {
            let report = WorkDoneProgressReport { percentage, ..Default::default() };
            return vec![progress(token.clone(), WorkDoneProgress::Report(report))];
        }
        let name = format!("irdb/{epoch}/{}", self.uri.as_str());
        let token = ProgressToken::String(name.clone());
        self.progress = Some(token.clone());
        let params = WorkDoneProgressCreateParams { token: token.clone() };
        let create = Request::new(name.into(), WorkDoneProgressCreate::METHOD.into(), params);
        let title = "Checking functions".into();
        let begin = WorkDoneProgressBegin { title, percentage, ..Default::default() };
        vec![create.into(), progress(token, WorkDoneProgress::Begin(begin))]
    }

    fn end_progress(&mut self) -> Option<Message> {
        let token = self.progress.take()?;
        Some(progress(token, WorkDoneProgress::End(WorkDoneProgressEnd::default())))
    }

    /// What clears the document's diagnostics and progress bar from the client.
    pub fn close(mut self) -> Vec<Message> {
        let mut messages = vec![self.publication(Vec::new())];
        messages.extend(self.end_progress());
        messages
    }
}

/// Adds those that are not in the queue already.
fn enqueue(queue: &mut VecDeque<FunctionId>, mut functions: Vec<FunctionId>) {
    if functions.is_empty() {
        return;
    }
    let queued: HashSet<_> = queue.iter().collect();
    functions.retain(|function| !queued.contains(function));
    queue.extend(functions);
}

fn progress(token: ProgressToken, step: WorkDoneProgress) -> Message {
    let params = ProgressParams { token, value: ProgressParamsValue::WorkDone(step) };
    Notification::new(Progress::METHOD.into(), params).into()
}
