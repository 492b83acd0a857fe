//! Requests about source files.

use irdb::render::plain;
use lsp_server::{ErrorCode, Request, RequestId};
use lsp_types::{
    CodeActionRequest, Contents, ExecuteCommandRequest, Hover, HoverRequest, InlayHint,
    InlayHintParams, InlayHintRequest, InlayHintResolveRequest, Location, MessageType, Range,
    Request as _, ShowDocumentParams, ShowDocumentRequest, TextDocumentPositionParams, Uri,
};
use serde::Deserialize;
use serde_json::Value;

use super::document::SourceDocument;
use super::marks::Place;
use super::worker::{Fault, Order, Role};
use super::{Sources, ignore};
use crate::client::ActionForm;
use crate::guard::Stop;
use crate::json::Json;

/// Goes from a line of source to its IR.
pub const GO_TO_IR: &str = "irdb.goToIr";

#[derive(Deserialize)]
struct GoToIr {
    #[serde(flatten)]
    place: TextDocumentPositionParams,
    /// `false` leaves it to the client to show the result.
    show: Option<bool>,
}

/// A request that a worker is answering.
pub struct Pending {
    uri: String,
    version: i32,
    shows_result: bool,
    /// The hint that the reasons are for, if they are not for a hover.
    hint: Option<InlayHint>,
    stop: Stop,
}

/// The URI of the document that a request is about.
fn subject(request: &Request) -> Option<&str> {
    let pointer = match request.method.as_str().into() {
        ExecuteCommandRequest::METHOD => "/arguments/0/textDocument/uri",
        InlayHintResolveRequest::METHOD => "/data/uri",
        _ => "/textDocument/uri",
    };
    request.params.pointer(pointer)?.as_str()
}

impl Sources {
    pub fn is_for(&self, request: &Request) -> bool {
        request.method == ExecuteCommandRequest::METHOD.as_str()
            || request.method == InlayHintResolveRequest::METHOD.as_str()
            || subject(request).is_some_and(|uri| self.documents.contains_key(uri))
    }

    pub fn request(&mut self, request: Request) {
        let id = request.id.clone();
        if let Err(why) = self.answer(request) {
            self.out.refuse(&id, ErrorCode::InvalidParams, &why.to_string());
        }
    }

    fn answer(&mut self, request: Request) -> Result<(), Box<dyn std::error::Error>> {
        let document = subject(&request).and_then(|uri| self.documents.get(uri));
        let Some(document) = document else {
            // A hint on IR has nothing to add.
            if request.method == InlayHintResolveRequest::METHOD.as_str() {
                self.out.answer(&request.id, Json::of(&request.params));
                return Ok(());
            }
            return Err(format!("{GO_TO_IR} takes a position in an open source file").into());
        };
        let waits_for_hints = match request.method.as_str().into() {
            // An editor holds back other servers' hints meanwhile, and a build may take minutes.
            InlayHintRequest::METHOD => !self.client.refreshes_hints || self.pipelines.len() == 1,
            ExecuteCommandRequest::METHOD => true,
            _ => false,
        };
        let lacks_hints = document.hints.is_none() || self.owed_hints.contains(&document.path);
        if lacks_hints && waits_for_hints {
            self.early.push(request);
            return Ok(());
        }
        let Request { id, method, mut params } = request;
        match method.as_str().into() {
            InlayHintRequest::METHOD => {
                let params: InlayHintParams = serde_json::from_value(params)?;
                self.out.answer(&id, Json::of(&document.inlay_hints(params.range)));
            }
            HoverRequest::METHOD => {
                let place: TextDocumentPositionParams = serde_json::from_value(params)?;
                if document.inlay_hints(Range::new(place.position, place.position)).is_empty() {
                    self.out.answer(&id, Json::of(&Value::Null));
                    return Ok(());
                }
                self.explain(
                    id,
                    document.compiled_places(place.position.line),
                    Pending::new(document, false),
                );
            }
            InlayHintResolveRequest::METHOD => {
                let hint: InlayHint = serde_json::from_value(params)?;
                let places = document.compiled_places(hint.position.line);
                self.explain(
                    id,
                    places,
                    Pending { hint: Some(hint), ..Pending::new(document, false) },
                );
            }
            CodeActionRequest::METHOD if self.client.actions != ActionForm::Command => {
                let actions =
                    ignore::actions(document, &serde_json::from_value(params)?, self.client);
                self.out.answer(&id, Json::of(&actions));
            }
            ExecuteCommandRequest::METHOD if params["command"] == GO_TO_IR => {
                let command: GoToIr = serde_json::from_value(params["arguments"][0].take())?;
                let places = document.compiled_places(command.place.position.line);
                let shows = command.show != Some(false);
                let pending = Pending::new(document, shows);
                let stop = pending.stop.clone();
                self.pipeline(Role::Hints).order(Order::Locate { id: id.clone(), places, stop });
                self.pending.insert(id, pending);
            }
            ExecuteCommandRequest::METHOD => {
                return Err(format!("the only command is {GO_TO_IR}").into());
            }
            // All else about a source file is for its language's own server.
            _ => self.out.answer(&id, Json::of(&Value::Null)),
        }
        Ok(())
    }

    fn explain(&mut self, id: RequestId, places: Vec<Place>, pending: Pending) {
        let stop = pending.stop.clone();
        self.pipeline(Role::Hints).order(Order::Explain { id: id.clone(), places, stop });
        self.pending.insert(id, pending);
    }

    /// Takes up the requests that came before their document's hints.
    pub(super) fn resume_requests(&mut self) {
        for request in std::mem::take(&mut self.early) {
            self.request(request);
        }
    }

    /// Returns whether the request was still open.
    pub fn cancel(&mut self, id: &RequestId) -> bool {
        let before = self.early.len();
        self.early.retain(|request| request.id != *id);
        let Some(pending) = self.pending.remove(id) else { return self.early.len() < before };
        pending.stop.raise();
        true
    }

    /// For a document that is closed. The worker's refusals still come.
    pub(super) fn stop_requests(&self, uri: &Uri) {
        for pending in self.pending.values().filter(|pending| pending.uri == uri.as_ref()) {
            pending.stop.raise();
        }
    }

    pub(super) fn explained(&mut self, id: RequestId, hover: Result<Option<Hover>, Fault>) {
        let Some(pending) = self.pending.remove(&id) else { return };
        let version = self.documents.get(&pending.uri).map(|document| document.version);
        match hover {
            Ok(_) if version != Some(pending.version) => self.refuse(id, Fault::Rebuilding),
            Ok(hover) => match pending.hint {
                Some(mut hint) => {
                    if let Some(Hover { contents: Contents::MarkupContent(text), .. }) = hover {
                        hint.tooltip = Some(text.into());
                    }
                    self.out.answer(&id, Json::of(&hint));
                }
                None => self.out.answer(&id, Json::of(&hover)),
            },
            Err(fault) => self.refuse(id, fault),
        }
    }

    pub(super) fn located(&mut self, id: RequestId, locations: Result<Vec<Location>, Fault>) {
        let Some(pending) = self.pending.remove(&id) else { return };
        let locations = match locations {
            Ok(locations) => locations,
            Err(fault) => return self.refuse(id, fault),
        };
        match locations.first() {
            Some(first) if pending.shows_result && self.client.shows_documents => {
                self.out.ask::<ShowDocumentRequest>(&ShowDocumentParams {
                    uri: first.uri.clone(),
                    external: None,
                    take_focus: Some(true),
                    selection: Some(first.range),
                });
            }
            None if pending.shows_result => {
                self.out.show(MessageType::Info, "no IR comes from this line as it is now");
            }
            _ => {}
        }
        self.out.answer(&id, Json::of(&locations));
    }

    fn refuse(&self, id: RequestId, fault: Fault) {
        let (code, why) = match fault {
            Fault::Rebuilding | Fault::Unwanted => {
                (ErrorCode::ContentModified, String::from("the text or its IR changed"))
            }
            Fault::Other(why) => (ErrorCode::RequestFailed, plain(&why).into()),
        };
        self.out.refuse(&id, code, &why);
    }
}

impl Pending {
    fn new(document: &SourceDocument, shows_result: bool) -> Pending {
        Pending {
            uri: document.uri.to_string(),
            version: document.version,
            shows_result,
            hint: None,
            stop: Stop::default(),
        }
    }
}
