//! Serves the source files that the IR in `initializationOptions.ir` was compiled from.
//!
//! A [worker](worker) follows the build, and hands over each open file's hints and findings as plain
//! data, on the lines of [the text that was compiled](versions). This thread [aligns](align) that text
//! with the editor's. So an edit never reaches the database, and a hint never waits for it.

mod align;
mod build;
mod document;
mod line;
mod marks;
mod publish;
mod requests;
mod survey;
mod text;
mod versions;
mod worker;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crossbeam_channel::Sender;
use irdb::render::plain;
use lsp_server::{Request, RequestId};
use lsp_types::{
    InlayHintRefreshRequest, LogMessageNotification, LogMessageParams, MessageType,
    PublishDiagnosticsNotification, PublishDiagnosticsParams, TextDocumentItem, Uri,
};

use self::build::Build;
use self::document::{Published, SourceDocument};
pub use self::requests::GO_TO_IR;
use self::survey::Progress;
pub use self::worker::News;
use self::worker::{Order, Worker};
use super::client::{Client, IrPaths};
use super::guard::Stop;
use super::outbox::Outbox;
use super::uri::{file_path, path_of};
use crate::changes::DidChange;
use irdb_driver::failure::Failure;
use irdb_project::Kind;
use irdb_project::watcher::{Root, Watcher, resolved};

/// What documents of IR, and the logs that hold it, go by. An editor may not know their language.
const IR_EXTENSIONS: [&str; 4] = ["ll", "sil", "log", "txt"];
const IR_LANGUAGES: [&str; 6] = ["llvm", "sil", "log", "text", "plaintext", ""];

pub struct Sources {
    client: Client,
    out: Outbox,
    orders: Sender<Order>,
    /// By URI.
    documents: HashMap<String, SourceDocument>,
    /// Requests that wait for their document's first hints.
    early: Vec<Request>,
    /// Requests that the worker is answering.
    pending: HashMap<RequestId, Pending>,
    /// Whether some document's diagnostics may differ from what was published.
    has_news: bool,
}

struct Pending {
    uri: String,
    version: i32,
    shows_result: bool,
    stop: Stop,
}

pub fn is_source(item: &TextDocumentItem) -> bool {
    let path = PathBuf::from(path_of(&item.uri));
    let has_extension = |known: &&str| path.extension().is_some_and(|found| found == *known);
    !IR_EXTENSIONS.iter().any(has_extension) && !IR_LANGUAGES.contains(&item.language_id.as_str())
}

impl Sources {
    /// Starts the threads that watch and analyse the build. They last as long as the process.
    pub fn start(
        ir: IrPaths,
        client: Client,
        db: irdb::Database,
        out: Outbox,
        listener: Sender<News>,
    ) -> Result<Sources, Failure> {
        let (orders, inbox) = crossbeam_channel::unbounded();
        let sources = Sources {
            client,
            out,
            orders: orders.clone(),
            documents: HashMap::new(),
            early: Vec::new(),
            pending: HashMap::new(),
            has_news: false,
        };
        let mut watcher = Watcher::new(sources.roots(&ir))?;
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .build()
            .map_err(super::broken)?;
        let worker = Worker::new(Build::new(ir.workspace, db), client, listener);
        std::thread::spawn(move || worker.run(&inbox, &pool));
        std::thread::spawn(
            move || while orders.send(Order::Load(watcher.next_change())).is_ok() {},
        );
        Ok(sources)
    }

    fn roots(&self, ir: &IrPaths) -> Vec<Root> {
        if ir.is_malformed {
            self.out.warn("the option `ir` must be a list of paths");
        }
        let mut roots = Vec::new();
        for path in &ir.paths {
            if Kind::of(path).is_some() {
                let advice = "the server builds nothing; name the folder of IR that a build writes";
                self.out.warn(&format!("{}: {advice}", path.display()));
            } else {
                roots.push(Root::Input(ir.workspace.join(path)));
            }
        }
        roots
    }

    fn order(&self, order: Order) {
        _ = self.orders.send(order);
    }

    fn log(&self, text: &str) {
        tracing::info!("{}", plain(text));
        let params = LogMessageParams { kind: MessageType::Info, message: plain(text).into() };
        self.out.notify::<LogMessageNotification>(&params);
    }

    pub fn open(&mut self, item: TextDocumentItem) {
        // One that is no file was never compiled, and gets a path that no IR names.
        let path = file_path(&item.uri).map_or(PathBuf::new(), |path| resolved(&path));
        let document = SourceDocument::new(&item, path.clone(), self.client.encoding);
        self.documents.insert(item.uri.to_string(), document);
        self.order(Order::Open { path, text: item.text });
        self.has_news = true;
    }

    pub fn is_open(&self, uri: &Uri) -> bool {
        self.documents.contains_key(uri.as_ref())
    }

    pub fn change(&mut self, params: &DidChange) {
        let Some(document) = self.documents.get_mut(params.text_document.uri.as_ref()) else {
            return;
        };
        document.version = params.text_document.version;
        for change in &params.content_changes {
            document.edit(change);
        }
        self.has_news = true;
    }

    pub fn save(&self, uri: &Uri) {
        if let Some(document) = self.documents.get(uri.as_ref()) {
            self.order(Order::Save { path: document.path.clone(), text: document.text() });
        }
    }

    pub fn close(&mut self, uri: &Uri) {
        let Some(document) = self.documents.remove(uri.as_ref()) else { return };
        self.publish(&document, Vec::new());
        self.stop_requests(uri);
        // A link gives one file a second URI.
        if self.documents.values().all(|other| other.path != document.path) {
            self.order(Order::Close { path: document.path });
        }
        self.resume_requests();
        self.has_news = true;
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::Surveyed { path, progress } => self.accept(&path, &progress),
            News::Explained { id, hover } => self.explained(id, hover),
            News::Located { id, locations } => self.located(id, locations),
            News::Log(text) => self.log(&text),
            News::Warning(text) => self.out.warn(&text),
        }
    }

    fn accept(&mut self, path: &Path, progress: &Progress) {
        for document in self.documents.values_mut().filter(|document| document.path == path) {
            match progress {
                Progress::Hints { hints, .. } => document.set_hints(hints.clone()),
                Progress::Findings(findings) => {
                    document.findings = Some(findings.clone());
                    document.failure = None;
                }
                Progress::Failed(why) => {
                    document.findings = Some(Vec::new());
                    document.failure = Some(why.clone());
                }
                Progress::Working => {}
            }
        }
        self.has_news = true;
        let Progress::Hints { is_out_of_date, .. } = progress else { return };
        if *is_out_of_date {
            self.log(&format!("{} has changed since it was compiled", path.display()));
        }
        self.resume_requests();
        if self.client.refreshes_hints {
            self.out.ask::<InlayHintRefreshRequest>(&());
        }
    }

    /// Publishes the diagnostics that differ. An edit of one file may move a step of another's finding.
    pub fn publish_news(&mut self) {
        if !std::mem::take(&mut self.has_news) {
            return;
        }
        let mut changed = Vec::new();
        for (uri, document) in &self.documents {
            let diagnostics = publish::diagnostics(document, &self.documents);
            let current = Published { version: document.version, diagnostics };
            if document.findings.is_some() && document.published.as_ref() != Some(&current) {
                self.publish(document, current.diagnostics.clone());
                changed.push((uri.clone(), current));
            }
        }
        for (uri, current) in changed {
            self.documents.entry(uri).and_modify(|document| document.published = Some(current));
        }
    }

    fn publish(&self, document: &SourceDocument, diagnostics: Vec<lsp_types::Diagnostic>) {
        let params = PublishDiagnosticsParams::new(
            document.uri.clone(),
            Some(document.version),
            diagnostics,
        );
        self.out.notify::<PublishDiagnosticsNotification>(&params);
    }
}
