//! The main thread's state: the database, the open documents and the work of other threads.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam_channel::Sender;
use irdb::{Canceller, Database};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{
    Cancel, DidChangeTextDocument, DidCloseTextDocument, DidOpenTextDocument, Exit,
    Notification as _,
};
use lsp_types::request::{Request as _, Shutdown};
use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, Uri,
};
use serde_json::Value;

use super::client::Client;
use super::context::{Context, OpenFile};
use super::convert::Converter;
use super::diagnostics::Batch;
use super::document::Document;
use super::requests;
use crate::failure::Failure;
use crate::terminal::say;

/// What another thread has finished.
pub enum Event {
    Analysed(Batch),
    Answered(Response),
}

pub struct Server {
    db: Database,
    client: Client,
    out: Sender<Message>,
    events: Sender<Event>,
    /// By URI.
    documents: HashMap<String, Document>,
    /// Requests that other threads are answering.
    running: HashMap<RequestId, Canceller>,
    /// Whether a batch of diagnostics is under way. There is one at a time.
    is_analysing: bool,
    is_shut_down: bool,
    /// Counts changes to the database, so that results from before one are known to be stale.
    epoch: u64,
}

fn parse<T: serde::de::DeserializeOwned>(params: Value) -> Result<T, Failure> {
    serde_json::from_value(params)
        .map_err(|error| Failure::Usage(format!("bad parameters: {error}")))
}

impl Server {
    pub fn new(client: Client, budget: usize, out: Sender<Message>, events: Sender<Event>) -> Self {
        let mut db = Database::new();
        db.set_budget(budget);
        Server {
            db,
            client,
            out,
            events,
            documents: HashMap::new(),
            running: HashMap::new(),
            is_analysing: false,
            is_shut_down: false,
            epoch: 0,
        }
    }

    pub fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    /// If the client is gone, the main loop ends on its next turn.
    fn send(&self, message: impl Into<Message>) {
        _ = self.out.send(message.into());
    }

    fn refuse(&self, id: RequestId, code: ErrorCode, why: &str) {
        self.send(Response::new_err(id, code as i32, why.into()));
    }

    /// Handles a message from the client, and breaks at `exit`.
    pub fn message(&mut self, message: Message) -> ControlFlow<()> {
        match message {
            Message::Request(request) => self.request(request),
            Message::Notification(note) if note.method == Exit::METHOD => {
                return ControlFlow::Break(());
            }
            Message::Notification(note) => self.notification(note),
            Message::Response(_) => {}
        }
        ControlFlow::Continue(())
    }

    fn request(&mut self, request: Request) {
        if request.method == Shutdown::METHOD {
            self.is_shut_down = true;
            self.send(Response::new_ok(request.id, ()));
            return;
        }
        if self.is_shut_down {
            self.refuse(request.id, ErrorCode::InvalidRequest, "the server is shut down");
            return;
        }
        let mut files = Vec::new();
        for document in self.documents.values() {
            let uri = document.uri.clone();
            files.push(OpenFile { uri, file: document.file, version: document.version });
        }
        let context = Context { snapshot: self.db.snapshot(), client: self.client, files };
        self.running.insert(request.id.clone(), context.snapshot.canceller());
        let events = self.events.clone();
        std::thread::spawn(move || {
            let response = requests::respond(context, request);
            _ = events.send(Event::Answered(response));
        });
    }

    fn notification(&mut self, Notification { method, params }: Notification) {
        // A panic has printed its own message, and must not end the server.
        let handled = catch_unwind(AssertUnwindSafe(|| self.dispatch(&method, params)));
        if let Ok(Err(failure)) = handled {
            say(&format!("irdb: {method}: {failure}"));
        }
    }

    fn dispatch(&mut self, method: &str, params: Value) -> Result<(), Failure> {
        match method {
            DidOpenTextDocument::METHOD => self.open(parse(params)?)?,
            DidChangeTextDocument::METHOD => self.change(parse(params)?)?,
            DidCloseTextDocument::METHOD => {
                let params: DidCloseTextDocumentParams = parse(params)?;
                self.close(&params.text_document.uri)?;
            }
            Cancel::METHOD => self.cancel(parse(params["id"].clone())?),
            _ => {}
        }
        Ok(())
    }

    fn cancel(&mut self, id: RequestId) {
        if let Some(canceller) = self.running.remove(&id) {
            canceller.cancel();
            self.refuse(id, ErrorCode::RequestCanceled, "cancelled");
        }
    }

    fn open(&mut self, params: DidOpenTextDocumentParams) -> irdb::Result<()> {
        let item = params.text_document;
        self.close(&item.uri)?;
        self.epoch += 1;
        let file = self.db.add_text(item.uri.as_str(), &item.text)?;
        let functions = self.db.read().functions(file)?;
        let document = Document::new(item.uri, file, item.version, functions);
        self.recheck_all()?;
        self.documents.insert(document.uri.to_string(), document);
        let files: Vec<_> = self.documents.values().map(|document| document.file).collect();
        self.db.link(&files)
    }

    /// For when calls may now go elsewhere.
    fn recheck_all(&mut self) -> irdb::Result<()> {
        for document in self.documents.values_mut() {
            document.recheck_all(&self.db.read())?;
        }
        Ok(())
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) -> irdb::Result<()> {
        let Some(document) = self.documents.get_mut(params.text_document.uri.as_str()) else {
            return Ok(());
        };
        self.epoch += 1;
        document.version = params.text_document.version;
        let file = document.file;
        for edit in params.content_changes {
            let change = match edit.range {
                Some(range) => {
                    let range = Converter::new(&self.db.read(), file, self.client.encoding)
                        .positions(range)?;
                    self.db.edit(file, range, &edit.text)?
                }
                None => self.db.set_text(file, &edit.text)?,
            };
            for document in self.documents.values_mut() {
                document.note(file, &change, &self.db.read())?;
            }
        }
        Ok(())
    }

    fn close(&mut self, uri: &Uri) -> irdb::Result<()> {
        let Some(document) = self.documents.remove(uri.as_str()) else { return Ok(()) };
        self.epoch += 1;
        self.db.close(document.file);
        for message in document.close() {
            self.send(message);
        }
        self.recheck_all()
    }

    pub fn event(&mut self, event: Event) {
        match event {
            Event::Answered(response) => {
                // A request that was cancelled has had its answer.
                if self.running.remove(&response.id).is_some() {
                    self.send(response);
                }
            }
            Event::Analysed(batch) => self.accept(batch),
        }
    }

    fn accept(&mut self, batch: Batch) {
        self.is_analysing = false;
        // The functions of a stale batch are still queued, and will be checked again.
        if batch.epoch != self.epoch {
            return;
        }
        let mut documents = self.documents.values_mut();
        let Some(document) = documents.find(|document| document.file == batch.file) else { return };
        let messages = document.accept(batch, &self.db.read(), self.client);
        for message in messages {
            self.send(message);
        }
    }

    /// Evicts when that would cancel nothing, and then starts the next batch of diagnostics.
    pub fn keep_going(&mut self) {
        if self.is_analysing {
            return;
        }
        if self.running.is_empty() {
            self.db.enforce_budget();
        } else if self.db.is_over_budget() {
            return;
        }
        let unfinished = self.documents.values().filter(|document| document.has_work());
        let Some(document) = unfinished.max_by_key(|document| document.is_urgent()) else { return };
        let job = document.next_job(self.epoch, self.client);
        let snapshot = self.db.snapshot();
        let events = self.events.clone();
        self.is_analysing = true;
        rayon::spawn(move || {
            let batch = job.run(snapshot);
            _ = events.send(Event::Analysed(batch));
        });
    }
}
