//! The main thread's state: the database, the open documents and the work of other threads.

mod answering;
mod checking;
mod opening;
mod settings;
mod sync;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::time::Instant;

use crossbeam_channel::Sender;
use irdb::{Database, Severity};
use irdb_driver::args::Options;
use irdb_driver::failure::Failure;
use lsp_server::{Message, Notification};
use lsp_types::{
    CancelNotification, DidChangeTextDocumentNotification, DidCloseTextDocumentNotification,
    DidCloseTextDocumentParams, DidOpenTextDocumentNotification, DidSaveTextDocumentNotification,
    DidSaveTextDocumentParams, ExitNotification, InitializedNotification, Notification as _,
    Registration, RegistrationParams, RegistrationRequest, Uri,
};
use serde_json::Value;

use self::answering::{Running, Ticket};
use self::checking::Checker;
use self::opening::Indexed;
use self::settings::Settings;
use self::sync::Lost;
use super::client::{Client, SourceOptions, workspace_of};
use super::diagnostics::Batch;
use super::document::Document;
use super::guard::catch_panic;
use super::json::Json;
use super::outbox::Outbox;
use super::requests::Refusal;
use super::source::{Factory, News, Sources};

/// What another thread has finished.
pub enum Event {
    Analysed(Batch),
    Answered(Ticket, Result<Json, Refusal>),
    Indexed(Uri, Result<Box<Indexed>, String>),
}

pub struct Server {
    db: Database,
    budget: usize,
    settings: Settings,
    client: Client,
    out: Outbox,
    events: Sender<Event>,
    /// By URI.
    documents: HashMap<String, Document>,
    /// By URI, the documents whose text is not known.
    lost: HashMap<String, Lost>,
    /// The URIs of the documents that are being indexed.
    opening: HashSet<String>,
    /// The messages that wait for those, in order.
    deferred: Vec<Message>,
    /// The source files, if the client named a project or the IR to serve them from.
    sources: Option<Sources>,
    /// Requests that other threads are answering.
    running: HashMap<Ticket, Running>,
    last_ticket: Ticket,
    checker: Checker,
    registrations: Vec<Registration>,
    is_shut_down: bool,
    /// Counts changes to the database, so that results from before one are known to be stale.
    epoch: u64,
}

fn parse<T: serde::de::DeserializeOwned>(params: Value) -> Result<T, Failure> {
    serde_json::from_value(params)
        .map_err(|error| Failure::Usage(format!("bad parameters: {error}")))
}

impl Server {
    /// `params` are those of `initialize`.
    pub fn new(
        params: &Value,
        given: Option<SourceOptions>,
        options: &Options,
        out: Outbox,
        events: Sender<Event>,
        listener: Sender<News>,
    ) -> Result<Self, Failure> {
        let client = Client::new(params);
        let start = given.as_ref().and_then(SourceOptions::first_path).or(workspace_of(params));
        let least = if client.wants_notes { Severity::Note } else { Severity::Warning };
        let settings = Settings::new(start, options.config.clone(), least)?;
        let mut budget = options.memory;
        let mut sources = None;
        if let Some(given) = given {
            budget = given.budget_for_documents(budget);
            sources = Some(Sources::start(
                Factory { given: &given, options, client, triage: &settings.triage, listener },
                out.clone(),
            )?);
        }
        let mut server = Server {
            db: options.setup.database(budget),
            budget,
            settings,
            client,
            out,
            checker: Checker::start(events.clone()),
            events,
            documents: HashMap::new(),
            lost: HashMap::new(),
            opening: HashSet::new(),
            deferred: Vec::new(),
            sources,
            running: HashMap::new(),
            last_ticket: Ticket::default(),
            registrations: Vec::new(),
            is_shut_down: false,
            epoch: 0,
        };
        server.follow_settings();
        Ok(server)
    }

    pub fn register_when_initialized(&mut self, registrations: Vec<Registration>) {
        self.registrations = registrations;
    }

    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    /// Handles a message from the client, and breaks at `exit`.
    pub fn message(&mut self, message: Message) -> ControlFlow<()> {
        self.checker.note_activity();
        match message {
            _ if self.must_wait(&message) => self.deferred.push(message),
            Message::Request(request) => self.request(request),
            Message::Notification(note) if note.method == ExitNotification::METHOD.as_str() => {
                return ControlFlow::Break(());
            }
            Message::Notification(note) => self.notification(note),
            Message::Response(_) => {}
        }
        ControlFlow::Continue(())
    }

    fn notification(&mut self, Notification { method, params }: Notification) {
        let started = Instant::now();
        let subject = Lost::subject_of(&method, &params);
        let why = match catch_panic(|| self.dispatch(&method, params)) {
            Ok(Ok(())) => {
                tracing::debug!(method, took = ?started.elapsed(), "handled");
                return;
            }
            Ok(Err(failure)) => format!("{method}: {failure}"),
            Err(panic) => format!("{method}: {panic}"),
        };
        match subject {
            Some(subject) => self.lose(subject, &why),
            None => self.out.warn(&why),
        }
    }

    fn dispatch(&mut self, method: &str, mut params: Value) -> Result<(), Failure> {
        match method.into() {
            InitializedNotification::METHOD if !self.registrations.is_empty() => {
                let registrations = std::mem::take(&mut self.registrations);
                self.out.ask::<RegistrationRequest>(&RegistrationParams { registrations });
            }
            DidOpenTextDocumentNotification::METHOD => self.open(parse(params)?)?,
            DidChangeTextDocumentNotification::METHOD => self.change(parse(params)?)?,
            DidCloseTextDocumentNotification::METHOD => {
                let params: DidCloseTextDocumentParams = parse(params)?;
                self.close(&params.text_document.uri)?;
            }
            DidSaveTextDocumentNotification::METHOD => {
                let params: DidSaveTextDocumentParams = parse(params)?;
                if let Some(sources) = &mut self.sources {
                    sources.save(&params.text_document.uri);
                }
            }
            CancelNotification::METHOD => {
                let id = params.get_mut("id").map(Value::take).unwrap_or_default();
                self.cancel(&parse(id)?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Ends all work on snapshots, before a change to the database, which waits for them.
    fn interrupt(&mut self) {
        self.epoch += 1;
        self.checker.interrupt();
        for request in self.running.values() {
            request.interrupt();
        }
    }

    pub fn event(&mut self, event: Event) {
        self.checker.note_activity();
        match event {
            Event::Answered(ticket, result) => self.answered(ticket, result),
            Event::Analysed(batch) => self.accept(batch),
            Event::Indexed(uri, indexed) => self.finish_opening(uri, indexed),
        }
    }

    /// Takes in what the thread that follows the build has found.
    pub fn hear(&mut self, news: News) {
        self.checker.note_activity();
        if let Some(sources) = &mut self.sources {
            sources.hear(news);
        }
    }

    /// Does what the last message or event has made possible.
    pub fn keep_going(&mut self) {
        self.follow_settings();
        if let Some(sources) = &mut self.sources {
            sources.publish_news();
        }
        self.check_more();
        self.settle_if_idle();
    }
}
