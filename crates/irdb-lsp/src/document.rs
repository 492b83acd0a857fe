//! An open document: which functions are yet to be checked, and what the client has been told.
//!
//! Diagnostics are kept by function, so that an edit redoes only the functions that it changed. A
//! function leaves its queue when its results arrive, so a cancelled job loses nothing.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use irdb::{Change, FileId, FunctionId, Snapshot};
use lsp_types::{
    Diagnostic, ProgressNotification, ProgressParams, ProgressToken,
    PublishDiagnosticsNotification, PublishDiagnosticsParams, Uri, WorkDoneProgressBegin,
    WorkDoneProgressCreateParams, WorkDoneProgressCreateRequest, WorkDoneProgressEnd,
    WorkDoneProgressReport,
};

use super::client::Client;
use super::diagnostics::{Batch, Checked};
use super::line_ends::LineEnds;
use super::outbox::Outbox;
use super::queue::Queue;

const BATCH_FUNCTIONS: usize = 64;
/// With more functions than this to go, a progress bar appears at once.
const MANY_FUNCTIONS: usize = 16 * BATCH_FUNCTIONS;
/// How often findings are published, and progress reported, while a file is being worked through.
const REPORT_INTERVAL: Duration = Duration::from_millis(200);

pub struct Document {
    pub uri: Uri,
    pub file: FileId,
    pub version: i32,
    pub line_ends: LineEnds,
    out: Outbox,
    /// Functions whose text changed. They are checked first.
    edited: Queue,
    /// The other functions that are yet to be checked.
    waiting: Queue,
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
    pub fn new(uri: Uri, file: FileId, version: i32, line_ends: LineEnds, out: Outbox) -> Self {
        Document {
            uri,
            file,
            version,
            line_ends,
            out,
            edited: Queue::default(),
            waiting: Queue::default(),
            total: 0,
            found: HashMap::new(),
            outside: Vec::new(),
            published_version: None,
            has_news: false,
            reported_at: Instant::now(),
            progress: None,
        }
    }

    pub fn recheck_all(&mut self, snapshot: &Snapshot) -> irdb::Result<()> {
        self.waiting = Queue::default();
        self.waiting.extend(snapshot.functions(self.file)?);
        self.total = self.waiting.len();
        Ok(())
    }

    /// Queues the functions whose findings an edit of any open file may have changed.
    pub fn note(&mut self, file: FileId, change: &Change, snapshot: &Snapshot) -> irdb::Result<()> {
        if change.declarations_changed {
            self.recheck_all(snapshot)?;
        }
        let callers = change.callers.iter().filter(|caller| caller.file() == self.file);
        self.waiting.extend(callers.copied());
        // A place in another function may have moved by itself.
        let reaching = self.found.values().filter(|checked| checked.points_elsewhere);
        let reaching = reaching.map(|checked| checked.function);
        if file != self.file {
            self.waiting.extend(reaching);
            return Ok(());
        }
        self.edited.extend(reaching);

        for function in change.removed.iter().chain(&change.changed) {
            self.found.remove(function);
        }
        self.published_version = None;
        if change.changed.len() <= BATCH_FUNCTIONS {
            self.edited.extend(change.changed.iter().copied());
        } else if !change.declarations_changed {
            // A whole new text is worked through like a new file.
            self.waiting.extend(change.changed.iter().copied());
        }
        Ok(())
    }

    /// Whether the client has yet to hear about this version.
    pub fn is_urgent(&self) -> bool {
        self.published_version != Some(self.version)
    }

    /// Whether the functions of an edit are yet to be checked.
    pub fn is_edited(&self) -> bool {
        !self.edited.is_empty()
    }

    pub fn has_work(&self) -> bool {
        self.is_urgent() || !self.waiting.is_empty()
    }

    pub fn next_batch(&self) -> Vec<FunctionId> {
        let queue = if self.edited.is_empty() { &self.waiting } else { &self.edited };
        queue.first(BATCH_FUNCTIONS)
    }

    /// Takes in the results for [`Document::next_batch`], and tells the client.
    pub fn accept(&mut self, batch: Batch, snapshot: &Snapshot, client: Client) {
        let Some(results) = batch.results else { return };
        let queue = if self.edited.is_empty() { &mut self.waiting } else { &mut self.edited };
        queue.remove_first(results.functions.len());
        self.outside = results.outside;
        for checked in results.functions {
            self.record(checked);
        }

        let is_due = self.waiting.is_empty() || self.reported_at.elapsed() > REPORT_INTERVAL;
        // Until the edited functions are checked, their diagnostics would seem to have gone.
        if self.edited.is_empty() && (self.is_urgent() || (self.has_news && is_due)) {
            self.published_version = Some(self.version);
            self.has_news = false;
            self.publish(self.diagnostics(snapshot));
        }
        if is_due {
            self.reported_at = Instant::now();
        }
        let starts_long_work = self.progress.is_none() && self.waiting.len() > MANY_FUNCTIONS;
        if client.shows_progress && (is_due || starts_long_work) {
            self.report_progress(batch.epoch);
        }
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

    fn publish(&self, diagnostics: Vec<Diagnostic>) {
        let params =
            PublishDiagnosticsParams::new(self.uri.clone(), Some(self.version), diagnostics);
        self.out.notify::<PublishDiagnosticsNotification>(&params);
    }

    /// Begins, advances or ends the progress bar.
    fn report_progress(&mut self, epoch: u64) {
        if self.waiting.is_empty() {
            return self.end_progress();
        }
        let done = self.total.saturating_sub(self.waiting.len());
        let percentage = Some((100 * done / self.total.max(1)) as u32);
        if let Some(token) = &self.progress {
            let report = WorkDoneProgressReport { percentage, ..Default::default() };
            return self.send_progress(token.clone(), &report);
        }
        let token = ProgressToken::String(format!("irdb/{epoch}/{}", self.uri));
        self.progress = Some(token.clone());
        let params = WorkDoneProgressCreateParams { token: token.clone() };
        self.out.ask::<WorkDoneProgressCreateRequest>(&params);
        let title = "Checking functions".into();
        let begin = WorkDoneProgressBegin { title, percentage, ..Default::default() };
        self.send_progress(token, &begin);
    }

    fn end_progress(&mut self) {
        if let Some(token) = self.progress.take() {
            self.send_progress(token, &WorkDoneProgressEnd::default());
        }
    }

    fn send_progress(&self, token: ProgressToken, step: &impl serde::Serialize) {
        let params = ProgressParams { token, value: serde_json::json!(step) };
        self.out.notify::<ProgressNotification>(&params);
    }

    /// Clears the document's diagnostics and progress bar from the client.
    pub fn close(mut self) {
        self.publish(Vec::new());
        self.end_progress();
    }
}
