//! Starts each request on a thread of its own, and sees that it gets exactly one response.

use std::time::Instant;

use irdb::Canceller;
use lsp_server::{ErrorCode, Request, RequestId};
use lsp_types::{
    ApplyWorkspaceEditRequest, ExecuteCommandRequest, InitializeRequest, Request as _,
    ShutdownRequest,
};

use super::{Event, Server};
use crate::actions::REWRITE;
use crate::context::{Context, OpenFile};
use crate::guard::Stop;
use crate::json::Json;
use crate::requests::{self, Refusal};

/// Stands for a request. Its id would not do: the client may use that again once it has cancelled.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Ticket(u64);

/// A request whose thread may still hold a snapshot.
pub struct Running {
    /// `None` once the client has cancelled it, and been told so.
    id: Option<RequestId>,
    method: String,
    started: Instant,
    stop: Stop,
    canceller: Canceller,
}

impl Running {
    pub fn interrupt(&self) {
        self.stop.raise();
        self.canceller.cancel();
    }
}

impl Server {
    pub(super) fn request(&mut self, request: Request) {
        let is_rewrite = request.method == ExecuteCommandRequest::METHOD.as_str()
            && request.params["command"] == REWRITE;
        if self.is_shut_down {
            self.out.refuse(&request.id, ErrorCode::InvalidRequest, "the server is shut down");
        } else if request.method == InitializeRequest::METHOD.as_str() {
            self.out.refuse(&request.id, ErrorCode::InvalidRequest, "the server is initialized");
        } else if request.method == ShutdownRequest::METHOD.as_str() {
            self.is_shut_down = true;
            self.out.answer(&request.id, Json::of(&()));
        } else if let Some(sources) = &mut self.sources
            && sources.is_for(&request)
            && !is_rewrite
        {
            sources.request(request);
        } else {
            self.start(request);
        }
    }

    fn start(&mut self, Request { id, method, params }: Request) {
        let mut files = Vec::new();
        for document in self.documents.values() {
            let uri = document.uri.clone();
            files.push(OpenFile { uri, file: document.file, version: document.version });
        }
        files.sort_unstable_by_key(|open| open.file);
        let snapshot = self.db.snapshot();
        let stop = Stop::default();
        let running = Running {
            id: Some(id),
            method: method.clone(),
            started: Instant::now(),
            stop: stop.clone(),
            canceller: snapshot.canceller(),
        };
        self.last_ticket.0 += 1;
        let ticket = self.last_ticket;
        self.running.insert(ticket, running);

        let context = Context { snapshot, stop, client: self.client, files };
        let events = self.events.clone();
        let spawned = std::thread::Builder::new().spawn(move || {
            _ = events.send(Event::Answered(ticket, requests::answer(context, &method, params)));
        });
        if let Err(error) = spawned {
            self.answered(ticket, Err(Refusal::new(ErrorCode::InternalError, error)));
        }
    }

    pub(super) fn cancel(&mut self, id: &RequestId) {
        if let Some(request) = self.running.values_mut().find(|it| it.id.as_ref() == Some(id)) {
            request.id = None;
            request.interrupt();
        } else if !self.cancel_deferred(id)
            && !self.sources.as_mut().is_some_and(|sources| sources.cancel(id))
        {
            return;
        }
        self.out.refuse(id, ErrorCode::RequestCanceled, "cancelled");
    }

    pub(super) fn answered(&mut self, ticket: Ticket, result: Result<Json, Refusal>) {
        let Some(Running { id, method, started, stop, .. }) = self.running.remove(&ticket) else {
            return;
        };
        tracing::debug!(method, took = ?started.elapsed(), is_cancelled = id.is_none(), "ended");
        let Some(id) = id else { return };
        let is_command = method == ExecuteCommandRequest::METHOD.as_str();
        match result {
            Ok(result) if !is_command => self.out.answer(&id, result),
            // A command's result is an edit for the client to apply, unless the text has moved on.
            Ok(edit) if stop.check().is_ok() => {
                self.out.ask_with::<ApplyWorkspaceEditRequest>(edit);
                self.out.answer(&id, Json::of(&()));
            }
            Ok(_) => self.out.refuse(&id, ErrorCode::ContentModified, requests::TEXT_CHANGED),
            Err(refusal) => self.out.refuse(&id, refusal.code, &refusal.message),
        }
    }
}
