//! Serves the source files of a project that the server builds, or of IR that the user's build writes.
//!
//! A [worker](worker) follows the build, and hands over each file's hints and findings as plain
//! data, on the lines of [the text that was compiled](versions). This thread [aligns](align) that text
//! with the editor's. So an edit never reaches the database, and a hint never waits for it.

mod align;
mod build;
mod document;
mod feed;
mod history;
mod ignore;
mod line;
mod marks;
mod pipeline;
mod publish;
mod requests;
mod status;
mod survey;
mod text;
mod versions;
mod worker;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use irdb::render::plain;
use irdb::settings::Triage;
use irdb_driver::Failure;
use irdb_project::watcher::resolved;
use lsp_server::{Request, RequestId};
use lsp_types::{
    InlayHintRefreshRequest, LogMessageNotification, LogMessageParams, MessageType,
    TextDocumentItem, Uri,
};

use self::document::SourceDocument;
use self::marks::{Checked, Hints};
pub use self::pipeline::Factory;
use self::pipeline::Pipeline;
pub use self::requests::GO_TO_IR;
use self::requests::Pending;
use self::status::Status;
pub use self::worker::News;
use self::worker::{Order, Role};
use crate::changes::DidChange;
use crate::client::Client;
use crate::outbox::Outbox;
use crate::uri::{file_path, path_of};

/// What the logs that hold IR go by. An editor may not know their language.
const LOG_EXTENSIONS: [&str; 2] = ["log", "txt"];
const LOG_LANGUAGES: [&str; 4] = ["log", "text", "plaintext", ""];

pub struct Sources {
    client: Client,
    out: Outbox,
    workspace: PathBuf,
    /// What is wrong with the client's options.
    mistake: Option<&'static str>,
    /// Why `irdb.toml` or its baseline cannot be read.
    settings_mistake: Option<String>,
    pipelines: Vec<Pipeline>,
    /// Whether the sources have changed since the last build for hints began.
    are_hints_due: bool,
    /// By resolved path, whether or not the file is open.
    checked: HashMap<PathBuf, Checked>,
    /// The closed files whose diagnostics the client shows.
    closed: HashMap<PathBuf, Uri>,
    /// The last that was sent.
    status: Option<Status>,
    /// By URI.
    documents: HashMap<String, SourceDocument>,
    /// The files whose findings are newer than their hints.
    owed_hints: HashSet<PathBuf>,
    /// Requests that wait for their document's first hints, or for those that are owed.
    early: Vec<Request>,
    /// Requests that the worker is answering.
    pending: HashMap<RequestId, Pending>,
    /// Whether the status, or some document's diagnostics, may differ from what was published.
    has_news: bool,
}

pub fn is_source(item: &TextDocumentItem, languages: &[irdb::Language]) -> bool {
    let path = PathBuf::from(path_of(&item.uri));
    let mut extensions =
        languages.iter().map(|language| language.extension()).chain(LOG_EXTENSIONS);
    let mut names = languages.iter().map(|language| language.name()).chain(LOG_LANGUAGES);
    !extensions.any(|known| path.extension().is_some_and(|found| found == known))
        && !names.any(|name| name == item.language_id.as_str())
}

impl Sources {
    pub fn start(factory: Factory<'_>, out: Outbox) -> Result<Sources, Failure> {
        let Factory { given, client, .. } = factory;
        if let Some(why) = given.mistake {
            out.warn(why);
        }
        Ok(Sources {
            pipelines: factory.start()?,
            mistake: given.mistake,
            settings_mistake: None,
            client,
            out,
            workspace: given.workspace.clone(),
            are_hints_due: false,
            checked: HashMap::new(),
            closed: HashMap::new(),
            status: None,
            documents: HashMap::new(),
            owed_hints: HashSet::new(),
            early: Vec::new(),
            pending: HashMap::new(),
            has_news: true,
        })
    }

    pub fn configure(&mut self, triage: &Arc<Triage>) {
        for pipeline in &mut self.pipelines {
            pipeline.configure(Arc::clone(triage));
        }
    }

    pub fn set_settings_mistake(&mut self, mistake: Option<String>) {
        self.settings_mistake = mistake;
        self.has_news = true;
    }

    fn pipeline(&mut self, role: Role) -> &mut Pipeline {
        let nth = if role == Role::Hints { self.pipelines.len() - 1 } else { 0 };
        &mut self.pipelines[nth]
    }

    fn order_all(&self, order: impl Fn() -> Order) {
        for pipeline in &self.pipelines {
            pipeline.order(order());
        }
    }

    fn is_path_open(&self, path: &Path) -> bool {
        self.documents.values().any(|document| document.path == path)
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
        self.withdraw_closed(&path);
        self.order_all(|| Order::Open { path: path.clone(), text: item.text.clone() });
        self.build_hints_if_due();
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

    pub fn save(&mut self, uri: &Uri) {
        if let Some(document) = self.documents.get(uri.as_ref()) {
            self.order_all(|| Order::Save { path: document.path.clone(), text: document.text() });
            self.pipeline(Role::Findings).build();
            self.has_news = true;
        }
    }

    pub fn close(&mut self, uri: &Uri) {
        let Some(document) = self.documents.remove(uri.as_ref()) else { return };
        self.publish(uri, Some(document.version), Vec::new());
        self.stop_requests(uri);
        // A link gives one file a second URI.
        if !self.is_path_open(&document.path) {
            self.order_all(|| Order::Close { path: document.path.clone() });
            self.publish_closed(&document.path);
        }
        self.resume_requests();
        self.has_news = true;
    }

    pub fn hear(&mut self, news: News) {
        match news {
            News::SourcesChanged => self.pipeline(Role::Findings).build(),
            News::Built { role, delivery } => self.pipeline(role).deliver(delivery),
            News::Interrupted { role, round } => self.pipeline(role).recover(round),
            News::Finished { role, round, problems } => {
                if self.pipeline(role).finish(round, problems) && role == Role::Findings {
                    self.are_hints_due = true;
                    self.build_hints_if_due();
                }
            }
            News::HintsFollow(path) => _ = self.owed_hints.insert(path),
            News::Hinted { path, hints } => self.accept_hints(&path, &hints),
            News::Checked { path, checked } => {
                self.checked.insert(path.clone(), checked);
                if !self.is_path_open(&path) {
                    return self.publish_closed(&path);
                }
            }
            News::Explained { id, hover } => self.explained(id, hover),
            News::Located { id, locations } => self.located(id, locations),
            News::Log(text) => self.log(&text),
            News::Warning(text) => self.out.warn(&text),
        }
        self.has_news = true;
    }

    /// An optimized build is slow. It waits until the findings are out, and a file is open to show it.
    fn build_hints_if_due(&mut self) {
        if !self.documents.is_empty() && std::mem::take(&mut self.are_hints_due) {
            self.pipeline(Role::Hints).build();
        }
    }

    fn accept_hints(&mut self, path: &Path, hints: &[Hints]) {
        self.owed_hints.remove(path);
        let pipeline = self.pipeline(Role::Hints);
        // A file that does not compile keeps the hints of its last build.
        let is_left_out =
            pipeline.role == Role::Hints && hints.is_empty() && !pipeline.problems.is_empty();
        for document in self.documents.values_mut().filter(|document| document.path == path) {
            if !is_left_out || document.hints.is_none() {
                document.set_hints(hints.to_vec());
            }
        }
        self.resume_requests();
        if self.client.refreshes_hints {
            self.out.ask::<InlayHintRefreshRequest>(&());
        }
    }
}
