//! `irdb lsp`: a language server on the public library alone.
//!
//! This thread owns the database and only applies edits. Requests and diagnostics run on snapshots in
//! other threads, so an edit cancels them and never waits long.

mod actions;
mod convert;
mod diagnostics;
mod hover;
mod requests;
mod transport;

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_channel::{Sender, select_biased};
use irdb::{Canceller, Database};
use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::notification::{self as note, Notification as _};
use lsp_types::*;

use self::convert::{Encoding, Reader};
use self::diagnostics::{Batch, Document};
use crate::args::Options;
use crate::run::{Failure, Outcome, say};

/// What the client asked for and can do.
#[derive(Clone, Copy)]
struct Client {
    encoding: Encoding,
    shows_progress: bool,
    resolves_edits: bool,
    wants_notes: bool,
}

enum Event {
    Analysed(Batch),
    Answered(Response),
}

struct Server {
    db: Database,
    client: Client,
    out: Sender<Message>,
    events: Sender<Event>,
    documents: HashMap<String, Document>,
    /// Requests that other threads are answering.
    running: HashMap<RequestId, Canceller>,
    is_analysing: bool,
    /// Counts changes to the database, so that results from before one are known to be stale.
    epoch: u64,
}

pub fn run(options: &Options) -> Result<Outcome, Failure> {
    let broken =
        |error: &dyn std::fmt::Display| Failure::Usage(format!("language server: {error}"));
    let (connection, writer) = transport::connect();
    let (id, params) = connection.initialize_start().map_err(|error| broken(&error))?;
    let client = Client::new(&params);
    let info = ServerInfo { name: "irdb".into(), version: Some(env!("CARGO_PKG_VERSION").into()) };
    let result = InitializeResult {
        capabilities: requests::capabilities(client.encoding),
        server_info: Some(info),
    };
    connection
        .initialize_finish(id, serde_json::to_value(result)?)
        .map_err(|error| broken(&error))?;

    let (events, inbox) = crossbeam_channel::unbounded();
    let mut db = Database::new();
    db.set_budget(options.memory);
    let out = connection.sender.clone();
    let mut server = Server {
        db,
        client,
        out,
        events,
        documents: HashMap::new(),
        running: HashMap::new(),
        is_analysing: false,
        epoch: 0,
    };
    let mut is_shut_down = false;
    loop {
        select_biased! {
            recv(connection.receiver) -> message => match message {
                Ok(Message::Request(request)) if request.method == "shutdown" => {
                    is_shut_down = true;
                    server.send(Response::new_ok(request.id, ()));
                }
                Ok(Message::Request(request)) if is_shut_down => server.refuse(request.id, ErrorCode::InvalidRequest, "the server is shut down"),
                Ok(Message::Request(request)) => server.request(request),
                Ok(Message::Notification(note)) if note.method != note::Exit::METHOD => server.notification(note),
                Ok(Message::Response(_)) => {}
                _ => break,
            },
            recv(inbox) -> event => event.into_iter().for_each(|event| server.event(event)),
        }
        server.keep_going();
    }
    drop((server, connection));
    writer.join().map_err(|_| broken(&"the writer failed"))??;
    Ok(if is_shut_down { Outcome::Clean } else { Outcome::InputHasErrors })
}

fn parse<T: serde::de::DeserializeOwned>(params: serde_json::Value) -> Result<T, Failure> {
    serde_json::from_value(params)
        .map_err(|error| Failure::Usage(format!("bad parameters: {error}")))
}

impl Client {
    /// Reads only what it needs, so that a client's other quirks cannot stop the server.
    fn new(params: &serde_json::Value) -> Client {
        let listed = |path: &str| {
            params
                .pointer(path)
                .and_then(|list| list.as_array())
                .into_iter()
                .flatten()
                .filter_map(|item| item.as_str())
        };
        let is_set = |path: &str| params.pointer(path).is_some_and(|flag| flag == true);
        Client {
            encoding: listed("/capabilities/general/positionEncodings")
                .find_map(Encoding::named)
                .unwrap_or(Encoding::Utf16),
            shows_progress: is_set("/capabilities/window/workDoneProgress"),
            resolves_edits: listed(
                "/capabilities/textDocument/codeAction/resolveSupport/properties",
            )
            .any(|property| property == "edit"),
            wants_notes: is_set("/initializationOptions/notes"),
        }
    }
}

impl Server {
    /// If the client is gone, the main loop ends on its next turn.
    fn send(&self, message: impl Into<Message>) {
        _ = self.out.send(message.into());
    }

    fn refuse(&self, id: RequestId, code: ErrorCode, why: &str) {
        self.send(Response::new_err(id, code as i32, why.into()));
    }

    fn request(&mut self, request: Request) {
        let files = self
            .documents
            .values()
            .map(|document| (document.uri.clone(), document.file, document.version))
            .collect::<Arc<[_]>>();
        let (snapshot, client, events, id) =
            (self.db.snapshot(), self.client, self.events.clone(), request.id.clone());
        self.running.insert(id.clone(), snapshot.canceller());
        std::thread::spawn(move || {
            let context = requests::Context { snapshot, client, files };
            let answer = catch_unwind(AssertUnwindSafe(|| context.answer(request)));
            drop(context);
            let fault = || {
                Err((
                    ErrorCode::InternalError,
                    "irdb failed on this request; please report it".into(),
                ))
            };
            _ = events.send(Event::Answered(match answer.unwrap_or_else(|_| fault()) {
                Ok(result) => Response::new_ok(id, result),
                Err((code, message)) => Response::new_err(id, code as i32, message),
            }));
        });
    }

    fn notification(&mut self, Notification { method, params }: Notification) {
        let handled = catch_unwind(AssertUnwindSafe(|| match method.as_str() {
            note::DidOpenTextDocument::METHOD => self.open(parse(params)?),
            note::DidChangeTextDocument::METHOD => self.change(parse(params)?),
            note::DidCloseTextDocument::METHOD => {
                self.close(&parse::<DidCloseTextDocumentParams>(params)?.text_document.uri);
                Ok(())
            }
            note::Cancel::METHOD => {
                let id: RequestId = parse(params["id"].clone())?;
                if let Some(canceller) = self.running.remove(&id) {
                    canceller.cancel();
                    self.refuse(id, ErrorCode::RequestCanceled, "cancelled");
                }
                Ok(())
            }
            _ => Ok(()),
        }));
        if let Ok(Err(failure)) = handled {
            say(&format!("irdb: {method}: {failure}"));
        }
    }

    fn open(
        &mut self,
        DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams,
    ) -> Result<(), Failure> {
        self.close(&item.uri);
        self.epoch += 1;
        let file = self.db.add_text(item.uri.as_str(), &item.text)?;
        let document =
            Document::new(item.uri, file, item.version, self.db.snapshot().functions(file)?);
        self.documents.insert(document.uri.to_string(), document);
        Ok(())
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) -> Result<(), Failure> {
        let Some(document) = self.documents.get_mut(params.text_document.uri.as_str()) else {
            return Ok(());
        };
        self.epoch += 1;
        document.version = params.text_document.version;
        for TextDocumentContentChangeEvent { range, text, .. } in params.content_changes {
            let snapshot = self.db.snapshot();
            let range = range
                .map(|range| {
                    Reader::new(&snapshot, document.file, self.client.encoding).positions(range)
                })
                .transpose()?;
            drop(snapshot);
            let change = match range {
                Some(range) => self.db.edit(document.file, range, &text)?,
                None => self.db.set_text(document.file, &text)?,
            };
            document.note(change, &self.db.snapshot())?;
        }
        Ok(())
    }

    fn close(&mut self, uri: &Uri) {
        if let Some(document) = self.documents.remove(uri.as_str()) {
            self.epoch += 1;
            self.db.close(document.file);
            document.close().into_iter().for_each(|message| self.send(message));
        }
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Answered(response) if self.running.remove(&response.id).is_some() => {
                self.send(response)
            }
            Event::Answered(_) => {}
            Event::Analysed(batch) => {
                self.is_analysing = false;
                let Some(document) = self
                    .documents
                    .values_mut()
                    .find(|document| document.file == batch.file)
                    .filter(|_| batch.epoch == self.epoch)
                else {
                    return;
                };
                document
                    .accept(batch, &self.db.snapshot(), self.client)
                    .into_iter()
                    .for_each(|message| self.send(message));
            }
        }
    }

    /// Evicts when that would cancel nothing, and then starts the next batch of diagnostics.
    fn keep_going(&mut self) {
        if self.is_analysing || self.db.is_over_budget() && !self.running.is_empty() {
            return;
        }
        if self.running.is_empty() {
            self.db.enforce_budget();
        }
        if let Some(document) = self
            .documents
            .values()
            .filter(|document| document.has_work())
            .max_by_key(|document| document.is_urgent())
        {
            let (job, snapshot, client, events) = (
                document.next_job(self.epoch),
                self.db.snapshot(),
                self.client,
                self.events.clone(),
            );
            self.is_analysing = true;
            rayon::spawn(move || _ = events.send(Event::Analysed(job.run(snapshot, client))));
        }
    }
}
