//! Opens a large document on a thread of its own, so that edits of the others go on meanwhile.

use irdb::{IndexedFile, Indexer};
use lsp_server::{Message, RequestId};
use lsp_types::{DidOpenTextDocumentParams, Request as _, ShutdownRequest, TextDocumentItem, Uri};

use super::sync::Kind;
use super::{Event, Server};
use crate::document::Document;
use crate::guard::catch_panic;
use crate::line_ends::LineEnds;
use crate::source::is_source;
use crate::uri::file_path;

/// A smaller text takes a few milliseconds. It is indexed at once, so the next request sees it.
const LARGE_TEXT: usize = 256 << 10;

/// A document that is ready to join the program.
pub struct Indexed {
    uri: Uri,
    version: i32,
    line_ends: LineEnds,
    file: IndexedFile,
}

impl Indexed {
    pub fn new(indexer: &Indexer, item: TextDocumentItem) -> irdb::Result<Indexed> {
        let (line_ends, text) = LineEnds::of(&item.text);
        // The settings know a file by its path.
        let name = file_path(&item.uri).map_or(item.uri.to_string(), |it| it.display().to_string());
        let file = indexer.index(&name, &text)?;
        Ok(Indexed { uri: item.uri, version: item.version, line_ends, file })
    }
}

/// Runs work that may fail or panic, and gives the reason if it does.
fn attempt<T>(work: impl FnOnce() -> irdb::Result<T>) -> Result<T, String> {
    catch_panic(work).map_err(|panic| panic.to_string())?.map_err(|error| error.to_string())
}

impl Server {
    pub(super) fn open(&mut self, params: DidOpenTextDocumentParams) -> irdb::Result<()> {
        let item = params.text_document;
        self.settings.start_from(file_path(&item.uri));
        if is_source(&item, self.db.languages()) && self.sources.is_some() {
            return self.open_as(Kind::Source, item);
        } else if item.text.len() < LARGE_TEXT {
            return self.open_as(Kind::Ir, item);
        }
        self.close(&item.uri)?;
        self.opening.insert(item.uri.to_string());
        let (indexer, events) = (self.db.indexer(), self.events.clone());
        std::thread::spawn(move || {
            let uri = item.uri.clone();
            let indexed = attempt(|| Indexed::new(&indexer, item).map(Box::new));
            _ = events.send(Event::Indexed(uri, indexed));
        });
        Ok(())
    }

    pub(super) fn add(&mut self, indexed: Indexed) -> irdb::Result<()> {
        let Indexed { uri, version, line_ends, file } = indexed;
        self.interrupt();
        let file = self.db.add_indexed(file);
        let document = Document::new(uri, file, version, line_ends, self.out.clone());
        self.documents.insert(document.uri.to_string(), document);
        self.recheck_all()?;
        let files: Vec<_> = self.documents.values().map(|document| document.file).collect();
        self.db.link(&files)
    }

    pub(super) fn finish_opening(&mut self, uri: Uri, indexed: Result<Box<Indexed>, String>) {
        self.opening.remove(uri.as_ref());
        if let Err(why) = indexed.and_then(|indexed| attempt(|| self.add(*indexed))) {
            self.lose(uri, &why);
        }
        for message in std::mem::take(&mut self.deferred) {
            // `exit` is never deferred.
            _ = self.message(message);
        }
    }

    /// Whether a message may need a document that is still being indexed.
    pub(super) fn must_wait(&self, message: &Message) -> bool {
        let (params, may_need_any) = match message {
            Message::Request(it) => (&it.params, it.method != ShutdownRequest::METHOD.as_str()),
            Message::Notification(it) => (&it.params, false),
            Message::Response(_) => return false,
        };
        let subject = params.pointer("/textDocument/uri").or_else(|| params.pointer("/item/uri"));
        match subject.and_then(|uri| uri.as_str()) {
            Some(uri) => self.opening.contains(uri),
            None => may_need_any && !self.opening.is_empty(),
        }
    }

    /// Returns whether that request was waiting.
    pub(super) fn cancel_deferred(&mut self, id: &RequestId) -> bool {
        let before = self.deferred.len();
        self.deferred.retain(|message| !matches!(message, Message::Request(it) if it.id == *id));
        self.deferred.len() < before
    }
}
